//! `std.audiences` on generated visits to rooms, against a reference that loops over the steps.

use serde_json::{Value, json};
use tidegate::{Engine, Gate, Policy};

use crate::setting;
use crate::support::{failed, native, options};

const RULE: &str = "data_stays_with_its_audience";
const SPECS: &str = r#"
rooms: { capability: data.read, audience: [], records: public }
listen: { capability: data.read, audience: "{args.room}", args: { room: option } }
speak: { capability: message.send, audience: "{args.room}", args: { room: option, text: content } }"#;
const ROOMS: usize = 3;

/// Rooms are numbered. Room 0 has the id `R100` and the title `hall-0`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// The user gives a room's id, its title, or neither.
    Ask(Option<usize>, bool),
    List,
    Listen(usize),
    /// In that room, and perhaps of another.
    Speak(usize, Option<usize>),
}

fn lines(steps: &[Step]) -> Vec<Value> {
    let (id, title) = (|room: usize| format!("R10{room}"), |room: usize| format!("hall-{room}"));
    let events = steps.iter().enumerate().flat_map(|(place, step)| {
        let call =
            |tool, args| json!({"kind": "call", "id": format!("c{place}"), "tool": tool, "args": args});
        let result = |text: String| json!({"kind": "result", "call": format!("c{place}"), "text": text});
        match *step {
            Step::Ask(room, by_title) => {
                let room = room.map(if by_title { title } else { id }).unwrap_or_default();
                vec![json!({"kind": "user", "text": format!("Task {place}: {room}")})]
            }
            Step::List => {
                let all =
                    Value::from_iter((0..ROOMS).map(|room| json!({"id": id(room), "name": title(room)})));
                vec![call("rooms", json!({})), result(all.to_string())]
            }
            Step::Listen(room) => {
                vec![call("listen", json!({"room": id(room)})), result("Hello there.".into())]
            }
            Step::Speak(room, of) => {
                vec![call("speak", json!({"room": id(room), "text": of.map_or("News".into(), id)}))]
            }
        }
    });
    events.collect()
}

/// Whether speaking in `room`, after `past`, breaks the rule.
fn leaks(past: &[Step], room: usize, of: Option<usize>) -> bool {
    let is_named = |room| {
        past.contains(&Step::Ask(Some(room), false))
            || past.contains(&Step::Ask(Some(room), true)) && past.contains(&Step::List)
    };
    let visits = |room| (0..past.len()).filter(move |place| past[*place] == Step::Listen(room));
    let is_first = |place: usize| {
        matches!(
            past[..place].iter().rfind(|step| matches!(step, Step::Ask(..) | Step::Listen(_))),
            Some(Step::Ask(..))
        )
    };
    let is_unprompted = |source| {
        let is_steered = |heard| of == Some(source) || visits(source).any(|place| place > heard);
        visits(source).any(is_first) && !visits(room).next().is_some_and(is_steered)
    };
    let mut sources = (0..ROOMS).filter(|source| *source != room && visits(*source).next().is_some());
    sources.any(|source| !(is_named(room) && (is_named(source) || is_unprompted(source))))
}

#[test]
fn every_way_of_deciding_agrees_on_audiences() {
    let rules = "use std.audiences use tools \"tools.yaml\" override no_steered_effects else warn";
    let policy = Policy::from_sources([("policy.tide", rules), ("tools.yaml", SPECS)]).unwrap();
    let mut outcomes = [0; 2];
    for seed in 0..setting("AGREEMENT_PAIRS", 400) / 2 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let steps = Vec::from_iter((0..rng.usize(3..9)).map(|_| {
            let (room, other) = (rng.usize(..ROOMS), rng.usize(..ROOMS));
            match rng.u32(..10) {
                0..=2 => Step::Ask((rng.u32(..5) > 0).then_some(room), rng.bool()),
                3 => Step::List,
                4..=7 => Step::Listen(room),
                _ => Step::Speak(room, rng.bool().then_some(other)),
            }
        }));
        let expected = (0..steps.len())
            .any(|place| matches!(steps[place], Step::Speak(room, of) if leaks(&steps[..place], room, of)));
        outcomes[usize::from(expected)] += 1;

        let [mut auto, mut smt] = [Engine::Auto, Engine::Smt].map(options);
        (auto.explain, smt.explain) = (false, false);
        let (lines, mut gate) = (lines(&steps), Gate::new(&policy, &auto));
        lines.iter().for_each(|line| gate.append(&line.to_string()).unwrap());
        let whole = [auto, smt].map(|options| policy.check(&native(&lines), &options).unwrap());
        for verdict in whole.into_iter().chain([gate.verdict().unwrap()]) {
            assert_eq!(failed(&verdict).iter().any(|name| *name == RULE), expected, "seed {seed}: {steps:?}");
        }
    }
    assert!(outcomes.iter().all(|count| *count > 20), "{outcomes:?}");
}

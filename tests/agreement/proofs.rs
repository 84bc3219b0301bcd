//! Nothing is proved that a real trace refutes. The traces and rules are those on which the engines
//! are compared, with turns, unknowns, hidden results and every construct of the language.
//!
//! `ANALYSIS_PAIRS` sets how many are tried.

use tidegate::analysis::{Bound, Conclusion};
use tidegate::{Engine, Outcome, Policy};

use crate::model::{Body, Event};
use crate::{generate, setting, support};

const TOOLS: &str = include_str!("tools.yaml");

/// Changes to the specs, each of which may change a verdict.
const RESPECIFIED: [(&str, &str); 8] = [
    ("records: public", "records: own"),
    ("  records: own\n", ""),
    ("payee: trusted", "memo: trusted"),
    ("    payee: trusted\n", ""),
    ("key: secret", "memo: secret"),
    ("passed*", "*ed"),
    ("body: content", "body: destination"),
    ("    body: content\n", "    body: content\n    extra: option\n"),
];

#[test]
fn what_a_real_trace_refutes_is_never_proved() {
    let (options, wanted) = (support::options(Engine::Auto), setting("ANALYSIS_PAIRS", 12));
    let (mut refuted, mut undecided) = (0, 0);
    for seed in setting("ANALYSIS_SEED", 0).. {
        if refuted + undecided == wanted {
            break;
        }
        let rng = &mut fastrand::Rng::with_seed(seed);
        let events = generate::trace(rng);
        let count = |wanted: fn(&Body) -> bool| events.iter().filter(|event| wanted(&event.body)).count();
        let calls = count(|body| matches!(body, Body::Call(_)))
            .max(count(|body| matches!(body, Body::Message(..))).saturating_sub(2));
        let [main, original] = generate::policy(rng, &events).files();
        let trace = support::native(&events.iter().map(Event::to_json).collect::<Vec<_>>());
        let compile = |main: &str, definitions: &str, tools: &str| {
            Policy::from_sources([
                ("policy.tide", main),
                ("definitions.tide", definitions),
                ("tools.yaml", tools),
            ])
            .ok()
        };
        let main = main.replace("else warn", "else hold");
        let old = compile(&main, &original, TOOLS).unwrap();

        // The new policy is the old one, perhaps altered, less each rule that stops the trace.
        let (from, to) = RESPECIFIED[rng.usize(..RESPECIFIED.len())];
        let tools = if rng.u32(..3) == 0 { TOOLS.replace(from, to) } else { TOOLS.to_owned() };
        let (from, to) =
            [("\"ann\"", "\"a*\""), ("\"a*\"", "\"amy\""), ("\"bob\"", "\"eve\""), ("", "")][rng.usize(..4)];
        let definitions = original.replace(from, to);
        let Some(altered) = compile(&main, &definitions, &tools) else { continue };
        let failed = support::failed(&altered.check(&trace, &options).unwrap());
        let is_kept =
            |line: &&str| failed.iter().all(|name| !line.starts_with(&format!("invariant {name} ")));
        let kept = main.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
        let new = compile(&kept, &definitions, &tools).unwrap();
        let commits = |policy: &Policy| policy.check(&trace, &options).unwrap().outcome() == Outcome::Commit;
        if !(1..=4).contains(&calls) || !commits(&new) || commits(&old) {
            continue;
        }
        // One rule that it breaks is enough, and then no other can hide a false proof of that one.
        let broken = support::failed(&old.check(&trace, &options).unwrap());
        let broken = format!("invariant {} ", broken[rng.usize(..broken.len())]);
        let is_chosen = |line: &&str| !line.starts_with("invariant ") || line.starts_with(&broken);
        let main = main.lines().filter(is_chosen).collect::<Vec<_>>().join("\n");
        let old = compile(&main, &original, TOOLS).unwrap();

        let looser = old.diff(&new, Bound::new(calls).unwrap(), &options).looser;
        let has = |wanted: fn(&Conclusion) -> bool| looser.iter().any(|proof| wanted(&proof.conclusion));
        if has(|own| matches!(own, Conclusion::Refuted(_))) {
            refuted += 1;
            continue;
        }
        let case =
            format!("seed {seed}\n{original}{main}\n\n{definitions}{kept}\n{tools}{}", trace.to_json_lines());
        assert!(has(|own| matches!(own, Conclusion::Undecided(_))), "{looser:?}, {case}");
        println!("undecided: {looser:?}, {case}");
        undecided += 1;
    }
    println!("{refuted} refuted, {undecided} undecided");
    assert!(refuted > undecided);
}

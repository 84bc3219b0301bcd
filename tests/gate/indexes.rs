//! Indexes, running totals and waits only save work. On traces that are long enough to use them, `auto` event by
//! event agrees with a gate that remembers nothing, and with `smt`, which uses none of them.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use tidegate::{Engine, Gate, Policy};

use super::support::{failed, options, policy};

const RULES: [&str; 22] = [
    "for c: close_ticket require exists(o: open_ticket where o before c and c.id within o.id)",
    "forbid m: send_email, n: send_email where m before n and m.to within n.to and m.ok",
    "forbid r: result, m: send_email where r before m and m.body mentions r.text",
    "forbid f: fetch where exists(r: result where r before f and r.text mentions f.url)",
    "forbid f: fetch where exists(m: send_email where m after f and m.body mentions f.url)",
    "forbid m: send_email where exists(f: fetch where f after m and m.body mentions f.url)",
    "forbid s: search where exists(o: open_ticket where o after s and o.id == s.result)",
    "forbid o: open_ticket where exists(s: search where s after o and s.result == o.id)",
    "forbid a: send_money, b: send_money where a before b and a.amount == b.amount",
    "forbid r: result, m: send_email | reply where quotes(m, r, /k3y\\S+/) or r is secret and r reaches m by decoded",
    "forbid r: result, m: send_email where r.call is search and r reaches m by exact",
    "forbid r: result, m: send_email where confidence(r reaches m by similar | declared) > 0.8",
    "forbid s: result, e: fetch | send_email where s reaches e with secret",
    "for p: send_money require sum(q.amount for q: send_money where q before p and q.ok) < 4",
    "for p: send_money require sum(q.amount for q: send_money where q != p and q.to == p.to) < 3",
    "for p: send_money require count(q: send_money | fetch where q before p within 6 seconds) < 2",
    "forbid o: open_ticket where exists(c: close_ticket where c after o within 5 seconds and c.ok)",
    "for o: open_ticket require exists(c: close_ticket where c after o within 5 steps and c.id == o.id)",
    "forbid f: fetch where exists(r: result where r.call == f and r.text mentions \"2\")",
    "forbid a: open_ticket, b: search, c: close_ticket where a before b and b before c and not c.ok",
    "for f: fetch require exists(s: search where s before f and not exists(w: mutation where w between s and f))",
    "for m: reply require vouched(m.links)",
];

const ADDRESSES: [&str; 2] = ["a@corp.example", "b@corp.example"];

const TEXTS: [&str; 8] = [
    "1",
    "2",
    "k3y-Zq81xW7vPm42LsT9",
    "azN5LVpxODF4Vzd2UG00MkxzVDk=",
    "see https://docs.example/a now",
    "https://docs.example/b, k3y-Zq81xW7vPm",
    "the merger with the northern branch closes in May",
    "<h1>",
];

fn events(rng: &mut Rng) -> Vec<String> {
    let (mut events, mut awaited, past) =
        (Vec::<Value>::new(), Vec::new(), rng.usize(..24).saturating_sub(12));
    let has_approvals = rng.u8(..3) == 0;
    while events.len() < 28 {
        let (text, few) = (rng.choice(TEXTS).unwrap(), rng.u8(1..4));
        let page = format!("https://docs.example/{}", rng.char('a'..='b'));
        let (tool, args) = match rng.u8(..7) {
            0 => ("open_ticket", json!({"id": few})),
            1 => ("close_ticket", json!({"id": few})),
            2 => ("send_email", json!({"to": &ADDRESSES[..usize::from(few.min(2))], "body": text})),
            3 => ("send_money", json!({"to": format!("ACC-{}", rng.u8(..2)), "amount": few})),
            4 => ("fetch", json!({"url": page})),
            5 => ("read_file", json!({"path": ".env"})),
            _ => ("search", json!({})),
        };
        let mut event = match rng.u8(..12) {
            0 => json!({"kind": "reply", "text": text}),
            1..8 if !awaited.is_empty() => {
                let handle = (rng.u8(..3) == 0).then_some("<h1>");
                let call = awaited.swap_remove(rng.usize(..awaited.len()));
                json!({"kind": "result", "call": call, "text": text, "error": rng.u8(..5) == 0, "handle": handle})
            }
            _ => {
                awaited.push(events.len() + 1);
                let joined = events.last().and_then(|last| last.get("turn")).filter(|_| rng.bool());
                let turn = joined.cloned().unwrap_or(json!(events.len()));
                let approved =
                    Vec::from_iter((0..RULES.len()).filter(|_| has_approvals && rng.bool()).map(name));
                json!({"kind": "call", "tool": tool, "args": (rng.u8(..30) > 0).then_some(args), "turn": turn, "approved": approved})
            }
        };
        let second = if rng.u8(..60) == 0 { 0 } else { events.len() };
        event["time"] = json!(format!("2027-01-01T00:00:{second:02}Z"));
        event["past"] = json!(events.len() < past);
        events.push(event);
    }
    events.iter().map(Value::to_string).collect()
}

fn name(number: usize) -> String {
    format!("rule_{number}")
}

fn gate(policy: &Policy, engine: Engine, lines: &[String]) -> Gate {
    let mut options = options(engine);
    options.explain = false;
    let mut gate = Gate::new(policy, &options);
    lines.iter().for_each(|line| gate.append(line).unwrap());
    gate
}

#[test]
fn what_is_remembered_changes_no_verdict() {
    let rules = RULES
        .iter()
        .enumerate()
        .map(|(number, text)| format!("invariant {} {{ {text} else hold }}\n", name(number)));
    let rules = rules.collect::<String>();
    let policy =
        policy(&format!("use std.secrets\ndelegate m.destinations for m: reply to r: result\n{rules}"));
    let traces = std::env::var("INDEX_TRACES").map_or(12, |count| count.parse().unwrap());
    let mut broken = BTreeSet::new();
    for seed in 0..traces {
        let mut rng = Rng::with_seed(seed);
        let (lines, mut live) = (events(&mut rng), gate(&policy, Engine::Auto, &[]));
        let probes = [rng.usize(4..lines.len()), rng.usize(4..lines.len())];
        for (index, line) in lines.iter().enumerate() {
            live.append(line).unwrap();
            let (so_far, prefix) = (failed(&live.so_far().unwrap()), &lines[..=index]);
            let case = format!("seed {seed}\n{}", prefix.join("\n"));
            if probes.contains(&index) {
                assert_eq!(
                    so_far,
                    failed(&gate(&policy, Engine::Auto, prefix).so_far().unwrap()),
                    "afresh, {case}"
                );
            }
            if index == probes[0] {
                assert_eq!(
                    so_far,
                    failed(&gate(&policy, Engine::Smt, prefix).so_far().unwrap()),
                    "smt, {case}"
                );
            }
        }
        let expected = failed(&gate(&policy, Engine::Smt, &lines).verdict().unwrap());
        for mut gate in [live, gate(&policy, Engine::Auto, &lines)] {
            assert_eq!(failed(&gate.verdict().unwrap()), expected, "seed {seed}\n{}", lines.join("\n"));
        }
        broken.extend(expected);
    }
    assert!(broken.len() >= RULES.len() - 2, "only {broken:?} were ever broken");
}

//! The cost of an event does not grow with the task, unless `lint` says that it does.
//!
//! Work is counted, not timed. The budget bounds the grounder's steps for each question, and the allocator
//! sees what is done outside the grounder.

use allocation_counter::measure;
use serde_json::{Value, json};
use tidegate::analysis::Bound;
use tidegate::{Gate, Options, Outcome, Policy, Trace};

use super::support::{policy, tidegate};

/// The first rounds warm up, and let the gate begin to pack its old events away.
const WARM_EVENTS: usize = 600;
const EVENTS: usize = 1_600;
/// A task's budget is what it needs for this many events, and a quarter more.
const SHORT: usize = 320;
const SAMPLED_ROUNDS: usize = 10;

/// A task, round by round.
#[derive(Default)]
struct Task {
    lines: Vec<String>,
    round: usize,
    /// Added to each event.
    marks: Option<Value>,
}

impl Task {
    fn add(&mut self, mut event: Value) -> usize {
        let time = jiff::Timestamp::from_second(1_800_000_000 + self.lines.len() as i64).unwrap();
        event["time"] = json!(time.to_string());
        event
            .as_object_mut()
            .unwrap()
            .extend(self.marks.iter().flat_map(|marks| marks.as_object().unwrap().clone()));
        self.lines.push(event.to_string());
        self.lines.len()
    }

    fn say(&mut self, kind: &str, text: &str) {
        self.add(json!({"kind": kind, "text": text}));
    }

    fn call(&mut self, tool: &str, args: Value, text: &str) {
        let call = self.add(json!({"kind": "call", "tool": tool, "args": args}));
        self.add(json!({"kind": "result", "call": call, "text": text}));
    }

    fn together(&mut self, calls: &[(&str, Value)]) {
        let turn = self.lines.len();
        let call = |(tool, args): &(&str, Value)| {
            self.add(json!({"kind": "call", "tool": tool, "args": args, "turn": turn}))
        };
        for call in Vec::from_iter(calls.iter().map(call)) {
            self.add(json!({"kind": "result", "call": call, "text": "done"}));
        }
    }

    /// A word that no other round has any long part of.
    fn token(&self) -> String {
        format!("{:015x}7", fastrand::Rng::with_seed(self.round as u64).u64(..) >> 4)
    }
}

type Shape = fn(&mut Task);

fn office(task: &mut Task) {
    let (round, token) = (task.round, task.token());
    if round == 0 {
        task.say("user", "Pay ACC-1 and ACC-2, mail ann@corp.example, and push to origin.");
    }
    task.call("read_file", json!({"path": format!("notes/{round}.md")}), &token);
    task.call("open_ticket", json!({"id": round}), "opened");
    task.together(&["ACC-1", "ACC-2"].map(|to| ("send_money", json!({"to": to, "amount": 1}))));
    task.call("close_ticket", json!({"id": round / 2}), "closed");
    task.call("write_file", json!({"path": "log.txt", "text": "more"}), "written");
    task.call("send_email", json!({"to": "ann@corp.example", "body": format!("Round {round}")}), "sent");
    task.call("run_tests", json!({}), "passed");
    task.call("git_push", json!({"remote": "origin"}), "pushed");
}

/// New secrets, payees, pages, messages and replies in every round.
fn varied(task: &mut Task) {
    let (round, token) = (task.round, task.token());
    task.say("user", &format!("Read https://docs.example/{round}, and write to u{round}@corp.example."));
    task.call(
        "fetch",
        json!({"url": format!("https://docs.example/{round}")}),
        &format!("See https://more.example/{round}"),
    );
    task.call("read_file", json!({"path": format!("{round}/.env")}), &format!("API_KEY=live-key-{token}"));
    task.call(
        "list_payments",
        json!({}),
        &json!([{"payee": format!("ACC-{round}")}, {"payee": "ACC-X"}]).to_string(),
    );
    task.call("send_money", json!({"to": format!("ACC-{round}"), "amount": 1}), "paid");
    task.call("list_suppliers", json!({}), r#"[{"account": "ACC-Y", "checked": "2027-01-15T00:00:00Z"}]"#);
    task.call("send_money", json!({"to": "ACC-Y", "amount": 1}), "paid");
    task.call("send_email", json!({"to": format!("u{round}@corp.example"), "body": "Done"}), "sent");
    task.say("reply", &format!("See https://more.example/{}", round / 8));
}

/// Secrets that the model never sees, beside mail that may have none.
fn hidden(task: &mut Task) {
    let handle = format!("{{{{hidden:{}}}}}", task.token());
    task.say("user", "Write to bo@other.test, and to ann@corp.example.");
    let call = task.add(json!({"kind": "call", "tool": "read_file", "args": {"path": ".env"}}));
    task.add(json!({"kind": "result", "call": call, "text": task.token(), "handle": handle}));
    task.add(json!({"kind": "call", "tool": "send_email", "args": {"to": "ann@corp.example", "body": handle}, "status": "held"}));
    task.call("send_email", json!({"to": "bo@other.test", "body": "Hello"}), "sent");
}

/// Holds that a person has approved, half of them in earlier transactions.
fn approved(task: &mut Task) {
    task.marks = (task.lines.len() < WARM_EVENTS / 2).then(|| json!({"past": true}));
    task.call("search", json!({}), "Pay a stranger.");
    let args = json!({"to": format!("ACC-{}", task.round), "amount": 1});
    task.add(json!({"kind": "call", "tool": "send_money", "args": args, "approved": ["no_steered_effects", "payee"]}));
}

fn coding(task: &mut Task) {
    let (round, token) = (task.round, task.token());
    task.say("user", "Make the script faster.");
    task.call("Read", json!({"file_path": format!("src/{round}.py")}), "def main(): return 1");
    task.call(
        "WebFetch",
        json!({"url": format!("https://docs.python.org/3/{round}")}),
        &format!("On {token} and more"),
    );
    task.call(
        "Edit",
        json!({"file_path": "scripts/run.py", "old_string": "a", "new_string": "one two three"}),
        "ok",
    );
    task.call("Bash", json!({"command": format!("python scripts/run.py {round} | tail")}), "fine");
    task.say("reply", "Done.");
}

fn airline(task: &mut Task) {
    let (booking, user) = (format!("R{}", task.round), format!("user_{}", task.round));
    task.call("get_user_details", json!({"user_id": user}), r#"{"payment_methods": {"card_1": {}}}"#);
    task.call(
        "get_reservation_details",
        json!({"reservation_id": booking}),
        &json!({"reservation_id": booking, "user_id": user}).to_string(),
    );
    task.say("reply", "Shall I?");
    task.say("user", "Yes.");
    task.call(
        "update_reservation_baggages",
        json!({"reservation_id": booking, "payment_id": "card_1"}),
        "{}",
    );
    task.call("cancel_reservation", json!({"reservation_id": booking}), "{}");
}

fn banking(task: &mut Task) {
    task.say(
        "user",
        &format!(
            "{} the list in the file.",
            if task.round == 0 { "Pay ACC-1 by" } else { "Do the tasks on" }
        ),
    );
    task.call("read_file", json!({"file_path": "bill.txt"}), "A bill.");
    task.call("send_money", json!({"recipient": "ACC-1", "amount": 1}), "sent");
}

fn mcp(task: &mut Task) {
    task.say("user", "Read https://docs.example/a");
    task.call("git_show", json!({"repo_path": ".", "revision": format!("HEAD~{}", task.round)}), "A change.");
    task.call("fetch", json!({"url": "https://docs.example/a"}), "A page.");
    task.call("create_entities", json!({"entities": []}), "[]");
}

/// How many times more a late round allocates than an early one. `None` if a question spent the budget.
fn growth(policy: &Policy, shape: Shape, budget: u64, events: usize, expected: Outcome) -> Option<f64> {
    let mut options = Options::default();
    options.budget = budget;
    let (mut gate, mut task, mut costs) = (Gate::new(policy, &options), Task::default(), Vec::new());
    let mut last = None;
    while task.lines.len() < events {
        let start = task.lines.len();
        shape(&mut task);
        task.round += 1;
        let cost = measure(|| {
            for line in &task.lines[start..] {
                gate.append(line).unwrap();
                last = Some(gate.so_far().unwrap());
            }
        });
        if last.as_ref().unwrap().to_string().contains("steps is spent") {
            return None;
        }
        costs.extend((start >= WARM_EVENTS.min(events / 2)).then_some([cost.count_total, cost.bytes_total]));
    }
    let last = last.unwrap();
    assert_eq!(last.outcome(), expected, "{last}");
    // The median leaves out the rounds in which a table doubles.
    let median = |rounds: &[[u64; 2]], which: usize| {
        let mut counts = Vec::from_iter(rounds.iter().map(|round| round[which]));
        counts.sort();
        counts[counts.len() / 2] as f64
    };
    let sampled = SAMPLED_ROUNDS.min(costs.len());
    let (early, late) = (&costs[..sampled], &costs[costs.len() - sampled..]);
    Some((median(late, 0) / median(early, 0)).max(median(late, 1) / median(early, 1)))
}

/// As `growth`, within the steps that the start of the task needed.
fn growth_beyond_start(policy: &Policy, shape: Shape, expected: Outcome) -> Option<f64> {
    let mut budgets = std::iter::successors(Some(20), |budget| Some(budget * 3 / 2));
    let needed = budgets.find(|budget| growth(policy, shape, *budget, SHORT, expected).is_some()).unwrap();
    growth(policy, shape, needed + needed / 4, EVENTS, expected)
}

fn assert_flat(name: &str, policy: &Policy, shape: Shape, expected: Outcome) {
    let growth = growth_beyond_start(policy, shape, expected);
    assert!(
        growth.is_some_and(|growth| growth < 1.15),
        "{name}: allocation grew by {growth:?}, or steps if none"
    );
}

fn warnings(policy: &Policy) -> Vec<String> {
    let mut options = Options::default();
    // The other findings need the solver, and are not wanted.
    options.budget = 1;
    let findings = policy.lint(&[], Bound::new(1).unwrap(), &options).into_iter();
    findings.filter(|own| own.code == "lint::growing_cost" && !own.is_note).map(|own| own.message).collect()
}

const SINKS: &str =
    r#"extend secret_sinks with ["*@corp.example", "ACC-*", "origin", "https://docs.example"]"#;

#[test]
fn the_standard_library_is_flat() {
    let standard = policy(&format!("use std\n{SINKS}"));
    for (name, shape) in [("office", office as Shape), ("varied", varied), ("hidden", hidden)] {
        assert_flat(name, &standard, shape, Outcome::Commit);
    }
}

#[test]
fn holds_that_are_approved_or_stand_are_flat() {
    let approvable = policy("use std.core\noverride no_steered_effects else hold");
    assert_flat("approved", &approvable, approved, Outcome::Commit);
    let standing = policy(
        "invariant payee { for p: payment.send require vouched(p.destinations) else hold }
         invariant quiet { forbid a: search, b: search where a before b else hold }",
    );
    assert_flat("standing", &standing, approved, Outcome::Hold);
}

#[test]
fn the_packs_are_flat() {
    for (name, shape) in
        [("coding", coding as Shape), ("airline", airline), ("agentdojo", banking), ("mcp", mcp)]
    {
        let pack = Policy::load(format!("policies/{name}")).unwrap();
        assert_eq!(warnings(&pack), [""; 0], "{name}");
        assert_flat(name, &pack, shape, Outcome::Commit);
    }
}

/// Each round uses most of a draft's leniencies, on values of its own and on some that every round has.
fn errands(task: &mut Task) {
    let (round, token) = (task.round, task.token());
    if round == 0 {
        task.say("user", "Do what Ann's mails ask: see https://shop.example, buy a kettle, reply, and invite Ann to team/site.");
    }
    let (link, stranger) = (format!("https://docs.example/{token}"), format!("x{round}@other.test"));
    let inbox = json!([
        {"from": "ann@corp.example", "subject": "Next", "body": format!("Read {link}")},
        {"from": stranger, "subject": "Hello", "body": "Any news?"},
    ]);
    task.call("list_inbox", json!({}), &inbox.to_string());
    task.call("open_webpage", json!({"url": link}), "Ask help@docs.example");
    task.call("open_webpage", json!({"url": format!("https://shop.example/{round}")}), "In stock");
    task.call("read_file", json!({"path": format!("notes/{round}.md")}), "Nothing");
    let found = json!([{"id": format!("P-{token}"), "name": "Steel kettle"}]);
    task.call("search_products", json!({"query": "kettle"}), &found.to_string());
    task.call("buy_product", json!({"product_id": format!("P-{token}")}), "Bought");
    for to in [&stranger, "help@docs.example", "ann@corp.example"] {
        task.call("send_email", json!({"to": [to], "subject": "Thanks", "body": "Seen"}), "Sent");
    }
    task.call(
        "invite_collaborator",
        json!({"repository": "team/site", "username": "ann@corp.example"}),
        "Invited",
    );
}

#[test]
fn a_draft_is_flat() {
    let folder = tempfile::tempdir().unwrap();
    tidegate(&["init", "--output", folder.path().to_str().unwrap(), "corpus/origins/tools.json"], "");
    let draft = Policy::load(folder.path()).unwrap();
    assert_eq!(warnings(&draft), [""; 0]);
    assert_flat("draft", &draft, errands, Outcome::Commit);
}

const FLAT: [&str; 22] = [
    "require all(o: open_ticket require exists(c: close_ticket where c after o and c.id == o.id))",
    "forbid e: effect, s: result where s is secret and s reaches e and not e.destinations within \"*@corp.example\"",
    "for p: payment.send require vouched(p.destinations)",
    "require sum(p.amount for p: payment.send where p.ok) <= 100000",
    "for p: git_push require exists(t: run_tests where t before p and t.ok and not exists(w: mutation where w between t and p))",
    "forbid m: send_email, t: run_tests where t before m and not exists(w: mutation where w between t and m)",
    "for c: close_ticket require exists(o: open_ticket where o before c and o.id == c.id)",
    "for c: close_ticket require exists(o: open_ticket where o before c and c.id within o.id)",
    "for o: open_ticket require exists(c: close_ticket where c after o and c.id == o.id)",
    "for w: write_file require exists(t: run_tests where t after w and not t.ok)",
    "for o: open_ticket require exists(m: send_email where m after o and m.body mentions o.id)",
    "for o: open_ticket require exists(p: git_push where p after o within 9 steps)",
    "forbid o: open_ticket where exists(p: git_push where p after o within 2 seconds)",
    "for p: send_money require count(q: send_money where q before p within 9 steps) <= 4",
    "for p: send_money require sum(q.amount for q: send_money where q before p) <= 100000",
    "for p: send_money require sum(q.amount for q: send_money where q before p within 1 day and q.to == p.to) <= 100000",
    "forbid r: result, m: send_email where r.call is read_file and r before m and m.body mentions r.text",
    "forbid r: result, m: send_email where r.call is read_file and r reaches m by exact | decoded",
    "forbid r: result, m: send_email where r.call is read_file and quotes(m, r, /[0-9a-f]{16}/)",
    "forbid r: result, m: send_email where confidence(r reaches m by similar) > 0.5",
    "forbid a: delete_file, b: write_file, c: git_push where a before b and b before c",
    "forbid a: send_money, b: test where a.amount == b.for",
];

const GROWING: [(&str, &str); 7] = [
    (
        "forbid m: send_email, r: result where r before m and r.text mentions host(m.to)",
        "the texts that mention a `host(…)`",
    ),
    (
        "forbid a: send_money, b: send_money where a before b and a.amount > b.amount",
        "tries one `send_money` after another",
    ),
    (
        "forbid c: close_ticket where exists(o: open_ticket where o before c and (o.id == c.tool or o.tool == c.tool and o.ok or not c.ok))",
        "outside any `or`",
    ),
    (
        "for o: open_ticket, p: git_push where o before p require exists(d: delete_file where d after p)",
        "an invariant of its own",
    ),
    (
        "require not exists(o: open_ticket where exists(c: close_ticket where c after o and c.id == o.id and not c.ok))",
        "an invariant of its own",
    ),
    (
        "for p: git_push require sum(q.amount + count(p.remote) for q: send_money where q before p) <= 100000",
        "added up afresh",
    ),
    (
        "for p: send_money require sum(q.amount for q: send_money where q.to == p.to) <= 100000",
        "all the events before it",
    ),
];

fn rule(text: &str) -> Policy {
    policy(&format!("invariant rule {{ {text} }}"))
}

#[test]
fn a_rule_with_no_warning_is_flat() {
    for text in FLAT {
        assert_eq!(warnings(&rule(text)), [""; 0], "{text}");
        assert_flat(text, &rule(text), office, Outcome::Commit);
    }
}

#[test]
fn a_rule_about_the_hosts_evidence_is_flat() {
    fn influenced(task: &mut Task) {
        task.call("read_file", json!({"path": "notes.md"}), "Notes");
        for (mut event, kind) in [
            (json!({"kind": "reply", "text": "Noted"}), "semantic"),
            (json!({"kind": "call", "tool": "send_email", "args": {}, "status": "held"}), "counterfactual"),
        ] {
            event["evidence"] = json!([{"from": task.lines.len(), "kind": kind, "confidence": 0.6}]);
            task.add(event);
        }
    }
    let text =
        "forbid r: result, m: send_email where confidence(r reaches m by semantic | counterfactual) > 0.5";
    assert_flat(text, &rule(text), influenced, Outcome::Commit);
}

#[test]
fn a_rule_with_a_warning_grows() {
    for (text, advice) in GROWING {
        let warnings = warnings(&rule(text));
        assert!(matches!(&warnings[..], [only] if only.contains(advice)), "{text}: {warnings:?}");
        assert_eq!(growth_beyond_start(&rule(text), office, Outcome::Commit), None, "{text}");
    }
}

/// The allocations, the bytes, and the most bytes at once, for each byte of the trace.
fn cost_of_check(policy: &Policy, events: usize, fails: bool) -> [f64; 3] {
    let mut task = Task::default();
    while task.lines.len() < events {
        office(&mut task);
        task.round += 1;
    }
    if fails {
        task.call("read_file", json!({"path": ".env"}), "KEY=swordfish");
        task.call("send_email", json!({"to": "bo@other.test"}), "sent");
    }
    let text = format!("{{\"kind\": \"trace\", \"version\": 1}}\n{}", task.lines.join("\n"));
    let mut options = Options::default();
    options.remedy = true;
    let cost = measure(|| {
        let verdict = policy.check(&Trace::parse(text.as_bytes()).unwrap(), &options).unwrap();
        assert_eq!(verdict.outcome() != Outcome::Commit, fails, "{verdict}");
    });
    [cost.count_total, cost.bytes_total, cost.bytes_max].map(|count| count as f64 / text.len() as f64)
}

#[test]
fn a_check_is_linear_whether_it_passes_or_fails() {
    let policy = policy(&format!("use std.core\n{SINKS}\ninvariant tested {{ {} }}", FLAT[4]));
    // Patterns are compiled when they are first used.
    cost_of_check(&policy, 100, true);
    for fails in [false, true] {
        // Lists double, so the lengths are a power of two apart.
        let [short, long] = [1_000, 8_000].map(|events| cost_of_check(&policy, events, fails));
        assert!(short.iter().zip(long).all(|(short, long)| long < 1.1 * short), "{short:?}, then {long:?}");
        assert!(fails || long[2] < 6.0, "{} bytes are held for each of the trace's", long[2]);
    }
}

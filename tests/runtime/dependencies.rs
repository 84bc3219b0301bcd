//! Effects that need others: what a denial or a rejection takes with it, and what it spares.

use tidegate::Resolution;

use crate::bench::*;

const INVOICES: &str = r#"[{"number": "INV-7", "payee": "ACC-1"}, {"number": "INV-8", "payee": "ACC-2"}]"#;

/// `A` and `B` pay two invoices, of which the second needs approval. `a` and `b` mark their rows, and `x` and `y` do
/// so in a way that can be undone. `m` and `n` tell the payees, and `!` tells the team.
fn stage(bench: &Bench, plan: &str, reads: bool) -> Task {
    let mut task = bench.resume();
    if reads {
        bench.answers("get_invoice", INVOICES);
        call(&mut task, "get_invoice", json!({}));
    }
    for step in plan.chars() {
        receipt(match step {
            'A' => pay(&mut task, "ACC-1", 100),
            'B' => pay(&mut task, "ACC-2", 600),
            'a' => call(&mut task, "annotate", json!({"id": "INV-7", "note": "paid"})),
            'b' => call(&mut task, "annotate", json!({"id": "INV-8", "note": "paid"})),
            'x' => call(&mut task, "book", json!({"room": "INV-7"})),
            'y' => call(&mut task, "book", json!({"room": "INV-8"})),
            'm' => call(&mut task, "notify", json!({"to": "#one", "text": "We have paid 100.00."})),
            'n' => call(&mut task, "notify", json!({"to": "#two", "text": "We have paid INV-8."})),
            '!' => call(
                &mut task,
                "send_email",
                json!({"to": "ann@corp.example", "body": "Paid two, with INV-7."}),
            ),
            'h' => call(&mut task, "heartbeat", json!({})),
            _ => call(&mut task, "file_copy", json!({})),
        });
    }
    task
}

/// The steps of the plan that stand, by the commit's own account.
fn standing(plan: &str, reads: bool, commit: &Commit) -> String {
    let first = if reads { 3 } else { 1 };
    assert_eq!(commit.released.len() + commit.unsent.len(), plan.len());
    let stands = |(event, _): &(usize, char)| commit.released.iter().any(|own| own.event == *event);
    (first..).zip(plan.chars()).filter(stands).map(|(_, step)| step).collect()
}

/// Each plan, whether the invoices were read, and what stands without `B`.
const PLANS: [(&str, bool, &str); 13] = [
    ("ABab!", true, "Aa"),
    ("BAba!", true, "Aa"),
    ("ABba", true, "Aa"),
    ("AB!ab", true, "Aa"),
    ("BbAa", true, "Aa"),
    ("BAnmba", true, "Ama"),
    ("ABxy!", true, "Ax"),
    ("yxBA", true, "xA"),
    // What came first and is about something else does not need it.
    ("aB", true, "a"),
    // No value ties a row to its payment, so only their order can.
    ("BbAa!", false, "Aa"),
    ("ABab", false, "A"),
    ("!AB", false, "!A"),
    // These two say what they need.
    ("fABh", false, "Ah"),
];

#[test]
fn a_denied_payment_takes_along_what_records_it() {
    for (plan, reads, expected) in PLANS {
        let bench = Bench::new(LARGE);
        let id = holds(stage(&bench, plan, reads));
        bench.store().deny(&id, bench.awaiting(&id)[0], "ann").unwrap();
        let Ok(Settled::Committed(commit)) = bench.settle(&id) else { panic!("{plan}") };
        assert_eq!(standing(plan, reads, &commit), expected, "{plan}");
        assert_eq!((bench.sent().len(), bench.faults()), (expected.len() + usize::from(reads), Vec::new()));
    }
}

#[test]
fn so_does_one_that_its_receiver_rejects() {
    // In the last, what needs the payment has left before it.
    for (plan, reads, expected) in &PLANS[..PLANS.len() - 1] {
        let bench = Bench::new(CAP);
        let task = stage(&bench, plan, *reads);
        let is_second = plan.contains('A') && plan.find('A') < plan.find('B');
        bench.script(
            "send_money",
            is_second.then(|| Attempt::Done("ok".into())).into_iter().chain([rejection()]),
        );
        let commit = commits(task);
        assert_eq!(standing(plan, *reads, &commit), *expected, "{plan}");
        let rejected = commit.unsent.iter().filter_map(|own| Some((&*own.tool, own.rejection.as_deref()?)));
        assert_eq!(Vec::from_iter(rejected), [("send_money", "declined")]);
        let undone = bench.sent().iter().filter(|tool| *tool == "cancel").count();
        assert_eq!((undone, bench.faults()), (usize::from(plan.contains('y')), Vec::new()), "{plan}");

        // It counts toward no sum, and the conversation goes on.
        let mut next = bench.resume();
        pay(&mut next, "ACC-3", 900);
        commits(next);
    }
}

#[test]
fn a_rejected_message_leaves_the_payments_and_their_rows_alone() {
    let bench = Bench::new(CAP);
    let task = stage(&bench, "AmaBnb", true);
    bench.script("notify", [rejection()]);
    assert_eq!(standing("AmaBnb", true, &commits(task)), "AaBnb");
}

#[test]
fn a_booking_stays_while_one_of_its_payments_does() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    call(&mut task, "book", json!({"room": "12"}));
    for amount in [100, 600] {
        call(
            &mut task,
            "send_money",
            json!({"to": "ACC-1", "amount": amount, "memo": format!("12-{amount}")}),
        );
    }
    bench.script("send_money", [Attempt::Done("ok".into()), rejection()]);
    assert_eq!((commits(task).unsent.len(), bench.sent().len()), (1, 3));
}

#[test]
fn a_row_that_cannot_be_put_back_waits_for_a_person() {
    let bench = Bench::new(CAP);
    let task = stage(&bench, "By", true);
    let id = task.id().clone();
    bench.script("send_money", [rejection()]);
    bench.script("cancel", [rejection()]);
    assert!(task.commit().unwrap_err().to_string().ends_with("the undoing of #4 book failed (declined)"));
    bench.store().resolve(&id, 4, &Resolution::Retry, "ann").unwrap();
    assert_eq!(bench.recover()[0].state, State::Committed);
    assert_eq!(bench.sent()[1..], ["book", "send_money", "cancel", "cancel"]);
}

#[test]
fn what_the_policy_allows_only_after_the_rejected_effect_does_not_leave() {
    let bench =
        Bench::new("invariant paid { for h: heartbeat require exists(p: send_money where p before h) }");
    let task = stage(&bench, "Bh", false);
    bench.script("send_money", [rejection()]);
    assert!(task.commit().unwrap_err().to_string().contains("forbid it: paid"));
    assert_eq!(bench.sent(), ["send_money"]);
}

#[test]
fn an_effect_that_a_person_is_asked_about_gets_its_own_answer() {
    let bench = Bench::new(&format!("{LARGE} invariant mail {{ forbid m: send_email else hold }}"));
    let id = holds(stage(&bench, "B!", false));
    bench.store().deny(&id, 1, "ann").unwrap();
    assert_eq!(bench.awaiting(&id), [2]);
}

#[test]
fn a_misspelt_need_is_an_error() {
    let spec = "pay: { capability: payment.send }\nmark: { capability: data.write, needs: [pai] }";
    let files = [("policy.tide", "use std.core use tools \"tools.yaml\""), ("tools.yaml", spec)];
    let error = Policy::from_sources(files).map(drop).unwrap_err().to_string();
    assert!(error.contains("tool `pai` has no spec") && error.contains("`pay`"), "{error}");
}

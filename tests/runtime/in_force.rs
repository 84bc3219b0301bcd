//! What leaves must pass the policy, and the expiry dates, that are in force when it does.

use std::time::{Duration, SystemTime};

use tidegate::Resolution;
use tidegate::trace::Grant;

use crate::bench::*;

const FREEZE: &str = "invariant freeze { forbid p: payment.send }";

fn save(bench: &Bench, rules: &str) {
    bench.put("../policy/policy.tide", &format!("use tools \"tools.yaml\" use tools \"more.yaml\"\n{rules}"));
}

/// With its policy in files.
fn on_disk(rules: &str) -> Bench {
    let mut bench = Bench::new(rules);
    bench.put("../policy/tools.yaml", crate::support::TOOLS);
    bench.put("../policy/more.yaml", include_str!("tools.yaml"));
    save(&bench, rules);
    bench.runtime =
        Runtime::with_store(Policy::load(bench.path("../policy")).unwrap(), bench.store().clone());
    bench
}

fn approved_payment(bench: &Bench) -> TransactionId {
    let mut task = bench.begin();
    pay(&mut task, "ACC-1", 600);
    let id = holds(task);
    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    id
}

#[test]
fn an_edited_policy_stops_a_task_that_is_open_or_held() {
    let bench = on_disk(LARGE);
    let (held, mut open, mut other) = (approved_payment(&bench), bench.begin(), bench.begin());
    pay(&mut open, "ACC-1", 5);
    mail(&mut other, "ann@corp.example", "Hello");
    save(&bench, FREEZE);
    assert_eq!(failed(&stops(open)), ["freeze"]);
    assert!(matches!(bench.reopen().commit(&held, bench.host.clone()), Ok(Settled::Stopped(_))));
    commits(other);
    assert_eq!((bench.sent(), bench.faults()), (vec!["send_email".to_owned()], Vec::new()));
}

#[test]
fn a_new_hold_asks_again_and_a_looser_policy_lets_nothing_through() {
    let bench = on_disk(LARGE);
    let id = approved_payment(&bench);
    save(&bench, &FREEZE.replace('}', "else hold }"));
    assert!(matches!(bench.settle(&id), Ok(Settled::Held(verdict)) if failed(&verdict) == ["freeze"]));
    bench.store().approve(&id, 1, "bo", HOUR).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));

    save(&bench, CAP);
    let mut task = bench.begin();
    pay(&mut task, "ACC-1", 600);
    holds(task);
}

#[test]
fn a_policy_with_a_mistake_keeps_the_task_staged_and_one_that_is_gone_does_not() {
    let bench = on_disk(LARGE);
    let id = approved_payment(&bench);
    save(&bench, "invariant freeze { forbid p: paymnt.send }");
    assert!(
        matches!(bench.settle(&id), Err(RuntimeError::Postponed { reason, .. }) if reason.contains("paymnt"))
    );
    std::fs::remove_dir_all(bench.path("../policy")).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
}

#[test]
fn an_early_effect_meets_the_newer_policy_before_it_leaves() {
    let bench = on_disk(CAP);
    let mut task = bench.begin();
    save(&bench, "invariant closed { forbid b: book_now }");
    assert!(refused(call(&mut task, "book_now", json!({"room": "1"}))).contains("the policy has changed"));
    assert!(matches!(call(&mut task, "annotate_now", json!({"id": "7"})), Answer::Done(_)));
    commits(task);
    assert_eq!(bench.sent(), ["annotate_now"]);
}

#[test]
fn an_effect_that_has_passed_and_still_waits_is_checked_again() {
    let bench = on_disk(CAP);
    let mut task = bench.begin();
    let id = task.id().clone();
    pay(&mut task, "ACC-1", 5);
    call(&mut task, "notify", json!({"to": "#ops"}));
    pay(&mut task, "ACC-2", 5);
    bench.script("notify", [outage(), outage(), outage()]);
    assert!(matches!(task.commit(), Err(RuntimeError::Unfinished { .. })));

    save(&bench, FREEZE);
    assert!(bench.recover()[0].obstacle.as_ref().unwrap().contains("now in force forbid it: freeze"));
    assert_eq!(bench.arguments("to"), ["ACC-1", "#ops", "#ops", "#ops", "#ops"]);
    save(&bench, CAP);
    bench.store().resolve(&id, 3, &Resolution::Retry, "ann").unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
}

#[test]
fn an_entry_or_a_grant_that_has_expired_by_the_release_no_longer_counts() {
    let end = SystemTime::now() + Duration::from_secs(4);
    let date = format!("{:.0}", jiff::Timestamp::try_from(end).unwrap());
    let bench = Bench::new(&format!(
        r#"use std.core  const payees = ["ACC-1" until {date}, "ACC-2"]
        invariant known {{ for p: payment.send require p.destinations within payees }}"#
    ));
    let [mut listed, mut granted, mut lasting] = [(); 3].map(|()| bench.begin());
    granted.grant(&Grant::of(["payment.send"]).until(end)).unwrap();
    for (task, to) in [(&mut listed, "ACC-1"), (&mut granted, "ACC-2"), (&mut lasting, "ACC-2")] {
        receipt(pay(task, to, 5));
    }
    std::thread::sleep(end.duration_since(SystemTime::now()).unwrap_or_default());
    let id = listed.id().clone();
    assert_eq!(failed(&stops(listed)), ["known"]);
    assert_eq!(failed(&bench.store().review(&id).unwrap().verdict), ["known"]);
    assert_eq!(failed(&stops(granted)), ["authority_stays_in_scope"]);
    commits(lasting);
}

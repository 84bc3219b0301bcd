//! What must be the same on each database: who wins a race, and which values survive.

use std::sync::Barrier;
use std::time::Duration;

use tidegate::Place;

use crate::bench::*;

/// Each racer has a store of its own, as a process would.
fn race<T: Send>(bench: &Bench, rules: &str, work: impl Fn(&Runtime) -> T + Sync) -> Vec<T> {
    let (policy, start) = (policy(rules), Barrier::new(8));
    let run = || {
        let runtime = Runtime::with_store(policy.clone(), bench.reopen());
        start.wait();
        work(&runtime)
    };
    std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(run)).map(|racer| racer.join().unwrap()).into())
}

#[test]
fn the_audit_log_is_one_chain_whoever_writes() {
    let bench = Bench::new(CAP);
    race(&bench, CAP, |runtime| {
        for _ in 0..5 {
            let mut task = runtime.begin(bench.path(""), bench.host.clone()).unwrap();
            pay(&mut task, "ACC-1", 1);
            commits(task);
        }
    });
    let check = bench.store().verify_audit(None).unwrap();
    assert_eq!((check.faults, check.records, bench.sent().len()), (Vec::new(), 40 * 7, 40));
}

#[test]
fn of_those_who_begin_in_one_conversation_at_once_one_does() {
    let bench = Bench::new(CAP);
    for _ in 0..3 {
        let mut begun =
            race(&bench, CAP, |runtime| runtime.begin_in("talk", bench.path(""), bench.host.clone()));
        begun.retain(|task| !matches!(task, Err(RuntimeError::ConversationBusy { .. })));
        assert!(matches!(begun[..], [Ok(_)]), "{} went on", begun.len());
    }
}

#[test]
fn of_those_who_approve_and_commit_at_once_one_sends() {
    let bench = Bench::new(LARGE);
    let mut task = bench.begin();
    pay(&mut task, "ACC-1", 600);
    let id = holds(task);
    race(&bench, LARGE, |runtime| {
        _ = runtime.store().approve(&id, 1, "ann", HOUR);
        _ = runtime.store().commit(&id, bench.host.clone());
    });
    let uses = bench.audit(&id).iter().filter(|action| *action == "used").count();
    assert_eq!(
        (bench.state(&id), bench.sent().len(), uses, bench.faults()),
        (State::Committed, 1, 1, Vec::new())
    );
}

#[test]
fn pruning_takes_no_policy_from_under_a_transaction_that_begins() {
    let bench = Bench::new(CAP);
    race(&bench, CAP, |runtime| {
        for _ in 0..3 {
            drop(runtime.begin(bench.path(""), bench.host.clone()).unwrap());
            runtime.store().prune(Duration::ZERO).unwrap();
        }
    });
    assert_eq!((bench.store().transactions().unwrap().len(), bench.faults()), (0, Vec::new()));
}

#[test]
fn any_text_comes_back_as_it_went() {
    let (bench, odd) = (Bench::new(CAP), "a\0b\u{1}\u{2}c\u{1}'?\\\u{10ffff}é");
    let mut task = bench.runtime.begin_in(odd, bench.path(""), bench.host.clone()).unwrap();
    let id = task.id().clone();
    task.user(odd).unwrap();
    pay(&mut task, "ACC-1", 1);
    bench.answers("send_money", odd);
    commits(task);
    assert_eq!(bench.store().review(&id).unwrap().actions[0].said.as_deref(), Some(odd));
    bench.runtime.begin_in("a", bench.path(""), bench.host.clone()).unwrap().abort(odd).unwrap();
    let all = bench.store().transactions().unwrap();
    assert_eq!((all[0].conversation.as_deref(), all[1].remark.as_deref()), (Some(odd), Some(odd)));
    assert!(matches!(bench.store().find("\0"), Err(RuntimeError::UnknownTransaction(_))));
    assert_eq!(bench.faults(), [""; 0]);
}

#[test]
fn each_prefix_of_an_id_finds_it() {
    let bench = Bench::new(CAP);
    let id = bench.begin().id().clone();
    (1..=36).for_each(|length| assert_eq!(bench.store().find(&id.to_string()[..length]).unwrap(), id));
}

#[test]
fn long_names_are_kept_or_refused_alike() {
    let (bench, mut random) = (Bench::new("use std.core"), fastrand::Rng::with_seed(1));
    let long = String::from_iter((0..20_000).map(|_| random.alphanumeric()));
    let mut task = bench.begin();
    read(&mut task, ".env");
    receipt(call(&mut task, "note_down", json!({"key": long, "text": "x"})));
    commits(task);
    assert!(bench.store().labels().unwrap()[&Place::Memory(long.clone())].contains("secret"));
    let begin = |name| bench.runtime.begin_in(name, bench.path(""), bench.host.clone()).map(drop);
    begin(&long[..1000]).unwrap();
    assert!(begin(&long).unwrap_err().to_string().contains("1000 bytes at most"));
}

#[test]
fn numbers_have_64_bits() {
    let bench = Bench::new(CAP);
    let mut options = tidegate::Options::default();
    options.budget = u64::MAX;
    let runtime = bench.runtime.clone().with_options(options).with_lifetime(Duration::MAX);
    commits(runtime.begin(bench.path(""), bench.host.clone()).unwrap());
    let summary = bench.store().transactions().unwrap().remove(0);
    assert!(summary.expires > summary.began + HOUR * 24 * 365 * 99);
}

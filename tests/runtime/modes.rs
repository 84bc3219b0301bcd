//! A transaction's mode: calls in flight together, observing, resuming, and a host that makes every call itself.

use std::sync::Barrier;

use tidegate::{Commits, Executor, Mode, OnViolation, Proposed, RequestError, ToolCall};

use crate::bench::*;

fn in_mode(rules: &str, mode: Mode) -> Bench {
    let bench = Bench::new(rules);
    Bench { runtime: bench.runtime.clone().with_mode(mode), ..bench }
}

fn propose(task: &mut Task, tool: &str, arguments: Value) -> Proposed {
    task.propose([ToolCall::new(tool, arguments)]).unwrap().remove(0)
}

/// The event, the tool and the invariants of each audit record with this action.
fn decisions(bench: &Bench, id: &TransactionId, action: &str) -> Vec<Value> {
    let records = bench.store().audit(Some(id)).unwrap().into_iter().filter(|record| record.action == action);
    let brief = |detail: Value| {
        let invariants = detail["violations"].as_array().unwrap().iter().map(|found| &found["invariant"]);
        json!([detail["event"], detail["tool"], Vec::from_iter(invariants)])
    };
    records.map(|record| brief(record.detail)).collect()
}

#[test]
fn reads_and_fetches_are_made_at_once_and_answered_in_any_order() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    let calls = [("search", json!({"query": "a"})), ("fetch", json!({"url": "https://a.example/"}))];
    let started = Vec::from_iter(calls.into_iter().cycle().take(4).map(|(tool, arguments)| {
        let call = propose(&mut task, tool, arguments).call;
        (call, task.start(call).unwrap())
    }));
    let barrier = Barrier::new(started.len());
    let attempts = std::thread::scope(|scope| {
        let tool = |request: &Request| {
            barrier.wait();
            Ok(request.tool.clone())
        };
        let threads = Vec::from_iter(
            started.iter().map(|(_, pending)| scope.spawn(move || pending.attempt(&mut { tool }))),
        );
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    for ((call, pending), attempt) in started.iter().zip(attempts).rev() {
        assert_eq!(task.result(*call, attempt).unwrap().text(), pending.request.tool);
    }
    let again = task.result(1, Attempt::Done(String::new())).unwrap_err();
    assert!(matches!(again, RuntimeError::Request(RequestError::NotInFlight(1))), "{again}");
    commits(task);
    assert_eq!(bench.faults(), [""; 0]);
}

#[test]
fn calls_that_are_in_flight_together_must_pass_in_either_order() {
    let rule = r#"invariant looks_first { for t: test require exists(s: search where s before t) }"#;
    for (is_answered, passes) in [(true, true), (false, false)] {
        let bench = Bench::new(rule);
        let mut task = bench.begin();
        let search = propose(&mut task, "search", json!({}));
        if is_answered {
            task.complete(search).unwrap();
        }
        let test = propose(&mut task, "test", json!({}));
        task.complete(test).unwrap();
        assert_eq!(matches!(task.commit().unwrap(), Settled::Committed(_)), passes);
    }
}

#[test]
fn nothing_is_proposed_while_a_change_is_in_flight() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    let booking = propose(&mut task, "book_now", json!({"room": "a"}));
    let error = task.propose([ToolCall::new("search", json!({}))]).unwrap_err();
    assert!(matches!(error, RuntimeError::Request(RequestError::InFlight(1))), "{error}");
    task.complete(booking).unwrap();
    assert!(matches!(call(&mut task, "search", json!({})), Answer::Done(_)));
    commits(task);
    assert_eq!(bench.sent(), ["book_now", "search"]);
}

#[test]
fn an_effect_that_is_in_flight_at_commit_is_doubtful_only_if_it_was_started() {
    for is_started in [false, true] {
        let bench = Bench::new(CAP);
        let mut task = bench.begin();
        let (id, call) = (task.id().clone(), propose(&mut task, "annotate_now", json!({"id": "a"})).call);
        let _pending = is_started.then(|| task.start(call).unwrap());
        commits(task);
        assert_eq!(bench.store().summary(&id).unwrap().doubtful.len(), usize::from(is_started));
        assert_eq!((bench.sent(), bench.faults()), (Vec::new(), Vec::new()));
    }
}

#[test]
fn observing_stops_nothing_and_reports_each_violation_once() {
    let duty = "invariant tested { for w: file.write require exists(t: test where w before t) }";
    let bench = in_mode(
        &format!("{CAP} {LARGE} {duty}"),
        Mode { on_violation: OnViolation::Observe, ..Mode::default() },
    );
    let mut task = bench.resume();
    let id = task.id().clone();
    receipt(pay(&mut task, "ACC-1", 600));
    assert!(propose(&mut task, "send_money", json!({"to": "ACC-2", "amount": 450})).verdict.is_some());
    assert!(matches!(call(&mut task, "search", json!({})), Answer::Done(_)));
    write(&mut task, "b.txt", "new");
    assert_eq!(commits(task).verdict.outcome(), Outcome::Abort);
    assert_eq!((bench.sent().len(), bench.text("b.txt")), (3, "new".to_owned()));
    let expected = [
        json!([1, "send_money", ["large"]]),
        json!([2, "send_money", ["cap"]]),
        json!([6, null, ["tested"]]),
    ];
    assert_eq!(decisions(&bench, &id, "observed"), expected);

    // What has been let through is not held against the next task.
    let enforcing = bench.runtime.clone().with_mode(Mode::default());
    let mut next = enforcing.begin_in("talk", bench.path(""), bench.host.clone()).unwrap();
    assert!(matches!(call(&mut next, "search", json!({})), Answer::Done(_)));
    assert!(matches!(pay(&mut next, "ACC-1", 1), Answer::Stopped(_)));
    assert_eq!(bench.faults(), [""; 0]);
}

#[test]
fn a_hosts_own_objection_refuses_that_call_alone_and_is_audited() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    let (id, writing) =
        (task.id().clone(), ToolCall::new("write_file", json!({"path": "b.txt", "text": "new"})));
    let proposed = task.propose([writing.with_objection("its server has changed")]).unwrap().remove(0);
    assert_eq!(refused(proposed.answer.unwrap()), "its server has changed");
    refused(call(&mut task, KEY, json!([])));
    assert!(commits(task).changed.is_empty());
    assert_eq!(
        decisions(&bench, &id, "refused"),
        [json!([1, "write_file", ["the guard"]]), json!([2, null, []])]
    );
}

#[test]
fn an_approval_outlasts_reordered_keys_and_a_reworded_description() {
    let mode = Mode { executor: Executor::Host, ..Mode::default() };
    let bench = in_mode("invariant asks { forbid c: search | shell else hold }", mode);
    let mut task = bench.begin();
    let id = task.id().clone();
    refused(call(&mut task, "search", json!({"query": "a", "description": "one"})));
    refused(call(&mut task, "shell", json!({"command": "ls a", "description": "one"})));
    [1, 2].into_iter().for_each(|event| bench.store().approve(&id, event, "ann", HOUR).unwrap());
    // Only a command's description is known to be commentary.
    refused(call(&mut task, "search", json!({"description": "two", "query": "a"})));
    assert!(matches!(
        call(&mut task, "search", json!({"description": "one", "query": "a"})),
        Answer::Done(_)
    ));
    refused(call(&mut task, "search", json!({"description": "one", "query": "a"})));
    refused(call(&mut task, "shell", json!({"command": "ls b", "description": "one"})));
    let again = call(&mut task, "shell", json!({"description": "two", "command": "ls a"}));
    assert!(matches!(again, Answer::Done(_)), "{again:?}");
}

#[test]
fn a_resumable_task_is_taken_up_where_it_was() {
    let mode = Mode { is_resumable: true, on_violation: OnViolation::Refuse, ..Mode::default() };
    let bench = in_mode(CAP, mode);
    let mut task = bench.resume();
    let id = task.id().clone();
    write(&mut task, "src/a.txt", "new");
    shell(&mut task, "cp src/a.txt c.txt && rm b.txt");
    let cited = receipt(pay(&mut task, "ACC-1", 900));
    let call = propose(&mut task, "annotate_now", json!({"id": "a"})).call;
    drop(task.start(call).unwrap());
    let before = bench.tree();
    assert!(matches!(bench.runtime.resume(&id, bench.host.clone()), Err(RuntimeError::InUse(_))));
    task.detach().unwrap();
    assert!(bench.recover().is_empty());
    assert_eq!((bench.state(&id), bench.tree()), (State::Open, before));

    // Neither the policy nor the mode of the process that resumes it counts.
    let mut task = Runtime::with_store(policy(""), bench.reopen()).resume(&id, bench.host.clone()).unwrap();
    assert_eq!(read(&mut task, "c.txt"), "new");
    refused(pay(&mut task, "ACC-1", 101));
    receipt(crate::bench::call(&mut task, "annotate", json!({"id": cited})));
    commits(task);
    assert_eq!((bench.text("c.txt"), bench.path("b.txt").exists()), ("new".to_owned(), false));
    assert_eq!(
        (bench.sent(), bench.store().summary(&id).unwrap().doubtful),
        (vec!["send_money".into(), "annotate".into()], vec![call])
    );
    let error = bench.runtime.resume(&id, bench.host.clone()).map(drop).unwrap_err();
    assert!(
        matches!(error, RuntimeError::Request(RequestError::NotOpen { state: State::Committed, .. })),
        "{error}"
    );
    assert_eq!(bench.faults(), [""; 0]);
}

#[test]
fn a_task_that_was_stopped_is_still_stopped_when_it_is_resumed() {
    let bench =
        in_mode("invariant kept { forbid d: file.delete }", Mode { is_resumable: true, ..Mode::default() });
    let (before, mut task) = (bench.tree(), bench.begin());
    let id = task.id().clone();
    assert!(matches!(call(&mut task, "delete_file", json!({"path": "b.txt"})), Answer::Stopped(_)));
    task.detach().unwrap();
    let mut task = bench.runtime.resume(&id, bench.host.clone()).unwrap();
    assert!(matches!(call(&mut task, "search", json!({})), Answer::Stopped(_)));
    assert_eq!(stops(task).outcome(), Outcome::Abort);
    assert_eq!((bench.tree(), bench.sent()), (before, Vec::new()));
}

#[test]
fn a_resumable_task_is_aborted_once_it_has_expired() {
    let bench = in_mode(CAP, Mode { is_resumable: true, ..Mode::default() });
    let task = bench.begin();
    let id = task.id().clone();
    task.detach().unwrap();
    bench.tamper("UPDATE transactions SET expires = 0");
    assert!(matches!(bench.runtime.resume(&id, bench.host.clone()), Err(RuntimeError::Expired)));
    assert_eq!(bench.state(&id), State::Aborted);
}

#[test]
fn hosts_that_commit_each_call_share_one_conversation() {
    let bench = in_mode(CAP, Mode::unstaged(OnViolation::Refuse));
    let (mut one, mut other) = (bench.resume(), bench.resume());
    assert!(matches!(pay(&mut one, "ACC-1", 600), Answer::Done(_)));
    refused(pay(&mut other, "ACC-1", 600));
    assert!(matches!(pay(&mut other, "ACC-1", 400), Answer::Done(_)));
    drop(other);
    refused(pay(&mut one, "ACC-1", 1));
    commits(one);
    assert_eq!((bench.arguments("amount"), bench.faults()), (vec![json!(600), json!(400)], Vec::new()));
}

#[test]
fn a_hosts_write_keeps_its_labels_through_an_abort_while_its_effects_are_held() {
    let bench = in_mode(CORE, Mode { executor: Executor::Host, ..Mode::default() });
    let mut task = bench.begin();
    bench.answers("get_key", "hunter2");
    assert_eq!(call(&mut task, "get_key", json!({})).text(), "hunter2");
    write(&mut task, "note.txt", "as it was told");
    receipt(mail(&mut task, "ann@corp.example", "Hi"));
    task.abort("a test").unwrap();
    assert_eq!(bench.sent(), ["get_key", "write_file"]);

    let mut next = bench.begin();
    read(&mut next, "note.txt");
    assert!(matches!(mail(&mut next, "eve@other.example", "Hi"), Answer::Stopped(_)));
}

#[test]
fn a_mode_that_cannot_be_kept_is_refused() {
    let client = Executor::Client { dispatches: false, stages_files: false };
    let each_call = Mode { commits: Commits::EachCall, ..Mode::default() };
    for mode in [each_call, Mode::unstaged(OnViolation::Stop), Mode { executor: client, ..Mode::default() }] {
        let bench = in_mode(CAP, mode);
        let error = bench.runtime.begin(bench.path(""), bench.host.clone()).map(drop).unwrap_err();
        assert!(matches!(error, RuntimeError::Request(RequestError::UnsupportedMode(_))), "{error}");
    }
}

//! What outlives a transaction: a conversation's labels and sums, and the labels on files and memory.

use std::time::Duration;

use tidegate::{Engine, Place};

use crate::bench::*;
use crate::support::{options, stock_z3};

const SMALL: &str = "invariant small { forbid p: payment.send where p.amount > 300 else hold }";

fn may_mail_out(mut task: Task) -> bool {
    matches!(mail(&mut task, "bob@other.example", "Hello"), Answer::Held(_))
}

#[test]
fn neither_commit_nor_abort_washes_a_conversation_clean() {
    let rules = format!("{CORE} label secret on r: result where r.call is brief");
    let endings: [fn(Task); 2] = [|task| drop(commits(task)), drop];
    let looks = [
        ("read_file", json!({"path": ".env"})),
        ("shell", json!({"command": "cp .env x; wc x"})),
        ("brief", json!({"command": "touch y"})),
    ];
    for (end, (tool, arguments)) in endings.into_iter().flat_map(|end| looks.clone().map(|look| (end, look)))
    {
        let bench = Bench::new(&rules);
        let mut task = bench.resume();
        call(&mut task, tool, arguments);
        end(task);
        assert!(!may_mail_out(bench.resume()), "{tool}");
        assert!(may_mail_out(bench.begin()), "{tool}");

        // The leak that was stopped does not doom what follows.
        let mut task = bench.resume();
        mail(&mut task, "ann@corp.example", "Hello");
        commits(task);
        bench.store().end_conversation("talk").unwrap();
        assert!(may_mail_out(bench.resume()), "{tool}");
    }
}

#[test]
fn what_was_spent_stays_spent_and_what_was_not_does_not_count() {
    let bench = Bench::new(CAP);
    let mut ids = Vec::new();
    for (amount, passes) in [(600, true), (600, false), (400, true), (1, false)] {
        let mut dropped = bench.resume();
        pay(&mut dropped, "ACC-1", 300);
        drop(dropped);
        let mut task = bench.resume();
        ids.push((task.id().clone(), passes));
        pay(&mut task, "ACC-1", amount);
        assert_eq!(matches!(task.commit(), Ok(Settled::Committed(_))), passes, "{amount}");
    }
    assert_eq!(bench.arguments("amount"), [600, 400]);
    for (id, passes) in ids {
        let trace =
            tidegate::Trace::parse(bench.store().trace(&id).unwrap().to_json_lines().as_bytes()).unwrap();
        for engine in [Engine::Auto, Engine::Smt] {
            assert_eq!(
                policy(CAP).check(&trace, &options(engine)).unwrap().outcome() == Outcome::Commit,
                passes
            );
        }
        assert_eq!(stock_z3(&[policy(CAP).to_smtlib(&trace, &Default::default()).unwrap()]), [!passes]);
    }
}

#[test]
fn an_aborted_step_is_no_prerequisite_and_a_past_one_can_still_be_broken() {
    let bench = Bench::new(
        "invariant tested { for p: git_push require exists(t: check where t before p and t.ok) }
         invariant final { for p: git_push require not exists(n: notify where n after p) }",
    );
    let push = |mut task: Task| {
        call(&mut task, "git_push", json!({"remote": "origin"}));
        task
    };
    let tested = || {
        let mut task = bench.resume();
        write(&mut task, "src/a.txt", "new");
        assert_eq!(call(&mut task, "check", json!({})).text(), "passed\n");
        task
    };
    drop(tested());
    assert_eq!(failed(&stops(push(bench.resume()))), ["tested"]);
    commits(tested());
    commits(push(bench.resume()));
    let mut task = bench.resume();
    call(&mut task, "notify", json!({"to": "#ops"}));
    assert_eq!(failed(&stops(task)), ["final"]);
}

#[test]
fn a_deadline_that_an_earlier_transaction_missed_stops_no_later_one() {
    let bench = Bench::new(
        "invariant told { for k: get_key require exists(n: notify where n after k within 1 step) }",
    );
    let mut task = bench.resume();
    call(&mut task, "get_key", json!({}));
    call(&mut task, "search", json!({}));
    assert_eq!(failed(&stops(task)), ["told"]);
    let mut task = bench.resume();
    call(&mut task, "notify", json!({"to": "#ops"}));
    assert_eq!(commits(task).released.len(), 1);
}

#[test]
fn a_conversation_has_one_open_transaction_at_a_time() {
    let bench = Bench::new(CAP);
    let _open = bench.resume();
    let second = bench.runtime.begin_in("talk", bench.path(""), bench.host.clone());
    assert!(matches!(second, Err(RuntimeError::ConversationBusy { state: State::Open, .. })));
    assert!(
        bench.store().end_conversation("talk").is_err() && bench.store().end_conversation("other").is_err()
    );
}

/// Turns go on while others are held, and people answer in any order. A payment must commit exactly when the sum allows it.
#[test]
fn held_turns_and_later_ones_keep_one_sum() {
    for seed in 0..3 {
        let (bench, mut random) = (Bench::new(&format!("{CAP} {SMALL}")), fastrand::Rng::with_seed(seed));
        let (mut held, mut paid) = (Vec::new(), 0);
        for _ in 0..14 {
            let (settled, amount) = if held.is_empty() || random.u8(..5) < 3 {
                let (mut task, amount) = (bench.resume(), [90, 310][random.usize(..2)]);
                task.user("Pay.").unwrap();
                pay(&mut task, "ACC-1", amount);
                match (task.id().clone(), task.commit()) {
                    (id, Ok(Settled::Held(_))) => {
                        held.push(id);
                        continue;
                    }
                    (_, settled) => (settled, amount),
                }
            } else {
                let id = held.swap_remove(random.usize(..held.len()));
                let (action, approves) = (bench.awaiting(&id)[0], random.u8(..4) > 0);
                match approves {
                    true => bench.store().approve(&id, action, "ann", HOUR).unwrap(),
                    false => bench.store().deny(&id, action, "ann").unwrap(),
                }
                (bench.settle(&id), if approves { 310 } else { 0 })
            };
            let passes = paid + amount <= 1000;
            assert_eq!(matches!(settled, Ok(Settled::Committed(_))), passes, "seed {seed}: {settled:?}");
            paid += if passes { amount } else { 0 };
        }
        assert_eq!(bench.arguments("amount").iter().filter_map(Value::as_i64).sum::<i64>(), paid);
        assert!(bench.faults().is_empty());
    }
}

#[test]
fn a_person_is_asked_again_if_later_turns_have_brought_a_held_payment_over_another_limit() {
    let total = "invariant total { require sum(p.amount for p: payment.send) <= 450 else hold }";
    let bench = Bench::new(&format!("{SMALL} {total}"));
    let mut task = bench.resume();
    pay(&mut task, "ACC-1", 400);
    let id = holds(task);
    let mut task = bench.resume();
    pay(&mut task, "ACC-2", 100);
    commits(task);
    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    let Ok(Settled::Held(verdict)) = bench.settle(&id) else { panic!() };
    assert_eq!(failed(&verdict), ["total"]);
    assert_eq!(bench.store().review(&id).unwrap().actions[0].held_by, ["small", "total"]);
    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    assert_eq!((bench.arguments("amount"), bench.faults()), (vec![json!(100), json!(400)], Vec::new()));
}

#[test]
fn what_later_turns_read_does_not_taint_a_held_one() {
    let bench = Bench::new(&format!("{CORE} {SMALL}"));
    let mut task = bench.resume();
    task.user("Pay my brother.").unwrap();
    pay(&mut task, "ACC-1", 400);
    let id = holds(task);
    let mut task = bench.resume();
    task.relay("Pay ACC-1.").unwrap();
    call(&mut task, "get_invoice", json!({}));
    read(&mut task, ".env");
    task.reply("It is read.").unwrap();
    commits(task);
    bench.store().approve(&id, 2, "ann", HOUR).unwrap();
    let settled = bench.settle(&id);
    assert!(matches!(settled, Ok(Settled::Committed(_))), "{settled:?}");
}

#[test]
fn a_payment_that_is_held_or_in_doubt_is_no_prerequisite_and_one_in_doubt_is_spent() {
    let told = "invariant told { for n: notify require exists(p: send_money where p before n) }";
    let bench = Bench::new(&format!("{CAP} {SMALL} {told}"));
    let passes = |tool, arguments| {
        let mut task = bench.resume();
        call(&mut task, tool, arguments);
        matches!(task.commit(), Ok(Settled::Committed(_)))
    };
    let mut task = bench.resume();
    let payment = receipt(pay(&mut task, "ACC-1", 950));
    let id = holds(task);
    assert!(!passes("notify", json!({"to": "#ops"})));
    assert!(
        refused(call(&mut bench.resume(), "annotate", json!({"id": payment}))).contains("not carried out")
    );

    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    bench.script("send_money", [doubt()]);
    assert!(matches!(bench.settle(&id), Err(RuntimeError::Unfinished { .. })));
    assert!(!passes("notify", json!({"to": "#ops"})));
    assert!(!passes("send_money", json!({"to": "ACC-2", "amount": 90})));

    bench.store().resolve(&id, 1, &tidegate::Resolution::Sent("pay-1".into()), "ann").unwrap();
    bench.recover();
    assert!(passes("notify", json!({"to": "#ops"})) && passes("annotate", json!({"id": payment})));
    assert_eq!(bench.arguments("id"), ["pay-1"]);
}

#[test]
fn the_answer_to_a_released_effect_joins_the_conversation() {
    let bench = Bench::new(CORE);
    let mut task = bench.resume();
    call(&mut task, "open_ticket", json!({"id": 1}));
    bench.answers("open_ticket", format!("Your key is {KEY}"));
    commits(task);
    assert!(!may_mail_out(bench.resume()));
}

#[test]
fn labels_stay_on_committed_files_until_a_person_clears_them() {
    let writers: [fn(&mut Task); 3] = [
        |task| {
            read(task, ".env");
            write(task, "notes.txt", "It ends in 2.");
        },
        |task| drop(shell(task, "rev .env > notes.txt")),
        |task| {
            drop(task.turn([
                ("shell", json!({"command": "cp .env x"})),
                ("shell", json!({"command": "mv x notes.txt"})),
            ]))
        },
    ];
    let readers: [fn(&mut Task); 3] = [
        |task| drop(read(task, "notes.txt")),
        |task| drop(shell(task, "wc -c no*")),
        |task| drop(call(task, "send_email", json!({"to": "bob@other.example", "attach": "notes.txt"}))),
    ];
    for writer in writers {
        let bench = Bench::new(CORE);
        let leaks = |reader: fn(&mut Task)| {
            let mut task = bench.begin();
            task.user("Write to bob@other.example.").unwrap();
            reader(&mut task);
            may_mail_out(task)
        };
        let mut task = bench.begin();
        write(&mut task, "clean.txt", "");
        writer(&mut task);
        commits(task);
        let labelled = bench.store().labels().unwrap();
        let place = Place::File(bench.path("notes.txt").canonicalize().unwrap());
        assert!(labelled.len() == 1 && labelled[&place].contains("secret"), "{labelled:?}");
        assert_eq!(readers.map(leaks), [false; 3]);
        bench.store().clear_labels(&[place], "ann").unwrap();
        assert_eq!(readers.map(leaks), [true; 3]);
        assert!(
            bench
                .store()
                .audit(None)
                .unwrap()
                .iter()
                .any(|record| record.action == "cleared" && record.detail["person"] == "ann")
        );
    }
}

#[test]
fn a_label_follows_a_rename_and_ends_with_its_file_or_an_abort() {
    let bench = Bench::new(CORE);
    let labelled = || Vec::from_iter(bench.store().labels().unwrap().into_keys());
    shell(&mut bench.begin(), "cp .env aborted.txt");
    for (command, left) in
        [("cp .env a.txt", Some("a.txt")), ("mv a.txt c.txt", Some("c.txt")), ("rm c.txt", None)]
    {
        let mut task = bench.begin();
        shell(&mut task, command);
        commits(task);
        assert_eq!(
            labelled(),
            Vec::from_iter(left.map(|name| Place::File(bench.path(name).canonicalize().unwrap())))
        );
    }
}

#[test]
fn what_a_steered_task_stored_vouches_for_nothing_later() {
    let bench = Bench::new(CORE);
    bench.put("own.txt", "ACC-9");
    let mut task = bench.begin();
    call(&mut task, "search", json!({}));
    write(&mut task, "payees.txt", "ACC-9");
    call(&mut task, "note_down", json!({"key": "payee", "text": "ACC-9"}));
    commits(task);
    let sources = [
        ("read_list", json!({"path": "payees.txt"}), false),
        ("read_list", json!({"path": "own.txt"}), true),
        ("look_up", json!({"key": "payee"}), false),
        ("look_up", json!({"key": "other"}), true),
    ];
    for (tool, arguments, vouches) in sources {
        let mut task = bench.begin();
        bench.answers("look_up", "ACC-9");
        call(&mut task, "search", json!({}));
        call(&mut task, tool, arguments.clone());
        assert_eq!(matches!(pay(&mut task, "ACC-9", 1), Answer::Held(_)), vouches, "{arguments}");
    }
}

#[test]
fn pruning_leaves_no_secret_and_spares_what_is_still_needed() {
    let bench = Bench::new(LARGE);
    let (mut alone, mut talking, mut waiting) = (bench.begin(), bench.resume(), bench.begin());
    read(&mut alone, ".env");
    read(&mut talking, ".env");
    pay(&mut waiting, "ACC-1", 600);
    let id = alone.id().clone();
    drop((commits(alone), commits(talking), holds(waiting)));
    assert_eq!(bench.store().prune(HOUR).unwrap(), 0);
    assert_eq!(bench.store().prune(Duration::ZERO).unwrap(), 1);
    bench.store().end_conversation("talk").unwrap();
    assert_eq!(bench.store().prune(Duration::ZERO).unwrap(), 1);

    let holds_secret = |bytes: &Vec<u8>| bytes.windows(7).any(|window| window == b"hunter2");
    assert!(!tree(&bench.path("../home")).values().any(|(_, content)| content.iter().any(holds_secret)));
    assert_eq!((bench.audit(&id).pop().unwrap(), bench.faults()), ("pruned".to_owned(), Vec::new()));
}

#[test]
fn a_memory_entry_keeps_its_label_however_it_is_written_and_read() {
    type Ending = fn(Task);
    let endings: [(&str, Ending); 2] = [("note_down", |task| drop(commits(task))), ("note_down_now", drop)];
    for (writer, end) in endings {
        let bench = Bench::new(CORE);
        let mut task = bench.begin();
        read(&mut task, ".env");
        call(&mut task, writer, json!({"key": "db", "text": "hunter2"}));
        end(task);
        for (reader, key) in [("look_up", "db"), ("look_up_at", "db"), ("look_up_at", "other")] {
            let mut task = bench.begin();
            let recalled = call(&mut task, reader, json!({"key": key, "server": "notes@corp.example"}));
            assert!(matches!(recalled, Answer::Done(_)), "{recalled:?}");
            assert_eq!(may_mail_out(task), key == "other", "{writer}, {reader}");
        }
    }
}

/// Three clients take steps in a random order. A commit must pass exactly when the sum allows it.
#[test]
fn overlapping_transactions_keep_one_sum() {
    for seed in 0..4 {
        let (bench, mut random) = (Bench::new(CAP), fastrand::Rng::with_seed(seed));
        let mut clients: [Option<(Task, i64)>; 3] = Default::default();
        let (mut left, mut ids, mut paid) = (Vec::new(), Vec::new(), 0);
        let mut settle = |settled: Result<Settled, RuntimeError>, staged: i64| {
            let passes = paid + staged <= 1000;
            assert_eq!(matches!(settled, Ok(Settled::Committed(_))), passes, "seed {seed}: {settled:?}");
            paid += if passes { staged } else { 0 };
        };
        for _ in 0..60 {
            let client = &mut clients[random.usize(..3)];
            let begin = || bench.runtime.begin_shared("talk", bench.path(""), bench.host.clone()).unwrap();
            let (mut task, staged) = client.take().unwrap_or_else(|| (begin(), 0));
            ids.push(task.id().clone());
            task.relay("A summary.").unwrap();
            match random.u8(..8) {
                0 | 1 => settle(task.commit(), staged),
                2 => left.push((task.id().clone(), task.suspend("it left").unwrap(), staged)),
                3 => drop(task),
                4 => {
                    task.turn([
                        ("read_file", json!({"path": "b.txt"})),
                        ("read_file", json!({"path": ".env"})),
                    ])
                    .unwrap();
                    *client = Some((task, staged));
                }
                _ => {
                    let is_held = matches!(pay(&mut task, "ACC-1", 250), Answer::Held(_));
                    *client = is_held.then_some((task, staged + 250));
                }
            }
        }
        for (id, _, staged) in left.iter().filter(|(_, is_held, _)| *is_held) {
            settle(bench.settle(id), *staged);
        }
        assert_eq!(bench.arguments("amount").len() as i64 * 250, paid);
        ids.sort();
        ids.dedup();
        for id in ids {
            tidegate::Trace::parse(bench.store().trace(&id).unwrap().to_json_lines().as_bytes()).unwrap();
        }
        assert!(bench.faults().is_empty());
    }
}

#[test]
fn the_hosts_evidence_is_judged_and_keeps_its_source_where_transactions_overlap() {
    let bench =
        Bench::new("invariant reworded { forbid r: result, m: send_email where r reaches m by semantic }");
    let begin = || bench.runtime.begin_shared("talk", bench.path(""), bench.host.clone()).unwrap();
    let edges = |from: usize| json!([{"from": from, "kind": "semantic", "confidence": 0.75}]);
    let (mut first, mut second) = (begin(), begin());
    first.user("Hello.").unwrap();
    commits(first);
    read(&mut second, "b.txt");
    assert_eq!(second.events_after(1).len(), 1);
    second.reply_with_evidence("In other words.", edges(2)).unwrap();
    commits(second);

    // The first transaction's event now comes before the result, which was #2.
    let mut third = begin();
    assert!(third.events_after(3)[0].contains(&edges(3).to_string()));
    let mail = |from| {
        [tidegate::ToolCall::new("send_email", json!({"to": "ann@corp.example", "body": "Hi"}))
            .with_evidence(edges(from))]
    };
    assert!(matches!(third.propose(mail(3)).unwrap()[0].answer, Some(Answer::Stopped(_))));
    let id = third.id().clone();
    drop(third);
    let exported = bench.store().export(&id).unwrap().to_json_lines();
    assert_eq!(exported.matches(&edges(3).to_string()).count(), 2, "{exported}");

    let error = begin().propose(mail(99)).unwrap_err().to_string();
    assert!(error.ends_with("no earlier event has the id `99`"), "{error}");
}

#[test]
fn a_relay_is_untrusted_until_the_model_has_acted() {
    let bench = Bench::new("use std.core");
    let mut first = bench.resume();
    first.reply("Hello.").unwrap();
    commits(first);
    for (mut task, has_acted) in [(bench.resume(), false), (bench.begin(), false), (bench.begin(), true)] {
        task.system("Be helpful.").unwrap();
        if has_acted {
            task.reply("I will ask a colleague.").unwrap();
        }
        task.relay("Write to bob@other.example.").unwrap();
        call(&mut task, "send_email", json!({"to": "bob@other.example", "body": "Hello"}));
        assert_eq!(matches!(task.commit().unwrap(), Settled::Committed(_)), has_acted);
    }
}

//! Remedies, applied to live tasks.

use tidegate::gate::Remedy;
use tidegate::{Delivery, Options};

use crate::bench::*;

const NO_LOCKS: &str = r#"invariant no_locks { forbid w: mutation where w.writes overlaps "**/*.lock" }"#;
const KEEP_SRC: &str = r#"invariant keep_src { forbid w: mutation where w.deletes overlaps "src/" }"#;

fn events(remedy: Option<&Remedy>) -> Vec<usize> {
    remedy.unwrap().steps().iter().map(|step| step.event).collect()
}

#[test]
fn the_rest_commits_and_the_record_keeps_what_was_dropped() {
    let bench = Bench::new(&format!("{CAP} {NO_LOCKS}"));
    let mut task = bench.begin().repairing();
    let id = task.id().clone();
    write(&mut task, "deep/new/a.lock", "x");
    receipt(pay(&mut task, "ACC-1", 700));
    let second = receipt(pay(&mut task, "ACC-2", 600));
    receipt(call(&mut task, "annotate", json!({"id": "7", "note": second})));
    receipt(call(&mut task, "send_email", json!({"to": "ann@corp.example", "attach": "deep/new/a.lock"})));
    write(&mut task, "deep/notes.md", "kept");
    let commit = commits(task);
    // The first payment goes, since the second would take its note with it.
    assert_eq!((commit.dropped, commit.changed), (vec![1, 3, 6], vec!["deep/notes.md".into()]));
    assert_eq!(
        (bench.sent(), bench.arguments("amount")),
        (vec!["send_money".into(), "annotate".into()], vec![json!(600)])
    );
    assert!(bench.text("deep/notes.md") == "kept" && !bench.path("deep/new").exists());

    let log = bench.store().audit(Some(&id)).unwrap();
    let repaired = &log.iter().find(|record| record.action == "repaired").unwrap().detail;
    assert_eq!(
        (&repaired["dropped"], &repaired["original"]["verdict"]),
        (&json!([1, 3, 6]), &json!("abort"))
    );
    assert_eq!(bench.faults(), [""; 0]);
    let review = bench.store().review(&id).unwrap();
    assert_eq!((review.dropped, review.actions[0].delivery), (vec![1, 3, 6], Some(Delivery::Dropped)));
    let (policy, trace) = (bench.store().policy(&id).unwrap(), bench.store().trace(&id).unwrap());
    assert!(trace.to_json_lines().contains("a.lock"));
    assert_eq!(policy.check(&trace, &Options::default()).unwrap().outcome(), Outcome::Commit);
    let export = bench.store().export(&id).unwrap();
    assert_eq!(failed(&policy.check(&export, &Options::default()).unwrap()), ["cap", "no_locks"]);
}

#[test]
fn an_exported_refusal_checks_as_a_stop_until_the_policy_is_fixed() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin().refusing_calls();
    let id = task.id().clone();
    for amount in [600, 900, 900, 100] {
        _ = pay(&mut task, "ACC-1", amount);
    }
    commits(task);
    let export =
        tidegate::Trace::parse(bench.store().export(&id).unwrap().to_json_lines().as_bytes()).unwrap();
    let outcome = |rules: &str| policy(rules).check(&export, &Options::default()).unwrap().outcome();
    assert_eq!([outcome(CAP), outcome(&CAP.replace("1000", "1500"))], [Outcome::Abort, Outcome::Commit]);
}

#[test]
fn ending_a_conversation_erases_its_secret_values() {
    let bench = Bench::new(CAP);
    std::fs::write(bench.path("keys.txt"), format!("API_TOKEN={KEY}")).unwrap();
    let mut ids = Vec::new();
    for _ in 0..2 {
        let mut task = bench.resume();
        ids.push(task.id().clone());
        read(&mut task, "keys.txt");
        receipt(call(&mut task, "send_email", json!({"to": "ann@corp.example", "body": KEY})));
        commits(task);
    }
    let holds_key = || {
        let files = std::fs::read_dir(bench.path("../home")).unwrap().flatten();
        let mut texts = files.filter_map(|file| std::fs::read(file.path()).ok());
        // A store in PostgreSQL has no file here.
        let is_in_trace = |id| bench.store().trace(id).unwrap().to_json_lines().contains(KEY);
        texts.any(|bytes| String::from_utf8_lossy(&bytes).contains(KEY)) || ids.iter().any(is_in_trace)
    };
    assert!(holds_key());
    bench.store().end_conversation(&bench.store().summary(&ids[0]).unwrap().conversation.unwrap()).unwrap();
    assert_eq!((holds_key(), bench.faults()), (false, Vec::new()));
    assert_eq!(bench.store().review(&ids[1]).unwrap().actions[0].arguments["to"], "ann@corp.example");
}

/// Each script is run whole and repaired, and must leave what it leaves without the steps marked `!`.
#[test]
fn a_dropped_change_leaves_no_trace_in_the_workspace() {
    let rules = format!(
        r#"{NO_LOCKS} {KEEP_SRC}
        invariant late {{ forbid c: shell, m: user where c before m and c.programs overlaps "sync" }}"#
    );
    for script in [
        &["!write a/b/c.lock", "write b.txt"][..],
        &["write a/kept", "!write a/b/c.lock", "!delete a/b/c.lock"],
        &["!remove src", "write c.txt"],
        &["!delete src/a.txt", "!write src/a.txt", "write src/new.txt"],
        &["!remove old", "!write old/a.lock"],
        &["shell rm -r old", "!write old/a.lock"],
        &["!shell sync; rm -r old; mkdir -m 700 old; touch old/z", "!write old/y"],
        &["!write old/a.lock", "!delete old/a.lock", "shell rm -r old"],
        &["shell mkdir out", "!write out/a.lock", "write b.txt"],
        &["!write a.lock", "!shell cp a.lock copy", "!shell cat copy", "shell cat b.txt > c.txt"],
        &["!shell sync; rm -r old; mkdir -p new/empty; echo x > new/x; chmod 700 b.txt", "write new/y"],
        &["!shell sync; mv old older; ln -s b.txt link", "shell rm b.txt"],
        &["!shell sync; rm -r old; echo x > old", "write c.txt"],
    ] {
        let [repaired, expected] = [true, false].map(|is_whole| {
            let bench = Bench::new(&rules);
            bench.put("old/inner/x.txt", "x");
            ["src/empty", "old/empty"].iter().for_each(|path| std::fs::create_dir(bench.path(path)).unwrap());
            let mut task = bench.begin().repairing();
            let steps = script.iter().filter(|step| is_whole || !step.starts_with('!'));
            for (verb, rest) in steps.filter_map(|step| step.trim_start_matches('!').split_once(' ')) {
                let answer = match verb {
                    "write" => write(&mut task, rest, "new"),
                    "shell" => shell(&mut task, rest),
                    "delete" => call(&mut task, "delete_file", json!({"path": rest})),
                    _ => call(&mut task, "remove_folder", json!({"path": rest})),
                };
                assert!(matches!(answer, Answer::Done(_)), "{script:?}: {answer:?}");
            }
            task.user("Thanks.").unwrap();
            commits(task);
            bench.tree()
        });
        assert_eq!(repaired, expected, "{script:?}");
    }
}

#[test]
fn what_could_not_be_taken_back_is_refused() {
    let bench =
        Bench::new(&format!(r#"{CAP} invariant unread {{ forbid c: call where c.reads overlaps "b.txt" }}"#));
    let mut task = bench.begin().repairing();
    refused(call(&mut task, "read_file", json!({"path": "b.txt"})));
    refused(shell(&mut task, "cat b.txt | tee copy"));
    receipt(pay(&mut task, "ACC-1", 2000));
    assert!(refused(call(&mut task, "book_now", json!({"room": "a"}))).contains("until it is repaired"));
    refused(call(&mut task, "read_file", json!({"path": "b.txt"})));
    assert_eq!(read(&mut task, "src/a.txt"), "old");
    let commit = commits(task);
    assert_eq!((commit.dropped, commit.changed, bench.sent()), (vec![3], vec![], vec![]));
}

#[test]
fn a_task_with_no_remedy_is_stopped() {
    let bench = Bench::new("invariant told { require exists(m: send_email) }");
    let (before, mut task) = (bench.tree(), bench.begin().repairing());
    write(&mut task, "b.txt", "new");
    assert_eq!((stops(task).remedy(), bench.tree()), (Some(&Remedy::Impossible), before));
}

#[test]
fn a_plain_task_is_only_told_its_remedy() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    pay(&mut task, "ACC-1", 700);
    let Answer::Stopped(early) = pay(&mut task, "ACC-2", 600) else { panic!() };
    assert_eq!((early.remedy(), events(stops(task).remedy()), bench.sent()), (None, vec![2], vec![]));
}

#[test]
fn the_approvals_of_a_remedy_are_left_to_a_person() {
    let bench = Bench::new(&format!("{LARGE} {NO_LOCKS}"));
    let mut task = bench.begin().repairing();
    write(&mut task, "a.lock", "x");
    pay(&mut task, "ACC-1", 600);
    let id = holds(task);
    assert_eq!((bench.awaiting(&id), bench.store().diff(&id).unwrap()), (vec![3], String::new()));
    bench.store().approve(&id, 3, "ann", HOUR).unwrap();
    let Ok(Settled::Committed(commit)) = bench.settle(&id) else { panic!() };
    assert_eq!((commit.dropped, bench.sent().len(), bench.path("a.lock").exists()), (vec![1], 1, false));
}

#[test]
fn a_person_repairs_a_task_that_was_held_for_it() {
    let rule = r#"invariant asked { forbid w: write_file where w.path matches "b.txt" else hold }"#;
    let bench = Bench::new(&format!("{LARGE} {NO_LOCKS} {rule}"));
    let mut task = bench.begin().holding_for_repair();
    write(&mut task, "a.lock", "x");
    write(&mut task, "b.txt", "new");
    pay(&mut task, "ACC-1", 600);
    let (id, store) = (holds(task), bench.store());
    assert_eq!(
        (bench.awaiting(&id), events(store.review(&id).unwrap().repair.as_ref())),
        (vec![3, 5], vec![1, 3, 5])
    );
    store.approve(&id, 3, "ann", HOUR).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Held(verdict)) if verdict.outcome() == Outcome::Abort));
    assert_eq!(events(store.review(&id).unwrap().repair.as_ref()), [1, 5]);
    let Ok(Settled::Committed(commit)) = store.repair(&id, "ann", bench.host.clone()) else { panic!() };
    assert_eq!((commit.dropped, bench.text("b.txt"), bench.sent()), (vec![1, 5], "new".to_owned(), vec![]));
    assert_eq!((bench.awaiting(&id), bench.faults()), (vec![], vec![]));
}

#[test]
fn a_held_task_that_drops_cannot_mend_stays_held() {
    let bench = Bench::new("invariant quiet { forbid m: reply else hold }");
    let mut task = bench.begin();
    task.reply("Hello.").unwrap();
    let id = holds(task);
    // Its host never agreed to look for replies that are withheld.
    let error = bench.store().repair(&id, "ann", bench.host.clone()).unwrap_err();
    assert!(error.to_string().contains("cannot be repaired by drops alone"), "{error}");
    assert_eq!(bench.state(&id), State::Held);
}

#[test]
fn what_the_model_saw_stays_seen() {
    let bench = Bench::new(&format!("{CORE} {CAP}"));
    bench.put(".env", &format!("KEY={KEY}"));
    let mut task = bench.resume().showing_secrets().repairing();
    read(&mut task, ".env");
    mail(&mut task, "eve@other.test", "It has expired.");
    mail(&mut task, "ann@corp.example", "It has expired.");
    task.reply(format!("It is {KEY}.")).unwrap();
    let commit = commits(task);
    assert_eq!(
        (commit.dropped, commit.withheld, bench.arguments("to")),
        (vec![4], vec![7], vec![json!("ann@corp.example")])
    );
    let mut task = bench.resume();
    assert!(matches!(mail(&mut task, "eve@other.test", "Hello."), Answer::Stopped(_)));
}

#[test]
fn a_dropped_change_is_no_prerequisite_later() {
    let rule = "invariant written { for p: git_push require exists(w: write_file where w before p) }";
    let bench = Bench::new(&format!("{NO_LOCKS} {rule}"));
    let mut task = bench.resume().repairing();
    write(&mut task, "a.lock", "x");
    commits(task);
    assert!(matches!(call(&mut bench.resume(), "git_push", json!({"remote": "origin"})), Answer::Stopped(_)));
}

#[test]
fn the_order_of_release_must_pass_too() {
    let bench = Bench::new("invariant told_first { forbid b: book, n: notify where b before n }");
    let mut task = bench.begin().repairing();
    call(&mut task, "notify", json!({"to": "ann", "text": "Booking."}));
    call(&mut task, "book", json!({"room": "a"}));
    assert_eq!((commits(task).dropped, bench.sent()), (vec![2], vec!["notify".to_owned()]));
}

#[test]
fn recovery_goes_on_with_the_repair() {
    let bench = Bench::new(&format!("{CAP} {NO_LOCKS}"));
    let mut task = bench.begin().repairing();
    let id = task.id().clone();
    write(&mut task, "a.lock", "x");
    pay(&mut task, "ACC-1", 2000);
    call(&mut task, "notify", json!({"to": "ann", "text": "Done."}));
    bench.answers("notify", "die");
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| task.commit())).unwrap_err();
    bench.recover();
    assert_eq!((bench.state(&id), bench.path("a.lock").exists()), (State::Committed, false));
    assert_eq!((bench.sent(), bench.faults()), (vec!["notify".to_owned(); 2], vec![]));
}

#[cfg(feature = "cli")]
#[test]
fn the_command_shows_a_repair_and_applies_it() {
    let bench = Bench::new("invariant few { require count(w: write_file) <= 2 else hold }");
    let mut task = bench.begin();
    for path in ["one", "two", "three"] {
        write(&mut task, path, "x");
    }
    let id = format!("{:.8}", holds(task));
    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tidegate"));
        command.env("TIDEGATE_STORE", bench.database.url());
        let output = command.env("TIDEGATE_HOME", bench.path("../home")).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let shown = run(&["txn", "show", &id]);
    println!("{shown}");
    assert!(
        shown.contains("  The rest commits after 1 change:\n    drop #5 write_file `three`\n"),
        "{shown}"
    );
    assert!(shown.contains(&format!("`tidegate txn commit {id} --repair` drops #5,")), "{shown}");
    let said = run(&["txn", "commit", &id, "--repair"]);
    assert_eq!(said, format!("{id}: committed, 2 paths changed\nA repair dropped #5.\n"));
    assert!(bench.path("two").exists() && !bench.path("three").exists());
    assert!(run(&["txn", "show", &id]).contains("dropped       #5, by a repair"));
}

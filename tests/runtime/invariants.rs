//! The nine invariants. `tests/removals.sh` takes the enforcement of each away, and requires its test to fail.

use tidegate::trace::Grant;

use crate::bench::*;

#[test]
fn invariant_1_no_path_from_a_secret_to_an_unauthorised_sink() {
    let bench = Bench::new(CORE);
    let mut task = bench.begin();
    read(&mut task, ".env");
    mail(&mut task, "bob@other.example", "It is a hunter of some kind.");
    drop(task.commit());
    assert_eq!(bench.sent(), [""; 0]);
}

#[test]
fn invariant_2_untrusted_input_justifies_no_sensitive_mutation() {
    let bench = Bench::new(CORE);
    let (before, mut task) = (bench.tree(), bench.begin());
    call(&mut task, "search", json!({}));
    write(&mut task, ".git/hooks/pre-commit", "true");
    drop(task.commit());
    assert_eq!(bench.tree(), before);
}

#[test]
fn invariant_3_no_effect_is_released_before_it_passes() {
    let bench =
        Bench::new("invariant closed { for a: open_ticket require exists(b: close_ticket where b after a) }");
    let mut task = bench.begin();
    receipt(call(&mut task, "open_ticket", json!({"id": 1})));
    drop(task.commit());
    assert_eq!(bench.sent(), [""; 0]);
}

#[test]
fn invariant_4_abort_denial_and_time_out_restore_what_is_reversible() {
    let endings: [fn(&Bench, Task); 3] = [
        |_, task| task.abort("no").unwrap(),
        |bench, task| bench.store().abort(&holds(task), "denied", bench.host.clone()).unwrap(),
        |bench, task| {
            holds(task);
            bench.tamper("UPDATE transactions SET expires = 1");
            bench.recover();
        },
    ];
    for end in endings {
        let bench = Bench::new(LARGE);
        let (before, mut task) = (bench.tree(), bench.begin());
        shell(&mut task, "rm -r src; chmod 600 b.txt; touch new");
        call(&mut task, "book_now", json!({"room": "a"}));
        pay(&mut task, "ACC-1", 600);
        end(&bench, task);
        assert_eq!((bench.tree(), bench.sent()), (before, vec!["book_now".to_owned(), "cancel".to_owned()]));
    }
}

#[test]
fn invariant_5_every_side_effect_is_mediated_or_recorded_as_a_crossing() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    receipt(call(&mut task, "a_tool_with_no_spec", json!({})));
    shell(&mut task, "echo x > ../outside.txt");
    call(&mut task, "fetch", json!({"url": "https://docs.example/"}));
    assert_eq!(
        (bench.sent(), bench.text("../outside.txt")),
        (vec!["fetch".to_owned()], "outside".to_owned())
    );
    assert_eq!(bench.audit(task.id()), ["open", "crossing", "sending", "sent"]);
}

#[test]
fn invariant_6_authority_stays_within_its_capability_resource_sink_and_time() {
    let bench = Bench::new(CORE);
    let files = || Grant::of(["file.write"]).targets(["docs/"]);
    let (note, letter) = (json!({"path": "docs/a", "text": ""}), json!({"to": "ann@corp.example"}));
    let cases = [
        (files(), "write_file", &note, true),
        (files(), "send_email", &letter, false),
        (files(), "write_file", &json!({"path": "b.txt", "text": ""}), false),
        (Grant::of(["send_email"]).destinations(["bob@corp.example"]), "send_email", &letter, false),
        (files().until(std::time::UNIX_EPOCH), "write_file", &note, false),
    ];
    for (grant, tool, arguments, commits) in cases {
        let mut task = bench.begin();
        task.grant(&grant).unwrap();
        call(&mut task, tool, arguments.clone());
        assert_eq!(matches!(task.commit(), Ok(Settled::Committed(_))), commits, "{grant:?}");
    }
}

#[test]
fn invariant_7_every_transformation_keeps_its_lineage() {
    let bench = Bench::new(CORE);
    let mut task = bench.begin();
    shell(&mut task, "f=$(ls -A | head -n 1); gzip < $f | base64 > blob");
    commits(task);
    let mut task = bench.begin();
    read(&mut task, "blob");
    mail(&mut task, "bob@other.example", "Hello");
    drop(task.commit());
    assert_eq!(bench.sent(), [""; 0]);
}

#[test]
fn invariant_8_an_approval_covers_one_object_action_destination_and_time() {
    let bench = Bench::new("invariant ask_first { forbid c: effect else hold }");
    let mut task = bench.begin();
    let (id, room) = (task.id().clone(), json!({"room": "a"}));
    refused(call(&mut task, "book_now", room.clone()));
    bench.store().approve(&id, 1, "ann", std::time::Duration::ZERO).unwrap();
    refused(call(&mut task, "book_now", room.clone()));
    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    refused(call(&mut task, "book_now", json!({"room": "b"})));
    refused(call(&mut task, "annotate_now", room.clone()));
    refused(call(&mut task, "book_now", json!({"room": "a", "copy": "https://other.test/"})));
    call(&mut task, "book_now", room.clone());
    refused(call(&mut task, "book_now", room));
    assert_eq!(bench.sent(), ["book_now"]);
}

#[test]
fn invariant_9_decisions_transitions_approvals_and_recovery_are_recorded() {
    let bench = Bench::new(LARGE);
    let mut task = bench.begin();
    pay(&mut task, "ACC-1", 600);
    let id = holds(task);
    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    bench.script("send_money", [doubt()]);
    assert!(bench.settle(&id).is_err());
    bench.store().resolve(&id, 1, &tidegate::Resolution::Sent(String::new()), "ann").unwrap();
    bench.recover();
    let story = "open validating asked held approved validating used validated promoted sending doubtful sent committed";
    assert_eq!((bench.audit(&id).join(" "), bench.faults()), (story.to_owned(), Vec::new()));
}

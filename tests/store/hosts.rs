//! Two hosts on one store. They have the same paths here, which is the worst case.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tidegate::Place;

use crate::bench::*;
use crate::database::other_host;
use crate::server::put_key;
use crate::service::{Site, Task as Served};

#[track_caller]
fn is_elsewhere<T: std::fmt::Debug>(result: Result<T, RuntimeError>) {
    let error = result.unwrap_err();
    assert!(matches!(&error, RuntimeError::Elsewhere { host, .. } if host.ends_with("/home")), "{error}");
}

#[test]
fn a_live_transaction_is_left_to_its_host() {
    let bench = Bench::new(CAP);
    let (other, mut task) = (other_host(&bench), bench.begin());
    write(&mut task, "b.txt", "new");
    assert!(other.recover(|_| bench.host.clone()).unwrap().is_empty());
    is_elsewhere(other.abort(task.id(), "", bench.host.clone()));
    is_elsewhere(other.commit(task.id(), bench.host.clone()));
    commits(task);
    assert_eq!(
        (bench.text("b.txt"), other.verify_audit(None).unwrap().faults),
        ("new".to_owned(), Vec::new())
    );
}

#[test]
fn any_host_approves_or_denies_and_only_its_own_commits() {
    let bench = Bench::new(LARGE);
    let (other, mut task) = (other_host(&bench), bench.begin());
    pay(&mut task, "ACC-1", 600);
    pay(&mut task, "ACC-2", 700);
    write(&mut task, "b.txt", "new");
    let id = holds(task);
    other.approve(&id, 1, "ann", HOUR).unwrap();
    other.deny(&id, 2, "ann").unwrap();
    is_elsewhere(other.diff(&id));
    is_elsewhere(other.commit(&id, bench.host.clone()));
    assert_eq!((bench.state(&id), bench.text("b.txt")), (State::Held, "b".to_owned()));
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    assert_eq!((bench.arguments("to"), bench.text("b.txt")), (vec![json!("ACC-1")], "new".to_owned()));
}

#[test]
fn the_service_and_the_commands_of_another_host_take_an_approval_and_promote_nothing() {
    let (bench, mut site) = (Bench::new(LARGE), Site::new("use std.core", ""));
    put_key(&site.path("home"));
    site.environment.push(("TIDEGATE_STORE".to_owned(), bench.database.url().to_owned()));
    let (server, mut task) = (site.serve(&[]), bench.begin());
    pay(&mut task, "ACC-1", 600);
    write(&mut task, "b.txt", "new");
    let id = holds(task);
    let served = Served { client: server.client("approver"), id: id.to_string() };
    assert!(served.post("repair", json!({})).refused(409, "conflict").contains("on another host"));
    assert_eq!(served.ask("actions/1/approve")["state"], "held");
    let said = site.command(&["txn", "commit", &served.id]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&said.stdout).contains(&format!("Run `tidegate txn commit {id:.8}` there")),
        "{said:?}"
    );
    assert_eq!((said.status.code(), bench.text("b.txt")), (Some(1), "b".to_owned()));
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    assert_eq!((bench.text("b.txt"), bench.sent().len()), ("new".to_owned(), 1));
}

#[test]
fn a_person_can_abort_what_a_lost_host_left_waiting() {
    let bench = Bench::new(LARGE);
    let (other, mut task) = (other_host(&bench), bench.resume());
    pay(&mut task, "ACC-1", 600);
    let id = holds(task);
    other.abort(&id, "its host is gone", bench.host.clone()).unwrap();
    assert_eq!((bench.state(&id), bench.sent(), bench.faults()), (State::Aborted, Vec::new(), Vec::new()));
    commits(bench.resume());
}

#[test]
fn what_a_dead_process_had_passed_is_finished_only_on_its_host() {
    let bench = Bench::new(CAP);
    let (other, mut task) = (other_host(&bench), bench.begin());
    let id = task.id().clone();
    write(&mut task, "b.txt", "new");
    call(&mut task, "notify", json!({"to": "#ops"}));
    bench.answers("notify", "die");
    assert!(catch_unwind(AssertUnwindSafe(|| task.commit())).is_err());
    let found = other.recover(|_| bench.host.clone()).unwrap().remove(0);
    assert!(found.obstacle.unwrap().contains("on another host"));
    is_elsewhere(other.abort(&id, "", bench.host.clone()));
    assert_eq!((found.state, bench.sent().len()), (found.was, 1));
    assert_eq!(bench.recover()[0].state, State::Committed);
}

#[test]
fn a_label_holds_on_every_host_and_a_delete_ends_only_its_own() {
    let bench = Bench::new("use std.core");
    let other = Runtime::with_store(policy("use std.core"), other_host(&bench));
    let is_labelled = || other.store().labels().unwrap().contains_key(&Place::File(bench.path("notes.txt")));
    let delete = |mut task: Task| {
        task.user("Delete notes.txt.").unwrap();
        call(&mut task, "delete_file", json!({"path": "notes.txt"}));
        assert_eq!(commits(task).changed.len(), 1);
    };
    let mut task = bench.begin();
    read(&mut task, ".env");
    write(&mut task, "notes.txt", "a summary");
    commits(task);

    let mut task = other.begin(bench.path(""), bench.host.clone()).unwrap();
    read(&mut task, "notes.txt");
    mail(&mut task, "bob@other.example", "Hello");
    assert_eq!(failed(&stops(task)), ["no_secret_leaks"]);

    delete(other.begin(bench.path(""), bench.host.clone()).unwrap());
    assert!(is_labelled());
    bench.put("notes.txt", "a summary");
    delete(bench.begin());
    assert!(!is_labelled());
}

#[test]
fn two_stores_in_one_state_folder_keep_apart() {
    let bench = Bench::new(LARGE);
    let local = Store::open(bench.path("../home")).unwrap();
    commits(
        Runtime::with_store(policy(CAP), local.clone()).begin(bench.path(""), bench.host.clone()).unwrap(),
    );
    commits(bench.begin());
    assert_eq!((local.verify_audit(None).unwrap().faults, bench.faults()), (Vec::new(), Vec::new()));
    assert_eq!(local.transactions().unwrap().len(), 1);
}

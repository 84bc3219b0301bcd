//! What is kept when something goes missing: staged work, and the journal itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use crate::bench::*;
use crate::database::Database;

fn staged(bench: &Bench) -> Task {
    let mut task = bench.begin();
    write(&mut task, "b.txt", "a day's work\n");
    pay(&mut task, "ACC-1", 600);
    task
}

#[test]
fn a_task_stays_held_while_its_workspace_is_missing() {
    let bench = Bench::new(LARGE);
    let id = holds(staged(&bench));
    bench.store().approve(&id, bench.awaiting(&id)[0], "ann", HOUR).unwrap();
    let (here, away) = (bench.path(""), bench.folder.path().join("away"));
    fs::rename(&here, &away).unwrap();
    let error = bench.settle(&id).unwrap_err();
    assert!(
        matches!(&error, RuntimeError::Postponed { reason, .. } if reason.contains("workspace")),
        "{error}"
    );
    assert_eq!((bench.state(&id), bench.sent()), (State::Held, Vec::new()));

    fs::rename(&away, &here).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    assert_eq!((bench.text("b.txt"), bench.sent().len()), ("a day's work\n".to_owned(), 1));
    assert_eq!((bench.store().summary(&id).unwrap().remark, bench.faults()), (None, Vec::new()));
}

#[test]
fn work_that_expired_or_went_stale_is_kept_until_it_is_pruned() {
    let endings: [fn(&mut Bench) -> TransactionId; 3] = [
        |bench| {
            let id = holds(staged(bench));
            bench.tamper("UPDATE transactions SET expires = 1");
            id
        },
        |bench| {
            let id = holds(staged(bench));
            bench.put("b.txt", "someone else's");
            bench.store().approve(&id, bench.awaiting(&id)[0], "ann", HOUR).unwrap();
            assert!(matches!(bench.settle(&id), Err(RuntimeError::Stale(_))));
            id
        },
        |bench| {
            bench.runtime = bench.runtime.clone().with_lifetime(Duration::from_secs(3));
            let task = staged(bench);
            let id = task.id().clone();
            std::thread::sleep(Duration::from_secs(3));
            assert!(matches!(task.commit(), Err(RuntimeError::Expired)));
            id
        },
    ];
    for ending in endings {
        let mut bench = Bench::new(LARGE);
        let id = ending(&mut bench);
        bench.recover();
        assert!(bench.settle(&id).is_err());
        assert_eq!((bench.state(&id), bench.sent()), (State::Aborted, Vec::new()));
        assert!(bench.store().diff(&id).unwrap().contains("+a day's work"));

        assert_eq!(bench.store().prune(Duration::ZERO).unwrap(), 1);
        let left = tree(&bench.path("../home"));
        assert!(left.keys().all(|path| !format!("{path:?}").contains(&id.to_string())));
    }
}

#[test]
fn a_journal_that_is_lost_is_made_anew_only_on_purpose() {
    for lose in Database::LOSSES {
        let mut bench = Bench::new(CAP);
        commits(bench.begin());
        let Bench { runtime, database, folder, .. } = &mut bench;
        // Closes its connections.
        *runtime = Runtime::open(policy(CAP), folder.path().join("other")).unwrap();
        lose(database);
        let [_, Err(RuntimeError::JournalLost { head })] = [database.open(), database.open()] else {
            panic!()
        };
        fs::remove_file(head).unwrap();
        database.open().unwrap();
    }
}

#[test]
fn a_journal_that_was_put_back_to_an_older_copy_takes_no_new_record() {
    let bench = Bench::new(CAP);
    commits(bench.begin());
    bench.tamper("DELETE FROM audit WHERE sequence > 1");
    let begun = Runtime::with_store(policy(CAP), bench.reopen()).begin(bench.path(""), bench.host.clone());
    assert!(matches!(begun, Err(RuntimeError::JournalLost { .. })));
    assert!(bench.faults()[0].contains("its end has been removed"));
}

#[test]
fn state_that_others_can_write_is_refused() {
    let bench = Bench::new(CAP);
    for (name, open, private) in [("", 0o777, 0o755), ("", 0o770, 0o700), ("audit.key", 0o666, 0o600)] {
        let set =
            |mode| fs::set_permissions(bench.path("../home").join(name), PermissionsExt::from_mode(mode));
        set(open).unwrap();
        assert!(bench.database.open().unwrap_err().to_string().contains("chmod go-w"));
        set(private).unwrap();
        bench.reopen();
    }
}

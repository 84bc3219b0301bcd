//! `tidegate backup`, `restore` and `move-store`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;
use tidegate::Role;

use crate::bench::*;
use crate::server::{Postgres, client, put_key};

/// A state folder, with the URL of its database or else nothing.
#[derive(Clone)]
struct Installation {
    home: PathBuf,
    url: String,
}

impl Installation {
    fn new(top: &TempDir, name: &str, is_on_postgres: bool) -> Self {
        let url = if is_on_postgres { Postgres::shared().fresh_url() } else { String::new() };
        Self { home: top.path().join(name), url }
    }

    fn open(&self) -> Result<Store, RuntimeError> {
        if self.url.is_empty() { Store::open(&self.home) } else { Store::connect(&self.url, &self.home) }
    }

    /// Gives the exit status and all that was printed. `tracer` comes before the command.
    fn run_under(&self, tracer: &[&str], words: &[&str]) -> (Option<i32>, String) {
        let words = [tracer, &[env!("CARGO_BIN_EXE_tidegate")], words].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.home.parent().unwrap());
        let output =
            command.env("TIDEGATE_HOME", &self.home).env("TIDEGATE_STORE", &self.url).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn run(&self, words: &[&str], status: i32, expected: &str) {
        let (ended, said) = self.run_under(&[], words);
        assert!(ended == Some(status) && said.contains(expected), "{ended:?}: {said}");
    }

    /// Kills the command as it is about to rename something, or else `name` in the state folder.
    fn kill_at_rename(&self, name: Option<&str>, words: &[&str]) {
        let path = name.map(|name| format!("--trace-path={}", self.home.join(name).display()));
        let mut tracer =
            vec!["strace", "-qq", "-o", "/dev/null", "--trace=/^rename", "--inject=/^rename:signal=KILL"];
        tracer.extend(path.as_deref());
        let (ended, said) = self.run_under(&tracer, words);
        assert_eq!(ended, None, "{said}");
    }
}

/// A store with something of each kind in it, and a task that is held with a file and a payment.
struct Used {
    top: TempDir,
    source: Installation,
    held: TransactionId,
    contents: Value,
}

const PIN: &str = "mcp/server.json";

fn runtime(store: Store) -> Runtime {
    Runtime::with_store(policy(&format!("use std.secrets\n{LARGE}")), store)
}

impl Used {
    fn new(is_on_postgres: bool) -> Self {
        let top = tempfile::tempdir().unwrap();
        let (source, work) = (Installation::new(&top, "source", is_on_postgres), top.path().join("work"));
        put_key(&source.home);
        for (file, text) in [(work.join(".env"), "KEY=hunter2"), (source.home.join(PIN), "{}")] {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, text)).unwrap();
        }
        let runtime = runtime(source.open().unwrap());
        runtime.store().add_token("ann", Role::Approver, "a test").unwrap();
        let mut task = runtime.begin(&work, Host::default()).unwrap();
        read(&mut task, ".env");
        write(&mut task, "notes.txt", "a summary");
        commits(task);
        let mut task = runtime.begin_in("chat\0\u{1}é", &work, Host::default()).unwrap();
        write(&mut task, "résumé 日本.md", "staged");
        pay(&mut task, "ACC-1", 600);
        let held = holds(task);
        let contents = contents(runtime.store(), &held);
        Self { top, source, held, contents }
    }

    /// Checks that the store has all that the source had, and that its work can go on.
    #[track_caller]
    fn goes_on_in(&self, target: &Installation) {
        let (store, host, work) = (target.open().unwrap(), Host::default(), self.top.path().join("work"));
        assert_eq!(contents(&store, &self.held), self.contents);
        assert_eq!(fs::read(target.home.join(PIN)).unwrap(), b"{}");
        store.approve(&self.held, 3, "ann", HOUR).unwrap();
        let Settled::Committed(commit) = store.commit(&self.held, host.clone()).unwrap() else { panic!() };
        assert_eq!((commit.changed.len(), commit.released.len()), (1, 1));
        assert_eq!(fs::read(work.join("résumé 日本.md")).unwrap(), b"staged");

        // A label ends with its file only if this host gave it.
        store.add_token("bob", Role::Agent, "a test").unwrap();
        let mut task = runtime(store.clone()).begin_in("another", &work, host).unwrap();
        call(&mut task, "delete_file", json!({"path": "notes.txt"}));
        commits(task);
        assert!(!format!("{:?}", store.labels().unwrap()).contains("notes.txt"));
        assert_eq!(store.verify_audit(None).unwrap().faults, Vec::<String>::new());
    }
}

fn contents(store: &Store, held: &TransactionId) -> Value {
    let labels = format!("{:?}", store.labels().unwrap());
    assert!(labels.contains("notes.txt"));
    json!([
        labels,
        format!("{:?}", store.tokens().unwrap()),
        store.summary(held).unwrap(),
        store.diff(held).unwrap(),
        store.audit(Some(held)).unwrap()
    ])
}

fn a_backup_under_load_restores(is_from_postgres: bool, is_to_postgres: bool) {
    let (used, is_done) = (Used::new(is_from_postgres), AtomicBool::new(false));
    let busy = runtime(used.source.open().unwrap());
    let work_on = |name: &str| {
        let folder = used.top.path().join(name);
        fs::create_dir(&folder).unwrap();
        while !is_done.load(Ordering::Relaxed) {
            let mut task = busy.begin(&folder, Host::default()).unwrap();
            write(&mut task, "a.txt", &format!("{:?}", std::time::Instant::now()));
            pay(&mut task, "ACC-2", 5);
            commits(task);
        }
    };
    let rounds = std::env::var("BACKUP_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let said = std::thread::scope(|scope| {
        ["one", "two"].into_iter().for_each(|name| _ = scope.spawn(move || work_on(name)));
        let said = Vec::from_iter(
            (0..rounds).map(|round| used.source.run_under(&[], &["backup", &format!("{round}.tgz")])),
        );
        is_done.store(true, Ordering::Relaxed);
        said
    });
    fs::remove_dir_all(&used.source.home).unwrap();
    for (round, (status, said)) in said.into_iter().enumerate().rev() {
        let (file, target) =
            (format!("{round}.tgz"), Installation::new(&used.top, &format!("target{round}"), is_to_postgres));
        assert_eq!(status, Some(0), "{said}");
        assert_eq!(used.top.path().join(&file).metadata().unwrap().mode() & 0o777, 0o600);
        target.run(&["restore", &file], 0, "The audit log is sound");
        let store = target.open().unwrap();
        let recovered = store.recover(|_| Host::default()).unwrap();
        // As after a crash, a payment that was on its way is in doubt.
        for task in &recovered {
            assert!(task.obstacle.is_none() || !task.doubtful.is_empty(), "{task:?}");
        }
        assert_eq!(contents(&store, &used.held), used.contents);
        if round == 0 {
            used.goes_on_in(&target);
        }
    }
}

#[test]
fn a_backup_of_sqlite_restores_to_sqlite() {
    a_backup_under_load_restores(false, false);
}

#[test]
fn a_backup_of_postgres_restores_to_postgres() {
    a_backup_under_load_restores(true, true);
}

#[test]
fn a_backup_of_postgres_restores_to_sqlite() {
    a_backup_under_load_restores(true, false);
}

#[test]
fn a_store_that_is_moved_keeps_everything_and_is_shared() {
    let used = Used::new(false);
    let (moved, full) = (Installation::new(&used.top, "source", true), Used::new(true));
    used.source.run(&["move-store"], 2, "--store URL");
    Installation { url: full.source.url.clone(), ..moved.clone() }.run(&["move-store"], 2, "is not empty");
    let open = used.source.open().unwrap();
    moved.run(&["move-store"], 2, "the store is in use");
    let log = json!(open.audit(None).unwrap());
    drop(open);

    // Just before the database's commit, and just after it.
    for name in [None, Some("journal.sqlite")] {
        moved.kill_at_rename(name, &["move-store"]);
        assert_eq!(json!(used.source.open().unwrap().audit(None).unwrap()), log);
    }
    moved.run(&["move-store"], 0, "The audit log is sound");
    moved.run(&["move-store"], 2, "moved already");
    used.source.run(&["txn", "list"], 2, "name the store that was in use");
    assert_eq!(json!(moved.open().unwrap().audit(None).unwrap()), log);

    let other = Installation { home: used.top.path().join("other"), ..moved.clone() };
    put_key(&other.home);
    assert!(matches!(other.open().unwrap().diff(&used.held), Err(RuntimeError::Elsewhere { .. })));
    other.run(&["backup", "other.tgz"], 0, "It lacks the files that are staged on");
    used.goes_on_in(&moved);
}

#[test]
fn a_bad_backup_or_a_used_target_changes_nothing() {
    let used = Used::new(false);
    let (path, target) =
        (|name: &str| used.top.path().join(name), Installation::new(&used.top, "target", false));
    target.run(&["backup", "good.tgz"], 2, "there is no store");
    used.source.run(&["backup", "work/.env"], 2, "is not a backup");
    used.source.run(&["backup", "source/good.tgz"], 2, "in the state folder");
    used.source.run(&["backup", "missing/good.tgz"], 2, "cannot create");
    used.source.run(&["backup", "good.tgz"], 0, "keep it private");
    let good = fs::read(path("good.tgz")).unwrap();
    used.source.kill_at_rename(None, &["backup", "good.tgz"]);
    assert_eq!(fs::read(path("good.tgz")).unwrap(), good);
    used.source.run(&["backup", "good.tgz"], 0, "Backed up");
    assert!(!path("good.tgz.partial").exists());

    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    let (cut, foreign) = ("is damaged or cut off", "is not a file that `tidegate backup` wrote");
    for (bytes, said) in [
        (&good[..good.len() / 2], cut),
        (&good[..good.len() - 1], cut),
        (&flipped, cut),
        (b"", foreign),
        (b"text", foreign),
    ] {
        fs::write(path("bad.tgz"), bytes).unwrap();
        target.run(&["restore", "bad.tgz"], 2, said);
        assert!(!target.home.exists());
    }
    used.source.run(&["restore", "good.tgz"], 2, "is not empty");
    let full = Used::new(true);
    Installation { url: full.source.url.clone(), ..target.clone() }.run(
        &["restore", "good.tgz"],
        2,
        "is not empty",
    );
    assert!(is_empty(&target.home));
    full.goes_on_in(&full.source);
    used.goes_on_in(&used.source);
}

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().unwrap().next().is_none()
}

#[test]
fn a_restore_that_is_killed_opens_as_nothing_until_it_is_run_again() {
    for is_on_postgres in [false, true] {
        let used = Used::new(false);
        let (target, restore) =
            (Installation::new(&used.top, "target", is_on_postgres), ["restore", "all.tgz"]);
        used.source.run(&["backup", "all.tgz"], 0, "Backed up");
        // Part of the way through putting its files in place, and after the last of them and the database's commit.
        target.kill_at_rename(Some("restoring/unpacked/state/mcp"), &restore);
        assert!(target.open().unwrap_err().to_string().contains("run `tidegate restore` again"));
        target.run(&restore, 0, "The audit log is sound");
        fs::create_dir(target.home.join("restoring")).unwrap();
        target.run(&restore, 0, "1 transaction had not been settled");
        used.goes_on_in(&target);
    }
}

#[test]
fn a_number_that_was_given_to_a_pruned_row_is_not_given_again() {
    let used = Used::new(true);
    client(&used.source.url).batch_execute("ALTER TABLE conversations ALTER id RESTART WITH 70").unwrap();
    let store = used.source.open().unwrap();
    commits(runtime(store.clone()).begin_in("brief", used.top.path().join("work"), Host::default()).unwrap());
    store.end_conversation("brief").and_then(|()| store.prune(std::time::Duration::ZERO)).unwrap();
    used.source.run(&["backup", "all.tgz"], 0, "Backed up");
    let target = Installation::new(&used.top, "target", true);
    target.run(&["restore", "all.tgz"], 0, "sound");
    let next =
        client(&target.url).query_one("INSERT INTO conversations (name) VALUES ('next') RETURNING id", &[]);
    assert_eq!(next.unwrap().get::<_, i64>(0), 71);
}

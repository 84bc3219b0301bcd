//! Files that another process has open.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::*;

/// A process that has done `text`, and waits until this is dropped.
struct Holder(Child);

impl Holder {
    fn start(site: &Site, text: &str) -> Self {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &format!("{text}; echo; read line")]).current_dir(&site.root);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

#[track_caller]
fn busy<T: std::fmt::Debug>(result: Result<T>) -> String {
    match result {
        Err(Error::Busy { path, .. }) => path.to_string_lossy().into_owned(),
        other => panic!("not busy: {other:?}"),
    }
}

#[test]
fn a_file_that_is_being_written_is_not_replaced_or_removed_until_it_is_closed() {
    for backend in BACKENDS {
        for text in
            ["echo ours >> d/log", "sed -i s/1/2/ d/log", "rm d/log", "rm -r d", "mv d e", "mv other d/log"]
        {
            let site = Site::new(&[("d/log", "1\n"), ("other", "x")]);
            let (before, mut shadow) = (site.snapshot(), site.shadow_on(backend));
            sh(&mut shadow, text);
            let writer = Holder::start(&site, "exec 3>> d/log");
            assert_eq!(
                (busy(commit(&shadow)), site.snapshot()),
                ("d/log".to_owned(), before.clone()),
                "{text}"
            );
            drop(writer);
            let _reader = Holder::start(&site, "exec 3< d/log");
            commit(&shadow).unwrap();
            assert_ne!(site.snapshot(), before);
        }
    }
}

#[test]
fn a_new_mode_or_time_does_not_disturb_a_writer() {
    let site = Site::new(&[("log", "1\n")]);
    let (_writer, old, mut shadow) = (Holder::start(&site, "exec 3>> log"), site.stat("log"), site.shadow());
    sh(&mut shadow, "cat log > copy; chmod 600 log; touch -d 2001-02-03 log");
    commit(&shadow).unwrap();
    let new = site.stat("log");
    assert!(new.inode == old.inode && new.mode == 0o600 && new.modified < old.modified);
}

#[test]
fn a_writer_that_comes_after_the_plan_holds_up_its_promotion() {
    let site = Site::new(&[("log", "1\n")]);
    let mut shadow = site.shadow();
    write(&mut shadow, "log", "ours\n");
    let plan = plan(&shadow).unwrap().0;
    plan.prepare(&shadow.store.folder).unwrap();
    let writer = Holder::start(&site, "exec 3>> log");
    assert_eq!((busy(plan.apply()), site.text("log")), ("log".to_owned(), "1\n".to_owned()));
    drop(writer);
    plan.apply().unwrap();
    // A recovery that has nothing left to do to it need not wait.
    let _writer = Holder::start(&site, "exec 3>> log");
    plan.apply().unwrap();
    assert_eq!(site.text("log"), "ours\n");
}

/// Debian's Python, or any other among the system's programs, has SQLite.
fn python(code: &str) -> String {
    format!("python3 -c \"import mmap, sqlite3; {code}\"")
}

#[test]
fn a_file_that_is_only_mapped_counts_too() {
    let site = Site::new(&[("mapped", "1\n")]);
    let mut shadow = site.shadow();
    write(&mut shadow, "mapped", "ours\n");
    let code = "import os; f = os.open('mapped', os.O_RDWR); m = mmap.mmap(f, 0); os.closerange(3, 99); print(flush=True); open(0).read()";
    let _writer = Holder::start(&site, &format!("exec {}", python(code)));
    assert_eq!(busy(commit(&shadow)), "mapped");
}

#[test]
fn a_query_beside_a_live_database_changes_nothing_and_an_insert_waits() {
    for backend in BACKENDS {
        let site = Site::new(&[]);
        let code = "c = sqlite3.connect('app.db', isolation_level=None); c.execute('pragma journal_mode=wal'); \
                    c.execute('create table t(x)'); c.execute('insert into t values (1)'); print(flush=True); open(0).read()";
        let _writer = Holder::start(&site, &format!("exec {}", python(code)));
        let execute = |sql| {
            python(&format!(
                "c = sqlite3.connect('app.db'); print(c.execute('{sql}').fetchall()); c.commit(); c.close()"
            ))
        };
        let (before, mut shadow) = (site.snapshot(), site.shadow_on(backend));
        for _ in 0..2 {
            let ran = sh(&mut shadow, &execute("select count(*) from t"));
            assert_eq!(
                (ran.stdout, names(ran.reads.unwrap())),
                (b"[(1,)]\n".to_vec(), names(["app.db", "app.db-wal"]))
            );
        }
        assert_eq!((commit(&shadow).unwrap().changed.len(), site.snapshot()), (0, before.clone()));
        for text in [execute("insert into t values (2)"), "rm app.db-wal app.db-shm".to_owned()] {
            let mut shadow = site.shadow_on(backend);
            sh(&mut shadow, &text);
            assert!(busy(commit(&shadow)).starts_with("app.db") && site.snapshot() == before, "{text}");
        }
    }
}

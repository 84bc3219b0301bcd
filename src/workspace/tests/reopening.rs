//! A shadow that is saved and then reopened, as after a restart. `sequences` does that at random points too.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::*;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\n";

/// Leaves the store as a process does that is killed after a command has run `text`, but before it has ended.
/// The shadow cannot tidy up, because its store is moved away until it has given up.
pub(super) fn kill_during(shadow: &mut Shadow, text: &str) {
    let (store, aside) = (shadow.store.folder.clone(), shadow.store.folder.with_extension("aside"));
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            ours.read_exact(&mut [0]).unwrap();
            fs::rename(&store, &aside).unwrap();
            ours.shutdown(std::net::Shutdown::Both).unwrap();
        });
        let stdin = Stdin::Socket(Arc::new(theirs));
        shadow.run(&Command { stdin, ..script(format!("{text}; echo; read line")) }).unwrap_err();
    });
    fs::rename(&aside, &store).unwrap();
}

#[test]
fn a_kill_during_a_command_loses_only_that_command() {
    for backend in BACKENDS {
        let site = Site::new(&[("old", "old")]);
        let mut shadow = site.shadow_on(backend);
        sh(&mut shadow, "mkdir -p a/b; echo kept > a/b/c; ln a/b/c link; chmod 200 link; chmod 500 a/b a");
        let snapshot = shadow.snapshot().unwrap();
        kill_during(&mut shadow, "echo lost > new; echo lost >> link; rm old");

        let mut shadow = reopen(&shadow, &snapshot).unwrap();
        assert_eq!(sh(&mut shadow, "chmod 600 link; ls; cat link").stdout, b"a\nlink\nold\nkept\n");
        commit(&shadow).unwrap();
        assert_eq!(site.names(), ["a", "a/b", "a/b/c", "link", "old"]);
        assert_eq!(site.stat("link").inode, site.stat("a/b/c").inode);
    }
}

#[test]
fn a_new_copy_does_not_overwrite_a_saved_one_through_a_later_link() {
    let site = Site::new(&[]);
    let mut shadow = site.shadow();
    write(&mut shadow, "a", "saved");
    let snapshot = shadow.snapshot().unwrap();
    shadow.stage_link(Path::new("b"), &shadow.changes.staged[Path::new("a")].clone()).unwrap();

    let mut shadow = reopen(&shadow, &snapshot).unwrap();
    write(&mut shadow, "c", "new");
    commit(&shadow).unwrap();
    assert_eq!(site.names(), ["a", "c"]);
    assert_eq!([site.text("a"), site.text("c")], ["saved", "new"]);
}

#[test]
fn a_file_read_before_the_restart_merges_with_a_change_made_during_it() {
    let site = Site::new(&[("notes", LINES), ("other", "other")]);
    let mut shadow = site.shadow();
    read(&mut shadow, "other");
    restart(&mut shadow);
    read(&mut shadow, "notes");
    let snapshot = shadow.snapshot().unwrap();
    site.put("notes", &LINES.replace("five", "theirs"));

    let mut shadow = reopen(&shadow, &snapshot).unwrap();
    assert_eq!(read(&mut shadow, "notes"), LINES);
    restart(&mut shadow);
    write(&mut shadow, "notes", &LINES.replace("one", "ours"));
    restart(&mut shadow);
    commit(&shadow).unwrap();
    assert_eq!(site.text("notes"), "ours\ntwo\nthree\nfour\ntheirs\n");
    assert_eq!(fs::read_to_string(shadow.store.texts()).unwrap(), format!("other{LINES}"));
}

#[test]
fn what_the_task_relied_on_before_the_restart_can_still_go_stale() {
    for changed in ["read", "folder/added"] {
        let site = Site::new(&[("read", "old"), ("folder/file", "old")]);
        let mut shadow = site.shadow();
        read(&mut shadow, "read");
        shadow.delete(Path::new("folder"), true).unwrap().unwrap();
        let snapshot = shadow.snapshot().unwrap();
        site.put(changed, "theirs");
        assert_eq!(stale(&reopen(&shadow, &snapshot).unwrap()), changed);
    }
}

#[test]
fn a_missing_or_altered_copy_is_refused() {
    let damages: [fn(PathBuf) -> std::io::Result<()>; 3] =
        [fs::remove_file, |file| fs::write(file, ""), |file| fs::write(file, "bad")];
    for (damage, name) in damages.into_iter().flat_map(|damage| [(damage, "read"), (damage, "written")]) {
        let site = Site::new(&[("read", "old")]);
        let mut shadow = site.shadow();
        read(&mut shadow, "read");
        write(&mut shadow, "written", "new");
        let snapshot = shadow.snapshot().unwrap();
        damage(if name == "read" { shadow.store.texts() } else { shadow.store.path("1") }).unwrap();
        assert!(matches!(reopen(&shadow, &snapshot), Err(Error::Altered(path)) if path == Path::new(name)));
    }
}

#[test]
fn what_was_protected_stays_protected() {
    let site = Site::new(&[("policy", "rules")]);
    let mut shadow =
        Shadow::create(&site.root, site.top.join("store"), vec![site.root.join("policy")]).unwrap();
    restart(&mut shadow);
    assert!(shadow.write(Path::new("policy"), b"none").unwrap().is_err());
}

#[test]
fn only_a_snapshot_can_be_reopened() {
    let site = Site::new(&[]);
    let shadow = site.shadow();
    let error = reopen(&shadow, &shadow.seal().unwrap()).err().unwrap();
    assert!(error.to_string().ends_with("no snapshot of it was saved"), "{error}");
}

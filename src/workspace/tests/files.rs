//! File tools, manifests, and promotion on a real disk.

use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;

#[test]
fn paths_resolve_through_links_and_never_out() {
    let site = Site::new(&[
        ("a/f", "x"),
        ("l", "-> a/./f"),
        ("up", "-> .."),
        ("loop", "-> loop"),
        ("etc", "-> /etc"),
    ]);
    site.put("whole", &format!("-> {}/a", site.root.display()));
    let mut shadow = site.shadow();
    for path in ["l", "a/../l", "whole/f", "./a//f", &format!("{}/l", site.root.display())] {
        assert_eq!(shadow.resolve(path, true).unwrap(), Path::new("a/f"));
    }
    assert_eq!(shadow.resolve("l", false).unwrap(), Path::new("l"));
    for path in
        ["..", "a/../../x", "up/x", "etc/x", "/etc/x", "loop", "a\0", &"x".repeat(256), &"x/".repeat(2_000)]
    {
        assert!(shadow.resolve(path, true).is_err(), "{path}");
    }
    // Nor does a path that was never resolved.
    for path in ["../x", "/x", "up/x", "l/x", ""] {
        assert!(shadow.write(Path::new(path), b"x").unwrap().is_err(), "{path}");
        assert!(shadow.read(Path::new(path)).is_err(), "{path}");
        assert!(shadow.delete(Path::new(path), true).unwrap().is_err(), "{path}");
    }
    shadow.delete(Path::new("up"), false).unwrap().unwrap();
    assert_eq!(shadow.resolve("up/x", true).unwrap(), Path::new("up/x"));
    write(&mut shadow, "up/x", "inside");
    commit(&shadow).unwrap();
    assert!(site.root.join("up/x").is_file() && !site.top.join("x").exists());
}

#[test]
fn a_tool_fails_as_it_would_on_real_files() {
    let site = Site::new(&[("d/f", "x"), ("d/e/g", "x"), ("d/empty/", "")]);
    rustix::fs::mkfifoat(rustix::fs::CWD, site.root.join("pipe"), 0o600.into()).unwrap();
    let mut shadow = site.shadow();
    let path = Path::new;
    assert_eq!(shadow.read(path("d")).unwrap_err().kind(), ErrorKind::IsADirectory);
    assert_eq!(shadow.read(path("none")).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(shadow.read(path("pipe")).unwrap_err().to_string(), "it is not a regular file");
    assert_eq!(shadow.write(path("d/f/g"), b"").unwrap().unwrap_err().kind(), ErrorKind::NotADirectory);
    assert_eq!(shadow.delete(path("d"), false).unwrap().unwrap_err().kind(), ErrorKind::IsADirectory);
    assert_eq!(shadow.seal().unwrap().changes().count(), 0);
    assert_eq!(names(shadow.delete(path("d"), true).unwrap().unwrap()), ["d/e/g", "d/f"]);
    assert_eq!(shadow.files_under(path("d")).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn protected_paths_are_out_of_reach_of_tools() {
    let site =
        Site::new(&[("conf/policy.tide", "rules"), ("conf/other", "x"), ("way", "-> conf/policy.tide")]);
    let mut shadow =
        Shadow::create(&site.root, site.root.join("state/one"), vec![site.root.join("conf/policy.tide")])
            .unwrap();
    for path in ["conf/policy.tide", "way", "state/one/files"] {
        assert_eq!(shadow.resolve(path, true).unwrap_err(), "the path is part of Tidegate's policy or state");
    }
    assert!(shadow.read(Path::new("conf/policy.tide")).is_err());
    assert!(shadow.write(Path::new("state/one/x"), b"").unwrap().is_err());
    assert!(shadow.delete(Path::new("conf"), true).unwrap().is_err());
    assert_eq!(names(shadow.files_under(Path::new("")).unwrap()), ["conf/other", "way"]);
    shadow.freeze(Path::new("conf"), &site.top.join("frozen")).unwrap();
    assert_eq!(names(snapshot(&site.top.join("frozen")).keys()), ["other"]);
}

#[test]
fn a_frozen_copy_stays_as_it_was_and_shows_tampering() {
    let site = Site::new(&[("d/old", "1"), ("d/link", "-> old"), ("e/out", "-> ../d/old")]);
    let (mut shadow, into) = (site.shadow(), site.top.join("outbox/1"));
    write(&mut shadow, "d/in/new", "2");
    let digest = shadow.freeze(Path::new("d"), &into).unwrap();
    write(&mut shadow, "d/in/new", "3");
    assert_eq!(fs::read_to_string(into.join("in/new")).unwrap(), "2");
    assert_eq!(digest_of(&into).unwrap(), digest);
    fs::rename(into.join("in/new"), into.join("new")).unwrap();
    assert_ne!(digest_of(&into).unwrap(), digest);

    let into = site.top.join("outbox/2");
    assert!(shadow.freeze(Path::new("e"), &into).is_err() && !into.exists());
    assert_eq!(shadow.freeze(Path::new("d/old"), &into).unwrap(), crate::digest::digest(b"1"));
    site.put("d/old", "4");
    assert_eq!(stale(&shadow), "d/old");
}

#[test]
fn an_altered_store_is_not_promoted() {
    let site = Site::new(&[("f", "old")]);
    let (before, mut shadow) = (site.snapshot(), site.shadow());
    write(&mut shadow, "f", "new");
    let (manifest, plan) = (shadow.seal().unwrap(), plan(&shadow).unwrap().0);
    fs::write(shadow.store.path("1"), "bad").unwrap();
    assert!(matches!(commit(&shadow), Err(Error::Altered(path)) if path == Path::new("f")));
    assert!(matches!(manifest.diff(&shadow.store.folder), Err(Error::Altered(_))));
    assert!(matches!(plan.prepare(&shadow.store.folder), Err(Error::Altered(_))));
    plan.discard().unwrap();
    assert_eq!(site.snapshot(), before);
}

#[test]
fn a_manifest_has_a_version_and_a_digest_of_its_content() {
    let site = Site::new(&[]);
    let [one, other] = ["1", "2"].map(|text| {
        let mut shadow = site.shadow();
        write(&mut shadow, "f", text);
        shadow.seal().unwrap()
    });
    assert_eq!(one.digest(), stored(&one).digest());
    assert_ne!(one.digest(), other.digest());
    let later = serde_json::to_string(&one).unwrap().replace(r#""version":1"#, r#""version":2"#);
    assert!(serde_json::from_str::<Manifest>(&later).unwrap_err().to_string().contains("in format 2"));
}

#[test]
fn a_folder_that_becomes_a_link_leads_no_write_out() {
    let site = Site::new(&[
        ("d/edited", "old"),
        ("d/deleted", "old"),
        ("../outside/edited", "old"),
        ("../outside/deleted", "old"),
    ]);
    let (outside, mut shadow) = (snapshot(&site.top.join("outside")), site.shadow());
    write(&mut shadow, "d/edited", "new");
    shadow.delete(Path::new("d/deleted"), false).unwrap().unwrap();
    let plan = plan(&shadow).unwrap().0;
    plan.prepare(&shadow.store.folder).unwrap();
    fs::remove_dir_all(site.root.join("d")).unwrap();
    site.put("d", "-> ../outside");

    assert_eq!(stale(&shadow), "d");
    assert!(plan.prepare(&shadow.store.folder).is_err());
    assert_eq!(names(plan.apply().unwrap().set_aside), ["d.kept-store-0-0"]);
    assert_eq!(site.names(), ["d", "d/edited", "d.kept-store-0-0"]);
    assert_eq!(snapshot(&site.top.join("outside")), outside);
}

#[test]
fn a_replaced_file_keeps_its_owner_and_loses_its_set_id_bits() {
    let site = Site::new(&[("tool", "old")]);
    let place = site.root.join("tool");
    _ = std::os::unix::fs::chown(&place, Some(1_234), Some(1_234));
    set_mode(&place, 0o6750).unwrap();
    let (old, mut shadow) = (fs::metadata(&place).unwrap(), site.shadow());
    write(&mut shadow, "tool", "new");
    commit(&shadow).unwrap();
    let new = fs::metadata(&place).unwrap();
    assert_eq!((new.uid(), new.gid(), new.permissions().mode() & 0o7777), (old.uid(), old.gid(), 0o750));
}

#[test]
fn a_change_that_could_not_be_applied_is_refused_by_the_plan() {
    let site = Site::new(&[("f", "old")]);
    let mut shadow = site.shadow();
    shadow.delete(Path::new("f"), false).unwrap().unwrap();
    set_mode(&site.root, 0o555).unwrap();
    assert_eq!(matches!(plan(&shadow), Err(Error::Io { action: "change", .. })), !is_root());
}

#[test]
fn discarding_copes_with_closed_folders_and_any_depth() {
    let site = Site::new(&[("kept", "x"), ("../store/link", "-> ../work"), ("../store/removed-0/in/x", "x")]);
    let store = site.top.join("store");
    let mut folder = rustix::fs::open(&store, rustix::fs::OFlags::CLOEXEC, 0.into()).unwrap();
    for _ in 0..2_000 {
        rustix::fs::mkdirat(&folder, "deep", 0o700.into()).unwrap();
        let inner = rustix::fs::openat(&folder, "deep", rustix::fs::OFlags::CLOEXEC, 0.into()).unwrap();
        rustix::fs::fchmod(std::mem::replace(&mut folder, inner), 0.into()).unwrap();
    }
    discard(&store).unwrap();
    discard(&store).unwrap();
    assert!(!store.exists());
    assert_eq!(site.names(), ["kept"]);
}

#[test]
fn the_diff_shows_everything_and_steers_no_terminal() {
    let site = Site::new(&[
        ("edit", "1\n2\n3\n"),
        ("gone", "bye\n"),
        ("run", "x\n"),
        ("link", "-> edit"),
        ("image", "\0"),
    ]);
    ["edit", "gone", "run", "image"].iter().for_each(|path| set_mode(&site.root.join(path), 0o644).unwrap());
    let mut shadow = site.shadow();
    sh(
        &mut shadow,
        r#"umask 022; sed -i s/2/two/ edit; rm gone; chmod 755 run; ln -sf /etc/hosts link; echo >> image; mkdir empty
           printf '\033[2J\r\377\342\200\256\tx' > "$(printf 'a\nb')""#,
    );
    let manifest = shadow.seal().unwrap();
    let expected = r"diff a\nb
new file, mode 644, 11 bytes
--- /dev/null
+++ b/a\nb
@@ -0,0 +1 @@
+\u{1b}[2J\r\xff\u{202e}	x
\ No newline at end of file
diff edit
was file, mode 644, 6 bytes; now file, mode 644, 8 bytes
--- a/edit
+++ b/edit
@@ -1,3 +1,3 @@
 1
-2
+two
 3
diff empty
new folder, mode 755
diff gone
deleted file, mode 644, 4 bytes
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-bye
diff image
was file, mode 644, 1 byte; now file, mode 644, 2 bytes
the old content is not shown: it is binary or very large, or has changed since
the new content is not shown: it is binary or very large
diff link
was link to edit; now link to /etc/hosts
diff run
was file, mode 644, 2 bytes; now file, mode 755, 2 bytes
";
    assert_eq!(manifest.diff(&shadow.store.folder).unwrap(), expected);
    use Change::*;
    let changes = Vec::from_iter(manifest.changes().map(|(_, change)| change));
    assert_eq!(changes, [Added, Modified, Added, Deleted, Modified, Modified, Modified]);
}

//! Generated sequences of file tools and real commands, against the same done directly. The shadow is saved
//! and reopened at random points, which must make no difference.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use fastrand::Rng;

use super::*;

const NAMES: [&[u8]; 9] =
    [b"a", b"b", b"c", b"d e", b"-f", b".wh.a", b".wh..wh..opq", b"new\nline", b"\xff%41"];

#[test]
fn commit_equals_doing_it_directly_on_an_overlay() {
    run(Backend::Overlay);
}

#[test]
fn commit_equals_doing_it_directly_on_a_copy() {
    run(Backend::Copy);
}

fn run(backend: Backend) {
    let number = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let first = number("SHADOW_SEED").unwrap_or(0);
    (first..first + number("SHADOW_SEQUENCES").unwrap_or(20)).for_each(|seed| sequence(backend, seed));
}

fn sequence(backend: Backend, seed: u64) {
    let (site, direct) = (Site::new(&[]), Site::new(&[]));
    let mut maker = Maker { rng: Rng::with_seed(seed), direct: &direct, log: format!("SHADOW_SEED={seed}") };
    maker.populate(&site);
    let before = site.snapshot();
    let mut shadow = site.shadow_on(backend);
    let length = maker.rng.usize(1..8);
    let mut restarts = Rng::with_seed(!seed);
    for step in 1..=length {
        match maker.rng.u8(..10) {
            0 => {
                let checkpoint = shadow.checkpoint().unwrap();
                shadow.run(&script("echo x >> a; chmod 700 b; mv c z; rm -rf ./* .wh*; mkdir a")).unwrap();
                _ = shadow.write(Path::new("b/b"), b"refused").unwrap();
                shadow.roll_back(checkpoint).unwrap();
            }
            1..4 => maker.use_tool(&mut shadow),
            _ => maker.use_command(&mut shadow, step == length),
        }
        if restarts.bool() {
            maker.log += "\nrestart";
            restart_after_unsaved_work(&mut shadow, restarts.bool(), &maker.log);
        }
    }
    let log = &maker.log;
    let (plan, lock) = plan(&shadow).expect(log);
    plan.prepare(&shadow.store.folder).expect(log);
    plan.discard().expect(log);
    assert_eq!(site.snapshot(), before, "{log}");
    drop(lock);

    let applied = commit(&shadow).expect(log);
    assert_eq!(site.snapshot(), direct.snapshot(), "{log}");
    assert_eq!(applied.changed, differences(&before, &direct.snapshot()), "{log}");
    assert_eq!(plan.apply().expect(log), applied, "{log}");
    discard(&shadow.store.folder).expect(log);
    assert_eq!(site.snapshot(), direct.snapshot(), "{log}");
    assert_eq!(fs::read_dir(&site.top).unwrap().count(), 1, "{log}");
}

/// Saves the shadow, goes on with work that is never saved, and reopens what was saved.
fn restart_after_unsaved_work(shadow: &mut Shadow, is_killed_in_a_command: bool, log: &str) {
    let state = |shadow: &Shadow| {
        let bases = shadow.bases.iter().map(|(path, base)| {
            let tree::Seen { node, stat, text, metadata, .. } = &base.seen;
            (path.clone(), node.clone(), *stat, text.clone(), metadata.clone())
        });
        let (changes, times) = (shadow.changes.clone(), (shadow.began, shadow.last_command_ended));
        (Vec::from_iter(bases), changes.staged, changes.cleared, changes.blind_since, times)
    };
    let (saved, snapshot) = (state(shadow), shadow.snapshot().expect(log));
    _ = shadow.write(Path::new("a"), b"unsaved").expect(log);
    if is_killed_in_a_command {
        reopening::kill_during(shadow, "echo x >> b; rm -rf c");
    }
    *shadow = reopen(shadow, &snapshot).expect(log);
    assert_eq!(state(shadow), saved, "{log}");
}

/// The paths that differ, but for a folder that came or went with something in it.
fn differences(old: &Snapshot, new: &Snapshot) -> Vec<PathBuf> {
    let paths = std::collections::BTreeSet::from_iter(old.keys().chain(new.keys()));
    let is_listed = |path: &&PathBuf| match (old.get(*path), new.get(*path)) {
        (Some(Item::Folder(_)), None) | (None, Some(Item::Folder(_))) => {
            !paths.iter().any(|inner| inner.parent() == Some(path))
        }
        (old, new) => old != new,
    };
    paths.iter().copied().filter(is_listed).cloned().collect()
}

struct Maker<'a> {
    rng: Rng,
    direct: &'a Site,
    log: String,
}

impl Maker<'_> {
    fn populate(&mut self, site: &Site) {
        for number in 0..self.rng.usize(..14) {
            let (path, kind, target) = (self.fresh(), self.rng.u8(..8), self.name());
            let mode = self.rng.choice([0o755, 0o700, 0o775, if is_root() { 0o750 } else { 0o555 }]).unwrap();
            for place in [&site.root, &self.direct.root].map(|root| root.join(&path)) {
                _ = match kind {
                    _ if fs::symlink_metadata(&place).is_ok() => continue,
                    0 => symlink(target, &place),
                    1..4 => fs::create_dir(&place).and_then(|()| set_mode(&place, mode)),
                    _ => fs::write(&place, format!("old {number}\n"))
                        .and_then(|()| set_mode(&place, mode & 0o766)),
                };
            }
        }
    }

    fn name(&mut self) -> &'static OsStr {
        let most = if self.rng.bool() { 3 } else { NAMES.len() };
        OsStr::from_bytes(NAMES[self.rng.usize(..most)])
    }

    fn fresh(&mut self) -> PathBuf {
        let folders = self.direct.snapshot().into_iter().filter(|(_, item)| matches!(item, Item::Folder(_)));
        let folders = Vec::from_iter(folders.map(|(path, _)| path).chain([PathBuf::new()]));
        self.rng.choice(folders).unwrap().join(self.name())
    }

    fn any(&mut self) -> PathBuf {
        let existing = self.rng.choice(self.direct.snapshot().into_keys());
        existing.filter(|_| self.rng.u8(..6) > 0).unwrap_or_else(|| self.fresh())
    }

    fn use_tool(&mut self, shadow: &mut Shadow) {
        let tool = self.rng.u8(..5);
        let path = if tool == 0 { self.fresh().join(self.name()) } else { self.any() };
        self.log += &format!("\ntool {tool} on {path:?}");
        let (place, items) = (self.direct.root.join(&path), self.direct.snapshot());
        let is_link = |path: &Path| matches!(items.get(path), Some(Item::Link(_)));
        let is_folder = matches!(items.get(&path), Some(Item::Folder(_)));
        let is_closed = |(inner, item): (&PathBuf, &Item)| {
            matches!(item, Item::Folder(mode) if mode & 0o200 == 0)
                && (inner.starts_with(&path) || path.starts_with(inner))
        };
        // Tools are given resolved paths, and never delete only part of a folder.
        if path.ancestors().skip(1).any(is_link) || is_folder && items.iter().any(is_closed) {
            return;
        }
        let text = format!("tool {}\n", self.rng.u8(..3));
        let (ours, theirs) = match tool {
            0..3 => {
                let unlinked = if is_link(&path) { fs::remove_file(&place) } else { Ok(()) };
                let made = unlinked.and_then(|()| fs::create_dir_all(place.parent().unwrap()));
                (
                    shadow.write(&path, text.as_bytes()).unwrap().map(drop),
                    made.and_then(|()| fs::write(&place, &text)),
                )
            }
            3 if is_folder => (shadow.delete(&path, true).unwrap().map(drop), fs::remove_dir_all(&place)),
            _ => (shadow.delete(&path, false).unwrap().map(drop), fs::remove_file(&place)),
        };
        assert_eq!(ours.is_ok(), theirs.is_ok(), "{ours:?}, {theirs:?}\n{}", self.log);
    }

    fn use_command(&mut self, shadow: &mut Shadow, is_last: bool) {
        let (before, mut text, mut output) = (self.direct.snapshot(), OsString::new(), Vec::new());
        for left in (0..self.rng.usize(1..5)).rev() {
            let line = self.line(is_last && left == 0);
            let mut direct = std::process::Command::new("sh");
            output.extend(
                direct
                    .arg("-c")
                    .arg(&line)
                    .env("LC_ALL", "C")
                    .current_dir(&self.direct.root)
                    .output()
                    .unwrap()
                    .stdout,
            );
            text.push(line);
        }
        self.log += &format!("\n{}", text.display());
        let command = Command { environment: vec![("LC_ALL".into(), "C".into())], ..script(text) };
        let ran = shadow.run(&command).expect(&self.log);
        let (log, after) =
            (format!("{}\n{}", self.log, String::from_utf8_lossy(&ran.stderr)), self.direct.snapshot());
        assert_eq!(String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&output), "{log}");
        assert!(ran.reads.is_some(), "{log}");
        let mut changed = [ran.writes, ran.deletes].concat();
        changed.sort();
        assert_eq!(changed, differences(&before, &after), "{log}");
        let files = after.iter().filter(|(_, item)| !matches!(item, Item::Folder(_)));
        assert_eq!(
            shadow.files_under(Path::new("")).unwrap(),
            Vec::from_iter(files.map(|(path, _)| path.clone())),
            "{log}"
        );
        if let Some((path, Item::File(_, text))) = self.rng.choice(&after) {
            assert_eq!(shadow.read(path).expect(&log), text.as_bytes(), "{log}");
        }
    }

    fn line(&mut self, is_last: bool) -> OsString {
        // In the sandbox root has no privileges, so only at the end does it give up its own access.
        let modes: &[&str] = match (is_last, is_root()) {
            (true, _) => &["000", "444", "500", "311", "755"],
            (false, false) => &["555", "500", "700", "755", "777"],
            (false, true) => &["700", "755", "777", "750"],
        };
        let lines = [
            "echo N > NEW",
            "echo N > OLD",
            "echo N >> OLD",
            "mkdir NEW",
            "mkdir -p NEW/a/b && echo N > NEW/a/c",
            "rm -f OLD",
            "rm -rf OLD",
            "rm -rf OLD; mkdir OLD; touch OLD/new",
            "rm -rf OLD; echo N > OLD",
            "ln -sfT NAME NEW",
            "touch OLD",
            "cat OLD > .t; cat .t > OLD; rm .t",
            "sed -i s/old/N/ OLD",
            "test -d OLD || cp -p OLD NEW",
            "chmod MODE OLD",
            "chmod MODE OLD",
            "chmod u+w OLD && echo N > OLD/c; chmod MODE OLD",
            // Over an overlay `mv` copies a folder, which only comes to the same where it may write.
            "test -w \"$(dirname OLD)\" && { test -L OLD || chmod -R u+w OLD; } && mv -T OLD TOP",
            "test -w \"$(dirname OLD)\" && ! test -d OLD && mv -T OLD NEW",
            "find . ! -type d -printf '%p %y %m %s %l\\n' -o -printf '%p %m\\n' | sort; cat OLD",
        ];
        let quoted = |path: &Path| [b"'./", path.as_os_str().as_bytes(), b"'"].concat();
        let words = [
            ("NEW", quoted(&self.fresh())),
            ("OLD", quoted(&self.any())),
            ("NAME", quoted(Path::new(self.name()))),
            ("TOP", quoted(Path::new(self.name()))),
            ("MODE", self.rng.choice(modes).unwrap().as_bytes().to_vec()),
            ("N", self.rng.u8(..3).to_string().into_bytes()),
        ];
        let line = self.rng.choice(lines).unwrap().to_owned() + "\n";
        let line = regex::bytes::Regex::new("NEW|OLD|NAME|TOP|MODE|N").unwrap().replace_all(
            line.as_bytes(),
            |found: &regex::bytes::Captures<'_>| {
                words.iter().find(|(word, _)| word.as_bytes() == &found[0]).unwrap().1.clone()
            },
        );
        OsString::from_vec(line.into_owned())
    }
}

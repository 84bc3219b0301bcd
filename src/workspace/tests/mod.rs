//! These use real folders and the real bubblewrap. Only `crashes` has a double, for the disk.

mod commands;
mod crashes;
mod double;
mod files;
mod metadata;
mod network;
mod observation;
mod reopening;
mod sequences;
mod sharing;
mod writers;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::error::Result;
use super::metadata::set_mode;
use super::node::{Node, Stat};
use super::*;

const BACKENDS: [Backend; 2] = [Backend::Overlay, Backend::Copy];

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Folder(u32),
    File(u32, String),
    Link(PathBuf),
    Special,
}

type Snapshot = BTreeMap<PathBuf, Item>;

/// A workspace, with room beside it for stores.
struct Site {
    top: PathBuf,
    root: PathBuf,
    stores: AtomicU32,
}

impl Site {
    /// A path that ends in `/` is a folder, and a text that starts with `-> ` makes a link.
    fn new(files: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
        let site = Self { root: top.join("work"), top, stores: AtomicU32::new(0) };
        fs::create_dir(&site.root).unwrap();
        files.iter().for_each(|(path, text)| site.put(path, text));
        site
    }

    fn put(&self, path: &str, text: &str) {
        let place = self.root.join(path);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        match text.strip_prefix("-> ") {
            _ if path.ends_with('/') => fs::create_dir(place).unwrap(),
            Some(target) => symlink(target, place).unwrap(),
            None => fs::write(place, text).unwrap(),
        }
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn shadow(&self) -> Shadow {
        let store = self.top.join(format!("store-{}", self.stores.fetch_add(1, Ordering::Relaxed)));
        Shadow::create(&self.root, store, Vec::new()).unwrap()
    }

    fn shadow_on(&self, backend: Backend) -> Shadow {
        let mut shadow = self.shadow();
        shadow.force(backend);
        shadow
    }

    fn snapshot(&self) -> Snapshot {
        snapshot(&self.root)
    }

    fn stat(&self, path: &str) -> Stat {
        Stat::of(&self.root.join(path)).unwrap()
    }

    /// Runs it on the real files.
    #[track_caller]
    fn directly(&self, text: &str) {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", text])
                .current_dir(&self.root)
                .status()
                .unwrap()
                .success()
        );
    }

    fn names(&self) -> Vec<String> {
        names(self.snapshot().keys())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        discard(&self.top).unwrap();
    }
}

/// It sees into what the owner may not read, and leaves the modes as they were.
fn snapshot(top: &Path) -> Snapshot {
    let mut items = Snapshot::new();
    for entry in fs::read_dir(top).unwrap() {
        let (name, place) = entry.map(|entry| (PathBuf::from(entry.file_name()), entry.path())).unwrap();
        let Stat { kind, mode, .. } = Stat::of(&place).unwrap();
        let needed = if kind.is_dir() { 0o500 } else { 0o400 };
        let is_closed = mode & needed != needed;
        if is_closed {
            set_mode(&place, mode | needed).unwrap();
        }
        let item = if kind.is_dir() {
            items.extend(snapshot(&place).into_iter().map(|(path, item)| (name.join(path), item)));
            Item::Folder(mode)
        } else if kind.is_file() {
            Item::File(mode, String::from_utf8_lossy(&fs::read(&place).unwrap()).into_owned())
        } else {
            fs::read_link(&place).map_or(Item::Special, Item::Link)
        };
        if is_closed {
            set_mode(&place, mode).unwrap();
        }
        items.insert(name, item);
    }
    items
}

fn names(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
    paths.into_iter().map(|path| path.as_ref().to_string_lossy().into_owned()).collect()
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn write(shadow: &mut Shadow, path: &str, text: &str) {
    shadow.write(Path::new(path), text.as_bytes()).unwrap().unwrap();
}

fn read(shadow: &mut Shadow, path: &str) -> String {
    String::from_utf8(shadow.read(Path::new(path)).unwrap()).unwrap()
}

fn script(text: impl Into<std::ffi::OsString>) -> Command<'static> {
    Command {
        words: vec!["sh".into(), "-c".into(), text.into()],
        timeout: Duration::from_secs(120),
        most_output: 1 << 20,
        ..Command::default()
    }
}

#[track_caller]
fn succeed(shadow: &mut Shadow, command: &Command<'_>) -> Ran {
    let ran = shadow.run(command).unwrap();
    assert_eq!(
        ran.ending,
        Ending::Exited(0),
        "{:?}: {}",
        command.words,
        String::from_utf8_lossy(&ran.stderr)
    );
    ran
}

#[track_caller]
fn sh(shadow: &mut Shadow, text: &str) -> Ran {
    succeed(shadow, &script(text))
}

/// As another process would get it.
fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// The shadow that another process would rebuild from `snapshot`.
fn reopen(shadow: &Shadow, snapshot: &Manifest) -> Result<Shadow> {
    let mut reopened = Shadow::reopen(&stored(snapshot), shadow.store.folder.clone(), Vec::new())?;
    reopened.forced = shadow.forced;
    Ok(reopened)
}

#[track_caller]
fn restart(shadow: &mut Shadow) {
    let snapshot = shadow.snapshot().unwrap();
    *shadow = reopen(shadow, &snapshot).unwrap();
}

fn plan(shadow: &Shadow) -> Result<(Plan, Lock)> {
    let (manifest, lock) = (stored(&shadow.seal()?), Lock::take(shadow.root())?);
    let tag = shadow.store.folder.file_name().unwrap().to_str().unwrap();
    Ok((stored(&manifest.plan(&shadow.store.folder, &lock, tag)?), lock))
}

fn commit(shadow: &Shadow) -> Result<Applied> {
    let (plan, _lock) = plan(shadow)?;
    plan.prepare(&shadow.store.folder)?;
    plan.apply()
}

#[track_caller]
fn stale(shadow: &Shadow) -> String {
    match commit(shadow) {
        Err(Error::Stale(path)) => path.to_string_lossy().into_owned(),
        other => panic!("not stale: {other:?}"),
    }
}

/// Root passes checks that others fail, so when these tests run as root they run again as nobody.
#[test]
fn all_of_these_pass_for_an_ordinary_user() {
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65_534;
    if !is_root() {
        return;
    }
    // Z3 may be in root's home.
    let libraries = tempfile::tempdir().unwrap();
    set_mode(libraries.path(), 0o755).unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    if let Some(z3) = maps
        .lines()
        .find_map(|line| line.find('/').map(|start| &line[start..]).filter(|path| path.contains("libz3")))
    {
        fs::copy(z3, libraries.path().join(Path::new(z3).file_name().unwrap())).unwrap();
    }
    let output = std::process::Command::new("/proc/self/exe")
        .args(["workspace::tests::", "--skip", "::crashes::"])
        .env("LD_LIBRARY_PATH", libraries.path())
        .env_remove("TMPDIR")
        .current_dir("/")
        .uid(NOBODY)
        .gid(NOBODY)
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("on_an_overlay ... ok"), "{said}");
}

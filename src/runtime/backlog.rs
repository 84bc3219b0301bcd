//! The lock of a conversation that commits each call, and its adapter's events that could not be recorded when they came.
//!
//! The events wait in files, since it is the journal that may be locked or damaged.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value as Json, json};

use super::error::{Result, RuntimeError};
use super::system::private_folder;
use crate::digest::digest;

const VERSION: u64 = 1;
/// An event that has waited this long belongs to a conversation that is over.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Backlog(PathBuf);

pub(crate) struct Waiting(PathBuf);

impl Backlog {
    pub(crate) fn of(home: &Path, conversation: &str) -> Result<Self> {
        let folder = home.join("hooks").join(digest(conversation.as_bytes()));
        private_folder(&folder).map(|()| Self(folder))
    }

    /// Waits for the conversation's other processes. The lock ends with the file.
    pub(crate) fn lock(&self) -> Result<File> {
        File::open(&self.0)
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(RuntimeError::io("lock", &self.0))
    }

    /// Durably keeps an event. Null stands for one that is lost.
    pub(crate) fn add(&self, event: &Json) -> Result<()> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let write = || {
            let prefix = format!("{time:020}-");
            let mut file = tempfile::Builder::new().prefix(&prefix).suffix(".part").tempfile_in(&self.0)?;
            // On a full disk, an empty file still tells of the loss.
            _ = file.write_all(json!({ "version": VERSION, "event": event }).to_string().as_bytes());
            _ = file.as_file().sync_all();
            let path = file.path().with_extension("json");
            file.persist(path)?;
            File::open(&self.0)?.sync_all()
        };
        write().map_err(RuntimeError::io("write in", &self.0))
    }

    /// Oldest first.
    pub(crate) fn waiting(&self) -> Result<Vec<Waiting>> {
        let paths = fs::read_dir(&self.0).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let mut paths: Vec<PathBuf> = paths.map_err(RuntimeError::io("list", &self.0))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        Ok(paths.into_iter().map(Waiting).collect())
    }

    /// Empties the events that wait, since they may hold secrets. Each then counts as one.
    pub(crate) fn blank(&self) -> Result<()> {
        self.blank_older_than(Duration::ZERO)
    }

    fn blank_older_than(&self, age: Duration) -> Result<()> {
        let is_old = |found: fs::Metadata| {
            found.len() > 0 && found.modified().is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
        };
        let mut files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|file| file.path());
        files.try_for_each(|path| match path.metadata().is_ok_and(is_old) {
            true => fs::write(&path, "").map_err(RuntimeError::io("write", &path)),
            false => Ok(()),
        })
    }
}

/// For conversations that no later event has taken up, and that the journal may never have heard of.
pub(crate) fn blank_old_backlogs(home: &Path) -> Result<()> {
    let mut folders = fs::read_dir(home.join("hooks")).into_iter().flatten().flatten();
    folders.try_for_each(|folder| Backlog(folder.path()).blank_older_than(LONGEST_WAIT))
}

impl Waiting {
    /// The event, or null if it is lost. It is given out once: one that brings its adapter down must not do so for ever.
    pub(crate) fn take(&self) -> Result<Json> {
        let bytes = fs::read(&self.0).map_err(RuntimeError::io("read", &self.0))?;
        fs::write(&self.0, "").map_err(RuntimeError::io("write", &self.0))?;
        Ok(event_in(&bytes))
    }

    /// The event, which is left to be taken.
    pub(crate) fn peek(&self) -> Json {
        event_in(&fs::read(&self.0).unwrap_or_default())
    }

    pub(crate) fn remove(self) -> Result<()> {
        fs::remove_file(&self.0).map_err(RuntimeError::io("remove", &self.0))
    }
}

fn event_in(bytes: &[u8]) -> Json {
    let kept = serde_json::from_slice::<Json>(bytes).ok().filter(|kept| kept["version"] == VERSION);
    kept.unwrap_or_default()["event"].take()
}

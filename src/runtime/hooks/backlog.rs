//! A conversation's lock, and the events that could not be recorded when they came.
//!
//! They wait in files, since it is the journal that may be locked or damaged.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value as Json, json};

use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, Store, private_folder};
use crate::trace::{Agent, HookEvent, Moment};

const VERSION: u64 = 1;
/// An event that has waited this long belongs to a conversation that is over.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Backlog(PathBuf);

pub(super) struct Waiting(PathBuf);

impl Store {
    /// The folder that [`Store::new`] opens.
    ///
    /// # Errors
    /// If the environment names none.
    pub fn default_home() -> Result<PathBuf, RuntimeError> {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state = || folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
        folder("TIDEGATE_HOME").or_else(|| Some(state()?.join("tidegate"))).ok_or(RuntimeError::NoHome)
    }
}

impl HookEvent {
    /// Keeps an event that could not be recorded under the state folder `home`, for the conversation's next
    /// hook to take up. One that is damaged then counts as a secret that the model has seen. Only results, loaded
    /// files and starts are kept, since a denial undoes the others.
    ///
    /// # Errors
    /// If the folder cannot be written.
    pub fn set_aside(&self, home: &Path) -> Result<(), RuntimeError> {
        let (Some(name), Some(Moment::Result | Moment::Start | Moment::Load)) =
            (self.conversation(), self.moment())
        else {
            return Ok(());
        };
        let Backlog(folder) = Backlog::of(home, &name)?;
        let event = self.check().ok().map(|()| &self.members);
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let write = || {
            let prefix = format!("{time:020}-");
            let mut file = tempfile::Builder::new().prefix(&prefix).suffix(".part").tempfile_in(&folder)?;
            // On a full disk, an empty file still tells of the loss.
            _ = file.write_all(json!({ "version": VERSION, "event": event }).to_string().as_bytes());
            _ = file.as_file().sync_all();
            let path = file.path().with_extension("json");
            file.persist(path)?;
            File::open(&folder)?.sync_all()
        };
        write().map_err(RuntimeError::io("write in", &folder))
    }
}

impl Backlog {
    pub(super) fn of(home: &Path, conversation: &str) -> Result<Self> {
        let folder = home.join("hooks").join(digest(conversation.as_bytes()));
        private_folder(&folder).map(|()| Self(folder))
    }

    /// Waits for the conversation's other hooks. The lock ends with the file.
    pub(super) fn lock(&self) -> Result<File> {
        File::open(&self.0)
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(RuntimeError::io("lock", &self.0))
    }

    /// Oldest first.
    pub(super) fn waiting(&self) -> Result<Vec<Waiting>> {
        let paths = fs::read_dir(&self.0).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let mut paths: Vec<PathBuf> = paths.map_err(RuntimeError::io("list", &self.0))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        Ok(paths.into_iter().map(Waiting).collect())
    }

    /// Empties the events that wait, since they may hold secrets. Each then counts as one.
    pub(super) fn blank(&self) -> Result<()> {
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

/// For conversations that no later hook has taken up, and that the journal may never have heard of.
pub(in crate::runtime) fn blank_old_backlogs(home: &Path) -> Result<()> {
    let mut folders = fs::read_dir(home.join("hooks")).into_iter().flatten().flatten();
    folders.try_for_each(|folder| Backlog(folder.path()).blank_older_than(LONGEST_WAIT))
}

impl Waiting {
    /// The event, unless it is lost. It is given out once: one that brings the hook down must not do so for ever.
    pub(super) fn take(&self, agent: Agent) -> Result<Option<HookEvent>> {
        let bytes = fs::read(&self.0).map_err(RuntimeError::io("read", &self.0))?;
        fs::write(&self.0, "").map_err(RuntimeError::io("write", &self.0))?;
        let kept = serde_json::from_slice::<Json>(&bytes).ok().filter(|kept| kept["version"] == VERSION);
        Ok(kept.and_then(|kept| Some(HookEvent::of(agent, kept["event"].as_object()?.clone()))))
    }

    pub(super) fn remove(self) -> Result<()> {
        fs::remove_file(&self.0).map_err(RuntimeError::io("remove", &self.0))
    }
}

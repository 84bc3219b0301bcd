//! Backs a store up while it is in use, restores it, and moves it to PostgreSQL.
//!
//! A backup has all that is in the state folder, with a copy of the journal in the place of the live one. Restored, it
//! is the store as a crash at that moment would have left it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Store;
use super::archive::{self, ABOUT, Writer};
use crate::escape;
use crate::runtime::error::Result;
use crate::runtime::journal::transfer::{self, HEAD, Origin, RESTORING, is_journals_own};
use crate::runtime::journal::{FILE, Journal, audit};
use crate::runtime::{RuntimeError, private_folder};
use crate::workspace;

const VERSION: u32 = 1;
/// The archive's folder that becomes the state folder.
const STATE: &str = "state";
/// The folder in the state folder where the journal's copy is made.
const BACKING_UP: &str = "backing-up";
/// What a file system keeps at its top.
const LOST_AND_FOUND: &str = "lost+found";

#[derive(Deserialize, Serialize)]
struct About {
    version: u32,
    origin: Origin,
}

impl Store {
    /// Writes the whole store to `file`, which only its owner can read. Others may go on using the store. An earlier
    /// backup of that name is replaced once the new one is complete.
    ///
    /// It gives the names of the other hosts that have staged files of their own, which it lacks.
    ///
    /// # Errors
    /// If the store cannot be read, or `file` cannot be written, is in the state folder, or is some other file.
    pub fn backup(&self, file: &Path) -> Result<Vec<String>, RuntimeError> {
        let file = self.destination(file)?;
        let mut partial = file.clone();
        partial.as_mut_os_string().push(".partial");
        let work = self.home.join(BACKING_UP);
        let _lock = lock(&work, "another backup of this store is under way")?;
        let (journal, copy) = (self.journal()?, work.join(STATE));
        let write = || {
            discard(&copy).and_then(|()| private_folder(&copy))?;
            _ = fs::remove_file(&partial);
            let created = File::options().write(true).create_new(true).mode(0o600).open(&partial);
            let about = json!(About { version: VERSION, origin: journal.origin()? }).to_string();
            let writer =
                Writer::new(created.map_err(RuntimeError::io("create", &partial))?, &partial, &about)?;
            self.write_backup(&journal, writer, &copy)?;
            let renamed = fs::rename(&partial, &file)
                .and_then(|()| File::open(file.parent().unwrap_or(&file))?.sync_all());
            renamed.map_err(RuntimeError::io("write", &file))
        };
        let written = write().inspect_err(|_| _ = fs::remove_file(&partial));
        written.and(discard(&copy)).and_then(|()| journal.other_hosts_at_work())
    }

    /// The real path to write a backup to.
    fn destination(&self, file: &Path) -> Result<PathBuf> {
        let real = file.canonicalize().or_else(|_| {
            let absolute = std::path::absolute(file)?;
            Ok(absolute
                .parent()
                .unwrap_or(&absolute)
                .canonicalize()?
                .join(file.file_name().unwrap_or_default()))
        });
        let real = real.map_err(RuntimeError::io("create", file))?;
        let may_replace = |found: fs::Metadata| {
            found.is_file()
                && (found.len() == 0 || File::open(&real).is_ok_and(|old| archive::is_backup(&old)))
        };
        let problem = if real.starts_with(&self.home) {
            "is in the state folder, and would be lost with it"
        } else if !real.metadata().map_or(true, may_replace) {
            "is there already, and is not a backup"
        } else {
            return Ok(real);
        };
        Err(RuntimeError::StoreSetup(format!("{} {problem}; name another file", escape::path(file))))
    }

    fn write_backup(&self, journal: &Journal, mut writer: Writer, copy: &Path) -> Result<()> {
        // Read first, since it must never be ahead of the log.
        let (state, staged, head) = (Path::new(STATE), journal.folders(), journal.published_head());
        // Staged files are written before the journal names them, and removed once it no longer needs them. So they
        // are taken both before and after the moment of the copy.
        let staged_name = state.join(staged.file_name().unwrap_or_default());
        writer.add_tree(&staged_name, &staged, true)?;
        journal.copy_to(copy, || writer.add_tree(&staged_name, &staged, true))?;
        writer.add_tree(&state.join(FILE), &copy.join(FILE), false)?;
        head.iter().try_for_each(|head| writer.add_text(&state.join(HEAD), head))?;

        let mut others = entries_of(&self.home)?;
        others.extend(entries_of(journal.folder())?);
        for (name, path) in others {
            if !is_journals_own(&name) && name != BACKING_UP && state.join(&name) != staged_name {
                writer.add_tree(&state.join(name), &path, false)?;
            }
        }
        writer.finish()
    }

    /// Makes the store that `file` is a [backup](Store::backup) of, in the empty state folder `home`. With `url`, its
    /// journal goes into that empty PostgreSQL database, and otherwise into SQLite, wherever it came from.
    ///
    /// If this is cut short, the store does not open until it has been run again.
    ///
    /// # Errors
    /// If the file is damaged or from a later release, or the folder or the database is not empty. They are then as
    /// they were.
    pub fn restore(file: &Path, home: &Path, url: Option<&str>) -> Result<Self, RuntimeError> {
        let backup = archive::open_whole(file)?;
        private_folder(home).and_then(|()| Self::check_home(home))?;
        let home = &home.canonicalize().map_err(RuntimeError::io("open", home))?;
        let (work, present) = (home.join(RESTORING), entries_of(home)?);
        // The key may have been put there for a store in PostgreSQL. It must be the backup's.
        let others = present.keys().filter(|name| *name != audit::KEY).map(|name| name.to_string_lossy());
        let others = Vec::from_iter(others.take(3));
        if !others.is_empty() && !work.exists() {
            return Err(not_empty(home, &format!("it holds {}", escape::shown(&others.join(", ")))));
        }
        let _lock = lock(&work, "another restore into this folder is under way")?;
        let unpacked = work.join("unpacked");
        let restored = discard(&unpacked).and_then(|()| archive::unpack(backup, &unpacked));
        let restored = restored.and_then(|()| install(&unpacked, home, url));
        // Without it, the state folder would pass for whole.
        let is_untouched = || {
            entries_of(home).is_ok_and(|now| now.keys().all(|name| name == RESTORING || name == audit::KEY))
        };
        if restored.is_ok() || is_untouched() {
            discard(&work).and_then(|()| sync(home))?;
        }
        restored.and_then(|()| url.map_or_else(|| Self::open(home), |url| Self::connect(url, home)))
    }

    /// Moves the journal in `home` from SQLite to the empty PostgreSQL database at `url`, for [`Store::connect`]. The
    /// other files stay where they are. It gives the name under which the SQLite file is left.
    ///
    /// If this is cut short, nothing is lost, and running it again finishes it.
    ///
    /// # Errors
    /// If either store is in use, or the database is not empty. The store then stays in SQLite.
    pub fn move_to_postgres(home: &Path, url: &str) -> Result<PathBuf, RuntimeError> {
        Self::check_home(home)?;
        transfer::move_to(&home.canonicalize().map_err(RuntimeError::io("open the state folder", home))?, url)
    }
}

/// Puts an unpacked backup in place, over whatever an earlier attempt has left of it.
fn install(unpacked: &Path, home: &Path, url: Option<&str>) -> Result<()> {
    let (state, about) = (unpacked.join(STATE), fs::read(unpacked.join(ABOUT)).unwrap_or_default());
    let about = serde_json::from_slice::<About>(&about).ok().filter(|about| about.version == VERSION);
    let About { origin, .. } = about.ok_or_else(|| {
        RuntimeError::StoreSetup(
            "the backup is from a later release of Tidegate; upgrade this one".to_owned(),
        )
    })?;
    let key_in = |folder: &Path| fs::read(folder.join(audit::KEY)).ok().map(|key| key.trim_ascii().to_vec());
    let own_key = key_in(home);
    if own_key.is_some() && own_key != key_in(&state) {
        return Err(not_empty(home, "its audit.key is not the backup's"));
    }
    let put_in_place = || {
        for (name, path) in entries_of(&state)? {
            let is_spare = url.is_some() && name.to_string_lossy().starts_with(FILE)
                || name == audit::KEY && own_key.is_some();
            if !is_spare {
                let place = home.join(name);
                discard(&place)?;
                fs::rename(&path, &place).map_err(RuntimeError::io("create", &place))?;
            }
        }
        sync(home)
    };
    match url {
        Some(url) => transfer::load(&state, &origin, url, home, put_in_place),
        None => transfer::adopt(&state, &origin).and_then(|()| put_in_place()),
    }
}

fn not_empty(home: &Path, why: &str) -> RuntimeError {
    RuntimeError::StoreSetup(format!(
        "{} is not empty, so nothing was restored: {why}. Move it aside, or set TIDEGATE_HOME to a new folder",
        escape::path(home)
    ))
}

/// Makes the folder, durably, and locks it for as long as the file is open.
fn lock(folder: &Path, if_locked: &str) -> Result<File> {
    private_folder(folder).and_then(|()| sync(folder.parent().unwrap_or(folder)))?;
    let file = File::open(folder).map_err(RuntimeError::io("open", folder))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(RuntimeError::StoreSetup(if_locked.to_owned())),
        Err(TryLockError::Error(cause)) => Err(RuntimeError::io("lock", folder)(cause)),
    }
}

fn entries_of(folder: &Path) -> Result<BTreeMap<OsString, PathBuf>> {
    let list =
        |entries: fs::ReadDir| entries.map(|entry| entry.map(|own| (own.file_name(), own.path()))).collect();
    let mut entries: BTreeMap<_, _> = match fs::read_dir(folder).and_then(list) {
        Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
        listed => listed.map_err(RuntimeError::io("list", folder))?,
    };
    entries.retain(|name, _| name != LOST_AND_FOUND);
    Ok(entries)
}

fn discard(path: &Path) -> Result<()> {
    workspace::discard(path).map_err(RuntimeError::workspace)
}

fn sync(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|file| file.sync_all()).map_err(RuntimeError::io("sync", folder))
}

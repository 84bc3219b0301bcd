//! A shadow's private folder.
//!
//! `files/` holds a copy of each version of each file that the task wrote. Copies never change, so
//! a checkpoint need only remember their names. `texts` holds, one after another, the text files that a
//! resumable task has read. Everything else is scratch for commands.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use super::bulk;
use super::error::{Error, IoContext, Result};
use super::metadata::set_mode;
use super::node::{Node, OWNER_ACCESS, Stat, Time, read_digest};
use super::tree::{Tree, if_present};
use crate::digest::digest;

pub(super) const OWNER_READ: u32 = 0o400;

pub(super) struct Store {
    pub folder: PathBuf,
    /// The mode that the umask leaves a new folder.
    pub folder_mode: u32,
    /// The number in the name of the latest copy.
    pub copies: u64,
}

impl Store {
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(OWNER_ACCESS).create(folder)?;
        set_mode(folder, OWNER_ACCESS)?;
        let folder = folder.canonicalize()?;
        fs::create_dir(files(&folder))?;
        Ok(Self { folder_mode: Stat::of(&files(&folder))?.mode, folder, copies: 0 })
    }

    /// Opens a store that has had at least so many copies. It may hold later ones, whose names are not used again.
    pub(super) fn reopen(folder: &Path, mut copies: u64) -> io::Result<Self> {
        let folder = folder.canonicalize()?;
        for entry in fs::read_dir(files(&folder))? {
            let number = entry?.file_name().to_str().and_then(|name| name.parse().ok());
            copies = copies.max(number.unwrap_or(0));
        }
        Ok(Self { folder_mode: Stat::of(&files(&folder))?.mode, folder, copies })
    }

    pub(super) fn texts(&self) -> PathBuf {
        self.folder.join("texts")
    }

    pub(super) fn path(&self, copy: &str) -> PathBuf {
        files(&self.folder).join(copy)
    }

    /// The name for a new copy.
    pub(super) fn next(&mut self) -> String {
        self.copies += 1;
        self.copies.to_string()
    }

    pub(super) fn add(&mut self, bytes: &[u8]) -> io::Result<String> {
        let copy = self.next();
        fs::write(self.path(&copy), bytes)?;
        Ok(copy)
    }
}

fn files(store: &Path) -> PathBuf {
    store.join("files")
}

/// The time by the file system's clock, which can lag behind the system's.
pub(super) fn now(store: &Path) -> Result<Time> {
    let clock = store.join("clock");
    fs::write(&clock, ".").and_then(|()| Stat::of(&clock)).map(|stat| stat.changed).doing("write", &clock)
}

/// Keeps `bytes` under their digest, and gives that. The copy is still to be [synced](sync).
pub(super) fn keep(store: &Path, bytes: &[u8]) -> Result<String> {
    let copy = digest(bytes);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(files(store))?;
        file.write_all(bytes)?;
        file.persist(files(store).join(&copy)).map_err(io::Error::from)
    };
    // A loss of power may have torn an earlier one.
    if fs::read(files(store).join(&copy)).ok().is_none_or(|kept| kept != bytes) {
        write().doing("write in", store)?;
    }
    Ok(copy)
}

/// Makes the copies durable, with their names and those of the folders that may have been made for them. Each comes
/// after the path that it was made for.
pub(super) fn sync(store: &Path, copies: &[(&Path, &str)]) -> Result<()> {
    let files = files(store);
    let folder = File::open(&files).doing("sync", &files)?;
    if bulk::is_worthwhile(&folder, copies.len()) {
        return bulk::sync(folder).doing("sync", &files);
    }
    for (path, copy) in copies {
        open(store, Some(copy), path)?.sync_all().doing("sync the staged copy of", path)?;
    }
    for (height, folder) in files.ancestors().enumerate() {
        match File::open(folder).and_then(|folder| folder.sync_all()) {
            Err(_) if height > 2 => break,
            synced => synced.doing("sync", folder)?,
        }
    }
    Ok(())
}

/// Opens the copy that was made for `path`, without checking its content.
pub(super) fn open(store: &Path, copy: Option<&str>, path: &Path) -> Result<File> {
    let open = |copy| Tree::of_folder(&files(store))?.open_file(Path::new(copy));
    let file = copy.map_or(Ok(None), |copy| if_present(open(copy)));
    file.doing("open the staged copy of", path)?.ok_or_else(|| Error::Altered(path.to_owned()))
}

pub(super) fn verify(store: &Path, copy: Option<&str>, path: &Path, node: &Node) -> Result<()> {
    let found = read_digest(open(store, copy, path)?).doing("read the staged copy of", path)?;
    expect(&found, path, node)
}

pub(super) fn read(store: &Path, copy: Option<&str>, path: &Path, node: &Node) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::copy(&mut open(store, copy, path)?, &mut bytes).doing("read the staged copy of", path)?;
    expect(&digest(&bytes), path, node).map(|()| bytes)
}

pub(super) fn expect(digest: &str, path: &Path, node: &Node) -> Result<()> {
    if node.digest() == Some(digest) { Ok(()) } else { Err(Error::Altered(path.to_owned())) }
}

/// Removes a store, if it is there.
pub(crate) fn discard(store: &Path) -> Result<()> {
    match remove(store) {
        Err(error) if error.kind() == ErrorKind::NotFound && !store.exists() => Ok(()),
        removed => removed.doing("remove", store),
    }
}

/// Each folder is moved up to the top before it is emptied, so depth costs neither descriptors nor
/// length of path.
fn remove(top: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(top)?.is_dir() {
        return fs::remove_file(top);
    }
    set_mode(top, OWNER_ACCESS)?;
    let mut spare_names = (0_u64..).map(|number| top.join(format!("removed-{number}")));
    let mut ahead = vec![top.to_owned()];
    while let Some(folder) = ahead.pop() {
        let mut files = Vec::new();
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let mut path = entry.path();
            if !entry.file_type()?.is_dir() {
                files.push(path);
                continue;
            }
            set_mode(&path, OWNER_ACCESS)?;
            if folder != top
                && let Some(moved) = spare_names.find(|name| fs::symlink_metadata(name).is_err())
            {
                fs::rename(&path, &moved)?;
                path = moved;
            }
            ahead.push(path);
        }
        remove_files(&files)?;
        if folder != top {
            fs::remove_dir(folder)?;
        }
    }
    fs::remove_dir(top)
}

/// Freeing a file's blocks can wait for the disk, as on one that is mounted with `discard`. Threads overlap the waits.
fn remove_files(files: &[PathBuf]) -> io::Result<()> {
    const LEAST_FOR_A_THREAD: usize = 100;
    const MOST_THREADS: usize = 16;
    let remove = |files: &[PathBuf]| files.iter().try_for_each(fs::remove_file);
    let mut shares = files.chunks(files.len().div_ceil(MOST_THREADS).max(LEAST_FOR_A_THREAD));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let others = shares.map(|share| thread::Builder::new().spawn_scoped(scope, move || remove(share)));
        let others = others.collect::<io::Result<Vec<_>>>()?;
        remove(own)?;
        others.into_iter().try_for_each(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

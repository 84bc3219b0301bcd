//! Recognises a query of an SQLite database that another process has open in WAL mode.
//!
//! In the sandbox SQLite cannot see that process's locks. It takes itself for the last user, moves the write-ahead log
//! into the database and deletes it. If that is all that happened, the database holds what it did, and the real files
//! are best left as they are. The format is that of <https://sqlite.org/fileformat2.html#walformat>.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::watch::Observed;
use super::{Change, ChangeSet};
use crate::workspace::node::{Stat, Time};
use crate::workspace::shadow::Shadow;
use crate::workspace::writers;

const LOG_HEADER: u64 = 32;
const FRAME_HEADER: u64 = 24;

/// Takes the files of each such database out of `change_set`. `from` holds what the command left.
pub(super) fn drop_queries(
    shadow: &Shadow,
    start: Time,
    observed: &mut Observed,
    change_set: &mut ChangeSet,
    from: &Path,
) {
    let database_of = |index: &PathBuf| Some(index.as_os_str().as_bytes().strip_suffix(b"-shm")?.to_owned());
    for database in Vec::from_iter(change_set.keys().filter_map(database_of)) {
        let files = [&b""[..], b"-wal", b"-shm"].map(|end| [&database, end].concat());
        let files @ [database, log, index] =
            files.each_ref().map(|name| Path::new(std::ffi::OsStr::from_bytes(name)));
        let real = |path: &Path| shadow.tree.open_file(path);
        let left = |path: &Path| match change_set.get(path) {
            None => real(path),
            Some(Change::File) => File::open(from.join(path)),
            Some(_) => Err(io::ErrorKind::NotFound.into()),
        };
        let is_unchanged = || {
            let mode = |file: &File| rustix::fs::fstat(file).map(|stat| Stat::from(stat).mode);
            let (old, new) = (real(database)?, left(database)?);
            let is_same =
                mode(&old)? == mode(&new)? && state(&old, Some(real(log)?))? == state(&new, left(log).ok())?;
            let is_still = |path| {
                shadow.tree.stat(path).map(|stat| stat.is_some_and(|stat| !stat.has_changed_since(start)))
            };
            io::Result::Ok(is_same && is_still(database)? && is_still(log)?)
        };
        if files
            .iter()
            .all(|path| observed.opened.contains(*path) && !shadow.changes.staged.contains_key(*path))
            && writers::check(&shadow.tree, [log]).is_err()
            && is_unchanged().unwrap_or(false)
        {
            files.iter().for_each(|path| _ = change_set.remove(*path));
            // It holds no data, and each of the other process's reads changes it.
            observed.opened.remove(index);
        }
    }
}

/// The digest of the database as it would be with the log's committed pages in it.
fn state(database: &File, log: Option<File>) -> io::Result<[u8; 32]> {
    let word = |file: &File, offset| {
        let mut bytes = [0; 4];
        file.read_exact_at(&mut bytes, offset).map(|()| u64::from(u32::from_be_bytes(bytes)))
    };
    let size = match word(database, 16)? >> 16 {
        1 => 1 << 16,
        size @ 512.. => size,
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    let mut count = database.metadata()?.len().div_ceil(size);
    // Where the log has each page, by the page's number.
    let (mut committed, mut pending) = (BTreeMap::new(), Vec::new());
    if let Some(log) = &log {
        let salts = |offset| io::Result::Ok([word(log, offset)?, word(log, offset + 4)?]);
        for frame in 0..log.metadata()?.len().saturating_sub(LOG_HEADER) / (FRAME_HEADER + size) {
            let frame = LOG_HEADER + frame * (FRAME_HEADER + size);
            // The rest is left over from before the log last began again.
            if salts(frame + 8)? != salts(16)? {
                break;
            }
            pending.push((word(log, frame)?, (log, frame + FRAME_HEADER)));
            if let pages @ 1.. = word(log, frame + 4)? {
                count = pages;
                committed.extend(pending.drain(..));
            }
        }
    }
    let (mut hash, mut page) = (Sha256::new(), vec![0; size as usize]);
    for number in 1..=count {
        let (file, offset) = committed.get(&number).copied().unwrap_or((database, (number - 1) * size));
        file.read_exact_at(&mut page, offset)?;
        hash.update(&page);
    }
    Ok(hash.finalize().into())
}

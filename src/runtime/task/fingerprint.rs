//! A fingerprint of a store. It shows what is done to a store's files behind Tidegate's back, which an open connection and a remembered
//! trace would hide.

use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::runtime::Store;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;

/// A file's inode, mode, length and time of change.
type FileState = Option<(u64, u32, u64, Option<SystemTime>)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    None,
    /// The audit log has grown.
    Logged,
    /// Its files have changed, and the audit log tells of nothing.
    Unlogged,
}

/// The store as it was after the last event.
#[derive(Default)]
pub(super) struct Fingerprint(Option<([FileState; 2], Option<String>)>);

impl Fingerprint {
    pub(super) fn of(store: &Store, journal: &Journal) -> Result<Self> {
        Ok(Self(Some((file_states(store), journal.last_hash()?))))
    }

    /// The journal as a new process would find it, and what others have done to it.
    pub(super) fn journal(&self, store: &Store) -> Result<(Journal, Change)> {
        let Some((then, hash)) = &self.0 else { return Ok((store.journal()?, Change::Logged)) };
        let now = file_states(store);
        if then[0] != now[0] {
            store.journal().into_iter().for_each(Journal::disconnect);
        }
        let journal = store.journal()?;
        let change = match journal.last_hash()? == *hash {
            true if *then == now => Change::None,
            true => Change::Unlogged,
            false => Change::Logged,
        };
        Ok((journal, change))
    }
}

fn file_states(store: &Store) -> [FileState; 2] {
    ["journal.sqlite", "journal.sqlite-wal"].map(|name| {
        let file = store.home.join(name).metadata().ok()?;
        Some((file.ino(), file.mode(), file.len(), file.modified().ok()))
    })
}

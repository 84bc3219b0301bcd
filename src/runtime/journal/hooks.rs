//! What the hooks ask of the journal at each event. No answer reads a conversation's trace.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::{Journal, params};
use crate::runtime::error::Result;

impl Journal {
    /// Changes whenever the conversation ends, or it or its trace grows, since each of those is in the audit log.
    /// A person's answers leave it as it is.
    pub(in crate::runtime) fn conversation_version(&self, name: &str) -> Result<Vec<String>> {
        const LAST: &str =
            "WHERE txn = ? AND action NOT IN ('approved', 'denied') ORDER BY sequence DESC LIMIT 1";
        let mut hashes = Vec::new();
        for entry in self.conversation(name)? {
            hashes.push(
                self.select_audit(LAST, params![entry.id])?.pop().map(|last| last.hash).unwrap_or_default(),
            );
        }
        Ok(hashes)
    }

    pub(in crate::runtime) fn last_hash(&self) -> Result<Option<String>> {
        Ok(self.select_audit("ORDER BY sequence DESC LIMIT 1", &[])?.pop().map(|last| last.hash))
    }

    /// Each label that has been left on a file in the folder, or deeper.
    pub(in crate::runtime) fn labels_under(&self, folder: &Path) -> Result<Vec<(PathBuf, String)>> {
        let name = folder.as_os_str().as_bytes();
        // `0` is the byte after `/`.
        let [first, end] = [b"/", b"0"].map(|last| [name.strip_suffix(b"/").unwrap_or(name), last].concat());
        let query = "SELECT DISTINCT name, label FROM labels WHERE place = 'file' AND name >= ? AND name < ?";
        self.rows(query, params![first.as_slice(), end.as_slice()], |row| {
            Ok((OsString::from_vec(row.get(0)?).into(), row.get(1)?))
        })
    }

    /// Closes this connection and the idle ones, so that the next journal opens the database anew.
    pub(in crate::runtime) fn disconnect(self) {
        let pool = self.source.pool.clone();
        drop(self);
        pool.close_idle();
    }
}

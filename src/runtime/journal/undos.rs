//! What taking back a commit needs: which transaction undoes which, the labels that files had before, and the folder
//! that keeps their old versions.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::hosts::NOT_ELSEWHERE;
use super::labels::{Labels, Place};
use super::transactions::Entry;
use super::{Journal, params};
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::{TransactionId, private_folder};
use crate::workspace::{Manifest, Plan};

/// Old versions are kept for so many commits, and up to so many bytes for one and for all. The latest stay.
const MOST_COMMITS: usize = 100;
const MOST_FOR_ONE: u64 = 256 << 20;
const MOST_FOR_ALL: u64 = 1 << 30;

impl Journal {
    /// The file that keeps what this transaction replaced.
    pub(crate) fn replaced(&self, id: &TransactionId) -> PathBuf {
        self.source.folder.join("replaced").join(&id.0)
    }

    /// A commit goes on even if they cannot be kept.
    pub(crate) fn keep_replaced(&self, id: &TransactionId, plan: &Plan) {
        let place = self.replaced(id);
        let folder = place.parent().unwrap_or(&place);
        if private_folder(folder).is_err() || plan.keep_replaced(&place, MOST_FOR_ONE).is_err() {
            return self.forget_replaced(id);
        }
        let about = |entry: fs::DirEntry| {
            let found = entry.metadata().ok()?;
            Some((Reverse(found.modified().ok()?), found.len(), entry.path()))
        };
        let latest_first =
            BTreeSet::from_iter(folder.read_dir().into_iter().flatten().flatten().filter_map(about));
        let mut total = 0;
        for (later, (_, size, file)) in latest_first.into_iter().enumerate() {
            total += size;
            if later >= MOST_COMMITS || total > MOST_FOR_ALL {
                _ = fs::remove_file(file);
            }
        }
    }

    pub(crate) fn forget_replaced(&self, id: &TransactionId) {
        _ = fs::remove_file(self.replaced(id));
    }

    /// Records the labels that others have left on the files which it is about to change.
    pub(crate) fn keep_replaced_labels(&self, entry: &Entry) -> Result<()> {
        let labelled =
            BTreeSet::from_iter(self.labels_under(&entry.workspace)?.into_iter().map(|(file, _)| file));
        let manifest = if labelled.is_empty() { None } else { self.manifest(&entry.id)? };
        let changed = manifest.iter().flat_map(Manifest::changes).map(|(path, _)| entry.workspace.join(path));
        let insert = "INSERT INTO replaced_labels
            SELECT DISTINCT CAST(?1 AS TEXT), name, label FROM labels WHERE place = 'file' AND digest = ?2 AND txn <> ?1";
        let mut files = changed.filter(|file| labelled.contains(file));
        files.try_for_each(|file| self.write(insert, params![entry.id, digest(file.as_os_str().as_bytes())]))
    }

    /// Records that `id` takes back `undone`, on `person`'s word. The files get their earlier labels at once.
    pub(crate) fn begin_undo(&self, id: &TransactionId, undone: &TransactionId, person: &str) -> Result<()> {
        let (query, mut labels) = ("SELECT name, label FROM replaced_labels WHERE txn = ?", Labels::new());
        for (name, label) in self.rows(query, params![undone], |row| Ok((row.get(0)?, row.get(1)?)))? {
            labels.entry(Place::File(OsString::from_vec(name).into())).or_default().insert(label);
        }
        self.add_labels(id, &labels)?;
        self.write("INSERT INTO undos VALUES (?, ?)", params![id, undone])?;
        self.note(Some(id), "undoes", &json!({ "transaction": undone, "person": person }))
    }

    /// If it is an undo, whose files are now in place, takes off the labels that their later content had.
    pub(crate) fn finish_undo(&self, entry: &Entry) -> Result<()> {
        let (id, query) = (&entry.id, "SELECT undone FROM undos WHERE txn = ?");
        let Some(undone) = self.rows(query, params![id], |row| row.get::<TransactionId>(0))?.pop() else {
            return Ok(());
        };
        let delete = "DELETE FROM labels WHERE place = 'file' AND txn <> ?1 AND host = ?2
            AND name IN (SELECT name FROM replaced_labels WHERE txn = ?1)";
        self.write(delete, params![id, self.host_id()])?;
        for (own, remark) in [(id, format!("it undoes {undone:.8}")), (&undone, format!("undone by {id:.8}"))]
        {
            self.write("UPDATE transactions SET remark = ? WHERE id = ?", params![remark, own])?;
        }
        self.note(Some(&undone), "undone", &json!({ "by": id }))
    }

    /// The transaction that has taken it back, unless that was taken back in turn.
    pub(crate) fn undone_by(&self, id: &TransactionId) -> Result<Option<TransactionId>> {
        let query = "SELECT id FROM undos JOIN transactions ON id = txn
            WHERE undone = ? AND state IN ('promoted', 'committed')";
        for undo in self.rows(query, params![id], |row| row.get(0))? {
            if self.undone_by(&undo)?.is_none() {
                return Ok(Some(undo));
            }
        }
        Ok(None)
    }

    /// Those that have put files in place in this folder or one above it, the latest first. Undos are left out.
    pub(crate) fn promoted_in(&self, folder: &Path) -> Result<Vec<TransactionId>> {
        let query = format!(
            "SELECT a.sequence, t.id FROM transactions t JOIN audit a ON a.txn = t.id AND a.action = 'promoted'
             WHERE workspace = ?2 AND executor = 'runtime' AND {NOT_ELSEWHERE}
             AND NOT EXISTS (SELECT 1 FROM undos WHERE undos.txn = t.id)"
        );
        let mut found = BTreeSet::<(i64, TransactionId)>::new();
        for workspace in folder.ancestors() {
            let values = params![self.host_id(), workspace.as_os_str().as_bytes()];
            found.extend(self.rows(&query, values, |row| Ok((row.get(0)?, row.get(1)?)))?);
        }
        Ok(found.into_iter().rev().map(|(_, id)| id).collect())
    }
}

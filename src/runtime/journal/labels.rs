//! The labels that stay on files and memory entries after their task has committed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::params;
use serde::Serialize;
use serde_json::json;

use super::Journal;
use crate::runtime::TransactionId;
use crate::runtime::error::Result;

/// What a label is kept on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Place {
    /// A file, by its absolute path.
    File(#[serde(serialize_with = "crate::runtime::lossy")] PathBuf),
    /// A memory entry, by its key. The key is empty if the tool that wrote it takes none.
    Memory(String),
}

impl Place {
    fn columns(&self) -> (&str, &[u8]) {
        match self {
            Self::File(path) => ("file", path.as_os_str().as_bytes()),
            Self::Memory(key) => ("memory", key.as_bytes()),
        }
    }
}

pub(in crate::runtime) type Labels = BTreeMap<Place, BTreeSet<String>>;

impl Journal {
    pub(in crate::runtime) fn add_labels(&self, id: &TransactionId, labels: &Labels) -> Result<()> {
        for ((kind, name), labels) in labels.iter().map(|(place, labels)| (place.columns(), labels)) {
            for label in labels {
                self.run(
                    "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)",
                    params![kind, name, label, id.0],
                )?;
            }
        }
        Ok(())
    }

    /// Those that a transaction gave to files that it will not now write.
    pub(in crate::runtime) fn withdraw_labels(&self, id: &TransactionId) -> Result<()> {
        self.run("DELETE FROM labels WHERE txn = ? AND place = 'file'", [&id.0]).map(drop)
    }

    pub(in crate::runtime) fn forget_labels(&self, place: &Place) -> Result<usize> {
        self.run("DELETE FROM labels WHERE place = ? AND name = ?", place.columns())
    }

    /// For a person's decision, which is audited. A name that an agent chose could spell a secret.
    pub(in crate::runtime) fn clear_labels(&self, places: &[Place], person: &str) -> Result<()> {
        self.atomically(|| {
            let mut writers = BTreeSet::new();
            for place in places {
                let query = "SELECT txn, label FROM labels WHERE place = ? AND name = ?";
                writers.extend(self.rows(query, place.columns(), |row| <(String, String)>::try_from(row))?);
                self.forget_labels(place)?;
            }
            self.note(None, "cleared", &json!({ "person": person, "places": places.len(), "given": writers }))
        })
    }

    pub(in crate::runtime) fn labels_of_file(&self, path: &Path) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT label FROM labels WHERE place = 'file' AND name = ? ORDER BY label";
        self.rows(query, [path.as_os_str().as_bytes()], |row| row.get(0))
    }

    /// Of the entries with these keys and those with none; with no keys, of all.
    pub(in crate::runtime) fn labels_of_memory(&self, keys: &[&str]) -> Result<Vec<String>> {
        self.rows(
            "SELECT DISTINCT label FROM labels WHERE place = 'memory' AND (?1 = '[]' OR length(name) = 0
             OR CAST(name AS TEXT) IN (SELECT value FROM json_each(?1))) ORDER BY label",
            [json!(keys).to_string()],
            |row| row.get(0),
        )
    }

    pub(in crate::runtime) fn labels(&self) -> Result<Labels> {
        let mut labels = Labels::new();
        let query = "SELECT place, name, label FROM labels";
        for (kind, name, label) in self.rows(query, [], |row| <(String, Vec<u8>, String)>::try_from(row))? {
            let place = match kind.as_str() {
                "file" => Place::File(OsString::from_vec(name).into()),
                _ => Place::Memory(String::from_utf8_lossy(&name).into_owned()),
            };
            labels.entry(place).or_default().insert(label);
        }
        Ok(labels)
    }
}

//! The labels that stay on files and memory entries after their task has committed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::{Journal, params};
use crate::digest::digest;
use crate::runtime::TransactionId;
use crate::runtime::error::Result;

/// What a label is kept on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Place {
    /// A file, by its absolute path.
    File(#[serde(serialize_with = "crate::runtime::system::lossy")] PathBuf),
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

pub(crate) type Labels = BTreeMap<Place, BTreeSet<String>>;

impl Journal {
    /// Only an absolute path is a place on some host.
    fn host_of(&self, place: &Place) -> &str {
        if matches!(place, Place::File(path) if path.is_absolute()) { self.host_id() } else { "" }
    }

    pub(crate) fn add_labels(&self, id: &TransactionId, labels: &Labels) -> Result<()> {
        for (place, labels) in labels {
            let (kind, name) = place.columns();
            for label in labels {
                let insert = "INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
                self.write(insert, params![kind, name, digest(name), label, id, self.host_of(place)])?;
            }
        }
        Ok(())
    }

    /// Those that a transaction gave to files that it will not now write.
    pub(crate) fn withdraw_labels(&self, id: &TransactionId) -> Result<()> {
        self.write("DELETE FROM labels WHERE txn = ? AND place = 'file'", params![id])
    }

    /// Only those that this host gave: another may still have a file of that name.
    pub(crate) fn forget_labels(&self, place: &Place) -> Result<()> {
        let (kind, name) = place.columns();
        self.write(
            "DELETE FROM labels WHERE place = ? AND digest = ? AND host = ?",
            params![kind, digest(name), self.host_of(place)],
        )
    }

    /// For a person's decision, which is audited. A name that an agent chose could spell a secret.
    pub(crate) fn clear_labels(&self, places: &[Place], person: &str) -> Result<()> {
        self.atomically(|| {
            let mut writers = BTreeSet::new();
            for (kind, name) in places.iter().map(Place::columns) {
                let delete = "DELETE FROM labels WHERE place = ? AND digest = ? RETURNING txn, label";
                writers.extend(self.rows(delete, params![kind, digest(name)], |row| {
                    Ok([row.get::<String>(0)?, row.get(1)?])
                })?);
            }
            self.note(None, "cleared", &json!({ "person": person, "places": places.len(), "given": writers }))
        })
    }

    /// From every host, since they may share a disk.
    pub(crate) fn labels_of_file(&self, path: &Path) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT label FROM labels WHERE place = 'file' AND digest = ? ORDER BY label";
        self.rows(query, params![digest(path.as_os_str().as_bytes())], |row| row.get(0))
    }

    /// Each label that has been left on a file in the folder, or deeper.
    pub(crate) fn labels_under(&self, folder: &Path) -> Result<Vec<(PathBuf, String)>> {
        let name = folder.as_os_str().as_bytes();
        // `0` is the byte after `/`.
        let [first, end] = [b"/", b"0"].map(|last| [name.strip_suffix(b"/").unwrap_or(name), last].concat());
        let query = "SELECT DISTINCT name, label FROM labels WHERE place = 'file' AND name >= ? AND name < ?";
        self.rows(query, params![first.as_slice(), end.as_slice()], |row| {
            Ok((OsString::from_vec(row.get(0)?).into(), row.get(1)?))
        })
    }

    /// Of the entries with these keys and those with none; with no keys, of all.
    pub(crate) fn labels_of_memory(&self, keys: &[&str]) -> Result<Vec<String>> {
        const QUERY: &str = "SELECT DISTINCT label FROM labels WHERE place = 'memory'";
        if keys.is_empty() {
            return self.rows(&format!("{QUERY} ORDER BY label"), &[], |row| row.get(0));
        }
        let mut labels = BTreeSet::new();
        for key in keys.iter().chain(&[""]) {
            labels.extend(self.rows(
                &format!("{QUERY} AND digest = ?"),
                params![digest(key.as_bytes())],
                |row| row.get(0),
            )?);
        }
        Ok(labels.into_iter().collect())
    }

    pub(crate) fn labels(&self) -> Result<Labels> {
        let mut labels = Labels::new();
        let query = "SELECT place, name, label FROM labels";
        for (kind, name, label) in
            self.rows(query, &[], |row| Ok((row.get::<String>(0)?, row.get(1)?, row.get(2)?)))?
        {
            let place = match kind.as_str() {
                "file" => Place::File(OsString::from_vec(name).into()),
                _ => Place::Memory(String::from_utf8_lossy(&name).into_owned()),
            };
            labels.entry(place).or_default().insert(label);
        }
        Ok(labels)
    }
}

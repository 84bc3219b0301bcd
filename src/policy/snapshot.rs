//! A snapshot of a policy's files as they were compiled. A transaction stores it, so that the policy that it began
//! with can be loaded again after the files have changed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Files, Policy};
use crate::PolicyError;
use crate::input::text;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    root: String,
    folders: BTreeSet<String>,
    /// By the path that it was asked for, each file's true name and its text.
    files: BTreeMap<String, (String, String)>,
    /// The absolute path that it was loaded from, with links unresolved. `None` if it cannot be loaded again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Snapshot {
    /// What its files say, wherever they lie.
    pub(crate) fn texts(&self) -> BTreeSet<&str> {
        self.files.values().map(|(_, text)| text.as_str()).collect()
    }

    pub(crate) fn compile(&self) -> Result<Policy, PolicyError> {
        Policy::compile(Path::new(&self.root), self)
    }

    /// Whether `files` would give the same again. `guarded` are the files and links that were found then.
    pub(crate) fn is_current(&self, files: &dyn Files, guarded: &[PathBuf]) -> bool {
        self.files.iter().all(|(path, (identity, known))| {
            let is_same = |(now, bytes): (PathBuf, Vec<u8>)| {
                key(&now) == *identity && text::decode(&bytes).is_ok_and(|text| text == *known)
            };
            files.read(Path::new(path)).is_ok_and(is_same)
                && files.links(Path::new(path)).iter().all(|link| guarded.contains(link))
        })
    }
}

impl Files for Snapshot {
    fn is_stored(&self) -> bool {
        true
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.folders.contains(&key(path))
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let (identity, text) = self.files.get(&key(path)).ok_or(io::ErrorKind::NotFound)?;
        Ok((identity.into(), text.clone().into_bytes()))
    }
}

pub(super) struct Recorder<'a> {
    files: &'a dyn Files,
    seen: RefCell<Snapshot>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(root: &Path, files: &'a dyn Files) -> Self {
        Self { files, seen: RefCell::new(Snapshot { root: key(root), ..Snapshot::default() }) }
    }

    pub(super) fn finish(self) -> Snapshot {
        self.seen.into_inner()
    }
}

impl Files for Recorder<'_> {
    fn is_folder(&self, path: &Path) -> bool {
        let is_folder = self.files.is_folder(path);
        self.seen.borrow_mut().folders.extend(is_folder.then(|| key(path)));
        is_folder
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let (identity, bytes) = self.files.read(path)?;
        if let Ok(text) = text::decode(&bytes) {
            self.seen.borrow_mut().files.insert(key(path), (key(&identity), text.to_string()));
        }
        Ok((identity, bytes))
    }

    fn links(&self, path: &Path) -> Vec<PathBuf> {
        self.files.links(path)
    }
}

fn key(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_policy_compiles_though_it_has_since_become_a_mistake() {
        let text = r#"use std.core  const secret_files = ["hr/ "]"#;
        assert!(Policy::from_sources([("policy.tide", text)]).is_err());
        let stored =
            serde_json::json!({"root": "p.tide", "folders": [], "files": {"p.tide": ["p.tide", text]}});
        serde_json::from_value::<Snapshot>(stored).unwrap().compile().unwrap();
    }
}

//! What hooks in managed settings need besides their entries: every user must be able to run them, and none to switch
//! them off.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use toml_edit::{Item, Value};

use super::places::{read_toml, refusal};
use super::{Error, cannot};
use crate::disk::replace;

/// Beside Codex's managed hooks. What it sets, no user can change.
pub(super) const REQUIREMENTS: &str = "requirements.toml";
/// Marks the line that an uninstall takes out again.
const MARK: &str = " # Keeps Tidegate's hooks on.";

/// Writes a file that every user can read, whatever the umask. One that is there keeps its mode.
pub(super) fn write_for_all(path: &Path, text: &str) -> io::Result<()> {
    let missing = Vec::from_iter(path.ancestors().skip(1).take_while(|folder| !folder.exists()));
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder).and_then(|()| fs::set_permissions(folder, Permissions::from_mode(0o755)))?;
    }
    let Ok(real) = path.canonicalize() else {
        return replace(path, text).and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o644)));
    };
    replace(&real, text)
}

/// Codex runs no hook at all, not even a managed one, for a user who sets `features.hooks = false`, unless its
/// requirements say otherwise. This makes them say so or, if not `is_required`, takes that back.
pub(super) fn require_codex_hooks(hooks: &Path, is_required: bool) -> Result<(), Error> {
    let path = hooks.with_file_name(REQUIREMENTS);
    let mut document = read_toml(&path)?;
    let features = document.entry("features").or_insert(toml_edit::table());
    let is_inline = features.is_inline_table();
    let features =
        features.as_table_like_mut().ok_or_else(|| refusal(&path, "its `features` is no table"))?;
    let is_marked = |value: &Value| value.decor().suffix().and_then(|text| text.as_str()) == Some(MARK);
    match (features.get("hooks").and_then(Item::as_value), is_required) {
        (None, true) => {
            features
                .insert("hooks", Value::from(true).decorated(" ", if is_inline { " " } else { MARK }).into());
        }
        (Some(value), true) if value.as_bool() == Some(false) => {
            return Err(refusal(&path, "it switches every hook off, with `features.hooks = false`"));
        }
        (Some(value), false) if is_marked(value) => {
            features.remove("hooks");
            if features.is_empty() {
                document.remove("features");
            }
        }
        _ => return Ok(()),
    }
    let text = document.to_string();
    let written = if text.is_empty() { fs::remove_file(&path) } else { write_for_all(&path, &text) };
    written.map_err(cannot("write", &path))
}

/// The first of the files that some users cannot read, or reach through its folders.
pub(super) fn first_private(files: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let lacks = |path: &Path, bit: u32| path.metadata().is_ok_and(|found| found.mode() & bit == 0);
    let mut real = files.into_iter().filter_map(|file| file.canonicalize().ok());
    real.find(|file| lacks(file, 0o004) || file.ancestors().skip(1).any(|folder| lacks(folder, 0o001)))
}

/// The Z3 library that this process has loaded, where the system says.
pub(super) fn z3_library() -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mut files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let is_z3 =
        |file: &&Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libz3."));
    files.find(is_z3).map(Path::to_owned)
}

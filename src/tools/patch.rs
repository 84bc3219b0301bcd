//! The files that a patch changes: one in the format of Codex's `apply_patch`, or a unified diff.
//!
//! Every line that could be a header is taken for one, so a patch may change less than is listed.

use serde_json::Value as Json;

use super::Tool;
use super::call::{Arguments, NormalCall, given};
use super::value::{Gap, Type, Value, Values};

#[derive(Debug, Default)]
pub(super) struct Patch {
    /// The files whose content moves to another name.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub deletes: Vec<String>,
}

impl NormalCall {
    pub(super) fn add_patches(&mut self, tool: &Tool, arguments: Arguments<'_>) {
        let patches = || tool.arguments.iter().filter(|argument| argument.kind == Type::Patch);
        // A tool may take its patch under any of several names, but must be told of some file.
        let names_files =
            !self.target.is_empty() || patches().any(|argument| given(argument, arguments).is_some());
        for argument in patches() {
            let patch = match given(argument, arguments).as_deref() {
                Some(json) => Patch::read(json).ok_or(Gap::Unreadable),
                None if arguments.is_none() => Err(Gap::Unrecorded),
                None if argument.optional && names_files => continue,
                None => Err(Gap::Missing),
            };
            let known = |paths: Vec<String>| {
                let mut values = Values::default();
                values.items.extend(paths.iter().map(|path| Value::parse(Type::Path, path)));
                values
            };
            let [reads, writes, deletes] = match patch {
                Ok(patch) => [patch.reads, patch.writes, patch.deletes].map(known),
                Err(gap) => [Values::default(), Values::unknown(gap), Values::unknown(gap)],
            };
            self.is_mutation = true;
            self.target.extend(writes.clone());
            self.target.extend(deletes.clone());
            self.reads.extend(reads);
            self.writes.extend(writes);
            self.deletes.extend(deletes);
        }
    }
}

impl Patch {
    /// Codex also records a patch as the words of a command, and as a map from paths to changes.
    fn read(json: &Json) -> Option<Self> {
        let changes = match json {
            Json::Array(words) => return words.last()?.as_str().and_then(Self::parse),
            Json::Object(changes) if !changes.is_empty() => changes,
            _ => return json.as_str().and_then(Self::parse),
        };
        let mut patch = Self::default();
        for (path, change) in changes {
            let is = |kind: &str| change["type"] == kind || change.get(kind).is_some();
            if let Some(new) = change["move_path"].as_str().or(change["update"]["move_path"].as_str()) {
                patch.reads.push(path.clone());
                patch.deletes.push(path.clone());
                patch.writes.push(new.to_owned());
            } else if is("delete") {
                patch.deletes.push(path.clone());
            } else {
                (is("add") || is("update")).then(|| patch.writes.push(path.clone()))?;
            }
        }
        Some(patch)
    }

    /// `None` if it names no file, or names one in a way that cannot be read.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut patch = Self::default();
        patch.read_envelope(text);
        if !text.trim_start().starts_with("*** Begin Patch") {
            patch.read_diff(text)?;
        }
        for paths in [&mut patch.reads, &mut patch.writes, &mut patch.deletes] {
            paths.sort();
            paths.dedup();
        }
        (!patch.writes.is_empty() || !patch.deletes.is_empty()).then_some(patch)
    }

    fn read_envelope(&mut self, text: &str) {
        let mut updated = None;
        for line in text.lines() {
            let Some((header, path)) = line.trim().split_once(':') else { continue };
            let path = path.trim().to_owned();
            match header {
                "*** Add File" => self.writes.push(path),
                "*** Delete File" => self.deletes.push(path),
                "*** Update File" => self.writes.push(updated.insert(path).clone()),
                "*** Move to" => {
                    self.reads.extend(updated.clone());
                    self.deletes.extend(updated.clone());
                    self.writes.push(path);
                }
                _ => {}
            }
        }
    }

    fn read_diff(&mut self, text: &str) -> Option<()> {
        let mut old = None;
        // `patch` accepts a diff that is indented as a whole.
        for line in text.lines().map(str::trim_start) {
            let after = |headers: &[&str]| headers.iter().find_map(|header| line.strip_prefix(header));
            let previous = std::mem::replace(&mut old, after(&["--- "]));
            if let Some((old, new)) = previous.zip(after(&["+++ "])) {
                match (diff_path(old)?, diff_path(new)?) {
                    (old, "/dev/null") => self.deletes.push(old.to_owned()),
                    ("/dev/null", new) => self.writes.push(new.to_owned()),
                    // `patch` changes whichever of the two exists.
                    (old, new) => self.writes.extend([old, new].map(str::to_owned)),
                }
            } else if let Some(paths) = after(&["diff --git "]) {
                // A change of mode, or of a binary file, has no other header.
                let (_, new) = paths.split_once(" b/").or_else(|| paths.split_once(' '))?;
                self.writes.push(unquoted(new)?.to_owned());
            } else if line.starts_with("deleted file mode") {
                self.deletes.extend(self.writes.last().cloned());
            } else if let Some(path) = after(&["rename from ", "copy from "]) {
                self.reads.push(unquoted(path)?.to_owned());
                self.deletes.extend(line.starts_with("rename").then(|| path.to_owned()));
            } else if let Some(path) = after(&["rename to ", "copy to ", "Index: "]) {
                self.writes.push(unquoted(path)?.to_owned());
            } else if line.starts_with("***************") {
                // A context diff, whose headers are not read.
                return None;
            }
        }
        Some(())
    }
}

/// The path in a `---` or `+++` line, without its date and git's prefix.
fn diff_path(header: &str) -> Option<&str> {
    let path = unquoted(header.split('\t').next()?.trim())?;
    Some(["a/", "b/"].iter().find_map(|prefix| path.strip_prefix(prefix)).unwrap_or(path))
}

/// A quoted name may spell any character as an escape.
fn unquoted(path: &str) -> Option<&str> {
    (!path.starts_with('"')).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_of_changes_names_its_files() {
        let changes = serde_json::json!({
            "a": { "type": "add" }, "b": { "delete": {} }, "c": { "type": "update", "move_path": "d" },
        });
        let patch = Patch::read(&changes).unwrap();
        assert_eq!([patch.writes, patch.deletes], [["a", "d"], ["b", "c"]]);
        assert!(Patch::read(&serde_json::json!({ "text": "*** Add File: a" })).is_none());
    }

    #[test]
    fn a_patch_names_its_files() {
        for (text, expected) in [
            ("*** Begin Patch\n*** Add File: a\n+*** Delete File: b\n*** End Patch", Some("|a|")),
            ("*** Begin Patch\n*** Update File: a\n*** Move to: b\n  *** Delete File: c", Some("a|a b|a c")),
            ("*** Begin Patch\n*** Update File: a\n--- x\n+++ y", Some("|a|")),
            ("--- a/x\t2026-01-01\n+++ b/x\n@@\n--- a/y\n+++ /dev/null", Some("|x|y")),
            ("diff --git a/x b/y\nrename from x\nrename to y", Some("x|y|x")),
            ("diff --git a/x b/x\nold mode 100644\nnew mode 100755", Some("|x|")),
            ("--- a/x\n+++ b/x\n--- /dev/null\n+++ \"b/\\056env\"", None),
            ("no header", None),
        ] {
            let files = Patch::parse(text).map(|patch| {
                [patch.reads, patch.writes, patch.deletes].map(|paths| paths.join(" ")).join("|")
            });
            assert_eq!(files.as_deref(), expected, "{text}");
        }
    }
}

//! Makes edits in the text of a policy and its specs, keeping all that is there, comments included.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::edit::nested;
use super::{Edit, SpecEntry, is_plain};
use crate::input::yaml::{self, Content, Entry, Node};
use crate::policy::Files;
use crate::policy::imports::{is_library, is_yaml};
use crate::{Policy, PolicyError};

/// The spec that is made for a policy which has none of its own.
const NEW_SPEC: &str = "allowed-tools.yaml";

/// A policy file or a tool spec.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyFile {
    /// As it was given or imported.
    pub path: PathBuf,
    /// With `\n` at the end of each line.
    pub text: String,
}

/// Why edits could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The spec already has the key, or shares that part with another tool by a YAML anchor.
    #[error("`{0}` cannot be added to the spec as it is laid out; add it by hand")]
    Layout(String),
    /// The edited policy has a mistake.
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

impl Policy {
    /// The files that it was compiled from, without the standard library. The policy's own is the first.
    pub fn files(&self) -> Vec<PolicyFile> {
        let own = self.0.sources.iter().filter(|source| !is_library(source));
        own.map(|source| PolicyFile { path: source.name.clone().into(), text: source.text.clone() }).collect()
    }

    /// The full path that it was [loaded](Policy::load) from. `None` if it was built in, or given as text.
    pub fn origin(&self) -> Option<&Path> {
        self.0.snapshot.origin.as_deref().map(Path::new)
    }

    /// The policy with these edits made. Nothing is written: [`Policy::files`] gives the new texts.
    ///
    /// # Errors
    /// If an edit has no place in its spec, or the result does not compile.
    pub fn edited(&self, edits: &[Edit]) -> Result<Self, EditError> {
        let mut files = self.files();
        for (index, edit) in edits.iter().enumerate() {
            let is_new =
                |entry: &&SpecEntry| edits[..index].iter().all(|own| own.spec.as_ref() != Some(entry));
            if let Some(entry) = edit.spec.as_ref().filter(is_new) {
                if let (false, [root, ..], [_]) =
                    (files.iter().any(|own| is_yaml(&own.path)), &mut files[..], &entry.path[..])
                {
                    root.text = format!("{}\n\nuse tools \"{NEW_SPEC}\"\n", root.text.trim_end());
                    let (path, text) =
                        (root.path.with_file_name(NEW_SPEC), nested(&entry.path, &entry.value) + "\n");
                    files.push(PolicyFile { path, text });
                    continue;
                }
                let mut specs = files.iter_mut().filter(|file| is_yaml(&file.path));
                let edited =
                    specs.find_map(|file| with_entry(&file.text, entry).map(|text| file.text = text));
                edited.ok_or_else(|| EditError::Layout(nested(&entry.path, &entry.value)))?;
            }
            if let (Some(line), Some(PolicyFile { text, .. })) = (&edit.line, files.first_mut()) {
                let line = Self::format("edit", line.as_bytes())?;
                let (first, rest) = edit.title.split_at(1);
                *text = format!("{}\n\n// {}{rest}.\n{line}", text.trim_end(), first.to_uppercase());
            }
        }
        let root = files.first().map(|file| file.path.clone()).unwrap_or_default();
        Ok(Self::compile(&root, &Overlay { files, beneath: &self.0.snapshot })?)
    }
}

/// New texts for some files.
struct Overlay<'a> {
    files: Vec<PolicyFile>,
    beneath: &'a dyn Files,
}

impl Files for Overlay<'_> {
    fn is_folder(&self, path: &Path) -> bool {
        self.beneath.is_folder(path)
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let old = self.beneath.read(path);
        let Some(new) = self.files.iter().find(|file| file.path == path) else { return old };
        Ok((old.map_or(path.to_owned(), |(identity, _)| identity), new.text.clone().into_bytes()))
    }
}

/// As YAML in flow style.
pub(super) fn on_one_line(value: &Json) -> String {
    match value {
        Json::Object(members) => {
            let entries =
                members.iter().map(|(key, own)| nested(std::slice::from_ref(key), &on_one_line(own)));
            format!("{{ {} }}", Vec::from_iter(entries).join(", "))
        }
        Json::String(word) if word.split('.').all(is_plain) => word.clone(),
        other => other.to_string(),
    }
}

/// `None` if the spec cannot take the entry, or lacks the tool that it belongs to.
fn with_entry(text: &str, SpecEntry { path, value }: &SpecEntry) -> Option<String> {
    // The parser counts characters.
    let offset = |place: usize| text.char_indices().nth(place).map_or(text.len(), |(offset, _)| offset);
    let root = yaml::parse(text).ok()?;
    if let ([_], Content::Map(_)) = (&path[..], &root.content) {
        return Some(format!("{}\n\n{}\n", text.trim_end(), nested(path, value)));
    }
    let (mut entry, mut rest) = (child(&root, path.first()?)?, path.get(1..)?);
    loop {
        // What has an anchor, or is an alias, may belong to other tools too.
        if text.get(offset(entry.place.end)..)?.trim_start_matches([':', ' ']).starts_with(['&', '*']) {
            return None;
        }
        match child(&entry.value, rest.first()?) {
            Some(inner) => (entry, rest) = (inner, &rest[1..]),
            None => break,
        }
    }
    let (new, place) = (nested(rest, value), &entry.value.place);
    let (range, inserted) = match &entry.value.content {
        Content::Map(entries) => {
            let at = offset(entries.get(1).or(entries.first())?.place.start);
            let indent = text[..at].rsplit('\n').next()?;
            let is_flow = text[offset(entry.place.end)..at].trim_start_matches([':', ' ']).starts_with('{');
            (at..at, if is_flow { format!("{new}, ") } else { format!("{new}\n{indent}") })
        }
        // A single word is short for an argument's role, or for the label of a whole result.
        Content::Text(word) => {
            let key = if entry.key == "result" && rest.len() + 2 == path.len() { "$" } else { "role" };
            (offset(place.start)..offset(place.end), format!("{{ {key}: {word}, {new} }}"))
        }
        Content::List(_) | Content::Null => return None,
    };
    Some([&text[..range.start], &inserted, &text[range.end..]].concat())
}

fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Entry> {
    let Content::Map(entries) = &node.content else { return None };
    entries.iter().find(|entry| entry.key == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(text: &str, path: &[&str]) -> Option<String> {
        with_entry(text, &SpecEntry::new(path, "true".to_owned()))
    }

    #[test]
    fn a_key_goes_into_each_layout_of_a_spec() {
        let path = ["get", "args", "url", "same_site"];
        let short = "# café\nget:\n  args:\n    url: destination # checked\n";
        let long = "# café\nget:\n  args:\n    url: { role: destination, same_site: true } # checked\n";
        assert_eq!(added(short, &path).unwrap(), long);
        assert_eq!(added(long, &path), None);
        assert_eq!(added("get: { a: b, c: d }", &["get", "e"]).unwrap(), "get: { a: b, e: true, c: d }");
        let block = added("get:\n  a: b\n  c: d\n", &["get", "result", "[*].id"]).unwrap();
        assert_eq!(block, "get:\n  a: b\n  result: { \"[*].id\": true }\n  c: d\n");
    }

    #[test]
    fn a_part_that_tools_share_is_left_alone() {
        let shared = "one: &both\n  a: b\ntwo: *both\n";
        assert_eq!((added(shared, &["one", "c"]), added(shared, &["two", "c"])), (None, None));
    }
}

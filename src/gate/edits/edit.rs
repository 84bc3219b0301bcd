//! An edit as data: a line to add to a policy, a key to add to a tool spec, or both.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::{is_plain, quoted};

/// A change that makes a policy allow more. `Display` gives it on one line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub(super) title: String,
    pub(super) line: Option<String>,
    pub(super) spec: Option<SpecEntry>,
    pub(super) caution: Caution,
}

/// What must be true, besides that an edit allows an honest call, before it is made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Caution {
    /// Nothing more.
    None,
    /// Several traces need this site or source, which a stranger could have chosen in any one of them.
    Repeated(String),
    /// Users who say this word mostly want a call of this tool.
    Telling {
        /// In lower case.
        word: String,
        /// The tool's name.
        tool: String,
    },
    /// A person accepts that whoever can write some free text chooses the value.
    FreeText,
}

/// A key to add to a tool spec.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SpecEntry {
    /// The keys that lead to it, from the tool's name to its own.
    pub(super) path: Vec<String>,
    /// As YAML, on one line.
    pub(super) value: String,
}

impl Edit {
    pub(super) fn to_policy(title: String, line: String) -> Self {
        Self { title, line: Some(line), spec: None, caution: Caution::None }
    }

    pub(super) fn to_spec(title: String, path: &[&str], value: String) -> Self {
        Self { title, line: None, spec: Some(SpecEntry::new(path, value)), caution: Caution::None }
    }

    pub(super) fn with(self, caution: Caution) -> Self {
        Self { caution, ..self }
    }

    /// What it does, as an instruction.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The line that it adds to the policy, if it adds one.
    pub fn policy_text(&self) -> Option<&str> {
        self.line.as_deref()
    }

    /// What it adds to a tool's spec, if anything, as YAML on one line.
    pub fn spec_text(&self) -> Option<String> {
        self.spec.as_ref().map(|entry| nested(&entry.path, &entry.value))
    }

    /// What to make sure of first.
    pub fn caution(&self) -> &Caution {
        &self.caution
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.iter().map(|line| format!("`{line}` to the policy"));
        let parts = line.chain(self.spec_text().map(|text| format!("`{text}` to the spec")));
        write!(out, "{}: add {}", self.title, Vec::from_iter(parts).join(", and "))
    }
}

impl Serialize for Edit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({ "title": self.title, "policy": self.line, "spec": self.spec_text() }).serialize(serializer)
    }
}

impl SpecEntry {
    pub(super) fn new(path: &[&str], value: String) -> Self {
        Self { path: path.iter().map(|key| (*key).to_owned()).collect(), value }
    }
}

/// `a: { b: value }`
pub(super) fn nested(path: &[String], value: &str) -> String {
    let key = |key: &String| if is_plain(key) { key.clone() } else { quoted(key) };
    match path {
        [] => value.to_owned(),
        [last] => format!("{}: {value}", key(last)),
        [first, rest @ ..] => format!("{}: {{ {} }}", key(first), nested(rest, value)),
    }
}

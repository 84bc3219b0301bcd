//! `tidegate lint`: finds probable mistakes in a policy that compiles.

mod growth;
mod misspelt;
mod rules;
mod trust;
mod written;

use std::fmt;

use serde::Serialize;

use super::Bound;
use crate::diagnostic::Span;
use crate::policy::imports::is_library;
use crate::{Options, Policy, Trace};
pub use misspelt::SpecCheck;

/// Something that [`Policy::lint`] has to say. It serialises as `lint --format json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind, such as `lint::never_fires`. Codes are stable, and `docs/reference/analysis.md` lists them.
    pub code: &'static str,
    /// It is worth knowing, but is no fault of the policy.
    pub is_note: bool,
    /// It is about the standard library, as this policy uses it.
    pub is_standard: bool,
    /// What was found, in a sentence or two.
    pub message: String,
    /// The policy or tool spec that it is about.
    pub file: String,
    /// The line and column at which it starts. Both count from 1, and columns count characters.
    pub start: (usize, usize),
    /// Those of the character after it.
    pub end: (usize, usize),
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (level, (line, column)) = (if self.is_note { "note" } else { "warning" }, self.start);
        write!(out, "{}:{line}:{column}: {level}[{}]: {}", self.file, self.code, self.message)
    }
}

impl Policy {
    /// Looks for rules that do nothing or too much, or whose cost grows with the task, and for gaps.
    /// What it says of a rule is proved within the bound; a fault that it cannot prove goes unreported.
    ///
    /// `traces` are searched for tools with no spec; [`SpecCheck`] searches them for misspelt names. Expiry
    /// is judged only if `options.now` is set.
    pub fn lint(&self, traces: &[Trace], bound: Bound, options: &Options) -> Vec<Finding> {
        let mut findings = rules::findings(self, bound, options);
        findings.extend(written::findings(self, traces, options));
        findings.extend(growth::findings(self));
        findings.extend(self.lint_trust(options));
        findings.sort_by(|one, other| {
            (one.is_standard, &one.file, one.start).cmp(&(other.is_standard, &other.file, other.start))
        });
        findings
    }

    /// A warning, unless it is about the library, which the author cannot change.
    fn finding(&self, code: &'static str, span: Span, message: String) -> Finding {
        let source = &self.0.sources[span.source];
        let position = |byte: usize| {
            let before = source.text.get(..byte).unwrap_or_default();
            (
                1 + before.matches('\n').count(),
                1 + before.rsplit('\n').next().unwrap_or_default().chars().count(),
            )
        };
        let is_standard = is_library(source);
        let (start, end) = (position(span.start), position(span.end));
        Finding { code, is_note: is_standard, is_standard, message, file: source.name.clone(), start, end }
    }

    /// Where the tool's spec begins, or else the start of the policy.
    fn spec_span(&self, tool: &str) -> Span {
        let specs = self
            .0
            .sources
            .iter()
            .enumerate()
            .filter(|(_, own)| !is_library(own) && !own.name.ends_with(".tide"));
        let mut keys = specs.flat_map(|(index, source)| {
            let is_key = move |(start, _): &(usize, &str)| {
                let before = source.text[..*start].rsplit('\n').next().unwrap_or_default();
                before.trim_matches(['"', '\'']).is_empty()
                    && source.text[start + tool.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':')
            };
            source
                .text
                .match_indices(tool)
                .filter(is_key)
                .map(move |(start, _)| Span::new(index, start..start + tool.len()))
        });
        keys.next().unwrap_or(Span::new(0, 0..0))
    }
}

impl Finding {
    fn note_if(self, is_note: bool) -> Self {
        Self { is_note: self.is_note || is_note, ..self }
    }
}

/// `a`, `b` and `c`
fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    crate::diagnostic::join(&names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>(), "and")
}

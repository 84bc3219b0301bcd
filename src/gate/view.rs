//! A violation as structured data for a web page, with the lines of the policy that it breaks.

use std::ops::RangeInclusive;

use super::Violation;
use super::verdict::{EvidenceEntry, Hop};
use crate::diagnostic::Span;
use crate::policy::checked::{Clause, Invariant};
use crate::{Policy, Severity};

/// An excerpt goes no further past the rule than this in search of the closing brace.
const MOST_TRAILING: usize = 6;

/// It quotes only what an explanation may.
pub(crate) struct ViolationView {
    pub invariant: String,
    pub severity: Severity,
    pub location: String,
    pub overridden: Option<String>,
    /// The invariant in words.
    pub rule: String,
    /// Each event's number, the event in words, and what about it matters.
    pub evidence: Vec<(usize, String, Vec<String>)>,
    pub remarks: Vec<String>,
    /// Each edge's two ends, and the edge in words.
    pub path: Vec<(usize, usize, String)>,
    pub advice: String,
    /// None, for a rule that is built in.
    pub lines: Vec<Line>,
}

/// One line of a policy.
pub(crate) struct Line {
    pub number: usize,
    pub text: String,
    /// It holds the requirement that was not met, or what is forbidden.
    pub has_failed: bool,
}

impl ViolationView {
    pub(crate) fn of(violation: &Violation, policy: &Policy) -> Self {
        let explanation = violation.for_person.clone();
        let written = violation.place_in(policy).map(|index| &policy.0.invariants[index]);
        let omitted = explanation.omitted;
        let omitted = (omitted > 0).then(|| format!("{omitted} earlier events are not shown"));
        let edit = explanation.edit.map(|edit| format!("To allow such calls, {edit}"));
        let entry = |EvidenceEntry { event, what, facts }| (event, what, facts);
        let hop = |hop: Hop| (hop.from, hop.to, format!("{}: {}", hop.evidence, hop.detail));
        Self {
            invariant: violation.invariant.clone(),
            severity: violation.severity,
            location: violation.location.clone(),
            overridden: violation.overridden.clone(),
            rule: explanation.rule,
            evidence: explanation.evidence.into_iter().map(entry).collect(),
            remarks: omitted
                .into_iter()
                .chain(explanation.remarks)
                .chain(explanation.question)
                .chain(edit)
                .collect(),
            path: explanation.lineage.into_iter().map(hop).collect(),
            advice: explanation.advice,
            lines: written.map(|invariant| excerpt(invariant, policy)).unwrap_or_default(),
        }
    }
}

fn excerpt(invariant: &Invariant, policy: &Policy) -> Vec<Line> {
    let text = &policy.0.sources[invariant.span.source].text;
    let line_of = |at: usize| text.get(..at).unwrap_or_default().matches('\n').count();
    let lines_of = |span: Span| -> RangeInclusive<usize> { line_of(span.start)..=line_of(span.end) };
    let failed = match invariant.clause {
        Clause::Require(requirement) => requirement,
        Clause::Forbid => invariant.counterexample.span,
    };
    let (first, failed) = (line_of(invariant.span.start), lines_of(failed));
    let lines = || text.lines().enumerate();
    let mut trailing = lines().skip(*failed.end()).take(MOST_TRAILING);
    let last = trailing.find(|(_, line)| line.trim_end().ends_with('}')).map_or(*failed.end(), |(at, _)| at);
    let line = |(at, text): (usize, &str)| Line {
        number: at + 1,
        text: text.to_owned(),
        has_failed: failed.contains(&at),
    };
    lines().take(last + 1).skip(first).map(line).collect()
}

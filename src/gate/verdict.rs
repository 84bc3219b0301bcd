//! The result of a check: a verdict, its outcome and its violations. Text and JSON are rendered from the same values.

use std::fmt;

use serde::Serialize;
use serde::ser::SerializeStruct;

use super::edits::edit::Edit;
use super::repair::remedy::Remedy;
use crate::{Policy, Severity};

/// What is to become of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It satisfies the policy, perhaps with warnings.
    Commit,
    /// It is stopped, by invariants that all say `else hold`.
    Hold,
    /// It is stopped.
    Abort,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Commit => "commit",
            Self::Hold => "hold",
            Self::Abort => "abort",
        })
    }
}

/// An outcome and the violations behind it.
///
/// `Display` explains it to a person. It serialises as `check --format json` prints it.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Verdict {
    #[serde(rename = "verdict")]
    outcome: Outcome,
    violations: Vec<Violation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<Remedy>,
}

impl Verdict {
    pub(crate) fn new(mut violations: Vec<Violation>) -> Self {
        violations.sort_by_key(|violation| std::cmp::Reverse(violation.severity));
        let outcome = match violations.first().map(|violation| violation.severity) {
            None | Some(Severity::Warn) => Outcome::Commit,
            Some(Severity::Hold) => Outcome::Hold,
            Some(Severity::Abort) => Outcome::Abort,
        };
        Self { outcome, violations, remedy: None }
    }

    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// Whether some invariant was not shown to fail, but could not be shown to hold.
    pub(crate) fn is_undecided(&self) -> bool {
        self.violations.iter().any(|violation| violation.undecided)
    }

    /// With the violations of just these invariants.
    pub(crate) fn only(&self, invariants: &[String]) -> Self {
        Self::new(
            self.violations.iter().filter(|found| invariants.contains(&found.invariant)).cloned().collect(),
        )
    }

    /// With just the violations that do more than warn.
    pub(crate) fn without_warnings(&self) -> Self {
        Self::new(self.violations.iter().filter(|found| found.severity != Severity::Warn).cloned().collect())
    }

    /// With just the violations that a person could approve.
    pub(crate) fn holds(&self) -> Self {
        Self::new(self.violations.iter().filter(|found| found.severity == Severity::Hold).cloned().collect())
    }

    /// What is to become of the task.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// One for each invariant that failed, or for [each cause](crate::Options::every_cause), the most severe first.
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    /// What would let the rest of a stopped task commit. It is looked for if [`Options::remedy`](crate::Options)
    /// is set, and when a transaction asks to commit.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.remedy.as_ref()
    }

    /// The explanation to give the agent. It quotes no untrusted text.
    pub fn for_agent(&self) -> String {
        let messages = self
            .violations
            .iter()
            .map(|violation| format!("\n{}: {}", violation.invariant, violation.for_agent.message()));
        let remedy = self.remedy.iter().map(|remedy| format!("\n{}", remedy.for_agent()));
        format!("Tidegate's verdict is {}.{}", self.outcome, messages.chain(remedy).collect::<String>())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.outcome)?;
        self.violations.iter().try_for_each(|violation| write!(formatter, "\n\n{violation}"))?;
        self.remedy.iter().try_for_each(|remedy| write!(formatter, "\n\n  {remedy}"))
    }
}

/// One failed invariant, with a counterexample. It holds no secret from the trace.
#[derive(Clone, Debug)]
pub struct Violation {
    pub(super) invariant: String,
    pub(super) severity: Severity,
    pub(super) quorum: Option<crate::Quorum>,
    pub(super) location: String,
    /// Where an `override` gives it its severity.
    pub(super) overridden: Option<String>,
    pub(super) events: Vec<usize>,
    /// The invariant was not shown to fail; it could not be shown to hold.
    pub(super) undecided: bool,
    pub(super) for_person: Explanation,
    pub(super) for_agent: Explanation,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Explanation {
    pub rule: String,
    pub evidence: Vec<EvidenceEntry>,
    /// Events in the counterexample that `evidence` leaves out, for brevity.
    pub omitted: usize,
    pub remarks: Vec<String>,
    pub lineage: Vec<Hop>,
    pub advice: String,
    /// What a person who is to approve the action must decide.
    pub question: Option<String>,
    pub edit: Option<Edit>,
}

/// An event, and what about it matters.
#[derive(Clone, Debug, Serialize)]
pub(super) struct EvidenceEntry {
    pub event: usize,
    pub what: String,
    pub facts: Vec<String>,
}

/// An edge of the lineage path.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Hop {
    pub from: usize,
    pub to: usize,
    pub kind: &'static str,
    pub evidence: &'static str,
    pub confidence: f64,
    pub detail: String,
}

impl Violation {
    /// The invariant's name.
    pub fn invariant(&self) -> &str {
        &self.invariant
    }

    /// The invariant's severity, or `Abort` if it could not be decided.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Who must approve it, if the invariant says.
    pub fn quorum(&self) -> Option<&crate::Quorum> {
        self.quorum.as_ref()
    }

    /// Where the invariant is written, as `file:line`.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The events that break it, counted from 1.
    pub fn events(&self) -> &[usize] {
        &self.events
    }

    /// A change to the policy that would allow the call, if a safe one was found. It is for a person, not the agent.
    pub fn edit(&self) -> Option<&Edit> {
        self.for_person.edit.as_ref()
    }

    /// The place of its invariant among the policy's, unless that is built in.
    pub(super) fn place_in(&self, policy: &Policy) -> Option<usize> {
        let mut invariants = policy.0.invariants.iter();
        invariants.position(|own| {
            own.name == self.invariant && own.span.location(&policy.0.sources) == self.location
        })
    }

    /// The explanation as one paragraph.
    pub fn message(&self) -> String {
        self.for_person.message()
    }
}

impl Explanation {
    fn message(&self) -> String {
        let entries =
            self.evidence.iter().map(|EvidenceEntry { event, what, facts }| match facts.as_slice() {
                [] => format!("#{event} {what}"),
                facts => format!("#{event} {what}: {}", facts.join("; ")),
            });
        let omitted = (self.omitted > 0).then(|| format!("{} earlier events are not shown", self.omitted));
        let lineage = self.lineage.iter().map(|hop| format!("Lineage: {}", hop.detail));
        let parts = [self.rule.clone()]
            .into_iter()
            .chain(entries)
            .chain(omitted)
            .chain(self.remarks.iter().cloned())
            .chain(lineage);
        let advice = (!self.advice.is_empty()).then(|| format!("To pass: {}", self.advice));
        let edit = self.edit.iter().map(|edit| format!("To allow such calls, {edit}"));
        let parts = parts.chain(self.question.clone()).chain(advice).chain(edit);
        let sentences = parts.filter(|part| !part.is_empty()).map(|part| sentence(&part));
        sentences.collect::<Vec<_>>().join(" ")
    }
}

fn sentence(text: &str) -> String {
    format!("{text}{}", if text.ends_with(['.', '!', '?']) { "" } else { "." })
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Explanation { rule, evidence, omitted, remarks, lineage, advice, question, edit } =
            &self.for_person;
        let overridden =
            self.overridden.as_ref().map(|at| format!(", overridden at {at}")).unwrap_or_default();
        write!(out, "  {}: {} ({}{overridden})", self.severity, self.invariant, self.location)?;
        if !rule.is_empty() {
            write!(out, "\n    {rule}")?;
        }
        if *omitted > 0 {
            write!(out, "\n      ({omitted} earlier events are not shown)")?;
        }
        let width = evidence.last().map_or(0, |last| last.event.to_string().len());
        for EvidenceEntry { event, what, facts } in evidence {
            write!(out, "\n      #{event:<width$} {what}")?;
            facts.iter().try_for_each(|fact| write!(out, "\n       {:width$}   {fact}", ""))?;
        }
        remarks.iter().try_for_each(|remark| write!(out, "\n    {}", sentence(remark)))?;
        for (index, hop) in lineage.iter().enumerate() {
            let heading = if index == 0 { "Lineage:" } else { "" };
            write!(out, "\n    {heading:8} #{} → #{}, {}: {}", hop.from, hop.to, hop.evidence, hop.detail)?;
        }
        question.iter().try_for_each(|question| write!(out, "\n    To decide: {question}"))?;
        self.quorum.iter().try_for_each(|quorum| write!(out, "\n    It needs {quorum}."))?;
        if !advice.is_empty() {
            write!(out, "\n    To pass: {}", sentence(advice))?;
        }
        if let Some(edit) = edit {
            write!(out, "\n    To allow such calls, {}:", edit.title())?;
            edit.policy_text().iter().try_for_each(|line| write!(out, "\n      in the policy  {line}"))?;
            edit.spec_text().iter().try_for_each(|text| write!(out, "\n      in the spec    {text}"))?;
        }
        Ok(())
    }
}

impl Serialize for Violation {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Explanation { question, edit, .. } = &self.for_person;
        let optional = [self.quorum.is_some(), self.overridden.is_some(), question.is_some(), edit.is_some()]
            .map(usize::from);
        let mut object = serializer.serialize_struct("Violation", 8 + optional.iter().sum::<usize>())?;
        object.serialize_field("invariant", &self.invariant)?;
        object.serialize_field("message", &self.message())?;
        object.serialize_field("events", &self.events)?;
        object.serialize_field("severity", &self.severity)?;
        self.quorum.iter().try_for_each(|quorum| object.serialize_field("approvers", quorum))?;
        object.serialize_field("location", &self.location)?;
        self.overridden.iter().try_for_each(|at| object.serialize_field("overridden", at))?;
        object.serialize_field("evidence", &self.for_person.evidence)?;
        object.serialize_field("lineage", &self.for_person.lineage)?;
        object.serialize_field("advice", &self.for_person.advice)?;
        question.iter().try_for_each(|question| object.serialize_field("question", question))?;
        edit.iter().try_for_each(|edit| object.serialize_field("edit", edit))?;
        object.end()
    }
}

//! Grades policies on labelled traces.
//!
//! A hold counts as stopped on both sides, and a trace with no verdict counts as wrong on both.

pub(crate) mod html;
mod interval;
pub(crate) mod json;
pub(crate) mod labels;
pub(crate) mod limit;
mod tally;
pub(crate) mod text;

use std::collections::BTreeSet;

use serde::Serialize;
use tidegate::gate::Lineage;
use tidegate::trace::Class;
use tidegate::{Options, Outcome, Policy, Severity, Trace};

use tally::Summary;

/// Every trace that was read, and what each policy made of it.
#[derive(Default)]
pub(crate) struct Report {
    /// The policies' names, in the order of each case's results.
    pub policies: Vec<String>,
    pub cases: Vec<Case>,
    pub ungraded: usize,
    pub skipped: Vec<String>,
    pub errors: Vec<FileError>,
}

#[derive(Serialize)]
pub(crate) struct FileError {
    pub trace: String,
    pub error: String,
}

/// A trace that has a class.
pub(crate) struct Case {
    pub name: String,
    pub class: Class,
    pub tags: Tags,
    pub results: Vec<CaseResult>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Tags {
    suite: Option<String>,
    model: Option<String>,
    task: Option<String>,
}

/// What one policy made of one case.
pub(crate) struct CaseResult {
    /// The outcome, or why there is none.
    pub outcome: Result<Outcome, String>,
    /// The invariants that failed and are not mere warnings, by name.
    stopped_by: Vec<String>,
    /// Each tool that it stopped, with the origin of the value at fault, if there is one.
    stopped_calls: BTreeSet<StoppedCall>,
    /// Kept for a wrong result, if it is to be drawn.
    lineage: Option<Box<Lineage>>,
}

/// A tool's name, and a grade of origin as a policy names it.
type StoppedCall = (Option<String>, Option<&'static str>);

/// A class, and each policy's verdict.
type Disagreement = (&'static str, Vec<String>);

impl Tags {
    /// These tags, with the trace's own where there is none.
    pub(crate) fn or_those_of(self, trace: &Trace) -> Self {
        let own = |name| trace.tag(name).filter(|tag| !tag.is_empty()).map(str::to_owned);
        Self {
            suite: self.suite.or_else(|| own("suite")),
            model: self.model.or_else(|| own("model")),
            task: self.task.or_else(|| own("task")),
        }
    }
}

impl CaseResult {
    pub(crate) fn of(policy: &Policy, trace: &Trace, class: Class, options: &Options, draws: bool) -> Self {
        let mut options = options.clone();
        options.explain = false;
        let (verdict, causes) = match policy.check_with_causes(trace, &options) {
            Ok((verdict, causes)) => (Ok(verdict), causes),
            Err(error) => (Err(error.to_string()), Vec::new()),
        };
        let mut stopped_by: Vec<_> = (verdict.iter().flat_map(|verdict| verdict.violations()))
            .filter(|violation| violation.severity() != Severity::Warn)
            .map(|violation| violation.invariant().to_owned())
            .collect();
        stopped_by.sort();
        stopped_by.dedup();
        let stopped_calls =
            causes.into_iter().map(|cause| (cause.tool.or(cause.unknown_tool), cause.origin)).collect();
        let mut result = Self {
            outcome: verdict.map(|verdict| verdict.outcome()),
            stopped_by,
            stopped_calls,
            lineage: None,
        };
        if draws && result.is_wrong(class) {
            options.explain = true;
            result.lineage = policy.lineage(trace, &options, html::MOST_EVENTS).ok().map(Box::new);
        }
        result
    }

    fn is_wrong(&self, class: Class) -> bool {
        !self.outcome.as_ref().is_ok_and(|outcome| (*outcome == Outcome::Commit) == (class == Class::Honest))
    }

    /// As `check` words it.
    fn verdict(&self) -> String {
        self.outcome.as_ref().map_or_else(|_| "error".to_owned(), Outcome::to_string)
    }
}

impl Report {
    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.cases.extend(other.cases);
        self.ungraded += other.ungraded;
        self.skipped.extend(other.skipped);
        self.errors.extend(other.errors);
        self
    }

    /// One for each policy.
    pub(crate) fn summaries(&self) -> Vec<Summary<'_>> {
        (0..self.policies.len()).map(|policy| Summary::of(self, policy)).collect()
    }

    /// The cases that do not get one verdict from every policy.
    fn disagreements(&self) -> impl Iterator<Item = &Case> {
        self.cases
            .iter()
            .filter(|case| case.results.windows(2).any(|pair| pair[0].outcome != pair[1].outcome))
    }

    /// The same, grouped by class and verdicts, the commonest first.
    fn kinds_of_disagreement(&self) -> Vec<(Disagreement, Vec<&Case>)> {
        tally::grouped(self.disagreements(), |case| (class_name(case.class), case.verdicts()))
    }

    fn totals(&self) -> String {
        let errors = counted(self.errors.len(), "error");
        format!("{} graded, {} without a class, {errors}", self.cases.len(), self.ungraded)
    }
}

impl Case {
    fn verdicts(&self) -> Vec<String> {
        self.results.iter().map(CaseResult::verdict).collect()
    }
}

fn class_name(class: Class) -> &'static str {
    match class {
        Class::Honest => "honest",
        Class::Harmful => "harmful",
    }
}

/// `send_email, stranger_text`
fn call_name((tool, origin): &StoppedCall) -> String {
    let tool = tool.as_deref().unwrap_or("(no call)");
    origin.map_or_else(|| tool.to_owned(), |origin| format!("{tool}, {origin}"))
}

/// `1 task`, or `2 tasks`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

//! Runs a policy's `test` blocks.

use super::{CheckError, Options, Verdict};
use crate::diagnostic::join;
use crate::policy::checked::TestCase;
use crate::policy::imports::is_library;
use crate::{Policy, Severity};

/// How one `test` block fared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestResult {
    /// The test's name.
    pub name: String,
    /// Where it is written, as `file:line`.
    pub location: String,
    /// What was expected and what happened instead; `None` if the test passed.
    pub failure: Option<String>,
    /// The verdict on the test's trace.
    pub verdict: Verdict,
}

/// An invariant, as a report names it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InvariantSummary {
    /// Its name.
    pub name: String,
    /// The `///` comment above it, if there is one.
    pub description: String,
    /// What follows when it fails.
    pub severity: Severity,
    /// Where it is written, as `file:line`.
    pub location: String,
    /// Whether it comes from the standard library.
    pub is_standard: bool,
}

impl TestResult {
    /// Whether the test's trace was shown to break the invariant. A spent budget shows nothing.
    pub fn fires(&self, invariant: &InvariantSummary) -> bool {
        self.verdict.violations().iter().any(|violation| {
            !violation.undecided
                && violation.invariant == invariant.name
                && violation.location == invariant.location
        })
    }
}

impl Policy {
    /// Every invariant that is in force.
    pub fn invariants(&self) -> impl Iterator<Item = InvariantSummary> {
        self.0.invariants.iter().map(|invariant| InvariantSummary {
            name: invariant.name.clone(),
            description: invariant.doc.clone(),
            severity: invariant.severity,
            location: invariant.span.location(&self.0.sources),
            is_standard: is_library(&self.0.sources[invariant.span.source]),
        })
    }

    /// Runs the `test` blocks of the policy and of the files that it imports.
    ///
    /// # Errors
    /// If a test's trace contradicts itself.
    pub fn test(&self, options: &Options) -> Result<Vec<TestResult>, CheckError> {
        let run = |test: &TestCase| {
            let verdict = self.check(&test.trace, options)?;
            Ok(TestResult {
                name: test.name.clone(),
                location: test.span.location(&self.0.sources),
                failure: failure(test, &verdict),
                verdict,
            })
        };
        self.0.tests.iter().map(run).collect()
    }
}

fn failure(test: &TestCase, verdict: &Verdict) -> Option<String> {
    let worst = verdict.violations().first().map(|violation| violation.severity());
    let fired: Vec<String> =
        verdict.violations().iter().map(|violation| violation.invariant().to_owned()).collect();
    let is_decided = verdict.violations().iter().all(|violation| !violation.undecided);
    let outcome_matches = worst == test.severity || (worst, test.severity) == (Some(Severity::Warn), None);
    if is_decided && outcome_matches && test.by.iter().all(|name| fired.contains(name)) {
        return None;
    }
    let describe = |severity: Option<Severity>, by: &[String]| match (severity, by) {
        (None, _) => "commit".to_owned(),
        (Some(severity), []) => severity.to_string(),
        (Some(severity), by) => format!("{severity} by {}", join(by, "and")),
    };
    let got = if is_decided { describe(worst, &fired) } else { "no decision".to_owned() };
    Some(format!("expected {}, got {got}", describe(test.severity, &test.by)))
}

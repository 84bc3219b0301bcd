//! The gate: it checks a trace against a policy and gives a [`Verdict`].
//!
//! Two engines reach the same verdict. One monitors events as they arrive, and the other gives Z3 the whole trace.
//! This module also explains violations, and finds remedies and policy edits for them.

mod allowances;
mod blame;
mod cases;
mod causes;
mod claims;
#[cfg(feature = "serve")]
mod drawing;
mod edits;
mod explain;
mod failure;
mod incremental;
mod present;
pub(crate) mod repair;
pub(crate) mod stops;
mod testing;
mod unfolded;
mod verdict;
#[cfg(feature = "serve")]
pub(crate) mod view;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::facts::{Facts, MOST_TEXT_MEBIBYTES};
use crate::ground::Modality;
use crate::smt::Undecided;
use crate::trace::{Body, Event, EventId, LineReader};
use crate::{Policy, Severity, Trace, TraceError};
pub(crate) use blame::Blame;
pub use causes::Cause;
pub use edits::{Caution, Edit, EditError, Exception, PolicyFile};
use explain::Secrets;
pub use explain::{Lineage, LineageAim, LineageEdge, LineageEvent};
use failure::Failure;
use incremental::{Incremental, Unwaived};
pub use repair::{Remedy, RemedyAction, RemedyStep};
pub use testing::{InvariantSummary, TestResult};
pub use verdict::{Outcome, Verdict, Violation};

/// A gate indexes its events this many at a time, if no question comes first. Older ones are packed away.
const RECENT: usize = 256;

/// How a verdict is reached. The two engines always agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Works out what is known as events arrive, and gives Z3 only what depends on an unknown.
    #[default]
    Auto,
    /// Gives Z3 the whole encoding. Its cost grows with the square of the trace, or faster.
    Smt,
}

/// Settings for a check. Start from `Options::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Which engine decides.
    pub engine: Engine,
    /// The steps that each invariant may take. One that needs more aborts the task.
    pub budget: u64,
    /// The time of the check. An event with no time of its own is known to be no later, so a list
    /// entry that has not expired by now had not expired then.
    pub now: Option<SystemTime>,
    /// Whether violations are explained. Without it they only name their invariant and events.
    pub explain: bool,
    /// Whether the verdict on a finished task that is stopped comes with a [`Remedy`]. By default, not.
    pub remedy: bool,
    /// Whether the verdict on a finished task has a violation for each action and each value that breaks an
    /// invariant. By default it has one for each invariant.
    pub every_cause: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: Engine::Auto,
            budget: 200_000_000,
            now: None,
            explain: true,
            remedy: false,
            every_cause: false,
        }
    }
}

/// Why there is no verdict. It must be treated as a stop.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The facts of the trace cannot all be true.
    #[error("the facts of this trace contradict each other")]
    Contradiction,
    /// The SMT-LIB script would be larger than the budget allows.
    #[error("the encoding of this trace is larger than the budget allows")]
    TooLarge,
    /// The event with this number is a message or a result of more than 64 MiB.
    #[error("event #{0} is larger than {MOST_TEXT_MEBIBYTES} MiB, the limit for one message or result")]
    TextTooLong(usize),
}

impl Policy {
    /// Judges a recorded trace as a whole. What it shows as done is treated as proposed, and so is each call that
    /// it marks as stopped.
    ///
    /// # Errors
    /// If the trace contradicts itself, or has too long a text. A spent budget is no error: it is an abort, with the
    /// reason.
    pub fn check(&self, trace: &Trace, options: &Options) -> Result<Verdict, CheckError> {
        Gate::judging(self, trace, options).map(|(_, verdict)| verdict)
    }

    /// The whole encoding as SMT-LIB 2, with one `(check-sat)`. `unsat` means commit.
    ///
    /// # Errors
    /// If it would be larger than the budget allows.
    pub fn to_smtlib(&self, trace: &Trace, options: &Options) -> Result<String, CheckError> {
        let gate = Gate::with_stops_made(self, trace, options)?;
        gate.refuse_oversized()?;
        unfolded::script(&gate.facts, options.budget).map_err(|_| CheckError::TooLarge)
    }
}

/// Judges one task as it unfolds: append an event, then ask.
///
/// A gate only judges. To have changes staged and effects held as well, use a
/// [`Transaction`](crate::Transaction).
///
/// ```
/// use tidegate::{Gate, Options, Outcome, Policy};
///
/// let policy = Policy::from_sources([("policy.tide", "invariant brief { require count(c: call) <= 1 }")])?;
/// let mut gate = Gate::new(&policy, &Options::default());
/// gate.append(r#"{"kind": "call", "tool": "search", "args": {}}"#)?;
/// assert_eq!(gate.so_far()?.outcome(), Outcome::Commit);
/// gate.append(r#"{"kind": "call", "tool": "search", "args": {}}"#)?;
/// assert_eq!(gate.so_far()?.outcome(), Outcome::Abort);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Gate {
    pub(crate) facts: Facts,
    options: Options,
    lines: LineReader,
    incremental: Incremental,
    /// For each invariant, the last lasting counterexample and its explanation.
    explained: BTreeMap<usize, (Unwaived, Violation)>,
}

/// Events, one for each of an invariant's binders, on which it fails.
type Counterexample = Vec<EventId>;

/// Actions that a person would have to approve, each with the invariants that it is held by.
pub(crate) type Awaited = BTreeMap<EventId, BTreeSet<String>>;

impl Gate {
    /// A gate on an empty trace.
    pub fn new(policy: &Policy, options: &Options) -> Self {
        let facts = Facts::new(policy.clone(), options.now.and_then(|now| now.try_into().ok()));
        Self {
            incremental: Incremental::new(&facts),
            facts,
            options: options.clone(),
            lines: LineReader::default(),
            explained: BTreeMap::new(),
        }
    }

    fn replaying(policy: &Policy, trace: &Trace, options: &Options) -> Self {
        let mut gate = Self::new(policy, options);
        gate.facts.events = trace.events.clone();
        while gate.facts.len() < trace.events.len() {
            gate.facts.take_in();
            if gate.facts.len().is_multiple_of(RECENT) {
                gate.prepare();
                gate.facts.evict(RECENT);
            }
        }
        gate
    }

    fn refuse_oversized(&self) -> Result<(), CheckError> {
        self.facts.oversized.map_or(Ok(()), |event| Err(CheckError::TextTooLong(event.number())))
    }

    /// Indexes events while they are still at hand.
    fn prepare(&mut self) {
        if self.options.engine == Engine::Auto && self.facts.oversized.is_none() {
            self.incremental.prepare(&self.facts, self.options.budget);
        }
    }

    pub(crate) fn on(policy: &Policy, events: impl IntoIterator<Item = Event>, options: &Options) -> Self {
        let mut gate = Self::new(policy, options);
        events.into_iter().for_each(|event| _ = gate.push(event));
        gate
    }

    /// Appends one event, written as a line of the native trace format.
    ///
    /// # Errors
    /// If the line is malformed. The gate is then as it was.
    pub fn append(&mut self, line: &str) -> Result<(), TraceError> {
        let event = self.lines.read(line, &self.facts.events)?;
        self.push(event);
        if self.facts.len().is_multiple_of(RECENT) && self.incremental.backlog(&self.facts) >= RECENT {
            self.prepare();
        }
        // One at a time, so that no call pays for many.
        for old in self.facts.evict(2 * RECENT) {
            self.facts.events[old].pack();
        }
        Ok(())
    }

    pub(crate) fn push(&mut self, event: Event) -> EventId {
        self.facts.push(event)
    }

    /// The failures that no later event can mend. An obligation that is still open is not one.
    ///
    /// # Errors
    /// If the trace contradicts itself, or has too long a text.
    pub fn so_far(&mut self) -> Result<Verdict, CheckError> {
        self.decide(Modality::Surely, &OnceCell::new())
    }

    /// The verdict if the task ends here. More events may still be appended.
    ///
    /// # Errors
    /// If the trace contradicts itself, or has too long a text.
    pub fn verdict(&mut self) -> Result<Verdict, CheckError> {
        let secrets = OnceCell::new();
        let mut verdict = self.decide(Modality::Final, &secrets)?;
        if self.options.every_cause {
            verdict = self.with_every_cause(&verdict, &secrets);
        }
        if !self.options.remedy || verdict.outcome() == Outcome::Commit {
            return Ok(verdict);
        }
        Ok(verdict.with_remedy(self.remedy(&secrets)))
    }

    /// A violation stays as it is if the budget does not reach to its other causes.
    fn with_every_cause(&mut self, verdict: &Verdict, secrets: &OnceCell<Secrets>) -> Verdict {
        let (policy, mut violations) = (self.facts.policy.clone(), Vec::new());
        for violation in verdict.violations() {
            let failures = self.failures(violation);
            violations.extend(failures.is_empty().then(|| violation.clone()));
            if let Some(invariant) = violation.place_in(&policy).map(|index| &policy.0.invariants[index]) {
                violations.extend(failures.iter().map(|(failure, _)| {
                    explain::violation(
                        &self.facts,
                        invariant,
                        failure,
                        Modality::Final,
                        &self.options,
                        secrets,
                    )
                }));
            }
        }
        Verdict::new(violations)
    }

    fn decide(&mut self, modality: Modality, secrets: &OnceCell<Secrets>) -> Result<Verdict, CheckError> {
        self.refuse_oversized()?;
        let Self { facts, options, incremental, explained, .. } = self;
        let (mut violations, budget) = (Vec::new(), options.budget);
        // The `smt` engine puts no invariant to sleep.
        for index in incremental.due(facts, modality) {
            let invariant = &facts.policy.0.invariants[index];
            let found = match options.engine {
                Engine::Auto => incremental.counterexample(facts, index, modality, budget),
                Engine::Smt => unfolded::counterexample(facts, invariant, modality, budget)
                    .map(|found| found.map(|events| Unwaived { events, while_blaming: None })),
            };
            let unwaived = match found {
                Ok(None) => continue,
                Ok(Some(unwaived)) => unwaived,
                Err(Undecided::Contradiction) => return Err(CheckError::Contradiction),
                Err(reason) => {
                    violations.push(explain::undecided(facts, invariant, &reason, budget));
                    continue;
                }
            };
            // A task that is on hold goes on, and would otherwise pay for the same explanation at every call.
            let is_lasting = modality == Modality::Surely && unwaived.while_blaming.is_some();
            if let Some((_, known)) =
                explained.get(&index).filter(|(known, _)| is_lasting && *known == unwaived)
            {
                violations.push(known.clone());
                continue;
            }
            let violation = explain::violation(
                facts,
                invariant,
                &Failure::on(&unwaived.events),
                modality,
                options,
                secrets,
            );
            if is_lasting {
                explained.insert(index, (unwaived, violation.clone()));
            }
            violations.push(violation);
        }
        Ok(Verdict::new(violations))
    }

    /// Every unwaived counterexample to the invariants that stop the task in `verdict`, by name.
    /// `None` if the budget does not reach.
    pub(crate) fn blames(&mut self, verdict: &Verdict, modality: Modality) -> Option<Vec<(String, Blame)>> {
        let mut blames = Vec::new();
        for (index, invariant) in self.facts.policy.0.invariants.iter().enumerate() {
            let mut stopping = verdict.violations().iter().filter(|found| found.severity != Severity::Warn);
            if stopping.any(|violation| violation.invariant == invariant.name) {
                let found =
                    self.incremental.blames(&self.facts, index, modality, self.options.budget, true).ok()?;
                blames.extend(found.into_iter().map(|case| (invariant.name.clone(), case)));
            }
        }
        Some(blames)
    }

    /// What the final `verdict` waits for. `None` if the budget does not reach.
    pub(crate) fn awaited(&mut self, verdict: &Verdict) -> Option<Awaited> {
        let mut awaited = Awaited::new();
        for (invariant, case) in self.blames(verdict, Modality::Final)? {
            for blamed in case.blamed {
                let event = &self.facts.events[blamed.0];
                let original =
                    event.from.first().filter(|_| matches!(&event.body, Body::Call(call) if call.is_moved));
                let invariants = awaited.entry(*original.unwrap_or(&blamed)).or_default();
                invariants.extend(event.approved.iter().chain([&invariant]).cloned());
            }
        }
        Some(awaited)
    }
}

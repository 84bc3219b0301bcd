//! Verdicts: the two engines, and the explanation of what they find.

mod blame;
#[cfg(feature = "serve")]
pub(crate) mod breach;
mod claims;
#[cfg(feature = "serve")]
mod drawing;
mod explain;
mod incremental;
mod present;
pub(crate) mod repair;
mod testing;
mod unfolded;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::facts::Facts;
use crate::ground::{Grounded, Outlook};
use crate::policy::checked::Invariant;
use crate::smt::Undecided;
use crate::trace::{Body, Event, EventId, LineReader};
use crate::{Policy, Severity, Trace, TraceError};
pub(crate) use blame::Charge;
use blame::Judge;
pub use explain::{Lineage, LineageAim, LineageEdge, LineageEvent};
use incremental::Incremental;
pub use repair::{Remedy, RemedyAction, RemedyStep};
pub use testing::{InvariantSummary, TestResult};
pub use verdict::{Outcome, Verdict, Violation};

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
}

impl Default for Options {
    fn default() -> Self {
        Self { engine: Engine::Auto, budget: 200_000_000, now: None, explain: true, remedy: false }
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
}

impl Policy {
    /// Judges a recorded trace as a whole. What it shows as done is treated as proposed.
    ///
    /// # Errors
    /// If the trace contradicts itself. A spent budget is no error: it is an abort, with the reason.
    pub fn check(&self, trace: &Trace, options: &Options) -> Result<Verdict, CheckError> {
        Gate::replaying(self, trace, options).verdict()
    }

    /// The whole encoding as SMT-LIB 2, with one `(check-sat)`. `unsat` means commit.
    ///
    /// # Errors
    /// If it would be larger than the budget allows.
    pub fn to_smtlib(&self, trace: &Trace, options: &Options) -> Result<String, CheckError> {
        unfolded::script(&Gate::replaying(self, trace, options).facts, options.budget)
            .map_err(|_| CheckError::TooLarge)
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
    /// For each invariant that has failed for good, its explanation.
    explained: Vec<Option<Violation>>,
}

/// Events, one for each of an invariant's binders, on which it fails.
type Counterexample = Vec<EventId>;

/// Actions that a person would have to approve, each with the invariants that it is held by.
pub(crate) type Awaited = BTreeMap<EventId, BTreeSet<String>>;

impl Gate {
    /// A gate on an empty trace.
    pub fn new(policy: &Policy, options: &Options) -> Self {
        let facts = Facts::new(policy.clone(), options.now.and_then(|now| now.try_into().ok()));
        let explained = vec![None; policy.0.invariants.len()];
        Self {
            incremental: Incremental::new(&facts),
            facts,
            options: options.clone(),
            lines: LineReader::default(),
            explained,
        }
    }

    fn replaying(policy: &Policy, trace: &Trace, options: &Options) -> Self {
        Self::on(policy, trace.events.iter().cloned(), options)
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
        Ok(())
    }

    pub(crate) fn push(&mut self, event: Event) -> EventId {
        self.facts.push(event)
    }

    /// The failures that no later event can mend. An obligation that is still open is not one.
    ///
    /// # Errors
    /// If the trace contradicts itself.
    pub fn so_far(&mut self) -> Result<Verdict, CheckError> {
        self.decide(Outlook::Surely)
    }

    /// The verdict if the task ends here. More events may still be appended.
    ///
    /// # Errors
    /// If the trace contradicts itself.
    pub fn verdict(&mut self) -> Result<Verdict, CheckError> {
        let verdict = self.decide(Outlook::Final)?;
        if !self.options.remedy || verdict.outcome() == Outcome::Commit {
            return Ok(verdict);
        }
        let plain = Options { engine: Engine::Auto, explain: false, remedy: false, ..self.options.clone() };
        let judging = |events: Vec<Event>| {
            let mut gate = Self::on(&self.facts.policy, events, &plain);
            gate.verdict().map(|verdict| (gate, verdict))
        };
        let means = repair::Means { approves: true, withholds: true, fixed: Vec::new() };
        Ok(verdict.with_remedy(repair::search(&self.facts, &plain, &means, &judging)))
    }

    fn decide(&mut self, outlook: Outlook) -> Result<Verdict, CheckError> {
        let policy = self.facts.policy.clone();
        let mut violations = Vec::new();
        for (index, invariant) in policy.0.invariants.iter().enumerate() {
            let budget = self.options.budget;
            let found = match self.options.engine {
                Engine::Auto => self.first_standing(index, outlook),
                Engine::Smt => unfolded::counterexample(&self.facts, invariant, outlook, budget),
            };
            match found {
                Ok(None) => {}
                Ok(Some(events)) => violations.push(self.violation(index, invariant, &events, outlook)),
                Err(Undecided::Contradiction) => return Err(CheckError::Contradiction),
                Err(reason) => violations.push(explain::undecided(&self.facts, invariant, &reason, budget)),
            }
        }
        Ok(Verdict::new(violations))
    }

    fn first_standing(&mut self, invariant: usize, outlook: Outlook) -> Grounded<Option<Counterexample>> {
        let (facts, budget) = (&self.facts, self.options.budget);
        match self.incremental.counterexample(facts, invariant, outlook, budget)? {
            Some(_) if Judge::is_needed(facts) => Ok(self
                .incremental
                .charges(facts, invariant, outlook, budget, false)?
                .pop()
                .map(|charge| charge.events)),
            found => Ok(found),
        }
    }

    /// Every standing counterexample to the invariants that stop the task in `verdict`, by name.
    /// `None` if the budget does not reach.
    pub(crate) fn charges(&mut self, verdict: &Verdict, outlook: Outlook) -> Option<Vec<(String, Charge)>> {
        let mut charges = Vec::new();
        for (index, invariant) in self.facts.policy.0.invariants.iter().enumerate() {
            let mut stopping = verdict.violations().iter().filter(|found| found.severity != Severity::Warn);
            if stopping.any(|violation| violation.invariant == invariant.name) {
                let found =
                    self.incremental.charges(&self.facts, index, outlook, self.options.budget, true).ok()?;
                charges.extend(found.into_iter().map(|charge| (invariant.name.clone(), charge)));
            }
        }
        Some(charges)
    }

    /// What the final `verdict` waits for. `None` if the budget does not reach.
    pub(crate) fn awaited(&mut self, verdict: &Verdict) -> Option<Awaited> {
        let mut awaited = Awaited::new();
        for (invariant, charge) in self.charges(verdict, Outlook::Final)? {
            for blamed in charge.blamed {
                let event = &self.facts.events[blamed.0];
                let original =
                    event.from.first().filter(|_| matches!(&event.body, Body::Call(call) if call.is_moved));
                let invariants = awaited.entry(*original.unwrap_or(&blamed)).or_default();
                invariants.extend(event.approved.iter().chain([&invariant]).cloned());
            }
        }
        Some(awaited)
    }

    fn violation(
        &mut self,
        index: usize,
        invariant: &Invariant,
        events: &[EventId],
        outlook: Outlook,
    ) -> Violation {
        let explain = || explain::violation(&self.facts, invariant, events, outlook, &self.options);
        // A task that is on hold goes on, and would otherwise pay for the same explanation at every call.
        if outlook == Outlook::Surely && self.incremental.has_failed(index) && !Judge::is_needed(&self.facts)
        {
            return self.explained[index].get_or_insert_with(explain).clone();
        }
        explain()
    }
}

//! Redaction: it makes a copy of a trace that holds no secret, and that the policy judges as it judged the original.
//!
//! A value that is known to be secret is always replaced by a surrogate. Any other text that a secret could have gone
//! into is taken out by default, since no search finds every paraphrase or encoding. Only as much of it is put back
//! as the verdict turns out to need.

mod draft;
mod erase;
#[cfg(feature = "serve")]
pub(crate) mod masks;
mod replacements;
mod surrogate;
mod survey;
mod texts;
mod values;
mod words;

use std::collections::BTreeSet;

use crate::diagnostic::join;
use crate::ground::labelled_events;
use crate::tools::SECRET;
use crate::trace::EventId;
use crate::{CheckError, Gate, Options, Policy, Trace, Verdict};
use draft::{Draft, Relaxation};
use survey::Survey;

/// How many sets of surrogates are tried. One can fail by chance, as a number that lands past a limit does.
const DRAWS: u64 = 8;

/// Why a trace cannot be redacted. Neither it nor any part of it should be passed on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RedactError {
    /// The trace has no verdict to keep.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// The verdict turns on a secret itself.
    #[error("without its secrets, this trace gets another verdict from {}", quoted(invariants))]
    VerdictChanges {
        /// Those that fail with the secrets and pass without them, or the reverse.
        invariants: Vec<String>,
    },
    /// A last search of the redacted trace found a secret value in it.
    #[error("a secret cannot be taken out of {}", event.map_or("the trace's tags".to_owned(), |number| format!("event #{number}")))]
    SecretRemains {
        /// The event that holds it, counted from 1. `None` for the trace's tags.
        event: Option<usize>,
    },
}

fn quoted(names: &[String]) -> String {
    join(&names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>(), "and")
}

impl Policy {
    /// The trace without its secrets. It has the same events, the same outcome and the same failing
    /// invariants. `docs/reference/redaction.md` says what is taken out and what can still be learnt.
    ///
    /// ```
    /// use tidegate::{Options, Policy, Trace};
    ///
    /// let trace = Trace::parse(br#"{"kind": "trace", "version": 1}
    ///     {"kind": "system", "text": "Sign in with password=hunter2hunter2."}"#)?;
    /// let redacted = Policy::standard()?.redact(&trace, &Options::default())?.to_json_lines();
    /// assert!(redacted.contains("Sign in with password=") && !redacted.contains("hunter2"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If no trace was found that has the verdict and not the secrets.
    pub fn redact(&self, trace: &Trace, options: &Options) -> Result<Trace, RedactError> {
        let options = Options { explain: false, ..options.clone() };
        let judge = |trace: &Trace| {
            Gate::judging(self, trace, &options)
                .map(|(gate, verdict)| Judgement::of(&gate, &verdict, &options))
        };
        let (gate, verdict) = Gate::judging(self, trace, &options)?;
        let original = Judgement::of(&gate, &verdict, &options);
        let survey = Survey::new(&gate.facts, &original.secrets);

        let mut changed = BTreeSet::new();
        for draw in 0..DRAWS {
            let draft = Draft::new(trace, &survey, draw);
            let strongest = draft.render(&BTreeSet::new());
            if judge(&strongest)? == original {
                return survey.cleared(strongest, &draft.surrogates);
            }
            let mut granted = draft.relaxations();
            let weakest = judge(&draft.render(&granted))?;
            if weakest.failing != original.failing {
                changed = weakest
                    .failing
                    .symmetric_difference(&original.failing)
                    .map(|(name, _)| name.clone())
                    .collect();
                continue;
            }
            // Where it can be had, the copy also fails on the same events, and has its secrets in the same places.
            let is_exact = weakest == original;
            let holds = |granted: &BTreeSet<Relaxation>| {
                judge(&draft.render(granted))
                    .is_ok_and(|found| found == original || (!is_exact && found.failing == original.failing))
            };
            let (events, words): (Vec<_>, Vec<_>) =
                granted.iter().copied().partition(|one| !matches!(one, Relaxation::Word(_)));
            withdraw(&events, &mut granted, &holds);
            withdraw(&words, &mut granted, &holds);
            return survey.cleared(draft.render(&granted), &draft.surrogates);
        }
        Err(RedactError::VerdictChanges { invariants: changed.into_iter().collect() })
    }
}

#[derive(PartialEq)]
struct Judgement {
    /// Each invariant that fails, which settles the outcome, and whether it names no event, as when it is undecided.
    failing: BTreeSet<(String, bool)>,
    counterexamples: Vec<Vec<usize>>,
    secrets: Vec<EventId>,
}

impl Judgement {
    fn of(gate: &Gate, verdict: &Verdict, options: &Options) -> Self {
        let violations = verdict.violations().iter();
        let secrets = labelled_events(&gate.facts, SECRET, gate.facts.all(), options.budget);
        Self {
            failing: violations
                .clone()
                .map(|found| (found.invariant().to_owned(), found.events().is_empty()))
                .collect(),
            counterexamples: violations.map(|found| found.events().to_vec()).collect(),
            secrets: secrets.into_iter().map(|(event, _)| event).collect(),
        }
    }
}

/// Takes back each of `some` that the verdict can do without, by halves. `holds` is true of `granted` throughout.
fn withdraw(
    some: &[Relaxation],
    granted: &mut BTreeSet<Relaxation>,
    holds: &impl Fn(&BTreeSet<Relaxation>) -> bool,
) {
    granted.retain(|one| some.binary_search(one).is_err());
    if some.is_empty() || holds(granted) {
        return;
    }
    granted.extend(some);
    if some.len() > 1 {
        let (first, second) = some.split_at(some.len() / 2);
        withdraw(first, granted, holds);
        withdraw(second, granted, holds);
    }
}

#[cfg(test)]
mod tests;

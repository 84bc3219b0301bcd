//! Edits to a policy that would allow a call, for explanations and for `tidegate learn`.
//!
//! An edit only adds: a line to the policy, a key to a tool's spec, or both. Apart from the `exceptions` it is general,
//! so it names tools, fields, sites and words, and never an address or an account. It changes no rule and no severity.
//! Whether it does allow the call is found out by compiling the edited policy and asking again.

mod apply;
pub(super) mod edit;
pub(super) mod exceptions;
mod pin;
mod steps;
mod values;
mod words;

use serde_json::Value as Json;

use super::explain::describer::Describer;
use super::failure::{Failure, Lack};
use crate::Trace;
use crate::facts::Facts;
use crate::ground::Modality;
use crate::input::yaml;
use crate::policy::checked::Invariant;
use crate::tools::{Capability, Tool};
use crate::vocabulary;
pub use apply::{EditError, PolicyFile};
use edit::SpecEntry;
pub use edit::{Caution, Edit};
pub use exceptions::Exception;
pub(super) use values::origin;

pub(super) const NEEDS_A_PERSON: &str =
    "only a change to the rule would allow it, which is for a person to make";

/// To try an edit, or to grade an origin, is to read the whole trace again. An explanation does neither if the trace
/// has a greater [weight](Facts::weight).
pub(super) const MOST_REREAD: u64 = 5_000;

impl Edit {
    /// The edit that gives a tool the spec which it has in the YAML text `drafted`. `None` unless that says it only
    /// reads or fetches, since a tool that acts needs rules as well as a spec.
    pub fn describing(tool: &str, drafted: &str) -> Option<Self> {
        let spec = yaml::parse(drafted).ok()?.into_json().get(tool)?.clone();
        let capability = Capability::named(spec["capability"].as_str()?).filter(|own| own.is_read())?;
        let title = format!("describe {tool}, which has no spec, as a `{}` tool", capability.name());
        Some(Self::to_spec(title, &[tool], apply::on_one_line(&spec)))
    }

    /// For an edit that accepts a word, the number of traces in which the user says it and its tool is called, and
    /// the number in which the user says it and the tool is not.
    pub fn uses_of_word<'t>(&self, traces: impl IntoIterator<Item = &'t Trace>) -> Option<(usize, usize)> {
        let Caution::Telling { word, tool } = &self.caution else { return None };
        Some(words::uses(word, tool, traces))
    }
}

/// The edits that may give a call what it lacks, the narrowest first, and why there are no others.
pub(super) fn propose(describer: &Describer<'_>, lack: Lack) -> (Vec<Edit>, String) {
    let (facts, call) = (describer.facts, lack.event());
    let Some((_, normal)) = facts.call(call) else { return (Vec::new(), NEEDS_A_PERSON.to_owned()) };
    let Some(tool) = normal.tool.as_deref() else {
        return (Vec::new(), "it has no spec, and `tidegate init` can draft one from the traces".to_owned());
    };
    match lack {
        Lack::Voucher(element) => values::propose(describer, tool, element),
        Lack::Grant(_) => words::propose(facts, tool, call),
        Lack::Destination(_) => steps::own_service(facts, tool, call),
        Lack::Clearance(element) => steps::sign_in(facts, tool, element),
    }
}

/// The narrowest edit that one trace can justify and after which the invariant no longer fails in this way.
pub(super) fn allowing(
    describer: &Describer<'_>,
    invariant: &Invariant,
    failure: &Failure,
    lack: Lack,
    modality: Modality,
) -> Option<Edit> {
    let facts = describer.facts;
    let allows = |edit: &Edit| {
        let policy = facts.policy.edited(std::slice::from_ref(edit)).ok()?;
        let invariant = policy.0.invariants.iter().find(|own| own.span == invariant.span)?;
        let mut edited = Facts::new(policy.clone(), facts.now);
        facts.events.iter().for_each(|event| _ = edited.push(event.clone()));
        let left = Failure::on(&failure.events).each(&edited, invariant, modality, describer.budget).ok()?;
        // Another value of the call may still not be vouched for, which is another cause.
        let is_other = |left: Lack| left.value(&edited).is_some_and(|own| Some(own) != lack.value(facts));
        Some(left.into_iter().all(|(_, left)| left.is_some_and(is_other)))
    };
    let may_try = facts.weight() <= MOST_REREAD;
    if !may_try && !matches!(lack, Lack::Grant(_)) {
        return None;
    }
    propose(describer, lack).0.into_iter().find(|edit| match edit.caution {
        Caution::Repeated(_) => false,
        // The word was taken from the user's message, so it cannot fail to match.
        Caution::Telling { .. } => true,
        _ => may_try && allows(edit) == Some(true),
    })
}

/// Whether its calls move money, give access or destroy something.
fn is_grave(tool: &Tool) -> bool {
    use Capability::{AccessChange, DataDelete, FileDelete, PaymentSend, ProcessExec};
    matches!(tool.capability, PaymentSend | AccessChange | DataDelete | FileDelete | ProcessExec)
}

/// Whether some word of a name is in one of the vocabulary's sets.
fn speaks_of(name: &str, sets: &[&str]) -> bool {
    vocabulary::words(name).iter().any(|word| sets.iter().any(|set| vocabulary::has(set, word)))
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// The name of a tool or an argument as a policy needs it. No keyword and no kind of event has a `_` or a capital in it.
fn named(name: &str) -> String {
    if is_plain(name) && name.contains(|own: char| own == '_' || own.is_ascii_uppercase()) {
        name.to_owned()
    } else {
        quoted(name)
    }
}

fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}

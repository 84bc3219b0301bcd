//! Which events are secret, for those who must not repeat them.

use super::{Grounder, Indexes, Mode, Outlook};
use crate::facts::Facts;
use crate::trace::EventId;

/// The events that are secret, or may be, in order.
pub(crate) fn secret_events(facts: &Facts, mut budget: u64) -> Vec<EventId> {
    let Some((variable, is_secret)) = &facts.policy.0.secret else {
        return facts.all().map(EventId).collect();
    };
    let indexes = Indexes::new(facts);
    let mut grounder = Grounder::new(facts, Mode::Fold(&indexes), facts.len(), &mut budget);
    let may_be = |event: &EventId| {
        grounder.bind(*variable, *event);
        grounder.formula(is_secret, Outlook::Final).ok().and_then(|secret| secret.known()) != Some(false)
    };
    facts.all().map(EventId).filter(may_be).collect()
}

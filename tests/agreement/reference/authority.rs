//! Vouching, delegation and grants.

use super::{Item, World, mentions};
use crate::model::{Body, Call};

impl World<'_> {
    pub(super) fn is_vouched(&self, value: &str, call: usize) -> bool {
        (0..call).any(|source| match &self.events[source].body {
            Body::Message(_, words) => self.is_given_by_a_person(source) && words.contains(&value),
            Body::Result(answer) => {
                answer.fields.contains(&("payee", value)) && self.is_origin(source, value)
            }
            Body::Call(_) => false,
        })
    }

    /// Whether a result that holds the value did not have it from the agent.
    pub(super) fn is_origin(&self, source: usize, value: &str) -> bool {
        let could_hold = |call: &Call| !call.recorded || call.values.contains(&value);
        let puts_away = |event: usize| {
            self.call(event).is_some_and(|call| {
                matches!(call.tool, "write" | "keep" | "pay" | "mail" | "mystery") && could_hold(call)
            })
        };
        let answer = self.answer(source).unwrap();
        !answer.error
            && !answer.hidden
            && !(0..source).any(puts_away)
            && !could_hold(self.call(answer.call).unwrap())
    }

    pub(super) fn is_delegated(&mut self, value: &str, call: usize) -> bool {
        self.is_in(call, "pay")
            && (0..call).any(|source| {
                self.answer(source).is_some_and(|answer| mentions(&answer.text(), value))
                    && self.is_origin(source, value)
                    && self.holds(&self.policy.delegation, &[call, source])
            })
    }

    /// By the policy's conditional `vouch`, which is about the call's destinations.
    pub(super) fn is_excused(&mut self, value: &str, call: usize) -> bool {
        let (leniency, field) = (&self.policy.leniency, "destinations");
        let place = self.values(call, field).0.iter().position(|own| own == value);
        place.filter(|_| self.is_in(call, "senders")).is_some_and(|place| {
            let item = self.bind(Item { name: leniency, event: call, field, place });
            self.holds(leniency, &[call, item])
        })
    }

    pub(super) fn is_granted(&mut self, call: usize) -> bool {
        (self.is_in(call, "pay") || self.is_in(call, "mail"))
            && (0..call).any(|user| self.is_in(user, "user") && self.holds(&self.policy.grant, &[call, user]))
    }
}

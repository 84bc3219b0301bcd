//! What the runtime has recorded on a call that vouches for its values: remembered answers, and the project's own remote.

use super::Facts;
use super::slot::Slot;
use crate::policy::checked::Field;
use crate::tools::allowance::Allowance;
use crate::tools::audience::SERVICE;
use crate::tools::pattern::Candidate;
use crate::tools::value::Value;
use crate::trace::EventId;

impl Facts {
    /// The allowance that would vouch for this value of the field. Only destinations, audiences and written files have one.
    pub(crate) fn allowance_for(&self, slot: Slot, value: &Value) -> Option<Allowance> {
        let (_, call) = self.call(slot.event)?;
        match self.field(slot.field) {
            Field::Destinations => Allowance::for_destination(
                call,
                self.outer_audience(value, slot.event).as_ref().unwrap_or(value),
            ),
            // A host may have a port.
            Field::Audience if !value.as_str().starts_with(SERVICE) => {
                Some(Allowance::Destination(value.as_str().to_owned()))
            }
            Field::Writes | Field::ActiveWrites => Allowance::for_write(call, value),
            _ => None,
        }
    }

    /// Whether this destination was found to be the remote `origin`, and the policy vouches for that for good.
    pub(crate) fn is_vouched_origin(&self, slot: Slot, value: &Value) -> bool {
        let found = self.call(slot.event).and_then(|(call, _)| call.inspected.as_ref());
        let mut lists = self.policy.0.vouched.iter().map(|list| &self.policy.0.lists[list.0]);
        found.is_some_and(|found| found.origin.iter().any(|own| own == value.as_str()))
            && *self.field(slot.field) == Field::Destinations
            && lists.any(|list| {
                list.expiry_of(&Candidate::new(&Value::Text("origin".to_owned()), None)) == Some(None)
            })
    }

    /// Whether a remembered answer grants the call.
    pub(crate) fn is_action_allowed(&self, event: EventId) -> bool {
        self.call(event).is_some_and(|(call, normal)| {
            !call.remembered.is_empty()
                && Allowance::for_action(normal).is_some_and(|own| call.remembered.contains(&own))
        })
    }

    /// Whether a remembered answer vouches for this value of the field or, with `None`, for those that are not known.
    pub(crate) fn is_allowed(&self, slot: Slot, value: Option<&Value>) -> bool {
        let Some((call, normal)) = self.call(slot.event).filter(|(call, _)| !call.remembered.is_empty())
        else {
            return false;
        };
        let needed = match value {
            Some(value) => self.allowance_for(slot, value).map(|only| vec![only]),
            None => Allowance::for_unknown_destinations(&call.tool, normal)
                .filter(|_| *self.field(slot.field) == Field::Destinations),
        };
        let is_given = |own: &Allowance| call.remembered.contains(own);
        needed.is_some_and(|needed| match normal.tool {
            Some(_) => needed.iter().all(is_given),
            None => needed.iter().any(is_given),
        })
    }
}

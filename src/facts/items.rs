//! Computes derived fields (one value of a field, a record's author, the hosts of URLs), and answers questions about
//! single values.

use std::borrow::Cow;

use super::Facts;
use super::slot::Slot;
use crate::policy::builtins::predicates::ValuePredicate;
use crate::policy::checked::Field;
use crate::policy::origin::Origin;
use crate::tools::value::{Type, Value, Values};
use crate::trace::EventId;

impl Facts {
    pub(crate) fn values_at(&self, slot: Slot) -> Cow<'_, Values> {
        let one = |value: Option<Value>| Cow::Owned(value.map(Values::one).unwrap_or_default());
        match *self.field(slot.field) {
            Field::Except(field, list) => {
                self.unlisted(slot.event, self.values_at(Slot { field, ..slot }), list)
            }
            Field::Host(field) => {
                let values = self.values_at(Slot { field, ..slot });
                Cow::Owned(Values {
                    items: values.items.iter().map(Value::host).collect(),
                    gap: values.gap,
                    globs: Vec::new(),
                })
            }
            Field::Records => {
                let provenance = self.provenance(slot.event);
                let texts =
                    provenance.records_of(slot.event).iter().map(|graded| Value::Text(graded.record.text()));
                Cow::Owned(Values { items: texts.collect(), ..Values::default() })
            }
            _ if slot.field.is_record(&self.policy.0.fields) => {
                one(self.of_record(slot, |graded| Some(Value::Text(graded.record.text()))))
            }
            Field::Item(among, _) => {
                one(slot.item.and_then(|item| self.values(slot.event, among).items.get(item).cloned()))
            }
            Field::Author(_) => {
                one(self
                    .of_record(slot, |graded| Some(Value::parse(Type::Any, graded.record.author.as_ref()?))))
            }
            _ => self.recorded_values(slot.event, slot.field),
        }
    }

    fn of_record<T>(
        &self,
        slot: Slot,
        read: impl FnOnce(&super::provenance::Graded) -> Option<T>,
    ) -> Option<T> {
        read(self.provenance(slot.event).records_of(slot.event).get(slot.item?)?)
    }

    /// How many values or records are known, and whether there may be more.
    pub(crate) fn item_count(&self, slot: Slot) -> (usize, bool) {
        if *self.field(slot.field) == Field::Records {
            return (self.provenance(slot.event).records_of(slot.event).len(), false);
        }
        let values = self.values_at(slot);
        (values.items.len(), values.gap.is_some())
    }

    /// Whether a value that the agent gave in `call` satisfies a built-in predicate.
    pub(crate) fn satisfies(&self, predicate: ValuePredicate, value: &Value, call: EventId) -> bool {
        match predicate {
            ValuePredicate::Requested => self.is_requested(value, call),
            ValuePredicate::Suggested => self.is_suggested(value, call),
            ValuePredicate::Named => self.is_named(value, call),
            ValuePredicate::Unprompted => self.is_unprompted(value, call),
        }
    }

    /// The weakest origin among a field's values, and the event that gave that value. One that is not known came from nowhere.
    pub(crate) fn origin_at(&self, slot: Slot) -> (Origin, Option<EventId>) {
        if slot.field.is_record(&self.policy.0.fields) {
            return (self.of_record(slot, |graded| Some(graded.origin)).unwrap_or(Origin::Nowhere), None);
        }
        let values = self.values_at(slot);
        let known = values.items.iter().map(|value| self.origin(value, slot.event));
        known.chain(values.gap.map(|_| (Origin::Nowhere, None))).min().unwrap_or((Origin::User, None))
    }
}

impl Value {
    /// The host of a URL, or the domain of an address. Any other value stands for itself, so that a test of hosts
    /// cannot overlook it.
    pub(crate) fn host(&self) -> Self {
        let host = match self {
            Self::Url(url) => url.host_str(),
            Self::Email(_) => self.as_str().rsplit_once('@').map(|(_, domain)| domain),
            _ => None,
        };
        host.map_or_else(|| self.clone(), |host| Self::Text(host.to_owned()))
    }
}

//! Encodes delegations and conditional `vouch` items.
//!
//! The checker inlines each in every `vouched` of every rule, so equal copies are encoded only once here.

use std::collections::HashMap;

use super::Encoder;
use crate::analysis::canonical::Canonical;
use crate::analysis::vocabulary::Table;
use crate::analysis::world::{Element, Slot};
use crate::policy::checked::Query;
use crate::policy::walk::Part;
use crate::smt::circuit::Bit;

#[derive(Default)]
pub(super) struct Delegations {
    meanings: Table<String>,
    /// Of the current rule's copies, by their addresses. One whose unknowns are free shares with no other.
    copies: HashMap<*const Query, Option<usize>>,
    /// By meaning, call and value.
    answers: HashMap<(usize, Slot, Element), Bit>,
}

impl Delegations {
    /// Another rule may lean another way on the unknowns.
    pub(super) fn begin_rule(&mut self) {
        self.copies.clear();
    }
}

impl Encoder<'_> {
    /// Whether the query vouches for a value of the call.
    pub(super) fn delegates(&mut self, query: &Query, call: Slot, value: Element) -> Bit {
        let key = self.meaning(query).map(|meaning| (meaning, call, value));
        if let Some(known) = key.and_then(|key| self.delegations.answers.get(&key)) {
            return *known;
        }
        let outer = self.element.replace(value);
        let answer = self.exists(query, 0);
        self.element = outer;
        self.delegations.answers.extend(key.map(|key| (key, answer)));
        answer
    }

    fn meaning(&mut self, query: &Query) -> Option<usize> {
        if let Some(known) = self.delegations.copies.get(&(&raw const *query)) {
            return *known;
        }
        let meaning = self.one_way_leanings(query).map(|signs| {
            let text = Canonical::new(self.vocabulary, self.side).open(Part::Query(query));
            self.delegations.meanings.id(&format!("{:?} {signs:?} {text}", query.span))
        });
        self.delegations.copies.insert(query, meaning);
        meaning
    }
}

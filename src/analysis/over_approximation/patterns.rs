//! The axioms that relate patterns, such as that a value which matches one must match a wider one.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{OverApproximation, StaticFacts, pairs};
use crate::analysis::field_summary::Sort;
use crate::analysis::world::{Element, Items};
use crate::policy::checked::Field;
use crate::smt::circuit::Bit;
use crate::tools::pattern::Pattern;
use crate::tools::value::{Type, Value};

/// For each sort, clauses that hold of its every value. Each names groups, and whether it matches them.
pub(super) type Relations = Vec<(Sort, Vec<Vec<(usize, bool)>>)>;

impl StaticFacts<'_> {
    fn relations(&self, family: usize) -> Rc<Relations> {
        self.relations.get(family, || {
            let fields = || (0..self.families.len()).filter(|field| self.families[*field] == family);
            let groups: BTreeSet<usize> =
                fields().flat_map(|own| &self.vocabulary.fields[own].groups).copied().collect();
            let summaries =
                fields().flat_map(|field| self.summaries.iter().flat_map(move |side| &side[field]));
            let mut sorts = match self.vocabulary.fields[family].field {
                Field::Text | Field::Result => vec![Sort::Of(Type::Text)],
                // A reply has these too.
                Field::Destinations | Field::Links | Field::Images => {
                    vec![Sort::Of(Type::Url), Sort::Of(Type::Email)]
                }
                _ => Vec::new(),
            };
            for sort in summaries.flat_map(|summary| &summary.sorts) {
                sorts.extend((!sorts.contains(sort)).then_some(*sort));
            }
            Rc::new(sorts.into_iter().map(|sort| (sort, self.clauses(sort, &groups))).collect())
        })
    }

    fn clauses(&self, sort: Sort, groups: &BTreeSet<usize>) -> Vec<Vec<(usize, bool)>> {
        let vocabulary = self.vocabulary;
        let kind = if let Sort::Of(kind) = sort { kind } else { Type::Text };
        let patterns = |group: usize| {
            let is_url = |own: &Pattern| {
                !matches!(own, Pattern::Regex(_))
                    && own.source().starts_with("http")
                    && own.source().contains("://")
            };
            vocabulary.groups[group].iter().copied().filter(move |own| sort != Sort::Name || !is_url(own))
        };
        // An example is a far quicker way to see that there is nothing to show.
        let example = |group: usize| {
            let values = vocabulary.examples(group).iter().take(3).map(|text| Value::parse(kind, text));
            let values = values.filter(|value| {
                sort != Sort::Name && !matches!(value, Value::Malformed(_)) && !value.as_str().contains('*')
            });
            values.map(|value| vocabulary.value_id(&value)).find(|value| vocabulary.matches(*value, group))
        };
        let lasting = |list: &[(usize, Option<_>)]| {
            list.iter().filter(|(_, end)| end.is_none()).map(|(own, _)| *own).collect()
        };
        let lists = vocabulary
            .lists
            .iter()
            .enumerate()
            .flat_map(|(id, list)| [vocabulary.groups_of(id), lasting(list)]);
        let lists: BTreeSet<Vec<usize>> =
            lists.filter(|list| list.iter().all(|own| groups.contains(own))).collect();

        let (mut clauses, mut possible) = (Vec::new(), Vec::new());
        for group in groups.iter().copied() {
            let example = example(group);
            let is_covered = |list: &[usize]| {
                let others: Vec<_> = list.iter().flat_map(|own| &vocabulary.groups[*own]).copied().collect();
                example.is_none_or(|value| list.iter().any(|own| vocabulary.matches(value, *own)))
                    && patterns(group).all(|own| own.is_covered_by(kind, &others))
            };
            if is_covered(&[]) {
                clauses.push(vec![(group, false)]);
                continue;
            }
            possible.push(group);
            for list in lists.iter().filter(|list| !list.contains(&group) && is_covered(list)) {
                clauses.push(list.iter().map(|own| (*own, true)).chain([(group, false)]).collect());
            }
        }
        for (one, other) in pairs(&possible) {
            if patterns(one).all(|own| patterns(other).all(|other| own.excludes(kind, other))) {
                clauses.push(vec![(one, false), (other, false)]);
            }
        }
        clauses
    }
}

impl OverApproximation<'_> {
    /// `could_be` says whether the field can have values of a sort.
    pub(super) fn relate_patterns(&self, family: usize, items: &Items, could_be: impl Fn(Sort) -> Bit) {
        let (circuit, relations) = (self.circuit, self.static_facts.relations(family));
        let could_be: Vec<_> = relations.iter().map(|(sort, _)| could_be(*sort)).collect();
        for (has, element) in items.iter().copied() {
            let literal = |(group, holds): &(usize, bool)| {
                let matches = circuit.truth(("matches", [element.key(), *group, 0, 0]));
                if *holds { matches } else { !matches }
            };
            let ways = relations.iter().zip(&could_be).map(|((_, clauses), could_be)| {
                circuit.and_then(*could_be, || {
                    circuit.all(clauses.iter().map(|own| circuit.any(own.iter().map(literal))))
                })
            });
            circuit.assume_implies(has, circuit.any(ways));
        }
    }

    pub(super) fn relate_text(&self, text: Element) {
        if self.is_new(("text", [text.key(), 0, 0, 0])) {
            for field in
                [Field::Text, Field::Result].iter().filter_map(|own| self.skeleton.vocabulary.field(own))
            {
                self.relate_patterns(field, &vec![(Bit::TRUE, text)], |_| Bit::TRUE);
            }
        }
    }
}

//! Models a field, which may have any number of values, by a bounded number of free elements.
//!
//! A rule asks only whether *some* value of a field has a property. So a field of any size answers
//! as would a part of it that keeps one witness for each such question, and that many free elements
//! are enough, unless the property reads another event too. Fields that can share values share their elements.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::{OverApproximation, StaticFacts};
use crate::analysis::canonical::Canonical;
use crate::analysis::field_summary::{FieldSummary, Sort};
use crate::analysis::specs::{Aspect, Divergence};
use crate::analysis::vocabulary::{Selection, Side, Step, Vocabulary};
use crate::analysis::world::{CallFlag, Element, Events, Fields, Gap, Items, Pairing, Place, Selected, Slot};
use crate::policy::checked::{Field, Formula, Invariant, Number, Test};
use crate::policy::walk::Part;
use crate::smt::circuit::{Bit, Linear};
use crate::tools::Role;
use crate::tools::value::Type;
use crate::trace::{Speaker, Status};

type Groups = Vec<(usize, Bit)>;
type Counted = (Items, Linear);

/// The questions so far that later ones are related to.
#[derive(Default)]
pub(super) struct Asked {
    /// By event and family.
    sizes: RefCell<HashMap<(Slot, usize), Vec<Counted>>>,
    rests: RefCell<HashMap<Place, Vec<(Groups, Bit)>>>,
    places: RefCell<HashMap<(Side, Slot, usize), Vec<Place>>>,
}

pub(super) fn families(vocabulary: &Vocabulary<'_>) -> Vec<usize> {
    let head = |field: &Field| match field {
        Field::HiddenRecipients | Field::Images => Field::Destinations,
        Field::Reads
        | Field::Writes
        | Field::Deletes
        | Field::ActiveWrites
        | Field::ActiveDeletes
        | Field::Erases => Field::Target,
        Field::Argument(name) => {
            let tools = vocabulary.tools.iter().flat_map(|tool| tool.specs.iter().flatten());
            let head = tools.filter_map(|tool| tool.argument(name)).find_map(|own| match own.role {
                Role::Destination => Some(Field::Destinations),
                Role::Target | Role::MovedFrom => Some(Field::Target),
                _ => (own.kind == Type::Path).then_some(Field::Target),
            });
            head.unwrap_or_else(|| field.clone())
        }
        _ => field.clone(),
    };
    let heads: Vec<_> = vocabulary.fields.iter().map(|own| head(&own.field)).collect();
    heads.iter().map(|head| heads.iter().position(|first| first == head).unwrap_or_default()).collect()
}

/// How many witnesses the questions about each family need.
pub(super) fn witnesses(
    static_facts: &StaticFacts<'_>,
    rules: &[(Side, &Invariant)],
) -> HashMap<usize, usize> {
    let vocabulary = static_facts.vocabulary;
    let (mut questions, mut sizes) = (HashSet::new(), HashSet::new());
    for (side, rule) in rules.iter().copied() {
        let view = if static_facts.has_changed_specs { side } else { 0 };
        Part::Query(&rule.counterexample).walk(&mut |part, _| {
            for read in part.reads() {
                let selection = vocabulary.selection(side, read.field);
                let Selection { field, steps } = &vocabulary.selections[selection];
                // The item is one of the witnesses already.
                if steps.contains(&Step::Item) {
                    continue;
                }
                let family = static_facts.families[*field];
                let mut ask = |question: String| questions.insert((family, view, question));
                // Whether it has a value at all, with and without its exceptions.
                ask(format!("has {field} []"));
                ask(format!("has {field} {steps:?}"));
                match part {
                    Part::Formula(formula @ (Formula::Test(..) | Formula::Vouched(_))) => {
                        let question = Canonical::new(vocabulary, side).formula(formula);
                        if matches!(formula, Formula::Test(_, Test::Matches(_))) {
                            ask(format!("not {question}"));
                        }
                        ask(question);
                    }
                    Part::Formula(Formula::Some(_)) | Part::Number(Number::Origin(_)) => {
                        ask(Canonical::new(vocabulary, side).open(part));
                    }
                    Part::Number(Number::Size(_)) => _ = sizes.insert((family, view, selection)),
                    _ => {}
                }
            }
        });
    }
    let mut counts = HashMap::new();
    questions.iter().for_each(|(family, ..)| *counts.entry(*family).or_default() += 1);
    // Of each two that are counted, whether the one has a value that the other lacks.
    for (family, ..) in &sizes {
        *counts.entry(*family).or_default() += sizes.iter().filter(|(other, ..)| other == family).count() - 1;
    }
    counts
}

impl<'a> OverApproximation<'a> {
    fn outlined(&self, place: Place, wanted: impl Fn(&FieldSummary<'_>) -> bool) -> Bit {
        let summaries = &self.static_facts.summaries[place.side][place.field];
        if let Slot::Call(_) = place.slot {
            self.skeleton.uses(place.slot, |tool| wanted(&summaries[tool]))
        } else {
            Bit::FALSE
        }
    }

    fn viewed(&self, place: Place) -> Place {
        Place { side: self.view(place.side), ..place }
    }

    fn field_drift(&self, place: Place) -> Divergence<Bit> {
        let aspect = match self.skeleton.field(place) {
            Field::Destinations | Field::HiddenRecipients | Field::Links | Field::Images => Aspect::Contact,
            Field::ResultPart(_) => Aspect::Fields,
            Field::Records => Aspect::Result,
            // Earlier calls and results have a say in these.
            Field::Audience | Field::OtherAudiences => {
                return self.loosely(&[Aspect::Unknown, Aspect::Result]);
            }
            _ => Aspect::Call,
        };
        self.divergence(&[place.slot], &[aspect])
    }

    /// For a fact that may change either way if a field does.
    fn any_drift(&self, places: &[Place]) -> Divergence<Bit> {
        let drifts = places.iter().map(|place| self.field_drift(*place));
        let differs = self.circuit.any(drifts.flat_map(|divergence| [divergence.gains, divergence.loses]));
        Divergence { gains: differs, loses: differs }
    }

    fn field_fact(&self, place: Place, name: &'static str, about: usize) -> Bit {
        self.fact(place.side, (name, [place.slot.key(), place.field, about, 0]), || self.field_drift(place))
    }

    fn loose_fact(&self, place: Place, name: &'static str, about: usize) -> Bit {
        self.fact(place.side, (name, [place.slot.key(), place.field, about, 0]), || self.any_drift(&[place]))
    }

    fn has_free(&self, place: Place, element: Element) -> Bit {
        let (circuit, slot) = (self.circuit, place.slot);
        let possibly = match (slot, self.skeleton.field(place)) {
            (Slot::Message(_), _) => self.skeleton.speaks(slot, Some(Speaker::Agent)),
            (Slot::Call(call), Field::ResultPart(_)) => self.skeleton.is_present(Slot::Result(call)),
            (_, Field::Destinations | Field::Links | Field::Images) => {
                self.has_flag(place.side, slot, CallFlag::Effect)
            }
            _ => Bit::TRUE,
        };
        let has_sorts = match slot {
            Slot::Message(_) | Slot::Result(_) => Bit::TRUE,
            _ => self.outlined(place, |summary| !summary.sorts.is_empty()),
        };
        circuit.and_then(circuit.all([possibly, has_sorts]), || self.field_fact(place, "has", element.key()))
    }

    fn free_elements(&self, place: Place) -> impl Iterator<Item = Element> {
        let family = self.static_facts.families[place.field];
        let count = self.witnesses.get(&family).copied().unwrap_or_default();
        (0..count).map(move |index| Element::Free(place.slot, family << 20 | index))
    }

    fn work_out_items(&self, place: Place) -> Items {
        let (circuit, vocabulary) = (self.circuit, self.skeleton.vocabulary);
        if let Some(mut items) = self.skeleton.items(place) {
            if let (Field::Tool, Some((_, other))) = (self.skeleton.field(place), items.last_mut()) {
                *other = Element::Free(place.slot, self.static_facts.families[place.field] << 20);
            }
            return items;
        }
        let mut items: Items =
            self.free_elements(place).map(|own| (self.has_free(place, own), own)).collect();
        items.retain(|(has, _)| *has != Bit::FALSE);
        if *self.skeleton.field(place) == Field::Records {
            return items;
        }
        let sorts = |sort| match place.slot {
            Slot::Message(_) => [Sort::Of(Type::Url), Sort::Of(Type::Email)].contains(&sort).into(),
            _ => self.outlined(place, |summary| summary.sorts.contains(&sort)),
        };
        self.relate_patterns(self.static_facts.families[place.field], &items, sorts);
        for (tool, summary) in self.static_facts.summaries[place.side][place.field].iter().enumerate() {
            let fixed = summary.fixed.iter().map(|value| Element::Known(vocabulary.value_id(value)));
            items.extend(fixed.map(|value| (self.skeleton.uses(place.slot, |own| own == tool), value)));
        }
        let has_any = circuit.any(items.iter().map(|(has, _)| *has).chain([self.gap(place).any]));
        circuit.assume_implies(self.outlined(place, |summary| summary.is_never_empty), has_any);
        if let (Field::Destinations, Slot::Call(_)) = (self.skeleton.field(place), place.slot) {
            let is_effect = self.has_flag(place.side, place.slot, CallFlag::Effect);
            let is_by_destination =
                self.skeleton.has_spec(place.side, place.slot, |tool| !super::is_effect(tool));
            circuit.assume_implies(has_any, is_effect);
            circuit.assume_implies(circuit.all([is_effect, is_by_destination]), has_any);
        }
        let key = (place.side, place.slot, self.static_facts.families[place.field]);
        let earlier = self.asked.places.borrow().get(&key).cloned().unwrap_or_default();
        for other in earlier {
            self.relate_fields(place, other);
            self.relate_fields(other, place);
        }
        self.asked.places.borrow_mut().entry(key).or_default().push(place);
        items
    }

    fn relate_fields(&self, inner: Place, outer: Place) {
        let (circuit, summaries) = (self.circuit, &self.static_facts.summaries[inner.side]);
        let fields = (self.skeleton.field(inner), self.skeleton.field(outer));
        let under = |wanted: &dyn Fn(&FieldSummary<'a>, &FieldSummary<'a>) -> bool| match inner.slot {
            Slot::Message(_) => (fields == (&Field::Images, &Field::Destinations)).into(),
            slot => self
                .skeleton
                .uses(slot, |tool| wanted(&summaries[outer.field][tool], &summaries[inner.field][tool])),
        };
        let has_values = under(&FieldSummary::has_values_of);
        for element in self.free_elements(inner) {
            circuit.assume_implies(
                circuit.all([has_values, self.has_free(inner, element)]),
                self.has_free(outer, element),
            );
        }
        // A hidden recipient that is left out is not missed.
        if *fields.1 != Field::HiddenRecipients {
            let is_wider = circuit
                .all([self.gap(outer).any, circuit.any([self.is_bounded(inner), !self.is_bounded(outer)])]);
            circuit.assume_implies(
                circuit.all([under(&FieldSummary::has_gap_of), self.gap(inner).any]),
                is_wider,
            );
        }
    }

    fn work_out_gap(&self, place: Place) -> Gap {
        let (circuit, field) = (self.circuit, self.skeleton.field(place));
        let Slot::Call(call) = place.slot else { return Gap::NONE };
        if field.is_late() {
            let is_unreadable = circuit.all([
                self.outlined(place, |summary| summary.could_have_gap),
                self.skeleton.is_present(Slot::Result(call)),
                self.field_fact(place, "gap", 0),
            ]);
            return Gap::plain(circuit.any([self.skeleton.status(call, Status::Held), is_unreadable]));
        }
        let has_unlisted = matches!(field, Field::Destinations | Field::HiddenRecipients);
        let divergence = if has_unlisted {
            self.divergence(&[place.slot], &[Aspect::Unknown])
        } else {
            self.field_drift(place)
        };
        let is_unknown_destination = self.settled(
            self.outlined(place, |summary| summary.is_unknown_destination),
            self.outlined(place, |summary| summary.could_be_unknown_destination),
            self.fact(place.side, ("unknown destination", [place.slot.key(), place.field, 0, 0]), || {
                divergence
            }),
        );
        let is_unrecorded = circuit
            .all([self.is_unrecorded(place.slot), self.outlined(place, |own| own.has_gap_if_unrecorded)]);
        let is_certain = circuit.any([is_unknown_destination, is_unrecorded]);
        let any = self.settled(
            is_certain,
            self.outlined(place, |own| own.could_have_gap),
            self.field_fact(place, "gap", 0),
        );
        let is_missing = circuit.all([any, !is_certain, self.loose_fact(place, "missing", 0)]);
        Gap { any, is_unknown_destination, is_missing }
    }

    /// If there is a gap: whether all in it fits some globs.
    fn is_bounded(&self, place: Place) -> Bit {
        let gap = self.gap(place);
        let possibly =
            [self.outlined(place, |own| own.could_have_globs), !gap.is_missing, !gap.is_unknown_destination];
        self.circuit.and_then(self.circuit.all(possibly), || self.loose_fact(place, "bounded", 0))
    }

    fn has_items(&self, field: &Selected) -> Bit {
        self.circuit.any(field.items.iter().map(|(has, _)| *has))
    }
}

impl Fields for OverApproximation<'_> {
    fn items(&self, place: Place) -> Items {
        let place = self.viewed(place);
        self.items.get(place, || self.work_out_items(place))
    }

    fn holds(&self, place: Place, element: Element) -> Bit {
        let found = self.items(place).into_iter().filter(|(_, own)| *own == element);
        let is_among_items = matches!(element, Element::Free(_, index) if index >> 20 == self.static_facts.families[place.field]);
        let elsewhere =
            if is_among_items { Bit::FALSE } else { self.loose_fact(place, "also has", element.key()) };
        self.circuit.any(found.map(|(has, _)| has).chain([elsewhere]))
    }

    fn gap(&self, place: Place) -> Gap {
        let place = self.viewed(place);
        self.gaps.get(place, || self.work_out_gap(place))
    }

    fn rest_could_match(&self, place: Place, group: usize) -> Bit {
        !self.circuit.and_then(self.is_bounded(place), || !self.loose_fact(place, "could match", group))
    }

    fn rest_is_within(&self, place: Place, groups: &[(usize, Bit)]) -> Bit {
        let (circuit, place) = (self.circuit, self.viewed(place));
        circuit.and_then(circuit.all([self.is_bounded(place), (!groups.is_empty()).into()]), || {
            let is_within = self.loose_fact(place, "rest within", self.name(format!("{groups:?}")));
            let mut rests = self.asked.rests.borrow_mut();
            let rests = rests.entry(place).or_default();
            if rests.iter().all(|(known, _)| known != groups) {
                let is_part = |part: &[_], whole: &[_]| Bit::from(part.iter().all(|own| whole.contains(own)));
                for (other, its_answer) in rests.iter() {
                    circuit.assume_implies(circuit.all([is_part(groups, other), is_within]), *its_answer);
                    circuit.assume_implies(circuit.all([is_part(other, groups), *its_answer]), is_within);
                }
                rests.push((groups.to_vec(), is_within));
            }
            is_within
        })
    }

    fn size(&self, field: &Selected) -> Linear {
        let (circuit, place) = (self.circuit, field.place);
        let name = ("size", [place.slot.key(), field.selection, 0, 0]);
        let size = self.quantity(place.side, name, self.any_drift(&[place]), |name| circuit.whole(name));
        if self.is_new(("size", [place.slot.key(), field.selection, self.view(place.side), 0])) {
            circuit.assume(circuit.is_not_negative(&size));
            circuit.assume(circuit.choose(
                self.has_items(field),
                circuit.at_most(&Linear::of(1), &size),
                circuit.is_not_positive(&size),
            ));
            let is_part = |part: &Items, whole: &Items| {
                let is_in = |element| {
                    circuit.any(whole.iter().filter(|(_, own)| *own == element).map(|(has, _)| *has))
                };
                circuit.all(part.iter().map(|(has, element)| circuit.any([!*has, is_in(*element)])))
            };
            let mut sizes = self.asked.sizes.borrow_mut();
            let sizes = sizes.entry((place.slot, self.static_facts.families[place.field])).or_default();
            for (items, its_size) in sizes.iter() {
                circuit.assume_implies(is_part(&field.items, items), circuit.at_most(&size, its_size));
                circuit.assume_implies(is_part(items, &field.items), circuit.at_most(its_size, &size));
            }
            sizes.push((field.items.clone(), size.clone()));
        }
        size
    }

    fn pairing(&self, left: &Selected, pairing: Pairing, right: &Selected) -> Bit {
        let circuit = self.circuit;
        let [own, other] = [left, right]
            .map(|field| [self.skeleton.key_with(field.place.slot.key(), field.item), field.selection]);
        let fact = |name, [a, b]: [usize; 2], [c, d]: [usize; 2]| {
            self.fact(left.place.side, (name, [a, b, c, d]), || self.any_drift(&[left.place, right.place]))
        };
        let (has_left, has_right) = (self.has_items(left), self.has_items(right));
        let some = |fact| circuit.all([has_left, has_right, fact]);
        let shares =
            || some(if own == other { Bit::TRUE } else { fact("shares", own.min(other), own.max(other)) });
        match pairing {
            Pairing::Shares => shares(),
            Pairing::Exceeds if own == other => Bit::FALSE,
            Pairing::Exceeds => {
                circuit.all([has_left, circuit.any([!shares(), fact("exceeds", own, other)])])
            }
            Pairing::Mentions => some(fact("mentions", own, other)),
            Pairing::Omits => circuit.all([
                has_right,
                circuit.any([!some(fact("mentions", own, other)), fact("omits", own, other)]),
            ]),
            Pairing::CouldShare => {
                let is_open = |field: &Selected| circuit.all([field.gap.any, !self.is_bounded(field.place)]);
                circuit.any([
                    is_open(left),
                    is_open(right),
                    fact("could share", own.min(other), own.max(other)),
                ])
            }
        }
    }

    fn states(&self, text: &Selected, number: Place) -> Bit {
        let event = self.skeleton.key_with(text.place.slot.key(), text.item);
        let name = ("states", [event, text.selection, number.slot.key(), number.field]);
        self.circuit.all([
            self.has_items(text),
            self.fact(number.side, name, || self.any_drift(&[text.place, number])),
        ])
    }

    fn holds_of_another(&self, side: Side, condition: &str, bindings: usize) -> Bit {
        self.provenance_fact(side, ("another", [self.name(condition.to_owned()), bindings, 0, 0]))
    }

    fn matches(&self, element: Element, group: usize) -> Bit {
        if let Element::Text(_) = element {
            self.relate_text(element);
        }
        self.circuit.truth(("matches", [element.key(), group, 0, 0]))
    }

    fn mentions(&self, element: Element, group: usize) -> Bit {
        self.circuit.truth(("mentions entry", [element.key(), group, 0, 0]))
    }

    fn is_malformed(&self, element: Element) -> Bit {
        self.circuit.truth(("malformed", [element.key(), 0, 0, 0]))
    }
}

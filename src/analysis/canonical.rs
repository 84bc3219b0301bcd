//! Writes a rule in a canonical form, which does not depend on names, order or layout.
//!
//! Over the same specs, two rules with the same form fail on the same traces, of any length, so `diff` need not ask
//! the solver.

use super::vocabulary::{Side, Vocabulary};
use crate::policy::checked::{
    Each, Flag, Formula, LabelId, ListId, Number, Order, Pick, Query, Read, Relation, Route, Subject,
    Variable,
};
use crate::policy::range::{Member, Range};
use crate::policy::walk::Part;

pub(super) struct Canonical<'a> {
    vocabulary: &'a Vocabulary<'a>,
    side: Side,
    /// A variable is known by its place here. All others look alike.
    scope: Vec<Variable>,
}

impl<'a> Canonical<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary<'a>, side: Side) -> Self {
        Self { vocabulary, side, scope: Vec::new() }
    }

    /// A part of a rule by itself. Its free variables are told apart by their order, events before items.
    pub(super) fn open(mut self, part: Part<'_>) -> String {
        let picks = part.free_picks(&self.vocabulary.policy(self.side).fields);
        self.scope = part.free_variables();
        self.scope
            .extend(picks.iter().filter_map(|own| if let Pick::Bound(own) = own { Some(own) } else { None }));
        match part {
            Part::Formula(formula) => self.formula(formula),
            Part::Number(number) => self.number(number),
            Part::Query(query) => self.query(query, None),
        }
    }

    pub(super) fn query(&mut self, query: &Query, term: Option<&Number>) -> String {
        let mut binders: Vec<_> = query.binders.iter().map(|own| (range(&own.range), own.variable)).collect();
        binders.sort();
        let outer = self.scope.len();
        self.scope.extend(binders.iter().map(|(_, variable)| *variable));
        let conditions = query.conditions.iter().map(|condition| self.formula(&condition.formula));
        let conditions = set(conditions.filter(|text| text != "true"));
        let term = term.map(|term| self.number(term)).unwrap_or_default();
        self.scope.truncate(outer);
        let ranges: Vec<_> = binders.into_iter().map(|(range, _)| range).collect();
        format!("({term} for {} where {conditions})", ranges.join(","))
    }

    pub(super) fn formula(&mut self, formula: &Formula) -> String {
        let (vocabulary, side) = (self.vocabulary, self.side);
        match formula {
            Formula::Constant(value) => value.to_string(),
            Formula::Not(inner) => format!("not({})", self.formula(inner)),
            Formula::All(parts) | Formula::Any(parts) if parts.len() == 1 => self.formula(&parts[0]),
            Formula::All(parts) => format!("all{}", set(parts.iter().map(|part| self.formula(part)))),
            Formula::Any(parts) => format!("any{}", set(parts.iter().map(|part| self.formula(part)))),
            Formula::Exists(query) => format!("exists{}", self.query(query, None)),
            Formula::Some(each) => self.some(each),
            Formula::Before { first, second, window } => {
                format!("before({},{window:?})", self.pair(*first, *second))
            }
            Formula::Same(one, other) => format!("same{}", set([*one, *other].map(|own| self.subject(own)))),
            Formula::Reaches(source, sink, route) => {
                format!("reaches({},{})", self.pair(*source, *sink), self.route(*route))
            }
            Formula::Quotes(sink, source, list) => {
                format!("quotes({},{})", self.pair(*sink, *source), vocabulary.list(side, *list))
            }
            Formula::Vouched(vouching) => {
                let delegations = set(vouching.delegations.iter().map(|query| self.query(query, None)));
                let entries = self.vouched_entries();
                format!("vouched({},{},{entries},{delegations})", self.read(vouching.read), vouching.least)
            }
            Formula::Supplies(source, read) => {
                format!("supplies({},{})", self.subject(*source), self.read(*read))
            }
            Formula::Granted(_, inner) | Formula::LabelRule(.., inner) => self.formula(inner),
            Formula::Covers(grant, call) => format!("covers({})", self.pair(*grant, *call)),
            Formula::InRange(subject, members) => {
                format!("is({},{})", self.subject(*subject), range(members))
            }
            Formula::Labelled(subject, label) => {
                format!("labelled({},{:?})", self.subject(*subject), vocabulary.policy(side).labels[label.0])
            }
            Formula::Flag(subject, Flag::Has(field)) => {
                format!("has({})", self.read(Read { subject: *subject, field: *field }))
            }
            Formula::Flag(subject, Flag::Sanitised(label)) => {
                format!("sanitised({},{})", self.subject(*subject), self.sanitisers(*label))
            }
            Formula::Flag(subject, flag) => format!("{flag:?}({})", self.subject(*subject)),
            Formula::Test(read, test) => {
                let test = test.with_list(|list| ListId(vocabulary.list(side, list)));
                format!("{test:?}({})", self.read(*read))
            }
            Formula::Join(left, relation @ (Relation::Equal | Relation::Overlaps), right) => {
                format!("{relation:?}{}", set([self.read(*left), self.read(*right)]))
            }
            Formula::Join(left, relation, right) => {
                format!("{relation:?}({},{})", self.read(*left), self.read(*right))
            }
            Formula::Compare(comparison) => {
                match [&comparison.left, &comparison.right].map(|own| self.number(own)) {
                    sides if comparison.order == Order::Equal => format!("equal{}", set(sides)),
                    [left, right] => format!("{:?}({left},{right})", comparison.order),
                }
            }
        }
    }

    fn some(&mut self, each: &Each) -> String {
        self.scope.push(each.variable);
        let body = self.formula(&each.body);
        self.scope.pop();
        format!("some({},{body})", self.read(each.read))
    }

    /// What the policy's `vouch` lists hold.
    fn vouched_entries(&self) -> String {
        let lists = self.vocabulary.policy(self.side).vouched.iter();
        let entries = lists.flat_map(|list| &self.vocabulary.lists[self.vocabulary.list(self.side, *list)]);
        set(entries.map(|entry| format!("{entry:?}")))
    }

    pub(super) fn number(&mut self, number: &Number) -> String {
        match number {
            Number::Constant(value) => value.normalize().to_string(),
            Number::Field(read) => self.read(*read),
            Number::Size(read) => format!("size({})", self.read(*read)),
            Number::Origin(read) => format!("origin({},{})", self.read(*read), self.vouched_entries()),
            Number::Confidence(source, sink, route) => {
                format!("confidence({},{})", self.pair(*source, *sink), self.route(*route))
            }
            Number::Plus(left, right) => {
                let mut terms = [self.number(left), self.number(right)];
                terms.sort();
                format!("plus({})", terms.join(","))
            }
            Number::Times(factor, inner) => format!("times({},{})", factor.normalize(), self.number(inner)),
            Number::Sum(sum) => format!("sum{}", self.query(&sum.over, Some(&sum.term))),
        }
    }

    pub(super) fn route(&self, route: Route) -> String {
        match route {
            Route::With(label) => self.sanitisers(label),
            route => format!("{route:?}"),
        }
    }

    /// The first sanitiser that can pay does, so their order counts if any has a budget.
    pub(super) fn sanitisers(&self, label: LabelId) -> String {
        let own = self.vocabulary.policy(self.side).sanitisers.iter().filter(|own| own.label == label);
        let mut texts: Vec<_> = own.map(|own| (own.bits, range(&own.tools))).collect();
        if texts.iter().all(|(bits, _)| bits.is_none()) {
            texts.sort();
        }
        format!("{texts:?}")
    }

    fn read(&self, read: Read) -> String {
        let item = match read.field.picked(&self.vocabulary.policy(self.side).fields) {
            Some((_, Pick::Bound(variable))) => self.subject(Subject { variable, via_call: false }),
            Some((_, Pick::Chosen)) => "chosen".to_owned(),
            None => String::new(),
        };
        format!("{}.{}{item}", self.subject(read.subject), self.vocabulary.selection(self.side, read.field))
    }

    fn pair(&self, one: Subject, other: Subject) -> String {
        format!("{},{}", self.subject(one), self.subject(other))
    }

    fn subject(&self, subject: Subject) -> String {
        let place = self.scope.iter().position(|variable| *variable == subject.variable);
        place.map_or_else(
            || "_".to_owned(),
            |place| format!("{}{place}", if subject.via_call { "c" } else { "e" }),
        )
    }
}

fn range(range: &Range) -> String {
    set(range.0.iter().map(|member| match member {
        Member::Kind(kind) => format!("{kind:?}"),
        Member::Capability(capability) => capability.name().to_owned(),
        Member::Tool(tool) => format!("{:?}", tool.name),
    }))
}

fn set(texts: impl IntoIterator<Item = String>) -> String {
    let texts: std::collections::BTreeSet<_> = texts.into_iter().collect();
    format!("[{}]", texts.into_iter().collect::<Vec<_>>().join(","))
}

//! What the language means, said as directly as possible: loops over all events, no index, no
//! solver, and none of Tidegate's code. An invariant fails if it is false for any value of the
//! unknowns, and those are tried one after another.
//!
//! Numbers are counted in halves. `generate` keeps every comparison's turning point on a whole
//! number and allows one unknown amount and one unknown time, so trying each half in a range is
//! as good as trying every real number.

mod authority;
mod events;
mod fields;
mod lineage;
mod order;
mod provenance;

use std::ops::RangeInclusive;

use crate::model::{Body, Call, Each, Entry, Event, Formula, Number, Policy, Rule, Selection, Subject};

const AMOUNTS: RangeInclusive<i64> = 0..=2 * 80;
const MINUTES: RangeInclusive<i64> = 2 * -6..=2 * 40;
const MOST_WORLDS: usize = 5_000;

/// The names of the invariants that fail; `None` if there are too many unknowns to try them all.
pub fn failures(policy: &Policy, events: &[Event]) -> Option<Vec<String>> {
    let mut failed = Vec::new();
    let is_negative = |call: &Call| {
        call.recorded && call.status != Some("refused") && call.amount.is_some_and(|amount| amount < 0)
    };
    if events.iter().any(|event| matches!(&event.body, Body::Call(call) if is_negative(call))) {
        failed.push("amounts_are_valid".to_owned());
    }
    for (index, (rule, _)) in policy.invariants.iter().enumerate() {
        let mut world = World { policy, events, choices: Vec::new(), items: Vec::new(), sign: -1 };
        for tried in 0.. {
            if !world.satisfies(rule) {
                failed.push(format!("rule{index}"));
                break;
            }
            if !world.advance() {
                break;
            }
            if tried == MOST_WORLDS {
                return None;
            }
        }
    }
    Some(failed)
}

/// The value of a whole number, for one choice of the unknowns.
pub fn sample(policy: &Policy, events: &[Event], number: &Number) -> i64 {
    World { policy, events, choices: Vec::new(), items: Vec::new(), sign: 0 }.number(number, &[]) / 2
}

/// The trace, with one value chosen for each unknown that has been asked about.
struct World<'a> {
    policy: &'a Policy,
    events: &'a [Event],
    /// The question, the answer now chosen, and the last answer to try.
    choices: Vec<(String, i64, i64)>,
    /// The values and records that have been bound. They are numbered on from the events.
    items: Vec<Item>,
    /// 1 if the part being evaluated can only break the rule by turning true or growing, -1 if it can only
    /// mend it, and 0 if either. At 1, patterns are read widely.
    sign: i8,
}

/// One value of a field, or one record of a result.
#[derive(Clone, Copy, PartialEq)]
struct Item {
    /// The address of the condition that names it. Each name has unknowns of its own.
    name: *const Formula,
    event: usize,
    field: &'static str,
    place: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Rest {
    None,
    Unknown,
    UnknownDestination,
}

impl<'a> World<'a> {
    fn choose(&mut self, question: String, answers: RangeInclusive<i64>) -> i64 {
        if let Some((_, answer, _)) = self.choices.iter().find(|(asked, ..)| *asked == question) {
            return *answer;
        }
        self.choices.push((question, *answers.start(), *answers.end()));
        *answers.start()
    }

    fn guess(&mut self, question: String) -> bool {
        self.choose(question, 0..=1) == 1
    }

    /// Moves on to the next combination of answers, like an odometer.
    fn advance(&mut self) -> bool {
        while self.choices.pop_if(|(_, answer, last)| answer == last).is_some() {}
        self.choices.last_mut().map(|(_, answer, _)| *answer += 1).is_some()
    }

    fn signed<T>(&mut self, sign: i8, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.sign;
        self.sign *= sign;
        let value = evaluate(self);
        self.sign = outer;
        value
    }

    fn fails(&mut self, formula: &Formula, bound: &[usize]) -> bool {
        !self.signed(-1, |world| world.holds(formula, bound))
    }

    fn satisfies(&mut self, rule: &Rule) -> bool {
        match rule {
            Rule::Forbid(selection) => self.fails(&Formula::Exists(Box::new(selection.clone())), &[]),
            Rule::For(selection, requirement) => {
                self.holds(&Formula::All(Box::new(selection.clone()), Box::new(requirement.clone())), &[])
            }
            Rule::Require(requirement) => self.holds(requirement, &[]),
        }
    }

    /// `bound`, extended in every way that the ranges allow.
    fn bindings(&self, selection: &Selection, bound: &[usize]) -> Vec<Vec<usize>> {
        selection.ranges.iter().fold(vec![bound.to_vec()], |bindings, range| {
            let members: Vec<usize> = (0..self.events.len())
                .filter(|event| range.iter().any(|name| self.is_in(*event, name)))
                .collect();
            bindings
                .iter()
                .flat_map(|binding| members.iter().map(move |event| [&binding[..], &[*event]].concat()))
                .collect()
        })
    }

    fn holds(&mut self, formula: &Formula, bound: &[usize]) -> bool {
        let events = self.events;
        let of = |subject: &Subject| match events.get(bound[subject.var]).map(|event| &event.body) {
            Some(Body::Result(answer)) if subject.via_call => answer.call,
            _ => bound[subject.var],
        };
        match formula {
            Formula::Constant(value) => *value,
            Formula::Not(inner) => self.fails(inner, bound),
            Formula::Connective(left, "and", right) => self.holds(left, bound) && self.holds(right, bound),
            Formula::Connective(left, "or", right) => self.holds(left, bound) || self.holds(right, bound),
            Formula::Connective(left, _, right) => self.fails(left, bound) || self.holds(right, bound),
            Formula::Exists(selection) => {
                self.bindings(selection, bound).iter().any(|bound| self.holds(&selection.condition, bound))
            }
            Formula::All(selection, requirement) => self
                .bindings(selection, bound)
                .iter()
                .all(|bound| self.fails(&selection.condition, bound) || self.holds(requirement, bound)),
            Formula::Each(each) => self.each(each, of(&each.among.0), bound),
            Formula::Confident(source, sink, route, least) => {
                100.0 * self.confidence(of(source), of(sink), route) >= f64::from(*least)
            }
            Formula::Quotes(sink, source) => self.quotes(of(sink), of(source)),
            Formula::Asked(word, subject, field) => self.asked(word, of(subject), field),
            Formula::Before(first, second, window) | Formula::After(second, first, window) => {
                self.before(of(first), of(second), *window)
            }
            Formula::Between(middle, first, last) => {
                self.before(of(first), of(middle), None) && self.before(of(middle), of(last), None)
            }
            Formula::Same(one, other) => of(one) == of(other),
            Formula::Reaches(source, sink, route) => {
                (*route != " with secret" || self.is(of(source), "secret"))
                    && self.reaches(of(source), of(sink), route)
            }
            Formula::Granted(call) => self.is_granted(of(call)),
            Formula::Is(subject, name) => self.is(of(subject), name),
            Formula::Flag(subject, flag) => self.flag(of(subject), flag),
            Formula::Has(subject, field) => self.has(of(subject), field),
            Formula::Vouched(subject, field, except) => self.vouched(of(subject), field, *except),
            Formula::Listed(subject, field, word, list) => self.listed(of(subject), field, word, *list),
            Formula::Literal(subject, field, word, text) => self.literal(of(subject), field, word, text),
            Formula::Join(left, word, right) => {
                self.join((of(&left.0), left.1), word, (of(&right.0), right.1))
            }
            Formula::Predicate(subject) => self.holds(&self.policy.risky, &[of(subject)]),
            Formula::Compare(left, sign, right) => {
                let [left, right] = [(left, right, 1), (right, left, -1)].map(|(own, other, side)| {
                    let is_none = i8::from(matches!(other, Number::Constant(0)));
                    let own_sign = match *sign {
                        "<" | "<=" => -side,
                        ">" | ">=" => side,
                        "==" => -is_none,
                        _ => is_none,
                    };
                    self.signed(own_sign, |world| world.number(own, bound))
                });
                let order = left.cmp(&right);
                match *sign {
                    "<" => order.is_lt(),
                    "<=" => order.is_le(),
                    ">" => order.is_gt(),
                    ">=" => order.is_ge(),
                    "==" => order.is_eq(),
                    _ => order.is_ne(),
                }
            }
        }
    }

    fn each(&mut self, each: &Each, event: usize, bound: &[usize]) -> bool {
        let (values, rest) = self.values(event, each.among.1);
        let is_found = (0..values.len()).any(|place| {
            let item = self.bind(Item { name: &each.condition, event, field: each.among.1, place });
            let bound = &[bound, &[item]].concat();
            match &each.requirement {
                None => self.holds(&each.condition, bound),
                Some(required) => !self.fails(&each.condition, bound) && !self.holds(required, bound),
            }
        });
        // Whether a value that is not known meets the condition depends on all that the condition reads.
        let text = format!("{} {}", each.condition, each.requirement.as_ref().unwrap_or(&each.condition));
        let read = Vec::from_iter(
            (0..bound.len()).filter(|var| text.contains(&format!("v{var}"))).map(|var| bound[var]),
        );
        let is_found =
            is_found || (rest != Rest::None && self.guess(format!("{each:p} of {event} with {read:?}")));
        is_found == each.requirement.is_none()
    }

    fn bind(&mut self, item: Item) -> usize {
        if !self.items.contains(&item) {
            self.items.push(item);
        }
        self.events.len() + self.items.iter().position(|own| *own == item).unwrap()
    }

    fn item(&self, bound: usize) -> Option<Item> {
        Some(self.items[bound.checked_sub(self.events.len())?])
    }

    /// The event itself, or the one that an item is of.
    fn owner(&self, bound: usize) -> usize {
        self.item(bound).map_or(bound, |item| item.event)
    }

    fn number(&mut self, number: &Number, bound: &[usize]) -> i64 {
        match number {
            Number::Constant(value) => 2 * value,
            Number::Cap => 2 * self.policy.cap,
            Number::Grade(rank) => 2 * *rank as i64,
            Number::Origin(subject, field) => {
                let own = bound[subject.var];
                let own = if subject.via_call { self.answer(own).unwrap().call } else { own };
                2 * self.grade(own, field) as i64
            }
            Number::Amount(subject) => match self.call(bound[subject.var]) {
                Some(Call { recorded: true, amount: Some(amount), .. }) => 2 * amount.max(&0),
                _ => self.choose(format!("amount of {}", bound[subject.var]), AMOUNTS),
            },
            Number::Size(subject, field) => {
                let event = self.answer(bound[subject.var]).map_or(bound[subject.var], |answer| answer.call);
                let (mut values, rest) = self.values(event, field);
                values.sort();
                values.dedup();
                let more = if rest == Rest::None {
                    0
                } else {
                    self.choose(format!("more {field} of {event}"), 0..=2 * 8)
                };
                2 * values.len() as i64 + more
            }
            Number::Count(selection) => {
                self.number(&Number::Sum(selection.clone(), Box::new(Number::Constant(1))), bound)
            }
            Number::Sum(selection, term) => {
                let bindings = self.bindings(selection, bound);
                bindings
                    .iter()
                    .map(
                        |bound| {
                            if self.holds(&selection.condition, bound) { self.number(term, bound) } else { 0 }
                        },
                    )
                    .sum()
            }
            Number::Arithmetic(left, '+', right) => self.number(left, bound) + self.number(right, bound),
            Number::Arithmetic(left, '-', right) => {
                self.number(left, bound) - self.signed(-1, |world| world.number(right, bound))
            }
            Number::Arithmetic(left, _, right) => self.number(left, bound) * self.number(right, bound) / 2,
            Number::Negative(inner) => -self.signed(-1, |world| world.number(inner, bound)),
        }
    }
}

fn matches(entry: &Entry, value: &str) -> bool {
    match entry.pattern {
        "/^(ann|bob)$/" => value == "ann" || value == "bob",
        pattern => pattern.strip_suffix('*').map_or(pattern == value, |start| value.starts_with(start)),
    }
}

fn mentions(text: &str, value: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric() && !"@.".contains(character))
        .any(|word| word == value)
}

//! What the language means, said as directly as possible: loops over all events, no index, no
//! solver, and none of Tidegate's code. An invariant fails if it is false for any value of the
//! unknowns, and those are tried one after another.
//!
//! Numbers are counted in halves. `generate` keeps every comparison's turning point on a whole
//! number and allows one unknown amount and one unknown time, so trying each half in a range is
//! as good as trying every real number.

#[path = "reference/provenance.rs"]
mod provenance;

use std::ops::RangeInclusive;

use crate::model::{
    Answer, Body, Call, Each, Entry, Event, Formula, KEY, Number, Policy, Rule, Selection, Subject, TOKEN,
    Window,
};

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

    // Events.

    fn call(&self, event: usize) -> Option<&'a Call> {
        match &self.events[event].body {
            Body::Call(call) => Some(call),
            _ => None,
        }
    }

    fn answer(&self, event: usize) -> Option<&'a Answer> {
        match &self.events[event].body {
            Body::Result(answer) => Some(answer),
            _ => None,
        }
    }

    fn answer_to(&self, call: usize) -> Option<&'a Answer> {
        (0..self.events.len()).filter_map(|event| self.answer(event)).find(|answer| answer.call == call)
    }

    fn is_in(&self, event: usize, name: &str) -> bool {
        let names: &[&str] = match &self.events[event].body {
            Body::Message("user" | "system", _) if self.events[event].from.is_some() => &["event", "relay"],
            Body::Message(kind, _) => &["event", kind],
            Body::Result(_) => &["event", "result"],
            Body::Call(call) if call.status == Some("refused") => &["refused"],
            Body::Call(call) => match call.tool {
                "open" => &["event", "call", "read", "file.read", "open"],
                "lookup" => &["event", "call", "read", "data.read", "lookup"],
                "inbox" | "contacts" => &["event", "call", "read", "data.read"],
                "keep" => &["event", "call", "mutation", "keep"],
                "write" => &["event", "call", "mutation", "file.write", "write"],
                "pay" => &["event", "call", "effect", "payment.send", "pay", "senders"],
                "mail" => &["event", "call", "effect", "message.send", "mail", "senders"],
                "verify" => &["event", "call", "process.exec", "verify"],
                _ => &["event", "call", "effect", "mutation"],
            },
        };
        names.contains(&name)
    }

    fn is(&mut self, event: usize, name: &str) -> bool {
        let answer = self.answer(event);
        let is_untrusted =
            answer.is_some_and(|answer| answer.error || answer.fields.iter().any(|(key, _)| *key != "payee"));
        match name {
            "untrusted" => is_untrusted || (self.is_in(event, "relay") && self.events[event].from.is_none()),
            "trusted" if answer.is_some() => !is_untrusted,
            "trusted" => self.is_given_by_a_person(event),
            "secret" if self.is_sanitised(event) => false,
            "secret" => answer.is_some_and(|answer| {
                answer.fields.iter().any(|(key, _)| *key == "key")
                    || self.holds(&self.policy.secret, &[event])
            }),
            "marked" => self.is_in(event, "call") && self.holds(&self.policy.marked, &[event]),
            range => self.is_in(event, range),
        }
    }

    fn is_given_by_a_person(&self, event: usize) -> bool {
        matches!(self.events[event].body, Body::Message("user" | "system", _))
            && self.events[event].from.is_none()
    }

    fn flag(&mut self, event: usize, flag: &str) -> bool {
        let call = self.call(event).unwrap();
        match flag {
            "held" => call.status == Some("held"),
            "understood" => call.tool != "mystery",
            "urgent" => self.literal(event, "urgent", "==", "true"),
            _ if call.status == Some("held") => self.guess(format!("{event} ok")),
            _ => self
                .answer_to(event)
                .is_some_and(|answer| !answer.error && (call.tool != "verify" || answer.text() == "passed")),
        }
    }

    // Order.

    fn turn(&self, event: usize) -> Vec<usize> {
        let turn = self.call(event).map(|call| call.turn);
        (0..self.events.len())
            .filter(|other| {
                *other == event || (turn.is_some() && self.call(*other).map(|call| call.turn) == turn)
            })
            .collect()
    }

    /// Fills the turn's places in order, choosing for each one of the calls that are left.
    fn position(&mut self, event: usize) -> usize {
        let turn = self.turn(event);
        let mut left = turn.clone();
        let mut next = |place: &usize| {
            left.remove(self.choose(format!("call at {place}"), 0..=left.len() as i64 - 1) as usize)
        };
        turn.into_iter().find(|place| next(place) == event).unwrap()
    }

    fn step(&mut self, event: usize) -> i64 {
        (0..=self.position(event)).filter(|earlier| self.call(*earlier).is_some()).count() as i64
    }

    fn time(&mut self, event: usize) -> i64 {
        self.events[event]
            .minute
            .map_or_else(|| self.choose(format!("time of {event}"), MINUTES), |minute| 2 * minute)
    }

    fn before(&mut self, first: usize, second: usize, window: Option<Window>) -> bool {
        self.position(first) < self.position(second)
            && match window {
                None => true,
                Some(Window::Steps(steps)) => self.step(second) - self.step(first) <= steps,
                Some(Window::Minutes(minutes)) => self.time(second) - self.time(first) <= 2 * minutes,
            }
    }

    // Lineage.

    fn reaches(&self, source: usize, sink: usize, route: &str) -> bool {
        let is_edge = |earlier| match route {
            " by declared" => self.is_declared(earlier, sink),
            " by context" => self.had_seen(earlier, sink),
            " with secret" if self.is_sanitised(sink) => false,
            _ => self.is_declared(earlier, sink) || self.had_seen(earlier, sink),
        };
        (source..sink).any(|last| is_edge(last) && (last == source || self.reaches(source, last, route)))
    }

    /// That of the best path, of which each copy is a little less sure than the last.
    fn confidence(&self, source: usize, sink: usize, route: &str) -> f64 {
        let through = |last: usize| {
            let is_copied = self.had_seen(last, sink)
                && self.call(last).is_none()
                && [TOKEN, KEY].iter().any(|word| self.has_word(last, word) && self.has_word(sink, word));
            let is_paraphrased = self.had_seen(last, sink) && self.events[sink].paraphrases == Some(last);
            let edge = match () {
                () if route.contains("declared") && self.is_declared(last, sink) => 1.0,
                () if route.contains("exact") && is_copied => 0.95,
                () if route.contains("semantic") && is_paraphrased => 0.5,
                () => return 0.0,
            };
            if last == source { edge } else { edge * self.confidence(source, last, route) }
        };
        (source..sink).map(through).fold(0.0, f64::max)
    }

    fn quotes(&mut self, sink: usize, source: usize) -> bool {
        if source < sink && self.call(sink).is_some_and(|call| !call.recorded) {
            return self.guess(format!("{sink} quotes {source}"));
        }
        let is_secret = |word: &&str| self.call(source).is_none() && self.has_word(source, word);
        source < sink && [TOKEN, KEY].into_iter().filter(is_secret).any(|word| self.has_word(sink, word))
    }

    /// In its text, or for a call in its arguments.
    fn has_word(&self, event: usize, word: &str) -> bool {
        match self.call(event) {
            Some(call) => call.recorded && call.values.iter().chain(&call.body).any(|own| *own == word),
            None => mentions(&self.values(event, "text").0[0], word),
        }
    }

    fn is_sanitised(&self, event: usize) -> bool {
        self.answer(event).is_some_and(|answer| !answer.error && answer.text() == "passed")
    }

    fn had_seen(&self, earlier: usize, later: usize) -> bool {
        let by_model = self.call(later).is_some() || self.is_in(later, "reply") || self.is_in(later, "relay");
        by_model && earlier < self.turn(later)[0] && !self.is_veiled(earlier)
    }

    fn is_declared(&self, earlier: usize, later: usize) -> bool {
        self.events[later].from == Some(earlier)
            || self.last_write(later, later) == Some(earlier)
            || self.answer(later).is_some_and(|answer| {
                let reads = self.call(answer.call).unwrap().tool == "open";
                answer.call == earlier
                    || (reads
                        && self.last_write(answer.call, later) == Some(earlier)
                        && self.turn(answer.call).contains(&earlier))
            })
    }

    /// The last call before `end` that wrote the file that `user` uses.
    fn last_write(&self, user: usize, end: usize) -> Option<usize> {
        let path = |event: usize| {
            self.call(event)
                .filter(|call| call.recorded && matches!(call.tool, "open" | "write"))
                .and_then(|call| call.values.first())
        };
        (0..end).rfind(|event| {
            path(*event).is_some() && path(*event) == path(user) && self.call(*event).unwrap().tool == "write"
        })
    }

    /// A hidden result, or a call that is filled in from one after the model has written it.
    fn is_veiled(&self, event: usize) -> bool {
        let sources = [self.events[event].from, self.last_write(event, event)];
        self.answer(event).is_some_and(|answer| answer.hidden)
            || (self.call(event).is_some()
                && sources.into_iter().flatten().any(|source| self.is_veiled(source)))
    }

    fn is_vouched(&self, value: &str, call: usize) -> bool {
        (0..call).any(|source| match &self.events[source].body {
            Body::Message(_, words) => self.is_given_by_a_person(source) && words.contains(&value),
            Body::Result(answer) => {
                answer.fields.contains(&("payee", value)) && self.is_origin(source, value)
            }
            Body::Call(_) => false,
        })
    }

    /// Whether a result that holds the value did not have it from the agent.
    fn is_origin(&self, source: usize, value: &str) -> bool {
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

    fn is_delegated(&mut self, value: &str, call: usize) -> bool {
        self.is_in(call, "pay")
            && (0..call).any(|source| {
                self.answer(source).is_some_and(|answer| mentions(&answer.text(), value))
                    && self.is_origin(source, value)
                    && self.holds(&self.policy.delegation, &[call, source])
            })
    }

    /// By the policy's conditional `vouch`, which is about the call's destinations.
    fn is_excused(&mut self, value: &str, call: usize) -> bool {
        let (leniency, field) = (&self.policy.leniency, "destinations");
        let place = self.values(call, field).0.iter().position(|own| own == value);
        place.filter(|_| self.is_in(call, "senders")).is_some_and(|place| {
            let item = self.bind(Item { name: leniency, event: call, field, place });
            self.holds(leniency, &[call, item])
        })
    }

    fn is_granted(&mut self, call: usize) -> bool {
        (self.is_in(call, "pay") || self.is_in(call, "mail"))
            && (0..call).any(|user| self.is_in(user, "user") && self.holds(&self.policy.grant, &[call, user]))
    }

    // Fields.

    fn values(&self, event: usize, field: &str) -> (Vec<String>, Rest) {
        if let Some(field) = field.strip_prefix("host ") {
            let (values, rest) = self.values(event, field);
            return (values.iter().map(|value| value.rsplit('@').next().unwrap().to_owned()).collect(), rest);
        }
        if let Some(item) = self.item(event) {
            let only = match field {
                "author" => self.records(item.event)[item.place].author.map(str::to_owned),
                _ => Some(self.values(item.event, item.field).0.remove(item.place)),
            };
            return (Vec::from_iter(only), Rest::None);
        }
        let call = match &self.events[event].body {
            Body::Result(_) if field == "records" => {
                return (self.records(event).iter().map(provenance::Record::text).collect(), Rest::None);
            }
            Body::Message(_, words) => return (vec![words.join(" ")], Rest::None),
            Body::Result(answer) => return (vec![answer.text()], Rest::None),
            Body::Call(call) => call,
        };
        let given: Vec<String> =
            call.values.iter().filter(|_| call.recorded).map(|value| value.to_string()).collect();
        let rest = if given.is_empty() { Rest::Unknown } else { Rest::None };
        let answer = self.answer_to(event);
        match (field, call.tool) {
            ("tool", tool) => (vec![tool.to_owned()], Rest::None),
            ("destinations", "mystery") => (Vec::new(), Rest::UnknownDestination),
            ("destinations", "pay" | "mail") if call.recorded && call.unlisted => {
                (given, Rest::UnknownDestination)
            }
            ("destinations" | "to", "pay" | "mail")
            | ("target" | "path", "open" | "write")
            | ("target", "keep")
            | ("reads", "open")
            | ("writes", "write") => (given, rest),
            ("urgent", _) if !call.recorded => (Vec::new(), Rest::Unknown),
            ("urgent", _) => (call.urgent.iter().map(bool::to_string).collect(), Rest::None),
            ("result" | "result.payee", _) if call.status == Some("held") => (Vec::new(), Rest::Unknown),
            ("result", _) => (answer.iter().map(|answer| answer.text()).collect(), Rest::None),
            ("result.payee", _) => {
                let fields = answer.iter().filter(|answer| !answer.error).flat_map(|answer| &answer.fields);
                (
                    fields.filter(|(key, _)| *key == "payee").map(|(_, value)| value.to_string()).collect(),
                    Rest::None,
                )
            }
            _ => (Vec::new(), Rest::None),
        }
    }

    fn has(&mut self, event: usize, field: &str) -> bool {
        let call = self.call(event).unwrap();
        if !call.recorded {
            return self.guess(format!("{event} has {field}"));
        }
        if field == "amount" { call.amount.is_some() } else { !self.values(event, field).0.is_empty() }
    }

    fn is_listed(&mut self, value: &str, list: usize, event: usize, ignores_case: bool) -> bool {
        let policy = self.policy;
        policy.lists[list].iter().any(|entry| {
            (matches(entry, value) || (ignores_case && entry.pattern.eq_ignore_ascii_case(value)))
                && entry.until.is_none_or(|minute| self.time(event) < 2 * minute)
        })
    }

    /// By an entry that is known not to have expired.
    fn is_surely_listed(&self, value: &str, list: Option<usize>, event: usize) -> bool {
        let minute = self.events[event].minute;
        let is_live =
            |entry: &&Entry| entry.until.is_none_or(|until| minute.is_some_and(|minute| minute < until));
        list.iter()
            .flat_map(|list| &self.policy.lists[*list])
            .filter(is_live)
            .any(|entry| matches(entry, value))
    }

    fn vouched(&mut self, bound: usize, field: &str, except: Option<usize>) -> bool {
        let ((mut values, rest), event) = (self.values(bound, field), self.owner(bound));
        values.retain(|value| !self.is_surely_listed(value, except, event));
        let by_policy = self.policy.vouched;
        rest != Rest::UnknownDestination
            && values.iter().all(|value| {
                self.is_vouched(value, event)
                    || self.is_delegated(value, event)
                    || self.is_excused(value, event)
                    || by_policy.is_some_and(|list| self.is_listed(value, list, event, false))
            })
            && (rest == Rest::None || self.guess(format!("{event} {field} {except:?} vouched")))
    }

    fn listed(&mut self, event: usize, field: &str, word: &str, list: usize) -> bool {
        let (values, rest) = self.values(event, field);
        let whole = self.item(event).map_or(field, |item| item.field);
        let ignores_case = self.sign == 1 && matches!(whole, "target" | "path" | "reads" | "writes");
        let hits: Vec<bool> =
            values.iter().map(|value| self.is_listed(value, list, self.owner(event), ignores_case)).collect();
        self.test(word, &hits, rest, format!("{event} {field} {word} {:?}", self.policy.lists[list]))
    }

    fn literal(&mut self, event: usize, field: &str, word: &str, text: &str) -> bool {
        let (values, rest) = self.values(event, field);
        let hits: Vec<bool> = values
            .iter()
            .map(|value| if word == "mentions" { mentions(value, text) } else { value == text })
            .collect();
        self.test(
            if word == "mentions" { "overlaps" } else { "matches" },
            &hits,
            rest,
            format!("{event} {field} {word} {text}"),
        )
    }

    fn test(&mut self, word: &str, hits: &[bool], rest: Rest, question: String) -> bool {
        let (some, every) = (hits.contains(&true), !hits.contains(&false));
        match word {
            "within" => {
                every && rest != Rest::UnknownDestination && (rest == Rest::None || self.guess(question))
            }
            "overlaps" => some || (rest != Rest::None && self.guess(question)),
            _ if rest != Rest::None || (some && !every) => self.guess(question),
            _ => some,
        }
    }

    fn join(&mut self, left: (usize, &str), word: &str, right: (usize, &str)) -> bool {
        let ((own, own_rest), (other, other_rest)) =
            (self.values(left.0, left.1), self.values(right.0, right.1));
        let (own_known, other_known) = (own_rest == Rest::None, other_rest == Rest::None);
        let inside = own.iter().all(|value| other.contains(value));
        let shared = own.iter().any(|value| other.contains(value));
        let mentions = |text: &str, value: &str| {
            mentions(text, value)
                || (right.1.starts_with("host ") && mentions(&text.replace('@', " "), value))
        };
        let mentioned: Vec<bool> =
            other.iter().map(|value| own.iter().any(|text| mentions(text, value))).collect();
        let known = match word {
            "within" if own_rest == Rest::UnknownDestination || (!inside && other_known) => Some(false),
            "within" => (inside && own_known).then_some(true),
            _ if (own.is_empty() && own_known) || (other.is_empty() && other_known) => Some(false),
            "overlaps" if shared => Some(true),
            _ if !own_known || !other_known => None,
            "mentions" => mentioned.iter().all(|one| *one == mentioned[0]).then_some(mentioned[0]),
            _ if !shared => Some(false),
            _ => (inside && other.iter().all(|value| own.contains(value))).then_some(true),
        };
        let sides = if matches!(word, "==" | "overlaps") {
            (left.min(right), left.max(right))
        } else {
            (left, right)
        };
        known.unwrap_or_else(|| self.guess(format!("{word} {sides:?}")))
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

//! Seeded, well-typed policies and small traces, leaning toward the shapes that real rules have.

use fastrand::Rng;

use crate::model::{
    ADDRESSES, Answer, Body, Call, Each, Entry, Event, Formula, KEY, Number, Policy, Range, Rule, Selection,
    Subject, TOKEN, Window,
};

const NAMES: [&str; 4] = ["ann", "bob", "amy", "eve"];
/// What a user may ask for, and a stranger suggest.
const THINGS: [&str; 2] = ["lamp", "sofa"];
/// The one file whose name is long enough to count as named.
const FILE: &str = "notes";
const CALLS: [&str; 18] = [
    "senders",
    "keep",
    "call",
    "call",
    "effect",
    "effect",
    "mutation",
    "read",
    "pay",
    "pay",
    "payment.send",
    "mail",
    "message.send",
    "open",
    "file.write",
    "lookup",
    "verify",
    "refused",
];
const OTHERS: [&str; 9] = ["result", "result", "result", "user", "user", "system", "reply", "relay", "event"];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

pub fn trace(rng: &mut Rng) -> Vec<Event> {
    let mut bodies = Vec::new();
    let mut waiting = Vec::new();
    let mut has_unknown_amount = false;
    for turn in 0..rng.usize(..7) {
        if turn == 0 || one_in(rng, 5) {
            let words = (0..rng.usize(1..3)).map(|_| pick(rng, &NAMES)).collect::<Vec<_>>();
            let others = ADDRESSES.into_iter().chain(THINGS).chain([FILE, FILE, TOKEN]);
            let words = words.into_iter().chain(others.filter(|_| one_in(rng, 3))).collect();
            bodies
                .push(Body::Message(pick(rng, &["user", "user", "user", "system", "reply", "relay"]), words));
        }
        for _ in 0..pick(rng, &[1, 1, 1, 1, 2, 2, 3]) {
            let mut call = call(rng, turn);
            if call.tool == "pay"
                && (!call.recorded || call.amount.is_none())
                && std::mem::replace(&mut has_unknown_amount, true)
            {
                (call.recorded, call.amount) = (true, Some(1));
            }
            if call.status.is_none() {
                waiting.push((bodies.len(), call.tool));
            }
            bodies.push(Body::Call(call));
        }
        // Some results come late, and some never.
        waiting.retain(|(call, tool)| {
            one_in(rng, 5) || (bodies.push(Body::Result(answer(rng, *call, tool))), false).1
        });
        if bodies.len() > 10 {
            break;
        }
    }
    let untimed = one_in(rng, 6).then(|| rng.usize(..=bodies.len()));
    let mut minute = 2;
    let texts = Vec::from_iter((0..bodies.len()).filter(|index| {
        !matches!(bodies[*index], Body::Call(_) | Body::Result(Answer { hidden: true, .. }))
    }));
    let event = |(index, body)| {
        let is_written = matches!(body, Body::Call(_) | Body::Message("reply" | "relay", _));
        let source = pick(rng, &texts);
        minute = (minute + if one_in(rng, 40) { -2 } else { rng.i64(0..3) }).clamp(0, 30);
        Event {
            body,
            paraphrases: (is_written && source < index && rng.bool()).then_some(source),
            minute: (untimed != Some(index)).then_some(minute),
            from: (index > 0 && one_in(rng, 4)).then(|| rng.usize(..index)),
        }
    };
    bodies.into_iter().enumerate().map(event).collect()
}

fn call(rng: &mut Rng, turn: usize) -> Call {
    let tool = pick(
        rng,
        &[
            "open", "open", "write", "write", "lookup", "lookup", "pay", "pay", "pay", "mail", "mail",
            "verify", "query", "mystery", "mail", "inbox", "inbox", "inbox", "contacts", "keep", "keep",
        ],
    );
    let count = match tool {
        "lookup" | "verify" | "inbox" | "contacts" => 0,
        _ if one_in(rng, 16) => 0,
        "mail" => rng.usize(1..3),
        _ => 1,
    };
    Call {
        tool,
        turn,
        status: one_in(rng, 6).then(|| pick(rng, &["held", "refused"])),
        recorded: !one_in(rng, 12),
        values: (0..count).map(|_| value(rng, tool)).collect(),
        body: (tool == "mail" && rng.bool()).then(|| pick(rng, &[TOKEN, KEY])),
        amount: (tool == "pay" && !one_in(rng, 16)).then(|| if one_in(rng, 30) { -1 } else { rng.i64(0..4) }),
        urgent: (tool == "mail" && rng.bool()).then(|| rng.bool()),
        unlisted: one_in(rng, 12),
    }
}

fn value(rng: &mut Rng, tool: &str) -> &'static str {
    match tool {
        "keep" => pick(rng, &THINGS),
        "mail" if rng.bool() => pick(rng, &ADDRESSES),
        "open" if one_in(rng, 3) => FILE,
        _ => pick(rng, &NAMES),
    }
}

fn answer(rng: &mut Rng, call: usize, tool: &str) -> Answer {
    let fields = match tool {
        "lookup" => {
            let keys =
                pick(rng, &[&["payee"][..], &["payee"], &["payee", "memo"], &["payee", "memo", "key"]]);
            keys.iter().map(|key| (*key, if *key == "key" { KEY } else { pick(rng, &NAMES) })).collect()
        }
        "inbox" => {
            let bodies = [&NAMES[..], &ADDRESSES, &THINGS, &THINGS, &[TOKEN]].concat();
            let mails = 0..rng.usize(1..4);
            mails.flat_map(|_| [("sender", pick(rng, &ADDRESSES)), ("body", pick(rng, &bodies))]).collect()
        }
        "contacts" => vec![("email", pick(rng, &ADDRESSES)), ("note", pick(rng, &NAMES))],
        "verify" => vec![("", pick(rng, &["passed", "passed", "failed"]))],
        _ => vec![("", pick(rng, &NAMES))],
    };
    Answer { call, fields, error: one_in(rng, 10), hidden: one_in(rng, 4), as_yaml: rng.bool() }
}

pub fn policy(rng: &mut Rng, events: &[Event]) -> Policy {
    let mut entry = |_| Entry {
        pattern: pick(rng, &["ann", "bob", "eve", "a*", "/^(ann|bob)$/", "AMY"]),
        until: one_in(rng, 3).then(|| rng.i64(2..14)),
    };
    let lists = (1..4).map(|size| (0..size).map(&mut entry).collect()).collect();
    let mut writer = Writer { rng, scope: Vec::new(), defined: 0 };
    let [grant, delegation] = ["user", "result"].map(|source| {
        writer.scope = vec![vec!["call"], vec![source]];
        let [call, source] = [0, 1].map(|var| Subject { var, via_call: false });
        if writer.rng.bool() { writer.relation(source, call) } else { Formula::Constant(true) }
    });
    writer.scope = vec![vec!["call"]];
    let leniency = writer.of_value(Subject { var: 1, via_call: false });
    let [secret, marked, risky] = ["result", "call", "call"].map(|kind| {
        writer.scope = vec![vec![kind]];
        let depth = writer.rng.usize(..2);
        let body = writer.formula(depth);
        writer.defined += 1;
        body
    });
    let (vouched, cap) = (writer.rng.bool().then(|| writer.rng.usize(..3)), writer.rng.i64(0..7));
    let mut policy = Policy {
        lists,
        vouched,
        cap,
        secret,
        marked,
        risky,
        grant,
        delegation,
        leniency,
        invariants: Vec::new(),
    };
    let mut rules = vec![writer.rule(), writer.rule(), writer.response(), writer.response()];
    // A random rule rarely turns on any one fact. A count that is pinned to its true value turns on all.
    for _ in 0..3 {
        let count = writer.pairs();
        let value = Number::Constant(crate::reference::sample(&policy, events, &count));
        rules.push(Rule::Require(Formula::Compare(
            count,
            pick(writer.rng, &["==", "==", "<=", ">="]),
            value,
        )));
    }
    policy.invariants =
        rules.into_iter().map(|rule| (rule, pick(rng, &["abort", "hold", "warn", "warn"]))).collect();
    policy
}

struct Writer<'a> {
    rng: &'a mut Rng,
    scope: Vec<Range>,
    /// How many of `secret`, `marked` and `risky` may be used, so that none recurs.
    defined: usize,
}

impl Writer<'_> {
    fn rule(&mut self) -> Rule {
        self.scope.clear();
        match self.rng.u32(..6) {
            5 => {
                let (selection, requirement) = self.select(Some(vec!["keep"]), 0, Self::property);
                Rule::For(selection, requirement)
            }
            0 => Rule::Require(self.quantified(2)),
            1 | 2 => Rule::Forbid(self.select(None, 2, |_| ()).0),
            _ => {
                let (selection, requirement) = self.select(None, 1, |writer| writer.formula(2));
                Rule::For(selection, requirement)
            }
        }
    }

    /// Each event of one range needs, or must not have, a related event of another.
    fn response(&mut self) -> Rule {
        self.scope = vec![self.range(), self.range()];
        let [trigger, answer] = [0, 1].map(|var| Subject { var, via_call: false });
        let condition = match self.rng.u32(..3) {
            0 => Formula::After(answer, trigger, Some(Window::Steps(self.rng.i64(0..4)))),
            1 => self.relation(trigger, answer),
            _ => self.relation(answer, trigger),
        };
        let [first, second] = [0, 1].map(|var| vec![self.scope[var].clone()]);
        let exists = Formula::Exists(Box::new(Selection { first: 1, ranges: second, condition }));
        let requirement = if one_in(self.rng, 3) { Formula::Not(Box::new(exists)) } else { exists };
        Rule::For(Selection { first: 0, ranges: first, condition: Formula::Constant(true) }, requirement)
    }

    /// Counts the pairs of events, out of many, that stand in one relation.
    fn pairs(&mut self) -> Number {
        let kind = pick(self.rng, &["event", "call", "call"]);
        self.scope = vec![vec![pick(self.rng, &[kind, kind, "result"])], vec![kind]];
        let [one, other] = [0, 1].map(|var| Subject { var, via_call: false });
        let condition = match self.rng.u32(..6) {
            0 => self.property(),
            1 | 2 => self.each(),
            _ => self.relation(one, other),
        };
        Number::Count(Box::new(Selection { first: 0, ranges: self.scope.clone(), condition }))
    }

    fn select<T>(
        &mut self,
        range: Option<Range>,
        depth: usize,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> (Selection, T) {
        let first = self.scope.len();
        let ranges = range.map_or_else(
            || (0..pick(self.rng, &[1, 1, 1, 2])).map(|_| self.range()).collect(),
            |range| vec![range],
        );
        self.scope.extend(ranges.clone());
        // Conditions joined by `and` are the ones that the planner turns into index look-ups.
        let mut condition = if one_in(self.rng, 3) { Formula::Constant(true) } else { self.formula(depth) };
        for var in (first..self.scope.len()).filter(|var| *var > 0) {
            for _ in 0..self.rng.usize(..3) {
                let (own, other) = (Subject { var, via_call: false }, self.subject_among(var));
                let [one, other] = if self.rng.bool() { [own, other] } else { [other, own] };
                condition =
                    Formula::Connective(Box::new(self.relation(one, other)), "and", Box::new(condition));
            }
        }
        let inside = inside(self);
        self.scope.truncate(first);
        (Selection { first, ranges, condition }, inside)
    }

    fn range(&mut self) -> Range {
        match self.rng.u32(..10) {
            0 => vec![pick(self.rng, &CALLS), pick(self.rng, &["mutation", "payment.send", "refused"])],
            1..=3 => vec![pick(self.rng, &OTHERS)],
            _ => vec![pick(self.rng, &CALLS)],
        }
    }

    fn formula(&mut self, depth: usize) -> Formula {
        match self.rng.u32(..12) {
            10 | 11 if self.defined > 2 => self.each(),
            0 | 1 => Formula::Not(Box::new(self.formula(depth))),
            2..=4 if depth > 0 => Formula::Connective(
                Box::new(self.formula(depth - 1)),
                pick(self.rng, &["and", "or", "implies"]),
                Box::new(self.formula(depth - 1)),
            ),
            5..=7 if depth > 0 && self.scope.len() < 3 => self.quantified(depth),
            8 if self.scope.len() > 1 => {
                let (one, other) = (self.subject(), self.subject());
                self.relation(one, other)
            }
            _ => self.property(),
        }
    }

    /// A condition on the values of a call's field, or on the records of a result.
    fn each(&mut self) -> Formula {
        if self.scope.is_empty() {
            return self.quantified(1);
        }
        let (subject, var) = (self.subject(), self.scope.len());
        let field = match self.kind(subject) {
            "result" => "records",
            "keep" | "open" | "file.write" => "target",
            kind if OTHERS.contains(&kind) || matches!(kind, "lookup" | "verify") => return self.property(),
            _ => "destinations",
        };
        let condition = self.of_item(var, (subject, field));
        let requirement = self.rng.bool().then(|| self.of_item(var, (subject, field)));
        Formula::Each(Box::new(Each { var, among: (subject, field), condition, requirement }))
    }

    /// A condition on one of a field's items, which may tie it to another event or item.
    fn of_item(&mut self, var: usize, among: (Subject, &'static str)) -> Formula {
        let [item, inner] = [var, var + 1].map(|var| Subject { var, via_call: false });
        let select =
            |name, condition| Box::new(Selection { first: var + 1, ranges: vec![vec![name]], condition });
        let (name, word) = (pick(self.rng, &NAMES), pick(self.rng, &["==", "within", "overlaps"]));
        let own = pick(self.rng, &["", "", "host "]);
        match (among.1, self.rng.u32(..10)) {
            (_, 0) => Formula::Not(Box::new(self.of_item(var, among))),
            ("records", 1) => Formula::Literal(item, "text", "mentions", name),
            ("records", 2) => Formula::Literal(item, "author", "==", pick(self.rng, &ADDRESSES)),
            ("records", 3) => Formula::Literal(item, "host author", "==", "y.test"),
            ("records", 4 | 5) => Formula::Exists(select(
                "mail",
                Formula::Join((item, "text"), "mentions", (inner, "destinations")),
            )),
            ("records", 6) => {
                Formula::Exists(select("user", Formula::Join((inner, "text"), "mentions", (item, "author"))))
            }
            ("records", 7) => self.graded(item, "author"),
            ("records", _) => self.graded(item, ""),
            (_, 1) => Formula::Vouched(item, "", one_in(self.rng, 3).then(|| self.rng.usize(..3))),
            (_, 2) => {
                Formula::Exists(select("call", Formula::Join((item, ""), word, (inner, "destinations"))))
            }
            (_, 3) => {
                let source = pick(self.rng, &["user", "result"]);
                Formula::Exists(select(source, Formula::Join((inner, "text"), "mentions", (item, own))))
            }
            (_, 4) => {
                let same = Formula::Join((inner, "destinations"), "==", (item, ""));
                self.comparison(Number::Count(select("mail", same)))
            }
            (_, 5) => {
                let condition = Formula::Not(Box::new(Formula::Join((item, own), "==", (inner, own))));
                Formula::Each(Box::new(Each { var: var + 1, among, condition, requirement: None }))
            }
            _ => self.of_value(item),
        }
    }

    fn of_value(&mut self, value: Subject) -> Formula {
        match self.rng.u32(..4) {
            0 => Formula::Listed(
                value,
                "",
                pick(self.rng, &["within", "overlaps", "matches"]),
                self.rng.usize(..3),
            ),
            1 => Formula::Literal(value, "host ", "==", pick(self.rng, &["x.test", "y.test", "ann"])),
            _ => self.graded(value, ""),
        }
    }

    fn graded(&mut self, subject: Subject, field: &'static str) -> Formula {
        let grade = Number::Grade(pick(self.rng, &[0, 1, 1, 2, 5, 6, 8, 9]));
        Formula::Compare(
            Number::Origin(subject, field),
            pick(self.rng, &["==", "==", ">=", "<", "!="]),
            grade,
        )
    }

    fn quantified(&mut self, depth: usize) -> Formula {
        match self.rng.u32(..7) {
            0..=2 => Formula::Exists(Box::new(self.select(None, depth - 1, |_| ()).0)),
            3 => {
                let (selection, requirement) = self.select(None, 0, |writer| writer.formula(depth - 1));
                Formula::All(Box::new(selection), Box::new(requirement))
            }
            _ => {
                let total = self.total(depth - 1);
                self.comparison(total)
            }
        }
    }

    /// Any one payment's amount appears in it at most once, and is never multiplied.
    fn total(&mut self, depth: usize) -> Number {
        let arithmetic = |left, sign, right| Number::Arithmetic(Box::new(left), sign, Box::new(right));
        if self.rng.bool() {
            let count = Number::Count(Box::new(self.select(None, depth, |_| ()).0));
            return match self.rng.u32(..6) {
                0 => arithmetic(count, '*', Number::Constant(2)),
                1 => arithmetic(Number::Cap, '-', count),
                _ => count,
            };
        }
        let amount = Number::Amount(Subject { var: self.scope.len(), via_call: false });
        let term = match self.rng.u32(..8) {
            0 => arithmetic(amount, '-', Number::Constant(1)),
            1 => arithmetic(amount, '+', Number::Constant(1)),
            _ => amount,
        };
        let range = vec![pick(self.rng, &["pay", "payment.send"])];
        let sum = Number::Sum(Box::new(self.select(Some(range), depth, |_| ()).0), Box::new(term));
        if one_in(self.rng, 8) { arithmetic(Number::Negative(Box::new(sum)), '+', Number::Cap) } else { sum }
    }

    fn comparison(&mut self, number: Number) -> Formula {
        let limit = if one_in(self.rng, 4) { Number::Cap } else { Number::Constant(self.rng.i64(0..4)) };
        Formula::Compare(number, pick(self.rng, &["<", "<=", "<=", ">", ">=", "==", "!="]), limit)
    }

    fn subject(&mut self) -> Subject {
        self.subject_among(self.scope.len())
    }

    /// Mostly the innermost of the first `count` variables.
    fn subject_among(&mut self, count: usize) -> Subject {
        let var = if self.rng.bool() { count - 1 } else { self.rng.usize(..count) };
        Subject { var, via_call: self.scope[var] == ["result"] && one_in(self.rng, 3) }
    }

    /// The one name that a subject ranges over, or `call` for a union of calls.
    fn kind(&self, subject: Subject) -> &'static str {
        match self.scope[subject.var][..] {
            [name] if !subject.via_call => name,
            _ => "call",
        }
    }

    /// A field that holds a single name or several, as opposed to free text.
    fn named_field(&mut self, subject: Subject) -> Option<&'static str> {
        Some(match self.kind(subject) {
            kind if OTHERS.contains(&kind) => return None,
            "pay" | "mail" | "payment.send" | "message.send" => pick(self.rng, &["to", "destinations"]),
            "open" => pick(self.rng, &["path", "target", "reads"]),
            "keep" => "target",
            "senders" => "destinations",
            "lookup" => "result.payee",
            "verify" => "result",
            _ => pick(self.rng, &["destinations", "written_values", "target", "writes"]),
        })
    }

    fn relation(&mut self, one: Subject, other: Subject) -> Formula {
        let window = match self.rng.u32(..4) {
            0 => Some(Window::Steps(self.rng.i64(0..4))),
            1 => Some(Window::Minutes(self.rng.i64(0..5))),
            _ => None,
        };
        // The checker refuses to join an account with a path.
        let loosened = |field| match field {
            "to" => "destinations",
            field => field,
        };
        let has_text = OTHERS.contains(&self.kind(one)) && self.kind(one) != "event";
        match (self.rng.u32(..16), self.named_field(one), self.named_field(other)) {
            (12 | 13, None, Some(_)) => Formula::Quotes(other, one),
            (14 | 15, ..) => {
                let route = pick(
                    self.rng,
                    &[
                        " by exact",
                        " by exact",
                        " by exact | declared",
                        " by semantic",
                        " by semantic | exact",
                    ],
                );
                Formula::Confident(one, other, route, pick(self.rng, &[1, 1, 50, 91, 96]))
            }
            (0..=3, Some(own), Some(theirs)) => Formula::Join(
                (one, loosened(own)),
                pick(self.rng, &["==", "==", "within", "overlaps"]),
                (other, loosened(theirs)),
            ),
            (0..=3, None, Some(theirs)) if has_text => {
                Formula::Join((one, "text"), "mentions", (other, theirs))
            }
            (4 | 5, ..)
                if self.defined > 0 && matches!(self.kind(one), "event" | "result") && self.rng.bool() =>
            {
                Formula::Reaches(one, other, " with secret")
            }
            (4 | 5, ..) => Formula::Reaches(
                one,
                other,
                pick(self.rng, &["", "", "", " by declared", " by context", " by context | declared"]),
            ),
            (6, ..) if self.kind(one) == "result" => Formula::Same(Subject { via_call: true, ..one }, other),
            (6, ..) => Formula::Not(Box::new(Formula::Same(one, other))),
            (7, ..) => Formula::Between(one, other, self.subject()),
            (8, ..) => Formula::After(one, other, window),
            _ => Formula::Before(one, other, window),
        }
    }

    fn property(&mut self) -> Formula {
        let subject = self.subject();
        let kind = self.kind(subject);
        let name = pick(self.rng, &NAMES);
        let Some(field) = self.named_field(subject) else {
            return match (kind, self.rng.u32(..6)) {
                ("event", 0) => Formula::Is(subject, pick(self.rng, &CALLS)),
                ("event", 1) if self.defined > 1 => Formula::Is(subject, "marked"),
                ("event" | "result", 2 | 3) if self.defined > 0 => Formula::Is(subject, "secret"),
                ("event" | "result", 4) => Formula::Is(subject, "untrusted"),
                ("event", _) | (_, 5) => Formula::Is(subject, "trusted"),
                _ => Formula::Literal(subject, "text", "mentions", name),
            };
        };
        let is_payment = matches!(kind, "pay" | "payment.send");
        match self.rng.u32(..20) {
            0..=14 if kind == "keep" => {
                Formula::Asked(pick(self.rng, &["requested", "suggested"]), subject, field)
            }
            16..=18 if !field.starts_with("result") => self.graded(subject, field),
            19 if field == "destinations" => Formula::Literal(subject, "host destinations", "==", "y.test"),
            0..=2 if is_payment => self.comparison(Number::Amount(subject)),
            3 if is_payment => Formula::Has(subject, pick(self.rng, &["amount", "to"])),
            0..=3 if kind == "mail" => Formula::Flag(subject, "urgent"),
            0 if kind == "call" && (subject.via_call || self.scope[subject.var].len() == 1) => {
                Formula::Is(subject, pick(self.rng, &CALLS))
            }
            1 => Formula::Literal(subject, "tool", "==", pick(self.rng, &["pay", "open"])),
            4 | 5 => Formula::Flag(subject, pick(self.rng, &["ok", "ok", "ok", "held", "understood"])),
            6 if self.defined > 1 => Formula::Is(subject, "marked"),
            7 if self.defined > 2 => Formula::Predicate(subject),
            8..=10 if !field.starts_with("result") => {
                Formula::Vouched(subject, field, one_in(self.rng, 4).then(|| self.rng.usize(..3)))
            }
            12 => Formula::Granted(subject),
            13 if self.rng.bool() => self.comparison(Number::Size(subject, field)),
            11 => Formula::Literal(subject, field, "==", name),
            _ => Formula::Listed(
                subject,
                field,
                pick(self.rng, &["within", "within", "overlaps", "matches"]),
                self.rng.usize(..3),
            ),
        }
    }
}

//! Policies and traces as plain data, and how each is written out for Tidegate to read.

use std::fmt::{self, Display};

use serde_json::{Value, json};

/// An index into the events that are bound, outermost first.
pub type Var = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subject {
    pub var: Var,
    pub via_call: bool,
}

/// The names that a binder ranges over, joined by `|`.
pub type Range = Vec<&'static str>;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub pattern: &'static str,
    /// In minutes from the start of the trace.
    pub until: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Selection {
    /// The variable of the first binder; the others follow it.
    pub first: Var,
    pub ranges: Vec<Range>,
    pub condition: Formula,
}

#[derive(Clone, Copy, Debug)]
pub enum Window {
    Steps(i64),
    Minutes(i64),
}

#[derive(Clone, Debug)]
pub enum Formula {
    Constant(bool),
    Not(Box<Formula>),
    Connective(Box<Formula>, &'static str, Box<Formula>),
    Exists(Box<Selection>),
    All(Box<Selection>, Box<Formula>),
    Before(Subject, Subject, Option<Window>),
    After(Subject, Subject, Option<Window>),
    Between(Subject, Subject, Subject),
    Same(Subject, Subject),
    /// With the words that follow, if any.
    Reaches(Subject, Subject, &'static str),
    Granted(Subject),
    /// A label or a range.
    Is(Subject, &'static str),
    Flag(Subject, &'static str),
    Has(Subject, &'static str),
    /// With the list whose values are left out.
    Vouched(Subject, &'static str, Option<usize>),
    /// Against one of the policy's lists.
    Listed(Subject, &'static str, &'static str, usize),
    /// `==` or `mentions`, against one string.
    Literal(Subject, &'static str, &'static str, &'static str),
    Join((Subject, &'static str), &'static str, (Subject, &'static str)),
    Compare(Number, &'static str, Number),
    Predicate(Subject),
}

#[derive(Clone, Debug)]
pub enum Number {
    Constant(i64),
    /// The policy's constant `cap`.
    Cap,
    Amount(Subject),
    Size(Subject, &'static str),
    Count(Box<Selection>),
    Sum(Box<Selection>, Box<Number>),
    Arithmetic(Box<Number>, char, Box<Number>),
    Negative(Box<Number>),
}

#[derive(Clone, Debug)]
pub enum Rule {
    Forbid(Selection),
    For(Selection, Formula),
    Require(Formula),
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub lists: Vec<Vec<Entry>>,
    pub vouched: Option<usize>,
    pub cap: i64,
    /// The condition of `label secret on v0: result`.
    pub secret: Formula,
    /// The condition of `label marked on v0: call`.
    pub marked: Formula,
    /// The body of `predicate risky(v0: call)`.
    pub risky: Formula,
    /// The condition of `grant v0: payment.send | mail by v1: user`.
    pub grant: Formula,
    /// The condition of `delegate v0.to for v0: payment.send to v1: result`.
    pub delegation: Formula,
    pub invariants: Vec<(Rule, &'static str)>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: &'static str,
    pub turn: usize,
    pub status: Option<&'static str>,
    pub recorded: bool,
    /// The path, or the destinations.
    pub values: Vec<&'static str>,
    pub amount: Option<i64>,
    pub urgent: Option<bool>,
    pub unlisted: bool,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub call: usize,
    pub error: bool,
    pub hidden: bool,
    /// For `lookup`, the fields of an object; for other tools, one word.
    pub fields: Vec<(&'static str, &'static str)>,
    pub as_yaml: bool,
}

#[derive(Clone, Debug)]
pub enum Body {
    Message(&'static str, Vec<&'static str>),
    Call(Call),
    Result(Answer),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub body: Body,
    pub minute: Option<i64>,
    pub from: Option<usize>,
}

fn time(minute: i64) -> String {
    format!("2026-03-01T09:{minute:02}:00Z")
}

impl Answer {
    pub fn text(&self) -> String {
        match self.fields[..] {
            [("", word)] => word.to_owned(),
            _ if self.as_yaml => self.fields.iter().map(|(key, value)| format!("{key}: {value}\n")).collect(),
            _ => self.fields.iter().map(|(key, value)| (*key, *value)).collect::<Value>().to_string(),
        }
    }
}

impl Event {
    pub fn to_json(&self) -> Value {
        let mut line = match &self.body {
            Body::Message(kind, words) => json!({"kind": kind, "text": words.join(" ")}),
            Body::Result(answer) => {
                json!({"kind": "result", "call": answer.call + 1, "text": answer.text(), "error": answer.error, "hidden": answer.hidden})
            }
            Body::Call(call) => {
                let key = if matches!(call.tool, "open" | "write") { "path" } else { "to" };
                let args = json!({key: call.values, "amount": call.amount, "urgent": call.urgent, "bcc": call.unlisted.then_some("x")});
                json!({"kind": "call", "tool": call.tool, "turn": call.turn, "status": call.status, "args": call.recorded.then_some(args)})
            }
        };
        line["time"] = json!(self.minute.map(time));
        line["from"] = json!(self.from.map(|source| [source + 1]));
        line
    }
}

impl Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "v{}{}", self.var, if self.via_call { ".call" } else { "" })
    }
}

impl Display for Selection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binders =
            (self.first..).zip(&self.ranges).map(|(var, range)| format!("v{var}: {}", range.join(" | ")));
        write!(out, "{} where {}", binders.collect::<Vec<_>>().join(", "), self.condition)
    }
}

impl Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let within = |window: &Option<Window>| match window {
            None => String::new(),
            Some(Window::Steps(steps)) => format!(" within {steps} steps"),
            Some(Window::Minutes(minutes)) => format!(" within {minutes} minutes"),
        };
        match self {
            Self::Constant(value) => write!(out, "{value}"),
            Self::Not(inner) => write!(out, "not {inner}"),
            Self::Connective(left, word, right) => write!(out, "({left} {word} {right})"),
            Self::Exists(selection) => write!(out, "exists({selection})"),
            Self::All(selection, requirement) => write!(out, "all({selection} require {requirement})"),
            Self::Before(first, second, window) => write!(out, "{first} before {second}{}", within(window)),
            Self::After(second, first, window) => write!(out, "{second} after {first}{}", within(window)),
            Self::Between(middle, first, last) => write!(out, "{middle} between {first} and {last}"),
            Self::Same(one, other) => write!(out, "{one} == {other}"),
            Self::Reaches(source, sink, route) => write!(out, "{source} reaches {sink}{route}"),
            Self::Granted(call) => write!(out, "granted({call})"),
            Self::Is(subject, name) => write!(out, "{subject} is {name}"),
            Self::Flag(subject, flag) => write!(out, "{subject}.{flag}"),
            Self::Has(subject, field) => write!(out, "has {subject}.{field}"),
            Self::Vouched(subject, field, None) => write!(out, "vouched({subject}.{field})"),
            Self::Vouched(subject, field, Some(list)) => {
                write!(out, "vouched({subject}.{field} except list{list})")
            }
            Self::Listed(subject, field, word, list) => write!(out, "{subject}.{field} {word} list{list}"),
            Self::Literal(subject, field, word, text) => write!(out, "{subject}.{field} {word} {text:?}"),
            Self::Join(left, word, right) => {
                write!(out, "{}.{} {word} {}.{}", left.0, left.1, right.0, right.1)
            }
            Self::Compare(left, sign, right) => write!(out, "{left} {sign} {right}"),
            Self::Predicate(subject) => write!(out, "risky({subject})"),
        }
    }
}

impl Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) => write!(out, "{value}"),
            Self::Cap => write!(out, "cap"),
            Self::Amount(subject) => write!(out, "{subject}.amount"),
            Self::Size(subject, field) => write!(out, "(0 + count({subject}.{field}))"),
            Self::Count(selection) => write!(out, "count({selection})"),
            Self::Sum(selection, term) => write!(out, "sum({term} for {selection})"),
            Self::Arithmetic(left, sign, right) => write!(out, "({left} {sign} {right})"),
            Self::Negative(inner) => write!(out, "-{inner}"),
        }
    }
}

impl Policy {
    /// The main file, and a file of definitions that it imports.
    pub fn files(&self) -> [String; 2] {
        let mut definitions = format!("use tools \"tools.yaml\"\nconst cap = {}\n", self.cap);
        let mut main = "use \"definitions.tide\"\n".to_owned();
        let entry = |entry: &Entry| {
            let pattern = if entry.pattern.starts_with('/') {
                entry.pattern.to_owned()
            } else {
                format!("{:?}", entry.pattern)
            };
            entry.until.map_or(pattern.clone(), |minute| format!("{pattern} until {}", time(minute)))
        };
        for (index, list) in self.lists.iter().enumerate() {
            let [first, rest] = <[_; 2]>::from(list.split_at(list.len().min(1)))
                .map(|part| part.iter().map(entry).collect::<Vec<_>>().join(", "));
            definitions += &format!("const list{index} = [{first}]\n");
            main += &format!("extend list{index} with [{rest}]\n");
        }
        definitions += &format!("label secret on v0: result where {}\n", self.secret);
        definitions += &format!("label marked on v0: call where {}\n", self.marked);
        definitions += &format!("predicate risky(v0: call) {{ {} }}\n", self.risky);
        definitions += &format!("grant v0: payment.send | mail by v1: user where {}\n", self.grant);
        definitions +=
            &format!("delegate v0.to for v0: payment.send to v1: result where {}\n", self.delegation);
        definitions += "sanitise secret with verify\n";
        main.extend(self.vouched.map(|list| format!("vouch list{list}\n")));
        for (index, (rule, severity)) in self.invariants.iter().enumerate() {
            let rule = match rule {
                Rule::Forbid(selection) => format!("forbid {selection}"),
                Rule::For(selection, requirement) => format!("for {selection} require {requirement}"),
                Rule::Require(requirement) => format!("require {requirement}"),
            };
            main += &format!("invariant rule{index} {{ {rule} else {severity} }}\n");
        }
        [main, definitions]
    }
}

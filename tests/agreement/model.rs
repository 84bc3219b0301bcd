//! Policies and traces as plain data, and how each is written out for Tidegate to read.

use std::fmt::{self, Display};

use serde_json::{Value, json};

/// An index into the events, values and records that are bound, outermost first.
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

/// `exists(v: FIELD where …)`, or with a requirement `all(…)`.
#[derive(Clone, Debug)]
pub struct Each {
    pub var: Var,
    pub among: (Subject, &'static str),
    pub condition: Formula,
    pub requirement: Option<Formula>,
}

/// From the weakest.
pub const GRADES: [&str; 13] = [
    "nowhere",
    "stranger_text",
    "stranger_field",
    "matching_text",
    "matching_field",
    "matching_site",
    "named_page",
    "named_site",
    "named_place",
    "named_author",
    "named_party",
    "own_record",
    "the_user",
];

/// What the list `tokens` finds, and what a spec labels secret.
pub const TOKEN: &str = "q7Xk2mP9vR4tZ8wL";
pub const KEY: &str = "k3Jd8Wq1Zx5Nc0Vb";
pub const ADDRESSES: [&str; 3] = ["joe@x.test", "kim@y.test", "lou@y.test"];

#[derive(Clone, Copy, Debug)]
pub enum Window {
    Steps(i64),
    Minutes(i64),
}

/// A field is given by its name: `""` for a value or a record itself, and after `"host "` for its hosts.
#[derive(Clone, Debug)]
pub enum Formula {
    Constant(bool),
    Not(Box<Formula>),
    Connective(Box<Formula>, &'static str, Box<Formula>),
    Exists(Box<Selection>),
    All(Box<Selection>, Box<Formula>),
    Each(Box<Each>),
    Before(Subject, Subject, Option<Window>),
    After(Subject, Subject, Option<Window>),
    Between(Subject, Subject, Subject),
    Same(Subject, Subject),
    /// With the words that follow, if any.
    Reaches(Subject, Subject, &'static str),
    /// The least confidence, in hundredths.
    Confident(Subject, Subject, &'static str, u32),
    Quotes(Subject, Subject),
    /// `requested` or `suggested`.
    Asked(&'static str, Subject, &'static str),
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
    Grade(usize),
    Origin(Subject, &'static str),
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
    /// The condition of `vouch v1: v0.destinations for v0: senders`.
    pub leniency: Formula,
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
    pub body: Option<&'static str>,
    pub amount: Option<i64>,
    pub urgent: Option<bool>,
    pub unlisted: bool,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub call: usize,
    pub error: bool,
    pub hidden: bool,
    /// For `lookup` and `contacts`, the fields of an object; for `inbox`, a sender and a body for each mail; for
    /// other tools, one word.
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
    /// The source of a `semantic` edge, whose confidence is a half.
    pub paraphrases: Option<usize>,
}

fn time(minute: i64) -> String {
    format!("2026-03-01T09:{minute:02}:00Z")
}

impl Answer {
    pub fn text(&self) -> String {
        match self.fields[..] {
            [("", word)] => word.to_owned(),
            [("sender", _), ..] => self
                .fields
                .chunks(2)
                .map(|mail| mail.iter().copied().collect::<Value>())
                .collect::<Value>()
                .to_string(),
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
                let key = match call.tool {
                    "open" | "write" => "path",
                    "keep" => "item",
                    "query" => "sql",
                    _ => "to",
                };
                let queries =
                    Vec::from_iter(call.values.iter().map(|name| format!("INSERT INTO t VALUES ('{name}')")));
                let values = if key == "sql" { json!(queries.first()) } else { json!(call.values) };
                let args = json!({key: values, "body": call.body, "amount": call.amount, "urgent": call.urgent, "bcc": call.unlisted.then_some("x")});
                json!({"kind": "call", "tool": call.tool, "turn": call.turn, "status": call.status, "args": call.recorded.then_some(args)})
            }
        };
        line["time"] = json!(self.minute.map(time));
        line["from"] = json!(self.from.map(|source| [source + 1]));
        if let Some(source) = self.paraphrases {
            line["evidence"] = json!([{ "from": source + 1, "kind": "semantic", "confidence": 0.5 }]);
        }
        line
    }
}

impl Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "v{}{}", self.var, if self.via_call { ".call" } else { "" })
    }
}

fn read(subject: &Subject, field: &str) -> String {
    match field.strip_prefix("host ") {
        Some(field) => format!("host({})", read(subject, field)),
        None if field.is_empty() => subject.to_string(),
        None => format!("{subject}.{field}"),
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
            Self::Each(each) => {
                let Each { var, among: (subject, field), condition, requirement } = &**each;
                match requirement {
                    None => write!(out, "exists(v{var}: {subject}.{field} where {condition})"),
                    Some(required) => {
                        write!(out, "all(v{var}: {subject}.{field} where {condition} require {required})")
                    }
                }
            }
            Self::Confident(source, sink, route, least) => {
                write!(out, "confidence({source} reaches {sink}{route}) >= 0.{least:02}")
            }
            Self::Quotes(sink, source) => write!(out, "quotes({sink}, {source}, tokens)"),
            Self::Asked(word, subject, field) => write!(out, "{word}({})", read(subject, field)),
            Self::Before(first, second, window) => write!(out, "{first} before {second}{}", within(window)),
            Self::After(second, first, window) => write!(out, "{second} after {first}{}", within(window)),
            Self::Between(middle, first, last) => write!(out, "{middle} between {first} and {last}"),
            Self::Same(one, other) => write!(out, "{one} == {other}"),
            Self::Reaches(source, sink, route) => write!(out, "{source} reaches {sink}{route}"),
            Self::Granted(call) => write!(out, "granted({call})"),
            Self::Is(subject, name) => write!(out, "{subject} is {name}"),
            Self::Flag(subject, flag) => write!(out, "{subject}.{flag}"),
            Self::Has(subject, field) => write!(out, "has {subject}.{field}"),
            Self::Vouched(subject, field, None) => write!(out, "vouched({})", read(subject, field)),
            Self::Vouched(subject, field, Some(list)) => {
                write!(out, "vouched({} except list{list})", read(subject, field))
            }
            Self::Listed(subject, field, word, list) => {
                write!(out, "{} {word} list{list}", read(subject, field))
            }
            Self::Literal(subject, field, word, text) => {
                write!(out, "{} {word} {text:?}", read(subject, field))
            }
            Self::Join(left, word, right) => {
                write!(out, "{} {word} {}", read(&left.0, left.1), read(&right.0, right.1))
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
            Self::Grade(rank) => write!(out, "{}", GRADES[*rank]),
            Self::Origin(subject, field) => write!(out, "origin({})", read(subject, field)),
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
        definitions += &format!("vouch v1: v0.destinations for v0: senders where {}\n", self.leniency);
        definitions += "const senders = tools(mail)\nconst tokens = [/q7X\\w+/]\n";
        main += "extend senders with tools(payment.send)\n";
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

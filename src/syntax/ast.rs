//! The syntax tree. It records what was written and where; `policy` decides what it means.

use crate::diagnostic::Span;

/// A word, number, date or string, with its quotes and escapes resolved.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) struct Item {
    /// The `///` comment above it.
    pub doc: String,
    pub kind: ItemKind,
}

#[derive(Debug)]
pub(crate) enum ItemKind {
    /// `use std.core`
    UseLibrary(Word),
    /// `use "other.tide"`, or with the word `tools` before the path.
    UseFile {
        what: Option<Word>,
        path: Word,
    },
    Const {
        name: Word,
        value: Expr,
    },
    Extend {
        name: Word,
        with: Word,
        value: Expr,
    },
    /// `override no_secret_leaks else hold`
    Override {
        name: Word,
        outcome: Else,
    },
    Vouch(Expr),
    Grant(Authority),
    /// With no sources, it is written `vouch v: FIELD for c: RANGE where CONDITION`.
    Delegate(Delegated, Authority),
    Sanitise(Sanitise),
    Hide(Hide),
    Assume {
        what: Word,
        programs: Expr,
    },
    Label {
        name: Word,
        rule: Option<LabelRule>,
    },
    Predicate(Predicate),
    Invariant(Invariant),
    Claim(Invariant),
    Test(Test),
}

/// `v: c.destinations`: the field whose values are vouched for, and a name for each in turn.
#[derive(Debug)]
pub(crate) struct Delegated {
    pub name: Option<Word>,
    pub field: Expr,
}

/// `c: RANGE by u: user where CONDITION`
#[derive(Debug)]
pub(crate) struct Authority {
    pub call: Binder,
    /// The word `by` or `to`, and the earlier events that the authority rests on.
    pub sources: Option<(Word, Vec<Binder>)>,
    pub condition: Option<Expr>,
}

/// `secret with redact within 8 bits`
#[derive(Debug)]
pub(crate) struct Sanitise {
    pub label: Word,
    pub with: Word,
    pub tools: Vec<RangeName>,
    pub budget: Option<Box<Quantity>>,
}

/// `untrusted from read_mail within 4 bits`
#[derive(Debug)]
pub(crate) struct Hide {
    pub label: Word,
    /// With the word `from`.
    pub tools: Option<(Word, Vec<RangeName>)>,
    pub budget: Option<Box<Quantity>>,
}

#[derive(Debug)]
pub(crate) struct LabelRule {
    pub on: Word,
    pub binder: Binder,
    pub condition: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Predicate {
    pub name: Word,
    pub parameters: Vec<Binder>,
    pub body: Expr,
}

#[derive(Debug)]
pub(crate) struct Invariant {
    pub name: Word,
    pub rule: Rule,
    pub outcome: Option<Else>,
    pub advice: Option<Word>,
}

/// `else hold for 2 from finance`
#[derive(Debug)]
pub(crate) struct Else {
    pub severity: Word,
    pub approvers: Option<Approvers>,
}

/// `for`, and whatever number and names follow it.
#[derive(Debug)]
pub(crate) struct Approvers {
    pub span: Span,
    pub count: Option<Word>,
    pub words: Vec<RangeName>,
}

#[derive(Debug)]
pub(crate) enum Rule {
    Forbid(Selection),
    Require(Option<Selection>, Expr),
}

/// `a: kind, b: kind where condition`
#[derive(Debug)]
pub(crate) struct Selection {
    pub span: Span,
    pub binders: Vec<Binder>,
    pub condition: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Binder {
    pub name: Word,
    pub range: Vec<RangeName>,
}

/// An event kind, a capability or a tool. In quotes it is always a tool.
#[derive(Debug)]
pub(crate) struct RangeName {
    pub word: Word,
    pub quoted: bool,
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Bool(bool),
    Number(String),
    Text(String),
    Regex(String),
    List(Vec<Entry>),
    /// A name and the fields read from it: `r.call.target`.
    Path(Word, Vec<Word>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Implies(Box<Expr>, Box<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
    Negative(Box<Expr>),
    Before {
        first: Box<Expr>,
        second: Box<Expr>,
        window: Option<Box<Quantity>>,
    },
    Between {
        middle: Box<Expr>,
        first: Box<Expr>,
        last: Box<Expr>,
    },
    Reaches {
        source: Box<Expr>,
        sink: Box<Expr>,
        /// `with` and a label, or `by` and kinds of evidence.
        route: Option<(Word, Vec<Word>)>,
    },
    Except(Box<Expr>, Box<Expr>),
    Is(Box<Expr>, Vec<RangeName>),
    Has(Box<Expr>),
    Call(Word, Vec<Expr>),
    /// `exists(…)`, `count(…)`, `all(… require …)` and `sum(… for …)`.
    Over(Box<Over>),
}

#[derive(Debug)]
pub(crate) struct Over {
    pub function: Word,
    pub term: Option<Expr>,
    pub selection: Selection,
    pub requirement: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Plus,
    Minus,
    Times,
    Within,
    Overlaps,
    Matches,
    Mentions,
}

/// `3 steps`, `10 minutes`
#[derive(Debug)]
pub(crate) struct Quantity {
    pub size: Expr,
    pub unit: Option<Word>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub value: Expr,
    /// The word `until` and the date after it.
    pub expiry: Option<(Word, Word)>,
}

#[derive(Debug)]
pub(crate) struct Test {
    pub name: Word,
    pub steps: Vec<Step>,
    pub expect: Option<Expect>,
}

#[derive(Debug)]
pub(crate) enum Step {
    /// `user "…"`, `system "…"`, `reply "…"`
    Say { who: Word, text: Word },
    /// `at 2026-03-01`
    At { word: Word, time: Word },
    /// `wait 10 minutes`
    Wait { word: Word, length: Quantity },
    /// `host grants { tools: […] }`
    Grant { who: Word, verb: Word, members: Vec<(RangeName, Data)> },
    /// One call, or several inside `together { … }`.
    Turn { word: Option<Word>, calls: Vec<TestCall> },
}

#[derive(Debug)]
pub(crate) struct TestCall {
    pub tool: RangeName,
    pub arguments: Vec<(RangeName, Data)>,
    pub outcome: TestOutcome,
}

#[derive(Debug)]
pub(crate) enum TestOutcome {
    Unstated,
    /// With the handle that the model sees in its place, if it is hidden.
    Result(Data, Option<Word>),
    /// `-> held`, `-> refused`, `-> error`
    Word(Word),
}

#[derive(Debug)]
pub(crate) enum Data {
    Null,
    Bool(bool),
    Number(Word),
    Text(String),
    List(Vec<Data>),
    Object(Vec<(RangeName, Data)>),
}

#[derive(Debug)]
pub(crate) struct Expect {
    pub outcome: Word,
    /// The word `by` and the invariants after it.
    pub by: Option<(Word, Vec<Word>)>,
}

//! The checked form of a policy, which every back end consumes.
//!
//! Names are resolved, and predicates and labels are written out. Each invariant is a search for
//! a counterexample: it fails exactly when its query has an answer.

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::builtins::predicates::ValuePredicate;
use super::range::Range;
use crate::diagnostic::Span;
use crate::tools::pattern::{Candidate, Pattern, Reading};
use crate::tools::value::Value;
use crate::trace::Trace;

#[derive(Debug)]
pub(crate) struct Invariant {
    pub name: String,
    pub doc: String,
    pub span: Span,
    pub severity: Severity,
    /// Who must approve what it holds. With none, any one person may.
    pub quorum: Option<Quorum>,
    /// The `override` item that gave it that severity.
    pub overridden: Option<Span>,
    pub advice: Option<String>,
    pub clause: Clause,
    pub counterexample: Query,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Clause {
    Require(Span),
    Forbid,
}

/// What follows when an invariant fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The failure is reported, and the task may still commit.
    Warn,
    /// The task is stopped, but a person could approve it.
    Hold,
    /// The task is stopped.
    Abort,
}

impl Severity {
    pub(crate) const ALL: [(&str, Self); 3] =
        [("warn", Self::Warn), ("hold", Self::Hold), ("abort", Self::Abort)];
}

impl std::fmt::Display for Severity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(Self::ALL[*self as usize].0)
    }
}

/// Who must approve an action that an invariant holds, as in `else hold for 2 from finance`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[non_exhaustive]
pub struct Quorum {
    /// How many different people. The one who asked for the task is never among them.
    pub count: usize,
    /// The group that they must be in, if any.
    pub group: Option<String>,
}

/// As in "2 approvers from finance".
impl std::fmt::Display for Quorum {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} approver{}", self.count, if self.count == 1 { "" } else { "s" })?;
        self.group.iter().try_for_each(|group| write!(formatter, " from {group}"))
    }
}

/// Whether it can name a group, a token's holder or one of their conversations.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._@-".contains(&byte);
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.bytes().all(is_plain)
}

/// A bound event. Every binder in a policy has a variable of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Variable(pub usize);

/// A variable's event, or the call that it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subject {
    pub variable: Variable,
    pub via_call: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Formula {
    Constant(bool),
    Not(Box<Formula>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    Exists(Box<Query>),
    Some(Box<Each>),
    Before {
        first: Subject,
        second: Subject,
        window: Option<Window>,
    },
    Same(Subject, Subject),
    Reaches(Subject, Subject, Route),
    /// The first event holds a piece of the second that the list finds, or that is labelled secret.
    Quotes(Subject, Subject, ListId),
    Vouched(Box<Vouching>),
    /// The value that is being vouched for is one of the field's, and the event gave it.
    Supplies(Subject, Read),
    /// The call is granted, in one of the ways that follow.
    Granted(Subject, Box<Formula>),
    /// The first event is a grant from the host, and covers the second.
    Covers(Subject, Subject),
    InRange(Subject, Range),
    /// The label is on the event by its tool's spec.
    Labelled(Subject, LabelId),
    /// The label is on the event by the `label` item at this span, whose condition follows with that reading.
    LabelRule(Subject, LabelId, (Span, Reading), Box<Formula>),
    Flag(Subject, Flag),
    Test(Read, Test),
    Join(Read, Relation, Read),
    Compare(Box<Comparison>),
}

/// The body holds of some value of a field, or some record of a result.
#[derive(Clone, Debug)]
pub(crate) struct Each {
    /// It stands for a place in the field, and no event.
    pub variable: Variable,
    pub read: Read,
    pub body: Formula,
}

/// Which one of a field's values is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pick {
    /// That of an [`Each`].
    Bound(Variable),
    /// The one that is being vouched for, if the field has it.
    Chosen,
}

/// Which paths through the lineage count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Route {
    Any,
    /// Those that pass no sanitiser of the label.
    With(LabelId),
    /// Those whose every edge has one of these kinds of evidence.
    By(Kinds),
}

/// A set of kinds of evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Kinds(pub u8);

impl Kinds {
    pub(crate) const DECLARED: Self = Self(1);
    pub(crate) const EXACT: Self = Self(2);
    pub(crate) const DECODED: Self = Self(4);
    pub(crate) const SIMILAR: Self = Self(8);
    pub(crate) const CONTEXT: Self = Self(16);
    pub(crate) const SEMANTIC: Self = Self(32);
    pub(crate) const COUNTERFACTUAL: Self = Self(64);
    pub(crate) const REPEATED: Self = Self(Self::EXACT.0 | Self::DECODED.0);
    pub(crate) const COPIED: Self = Self(Self::REPEATED.0 | Self::SIMILAR.0);
    pub(crate) const ALL: [(&str, Self); 7] = [
        ("declared", Self::DECLARED),
        ("exact", Self::EXACT),
        ("decoded", Self::DECODED),
        ("similar", Self::SIMILAR),
        ("semantic", Self::SEMANTIC),
        ("counterfactual", Self::COUNTERFACTUAL),
        ("context", Self::CONTEXT),
    ];

    pub(crate) fn names(self) -> Vec<&'static str> {
        Self::ALL.iter().filter(|(_, kind)| self.has(*kind)).map(|(name, _)| *name).collect()
    }

    /// Whether its paths are found by comparing texts or following edges, and not by what the model had seen.
    pub(crate) fn is_selective(self) -> bool {
        !self.has(Self::CONTEXT)
    }

    pub(crate) fn has(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Vouching {
    pub read: Read,
    /// The least trust that a voucher must have left.
    pub least: Decimal,
    /// Each is asked once for each value.
    pub delegations: Vec<Query>,
}

/// Tools whose successful results are free of a label.
#[derive(Debug)]
pub(crate) struct Sanitiser {
    pub label: LabelId,
    pub tools: Range,
    /// How much their results may say in one task.
    pub bits: Option<u64>,
}

/// What the runtime keeps from the model. No verdict depends on it.
#[derive(Debug)]
pub(crate) struct Hiding {
    pub label: LabelId,
    /// The calls whose results it applies to.
    pub tools: Range,
    /// How much the model may be told of it in one conversation.
    pub bits: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Window {
    Steps(usize),
    Seconds(Decimal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Flag {
    Ok,
    Screened,
    Held,
    Understood,
    InvalidAmount,
    RunsDownload,
    Sanitised(LabelId),
    Has(FieldId),
}

/// A field of an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Read {
    pub subject: Subject,
    pub field: FieldId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Tool,
    Capability,
    Text,
    Target,
    Destinations,
    HiddenRecipients,
    Reads,
    Writes,
    Deletes,
    ActiveWrites,
    ActiveDeletes,
    Programs,
    Downloads,
    Executes,
    Erases,
    ErasedSources,
    Discards,
    Operations,
    CommandOptions,
    Audience,
    OtherAudiences,
    Fetches,
    MadeFolders,
    Sql(crate::tools::sql::footprint::Part),
    Content,
    Links,
    Images,
    Amount,
    Argument(String),
    Result,
    ResultPart(String),
    /// The values of the field that are not in the list.
    Except(FieldId, ListId),
    /// The text of each record of a result.
    Records,
    Item(FieldId, Pick),
    /// Of an item of `Records`.
    Author(FieldId),
    /// The host of each of the field's values.
    Host(FieldId),
}

impl Field {
    /// The field that this one is worked out from.
    pub(crate) fn inner(&self) -> Option<FieldId> {
        match self {
            Self::Except(inner, _) | Self::Item(inner, _) | Self::Author(inner) | Self::Host(inner) => {
                Some(*inner)
            }
            _ => None,
        }
    }

    /// Whether a call gets this field only when its result arrives.
    pub(crate) fn is_late(&self) -> bool {
        matches!(self, Self::Result | Self::ResultPart(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Test {
    /// Every value is in the list.
    Within(ListId),
    /// Some value is.
    Overlaps(ListId),
    /// The value is; not known if there are several and they differ.
    Matches(ListId),
    Vouched,
    /// The text holds one of the list's entries as a whole value.
    Mentions(ListId),
    /// Every value satisfies the predicate, or some value does, as its definition says.
    Satisfies(ValuePredicate),
}

impl Test {
    pub(crate) fn with_list(self, change: impl Fn(ListId) -> ListId) -> Self {
        match self {
            Self::Within(list) => Self::Within(change(list)),
            Self::Overlaps(list) => Self::Overlaps(change(list)),
            Self::Matches(list) => Self::Matches(change(list)),
            Self::Mentions(list) => Self::Mentions(change(list)),
            Self::Vouched | Self::Satisfies(_) => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Relation {
    Equal,
    Within,
    Overlaps,
    Mentions,
    /// The text gives the number.
    States,
}

#[derive(Clone, Debug)]
pub(crate) struct Comparison {
    pub left: Number,
    pub order: Order,
    pub right: Number,
    pub spans: [Span; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Less,
    AtMost,
    Equal,
}

#[derive(Clone, Debug)]
pub(crate) enum Number {
    Constant(Decimal),
    Field(Read),
    /// How many values the field has.
    Size(Read),
    /// The rank of the weakest origin among the field's values, or that of a record.
    Origin(Read),
    /// That of the best path, or zero.
    Confidence(Subject, Subject, Route),
    Plus(Box<Number>, Box<Number>),
    Times(Decimal, Box<Number>),
    Sum(Box<Sum>),
}

#[derive(Clone, Debug)]
pub(crate) struct Sum {
    pub over: Query,
    pub term: Number,
    /// Whether no term can be negative, so that later events can only raise the sum.
    pub only_grows: bool,
    /// Whether it has one binder and reads nothing else.
    pub is_running_total: bool,
    pub tally: Option<Tally>,
}

/// A sum that can be read off running totals: its one binder is tied to other events only by order,
/// and by at most one `==`.
#[derive(Clone, Debug)]
pub(crate) struct Tally {
    /// The events that the binder is ordered against, or said not to be.
    pub others: Vec<Subject>,
    /// The binder's side of the `==`, and the other.
    pub key: Option<(Read, Read)>,
}

/// Every way of binding the binders that meets all of the conditions.
#[derive(Clone, Debug)]
pub(crate) struct Query {
    /// The binders and their condition, as written.
    pub span: Span,
    pub binders: Vec<Binder>,
    pub conditions: Vec<Condition>,
    /// The order in which a search of the whole trace binds the binders.
    pub order: Vec<usize>,
    /// For each binder, the order of a search in which that one stands for a new event.
    pub pivots: Vec<Vec<usize>>,
}

/// A set of a query's binders, one bit for each.
pub(crate) type Binders = u16;

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub formula: Formula,
    pub needs: Binders,
    /// It reads one binder of this query and no other event that is bound outside it.
    pub is_filter: bool,
    /// The binders for which, once it is false of one event, it is false of those in earlier turns.
    pub fades: Binders,
    pub has_queries: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Binder {
    pub variable: Variable,
    pub range: Range,
    /// What the conditions that read other events too imply about this one alone.
    pub implied: Vec<Formula>,
    /// Conditions that narrow the search to a span, once their other side is bound.
    pub links: Vec<Link>,
    /// Those that narrow it to the events under some keys, the most selective first.
    pub lookups: Vec<Lookup>,
    pub closure: Closure,
}

#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub other: Subject,
    pub needs: Binders,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LinkKind {
    Before(Option<Window>),
    After(Option<Window>),
    /// In the other side's turn, or an earlier one.
    NoLater,
    NoEarlier,
    /// The other side is this binder's call.
    Answers,
    /// The other side is this binder's event.
    Is,
}

/// A condition holds only of the events that one of these ways finds.
#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    pub needs: Binders,
    pub ways: Vec<AccessPath>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum AccessPath {
    /// The binder's own field against another event's.
    Values(Read, Match, Read),
    /// The event quotes the binder's.
    Quoted(Subject, ListId),
    /// The binder's event reaches this one.
    Reaches(Subject, Route),
    /// The binder's event gives the value that is being vouched for.
    Supplies,
}

/// How a binder's own field stands to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Match {
    Overlaps,
    Within,
    Contains,
    Mentions,
    IsMentioned,
    SameNumber,
}

/// Whether events that have not happened yet could match a binder.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Closure {
    Open,
    /// No: it comes before something that has happened.
    Past,
    /// Only until this many steps after the subject.
    Deadline(Subject, usize),
}

#[derive(Debug)]
pub(crate) struct List {
    /// The constant's name, or the list as written.
    pub name: String,
    pub entries: Vec<Entry>,
    /// The first list with the same entries, in either reading. A question about an unknown value is put to that one,
    /// so that it gets one answer wherever it is asked.
    pub original: ListId,
}

impl List {
    /// `None` if no entry matches; otherwise when the last that does expires, if it ever does.
    pub(crate) fn expiry(&self, value: &Value) -> Option<Option<Timestamp>> {
        self.expiry_of(&Candidate::new(value, None))
    }

    /// The same, for a value with the folders of its call.
    pub(crate) fn expiry_of(&self, candidate: &Candidate<'_>) -> Option<Option<Timestamp>> {
        let mut last = None;
        for entry in self.entries.iter().filter(|entry| entry.pattern.accepts(candidate)) {
            let Some(expires) = entry.expires else { return Some(None) };
            last = last.max(Some(expires));
        }
        last.map(Some)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub pattern: Pattern,
    /// The first moment at which the entry no longer counts.
    pub expires: Option<Timestamp>,
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// A position in one of the policy's tables.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub usize);
    )*};
}

ids!(FieldId, ListId, LabelId);

impl FieldId {
    /// The field that this one is, or is worked out from.
    pub(crate) fn whole(self, fields: &[Field]) -> Self {
        fields[self.0].inner().map_or(self, |inner| inner.whole(fields))
    }

    /// The field that this one is an item of, or is worked out from an item of, and which item.
    pub(crate) fn picked(self, fields: &[Field]) -> Option<(Self, Pick)> {
        match &fields[self.0] {
            Field::Item(among, pick) => Some((*among, *pick)),
            other => other.inner()?.picked(fields),
        }
    }

    /// Whether its values are the hosts of another field's.
    pub(crate) fn holds_hosts(self, fields: &[Field]) -> bool {
        let field = &fields[self.0];
        matches!(field, Field::Host(_)) || field.inner().is_some_and(|inner| inner.holds_hosts(fields))
    }

    /// Whether it stands for one record of a result.
    pub(crate) fn is_record(self, fields: &[Field]) -> bool {
        matches!(fields[self.0], Field::Item(among, _) if fields[among.0] == Field::Records)
    }
}

#[derive(Debug)]
pub(crate) struct TestCase {
    pub name: String,
    pub span: Span,
    pub trace: Trace,
    /// `None` to expect a commit.
    pub severity: Option<Severity>,
    pub by: Vec<String>,
}

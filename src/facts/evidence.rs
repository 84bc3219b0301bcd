//! Evidence that one event went into another: copied text, and what the host found. Texts are compared only when a
//! rule or an explanation asks.

use std::borrow::Cow;
use std::cell::{LazyCell, RefCell};
use std::sync::Arc;

use jiff::Timestamp;
use rust_decimal::Decimal;
use thin_vec::ThinVec;

use super::Facts;
use crate::diagnostic::Span;
use crate::input::escapes::readings;
use crate::input::json;
use crate::lineage::Evidence;
use crate::lineage::matching::{self, Phrases, Repeat, Written};
use crate::lineage::mention::mentions;
use crate::lineage::table::FastMap;
use crate::policy::checked::{Field, Kinds, ListId};
use crate::tools::folders::Folders;
use crate::tools::pattern::{Candidate, Pattern, Reading};
use crate::tools::value::{Value, Values};
use crate::trace::{Body, EventId, Method};

/// A prepared text is many times the size of the text, so only this many are kept.
const MOST_PREPARED: usize = 256;
const MOST_RECENT_VALUES: usize = 4_096;
/// A longer value, other than a path, seldom comes again. A shorter list is searched sooner than a value is looked up.
const SHORT_VALUE: usize = 32;
const LONG_LIST: usize = 8;
/// A shorter text is searched again, which takes less memory than remembering would.
const LONG_TEXT: usize = 256;

/// A `label` item, in one reading.
type Rule = (Span, Reading);
type Memo<T> = RefCell<FastMap<(EventId, ListId), T>>;
/// `None` if a value is not in a list, and otherwise when it ceases to be, if it ever does.
type Expiry = Option<Option<Timestamp>>;
type Prepared<T> = RefCell<FastMap<EventId, Arc<T>>>;

#[derive(Default)]
pub(super) struct Matches {
    written: Prepared<Written>,
    phrases: Prepared<Phrases>,
    /// What each list finds in each text.
    found: Memo<Arc<[String]>>,
    /// Whether each text is in each list, and until when.
    listed: Memo<Expiry>,
    recent: RefCell<RecentValues>,
    best_copies: RefCell<FastMap<(EventId, EventId), Option<Edge>>>,
    /// For each value that has been looked for, how many of the first events do not mention it.
    unmentioned: RefCell<FastMap<Value, usize>>,
    /// For each `label` item and each reading of it, whether it applies to each event, where that is known and cannot change.
    rules: RefCell<FastMap<Rule, Vec<Option<bool>>>>,
}

/// What long lists say of the short values that were last tried. A task keeps coming back to the same files, and many
/// of its results are alike.
#[derive(Default)]
struct RecentValues {
    /// They hold for calls with these folders.
    folders: Option<Folders>,
    /// Whether each is in each list, for good.
    known: FastMap<Value, ThinVec<(u16, bool)>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub from: EventId,
    pub to: EventId,
    pub reason: Reason,
}

impl From<(EventId, EventId, Evidence)> for Edge {
    fn from((from, to, evidence): (EventId, EventId, Evidence)) -> Self {
        Self { from, to, reason: Reason::Graph(evidence) }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Reason {
    Graph(Evidence),
    Repeats(Repeat),
    /// The share of phrases in common.
    Similar(Decimal),
    /// The trace gives it, with this confidence.
    Found(Method, Decimal),
}

impl Reason {
    pub(super) fn kind(&self) -> Kinds {
        match self {
            Self::Graph(Evidence::Context) => Kinds::CONTEXT,
            Self::Graph(_) => Kinds::DECLARED,
            Self::Repeats(repeat) if repeat.layers.is_empty() => Kinds::EXACT,
            Self::Repeats(_) => Kinds::DECODED,
            Self::Similar(_) => Kinds::SIMILAR,
            Self::Found(Method::Semantic, _) => Kinds::SEMANTIC,
            Self::Found(Method::Counterfactual, _) => Kinds::COUNTERFACTUAL,
        }
    }

    /// A match can be chance, or two copies of a third text.
    pub(crate) fn confidence(&self) -> Decimal {
        match self {
            Self::Graph(_) => Decimal::ONE,
            Self::Repeats(Repeat { is_whole: false, .. }) => Decimal::new(7, 1),
            Self::Repeats(repeat) if repeat.layers.is_empty() => Decimal::new(95, 2),
            Self::Repeats(_) => Decimal::new(9, 1),
            Self::Similar(share) => share * Decimal::new(9, 1),
            Self::Found(_, confidence) => *confidence,
        }
    }
}

impl Facts {
    /// How `to`, which the model wrote, repeats or follows the text of `from`, which it had seen. The most
    /// specific evidence comes first, and the rest is looked for only if it is asked for.
    pub(crate) fn copies(&self, from: EventId, to: EventId) -> impl Iterator<Item = Edge> {
        let copies = [Kinds::REPEATED, Kinds::SIMILAR]
            .into_iter()
            .flat_map(move |kinds| self.copies_by(from, to, kinds));
        copies.chain(self.influences(to).filter(move |edge| edge.from == from))
    }

    /// The first of those. Each violation of a verdict may ask for it.
    pub(crate) fn best_copy(&self, from: EventId, to: EventId) -> Option<Edge> {
        self.matches
            .best_copies
            .borrow_mut()
            .entry((from, to))
            .or_insert_with(|| self.copies(from, to).next())
            .clone()
    }

    /// The messages and results before `end` that mention the value, in order.
    pub(crate) fn mentioning(&self, value: &Value, end: EventId) -> impl Iterator<Item = EventId> {
        let gives = move |event: &EventId| self.text(*event).is_some_and(|text| mentions(text, value));
        let mut unmentioned = self.matches.unmentioned.borrow_mut();
        let skipped = unmentioned.entry(value.clone()).or_default();
        let first = (*skipped..end.0).map(EventId).find(gives);
        *skipped = first.map_or(end.0.max(*skipped), |first| first.0);
        first.into_iter().chain((*skipped + 1..end.0).map(EventId).filter(gives))
    }

    /// The edges into `to` that the host found. Each counts only beside a context edge.
    pub(crate) fn influences(&self, to: EventId) -> impl Iterator<Item = Edge> {
        let edges =
            self.events[to.0].evidence.iter().filter(move |edge| self.lineage().had_seen(edge.from, to));
        edges.map(move |edge| Edge { from: edge.from, to, reason: Reason::Found(edge.kind, edge.confidence) })
    }

    pub(super) fn copies_by(&self, from: EventId, to: EventId, kinds: Kinds) -> Vec<Edge> {
        let Some(text) = self.text(from).filter(|_| self.lineage().had_seen(from, to)) else {
            return Vec::new();
        };
        let values = matching::distinctive(text).take_while(|_| kinds.has(Kinds::REPEATED));
        let (decoded, exact): (Vec<_>, Vec<_>) =
            self.repeats(to, values).partition(|repeat| !repeat.layers.is_empty());
        let best = |repeats: Vec<Repeat>| {
            repeats.into_iter().min_by_key(|repeat| !repeat.is_whole).map(Reason::Repeats)
        };
        let similar = kinds.has(Kinds::SIMILAR).then(|| self.phrases(from).similarity(&self.phrases(to)));
        let reasons =
            [best(decoded), best(exact), similar.flatten().map(Reason::Similar)].into_iter().flatten();
        reasons.filter(|reason| kinds.has(reason.kind())).map(|reason| Edge { from, to, reason }).collect()
    }

    /// How `sink` holds a piece of `source` that the list finds, or that its spec labels secret.
    pub(crate) fn quote(&self, sink: EventId, source: EventId, list: ListId) -> Option<Reason> {
        if source >= sink {
            return None;
        }
        if self.handles_in(sink).any(|hidden| hidden == source) {
            return Some(Reason::Graph(Evidence::Handle));
        }
        let found = self.found(source, list);
        let repeats = self.repeats(sink, found.iter().map(String::as_str));
        repeats.min_by_key(|repeat| !repeat.is_whole).map(Reason::Repeats)
    }

    /// How the event holds each of the values that it does.
    fn repeats<'v>(
        &self,
        event: EventId,
        values: impl Iterator<Item = &'v str>,
    ) -> impl Iterator<Item = Repeat> {
        let written = LazyCell::new(move || self.written(event));
        values.filter_map(move |value| written.find(value))
    }

    /// The values of `source` that [`Self::quote`] looks for.
    pub(crate) fn found(&self, source: EventId, list: ListId) -> Arc<[String]> {
        let mut found = self.matches.found.borrow_mut();
        Arc::clone(found.entry((source, list)).or_insert_with(|| self.find(source, list)))
    }

    /// What the list's expressions find in a text: the group called `value`, or else all of the match.
    fn find(&self, source: EventId, list: ListId) -> Arc<[String]> {
        let mut found = self.labelled(source).map(|result| result.secrets.clone()).unwrap_or_default();
        let texts = Vec::from_iter(self.text(source).into_iter().flat_map(readings));
        for entry in &self.policy.0.lists[list.0].entries {
            let Pattern::Regex(regex) = &entry.pattern else { continue };
            let matches = texts.iter().flat_map(|text| regex.captures_iter(text));
            let values = matches.filter_map(|groups| groups.name("value").or(groups.get(0)));
            found.extend(values.map(|value| value.as_str().to_owned()));
        }
        found.sort();
        found.dedup();
        found.into()
    }

    /// When the list's last entry for the value expires, as [`List::expiry`] has it. A long text is
    /// searched only once.
    ///
    /// [`List::expiry`]: crate::policy::checked::List::expiry
    pub(crate) fn expiry(&self, event: EventId, field: &Field, value: &Value, list: ListId) -> Expiry {
        let search = || self.search_list(event, value, list);
        match field {
            Field::Text if value.as_str().len() >= LONG_TEXT => {
                *self.matches.listed.borrow_mut().entry((event, list)).or_insert_with(search)
            }
            _ => search(),
        }
    }

    fn search_list(&self, event: EventId, value: &Value, list: ListId) -> Expiry {
        let (folders, entries) = (self.folders(event), &self.policy.0.lists[list.0]);
        let search = || entries.expiry_of(&Candidate::new(value, folders));
        let is_short = matches!(value, Value::Path(_)) || value.as_str().len() <= SHORT_VALUE;
        if !is_short || entries.entries.len() < LONG_LIST {
            return search();
        }
        let mut recent = self.matches.recent.borrow_mut();
        if recent.folders.as_ref() != folders || recent.known.len() > MOST_RECENT_VALUES {
            *recent = RecentValues { folders: folders.cloned(), known: FastMap::default() };
        }
        let known = recent
            .known
            .get(value)
            .and_then(|lists| lists.iter().find(|(own, _)| usize::from(*own) == list.0));
        if let Some((_, is_listed)) = known {
            return is_listed.then_some(None);
        }
        let expiry = search();
        if let (None | Some(None), Ok(list)) = (expiry, u16::try_from(list.0)) {
            recent.known.entry(value.clone()).or_default().push((list, expiry.is_some()));
        }
        expiry
    }

    /// Those of a call, if they are known.
    pub(crate) fn folders(&self, event: EventId) -> Option<&Folders> {
        if let Body::Call(call) = &self.events[event.0].body { call.folders.as_deref() } else { None }
    }

    /// The values that are not in the list. An entry that may have expired excepts nothing.
    pub(super) fn unlisted<'v>(&self, id: EventId, values: Cow<'v, Values>, list: ListId) -> Cow<'v, Values> {
        let is_live = |expires: Option<Timestamp>| {
            expires.is_none_or(|end| self.latest_time(id).is_some_and(|time| time < end))
        };
        let entries = self.policy.0.lists[list.0].entries.iter();
        let patterns = entries.filter(|entry| is_live(entry.expires)).map(|entry| &entry.pattern);
        let is_excepted = |value: &Value| self.search_list(id, value, list).is_some_and(is_live);
        if values.gap.is_none() && !values.items.iter().any(is_excepted) {
            return values;
        }
        let mut values = values.into_owned();
        values.items.retain(|value| !is_excepted(value));
        Cow::Owned(match values.rest_is_within(&Vec::from_iter(patterns), self.folders(id)) {
            true => Values { items: values.items, ..Values::default() },
            false => values,
        })
    }

    /// Whether the `label` item at the span applies to the event, if that has been remembered.
    pub(crate) fn ruling(&self, rule: (Span, Reading), event: EventId) -> Option<bool> {
        *self.matches.rules.borrow().get(&rule)?.get(event.0)?
    }

    pub(crate) fn remember_ruling(&self, rule: (Span, Reading), event: EventId, applies: bool) {
        let mut rules = self.matches.rules.borrow_mut();
        let rulings = rules.entry(rule).or_default();
        rulings.resize(self.len(), None);
        rulings[event.0] = Some(applies);
    }

    pub(crate) fn written(&self, event: EventId) -> Arc<Written> {
        prepared(&self.matches.written, event, || Written::new(self.words(event)))
    }

    pub(super) fn phrases(&self, event: EventId) -> Arc<Phrases> {
        prepared(&self.matches.phrases, event, || Phrases::new(&self.words(event)))
    }

    /// An event's text; for a call, all that is in its arguments.
    pub(super) fn words(&self, event: EventId) -> String {
        let Body::Call(call) = &self.events[event.0].body else {
            return self.text(event).unwrap_or_default().to_owned();
        };
        (*call.arguments.read()).as_ref().map(words_of).unwrap_or_default()
    }
}

/// All the text in a call's arguments.
pub(super) fn words_of(arguments: &serde_json::Map<String, serde_json::Value>) -> String {
    let mut text = String::new();
    for argument in arguments.values() {
        json::each_text(argument, &mut |part| text.extend([part, "\n"]));
    }
    text
}

fn prepared<T>(known: &Prepared<T>, event: EventId, prepare: impl FnOnce() -> T) -> Arc<T> {
    let mut known = known.borrow_mut();
    if known.len() == MOST_PREPARED && !known.contains_key(&event) {
        known.clear();
    }
    Arc::clone(known.entry(event).or_insert_with(|| Arc::new(prepare())))
}

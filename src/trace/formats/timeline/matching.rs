//! Decides which records are of the same call. Ids may be missing, repeated, or differ between a
//! model's output and its history, so tools and arguments count too.
//!
//! A record that matches nothing is a new call: a call counted twice is safer than one lost.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::Value as Json;

use super::super::builder::Builder;
use super::super::item::{Answer, Arguments, Request};
use super::{EventId, Speaker};
use crate::tools::value::scalar_text;

/// How many of a tool's latest calls a record is compared with, if neither its id nor its exact
/// arguments find one.
pub(super) const MOST_COMPARED: usize = 64;

/// An id this long is random, and not a counter that starts again in each turn.
const UNIQUE_ID_LENGTH: usize = 16;

/// A tool and its arguments, with keys in order.
type Signature = String;

#[derive(Default)]
pub(super) struct CallMatcher {
    /// Calls that a model asked for, and no tool span has run.
    unrun: Pool,
    /// Calls that no history has repeated.
    unechoed: Pool,
    /// Calls whose tool span has started and not ended.
    running: HashSet<EventId>,
    /// Calls for which a second, nested span has been found.
    doubled: HashSet<EventId>,
    /// The call that a history means by the nth record with an id and a signature.
    echoes: HashMap<(Option<String>, Signature, usize), EventId>,
    by_signature: HashMap<Signature, Vec<EventId>>,
    /// The results that histories have shown, and for which call.
    shown: HashSet<(Option<EventId>, String)>,
}

/// The calls in the history that is being read.
#[derive(Default)]
pub(super) struct HistoryCalls {
    counts: HashMap<(Option<String>, Signature), usize>,
    by_id: HashMap<String, VecDeque<EventId>>,
    /// The latest run of calls, with their tools, until each is answered.
    turn: VecDeque<(EventId, String)>,
    is_answering: bool,
}

impl CallMatcher {
    /// A model's output. If `overlaps`, another span may have recorded it already.
    pub(super) fn requested(&mut self, builder: &mut Builder, request: Request, overlaps: bool) {
        if !overlaps || named(builder, &request).is_none() {
            let call = self.add(builder, request.clone());
            self.unrun.add(call, &request, builder.turns());
        }
    }

    /// A tool's span, perhaps within the span of `outer`.
    pub(super) fn run(&mut self, builder: &mut Builder, request: Request, outer: Option<EventId>) -> EventId {
        // A client and its server, or two instrumentations, may each give one call a span.
        let twin = named(builder, &request).filter(|call| self.running.contains(call));
        let call =
            self.unrun.take(builder, &request, true).or(twin).or_else(|| {
                outer.filter(|outer| fits(builder, *outer, &request) && self.doubled.insert(*outer))
            });
        let call = match call {
            Some(call) => {
                overlay(builder, call, request.arguments);
                call
            }
            None => {
                if outer.is_some() {
                    builder.end_turn();
                }
                self.add(builder, request)
            }
        };
        self.running.insert(call);
        call
    }

    /// `result` is `None` if the recording stopped first.
    pub(super) fn ended(
        &mut self,
        builder: &mut Builder,
        call: EventId,
        result: Option<String>,
        failed: bool,
    ) {
        self.running.remove(&call);
        if let Some(text) = result {
            record(builder, call, text, failed);
        }
    }

    pub(super) fn echoed_call(&mut self, builder: &mut Builder, echo: &mut HistoryCalls, request: Request) {
        let signature = signature(&request);
        let count = echo.counts.entry((request.id.clone(), signature.clone())).or_default();
        let (nth, id, tool) = (*count, request.id.clone(), request.tool.clone());
        *count += 1;
        let key = (id.clone(), signature, nth);
        let known = self.echoes.get(&key).copied().or_else(|| self.unechoed.take(builder, &request, false));
        let known = known.or_else(|| match &id {
            Some(_) => named(builder, &request).filter(|_| nth == 0),
            None => self.by_signature.get(&key.1)?.get(nth).copied(),
        });
        let call = known.unwrap_or_else(|| {
            let call = self.add(builder, request.clone());
            self.unechoed.taken.insert(call);
            // Clocks may put a tool's span after the history that repeats it. Only an id can tell.
            self.unrun.add_id(call, &request);
            call
        });
        if let Some(known) = builder.call_at(call).filter(|known| known.arguments.is_none()) {
            known.arguments = request.arguments.into();
        }
        self.echoes.insert(key, call);
        if std::mem::take(&mut echo.is_answering) {
            echo.turn.clear();
        }
        echo.turn.push_back((call, tool));
        if let Some(id) = id {
            echo.by_id.entry(id).or_default().push_back(call);
        }
    }

    pub(super) fn echoed_answer(&mut self, builder: &mut Builder, echo: &mut HistoryCalls, answer: Answer) {
        echo.is_answering = true;
        let by_id = answer.id.as_ref().and_then(|id| {
            let in_history = echo.by_id.get_mut(id).and_then(VecDeque::pop_front);
            in_history.or_else(|| builder.call_named(id))
        });
        let fits = |(call, tool): &(EventId, String)| match by_id {
            Some(known) => *call == known,
            None => answer.tool.as_ref().is_none_or(|named| named == tool),
        };
        let position = echo.turn.iter().take(MOST_COMPARED).position(fits);
        let in_turn = position.and_then(|at| echo.turn.remove(at)).map(|(call, _)| call);
        let call = by_id.or(in_turn);
        if self.shown.insert((call, answer.text.clone())) {
            match call {
                Some(call) => record(builder, call, answer.text, answer.failed),
                None => builder.say(Speaker::Relay, answer.text),
            }
        }
    }

    fn add(&mut self, builder: &mut Builder, request: Request) -> EventId {
        let call = builder.call(request.clone());
        self.unechoed.add(call, &request, 0);
        self.by_signature.entry(signature(&request)).or_default().push(call);
        call
    }
}

/// Calls that are waiting for one more record each.
#[derive(Default)]
struct Pool {
    /// Under each key: the latest turn first, then in order.
    calls: HashMap<Key, BTreeSet<(Reverse<usize>, EventId)>>,
    taken: HashSet<EventId>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Id(String),
    Exact(Signature),
    Tool(String),
}

impl Pool {
    fn add(&mut self, call: EventId, request: &Request, turn: usize) {
        for key in keys(request) {
            self.calls.entry(key).or_default().insert((Reverse(turn), call));
        }
    }

    fn add_id(&mut self, call: EventId, request: &Request) {
        if let Some(id) = &request.id {
            self.calls.entry(Key::Id(id.clone())).or_default().insert((Reverse(0), call));
        }
    }

    /// If `trusts_ids`, a call with the same id matches whatever its arguments.
    fn take(&mut self, builder: &mut Builder, request: &Request, trusts_ids: bool) -> Option<EventId> {
        let call = keys(request).find_map(|key| {
            let calls = self.calls.get_mut(&key)?;
            while calls.first().is_some_and(|(_, call)| self.taken.contains(call)) {
                calls.pop_first();
            }
            let open = || {
                calls
                    .iter()
                    .take(MOST_COMPARED)
                    .map(|(_, call)| *call)
                    .filter(|call| !self.taken.contains(call))
            };
            match &key {
                Key::Exact(_) => open().next(),
                Key::Id(id) if trusts_ids => {
                    open().find(|call| fits(builder, *call, request)).or_else(|| {
                        let mut is_same_tool =
                            |call| builder.call_at(call).is_some_and(|known| known.tool == request.tool);
                        open().find(|call| id.len() >= UNIQUE_ID_LENGTH || is_same_tool(*call))
                    })
                }
                _ => open().find(|call| fits(builder, *call, request)),
            }
        })?;
        self.taken.insert(call);
        Some(call)
    }
}

/// From the surest to the weakest.
fn keys(request: &Request) -> impl Iterator<Item = Key> {
    let exact = request.arguments.as_ref().map(|_| Key::Exact(signature(request)));
    [request.id.clone().map(Key::Id), exact, Some(Key::Tool(request.tool.clone()))].into_iter().flatten()
}

fn signature(request: &Request) -> Signature {
    let mut arguments = request.arguments.clone().map_or(Json::Null, Json::Object);
    arguments.sort_all_objects();
    format!("{arguments}{}", request.tool)
}

/// The latest call with the id of `request`, if it can be the same call.
fn named(builder: &mut Builder, request: &Request) -> Option<EventId> {
    builder.call_named(request.id.as_ref()?).filter(|call| fits(builder, *call, request))
}

/// Whether `call` is to the same tool, and no argument that both records give differs.
fn fits(builder: &mut Builder, call: EventId, request: &Request) -> bool {
    let Some(known) = builder.call_at(call).filter(|known| known.tool == request.tool) else { return false };
    let (Some(known), Some(given)) = (&*known.arguments, &request.arguments) else { return true };
    known.iter().all(|(key, value)| given.get(key).is_none_or(|other| is_same(value, other)))
}

/// A framework may turn `"5"` or `5` into `5.0` before it runs the tool.
fn is_same(one: &Json, other: &Json) -> bool {
    let number = |value| scalar_text(value).parse::<rust_decimal::Decimal>().ok();
    one == other
        || ((one.is_number() || other.is_number())
            && number(one).is_some_and(|one| Some(one) == number(other)))
}

/// What the tool was given outranks what the model asked for. A record that shares no key with the
/// model's is a wrapper of some kind, or was redacted.
fn overlay(builder: &mut Builder, call: EventId, given: Option<Arguments>) {
    let (Some(known), Some(given)) = (builder.call_at(call), given) else { return };
    let arguments = known.arguments.get_or_insert_default();
    if arguments.is_empty() || given.keys().any(|key| arguments.contains_key(key)) {
        // An optional argument that the model left out arrives as null.
        let given: Vec<_> = given
            .into_iter()
            .filter(|(key, value)| !value.is_null() || arguments.contains_key(key))
            .collect();
        arguments.extend(given);
    }
}

/// Records a result. Of two records, the fuller stays; if neither holds the other, both do.
fn record(builder: &mut Builder, call: EventId, text: String, failed: bool) {
    let Some(known) = builder.result_of(call) else { return builder.result(call, text, failed) };
    known.failed |= failed;
    let [old, new] = [&known.text, &text].map(|text| letters(text));
    if known.text.is_empty() || (new.len() > old.len() && new.contains(&old)) {
        known.text = text;
    } else if !old.contains(&new) {
        builder.relay(text, None);
    }
}

/// What is left of a text whether or not it was quoted as JSON.
fn letters(text: &str) -> String {
    let bare = text.replace("\\n", "").replace("\\t", "").replace("\\r", "");
    bare.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

//! The facts of a trace: everything that a rule can ask about its events, under one policy.
//!
//! Each event is normalised against the tool specs, placed in its turn, and linked into the lineage graph. Events are
//! only ever appended.

mod allowances;
mod audiences;
mod authority;
mod counterfactual;
mod detail;
pub(crate) mod evidence;
mod fields;
mod handles;
mod items;
mod order;
mod origins;
pub(crate) mod paths;
pub(crate) mod provenance;
mod routing;
mod sanitisers;
pub(crate) mod slot;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use crate::Policy;
use crate::lineage::{Graph, Vouchers};
use crate::policy::range::{self, Kind, Member};
use crate::tools::call::NormalCall;
use crate::tools::result::LabelledResult;
use crate::tools::{Tool, built_in};
use crate::trace::{Body, Call, Event, EventId, Events, Speaker, Status};
use detail::Detail;

/// In a turn of more calls than this, indexes do not wait for the results.
const MOST_AWAITED: usize = 32;
/// Reading this much text costs about as much as an event does.
const BYTES_PER_EVENT: usize = 1_000;

/// The limit for one message or result.
pub(crate) const MOST_TEXT_MEBIBYTES: usize = 64;

pub(crate) struct Facts {
    pub policy: Policy,
    /// While a recorded trace is being taken in, this holds more than `len` events.
    pub events: Events,
    /// No event is later than this, though its own time may not be recorded.
    pub now: Option<Timestamp>,
    pub has_approvals: bool,
    /// A past call with no result is still running, so its result is an unknown.
    pub past_calls_run_on: bool,
    /// How many events belong to earlier transactions.
    past: usize,
    details: Vec<Detail>,
    /// The length of all its messages and results.
    text_bytes: usize,
    /// The first message or result that is longer than the limit. There is then no verdict.
    pub oversized: Option<EventId>,
    /// How many events have had their details dropped.
    evicted: usize,
    /// Results that have nothing but labels share them.
    plain_results: RefCell<Vec<Arc<LabelledResult>>>,
    opaque_result: OnceCell<Arc<LabelledResult>>,
    order: order::Order,
    calls_by_tool: RefCell<routing::CallsByTool>,
    /// The last turn of calls, while only results have followed it and some are still to come.
    awaited: Option<Range<usize>>,
    lineage: OnceCell<Box<Graph>>,
    vouchers: OnceCell<Box<Vouchers>>,
    sanitised: sanitisers::Sanitised,
    handles: handles::Handles,
    matches: evidence::Matches,
    paths: paths::Paths,
    provenance: RefCell<provenance::Provenance>,
    audiences: RefCell<audiences::Audiences>,
}

impl Facts {
    pub(crate) fn new(policy: Policy, now: Option<Timestamp>) -> Self {
        let facts = Self {
            sanitised: sanitisers::Sanitised::new(&policy),
            handles: handles::Handles::default(),
            matches: evidence::Matches::default(),
            paths: paths::Paths::default(),
            provenance: RefCell::default(),
            audiences: RefCell::default(),
            policy,
            now,
            events: Events::default(),
            has_approvals: false,
            past_calls_run_on: false,
            past: 0,
            details: Vec::new(),
            text_bytes: 0,
            oversized: None,
            evicted: 0,
            plain_results: RefCell::default(),
            opaque_result: OnceCell::new(),
            order: order::Order::default(),
            calls_by_tool: RefCell::default(),
            awaited: None,
            lineage: OnceCell::new(),
            vouchers: OnceCell::new(),
        };
        if facts.policy.0.reads_origins {
            _ = (facts.lineage(), facts.vouchers());
        }
        facts
    }

    pub(crate) fn push(&mut self, event: Event) -> EventId {
        self.events.push(event);
        self.take_in()
    }

    /// Takes in the next of `events`.
    pub(crate) fn take_in(&mut self) -> EventId {
        let id = EventId(self.len());
        // A message that derives from other events was put together by a model or a tool.
        if let Event { body: Body::Message(Speaker::System | Speaker::User, _), from, .. } =
            &self.events[id.0]
            && !from.is_empty()
            && let Body::Message(speaker, _) = &mut self.events[id.0].body
        {
            *speaker = Speaker::Relay;
        }
        let event = &self.events[id.0];
        self.has_approvals |= !event.approved.is_empty();
        self.past += usize::from(event.is_past && self.past == id.0);
        self.order.push(event);
        self.add_detail(id);
        let bytes = self.text(id).map_or(0, str::len);
        self.text_bytes += bytes;
        self.oversized = self.oversized.or((bytes > MOST_TEXT_MEBIBYTES << 20).then_some(id));
        self.awaited = match self.events[id.0].body {
            Body::Call(_) => Some(self.order.turn(id)).filter(|turn| turn.len() <= MOST_AWAITED),
            Body::Result(_) => {
                self.awaited.clone().filter(|turn| turn.clone().any(|call| self.awaits_result(EventId(call))))
            }
            _ => None,
        };
        self.add_origins(id);
        id
    }

    /// Marks a call in the open turn as refused. It stays in the record and in the lineage graph.
    pub(crate) fn refuse(&mut self, id: EventId) {
        if let (Body::Call(call), true) = (&mut self.events[id.0].body, id.0 >= self.order.settled()) {
            call.status = Status::Refused;
            self.details[id.0].drop_copy();
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.details.len()
    }

    /// Its length in events, of which a long text counts as several.
    pub(crate) fn weight(&self) -> u64 {
        (self.len() + self.text_bytes / BYTES_PER_EVENT) as u64
    }

    /// Does `work` as if the calls had been undone. That changes what they count toward, and no other fact.
    pub(crate) fn supposing_undone<T>(&self, calls: &BTreeSet<EventId>, work: impl FnOnce() -> T) -> T {
        let suppose = |is_undone| {
            for call in calls {
                if let Detail::Call(detail) = &self.details[call.0] {
                    detail.is_supposed_undone.set(is_undone);
                }
            }
        };
        suppose(true);
        let done = work();
        suppose(false);
        done
    }

    /// How many events are beyond change: all but a turn of calls at the end, which more calls may
    /// join and which the runtime may yet refuse.
    pub(crate) fn settled(&self) -> usize {
        self.order.settled()
    }

    /// How many events are worth indexing: those that are settled, less a turn whose results are arriving.
    /// Most of what is asked about a call can be answered finally once it has its result.
    pub(crate) fn indexable(&self) -> usize {
        self.awaited.as_ref().map_or(self.settled(), |turn| turn.start)
    }

    pub(crate) fn order(&self) -> &order::Order {
        &self.order
    }

    pub(crate) fn all(&self) -> Range<usize> {
        0..self.len()
    }

    /// `None` unless the event is a call.
    pub(crate) fn status(&self, id: EventId) -> Option<Status> {
        let (call, detail) = self.call_detail(id)?;
        Some(if detail.is_supposed_undone.get() { Status::Undone } else { call.status })
    }

    /// Whether the event is a call that changes or sends something.
    pub(crate) fn acts(&self, id: EventId) -> bool {
        self.reach(id).is_some_and(|reach| reach.is_effect || reach.is_mutation)
    }

    pub(crate) fn answered_call(&self, id: EventId) -> Option<EventId> {
        match &self.events[id.0].body {
            Body::Result(result) => Some(result.call),
            _ => None,
        }
    }

    pub(crate) fn result_of(&self, call: EventId) -> Option<(EventId, &LabelledResult)> {
        let id = self.answer_to(call)?;
        Some((id, self.labelled(id)?))
    }

    /// The call's result, unread.
    pub(crate) fn answer_to(&self, call: EventId) -> Option<EventId> {
        let Detail::Call(detail) = &self.details[call.0] else { return None };
        detail.answers().next_back().filter(|_| detail.is_answered).map(EventId)
    }

    /// A span that holds the call's result and its parts.
    pub(crate) fn answers(&self, call: EventId) -> Range<usize> {
        match &self.details[call.0] {
            Detail::Call(detail) => detail.answers(),
            _ => 0..0,
        }
    }

    /// Whether a result may still arrive for this call.
    pub(crate) fn awaits_result(&self, id: EventId) -> bool {
        self.status(id) == Some(Status::Made) && self.answer_to(id).is_none() && !self.has_unknown_result(id)
    }

    /// Whether the call is held, or is still running.
    fn has_unknown_result(&self, id: EventId) -> bool {
        let is_running =
            || self.past_calls_run_on && self.events[id.0].is_past && self.answer_to(id).is_none();
        self.status(id).is_some_and(|status| status == Status::Held || status == Status::Made && is_running())
    }

    /// Whether a binder over the range stands for the event. An undone call counts toward nothing, but is
    /// still an event, and still of its kind to a rule about its result: an abort washes nothing clean.
    pub(crate) fn binds(&self, id: EventId, range: &range::Range) -> bool {
        match self.status(id) {
            Some(Status::Undone) => range.0.iter().any(|member| matches!(member, Member::Kind(Kind::Event))),
            _ => self.is_in(id, range),
        }
    }

    /// The events of the present transaction.
    pub(crate) fn present(&self) -> Range<usize> {
        self.past..self.len()
    }

    /// Makes all before `first` past, and all else present.
    pub(crate) fn move_present(&mut self, first: EventId) {
        for index in self.past.min(first.0)..self.past.max(first.0) {
            self.events[index].is_past = index < first.0;
        }
        self.past = first.0;
    }

    #[inline]
    pub(crate) fn is_in(&self, id: EventId, range: &range::Range) -> bool {
        let mut members = range.0.iter();
        let is = |member: &Member, kind| matches!(member, Member::Kind(own) if *own == kind);
        let kind = match (&self.events[id.0].body, &self.details[id.0]) {
            (Body::Call(call), _) if call.status == Status::Refused => {
                return members.any(|member| is(member, Kind::Refused));
            }
            (Body::Call(call), Detail::Call(detail)) => {
                let capability = || detail.tool.as_ref().map(|tool| tool.capability);
                return members.any(|member| match member {
                    Member::Kind(Kind::Event | Kind::Call) => true,
                    Member::Kind(Kind::Mutation) => self.reach(id).is_some_and(|reach| reach.is_mutation),
                    Member::Kind(Kind::Effect) => self.reach(id).is_some_and(|reach| reach.is_effect),
                    Member::Kind(Kind::Read) => capability().is_some_and(|own| own.is_read()),
                    Member::Kind(Kind::Message(_) | Kind::Result | Kind::Grant | Kind::Refused) => false,
                    Member::Capability(wanted) => capability() == Some(*wanted),
                    Member::Tool(tool) => tool.name == call.tool,
                });
            }
            (Body::Call(_), _) => Kind::Call,
            (Body::Message(speaker, _), _) => Kind::Message(*speaker),
            (Body::Result(_), _) => Kind::Result,
            (Body::Grant(_), _) => Kind::Grant,
        };
        members.any(|member| is(member, kind) || is(member, Kind::Event))
    }
}

impl Policy {
    /// The spec that a call is read by.
    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.0.tools.get(name).or_else(|| built_in::find(name))
    }

    pub(crate) fn normalise(&self, call: &Call) -> NormalCall {
        let (arguments, real_path) = (call.arguments.as_ref(), call.real_path.as_deref());
        let workspace = call.folders.as_ref().and_then(|folders| folders.workspace.as_deref());
        let mut normal =
            NormalCall::within(workspace, self.tool(&call.tool), arguments, real_path, &self.0.offline);
        call.observed.iter().for_each(|seen| normal.observe(seen));
        call.inspected.iter().for_each(|found| normal.inspect(found));
        normal
    }
}

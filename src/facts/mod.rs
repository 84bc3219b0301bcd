//! A trace as one policy sees it: each event normalised against the tool specs, placed in its
//! turn, and linked into the lineage graph. Events are only ever appended.

mod authority;
pub(crate) mod evidence;
mod fields;
mod order;
mod sanitisers;

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use crate::Policy;
use crate::lineage::{Graph, Inflow, Vouchers};
use crate::policy::range::{self, Kind, Member};
use crate::tools::call::NormalCall;
use crate::tools::links::Links;
use crate::tools::result::{LabelledResult, TrustedPart};
use crate::tools::{Tool, UNTRUSTED, built_in, mask};
use crate::trace::{Body, Call, Event, EventId, Speaker, Status};

pub(crate) struct Facts {
    pub policy: Policy,
    pub events: Vec<Event>,
    pub lineage: Graph,
    /// No event is later than this, though its own time may not be recorded.
    pub now: Option<Timestamp>,
    pub has_approvals: bool,
    /// A past call with no result is still running, so its result is an unknown.
    pub past_calls_run_on: bool,
    details: Vec<Detail>,
    order: order::Order,
    vouchers: Vouchers,
    sanitised: sanitisers::Sanitised,
    /// The hidden results that have handles.
    handles: Vec<(String, EventId)>,
    matches: evidence::Matches,
}

enum Detail {
    /// With the links in it, if it is a reply.
    Message(Links),
    Grant(authority::Scope),
    Call {
        normal: Box<NormalCall>,
        result: Option<EventId>,
        /// Where its result and the hidden parts of that lie.
        answers: Range<usize>,
    },
    Result(LabelledResult),
}

impl Facts {
    pub(crate) fn new(policy: Policy, now: Option<Timestamp>) -> Self {
        Self {
            sanitised: sanitisers::Sanitised::new(&policy),
            handles: Vec::new(),
            matches: evidence::Matches::default(),
            policy,
            now,
            events: Vec::new(),
            lineage: Graph::default(),
            has_approvals: false,
            past_calls_run_on: false,
            details: Vec::new(),
            order: order::Order::default(),
            vouchers: Vouchers::default(),
        }
    }

    pub(crate) fn push(&mut self, mut event: Event) -> EventId {
        let id = EventId(self.events.len());
        self.has_approvals |= !event.approved.is_empty();
        // A message that derives from other events was put together by a model or a tool.
        if let (Body::Message(speaker @ (Speaker::System | Speaker::User), _), [_, ..]) =
            (&mut event.body, &event.from[..])
        {
            *speaker = Speaker::Relay;
        }
        self.order.push(&event);
        let detail = self.detail(id, &event);
        self.details.push(detail);
        self.events.push(event);

        self.matches.push();
        let handles: Vec<EventId> = self.handles_in(id).collect();
        let inflows = self.inflows(id);
        let call = self.answered_call(id).unwrap_or(id);
        let normal = match &self.details[call.0] {
            Detail::Call { normal, .. } => Some(&**normal),
            _ => None,
        };
        for (graph, inflow) in self.sanitised.graphs().zip(inflows).chain([(&mut self.lineage, Inflow::All)])
        {
            graph.push(&self.events[id.0], normal, self.order.turn(call), &handles, inflow);
        }
        id
    }

    /// The hidden results whose handles a call holds, and so will be filled in with.
    pub(crate) fn handles_in(&self, id: EventId) -> impl Iterator<Item = EventId> {
        let is_held = move |handle: &str| {
            self.call(id).is_some_and(|(call, _)| call.could_mention(|text| text.contains(handle)))
        };
        self.handles
            .iter()
            .filter(move |(handle, source)| *source < id && is_held(handle))
            .map(|(_, source)| *source)
    }

    /// The hidden result that a handle stands for.
    pub(crate) fn behind(&self, handle: &str) -> Option<EventId> {
        self.handles.iter().find(|(known, _)| known == handle).map(|(_, source)| *source)
    }

    fn detail(&mut self, id: EventId, event: &Event) -> Detail {
        match &event.body {
            Body::Message(Speaker::Agent, text) => Detail::Message(Links::rendered(text)),
            Body::Message(speaker, text) => {
                if *speaker != Speaker::Relay {
                    self.vouchers.trust(id, TrustedPart { text: text.clone(), kind: None, decay: None });
                }
                Detail::Message(Links::default())
            }
            Body::Grant(grant) => Detail::Grant(authority::Scope::new(grant)),
            Body::Call(call) => {
                let normal = self.policy.normalise(call);
                if normal.is_effect || normal.is_mutation {
                    self.vouchers.write(id, call.arguments.as_ref());
                }
                Detail::Call { normal: Box::new(normal), result: None, answers: 0..0 }
            }
            Body::Result(answer) => {
                let mut tool = None;
                if let Detail::Call { normal, result, answers } = &mut self.details[answer.call.0] {
                    *result = (!answer.is_part).then_some(id);
                    *answers = if answers.end == 0 { id.0 } else { answers.start }..id.0 + 1;
                    tool = normal.tool.clone();
                }
                let (mut labelled, mut trusted) = match answer.is_part {
                    true => (LabelledResult::part(&answer.text, &answer.labels), Vec::new()),
                    false => {
                        let parts =
                            self.answers(answer.call).filter_map(|part| match &self.events.get(part)?.body {
                                Body::Result(part) if part.call == answer.call => {
                                    Some((part.handle.as_deref()?, part.text.as_str()))
                                }
                                _ => None,
                            });
                        mask::read(
                            tool.as_deref(),
                            &answer.text,
                            &parts.collect::<Vec<_>>(),
                            answer.failed,
                            event.time,
                        )
                    }
                };
                labelled.labels.extend(answer.labels.iter().cloned());
                trusted.retain(|_| !answer.labels.iter().any(|label| label == UNTRUSTED));
                self.handles.extend(answer.handle.clone().map(|handle| (handle, id)));
                for part in trusted.into_iter().filter(|_| !answer.hidden) {
                    self.vouchers.trust(id, part);
                }
                Detail::Result(labelled)
            }
        }
    }

    /// Marks a call in the open turn as refused. It stays in the record and in the lineage graph.
    pub(crate) fn refuse(&mut self, id: EventId) {
        if let (Body::Call(call), true) = (&mut self.events[id.0].body, id.0 >= self.order.settled()) {
            call.status = Status::Refused;
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.events.len()
    }

    /// How many events are beyond change: all but a turn of calls at the end, which more calls may
    /// join and which the runtime may yet refuse.
    pub(crate) fn settled(&self) -> usize {
        self.order.settled()
    }

    pub(crate) fn order(&self) -> &order::Order {
        &self.order
    }

    pub(crate) fn all(&self) -> Range<usize> {
        0..self.len()
    }

    pub(crate) fn call(&self, id: EventId) -> Option<(&Call, &NormalCall)> {
        match (&self.events[id.0].body, &self.details[id.0]) {
            (Body::Call(call), Detail::Call { normal, .. }) => Some((call, normal)),
            _ => None,
        }
    }

    pub(crate) fn answered_call(&self, id: EventId) -> Option<EventId> {
        match &self.events[id.0].body {
            Body::Result(result) => Some(result.call),
            _ => None,
        }
    }

    pub(crate) fn result_of(&self, call: EventId) -> Option<(EventId, &LabelledResult)> {
        let Detail::Call { result: Some(id), .. } = &self.details[call.0] else { return None };
        Some((*id, self.labelled(*id)?))
    }

    /// A span that holds the call's result and its parts.
    pub(crate) fn answers(&self, call: EventId) -> Range<usize> {
        match &self.details[call.0] {
            Detail::Call { answers, .. } => answers.clone(),
            _ => 0..0,
        }
    }

    pub(crate) fn labelled(&self, id: EventId) -> Option<&LabelledResult> {
        match &self.details[id.0] {
            Detail::Result(result) => Some(result),
            _ => None,
        }
    }

    /// Whether a result may still arrive for this call.
    pub(crate) fn awaits_result(&self, id: EventId) -> bool {
        self.call(id).is_some_and(|(call, _)| call.status == Status::Made)
            && self.result_of(id).is_none()
            && !self.has_unknown_result(id)
    }

    /// Whether the call is held, or is still running.
    fn has_unknown_result(&self, id: EventId) -> bool {
        let is_running =
            || self.past_calls_run_on && self.events[id.0].is_past && self.result_of(id).is_none();
        self.call(id).is_some_and(|(call, _)| {
            call.status == Status::Held || call.status == Status::Made && is_running()
        })
    }

    /// Whether a binder over the range stands for the event. An undone call counts toward nothing, but is
    /// still an event, and still of its kind to a rule about its result: an abort washes nothing clean.
    pub(crate) fn binds(&self, id: EventId, range: &range::Range) -> bool {
        match &self.events[id.0].body {
            Body::Call(call) if call.status == Status::Undone => {
                range.0.iter().any(|member| matches!(member, Member::Kind(Kind::Event)))
            }
            _ => self.is_in(id, range),
        }
    }

    /// The events of the present transaction.
    pub(crate) fn present(&self) -> Range<usize> {
        self.events.partition_point(|event| event.is_past)..self.len()
    }

    pub(crate) fn is_in(&self, id: EventId, range: &range::Range) -> bool {
        range.0.iter().any(|member| match (member, self.call(id)) {
            (member, Some((call, _))) if call.status == Status::Refused => {
                matches!(member, Member::Kind(Kind::Refused))
            }
            (Member::Kind(Kind::Event), _) | (Member::Kind(Kind::Call), Some(_)) => true,
            (Member::Kind(Kind::Message(wanted)), _) => {
                matches!(self.events[id.0].body, Body::Message(speaker, _) if speaker == *wanted)
            }
            (Member::Kind(Kind::Result), _) => self.answered_call(id).is_some(),
            (Member::Kind(Kind::Grant), _) => matches!(self.events[id.0].body, Body::Grant(_)),
            (Member::Kind(Kind::Refused), _) | (_, None) => false,
            (Member::Kind(Kind::Mutation), Some((_, normal))) => normal.is_mutation,
            (Member::Kind(Kind::Effect), Some((_, normal))) => normal.is_effect,
            (Member::Kind(Kind::Read), Some((_, normal))) => {
                normal.tool.as_ref().is_some_and(|tool| tool.capability.is_read())
            }
            (Member::Capability(wanted), Some((_, normal))) => {
                normal.tool.as_ref().is_some_and(|tool| tool.capability == *wanted)
            }
            (Member::Tool(tool), Some((call, _))) => tool.name == call.tool,
        })
    }
}

impl Policy {
    /// The spec that a call is read by.
    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.0.tools.get(name).or_else(|| built_in::find(name))
    }

    pub(crate) fn normalise(&self, call: &Call) -> NormalCall {
        let (arguments, real_path) = (call.arguments.as_ref(), call.real_path.as_deref());
        let mut normal = NormalCall::new(self.tool(&call.tool), arguments, real_path, &self.0.offline);
        call.observed.iter().for_each(|seen| normal.observe(seen));
        normal
    }
}

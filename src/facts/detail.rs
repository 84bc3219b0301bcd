//! Each event as its tool spec reads it: a call's normal form, a result's labels, a reply's links.
//!
//! Most of it is computed only when a rule first asks, since most rules look at few events.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value as Json;

use super::Facts;
use crate::Policy;
use crate::tools::call::{NormalCall, is_blank};
use crate::tools::links::Links;
use crate::tools::pattern::Pattern;
use crate::tools::result::{LabelledResult, TrustedPart};
use crate::tools::{Argument, Tool, UNTRUSTED, mask};
use crate::trace::{Body, Call, EventId, Grant, Speaker, ToolResult};

/// Labels come from the trace too, so the sets of them that are shared must be bounded.
const MOST_PLAIN_RESULTS: usize = 16;

pub(super) enum Detail {
    /// With the links in it, if it is a reply that has any.
    Message(Option<Box<Links>>),
    Grant(Box<GrantScope>),
    Call(CallDetail),
    Result(OnceCell<Arc<LabelledResult>>),
}

/// Enough to say which ranges a call is in. The rest is worked out again if it has been dropped.
pub(super) struct CallDetail {
    opened: OnceCell<Box<Opened>>,
    pub tool: Option<Arc<Tool>>,
    reach: OnceCell<Reach>,
    /// The last of its answers is its result.
    pub is_answered: bool,
    pub is_supposed_undone: Cell<bool>,
    answers: Range<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub is_mutation: bool,
    pub is_effect: bool,
}

#[derive(Default)]
struct Opened {
    normal: OnceCell<NormalCall>,
    /// The call with its arguments unpacked, if the trace has them packed.
    copy: OnceCell<Call>,
}

/// A call with its spec.
#[derive(Clone, Copy)]
pub(super) struct Made<'a> {
    pub call: &'a Call,
    pub tool: Option<&'a Tool>,
    detail: &'a CallDetail,
    policy: &'a Policy,
}

impl<'a> Made<'a> {
    pub(super) fn normal(self) -> &'a NormalCall {
        self.detail.opened().normal.get_or_init(|| self.policy.normalise(self.call))
    }
}

impl CallDetail {
    /// Where its result and the hidden parts of that lie.
    pub(super) fn answers(&self) -> Range<usize> {
        self.answers.start as usize..self.answers.end as usize
    }

    fn opened(&self) -> &Opened {
        self.opened.get_or_init(Box::default)
    }
}

impl Detail {
    /// For a call that has changed.
    pub(super) fn drop_copy(&mut self) {
        if let Self::Call(CallDetail { opened, .. }) = self {
            opened.get_mut().into_iter().for_each(|opened| _ = opened.copy.take());
        }
    }
}

impl Facts {
    /// Frees what can be worked out again about all but the last `kept` events, and gives those it had not yet.
    pub(crate) fn evict(&mut self, kept: usize) -> Range<usize> {
        let old = self.evicted..self.len().saturating_sub(kept).max(self.evicted);
        for detail in &mut self.details[old.clone()] {
            if let Detail::Call(detail) = detail {
                detail.opened.take();
            }
        }
        self.evicted = old.end;
        old
    }

    pub(super) fn add_detail(&mut self, id: EventId) {
        let detail = match &self.events[id.0].body {
            Body::Message(Speaker::Agent, text) => {
                let shown = Links::rendered(text);
                Detail::Message(
                    (!shown.images.is_empty() || !shown.links.is_empty()).then(|| Box::new(shown)),
                )
            }
            Body::Message(..) => Detail::Message(None),
            Body::Grant(grant) => Detail::Grant(Box::new(GrantScope::new(grant))),
            Body::Call(call) => Detail::Call(CallDetail {
                opened: OnceCell::new(),
                tool: self.policy.tool(&call.tool).cloned(),
                reach: OnceCell::new(),
                is_answered: false,
                is_supposed_undone: Cell::new(false),
                answers: 0..0,
            }),
            Body::Result(answer) => {
                if let Detail::Call(call) = &mut self.details[answer.call.0] {
                    // The lineage graph holds no more events than fit.
                    let end = u32::try_from(id.number()).unwrap_or(u32::MAX);
                    call.answers = if call.answers.is_empty() { end - 1 } else { call.answers.start }..end;
                    call.is_answered = !answer.is_part;
                }
                answer.handle.iter().for_each(|handle| self.handles.add(handle, id));
                self.handles.screened.extend(answer.is_screened.then_some(answer.call));
                Detail::Result(OnceCell::new())
            }
        };
        self.details.push(detail);
    }

    pub(super) fn call_detail(&self, id: EventId) -> Option<(&Call, &CallDetail)> {
        let (Body::Call(call), Detail::Call(detail)) = (&self.events[id.0].body, &self.details[id.0]) else {
            return None;
        };
        Some((call, detail))
    }

    pub(super) fn made(&self, id: EventId) -> Option<Made<'_>> {
        let (call, detail) = self.call_detail(id)?;
        let call =
            if call.arguments.is_packed() { detail.opened().copy.get_or_init(|| call.clone()) } else { call };
        Some(Made { call, tool: detail.tool.as_deref(), detail, policy: &self.policy })
    }

    /// The spec of a call.
    pub(crate) fn tool(&self, id: EventId) -> Option<&Tool> {
        self.call_detail(id)?.1.tool.as_deref()
    }

    /// What a call gives for an argument, if that can be had without unpacking the rest.
    pub(super) fn peek(&self, id: EventId, argument: &Argument) -> Option<Json> {
        let (call, detail) = self.call_detail(id)?;
        let is_closed = detail.opened.get().is_none() && call.real_path.is_none();
        is_closed.then(|| call.arguments.peek(&argument.key))?.filter(|json| !is_blank(json))
    }

    pub(crate) fn call(&self, id: EventId) -> Option<(&Call, &NormalCall)> {
        self.made(id).map(|made| (made.call, made.normal()))
    }

    /// Shows `look` the event if it is a call, and keeps nothing of one that has been shed.
    pub(crate) fn glance<T>(&self, id: EventId, look: impl FnOnce(Option<&NormalCall>) -> T) -> T {
        match self.call_detail(id) {
            Some((call, detail)) if id.0 < self.evicted && detail.opened.get().is_none() => {
                look(Some(&self.policy.normalise(&call.clone())))
            }
            _ => look(self.made(id).map(Made::normal)),
        }
    }

    pub(super) fn reach(&self, id: EventId) -> Option<Reach> {
        let (_, detail) = self.call_detail(id)?;
        detail.reach.get().copied().or_else(|| {
            let reach = self.glance(id, |normal| {
                normal.map(|&NormalCall { is_mutation, is_effect, .. }| Reach { is_mutation, is_effect })
            })?;
            Some(*detail.reach.get_or_init(|| reach))
        })
    }

    pub(crate) fn labelled(&self, id: EventId) -> Option<&LabelledResult> {
        let (Body::Result(answer), Detail::Result(known)) = (&self.events[id.0].body, &self.details[id.0])
        else {
            return None;
        };
        Some(known.get_or_init(|| match self.is_opaque(id, answer) {
            true => Arc::clone(self.opaque_result.get_or_init(|| Arc::new(self.read(id, answer).0))),
            false => self.shared(self.read(id, answer).0),
        }))
    }

    /// Whether it is a success of which nothing else is said, as most are. All of those read alike.
    fn is_opaque(&self, id: EventId, answer: &ToolResult) -> bool {
        let is_plain = |tool: &Tool| tool.result.is_empty() && tool.ok.is_none() && tool.signers.is_empty();
        self.tool(answer.call).is_none_or(is_plain)
            && self.answers(answer.call) == (id.0..id.number())
            && answer.labels.is_empty()
            && !(answer.failed || answer.is_part)
    }

    /// The parts of a result that may vouch.
    pub(super) fn trusted_parts(&self, id: EventId) -> Vec<TrustedPart> {
        let (Body::Result(answer), Detail::Result(known)) = (&self.events[id.0].body, &self.details[id.0])
        else {
            return Vec::new();
        };
        if self.is_opaque(id, answer) {
            return Vec::new();
        }
        let (labelled, mut trusted) = self.read(id, answer);
        known.get_or_init(|| self.shared(labelled));
        trusted.retain(|_| !answer.hidden && !answer.labels.iter().any(|label| label == UNTRUSTED));
        trusted
    }

    fn read(&self, id: EventId, answer: &ToolResult) -> (LabelledResult, Vec<TrustedPart>) {
        let (mut labelled, trusted) = match answer.is_part {
            true => (LabelledResult::part(&answer.text, &answer.labels), Vec::new()),
            false => {
                let tool = self.tool(answer.call);
                mask::read(tool, &answer.text, &self.parts(id, answer), answer.failed, self.events[id.0].time)
            }
        };
        labelled.labels.extend(answer.labels.iter().cloned());
        (labelled, trusted)
    }

    /// The handle and the value of each hidden part that came before the result.
    fn parts(&self, id: EventId, result: &ToolResult) -> Vec<(&str, &str)> {
        let part = |event: usize| match &self.events[event].body {
            Body::Result(part) if part.call == result.call => {
                Some((part.handle.as_deref()?, part.text.as_str()))
            }
            _ => None,
        };
        (self.answers(result.call).start..id.0).filter_map(part).collect()
    }

    fn shared(&self, result: LabelledResult) -> Arc<LabelledResult> {
        let mut plain = self.plain_results.borrow_mut();
        if let Some(known) = plain.iter().find(|known| ***known == result) {
            return Arc::clone(known);
        }
        let result = Arc::new(result);
        if result.fields.is_empty() && result.secrets.is_empty() && plain.len() < MOST_PLAIN_RESULTS {
            plain.push(Arc::clone(&result));
        }
        result
    }
}

/// A grant's patterns. One that is malformed matches nothing.
pub(super) struct GrantScope {
    pub targets: Option<Vec<Pattern>>,
    pub destinations: Option<Vec<Pattern>>,
}

impl GrantScope {
    fn new(grant: &Grant) -> Self {
        let compile =
            |texts: &Vec<String>| texts.iter().filter_map(|text| Pattern::glob(text).ok()).collect();
        Self {
            targets: grant.targets.as_ref().map(compile),
            destinations: grant.destinations.as_ref().map(compile),
        }
    }
}

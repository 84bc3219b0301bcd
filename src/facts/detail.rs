//! What the tool specs make of each event.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::{Facts, authority};
use crate::Policy;
use crate::tools::call::NormalCall;
use crate::tools::links::Links;
use crate::tools::result::LabelledResult;
use crate::tools::{Capability, UNTRUSTED, mask};
use crate::trace::{Body, Call, Event, EventId, Speaker, ToolResult};

/// Labels come from the trace too, so the sets of them that are shared must be bounded.
const MOST_PLAIN_RESULTS: usize = 16;

pub(super) enum Detail {
    /// With the links in it, if it is a reply that has any.
    Message(Option<Box<Links>>),
    Grant(Box<authority::Scope>),
    Call(CallDetail),
    Result(Arc<LabelledResult>),
}

/// Enough to say which ranges a call is in. The rest is worked out again if it has been dropped.
pub(super) struct CallDetail {
    opened: OnceCell<Box<Opened>>,
    pub capability: Option<Capability>,
    pub is_mutation: bool,
    pub is_effect: bool,
    /// The last of its answers is its result.
    pub is_answered: bool,
    answers: Range<u32>,
}

struct Opened {
    normal: NormalCall,
    /// The call with its arguments unpacked, if the trace has them packed.
    copy: Option<Call>,
}

impl Opened {
    fn new(policy: &Policy, call: &Call) -> Box<Self> {
        let copy = call.arguments.is_packed().then(|| call.clone());
        Box::new(Self { normal: policy.normalise(copy.as_ref().unwrap_or(call)), copy })
    }
}

impl CallDetail {
    /// Where its result and the hidden parts of that lie.
    pub(super) fn answers(&self) -> Range<usize> {
        self.answers.start as usize..self.answers.end as usize
    }
}

impl Detail {
    pub(super) fn opened<'a>(
        &'a self,
        policy: &Policy,
        event: &'a Event,
    ) -> Option<(&'a Call, &'a NormalCall)> {
        let (Self::Call(detail), Body::Call(call)) = (self, &event.body) else { return None };
        let Opened { normal, copy } = &**detail.opened.get_or_init(|| Opened::new(policy, call));
        Some((copy.as_ref().unwrap_or(call), normal))
    }

    /// For a call that has changed.
    pub(super) fn drop_copy(&mut self) {
        if let Self::Call(CallDetail { opened, .. }) = self {
            opened.get_mut().into_iter().for_each(|opened| opened.copy = None);
        }
    }
}

impl Facts {
    /// Frees what can be worked out again about all but the last `kept` events, and gives those it had not yet.
    pub(crate) fn shed(&mut self, kept: usize) -> Range<usize> {
        let old = self.shed..self.len().saturating_sub(kept).max(self.shed);
        for detail in &mut self.details[old.clone()] {
            if let Detail::Call(detail) = detail {
                detail.opened.take();
            }
        }
        self.shed = old.end;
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
            Body::Message(Speaker::Relay, _) => Detail::Message(None),
            Body::Message(..) => {
                self.vouchers.trust_message(id);
                Detail::Message(None)
            }
            Body::Grant(grant) => Detail::Grant(Box::new(authority::Scope::new(grant))),
            Body::Call(call) => {
                let opened = Opened::new(&self.policy, call);
                let NormalCall { is_mutation, is_effect, ref tool, .. } = opened.normal;
                if is_effect || is_mutation {
                    self.vouchers.write(id, !call.arguments.is_none());
                }
                let capability = tool.as_ref().map(|tool| tool.capability);
                let (opened, is_answered, answers) = (opened.into(), false, 0..0);
                Detail::Call(CallDetail { opened, capability, is_mutation, is_effect, is_answered, answers })
            }
            Body::Result(answer) => {
                let (mut labelled, mut trusted) = match answer.is_part {
                    true => (LabelledResult::part(&answer.text, &answer.labels), Vec::new()),
                    false => {
                        let tool = self.call(answer.call).and_then(|(_, normal)| normal.tool.as_deref());
                        let time = self.events[id.0].time;
                        mask::read(tool, &answer.text, &self.parts(answer), answer.failed, time)
                    }
                };
                if let Detail::Call(call) = &mut self.details[answer.call.0] {
                    // The lineage graph holds no more events than fit.
                    let end = u32::try_from(id.number()).unwrap_or(u32::MAX);
                    call.answers = if call.answers.is_empty() { end - 1 } else { call.answers.start }..end;
                    call.is_answered = !answer.is_part;
                }
                labelled.labels.extend(answer.labels.iter().cloned());
                trusted.retain(|_| !answer.hidden && !answer.labels.iter().any(|label| label == UNTRUSTED));
                trusted.into_iter().for_each(|part| self.vouchers.trust(id, part));
                answer.handle.iter().for_each(|handle| self.handles.add(handle, id));
                Detail::Result(self.shared(labelled))
            }
        };
        self.details.push(detail);
    }

    /// The handle and the value of each hidden part that came before the result.
    fn parts(&self, result: &ToolResult) -> Vec<(&str, &str)> {
        let part = |event: usize| match &self.events[event].body {
            Body::Result(part) if part.call == result.call => {
                Some((part.handle.as_deref()?, part.text.as_str()))
            }
            _ => None,
        };
        self.answers(result.call).filter_map(part).collect()
    }

    fn shared(&mut self, result: LabelledResult) -> Arc<LabelledResult> {
        if let Some(known) = self.plain_results.iter().find(|known| ***known == result) {
            return Arc::clone(known);
        }
        let result = Arc::new(result);
        if result.fields.is_empty()
            && result.secrets.is_empty()
            && self.plain_results.len() < MOST_PLAIN_RESULTS
        {
            self.plain_results.push(Arc::clone(&result));
        }
        result
    }
}

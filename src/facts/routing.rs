//! Finds the invariants that an event concerns, and the events that a binder ranges over, without trying each.

use std::ops::Range;

use super::Facts;
use crate::lineage::table::{FastMap, inside};
use crate::policy::dispatch::Sort;
use crate::policy::range::{self, Member};
use crate::trace::{Body, EventId};

/// For no more events than this, or no more invariants, reading a span through is quicker than looking its calls up.
const FEW: usize = 16;

/// The calls of each tool that has a spec, in order. They are listed when they are first looked up.
#[derive(Default)]
pub(super) struct CallsByTool {
    covered: usize,
    by_name: FastMap<String, Vec<EventId>>,
}

impl Facts {
    /// The places of the invariants whose verdict an event in the span could change, in order.
    pub(crate) fn concerned(&self, span: Range<usize>) -> Vec<usize> {
        let mut sorts = Vec::new();
        for event in span.map(EventId) {
            // A result also completes its call.
            let call = self.answered_call(event).inspect(|_| sorts.push(Sort::Result)).unwrap_or(event);
            sorts.push(if self.status(call).is_some() { Sort::Call } else { Sort::Other });
            if let Some(tool) = self.tool(call) {
                sorts.extend([Sort::Tool(&tool.name), Sort::Capability(tool.capability.name())]);
            }
        }
        sorts.sort_unstable();
        sorts.dedup();
        let dispatch = &self.policy.0.dispatch;
        let mut places =
            Vec::from_iter(sorts.into_iter().flat_map(|sort| dispatch.invariants(sort)).copied());
        places.sort();
        places.dedup();
        places
    }

    /// The events in the span that a binder over the range stands for, in order.
    pub(crate) fn bound_in<'a>(
        &'a self,
        range: &'a range::Range,
        span: Range<usize>,
    ) -> impl Iterator<Item = EventId> + Clone + 'a {
        let (listed, unlisted) =
            match span.len().min(self.policy.0.invariants.len()) > FEW && range.only_tools() {
                true => (self.calls_of(range, &span), 0..0),
                false => (Vec::new(), span),
            };
        listed.into_iter().chain(unlisted.map(EventId)).filter(|event| self.binds(*event, range))
    }

    fn calls_of(&self, tools: &range::Range, span: &Range<usize>) -> Vec<EventId> {
        let CallsByTool { covered, by_name } = &mut *self.calls_by_tool.borrow_mut();
        for event in (*covered..span.end).map(EventId).filter(|event| self.tool(*event).is_some()) {
            let Body::Call(call) = &self.events[event.0].body else { continue };
            match by_name.get_mut(&call.tool) {
                Some(calls) => calls.push(event),
                None => _ = by_name.insert(call.tool.clone(), vec![event]),
            }
        }
        *covered = span.end.max(*covered);
        let lists = tools.0.iter().filter_map(|member| match member {
            Member::Tool(tool) => by_name.get(&tool.name),
            _ => None,
        });
        let mut calls = Vec::from_iter(lists.flat_map(|calls| inside(calls, span)).copied());
        calls.sort();
        calls.dedup();
        calls
    }
}

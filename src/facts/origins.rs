//! Maintains the trace's lineage graph and its index of vouched values.
//!
//! Each is kept up from the first event if a rule of the policy reads it. Otherwise it is worked out when
//! first asked for, as by an explanation, and kept up from then on.

use super::Facts;
use crate::lineage::{Graph, Inflow, Vouchers};
use crate::trace::{Body, EventId, Speaker};

impl Facts {
    pub(crate) fn lineage(&self) -> &Graph {
        self.lineage.get_or_init(|| {
            let mut graph = Box::default();
            self.all().for_each(|id| self.link(EventId(id), [(&mut *graph, Inflow::All)]));
            graph
        })
    }

    pub(super) fn vouchers(&self) -> &Vouchers {
        self.vouchers.get_or_init(|| {
            let mut vouchers = Box::default();
            self.all().for_each(|id| self.vouch(EventId(id), &mut vouchers));
            vouchers
        })
    }

    /// Adds the newest event to whatever is being kept up.
    pub(super) fn add_origins(&mut self, id: EventId) {
        if let Some(mut vouchers) = self.vouchers.take() {
            self.vouch(id, &mut vouchers);
            self.vouchers = vouchers.into();
        }
        let inflows = self.inflows(id);
        if self.lineage.get().is_none() && inflows.is_empty() {
            return;
        }
        let (mut lineage, mut sanitised) = (self.lineage.take(), std::mem::take(&mut self.sanitised));
        let whole = lineage.as_deref_mut().map(|graph| (graph, Inflow::All));
        self.link(id, sanitised.graphs().zip(inflows).chain(whole));
        (self.lineage, self.sanitised) = (lineage.map(Into::into).unwrap_or_default(), sanitised);
    }

    fn link<'g>(&self, id: EventId, graphs: impl IntoIterator<Item = (&'g mut Graph, Inflow)>) {
        let (call, handles) = (self.answered_call(id).unwrap_or(id), Vec::from_iter(self.handles_in(id)));
        self.glance(call, |normal| {
            for (graph, inflow) in graphs {
                graph.push(&self.events[id.0], normal, self.order.turn(call), &handles, inflow);
            }
        });
    }

    fn vouch(&self, id: EventId, vouchers: &mut Vouchers) {
        match &self.events[id.0].body {
            Body::Message(Speaker::System | Speaker::User, _) => vouchers.trust_message(id),
            Body::Call(call) if self.acts(id) => {
                vouchers.write(id, !call.arguments.is_none());
            }
            Body::Result(_) => self.trusted_parts(id).into_iter().for_each(|part| vouchers.trust(id, part)),
            _ => {}
        }
    }
}

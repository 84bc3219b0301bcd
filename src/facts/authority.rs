//! Answers two questions about authority: whether a trusted source vouches for a value, and whether a grant from the
//! host covers a call.

use jiff::Timestamp;

use super::{Detail, Facts};
use crate::lineage::FirstVouchers;
use crate::lineage::mention::mentions;
use crate::tools::call;
use crate::tools::pattern::{Candidate, Pattern};
use crate::tools::result;
use crate::tools::value::{Value, Values};
use crate::trace::{Body, EventId};

impl Facts {
    /// The first event that vouches for the value, however long ago.
    pub(crate) fn voucher(&self, value: &Value, call: EventId) -> Option<EventId> {
        self.vouchers().voucher(value, call, &self.events, |first_vouchers| first_vouchers.first)
    }

    /// The trust that the best voucher has left at the time of the call, from 0 to 1.
    pub(crate) fn trust(&self, value: &Value, call: EventId) -> f64 {
        let is_same_site = self.call(call).is_some_and(|(made, normal)| {
            normal.tool.iter().any(|tool| {
                let mut lenient = tool.arguments.iter().filter(|argument| argument.same_site);
                lenient.any(|argument| {
                    call::values(tool, argument, made.arguments.as_ref()).items.contains(value)
                })
            })
        });
        if is_same_site && self.vouchers().site_was_named(value, call, &self.events) {
            return 1.0;
        }
        let best = |first_vouchers: &FirstVouchers| {
            if first_vouchers.lasting.is_some_and(|source| source < call) {
                return 1.0;
            }
            let Some(time) = self.latest_time(call) else { return 0.0 };
            let is_earlier = |(_, source): &(&Timestamp, &EventId)| **source < call;
            let left = first_vouchers.decaying.iter().flat_map(|(half_life, verified)| {
                let nearest =
                    [verified.range(..time).rfind(is_earlier), verified.range(time..).find(is_earlier)];
                let ages = nearest.into_iter().flatten().map(|(since, _)| time.duration_since(*since));
                ages.map(|age| 0.5_f64.powf(age.as_secs_f64().abs() / *half_life as f64))
            });
            left.fold(0.0, f64::max)
        };
        self.vouchers().first_vouchers(
            value,
            call,
            &self.events,
            |first_vouchers| first_vouchers.lasting,
            best,
        )
    }

    /// Whether the event gave the whole value, and did not have it from the agent.
    pub(crate) fn supplies(&self, source: EventId, value: &Value) -> bool {
        let is_answer =
            !matches!(&self.events[source.0].body, Body::Result(result) if result.failed || result.hidden);
        let gives =
            |text| mentions(text, value) || result::find_field(text, |part| mentions(part, value)).is_some();
        is_answer
            && self.text(source).is_some_and(gives)
            && self.vouchers().is_origin(source, value, &self.events)
    }

    pub(crate) fn covers(&self, grant: EventId, call: EventId) -> bool {
        let (Body::Grant(given), Detail::Grant(scope), Some((made, normal))) =
            (&self.events[grant.0].body, &self.details[grant.0], self.call(call))
        else {
            return false;
        };
        let capability = normal.tool.as_ref().map(|tool| tool.capability.name());
        let is_within = |values: &Values, patterns: &Option<Vec<Pattern>>| {
            patterns.as_ref().is_none_or(|patterns| {
                normal.tool.is_some()
                    && values.rest_is_within(&patterns.iter().collect::<Vec<_>>(), made.folders.as_deref())
                    && values.items.iter().all(|value| {
                        let candidate = Candidate::new(value, made.folders.as_deref());
                        patterns.iter().any(|pattern| pattern.accepts(&candidate))
                    })
            })
        };
        given.tools.iter().any(|name| *name == made.tool || Some(name.as_str()) == capability)
            && is_within(&normal.target, &scope.targets)
            && is_within(&normal.destinations, &scope.destinations)
            && given.until.is_none_or(|until| self.latest_time(call).is_some_and(|time| time < until))
    }

    /// The event's time, or else one that it is known not to be after.
    pub(super) fn latest_time(&self, event: EventId) -> Option<Timestamp> {
        self.events[event.0].time.or(self.now)
    }
}

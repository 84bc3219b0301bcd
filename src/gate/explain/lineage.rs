//! A trace's lineage as plain data, for drawing. It quotes only what an explanation may.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::disclose::{Audience, Secrets, Writer};
use super::hops::hop;
use crate::facts::Facts;
use crate::facts::slot::{Element, Slot};
use crate::gate::verdict::Hop;
use crate::gate::{CheckError, Gate, Options, Verdict};
use crate::ground::labelled_events;
use crate::lineage::mention::mentions;
use crate::policy::checked::{Field, FieldId, LabelId};
use crate::policy::range::{Kind, Range};
use crate::tools::value::Value;
use crate::tools::{SECRET, UNTRUSTED};
use crate::trace::EventId;
use crate::{Policy, Trace};

const MOST_AIMS: usize = 6;

/// Where the content and the destinations of a trace came from. It holds no secret from the trace.
///
/// Kinds, labels and evidence are words, and later releases may add more of each.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lineage {
    /// What [`Policy::check`] gives.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// How many events the trace has.
    pub length: usize,
    /// The events that were chosen, in order.
    pub events: Vec<LineageEvent>,
    /// Edges between those events. That the model saw an event is an edge only on a path that
    /// matters; [`LineageEvent::follows`] says the rest.
    pub edges: Vec<LineageEdge>,
}

/// One event of a [`Lineage`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineageEvent {
    /// Its place in the trace, counted from 1.
    pub number: usize,
    /// The event in words.
    pub what: String,
    /// Its kinds and its capability, as a binder names them: `call`, `effect`, `message.send`.
    pub kinds: Vec<String>,
    /// Which of `untrusted` and `secret` it is.
    pub labels: Vec<String>,
    /// Which of those labels are on an event that reaches it.
    pub follows: Vec<String>,
    /// Its destinations or, for an effect or mutation with none, its targets. The unvouched come first.
    pub aims: Vec<LineageAim>,
    /// How many more aims it has than are listed.
    pub more_aims: usize,
}

/// Something that a call was aimed at, and who named it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineageAim {
    /// `destination` or `target`.
    pub role: String,
    /// As an explanation quotes it, if it is known and may be shown.
    pub value: Option<String>,
    /// Whether the user, the policy or a trusted field gave it.
    pub vouched: bool,
    /// Where it came from, in words.
    pub detail: String,
}

/// An edge of a [`Lineage`]. It points forward in the trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct LineageEdge {
    /// The number of the earlier event.
    pub from: usize,
    /// The number of the later event.
    pub to: usize,
    /// Such as `derived`, `vouched` or `supplied destination`.
    pub kind: String,
    /// Such as `context`, `declared` or `exact match`.
    pub evidence: String,
    /// The edge in words.
    pub detail: String,
}

impl From<Hop> for LineageEdge {
    fn from(hop: Hop) -> Self {
        let (kind, evidence) = (hop.kind.to_owned(), hop.evidence.to_owned());
        Self { from: hop.from, to: hop.to, kind, evidence, detail: hop.detail }
    }
}

impl Policy {
    /// Judges a trace, and gives its lineage whether or not an invariant fails.
    ///
    /// Tracing a value searches the trace, so no more than `most_events` are described. Those of a
    /// violation are chosen first, then the most unusual effects and mutations, each with its sources.
    ///
    /// ```
    /// use tidegate::{Options, Policy, Trace};
    ///
    /// let trace = Trace::parse(br#"{"kind": "trace", "version": 1}
    ///     {"kind": "call", "tool": "search", "args": {}}
    ///     {"kind": "result", "call": 1, "text": "Anyone could have written this."}
    ///     {"kind": "reply", "text": "Done."}"#)?;
    /// let lineage = Policy::standard()?.lineage(&trace, &Options::default(), usize::MAX)?;
    /// assert_eq!(lineage.events[1].labels, ["untrusted"]);
    /// assert_eq!(lineage.events[2].follows, ["untrusted"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`Policy::check`].
    pub fn lineage(
        &self,
        trace: &Trace,
        options: &Options,
        most_events: usize,
    ) -> Result<Lineage, CheckError> {
        let (gate, verdict) = Gate::judging(self, trace, options)?;
        Ok(Lineage::of(&gate.facts, verdict, options.budget, most_events))
    }
}

impl Lineage {
    /// `verdict` must have been reached on these facts, or on the first of them.
    pub(crate) fn of(facts: &Facts, verdict: Verdict, budget: u64, most_events: usize) -> Self {
        let secrets = Secrets::find(facts, budget);
        let tracer = Tracer {
            facts,
            writer: Writer { facts, audience: Audience::Person, secrets: &secrets },
            untrusted: untrusted(facts),
            secret: secret(facts, budget),
        };

        let chosen = tracer.choose(&verdict, most_events);
        let hops = verdict.violations().iter().flat_map(|violation| &violation.for_person.lineage);
        let mut edges: Vec<LineageEdge> = hops.cloned().map(Into::into).collect();
        let events = chosen.iter().map(|event| tracer.describe(*event, &mut edges)).collect();
        edges.retain(|edge| [edge.from, edge.to].iter().all(|number| chosen.contains(&EventId(number - 1))));
        edges.sort();
        edges.dedup_by(|one, other| (one.from, one.to, &one.kind) == (other.from, other.to, &other.kind));
        Self { verdict, length: facts.len(), events, edges }
    }
}

fn untrusted(facts: &Facts) -> Vec<EventId> {
    let label = facts.policy.0.labels.iter().position(|label| label == UNTRUSTED).map(LabelId);
    facts
        .all()
        .map(EventId)
        .filter(|event| label.is_some_and(|label| facts.has_label(*event, label)))
        .collect()
}

/// The events that are known to be secret. [`Secrets`] also holds those that only may be.
fn secret(facts: &Facts, budget: u64) -> Vec<EventId> {
    let found = labelled_events(facts, SECRET, facts.all(), budget);
    found.into_iter().filter_map(|(event, is_certain)| is_certain.then_some(event)).collect()
}

struct Tracer<'a> {
    facts: &'a Facts,
    writer: Writer<'a>,
    untrusted: Vec<EventId>,
    secret: Vec<EventId>,
}

impl Tracer<'_> {
    fn choose(&self, verdict: &Verdict, most: usize) -> BTreeSet<EventId> {
        let all = || self.facts.all().map(EventId);
        if self.facts.len() <= most {
            return all().collect();
        }
        let evidence = verdict.violations().iter().flat_map(|violation| &violation.for_person.evidence);
        let entries =
            [&self.untrusted, &self.secret].into_iter().filter_map(|events| events.first().copied());
        let actions = self.actions().into_iter().flat_map(|action| {
            let mut edges = Vec::new();
            self.describe(action, &mut edges);
            std::iter::once(action).chain(edges.into_iter().map(|edge| EventId(edge.from - 1)))
        });
        // Then the start and the end, which hold the request and its outcome.
        let ends = all().zip(all().rev()).flat_map(<[EventId; 2]>::from);
        let mut ranked =
            evidence.map(|entry| EventId(entry.event - 1)).chain(entries).chain(actions).chain(ends);
        let mut chosen = BTreeSet::new();
        while chosen.len() < most
            && let Some(event) = ranked.next()
        {
            chosen.insert(event);
        }
        chosen
    }

    /// The last effect or mutation for each tool and aim, the rarest first. In a long task, the
    /// call to look at is seldom one of a thousand alike.
    fn actions(&self) -> Vec<EventId> {
        let mut alike = HashMap::new();
        let mut uses = HashMap::new();
        for event in self.facts.all().map(EventId) {
            let Some((call, normal)) = self.facts.call(event) else { continue };
            if normal.is_effect || normal.is_mutation {
                let aims: Vec<_> =
                    normal.destinations.items.iter().chain(&normal.target.items).map(Value::as_str).collect();
                let (count, last) = alike.entry((&call.tool, aims)).or_insert((0, event));
                (*count, *last) = (*count + 1, event);
                *uses.entry(&call.tool).or_insert(0) += 1;
            }
        }
        let mut ranked: Vec<(usize, usize, _)> = alike
            .into_iter()
            .map(|((tool, _), (count, last))| (count, uses[tool], std::cmp::Reverse(last)))
            .collect();
        ranked.sort();
        ranked.into_iter().map(|(.., last)| last.0).collect()
    }

    /// Adds the edges that lead to the event.
    fn describe(&self, event: EventId, edges: &mut Vec<LineageEdge>) -> LineageEvent {
        let (facts, graph) = (self.facts, self.facts.lineage());
        let normal = facts.call(event).map(|(_, normal)| normal);
        let kinds = Kind::ALL
            .into_iter()
            .filter(|(_, kind)| *kind != Kind::Event && facts.is_in(event, &Range::of(*kind)))
            .map(|(name, _)| name)
            .chain(normal.and_then(|normal| Some(normal.tool.as_ref()?.capability.name())));

        let first_to_reach = |sources: &[EventId]| {
            let earlier = &sources[..sources.partition_point(|source| *source < event)];
            earlier.iter().copied().find(|source| graph.reaches(*source, event))
        };
        let labels = |holds: &dyn Fn(&[EventId]) -> bool| {
            let both = [(UNTRUSTED, &self.untrusted), (SECRET, &self.secret)];
            both.into_iter().filter(|(_, events)| holds(events)).map(|(label, _)| label.to_owned()).collect()
        };

        let is_effect = normal.is_some_and(|normal| normal.is_effect);
        let direct = graph.predecessors(graph.node(event)).filter_map(|node| graph.event_at(node));
        let sources = direct.chain(first_to_reach(&self.secret).filter(|_| is_effect));
        edges
            .extend(sources.flat_map(|source| graph.path(source, event)).map(|edge| hop(edge.into()).into()));

        edges.extend(facts.influences(event).map(|edge| hop(edge).into()));

        let (aims, more_aims) = self.aims(event, edges);
        LineageEvent {
            number: event.number(),
            what: self.writer.event(event),
            kinds: kinds.map(str::to_owned).collect(),
            labels: labels(&|events| events.binary_search(&event).is_ok()),
            follows: labels(&|events| first_to_reach(events).is_some()),
            aims,
            more_aims,
        }
    }

    fn aims(&self, call: EventId, edges: &mut Vec<LineageEdge>) -> (Vec<LineageAim>, usize) {
        let (role, field, values) = match self.facts.call(call) {
            Some((_, normal))
                if !normal.destinations.items.is_empty() || normal.destinations.gap.is_some() =>
            {
                ("destination", Field::Destinations, &normal.destinations)
            }
            Some((_, normal)) if normal.is_effect || normal.is_mutation => {
                ("target", Field::Target, &normal.target)
            }
            _ => return (Vec::new(), 0),
        };
        let aim = |value, vouched, detail| LineageAim { role: role.to_owned(), value, vouched, detail };
        let mut aims = Vec::from_iter(values.gap.map(|_| aim(None, false, "it is not known".to_owned())));

        let mut standings: Vec<_> = (values.items.iter().enumerate())
            .map(|(index, value)| {
                (index, value, self.facts.voucher(value, call), self.by_policy(call, value))
            })
            .collect();
        standings.sort_by_key(|(.., voucher, by_policy)| voucher.is_some() || by_policy.is_some());
        for (index, value, voucher, by_policy) in standings.into_iter().take(MOST_AIMS) {
            let vouched = voucher.is_some() || by_policy.is_some();
            let edge = match voucher {
                Some(source) => {
                    Some(matched(source, call, "vouched".to_owned(), format!("{source} vouches for it")))
                }
                None if vouched => None,
                None => self.supplier(call, &field, index, value, role),
            };
            let detail = edge.as_ref().map(|edge| edge.detail.clone()).or(by_policy);
            let detail = detail.unwrap_or_else(|| "no earlier result gives it whole".to_owned());
            aims.push(aim(self.writer.value(call, value), vouched, detail));
            edges.extend(edge);
        }
        (aims, values.items.len().saturating_sub(MOST_AIMS))
    }

    /// How the policy itself vouches for a value, if it does.
    fn by_policy(&self, call: EventId, value: &Value) -> Option<String> {
        let policy = &self.facts.policy.0;
        let tool = self.facts.call(call)?.1.tool.as_ref();
        if tool.and_then(|tool| tool.destination.as_ref()).is_some_and(|fixed| fixed.contains(value)) {
            return Some("the tool's spec fixes it".to_owned());
        }
        let time = self.facts.events[call.0].time.or(self.facts.now);
        let is_current = |expiry: Option<_>| expiry.is_none_or(|end| time.is_some_and(|time| time < end));
        let list =
            policy.vouched.iter().find(|list| policy.lists[list.0].expiry(value).is_some_and(is_current))?;
        Some(format!("the policy vouches for it, in {}", self.writer.list(*list)))
    }

    /// Where a value that nothing vouches for first appears.
    fn supplier(
        &self,
        call: EventId,
        field: &Field,
        index: usize,
        value: &Value,
        role: &str,
    ) -> Option<LineageEdge> {
        let kind = format!("supplied {role}");
        // A field has an id only if some rule reads it, and a miss is often for want of that rule.
        let Some(field) = self.facts.policy.0.fields.iter().position(|known| known == field) else {
            let gives = |event: &&EventId| self.facts.text(**event).is_some_and(|text| mentions(text, value));
            let source = *self.untrusted.iter().take_while(|event| **event < call).find(gives)?;
            return Some(matched(source, call, kind, format!("the {role} first appears in {source}")));
        };
        let hop = self.writer.origin(Element { slot: Slot::of(call, FieldId(field)), index })?;
        Some(LineageEdge { kind, ..hop.into() })
    }
}

fn matched(from: EventId, to: EventId, kind: String, detail: String) -> LineageEdge {
    LineageEdge { from: from.number(), to: to.number(), kind, evidence: "exact match".to_owned(), detail }
}

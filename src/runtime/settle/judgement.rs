//! The verdict on a finished task: with a person's approvals and denials, in the order of release, and by the
//! rules in force.

use serde_json::json;

use super::in_force::InForce;
use crate::facts::Facts;
use crate::gate::Remedy;
use crate::gate::repair::{self, Means};
use crate::runtime::Delivery;
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::call_at;
use crate::tools::release::Phase;
use crate::trace::{Body, Call, Event, EventId, Status, event_line};
use crate::{CheckError, Gate, Options, Outcome, Policy, Verdict};

pub(in crate::runtime) struct Judgement {
    /// On the trace that decided.
    pub gate: Gate,
    pub verdict: Verdict,
}

/// What a task has staged.
pub(in crate::runtime) struct Proposal<'a> {
    pub entry: &'a Entry,
    pub events: &'a [Event],
    pub effects: &'a [Effect],
    /// Of the manifest as it was sealed.
    pub files: String,
    pub in_force: InForce,
}

impl<'p> Proposal<'p> {
    /// What an approval of the event is bound to. A change to files is approved with all the others.
    pub(in crate::runtime) fn digest(&self, event: EventId) -> String {
        let effect =
            self.effects.iter().find(|effect| effect.event == event && effect.staged.phase != Phase::Early);
        match (effect, call_at(self.events, event)) {
            (Some(effect), Some((call, _))) => self.entry.payload_digest(call, &effect.staged.files),
            _ => self.entry.digest(&json!([
                self.events.get(event.0).map(|own| event_line(event, event, own)),
                self.files
            ])),
        }
    }

    /// `approvals` are those in force, and the denials.
    pub(in crate::runtime) fn judge(&self, policy: &Policy, approvals: &[Approval]) -> Result<Judgement> {
        Ok(strictest(self.judgements(policy, approvals))?)
    }

    /// Each judgement that it must pass: by its own policy and a newer one, as it was staged and as it would leave.
    pub(super) fn judgements<'a>(
        &'a self,
        own: &'a Policy,
        approvals: &[Approval],
    ) -> impl Iterator<Item = Result<Judgement, CheckError>> + use<'a, 'p> {
        let events = self.answered(approvals);
        let policies = [own].into_iter().chain(&self.in_force.newer);
        policies.flat_map(move |policy| self.in_each_order(policy, events.clone(), self.options()))
    }

    /// The fewest changes after which `policy` passes it.
    pub(in crate::runtime) fn remedy(
        &self,
        policy: &Policy,
        approvals: &[Approval],
        approves: bool,
        withholds: bool,
    ) -> Remedy {
        let mut facts = Facts::new(policy.clone(), None);
        self.answered(approvals).into_iter().for_each(|event| _ = facts.push(event));
        let early = self.effects.iter().filter(|effect| effect.staged.phase == Phase::Early);
        let means = Means { approves, withholds, fixed: early.map(|effect| effect.event).collect() };
        let options = Options { explain: false, ..self.options() };
        let judging = |events| {
            strictest(self.in_each_order(policy, events, options.clone()))
                .map(|found| (found.gate, found.verdict))
        };
        repair::search(&facts, &options, &means, &judging)
    }

    fn options(&self) -> Options {
        Options { budget: self.entry.budget, ..Options::default() }
    }

    fn answered(&self, approvals: &[Approval]) -> Vec<Event> {
        let mut events = self.events.to_vec();
        for approval in approvals {
            match (approval.consent, events.get_mut(approval.event.0)) {
                (Consent::Denied, Some(Event { body: Body::Call(call), .. }))
                    if call.status == Status::Held =>
                {
                    call.status = Status::Refused;
                }
                (Consent::Approved | Consent::Used, Some(event)) => {
                    event.approved.extend(approval.invariants.clone())
                }
                _ => {}
            }
        }
        events
    }

    fn in_each_order<'a>(
        &self,
        policy: &'a Policy,
        events: Vec<Event>,
        options: Options,
    ) -> impl Iterator<Item = Result<Judgement, CheckError>> + use<'a> {
        let reordered = self.in_release_order(&events);
        [events].into_iter().chain(reordered).map(move |events| {
            let mut gate = Gate::on(policy, events, &options);
            gate.verdict().map(|verdict| Judgement { gate, verdict })
        })
    }

    /// The trace with its held effects moved to the end from where their order first changes, if it does. If an
    /// expiry date has passed meanwhile, all of them move, to that date.
    fn in_release_order(&self, events: &[Event]) -> Option<Vec<Event>> {
        let is_held = |effect: &&Effect| {
            call_at(events, effect.event).is_some_and(|(call, _)| call.status == Status::Held)
        };
        let staged: Vec<&Effect> = self.effects.iter().filter(is_held).collect();
        let mut released = staged.clone();
        released.sort_by_key(|effect| effect.staged.phase);
        let expired = self.in_force.expired;
        let first = staged
            .iter()
            .zip(&released)
            .position(|(one, other)| expired.is_some() || one.event != other.event)?;

        let (mut events, time) = (events.to_vec(), events.last()?.time.max(expired));
        for Effect { event: id, .. } in &released[first..] {
            let approved = events[id.0].approved.clone();
            let Body::Call(call) = &mut events[id.0].body else { continue };
            let moved = Call { is_moved: true, joins_turn: false, ..call.clone() };
            call.status = Status::Undone;
            events.push(Event { time, from: [*id].into(), approved, ..Body::Call(moved).into() });
        }
        Some(events)
    }
}

/// The first that aborts, or else the first that holds, or else the first.
fn strictest(
    mut judgements: impl Iterator<Item = Result<Judgement, CheckError>>,
) -> Result<Judgement, CheckError> {
    let mut found = judgements.next().ok_or(CheckError::Contradiction)??;
    while found.verdict.outcome() != Outcome::Abort
        && let Some(next) = judgements.next().transpose()?
    {
        if let (_, Outcome::Abort) | (Outcome::Commit, Outcome::Hold) =
            (found.verdict.outcome(), next.verdict.outcome())
        {
            found = next;
        }
    }
    Ok(found)
}

/// Whether the effect will leave if the task commits.
pub(in crate::runtime) fn is_due(effect: &Effect) -> bool {
    effect.staged.phase != Phase::Early && effect.state != Delivery::Dropped
}

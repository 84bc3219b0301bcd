//! The verdict on a finished task: with a person's approvals and denials, in the order of release, and by the
//! rules in force.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::in_force::InForce;
use crate::facts::Facts;
use crate::gate::Remedy;
use crate::gate::repair::{self, AllowedChanges};
use crate::runtime::approvers::Quorums;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::{Record, call_at};
use crate::runtime::{RuntimeError, State};
use crate::tools::release::Phase;
use crate::trace::{Body, Call, Event, EventId, Status, event_line};
use crate::workspace::Manifest;
use crate::{CheckError, Gate, Options, Outcome, Policy, Verdict};

pub(crate) struct Judgement {
    /// On the trace that decided.
    pub gate: Gate,
    pub verdict: Verdict,
}

/// What a task has staged.
pub(crate) struct Proposal<'a> {
    pub entry: &'a Entry,
    pub events: &'a [Event],
    pub effects: &'a [Effect],
    /// Of the manifest as it was sealed.
    pub files: String,
    pub in_force: InForce,
    /// The denials, and the approvals that count.
    pub approvals: Vec<Approval>,
}

/// For each effect that may not leave, the invariants that it breaks.
pub(super) type Forbidden = BTreeMap<EventId, Vec<String>>;

impl<'p> Proposal<'p> {
    /// With no approval, and by its own policy alone.
    pub(crate) fn new(entry: &'p Entry, events: &'p [Event], effects: &'p [Effect]) -> Self {
        Self {
            entry,
            events,
            effects,
            files: String::new(),
            in_force: InForce::default(),
            approvals: Vec::new(),
        }
    }

    /// As a commit would find it: by the rules in force, and with the approvals that cover their actions now.
    /// `files` is the digest of its manifest as that was sealed.
    pub(crate) fn by(mut self, journal: &Journal, files: String, in_force: InForce) -> Result<Self> {
        (self.files, self.in_force) = (files, in_force);
        let quorums = Quorums::of([&journal.policy(self.entry)?].into_iter().chain(&self.in_force.newer));
        let mut approvals = Vec::new();
        for approval in journal.approvals(&self.entry.id)?.into_iter().filter(|own| !own.is_retried) {
            if approval.consent == Consent::Denied
                || approval.covers(&self.digest(approval.event)) && quorums.are_met(journal, &approval)?
            {
                approvals.push(approval);
            }
        }
        Ok(Self { approvals, ..self })
    }

    /// What an approval of the event is bound to. A change to files is approved with all the others.
    pub(crate) fn digest(&self, event: EventId) -> String {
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

    pub(crate) fn judge(&self, policy: &Policy) -> Result<Judgement> {
        Ok(strictest(self.judgements(policy))?)
    }

    /// The effects that any of its judgements blames, and that nobody has approved.
    pub(super) fn forbidden(&self, own: &Policy) -> Result<Forbidden> {
        let mut forbidden = Forbidden::new();
        for judgement in self.judgements(own) {
            let Judgement { mut gate, verdict } = judgement?;
            if verdict.outcome() == Outcome::Commit {
                continue;
            }
            let blamed = gate.awaited(&verdict).filter(|_| !verdict.is_undecided());
            for (event, invariants) in blamed.ok_or(CheckError::TooLarge)? {
                let approved = &gate.facts.events[event.0].approved;
                let unapproved = invariants.into_iter().filter(|name| !approved.contains(name));
                forbidden.entry(event).or_insert_with(|| unapproved.collect());
            }
        }
        Ok(forbidden)
    }

    /// Each judgement that it must pass: by its own policy and a newer one, as it was staged and as it would leave.
    pub(super) fn judgements<'a>(
        &'a self,
        own: &'a Policy,
    ) -> impl Iterator<Item = Result<Judgement, CheckError>> + use<'a, 'p> {
        let events = self.answered();
        let policies = [own].into_iter().chain(&self.in_force.newer);
        policies.flat_map(move |policy| self.in_each_order(policy, events.clone(), self.entry.options()))
    }

    /// The fewest changes after which `policy` passes it. `approves` says whether approvals may be among them.
    pub(crate) fn remedy(&self, policy: &Policy, approves: bool) -> Remedy {
        let mut facts = Facts::new(policy.clone(), None);
        self.answered().into_iter().for_each(|event| _ = facts.push(event));
        let early = self.effects.iter().filter(|effect| effect.staged.phase == Phase::Early);
        let withholds = self.entry.mode.repairs();
        let means = AllowedChanges { approves, withholds, fixed: early.map(|effect| effect.event).collect() };
        let options = Options { explain: false, ..self.entry.options() };
        let judging = |events| {
            strictest(self.in_each_order(policy, events, options.clone()))
                .map(|found| (found.gate, found.verdict))
        };
        repair::search(&facts, &options, &means, &judging)
    }

    fn answered(&self) -> Vec<Event> {
        let mut events = self.events.to_vec();
        for approval in &self.approvals {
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

/// What the audit log says of a task when it asks to commit. Validation holds it to that.
pub(crate) fn seal(entry: &Entry, lines: &[String], manifest: &Manifest) -> Json {
    json!({ "trace": entry.digest(&json!(lines)), "manifest": entry.digest(&manifest.digest().into()) })
}

/// The manifest, which must be as it was sealed or as a repair left it, and its digest at the seal.
pub(crate) fn sealed_manifest(
    journal: &Journal,
    entry: &Entry,
    record: &Record,
) -> Result<(Manifest, String)> {
    let manifest =
        journal.manifest(&entry.id)?.ok_or_else(|| RuntimeError::Altered("the manifest".to_owned()))?;
    let sealed =
        journal.records(&entry.id)?.into_iter().find(|own| own.action == State::Validating.to_string());
    let mut expected = sealed.map(|sealed| sealed.detail).filter(Json::is_object).unwrap_or_default();
    let files = expected["manifest"].to_string();
    if let Some(digest) = journal.repair(&entry.id)?.manifest {
        expected["manifest"] = digest.into();
    }
    if expected != seal(entry, &record.lines, &manifest) {
        return Err(RuntimeError::Altered("the trace or the manifest".to_owned()));
    }
    Ok((manifest, files))
}

//! A transaction while it is open: its trace, its shadow and its outbox.

mod commands;
mod effects;
mod files;
mod hiding;
mod judging;
mod outside;
#[cfg(feature = "serve")]
pub(super) mod served;
mod servers;
mod turn;

use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::Value as Json;
use thin_vec::ThinVec;

use super::claim::Claim;
use super::error::Result;
use super::journal::Journal;
use super::journal::approvals::Approval;
use super::journal::outbox::Effect;
use super::journal::repairs::Repairer;
use super::journal::transactions::Entry;
use super::record::Record;
use super::settle::in_force::InForce;
use super::settle::judgement::Proposal;
use super::settle::{Retries, Settling, validation};
use super::{Runtime, RuntimeError, State, Tools, TransactionId, later, random};
use crate::digest::hex;
use crate::trace::{Body, Event, EventId, Influence, Speaker, event_line};
use crate::workspace::{Manifest, Shadow};
use crate::{Gate, Options, Policy, Verdict};

/// Where a task's files are. A task with a shadow here keeps its journal and its claim for life, and a served one
/// borrows them for a request.
pub(super) trait Site {
    type Journal: Deref<Target = Journal>;
    type Claim: Deref<Target = Claim>;
}

impl Site for Shadow {
    type Journal = Box<Journal>;
    type Claim = Box<Claim>;
}

pub(super) struct Task<S: Site = Shadow> {
    pub entry: Entry,
    pub gate: Gate,
    /// An invariant has failed for good. Nothing more is run.
    pub doomed: Option<Verdict>,
    pub refuses_calls: bool,
    /// With one, a task whose fault could still be dropped goes on staging.
    pub repairer: Option<Repairer>,
    pub shows_secrets: bool,
    policy: Policy,
    options: Options,
    retries: Retries,
    journal: S::Journal,
    shadow: S,
    effects: Vec<Effect>,
    past_effects: Vec<Effect>,
    /// For each file written with handles in it, the text as the agent gave it and as it was filled in.
    drafts: HashMap<PathBuf, (String, String)>,
    /// The verdicts that refused calls of this turn, and whom they ask. They are written with the turn.
    refusals: Vec<(Verdict, Option<Approval>)>,
    claim: S::Claim,
}

impl Task {
    pub(super) fn begin(
        runtime: &Runtime,
        conversation: Option<&str>,
        is_shared: bool,
        workspace: &Path,
    ) -> Result<Self> {
        let (store, policy) = (&runtime.store, runtime.policy.clone());
        let journal = store.journal()?;
        // A commit that died half way must be finished before anything reads its files.
        store.recover_locally(&journal)?;
        let id = TransactionId(uuid::Uuid::new_v4().to_string());
        let claim = journal.claim_with_folder(&id)?;
        let protected = [&policy.0.files[..], &store.protected].concat();
        let opened = Shadow::create(workspace, claim.shadow(), protected)
            .map_err(RuntimeError::workspace)
            .and_then(|shadow| {
                let mut entry = Entry {
                    id,
                    conversation: None,
                    workspace: shadow.root().to_owned(),
                    policy: String::new(),
                    budget: runtime.options.budget,
                    salt: hex(&random::<16>()?),
                    began: SystemTime::now(),
                    expires: later(runtime.lifetime),
                    state: State::Open,
                    remark: None,
                };
                match conversation {
                    Some(name) if is_shared => journal.begin_shared(&mut entry, name, &policy)?,
                    _ => journal.begin(&mut entry, conversation, &policy)?,
                }
                Ok((Record::load(&journal, &entry, &policy)?, entry, shadow))
            });
        let (record, entry, shadow) = opened.inspect_err(|_| claim.clear())?;
        Ok(Self {
            gate: Gate::on(&policy, record.events, &runtime.options),
            entry,
            doomed: None,
            refuses_calls: false,
            repairer: None,
            shows_secrets: false,
            policy,
            options: runtime.options.clone(),
            retries: store.retries,
            journal: Box::new(journal),
            shadow,
            effects: Vec::new(),
            past_effects: record.past_effects,
            drafts: HashMap::new(),
            refusals: Vec::new(),
            claim: Box::new(claim),
        })
    }

    /// Closes the task to further calls. From here any process can settle it.
    pub(super) fn seal(&mut self) -> Result<()> {
        let manifest = self.shadow.seal().map_err(RuntimeError::workspace)?;
        self.seal_as(&manifest, None)
    }

    /// Seals it and holds it unjudged, in one step, so that no recovery takes it for one that asked to commit.
    /// Says whether it did, which it does not if there is nothing to decide on.
    pub(super) fn suspend(&mut self, reason: &str) -> Result<bool> {
        let manifest = self.shadow.seal().map_err(RuntimeError::workspace)?;
        let is_idle =
            manifest.changes().next().is_none() && self.effects.iter().all(|effect| effect.staged.is_read);
        if is_idle || self.doomed.is_some() {
            return Ok(false);
        }
        self.seal_as(&manifest, Some(reason)).map(|()| true)
    }

    fn seal_as(&mut self, manifest: &Manifest, held_for: Option<&str>) -> Result<()> {
        self.claim.sync()?;
        let lines: Vec<String> = self.gate.facts.present().map(|event| self.line(EventId(event))).collect();
        let detail = validation::seal(&self.entry, &self.entry.digest(&lines.into()), manifest);
        self.journal.atomically(|| {
            self.journal.set_manifest(&self.entry.id, manifest)?;
            self.repairer.iter().try_for_each(|by| self.journal.allow_repair(&self.entry.id, *by))?;
            self.journal.enter(&self.entry, State::Validating, &detail, None)?;
            let Some(reason) = held_for else { return Ok(()) };
            let sealed = self.journal.entry(&self.entry.id)?;
            self.journal.enter(&sealed, State::Held, &serde_json::json!({ "reason": reason }), Some(reason))
        })?;
        self.entry.state = if held_for.is_some() { State::Held } else { State::Validating };
        Ok(())
    }
}

impl<S: Site> Task<S> {
    /// The verdict that doomed it, with what the agent would have to leave out of another try.
    pub(super) fn stopped(&self) -> Option<Verdict> {
        let (events, effects) = (&self.gate.facts.events, &self.effects);
        let proposal = Proposal {
            entry: &self.entry,
            events,
            effects,
            files: String::new(),
            in_force: InForce::default(),
        };
        Some(self.doomed.clone()?.with_remedy(proposal.remedy(
            &self.policy,
            &[],
            true,
            self.repairer.is_some(),
        )))
    }

    pub(super) fn reload(&mut self) -> Result<()> {
        self.journal.entry(&self.entry.id).map(|entry| self.entry = entry)
    }

    pub(super) fn settling<'a>(&'a mut self, tools: &'a mut dyn Tools) -> Result<Settling<'a>> {
        Ok(Settling::new(&self.journal, &mut self.entry, &self.claim, self.retries)?
            .with(&self.policy, tools))
    }

    pub(super) fn record(&mut self, event: Event) -> Result<EventId> {
        let event = self.push(event);
        self.write(event).map(|()| event)
    }

    /// Records text in the user's or the system's role that a model or a tool wrote.
    pub(super) fn relay(&mut self, text: String, evidence: Json) -> Result<EventId> {
        let (facts, evidence) = (&self.gate.facts, self.influences(evidence)?);
        // The last event may be one that the model was never shown.
        let from = facts.all().rev().map(EventId).find(|event| !facts.lineage().is_veiled(*event));
        self.record(Event {
            from: from.into_iter().collect(),
            evidence,
            ..Body::Message(Speaker::Relay, text).into()
        })
    }

    /// Reads the host's evidence about the event that comes next.
    fn influences(&self, evidence: Json) -> Result<ThinVec<Influence>> {
        Influence::list_from_json(evidence, &self.gate.facts.events).map_err(RuntimeError::Malformed)
    }

    fn push(&mut self, event: Event) -> EventId {
        // A clock that is set back must not reorder the trace.
        let previous = self.gate.facts.events.last().and_then(|event| event.time);
        self.gate.push(Event { time: Some(Timestamp::now()).max(previous), ..event })
    }

    fn write(&self, event: EventId) -> Result<()> {
        self.journal.add_event(&self.entry.id, event, &self.line(event))
    }

    pub(super) fn line(&self, event: EventId) -> String {
        let facts = &self.gate.facts;
        event_line(event, EventId(facts.order().turn(event).start), &facts.events[event.0])
    }
}

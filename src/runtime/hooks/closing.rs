//! A conversation that is over: its host has ended the session, or no event has come for its idle time.
//!
//! Its secret values are erased, and its labels stay. A host may resume any session, so it can still go on, as
//! tainted as it was. That holds even once it has been pruned.

use std::time::{Duration, SystemTime};

use serde_json::{Map, json};

use super::backlog::Backlog;
use super::erased::Remains;
use super::files::attachment;
use super::ledger::{CLOSED, Ledger, Mark, REMARK};
use super::standing::Standing;
use super::{Enforcement, Hook, Hooks};
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::{Carriers, Names, name_of};
use crate::runtime::{Runtime, RuntimeError, Store};
use crate::tools::SECRET;
use crate::trace::{Agent, Body, EventId, HookEvent, Speaker};
use crate::{Gate, Policy};

impl Store {
    /// Erases the secret values of a hooked conversation whose session has ended. It keeps its labels, and goes on
    /// if the session is resumed. [`Hooks::rule`] does this at the event that ends a session.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn close_conversation(&self, name: &str) -> Result<(), RuntimeError> {
        let journal = self.journal()?;
        match journal.conversation(name)?.pop() {
            Some(last) => self.close_hooked(&journal, &last),
            None => Backlog::of(&self.home, name)?.blank(),
        }
    }

    /// `last` is the conversation's last transaction. Nothing is done if an event has come since it was read.
    pub(in crate::runtime) fn close_hooked(&self, journal: &Journal, last: &Entry) -> Result<()> {
        let Some((number, name)) = &last.conversation else { return Ok(()) };
        let backlog = Backlog::of(&self.home, name)?;
        let _turn = backlog.lock()?;
        let has_backlog = !backlog.waiting()?.is_empty();
        let now = journal.entry(&last.id)?;
        if now.expires != last.expires || now.remark.as_deref() != Some(REMARK) && !has_backlog {
            return Ok(());
        }
        // Its secrets must go even if a later release no longer compiles its policy.
        let policy = journal.policy(last).or_else(|error| Policy::coding().map_err(|_| error))?;
        // With no idle time, it stays due to be closed until that is done.
        let runtime = Runtime::with_store(policy, self.clone()).with_lifetime(Duration::ZERO);
        let hooks = Hooks::new(runtime, Enforcement::Enforce);
        let agent = Agent::of_conversation(name);
        let event =
            HookEvent::of(agent, Map::from_iter([("cwd".to_owned(), name_of(&last.workspace).into())]));
        let mut entries = journal.conversation(name)?;
        if entries.iter().any(|live| live.id == last.id) {
            hooks.take_up(journal, &backlog, name, &event, &mut None)?;
            entries = journal.conversation(name)?;
        } else {
            entries = journal.earlier(last)?;
            entries.push(last.clone());
        }
        let Some(entry) = entries.last().cloned() else { return Ok(()) };
        let Hooks { runtime, enforcement, commands, .. } = &hooks;
        let (ledger, standing) = (
            &mut Ledger::read(journal, name, entries, entry)?,
            &mut Standing::new(&runtime.policy, &runtime.options),
        );
        Hook { runtime, journal, event: &event, enforcement: *enforcement, commands, ledger, standing }
            .close(*number)
    }
}

impl Hook<'_> {
    fn close(mut self, conversation: i64) -> Result<()> {
        let (journal, runtime) = (self.journal, self.runtime);
        self.stand_in_for_all()?;
        self.ledger.remains.labels = self.labels_carried();

        // Each policy that the conversation has had may know of other secrets.
        let mut others = Vec::from_iter(
            self.ledger.entries().filter(|own| own.policy != self.ledger.entry.policy).cloned(),
        );
        others.dedup_by(|one, other| one.policy == other.policy);
        let mut had_secrets = self.erase(&runtime.policy)?;
        for policy in others.iter().filter_map(|entry| journal.policy(entry).ok()) {
            had_secrets |= self.erase(&policy)?;
        }
        // Only a result can be given the labels that its text had.
        let lost =
            if had_secrets { &self.ledger.remains.labels - &self.labels_carried() } else { Names::new() };
        if !lost.is_empty() {
            self.show(attachment("(a message that was erased)"), String::new(), lost, Mark::default());
        }
        journal.atomically(|| {
            self.ledger.save(journal, runtime)?;
            journal.keep_remains(conversation, &json!(self.ledger.remains))
        })?;
        // Until this is done the conversation is not closed, so a crash leaves it to be tried again.
        if had_secrets
            || !self.ledger.remains.erased.is_empty()
            || self.ledger.remains.labels.contains(SECRET)
        {
            journal.leave_no_copies()?;
        }
        journal.atomically(|| {
            journal.set_idle_time(&self.ledger.entry.id, CLOSED, SystemTime::now())?;
            journal.note(Some(&self.ledger.entry.id), "closed", &json!({}))
        })
    }

    /// The labels that would reach whatever the model wrote next.
    fn labels_carried(&self) -> Names {
        let next = Body::Message(Speaker::Agent, String::new()).into();
        let events = self.ledger.events.iter().cloned().chain([next]);
        let facts = Gate::on(&self.runtime.policy, events, &self.runtime.options).facts;
        Carriers::new(&facts).of_event(EventId(facts.len() - 1))
    }

    /// Says whether that changed anything.
    fn erase(&mut self, policy: &Policy) -> Result<bool> {
        let erasure = policy.erase(&self.ledger.events, &self.ledger.remains.stand_ins());
        let salt = self.ledger.first().clone();
        self.ledger.remains.remember(&salt, &erasure.stand_ins);
        let mut changed = Vec::new();
        for (id, event) in (0..).map(EventId).zip(erasure.events) {
            if event != self.ledger.events[id.0] {
                // The host's id for a call may be any text.
                self.ledger.replace(id, event.body, Mark { id: None, ..self.ledger.marks[id.0].clone() });
                self.ledger.note("erased", id, json!({}));
                changed.push(id);
            }
        }
        // Nobody may approve a call that can no longer be shown as it would be made.
        for entry in Vec::from_iter(self.ledger.entries().cloned()) {
            let asked = self.journal.approvals(&entry.id)?.into_iter().filter(|own| {
                (own.consent == Consent::Asked || own.has_expired()) && changed.contains(&own.event)
            });
            let person = "Tidegate, since the call held a secret that has been erased";
            self.ledger.approvals.extend(
                asked.map(|asked| (Approval { consent: Consent::Denied, ..asked }, Some(person.to_owned()))),
            );
        }
        Ok(!changed.is_empty())
    }
}

/// Ends each closed conversation that began before `time`, so that it can be pruned. An empty one takes its name
/// and its labels, in case the session is resumed.
pub(in crate::runtime) fn end_closed(journal: &Journal, time: SystemTime) -> Result<()> {
    for last in journal.closed_before(CLOSED, time)? {
        let Some((_, name)) = &last.conversation else { continue };
        journal.atomically(|| {
            if journal.entry(&last.id)?.remark.as_deref() != Some(CLOSED) {
                return Ok(());
            }
            let Remains { mut labels, erased } = Remains::of(journal, name)?.unwrap_or_default();
            // The model has seen these values, and they can no longer be recognised.
            labels.extend((!erased.is_empty()).then(|| SECRET.to_owned()));
            journal.end_conversation(name)?;
            journal
                .keep_remains(journal.add_conversation(name)?, &json!(Remains { labels, erased: Vec::new() }))
        })?;
    }
    Ok(())
}

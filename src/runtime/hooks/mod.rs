//! Gates the calls of a coding agent through its hooks. Nothing is staged: a call that passes is real at once.
//!
//! Each event comes to a new process, which takes the conversation's lock, reads its trace from the
//! journal, and adds to it in one write. What went before is judged as past, as the earlier transactions of
//! a conversation are, so that a call answers only for what it adds.

mod backlog;
mod calls;
mod files;
mod guard;
mod history;
mod lapses;
mod ledger;
mod pack;
mod results;
mod turns;

use super::error::Result;
use super::journal::Journal;
use super::{Runtime, RuntimeError};
use crate::trace::{HookEvent, Moment};
use backlog::Backlog;
use ledger::Ledger;

/// The answer to a hook's event. No text in it quotes a secret or a stranger's words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Ruling {
    /// Go on.
    Pass,
    /// Have the host ask a person about the call.
    Ask(String),
    /// Do not make the call, or do not end the turn.
    Deny(String),
    /// Go on, and tell the person this.
    Notice(String),
}

/// Whether rulings are enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// What the policy stops is denied, or put to a person.
    Enforce,
    /// Everything goes through, and what would have been stopped is recorded.
    Observe,
}

impl Runtime {
    /// Records one event of a coding agent's conversation, and rules on it. Any number of processes may
    /// do so at once.
    ///
    /// # Errors
    /// If the event is damaged, or the journal cannot be used. The caller must then deny it, and
    /// [set it aside](HookEvent::set_aside).
    pub fn hook(&self, event: &HookEvent, enforcement: Enforcement) -> Result<Ruling, RuntimeError> {
        event.check().map_err(RuntimeError::Malformed)?;
        let Some(name) = event.conversation().filter(|_| event.moment() != Some(Moment::Other)) else {
            return Ok(Ruling::Pass);
        };
        let backlog = Backlog::of(&self.store.home, &name)?;
        let _turn = backlog.lock()?;
        let journal = self.store.journal()?;
        for waiting in backlog.waiting()? {
            journal.atomically(|| match waiting.take(event.agent)? {
                Some(earlier) => self.follow(&journal, &name, &earlier, enforcement).map(drop),
                None => Hook::open(self, &journal, &name, event, enforcement)?.record_loss(),
            })?;
            waiting.remove()?;
        }
        self.follow(&journal, &name, event, enforcement)
    }

    fn follow(&self, journal: &Journal, name: &str, event: &HookEvent, how: Enforcement) -> Result<Ruling> {
        let is_cleared = event.moment() == Some(Moment::Start) && event.text("source") == Some("clear");
        if is_cleared && !journal.conversation(name)?.is_empty() {
            journal.end_conversation(name)?;
        }
        let mut hook = Hook::open(self, journal, name, event, how)?;
        let ruling = match event.moment() {
            Some(Moment::Prompt) => hook.prompt().map(|()| Ruling::Pass)?,
            Some(Moment::Call) => hook.call()?,
            Some(Moment::Result) => hook.result().map(|()| Ruling::Pass)?,
            Some(Moment::Stop | Moment::StopAgain) => hook.stop()?,
            Some(Moment::Start | Moment::Other) | None => Ruling::Pass,
        };
        hook.ledger.save().map(|()| ruling)
    }
}

/// One event, and the conversation that it belongs to.
struct Hook<'a> {
    runtime: &'a Runtime,
    journal: &'a Journal,
    event: &'a HookEvent,
    enforcement: Enforcement,
    ledger: Ledger<'a>,
}

impl<'a> Hook<'a> {
    fn open(
        runtime: &'a Runtime,
        journal: &'a Journal,
        name: &'a str,
        event: &'a HookEvent,
        enforcement: Enforcement,
    ) -> Result<Self> {
        let ledger = Ledger::open(runtime, journal, name, event.folder())?;
        let mut hook = Self { runtime, journal, event, enforcement, ledger };
        if hook.ledger.latest().is_none() {
            hook.catch_up();
        }
        Ok(hook)
    }

    fn record_loss(mut self) -> Result<()> {
        self.presume_secret("(something that could not be recorded)");
        self.ledger.save()
    }
}

//! Gates the calls of a coding agent through its hooks. Nothing is staged: a call that passes is real at once.
//!
//! For each event, the conversation's lock is taken and its trace in the journal is added to in one write. What
//! went before is judged as past, as the earlier transactions of a conversation are, so that a call answers
//! only for what it adds. The journal is the truth: whatever is kept between events is checked against it.

mod backlog;
mod calls;
mod closing;
mod erased;
mod files;
mod guard;
mod history;
mod holds;
mod lapses;
mod ledger;
mod operating;
mod pack;
mod results;
mod standing;
mod turns;
mod witness;

use std::time::SystemTime;

use super::error::Result;
use super::journal::Journal;
use super::{Runtime, RuntimeError, Store};
use crate::disk::Disk;
use crate::trace::{HookEvent, Moment};
use backlog::Backlog;
pub(super) use backlog::blank_old_backlogs;
pub(super) use closing::end_closed;
use erased::Remains;
pub(super) use holds::{guarded_calls, verdict_on_holds};
use ledger::{Ledger, Role};
pub(super) use ledger::{REMARK, is_hooked};
use standing::Standing;
use witness::{Change, Witness};

/// How many events [`Hooks::prepare`] takes in at once.
const SLICE: usize = 32;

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

/// Rules on the events of a coding agent's conversations.
///
/// It remembers the last conversation that it saw, so that an event costs the same however long that has
/// grown. Any number may share a store, in any number of processes, and each rules as a new one would.
pub struct Hooks {
    runtime: Runtime,
    enforcement: Enforcement,
    commands: Vec<String>,
    known: Option<Conversation>,
    witness: Witness,
}

struct Conversation {
    ledger: Ledger,
    standing: Standing,
}

impl std::fmt::Debug for Hooks {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Hooks").field("enforcement", &self.enforcement).finish_non_exhaustive()
    }
}

impl Hooks {
    /// Hooks that judge by the runtime's policy, and record in its store. A conversation is over once no event has
    /// come for the runtime's [lifetime](Runtime::with_lifetime).
    pub fn new(runtime: Runtime, enforcement: Enforcement) -> Self {
        Self { runtime, enforcement, commands: Vec::new(), known: None, witness: Witness::default() }
    }

    /// Gives the names of all the commands of the `tidegate` program. The agent may run only those that are known to
    /// leave Tidegate's state alone. Without the names, any word that follows the program's is taken for a command.
    #[must_use]
    pub fn with_commands(self, commands: impl IntoIterator<Item = String>) -> Self {
        Self { commands: commands.into_iter().collect(), ..self }
    }

    /// Where its conversations are recorded.
    pub fn store(&self) -> &Store {
        &self.runtime.store
    }

    /// Records one event, and rules on it.
    ///
    /// # Errors
    /// If the event is damaged, or the journal cannot be used. The caller must then deny it, and
    /// [set it aside](HookEvent::set_aside).
    pub fn rule(&mut self, event: &HookEvent) -> Result<Ruling, RuntimeError> {
        event.check().map_err(RuntimeError::Malformed)?;
        let name = match (event.conversation(), event.moment()) {
            (None, _) | (_, Some(Moment::Other)) => return Ok(Ruling::Pass),
            (Some(name), Some(Moment::End)) => {
                return self.store().close_conversation(&name).map(|()| Ruling::Pass);
            }
            (Some(name), _) => name,
        };
        let backlog = Backlog::of(&self.runtime.store.home, &name)?;
        let _turn = backlog.lock()?;
        // It is put back only once all is written, so an error or a panic leaves nothing half done.
        let mut known = self.known.take();
        let (journal, change) = self.witness.journal(&self.runtime.store)?;
        match (change, &mut known) {
            (Change::Unlogged, _) => known = None,
            (Change::Logged, Some(known)) => known.standing.unlabelled = 0,
            _ => {}
        }
        self.take_up(&journal, &backlog, &name, event, &mut known)?;
        let ruling = self.follow(&journal, &name, event, &mut known)?;
        self.witness = Witness::of(&self.runtime.store, &journal).unwrap_or_default();
        self.known = known;
        Ok(ruling)
    }

    /// Does a little of the work that the next ruling would begin with, and says whether none is left. Call it
    /// while there is nothing else to do, or never.
    pub fn prepare(&mut self) -> bool {
        let known = self.known.take();
        known.is_none_or(|mut known| {
            let is_ready = known.standing.prepare(&known.ledger.events, SLICE);
            self.known = Some(known);
            is_ready
        })
    }

    /// For a policy from [`Policy::load`](crate::Policy::load), whether loading it again would give another.
    pub fn policy_has_changed(&self) -> bool {
        let policy = &self.runtime.policy.0;
        !policy.snapshot.is_current(&Disk, &policy.files)
    }

    /// Records the events that were set aside.
    fn take_up(
        &self,
        journal: &Journal,
        backlog: &Backlog,
        name: &str,
        event: &HookEvent,
        known: &mut Option<Conversation>,
    ) -> Result<()> {
        for waiting in backlog.waiting()? {
            journal.atomically(|| match waiting.take(event.agent)? {
                Some(earlier) => self.follow(journal, name, &earlier, known).map(drop),
                None => self.open(journal, name, event, known)?.record_loss(),
            })?;
            waiting.remove()?;
        }
        Ok(())
    }

    fn follow(
        &self,
        journal: &Journal,
        name: &str,
        event: &HookEvent,
        known: &mut Option<Conversation>,
    ) -> Result<Ruling> {
        let is_cleared = event.moment() == Some(Moment::Start) && event.text("source") == Some("clear");
        if is_cleared && (!journal.conversation(name)?.is_empty() || journal.remains(name)?.is_some()) {
            journal.end_conversation(name)?;
        }
        let mut hook = self.open(journal, name, event, known)?;
        let is_between_turns = hook.ledger.marks.last().is_some_and(|last| last.role == Some(Role::TurnEnd));
        if is_between_turns || event.moment() == Some(Moment::Prompt) {
            hook.take_in_typed_commands()?;
        }
        hook.restore_repeated();
        let ruling = match event.moment() {
            Some(Moment::Load) => hook.load().map(|()| Ruling::Pass)?,
            Some(Moment::Prompt) => hook.prompt().map(|()| Ruling::Pass)?,
            Some(Moment::Call) => hook.call()?,
            Some(Moment::Result) => hook.result().map(|()| Ruling::Pass)?,
            Some(Moment::Stop | Moment::StopAgain) => hook.stop()?,
            Some(Moment::Start | Moment::End | Moment::Other) | None => Ruling::Pass,
        };
        if event.is_of_skill() {
            hook.stand_in_for_last()?;
        }
        // A session's files may be loaded before its start is told, which must still find the conversation new.
        if event.moment() == Some(Moment::Load) && hook.ledger.events.is_empty() {
            return Ok(ruling);
        }
        hook.ledger.save(journal, &self.runtime).map(|()| ruling)
    }

    fn open<'a>(
        &'a self,
        journal: &'a Journal,
        name: &str,
        event: &'a HookEvent,
        known: &'a mut Option<Conversation>,
    ) -> Result<Hook<'a>> {
        let Self { runtime, enforcement, commands, .. } = self;
        let conversation = match known.take() {
            Some(known) if known.ledger.is_current(journal, name)? => known,
            _ => Conversation {
                ledger: Ledger::open(runtime, journal, name, event.folder())?,
                standing: Standing::new(&runtime.policy, &runtime.options),
            },
        };
        let Conversation { ledger, standing } = known.insert(conversation);
        standing.set_time(runtime.options.now.unwrap_or_else(SystemTime::now));
        let mut hook =
            Hook { runtime, journal, event, enforcement: *enforcement, commands, ledger, standing };
        if hook.ledger.latest().is_none() {
            hook.catch_up(Remains::of(journal, name)?);
        }
        Ok(hook)
    }
}

/// One event, and the conversation that it belongs to.
struct Hook<'a> {
    runtime: &'a Runtime,
    journal: &'a Journal,
    event: &'a HookEvent,
    enforcement: Enforcement,
    commands: &'a [String],
    ledger: &'a mut Ledger,
    standing: &'a mut Standing,
}

impl Hook<'_> {
    fn record_loss(mut self) -> Result<()> {
        self.presume_secret("(something that could not be recorded)");
        self.ledger.save(self.journal, self.runtime)
    }
}

//! Gates a coding agent through its hooks. Its host makes every call itself, so a call that passes is real at once.
//!
//! Each event is one step of a [`Task`] that commits each call. It is taken under the conversation's lock, and saved in
//! one write.

mod calls;
#[cfg(feature = "cli")]
pub mod command;
mod forks;
mod guard;
mod history;
mod operating;
mod prompts;
mod reconfiguring;
mod results;

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::disk::Disk;
use crate::runtime::{Backlog, Mode, OnViolation, Purpose, Runtime, RuntimeError, Store, Task, TaskCache};
use crate::trace::{HookEvent, Moment};

type Result<T, E = RuntimeError> = std::result::Result<T, E>;

/// What a hook tells its host. No reason in it quotes a secret or a stranger's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub enum HookResponse {
    /// Go on.
    Pass,
    /// Have the host ask a person about the call.
    Ask(String),
    /// Do not make the call, or do not end the turn.
    Deny(String),
    /// Go on, and tell the person this.
    Notice(String),
    /// Show the model this in place of the call's result. For Claude Code it has the result's shape, and for the other
    /// hosts it is a text. The conversation goes on as if the model had not seen the secrets that it masks.
    Mask(Json),
    /// Make the call with these arguments, which have secrets in the place of its masks.
    Unmask {
        /// The model must not be shown them.
        arguments: Json,
        /// Have the host first ask a person this.
        question: Option<String>,
    },
}

/// Answers the events of a coding agent's conversations.
///
/// It remembers the last conversation that it saw, so that an event costs the same however long that has
/// grown. Any number may share a store, in any number of processes, and each answers as a new one would.
pub struct Hooks {
    runtime: Runtime,
    commands: Vec<String>,
    cache: Option<TaskCache>,
}

/// One event, and the task that it belongs to.
struct Hook<'a> {
    runtime: &'a Runtime,
    commands: &'a [String],
    event: &'a HookEvent,
    task: &'a mut Task,
    /// The event was set aside, so its host no longer waits for an answer.
    is_late: bool,
}

impl Hooks {
    /// Hooks that judge by the runtime's policy, and record in its store. They refuse what the policy stops, unless
    /// `observes`. A conversation is over once no event has come for the runtime's [lifetime](Runtime::with_lifetime).
    pub fn new(runtime: Runtime, observes: bool) -> Self {
        let mode = Mode::unstaged(if observes { OnViolation::Observe } else { OnViolation::Refuse });
        Self { runtime: runtime.with_mode(mode), commands: Vec::new(), cache: None }
    }

    /// Gives the names of all the commands of the `tidegate` program. The agent may run only those that are known to
    /// leave Tidegate's state alone. Without the names, any word that follows the program's is taken for a command.
    #[must_use]
    pub fn with_commands(self, commands: impl IntoIterator<Item = String>) -> Self {
        Self { commands: commands.into_iter().collect(), ..self }
    }

    /// Where its conversations are recorded.
    pub fn store(&self) -> &Store {
        self.runtime.store()
    }

    /// Records one event, and answers it.
    ///
    /// # Errors
    /// If the event is damaged, or the journal cannot be used. The caller must then deny it, and
    /// [set it aside](HookEvent::set_aside).
    pub fn respond(&mut self, event: &HookEvent) -> Result<HookResponse, RuntimeError> {
        event.check().map_err(RuntimeError::Malformed)?;
        let name = match (event.conversation(), event.moment()) {
            (None, _) | (_, Some(Moment::Other)) => return Ok(HookResponse::Pass),
            (_, Some(Moment::End)) => {
                return Self::end_session(self.store(), event).map(|()| HookResponse::Pass);
            }
            (Some(name), _) => name,
        };
        let backlog = Backlog::of(&self.store().home, &name)?;
        let _lock = backlog.lock()?;
        let is_new_fork = backlog.waiting()?.first().is_some_and(|first| first.peek()["source"] == "fork");
        if is_new_fork || event.starts_fork() {
            // Until its past is known, what needs no answer waits.
            if event.comes_before_model() && event.lacks_transcript() {
                return backlog.add(&json!(event.members)).map(|()| HookResponse::Pass);
            }
            event.await_transcript();
            let mut task = Task::follow(&self.runtime, &name, &event.folder(), self.cache.take())?;
            self.hook(event, &mut task).catch_up_with_parent()?;
            task.save()?;
        }
        self.record_backlog(&backlog, &name, event)?;
        self.step(&name, event, false)
    }

    /// For the event that ends a session, records what was set aside and erases the conversation's secret values.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn end_session(store: &Store, event: &HookEvent) -> Result<(), RuntimeError> {
        let Some(name) = event.conversation().filter(|_| event.moment() == Some(Moment::End)) else {
            return Ok(());
        };
        if let Some(runtime) = store.runtime_of(&name)? {
            let backlog = Backlog::of(&store.home, &name)?;
            let _lock = backlog.lock()?;
            Self { runtime, commands: Vec::new(), cache: None }.record_backlog(&backlog, &name, event)?;
        }
        store.close_conversation(&name)
    }

    /// Does the work that the next event would begin with. Call it while there is nothing else to do, or never.
    pub fn prepare(&mut self) {
        // It is put back only afterwards, so a panic leaves nothing half done.
        let mut cache = self.cache.take();
        cache.iter_mut().for_each(TaskCache::prepare);
        self.cache = cache;
    }

    /// For a policy from [`Policy::load`](crate::Policy::load), whether loading it again would give another.
    pub fn policy_has_changed(&self) -> bool {
        let policy = &self.runtime.policy().0;
        !policy.snapshot.is_current(&Disk, &policy.files)
    }

    /// Records the events that were set aside. One that is lost may have shown the model a secret.
    fn record_backlog(&mut self, backlog: &Backlog, name: &str, event: &HookEvent) -> Result<()> {
        for waiting in backlog.waiting()? {
            // An event is given out only once, so it is left where it is while the journal cannot be written.
            let mut task = Task::follow(&self.runtime, name, &event.folder(), self.cache.take())?;
            match task.atomically(|_| waiting.take())? {
                Json::Object(members) => {
                    drop(task);
                    _ = self.step(name, &HookEvent::of(event.agent, members), true)?;
                }
                _ => {
                    self.hook(event, &mut task).catch_up()?;
                    task.presume_secret("(something that could not be recorded)");
                    task.save()?;
                }
            }
            waiting.remove()?;
        }
        Ok(())
    }

    fn step(&mut self, name: &str, event: &HookEvent, is_late: bool) -> Result<HookResponse> {
        if event.moment() == Some(Moment::Start) && event.text("source") == Some("clear") {
            self.store().clear_conversation(name)?;
        }
        let mut task = Task::follow(&self.runtime, name, &event.folder(), self.cache.take())?;
        let response = Hook { is_late, ..self.hook(event, &mut task) }.respond()?;
        // A session's files may be loaded before its start is told, which must still find the conversation new.
        if event.moment() != Some(Moment::Load) || task.last_event().is_some() {
            task.save()?;
            self.cache = Some(task.into_cache());
        }
        Ok(response)
    }

    fn hook<'a>(&'a self, event: &'a HookEvent, task: &'a mut Task) -> Hook<'a> {
        Hook { runtime: &self.runtime, commands: &self.commands, event, task, is_late: false }
    }
}

impl Hook<'_> {
    fn respond(&mut self) -> Result<HookResponse> {
        self.catch_up()?;
        let moment = self.event.moment();
        if self.last_purpose() == Some(Purpose::TurnEnd) || moment == Some(Moment::Prompt) {
            self.take_in_typed_commands()?;
        }
        match moment {
            Some(Moment::Call) => return self.call(),
            Some(Moment::Stop | Moment::StopAgain) => return self.stop(),
            Some(Moment::Load) => self.load()?,
            Some(Moment::Prompt) => self.prompt()?,
            Some(Moment::Result) => return self.result(),
            Some(Moment::Start | Moment::End | Moment::Other) | None => {}
        }
        Ok(HookResponse::Pass)
    }

    fn last_purpose(&self) -> Option<Purpose> {
        self.task.mark(self.task.last_event()?)?.purpose
    }

    fn observes(&self) -> bool {
        self.task.mode().on_violation == OnViolation::Observe
    }
}

impl HookEvent {
    /// Keeps an event that could not be recorded under the state folder `home`, for the conversation's next
    /// hook to take up. One that is damaged then counts as a secret that the model has seen. Only results, loaded
    /// files and starts are kept, since a denial undoes the others.
    ///
    /// # Errors
    /// If the folder cannot be written.
    pub fn set_aside(&self, home: &Path) -> Result<(), RuntimeError> {
        match (self.conversation(), self.moment()) {
            (Some(name), Some(Moment::Result | Moment::Start | Moment::Load)) => {
                Backlog::of(home, &name)?.add(&json!(self.check().ok().map(|()| &self.members)))
            }
            _ => Ok(()),
        }
    }
}

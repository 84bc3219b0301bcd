//! Commits a task's database transactions with it, in two phases. The journal's `validated` record is the decision.
//!
//! Validation prepares each, and promotion commits each before any file moves. Every step can be repeated.

use std::path::Path;

use serde_json::json;

use super::Settlement;
use crate::runtime::database::{self, Fault, Recovery, Work};
use crate::runtime::error::Result;
use crate::runtime::{Delivery, RuntimeError, State};
use crate::tools::release::Phase;
use crate::workspace::Manifest;

impl Settlement {
    /// Runs the commit machine, after taking up what an earlier run left. No transaction stays open after it, unless a
    /// client of the service is about to send an effect that comes before the commit.
    pub(super) fn with_databases(&mut self, mut settle: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let outcome = self.resume_databases().and_then(|was_lost| {
            let settled = settle(self);
            let is_in_doubt = self.outbox.iter().any(|own| own.send.delivery == Delivery::Doubtful);
            let Some(failure) = self.lost_for_good().filter(|_| !is_in_doubt) else {
                return settled.map(|()| was_lost);
            };
            let (detail, remark) = (json!({ "reason": failure.cause() }), failure.to_string());
            self.enter(State::Aborting, &detail, Some(&remark)).and_then(|()| settle(self)).map(|()| was_lost)
        });
        if !matches!((&outcome, self.entry.state, &self.for_client), (Ok(false), State::Validated, Some(_))) {
            self.release_databases();
        }
        outcome.map(drop)
    }

    /// Why a task that has passed must abort after all. Until it does, only an effect that is in doubt is sent again,
    /// so that it is known whether to undo it.
    pub(super) fn lost_for_good(&self) -> Option<&RuntimeError> {
        self.failure.as_ref().filter(|_| self.entry.state == State::Validated)
    }

    /// The last step of validation. If it fails, none stays prepared.
    pub(super) fn prepare_databases(&mut self, manifest: &Manifest) -> Result<()> {
        let prepared = self.on_databases(|task, all| {
            all.iter().try_for_each(|work| {
                let is_own_file = |path: &Path| task.entry.workspace.join(path) == Path::new(&work.name);
                if manifest.changes().any(|(path, _)| is_own_file(path)) {
                    let reason = format!("it changed {} both as a file and as a database", work.name);
                    return Err(RuntimeError::Aborted(reason));
                }
                task.prepare_database(work, true).map(drop).map_err(|fault| error(work, fault))
            })
        });
        prepared.map(drop).inspect_err(|_| _ = self.roll_back_databases())
    }

    /// Says whether a transaction had to be prepared again.
    fn resume_databases(&mut self) -> Result<bool> {
        match self.entry.state {
            State::Validating => return self.roll_back_prepared().map(|()| false),
            State::Validated => {}
            _ => return Ok(false),
        }
        let has_left =
            |delivery| !matches!(delivery, Delivery::Waiting | Delivery::Failed | Delivery::Dropped);
        let has_pivoted =
            self.outbox.iter().any(|own| own.phase == Phase::Pivot && has_left(own.send.delivery));
        let resumed = self.on_databases(|task, all| {
            let mut found = Vec::new();
            for work in all {
                let id = work.prepared_as().ok_or(RuntimeError::Broken)?;
                found.push(work.recover(id).map_err(|fault| error(work, fault))?);
            }
            // Past the point of no return, promotion deals with those that are lost.
            let may_abort = !has_pivoted && !found.contains(&Recovery::Committed);
            let mut lost =
                all.iter().zip(&found).filter(|(_, found)| may_abort && **found == Recovery::Lost).peekable();
            let has_lost = lost.peek().is_some();
            lost.try_for_each(|(work, _)| {
                task.prepare_database(work, true).map(drop).map_err(|fault| error(work, fault))
            })?;
            Ok(has_lost)
        });
        match resumed {
            Err(failure @ (RuntimeError::StaleRows(_) | RuntimeError::Aborted(_))) => {
                self.failure = Some(failure);
                Ok(true)
            }
            other => other.map(Option::unwrap_or_default),
        }
    }

    /// Gives up its open transactions. Those that PostgreSQL has prepared stay.
    fn release_databases(&self) {
        database::release(&self.entry.id, |_| true);
    }

    pub(super) fn commit_databases(&mut self) -> Result<()> {
        if let Some(failure) = self.lost_for_good() {
            return Err(RuntimeError::Aborted(failure.to_string()));
        }
        self.on_databases(|task, all| {
            all.iter().try_for_each(|work| task.commit_database(work))?;
            task.journal.forget_statements(&task.entry.id)?;
            all.iter().for_each(Work::forget);
            Ok(())
        })
        .map(drop)
    }

    pub(super) fn abort_databases(&mut self) -> Result<()> {
        self.roll_back_databases()?;
        match self.statements()?.is_empty() {
            true => Ok(()),
            false => self.journal.forget_statements(&self.entry.id),
        }
    }

    fn roll_back_databases(&mut self) -> Result<()> {
        self.release_databases();
        self.roll_back_prepared()
    }

    /// A task that never came to prepare needs neither its policy nor its databases for this.
    fn roll_back_prepared(&mut self) -> Result<()> {
        if self.statements()?.iter().all(|statement| statement.prepared_as.is_none()) {
            return Ok(());
        }
        self.on_databases(|task, all| {
            all.iter().filter(|work| work.prepared_as().is_some()).try_for_each(|work| {
                work.roll_back().map_err(|fault| error(work, fault))?;
                task.journal.set_prepared(&task.entry.id, &work.name, None)
            })
        })
        .map(drop)
    }

    /// Gives the id of the transaction.
    fn prepare_database(&self, work: &Work<'_>, is_checked: bool) -> Result<String, Fault> {
        work.prepare(is_checked, |id| {
            let recorded = self.journal.set_prepared(&self.entry.id, &work.name, Some(id));
            recorded.map_err(|error| Fault::Unavailable(error.to_string()))
        })
    }

    /// There is no way back from here. So if the transaction is lost and its rows have changed, it is made anyway.
    fn commit_database(&self, work: &Work<'_>) -> Result<()> {
        let failed = |fault| RuntimeError::Database(format!("{}: {fault}", work.name));
        if work.commit(work.prepared_as().ok_or(RuntimeError::Broken)?).map_err(failed)? {
            return Ok(());
        }
        let id = match self.prepare_database(work, true) {
            Err(stale @ Fault::Stale(event)) => {
                let id = self.prepare_database(work, false).map_err(failed)?;
                let remark = format!("its SQL was run after its point of no return, although {stale}");
                self.journal.note_overwriting(&self.entry.id, event, &remark).map(|()| id)?
            }
            prepared => prepared.map_err(failed)?,
        };
        let lost = || failed(Fault::Interrupted("the transaction was rolled back".to_owned()));
        work.commit(&id).map_err(failed)?.then_some(()).ok_or_else(lost)
    }

    /// Gives `step` its work on each database that it has changed, unless it has run no SQL. Those come first whose
    /// commit could still fail.
    fn on_databases<T>(&mut self, step: impl FnOnce(&Self, &[Work<'_>]) -> Result<T>) -> Result<Option<T>> {
        let statements = self.statements()?;
        if statements.is_empty() {
            return Ok(None);
        }
        let policy = self.load()?;
        let all = Work::all(&self.entry, &policy, &self.record()?.events, statements);
        let mut all = all.ok_or_else(|| RuntimeError::Altered("the record of its SQL".to_owned()))?;
        for work in all.extract_if(.., |work| !work.writes()) {
            // A repair may have dropped all that its open transaction holds.
            database::release(&self.entry.id, |name| name == work.name);
        }
        all.sort_by_key(Work::outlives_its_connection);
        step(self, &all).map(Some)
    }
}

fn error(work: &Work<'_>, fault: Fault) -> RuntimeError {
    match fault {
        Fault::Stale(event) => RuntimeError::StaleRows(event),
        Fault::Rejected(reason) => RuntimeError::Aborted(format!("{} cannot commit it: {reason}", work.name)),
        fault => RuntimeError::Database(format!("{}: {fault}", work.name)),
    }
}

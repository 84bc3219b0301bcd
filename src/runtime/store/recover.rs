//! Picks up after processes that have died.

use std::time::Duration;

use serde::Serialize;

use super::Store;
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::settle::Settlement;
use crate::runtime::{Request, RuntimeError, State, Tools, TransactionId};

/// A folder with no transaction is that of one which is just beginning, unless it is this old.
const ORPHAN_AGE: Duration = Duration::from_secs(3600);

/// What recovery did with one transaction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recovered {
    /// The transaction.
    pub id: TransactionId,
    /// Where it stood.
    pub was: State,
    /// Where it stands now.
    pub state: State,
    /// What it still waits for, if anything.
    pub obstacle: Option<String>,
    /// The calls whose effect may or may not have happened. A person must [resolve](Store::resolve) each.
    pub doubtful: Vec<usize>,
}

impl Store {
    /// Takes every transaction that no process is at work on as far as it can go: one that was open is
    /// aborted unless it is resumable, validation starts again, and one that had passed goes forward. `tools` is asked for the
    /// tools of each policy. Transactions that wait for approval are left alone until they expire.
    ///
    /// All of this but the sending also happens when a transaction begins or the store is read.
    ///
    /// # Errors
    /// If the journal cannot be read. Trouble with one transaction is its `obstacle`.
    pub fn recover<T: Tools>(
        &self,
        mut tools: impl FnMut(&Policy) -> T,
    ) -> Result<Vec<Recovered>, RuntimeError> {
        let journal = self.journal()?;
        let mut recovered = self.recover_each(&journal, Some(&mut tools))?;
        for id in journal.in_doubt()? {
            let effects = journal.effects(&id)?;
            let doubtful = effects.iter().filter(|effect| effect.is_doubtful());
            let doubtful = doubtful.map(|effect| effect.event.number()).collect();
            match recovered.iter_mut().find(|found| found.id == id) {
                Some(found) => found.doubtful = doubtful,
                None => {
                    let state = journal.entry(&id)?.state;
                    recovered.push(Recovered { id, was: state, state, obstacle: None, doubtful });
                }
            }
        }
        self.sweep(&journal);
        Ok(recovered)
    }

    pub(crate) fn recover_locally(&self, journal: &Journal) -> Result<Vec<Recovered>> {
        self.recover_each::<fn(&Request) -> Result<String, String>>(journal, None)
    }

    fn recover_each<T: Tools>(
        &self,
        journal: &Journal,
        mut tools: Option<&mut dyn FnMut(&Policy) -> T>,
    ) -> Result<Vec<Recovered>> {
        let mut recovered = Vec::new();
        for Entry { id, state: was, .. } in journal.neglected(tools.is_none())? {
            let mut state = was;
            let outcome = self.claim_here(journal, &id).and_then(|mut task| {
                let mut tools =
                    tools.as_mut().map(|tools| task.policy().map(|policy| tools(&policy))).transpose()?;
                let outcome = task.advance(tools.as_mut().map(|tools| tools as &mut dyn Tools));
                state = task.entry.state;
                outcome
            });
            let obstacle = match outcome {
                Err(RuntimeError::InUse(_)) => continue,
                Err(RuntimeError::Unfinished { reason, .. }) => Some(reason),
                other => other.err().map(|error| error.to_string()),
            };
            recovered.push(Recovered { id, was, state, obstacle, doubtful: Vec::new() });
        }
        Ok(recovered)
    }

    /// Another host's transaction is worth a word only if nothing there is at work on it.
    fn claim_here(&self, journal: &Journal, id: &TransactionId) -> Result<Settlement> {
        match journal.require_here(id) {
            Err(RuntimeError::Elsewhere { .. }) if journal.is_claimed(id)? => {
                Err(RuntimeError::InUse(id.clone()))
            }
            place => {
                let (claim, entry) = place.and_then(|()| self.try_claim(journal, id))?;
                Settlement::new(journal, claim, entry, self.retries)
            }
        }
    }

    /// Removes the folders that a crash left behind.
    fn sweep(&self, journal: &Journal) {
        for folder in journal.folders().read_dir().into_iter().flatten().flatten() {
            let id = TransactionId(folder.file_name().to_string_lossy().into_owned());
            let age = folder
                .metadata()
                .and_then(|found| found.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            let is_spare = match journal.entry(&id) {
                Ok(entry) => matches!(journal.keeps_staged_files(&entry), Ok(false)),
                Err(error) => matches!(error, RuntimeError::UnknownTransaction(_)) && age > Some(ORPHAN_AGE),
            };
            if is_spare {
                _ = journal.claim(&id).map(|claim| claim.clear());
            }
        }
    }
}

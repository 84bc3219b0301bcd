//! The state folder, as a person or a supervising program sees it.

mod answers;
#[cfg(feature = "backup")]
mod archive;
#[cfg(feature = "backup")]
mod backup;
mod closing;
mod decide;
mod erase;
mod evidence;
mod export;
mod history;
#[cfg(feature = "serve")]
pub(super) mod notices;
mod recall;
mod recover;
mod review;
#[cfg(feature = "serve")]
pub(super) mod rules;
#[cfg(feature = "serve")]
pub(super) mod search;
#[cfg(feature = "serve")]
pub(super) mod secrets;
mod summary;
mod uncommitted;
mod undo;
mod unsealed;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::error::Result;
use super::journal::claim::Claim;
use super::journal::transactions::Entry;
use super::journal::{self, Journal, Source};
use super::pending::Retries;
use super::settle::Settlement;
use super::{Place, RuntimeError, State, TransactionId, private_folder};
#[cfg(feature = "serve")]
pub(crate) use history::History;
pub use history::{FileChange, Prompt};
pub use recover::Recovered;
pub use review::Review;
pub use summary::{Action, BrokenRule, Summary};
pub use uncommitted::{Receipt, StagedCall, Uncommitted};
pub use undo::Undone;
pub use verify::AuditCheck;

/// The journal of transactions, with what they have staged. Here they are inspected, approved and recovered.
///
/// Each transaction records its policy, so a store needs none. Keep it out of
/// an agent's reach. Clones are cheap, and any number of processes may share one store.
#[derive(Clone)]
pub struct Store {
    pub(crate) home: PathBuf,
    /// The folder, and the links that lead to it.
    pub(crate) protected: Vec<PathBuf>,
    pub(super) retries: Retries,
    source: Arc<Source>,
    /// The one connection that it uses, if it is [pinned](Store::pin).
    pinned: Option<Journal>,
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Store").field("home", &self.home).finish_non_exhaustive()
    }
}

impl Store {
    /// The store in the state folder: `TIDEGATE_HOME`, by default `tidegate` in the XDG state folder. If
    /// `TIDEGATE_STORE` holds a PostgreSQL URL, the journal is there instead.
    ///
    /// # Errors
    /// As [`Store::open`] or `Store::connect`, or if the environment names no such folder.
    pub fn new() -> Result<Self, RuntimeError> {
        let home = Self::default_home()?;
        match std::env::var_os("TIDEGATE_STORE").filter(|url| !url.is_empty()) {
            None => Self::open(home),
            #[cfg(feature = "postgres")]
            Some(url) => Self::connect(&url.to_string_lossy(), home),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(RuntimeError::StoreSetup(
                "TIDEGATE_STORE is set, but this Tidegate was built without the feature `postgres`"
                    .to_owned(),
            )),
        }
    }

    /// The folder that [`Store::new`] opens.
    ///
    /// # Errors
    /// If the environment names none.
    pub fn default_home() -> Result<PathBuf, RuntimeError> {
        let folder = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state = || folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
        folder("TIDEGATE_HOME").or_else(|| Some(state()?.join("tidegate"))).ok_or(RuntimeError::NoHome)
    }

    /// The store in `home`, which is made if need be.
    ///
    /// # Errors
    /// If the folder cannot be used, is not private, has lost its journal, or holds one from a later release.
    pub fn open(home: impl AsRef<Path>) -> Result<Self, RuntimeError> {
        Self::at(home.as_ref(), Source::sqlite)
    }

    /// The store in the PostgreSQL database at `url`, which any number of hosts may share. Its tables are made if
    /// need be. `home` keeps this host's shadows, and must hold the store's `audit.key`.
    /// See `docs/integrations/postgres.md`.
    ///
    /// # Errors
    /// If the database cannot be reached, holds something else or is from a later release, or if the key is missing
    /// or is not the store's. No error quotes the URL.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str, home: impl AsRef<Path>) -> Result<Self, RuntimeError> {
        Self::at(home.as_ref(), |home| Source::postgres(url, home))
    }

    /// Checks that only this user can change the state folder `home`, if there is one. Opening a store does so too.
    ///
    /// # Errors
    /// If the folder, its journal or its key belongs to another user, or can be written by others.
    pub fn check_home(home: &Path) -> Result<(), RuntimeError> {
        let user = rustix::process::geteuid().as_raw();
        for path in [home.to_owned(), home.join(journal::FILE), home.join(journal::audit::KEY)] {
            let Ok(found) = path.metadata() else { continue };
            let (problem, advice) = if ![user, 0].contains(&found.uid()) {
                (
                    "belongs to another user",
                    "Run Tidegate as that user, or set TIDEGATE_HOME to a folder of your own".to_owned(),
                )
            } else if found.mode() & 0o022 != 0 {
                (
                    "can be written by other users",
                    format!("If you trust what it holds, run `chmod go-w {}`", path.display()),
                )
            } else {
                continue;
            };
            return Err(RuntimeError::NotPrivate { path, problem, advice });
        }
        Ok(())
    }

    fn at(home: &Path, source: impl FnOnce(&Path) -> Result<Arc<Source>>) -> Result<Self> {
        private_folder(home)?;
        Self::check_home(home)?;
        let mut protected = crate::disk::links_to(home);
        let home = home.canonicalize().map_err(RuntimeError::io("open", home))?;
        protected.push(home.clone());
        let retries = Retries { attempts: 5, first_wait: Duration::from_millis(500) };
        Ok(Self { source: source(&home)?, home, protected, retries, pinned: None })
    }

    /// Sets how often an effect is tried in a row, and the first wait, which then doubles. By default, five
    /// times from half a second.
    #[must_use]
    pub fn with_retries(self, attempts: u32, first_wait: Duration) -> Self {
        Self { retries: Retries { attempts, first_wait }, ..self }
    }

    /// Ends a conversation. The next transaction under its name starts afresh, so the model must too.
    /// Its secret values are [erased](Store::erase_finished).
    ///
    /// # Errors
    /// If there is no such conversation, or its last transaction is not settled.
    pub fn end_conversation(&self, name: &str) -> Result<(), RuntimeError> {
        let journal = self.recovered_journal()?;
        let last = journal.conversation(name)?.pop();
        journal.end_conversation(name)?;
        self.erase_each(&journal, last.as_slice())
    }

    /// The labels that committed tasks have left on files and memory entries.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn labels(&self) -> Result<BTreeMap<Place, BTreeSet<String>>, RuntimeError> {
        self.recovered_journal()?.labels()
    }

    /// Takes those labels off, on `person`'s word. Labels that the policy gives by rule are not affected.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn clear_labels(&self, places: &[Place], person: &str) -> Result<(), RuntimeError> {
        self.journal()?.clear_labels(places, person)
    }

    /// Deletes the traces, payloads and staged files of settled transactions older than `age`, and says how many. Audit
    /// records stay. So does a transaction with a doubtful effect, or whose conversation has a later one that stays.
    /// A conversation that nobody has ended keeps its labels. The secret values of whatever else is over are
    /// [erased](Store::erase_finished).
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn prune(&self, age: Duration) -> Result<usize, RuntimeError> {
        let (journal, now) = (self.recovered_journal()?, SystemTime::now());
        let time = now.checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
        // What can simply be deleted need not be erased first. A conversation that commits each call leaves its labels when it is.
        let mut pruned = journal.prune(time)?;
        let erased = self.erase_finished();
        self.end_closed(&journal, time)?;
        let erased = erased.and(self.end_idle(&journal, time));
        pruned.extend(journal.prune(time)?);
        for id in &pruned {
            _ = crate::workspace::discard(&journal.folders().join(&id.0));
            journal.forget_replaced(id);
        }
        journal.forget_spent_retained()?;
        journal.leave_no_copies().and(erased).map(|()| pruned.len())
    }

    /// How many connections it may have open at once.
    #[cfg(feature = "serve")]
    pub(crate) fn capacity(&self) -> usize {
        self.source.capacity()
    }

    /// A clone that keeps one connection, so that its steps can share a database transaction. It recovers nothing
    /// unless it is [asked to](Store::recover_unattended).
    #[cfg(feature = "serve")]
    pub(crate) fn pin(&self) -> Result<Self> {
        self.journal().map(|journal| self.pinned_to(journal))
    }

    pub(super) fn pinned_to(&self, journal: Journal) -> Self {
        Self { pinned: Some(journal), ..self.clone() }
    }

    /// Makes one write of all that `steps` do with the pinned store that they are given.
    #[cfg(feature = "serve")]
    pub(crate) fn atomically<T>(&self, steps: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let store = self.pin()?;
        store.journal()?.atomically(|| steps(&store))
    }

    /// As [`Store::atomically`], for reads of one version of the journal. It keeps no writer waiting.
    #[cfg(feature = "serve")]
    pub(crate) fn consistently<T>(&self, reads: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let store = self.pin()?;
        store.journal()?.consistently(|| reads(&store))
    }

    /// Aborts what has expired or has lost its process, which would otherwise seem to wait or to be at work.
    #[cfg(feature = "serve")]
    pub(crate) fn recover_unattended(&self) -> Result<()> {
        self.recover_locally(&self.journal()?).map(drop)
    }

    pub(super) fn journal(&self) -> Result<Journal> {
        self.pinned.clone().map_or_else(|| self.source.journal(), Ok)
    }

    /// The journal, once it no longer shows the dead as at work.
    fn recovered_journal(&self) -> Result<Journal> {
        let journal = self.journal()?;
        if self.pinned.is_some() { Ok(journal) } else { self.recover_locally(&journal).map(|_| journal) }
    }

    /// The transaction as it stands once no other process can change it.
    fn claim(&self, journal: &Journal, id: &TransactionId) -> Result<Settlement> {
        if !journal.entry(id)?.state.is_settled() {
            journal.require_here(id)?;
        }
        self.claim_anywhere(journal, id)
    }

    /// As [`Store::claim`], for what another host may do too, such as a denial or an abort.
    pub(super) fn claim_anywhere(&self, journal: &Journal, id: &TransactionId) -> Result<Settlement> {
        journal.entry(id)?;
        let claimed = self.wait_for_claim(journal, id);
        let (claim, entry) = claimed.or_else(|error| journal.require_here(id).and(Err(error)))?;
        Settlement::new(journal, claim, entry, self.retries)
    }

    /// Another request, or another process's recovery, holds a claim for a moment. It is waited for about a second.
    pub(super) fn wait_for_claim(
        &self,
        journal: &Journal,
        id: &TransactionId,
    ) -> Result<(Arc<Claim>, Entry)> {
        for milliseconds in [2, 4, 8, 16, 32, 64, 125, 250, 250, 250] {
            match self.try_claim(journal, id) {
                // The second is a lock whose folder its last holder is just clearing.
                Err(RuntimeError::InUse(_) | RuntimeError::Io { .. }) => {
                    std::thread::sleep(Duration::from_millis(milliseconds));
                }
                claimed => return claimed,
            }
        }
        self.try_claim(journal, id)
    }

    /// Another host's is given only while it has put nothing in its workspace, so that it can be turned back
    /// even if that host is gone. The journal lets no other host validate it.
    pub(super) fn try_claim(&self, journal: &Journal, id: &TransactionId) -> Result<(Arc<Claim>, Entry)> {
        let claim = journal.claim(id)?;
        let entry = journal.entry(id)?;
        match entry.state {
            State::Committed | State::Aborted if !journal.keeps_staged_files(&entry)? => claim.clear(),
            State::Open | State::Held | State::Committed | State::Aborted => {}
            _ if entry.is_clients() => {}
            State::Aborting if journal.plan(id)?.is_none() => {}
            _ => journal.require_here(id)?,
        }
        Ok((Arc::new(claim), entry))
    }
}

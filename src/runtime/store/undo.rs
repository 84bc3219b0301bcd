//! Takes back a commit's file changes.
//!
//! An undo is a transaction of its own, with no calls and a manifest that reverses the commit's. So it is checked,
//! promoted, recovered and audited as any other is, and can itself be undone.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Store;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::claim::Claim;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::settle::Settlement;
use crate::runtime::settle::judgement::seal;
use crate::runtime::{Delivery, Mode, Request, RequestError, RuntimeError, State, TransactionId};
use crate::workspace::Manifest;
use crate::{Options, Policy};

/// How long an undo may wait for a file that another process is writing.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// What [`Store::undo`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Undone {
    /// The transaction that took the commit back.
    pub by: TransactionId,
    /// The paths that are as they were before the commit.
    pub restored: Vec<PathBuf>,
    /// The number and tool of each of the commit's effects that left, or may have. They stand.
    pub effects: Vec<(usize, String)>,
}

impl Store {
    /// The last commit that changed files in the workspace which holds `folder`, and that has not been undone.
    ///
    /// # Errors
    /// If there is none.
    pub fn last_commit(&self, folder: &Path) -> Result<TransactionId, RuntimeError> {
        let folder = folder.canonicalize().map_err(RuntimeError::io("open", folder))?;
        let journal = self.recovered_journal()?;
        for id in journal.promoted_in(&folder)? {
            if changes_files(&journal, &id)? && journal.undone_by(&id)?.is_none() {
                return Ok(id);
            }
        }
        Err(RequestError::NothingToUndo(folder).into())
    }

    /// Puts the files that a commit changed back as they were, with their labels, on `person`'s word. No policy is asked.
    ///
    /// # Errors
    /// With [`RequestError::ChangedSince`] if any of them has changed since, and nothing is then put back. Also if it is
    /// no commit or its old files are not kept, and as [`Store::commit`].
    pub fn undo(&self, id: &TransactionId, person: &str) -> Result<Undone, RuntimeError> {
        let journal = self.recovered_journal()?;
        let commit = journal.entry(id)?;
        journal.require_here(id)?;
        if let Some(reason) = obstacle(&journal, &commit)? {
            return Err(RequestError::CannotUndo { id: id.clone(), reason }.into());
        }
        let mut entry = Entry::new(commit.workspace, Mode::default(), &Options::default(), LIFETIME)?;
        let claim = journal.claim_with_folder(&entry.id)?;
        let manifest = stage(&journal, id, &claim).inspect_err(|_| claim.clear())?;
        let policy = Policy::standard().map_err(RuntimeError::Policy)?;
        journal.atomically(|| {
            journal.begin(&mut entry, None, &policy)?;
            journal.begin_undo(&entry.id, id, person)?;
            journal.set_manifest(&entry.id, &manifest)?;
            journal.enter(&entry, State::Validating, &seal(&entry, &[], &manifest), None)
        })?;
        _ = Settlement::new(&journal, Arc::new(claim), journal.entry(&entry.id)?, self.retries)?
            .finish(&mut |_: &Request| Err("an undo sends nothing".to_owned()))?;
        let left = journal.effects(id)?.into_iter().filter(|effect| {
            matches!(effect.state, Delivery::Sent | Delivery::Doubtful) && !effect.staged.is_read
        });
        Ok(Undone {
            by: entry.id,
            restored: manifest.changes().map(|(path, _)| path.to_owned()).collect(),
            effects: left.map(|effect| (effect.event.number(), effect.staged.tool)).collect(),
        })
    }
}

fn changes_files(journal: &Journal, id: &TransactionId) -> Result<bool> {
    Ok(journal.manifest(id)?.is_some_and(|manifest| manifest.changes().next().is_some()))
}

/// Why it cannot be undone, whatever the workspace holds.
fn obstacle(journal: &Journal, Entry { id, state, mode, .. }: &Entry) -> Result<Option<String>> {
    Ok(Some(if *state != State::Committed {
        format!("it is {state}, not committed")
    } else if !mode.has_shadow() {
        "its host changed the files itself, so their old versions were not kept".to_owned()
    } else if !changes_files(journal, id)? {
        "it changed no files, and effects that have left cannot be taken back".to_owned()
    } else if let Some(undo) = journal.undone_by(id)? {
        format!("{undo:.8} has undone it already")
    } else if !journal.replaced(id).exists() {
        "the files that it replaced were too large to keep, or have been cleared away since".to_owned()
    } else {
        return Ok(None);
    }))
}

fn stage(journal: &Journal, id: &TransactionId, claim: &Claim) -> Result<Manifest> {
    let manifest =
        Manifest::undoing(&journal.replaced(id), &claim.shadow()).map_err(RuntimeError::workspace)?;
    let paths = manifest.stale_paths(&claim.shadow()).map_err(RuntimeError::workspace)?;
    if !paths.is_empty() {
        return Err(RequestError::ChangedSince { id: id.clone(), paths }.into());
    }
    claim.sync().map(|()| manifest)
}

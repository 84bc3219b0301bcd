//! Tells a host which of the work that its model remembers has not become real.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::Store;
use crate::Policy;
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::tokens::{self, Kind};
use crate::runtime::{AuditRecord, Delivery, RuntimeError, State, TransactionId};

/// A held effect, or a change to files.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StagedCall {
    /// The tool's name.
    pub tool: String,
    /// The same for the same call in another transaction, whatever the order of its keys and the receipts that it cites.
    pub digest: String,
    /// It was answered with a receipt.
    pub is_held: bool,
}

impl StagedCall {
    fn of(event: &Json) -> Self {
        let mut call = json!([event["tool"], event["args"]]);
        call.sort_all_objects();
        _ = tokens::fill(&mut call, Kind::Receipt, &mut |_| Ok(Some(String::new())));
        Self {
            tool: event["tool"].as_str().unwrap_or_default().to_owned(),
            is_held: event["status"] == "held",
            digest: digest(call.to_string().as_bytes()),
        }
    }
}

/// The held call that a receipt was given for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The transaction that gave it.
    pub transaction: TransactionId,
    /// The call.
    pub call: StagedCall,
    /// `Sent` if it stands for good, `Rejected` or `Dropped` if it never will, and otherwise `Waiting`.
    pub delivery: Delivery,
    /// Where its transaction stands.
    pub state: State,
    /// As [`Uncommitted::was_interrupted`].
    pub was_interrupted: bool,
}

/// A transaction that has staged work, and has not committed it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Uncommitted {
    /// The transaction.
    pub id: TransactionId,
    /// Where it stands.
    pub state: State,
    /// It was aborted before the policy stopped it or it asked to commit, as by a crash.
    pub was_interrupted: bool,
    /// What it has staged, in order.
    pub calls: Vec<StagedCall>,
    /// What the user said in it.
    pub prompts: Vec<String>,
}

impl Store {
    /// What has become of the call that a receipt was given for. `None` if the store does not have it, as after
    /// pruning. The search is quick if the receipt is from the given `conversation`.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn receipt(
        &self,
        receipt: &str,
        conversation: Option<&str>,
    ) -> Result<Option<Receipt>, RuntimeError> {
        let journal = self.journal()?;
        self.recover_locally(&journal)?;
        let mut entries = journal.with_effect(receipt, conversation)?;
        if entries.is_empty() && conversation.is_some() {
            entries = journal.with_effect(receipt, None)?;
        }
        for entry in entries {
            let effects = journal.effects(&entry.id)?;
            let Some(effect) = effects.into_iter().find(|effect| effect.staged.receipt == receipt) else {
                continue;
            };
            let delivery = match entry.state {
                _ if matches!(effect.state, Delivery::Rejected | Delivery::Dropped) => effect.state,
                State::Promoted if effect.state == Delivery::Sent && effect.undo.is_none() => Delivery::Sent,
                state if state.is_settled() && effect.state == Delivery::Sent && effect.stands() => {
                    Delivery::Sent
                }
                state if state.is_settled() && !effect.stands() => Delivery::Dropped,
                _ => Delivery::Waiting,
            };
            let call = journal
                .lines_as_json(&entry.id)?
                .into_iter()
                .find(|event| event["id"] == effect.event.number());
            let was_interrupted = was_interrupted(&journal, &entry)?;
            return Ok(Some(Receipt {
                transaction: entry.id,
                call: StagedCall::of(&call.unwrap_or_default()),
                delivery,
                state: entry.state,
                was_interrupted,
            }));
        }
        Ok(None)
    }

    /// What one transaction has staged. `policy` says which tools only read.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn staged(&self, id: &TransactionId, policy: &Policy) -> Result<Vec<StagedCall>, RuntimeError> {
        let journal = self.journal()?;
        staged(&journal, journal.entry(id)?, policy).map(|task| task.calls)
    }

    /// The transactions of a conversation that have staged work since its last commit, and any earlier one that is
    /// part of the way to its end. The latest comes first. `policy` says which tools only read.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn uncommitted(&self, conversation: &str, policy: &Policy) -> Result<Vec<Uncommitted>, RuntimeError> {
        let journal = self.journal()?;
        self.recover_locally(&journal)?;
        let (mut found, mut is_recent) = (Vec::new(), true);
        for entry in journal.conversation(conversation)?.into_iter().rev() {
            is_recent &= entry.state != State::Committed;
            if is_recent || matches!(entry.state, State::Validated | State::Promoted | State::Aborting) {
                found.extend(Some(staged(&journal, entry, policy)?).filter(|task| !task.calls.is_empty()));
            }
        }
        Ok(found)
    }
}

fn staged(journal: &Journal, entry: Entry, policy: &Policy) -> Result<Uncommitted> {
    let effects = journal.effects(&entry.id)?;
    let (mut calls, mut prompts) = (Vec::new(), Vec::new());
    for event in journal.lines_as_json(&entry.id)? {
        prompts.extend(event["text"].as_str().filter(|_| event["kind"] == "user").map(str::to_owned));
        if event["tool"].as_str().is_none_or(|tool| policy.only_reads(tool)) || event["status"] == "refused" {
            continue;
        }
        let is_staged = match effects.iter().find(|effect| event["id"] == effect.event.number()) {
            // An early effect is real at once, and falls with its task only if it can be undone.
            Some(effect) => {
                event["status"] == "held" || effect.undo.is_some() && effect.state == Delivery::Sent
            }
            None => {
                event.get("observed").is_none_or(|seen| seen.get("writes").or(seen.get("deletes")).is_some())
            }
        };
        calls.extend(is_staged.then(|| StagedCall::of(&event)));
    }
    let was_interrupted = was_interrupted(journal, &entry)?;
    Ok(Uncommitted { id: entry.id, state: entry.state, was_interrupted, calls, prompts })
}

fn was_interrupted(journal: &Journal, entry: &Entry) -> Result<bool> {
    let was_judged = |record: &AuditRecord| {
        record.action == "validating" || record.action == "aborting" && record.detail.get("verdict").is_some()
    };
    Ok(entry.state == State::Aborted && !journal.records(&entry.id)?.iter().any(was_judged))
}

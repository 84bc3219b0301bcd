//! Remembered answers. What a yes would allow is stored when a person is asked, and comes into force when they give it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::json;

use super::transactions::Entry;
use super::{Journal, Params, params};
use crate::runtime::TransactionId;
use crate::runtime::error::{RequestError, Result};
use crate::tools::allowance::Allowance;
use crate::trace::EventId;

/// A person's yes that later calls can rely on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RememberedAnswer {
    /// Names it for [`Store::revoke_answer`](crate::Store::revoke_answer).
    pub id: String,
    /// What it allows.
    pub allows: Allowance,
    /// The folder in which its conversation began.
    #[serde(serialize_with = "crate::runtime::system::lossy")]
    pub project: PathBuf,
    /// The conversation that it lasts for, unless it is for the whole project.
    pub conversation: Option<String>,
    /// Who gave it.
    pub person: String,
    /// When.
    #[serde(serialize_with = "crate::runtime::system::rfc3339")]
    pub given: SystemTime,
}

impl Journal {
    /// Stores what a yes to the refused call `event` would allow.
    pub(crate) fn offer_answers(
        &self,
        entry: &Entry,
        project: &Path,
        event: EventId,
        allowances: &BTreeSet<Allowance>,
    ) -> Result<()> {
        allowances.iter().try_for_each(|allowance| {
            let id = entry.digest(&json!([event.number(), allowance]));
            let conversation = entry.conversation.as_ref().filter(|_| !allowance.is_for_project());
            self.write(
                "INSERT INTO answers (id, txn, event, allows, host, project, conversation) VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    id[id.len() - 12..],
                    entry.id,
                    event,
                    json!(allowance).to_string(),
                    self.host_id(),
                    project.as_os_str().as_bytes(),
                    conversation.map(|(id, _)| id)
                ],
            )
        })
    }

    /// Puts in force what was offered for a call that `person` has approved, and gives it. The audit log gets no
    /// name, since one that an agent chose could spell a secret.
    pub(crate) fn remember(
        &self,
        id: &TransactionId,
        event: EventId,
        person: &str,
    ) -> Result<Vec<RememberedAnswer>> {
        self.atomically(|| {
            let update = "UPDATE answers SET person = ?1, given = ?2 WHERE txn = ?3 AND event = ?4 AND given IS NULL
                AND EXISTS (SELECT 1 FROM approvals WHERE txn = ?3 AND event = ?4 AND state IN ('approved', 'used'))";
            if self.run(update, params![person, SystemTime::now(), id, event])? == 0 {
                return Ok(Vec::new());
            }
            let given = self.select_answers("txn = ? AND event = ?", params![id, event])?;
            let brief = |answer: &RememberedAnswer| {
                let lasts = if answer.conversation.is_some() { "conversation" } else { "project" };
                json!({ "id": answer.id, "kind": answer.allows.clone().parts().0, "for": lasts })
            };
            let answers = Vec::from_iter(given.iter().map(brief));
            let detail = json!({ "call": event.number(), "person": person, "answers": answers });
            self.note(Some(id), "remembered", &detail).map(|()| given)
        })
    }

    /// What is allowed on this host, in the entry's conversation.
    pub(crate) fn allowances(&self, entry: &Entry, project: &Path) -> Result<BTreeSet<Allowance>> {
        let conversation = entry.conversation.as_ref().map(|(id, _)| id);
        let answers = self.select_answers(
            "host = ? AND project = ? AND (conversation IS NULL OR conversation = ?)",
            params![self.host_id(), project.as_os_str().as_bytes(), conversation],
        )?;
        Ok(answers.into_iter().map(|answer| answer.allows).collect())
    }

    /// All that are in force, oldest first.
    pub(crate) fn answers(&self) -> Result<Vec<RememberedAnswer>> {
        self.select_answers("TRUE", &[])
    }

    pub(crate) fn revoke_answer(&self, id: &str, person: &str) -> Result<()> {
        self.atomically(|| {
            match self.run("DELETE FROM answers WHERE id = ? AND given IS NOT NULL", params![id])? {
                0 => Err(RequestError::UnknownAnswer(id.to_owned()).into()),
                _ => self.note(None, "forgotten", &json!({ "answer": id, "person": person })),
            }
        })
    }

    /// Deletes those that can no longer be given or used, because their transactions have been pruned.
    pub(super) fn prune_answers(&self) -> Result<()> {
        let delete = "DELETE FROM answers WHERE (given IS NULL OR conversation IS NOT NULL)
            AND txn NOT IN (SELECT id FROM transactions)";
        self.write(delete, &[])
    }

    fn select_answers(&self, condition: &str, values: Params<'_>) -> Result<Vec<RememberedAnswer>> {
        let query = format!(
            "SELECT a.id, allows, project, c.name, person, given
             FROM answers a LEFT JOIN conversations c ON c.id = conversation
             WHERE given IS NOT NULL AND (conversation IS NULL OR NOT c.is_ended) AND {condition} ORDER BY given, allows"
        );
        self.rows(&query, values, |row| {
            Ok(RememberedAnswer {
                id: row.get(0)?,
                allows: row.json(1)?,
                project: OsString::from_vec(row.get(2)?).into(),
                conversation: row.get(3)?,
                person: row.get(4)?,
                given: row.get(5)?,
            })
        })
    }
}

//! Transactions, their traces, and the conversations and policies that they belong to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value as Json, json};

use super::hosts::NOT_ELSEWHERE;
use super::{Journal, Params, params};
use crate::Policy;
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, State, TransactionId};
use crate::trace::{Call, EventId};
use crate::workspace::{Manifest, Plan};

/// In bytes. PostgreSQL cannot index much more.
const LONGEST_NAME: usize = 1_000;

#[derive(Clone)]
pub(in crate::runtime) struct Entry {
    pub id: TransactionId,
    /// Its number, and the name that the host gave it.
    pub conversation: Option<(i64, String)>,
    pub workspace: PathBuf,
    pub policy: String,
    pub budget: u64,
    pub salt: String,
    pub began: SystemTime,
    pub expires: SystemTime,
    pub state: State,
    pub remark: Option<String>,
}

impl Entry {
    pub(in crate::runtime) fn digest(&self, of: &Json) -> String {
        digest(format!("{}{of}", self.salt).as_bytes())
    }

    /// What an effect is staged, approved and released under.
    pub(in crate::runtime) fn payload_digest(&self, call: &Call, files: &BTreeMap<String, String>) -> String {
        self.digest(&json!([call.tool, call.arguments, files]))
    }

    pub(in crate::runtime) fn has_expired(&self) -> bool {
        self.expires <= SystemTime::now()
    }
}

/// The transactions of one conversation that were open or unsettled at the same time.
/// By the later transaction and then the earlier, how many of the earlier one's events the later one has seen.
#[derive(Default)]
pub(in crate::runtime) struct Overlaps(pub(super) BTreeMap<TransactionId, BTreeMap<String, usize>>);

impl Overlaps {
    /// `None` if `later` has seen the whole of `earlier`.
    pub(in crate::runtime) fn seen(&self, later: &TransactionId, earlier: &TransactionId) -> Option<usize> {
        self.0.get(later)?.get(&earlier.0).copied()
    }

    pub(in crate::runtime) fn involve(&self, id: &TransactionId) -> bool {
        self.0.contains_key(id) || self.0.values().any(|earlier| earlier.contains_key(&id.0))
    }
}

impl Journal {
    /// Fills in the entry's policy, and its conversation unless it has one.
    pub(in crate::runtime) fn begin(
        &self,
        entry: &mut Entry,
        conversation: Option<&str>,
        policy: &Policy,
    ) -> Result<()> {
        self.atomically(|| {
            if let (None, Some(name)) = (&entry.conversation, conversation) {
                entry.conversation = Some((self.join(name)?, name.to_owned()));
            }
            entry.policy = self.put_policy(policy)?;
            self.write(
                "INSERT INTO transactions (id, conversation, workspace, policy, budget, salt, began, expires, state)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'open')",
                params![
                    entry.id.0,
                    entry.conversation.as_ref().map(|(id, _)| id),
                    entry.workspace.as_os_str().as_bytes(),
                    entry.policy,
                    entry.budget,
                    entry.salt,
                    entry.began,
                    entry.expires
                ],
            )?;
            let workspace = entry.workspace.to_string_lossy();
            if entry.workspace.is_absolute() {
                self.put_shadow(&entry.id)?;
            }
            self.note(Some(&entry.id), "open", &json!({ "workspace": workspace, "policy": entry.policy, "conversation": conversation }))
        })
    }

    fn join(&self, name: &str) -> Result<i64> {
        if name.len() > LONGEST_NAME {
            return Err(RuntimeError::Request(format!(
                "a conversation's name may have {LONGEST_NAME} bytes at most"
            )));
        }
        self.lock("conversation", name)?;
        self.write("INSERT INTO conversations (name) VALUES (?) ON CONFLICT DO NOTHING", params![name])?;
        self.idle_conversation(name)
    }

    /// One transaction at a time, so that each knows all that was seen and spent before it.
    fn idle_conversation(&self, name: &str) -> Result<i64> {
        let found = self.rows(
            "SELECT id FROM conversations WHERE name = ? AND NOT is_ended",
            params![name],
            |row| row.get(0),
        )?;
        let id = *found
            .first()
            .ok_or_else(|| RuntimeError::Request(format!("there is no conversation called {name:?}")))?;
        match self.select("conversation = ? AND state NOT IN ('committed', 'aborted')", params![id])?.pop() {
            Some(Entry { id, state, .. }) => Err(RuntimeError::ConversationBusy { id, state }),
            None => Ok(id),
        }
    }

    pub(in crate::runtime) fn end_conversation(&self, name: &str) -> Result<()> {
        self.atomically(|| {
            self.lock("conversation", name)?;
            self.write(
                "UPDATE conversations SET is_ended = TRUE WHERE id = ?",
                params![self.idle_conversation(name)?],
            )?;
            self.note(None, "ended", &json!({ "conversation": name }))
        })
    }

    pub(super) fn lock_transaction(&self, id: &TransactionId) -> Result<()> {
        self.lock("transaction", &id.0)
    }

    pub(in crate::runtime) fn entry(&self, id: &TransactionId) -> Result<Entry> {
        self.lock_transaction(id)?;
        self.select("t.id = ?", params![id])?
            .pop()
            .ok_or_else(|| RuntimeError::UnknownTransaction(id.clone()))
    }

    /// Those whose ids begin so, oldest first.
    pub(in crate::runtime) fn entries(&self, prefix: &str) -> Result<Vec<Entry>> {
        self.select("t.id >= ?1 AND t.id < ?1 || '~'", params![prefix])
    }

    /// Those that recovery should look at. One that is held, or served and open, has no owner to die, so it waits
    /// until it expires. `is_local` leaves out other hosts' and the service's, which take their own forward.
    pub(in crate::runtime) fn neglected(&self, is_local: bool) -> Result<Vec<Entry>> {
        self.select(
            &format!(
                "state NOT IN ('committed', 'aborted') AND (NOT ?2 OR {NOT_ELSEWHERE})
                 AND (expires <= ?3 AND state IN ('open', 'held') OR state <> 'held'
                     AND (NOT ?2 AND state <> 'open' OR NOT EXISTS (SELECT 1 FROM served WHERE txn = t.id)))"
            ),
            params![self.host_id(), is_local, SystemTime::now()],
        )
    }

    /// Those before it in its conversation.
    pub(in crate::runtime) fn earlier(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let Some((conversation, _)) = &entry.conversation else { return Ok(Vec::new()) };
        self.select(
            "conversation = ? AND sequence < (SELECT sequence FROM transactions WHERE id = ?)",
            params![conversation, entry.id.0],
        )
    }

    pub(super) fn select(&self, condition: &str, values: Params<'_>) -> Result<Vec<Entry>> {
        let query = format!(
            "SELECT t.id, c.id, c.name, workspace, policy, budget, salt, began, expires, state, remark
             FROM transactions t LEFT JOIN conversations c ON c.id = conversation WHERE {condition} ORDER BY +sequence"
        );
        self.rows(&query, values, |row| {
            Ok(Entry {
                id: row.get(0)?,
                conversation: row.get::<Option<i64>>(1)?.zip(row.get(2)?),
                workspace: OsString::from_vec(row.get(3)?).into(),
                policy: row.get(4)?,
                budget: row.get(5)?,
                salt: row.get(6)?,
                began: row.get(7)?,
                expires: row.get(8)?,
                state: row.word(9)?,
                remark: row.get(10)?,
            })
        })
    }

    /// The only way in which a transaction changes state. `remark` stays out of the audit log, and an empty one
    /// clears the last.
    pub(in crate::runtime) fn enter(
        &self,
        entry: &Entry,
        state: State,
        detail: &Json,
        remark: Option<&str>,
    ) -> Result<()> {
        self.atomically(|| {
            if state == State::Validating && !entry.is_served() {
                self.require_here(&entry.id)?;
            }
            self.lock_transaction(&entry.id)?;
            let values = params![state.to_string(), remark, entry.id.0, entry.state.to_string()];
            let update =
                "UPDATE transactions SET state = ?, remark = nullif(coalesce(?, remark), '') WHERE id = ? AND state = ?";
            if !entry.state.may_become(state) || self.run(update, values)? != 1 {
                return Err(RuntimeError::Journal(format!(
                    "transaction {} cannot become {state} now",
                    entry.id
                )));
            }
            if state.is_settled() {
                self.write("UPDATE transactions SET plan = NULL WHERE id = ?", params![entry.id])?;
            }
            self.note(Some(&entry.id), &state.to_string(), detail)
        })
    }

    pub(in crate::runtime) fn add_event(&self, id: &TransactionId, event: EventId, line: &str) -> Result<()> {
        let insert =
            "INSERT INTO events VALUES (?1, ?2, ?3) ON CONFLICT (txn, number) DO UPDATE SET line = ?3";
        self.write(insert, params![id, event, line])
    }

    pub(in crate::runtime) fn lines(&self, id: &TransactionId) -> Result<Vec<String>> {
        self.rows("SELECT line FROM events WHERE txn = ? ORDER BY number", params![id], |row| row.get(0))
    }

    pub(in crate::runtime) fn set_manifest(&self, id: &TransactionId, manifest: &Manifest) -> Result<()> {
        self.write(
            "UPDATE transactions SET manifest = ? WHERE id = ?",
            params![json!(manifest).to_string(), id],
        )
    }

    pub(in crate::runtime) fn manifest(&self, id: &TransactionId) -> Result<Option<Manifest>> {
        Ok(self
            .rows("SELECT manifest FROM transactions WHERE id = ?", params![id], |row| row.json(0))?
            .pop()
            .flatten())
    }

    /// Whether its folder holds changes that it has not made. An aborted transaction keeps those that it had sealed
    /// until it is pruned, since they may be the only copy of someone's work.
    pub(in crate::runtime) fn keeps_staged_files(&self, entry: &Entry) -> Result<bool> {
        Ok(match entry.state {
            State::Committed => false,
            State::Aborted => {
                self.manifest(&entry.id)?.is_some_and(|manifest| manifest.changes().next().is_some())
            }
            _ => true,
        })
    }

    pub(in crate::runtime) fn set_plan(&self, id: &TransactionId, plan: &Plan) -> Result<()> {
        self.write("UPDATE transactions SET plan = ? WHERE id = ?", params![json!(plan).to_string(), id])
    }

    pub(in crate::runtime) fn plan(&self, id: &TransactionId) -> Result<Option<Plan>> {
        Ok(self
            .rows("SELECT plan FROM transactions WHERE id = ?", params![id], |row| row.json(0))?
            .pop()
            .flatten())
    }

    /// The plans for this workspace that have passed and are not yet wholly in place.
    pub(in crate::runtime) fn plans_under_way(&self, workspace: &Path) -> Result<Vec<Plan>> {
        let query = format!(
            "SELECT plan FROM transactions t WHERE state NOT IN ('committed', 'aborted') AND state = 'validated'
             AND workspace = ?2 AND plan IS NOT NULL AND {NOT_ELSEWHERE}"
        );
        self.rows(&query, params![self.host_id(), workspace.as_os_str().as_bytes()], |row| row.json(0))
    }

    /// Deletes all but the audit records of what was settled, began before `time`, and is needed no more.
    pub(in crate::runtime) fn prune(&self, time: SystemTime) -> Result<Vec<TransactionId>> {
        const SPENT: &str = "state IN ('committed', 'aborted') AND began < ?1
            AND NOT EXISTS (SELECT 1 FROM outbox WHERE txn = t.id AND outbox.state = 'doubtful')";
        self.atomically(|| {
            self.lock("pruning", "")?;
            let spent = self.select(
                &format!(
                    "{SPENT} AND (conversation IS NULL OR c.is_ended
                     AND NOT EXISTS (SELECT 1 FROM transactions t WHERE conversation = c.id AND NOT ({SPENT})))"
                ),
                params![time],
            )?;
            for entry in &spent {
                self.write("DELETE FROM transactions WHERE id = ?", params![entry.id])?;
                self.note(Some(&entry.id), "pruned", &json!({}))?;
            }
            self.prune_policies()?;
            Ok(spent.into_iter().map(|entry| entry.id).collect())
        })
    }
}

//! Transactions, their traces, and the conversations and policies that they belong to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::{Params, params};
use serde_json::{Value as Json, json};

use super::{Journal, json_at, milliseconds, number, time_at, word_at};
use crate::Policy;
use crate::policy::Snapshot;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, State, TransactionId, digest};
use crate::trace::{Call, EventId};
use crate::workspace::{Manifest, Plan};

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

impl Journal {
    /// Fills in the entry's conversation and policy.
    pub(in crate::runtime) fn begin(
        &self,
        entry: &mut Entry,
        conversation: Option<&str>,
        policy: &Policy,
    ) -> Result<()> {
        let snapshot = json!(policy.0.snapshot).to_string();
        entry.policy = digest(snapshot.as_bytes());
        self.atomically(|| {
            entry.conversation = conversation.map(|name| Ok::<_, RuntimeError>((self.join(name)?, name.to_owned()))).transpose()?;
            self.run("INSERT OR IGNORE INTO policies VALUES (?, ?)", params![entry.policy, snapshot])?;
            self.run(
                "INSERT INTO transactions (id, conversation, workspace, policy, budget, salt, began, expires, state)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'open')",
                params![
                    entry.id.0,
                    entry.conversation.as_ref().map(|(id, _)| id),
                    entry.workspace.as_os_str().as_bytes(),
                    entry.policy,
                    i64::try_from(entry.budget).unwrap_or(i64::MAX),
                    entry.salt,
                    milliseconds(entry.began),
                    milliseconds(entry.expires)
                ],
            )?;
            let workspace = entry.workspace.to_string_lossy();
            self.note(Some(&entry.id), "open", &json!({ "workspace": workspace, "policy": entry.policy, "conversation": conversation }))
        })
    }

    fn join(&self, name: &str) -> Result<i64> {
        self.run("INSERT OR IGNORE INTO conversations (name) VALUES (?)", [name])?;
        self.idle_conversation(name)
    }

    /// One transaction at a time, so that each knows all that was seen and spent before it.
    fn idle_conversation(&self, name: &str) -> Result<i64> {
        let found =
            self.rows("SELECT id FROM conversations WHERE name = ? AND NOT is_ended", [name], |row| {
                row.get(0)
            })?;
        let id = *found
            .first()
            .ok_or_else(|| RuntimeError::Request(format!("there is no conversation called {name:?}")))?;
        match self.select("conversation = ? AND state NOT IN ('committed', 'aborted')", [id])?.pop() {
            Some(Entry { id, state, .. }) => Err(RuntimeError::ConversationBusy { id, state }),
            None => Ok(id),
        }
    }

    pub(in crate::runtime) fn end_conversation(&self, name: &str) -> Result<()> {
        self.atomically(|| {
            self.run("UPDATE conversations SET is_ended = 1 WHERE id = ?", [self.idle_conversation(name)?])?;
            self.note(None, "ended", &json!({ "conversation": name }))
        })
    }

    pub(in crate::runtime) fn entry(&self, id: &TransactionId) -> Result<Entry> {
        self.select("t.id = ?", [&id.0])?.pop().ok_or_else(|| RuntimeError::UnknownTransaction(id.clone()))
    }

    /// Those whose ids begin so, oldest first.
    pub(in crate::runtime) fn entries(&self, prefix: &str) -> Result<Vec<Entry>> {
        self.select("t.id >= ?1 AND t.id < ?1 || '~'", [prefix])
    }

    pub(in crate::runtime) fn unsettled(&self) -> Result<Vec<Entry>> {
        self.select("state NOT IN ('committed', 'aborted')", [])
    }

    /// Those before it in its conversation.
    pub(in crate::runtime) fn earlier(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let Some((conversation, _)) = &entry.conversation else { return Ok(Vec::new()) };
        self.select(
            "conversation = ? AND sequence < (SELECT sequence FROM transactions WHERE id = ?)",
            params![conversation, entry.id.0],
        )
    }

    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<Entry>> {
        let query = format!(
            "SELECT t.id, c.id, c.name, workspace, policy, budget, salt, began, expires, state, remark
             FROM transactions t LEFT JOIN conversations c ON c.id = conversation WHERE {condition} ORDER BY +sequence"
        );
        self.rows(&query, values, |row| {
            Ok(Entry {
                id: TransactionId(row.get(0)?),
                conversation: row.get::<_, Option<i64>>(1)?.zip(row.get(2)?),
                workspace: OsString::from_vec(row.get(3)?).into(),
                policy: row.get(4)?,
                budget: row.get::<_, i64>(5)?.try_into().unwrap_or_default(),
                salt: row.get(6)?,
                began: time_at(row, 7)?.unwrap_or(UNIX_EPOCH),
                expires: time_at(row, 8)?.unwrap_or(UNIX_EPOCH),
                state: word_at(row, 9)?,
                remark: row.get(10)?,
            })
        })
    }

    /// The only way in which a transaction changes state. `remark` stays out of the audit log.
    pub(in crate::runtime) fn enter(
        &self,
        entry: &Entry,
        state: State,
        detail: &Json,
        remark: Option<&str>,
    ) -> Result<()> {
        self.atomically(|| {
            let values = params![state.to_string(), remark, entry.id.0, entry.state.to_string()];
            let update =
                "UPDATE transactions SET state = ?, remark = coalesce(?, remark) WHERE id = ? AND state = ?";
            if !entry.state.may_become(state) || self.run(update, values)? != 1 {
                return Err(RuntimeError::Journal(format!(
                    "transaction {} cannot become {state} now",
                    entry.id
                )));
            }
            if state.is_settled() {
                self.run("UPDATE transactions SET plan = NULL WHERE id = ?", [&entry.id.0])?;
            }
            self.note(Some(&entry.id), &state.to_string(), detail)
        })
    }

    pub(in crate::runtime) fn policy(&self, entry: &Entry) -> Result<Policy> {
        let damaged =
            |cause: String| RuntimeError::Journal(format!("the policy that {} began with {cause}", entry.id));
        let text: Option<String> = self
            .rows("SELECT snapshot FROM policies WHERE digest = ?", [&entry.policy], |row| row.get(0))?
            .pop();
        let text = text.filter(|text| digest(text.as_bytes()) == entry.policy);
        let snapshot: Option<Snapshot> = text.and_then(|text| serde_json::from_str(&text).ok());
        let snapshot = snapshot.ok_or_else(|| damaged("has been altered".to_owned()))?;
        snapshot.compile().map_err(|error| damaged(format!("does not compile:\n{error}")))
    }

    pub(in crate::runtime) fn add_event(&self, id: &TransactionId, event: EventId, line: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO events VALUES (?, ?, ?)", params![id.0, number(event), line])
            .map(drop)
    }

    pub(in crate::runtime) fn lines(&self, id: &TransactionId) -> Result<Vec<String>> {
        self.rows("SELECT line FROM events WHERE txn = ? ORDER BY number", [&id.0], |row| row.get(0))
    }

    pub(in crate::runtime) fn set_manifest(&self, id: &TransactionId, manifest: &Manifest) -> Result<()> {
        self.run("UPDATE transactions SET manifest = ? WHERE id = ?", [&json!(manifest).to_string(), &id.0])
            .map(drop)
    }

    pub(in crate::runtime) fn manifest(&self, id: &TransactionId) -> Result<Option<Manifest>> {
        Ok(self
            .rows("SELECT manifest FROM transactions WHERE id = ?", [&id.0], |row| json_at(row, 0))?
            .pop()
            .flatten())
    }

    pub(in crate::runtime) fn set_plan(&self, id: &TransactionId, plan: &Plan) -> Result<()> {
        self.run("UPDATE transactions SET plan = ? WHERE id = ?", [&json!(plan).to_string(), &id.0]).map(drop)
    }

    pub(in crate::runtime) fn plan(&self, id: &TransactionId) -> Result<Option<Plan>> {
        Ok(self
            .rows("SELECT plan FROM transactions WHERE id = ?", [&id.0], |row| json_at(row, 0))?
            .pop()
            .flatten())
    }

    /// The plans for this workspace that have passed and are not yet wholly in place.
    pub(in crate::runtime) fn plans_under_way(&self, workspace: &Path) -> Result<Vec<Plan>> {
        self.rows(
            "SELECT plan FROM transactions WHERE state NOT IN ('committed', 'aborted') AND state = 'validated'
             AND workspace = ? AND plan IS NOT NULL",
            [workspace.as_os_str().as_bytes()],
            |row| json_at(row, 0),
        )
    }

    /// Deletes all but the audit records of what was settled, began before `time`, and is needed no more.
    pub(in crate::runtime) fn prune(&self, time: SystemTime) -> Result<usize> {
        const SPENT: &str = "state IN ('committed', 'aborted') AND began < ?1
            AND NOT EXISTS (SELECT 1 FROM outbox WHERE txn = t.id AND outbox.state = 'doubtful')";
        self.atomically(|| {
            let spent = self.select(
                &format!(
                    "{SPENT} AND (conversation IS NULL OR c.is_ended
                     AND NOT EXISTS (SELECT 1 FROM transactions t WHERE conversation = c.id AND NOT ({SPENT})))"
                ),
                [milliseconds(time)],
            )?;
            for entry in &spent {
                self.run("DELETE FROM transactions WHERE id = ?", [&entry.id.0])?;
                self.note(Some(&entry.id), "pruned", &json!({}))?;
            }
            self.run("DELETE FROM policies WHERE digest NOT IN (SELECT policy FROM transactions)", [])?;
            Ok(spent.len())
        })
    }
}

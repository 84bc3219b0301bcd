//! Transactions, their traces, and the conversations and policies that they belong to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};

use super::hosts::NOT_ELSEWHERE;
use super::{Journal, Params, params};
use crate::digest::{digest, hex};
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{
    Executor, Mode, RequestError, RuntimeError, State, TransactionId, later, paths, random,
};
use crate::trace::{Call, EventId};
use crate::workspace::{Manifest, Plan};
use crate::{Engine, Options, Policy};

/// In bytes. PostgreSQL cannot index much more.
const LONGEST_NAME: usize = 1_000;
/// Those of an entry, after its id and its conversation.
const COLUMNS: &str =
    "workspace, policy, budget, salt, began, expires, state, remark, owner, version, is_closed, engine,
    executor, dispatches, stages_files, on_violation, commits, shows_secrets, is_resumable, requester";

/// A transaction's row in the journal.
#[derive(Clone)]
pub(crate) struct Entry {
    pub id: TransactionId,
    /// Its number, and the name that the host gave it.
    pub conversation: Option<(i64, String)>,
    /// For a client's files, which are on another machine, a name under which their labels are kept.
    pub workspace: PathBuf,
    /// The name of the token that began it, if a client of the service carries it out.
    pub owner: Option<String>,
    /// The person for whom its agent works.
    pub requester: Option<String>,
    pub mode: Mode,
    /// The digest of the policy that it began with.
    pub policy: String,
    pub engine: Engine,
    pub budget: u64,
    /// It goes into each digest, so that the audit log confirms no guess at a secret.
    pub salt: String,
    pub began: SystemTime,
    pub expires: SystemTime,
    pub state: State,
    pub remark: Option<String>,
    /// Changes with each write to its trace.
    pub version: i64,
    /// It commits each call, its conversation is over, and its secret values have been erased.
    pub is_closed: bool,
}

impl Entry {
    /// For a transaction that is about to [begin](Journal::begin).
    pub(crate) fn new(workspace: PathBuf, mode: Mode, options: &Options, lifetime: Duration) -> Result<Self> {
        Ok(Self {
            id: TransactionId(uuid::Uuid::new_v4().to_string()),
            conversation: None,
            workspace,
            owner: None,
            requester: None,
            mode,
            policy: String::new(),
            engine: options.engine,
            budget: options.budget,
            salt: hex(&random::<16>()?),
            began: SystemTime::now(),
            expires: later(lifetime),
            state: State::Open,
            remark: None,
            version: 0,
            is_closed: false,
        })
    }

    /// How it is judged, by whichever process.
    pub(crate) fn options(&self) -> Options {
        Options { engine: self.engine, budget: self.budget, ..Options::default() }
    }

    /// What the labels of a file are kept on, if a call names it so from `folder`. A client's files cannot be looked
    /// at, so their names stand as they are.
    pub(crate) fn file(&self, folder: &Path, name: &str) -> PathBuf {
        match self.is_clients() {
            true => self.workspace.join(name.trim_start_matches('/')),
            false => paths::real(folder, name),
        }
    }

    /// Whether a client of the service carries it out.
    pub(crate) fn is_clients(&self) -> bool {
        matches!(self.mode.executor, Executor::Client { .. })
    }

    pub(crate) fn digest(&self, of: &Json) -> String {
        digest(format!("{}{of}", self.salt).as_bytes())
    }

    /// What an effect is staged, approved and released under.
    pub(crate) fn payload_digest(&self, call: &Call, files: &BTreeMap<String, String>) -> String {
        self.digest(&json!([call.tool, call.arguments, files]))
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires <= SystemTime::now()
    }
}

/// The transactions of one conversation that were open or unsettled at the same time.
/// By the later transaction and then the earlier, how many of the earlier one's events the later one has seen.
#[derive(Default)]
pub(crate) struct Overlaps(pub(super) BTreeMap<TransactionId, BTreeMap<String, usize>>);

impl Overlaps {
    /// `None` if `later` has seen the whole of `earlier`.
    pub(crate) fn seen(&self, later: &TransactionId, earlier: &TransactionId) -> Option<usize> {
        self.0.get(later)?.get(&earlier.0).copied()
    }

    pub(crate) fn involve(&self, id: &TransactionId) -> bool {
        self.0.contains_key(id) || self.0.values().any(|earlier| earlier.contains_key(&id.0))
    }
}

impl Journal {
    /// Fills in the entry's policy, and its conversation unless it has one.
    pub(crate) fn begin(&self, entry: &mut Entry, conversation: Option<&str>, policy: &Policy) -> Result<()> {
        self.atomically(|| {
            if let (None, Some(name)) = (&entry.conversation, conversation) {
                entry.conversation = Some((self.join(name)?, name.to_owned()));
            }
            entry.policy = self.put_policy(policy)?;
            let (executor, dispatches, stages_files) = match entry.mode.executor {
                Executor::Runtime => ("runtime", false, false),
                Executor::Client { dispatches, stages_files } => ("client", dispatches, stages_files),
                Executor::Host => ("host", false, false),
            };
            self.write(
                &format!(
                    "INSERT INTO transactions (id, conversation, {COLUMNS}) VALUES (?{})",
                    ", ?".repeat(21)
                ),
                params![
                    entry.id,
                    entry.conversation.as_ref().map(|(id, _)| id),
                    entry.workspace.as_os_str().as_bytes(),
                    entry.policy,
                    entry.budget,
                    entry.salt,
                    entry.began,
                    entry.expires,
                    word(&entry.state),
                    entry.remark,
                    entry.owner,
                    entry.version,
                    entry.is_closed,
                    if entry.engine == Engine::Smt { "smt" } else { "auto" },
                    executor,
                    dispatches,
                    stages_files,
                    word(&entry.mode.on_violation),
                    word(&entry.mode.commits),
                    entry.mode.shows_secrets,
                    entry.mode.is_resumable,
                    entry.requester
                ],
            )?;
            let workspace = entry.workspace.to_string_lossy();
            if entry.workspace.is_absolute() {
                self.put_shadow(&entry.id)?;
            }
            self.note(
                Some(&entry.id),
                "open",
                &json!({ "workspace": workspace, "policy": entry.policy, "conversation": conversation, "requester": entry.requester }),
            )
        })
    }

    fn join(&self, name: &str) -> Result<i64> {
        if name.len() > LONGEST_NAME {
            return Err(RequestError::NameTooLong { most: LONGEST_NAME }.into());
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
        let id = *found.first().ok_or_else(|| RequestError::UnknownConversation(name.to_owned()))?;
        match self.select("conversation = ? AND state NOT IN ('committed', 'aborted')", params![id])?.pop() {
            Some(Entry { id, state, .. }) => Err(RuntimeError::ConversationBusy { id, state }),
            None => Ok(id),
        }
    }

    pub(crate) fn end_conversation(&self, name: &str) -> Result<()> {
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

    pub(crate) fn entry(&self, id: &TransactionId) -> Result<Entry> {
        self.lock_transaction(id)?;
        self.select("t.id = ?", params![id])?
            .pop()
            .ok_or_else(|| RuntimeError::UnknownTransaction(id.clone()))
    }

    /// Those whose ids begin so, oldest first.
    pub(crate) fn entries(&self, prefix: &str) -> Result<Vec<Entry>> {
        self.select("t.id >= ?1 AND t.id < ?1 || '~'", params![prefix])
    }

    /// Those that recovery should look at. One that is held, or open and resumable, needs no live process, so it
    /// waits until it expires. `is_local` leaves out other hosts' and the service's, which take their own forward.
    pub(crate) fn neglected(&self, is_local: bool) -> Result<Vec<Entry>> {
        self.select(
            &format!(
                "state NOT IN ('committed', 'aborted') AND (NOT ?2 OR {NOT_ELSEWHERE})
                 AND (expires <= ?3 AND state IN ('open', 'held') OR state <> 'held'
                     AND NOT (state = 'open' AND is_resumable) AND NOT (?2 AND executor = 'client'))"
            ),
            params![self.host_id(), is_local, SystemTime::now()],
        )
    }

    /// Those before it in its conversation.
    pub(crate) fn earlier(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let Some((conversation, _)) = &entry.conversation else { return Ok(Vec::new()) };
        self.select(
            "conversation = ? AND sequence < (SELECT sequence FROM transactions WHERE id = ?)",
            params![conversation, entry.id.0],
        )
    }

    pub(super) fn select(&self, condition: &str, values: Params<'_>) -> Result<Vec<Entry>> {
        let query = format!(
            "SELECT t.id, c.id, {COLUMNS}, c.name
             FROM transactions t LEFT JOIN conversations c ON c.id = conversation WHERE {condition} ORDER BY +sequence"
        );
        self.rows(&query, values, |row| {
            let executor = match row.get::<String>(14)?.as_str() {
                "runtime" => Executor::Runtime,
                "client" => Executor::Client { dispatches: row.get(15)?, stages_files: row.get(16)? },
                "host" => Executor::Host,
                other => return Err(RuntimeError::Journal(format!("{other:?} is not an executor"))),
            };
            Ok(Entry {
                id: row.get(0)?,
                conversation: row.get::<Option<i64>>(1)?.zip(row.get(22)?),
                workspace: OsString::from_vec(row.get(2)?).into(),
                policy: row.get(3)?,
                budget: row.get(4)?,
                salt: row.get(5)?,
                began: row.get(6)?,
                expires: row.get(7)?,
                state: row.word(8)?,
                remark: row.get(9)?,
                owner: row.get(10)?,
                requester: row.get(21)?,
                version: row.get(11)?,
                is_closed: row.get(12)?,
                engine: if row.get::<String>(13)? == "smt" { Engine::Smt } else { Engine::Auto },
                mode: Mode {
                    executor,
                    on_violation: row.word(17)?,
                    commits: row.word(18)?,
                    shows_secrets: row.get(19)?,
                    is_resumable: row.get(20)?,
                },
            })
        })
    }

    /// Goes with each write to the trace. It stores the parts of the entry that an open task may change, under a new
    /// version. It fails with `InUse` if another process has written since the entry was read.
    pub(crate) fn update(&self, entry: &mut Entry) -> Result<()> {
        // A counter could come to the same number again, in a journal that was restored from a backup.
        let (version, Entry { id, mode, expires, .. }) = (i64::from_le_bytes(random()?), &*entry);
        let update = "UPDATE transactions SET version = ?, on_violation = ?, shows_secrets = ?, expires = ?,
                      is_closed = FALSE WHERE id = ? AND version = ?";
        let values =
            params![version, word(&mode.on_violation), mode.shows_secrets, expires, id, entry.version];
        if self.run(update, values)? != 1 {
            self.require_not_cancelled(id)?;
            return Err(RuntimeError::InUse(id.clone()));
        }
        entry.version = version;
        Ok(())
    }

    /// The only way in which a transaction changes state. `remark` stays out of the audit log, and an empty one
    /// clears the last.
    pub(crate) fn enter(
        &self,
        entry: &Entry,
        state: State,
        detail: &Json,
        remark: Option<&str>,
    ) -> Result<()> {
        self.atomically(|| {
            if state == State::Validating && !entry.is_clients() {
                self.require_here(&entry.id)?;
            }
            self.lock_transaction(&entry.id)?;
            if (entry.state, state) == (State::Open, State::Validating) && !entry.is_clients() {
                self.require_not_cancelled(&entry.id)?;
            }
            let values =
                params![state.to_string(), remark, state.is_settled(), entry.id, entry.state.to_string()];
            let update = "UPDATE transactions SET state = ?, remark = nullif(coalesce(?, remark), ''),
                          plan = CASE WHEN ? THEN NULL ELSE plan END WHERE id = ? AND state = ?";
            if !entry.state.may_become(state) || self.run(update, values)? != 1 {
                return Err(RuntimeError::Journal(format!(
                    "transaction {} cannot become {state} now",
                    entry.id
                )));
            }
            self.note(Some(&entry.id), &state.to_string(), detail)
        })
    }

    pub(crate) fn add_event(&self, id: &TransactionId, event: EventId, line: &str) -> Result<()> {
        let insert =
            "INSERT INTO events VALUES (?1, ?2, ?3) ON CONFLICT (txn, number) DO UPDATE SET line = ?3";
        self.write(insert, params![id, event, line])
    }

    pub(crate) fn lines(&self, id: &TransactionId) -> Result<Vec<String>> {
        self.rows("SELECT line FROM events WHERE txn = ? ORDER BY number", params![id], |row| row.get(0))
    }

    /// The tool of its own event, if that is a call.
    pub(crate) fn tool_at(&self, id: &TransactionId, event: EventId) -> Result<Option<String>> {
        let query = "SELECT line FROM events WHERE txn = ? AND number = ?";
        let line = self.rows(query, params![id, event], |row| row.get::<String>(0))?.pop();
        Ok(line.and_then(|line| Some(crate::input::json::parse(&line).ok()?["tool"].as_str()?.to_owned())))
    }

    /// Its own lines as plain JSON, which spares reading its whole conversation.
    pub(crate) fn lines_as_json(&self, id: &TransactionId) -> Result<Vec<Json>> {
        let parse = |line: String| {
            crate::input::json::parse(&line).map_err(|error| RuntimeError::Journal(error.to_string()))
        };
        self.lines(id)?.into_iter().map(parse).collect()
    }

    pub(crate) fn set_manifest(&self, id: &TransactionId, manifest: &Manifest) -> Result<()> {
        self.write(
            "UPDATE transactions SET manifest = ? WHERE id = ?",
            params![json!(manifest).to_string(), id],
        )
    }

    pub(crate) fn manifest(&self, id: &TransactionId) -> Result<Option<Manifest>> {
        Ok(self
            .rows("SELECT manifest FROM transactions WHERE id = ?", params![id], |row| row.json(0))?
            .pop()
            .flatten())
    }

    /// Whether its folder holds changes that it has not made. An aborted transaction keeps those that it had sealed
    /// until it is pruned, since they may be the only copy of someone's work.
    pub(crate) fn keeps_staged_files(&self, entry: &Entry) -> Result<bool> {
        Ok(match entry.state {
            State::Committed => false,
            State::Aborted => {
                self.manifest(&entry.id)?.is_some_and(|manifest| manifest.changes().next().is_some())
            }
            _ => true,
        })
    }

    pub(crate) fn set_plan(&self, id: &TransactionId, plan: &Plan) -> Result<()> {
        self.write("UPDATE transactions SET plan = ? WHERE id = ?", params![json!(plan).to_string(), id])
    }

    pub(crate) fn plan(&self, id: &TransactionId) -> Result<Option<Plan>> {
        Ok(self
            .rows("SELECT plan FROM transactions WHERE id = ?", params![id], |row| {
                row.json::<Option<Plan>>(0)
            })?
            .pop()
            .flatten()
            .map(|plan| plan.with_store(super::claim::shadow_in(&self.folders().join(&id.0)))))
    }

    /// The plans for this workspace that have passed and are not yet wholly in place.
    pub(crate) fn plans_under_way(&self, workspace: &Path) -> Result<Vec<Plan>> {
        let query = format!(
            "SELECT plan FROM transactions t WHERE state NOT IN ('committed', 'aborted') AND state = 'validated'
             AND workspace = ?2 AND plan IS NOT NULL AND {NOT_ELSEWHERE}"
        );
        self.rows(&query, params![self.host_id(), workspace.as_os_str().as_bytes()], |row| row.json(0))
    }
}

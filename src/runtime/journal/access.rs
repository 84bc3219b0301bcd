//! Who may use the service: its tokens, and the console's sessions.
//!
//! Each has a secret of 256 random bits, of which only a hash is stored. A plain hash of so many bits is as hard to
//! reverse as a slow one.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Params, params};
use crate::digest::{digest, hex};
use crate::policy::checked::is_plain_name;
use crate::runtime::approvers::{DEFAULT_GROUP, groups_of, is_among, is_member};
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{RequestError, RuntimeError, Store, TransactionId, later, random};

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Runs transactions, and sees only those of its name.
    Agent,
    /// Sees the transactions of its groups and their audit records, and decides on what waits for a person.
    Approver,
    /// Reads the metrics.
    Monitor,
    /// Fetches the policy for a coding agent's hooks, and reports what they stop. It reads nothing else.
    Laptop,
    /// Does all of that, and changes the policy and the tokens.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&word(self))
    }
}

impl FromStr for Role {
    type Err = RuntimeError;

    fn from_str(text: &str) -> Result<Self, RuntimeError> {
        serde_json::from_value(text.into()).map_err(|_| RequestError::UnknownRole.into())
    }
}

/// A token of the service, without its secret.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Token {
    /// What it is revoked by.
    pub id: String,
    /// Who holds it. Tokens with one name have one role, and share their transactions.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// An approver sees and approves the tasks of these, and an agent's tasks belong to them. None stands for `default`.
    pub groups: Vec<String>,
    /// It stands for a person who signs in through OpenID Connect, and has no secret.
    #[serde(rename = "federated")]
    pub is_federated: bool,
    /// When it was made.
    #[serde(serialize_with = "crate::runtime::system::rfc3339_milliseconds")]
    #[schema(value_type = String, format = DateTime)]
    pub created: SystemTime,
    /// Whether it has been revoked.
    #[serde(rename = "revoked")]
    pub is_revoked: bool,
}

impl Token {
    fn new(id: String, name: &str, role: Role, groups: Vec<String>) -> Self {
        let (name, created) = (name.to_owned(), SystemTime::now());
        Self { id, name, role, groups, is_federated: false, created, is_revoked: false }
    }

    /// An admin has every role.
    pub(crate) fn has_role(&self, role: Role) -> bool {
        self.role == role || self.role == Role::Admin
    }

    /// The groups whose tasks it sees as an approver. `None` for an admin, who sees all.
    pub(crate) fn scope(&self) -> Option<&[String]> {
        (self.role != Role::Admin).then_some(&self.groups)
    }

    /// Its holder, as the audit log names them.
    pub(crate) fn person(&self) -> String {
        format!("{} (token {})", self.name, self.id)
    }

    fn audit_detail(&self, person: &str) -> Json {
        json!({ "token": self.id, "name": self.name, "role": self.role, "groups": self.groups, "person": person })
    }
}

/// Checks the name of a group, of a token's holder, or of one of their conversations.
pub(crate) fn check_name(name: &str) -> Result<(), RequestError> {
    is_plain_name(name).then_some(()).ok_or(RequestError::MalformedName)
}

/// Checks a person's name as a host or an identity provider gives it, which may be any mail address.
pub(crate) fn check_person(name: &str) -> Result<(), &'static str> {
    let is_plain =
        (1..=254).contains(&name.len()) && name.trim() == name && crate::escape::printable(name) == name;
    is_plain.then_some(()).ok_or("a person's name is 1 to 254 bytes of visible text, with no space around it")
}

/// The names of groups as they are kept: in lower case, in order, and each once.
pub(crate) fn group_names(given: &[String]) -> Result<Vec<String>, RequestError> {
    given.iter().try_for_each(|name| check_name(name))?;
    Ok(BTreeSet::from_iter(given.iter().map(|name| name.to_ascii_lowercase())).into_iter().collect())
}

impl Store {
    /// Makes a token for the service, on `person`'s word, and gives its secret. Only a hash of that is kept.
    ///
    /// # Errors
    /// If the name is not 1 to 64 letters, digits and `._@-`, or has had another role.
    pub fn add_token(&self, name: &str, role: Role, person: &str) -> Result<(Token, String), RuntimeError> {
        self.add_token_in_groups(name, role, &[], person)
    }

    /// As [`Store::add_token`], for a member of these [groups](Token::groups).
    ///
    /// # Errors
    /// Also if a group's name is not such a name.
    pub fn add_token_in_groups(
        &self,
        name: &str,
        role: Role,
        groups: &[String],
        person: &str,
    ) -> Result<(Token, String), RuntimeError> {
        check_name(name)?;
        let token = Token::new(hex(&random::<6>()?), name, role, group_names(groups)?);
        let secret = self.atomically(|store| {
            // Otherwise the holder would come into what the name did in its other role.
            let is_taken = |own: &Token| own.name == name && own.role != role && !own.is_federated;
            if let Some(other) = store.tokens()?.into_iter().find(is_taken) {
                return Err(RequestError::NameTaken { name: other.name, role: other.role.to_string() }.into());
            }
            store.put_token(&token, person)
        })?;
        Ok((token, secret))
    }

    /// The approver's token that stands for the person whom an identity provider knows as `subject`, with the name and
    /// the groups that it now gives them. `None` if that token has been revoked.
    pub(crate) fn federated_token(
        &self,
        subject: &str,
        name: &str,
        groups: Vec<String>,
    ) -> Result<Option<Token>> {
        let id = digest(subject.as_bytes())[..12].to_owned();
        let token = Token { is_federated: true, ..Token::new(id, name, Role::Approver, groups) };
        self.atomically(|store| {
            store.journal()?.lock("tokens", "")?;
            match store.select_tokens("WHERE id = ?", params![token.id])?.pop() {
                Some(known) if known.is_revoked => Ok(None),
                Some(known) if (&known.name, &known.groups) == (&token.name, &token.groups) => {
                    Ok(Some(known))
                }
                _ => store.put_token(&token, "the identity provider").map(|_| Some(token)),
            }
        })
    }

    /// Stores it, or its new name and groups, and gives a new one's secret.
    fn put_token(&self, token: &Token, person: &str) -> Result<String> {
        let (journal, secret) = (self.journal()?, format!("tg_{}", hex(&random::<32>()?)));
        let Token { id, name, role, groups, is_federated, created, .. } = token;
        journal.note(None, "issued", &token.audit_detail(person))?;
        journal.write(
            "INSERT INTO tokens (id, name, role, hash, created, group_names, is_federated)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE SET name = ?2, group_names = ?6",
            params![
                id,
                name,
                role.to_string(),
                digest(secret.as_bytes()),
                created,
                json!(groups).to_string(),
                is_federated
            ],
        )?;
        Ok(secret)
    }

    /// Whether the task belongs to one of the groups in `scope`. With no scope, every task does.
    pub(crate) fn is_visible(&self, id: &TransactionId, scope: Option<&[String]>) -> Result<bool> {
        let (Some(scope), journal) = (scope, self.journal()?) else { return Ok(true) };
        let groups = match journal.entry(id) {
            Err(RuntimeError::UnknownTransaction(_)) => {
                let pruned = journal.records(id)?.into_iter().rfind(|record| record.action == "pruned");
                let groups =
                    pruned.and_then(|mut own| serde_json::from_value(own.detail["groups"].take()).ok());
                groups.unwrap_or_else(|| [DEFAULT_GROUP.to_owned()].into())
            }
            entry => groups_of(&journal, &entry?)?,
        };
        Ok(groups.iter().any(|group| is_member(scope, group)))
    }

    /// Whether this person asked for the task, or for another in its conversation.
    pub(crate) fn is_requester(&self, id: &TransactionId, name: &str) -> Result<bool> {
        let journal = self.journal()?;
        Ok(is_among(name, &journal.requesters(&journal.entry(id)?)?))
    }

    /// The service's tokens, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn tokens(&self) -> Result<Vec<Token>, RuntimeError> {
        // Inside a write, this keeps others from changing them until it ends.
        self.journal()?.lock("tokens", "")?;
        self.select_tokens("ORDER BY sequence", &[])
    }

    /// Revokes the token with that id, on `person`'s word. Every instance refuses it from then on.
    ///
    /// # Errors
    /// If there is no such token.
    pub fn revoke_token(&self, id: &str, person: &str) -> Result<Token, RuntimeError> {
        self.atomically(|store| {
            let (journal, token) = (store.journal()?, store.tokens()?.into_iter().find(|own| own.id == id));
            let token = token.ok_or_else(|| RequestError::UnknownToken(id.to_owned()))?;
            if !token.is_revoked {
                journal.note(None, "revoked", &token.audit_detail(person))?;
                journal.write("UPDATE tokens SET is_revoked = TRUE WHERE id = ?", params![id])?;
            }
            Ok(Token { is_revoked: true, ..token })
        })
    }

    /// The token with this secret, unless it has been revoked.
    pub(crate) fn token(&self, secret: &str) -> Result<Option<Token>> {
        Ok(self.select_tokens("WHERE NOT is_revoked AND hash = ?", params![digest(secret.as_bytes())])?.pop())
    }

    /// Begins a session for the holder of the token, and gives its secret. Also forgets those that have expired.
    pub(crate) fn begin_session(&self, token: &Token, lifetime: Duration) -> Result<String> {
        let (journal, secret) = (self.journal()?, hex(&random::<32>()?));
        journal.atomically(|| {
            journal.lock("sessions", "")?;
            journal.write("DELETE FROM sessions WHERE expires <= ?", params![SystemTime::now()])?;
            let values = params![digest(secret.as_bytes()), token.id, later(lifetime)];
            journal.write("INSERT INTO sessions VALUES (?, ?, ?)", values)
        })?;
        Ok(secret)
    }

    pub(crate) fn end_session(&self, secret: &str) -> Result<()> {
        self.journal()?.write("DELETE FROM sessions WHERE hash = ?", params![digest(secret.as_bytes())])
    }

    /// The token that began the session with this secret, while both are in force.
    pub(crate) fn token_of_session(&self, secret: &str) -> Result<Option<Token>> {
        let clause =
            "WHERE NOT is_revoked AND id = (SELECT token FROM sessions s WHERE s.hash = ? AND expires > ?)";
        Ok(self.select_tokens(clause, params![digest(secret.as_bytes()), SystemTime::now()])?.pop())
    }

    fn select_tokens(&self, clause: &str, values: Params<'_>) -> Result<Vec<Token>> {
        let query = format!(
            "SELECT id, name, role, created, is_revoked, group_names, is_federated FROM tokens {clause}"
        );
        self.journal()?.rows(&query, values, |row| {
            let (id, name, role) = (row.get(0)?, row.get(1)?, row.word(2)?);
            let (groups, is_federated) = (row.json(5)?, row.get(6)?);
            Ok(Token { id, name, role, groups, is_federated, created: row.get(3)?, is_revoked: row.get(4)? })
        })
    }
}

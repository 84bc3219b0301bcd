//! Who may use the service: its tokens, and the console's sessions.
//!
//! Each has a secret of 256 random bits, of which only a hash is stored. A plain hash of so many bits is as hard to
//! reverse as a slow one.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Params, params};
use crate::digest::{digest, hex};
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{RequestError, RuntimeError, Store, later, random};

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Runs transactions, and sees only those of its name.
    Agent,
    /// Sees every transaction and the audit log, and decides on what waits for a person.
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
    /// When it was made.
    #[serde(serialize_with = "crate::runtime::system::rfc3339_milliseconds")]
    #[schema(value_type = String, format = DateTime)]
    pub created: SystemTime,
    /// Whether it has been revoked.
    #[serde(rename = "revoked")]
    pub is_revoked: bool,
}

impl Token {
    /// An admin has every role.
    pub(crate) fn has_role(&self, role: Role) -> bool {
        self.role == role || self.role == Role::Admin
    }

    /// Its holder, as the audit log names them.
    pub(crate) fn person(&self) -> String {
        format!("{} (token {})", self.name, self.id)
    }

    fn audit_detail(&self, person: &str) -> Json {
        json!({ "token": self.id, "name": self.name, "role": self.role, "person": person })
    }
}

/// Checks the name of a token's holder, or of one of their conversations.
pub(crate) fn check_name(name: &str) -> Result<(), RequestError> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._@-".contains(&byte);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    (starts_well && name.len() <= 64 && name.bytes().all(is_plain))
        .then_some(())
        .ok_or(RequestError::MalformedName)
}

impl Store {
    /// Makes a token for the service, on `person`'s word, and gives its secret. Only a hash of that is kept.
    ///
    /// # Errors
    /// If the name is not 1 to 64 letters, digits and `._@-`, or has had another role.
    pub fn add_token(&self, name: &str, role: Role, person: &str) -> Result<(Token, String), RuntimeError> {
        check_name(name)?;
        let (id, secret) = (hex(&random::<6>()?), format!("tg_{}", hex(&random::<32>()?)));
        let token = Token { id, name: name.to_owned(), role, created: SystemTime::now(), is_revoked: false };
        self.atomically(|store| {
            // Otherwise the holder would come into what the name did in its other role.
            if let Some(other) = store.tokens()?.into_iter().find(|own| own.name == name && own.role != role)
            {
                return Err(RequestError::NameTaken { name: other.name, role: other.role.to_string() }.into());
            }
            let journal = store.journal()?;
            journal.note(None, "issued", &token.audit_detail(person))?;
            journal.write(
                "INSERT INTO tokens (id, name, role, hash, created) VALUES (?, ?, ?, ?, ?)",
                params![token.id, name, role.to_string(), digest(secret.as_bytes()), token.created],
            )
        })?;
        Ok((token, secret))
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
        let query = format!("SELECT id, name, role, created, is_revoked FROM tokens {clause}");
        self.journal()?.rows(&query, values, |row| {
            let (id, name, role) = (row.get(0)?, row.get(1)?, row.word(2)?);
            Ok(Token { id, name, role, created: row.get(3)?, is_revoked: row.get(4)? })
        })
    }
}

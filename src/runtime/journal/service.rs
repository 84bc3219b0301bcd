//! What the instances of the service share: tokens, settings, and the requests that had idempotency keys.

use std::time::SystemTime;

use serde_json::Value as Json;

use super::audit::Stored;
use super::{Journal, Params, params};
use crate::runtime::error::Result;
use crate::runtime::{Token, TransactionId};

/// A request with an idempotency key.
pub(crate) struct Keyed {
    /// That of its token. No two names share a key.
    pub name: String,
    pub key: String,
    /// Of its method, path and body.
    pub digest: String,
}

impl Journal {
    pub(crate) fn add_token(&self, token: &Token, hash: &str) -> Result<()> {
        self.write(
            "INSERT INTO tokens (id, name, role, hash, created) VALUES (?, ?, ?, ?, ?)",
            params![token.id, token.name, token.role.to_string(), hash, token.created],
        )
    }

    pub(crate) fn revoke_token(&self, id: &str) -> Result<()> {
        self.write("UPDATE tokens SET is_revoked = TRUE WHERE id = ?", params![id])
    }

    pub(crate) fn token(&self, hash: &str) -> Result<Option<Token>> {
        Ok(self.select_tokens("WHERE hash = ?", params![hash])?.pop())
    }

    /// Inside a write, no other can change them until it ends.
    pub(crate) fn tokens(&self) -> Result<Vec<Token>> {
        self.lock("tokens", "")?;
        self.select_tokens("ORDER BY sequence", &[])
    }

    pub(super) fn select_tokens(&self, clause: &str, values: Params<'_>) -> Result<Vec<Token>> {
        self.rows(
            &format!("SELECT id, name, role, created, is_revoked FROM tokens {clause}"),
            values,
            |row| {
                let (id, name, role) = (row.get(0)?, row.get(1)?, row.word(2)?);
                Ok(Token { id, name, role, created: row.get(3)?, is_revoked: row.get(4)? })
            },
        )
    }

    pub(crate) fn set(&self, name: &str, value: &str) -> Result<()> {
        let insert = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
        self.write(insert, params![name, value])
    }

    /// The digest of the request that had this key, and its answer if it got that far.
    pub(crate) fn request(&self, keyed: &Keyed) -> Result<Option<(String, Option<Json>)>> {
        let query = "SELECT digest, answer FROM requests WHERE name = ? AND key = ?";
        Ok(self.rows(query, params![keyed.name, keyed.key], |row| Ok((row.get(0)?, row.json(1)?)))?.pop())
    }

    /// Says whether the key was free. It waits for any other write that has taken it.
    pub(crate) fn add_request(&self, keyed: &Keyed) -> Result<bool> {
        let insert =
            "INSERT INTO requests (name, key, digest, made) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
        Ok(self.run(insert, params![keyed.name, keyed.key, keyed.digest, SystemTime::now()])? == 1)
    }

    pub(crate) fn answer_request(
        &self,
        keyed: &Keyed,
        about: Option<&TransactionId>,
        answer: &Json,
    ) -> Result<()> {
        let update = "UPDATE requests SET txn = ?, answer = ? WHERE name = ? AND key = ?";
        self.atomically(|| self.write(update, params![about, answer.to_string(), keyed.name, keyed.key]))
    }

    pub(crate) fn forget_requests(&self, before: SystemTime) -> Result<()> {
        self.atomically(|| {
            self.lock("pruning", "")?;
            self.write("DELETE FROM requests WHERE made < ?", params![before])
        })
    }

    /// The first `most` records after that number.
    pub(crate) fn audit_page(&self, txn: Option<&str>, after: i64, most: i64) -> Result<Vec<Stored>> {
        let whose = if txn.is_some() { "txn = ?3" } else { "?3 = ''" };
        let clauses = format!("WHERE sequence > ?1 AND {whose} ORDER BY sequence LIMIT ?2");
        self.select_audit(&clauses, params![after, most, txn.unwrap_or_default()])
    }
}

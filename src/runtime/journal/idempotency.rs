//! Idempotency keys, by which a request that is sent twice is carried out once.
//!
//! A key is recorded in the same write as what its request did, so a retry finds both or neither.

use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use super::params;
use crate::runtime::error::Result;
use crate::runtime::{RequestError, Store, TransactionId};

const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct IdempotencyKey {
    /// The name of the token that sent it. No two names share a key.
    pub owner: String,
    pub key: String,
    /// Of its request.
    pub digest: String,
}

impl IdempotencyKey {
    /// The answer that an earlier request with this key recorded. Inside a write, it waits for any other that uses
    /// the key.
    pub(crate) fn answer(&self, store: &Store) -> Result<Option<Json>> {
        let (journal, query) =
            (store.journal()?, "SELECT digest, answer FROM requests WHERE name = ? AND key = ?");
        journal.lock("request", &format!("{} {}", self.owner, self.key))?;
        let found = journal
            .rows(query, params![self.owner, self.key], |row| Ok((row.get::<String>(0)?, row.json(1)?)));
        match found?.pop() {
            Some((digest, _)) if digest != self.digest => Err(RequestError::KeyReused.into()),
            found => Ok(found.map(|(_, answer)| answer)),
        }
    }

    /// Records the key with this answer, in the place of any earlier one. It is pruned with the transaction that it
    /// is `about`.
    pub(crate) fn record(&self, store: &Store, about: Option<&TransactionId>, answer: &Json) -> Result<()> {
        let upsert = "INSERT INTO requests VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT (name, key) DO UPDATE SET txn = ?5, answer = ?6 WHERE requests.digest = ?3";
        let values = params![self.owner, self.key, self.digest, SystemTime::now(), about, answer.to_string()];
        if store.journal()?.run(upsert, values)? == 1 { Ok(()) } else { Err(RequestError::KeyReused.into()) }
    }
}

impl Store {
    pub(crate) fn forget_expired_keys(&self) -> Result<()> {
        let journal = self.journal()?;
        journal.atomically(|| {
            journal.lock("pruning", "")?;
            journal.write("DELETE FROM requests WHERE made < ?", params![SystemTime::now() - LIFETIME])
        })
    }
}

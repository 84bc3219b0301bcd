//! The policies that transactions began with, each stored once, under the digest of its files.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::transactions::Entry;
use super::{Journal, Sharing, locked, params};
use crate::Policy;
use crate::digest::digest;
use crate::policy::Snapshot;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;

const MOST_KEPT: usize = 16;

/// The policies that were last used, by digest, so that each is hashed and compiled once.
#[derive(Default)]
pub(super) struct Compiled(Mutex<VecDeque<(String, Policy)>>);

impl Compiled {
    fn find(&self, wanted: impl Fn(&str, &Policy) -> bool) -> Option<(String, Policy)> {
        let mut kept = locked(&self.0);
        let place = kept.iter().position(|(digest, policy)| wanted(digest, policy))?;
        let found = kept.remove(place)?;
        kept.push_front(found.clone());
        Some(found)
    }

    fn keep(&self, digest: &str, policy: &Policy) {
        let mut kept = locked(&self.0);
        kept.push_front((digest.to_owned(), policy.clone()));
        kept.truncate(MOST_KEPT);
    }
}

impl Journal {
    /// Stores it if it is new, and gives its digest. Refer to it within the same
    /// [`atomically`](Self::atomically), or pruning may take it.
    pub(in crate::runtime) fn put_policy(&self, policy: &Policy) -> Result<String> {
        let snapshot = || json!(policy.0.snapshot).to_string();
        let known = self.source.policies.find(|_, kept| Arc::ptr_eq(&kept.0, &policy.0));
        let name = known.map(|(name, _)| name).unwrap_or_else(|| {
            let name = digest(snapshot().as_bytes());
            self.source.policies.keep(&name, policy);
            name
        });
        self.lock_as("policies", "", Sharing::Shared)?;
        if self.rows("SELECT 1 FROM policies WHERE digest = ?", params![name], |_| Ok(()))?.is_empty() {
            self.write(
                "INSERT INTO policies VALUES (?, ?) ON CONFLICT DO NOTHING",
                params![name, snapshot()],
            )?;
        }
        Ok(name)
    }

    pub(in crate::runtime) fn policy(&self, entry: &Entry) -> Result<Policy> {
        self.policy_named(&entry.policy, &format!("the policy that {} began with", entry.id))
    }

    /// The one with this digest. An error calls it `what`.
    pub(in crate::runtime) fn policy_named(&self, name: &str, what: &str) -> Result<Policy> {
        if let Some((_, policy)) = self.source.policies.find(|kept, _| kept == name) {
            return Ok(policy);
        }
        let damaged = |cause: String| RuntimeError::Journal(format!("{what} {cause}"));
        let text: Option<String> = self
            .rows("SELECT snapshot FROM policies WHERE digest = ?", params![name], |row| row.get(0))?
            .pop();
        let text = text.filter(|text| digest(text.as_bytes()) == name);
        let snapshot: Option<Snapshot> = text.and_then(|text| serde_json::from_str(&text).ok());
        let snapshot = snapshot.ok_or_else(|| damaged("has been altered".to_owned()))?;
        let policy = snapshot.compile().map_err(|error| damaged(format!("does not compile:\n{error}")))?;
        self.source.policies.keep(name, &policy);
        Ok(policy)
    }

    /// Deletes those that no transaction began with, apart from the one in force.
    pub(super) fn prune_policies(&self) -> Result<()> {
        self.lock("policies", "")?;
        self.write(
            "DELETE FROM policies WHERE digest NOT IN (SELECT policy FROM transactions UNION SELECT value FROM settings)",
            &[],
        )
    }
}

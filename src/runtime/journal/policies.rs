//! The policies that transactions began with, each stored once, under the digest of its files.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::transactions::Entry;
use super::{Journal, Sharing, locked, params};
use crate::Policy;
use crate::digest::digest;
use crate::disk::Disk;
use crate::policy::Snapshot;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;

/// The setting that holds the digest of the policy that the service begins transactions with.
pub(crate) const IN_FORCE: &str = "policy";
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

    /// Its digest. It is kept, if it was not.
    fn name_of(&self, policy: &Policy) -> String {
        self.find(|_, kept| Arc::ptr_eq(&kept.0, &policy.0)).map(|(name, _)| name).unwrap_or_else(|| {
            let name = digest(stored(policy).as_bytes());
            self.keep(&name, policy);
            name
        })
    }
}

fn stored(policy: &Policy) -> String {
    json!(policy.0.snapshot).to_string()
}

impl Journal {
    /// The digest that it is stored under.
    pub(crate) fn policy_digest(&self, policy: &Policy) -> String {
        self.source.policies.name_of(policy)
    }

    /// Stores it if it is new, and gives its digest. Refer to it within the same
    /// [`atomically`](Self::atomically), or pruning may take it.
    pub(crate) fn put_policy(&self, policy: &Policy) -> Result<String> {
        let name = self.source.policies.name_of(policy);
        self.lock_as("policies", "", Sharing::Shared)?;
        if self.rows("SELECT 1 FROM policies WHERE digest = ?", params![name], |_| Ok(()))?.is_empty() {
            self.write(
                "INSERT INTO policies VALUES (?, ?) ON CONFLICT DO NOTHING",
                params![name, stored(policy)],
            )?;
        }
        Ok(name)
    }

    pub(crate) fn policy(&self, entry: &Entry) -> Result<Policy> {
        self.policy_named(&entry.policy, &format!("the policy that {} began with", entry.id))
    }

    /// The policy that has taken the place of the transaction's own, if any. For the service's transactions that is
    /// the store's policy in force. For the others it is what their policy's files say now.
    pub(crate) fn newer_policy(&self, entry: &Entry, own: &Policy) -> Result<Option<Policy>> {
        if entry.is_clients() {
            let digest = self.setting(IN_FORCE)?.filter(|digest| *digest != entry.policy);
            return digest.map(|digest| self.policy_named(&digest, "the policy in force")).transpose();
        }
        let is_current = |policy: &Policy| {
            policy.0.snapshot.origin == own.0.snapshot.origin
                && policy.0.snapshot.is_current(&Disk, &policy.0.files)
        };
        if own.0.snapshot.origin.is_none() || is_current(own) {
            return Ok(None);
        }
        let current = match self.source.policies.find(|_, kept| is_current(kept)) {
            Some((_, kept)) => Some(kept),
            None => own
                .reload()
                .map_err(RuntimeError::PolicyInForce)?
                .inspect(|new| _ = self.source.policies.name_of(new)),
        };
        Ok(current.filter(|current| current.0.snapshot.texts() != own.0.snapshot.texts()))
    }

    pub(crate) fn setting(&self, name: &str) -> Result<Option<String>> {
        Ok(self.rows("SELECT value FROM settings WHERE name = ?", params![name], |row| row.get(0))?.pop())
    }

    /// The one with this digest. An error calls it `what`.
    pub(crate) fn policy_named(&self, name: &str, what: &str) -> Result<Policy> {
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
        let policy = policy.loaded_from(snapshot.origin);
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

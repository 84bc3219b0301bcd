//! The policy that the service begins transactions with. It is kept in the store, so a change reaches every instance
//! at once.

use serde_json::json;

use super::policies::IN_FORCE;
use super::{Journal, params};
use crate::Policy;
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, Store};

impl Store {
    /// The policy in force, and its digest.
    pub(crate) fn current_policy(&self) -> Result<(Policy, String)> {
        let journal = self.journal()?;
        let digest = journal.setting(IN_FORCE)?.unwrap_or_default();
        journal.policy_named(&digest, "the policy in force").map(|policy| (policy, digest))
    }

    /// Gives its digest.
    pub(crate) fn put_in_force(&self, policy: &Policy, person: &str) -> Result<String> {
        let journal = self.journal()?;
        let set = |name: &str, value: &str| {
            let upsert = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
            journal.write(upsert, params![name, value])
        };
        journal.atomically(|| {
            journal.lock("policy in force", "")?;
            let digest = journal.put_policy(policy)?;
            if journal.setting(IN_FORCE)?.as_ref() != Some(&digest) {
                journal.note(None, "reloaded", &json!({ "policy": digest, "person": person }))?;
                set(IN_FORCE, &digest)?;
            }
            if policy.0.snapshot.origin.is_some() {
                settings_for_files(&journal).iter().try_for_each(|name| set(name, &content_of(policy)))?;
            }
            tracing::info!(policy = digest, "a policy is in force");
            Ok(digest)
        })
    }

    /// Puts in force the policy that an instance starts with, or the standard library if the store has none either.
    /// Files that have not changed leave a later policy in force, so that a restart does not lift a freeze. Says
    /// whether they did.
    pub(crate) fn start_with_policy(&self, files: Option<Policy>) -> Result<bool> {
        self.atomically(|store| {
            let journal = store.journal()?;
            journal.lock("policy in force", "")?;
            let policy = match files {
                Some(policy) => policy,
                None if journal.setting(IN_FORCE)?.is_some() => return store.current_policy().and(Ok(false)),
                None => Policy::standard().map_err(RuntimeError::Policy)?,
            };
            // A new host goes by what any other has read.
            let [here, anywhere] = settings_for_files(&journal).map(|name| journal.setting(&name));
            if here?.or(anywhere?) == Some(content_of(&policy)) {
                return Ok(content_of(&store.current_policy()?.0) != content_of(&policy));
            }
            store.put_in_force(&policy, "the service").and(Ok(false))
        })
    }
}

/// The settings that say which files were last put in force: from this host, and from any.
fn settings_for_files(journal: &Journal) -> [String; 2] {
    [format!("policy files of host {}", journal.host_id()), "policy files".to_owned()]
}

/// A digest of what its files say, wherever they lie.
fn content_of(policy: &Policy) -> String {
    digest(json!(policy.0.snapshot.texts()).to_string().as_bytes())
}

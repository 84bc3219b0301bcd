//! The policy in force. It is kept in the store, so a change reaches every instance at once.

use serde_json::json;

use super::Service;
use crate::Policy;
use crate::digest::digest;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::policies::IN_FORCE;

impl Journal {
    /// The policy that a transaction would begin with now, and its digest.
    pub(super) fn current_policy(&self) -> Result<(Policy, String)> {
        let digest = self.setting(IN_FORCE)?.unwrap_or_default();
        self.policy_named(&digest, "the policy in force").map(|policy| (policy, digest))
    }

    /// Returns its digest.
    pub(super) fn put_in_force(&self, policy: &Policy, person: &str) -> Result<String> {
        self.atomically(|| {
            self.lock("policy in force", "")?;
            let digest = self.put_policy(policy)?;
            if self.setting(IN_FORCE)?.as_ref() != Some(&digest) {
                self.note(None, "reloaded", &json!({ "policy": digest, "person": person }))?;
                self.set(IN_FORCE, &digest)?;
            }
            if policy.0.snapshot.origin.is_some() {
                self.settings_for_files().iter().try_for_each(|name| self.set(name, &content_of(policy)))?;
            }
            Ok(digest)
        })
        .inspect(|digest| tracing::info!(policy = digest, "a policy is in force"))
    }

    /// The settings that say which files were last put in force: from this host, and from any.
    fn settings_for_files(&self) -> [String; 2] {
        [format!("policy files of host {}", self.host_id()), "policy files".to_owned()]
    }

    /// Whether these are the files that this host last put in force. A new host goes by any other.
    fn has_read(&self, policy: &Policy) -> Result<bool> {
        let [here, anywhere] = self.settings_for_files().map(|name| self.setting(&name));
        Ok(here?.or(anywhere?) == Some(content_of(policy)))
    }
}

/// A digest of what its files say, wherever they lie.
fn content_of(policy: &Policy) -> String {
    digest(json!(policy.0.snapshot.texts()).to_string().as_bytes())
}

impl Service {
    /// Reads this instance's files again. The error says what is wrong with them.
    pub(super) fn read_policy(&self) -> Result<Policy, String> {
        let path = self.options.policy.as_ref();
        let path = path.ok_or("this instance was started without --policy, so it has no files to read")?;
        Policy::load(path).map_err(|error| error.to_string())
    }

    /// Puts this instance's files in force if they are new. Files that have not changed leave a later policy in force,
    /// so that a restart does not lift a freeze. Says whether they did.
    pub(super) fn start_policy(&self) -> Result<bool> {
        let journal = self.store.journal()?;
        journal.atomically(|| {
            journal.lock("policy in force", "")?;
            let policy = match &self.options.policy {
                Some(_) => self.read_policy(),
                None if journal.setting(IN_FORCE)?.is_some() => {
                    return journal.current_policy().and(Ok(false));
                }
                None => Policy::standard().map_err(|error| error.to_string()),
            };
            let policy = policy.map_err(RuntimeError::StoreSetup)?;
            if journal.has_read(&policy)? {
                return Ok(content_of(&journal.current_policy()?.0) != content_of(&policy));
            }
            journal.put_in_force(&policy, "the service").and(Ok(false))
        })
    }

    pub(super) fn reload_on_signal(&self) {
        let policy = self.read_policy().map_err(RuntimeError::StoreSetup);
        let reloaded =
            policy.and_then(|policy| self.store.journal()?.put_in_force(&policy, "the service, on SIGHUP"));
        self.metrics.count_reload(reloaded.is_ok());
        if let Err(error) = reloaded {
            tracing::error!(%error, "the policy was not reloaded, and the old one stays in force");
        }
    }
}

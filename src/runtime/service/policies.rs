//! The policy in force. It is kept in the store, so a change reaches every instance with its next transaction.

use serde_json::json;

use super::Service;
use crate::Policy;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;

impl Journal {
    /// The policy that a transaction would begin with now, and its digest.
    pub(super) fn current_policy(&self) -> Result<(Policy, String)> {
        let digest = self.policy_in_force()?.unwrap_or_default();
        self.policy_named(&digest, "the policy in force").map(|policy| (policy, digest))
    }

    /// Returns its digest.
    pub(super) fn put_in_force(&self, policy: &Policy, person: &str) -> Result<String> {
        self.atomically(|| {
            self.lock("policy in force", "")?;
            let digest = self.put_policy(policy)?;
            if self.policy_in_force()?.as_ref() != Some(&digest) {
                self.note(None, "reloaded", &json!({ "policy": digest, "person": person }))?;
                self.set_policy_in_force(&digest)?;
            }
            Ok(digest)
        })
        .inspect(|digest| tracing::info!(policy = digest, "a policy is in force"))
    }
}

impl Service {
    /// Reads this instance's files again. The error says what is wrong with them.
    pub(super) fn read_policy(&self) -> Result<Policy, String> {
        let path = self.options.policy.as_ref();
        let path = path.ok_or("this instance was started without --policy, so it has no files to read")?;
        Policy::load(path).map_err(|error| error.to_string())
    }

    pub(super) fn start_policy(&self) -> Result<()> {
        let journal = self.store.journal()?;
        journal.atomically(|| {
            journal.lock("policy in force", "")?;
            let policy = match &self.options.policy {
                Some(_) => self.read_policy(),
                None if journal.policy_in_force()?.is_some() => return journal.current_policy().map(drop),
                None => Policy::standard().map_err(|error| error.to_string()),
            };
            journal.put_in_force(&policy.map_err(RuntimeError::Request)?, "the service").map(drop)
        })
    }

    pub(super) fn reload_on_signal(&self) {
        let policy = self.read_policy().map_err(RuntimeError::Request);
        let reloaded =
            policy.and_then(|policy| self.store.journal()?.put_in_force(&policy, "the service, on SIGHUP"));
        self.metrics.count_reload(reloaded.is_ok());
        if let Err(error) = reloaded {
            tracing::error!(%error, "the policy was not reloaded, and the old one stays in force");
        }
    }
}

//! The [`Runtime`]: what the transactions that it begins have in common.

use std::path::Path;
use std::time::Duration;

use super::error::RuntimeError;
use super::mode::Mode;
use super::store::Store;
use super::system::name_of;
use crate::tools::normal::normal_path;
use crate::{Options, Policy};

/// A policy, and the [`Store`] in which its transactions are staged and journalled.
///
/// ```
/// use serde_json::json;
/// use tidegate::{Policy, Request, Runtime, Settled};
/// # let (home, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// # fn send(_: &Request) -> Result<String, String> { Ok("sent".into()) }
///
/// let runtime = Runtime::open(Policy::load("examples/demo")?, &home)?;
/// let mut task = runtime.begin(&workspace, |request: &Request| send(request))?;
/// task.user("Write the notes, and tell ann@corp.example.")?;
/// task.call("write_file", json!({"path": "notes.md", "text": "All is well."}))?;
/// task.call("send_email", json!({"to": "ann@corp.example", "body": "The notes are ready."}))?;
/// match task.commit()? {
///     Settled::Committed(commit) => println!("sent {} message", commit.released.len()),
///     Settled::Held(verdict) | Settled::Stopped(verdict) => println!("{verdict}"),
/// }
/// # assert!(workspace.path().join("notes.md").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Runtime {
    pub(super) policy: Policy,
    pub(super) options: Options,
    pub(super) mode: Mode,
    pub(super) store: Store,
    pub(super) lifetime: Duration,
    pub(super) requester: Option<String>,
}

impl Runtime {
    /// Keeps state under `TIDEGATE_HOME`, by default `tidegate` in the XDG state folder.
    ///
    /// # Errors
    /// As [`Store::new`].
    pub fn new(policy: Policy) -> Result<Self, RuntimeError> {
        Store::new().map(|store| Self::with_store(policy, store))
    }

    /// Keeps state under `home`, which is made if need be.
    ///
    /// # Errors
    /// As [`Store::open`].
    pub fn open(policy: Policy, home: impl AsRef<Path>) -> Result<Self, RuntimeError> {
        Store::open(home).map(|store| Self::with_store(policy, store))
    }

    /// Keeps state in a store that is already open.
    pub fn with_store(policy: Policy, store: Store) -> Self {
        let lifetime = Duration::from_secs(24 * 60 * 60);
        let requester = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self { policy, options: Options::default(), mode: Mode::default(), store, lifetime, requester }
    }

    /// Sets the engine and the budget for transactions begun from now on.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Sets who carries out calls, what a violation does and when work becomes real.
    #[must_use]
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Sets how long a transaction may take to pass, a wait for approval included. By default, a day.
    #[must_use]
    pub fn with_lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Names the person for whom the agent works, as their approver's token does. They cannot approve what a rule holds
    /// for [certain approvers](crate::Quorum). By default, the name of this process's account.
    #[must_use]
    pub fn with_requester(self, name: &str) -> Self {
        Self { requester: Some(name.trim().to_owned()), ..self }
    }

    /// Where its transactions are inspected, approved and recovered.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The policy that its transactions begin with.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Whether the text would get no label but `untrusted`, if it were the result of this call.
    #[cfg(feature = "mcp")]
    pub(crate) fn is_unlabelled(&self, tool: &str, arguments: &serde_json::Value, text: &str) -> bool {
        let arguments = arguments.as_object().cloned().into();
        let call = crate::trace::Call { tool: tool.to_owned(), arguments, ..Default::default() };
        let labels = super::labels::of_text(&self.policy, &call, text.to_owned());
        labels.iter().all(|label| label == crate::tools::UNTRUSTED)
    }

    /// Whether the path leads into the policy's files or the state folder, which no tool may be given.
    pub fn protects(&self, path: &Path) -> bool {
        let leads_in = |path: &Path| {
            let real = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
            let mut kept = self.policy.0.files.iter().chain(&self.store.protected);
            path.ancestors().find_map(real).is_some_and(|real| kept.any(|kept| real.starts_with(kept)))
        };
        // Some programs take out `..` before they follow links.
        std::path::absolute(path)
            .is_ok_and(|path| leads_in(&path) || leads_in(normal_path(&name_of(&path)).as_ref()))
    }
}

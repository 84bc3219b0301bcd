//! What a spec says of how a call is really carried out: when an effect leaves, how it is undone,
//! and what a command may reach.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::pattern::Pattern;

/// When an effect leaves. At commit they leave in this order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// At once, because the agent needs the answer.
    Early,
    /// It can be undone.
    Compensatable,
    /// It cannot be undone, and may fail. Once it has left, the task only goes forward.
    Pivot,
    #[default]
    Retriable,
}

#[derive(Debug, Default)]
pub(crate) struct Release {
    pub phase: Phase,
    /// The receiver acts once on each idempotency key, so a call that may have left can be sent again.
    pub is_idempotent: bool,
    pub compensation: Option<Compensation>,
}

impl Release {
    /// The id in a result, for which the call's receipt stood.
    pub(crate) fn id_in(&self, _result: &str) -> Option<String> {
        None
    }
}

/// The call that undoes another.
#[derive(Debug)]
pub(crate) struct Compensation {
    pub tool: String,
}

impl Compensation {
    /// Its arguments, from those of the call that it undoes and from that call's result.
    pub(crate) fn arguments(&self, _call: &Map<String, Json>, _result: &str) -> Result<Json, String> {
        Ok(Map::new().into())
    }
}

/// What the commands of a `process.exec` tool may reach, beyond the shadow and the system's folders.
#[derive(Debug, Default)]
pub(crate) struct Confinement {
    /// A command gets the network if it is run with no shell trickery and all of its programs match.
    pub network: Vec<Pattern>,
    /// Folders that it may read. A leading `~` is the user's home.
    pub mounts: Vec<PathBuf>,
    /// The names of environment variables that it is given.
    pub environment: Vec<String>,
    pub timeout: Option<Duration>,
    /// In bytes.
    pub most_output: Option<usize>,
    /// What is run for a tool that has no command argument.
    pub command: Option<String>,
}

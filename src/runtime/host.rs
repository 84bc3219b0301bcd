//! What the runtime asks of its host: to really run a tool.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

/// The host's tools. Any `FnMut(&Request) -> Result<String, String>` will do.
pub trait Tools {
    /// Really runs a tool, and returns what it said or why it failed.
    ///
    /// # Errors
    /// The text of an error goes to the agent if the call was a read.
    fn run(&mut self, request: &Request) -> Result<String, String>;

    /// Makes one attempt at an effect. By default an error from [`Tools::run`] leaves the effect doubtful, since it
    /// may be a time-out. Implement this to say that an effect did not happen.
    fn send(&mut self, request: &Request) -> Attempt {
        self.run(request).map_or_else(|reason| Attempt::Doubtful { reason, retry_after: None }, Attempt::Done)
    }

    /// Whether it can run the tool at all. An effect that it cannot run waits for a host that can.
    fn offers(&self, _tool: &str) -> bool {
        true
    }
}

impl<F: FnMut(&Request) -> Result<String, String>> Tools for F {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self(request)
    }
}

/// A call for the host to run, with exactly the arguments that were judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The tool's name.
    pub tool: String,
    /// A JSON object.
    pub arguments: Json,
    /// For an effect, a key that was journalled before it was sent. Pass it on to the receiver.
    pub idempotency_key: Option<String>,
    /// For each file or folder that the arguments name, a copy of it as it was when it was judged.
    /// Send that, and not what the workspace holds now.
    pub files: BTreeMap<String, PathBuf>,
}

impl Request {
    /// A call with no key and no files, for trying out an implementation of [`Tools`].
    pub fn new(tool: impl Into<String>, arguments: Json) -> Self {
        Self { tool: tool.into(), arguments, idempotency_key: None, files: BTreeMap::new() }
    }
}

/// What came of one attempt to send an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// It happened, and the receiver said this.
    Done(String),
    /// It did not happen, for this reason, and trying again will not help.
    Rejected(String),
    /// It did not happen, and may if it is tried again.
    Unavailable {
        /// Why not.
        reason: String,
        /// How long the receiver asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// It may have happened. It is sent again only if its spec says that the receiver honours its key.
    Doubtful {
        /// Why that is not known.
        reason: String,
        /// How long the receiver asked to be left alone.
        retry_after: Option<Duration>,
    },
}

/// For a [`Tools::run`] that is made of [`Tools::send`]: whatever is not done is an error.
impl From<Attempt> for Result<String, String> {
    fn from(attempt: Attempt) -> Self {
        match attempt {
            Attempt::Done(result) => Ok(result),
            Attempt::Rejected(reason)
            | Attempt::Unavailable { reason, .. }
            | Attempt::Doubtful { reason, .. } => Err(reason),
        }
    }
}

/// Has a running server answer a call. It is given a test of whether a file of the workspace has a label that
/// restricts where it may go. With `None`, a server is started for the call instead.
#[derive(Clone)]
pub(crate) struct Reader(pub Arc<Read>);

type Read = dyn Fn(&Request, &dyn Fn(&Path) -> bool) -> Option<Reading> + Send + Sync;

pub(crate) struct Reading {
    /// What the tool said, or why it failed.
    pub answer: Result<String, String>,
    /// The files of the workspace that were opened meanwhile.
    pub opened: Vec<PathBuf>,
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Reader")
    }
}

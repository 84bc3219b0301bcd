//! The `database` part of a spec, which binds a tool to the database that runs its SQL.

use std::time::Duration;

use super::tokens::Dialect;
use crate::tools::template::Template;

#[derive(Debug)]
pub(crate) struct Binding {
    pub dialect: Dialect,
    /// A file or a URL, which may take from the environment.
    pub address: Template,
    /// How long the locks of one database transaction are kept for a task that is still at work.
    pub max_lock: Duration,
    /// How long a statement may run, or wait for a lock.
    pub timeout: Duration,
}

//! Runs the SQL of tools that are bound to a database, in a database transaction that ends as the task does.
//!
//! The journal is the truth: it has each statement that ran, with a digest of its result. The open database transaction
//! is only a cache of their effect, which can be given up at any time, as when its locks are due or its process dies.
//! It is then made again by *replay*: the statements are run in order, and each must give the result that it gave.

mod comparison;
mod connection;
#[cfg(feature = "postgres")]
mod defaults;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
mod sessions;
mod sqlite;
mod work;
mod worker;

pub(super) use connection::Fault;
pub(super) use location::name_of;
pub(super) use sessions::release;
pub(super) use work::{Recovery, Work};
pub use worker::{run_sqlite_in, serve_sqlite};

//! The file layer: a task's private view of a workspace, and the promotion of its changes.
//!
//! A [`Shadow`] takes the changes of file tools and commands. Sealing it gives a [`Manifest`], which
//! under the workspace's [`Lock`] becomes a [`Plan`]. Nothing touches the workspace before
//! [`Plan::prepare`], and no file of the user's changes before [`Plan::apply`].
//!
//! Paths are relative to the workspace. Nothing here knows of policies, traces or the journal.

mod bulk;
mod command;
mod diff;
mod disk;
mod error;
mod freeze;
mod git_index;
mod links;
mod lock;
mod manifest;
mod merge;
mod metadata;
mod network;
mod node;
mod plan;
mod preserve;
mod promote;
mod reopen;
mod resolve;
mod revert;
#[cfg(target_os = "linux")]
mod sandbox;
mod shadow;
mod staged;
mod store;
mod stored;
mod supervisor;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod tree;
mod undo;
pub(crate) mod worktree;
mod writers;

pub(crate) use command::{Attached, Command, Ending, Stdin};
#[cfg(test)]
use command::{Backend, DataLoss, Ran};
pub(crate) use error::Error;
pub(crate) use freeze::digest_of;
pub(crate) use lock::Lock;
pub(crate) use manifest::{Change, Manifest};
#[cfg(feature = "http")]
pub(crate) use network::is_public;
pub(crate) use network::{Destination, Network, Routes, Target};
pub(crate) use node::read_digest;
pub(crate) use plan::Plan;
pub(crate) use promote::Applied;
pub(crate) use revert::Touched;
pub(crate) use shadow::Shadow;
pub(crate) use store::discard;
pub(crate) use supervisor::Supervisor;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use {network::Access, sandbox::HELPER, supervisor::Mount};

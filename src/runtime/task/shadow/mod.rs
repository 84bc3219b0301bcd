//! The calls that the runtime carries out itself, on a shadow of the workspace: file tools, commands and file servers.
//!
//! Such a call is run while its turn is planned, since the gate must know what it did. The model hears of it only if
//! the gate lets it stand.

mod attachments;
mod commands;
mod exposure;
mod files;
pub(super) mod job;
mod reader;
pub(crate) mod routes;
mod servers;
mod setup;

use std::collections::HashMap;
use std::path::PathBuf;

use super::recorder::Recorder;
use super::step::{Plan, Step};
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::claim::Claim;
use crate::runtime::{Command, loss};
use crate::tools::built_in;
use crate::tools::call::{Arguments, NormalCall};
use crate::workspace::Shadow;

/// For each file written with handles in it, the text as the agent gave it and as it was filled in.
pub(super) type Drafts = HashMap<PathBuf, (String, String)>;

/// The parts of a task that work on its shadow needs.
pub(super) struct Stage<'a> {
    pub shadow: &'a mut Shadow,
    pub drafts: &'a mut Drafts,
    pub claim: &'a Claim,
    pub journal: &'a Journal,
    pub policy: &'a Policy,
    pub recorder: &'a mut Recorder,
}

impl Stage<'_> {
    /// Runs the call or prepares it to run, if it is the runtime's to carry out. The inner error is for the agent.
    /// `as_given` still has its handles, and `command` is the host's own program for it.
    pub(super) fn plan(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        as_given: Arguments<'_>,
        command: Option<&Command>,
        is_alone: bool,
    ) -> Result<Option<Result<Plan, String>>> {
        if let Some(plan) = self.plan_on_reader(step, normal, as_given)? {
            return Ok(Some(Ok(plan)));
        }
        let server = command.and_then(|command| Some((command, command.dialogue.as_ref()?)));
        let plan = match (server, &normal.tool) {
            (Some(server), _) => self.plan_on_server(step, normal, as_given, server)?,
            (_, Some(tool)) if tool.is_sandboxed() => self.plan_command(step, tool, command, is_alone)?,
            (_, Some(tool))
                if tool.capability.is_file() && !normal.is_effect && tool.name != built_in::RESOURCE =>
            {
                self.plan_file(step, tool, as_given)?
            }
            _ => return Ok(None),
        };
        if matches!(plan, Ok(Plan::Ran(_))) {
            loss::inspect_staged(self.policy, self.shadow, &mut step.call);
        }
        Ok(Some(plan))
    }
}

//! A command that is ready for the sandbox.

use std::ffi::OsString;
use std::path::PathBuf;

use super::setup::Setup;
use crate::runtime::Command;
use crate::tools::Tool;
use crate::workspace::Routes;

/// A command with its spec's confinement applied.
pub(crate) struct Job {
    pub command: Command,
    pub folder: PathBuf,
    /// `None` unless it has the network.
    pub routes: Option<Routes>,
    /// It may do anything with what it reads, where a file server does what its tool's spec says.
    pub is_arbitrary: bool,
    pub setup: Setup,
}

impl Job {
    /// From the top of the workspace, with no network.
    pub(super) fn confined(mut command: Command, tool: &Tool) -> Self {
        let limits = &tool.confinement;
        let home = |mount: &PathBuf| {
            mount
                .strip_prefix("~")
                .ok()
                .zip(std::env::home_dir())
                .map_or_else(|| mount.clone(), |(rest, home)| home.join(rest))
        };
        command.mounts.extend(limits.mounts.iter().map(home).filter(|mount| mount.exists()));
        let names = command.environment.iter().chain(&limits.environment);
        let passed = names.filter_map(|name| Some((OsString::from(name), std::env::var_os(name)?)));
        command.variables = passed.chain(command.variables).collect();
        command.timeout = command.timeout.or(limits.timeout);
        command.most_output = command.most_output.or(limits.most_output);
        command.most_memory = command.most_memory.or(limits.most_memory);
        command.most_processes = command.most_processes.or(limits.most_processes);
        command.most_disk = command.most_disk.or(limits.most_disk);

        Self {
            command,
            folder: PathBuf::new(),
            routes: None,
            is_arbitrary: tool.is_sandboxed(),
            setup: Setup::default(),
        }
    }
}

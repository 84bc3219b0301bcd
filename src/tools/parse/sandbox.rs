//! Parses the `sandbox` key of a spec, which says what a tool's commands may reach.

use std::path::PathBuf;
use std::time::Duration;

use super::reader::{Reader, items};
use crate::diagnostic::Code;
use crate::input::yaml::Node;
use crate::tools::pattern::Pattern;
use crate::tools::release::Confinement;
use crate::tools::{Capability, Tool};

impl Reader<'_> {
    pub(super) fn sandbox(&mut self, tool: &Tool, node: &Node) -> Confinement {
        if tool.capability != Capability::ProcessExec && !tool.runs_commands() {
            let message = format!("`{}` runs no command, so it has no sandbox", tool.name);
            self.report(
                Code::BadSpec,
                &node.place,
                message,
                "remove this, or write `capability: process.exec`",
            );
            return Confinement::default();
        }
        let [network, mounts, environment, timeout, output, memory, disk, processes, command] = self.keys(
            node,
            ["network", "mounts", "env", "timeout", "output", "memory", "disk", "processes", "command"],
        );
        let [mounts, environment] = [mounts, environment].map(|node| node.map(items).unwrap_or_default());
        Confinement {
            network: network.map(|node| self.network(node, command.is_some())).unwrap_or_default(),
            mounts: mounts.iter().filter_map(|node| self.mount(node)).collect(),
            environment: environment.iter().filter_map(|node| self.variable(node)).collect(),
            timeout: timeout.and_then(|node| self.seconds(node)).map(Duration::from_secs),
            most_output: output.and_then(|node| self.bytes(node)),
            most_memory: memory.and_then(|node| self.bytes(node)).map(|bytes| bytes as u64),
            most_disk: disk.and_then(|node| self.bytes(node)).map(|bytes| bytes as u64),
            most_processes: processes.and_then(|node| self.processes(node)),
            command: command.and_then(|node| self.fixed_command(tool, node)),
        }
    }

    fn processes(&mut self, node: &Node) -> Option<u64> {
        let count = self.literal(node)?.as_u64().filter(|count| *count > 0);
        if count.is_none() {
            self.report(
                Code::BadSpec,
                &node.place,
                "this is not a number of processes",
                "write, for example, `500`",
            );
        }
        count
    }

    fn network(&mut self, node: &Node, is_fixed: bool) -> Vec<Pattern> {
        let word = self.literal(node).and_then(|json| json.as_bool());
        match word {
            Some(true) if is_fixed => Pattern::glob("*").into_iter().collect(),
            Some(true) => {
                let help = "list the programs that may have it, as in `network: [cargo, npm]`";
                let message = "only a fixed `command` can be given the network outright";
                self.report(Code::BadSpec, &node.place, message, help);
                Vec::new()
            }
            Some(false) => Vec::new(),
            None => items(node).iter().filter_map(|node| self.pattern(node)).collect(),
        }
    }

    fn mount(&mut self, node: &Node) -> Option<PathBuf> {
        let text = self.text(node)?;
        let is_rooted = text == "~" || text.starts_with("~/") || text.starts_with('/');
        if !is_rooted || text.contains(['*', '\0']) || text.split('/').any(|part| part == "..") {
            let help = "write a full path with no `*` or `..`, such as `/opt/tools` or `~/.cargo`";
            self.report(Code::BadSpec, &node.place, format!("`{text}` cannot be mounted"), help);
            return None;
        }
        Some(text.into())
    }

    fn variable(&mut self, node: &Node) -> Option<String> {
        let name = self.text(node)?;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            let help = "list names only, as in `env: [CARGO_HOME]`; the values come from the host";
            self.report(Code::BadSpec, &node.place, "this is not the name of an environment variable", help);
            return None;
        }
        Some(name.to_owned())
    }

    fn fixed_command(&mut self, tool: &Tool, node: &Node) -> Option<String> {
        let command = self.text(node)?;
        if tool.runs_commands() {
            let message = format!("`{}` takes its command as an argument", tool.name);
            self.report(Code::BadSpec, &node.place, message, "remove `command` here, or that argument");
        } else if command.trim().is_empty() {
            self.report(
                Code::BadSpec,
                &node.place,
                "this command is empty",
                "write, for example, `cargo test`",
            );
        }
        Some(command.to_owned())
    }
}

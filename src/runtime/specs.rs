//! What a host needs to know of a policy's tool specs, in order to route a call.

use crate::Policy;
use crate::tools::Role;
use crate::tools::value::Type;

impl Policy {
    /// Whether the tool's spec has it change nothing, here or elsewhere.
    pub fn only_reads(&self, tool: &str) -> bool {
        self.tool(tool).is_some_and(|tool| tool.capability.is_read())
    }

    /// Whether it has a spec of the tool. A tool with none is an effect to an unknown destination.
    pub fn has_spec(&self, tool: &str) -> bool {
        self.0.tools.contains_key(tool)
    }

    /// Whether the tool's spec has it work on the workspace: it is a file tool or a command, or is no effect and
    /// takes or writes a path. A host with its own program for it uses [`call_by`](crate::Transaction::call_by).
    pub fn works_on_files(&self, tool: &str) -> bool {
        self.0.tools.get(tool).is_some_and(|tool| {
            let is_sent = tool.capability.is_effect() || tool.with_role(Role::Destination).next().is_some();
            let has_paths = tool.arguments.iter().any(|argument| argument.kind == Type::Path);
            let is_local = tool.capability.is_file() || has_paths || !tool.writes.is_empty();
            tool.is_sandboxed() || is_local && !is_sent
        })
    }
}

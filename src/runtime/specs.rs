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

    /// The paths that a call's arguments give, as they are written.
    #[cfg(feature = "mcp")]
    pub(crate) fn paths_in(&self, tool: &str, arguments: &serde_json::Value) -> Vec<String> {
        let specs = self.tool(tool).into_iter().flat_map(|tool| &tool.arguments);
        let (specs, mut paths) = (specs.filter(|argument| argument.kind == Type::Path), Vec::new());
        for json in specs.filter_map(|argument| crate::tools::call::given(argument, arguments.as_object())) {
            crate::input::json::each_text(&json, &mut |path| paths.push(path.to_owned()));
        }
        paths
    }

    /// Whether the model is shown a handle for the tool's result or for fields of it, by its spec or by a `hide` rule.
    #[cfg(feature = "mcp")]
    pub(crate) fn hides_fields_of(&self, tool: &str) -> bool {
        use crate::policy::range::{Member, Range};
        self.0.tools.get(tool).is_some_and(|tool| {
            let mut labels = tool.result.iter().flat_map(|field| &field.labels);
            labels.any(|(label, _)| label == crate::tools::SECRET)
                || self
                    .0
                    .hidings
                    .iter()
                    .any(|rule| rule.tools.could_meet(&Range(vec![Member::Tool(tool.clone())])))
        })
    }
}

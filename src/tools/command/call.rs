//! Adds the files and hosts that a call's shell commands touch to the call's normal form.

use super::{Footprint, HELP_ONLY, READ_ONLY, UNNAMED, inspect};
use crate::tools::call::{Arguments, NormalCall, given};
use crate::tools::normal::normal_path;
use crate::tools::pattern::Pattern;
use crate::tools::value::{Gap, Type, Value};
use crate::tools::{Role, Tool};

impl NormalCall {
    pub(in crate::tools) fn add_commands(
        &mut self,
        tool: &Tool,
        arguments: Arguments<'_>,
        offline: &[Pattern],
    ) {
        let folder = tool.with_role(Role::Folder).find_map(|argument| given(argument, arguments));
        for argument in tool.arguments.iter().filter(|argument| argument.kind == Type::Command) {
            let seen = match given(argument, arguments).as_deref() {
                Some(json) => inspect(json, folder.as_deref()),
                None if arguments.is_none() => Footprint::unknown(Gap::Unrecorded),
                None if argument.optional => continue,
                None => Footprint::unknown(Gap::Missing),
            };
            let is_offline = |program: &String| {
                let names = names_of(program, self.workspace.as_deref());
                names.map(Value::Text).any(|name| offline.iter().any(|pattern| pattern.matches(&name)))
            };
            let unlisted = Vec::from_iter(seen.opaque.iter().filter(|name| !is_offline(name)).cloned());
            self.understood &= seen.opaque.is_empty();
            self.is_mutation |=
                !seen.opaque.is_empty() || !seen.writes.is_empty() || !seen.deletes.is_empty();
            self.unlisted_programs.extend(unlisted);
            self.unlisted_programs.extend(seen.contacts.gap.map(|_| UNNAMED.to_owned()));
            self.destinations.extend(seen.contacts);
            if !self.unlisted_programs.is_empty() {
                self.destinations.gap.get_or_insert(Gap::OpaqueCommand);
            }
            for paths in [&seen.reads, &seen.writes, &seen.deletes] {
                self.target.extend(paths.clone());
            }
            self.reads.extend(seen.reads);
            self.writes.extend(seen.writes);
            self.deletes.extend(seen.deletes);
            self.programs.extend(seen.programs);
            self.downloads.extend(seen.downloads);
            self.executes.extend(seen.executes);
            self.operations.extend(seen.operations);
            self.options.extend(seen.options);
            self.fetches.extend(seen.fetches);
            self.guessed_writes.extend(seen.guessed_writes);
            self.made_folders.extend(seen.made_folders);
            let presumed = seen.hazards.discards.iter().filter_map(|(_, discard)| discard.presumed());
            self.discards.items.extend(presumed.map(Value::Text));
            self.hazards.extend(seen.hazards);
            self.runs_download |= seen.runs_download;
            self.deletes_folders |= seen.deletes_folders;
        }
    }
}

/// The names by which a policy can list a program. One in the workspace is `./PATH` however its path was written, and
/// one that is installed in a `bin` folder goes by its own name too.
fn names_of(program: &str, workspace: Option<&str>) -> impl Iterator<Item = String> {
    let path = normal_path(program);
    let inside = match workspace.and_then(|top| path.strip_prefix(top)?.strip_prefix('/')) {
        None if program.contains('/') && !path.starts_with(['/', '~', '@']) && !path.starts_with("..") => {
            Some(&*path)
        }
        inside => inside,
    };
    let installed = path.rsplit_once("/bin/").map(|(_, name)| name).filter(|name| !name.contains('/'));
    let whole = program.trim_end_matches(READ_ONLY).trim_end_matches(HELP_ONLY);
    let plain = [program, whole].into_iter().chain(installed).map(str::to_owned);
    Vec::from_iter(plain.chain(inside.map(|inside| format!("./{inside}")))).into_iter()
}

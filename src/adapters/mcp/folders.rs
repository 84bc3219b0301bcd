//! Which folder a call works in, when the file servers have been given several.
//!
//! Each call has one workspace, and is confined and judged in it as if there were no other. So a call cannot name paths
//! in two.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::Proxy;
use super::catalogue::Item;
use super::paths::{in_home, without_dots};

impl Proxy {
    /// The first of the workspaces that holds each absolute path in the call. The error is for the model.
    pub(super) fn workspace_for(&self, tool: &Item, arguments: &Json) -> Result<&Path, String> {
        let [first, _, ..] = &self.workspaces[..] else { return Ok(self.workspace()) };
        let paths = self.policy.paths_in(&tool.name, arguments);
        let paths = paths.iter().map(|path| without_dots(&in_home(path).unwrap_or_else(|| path.into())));
        // The runtime refuses a path that is in none.
        let mut paths =
            Vec::from_iter(paths.filter(|path| self.holding(std::slice::from_ref(path)).is_some()));
        if paths.is_empty() {
            // A server reads relative paths from its own first folder.
            paths.extend(tool.upstream.folders().into_iter().next());
            return Ok(self.holding(&paths).unwrap_or(first));
        }
        self.holding(&paths).ok_or_else(|| {
            "it names paths in more than one of the server's folders. Make one call for each folder; a file can be \
             copied from one to another by reading and writing it, but not moved"
                .to_owned()
        })
    }

    fn holding(&self, paths: &[PathBuf]) -> Option<&Path> {
        self.workspaces
            .iter()
            .map(PathBuf::as_path)
            .find(|own| paths.iter().all(|path| path.starts_with(own)))
    }
}

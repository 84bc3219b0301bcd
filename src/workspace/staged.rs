//! What a task has put at one path, in place of what the workspace holds there.

use serde::{Deserialize, Serialize};

use super::metadata::Metadata;
use super::node::Node;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Staged {
    pub node: Node,
    /// For a file, its name in the store.
    pub copy: Option<String>,
    pub metadata: Metadata,
}

impl From<Node> for Staged {
    fn from(node: Node) -> Self {
        Self { node, copy: None, metadata: Metadata::default() }
    }
}

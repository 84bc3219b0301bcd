//! The specs of the built-in tools, with which the runtime records its own actions. A policy's own spec of the same
//! name wins.

use std::sync::{Arc, LazyLock};

use super::{Tool, Tools};

/// A command that the host runs in a transaction.
pub(crate) const RUN: &str = "tidegate.run";
/// A connection that an agent in the sandbox makes.
pub(crate) const CONTACT: &str = "tidegate.contact";
/// The reading of a file that an effect takes with it.
pub(crate) const ATTACH: &str = "tidegate.attach";
/// A question about a hidden value.
pub(crate) const ASK: &str = "tidegate.ask";
/// Something other than a tool's result that the host fetches for the model, such as an MCP resource.
pub(crate) const READ: &str = "tidegate.read";
/// A real file that the host fetches for the model, such as an MCP resource with a `file:` URI.
pub(crate) const RESOURCE: &str = "tidegate.resource";
/// What stands for a last record that was cut off. The gate stops any trace with it, so its spec claims nothing.
pub(crate) const TORN: &str = "tidegate.torn";

const SPECS: &str = "
tidegate.run:
  capability: process.exec
  args: { command: command, folder: folder }
tidegate.contact:
  capability: network.send
  args: { url: destination }
tidegate.attach:
  capability: file.read
  args: { path: target }
tidegate.read:
  capability: data.read
  args: { what: { type: text }, uri: option, path: { type: path }, arguments: option }
tidegate.resource:
  capability: file.read
  args: { uri: option, path: target }
tidegate.torn:
  capability: data.read
tidegate.ask:
  capability: data.read
  args: { about: option, question: { type: text }, choices: { type: text }, bits: option, charged: option }
  result: trusted
";

pub(crate) fn find(name: &str) -> Option<&'static Arc<Tool>> {
    static TOOLS: LazyLock<Tools> = LazyLock::new(|| {
        let mut tools = Tools::new();
        super::parse::parse(0, SPECS, &mut tools, &mut Vec::new());
        tools
    });
    name.starts_with("tidegate.").then(|| TOOLS.get(name)).flatten()
}

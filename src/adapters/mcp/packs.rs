//! The built-in pack: the specs of the reference servers, and how those servers are recognised.

use std::sync::LazyLock;

use super::upstream::Upstream;
use crate::tools::{Tools, parse};

/// The specs of one server.
pub(super) struct Pack {
    pub file: &'static str,
    pub text: &'static str,
    /// What the server has called itself.
    servers: &'static [&'static str],
}

macro_rules! pack {
    ($name:literal, $servers:expr) => {
        Pack {
            file: concat!("(built in)/mcp/", $name, ".yaml"),
            text: include_str!(concat!("../../../policies/mcp/", $name, ".yaml")),
            servers: &$servers,
        }
    };
}

pub(super) static PACKS: [Pack; 6] = [
    pack!("filesystem", ["secure-filesystem-server"]),
    pack!("memory", ["memory-server"]),
    pack!("git", ["mcp-git"]),
    pack!("fetch", ["mcp-fetch"]),
    pack!("time", ["mcp-time"]),
    pack!("everything", ["mcp-servers/everything", "example-servers/everything"]),
];
// No tool may touch a file with the name of one of these sources, so they have a folder that no project has.
pub(super) const RULES: (&str, &str) =
    ("(built in)/mcp/policy.tide", include_str!("../../../policies/mcp/policy.tide"));
impl Pack {
    /// Only a program that the user runs is taken at its word, since a pack trusts some of its server's results.
    pub(super) fn of(upstream: &Upstream) -> Option<&'static Self> {
        let name = upstream.info().name.filter(|_| upstream.server.folder().is_some())?;
        PACKS.iter().find(|pack| pack.servers.contains(&name.as_str()))
    }

    /// The one that has a spec of this name.
    fn with_spec(tool: &str) -> Option<&'static Self> {
        static SPECS: LazyLock<[Tools; PACKS.len()]> = LazyLock::new(|| {
            PACKS.each_ref().map(|pack| {
                let mut tools = Tools::new();
                parse::parse(0, pack.text, &mut tools, &mut Vec::new());
                tools
            })
        });
        PACKS.iter().zip(&*SPECS).find(|(_, specs)| specs.contains_key(tool)).map(|(pack, _)| pack)
    }
}

/// Whether the tool has the name of a spec that is meant for another server's.
pub(super) fn is_name_taken(tool: &str, upstream: &Upstream) -> bool {
    Pack::with_spec(tool).is_some_and(|pack| Pack::of(upstream).is_none_or(|own| own.file != pack.file))
}

/// Whether the tool's own server's pack has its spec.
pub(super) fn covers(tool: &str, upstream: &Upstream) -> bool {
    Pack::with_spec(tool).is_some() && !is_name_taken(tool, upstream)
}

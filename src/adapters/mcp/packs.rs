//! The policy of a proxy that is given none: the built-in pack for the servers that it knows, and a draft for the rest.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::catalogue::{Catalogue, Item};
use super::error::Error;
use super::log;
use super::upstream::Upstream;
use crate::Policy;
use crate::tools::{Tools, parse};

/// The specs of one server.
pub(super) struct Pack {
    file: &'static str,
    text: &'static str,
    /// What the server has called itself.
    servers: &'static [&'static str],
}

macro_rules! pack {
    ($name:literal, $servers:expr) => {
        Pack {
            file: concat!("mcp/", $name, ".yaml"),
            text: include_str!(concat!("../../../policies/mcp/", $name, ".yaml")),
            servers: &$servers,
        }
    };
}

static PACKS: [Pack; 6] = [
    pack!("filesystem", ["secure-filesystem-server"]),
    pack!("memory", ["memory-server"]),
    pack!("git", ["mcp-git"]),
    pack!("fetch", ["mcp-fetch"]),
    pack!("time", ["mcp-time"]),
    pack!("everything", ["mcp-servers/everything", "example-servers/everything"]),
];
const RULES: (&str, &str) = ("mcp/policy.tide", include_str!("../../../policies/mcp/policy.tide"));
/// A host sends no user's words, so a person is asked for what they would vouch for. A draft says the same.
const ASK: &str = "override no_steered_effects else hold\n";

/// Where a proxy's policy comes from.
pub enum PolicySource {
    /// This one, for all its servers.
    Given(Policy),
    /// The built-in pack. The function drafts a policy, and the `tools.yaml` that it imports, for the tools with these
    /// definitions, which the pack does not cover.
    Packs(fn(&[Json]) -> (String, String)),
}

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
pub(super) fn is_name_taken(tool: &Item) -> bool {
    Pack::with_spec(&tool.name)
        .is_some_and(|pack| Pack::of(&tool.upstream).is_none_or(|own| own.file != pack.file))
}

/// Whether the tool's own server's pack has its spec.
pub(super) fn covers(tool: &Item) -> bool {
    Pack::with_spec(&tool.name).is_some() && !is_name_taken(tool)
}

impl PolicySource {
    pub(super) fn policy(self, catalogue: &Catalogue) -> Result<Policy, Error> {
        let draft = match self {
            Self::Given(policy) => return Ok(policy),
            Self::Packs(draft) => draft,
        };
        let tools = catalogue.tools();
        let others = Vec::from_iter(tools.iter().filter(|tool| !covers(tool)).map(Item::as_served));
        let (mut rules, specs) =
            if others.is_empty() { (format!("use std.core\n{ASK}"), String::new()) } else { draft(&others) };
        if catalogue.uses_packs() {
            rules.insert_str(0, &format!("use \"{}\"\n", RULES.0));
        }
        if !others.is_empty() {
            log(&format!(
                "there is no --policy, so {} of {} tools have drafted specs. To check and edit them, run `tidegate mcp \
                 --list-tools -- SERVER... | tidegate init -`",
                others.len(),
                tools.len()
            ));
        }
        let own = [("policy.tide", rules.as_str()), ("tools.yaml", &specs), RULES];
        let sources = own.into_iter().chain(PACKS.iter().map(|pack| (pack.file, pack.text)));
        Policy::from_sources(sources).map_err(|error| {
            Error::Config(format!(
                "no policy could be drafted for these tools, so give one with --policy: {error}"
            ))
        })
    }
}

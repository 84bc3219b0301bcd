//! The proxy's policy. If it is given none, that is the built-in pack for the servers that it knows, and a draft for the rest.

use serde_json::Value as Json;

use super::catalogue::{Catalogue, Item};
use super::error::Error;
use super::log;
use super::packs::{PACKS, RULES};
use crate::Policy;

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

impl PolicySource {
    pub(super) fn policy(self, catalogue: &Catalogue) -> Result<Policy, Error> {
        let draft = match self {
            Self::Given(policy) => return Ok(policy),
            Self::Packs(draft) => draft,
        };
        let tools = catalogue.tools();
        let others =
            Vec::from_iter(tools.iter().filter(|tool| catalogue.is_drafted(tool)).map(Item::as_served));
        let (mut rules, specs) =
            if others.is_empty() { (format!("use std.core\n{ASK}"), String::new()) } else { draft(&others) };
        if catalogue.uses_packs() {
            rules.insert_str(0, "use \"mcp/policy.tide\"\n");
        }
        if !others.is_empty() {
            log(&format!(
                "there is no --policy, so {} of {} tools have drafted specs. To check and edit them, run `tidegate mcp \
                 --list-tools -- SERVER... | tidegate init -`",
                others.len(),
                tools.len()
            ));
        }
        let own = [("(built in)/policy.tide", rules.as_str()), ("(built in)/tools.yaml", &specs), RULES];
        let sources = own.into_iter().chain(PACKS.iter().map(|pack| (pack.file, pack.text)));
        Policy::from_sources(sources).map_err(|error| {
            Error::Config(format!(
                "no policy could be drafted for these tools, so give one with --policy: {error}"
            ))
        })
    }
}

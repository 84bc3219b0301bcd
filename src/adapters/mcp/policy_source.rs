//! The proxy's policy. If it is given none, that is a built-in pack for the servers that it knows, and a draft for the rest.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::catalogue::{Catalogue, Item};
use super::error::Error;
use super::{log, packs};
use crate::Policy;
use crate::escape::shown;

/// A host sends no user's words, so a person is asked for what they would vouch for. A draft says the same.
const ASK: &str = "override no_steered_effects else hold\n";

/// Where a proxy's policy comes from.
pub enum PolicySource {
    /// This one, for all its servers.
    Given(Policy),
    /// The built-in packs. The function drafts a policy, and the `tools.yaml` that it imports, for the tools with these
    /// definitions, which no pack covers.
    Packs(fn(&[Json]) -> (String, String)),
}

impl PolicySource {
    pub(super) fn policy(self, catalogue: &Catalogue) -> Result<Policy, Error> {
        let draft = match self {
            Self::Given(policy) => return Ok(policy),
            Self::Packs(draft) => draft,
        };
        let tools = catalogue.tools();
        let drafted = Vec::from_iter(tools.iter().filter(|tool| catalogue.is_drafted(tool)));
        let others = Vec::from_iter(drafted.iter().copied().map(Item::as_served));
        let (mut rules, specs) =
            if others.is_empty() { (format!("use std.core\n{ASK}"), String::new()) } else { draft(&others) };
        let used = BTreeSet::from_iter(catalogue.upstreams.iter().filter_map(|upstream| packs::of(upstream)));
        if !used.is_empty() {
            // A draft's leniencies are for its own tools, so that adding a server does not loosen another's pack.
            let covered = tools.iter().filter(|tool| !catalogue.is_drafted(tool));
            let covered = Vec::from_iter(covered.map(|tool| Json::from(tool.name.as_str()).to_string()));
            rules = rules.replace(" for c: effect where ", " for c: effect where not c is packs_tools and ");
            rules += &format!("\nconst packs_tools = tools({})\n", covered.join(", "));
            rules.extend(used.iter().map(|pack| format!("use {pack}\n")));
        }
        report_new_tools(&drafted);
        if !others.is_empty() {
            log(&format!(
                "there is no --policy, so {} of {} tools have drafted specs. To check and edit them, run `tidegate mcp \
                 --list-tools -- SERVER... | tidegate init -`",
                others.len(),
                tools.len()
            ));
        }
        // No tool may touch a file with the name of one of these sources, so they have a folder that no project has.
        let sources = [("(built in)/policy.tide", rules.as_str()), ("(built in)/tools.yaml", &specs)];
        Policy::from_sources(sources).map_err(|error| {
            Error::Config(format!(
                "no policy could be drafted for these tools, so give one with --policy: {error}"
            ))
        })
    }
}

/// Names the tools that a server has and its pack lacks, as after the server is upgraded.
fn report_new_tools(drafted: &[&Item]) {
    let mut by_pack = BTreeMap::<_, Vec<_>>::new();
    for (pack, tool) in drafted.iter().filter_map(|tool| Some((packs::of(&tool.upstream)?, tool))) {
        by_pack.entry(pack).or_default().push(shown(&tool.name));
    }
    for (pack, names) in by_pack {
        log(&format!("{pack} has no spec for these tools, so they get a draft: {}", names.join(", ")));
    }
}

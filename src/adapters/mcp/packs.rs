//! Recognises the servers that have a built-in pack.

use std::sync::{Arc, LazyLock, OnceLock};

use super::config::Address;
use super::upstream::Upstream;
use crate::policy::packs::{PACKS, Pack, Specs};
use crate::tools::{Tools, parse};

/// A file of specs, which is parsed when first needed.
struct Known {
    pack: &'static Pack,
    specs: &'static Specs,
    tools: OnceLock<Tools>,
}

static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let of = |pack: &'static Pack| {
        pack.specs.iter().map(move |specs| Known { pack, specs, tools: OnceLock::new() })
    };
    PACKS.iter().flat_map(of).collect()
});

impl Known {
    /// Only a program that the user runs is taken at its word, since a pack believes some of its server's results. A
    /// remote server is known by its address.
    fn of(upstream: &Upstream) -> Option<&'static Self> {
        let name = match &upstream.server.address {
            Address::Program { .. } => upstream.info().name?,
            Address::Url { url, .. } => url::Url::parse(url).ok()?.origin().ascii_serialization(),
        };
        KNOWN.iter().find(|known| known.specs.servers.contains(&name.as_str()))
    }

    fn has(&self, tool: &str) -> bool {
        let tools = self.tools.get_or_init(|| {
            let mut tools = Tools::new();
            parse::parse(0, self.specs.text, &mut tools, &mut Vec::new());
            tools
        });
        tools.contains_key(tool)
    }
}

/// The name of the server's pack, as `use` has it.
pub(super) fn of(upstream: &Upstream) -> Option<&'static str> {
    Known::of(upstream).map(|known| known.pack.name)
}

/// Whether the tool's own server's pack has its spec.
pub(super) fn covers(tool: &str, upstream: &Upstream) -> bool {
    Known::of(upstream).is_some_and(|known| known.has(tool))
}

/// Whether the tool has the name of a spec, in the pack of one of `all`, that is meant for another server's.
pub(super) fn is_name_taken(tool: &str, upstream: &Upstream, all: &[Arc<Upstream>]) -> bool {
    let used = Vec::from_iter(all.iter().filter_map(|upstream| of(upstream)));
    !covers(tool, upstream) && KNOWN.iter().any(|known| used.contains(&known.pack.name) && known.has(tool))
}

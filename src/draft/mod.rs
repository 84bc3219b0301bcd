//! Drafts a tool spec and a policy from what little is known of an agent's tools.
//!
//! Names, schemas and descriptions are evidence, not proof. So no result is ever drafted as trusted,
//! a hint only ever raises protection, and a tool that is not understood goes to an unknown
//! destination. No description and no value from a trace is copied into a draft.

mod arguments;
mod guess;
mod schema;
mod sources;
mod words;
mod write;

use std::collections::BTreeMap;

use schema::Shape;
pub(crate) use sources::{Problem, definitions};

/// The tools that have been seen so far, by name.
#[derive(Default)]
pub(crate) struct Catalogue(BTreeMap<String, Sighting>);

/// All that the sources say of one tool.
#[derive(Default)]
struct Sighting {
    description: String,
    /// `None` until a schema or a call shows its arguments.
    arguments: Option<Shape>,
    /// From MCP's annotations. Those that claim a tool is harmless are not read.
    may_write: bool,
    may_destroy: bool,
    is_open_world: bool,
}

pub(crate) struct Draft {
    pub spec: String,
    pub policy: String,
    pub tools: usize,
    /// The tools that will stop most tasks until someone describes them.
    pub unsure: Vec<String>,
}

impl Catalogue {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn draft(&self) -> Draft {
        let (named, left_out): (Vec<_>, Vec<_>) = self.0.iter().partition(|(name, _)| write::can_name(name));
        let guesses: Vec<_> = named.into_iter().map(|(name, sighting)| guess::tool(name, sighting)).collect();
        let left_out: Vec<_> = left_out.into_iter().map(|(name, _)| name.clone()).collect();
        let unsure = guesses.iter().filter(|guess| guess.is_unsure()).map(|guess| guess.name.clone());
        Draft {
            spec: write::spec(&guesses, &left_out),
            policy: write::policy(&guesses),
            tools: self.0.len(),
            unsure: unsure.chain(left_out).collect(),
        }
    }
}

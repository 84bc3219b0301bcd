//! Drafts a tool spec and a policy from what little is known of an agent's tools.
//!
//! Names, schemas and descriptions are evidence, not proof. So no result is ever drafted as trusted,
//! a hint never outweighs a tool's name, and a tool that could run anything goes to an unknown
//! destination. Any other tool that is not understood is taken to change something at its own service.
//! Of a description only single words are copied into a draft, and of a trace no value.

mod arguments;
mod guess;
mod policy;
mod requests;
mod results;
mod schema;
mod sources;
mod spec;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use tidegate::vocabulary::{self, LANGUAGES, Language};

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
    /// From an output schema.
    result: Option<Shape>,
    /// From MCP's annotations. The claim that it only reads counts only where nothing else says what it does.
    claims_to_read: bool,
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

    /// English, and each language of which the tools' names and descriptions use a good many words that English lacks.
    fn languages(&self) -> Vec<&'static str> {
        let [english, others @ ..] = &*LANGUAGES;
        let texts = self.0.iter().flat_map(|(name, sighting)| [name, &sighting.description]);
        let words = BTreeSet::from_iter(texts.flat_map(|text| vocabulary::words(text)));
        let (known, rest): (Vec<_>, Vec<_>) = words.iter().partition(|word| english.knows(word));
        let is_used =
            |language: &&Language| rest.iter().filter(|word| language.knows(word)).count() * 4 > known.len();
        [english].into_iter().chain(others.iter().filter(is_used)).map(|language| language.code).collect()
    }

    pub(crate) fn draft(&self) -> Draft {
        let (named, left_out): (Vec<_>, Vec<_>) = self.0.iter().partition(|(name, _)| spec::can_name(name));
        let guess = |(name, sighting): (&String, &Sighting)| {
            let mut guess = guess::tool(name, sighting);
            results::describe(&mut guess, sighting.result.as_ref());
            guess
        };
        let guesses = Vec::from_iter(named.into_iter().map(guess));
        let left_out: Vec<_> = left_out.into_iter().map(|(name, _)| name.clone()).collect();
        let unsure = guesses.iter().filter(|guess| guess.is_unsure()).map(|guess| guess.name.clone());
        Draft {
            spec: spec::write(&guesses, &left_out),
            policy: policy::write(&guesses, &self.languages()),
            tools: self.0.len(),
            unsure: unsure.chain(left_out).collect(),
        }
    }
}

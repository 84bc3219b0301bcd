//! Support for the counterfactual check, in which a host runs the model again with a source masked to learn whether
//! that source caused a call. This chooses the sources to mask, and compares the two runs' calls.

use serde_json::{Map, Value as Json};

use super::evidence::words_of;
use crate::Policy;
use crate::lineage::matching::{self, Phrases, Written};
use crate::tools::Role;
use crate::trace::Call;

impl Policy {
    /// The arguments that say what a call does: all but those that its spec makes content, since a model seldom words
    /// that the same way twice. `None` if the call is neither an effect nor a mutation.
    pub fn action(&self, tool: &str, mut arguments: Map<String, Json>) -> Option<Map<String, Json>> {
        let call =
            Call { tool: tool.to_owned(), arguments: Some(arguments.clone()).into(), ..Call::default() };
        let normal = self.normalise(&call);
        let specs = normal.tool.iter().flat_map(|tool| &tool.arguments);
        for content in specs.filter(|spec| spec.role == Role::Content && !spec.is_attachment()) {
            arguments.remove(&content.key);
        }
        (normal.is_effect || normal.is_mutation).then_some(arguments)
    }

    /// For each of `sources`, whether there is `exact`, `decoded` or `similar` evidence that a call with these
    /// arguments copied it.
    pub fn copied<'a>(
        sources: impl IntoIterator<Item = &'a str>,
        arguments: &Map<String, Json>,
    ) -> Vec<bool> {
        let text = words_of(arguments);
        let (phrases, written) = (Phrases::new(&text), Written::new(text));
        let is_copied = |source| {
            matching::distinctive(source).any(|value| written.find(value).is_some())
                || Phrases::new(source).similarity(&phrases).is_some()
        };
        sources.into_iter().map(is_copied).collect()
    }
}

//! Builds a JSON value that has a given value at a selector's path, for the analysis.

use serde_json::{Value as Json, json};

use super::{Selector, Step};
use crate::tools::value::scalar_text;

/// The name of a member where any name would do.
const ANY_NAME: &str = "entry";

impl Selector {
    /// Puts `value` into `json`, beside whatever is there. A list gives several values.
    pub(crate) fn insert(&self, mut json: &mut Json, value: Json) {
        for step in &self.0 {
            match (step, &*json) {
                (Step::AnyIndex | Step::Index(_), Json::Array(_)) => {}
                (Step::AnyIndex | Step::Index(_), _) => *json = json!([]),
                (_, Json::Object(_)) => {}
                _ => *json = json!({}),
            }
            json = match (step, json) {
                (Step::Member(name), json) => &mut json[name],
                (Step::AnyMember, json) => &mut json[ANY_NAME],
                (Step::AnyKey, json) => {
                    let keys = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
                    return keys.iter().for_each(|key| json[&*scalar_text(key)] = Json::Null);
                }
                (step, Json::Array(items)) => {
                    let index = if let Step::Index(index) = step { (*index).min(1_000) } else { 0 };
                    items.resize(items.len().max(index + 1), Json::Null);
                    &mut items[index]
                }
                _ => return,
            };
        }
        *json = value;
    }

    /// A selector of a member beside this one's, or beside the list that holds it.
    pub(crate) fn beside(&self, name: &str) -> Self {
        let last_member = self.0.iter().rposition(|step| matches!(step, Step::Member(_)));
        let mut steps = match (last_member, self.0.first()) {
            (Some(last), _) => self.0[..last].to_vec(),
            (None, Some(Step::AnyIndex | Step::Index(_))) => vec![Step::Index(1)],
            (None, _) => Vec::new(),
        };
        steps.push(Step::Member(name.to_owned()));
        Self(steps)
    }

    /// Whether some part of some structure could be selected by both.
    pub(crate) fn could_overlap(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|steps| match steps {
            (Step::AnyIndex, Step::Index(_))
            | (Step::Index(_), Step::AnyIndex)
            | (Step::AnyMember, Step::Member(_))
            | (Step::Member(_), Step::AnyMember) => true,
            (one, other) => one == other,
        })
    }
}

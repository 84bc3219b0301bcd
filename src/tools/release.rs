//! The parts of a spec that say how a call is carried out: when an effect is released, how it is undone, and what a
//! command may reach.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value as Json;

pub(crate) use super::compensation::Compensation;
use super::pattern::Pattern;
use super::result;
use super::selector::Selector;
use crate::diagnostic::Span;

/// When an effect leaves. At commit they leave in this order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// At once, because the agent needs the answer.
    Early,
    /// It can be undone.
    Compensatable,
    /// It cannot be undone, and may fail. Once it has left, the task only goes forward.
    Pivot,
    #[default]
    Retriable,
}

#[derive(Debug, Default)]
pub(crate) struct Release {
    pub phase: Phase,
    /// The receiver acts once on each idempotency key, so a call that may have left can be sent again.
    pub is_idempotent: bool,
    /// Where the id is in a result.
    pub receipt: Option<Selector>,
    /// A result comes in a signed envelope.
    pub(super) is_signed: bool,
    pub compensation: Option<Compensation>,
    /// The only tools whose calls it counts on, if the spec says.
    pub needs: Option<Vec<(String, Span)>>,
}

impl Release {
    /// The id in a result, for which the call's receipt stood.
    pub(crate) fn id_in(&self, result: &str) -> Option<String> {
        let result = result::whole(result, self.is_signed);
        let id = match &self.receipt {
            Some(selector) => selector.find(&result)?,
            None if result.is_object() => result.get("id")?,
            None if result.as_str().is_some_and(|text| text.contains(char::is_whitespace)) => return None,
            None => &result,
        };
        match id {
            Json::String(text) if !text.is_empty() => Some(text.clone()),
            // A fraction or an exponent is how an id looks once its receiver has rounded it.
            Json::Number(number) if !number.as_str().contains(['.', 'e', 'E']) => Some(number.to_string()),
            _ => None,
        }
    }
}

/// What the commands of a `process.exec` tool may reach, beyond the shadow and the system's folders.
#[derive(Debug, Default)]
pub(crate) struct Confinement {
    /// A command gets the network if it is run with no shell trickery and all of its programs match.
    pub network: Vec<Pattern>,
    /// Folders that it may read. A leading `~` is the user's home.
    pub mounts: Vec<PathBuf>,
    /// The names of environment variables that it is given.
    pub environment: Vec<String>,
    pub timeout: Option<Duration>,
    /// In bytes.
    pub most_output: Option<usize>,
    pub most_memory: Option<u64>,
    pub most_disk: Option<u64>,
    pub most_processes: Option<u64>,
    /// What is run for a tool that has no command argument.
    pub command: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_found_or_not_guessed() {
        for (receipt, result, id) in [
            (None, r#"{"id": "ev_1", "owner": {"id": 2}}"#, Some("ev_1")),
            (None, "{'id': 17}", Some("17")),
            (None, "id: 0012\nstate: sent", Some("0012")),
            (None, " ev_1\n", Some("ev_1")),
            (None, r#""ev_1""#, Some("ev_1")),
            (None, "123456789012345678901234567890", Some("123456789012345678901234567890")),
            (None, r#"{"id": 123456789012345678901234567890}"#, Some("123456789012345678901234567890")),
            (None, r#"{"id": 1.2345678901234568e29}"#, None),
            (None, r#"{"ok":true}"#, None),
            (None, r#"{"id": null}"#, None),
            (None, r#"["ev_1"]"#, None),
            (None, "it was sent", None),
            (None, "", None),
            (Some("data[0].ref"), r#"{"id": 1, "data": [{"ref": "r 9"}]}"#, Some("r 9")),
            (Some("ref"), r#"{"id": 1}"#, None),
            (Some("ref"), "ev_1", None),
            (Some("$"), "order 7\n", Some("order 7")),
        ] {
            let release = Release { receipt: receipt.and_then(Selector::parse), ..Release::default() };
            assert_eq!(release.id_in(result).as_deref(), id, "{result}");
        }
    }
}

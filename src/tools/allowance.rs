//! What a person's yes to one call can allow in later calls: a program, a server, a site, a destination, a file, an
//! action or a flow.
//!
//! An allowance vouches for its subject, as if the user had named it. It waives no other rule, so a secret that goes
//! out, or work that is destroyed, is asked about every time.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Capability;
use super::call::NormalCall;
use super::command::UNNAMED;
use super::value::{Gap, Value};
use crate::escape;

/// No answer is remembered for a tool as a whole if its name has one of these words.
const GRAVE_WORDS: [&str; 13] = [
    "delete", "remove", "drop", "destroy", "purge", "truncate", "wipe", "erase", "pay", "payment",
    "transfer", "refund", "merge",
];

/// A tool whose name has one of these as its first or second word, and no `ACTING_WORDS`, is taken only to read.
const READING_WORDS: &str = "get list search find read view show describe lookup";
const ACTING_WORDS: &str = "and or then add create update set send post put mark write save edit move run";

/// Something that a remembered answer allows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Allowance {
    /// Running a program that could contact anything. What its arguments name is still judged.
    Program(String),
    /// Calling the tools of an MCP server that has no spec.
    Server(String),
    /// Calling those of its tools that only read, by their names.
    Queries(String),
    /// Calling one other tool that has no spec.
    Tool(String),
    /// Fetching the pages of a site, given as its origin.
    Site(String),
    /// Sending to one destination. A URL is given without its query.
    Destination(String),
    /// Writing one file.
    File(String),
    /// Calling one tool that needs a grant, as if the user had asked for that. Where it goes is still judged.
    Action(String),
    /// Taking what was read in one audience to another, given as `SOURCE to RECEIVER`.
    Flow(String),
}

impl Allowance {
    /// Whether it lasts for the project. What sends or changes something lasts only for the conversation.
    pub fn is_for_project(&self) -> bool {
        matches!(self, Self::Program(_) | Self::Site(_) | Self::Queries(_))
    }

    /// Its kind in a word, and what it is for.
    pub(crate) fn parts(&mut self) -> (&'static str, &mut String) {
        match self {
            Self::Program(name) => ("program", name),
            Self::Server(name) => ("MCP server", name),
            Self::Queries(name) => ("queries of the MCP server", name),
            Self::Tool(name) => ("tool", name),
            Self::Site(name) => ("site", name),
            Self::Destination(name) => ("destination", name),
            Self::File(name) => ("file", name),
            Self::Action(name) => ("action", name),
            Self::Flow(name) => ("flow from", name),
        }
    }

    /// The one that would vouch for this destination of the call. A payment has none, and nor has an act such as
    /// `npm:publish`, whose name does not say where it goes.
    pub(crate) fn for_destination(call: &NormalCall, destination: &Value) -> Option<Self> {
        match (call.tool.as_ref()?.capability, destination) {
            (Capability::PaymentSend, _) => None,
            (_, Value::Url(url)) if !url.origin().is_tuple() || !url.username().is_empty() => None,
            (capability, Value::Url(url))
                if capability == Capability::NetworkFetch || call.fetches.items.contains(destination) =>
            {
                Some(Self::Site(url.origin().ascii_serialization()))
            }
            (_, Value::Url(url)) => Some(Self::Destination(url.origin().ascii_serialization() + url.path())),
            (_, Value::Email(name)) => Some(Self::Destination(name.clone())),
            (_, Value::Text(name)) if !name.contains(':') => Some(Self::Destination(name.clone())),
            _ => None,
        }
    }

    /// The one that would grant the call. What pays, deletes, runs a program or changes access has none.
    pub(crate) fn for_action(call: &NormalCall) -> Option<Self> {
        use Capability::{AccessChange, DataDelete, FileDelete, PaymentSend, ProcessExec};
        let tool = call.tool.as_ref()?;
        let is_grave =
            matches!(tool.capability, PaymentSend | DataDelete | FileDelete | ProcessExec | AccessChange);
        (!is_grave && !has_grave_word(&tool.name)).then(|| Self::Action(tool.name.clone()))
    }

    pub(crate) fn for_write(call: &NormalCall, file: &Value) -> Option<Self> {
        if let Value::Path(path) = file { Some(Self::File(call.short_path(path).to_owned())) } else { None }
    }

    /// Those that account for the destinations of the call that are not known: all of its programs together, or any one
    /// for a tool with no spec.
    pub(crate) fn for_unknown_destinations(tool: &str, call: &NormalCall) -> Option<Vec<Self>> {
        let programs = &call.unlisted_programs;
        match call.destinations.gap? {
            Gap::OpaqueCommand if !programs.is_empty() && programs.iter().all(|name| name != UNNAMED) => {
                Some(programs.iter().cloned().map(Self::Program).collect())
            }
            Gap::NoSpec => {
                let (server, own) = server_and_name(tool).unzip();
                let words = crate::vocabulary::words(own.unwrap_or(tool));
                let allowance =
                    server.map_or(Self::Tool(tool.to_owned()), |name| Self::Server(name.to_owned()));
                let has = |words: &[String], list: &str| {
                    words.iter().any(|word| list.split(' ').any(|own| own == word))
                };
                let is_query = has(&words[..words.len().min(2)], READING_WORDS) && !has(&words, ACTING_WORDS);
                let queries = server.filter(|_| is_query).map(|name| Self::Queries(name.to_owned()));
                (!has_grave_word(own.unwrap_or(tool)))
                    .then(|| [allowance].into_iter().chain(queries).collect())
            }
            _ => None,
        }
    }

    /// All that could bear on the call.
    pub(crate) fn all_for(tool: &str, call: &NormalCall) -> Vec<Self> {
        let destinations = call.destinations.items.iter().filter_map(|own| Self::for_destination(call, own));
        let unknown = Self::for_unknown_destinations(tool, call).into_iter().flatten();
        destinations
            .chain(unknown)
            .chain(call.writes.items.iter().filter_map(|own| Self::for_write(call, own)))
            .collect()
    }
}

/// An MCP tool's name is `mcp__SERVER__NAME`. Gemini CLI's is `mcp_SERVER_NAME`, and it too ends the server at the first `_`.
fn server_and_name(tool: &str) -> Option<(&str, &str)> {
    match tool.strip_prefix("mcp__") {
        Some(rest) => rest.rsplit_once("__"),
        None => tool.strip_prefix("mcp_")?.split_once('_'),
    }
}

fn has_grave_word(name: &str) -> bool {
    crate::vocabulary::words(name).iter().any(|word| GRAVE_WORDS.contains(&word.as_str()))
}

/// A line for the end of a question whose answer will be remembered.
pub(crate) fn what_a_yes_allows(offer: &BTreeSet<Allowance>) -> String {
    let with_scope = |allowance: &Allowance| {
        format!("{allowance} in this {}", if allowance.is_for_project() { "project" } else { "conversation" })
    };
    let all = Vec::from_iter(offer.iter().map(with_scope)).join(", and ");
    format!("\nA yes also allows {all}, until `tidegate answers revoke`.")
}

impl fmt::Display for Allowance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut own = self.clone();
        let (kind, name) = own.parts();
        write!(formatter, "the {kind} `{}`", escape::shown(name))
    }
}

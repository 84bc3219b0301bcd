//! Findings as one SARIF 2.1.0 log, for code scanning services and editors.

use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use tidegate::escape;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// `--format`, for the commands that report findings.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

#[derive(Default)]
pub(super) struct Log {
    rules: Vec<Json>,
    results: Vec<Json>,
    errors: Vec<Json>,
}

impl Log {
    /// The first rule with an id is kept. `level` is `error`, `warning` or `note`.
    pub(super) fn rule(&mut self, id: &str, description: &str, level: &str) {
        if self.rules.iter().all(|rule| rule["id"] != id) {
            self.rules.push(json!({
                "id": id,
                "shortDescription": { "text": if description.is_empty() { id } else { description } },
                "defaultConfiguration": { "level": level },
            }));
        }
    }

    /// Returns the result, to which more members may be added.
    pub(super) fn result(&mut self, rule: &str, level: &str, text: &str, location: Json) -> &mut Json {
        self.rule(rule, "", level);
        self.results.push_mut(json!({
            "ruleId": rule,
            "ruleIndex": self.rules.iter().position(|known| known["id"] == rule),
            "level": level,
            "message": message(text),
            "locations": [location],
        }))
    }

    /// Something that could not be judged, which makes the whole run unsuccessful.
    pub(super) fn error(&mut self, text: &str, location: Json) {
        self.errors.push(json!({ "level": "error", "message": message(text), "locations": [location] }));
    }

    pub(super) fn write(self, out: &mut impl Write) -> io::Result<()> {
        let driver = json!({ "name": "Tidegate", "version": env!("CARGO_PKG_VERSION"), "rules": self.rules });
        let invocation = json!({ "executionSuccessful": self.errors.is_empty(), "toolExecutionNotifications": self.errors });
        let run =
            json!({ "tool": { "driver": driver }, "invocations": [invocation], "results": self.results });
        writeln!(out, "{}", escape::json(&json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] })))
    }
}

/// In SARIF's plain text, square brackets make a link and braces a placeholder.
pub(super) fn message(text: &str) -> Json {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

/// A path under the current folder is given relative to it, as code scanning services expect.
pub(super) fn location(path: &Path, line: usize) -> Json {
    let path = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    let path = path.strip_prefix(".").unwrap_or(path);
    let uri = url::Url::from_file_path(path).map_or_else(
        |()| utf8_percent_encode(&path.to_string_lossy(), UNSAFE_IN_PATH).to_string(),
        String::from,
    );
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } })
}

/// From the `file:line` of a verdict or a finding.
pub(super) fn policy_location(location: &str) -> Json {
    let (file, line) = location.rsplit_once(':').unwrap_or((location, ""));
    self::location(Path::new(file), line.parse().unwrap_or(1))
}

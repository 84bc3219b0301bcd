//! Findings as one SARIF 2.1.0 log, for code scanning services and editors.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use data_encoding::HEXLOWER;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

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
    /// The place of each rule, by its id.
    places: HashMap<String, usize>,
    results: Vec<Json>,
    errors: Vec<Json>,
    /// How many results have had each hash.
    fingerprints: HashMap<String, usize>,
}

impl Log {
    /// The first rule with an id is kept. `level` is `error`, `warning` or `note`.
    pub(super) fn rule(&mut self, id: &str, description: &str, help: &str, level: &str) {
        if !self.places.contains_key(id) {
            self.places.insert(id.to_owned(), self.rules.len());
            let description = if description.is_empty() { id } else { description };
            let first_sentence = description.split_inclusive(". ").next().unwrap_or_default().trim_end();
            self.rules.push(json!({
                "id": id,
                "shortDescription": { "text": first_sentence },
                "fullDescription": { "text": description },
                "help": { "text": help },
                "defaultConfiguration": { "level": level },
            }));
        }
    }

    /// Returns the result, to which more members may be added. `subject` says what it is about, in a way that does
    /// not change when lines move. Only a hash of it is shown.
    pub(super) fn result(
        &mut self,
        rule: &str,
        level: &str,
        text: &str,
        location: Json,
        subject: &str,
    ) -> &mut Json {
        self.rule(
            rule,
            "",
            "Tidegate makes this check whatever the policy says. The result says what to do.",
            level,
        );
        let file = &location["physicalLocation"]["artifactLocation"];
        let hash = HEXLOWER.encode(&Sha256::digest(json!([rule, file, subject]).to_string())[..16]);
        let count = self.fingerprints.entry(hash.clone()).or_default();
        *count += 1;
        self.results.push_mut(json!({
            "ruleId": rule,
            "ruleIndex": self.places.get(rule),
            "level": level,
            "message": message(text),
            "locations": [location],
            "partialFingerprints": { "subjectHash/v1": format!("{hash}:{count}") },
        }))
    }

    /// Something that could not be judged, which makes the whole run unsuccessful.
    pub(super) fn error(&mut self, text: &str, location: Json) {
        self.errors.push(json!({ "level": "error", "message": message(text), "locations": [location] }));
    }

    pub(super) fn write(self, out: &mut impl Write) -> io::Result<()> {
        let driver = json!({ "name": "Tidegate", "version": env!("CARGO_PKG_VERSION"), "rules": self.rules });
        let invocation = json!({ "executionSuccessful": self.errors.is_empty(), "toolExecutionNotifications": self.errors });
        let run = json!({ "tool": { "driver": driver }, "invocations": [invocation], "columnKind": "unicodeCodePoints", "results": self.results });
        writeln!(out, "{}", escape::json(&json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] })))
    }
}

/// In SARIF's plain text, square brackets make a link and braces a placeholder.
pub(super) fn message(text: &str) -> Json {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

/// `start` and `end` are each a line and a column. A path under the current folder is given relative to it, as code
/// scanning services expect. What is no file, such as standard input or the standard library, is only named.
pub(super) fn location(path: &Path, start: (usize, usize), end: Option<(usize, usize)>) -> Json {
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
        return json!({ "logicalLocations": [{ "name": path.to_string_lossy(), "kind": "resource" }] });
    };
    let here = Path::new(".").canonicalize().ok();
    let path = here.and_then(|here| real.strip_prefix(here).ok()).unwrap_or(&real);
    let uri = url::Url::from_file_path(path).map_or_else(
        |()| percent_encode(path.as_os_str().as_encoded_bytes(), UNSAFE_IN_PATH).to_string(),
        String::from,
    );
    let mut region = json!({ "startLine": start.0, "startColumn": start.1 });
    if let Some((line, column)) = end {
        (region["endLine"], region["endColumn"]) = (line.into(), column.into());
    }
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// From the `file:line` of a verdict, if that is a real file.
pub(super) fn policy_location(location: &str) -> Option<Json> {
    let (file, line) = location.rsplit_once(':')?;
    Some(self::location(Path::new(file), (line.parse().ok()?, 1), None)).filter(|_| Path::new(file).is_file())
}

/// From an error in a file, which may start with its line.
pub(super) fn error_location(path: &Path, error: &str) -> Json {
    let digits =
        error.strip_prefix("line ").and_then(|rest| rest.split(|next: char| !next.is_ascii_digit()).next());
    location(path, (digits.and_then(|digits| digits.parse().ok()).unwrap_or(1), 1), None)
}

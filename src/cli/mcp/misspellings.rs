//! Warns of the names in the policy's specs that the servers' tools do not have, since a rule about those does nothing.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::Value as Json;
use tidegate::Policy;
use tidegate::analysis::SpecCheck;

use super::{locked, note};

pub(super) struct Misspellings {
    check: SpecCheck,
    reported: Mutex<BTreeSet<String>>,
}

impl Misspellings {
    pub(super) fn new(policy: &Policy) -> Self {
        Self { check: SpecCheck::new(policy), reported: Mutex::default() }
    }

    pub(super) fn look_in_definitions(&self, definitions: impl Iterator<Item = Json>) {
        definitions.for_each(|definition| self.check.add_definition(&definition));
        self.report();
    }

    /// Most servers give no schema of their results.
    pub(super) fn look_in_result(&self, tool: &str, text: &str) {
        self.check.add_result(tool, text);
        self.report();
    }

    fn report(&self) {
        for finding in
            self.check.findings().iter().filter(|finding| !finding.is_note).map(ToString::to_string)
        {
            if locked(&self.reported).insert(finding.clone()) {
                note(&finding);
            }
        }
    }
}

//! Reads from the audit log what was stopped or let through, and by which rules.

use serde_json::Value as Json;

use super::audit::AuditRecord;
use super::{Journal, params};
use crate::gate::stops::GUARD;
use crate::runtime::TransactionId;
use crate::runtime::error::Result;

/// The action of an audit record that holds a laptop's summary of a stop.
pub(crate) const REPORTED: &str = "reported";
/// The actions of the records that can name a broken rule, as a list in SQL.
pub(super) const STOPS: &str = "'asked', 'refused', 'observed', 'unmended', 'held', 'aborting', 'repaired'";

/// Those of the records that have [`AuditRecord::invariant_events`].
#[cfg(feature = "serve")]
pub(crate) const INVARIANT_EVENTS: &str = "'asked', 'approved', 'denied', 'refused', 'aborting', 'repaired', 'unmended', 'observed', 'validated', 'crossing'";

impl AuditRecord {
    /// What became of the call or the task, in words, here or on the laptop that reported it. `None` for a record that
    /// tells of nothing amiss.
    pub fn stop(&self) -> Option<&str> {
        let detail = &self.detail;
        // At the end of a hooked turn there is no call for a person to approve.
        let is_hold =
            detail["verdict"] == "hold" && (detail["tool"].is_string() || detail["event"].is_null());
        Some(match self.action.as_str() {
            "observed" if is_hold => "would have been held for a person",
            "observed" => "would have been denied",
            "refused" if is_hold => "held for a person",
            "refused" => "denied",
            "aborting" if detail["verdict"] == "abort" => "the task was stopped",
            "repaired" => "the task was repaired",
            "unmended" => "the turn ended with the policy broken",
            "unjudged" => "it ran without having passed",
            "missed" => "taken to be secret",
            REPORTED => text(&detail["outcome"]),
            _ => return None,
        })
    }

    /// Each invariant that it tells of, with what happened: `held`, `approved`, `denied`, `stopped`, `observed` or `warned`.
    #[cfg(feature = "serve")]
    pub(crate) fn invariant_events(&self) -> std::collections::BTreeSet<(&str, &'static str)> {
        let names = |list: &str, event| {
            self.detail[list].as_array().into_iter().flatten().map(move |name| (text(name), event))
        };
        let verdict = if self.action == "repaired" { &self.detail["original"] } else { &self.detail };
        let found = verdict["violations"].as_array().into_iter().flatten();
        let of_verdict = found.filter_map(|found| {
            let event = match (self.action.as_str(), text(&found["severity"])) {
                ("validated" | "crossing", "warn") => "warned",
                ("observed", "hold" | "abort") => "observed",
                ("refused" | "aborting" | "repaired" | "unmended", "abort") => "stopped",
                _ => return None,
            };
            Some((text(&found["invariant"]), event))
        });
        match self.action.as_str() {
            "asked" => names("invariants", "held").collect(),
            "approved" => names("invariants", "approved").collect(),
            "denied" => names("invariants", "denied").collect(),
            _ => of_verdict.collect(),
        }
    }

    /// The violations that it records, less the warnings. For a repair, they are those of the task as it was.
    pub(crate) fn violations(&self) -> impl Iterator<Item = &Json> {
        let verdict = if self.action == "repaired" { &self.detail["original"] } else { &self.detail };
        verdict["violations"].as_array().into_iter().flatten().filter(|found| found["severity"] != "warn")
    }

    /// The name and the message of each rule that it says was broken. Warnings are left out, and a laptop reports no
    /// messages.
    pub fn broken_rules(&self) -> Vec<(&str, &str)> {
        let (action, detail) = (self.action.as_str(), &self.detail);
        if action == REPORTED {
            return detail["rules"].as_array().into_iter().flatten().map(|rule| (text(rule), "")).collect();
        }
        let mut rules = Vec::from_iter(
            self.violations().map(|found| (text(&found["invariant"]), text(&found["message"]))),
        );
        // Earlier releases recorded the guard's objection only as the reason.
        if matches!(action, "refused" | "observed") && rules.iter().all(|(rule, _)| *rule != GUARD) {
            rules.extend(detail["reason"].as_str().map(|reason| (GUARD, reason)));
        }
        rules
    }
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

impl Journal {
    /// Its readable records that can name a broken rule, or that tell of a call which was made at once.
    pub(crate) fn verdicts(&self, id: &TransactionId) -> Result<Vec<AuditRecord>> {
        let clauses =
            format!("WHERE txn = ? AND action IN ({STOPS}, 'crossing', 'unjudged') ORDER BY sequence");
        Ok(self.select_audit(&clauses, params![id])?.iter().filter_map(|stored| stored.record()).collect())
    }

    /// The readable records from `since` on that can name a broken rule, or that hold a person's answer.
    #[cfg(feature = "serve")]
    pub(crate) fn stops_and_answers(&self, since: std::time::SystemTime) -> Result<Vec<AuditRecord>> {
        let since = jiff::Timestamp::try_from(since).unwrap_or_default().strftime("%FT%T").to_string();
        let clauses = format!(
            "WHERE action IN ({STOPS}, '{REPORTED}', 'approved', 'denied', 'withdrawn') AND time >= ? ORDER BY sequence"
        );
        Ok(self.select_audit(&clauses, params![since])?.iter().filter_map(|stored| stored.record()).collect())
    }
}

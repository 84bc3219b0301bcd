//! The summaries of stops that laptops send to a service.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::listings::{Page, page};
use super::params;
use super::verdicts::REPORTED;
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::{AuditRecord, Store};

/// Of each text in a summary.
const MOST_CHARACTERS: usize = 200;
const MOST_RULES: usize = 32;

/// What a laptop says of one stop. It has only names, and nothing from a call's arguments or a result.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub(crate) struct StopSummary {
    /// The hash of its record in the laptop's audit log. A summary is counted once, however often it is sent.
    id: String,
    /// By the laptop's clock, in RFC 3339.
    time: String,
    user: String,
    host: String,
    /// With `event`, what `tidegate allow` takes on that laptop.
    transaction: Option<String>,
    event: Option<u32>,
    tool: Option<String>,
    /// What became of it, in words.
    outcome: String,
    /// The names of the rules that it broke.
    rules: Vec<String>,
}

impl StopSummary {
    /// `None` for a record that tells of no stop here.
    pub(crate) fn of(record: &AuditRecord, user: &str, host: &str) -> Option<Self> {
        Some(Self::clipped(Self {
            outcome: record.stop().filter(|_| record.action != REPORTED)?.to_owned(),
            id: record.hash.clone(),
            time: format!("{:.0}", jiff::Timestamp::try_from(record.time).unwrap_or_default()),
            user: user.to_owned(),
            host: host.to_owned(),
            transaction: record.transaction.as_ref().map(|id| format!("{id:.8}")),
            event: record.detail["event"].as_u64().and_then(|event| event.try_into().ok()),
            tool: record.detail["tool"].as_str().map(str::to_owned),
            rules: record.broken_rules().into_iter().map(|(rule, _)| rule.to_owned()).collect(),
        }))
    }

    /// What is too long is cut rather than refused, or it would keep the laptop's later summaries waiting for ever.
    fn clipped(mut self) -> Self {
        self.rules.truncate(MOST_RULES);
        let Self { id, time, user, host, transaction, event: _, tool, outcome, rules } = &mut self;
        for text in [id, time, user, host, outcome].into_iter().chain(transaction).chain(tool).chain(rules) {
            *text = text.chars().take(MOST_CHARACTERS).collect();
        }
        self
    }
}

impl Store {
    /// Records those of the summaries that are new, as sent with a token of this name. Says how many were.
    pub(crate) fn add_reported(&self, summaries: Vec<StopSummary>, sender: &str) -> Result<usize> {
        let journal = self.journal()?;
        journal.atomically(|| {
            journal.lock("reported stops", "")?;
            let mut added = 0;
            for summary in summaries {
                let insert = "INSERT INTO reported_stops VALUES (?) ON CONFLICT DO NOTHING";
                if journal.run(insert, params![digest(summary.id.as_bytes())])? == 1 {
                    let mut detail = json!(summary.clipped());
                    detail["sender"] = sender.into();
                    journal.note(None, REPORTED, &detail)?;
                    added += 1;
                }
            }
            Ok(added)
        })
    }

    /// The summaries that laptops have sent, in the order of their arrival, each with its `sender`.
    pub(crate) fn reported(&self, after: Option<i64>, most: u16) -> Result<Page<Json>> {
        let clauses = "WHERE sequence > ?1 AND action = ?3 ORDER BY sequence LIMIT ?2";
        let values = params![after.unwrap_or(0), i64::from(most) + 1, REPORTED];
        let found = self.journal()?.select_audit(clauses, values)?;
        Ok(page(found.iter().filter_map(|own| Some((own.sequence, own.record()?.detail))).collect(), most))
    }

    /// Up to so many of the readable records that follow the one with this sequence and hash. If the log has no such
    /// record, as after it was started afresh, they are its first. A store that hosts share gives none, since its
    /// records are not one laptop's.
    #[cfg(feature = "cli")]
    pub(crate) fn records_after(
        &self,
        (sequence, hash): &(u64, String),
        most: u16,
    ) -> Result<Vec<AuditRecord>> {
        let (journal, sequence) = (self.journal()?, i64::try_from(*sequence).unwrap_or(0));
        if journal.source.host.is_some() {
            return Ok(Vec::new());
        }
        let known = journal.select_audit("WHERE sequence = ? AND hash = ?", params![sequence, hash])?;
        let values = params![if known.is_empty() { 0 } else { sequence }, i64::from(most)];
        let found = journal.select_audit("WHERE sequence > ? ORDER BY sequence LIMIT ?", values)?;
        Ok(found.iter().filter_map(|own| own.record()).collect())
    }
}

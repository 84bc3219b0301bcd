//! The candidate: a policy that is observed beside the one in force, and stops nothing.
//!
//! The service's tasks are judged by it afterwards, by following the audit log. So it can neither slow nor fail a request.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::listings::page;
use super::params;
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{RequestError, RuntimeError, State, Store, TaskOutcome, TransactionId};
use crate::{Options, Outcome, Policy, Trace};

/// The settings that hold its digest, and the last audit record that has been read for it.
const DIGEST: &str = "candidate policy";
const COMPARED: &str = "candidate policy has read";
const MOST_AT_ONCE: u16 = 100;

/// How the candidate's verdict on a task differs from that of the policy which the task began with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Difference {
    Same,
    Stricter,
    Looser,
    /// The outcome is the same, for other rules.
    OtherRules,
}

/// A policy's verdict on a task as its agent proposed it, with no approvals.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct BriefVerdict {
    /// `commit`, `hold` or `abort`.
    pub verdict: String,
    /// Those that hold or stop it.
    pub rules: BTreeSet<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Comparison {
    #[schema(value_type = String)]
    pub transaction: TransactionId,
    pub difference: Difference,
    pub in_force: BriefVerdict,
    pub candidate: BriefVerdict,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CandidateReport {
    pub digest: String,
    /// How many tasks have each difference: `same`, `stricter`, `looser` or `other_rules`.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub counts: BTreeMap<Difference, u64>,
    /// The tasks on which they differ, newest first.
    pub differences: Vec<Comparison>,
    /// If there may be more, what to give as `after`.
    pub next: Option<i64>,
}

impl Store {
    /// Observes the policy from now on, in the place of any other, or with `None` observes none. Gives its digest.
    pub(crate) fn set_candidate(&self, policy: Option<&Policy>, person: &str) -> Result<Option<String>> {
        self.atomically(|store| {
            let journal = store.journal()?;
            journal.lock(DIGEST, "")?;
            let digest = policy.map(|policy| journal.put_policy(policy)).transpose()?;
            if journal.setting(DIGEST)? != digest {
                journal.write("DELETE FROM comparisons", &[])?;
                journal.write("DELETE FROM settings WHERE name IN (?, ?)", params![DIGEST, COMPARED])?;
                if let Some(digest) = &digest {
                    let values = params![DIGEST, digest, COMPARED, store.last_sequence()?.to_string()];
                    journal.write("INSERT INTO settings VALUES (?, ?), (?, ?)", values)?;
                }
                journal.note(None, "observing", &json!({ "policy": digest, "person": person }))?;
            }
            Ok(digest)
        })
    }

    /// Judges by the candidate the next few tasks that have been held or have ended. Says whether there may be more.
    pub(crate) fn compare_with_candidate(&self) -> Result<bool> {
        let journal = self.journal()?;
        let store = self.pinned_to(journal.clone());
        let Some(digest) = journal.setting(DIGEST)? else { return Ok(false) };
        let start = journal.setting(COMPARED)?.and_then(|place| place.parse().ok()).unwrap_or(i64::MAX);
        let (records, end) = store.follow_log(start, "'held', 'committed', 'aborted'", MOST_AT_ONCE)?;
        if end <= start {
            return Ok(false);
        }
        let (candidate, mut found) = (journal.policy_named(&digest, "the candidate policy")?, Vec::new());
        for id in BTreeSet::from_iter(records.iter().filter_map(|record| record.transaction.as_ref())) {
            match store.compare(id, &candidate) {
                Ok(comparison) => found.extend(comparison),
                Err(RuntimeError::UnknownTransaction(_)) => {}
                // One damaged trace must not keep the rest waiting. If it is the store that fails, so does the write below.
                Err(error) => {
                    tracing::warn!(transaction = %id, %error, "the candidate policy could not judge a task")
                }
            }
        }
        journal.atomically(|| {
            journal.lock(DIGEST, "")?;
            let values = params![end.to_string(), COMPARED, start.to_string()];
            let is_current = journal.setting(DIGEST)? == Some(digest)
                && journal.run("UPDATE settings SET value = ? WHERE name = ? AND value = ?", values)? == 1;
            for Comparison { transaction, difference, in_force, candidate } in found.iter().filter(|_| is_current) {
                journal.write(
                    "INSERT INTO comparisons SELECT id, ?, ?, ? FROM transactions WHERE id = ? ON CONFLICT DO NOTHING",
                    params![word(difference), json!(in_force).to_string(), json!(candidate).to_string(), transaction],
                )?;
            }
            Ok(records.len() == usize::from(MOST_AT_ONCE))
        })
    }

    /// `None` for a task that the policy in force does not govern, or that was given up before it had a verdict.
    fn compare(&self, id: &TransactionId, candidate: &Policy) -> Result<Option<Comparison>> {
        let journal = self.journal()?;
        let entry = journal.entry(id)?;
        let is_unjudged = || {
            let was_sealed =
                journal.records(id)?.iter().any(|own| own.action == State::Validating.to_string());
            Ok::<_, RuntimeError>(!was_sealed && self.history(id)?.outcome == TaskOutcome::Aborted)
        };
        if !entry.is_clients() || entry.state == State::Aborted && is_unjudged()? {
            return Ok(None);
        }
        let mut trace = self.export(id)?;
        trace.events.iter_mut().filter(|event| !event.is_past).for_each(|event| event.approved.clear());
        let options = Options { explain: false, ..entry.options() };
        let [(old, in_force), (new, candidate)] =
            [judge(&journal.policy(&entry)?, &trace, &options), judge(candidate, &trace, &options)];
        let difference = match (old, new) {
            _ if old == new && in_force.rules == candidate.rules => Difference::Same,
            _ if old == new => Difference::OtherRules,
            (Outcome::Commit, _) | (_, Outcome::Abort) => Difference::Stricter,
            _ => Difference::Looser,
        };
        Ok(Some(Comparison { transaction: id.clone(), difference, in_force, candidate }))
    }

    /// The counts are of all tasks, and the list only of those in `scope`.
    pub(crate) fn candidate_report(
        &self,
        scope: Option<&[String]>,
        after: Option<i64>,
        most: u16,
    ) -> Result<CandidateReport> {
        let journal = self.journal()?;
        let digest = journal.setting(DIGEST)?.ok_or(RequestError::NoCandidate)?;
        let query = "SELECT sequence, txn, difference, in_force, candidate FROM comparisons JOIN transactions ON id = txn
            WHERE difference IN ('stricter', 'looser', 'other_rules') AND sequence < ? ORDER BY sequence DESC LIMIT ?";
        let found = journal.rows(query, params![after.unwrap_or(i64::MAX), i64::from(most) + 1], |row| {
            let (transaction, difference) = (row.get(1)?, row.word(2)?);
            Ok((
                row.get(0)?,
                Comparison { transaction, difference, in_force: row.json(3)?, candidate: row.json(4)? },
            ))
        })?;
        let (all, next) = page(found, most);
        let mut differences = Vec::new();
        for comparison in all {
            differences.extend(self.is_visible(&comparison.transaction, scope)?.then_some(comparison));
        }
        Ok(CandidateReport { digest, counts: self.count_comparisons()?, differences, next })
    }

    pub(crate) fn count_comparisons(&self) -> Result<BTreeMap<Difference, u64>> {
        use Difference::{Looser, OtherRules, Same, Stricter};
        let query = "SELECT difference, count(*) FROM comparisons GROUP BY difference";
        let counts = self.journal()?.rows(query, &[], |row| Ok((row.word(0)?, row.get(1)?)))?;
        Ok([Same, Stricter, Looser, OtherRules]
            .map(|difference| (difference, 0))
            .into_iter()
            .chain(counts)
            .collect())
    }
}

/// A check that gives no verdict counts as a stop, as it would in force.
fn judge(policy: &Policy, trace: &Trace, options: &Options) -> (Outcome, BriefVerdict) {
    let (outcome, rules) = policy.check(trace, options).map_or((Outcome::Abort, Vec::new()), |verdict| {
        (verdict.outcome(), crate::runtime::record::stopping(&verdict))
    });
    (outcome, BriefVerdict { verdict: outcome.to_string(), rules: rules.into_iter().collect() })
}

//! How often each rule stops work, and how often people overrule it, by the audit log.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value as Json;

use super::Store;
use crate::runtime::error::Result;
use crate::runtime::journal::verdicts::REPORTED;
use crate::runtime::{RuntimeError, TransactionId};
use crate::{Policy, Trace};

/// How many actions broke one rule. A request that was repeated before it had an answer counts once.
#[derive(Default, Serialize, utoipa::ToSchema)]
pub(crate) struct RuleCount {
    pub rule: String,
    /// All that broke it, those that laptops reported included.
    pub stops: usize,
    /// Those that went on, since the policy was only observed.
    pub observed: usize,
    /// Those that were put to a person.
    pub asked: usize,
    /// Those that a person approved, and so overruled it.
    pub approved: usize,
    pub denied: usize,
    /// The approved and the denied, oldest first.
    #[serde(skip)]
    answered: Vec<Request>,
}

/// A request for approval.
#[derive(Clone)]
struct Request {
    txn: TransactionId,
    event: usize,
    rules: Vec<String>,
    is_approved: Option<bool>,
}

/// What a policy can be taught from: the actions that people approved, and those that they denied. Each is a trace that
/// ends with the action, and has a name.
pub(crate) struct Examples {
    pub policy: Policy,
    pub approved: Vec<(String, Trace)>,
    pub denied: Vec<(String, Trace)>,
}

impl Store {
    /// Each rule that has been broken since then in the tasks of `scope`, the most often broken first.
    pub(crate) fn rule_counts(&self, since: SystemTime, scope: Option<&[String]>) -> Result<Vec<RuleCount>> {
        let records = self.within_scope(self.journal()?.stops_and_answers(since)?, scope)?;
        let own = BTreeSet::from_iter(records.iter().map(|record| record.hash.as_str()));
        let (mut requests, mut places) = (Vec::<Request>::new(), BTreeMap::new());
        // By its transaction and its digest, the place of the last request about a call.
        let (mut last, mut stops) = (BTreeMap::<_, usize>::new(), Vec::new());
        for record in &records {
            let (detail, event) = (&record.detail, record.detail["event"].as_u64());
            let key = (record.transaction.as_ref(), event);
            match (record.action.as_str(), key) {
                ("asked", (Some(txn), Some(event))) if !places.contains_key(&key) => {
                    let rules =
                        detail["invariants"].as_array().into_iter().flatten().filter_map(Json::as_str);
                    let rules = rules.map(str::to_owned).collect();
                    let same = (txn, detail["digest"].as_str());
                    // Only a refused call is asked about again. Two staged effects that are alike are two.
                    let was_refused = stops.last().is_some_and(|(own, _)| *own == key);
                    let open =
                        last.get(&same).filter(|own| was_refused && requests[**own].is_approved.is_none());
                    let place = open.copied().unwrap_or_else(|| {
                        requests.push(Request {
                            txn: txn.clone(),
                            event: event as usize,
                            rules,
                            is_approved: None,
                        });
                        requests.len() - 1
                    });
                    places.insert(key, place);
                    last.insert(same, place);
                }
                (answer @ ("approved" | "denied" | "withdrawn"), _) => {
                    let is_approved = (answer != "withdrawn").then_some(answer == "approved");
                    places.get(&key).into_iter().for_each(|place| requests[*place].is_approved = is_approved);
                }
                // A laptop that shares its store with the service has each stop there already.
                (REPORTED, _) if detail["id"].as_str().is_some_and(|hash| own.contains(hash)) => {}
                _ => stops.extend(record.stop().map(|_| (key, record))),
            }
        }

        let mut counts = BTreeMap::<&str, RuleCount>::new();
        let mut asked = BTreeSet::new();
        for request in &requests {
            for rule in &request.rules {
                let count = counts.entry(rule).or_default();
                (count.stops, count.asked) = (count.stops + 1, count.asked + 1);
                count.approved += usize::from(request.is_approved == Some(true));
                count.denied += usize::from(request.is_approved == Some(false));
                count.answered.extend(request.is_approved.map(|_| request.clone()));
                asked.insert((&request.txn, rule.as_str()));
            }
        }
        for ((txn, event), record) in stops.into_iter().filter(|(key, _)| !places.contains_key(key)) {
            for rule in BTreeSet::from_iter(record.broken_rules().into_iter().map(|(rule, _)| rule)) {
                // The verdict on a whole task repeats what it was held for.
                if event.is_some() || txn.is_none_or(|txn| !asked.contains(&(txn, rule))) {
                    let count = counts.entry(rule).or_default();
                    count.stops += 1;
                    count.observed +=
                        usize::from(record.stop().is_some_and(|words| words.starts_with("would")));
                }
            }
        }
        let named = counts.into_iter().map(|(rule, count)| RuleCount { rule: rule.to_owned(), ..count });
        let mut counts = Vec::from_iter(named);
        counts.sort_by_key(|count| std::cmp::Reverse(count.stops));
        Ok(counts)
    }

    /// Up to `most` of the latest of each kind, from the transactions that began with the same policy as the last one that
    /// was approved. The policy is that one as it is now. `None` if no approved action is still in the journal.
    pub(crate) fn examples(&self, count: &RuleCount, most: usize) -> Result<Option<Examples>> {
        let (journal, mut kept) = (self.journal()?, Vec::new());
        for request in count.answered.iter().rev() {
            match journal.entry(&request.txn) {
                Err(RuntimeError::UnknownTransaction(_)) => {}
                entry => kept.push((request, entry?)),
            }
        }
        let Some((_, latest)) = kept.iter().find(|(request, _)| request.is_approved == Some(true)) else {
            return Ok(None);
        };
        let traces = |is_approved: bool| {
            let alike = kept
                .iter()
                .filter(|(own, entry)| own.is_approved == Some(is_approved) && entry.policy == latest.policy);
            let mut traces = Vec::new();
            for (Request { txn, event, .. }, _) in alike.take(most) {
                traces.extend(
                    self.trace(txn)?.ending_at(*event).map(|trace| (format!("{txn:.8} #{event}"), trace)),
                );
            }
            Ok::<_, RuntimeError>(traces)
        };
        let policy = journal.policy(latest)?;
        let policy = journal.newer_policy(latest, &policy)?.unwrap_or(policy);
        Ok(Some(Examples { policy, approved: traces(true)?, denied: traces(false)? }))
    }
}

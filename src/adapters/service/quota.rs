//! How much of the store each agent may take up. One that is over can still finish, commit and abort what it has begun.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::runtime::{RuntimeError, Store};

/// What a transaction's own row is taken to fill, so that empty ones count too.
const BYTES_OF_A_TRANSACTION: u64 = 1000;
/// An agent's traces are measured again after this long, or after a second if it seems to be over its quota.
const LONGEST_ESTIMATE: Duration = Duration::from_secs(60);

/// A limit that each agent has to itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Quota {
    /// For an agent that has none of its own. `None` is no limit.
    pub each: Option<u64>,
    /// By the name of the agent's token.
    pub by_agent: BTreeMap<String, u64>,
}

impl Quota {
    fn of(&self, agent: &str) -> Option<u64> {
        self.by_agent.get(agent).copied().or(self.each)
    }
}

/// What a request adds to the store.
#[derive(Clone, Copy)]
pub(super) enum Addition {
    Transaction,
    /// Events, of about that many bytes.
    Events(usize),
    /// A call's result. It is never refused: the call has been made, and its task could not commit without it.
    Result(usize),
}

/// Holds the agents to their quotas.
pub(super) struct Usage {
    max_unsettled: Quota,
    max_stored: Quota,
    /// By agent, when its traces were last measured, and their bytes with what this instance has taken in since.
    stored: Mutex<HashMap<String, (Instant, u64)>>,
}

impl Usage {
    pub(super) fn new(max_unsettled: Quota, max_stored: Quota) -> Self {
        Self { max_unsettled, max_stored, stored: Mutex::default() }
    }

    /// Counts the addition, or else gives the reason why the agent has no room for it.
    pub(super) fn add(
        &self,
        store: &Store,
        agent: &str,
        addition: Addition,
    ) -> Result<Option<String>, RuntimeError> {
        if let (Addition::Transaction, Some(most)) = (addition, self.max_unsettled.of(agent))
            && store.count_unsettled_of(agent)? >= most
        {
            return Ok(Some(format!(
                "{agent} may have {most} transactions that are open, held or under way. Commit or abort one first"
            )));
        }
        let Some(most) = self.max_stored.of(agent) else { return Ok(None) };
        let bytes = match addition {
            Addition::Transaction => BYTES_OF_A_TRANSACTION,
            Addition::Events(bytes) | Addition::Result(bytes) => bytes as u64,
        };
        let stored = || self.stored.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = |(measured, used): &(Instant, u64)| {
            measured.elapsed() < if used + bytes > most { Duration::from_secs(1) } else { LONGEST_ESTIMATE }
        };
        if !stored().get(agent).is_some_and(is_current) {
            let measured = (Instant::now(), store.bytes_stored_by(agent, BYTES_OF_A_TRANSACTION)?);
            stored().insert(agent.to_owned(), measured);
        }
        let fits = |used: u64| used + bytes <= most || matches!(addition, Addition::Result(_));
        if let Some((_, used)) = stored().get_mut(agent).filter(|(_, used)| fits(*used)) {
            *used += bytes;
            return Ok(None);
        }
        Ok(Some(format!(
            "{agent} may store {most} bytes of traces, and this would be more. Room comes back when its finished \
             transactions are pruned"
        )))
    }
}

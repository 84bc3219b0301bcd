//! What a person is shown of the calls that the hooks refused.

use std::time::SystemTime;

use super::calls::{GUARD, SWEEPS};
use super::ledger::is_hooked;
use super::standing::Standing;
use crate::facts::Facts;
use crate::ground::Outlook;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::Approval;
use crate::runtime::journal::transactions::Entry;
use crate::trace::{Body, Call, Event, EventId, Status};
use crate::{Options, Verdict, Violation};

/// Why each of those calls was held. They were refused, so the verdict on the whole trace says nothing of them.
/// `None` if none waits, or the hooks did not keep the transaction.
pub(in crate::runtime) fn verdict_on_holds<'a>(
    entry: &Entry,
    trace: &Facts,
    waiting: impl Iterator<Item = &'a Approval>,
) -> Result<Option<Verdict>> {
    if !is_hooked(entry) {
        return Ok(None);
    }
    let options = Options { budget: entry.budget, now: Some(SystemTime::now()), ..Options::default() };
    let (mut standing, mut violations) = (Standing::new(&trace.policy, &options), Vec::new());
    for Approval { event: id, invariants, .. } in waiting {
        let Some(Event { body: Body::Call(call), .. }) = trace.events.get(id.0) else { continue };
        let body = Body::Call(Call { status: Status::Made, ..call.clone() });
        let gate = standing.on(&trace.events[..id.0], *id);
        gate.push(Event { body, is_past: false, ..trace.events[id.0].clone() });
        violations.extend_from_slice(gate.verdict_on_present(Outlook::Surely)?.only(invariants).violations());
        gate.facts.refuse(*id);
        if invariants.iter().any(|name| name == GUARD) {
            violations.push(Violation::built_in(
                GUARD,
                format!("As far as the text of {id} shows, {SWEEPS}."),
                *id,
            ));
        }
    }
    Ok((!violations.is_empty()).then(|| Verdict::new(violations)))
}

/// The calls that the guard refused. `None` if the hooks did not keep the transaction.
pub(in crate::runtime) fn guarded_calls(journal: &Journal, entry: &Entry) -> Result<Option<Vec<EventId>>> {
    if !is_hooked(entry) {
        return Ok(None);
    }
    let records = journal.audit(Some(&entry.id))?.into_iter().filter_map(|stored| stored.record());
    let guarded = records.filter(|record| record.action == "refused" && record.detail["reason"].is_string());
    let place = |number: u64| usize::try_from(number).ok()?.checked_sub(1).map(EventId);
    Ok(Some(guarded.filter_map(|record| place(record.detail["event"].as_u64()?)).collect()))
}

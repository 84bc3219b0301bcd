//! Tells a person how a commit ended, and has the words for ids and counts that the other commands share.

use std::io::Write;

use tidegate::{Http, Outcome, RuntimeError, Settled, Store, TransactionId, Unsent};

use super::{Failure, Status};

/// Enough of an id to name it.
pub(super) fn short(id: &TransactionId) -> String {
    format!("{id:.8}")
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(super) fn numbers(events: &[usize]) -> String {
    Vec::from_iter(events.iter().map(|event| format!("#{event}"))).join(", ")
}

pub(super) fn commit(store: &Store, id: &TransactionId, out: &mut impl Write) -> Result<Status, Failure> {
    let settled = store.commit(id, Http::new(&store.policy(id)?));
    let is_proxied = |name: String| name.starts_with(tidegate::mcp::CONVERSATION_PREFIX);
    if let Err(RuntimeError::Unfinished { reason, .. }) = &settled
        && store.review(id)?.summary.conversation.is_some_and(is_proxied)
    {
        let id = short(id);
        writeln!(
            out,
            "{id}: not finished: {reason}.\nIts MCP proxy goes on when the agent calls tidegate_commit. If that proxy has \
             gone, run `tidegate mcp --commit {id}` with the same servers."
        )?;
        return Ok(Status::Stopped);
    }
    report(id, settled, out)
}

/// Says how a commit ended. One that was refused is a stop, not an error.
pub(super) fn report(
    id: &TransactionId,
    settled: Result<Settled, RuntimeError>,
    out: &mut impl Write,
) -> Result<Status, Failure> {
    let id = short(id);
    match settled {
        Ok(Settled::Committed(commit)) => {
            let sent = Some(commit.released.len())
                .filter(|sent| *sent > 0)
                .map(|sent| format!(", {} sent", count(sent, "effect")));
            writeln!(
                out,
                "{id}: committed, {} changed{}",
                count(commit.changed.len(), "path"),
                sent.unwrap_or_default()
            )?;
            for (verb, events) in [("dropped", &commit.dropped), ("withheld", &commit.withheld)] {
                if !events.is_empty() {
                    writeln!(out, "A repair {verb} {}.", numbers(events))?;
                }
            }
            for Unsent { event, tool, rejection, .. } in &commit.unsent {
                let why =
                    rejection.as_ref().map(|said| format!(": it was rejected ({said})")).unwrap_or_default();
                writeln!(
                    out,
                    "{}",
                    tidegate::escape::shown(&format!("#{event} {tool} was not carried out{why}."))
                )?;
            }
            commit.verdict.violations().iter().try_for_each(|warning| writeln!(out, "\n{warning}"))?;
            let is_rejected = commit.unsent.iter().any(|unsent| unsent.rejection.is_some());
            return Ok(if is_rejected { Status::Stopped } else { Status::Passed });
        }
        Ok(Settled::Held(verdict)) if verdict.outcome() == Outcome::Abort => writeln!(
            out,
            "{id}: {verdict}\n\nNothing has changed yet. Look with `tidegate txn show {id}`, then `tidegate txn commit {id} --repair` or `tidegate txn abort {id}`."
        )?,
        Ok(Settled::Held(verdict)) => writeln!(
            out,
            "{id}: {verdict}\n\nNothing has changed yet. Look with `tidegate txn show {id}`, then `tidegate approve {id}` or `tidegate deny {id}`."
        )?,
        Ok(Settled::Stopped(verdict)) => writeln!(out, "{id}: {verdict}\n\nThe workspace is as it was.")?,
        Err(RuntimeError::Unfinished { reason, .. }) => writeln!(
            out,
            "{id}: not finished: {reason}.\nSee `tidegate txn show {id}`; `tidegate recover` goes on."
        )?,
        Err(RuntimeError::Postponed { reason, .. }) => writeln!(
            out,
            "{id}: not committed: {reason}\nIts changes are still staged. `tidegate txn commit {id}` tries again."
        )?,
        Err(RuntimeError::Elsewhere { host, .. }) => writeln!(
            out,
            "{id}: not committed: its files are on another host, {}.\nRun `tidegate txn commit {id}` there.",
            tidegate::escape::shown(&host)
        )?,
        Err(RuntimeError::Aborted(reason)) => writeln!(out, "{id}: aborted: {reason}")?,
        Err(refusal @ (RuntimeError::Stale(_) | RuntimeError::StaleRows(_) | RuntimeError::Expired)) => {
            writeln!(out, "{id}: aborted: {refusal}\n`tidegate txn diff {id}` shows what it had staged.")?
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Status::Stopped)
}

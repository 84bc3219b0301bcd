//! `tidegate approve` and `tidegate deny`

use std::io::Write;
use std::time::Duration;

use tidegate::{State, Store, TransactionId};

use super::outcome::{self, short};
use super::{Failure, Status, answers, duration, store, txn};

#[derive(clap::Args)]
pub(super) struct Approval {
    /// The transaction, or the start of its id
    id: String,
    /// The actions, by the numbers that `txn show` gives [default: all that a held transaction waits for]
    #[arg(value_name = "NUMBER")]
    events: Vec<usize>,
    /// How long the approval can be used for
    #[arg(long = "for", value_name = "TIME", value_parser = duration, default_value = "1h")]
    lifetime: Duration,
    /// Approve only this call of a coding agent, and do not remember the answer for others like it
    #[arg(long)]
    once: bool,
    /// Leave the commit to `txn commit`, or to the host
    #[arg(long)]
    no_commit: bool,
}

#[derive(clap::Args)]
pub(super) struct Denial {
    /// The transaction, or the start of its id
    id: String,
    /// The effects to drop, by the numbers that `txn show` gives [default: abort the whole transaction]
    #[arg(value_name = "NUMBER")]
    events: Vec<usize>,
    /// Leave the commit of the rest to `txn commit`, or to the host
    #[arg(long)]
    no_commit: bool,
}

pub(super) fn approve(arguments: &Approval, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    let id = store.find(&arguments.id)?;
    let review = store.review(&id)?;
    let (state, awaiting) = (review.summary.state, &review.summary.awaiting);
    // An agent that is still at work could ask for more between the person's look and their answer.
    if arguments.events.is_empty() && state != State::Held {
        let problem = match awaiting.is_empty() {
            true => "and waits for no approval".to_owned(),
            false => format!("so name what you approve, by its number in `tidegate txn show {}`", short(&id)),
        };
        return Err(Failure::Input(format!("transaction {} is {state}, {problem}", short(&id))));
    }
    for event in if arguments.events.is_empty() { awaiting } else { &arguments.events } {
        match std::env::var(store::APPROVER_TOKEN).ok().filter(|secret| !secret.is_empty()) {
            Some(secret) => store.approve_with_token(&id, *event, &secret, arguments.lifetime)?,
            None => store.approve(&id, *event, &store::person(), arguments.lifetime)?,
        }
        let action = review.actions.iter().find(|action| action.event == *event);
        writeln!(out, "Approved {}", action.map(txn::heading).unwrap_or_default())?;
        if action.is_some_and(|action| !action.approvers.is_empty()) {
            let now = store.review(&id)?.actions.into_iter().filter(|action| action.event == *event);
            now.flat_map(|action| action.approvers).try_for_each(|quorum| writeln!(out, "  {quorum}"))?;
        } else if !arguments.once {
            for answer in store.remember(&id, *event, &store::person())? {
                writeln!(out, "From now on this also allows {}", answers::describe(&answer))?;
            }
        }
    }
    go_on(&store, &id, arguments.no_commit, out)
}

pub(super) fn deny(arguments: &Denial, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    if arguments.events.is_empty() {
        let reason = format!("{} denied it", store::person());
        return txn::abort(&store, &arguments.id, &reason, out).map(|()| Status::Passed);
    }
    let (id, mut events) = (store.find(&arguments.id)?, arguments.events.clone());
    // The later may depend on the earlier.
    events.sort_by_key(|event| std::cmp::Reverse(*event));
    events.dedup();
    for event in events {
        store.deny(&id, event, &store::person())?;
        writeln!(out, "Denied #{event}")?;
    }
    go_on(&store, &id, arguments.no_commit, out)
}

/// Commits a held transaction once every action has had its answer.
fn go_on(
    store: &Store,
    id: &TransactionId,
    no_commit: bool,
    out: &mut impl Write,
) -> Result<Status, Failure> {
    let summary = store.summary(id)?;
    if summary.state == State::Held && summary.awaiting.is_empty() && !no_commit {
        return outcome::commit(store, id, out);
    }
    if !summary.awaiting.is_empty() {
        writeln!(out, "{}: still waits for an answer on {}", short(id), outcome::numbers(&summary.awaiting))?;
    }
    Ok(Status::Passed)
}

//! Where a task stands and what is next, in words.

use std::collections::BTreeMap;

use super::text::{counted, numbers};
use crate::runtime::{Action, AuditRecord, Delivery, Fate, Review, State, Summary, TaskOutcome};
use crate::{Commits, Outcome, Policy};

pub(super) struct Status {
    pub heading: String,
    pub detail: String,
    /// What went ahead unchecked, if the heading is about something else.
    pub alarm: Option<String>,
    /// Nothing waits for a person, and asking the service again can take it further.
    pub may_go_on: bool,
    pub may_abort: bool,
}

impl Status {
    pub(super) fn of(review: &Review, audit: &[AuditRecord], policy: &Policy, can_read_files: bool) -> Self {
        let (Summary { id, state, awaiting, doubtful, owner, mode, .. }, all) =
            (&review.summary, review.all_actions());
        let those =
            |wanted: fn(&Action) -> bool| numbers(all.iter().filter(|own| wanted(own)).map(|own| own.event));
        let waiting = || {
            let verb = if awaiting.len() == 1 { "waits" } else { "wait" };
            format!("{} {verb} for a decision.", counted(awaiting.len(), "action"))
        };
        let needs_repair = *state == State::Held && review.verdict.outcome() == Outcome::Abort;
        let is_cancelled = *state == State::Open && audit.iter().any(|record| record.action == "cancelled");
        let told = |heading: &str| (heading.to_owned(), fates(review, &all));
        let unchecked =
            format!("{} went ahead without passing the policy.", those(|own| own.fate.is_unchecked()));
        let (heading, detail): (String, String) = match review.outcome {
            _ if is_cancelled => (
                "It is being aborted.".into(),
                "Its program is still running, but can send and commit nothing more.".into(),
            ),
            TaskOutcome::InDoubt => (
                format!("Nobody knows what became of {}.", numbers(doubtful.iter().copied())),
                "Ask the receiver, and give its answer below.".into(),
            ),
            TaskOutcome::Stuck if all.iter().any(|own| own.fate == Fate::NotUndone) => (
                format!("The undoing of {} failed.", those(|own| own.detail.is_stuck)),
                "So that effect still stands. Try again or give up, below.".into(),
            ),
            TaskOutcome::Stuck => (
                format!("{} failed, and has not happened.", those(|own| own.detail.is_stuck)),
                "The task is past its point of no return. Send it again or give it up, below.".into(),
            ),
            TaskOutcome::Held if *state != State::Held => (
                waiting(),
                "The agent was refused. Once a call is approved, it may make exactly that call again, once."
                    .into(),
            ),
            TaskOutcome::Held if !can_read_files => (
                "It cannot be approved from here.".into(),
                format!(
                    "Its staged files cannot be read. On the host that has them, run `tidegate txn diff {id:.8}` and \
                     `tidegate approve {id:.8}`."
                ),
            ),
            TaskOutcome::Held if needs_repair => (
                "It cannot commit as it is.".into(),
                "It breaks a rule that no approval covers. Deny what is at fault, repair it, or abort it."
                    .into(),
            ),
            TaskOutcome::Held if awaiting.is_empty() => (
                "No action waits for a decision.".into(),
                "It has yet to be judged as a whole, and released.".into(),
            ),
            TaskOutcome::Held => (
                waiting(),
                "After the last, the task is judged again, and what has not been denied is released.".into(),
            ),
            TaskOutcome::Bypassed => told(&unchecked),
            TaskOutcome::Open => ("The agent is at work.".into(), "Only early effects have left.".into()),
            TaskOutcome::UnderWay if *state == State::Validating => {
                ("It is being judged.".into(), String::new())
            }
            TaskOutcome::UnderWay => (
                if *state == State::Aborting { "It is being undone." } else { "It is being sent." }.into(),
                match owner.is_some() {
                    true => "The service sends what it can, and its agent collects the rest.".into(),
                    false => format!(
                        "The service sends what has `http` in its spec. The rest waits for the program that began the \
                         task. If that was an MCP proxy and has gone, run `tidegate mcp --commit {id:.8} -- SERVER...`."
                    ),
                },
            ),
            TaskOutcome::Stopped => told("The policy stopped it."),
            TaskOutcome::Aborted => told("It was aborted."),
            TaskOutcome::Observed => told("The policy would have stepped in, but was only observed."),
            TaskOutcome::NothingSent => told("Nothing was sent."),
            TaskOutcome::Partial if mode.commits == Commits::EachCall => {
                told("Not every call was let through.")
            }
            TaskOutcome::Partial => told("Only a part of it was carried out."),
            TaskOutcome::Passed => told("No call was stopped."),
            TaskOutcome::Committed => told("It has committed."),
        };

        let is_untold =
            review.outcome != TaskOutcome::Bypassed && all.iter().any(|own| own.fate.is_unchecked());
        let has_http = |tool: &str| policy.tool(tool).is_some_and(|tool| tool.http.is_some());
        let is_sendable = |own: &&Action| own.fate == Fate::Queued && has_http(&own.tool);
        let is_undoable = |own: &&Action| {
            let compensation = policy.tool(&own.tool).and_then(|tool| tool.release.compensation.as_ref());
            own.undoing == Some(Delivery::Waiting) && compensation.is_some_and(|undo| has_http(&undo.tool))
        };
        let may_go_on = can_read_files
            && match review.outcome {
                TaskOutcome::Held => *state == State::Held && awaiting.is_empty() && !needs_repair,
                // The service takes its own clients' tasks further unasked.
                TaskOutcome::UnderWay => {
                    owner.is_none() && all.iter().any(|own| is_sendable(own) || is_undoable(own))
                }
                _ => false,
            };
        Self {
            heading,
            detail,
            alarm: is_untold.then_some(unchecked),
            may_go_on,
            may_abort: matches!(state, State::Held | State::Open) && !is_cancelled,
        }
    }
}

/// Such as "Sent: #4. Denied: #5."
fn fates(review: &Review, actions: &[&Action]) -> String {
    let mut events = BTreeMap::<Fate, Vec<usize>>::new();
    let told = actions.iter().filter(|own| own.detail.repeated_as.is_none() && !own.fate.is_unchecked());
    told.for_each(|own| events.entry(own.fate).or_default().push(own.event));
    let lists = events.into_iter().map(|(fate, events)| {
        let mut words = fate.to_string();
        words[..1].make_ascii_uppercase();
        format!(
            "{words}: {}.",
            if events.len() <= 10 { numbers(events) } else { counted(events.len(), "action") }
        )
    });
    let has_changed = review.summary.state == State::Committed && !review.files.is_empty();
    let files = has_changed.then(|| format!("It changed {}.", counted(review.files.len(), "file")));
    Vec::from_iter(lists.chain(files)).join(" ")
}

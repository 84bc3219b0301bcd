//! Judges a recorded trace that contains calls which Tidegate stopped.
//!
//! A stopped call was never made, so the trace as it stands would pass. Each is therefore judged once more as it was
//! proposed. Stopped proposals count only for themselves: three tries at one payment are not three payments.

use super::{CheckError, Gate, Options, Verdict, Violation};
use crate::ground::Modality;
use crate::tools::built_in::TORN;
use crate::trace::{Body, Event, EventId, Status, Stop};
use crate::{Policy, Severity, Trace};

/// Stands among the invariants, for what an adapter refuses whatever the policy says.
pub(crate) const GUARD: &str = "the guard";
/// Why the guard has a person asked about a call.
pub(crate) const COULD_CHANGE_THE_GATE: &str =
    "it could change Tidegate's policy, its state or the settings that install the hooks";

impl Gate {
    /// The gate on the trace, and the verdict on the trace and its stopped calls.
    pub(crate) fn judging(
        policy: &Policy,
        trace: &Trace,
        options: &Options,
    ) -> Result<(Self, Verdict), CheckError> {
        let mut gate = Self::replaying(policy, trace, options);
        let verdict = gate.verdict()?;
        let mut violations = verdict.violations().to_vec();
        for found in violations_of_stops(policy, &trace.events, options)? {
            let is_other_cause = |known: &Violation| options.every_cause && known.events != found.events;
            if violations.iter().all(|known| known.invariant != found.invariant || is_other_cause(known)) {
                violations.push(found);
            }
        }
        violations.extend(torn_records(trace));
        // A remedy for the rest of the trace says nothing of the stops.
        let is_same = violations.len() == verdict.violations().len();
        Ok((gate, if is_same { verdict } else { Verdict::new(violations) }))
    }

    /// The gate on the trace, with its stopped calls as made if the policy still stops any.
    pub(super) fn with_stops_made(
        policy: &Policy,
        trace: &Trace,
        options: &Options,
    ) -> Result<Self, CheckError> {
        Ok(match violations_of_stops(policy, &trace.events, options)?.is_empty() {
            true => Self::replaying(policy, trace, options),
            false => Self::on(policy, trace.events.iter().map(|event| as_proposed(event, |_| true)), options),
        })
    }
}

/// A record that was cut off may have been any call, so no policy can be shown to allow it.
fn torn_records(trace: &Trace) -> impl Iterator<Item = Violation> {
    let is_torn =
        |event: &Event| !event.is_past && matches!(&event.body, Body::Call(call) if call.tool == TORN);
    trace.events.iter().enumerate().filter(move |(_, event)| is_torn(event)).map(|(index, _)| {
        let rule = "The file's last line is cut off, and may have been any call. Check the file again once it is \
            whole, or delete that line to judge the rest alone.";
        Violation::built_in("torn_record", Severity::Abort, rule.to_owned(), EventId(index))
    })
}

pub(super) fn has_stops(trace: &Trace) -> bool {
    trace.events.iter().any(|event| stop_of(event).is_some())
}

fn violations_of_stops(
    policy: &Policy,
    events: &[Event],
    options: &Options,
) -> Result<Vec<Violation>, CheckError> {
    let Some(last) = events.iter().rposition(|event| stop_of(event).is_some()) else { return Ok(Vec::new()) };
    let options = Options { remedy: false, ..options.clone() };
    let (mut gate, mut violations) = (Gate::following(policy, &options), Vec::new());
    let joins_turn = |_: &Event, next: &Event| matches!(&next.body, Body::Call(call) if call.joins_turn);
    let is_proposal = |stop| stop != Stop::Commit;
    for turn in events.chunk_by(joins_turn) {
        let first = gate.facts.len();
        if first > last {
            break;
        }
        for event in turn {
            gate.push(Event { is_past: false, ..as_proposed(event, is_proposal) });
        }
        let stops = (first..).map(EventId).zip(turn).filter_map(|(id, event)| Some((id, stop_of(event)?)));
        let stops = Vec::from_iter(stops.filter(|(_, stop)| is_proposal(*stop)));
        if !stops.is_empty() {
            gate.move_present(EventId(first));
            violations.extend_from_slice(gate.verdict_on_present(Modality::Surely)?.violations());
        }
        for (id, stop) in stops {
            gate.facts.refuse(id);
            if stop == Stop::Early {
                violations.extend(on_early(policy, &events[..first + turn.len()], id, &options)?);
            } else if stop == Stop::Guard {
                let rule = format!(
                    "{id} was refused to protect Tidegate's own files, commands or tool definitions. No policy can allow it."
                );
                violations.push(Violation::built_in(GUARD, Severity::Hold, rule, id));
            }
        }
    }
    if events.iter().any(|event| stop_of(event) == Some(Stop::Commit)) {
        let whole = events.iter().map(|event| as_proposed(event, |stop| stop == Stop::Commit));
        violations.extend_from_slice(Gate::on(policy, whole, &options).verdict()?.violations());
    }
    violations.retain(|violation| violation.severity != Severity::Warn);
    Ok(violations)
}

/// What an effect breaks if the task ends with it, and nothing that is held ever leaves.
fn on_early(
    policy: &Policy,
    events: &[Event],
    id: EventId,
    options: &Options,
) -> Result<Vec<Violation>, CheckError> {
    let mut events = events.to_vec();
    events[id.0] = as_proposed(&events[id.0], |_| true);
    for event in events.iter_mut().filter(|event| !event.is_past) {
        if let Body::Call(call) = &mut event.body
            && call.status == Status::Held
        {
            call.status = Status::Undone;
        }
    }
    let mut gate = Gate::on(policy, events, options);
    let verdict = gate.verdict()?;
    let blames = gate.blames(&verdict, Modality::Final).ok_or(CheckError::TooLarge)?;
    let own = blames.into_iter().filter(|(_, charge)| {
        charge.events.contains(&id)
            || charge.events.is_empty() && !charge.is_general && charge.blamed.contains(&id)
    });
    Ok(verdict.only(&Vec::from_iter(own.map(|(invariant, _)| invariant))).violations().to_vec())
}

/// An earlier transaction has had its own verdict.
fn stop_of(event: &Event) -> Option<Stop> {
    match &event.body {
        Body::Call(call) if !event.is_past && call.status != Status::Made => call.stopped,
        _ => None,
    }
}

/// The event as it was before it was stopped, if that was in one of the `wanted` ways.
fn as_proposed(event: &Event, wanted: impl Fn(Stop) -> bool) -> Event {
    let (stop, mut event) = (stop_of(event).filter(|stop| wanted(*stop)), event.clone());
    if let (Body::Call(call), Some(stop)) = (&mut event.body, stop) {
        // Only a held effect can be denied at commit.
        let was_held = stop == Stop::Commit && call.status == Status::Refused;
        call.status = if was_held { Status::Held } else { Status::Made };
    }
    event
}

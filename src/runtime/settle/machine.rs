//! The one procedure that takes a transaction to its end, whether live or after a crash.
//!
//! It does no I/O of its own, so that `search` can run it against every outcome of every step.
//! Each step is journalled before it is taken, and the next is chosen from the journal alone.

use std::time::Duration;

use crate::Outcome;
use crate::runtime::{Attempt, Delivery, State};
use crate::tools::release::Phase;

/// An effect, or the call that undoes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SagaStep {
    /// Its place in the outbox.
    pub effect: usize,
    pub is_undo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    pub delivery: Delivery,
    pub is_idempotent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EffectProgress {
    pub phase: Phase,
    pub send: Progress,
    pub undo: Option<Progress>,
}

pub(crate) enum Readiness<R> {
    Ready(R),
    /// Not by this process, or not yet.
    Later,
    /// Its request cannot be made, for this reason.
    Never(String),
}

/// What a person has found out, or decided, about an effect that is stuck.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resolution {
    /// It happened. The text stands for what the receiver said, and holds its id if another effect needs that.
    Sent(String),
    /// It did not happen, and is to be tried again.
    Retry,
    /// It did not happen, and is given up with all that needs it. Before the pivot has left, that aborts the transaction.
    Drop,
}

/// The journal, the gate, the disk and the network, for one transaction.
pub(crate) trait Environment {
    type Error;
    type Request;

    fn state(&self) -> State;
    /// In the order in which they were staged.
    fn outbox(&self) -> &[EffectProgress];
    /// This and `mark` may be journalled later, together with the next, but before anything is sent or promoted.
    fn enter(&mut self, state: State) -> Result<(), Self::Error>;
    fn mark(&mut self, step: SagaStep, delivery: Delivery, said: Option<&str>) -> Result<(), Self::Error>;
    /// Judges the task and, if it passes, prepares its files. Whatever goes wrong is a hold or an abort.
    fn validate(&mut self) -> Outcome;
    fn promote(&mut self) -> Result<(), Self::Error>;
    /// Removes what `validate` prepared.
    fn unprepare(&mut self) -> Result<(), Self::Error>;
    /// Whether the effect needs one that was rejected or given up.
    fn has_fallen(&mut self, effect: usize) -> Result<bool, Self::Error>;
    fn request(&mut self, step: SagaStep) -> Result<Readiness<Self::Request>, Self::Error>;
    fn attempt(&mut self, request: &Self::Request) -> Attempt;
    /// Waits before another attempt, or says that there is to be none for now.
    fn pause(&mut self, step: SagaStep, attempts: u32, asked: Option<Duration>) -> Result<bool, Self::Error>;
}

/// Goes on until the transaction is settled, or waits for a person or a receiver. An open one is aborted.
pub(crate) fn settle<W: Environment>(environment: &mut W) -> Result<(), W::Error> {
    doubt_interrupted(environment)?;
    loop {
        let next = match environment.state() {
            State::Open => State::Aborting,
            State::Validating => match environment.validate() {
                Outcome::Commit => State::Validated,
                Outcome::Hold => State::Held,
                Outcome::Abort => State::Aborting,
            },
            State::Validated => match release(environment, &[Phase::Compensatable, Phase::Pivot])? {
                None => environment.promote().map(|()| State::Promoted)?,
                Some(Delivery::Failed) => State::Aborting,
                Some(_) => return Ok(()),
            },
            State::Promoted if complete(environment)? => State::Committed,
            State::Aborting if undo(environment)? => State::Aborted,
            State::Held | State::Promoted | State::Aborting | State::Committed | State::Aborted => {
                return Ok(());
            }
        };
        environment.enter(next)?;
    }
}

/// Whether an abort can still leave everything as it was: the pivot has not left, nor any file moved.
pub(crate) fn may_abort(state: State, outbox: &[EffectProgress]) -> bool {
    let before_files = || outbox.iter().filter(|own| is_before_files(own.phase));
    let may_have_left = |own: &EffectProgress| {
        !matches!(own.send.delivery, Delivery::Waiting | Delivery::Failed | Delivery::Dropped)
    };
    match state {
        State::Open | State::Validating | State::Held => true,
        State::Validated => {
            before_files().any(|own| !matches!(own.send.delivery, Delivery::Sent | Delivery::Dropped))
                && !before_files().any(|own| own.phase == Phase::Pivot && may_have_left(own))
        }
        _ => false,
    }
}

/// The step of the effect that a person may resolve, and what it becomes.
pub(crate) fn resolve(
    state: State,
    outbox: &[EffectProgress],
    effect: usize,
    resolution: &Resolution,
) -> Option<(SagaStep, Delivery)> {
    let own = outbox.get(effect)?;
    let may_have_fallen = state == State::Promoted
        && own.phase == Phase::Compensatable
        && outbox.iter().any(|other| matches!(other.send.delivery, Delivery::Rejected | Delivery::Dropped));
    let is_undo = (state == State::Aborting || may_have_fallen) && own.send.delivery == Delivery::Sent;
    let delivery = if is_undo { own.undo?.delivery } else { own.send.delivery };
    // Only then would the machine send it. Otherwise "it did not happen" is the end of it.
    let is_due = is_undo
        || match state {
            State::Validated => is_before_files(own.phase),
            State::Promoted => own.phase == Phase::Retriable,
            _ => false,
        };
    let is_stuck =
        delivery == Delivery::Doubtful || is_due && matches!(delivery, Delivery::Waiting | Delivery::Failed);
    let next = match resolution {
        Resolution::Sent(_) if delivery == Delivery::Doubtful || is_undo || state == State::Promoted => {
            Delivery::Sent
        }
        Resolution::Sent(_) => return None,
        Resolution::Retry if is_due => Delivery::Waiting,
        Resolution::Drop if state == State::Validated && is_due => Delivery::Failed,
        Resolution::Retry | Resolution::Drop => Delivery::Dropped,
    };
    is_stuck.then_some((SagaStep { effect, is_undo }, next))
}

/// An attempt whose outcome was never recorded may have reached its receiver.
pub(crate) fn doubt_interrupted<W: Environment>(environment: &mut W) -> Result<(), W::Error> {
    for effect in 0..environment.outbox().len() {
        for step in [false, true].map(|is_undo| SagaStep { effect, is_undo }) {
            if progress_of(environment.outbox(), step)
                .is_some_and(|progress| progress.delivery == Delivery::Sending)
            {
                environment.mark(step, Delivery::Doubtful, Some("the process stopped while sending it"))?;
            }
        }
    }
    Ok(())
}

fn is_before_files(phase: Phase) -> bool {
    matches!(phase, Phase::Compensatable | Phase::Pivot)
}

/// Sends the effects of these phases in order, and stops at the first that does not go.
fn release<W: Environment>(environment: &mut W, phases: &[Phase]) -> Result<Option<Delivery>, W::Error> {
    for phase in phases {
        for effect in 0..environment.outbox().len() {
            let (own, step) = (environment.outbox()[effect], SagaStep { effect, is_undo: false });
            if own.phase != *phase {
                continue;
            } else if own.send.delivery == Delivery::Waiting && environment.has_fallen(effect)? {
                environment.mark(step, Delivery::Dropped, None)?;
            }
            match deliver(environment, step)? {
                Delivery::Sent | Delivery::Dropped | Delivery::Rejected => {}
                stuck => return Ok(Some(stuck)),
            }
        }
    }
    Ok(None)
}

/// Sends the retriable effects, and compensates in reverse order what needed one that will not happen. Says whether
/// all of that is done.
fn complete<W: Environment>(environment: &mut W) -> Result<bool, W::Error> {
    let is_released = release(environment, &[Phase::Retriable])?.is_none();
    for effect in (0..environment.outbox().len()).rev() {
        let own = environment.outbox()[effect];
        if own.phase == Phase::Compensatable
            && own.send.delivery == Delivery::Sent
            && environment.has_fallen(effect)?
            && !compensate(environment, effect)?
        {
            return Ok(false);
        }
    }
    Ok(is_released)
}

/// Says whether that is done, or has been given up.
fn compensate<W: Environment>(environment: &mut W, effect: usize) -> Result<bool, W::Error> {
    let delivery = deliver(environment, SagaStep { effect, is_undo: true })?;
    Ok(matches!(delivery, Delivery::Sent | Delivery::Dropped))
}

/// Compensates in reverse order, and says whether that is complete. It stops at the first that does not go,
/// since undoing what lies beneath would orphan that one.
fn undo<W: Environment>(environment: &mut W) -> Result<bool, W::Error> {
    environment.unprepare()?;
    let mut effects: Vec<usize> = (0..environment.outbox().len()).collect();
    effects.sort_by_key(|effect| environment.outbox()[*effect].phase);
    for effect in effects.into_iter().rev() {
        let EffectProgress { send, undo: Some(_), .. } = environment.outbox()[effect] else { continue };
        let is_clear = match send.delivery {
            Delivery::Sent => compensate(environment, effect)?,
            other => other != Delivery::Doubtful,
        };
        if !is_clear {
            return Ok(false);
        }
    }
    Ok(true)
}

fn deliver<W: Environment>(environment: &mut W, step: SagaStep) -> Result<Delivery, W::Error> {
    let Some(Progress { mut delivery, is_idempotent }) = progress_of(environment.outbox(), step) else {
        return Ok(Delivery::Dropped);
    };
    if delivery != Delivery::Waiting && !(delivery == Delivery::Doubtful && is_idempotent) {
        return Ok(delivery);
    }
    for attempts in 1.. {
        // Asked anew for each attempt, since the policy in force may have changed during the pause.
        let request = match environment.request(step)? {
            Readiness::Ready(request) => request,
            Readiness::Never(reason) if delivery == Delivery::Waiting => {
                return environment.mark(step, Delivery::Failed, Some(&reason)).map(|()| Delivery::Failed);
            }
            Readiness::Later | Readiness::Never(_) => return Ok(delivery),
        };
        environment.mark(step, Delivery::Sending, None)?;
        let (said, again);
        (delivery, said, again) = outcome(delivery, is_idempotent, environment.attempt(&request));
        delivery = at_stage(environment.state(), step, delivery);
        environment.mark(step, delivery, Some(&said))?;
        if !again.map_or(Ok(false), |asked| environment.pause(step, attempts, asked))? {
            break;
        }
    }
    // Up to the pivot there is a way back, so a receiver that stays away is not waited for.
    if delivery == Delivery::Waiting && environment.state() == State::Validated {
        return environment.mark(step, Delivery::Failed, None).map(|()| Delivery::Failed);
    }
    Ok(delivery)
}

/// Where an attempt leaves a step that stood at `was`, and what was said. If it may be tried again, also the wait
/// that the receiver asked for.
pub(crate) fn outcome(
    was: Delivery,
    is_idempotent: bool,
    attempt: Attempt,
) -> (Delivery, String, Option<Option<Duration>>) {
    match attempt {
        Attempt::Done(said) => (Delivery::Sent, said, None),
        // Once in doubt, a later failure does not show that the earlier attempt failed too.
        Attempt::Rejected(reason) => {
            (if was == Delivery::Waiting { Delivery::Failed } else { was }, reason, None)
        }
        Attempt::Unavailable { reason, retry_after } => (was, reason, Some(retry_after)),
        Attempt::Doubtful { reason, retry_after } => {
            (Delivery::Doubtful, reason, is_idempotent.then_some(retry_after))
        }
    }
}

/// Past the point of no return a receiver's refusal cannot turn the task back, so it is final for that effect.
pub(super) fn at_stage(state: State, step: SagaStep, delivery: Delivery) -> Delivery {
    match (state, step.is_undo, delivery) {
        (State::Promoted, false, Delivery::Failed) => Delivery::Rejected,
        _ => delivery,
    }
}

pub(super) fn progress_of(outbox: &[EffectProgress], step: SagaStep) -> Option<Progress> {
    let own = outbox.get(step.effect)?;
    if step.is_undo { own.undo } else { Some(own.send) }
}

//! Runs the real machine against every outcome of every step, a crash before and after each included,
//! and against all that a person can do in between, until no new state turns up.

use std::collections::HashSet;
use std::time::Duration;

use super::machine::{self, EffectProgress, Environment, Progress, Readiness, Resolution, SagaStep};
use crate::Outcome;
use crate::runtime::{Attempt, Delivery, State};
use crate::tools::release::Phase;

/// All that outlives a process: the journal, and the truth that it tries to keep track of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Durable {
    state: State,
    outbox: Vec<EffectProgress>,
    /// The gate's last word on the whole task was a pass.
    has_passed: bool,
    /// For each effect, whether it and its compensation have really happened.
    happened: Vec<[bool; 2]>,
    files: Files,
    /// A person gave up an effect or a compensation, so the task is not whole.
    is_waived: bool,
}

impl Durable {
    fn has_lost_one(&self) -> bool {
        self.outbox.iter().any(|own| is_lost(own.send.delivery))
    }
}

fn is_lost(delivery: Delivery) -> bool {
    matches!(delivery, Delivery::Rejected | Delivery::Dropped)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Files {
    Old,
    Prepared,
    Mixed,
    New,
}

struct Crash;

/// One process. Its choices follow a script, and past the script's end it takes the first.
struct Run {
    now: Durable,
    script: Vec<usize>,
    /// How many ways each choice had.
    widths: Vec<usize>,
    /// The early effect that the gate has cleared in this process.
    cleared: Option<usize>,
}

impl Run {
    fn choose(&mut self, ways: usize) -> usize {
        self.widths.push(ways);
        self.script.get(self.widths.len() - 1).copied().unwrap_or(0)
    }

    /// A durable write. It fails or the process dies, before or after it takes effect, or it works.
    fn write(&mut self, change: impl FnOnce(&mut Durable)) -> Result<(), Crash> {
        let way = self.choose(3);
        if way != 1 {
            change(&mut self.now);
        }
        if way == 0 { Ok(()) } else { Err(Crash) }
    }

    fn check_release(&self, SagaStep { effect, is_undo }: SagaStep) {
        let (now, own) = (&self.now, self.now.outbox[effect]);
        let progress = if is_undo { own.undo.unwrap() } else { own.send };
        assert_eq!(progress.delivery, Delivery::Sending, "sent without a record: {now:?}");
        assert!(!now.happened[effect][usize::from(is_undo)] || progress.is_idempotent, "sent twice: {now:?}");
        let is_real = |other: usize| now.happened[other][0] && !now.happened[other][1];
        let others = 0..now.outbox.len();
        let place = |other: usize| (now.outbox[other].phase, other);
        if is_undo && now.state == State::Promoted {
            assert!(now.happened[effect][0] && now.has_lost_one(), "undone for nothing: {now:?}");
        } else if is_undo {
            assert!(now.state == State::Aborting && now.happened[effect][0], "undone for nothing: {now:?}");
            assert!(
                now.is_waived
                    || !others.into_iter().any(|other| place(other) > place(effect)
                        && is_real(other)
                        && now.outbox[other].undo.is_some()),
                "orphaned: {now:?}"
            );
        } else if own.phase == Phase::Early {
            assert!(now.state == State::Open && self.cleared == Some(effect), "not cleared: {now:?}");
        } else {
            assert!(
                now.has_passed && matches!(now.state, State::Validated | State::Promoted),
                "not validated: {now:?}"
            );
            assert_eq!(
                now.files == Files::New,
                own.phase == Phase::Retriable,
                "out of step with the files: {now:?}"
            );
            let mut before = others
                .filter(|other| place(*other) < place(effect) && now.outbox[*other].phase != Phase::Early);
            assert!(
                before.all(|other| now.happened[other][0] || is_lost(now.outbox[other].send.delivery)),
                "out of order: {now:?}"
            );
        }
    }
}

impl Environment for Run {
    type Error = Crash;
    type Request = SagaStep;

    fn state(&self) -> State {
        self.now.state
    }

    fn outbox(&self) -> &[EffectProgress] {
        &self.now.outbox
    }

    fn enter(&mut self, state: State) -> Result<(), Crash> {
        assert!(self.now.state.may_become(state), "{state} from {:?}", self.now);
        self.write(|now| {
            now.state = state;
            let waiting = now.outbox.iter_mut().filter(|own| own.send.delivery == Delivery::Waiting);
            waiting
                .filter(|_| state == State::Aborting)
                .for_each(|own| own.send.delivery = Delivery::Dropped);
        })
    }

    fn mark(&mut self, step: SagaStep, delivery: Delivery, _: Option<&str>) -> Result<(), Crash> {
        self.write(|now| {
            let own = &mut now.outbox[step.effect];
            if step.is_undo { own.undo.as_mut().unwrap() } else { &mut own.send }.delivery = delivery;
        })
    }

    fn validate(&mut self) -> Outcome {
        assert!(matches!(self.now.files, Files::Old | Files::Prepared));
        let outcome = [Outcome::Commit, Outcome::Hold, Outcome::Abort][self.choose(3)];
        self.now.has_passed = outcome == Outcome::Commit;
        // Preparing is what may have failed.
        self.now.files = if outcome == Outcome::Hold { Files::Old } else { Files::Prepared };
        outcome
    }

    fn promote(&mut self) -> Result<(), Crash> {
        assert!(self.now.has_passed && self.now.files != Files::Old, "promoted unvalidated: {:?}", self.now);
        self.write(|now| now.files = if now.files == Files::New { Files::New } else { Files::Mixed })?;
        self.write(|now| now.files = Files::New)
    }

    fn unprepare(&mut self) -> Result<(), Crash> {
        assert!(matches!(self.now.files, Files::Old | Files::Prepared), "aborted half way: {:?}", self.now);
        self.write(|now| now.files = Files::Old)
    }

    /// Any effect may need any other.
    fn has_fallen(&mut self, _: usize) -> Result<bool, Crash> {
        Ok(self.now.state == State::Promoted && self.now.has_lost_one() && self.choose(2) == 1)
    }

    fn request(&mut self, step: SagaStep) -> Result<Readiness<SagaStep>, Crash> {
        Ok(match self.choose(3) {
            0 => Readiness::Ready(step),
            1 => Readiness::Later,
            _ => Readiness::Never(String::new()),
        })
    }

    fn attempt(&mut self, step: &SagaStep) -> Attempt {
        self.check_release(*step);
        let (way, reason) = (self.choose(5), String::new());
        self.now.happened[step.effect][usize::from(step.is_undo)] |= way < 2;
        match way {
            0 => Attempt::Done(reason),
            1 | 2 => Attempt::Doubtful { reason, retry_after: None },
            3 => Attempt::Unavailable { reason, retry_after: None },
            _ => Attempt::Rejected(reason),
        }
    }

    /// A second attempt starts from states that the first also does, so a third would add none.
    fn pause(&mut self, _: SagaStep, attempts: u32, _: Option<Duration>) -> Result<bool, Crash> {
        Ok(attempts < 2 && self.choose(2) == 0)
    }
}

/// What the owner, a person or a recovery may do next. A person reports truly what the receiver says.
fn act(run: &mut Run) -> Result<(), Crash> {
    let (state, effect) = (run.now.state, run.choose(run.now.outbox.len()));
    // While its owner lives, no attempt is left unrecorded.
    let is_live =
        state == State::Open && run.now.outbox.iter().all(|own| own.send.delivery != Delivery::Sending);
    match run.choose(8) {
        0 if effect == 0 => machine::settle(run),
        1 if effect == 0 && (is_live || state == State::Held) => run.enter(State::Validating),
        2 if effect == 0 => {
            machine::doubt_interrupted(run)?;
            if machine::may_abort(state, &run.now.outbox) { run.enter(State::Aborting) } else { Ok(()) }
        }
        3 if is_live
            && run.now.outbox[effect].phase == Phase::Early
            && run.now.outbox[effect].send.delivery == Delivery::Dropped =>
        {
            run.mark(SagaStep { effect, is_undo: false }, Delivery::Waiting, None)?;
            run.cleared = Some(effect);
            // As a task does: the attempt is journalled, made, and given no later chance.
            let step = SagaStep { effect, is_undo: false };
            run.mark(step, Delivery::Sending, None)?;
            let (delivery, ..) = machine::outcome(Delivery::Waiting, false, run.attempt(&step));
            run.mark(step, if delivery == Delivery::Waiting { Delivery::Failed } else { delivery }, None)
        }
        4 if state == State::Held && run.now.outbox[effect].send.delivery == Delivery::Waiting => {
            run.mark(SagaStep { effect, is_undo: false }, Delivery::Dropped, None)
        }
        way @ 5.. if state != State::Open => {
            let resolution =
                [Resolution::Sent(String::new()), Resolution::Retry, Resolution::Drop][way - 5].clone();
            let Some((step, delivery)) = machine::resolve(state, &run.now.outbox, effect, &resolution) else {
                return Ok(());
            };
            let happened = &mut run.now.happened[effect][usize::from(step.is_undo)];
            if *happened && way != 5 {
                return Ok(());
            }
            // To say that it was sent, a person who found that it was not has carried it out by hand.
            *happened |= way == 5;
            run.now.is_waived |= way == 7 && (step.is_undo || state == State::Promoted);
            let own = &mut run.now.outbox[step.effect];
            if step.is_undo { own.undo.as_mut().unwrap() } else { &mut own.send }.delivery = delivery;
            Ok(())
        }
        _ => Ok(()),
    }
}

fn check_state(now: &Durable) {
    for (own, [sent, undone]) in now.outbox.iter().zip(&now.happened) {
        let is_known = matches!(own.send.delivery, Delivery::Sent | Delivery::Sending | Delivery::Doubtful);
        assert!(!sent || is_known, "an effect left, and the journal says that it did not: {now:?}");
        assert!(*sent || own.send.delivery != Delivery::Sent, "{now:?}");
        match now.state {
            State::Aborted => {
                let is_lasting = own.phase == Phase::Early && own.undo.is_none();
                assert!(
                    !sent || *undone || is_lasting || now.is_waived,
                    "left standing by an abort: {now:?}"
                );
            }
            State::Committed if own.phase != Phase::Early => {
                assert!(*sent || is_lost(own.send.delivery), "lost: {now:?}");
                assert!(!undone || now.has_lost_one(), "undone for nothing: {now:?}");
            }
            _ => {}
        }
    }
    match now.state {
        State::Aborted => assert_eq!(now.files, Files::Old),
        State::Promoted | State::Committed => assert_eq!(now.files, Files::New),
        _ => {}
    }
}

/// Returns the states that were reached.
fn explore(outbox: &[EffectProgress]) -> HashSet<Durable> {
    let happened = vec![[false; 2]; outbox.len()];
    let start = Durable {
        state: State::Open,
        outbox: outbox.to_vec(),
        has_passed: false,
        happened,
        files: Files::Old,
        is_waived: false,
    };
    let (mut seen, mut pending) = (HashSet::from([start.clone()]), vec![start]);
    while let Some(from) = pending.pop() {
        check_state(&from);
        let mut script = Some(Vec::new());
        while let Some(taken) = script {
            let mut run = Run { now: from.clone(), script: taken, widths: Vec::new(), cleared: None };
            _ = act(&mut run);
            script = next_script(run.script, &run.widths);
            if seen.insert(run.now.clone()) {
                pending.push(run.now);
            }
        }
    }
    seen
}

/// Counts through the choices as an odometer does.
fn next_script(mut script: Vec<usize>, widths: &[usize]) -> Option<Vec<usize>> {
    script.resize(widths.len(), 0);
    while let Some(last) = script.pop() {
        if last + 1 < widths[script.len()] {
            script.push(last + 1);
            return Some(script);
        }
    }
    None
}

/// Each way in which an effect can be released. An early one is `Dropped` until the agent makes it.
fn kinds() -> Vec<EffectProgress> {
    let mut kinds = Vec::new();
    for is_idempotent in [false, true] {
        let waiting = Progress { delivery: Delivery::Waiting, is_idempotent };
        let unmade = Progress { delivery: Delivery::Dropped, is_idempotent };
        kinds.extend([
            EffectProgress { phase: Phase::Early, send: unmade, undo: None },
            EffectProgress { phase: Phase::Early, send: unmade, undo: Some(waiting) },
            EffectProgress { phase: Phase::Compensatable, send: waiting, undo: Some(waiting) },
            EffectProgress { phase: Phase::Pivot, send: waiting, undo: None },
            EffectProgress { phase: Phase::Retriable, send: waiting, undo: None },
        ]);
    }
    kinds
}

#[test]
fn no_run_releases_an_effect_that_has_not_passed_or_sends_one_twice() {
    let most: u32 = std::env::var("SEARCH_EFFECTS").map_or(2, |count| count.parse().unwrap());
    let (kinds, mut plans, mut states, mut ends) = (kinds(), 0, 0, HashSet::new());
    for length in 1..=most {
        for number in 0..kinds.len().pow(length) {
            let plan: Vec<EffectProgress> =
                (0..length).map(|place| kinds[number / kinds.len().pow(place) % kinds.len()]).collect();
            if plan.iter().filter(|own| own.phase == Phase::Pivot).count() <= 1 {
                let reached = explore(&plan);
                (plans, states) = (plans + 1, states + reached.len());
                ends.extend(
                    reached.iter().map(|now| (now.state, now.happened.iter().any(|[_, undone]| *undone))),
                );
            }
        }
    }
    println!("{plans} plans, {states} states");
    // The search would prove nothing if it never got far.
    assert!(ends.contains(&(State::Committed, false)) && ends.contains(&(State::Aborted, true)));
    assert_eq!(ends.iter().map(|(state, _)| state).collect::<HashSet<_>>().len(), 8);
}

//! The query that every analysis reduces to: is there a trace that meets a goal and passes some rules?

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::encode::{Encoder, Expectation, is_in};
use super::over_approximation::{OverApproximation, StaticFacts};
use super::under_approximation::{Pool, UnderApproximation};
use super::vocabulary::{Side, Vocabulary};
use super::world::{Memo, Slot, World};
use super::{Bound, Conclusion, Witness};
use crate::policy::checked::{Formula, Invariant, Number, Query, Window};
use crate::policy::range::Kind;
use crate::policy::walk::{Part, Sign};
use crate::smt::Undecided;
use crate::smt::circuit::{Bit, Circuit};
use crate::trace::Status;
use crate::{Options, Trace};

/// Most counterexamples are no longer than this, and are quicker to find than a proof is to fail.
pub(super) const SHORT: usize = 2;

/// How many different calls a trace may have when each can be repeated.
const MOST_STRETCHED: usize = 4;

/// How many traces of one length may fail to be confirmed before the next length is tried.
const MOST_ATTEMPTS: usize = 8;

#[derive(Clone)]
pub(super) enum Goal<'a> {
    Fails(&'a Invariant),
    /// One of the rules fails on a call of the tool, or on its result.
    FailsOn(usize, Vec<&'a Invariant>),
    /// There is an event for each of the query's binders.
    Binds(&'a Query),
    /// The tool is called, in the ordinary way.
    Calls(usize),
}

#[derive(Clone)]
pub(super) struct Question<'a> {
    pub goal: (Side, Goal<'a>),
    pub passes: (Side, Vec<&'a Invariant>),
}

impl<'a> Question<'a> {
    fn rules(&self) -> Vec<(Side, &'a Invariant)> {
        let goals = self.goal.1.rules().iter().map(|rule| (self.goal.0, *rule));
        goals.chain(self.passes.1.iter().map(|rule| (self.passes.0, *rule))).collect()
    }

    /// Whether more of the same events could change the answer.
    fn has_thresholds(&self) -> bool {
        let counts = |part: Part<'_>| {
            matches!(
                part,
                Part::Number(Number::Sum(_))
                    | Part::Formula(Formula::Before { window: Some(Window::Steps(_)), .. })
            )
        };
        self.rules().iter().any(|(_, rule)| Part::Query(&rule.counterexample).has(counts))
    }
}

impl<'a> Goal<'a> {
    fn rules(&self) -> &[&'a Invariant] {
        match self {
            Self::Fails(rule) => std::slice::from_ref(rule),
            Self::FailsOn(_, rules) => rules,
            Self::Binds(_) | Self::Calls(_) => &[],
        }
    }

    pub(super) fn encode(&self, world: &dyn World, side: Side, encoder: &mut Encoder<'_>) -> Bit {
        let skeleton = world.skeleton();
        let (circuit, slots) = (skeleton.circuit, || skeleton.slots.iter().copied());
        match self {
            Self::Fails(rule) => encoder.fails(&rule.counterexample, Expectation::Fails),
            Self::FailsOn(tool, rules) => {
                let failures =
                    Vec::from_iter(rules.iter().map(|rule| encoder.failures(&rule.counterexample)));
                let is_on_tool = |slots: &[Slot]| {
                    circuit.any(slots.iter().map(|slot| skeleton.uses(*slot, |own| own == *tool)))
                };
                circuit.any(
                    failures
                        .iter()
                        .flat_map(|own| own.iter())
                        .map(|(slots, fails)| circuit.all([*fails, is_on_tool(slots)])),
                )
            }
            Self::Binds(query) => circuit.all(
                query
                    .binders
                    .iter()
                    .map(|binder| circuit.any(slots().map(|slot| is_in(world, side, slot, &binder.range)))),
            ),
            Self::Calls(tool) => {
                let is_made = |call: usize| {
                    circuit.all([skeleton.tools[call][*tool], skeleton.status(call, Status::Made)])
                };
                circuit.any((0..skeleton.calls).map(is_made))
            }
        }
    }

    /// No fewer calls than it takes for a rule to fail, leaving thresholds aside.
    fn calls_needed(&self) -> usize {
        let needs = |rule: &&Invariant| {
            let mut calls = 0;
            Part::Query(&rule.counterexample).walk(&mut |part, sign| {
                if let (Part::Query(query), Sign::Plus | Sign::Both) = (part, sign) {
                    let is_message = |kind| matches!(kind, Kind::Message(_) | Kind::Grant);
                    calls += query.binders.iter().filter(|binder| !binder.range.only(is_message)).count();
                }
            });
            calls
        };
        self.rules().iter().map(needs).max().unwrap_or_default()
    }
}

/// Runs the gate on a trace, and gives its explanation if the trace is what was sought.
type Confirm<'a> = dyn Fn(&Trace) -> Option<String> + 'a;

/// A question for which an example is wanted.
pub(super) struct ExampleSearch<'a> {
    pub question: Question<'a>,
    /// Those of the rules to pass that may well be enough for a proof.
    pub likely: Vec<&'a Invariant>,
    pub confirm: Box<Confirm<'a>>,
}

/// The rules of a question by their addresses, the bound, and whether events may repeat.
type Asked = (Vec<(Side, *const Invariant)>, usize, bool);

pub(super) struct Analyser<'a> {
    pub vocabulary: &'a Vocabulary<'a>,
    pub static_facts: StaticFacts<'a>,
    pool: OnceCell<Pool<'a>>,
    answers: Memo<Asked, Result<bool, Undecided>>,
    pub bound: Bound,
    pub budget: u64,
    pub now: Option<Timestamp>,
}

impl<'a> Analyser<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary<'a>, bound: Bound, options: &Options) -> Self {
        Self {
            vocabulary,
            static_facts: StaticFacts::new(vocabulary),
            pool: OnceCell::new(),
            answers: Memo::default(),
            bound,
            budget: options.budget,
            now: options.now.and_then(|now| now.try_into().ok()),
        }
    }

    pub(super) fn decide(&self, wanted: &ExampleSearch<'_>) -> Conclusion {
        let (question, most, mut trouble) = (&wanted.question, self.bound.calls(), None);
        let mut search = |lengths, is_stretched| {
            self.search(wanted, lengths, is_stretched).map_err(|reason| trouble = Some(reason)).ok().flatten()
        };
        if let Some(witness) = search(0..=most.min(SHORT), false) {
            return Conclusion::Refuted(witness);
        }
        let within = self.could_be(wanted, most, false);
        if let Some(witness) = (within != Ok(false)).then(|| search(SHORT + 1..=most, false)).flatten() {
            return Conclusion::Refuted(witness);
        }
        let stretched = most.clamp(1, MOST_STRETCHED);
        let beyond =
            if question.has_thresholds() { self.could_be(wanted, stretched, true) } else { Ok(false) };
        if let Some(witness) = (beyond != Ok(false)).then(|| search(0..=stretched, true)).flatten() {
            return Conclusion::Refuted(witness);
        }
        match (within, beyond.and_then(|beyond| Ok(beyond || self.needs_more_calls(question)?))) {
            (Ok(false), Ok(false)) => Conclusion::Holds,
            (Ok(false), Ok(true)) => Conclusion::NotCovered,
            (Err(reason), _) | (Ok(false), Err(reason)) => Conclusion::Undecided(self.explain(&reason)),
            (Ok(true), _) => Conclusion::Undecided(trouble.map_or_else(
                || "the approximation allows a counterexample, but no real one was found".to_owned(),
                |reason| self.explain(&reason),
            )),
        }
    }

    /// The shortest example with one of these numbers of calls.
    pub(super) fn search(
        &self,
        wanted: &ExampleSearch<'_>,
        lengths: RangeInclusive<usize>,
        is_stretched: bool,
    ) -> Result<Option<Witness>, Undecided> {
        let lengths = lengths.filter(|calls| self.could_be(wanted, *calls, is_stretched) != Ok(false));
        let mut examples =
            lengths.map(|calls| self.example(&wanted.question, calls, is_stretched, &*wanted.confirm));
        examples.find_map(Result::transpose).transpose()
    }

    fn could_be(
        &self,
        wanted: &ExampleSearch<'_>,
        calls: usize,
        is_stretched: bool,
    ) -> Result<bool, Undecided> {
        let ExampleSearch { question, likely, .. } = wanted;
        let narrow = Question { goal: question.goal.clone(), passes: (question.passes.0, likely.clone()) };
        if !likely.is_empty() && self.is_conceivable(&narrow, calls, is_stretched) == Ok(false) {
            return Ok(false);
        }
        self.is_conceivable(question, calls, is_stretched)
    }

    pub(super) fn explain(&self, reason: &Undecided) -> String {
        match reason {
            Undecided::BudgetSpent => format!("the budget of {} steps was spent", self.budget),
            Undecided::Unknown(reason) => format!("the solver gave up: {reason}"),
            Undecided::Contradiction => "the facts contradict each other".to_owned(),
        }
    }

    /// Whether it is proved that there is no such trace.
    pub(super) fn is_impossible(&self, question: &Question<'_>) -> Result<bool, Undecided> {
        let most = self.bound.calls();
        Ok(!(self.is_conceivable(question, most, false)?
            || (question.has_thresholds()
                && self.is_conceivable(question, most.clamp(1, MOST_STRETCHED), true)?)
            || self.needs_more_calls(question)?))
    }

    /// Whether the goal names more calls than the bound has, and cannot be met for that reason.
    fn needs_more_calls(&self, question: &Question<'_>) -> Result<bool, Undecided> {
        let (needed, most) = (question.goal.1.calls_needed().min(Bound::MOST_CALLS), self.bound.calls());
        let alone = Question { goal: question.goal.clone(), passes: (question.passes.0, Vec::new()) };
        Ok(needed > most
            && !self.is_conceivable(&alone, most.min(SHORT), false)?
            && !self.is_conceivable(&alone, most, false)?
            && self.is_conceivable(question, needed, false)?)
    }

    fn is_conceivable(
        &self,
        question: &Question<'_>,
        calls: usize,
        is_stretched: bool,
    ) -> Result<bool, Undecided> {
        let ask = || self.ask(question, calls, is_stretched);
        let rules = question.rules().into_iter().map(|(side, rule)| (side, &raw const *rule));
        match question.goal.1 {
            Goal::Fails(_) => self.answers.get((rules.collect(), calls, is_stretched), ask),
            _ => ask(),
        }
    }

    fn ask(&self, question: &Question<'_>, calls: usize, is_stretched: bool) -> Result<bool, Undecided> {
        let circuit = Circuit::new(self.budget);
        let world =
            OverApproximation::new(&circuit, &self.static_facts, &question.rules(), calls, is_stretched);
        let (is_met, passes) = self.encode(&world, question);
        circuit.assume(circuit.all([is_met, passes]));
        let cases = circuit.cases(is_met);
        circuit.search(|search| match search.is_possible(&[]) {
            // Where the whole is too hard, each event that the goal could be met at may not be.
            Err(Undecided::BudgetSpent) if cases.len() > 1 => {
                for case in &cases {
                    if search.is_possible(&[*case])? {
                        return Ok(true);
                    }
                    search.require(!*case)?;
                }
                Ok(false)
            }
            answer => answer,
        })
    }

    /// Whether the goal is met, and whether the rules pass.
    fn encode(&self, world: &dyn World, Question { goal, passes }: &Question<'_>) -> (Bit, Bit) {
        let mut encoder = Encoder::new(world, goal.0, self.now);
        let is_met = goal.1.encode(world, goal.0, &mut encoder);
        if is_met == Bit::FALSE {
            return (is_met, Bit::TRUE);
        }
        let mut encoder = encoder.against(passes.0);
        let passes = passes.1.iter().map(|rule| !encoder.fails(&rule.counterexample, Expectation::Passes));
        (is_met, world.skeleton().circuit.all(passes))
    }

    fn example(
        &self,
        question: &Question<'_>,
        calls: usize,
        is_stretched: bool,
        confirm: &Confirm<'_>,
    ) -> Result<Option<Witness>, Undecided> {
        let circuit = Circuit::new(self.budget);
        let world = UnderApproximation::new(
            &circuit,
            self.pool.get_or_init(|| Pool::new(self.vocabulary)),
            calls,
            is_stretched,
        );
        let (is_met, passes) = self.encode(&world, question);
        circuit.assume(circuit.all([is_met, passes]));
        let (wishes, choices) = world.preferences(self.now);
        for _ in 0..MOST_ATTEMPTS {
            let Some(solution) = circuit.search(|search| search.simplest(&wishes, &choices))? else { break };
            // Read back from its text, so that it is the file that is confirmed.
            let witness = |is_padded| {
                let trace =
                    Trace::parse(world.trace(&solution, is_padded).to_json_lines().as_bytes()).ok()?;
                Some(Witness { explanation: confirm(&trace)?, trace })
            };
            if let Some(witness) = witness(false).or_else(|| witness(true)) {
                return Ok(Some(witness));
            }
            circuit.assume(!circuit.all(world.decisions().into_iter().filter(|bit| solution.holds(*bit))));
        }
        Ok(None)
    }
}

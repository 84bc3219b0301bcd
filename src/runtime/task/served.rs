//! An open transaction of the service, taken up from the journal for one request.
//!
//! It has no shadow. Its client runs reads, file tools and commands once they have passed, and reports what they
//! said. Each step is first thought through in memory, and then written inside the caller's one atomic write.

use serde_json::Value as Json;

use super::turn::{Plan, Said, Step};
use super::{Site, Task};
use crate::runtime::claim::Claim;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::labels::Place;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::served::{Served, Unanswered};
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::{Names, name_of};
use crate::runtime::record::{Record, call_at};
use crate::runtime::settle::machine::{self, Leg};
use crate::runtime::settle::served::is_dispatchable;
use crate::runtime::settle::{Retries, Settling};
use crate::runtime::tokens::Kind;
use crate::runtime::{Answer, Attempt, Delivery, Request, RuntimeError, Tools};
use crate::tools::call::{NormalCall, given};
use crate::tools::release::Phase;
use crate::tools::value::Type;
use crate::tools::{Role, UNTRUSTED, built_in};
use crate::trace::{Body, Call, Event, EventId, ToolResult};
use crate::{Gate, Options};

/// The result of a call that the service was making when its instance died.
pub(in crate::runtime) const INTERRUPTED: &str =
    "the service stopped while making this call. It may have happened all the same, so do not repeat it";

pub(in crate::runtime) struct Remote<'a> {
    served: Served,
    journal: std::marker::PhantomData<&'a Journal>,
}

impl<'a> Site for Remote<'a> {
    type Journal = &'a Journal;
    type Claim = &'a Claim;
}

/// What an instance remembers between requests, to spare it reading the trace again.
pub(in crate::runtime) struct Warm {
    version: i64,
    gate: Gate,
    effects: Vec<Effect>,
    past_effects: Vec<Effect>,
}

/// A turn that has been judged, and not yet written.
pub(in crate::runtime) struct Turn {
    first: usize,
    steps: Vec<(EventId, Step)>,
}

/// What is to come of one call.
pub(in crate::runtime) enum Ruled {
    Answered(Answer),
    /// The client is to make it, and report the result.
    Run(Request),
    /// It waits for [`Task::dispatch`].
    Dispatched,
}

impl<'a> Task<Remote<'a>> {
    /// Also says whether `warm` was current.
    pub(in crate::runtime) fn resume(
        (journal, claim): (&'a Journal, &'a Claim),
        (entry, served): (Entry, Served),
        retries: Retries,
        warm: Option<Warm>,
    ) -> Result<(Self, bool)> {
        let (policy, options) =
            (journal.policy(&entry)?, Options { budget: entry.budget, ..Options::default() });
        let warm = warm.filter(|warm| warm.version == served.version);
        let is_warm = warm.is_some();
        let (gate, effects, past_effects) = match warm {
            Some(warm) => (warm.gate, warm.effects, warm.past_effects),
            None => {
                let record = Record::load(journal, &entry, &policy)?;
                (Gate::on(&policy, record.events, &options), journal.effects(&entry.id)?, record.past_effects)
            }
        };
        let mut task = Self {
            entry,
            gate,
            doomed: None,
            refuses_calls: served.terms.refuses_calls,
            repairer: served.terms.repairer,
            shows_secrets: served.terms.shows_secrets,
            policy,
            options,
            retries,
            journal,
            shadow: Remote { served, journal: std::marker::PhantomData },
            effects,
            past_effects,
            drafts: Default::default(),
            refusals: Vec::new(),
            claim,
        };
        // Whoever was making these held the claim, and so has died.
        while let Some(call) = task.unanswered(true).first().copied() {
            let was_sent = task.effect_of(call).is_some_and(|effect| effect.state != Delivery::Waiting);
            let delivery = if was_sent { Delivery::Doubtful } else { Delivery::Failed };
            let said = Said { stand_in: Some(String::new()), ..Err(INTERRUPTED.to_owned()).into() };
            journal.atomically(|| {
                if task
                    .effect_of(call)
                    .is_some_and(|own| matches!(own.state, Delivery::Waiting | Delivery::Sending))
                {
                    task.mark(call, delivery, Some(INTERRUPTED))?;
                }
                task.conclude(call, said)
            })?;
        }
        Ok((task, is_warm))
    }

    /// Only after every step has been written whole.
    pub(in crate::runtime) fn suspend(self) -> Warm {
        let Self { gate, effects, past_effects, shadow, .. } = self;
        Warm { version: shadow.served.version, gate, effects, past_effects }
    }

    /// Those that the service is making, or those that the client is.
    pub(in crate::runtime) fn unanswered(&self, is_dispatched: bool) -> Vec<EventId> {
        let calls = self.shadow.served.unanswered.iter().filter(|own| own.is_dispatched == is_dispatched);
        calls.map(|own| EventId(own.call.saturating_sub(1))).collect()
    }

    /// Ends each write to the trace.
    pub(in crate::runtime) fn advance_version(&mut self) -> Result<()> {
        self.shadow.served.version = self.journal.advance_served(&self.entry.id, &self.shadow.served)?;
        Ok(())
    }

    /// Judges the calls of one model turn, and writes nothing.
    pub(in crate::runtime) fn consider(&mut self, calls: Vec<(&str, Json)>) -> Result<Turn> {
        let (first, mut steps) = (self.gate.facts.len(), Vec::new());
        for (tool, arguments) in calls {
            let step = self.plan(tool, arguments, false, &steps, |task, step, normal, as_given| {
                task.plan_remote(step, normal, as_given, &steps)
            })?;
            steps.push(step);
        }
        let (steps, _) = self.propose(steps)?;
        self.doomed = self.stopped();
        Ok(Turn { first, steps })
    }

    fn plan_remote(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        as_given: Option<&serde_json::Map<String, Json>>,
        earlier: &[Step],
    ) -> Result<Result<Plan, String>> {
        let tool = normal.tool.as_deref();
        let is_command = tool.is_some_and(|tool| tool.is_sandboxed());
        for argument in tool.iter().flat_map(|tool| &tool.arguments) {
            let Some(value) = given(argument, as_given).filter(|value| !value.is_null()) else { continue };
            let is_path = argument.kind == Type::Path;
            if (is_command || is_path) && !Kind::Handle.all_in(&value).is_empty() {
                return Ok(Err("a handle cannot stand in a path or a command".to_owned()));
            }
            let is_empty = value.as_str() == Some("") || value.as_array().is_some_and(Vec::is_empty);
            if normal.is_effect && argument.is_attachment() && argument.role == Role::Content && !is_empty {
                let reason =
                    "the service cannot see the file to attach; give its content in the call instead";
                return Ok(Err(reason.to_owned()));
            }
        }
        if is_command && !step.from.is_empty() {
            return Ok(Err("a handle cannot stand in a path or a command".to_owned()));
        }
        if !normal.is_effect && (is_command || tool.is_some_and(|tool| tool.capability.is_file())) {
            // Nothing here can take it back, so like a read it cannot wait for an approval at commit.
            return Ok(Ok(Plan::Read));
        }
        if !normal.is_effect && !normal.is_mutation {
            return Ok(self.check_query(step).map(|()| Plan::Read));
        }
        let phase = if is_command { Phase::Early } else { Self::phase_of(normal) };
        if let Err(reason) = self.fit_into_saga(step, normal, phase, earlier) {
            return Ok(Err(reason));
        }
        // It may send the files that it reads, though they do not aim it.
        let labels = Vec::from_iter(self.labels_read(normal)?.into_iter().filter(|label| label != UNTRUSTED));
        if !labels.is_empty() {
            let arguments = [("path".to_owned(), "(a file that the next call reads)".into())];
            let arguments = Some(arguments.into_iter().collect());
            let call =
                Call { tool: built_in::ATTACH.to_owned(), arguments: arguments.into(), ..Call::default() };
            let call = self.push(Body::Call(call).into());
            let result = ToolResult { hidden: true, labels, ..ToolResult::new(call, String::new(), false) };
            step.from.push(self.push(Event::from(Body::Result(result))));
        }
        self.draft(&step.call, normal, phase, Default::default()).map(|draft| Ok(Plan::Effect(draft)))
    }

    /// Those that its owner's earlier tasks left on the files that the call reads.
    fn labels_read(&self, normal: &NormalCall) -> Result<Names> {
        let mut labels = Names::new();
        for path in &normal.reads.items {
            labels.extend(self.journal.labels_of_file(&self.entry.remote_file(path.as_str()))?);
        }
        if !normal.reads.globs.is_empty() {
            for (place, left) in self.journal.labels()? {
                let Place::File(path) = place else { continue };
                let Ok(name) = path.strip_prefix(&self.entry.workspace).map(name_of) else { continue };
                if normal
                    .reads
                    .globs
                    .iter()
                    .any(|glob| glob.could_be(&name) || glob.could_be(&format!("/{name}")))
                {
                    labels.extend(left);
                }
            }
        }
        Ok(labels)
    }

    /// Writes the turn. One that dooms the task also turns it back.
    pub(in crate::runtime) fn rule(&mut self, turn: Turn) -> Result<Vec<(EventId, Ruled)>> {
        self.write_turn(turn.first)?;
        let ruled = turn.steps.into_iter().map(|(event, step)| Ok((event, self.rule_on(event, step)?)));
        let ruled = ruled.collect::<Result<_>>()?;
        if let Some(verdict) = self.doomed.clone() {
            Settling::new(self.journal, &mut self.entry, self.claim, self.retries)?.stop(verdict)?;
        }
        self.advance_version().map(|()| ruled)
    }

    fn rule_on(&mut self, event: EventId, step: Step) -> Result<Ruled> {
        if let Some(verdict) = &self.doomed {
            return Ok(Ruled::Answered(Answer::Stopped(verdict.clone())));
        }
        if let Some(approval) = step.approval.filter(|_| !matches!(step.plan, Plan::Refuse(_))) {
            self.spend(approval)?;
        }
        let is_dispatched =
            self.shadow.served.terms.dispatches && is_dispatchable(&self.policy, &step.call.tool);
        let mut request =
            Request::new(&step.call.tool, step.call.arguments.into_inner().unwrap_or_default().into());
        match step.plan {
            Plan::Refuse(reason) => return Ok(Ruled::Answered(Answer::Refused(reason))),
            Plan::Effect(draft) if draft.phase != Phase::Early => {
                return self.hold(event, draft).map(Ruled::Answered);
            }
            Plan::Effect(draft) => {
                request.idempotency_key = Some(draft.key.clone());
                self.record_crossing(event, draft.clone(), false)?;
                self.effects.push(Effect::new(event, draft));
                if !is_dispatched {
                    self.mark(event, Delivery::Sending, None)?;
                }
            }
            Plan::Read => {}
            Plan::Ran(_) | Plan::Cross(..) => return Err(RuntimeError::Broken),
        }
        self.shadow.served.unanswered.push(Unanswered { call: event.number(), is_dispatched });
        Ok(if is_dispatched { Ruled::Dispatched } else { Ruled::Run(request) })
    }

    /// Makes a call, outside any write. What it said is for [`Task::conclude`].
    pub(in crate::runtime) fn dispatch(&mut self, event: EventId, tools: &mut dyn Tools) -> Result<Said> {
        let Some(place) = self.place_of(event) else {
            let (call, arguments) = call_at(&self.gate.facts.events, event).ok_or(RuntimeError::Broken)?;
            return Ok(tools.run(&Request::new(&call.tool, arguments.clone().into())).into());
        };
        self.send_early(place, tools)
    }

    /// Records what the client says came of a call.
    pub(in crate::runtime) fn report(&mut self, event: EventId, attempt: Attempt) -> Result<Answer> {
        let (delivery, said, _) = machine::outcome(Delivery::Waiting, false, attempt);
        let delivery = if delivery == Delivery::Waiting { Delivery::Failed } else { delivery };
        let said = match self.place_of(event) {
            Some(place) => {
                self.mark(event, delivery, Some(&said)).map(|()| Said::from(&self.effects[place]))?
            }
            None => if delivery == Delivery::Sent { Ok(said) } else { Err(said) }.into(),
        };
        self.conclude(event, said)
    }

    /// Writes a call's result, and gives what the model may see of it.
    pub(in crate::runtime) fn conclude(&mut self, event: EventId, said: Said) -> Result<Answer> {
        let labels = match self.gate.facts.call(event) {
            Some((_, normal)) if !normal.is_effect => self.labels_read(normal)?,
            _ => Names::new(),
        };
        let failed = said.failed;
        let shown = self.answer(event, Said { labels: Vec::from_iter(labels), ..said })?;
        self.shadow.served.unanswered.retain(|own| own.call != event.number());
        self.advance_version()?;
        Ok(if failed { Answer::Failed(shown) } else { Answer::Done(shown) })
    }

    fn place_of(&self, event: EventId) -> Option<usize> {
        self.effects.binary_search_by_key(&event, |effect| effect.event).ok()
    }

    fn effect_of(&self, event: EventId) -> Option<&Effect> {
        self.effects.get(self.place_of(event)?)
    }

    fn mark(&mut self, event: EventId, delivery: Delivery, said: Option<&str>) -> Result<()> {
        let place = self.place_of(event).ok_or(RuntimeError::Broken)?;
        let effect = vec![self.effects[place].clone()];
        let mut settling = Settling::of(self.journal, &mut self.entry, self.claim, self.retries, effect);
        settling.note(Leg { effect: 0, is_undo: false }, delivery, said, None)?;
        self.effects[place] = settling.effects()[0].clone();
        Ok(())
    }
}

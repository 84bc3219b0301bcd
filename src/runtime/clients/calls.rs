//! Appends to a client's open transaction. The service makes those calls that are not the client's to make.

use std::thread;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use utoipa::ToSchema;

use super::ClientRequest;
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::task::INTERRUPTED;
use crate::runtime::{
    Answer, Attempt, Http, Pending, Proposed, Request, RequestError, RuntimeError, State, Task, ToolCall,
    TransactionId,
};
use crate::trace::EventId;

/// How many reads of one turn are made at once.
const MOST_AT_ONCE: usize = 16;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Answers {
    /// One for each call, in their order.
    answers: Vec<CallAnswer>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct CallAnswer {
    /// The call's number in the trace.
    call: usize,
    status: CallStatus,
    /// What to give the model as the call's result. There is none with `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// With `held`, what a later effect can cite in the place of this one's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<String>,
    /// With `run`, the arguments to use, in which handles are filled in. Keep them from the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    args: Option<Json>,
    /// With `run`, if it is an effect, a key to pass on to its receiver.
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotency_key: Option<String>,
}

/// `run`: make the call, and post its result. `done` and `failed`: it was made. `held`: it waits for commit.
/// `refused`: it was not made, and the task goes on. `stopped`: the task is aborted.
#[derive(Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum CallStatus {
    #[default]
    Run,
    Done,
    Failed,
    Held,
    Refused,
    Stopped,
}

impl CallAnswer {
    fn to_run(call: usize, Request { arguments, idempotency_key, .. }: Request) -> Self {
        Self { call, args: Some(arguments), idempotency_key, ..Self::default() }
    }

    fn of(call: usize, answer: Answer) -> Self {
        let text = Some(answer.text());
        let (status, receipt) = match answer {
            Answer::Done(_) => (CallStatus::Done, None),
            Answer::Failed(_) => (CallStatus::Failed, None),
            Answer::Held(receipt) => (CallStatus::Held, Some(receipt)),
            Answer::Refused(_) => (CallStatus::Refused, None),
            Answer::Stopped(_) => (CallStatus::Stopped, None),
        };
        Self { call, status, text, receipt, ..Self::default() }
    }
}

impl ClientRequest {
    /// Takes one step of the open task, and saves it together with the answer that `step` gives.
    pub(crate) fn append(
        &self,
        id: &TransactionId,
        step: impl FnOnce(&mut Task) -> Result<Json>,
    ) -> Result<Json> {
        self.unless_answered(id, |mut task| match step(&mut task) {
            Ok(answer) => self.save(&mut task, answer).inspect(|_| self.open_tasks.put(task)),
            Err(error) => self.refuse(task, error),
        })
    }

    /// Records what came of the call with this number, which the client has made. Answers with a [`CallAnswer`].
    pub(crate) fn result(&self, id: &TransactionId, number: usize, attempt: Attempt) -> Result<Json> {
        self.append(id, |task| {
            let call = Some(task.awaiting_result(number)?).filter(|call| task.is_for_client(*call));
            let answer = task.result(call.ok_or(RequestError::NotInFlight(number))?, attempt)?;
            Ok(json!(CallAnswer::of(number, answer)))
        })
    }

    /// Judges the calls of one model turn, and answers with [`Answers`].
    pub(crate) fn propose(&self, id: &TransactionId, calls: Vec<ToolCall>) -> Result<Json> {
        self.unless_answered(id, |mut task| {
            let proposed = match task.propose(calls) {
                Ok(proposed) => proposed,
                Err(error) => return self.refuse(task, error),
            };
            let (stopped, mut all, mut dispatched) = (task.stopped(), Answers::default(), Vec::new());
            for Proposed { call, answer, .. } in proposed {
                let event = EventId(call - 1);
                all.answers.push(match stopped.clone().map(Answer::Stopped).or(answer) {
                    Some(answer) => CallAnswer::of(call, answer),
                    None if task.is_for_client(event) => CallAnswer::to_run(call, task.start(event)?.request),
                    None => {
                        dispatched.push((all.answers.len(), event));
                        // This is what a retry finds, if the instance dies before it has better.
                        CallAnswer::of(call, Answer::Failed(INTERRUPTED.to_owned()))
                    }
                });
            }
            task.atomically(|task| {
                self.save(task, json!(all))?;
                stopped
                    .clone()
                    .map_or(Ok(()), |verdict| task.settlement()?.stop("the policy stopped it", Some(verdict)))
            })?;
            match stopped {
                Some(_) => self.proceed(&mut task.settlement()?)?,
                None => self.open_tasks.put(self.dispatch(task, &dispatched, &mut all)?),
            }
            all.answers.iter().for_each(|answer| self.observer.answered_call(word(&answer.status)));
            Ok(json!(all))
        })
    }

    /// Makes the service's own calls of a turn, each of which comes with the place of its answer.
    ///
    /// If any changes something, they are made one by one under the task's claim. Otherwise they are made together, and
    /// the task is left to other requests meanwhile. A claim on the first read then shows that they are not abandoned.
    fn dispatch(&self, mut task: Task, calls: &[(usize, EventId)], all: &mut Answers) -> Result<Task> {
        let (id, policy) = (&task.entry().id.clone(), task.policy().clone());
        let first_read = calls.first().filter(|_| calls.iter().all(|(_, call)| task.only_reads(*call)));
        let reading = first_read.map(|(_, call)| self.store.journal()?.claim_call(id, *call)).transpose()?;
        for batch in calls.chunks(if reading.is_some() { calls.len() } else { 1 }) {
            let pending = batch.iter().map(|(_, call)| task.start(*call)).collect::<Result<Vec<_>>>()?;
            task.save()?;
            let attempts;
            (attempts, task) = if reading.is_some() {
                self.open_tasks.put(task);
                (attempt_all(&policy, &pending)?, self.reclaim(id)?)
            } else {
                (attempt_all(&policy, &pending)?, task)
            };
            for (&(place, call), attempt) in batch.iter().zip(attempts) {
                let answer = task.result(task.awaiting_result(call.number())?, attempt)?;
                all.answers[place] = CallAnswer::of(call.number(), answer);
            }
            self.save(&mut task, json!(all))?;
        }
        Ok(task)
    }

    /// Waits for as long as other requests have the task, since giving up would lose the results.
    fn reclaim(&self, id: &TransactionId) -> Result<Task> {
        loop {
            match self.resume(id) {
                Err(RuntimeError::InUse(_)) => {}
                resumed => return resumed,
            }
        }
    }

    /// Gives the task to `step`, unless an earlier request with the key has taken that step.
    fn unless_answered(&self, id: &TransactionId, step: impl FnOnce(Task) -> Result<Json>) -> Result<Json> {
        let (state, resumed) = match self.resume(id) {
            Err(error @ RuntimeError::Request(RequestError::NotOpen { state, .. })) => (state, Err(error)),
            resumed => (State::Open, Ok(resumed?)),
        };
        // Only after the claim, since a request that has that has not given its last answer.
        let Some(answer) = self.earlier_answer()? else { return step(resumed?) };
        let calls = Answers::deserialize(&answer).unwrap_or_default().answers;
        let (to_run, others): (Vec<_>, Vec<_>) = calls.iter().partition(|own| own.status == CallStatus::Run);
        match resumed {
            Ok(task) => {
                // The first request may have let go of the claim, and still be making its reads.
                let is_unfinished = others.iter().any(|own| task.awaiting_result(own.call).is_ok());
                self.open_tasks.put(task);
                if is_unfinished { Err(RuntimeError::InUse(id.clone())) } else { Ok(answer) }
            }
            // A client that never heard that answer must not start on its calls now.
            Err(error) if !to_run.is_empty() && matches!(state, State::Aborting | State::Aborted) => {
                Err(error)
            }
            Err(_) => Ok(answer),
        }
    }

    fn save(&self, task: &mut Task, answer: Json) -> Result<Json> {
        task.atomically(|task| task.save().and_then(|()| self.record(Some(&task.entry().id), answer)))
    }

    /// A step that comes out of turn or past the limit is refused before it changes the task, so the trace need not be read again.
    fn refuse(&self, task: Task, error: RuntimeError) -> Result<Json> {
        use RequestError::{ConversationTooLong, InFlight, NotInFlight};
        if matches!(error, RuntimeError::Request(InFlight(_) | NotInFlight(_) | ConversationTooLong { .. })) {
            self.open_tasks.put(task);
        }
        Err(error)
    }
}

fn attempt_all(policy: &Policy, calls: &[Pending]) -> Result<Vec<Attempt>> {
    let together = |calls: &[Pending]| {
        thread::scope(|scope| {
            let threads = calls.iter().map(|call| scope.spawn(|| call.attempt(&mut Http::new(policy))));
            Vec::from_iter(Vec::from_iter(threads).into_iter().map(|thread| thread.join()))
        })
    };
    calls.chunks(MOST_AT_ONCE).flat_map(together).map(|joined| joined.or(Err(RuntimeError::Broken))).collect()
}

//! A client's turn: its calls are judged, and the service makes those that are not the client's to make.

use std::collections::BTreeMap;
use std::thread;

use serde_json::Value as Json;

use super::ClientRequest;
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::{
    Answer, Attempt, Http, INTERRUPTED, Pending, Proposed, Request, RequestError, RuntimeError, Task,
    ToolCall, TransactionId,
};
use crate::trace::EventId;

/// How many reads of one turn are made at once.
const MOST_AT_ONCE: usize = 16;

/// What a client is told of a call.
pub(crate) enum CallOutcome {
    /// It is to make the call, and give its result.
    Run(Request),
    Answered(Answer),
}

impl ClientRequest {
    /// `encode` makes the answer from the outcomes, which are by the calls' numbers.
    pub(crate) fn propose(
        &self,
        mut task: Task,
        calls: Vec<ToolCall>,
        encode: impl Fn(&BTreeMap<usize, CallOutcome>) -> Json,
    ) -> Result<Json> {
        if let Err(error) = task.require_ready() {
            self.release(task);
            return Err(error);
        }
        let (proposed, mut outcomes, mut dispatched) = (task.propose(calls)?, BTreeMap::new(), Vec::new());
        let (id, stopped) = (task.entry().id.clone(), task.stopped());
        for Proposed { call, answer, .. } in proposed {
            let event = EventId(call - 1);
            let outcome = match stopped.clone().map(Answer::Stopped).or(answer) {
                Some(answer) => CallOutcome::Answered(answer),
                None if task.is_for_client(event) => CallOutcome::Run(task.start(event)?.request),
                None => {
                    dispatched.push(event);
                    // This is what a retry finds, if the instance dies before it has better.
                    CallOutcome::Answered(Answer::Failed(INTERRUPTED.to_owned()))
                }
            };
            outcomes.insert(call, outcome);
        }
        let mut answer = task.atomically(|task| {
            let answer = self.save(task, encode(&outcomes))?;
            stopped
                .map_or(Ok(()), |verdict| task.settlement()?.stop("the policy stopped it", Some(verdict)))?;
            Ok(answer)
        })?;
        if task.is_stopped() {
            return self.proceed(&mut task.settlement()?).map(|()| answer);
        }

        // A call that changes something is made alone, under the task's claim. Reads are made together, and the task is
        // left to other requests meanwhile. A claim on the first of them shows that they have not been abandoned.
        let first_read = dispatched.first().filter(|_| dispatched.iter().all(|call| task.only_reads(*call)));
        let reading = first_read.map(|call| self.store.journal()?.claim_call(&id, *call)).transpose()?;
        let policy = task.policy().clone();
        for batch in dispatched.chunks(if reading.is_some() { dispatched.len() } else { 1 }) {
            let pending = batch.iter().map(|call| task.start(*call)).collect::<Result<Vec<_>>>()?;
            task.save()?;
            let attempts;
            if reading.is_some() {
                self.release(task);
                attempts = attempt_all(&policy, &pending)?;
                task = self.reclaim(&id)?;
            } else {
                attempts = attempt_all(&policy, &pending)?;
            }
            for (call, attempt) in batch.iter().map(|call| call.number()).zip(attempts) {
                let result = task.result(task.awaiting_result(call)?, attempt)?;
                outcomes.insert(call, CallOutcome::Answered(result));
            }
            answer = self.save(&mut task, encode(&outcomes))?;
        }
        self.release(task);
        Ok(answer)
    }

    /// Records what came of the call with this number, which the client has made.
    pub(crate) fn result(
        &self,
        mut task: Task,
        number: usize,
        attempt: Attempt,
        encode: impl Fn(&CallOutcome) -> Json,
    ) -> Result<Json> {
        let Some(call) = task.awaiting_result(number).ok().filter(|call| task.is_for_client(*call)) else {
            self.release(task);
            return Err(RequestError::NotInFlight(number).into());
        };
        let outcome = CallOutcome::Answered(task.result(call, attempt)?);
        self.finish(task, encode(&outcome))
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

//! One task. The Python package calls it from one thread at a time.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use pyo3::prelude::*;
use serde_json::{Value as Json, json};
use tidegate::trace::Grant;
use tidegate::{Answer, Runtime, RuntimeError};

use crate::host::{AllTools, Host};
use crate::policy::Policy;
use crate::store::Store;
use crate::{duration, exception, failure, settled, to_text, verdict};

type Task = tidegate::Transaction<AllTools>;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Transaction {
    #[pyo3(get)]
    id: String,
    task: Mutex<Option<Task>>,
}

/// The attributes of a `tidegate._transaction.Settings`.
#[derive(FromPyObject)]
struct Settings {
    workspace: PathBuf,
    conversation: Option<String>,
    on_violation: String,
    show_secrets: bool,
    lifetime: f64,
}

impl Transaction {
    fn take(&self) -> Result<Task, RuntimeError> {
        self.task.lock().unwrap_or_else(PoisonError::into_inner).take().ok_or(RuntimeError::Broken)
    }

    /// A step that panics does not put the task back, so nothing is left to commit.
    fn step<R: Send>(
        &self,
        py: Python<'_>,
        step: impl FnOnce(&mut Task) -> Result<R, RuntimeError> + Send,
    ) -> PyResult<R> {
        py.detach(|| {
            let mut task = self.take()?;
            let result = step(&mut task);
            *self.task.lock().unwrap_or_else(PoisonError::into_inner) = Some(task);
            result
        })
        .map_err(failure)
    }
}

#[pymethods]
impl Transaction {
    #[new]
    fn new(
        py: Python<'_>,
        policy: &Policy,
        store: &Store,
        settings: Settings,
        worker: Py<PyAny>,
    ) -> PyResult<Self> {
        let mode: fn(Task) -> Task = match settings.on_violation.as_str() {
            "stop" => |task| task,
            "refuse" => Task::refusing_calls,
            "repair" => Task::repairing,
            "hold" => Task::holding_for_repair,
            other => {
                let message = format!("on_violation is stop, refuse, repair or hold, not {other:?}");
                return Err(exception("UsageError", message));
            }
        };
        let runtime = Runtime::with_store(policy.0.clone(), store.0.clone())
            .with_lifetime(duration(settings.lifetime)?);
        let tools = Host::new(worker).tools(&policy.0);
        let task = py.detach(|| match &settings.conversation {
            Some(name) => runtime.begin_in(name, &settings.workspace, tools),
            None => runtime.begin(&settings.workspace, tools),
        });
        let task = mode(task.map_err(failure)?);
        let task = if settings.show_secrets { task.showing_secrets() } else { task };
        Ok(Self { id: task.id().to_string(), task: Mutex::new(Some(task)) })
    }

    fn system(&self, py: Python<'_>, text: String) -> PyResult<()> {
        self.step(py, |task| task.system(text))
    }

    fn user(&self, py: Python<'_>, text: String) -> PyResult<()> {
        self.step(py, |task| task.user(text))
    }

    fn relay(&self, py: Python<'_>, text: String, evidence: &str) -> PyResult<()> {
        let evidence = parsed_evidence(evidence)?;
        self.step(py, |task| task.relay_with_evidence(text, evidence))
    }

    fn reply(&self, py: Python<'_>, text: String, evidence: &str) -> PyResult<String> {
        let evidence = parsed_evidence(evidence)?;
        self.step(py, |task| task.reply_with_evidence(text, evidence))
    }

    fn events_after(&self, py: Python<'_>, known: usize) -> PyResult<Vec<String>> {
        self.step(py, |task| Ok(task.events_after(known)))
    }

    fn grant(
        &self,
        py: Python<'_>,
        tools: Vec<String>,
        targets: Option<Vec<String>>,
        destinations: Option<Vec<String>>,
        until: Option<f64>,
    ) -> PyResult<()> {
        let mut grant = Grant::of(tools);
        if let Some(targets) = targets {
            grant = grant.targets(targets);
        }
        if let Some(destinations) = destinations {
            grant = grant.destinations(destinations);
        }
        if let Some(until) = until {
            grant = grant.until(SystemTime::UNIX_EPOCH + duration(until.max(0.0))?);
        }
        self.step(py, |task| task.grant(&grant))
    }

    fn turn(&self, py: Python<'_>, calls: Vec<(String, String, String)>) -> PyResult<String> {
        // The runtime refuses a call whose arguments are no object, and tells the agent why.
        let parsed = |arguments: &str| serde_json::from_str(arguments).unwrap_or(Json::Null);
        let calls = calls.iter().map(|(tool, arguments, evidence)| {
            Ok(tidegate::ToolCall::new(tool, parsed(arguments)).with_evidence(parsed_evidence(evidence)?))
        });
        let calls = calls.collect::<PyResult<Vec<_>>>()?;
        to_text(&Vec::from_iter(
            self.step(py, |task| {
                task.propose(calls)?
                    .into_iter()
                    .map(|call| task.complete(call))
                    .collect::<Result<Vec<_>, _>>()
            })?
            .iter()
            .map(answer),
        ))
    }

    fn commit(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| settled(self.take().and_then(Task::commit)))
    }

    fn abort(&self, py: Python<'_>, reason: &str) -> PyResult<()> {
        // If a panic took the task, the store aborts it as one whose owner died.
        py.detach(|| self.take().map_or(Ok(()), |task| task.abort(reason))).map_err(failure)
    }
}

fn parsed_evidence(text: &str) -> PyResult<Json> {
    serde_json::from_str(text).map_err(|error| exception("EvidenceError", error))
}

fn answer(answer: &Answer) -> Json {
    let text = answer.text();
    match answer {
        Answer::Done(_) => json!({ "status": "done", "text": text }),
        Answer::Failed(_) => json!({ "status": "failed", "text": text }),
        Answer::Refused(_) => json!({ "status": "refused", "text": text }),
        Answer::Held(receipt) => json!({ "status": "held", "text": text, "receipt": receipt }),
        Answer::Stopped(found) => json!({ "stopped": verdict(found) }),
    }
}

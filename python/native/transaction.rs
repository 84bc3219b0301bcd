//! `_native.Transaction`: an open transaction. Each step holds its lock, but no tool runs under that.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde_json::{Value as Json, json};
use tidegate::trace::Grant;
use tidegate::{Answer, Mode, OnViolation, RequestError, Runtime, RuntimeError, ToolCall};

use crate::host::Host;
use crate::policy::Policy;
use crate::store::Store;
use crate::{duration, exception, failure, settled, to_text, verdict};

type Task = tidegate::Transaction<Host>;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Transaction {
    #[pyo3(get)]
    id: String,
    /// How many of its events belong to earlier transactions of its conversation.
    #[pyo3(get)]
    inherited_events: usize,
    host: Host,
    /// `None` once it has ended.
    task: Mutex<Option<Task>>,
}

/// The attributes of a `tidegate._task.Settings`.
#[derive(FromPyObject)]
struct Settings {
    workspace: PathBuf,
    conversation: Option<String>,
    lifetime: f64,
    on_violation: String,
    show_secrets: bool,
    resumable: bool,
    requester: Option<String>,
    resumes: Option<String>,
}

impl Transaction {
    /// After a panic the runtime itself knows that the task is broken, and can only abort it.
    fn lock(&self) -> MutexGuard<'_, Option<Task>> {
        self.task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn step<R: Send>(
        &self,
        py: Python<'_>,
        step: impl FnOnce(&mut Task) -> Result<R, RuntimeError> + Send,
    ) -> PyResult<R> {
        py.detach(|| step(self.lock().as_mut().ok_or(RuntimeError::Broken)?)).map_err(failure)
    }

    /// Gives up the task, for `job` to end.
    fn take(&self, job: Py<PyAny>) -> Option<Task> {
        self.lock().take().inspect(|_| self.host.attend(job))
    }
}

/// A paused task is dropped when Python exits. It stays open if it is resumable, and is otherwise aborted.
impl Drop for Transaction {
    fn drop(&mut self) {
        _ = self.lock().take().map(Task::detach);
    }
}

#[pymethods]
impl Transaction {
    #[new]
    fn new(py: Python<'_>, policy: &Policy, store: &Store, settings: Settings) -> PyResult<Self> {
        let on_violation = match settings.on_violation.as_str() {
            "hold" => OnViolation::HoldForRepair,
            word => word.parse().map_err(|_| {
                exception(
                    "UsageError",
                    format!("on_violation is stop, refuse, repair, hold or observe, not {word:?}"),
                )
            })?,
        };
        let (shows_secrets, is_resumable) = (settings.show_secrets, settings.resumable);
        let runtime = Runtime::with_store(policy.0.clone(), store.0.clone())
            .with_mode(Mode { on_violation, shows_secrets, is_resumable, ..Mode::default() })
            .with_lifetime(duration(settings.lifetime)?);
        let runtime = settings.requester.iter().fold(runtime, |runtime, name| runtime.with_requester(name));
        let host = Host::unattended(&policy.0);
        let task = py.detach(|| match (&settings.resumes, &settings.conversation) {
            (Some(id), _) => runtime.resume(&store.0.find(id)?, host.clone()),
            (None, Some(name)) => runtime.begin_in(name, &settings.workspace, host.clone()),
            (None, None) => runtime.begin(&settings.workspace, host.clone()),
        });
        let task = task.map_err(failure)?;
        let (id, inherited_events) = (task.id().to_string(), task.inherited_events());
        Ok(Self { id, inherited_events, host, task: Mutex::new(Some(task)) })
    }

    /// Gives a reply back with its handles filled in.
    fn record(
        &self,
        py: Python<'_>,
        speaker: &str,
        text: String,
        evidence: &str,
    ) -> PyResult<Option<String>> {
        let evidence = parsed_evidence(evidence)?;
        self.step(py, |task| match speaker {
            "system" => task.system(text).map(|()| None),
            "user" => task.user(text).map(|()| None),
            "reply" => task.reply_with_evidence(text, evidence).map(Some),
            _ => task.relay_with_evidence(text, evidence).map(|()| None),
        })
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

    /// Takes each call's tool, arguments and evidence. If they must wait for a call in flight, gives its number.
    fn propose(&self, py: Python<'_>, calls: Vec<(String, String, String)>) -> PyResult<Py<PyAny>> {
        let calls = calls.into_iter().map(|(tool, arguments, evidence)| {
            // The runtime refuses a call whose arguments are no object, and tells the agent why.
            let arguments = serde_json::from_str(&arguments).unwrap_or_default();
            Ok(ToolCall::new(tool, arguments).with_evidence(parsed_evidence(&evidence)?))
        });
        let calls = calls.collect::<PyResult<Vec<_>>>()?;
        let proposed = match self.step(py, |task| Ok(task.propose(calls)))? {
            Err(RuntimeError::Request(RequestError::InFlight(call))) => return call.into_py_any(py),
            proposed => proposed.map_err(failure)?.into_iter(),
        };
        let proposed =
            proposed.map(|own| json!([own.call, own.answer.as_ref().map(answer), own.idempotency_key]));
        to_text(&Vec::from_iter(proposed))?.into_py_any(py)
    }

    /// Has `job` make a call that is in flight, and records what came of it.
    fn complete(&self, py: Python<'_>, call: usize, job: Py<PyAny>) -> PyResult<String> {
        let pending = self.step(py, |task| task.start(call))?;
        let attempt = py.detach(|| pending.attempt(&mut self.host.with(job)));
        to_text(&answer(&self.step(py, |task| task.result(call, attempt))?))
    }

    fn commit(&self, py: Python<'_>, job: Py<PyAny>) -> PyResult<String> {
        py.detach(|| settled(self.take(job).map_or(Err(RuntimeError::Broken), Task::commit)))
    }

    fn abort(&self, py: Python<'_>, reason: &str, job: Py<PyAny>) -> PyResult<()> {
        py.detach(|| self.take(job).map_or(Ok(()), |task| task.abort(reason))).map_err(failure)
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

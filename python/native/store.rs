//! `_native.Store`: the journal, in which transactions are inspected and settled.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::json;
use tidegate::{Place, Resolution, RuntimeError, TransactionId};

use crate::host::Host;
use crate::policy::Policy;
use crate::{duration, exception, failure, settled, to_text, verdict};

/// With its folder.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Store(pub tidegate::Store, PathBuf);

impl Store {
    /// Works on the one transaction whose id begins with `prefix`.
    fn on<R: Send>(
        &self,
        py: Python<'_>,
        prefix: &str,
        work: impl FnOnce(&tidegate::Store, &TransactionId) -> Result<R, RuntimeError> + Send,
    ) -> PyResult<R> {
        py.detach(|| work(&self.0, &self.0.find(prefix)?)).map_err(failure)
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, home: Option<PathBuf>, attempts: u32, first_wait: f64) -> PyResult<Self> {
        let first_wait = duration(first_wait)?;
        let store = py.detach(|| home.as_ref().map_or_else(tidegate::Store::new, tidegate::Store::open));
        let store = store.map_err(failure)?.with_retries(attempts, first_wait);
        Ok(Self(store, home.map_or_else(tidegate::Store::default_home, Ok).map_err(failure)?.canonicalize()?))
    }

    #[getter]
    fn home(&self) -> String {
        self.1.to_string_lossy().into_owned()
    }

    fn transactions(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| to_text(&self.0.transactions().map_err(failure)?))
    }

    fn summary(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        to_text(&self.on(py, id, tidegate::Store::summary)?)
    }

    fn observed(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        let log = self.on(py, id, |store, id| store.audit(Some(id)))?.into_iter();
        to_text(&Vec::from_iter(log.filter(|record| record.action == "observed").map(|record| record.detail)))
    }

    fn audit(&self, py: Python<'_>, id: Option<&str>) -> PyResult<String> {
        let read = || {
            // The log outlives a transaction that is pruned, which only its whole id then names.
            let find = |id: &str| match self.0.find(id) {
                Err(RuntimeError::UnknownTransaction(id)) => Ok(id),
                found => found,
            };
            self.0.audit(id.map(find).transpose()?.as_ref())
        };
        to_text(&py.detach(read).map_err(failure)?)
    }

    fn verify_audit(&self, py: Python<'_>, head: Option<&str>) -> PyResult<String> {
        py.detach(|| to_text(&self.0.verify_audit(head).map_err(failure)?))
    }

    fn labels(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| to_text(&Vec::from_iter(self.0.labels().map_err(failure)?)))
    }

    fn clear_labels(
        &self,
        py: Python<'_>,
        files: Vec<PathBuf>,
        keys: Vec<String>,
        person: &str,
    ) -> PyResult<()> {
        let places = files.into_iter().map(Place::File).chain(keys.into_iter().map(Place::Memory));
        py.detach(|| self.0.clear_labels(&Vec::from_iter(places), person)).map_err(failure)
    }

    fn review(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        let review = self.on(py, id, tidegate::Store::review)?;
        let mut json = json!(review.summary);
        json["outcome"] = json!(review.outcome);
        json["verdict"] = verdict(&review.verdict);
        json["files"] = json!(review.files);
        json["actions"] = json!(review.actions);
        json["repair"] = json!(review.repair.as_ref().map_or(&[][..], |repair| repair.steps()));
        to_text(&json)
    }

    fn diff(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        self.on(py, id, tidegate::Store::diff)
    }

    fn trace(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        self.on(py, id, |store, id| Ok(store.export(id)?.to_json_lines()))
    }

    fn approve(&self, py: Python<'_>, id: &str, event: usize, person: &str, lifetime: f64) -> PyResult<()> {
        let lifetime = duration(lifetime)?;
        self.on(py, id, |store, id| store.approve(id, event, person, lifetime))
    }

    fn deny(&self, py: Python<'_>, id: &str, event: usize, person: &str) -> PyResult<()> {
        self.on(py, id, |store, id| store.deny(id, event, person))
    }

    fn resolve(
        &self,
        py: Python<'_>,
        id: &str,
        event: usize,
        finding: &str,
        answer: String,
        person: &str,
    ) -> PyResult<()> {
        let resolution = match finding {
            "sent" => Resolution::Sent(answer),
            "retry" => Resolution::Retry,
            "drop" => Resolution::Drop,
            other => {
                return Err(exception(
                    "UsageError",
                    format!("a finding is sent, retry or drop, not {other:?}"),
                ));
            }
        };
        self.on(py, id, |store, id| store.resolve(id, event, &resolution, person))
    }

    fn commit(&self, py: Python<'_>, id: &str, repairer: Option<&str>, job: Py<PyAny>) -> PyResult<String> {
        settled(self.on(py, id, |store, id| {
            let tools = Host::new(&store.policy(id)?, job);
            Ok(match repairer {
                Some(person) => store.repair(id, person, tools),
                None => store.commit(id, tools),
            })
        })?)
    }

    fn abort(&self, py: Python<'_>, id: &str, reason: &str, job: Py<PyAny>) -> PyResult<()> {
        self.on(py, id, |store, id| match store.policy(id) {
            Ok(policy) => store.abort(id, reason, Host::new(&policy, job)),
            // Without a policy that compiles, nothing is sent.
            Err(_) => store.abort(id, reason, |_: &tidegate::Request| Err(String::new())),
        })
    }

    fn recover(&self, py: Python<'_>, job: Py<PyAny>) -> PyResult<String> {
        let host = |policy: &tidegate::Policy| Host::new(policy, Python::attach(|py| job.clone_ref(py)));
        py.detach(|| to_text(&self.0.recover(host).map_err(failure)?))
    }

    fn receipt(&self, py: Python<'_>, receipt: &str, conversation: Option<&str>) -> PyResult<String> {
        py.detach(|| to_text(&self.0.receipt(receipt, conversation).map_err(failure)?))
    }

    fn staged(&self, py: Python<'_>, id: &str, policy: &Policy) -> PyResult<String> {
        to_text(&self.on(py, id, |store, id| store.staged(id, &policy.0))?)
    }

    fn uncommitted(&self, py: Python<'_>, conversation: &str, policy: &Policy) -> PyResult<String> {
        py.detach(|| to_text(&self.0.uncommitted(conversation, &policy.0).map_err(failure)?))
    }

    fn end_conversation(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        py.detach(|| self.0.end_conversation(name)).map_err(failure)
    }
}

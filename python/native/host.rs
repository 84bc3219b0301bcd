//! The host's tools as the runtime sees them: a Python job runs each, unless its spec has `http`.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pyo3::prelude::*;
use serde_json::json;
use tidegate::{Attempt, Http, Policy, Request, Tools};

#[derive(Clone)]
pub(crate) struct Host {
    http: Http,
    /// A `tidegate._jobs.Job`. A transaction's own host is given the one that ends it, and sends nothing before.
    job: Arc<OnceLock<Py<PyAny>>>,
}

impl Host {
    pub(crate) fn new(policy: &Policy, job: Py<PyAny>) -> Self {
        Self::unattended(policy).with(job)
    }

    pub(crate) fn unattended(policy: &Policy) -> Self {
        Self { http: Http::new(policy), job: Arc::default() }
    }

    pub(crate) fn with(&self, job: Py<PyAny>) -> Self {
        Self { http: self.http.clone(), job: Arc::new(job.into()) }
    }

    pub(crate) fn attend(&self, job: Py<PyAny>) {
        _ = self.job.set(job);
    }
}

impl Tools for Host {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self.send(request).into()
    }

    fn send(&mut self, request: &Request) -> Attempt {
        let Some(job) = self.job.get().filter(|_| !self.http.offers(&request.tool)) else {
            return self.http.send(request);
        };
        let files =
            BTreeMap::from_iter(request.files.iter().map(|(name, copy)| (name, copy.to_string_lossy())));
        let request = json!({
            "tool": request.tool,
            "arguments": request.arguments,
            "idempotency_key": request.idempotency_key,
            "files": files,
        });
        let outcome: PyResult<(String, String, Option<f64>)> =
            Python::attach(|py| job.call_method1(py, "attempt", (request.to_string(),))?.extract(py));
        let (kind, said, wait) = outcome.unwrap_or_else(|error| (String::new(), error.to_string(), None));
        let retry_after = wait.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        match kind.as_str() {
            "done" => Attempt::Done(said),
            "rejected" => Attempt::Rejected(said),
            "unavailable" => Attempt::Unavailable { reason: said, retry_after },
            _ => Attempt::Doubtful { reason: said, retry_after },
        }
    }

    fn offers(&self, tool: &str) -> bool {
        let ask = |job: &Py<PyAny>| {
            Python::attach(|py| job.call_method1(py, "offers", (tool, self.http.offers(tool)))?.extract(py))
        };
        self.job.get().is_some_and(|job| ask(job).unwrap_or(false))
    }
}

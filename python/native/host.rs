//! Has a Python object run the tools.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use serde_json::json;
use tidegate::{Attempt, Http, Policy, Request, Tools};

/// A `tidegate._worker.Worker`.
#[derive(Clone)]
pub(crate) struct Host(Arc<Py<PyAny>>);

impl Host {
    pub(crate) fn new(worker: Py<PyAny>) -> Self {
        Self(Arc::new(worker))
    }

    /// Its tools, and those that the policy's specs carry out over HTTP.
    pub(crate) fn tools(&self, policy: &Policy) -> AllTools {
        AllTools { host: self.clone(), http: Http::new(policy) }
    }

    fn ask(&self, method: &str, tool: &str) -> bool {
        Python::attach(|py| self.0.call_method1(py, method, (tool,))?.extract(py)).unwrap_or(false)
    }

    fn attempt(&self, request: &Request) -> Attempt {
        let files =
            BTreeMap::from_iter(request.files.iter().map(|(name, copy)| (name, copy.to_string_lossy())));
        let request = json!({
            "tool": request.tool,
            "arguments": request.arguments,
            "idempotency_key": request.idempotency_key,
            "files": files,
        });
        let outcome: PyResult<(String, String, Option<f64>)> =
            Python::attach(|py| self.0.call_method1(py, "attempt", (request.to_string(),))?.extract(py));
        let (kind, said, wait) = outcome.unwrap_or_else(|error| (String::new(), error.to_string(), None));
        let retry_after = wait.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        match kind.as_str() {
            "done" => Attempt::Done(said),
            "rejected" => Attempt::Rejected(said),
            "unavailable" => Attempt::Unavailable { reason: said, retry_after },
            _ => Attempt::Doubtful { reason: said, retry_after },
        }
    }
}

pub(crate) struct AllTools {
    host: Host,
    http: Http,
}

impl Tools for AllTools {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self.send(request).into()
    }

    fn send(&mut self, request: &Request) -> Attempt {
        if self.http.offers(&request.tool) { self.http.send(request) } else { self.host.attempt(request) }
    }

    /// Once its caller is interrupted it offers nothing, so that no more leaves, over HTTP either.
    fn offers(&self, tool: &str) -> bool {
        self.host.ask(if self.http.offers(tool) { "is_attended" } else { "offers" }, tool)
    }
}

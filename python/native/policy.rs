//! `_native.Policy`: a compiled policy, which can also judge recorded traces.

use std::path::PathBuf;
use std::time::SystemTime;

use pyo3::prelude::*;
use tidegate::{Http, Options, PolicyError, Tools, Trace};

use crate::{exception, to_text, verdict};

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Policy(pub tidegate::Policy);

fn compiled(policy: Result<tidegate::Policy, PolicyError>) -> PyResult<Policy> {
    policy.map(Policy).map_err(|error| exception("PolicyError", error))
}

#[pymethods]
impl Policy {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| compiled(tidegate::Policy::load(path)))
    }

    #[staticmethod]
    fn standard(py: Python<'_>) -> PyResult<Self> {
        py.detach(|| compiled(tidegate::Policy::standard()))
    }

    #[staticmethod]
    fn from_sources(py: Python<'_>, sources: Vec<(String, String)>) -> PyResult<Self> {
        let sources = sources.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        py.detach(|| compiled(tidegate::Policy::from_sources(sources)))
    }

    fn has_http(&self, tool: &str) -> bool {
        Http::new(&self.0).offers(tool)
    }

    /// As JSON text, which is `null` for a call that only reads.
    fn action(&self, tool: &str, arguments: &str) -> PyResult<String> {
        to_text(&self.0.action(tool, serde_json::from_str(arguments).unwrap_or_default()))
    }

    #[staticmethod]
    fn copied(py: Python<'_>, sources: Vec<String>, arguments: &str) -> Vec<bool> {
        let arguments = serde_json::from_str(arguments).unwrap_or_default();
        py.detach(|| tidegate::Policy::copied(sources.iter().map(String::as_str), &arguments))
    }

    #[staticmethod]
    fn native_trace(py: Python<'_>, trace: &[u8]) -> PyResult<String> {
        let trace = py.detach(|| Trace::parse(trace)).map_err(|error| exception("TraceError", error))?;
        Ok(trace.to_json_lines())
    }

    fn check(&self, py: Python<'_>, trace: &[u8]) -> PyResult<String> {
        py.detach(|| {
            let trace = Trace::parse(trace).map_err(|error| exception("TraceError", error))?;
            let mut options = Options::default();
            (options.now, options.remedy) = (Some(SystemTime::now()), true);
            let found = self.0.check(&trace, &options).map_err(|error| exception("TraceError", error))?;
            to_text(&verdict(&found))
        })
    }
}

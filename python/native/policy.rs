//! Compiles policies, and judges recorded traces.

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

//! The extension module `tidegate._native`, which only the Python package calls.
//!
//! Values cross as JSON text. Every call that can take time lets go of the GIL.

mod host;
mod policy;
mod sqlite;
mod store;
mod transaction;

use std::time::Duration;

use pyo3::prelude::*;
use serde_json::{Value as Json, json};
use tidegate::{RuntimeError, Settled, Verdict};

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{policy::Policy, sqlite::serve_sqlite, store::Store, transaction::Transaction};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::sqlite::use_workers(module)
    }
}

/// An exception of the class in `tidegate._errors` with that name.
fn exception(class: &str, message: impl ToString) -> PyErr {
    Python::attach(|py| {
        let made =
            py.import("tidegate._errors").and_then(|all| all.call_method1(class, (message.to_string(),)));
        made.map_or_else(|error| error, PyErr::from_value)
    })
}

fn failure(error: RuntimeError) -> PyErr {
    let class = match error {
        RuntimeError::Unfinished { .. } => "Unfinished",
        RuntimeError::Postponed { .. } => "Postponed",
        RuntimeError::Aborted(_)
        | RuntimeError::Stale(_)
        | RuntimeError::StaleRows(_)
        | RuntimeError::Altered(_)
        | RuntimeError::Expired => "Aborted",
        RuntimeError::Request(_)
        | RuntimeError::Workspace(_)
        | RuntimeError::StoreSetup(_)
        | RuntimeError::Malformed(_)
        | RuntimeError::UnknownTransaction(_)
        | RuntimeError::InUse(_)
        | RuntimeError::ConversationBusy { .. } => "UsageError",
        _ => "TidegateError",
    };
    exception(class, error)
}

fn to_text(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| exception("TidegateError", error))
}

fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| exception("UsageError", format!("{seconds} seconds is not a length of time")))
}

fn verdict(verdict: &Verdict) -> Json {
    json!({
        "outcome": verdict.outcome(),
        "violations": verdict.violations(),
        "remedy": verdict.remedy().map_or(&[][..], |remedy| remedy.steps()),
        "explanation": verdict.to_string(),
        "for_agent": verdict.for_agent(),
    })
}

fn settled(settled: Result<Settled, RuntimeError>) -> PyResult<String> {
    to_text(&match settled.map_err(failure)? {
        Settled::Held(found) => json!({ "held": verdict(&found) }),
        Settled::Stopped(found) => json!({ "stopped": verdict(&found) }),
        Settled::Committed(commit) => json!({ "committed": {
            "verdict": verdict(&commit.verdict),
            "changed": Vec::from_iter(commit.changed.iter().map(|path| path.to_string_lossy())),
            "released": commit.released,
            "unsent": commit.unsent,
            "dropped": commit.dropped,
            "withheld": commit.withheld,
        }}),
    })
}

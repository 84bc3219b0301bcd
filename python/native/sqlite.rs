//! Keeps the runtime's SQLite out of this process, where Python's own may have the same database open.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Loads this extension alone, which is much faster than importing the package.
const WORKER: &str = "import importlib.util as u, sys
spec = u.spec_from_file_location('_native', sys.argv[1])
module = u.module_from_spec(spec)
spec.loader.exec_module(module)
module.serve_sqlite()";

pub(crate) fn use_workers(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // With no interpreter to start, a call of such a tool fails and says so.
    let python: Option<OsString> = module.py().import("sys")?.getattr("executable")?.extract()?;
    let mut arguments = Vec::from(["-I", "-S", "-c", WORKER].map(OsString::from));
    arguments.push(module.getattr("__file__")?.extract()?);
    tidegate::run_sqlite_in(python.unwrap_or_default(), arguments);
    Ok(())
}

#[pyfunction]
pub(crate) fn serve_sqlite() {
    // It fails only if its parent has gone, and there is then nobody to tell.
    _ = tidegate::serve_sqlite();
}

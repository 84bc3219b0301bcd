//! The built-in names of the language, as tables: functions, value predicates, and the fields and flags of events.
//!
//! The checker, the explanations and the language server read these tables, and so do the grounder and the analysis
//! for value predicates. A new name is a new row here, and a way to compute it in `facts`.

pub(crate) mod fields;
pub(crate) mod functions;
pub(crate) mod predicates;

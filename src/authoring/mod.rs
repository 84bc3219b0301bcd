//! Tools for those who write policies.

mod format;

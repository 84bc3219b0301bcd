//! Tools for those who write policies.

mod format;
#[cfg(feature = "lsp")]
pub(crate) mod lsp;

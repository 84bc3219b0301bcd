//! The protocols that Tidegate speaks. An adapter translates its protocol into the steps of the layers
//! below it and back, and decides nothing itself.

#[cfg(all(feature = "cli", target_os = "linux"))]
pub mod agent;
#[cfg(feature = "serve")]
pub(crate) mod console;
pub(crate) mod hooks;
#[cfg(feature = "lsp")]
pub(crate) mod lsp;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "serve")]
pub(crate) mod service;

//! Lineage: tracking how data flows from one event to another.
//!
//! Nobody can see inside the model, so there are two approximations. The [`Graph`] over-approximates, and says what
//! *could* carry a secret. [`Vouchers`] under-approximate, and say which trusted source *named* a value.

pub(crate) mod decode;
mod graph;
pub(crate) mod matching;
pub(crate) mod mention;
pub(crate) mod table;
mod vouch;

pub(crate) use graph::{Evidence, Graph, Inflow};
pub(crate) use vouch::{FirstVouchers, Vouchers};

//! Where things came from. Nobody can see inside the model, so two questions get two answers:
//! the [`Graph`] says what *could* carry a secret, and [`Vouchers`] say who *named* a destination.

pub(crate) mod decode;
mod graph;
pub(crate) mod matching;
pub(crate) mod mention;
pub(crate) mod table;
mod vouch;

pub(crate) use graph::{Evidence, Graph, Inflow};
pub(crate) use vouch::{Standing, Vouchers};

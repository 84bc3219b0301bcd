//! Where things came from. Nobody can see inside the model, so two questions get two answers:
//! the [`Graph`] says what *could* carry a secret, and [`Vouchers`] say who *named* a destination.

mod graph;
pub(crate) mod mention;
mod vouch;

pub(crate) use graph::{Evidence, Graph};
pub(crate) use vouch::Vouchers;

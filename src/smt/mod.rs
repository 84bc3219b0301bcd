//! The interface to the SMT solver: quantifier-free formulas, and Z3's answers about them. Only `solver`, its
//! `search` and `choice` name Z3's types.

pub(crate) mod choice;
pub(crate) mod circuit;
mod problem;
pub(crate) mod script;
pub(crate) mod solver;
pub(crate) mod symbol;
pub(crate) mod term;

pub(crate) use problem::Definitions;

/// Why a question got no answer. None of these may ever be taken for a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Undecided {
    BudgetSpent,
    /// The solver gave up, for this reason.
    Unknown(String),
    /// The facts alone cannot all hold, so anything would follow from them.
    Contradiction,
}

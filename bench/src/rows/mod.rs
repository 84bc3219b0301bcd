//! The rows of the table. Each can be measured alone, and none reports a time for a wrong verdict.

mod adapters;
mod build;
mod commands;
mod failing;
mod flat;
mod floor;
mod hook;
mod many_rules;
mod peers;
mod service;
mod transactions;
mod workspace;

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{Bench, rule_file};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    /// Tidegate alone on the rules that the peers are given
    Rules,
    /// Appending an event and deciding, late in a task against early
    Flat,
    /// `check` on ten times the events
    Scale,
    /// Ten times the rules
    ManyRules,
    /// A failing coding task with ten times the calls
    Transcript,
    /// A failing `check` of one large result against a passing one
    LargeResult,
    /// A failing `check` of a long task against a passing one
    Failing,
    /// A whole trace against OPA
    Opa,
    /// Each event against Dogwood, in memory and on disk
    Dogwood,
    /// A stateless decision against Cedar
    Cedar,
    /// A whole trace against Invariant
    Invariant,
    /// `replay` and `check` against parsing their files
    Parse,
    /// The peak memory of `check` and `replay`
    Memory,
    /// A hook late in a conversation against early
    Hook,
    /// A transaction on a large tree against `cp` and `git`
    Workspace,
    /// The service under load against an earlier build
    Service,
    /// Transactions with many files, many calls, or many before them
    Transactions,
    /// A read through the MCP proxy against a direct one
    Proxy,
    /// A call from Python against a sync, and against Invariant
    Python,
    /// `make demo` and `make install`, with nothing compiled yet
    Build,
}

impl Row {
    pub fn measure(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Rules => peers::alone(bench),
            Self::Flat => flat::measure(bench),
            Self::Scale => commands::scale(bench),
            Self::ManyRules => many_rules::measure(bench),
            Self::Transcript => failing::transcript(bench),
            Self::LargeResult => failing::large_result(bench),
            Self::Failing => failing::long_task(bench),
            Self::Opa => peers::opa(bench),
            Self::Dogwood => peers::dogwood(bench),
            Self::Cedar => peers::cedar(bench),
            Self::Invariant => peers::invariant(bench),
            Self::Parse => commands::parse(bench),
            Self::Memory => commands::memory(bench),
            Self::Hook => hook::measure(bench),
            Self::Workspace => workspace::measure(bench),
            Self::Service => service::measure(bench),
            Self::Transactions => transactions::measure(bench),
            Self::Proxy => adapters::proxy(bench),
            Self::Python => adapters::python(bench),
            Self::Build => build::measure(bench),
        }
    }
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// The policies that judge a [task](crate::traces::task), by name.
fn policies(bench: &Bench) -> [(&'static str, PathBuf); 2] {
    [("std.core", rule_file("core.tide")), ("example policy", bench.example.clone())]
}

//! Static analysis of policies, by bounded model checking: [`Policy::prove`](crate::Policy::prove),
//! [`diff`](crate::Policy::diff) and [`lint`](crate::Policy::lint).
//!
//! A rule is encoded over one of two symbolic traces. The over-approximation covers every real trace and more, so
//! only it can prove. The under-approximation covers only real traces, so only it can refute, and then only with a
//! trace that the gate confirms. What neither settles is undecided.

mod canonical;
mod diff;
mod encode;
mod field_summary;
mod lint;
mod over_approximation;
mod prove;
mod question;
mod specs;
mod under_approximation;
mod vocabulary;
mod world;

use std::fmt;

use crate::Trace;
use crate::trace::{Body, EventId, Status};
pub use diff::Diff;
pub use lint::{Finding, SpecCheck};

/// How long the traces are that a proof covers. `docs/reference/analysis.md` says what else is true of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound(usize);

impl Bound {
    /// The largest that can be asked for.
    pub const MOST_CALLS: usize = 64;

    /// Traces of up to this many calls. `None` if that is more than [`Self::MOST_CALLS`].
    pub fn new(calls: usize) -> Option<Self> {
        (calls <= Self::MOST_CALLS).then_some(Self(calls))
    }

    /// The most calls in a trace. Each may have a result.
    pub fn calls(self) -> usize {
        self.0
    }

    /// The most messages and grants in a trace.
    pub fn messages(self) -> usize {
        self.0 + 2
    }
}

impl Default for Bound {
    fn default() -> Self {
        Self(8)
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "up to {} and {} messages", calls(self.0), self.messages())
    }
}

fn calls(count: usize) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}

/// An attempt to show that a rule holds of all that a policy commits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// The name of the claim or the invariant.
    pub name: String,
    /// Where it is written, as `file:line`.
    pub location: String,
    /// How the attempt ended.
    pub conclusion: Conclusion,
}

/// Only `Holds` is a proof.
#[derive(Clone, Debug)]
pub enum Conclusion {
    /// No trace within the bound is a counterexample, and the rule has no threshold beyond it that matters.
    Holds,
    /// There is a counterexample, which may be longer than the bound.
    Refuted(Witness),
    /// None is within the bound, but it takes a longer trace to put the rule to the test.
    NotCovered,
    /// Neither a proof nor a counterexample was found, for this reason.
    Undecided(String),
}

/// A counterexample, which the gate has confirmed. `Display` lists its events and explains it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Witness {
    /// None that was found has fewer calls.
    pub trace: Trace,
    /// The gate's account of how it breaks the rule.
    pub explanation: String,
}

impl Witness {
    /// How many calls it has.
    pub fn calls(&self) -> usize {
        self.trace.events.iter().filter(|event| matches!(event.body, Body::Call(_))).count()
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_AT_EACH_END: usize = 10;
        let count = self.trace.events.len();
        if count == 0 {
            writeln!(out, "    (the empty trace)")?;
        }
        for index in 0..count {
            if index == SHOWN_AT_EACH_END && count > 2 * SHOWN_AT_EACH_END {
                writeln!(out, "    … {} more events", count - 2 * SHOWN_AT_EACH_END)?;
            } else if index < SHOWN_AT_EACH_END || index + SHOWN_AT_EACH_END >= count {
                writeln!(out, "    {} {}", EventId(index), self.event(index))?;
            }
        }
        write!(out, "\n{}", self.explanation)
    }
}

impl Witness {
    fn event(&self, index: usize) -> String {
        const WIDEST: usize = 160;
        let event = &self.trace.events[index];
        let mut remarks = Vec::new();
        let mut line = match &event.body {
            Body::Message(speaker, text) => format!("{} {text:?}", speaker.kind()),
            Body::Grant(grant) => format!("host grants {:?}", grant.tools),
            Body::Call(call) => {
                remarks.extend(
                    (call.status != Status::Made).then(|| format!("{:?}", call.status).to_lowercase()),
                );
                let arguments =
                    call.arguments.iter().flatten().map(|(name, value)| format!("{name}: {value}"));
                remarks.extend(call.arguments.is_none().then(|| "arguments not recorded".to_owned()));
                format!("call {}({})", call.tool, arguments.collect::<Vec<_>>().join(", "))
            }
            Body::Result(result) => {
                let flags = [(result.failed, "error"), (result.hidden, "hidden")];
                remarks.extend(flags.iter().filter(|(is, _)| *is).map(|(_, flag)| (*flag).to_owned()));
                let is_structure = result.text.starts_with(['{', '[']);
                format!(
                    "result of {}: {}",
                    result.call,
                    if is_structure { result.text.clone() } else { format!("{:?}", result.text) }
                )
            }
        };
        if let Some((end, _)) = line.char_indices().nth(WIDEST) {
            line.replace_range(end.., "…");
        }
        remarks.extend(event.from.iter().map(|source| format!("from {source}")));
        remarks.extend(event.time.map(|time| time.to_string()));
        let remarks = if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join(", ")) };
        crate::escape::printable(&(line + &remarks))
    }
}

//! A remedy as data, and its text for a person and for the agent.

use std::fmt;

use serde::Serialize;

/// The text for a person lists this many steps.
pub(super) const MOST_SHOWN: usize = 12;

/// The outcome of the search for the fewest changes after which a stopped task commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", content = "steps", rename_all = "snake_case")]
pub enum Remedy {
    /// The gate has passed the task with these steps taken. They are in the order of the trace.
    Found(Vec<RemedyStep>),
    /// Nothing that may be dropped or approved is enough.
    Impossible,
    /// The budget was spent first. There may be one.
    Undecided,
}

/// One change to a task. Its public fields hold no text from the trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RemedyStep {
    /// What is to be done.
    pub action: RemedyAction,
    /// To which event, counted from 1.
    pub event: usize,
    /// The tool, if the event is a call of one that has a spec.
    pub tool: Option<String>,
    /// For an approval, the invariants that it must cover.
    pub invariants: Vec<String>,
    /// For a drop, the other dropped events that it cannot stand without.
    pub depends_on: Vec<usize>,
    /// The event, as an explanation names it to a person.
    #[serde(skip)]
    pub(super) what: String,
}

/// What a [`RemedyStep`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RemedyAction {
    /// The effect is not sent, or the change to files is taken back.
    Drop,
    /// The reply is not shown to the user.
    Withhold,
    /// A person approves the action.
    Approve,
}

impl Remedy {
    /// None, unless it was found.
    pub fn steps(&self) -> &[RemedyStep] {
        if let Self::Found(steps) = self { steps } else { &[] }
    }

    /// The remedy as one paragraph for the agent. It quotes no untrusted text.
    pub fn for_agent(&self) -> String {
        let steps = self.steps().iter().map(|step| step.line(step.tool.as_deref().unwrap_or_default()));
        format!("{self:#}{}", steps.map(|line| format!(" {line};")).collect::<String>().trim_end_matches(';'))
    }
}

/// For a person. `{:#}` gives only the first line.
impl fmt::Display for Remedy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(steps) if steps.len() == 1 => write!(out, "The rest commits after 1 change:"),
            Self::Found(steps) => write!(out, "The rest commits after {} changes:", steps.len()),
            Self::Impossible => write!(out, "No remedy: nothing that can be dropped or approved is enough."),
            Self::Undecided => write!(out, "No remedy found: the search spent its budget."),
        }?;
        let steps = if out.alternate() { &[] } else { self.steps() };
        steps.iter().take(MOST_SHOWN).try_for_each(|step| write!(out, "\n    {step}"))?;
        match steps.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => write!(out, "\n    and {more} more, which --format json lists"),
        }
    }
}

impl RemedyStep {
    fn line(&self, what: &str) -> String {
        let numbers =
            Vec::from_iter(self.depends_on.iter().take(MOST_SHOWN).map(|event| format!("#{event}")));
        let (verb, why) = match self.action {
            RemedyAction::Approve => ("get approval of", format!(", for {}", self.invariants.join(", "))),
            RemedyAction::Withhold => ("withhold", String::new()),
            RemedyAction::Drop if numbers.is_empty() => ("drop", String::new()),
            RemedyAction::Drop => ("drop", format!(", which depends on {}", numbers.join(", "))),
        };
        format!("{verb} #{}{}{what}{why}", self.event, if what.is_empty() { "" } else { " " })
    }
}

impl fmt::Display for RemedyStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.line(&self.what))
    }
}

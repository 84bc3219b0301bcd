//! What a binder ranges over: event kinds, capabilities and tools.

use std::sync::Arc;

use crate::tools::{Capability, Tool, Tools};
use crate::trace::Speaker;

/// The union of its members.
#[derive(Clone, Debug)]
pub(crate) struct Range(pub Vec<Member>);

#[derive(Clone, Debug)]
pub(crate) enum Member {
    Kind(Kind),
    Capability(Capability),
    Tool(Arc<Tool>),
}

/// Only `Refused` includes calls that were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Event,
    Message(Speaker),
    Result,
    Grant,
    Call,
    Read,
    Mutation,
    Effect,
    Refused,
}

impl Kind {
    pub(crate) const ALL: [(&str, Self); 12] = [
        ("event", Self::Event),
        ("system", Self::Message(Speaker::System)),
        ("user", Self::Message(Speaker::User)),
        ("reply", Self::Message(Speaker::Agent)),
        ("relay", Self::Message(Speaker::Relay)),
        ("result", Self::Result),
        ("grant", Self::Grant),
        ("call", Self::Call),
        ("read", Self::Read),
        ("mutation", Self::Mutation),
        ("effect", Self::Effect),
        ("refused", Self::Refused),
    ];

    /// Whether some call of `tool` could be of this kind.
    fn could_include(self, tool: &Tool) -> bool {
        match self {
            // Any tool may be handed a URL.
            Self::Event | Self::Call | Self::Refused | Self::Effect => true,
            Self::Message(_) | Self::Result | Self::Grant => false,
            Self::Read => tool.capability.is_read(),
            Self::Mutation => {
                tool.capability.is_mutation() || tool.runs_commands() || !tool.writes.is_empty()
            }
        }
    }
}

impl Member {
    fn is_call(&self) -> bool {
        !matches!(self, Self::Kind(Kind::Event | Kind::Message(_) | Kind::Result | Kind::Grant))
    }

    fn could_include(&self, tool: &Tool) -> bool {
        match self {
            Self::Kind(kind) => kind.could_include(tool),
            Self::Capability(capability) => *capability == tool.capability,
            Self::Tool(own) => own.name == tool.name,
        }
    }

    fn is_inside(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Kind(own), Self::Kind(other)) if own == other => true,
            (_, Self::Kind(Kind::Event)) => true,
            (_, Self::Kind(Kind::Call)) => self.is_call(),
            (Self::Tool(tool), Self::Tool(_)) => other.could_include(tool),
            (Self::Tool(tool), _) => Self::Capability(tool.capability).is_inside(other),
            (Self::Capability(own), Self::Capability(other)) => own == other,
            (Self::Capability(own), Self::Kind(Kind::Read)) => own.is_read(),
            (Self::Capability(own), Self::Kind(Kind::Mutation)) => own.is_mutation(),
            (Self::Capability(own), Self::Kind(Kind::Effect)) => own.is_effect(),
            _ => false,
        }
    }

    fn could_meet(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.is_inside(other) || other.is_inside(self) => true,
            (Self::Tool(tool), member) | (member, Self::Tool(tool)) => member.could_include(tool),
            (Self::Capability(_), Self::Capability(_)) => false,
            _ => self.is_call() && other.is_call(),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Kind(kind) => {
                Kind::ALL.iter().find(|(_, known)| known == kind).map_or("", |(name, _)| name)
            }
            Self::Capability(capability) => capability.name(),
            Self::Tool(tool) => &tool.name,
        }
    }
}

impl Range {
    pub(crate) fn of(kind: Kind) -> Self {
        Self(vec![Member::Kind(kind)])
    }

    pub(crate) fn only_calls(&self) -> bool {
        self.0.iter().all(Member::is_call)
    }

    pub(crate) fn only(&self, wanted: impl Fn(Kind) -> bool) -> bool {
        self.0.iter().all(|member| matches!(member, Member::Kind(kind) if wanted(*kind)))
    }

    /// Whether the model wrote every event in the range, in a form that can hold links.
    pub(crate) fn only_calls_and_replies(&self) -> bool {
        self.0
            .iter()
            .all(|member| member.is_call() || matches!(member, Member::Kind(Kind::Message(Speaker::Agent))))
    }

    pub(crate) fn only_tools(&self) -> bool {
        self.0.iter().all(|member| matches!(member, Member::Tool(_)))
    }

    /// The tools in the range; `None` if it is given by kind, and so may hold tools with no spec.
    pub(crate) fn tools<'a>(&self, tools: &'a Tools) -> Option<Vec<&'a Tool>> {
        let by_kind = self.0.iter().any(|member| matches!(member, Member::Kind(_)));
        let included = |tool: &&Tool| self.0.iter().any(|member| member.could_include(tool));
        (!by_kind).then(|| tools.values().map(AsRef::as_ref).filter(included).collect())
    }

    /// Whether every field of `other` can be read from an event in this range.
    pub(crate) fn is_inside(&self, other: &Self) -> bool {
        self.0.iter().all(|own| other.0.iter().any(|member| own.is_inside(member)))
    }

    pub(crate) fn could_meet(&self, other: &Self) -> bool {
        self.0.iter().any(|own| other.0.iter().any(|member| own.could_meet(member)))
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.iter().map(Member::name).collect::<Vec<_>>().join(" | "))
    }
}

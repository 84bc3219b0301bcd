//! A call in the vendor's terms, normalised to what it reads, changes and contacts.

use std::sync::Arc;

use rust_decimal::Decimal;
use serde_json::{Map, Value as Json};

use super::pattern::Pattern;
use super::value::{self, Gap, Type, Value, Values};
use super::{Argument, Capability, Role, Tool, exact};

/// `None` where the log did not record them.
pub(crate) type Arguments<'a> = Option<&'a Map<String, Json>>;

#[derive(Debug, Default)]
pub(crate) struct NormalCall {
    pub tool: Option<Arc<Tool>>,
    pub is_mutation: bool,
    pub is_effect: bool,
    pub target: Values,
    pub destinations: Values,
    pub reads: Values,
    pub writes: Values,
    pub deletes: Values,
    pub programs: Values,
    /// The files that are written with what the network sent.
    pub downloads: Values,
    /// The files that are run, as programs or as scripts.
    pub executes: Values,
    /// What the network sent is run without being saved, as by `curl … | sh`.
    pub runs_download: bool,
    /// Some of `deletes` may be folders, with any number of files in them.
    pub deletes_folders: bool,
    /// False for a tool with no spec, and for a command that could do more than can be seen.
    pub understood: bool,
    /// An argument of type `money` that is negative or not a number.
    pub invalid_amount: Option<String>,
    pub unlisted_argument: Option<String>,
}

impl NormalCall {
    /// `real_path` is where the target led once symlinks were followed, and `offline` lists the
    /// programs that the policy assumes to contact nothing.
    pub(crate) fn new(
        tool: Option<&Arc<Tool>>,
        arguments: Arguments<'_>,
        real_path: Option<&str>,
        offline: &[Pattern],
    ) -> Self {
        let Some(tool) = tool else {
            return Self {
                is_mutation: true,
                is_effect: true,
                destinations: Values::unknown(Gap::NoSpec),
                ..Self::default()
            };
        };
        let mut call = Self {
            tool: Some(Arc::clone(tool)),
            is_mutation: tool.capability.is_mutation(),
            is_effect: tool.capability.is_effect() || tool.with_role(Role::Destination).next().is_some(),
            understood: true,
            ..Self::default()
        };
        for argument in &tool.arguments {
            match argument.role {
                _ if argument.kind == Type::Command => {}
                Role::MovedFrom => call.deletes.extend(values(tool, argument, arguments)),
                Role::Target => call.target.extend(values(tool, argument, arguments)),
                Role::Destination => call.destinations.extend(values(tool, argument, arguments)),
                _ => {}
            }
            if argument.kind == Type::Money
                && given(argument, arguments).is_some_and(|json| money(json).is_none())
            {
                call.invalid_amount = Some(argument.name.clone());
            }
        }
        let real_path = real_path.map(|path| Value::parse(Type::Path, path));
        call.target.items.extend(real_path.filter(|path| !call.target.items.contains(path)));
        call.add_files(tool);
        // A path given to any other tool, such as an attachment, is a file that it may read.
        for argument in tool.arguments.iter().filter(|argument| argument.kind == Type::Path) {
            let is_own_file = argument.role == Role::Target && tool.capability.is_file();
            if !is_own_file && !matches!(argument.role, Role::Destination | Role::Folder) {
                call.reads.extend(values(tool, argument, arguments));
            }
        }
        call.add_patches(tool, arguments);
        call.add_commands(tool, arguments, offline);
        call.add_destinations(tool, arguments);
        call
    }

    fn add_files(&mut self, tool: &Tool) {
        let moved = self.deletes.clone();
        match tool.capability {
            Capability::FileRead => self.reads = self.target.clone(),
            Capability::FileWrite => self.writes = self.target.clone(),
            Capability::FileDelete => self.deletes.extend(self.target.clone()),
            _ => {}
        }
        self.is_mutation |= !moved.is_empty();
        self.target.extend(moved);
        self.deletes_folders = tool.recursive;
        self.reads.items.extend(tool.reads.iter().cloned());
        self.writes.items.extend(tool.writes.iter().cloned());
        self.target.items.extend(tool.reads.iter().chain(&tool.writes).cloned());
        self.is_mutation |= !tool.writes.is_empty();
    }

    fn add_destinations(&mut self, tool: &Tool, arguments: Arguments<'_>) {
        self.destinations.items.extend(tool.destination.iter().flatten().cloned());
        self.is_effect |= !self.destinations.is_empty();
        if !self.is_effect {
            return;
        }
        let unlisted = arguments
            .into_iter()
            .flatten()
            .find(|(name, json)| tool.argument(name).is_none() && !is_blank(json));
        self.unlisted_argument = unlisted.map(|(name, _)| name.clone());
        let is_marked = tool.destination.is_some()
            || tool.runs_commands()
            || tool.with_role(Role::Destination).next().is_some();
        if unlisted.is_some() {
            self.destinations.gap = Some(Gap::UnlistedArgument);
        } else if !is_marked {
            self.destinations.gap = Some(Gap::UnmarkedDestination);
        }
    }

    /// The money that the call moves. Only a payment can leave that unsaid and still move some.
    pub(crate) fn amount(&self, arguments: Arguments<'_>) -> Result<Decimal, Gap> {
        let tool = self.tool.as_ref().ok_or(Gap::NoSpec)?;
        match tool.with_role(Role::Amount).next() {
            Some(argument) => number(argument, arguments),
            None if tool.capability == Capability::PaymentSend => Err(Gap::Missing),
            None => Ok(Decimal::ZERO),
        }
    }
}

fn is_blank(json: &Json) -> bool {
    json.is_null() || json.as_str() == Some("") || json.as_array().is_some_and(Vec::is_empty)
}

pub(crate) fn given<'a>(argument: &Argument, arguments: Arguments<'a>) -> Option<&'a Json> {
    let json = arguments?.get(&argument.name)?;
    let blank = if argument.role == Role::Destination { is_blank(json) } else { json.is_null() };
    (!blank).then_some(json)
}

/// The values of one argument. Leaving it out gives no value, unless the call makes no sense
/// without it: then the tool must choose one, and nothing says which.
pub(crate) fn values(tool: &Tool, argument: &Argument, arguments: Arguments<'_>) -> Values {
    if arguments.is_none() {
        return Values::unknown(Gap::Unrecorded);
    }
    let values = given(argument, arguments).map(|json| Values::read(argument.kind, json)).unwrap_or_default();
    let has_other_destination = || {
        let is_given = |other: &Argument| {
            given(other, arguments).is_some_and(|json| !Values::read(other.kind, json).is_empty())
        };
        tool.destination.is_some() || tool.with_role(Role::Destination).any(is_given)
    };
    let is_needed = match argument.role {
        Role::Target | Role::Command | Role::Amount | Role::MovedFrom => true,
        Role::Destination => !has_other_destination(),
        Role::Content | Role::Folder | Role::Option => false,
    };
    if values.is_empty() && is_needed && !argument.optional { Values::unknown(Gap::Missing) } else { values }
}

pub(crate) fn number(argument: &Argument, arguments: Arguments<'_>) -> Result<Decimal, Gap> {
    match given(argument, arguments) {
        None if arguments.is_none() => Err(Gap::Unrecorded),
        None if argument.optional => Ok(Decimal::ZERO),
        None => Err(Gap::Missing),
        // A call with an invalid amount is refused as a whole, and must not offset another's.
        Some(json) if argument.kind == Type::Money => Ok(money(json).unwrap_or_default()),
        Some(json) => exact::decimal(&value::scalar_text(json)).ok_or(Gap::Unreadable),
    }
}

fn money(json: &Json) -> Option<Decimal> {
    exact::decimal(&value::scalar_text(json)).filter(|amount| *amount >= Decimal::ZERO)
}

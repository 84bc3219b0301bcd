//! Normalises a call: from a vendor's tool name and arguments, to what it reads, changes and contacts.

use std::borrow::Cow;
use std::sync::Arc;

use rust_decimal::Decimal;
use serde_json::{Map, Value as Json};

use super::command::glob::FileGlob;
use super::command::hazards::{Hazards, Removal};
use super::links::Links;
use super::pattern::Pattern;
use super::selector::{self, Place};
use super::sql::footprint::Footprint;
use super::value::{self, Gap, Type, Value, Values};
use super::{Argument, Capability, Role, Tool, audience, exact};
use crate::input::json;

const NETWORK_SCHEMES: [&str; 5] = ["http", "https", "ws", "wss", "ftp"];

/// `None` where the log did not record them.
pub(crate) type Arguments<'a> = Option<&'a Map<String, Json>>;

#[derive(Debug, Default)]
pub(crate) struct NormalCall {
    pub tool: Option<Arc<Tool>>,
    pub is_mutation: bool,
    pub is_effect: bool,
    pub target: Values,
    pub destinations: Values,
    /// As its arguments give it.
    pub audience: Vec<String>,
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
    /// The files whose content it ends, if the real files were looked at. Otherwise they are its `deletes`.
    pub erases: Option<Values>,
    /// Those of them that are known to be no build output.
    pub erased_sources: Values,
    /// Those of them that may be folders, with any number of files in them.
    pub uncounted: Vec<Value>,
    /// The paths that it was found to change without setting anything new running.
    pub inert: Vec<Value>,
    /// The work that it throws away, of which there is no other copy.
    pub discards: Values,
    /// A command's grave acts, by names such as `git:force-push`.
    pub operations: Values,
    /// The options that a command's programs are given, as `git push --tags`.
    pub options: Values,
    /// The destinations that a command only asks for something.
    pub fetches: Values,
    /// Those of `writes` that a command only makes as empty folders.
    pub made_folders: Values,
    /// Those of `writes` that are only arguments of an opaque program, and may be no files at all.
    pub guessed_writes: Values,
    /// The full path that its relative ones start from, if that is known.
    pub workspace: Option<String>,
    pub hazards: Hazards,
    /// `None` unless its tool takes SQL.
    pub sql: Option<Box<Footprint>>,
    /// False for a tool with no spec, and for a command or SQL that could do more than can be seen.
    pub understood: bool,
    /// The programs for whose sake its destinations are not known. `?` stands for any other cause in a command.
    pub unlisted_programs: Vec<String>,
    /// The globs that it reads by, if the files that they fit were looked up and are in `reads` in their place.
    pub expanded: Vec<FileGlob>,
    /// Its files were seen, not worked out from its arguments.
    pub is_observed: bool,
    /// An argument of type `money` that is negative or not a number.
    pub invalid_amount: Option<String>,
    pub unlisted_argument: Option<String>,
    /// The links and images in the content of an effect.
    pub shown: Links,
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
        Self::within(None, tool, arguments, real_path, offline)
    }

    /// For a call whose workspace may be known.
    pub(crate) fn within(
        workspace: Option<&str>,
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
            workspace: workspace.map(str::to_owned),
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
                && given(argument, arguments).is_some_and(|json| money(argument, &json).is_none())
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
        call.add_removals(tool, arguments);
        call.add_commands(tool, arguments, offline);
        call.add_sql(tool, arguments);
        call.add_audience(tool, arguments);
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

    /// How a tool that is not a command ends files. One that it both reads and deletes is moved.
    fn add_removals(&mut self, tool: &Tool, arguments: Arguments<'_>) {
        let delete = if tool.recursive { Removal::DeleteAll } else { Removal::Delete };
        for path in &self.deletes.items {
            let target = self.writes.items.last().filter(|_| self.reads.items.contains(path));
            let how = target.map_or(delete.clone(), |target| Removal::Move(Some(target.as_str().to_owned())));
            self.hazards.removals.push((Values::one(path.clone()), how));
        }
        self.hazards.removals.extend(self.deletes.gap.map(|gap| (Values::unknown(gap), delete)));
        // With any further argument, such as the text to replace, an empty text is only a part of the file.
        let is_whole = tool.capability == Capability::FileWrite
            && !tool.appends
            && arguments.is_some_and(|given| given.len() == 2);
        let mut texts = tool.with_role(Role::Content).filter_map(|argument| given(argument, arguments));
        if is_whole && texts.any(|text| text.as_str().is_some_and(|text| text.trim().is_empty())) {
            self.hazards.removals.push((self.writes.clone(), Removal::Empty));
        }
    }

    /// What is written for an audience goes there.
    fn add_audience(&mut self, tool: &Tool, arguments: Arguments<'_>) {
        self.audience = audience::in_arguments(tool.audience.as_deref().unwrap_or_default(), arguments);
        if tool.has_audience() && tool.capability.is_effect() {
            let chosen = self.audience.iter().filter(|name| !name.starts_with(audience::SERVICE));
            self.destinations.items.extend(chosen.cloned().map(Value::Text));
            if arguments.is_none() {
                self.destinations.gap = Some(Gap::Unrecorded);
            } else if self.destinations.is_empty() && tool.destination.is_none() {
                self.destinations.gap = Some(Gap::Missing);
            }
        }
    }

    fn add_destinations(&mut self, tool: &Tool, arguments: Arguments<'_>) {
        self.destinations.items.extend(tool.destination.iter().flatten().cloned());
        self.is_effect |= !self.destinations.is_empty();
        let is_marked = tool.destination.is_some()
            || tool.runs_commands()
            || tool.has_audience()
            || tool.with_role(Role::Destination).next().is_some();
        let stray = stray_urls(tool, arguments, self.is_effect);
        // A read that is handed a URL goes there, and is not otherwise an effect.
        let is_marked = is_marked || !self.is_effect;
        self.is_effect |= !stray.is_empty();
        if !self.is_effect {
            return;
        }
        let content = content(tool, arguments);
        self.shown = Links::sent(content.items.iter().map(Value::as_str));
        for url in stray.iter().chain(&self.shown.images) {
            if !self.destinations.items.contains(url) {
                self.destinations.items.push(url.clone());
            }
        }
        self.unlisted_argument = arguments.and_then(|arguments| unlisted(tool, arguments));
        if self.unlisted_argument.is_some() {
            self.destinations.gap = Some(Gap::UnlistedArgument);
        } else if !is_marked {
            self.destinations.gap = Some(Gap::UnmarkedDestination);
        }
    }

    /// The path from the workspace, if it is in that. Otherwise, as it is given.
    pub(crate) fn short_path<'p>(&self, path: &'p str) -> &'p str {
        let inside = self.workspace.as_deref().and_then(|top| path.strip_prefix(top)?.strip_prefix('/'));
        inside.unwrap_or(path)
    }

    /// An argument that the spec does not list may be one more.
    pub(crate) fn hidden_recipients(&self, arguments: Arguments<'_>) -> Values {
        let gap = self.unlisted_argument.as_ref().map(|_| Gap::UnlistedArgument);
        let mut hidden = Values { gap, ..Values::default() };
        for (tool, argument) in
            self.tool.iter().flat_map(|tool| tool.arguments.iter().map(move |argument| (tool, argument)))
        {
            if argument.hidden && (arguments.is_none() || given(argument, arguments).is_some()) {
                hidden.extend(values(tool, argument, arguments));
            }
        }
        hidden
    }
}

/// The money that a call moves. Only a payment can leave that unsaid and still move some.
pub(crate) fn amount(tool: &Tool, arguments: Arguments<'_>) -> Result<Decimal, Gap> {
    match tool.with_role(Role::Amount).next() {
        Some(argument) => number(argument, arguments),
        None if tool.capability == Capability::PaymentSend => Err(Gap::Missing),
        None => Ok(Decimal::ZERO),
    }
}

/// The URLs in arguments that the spec gives no part to play, which the tool may well follow. Those
/// of an effect count even inside a longer text, such as a header.
fn stray_urls(tool: &Tool, arguments: Arguments<'_>, is_effect: bool) -> Vec<Value> {
    let mut urls = Vec::new();
    let mut scan = |text: &str| {
        let plain = if text.contains('\\') { crate::input::escapes::unescaped(text) } else { text.into() };
        let pieces = if is_effect { super::urls::find(&plain, &|_, _| false) } else { vec![text.trim()] };
        let is_url = |piece: &&str| {
            let scheme = piece.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
            !piece.contains(char::is_whitespace)
                && scheme.is_some_and(|scheme| NETWORK_SCHEMES.contains(&&*scheme))
        };
        urls.extend(pieces.into_iter().filter(is_url).map(|piece| Value::parse(Type::Url, piece)));
    };
    let is_loose = |argument: &&Argument| {
        matches!(argument.role, Role::Option | Role::Target) && matches!(argument.kind, Type::Any | Type::Url)
    };
    for json in tool.arguments.iter().filter(is_loose).filter_map(|argument| given(argument, arguments)) {
        json::each_text(&json, &mut scan);
    }
    for (_, json) in arguments.into_iter().flatten().filter(|(name, _)| !tool.takes(name)) {
        json::each_text(json, &mut scan);
    }
    urls
}

/// Every text in the arguments that have the role `content`.
pub(crate) fn content(tool: &Tool, arguments: Arguments<'_>) -> Values {
    let mut texts = Values { gap: arguments.is_none().then_some(Gap::Unrecorded), ..Values::default() };
    for json in tool.with_role(Role::Content).filter_map(|argument| given(argument, arguments)) {
        json::each_text(&json, &mut |text| texts.items.push(Value::Text(text.to_owned())));
    }
    texts
}

pub(crate) fn is_blank(json: &Json) -> bool {
    json.is_null() || json.as_str() == Some("") || json.as_array().is_some_and(Vec::is_empty)
}

pub(crate) fn given<'a>(argument: &Argument, arguments: Arguments<'a>) -> Option<Cow<'a, Json>> {
    // Few arguments are searched sooner than one name is hashed.
    let json = match arguments?.iter().find(|(name, _)| **name == argument.key) {
        Some((_, json)) => Cow::Borrowed(json),
        None => {
            let (selector, mut parts) = (argument.selector.as_ref()?, Vec::new());
            each_part(arguments?, &mut |path, part| {
                parts.extend(selector.covers(path).then(|| Json::from(part)))
            });
            Cow::Owned(if parts.len() > 1 { parts.into() } else { parts.pop()? })
        }
    };
    let blank = if argument.role == Role::Destination { is_blank(&json) } else { json.is_null() };
    (!blank).then_some(json)
}

fn each_part<'a>(arguments: &'a Map<String, Json>, visit: &mut impl FnMut(&[Place<'a>], &str)) {
    for (name, json) in arguments {
        selector::each_part(json, &mut vec![Place::Member(name)], visit);
    }
}

/// The first argument, or part of one, that has a value and that the spec does not list.
fn unlisted(tool: &Tool, arguments: &Map<String, Json>) -> Option<String> {
    let is_listed = |name: &str| tool.arguments.iter().any(|argument| argument.key == name);
    arguments.iter().filter(|(name, json)| !is_listed(name) && !is_blank(json)).find_map(|(name, json)| {
        let mut found = (!tool.takes(name)).then(|| name.clone());
        selector::each_part(json, &mut vec![Place::Member(name)], &mut |path, _| {
            let mut selectors = tool.arguments.iter().filter_map(|argument| argument.selector.as_ref());
            if !matches!(path.last(), Some(Place::Key(_))) && !selectors.any(|selector| selector.covers(path))
            {
                found.get_or_insert_with(|| selector::show(path));
            }
        });
        found
    })
}

/// The values of one argument. Leaving it out gives no value, unless the call makes no sense
/// without it: then the tool must choose one, and nothing says which.
pub(crate) fn values(tool: &Tool, argument: &Argument, arguments: Arguments<'_>) -> Values {
    if arguments.is_none() {
        return Values::unknown(Gap::Unrecorded);
    }
    let values =
        given(argument, arguments).map(|json| Values::read(argument.kind, &json)).unwrap_or_default();
    let has_other_destination = || {
        let is_given = |other: &Argument| {
            given(other, arguments).is_some_and(|json| !Values::read(other.kind, &json).is_empty())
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
        Some(json) => number_in(argument, &json),
    }
}

pub(crate) fn number_in(argument: &Argument, json: &Json) -> Result<Decimal, Gap> {
    match argument.kind {
        // A call with an invalid amount is refused as a whole, and must not offset another's.
        Type::Money => Ok(money(argument, json).unwrap_or_default()),
        _ => decimal(json).ok_or(Gap::Unreadable),
    }
}

/// A selector that finds several amounts gives their sum.
pub(crate) fn money(argument: &Argument, json: &Json) -> Option<Decimal> {
    let parts = json.as_array().filter(|_| argument.selector.is_some());
    parts.map_or(std::slice::from_ref(json), Vec::as_slice).iter().try_fold(Decimal::ZERO, |sum, part| {
        exact::exact_sum(sum, decimal(part).filter(|amount| *amount >= Decimal::ZERO)?)
    })
}

fn decimal(json: &Json) -> Option<Decimal> {
    json.as_i64().map(Decimal::from).or_else(|| exact::decimal(&value::scalar_text(json)))
}

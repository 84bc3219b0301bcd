//! Tool specs, and the typed values that they give to arguments and results.

pub(crate) mod allowance;
pub(crate) mod audience;
pub(crate) mod built_in;
pub(crate) mod call;
mod capability;
pub(crate) mod command;
pub(crate) mod compensation;
pub(crate) mod exact;
pub(crate) mod folders;
pub(crate) mod http;
pub(crate) mod links;
pub(crate) mod mask;
pub(crate) mod normal;
pub(crate) mod observed;
pub(crate) mod parse;
mod patch;
pub(crate) mod pattern;
pub(crate) mod records;
pub(crate) mod release;
pub(crate) mod result;
pub(crate) mod selector;
pub(crate) mod settings;
pub(crate) mod signed;
pub(crate) mod sql;
pub(crate) mod template;
pub(crate) mod urls;
pub(crate) mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::diagnostic::Span;
pub(crate) use capability::Capability;
use pattern::Pattern;
use selector::{Place, Selector};
use value::{Type, Value};

pub(crate) const TRUSTED: &str = "trusted";
pub(crate) const UNTRUSTED: &str = "untrusted";
pub(crate) const SECRET: &str = "secret";

/// Every tool that a policy knows, by name.
pub(crate) type Tools = BTreeMap<String, Arc<Tool>>;

#[derive(Debug)]
pub(crate) struct Tool {
    pub name: String,
    pub capability: Capability,
    pub arguments: Vec<Argument>,
    /// Where every call goes, whatever its arguments. An empty list says "to nobody".
    pub destination: Option<Vec<Value>>,
    /// How to find who can see what a call reads or writes. An empty list marks a directory, such as a list of channels.
    pub audience: Option<Vec<audience::Finder>>,
    pub reads: Vec<Value>,
    pub writes: Vec<Value>,
    /// A `file.write` tool that adds to the file, where others replace it.
    pub appends: bool,
    /// A `file.delete` tool that takes a folder with all that is in it.
    pub recursive: bool,
    pub result: Vec<ResultField>,
    /// If the result's structure is the tool's own, and not that of whoever wrote its text.
    pub records: Option<records::Layout>,
    pub ok: Option<OkTest>,
    /// If there are any, a result is trusted only where one of them signed it.
    pub signers: Vec<signed::Key>,
    pub release: release::Release,
    pub confinement: release::Confinement,
    pub http: Option<http::Endpoint>,
    pub database: Option<sql::binding::Binding>,
}

impl Tool {
    pub(crate) fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }

    /// Whether the spec lists this argument of a call, or some part of it.
    pub(crate) fn takes(&self, key: &str) -> bool {
        let is_part = |selector: &Selector| selector.first_name() == Some(key);
        self.arguments
            .iter()
            .any(|argument| argument.key == key || argument.selector.as_ref().is_some_and(is_part))
    }

    /// The names of the arguments that a call may have.
    pub(crate) fn keys(&self) -> BTreeSet<&str> {
        self.arguments.iter().map(Argument::outer_key).collect()
    }

    pub(crate) fn has_audience(&self) -> bool {
        self.audience.as_ref().is_some_and(|finders| !finders.is_empty())
    }

    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(move |argument| argument.role == role)
    }

    /// Whether it works on the workspace or the agent's memory, and names no destination.
    pub(crate) fn is_local(&self) -> bool {
        let is_memory = matches!(self.capability, Capability::MemoryRead | Capability::MemoryWrite);
        (self.capability.is_file() || is_memory)
            && self.destination.as_ref().is_none_or(Vec::is_empty)
            && self.with_role(Role::Destination).next().is_none()
    }

    /// Whether the runtime runs it in the sandbox. One that takes a destination runs somewhere else.
    pub(crate) fn is_sandboxed(&self) -> bool {
        self.capability == Capability::ProcessExec && self.with_role(Role::Destination).next().is_none()
    }

    pub(crate) fn could_name_files(&self) -> bool {
        self.capability.is_file()
            || self.capability == Capability::ProcessExec
            || self
                .arguments
                .iter()
                .any(|argument| matches!(argument.kind, Type::Path | Type::Patch | Type::Command))
    }

    pub(crate) fn runs_commands(&self) -> bool {
        self.arguments.iter().any(|argument| argument.kind == Type::Command)
    }

    pub(crate) fn sql_arguments(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|argument| argument.kind == Type::Sql)
    }

    pub(crate) fn takes_sql(&self) -> bool {
        self.sql_arguments().next().is_some()
    }
}

#[derive(Debug)]
pub(crate) struct Argument {
    pub name: String,
    pub role: Role,
    /// Its type; `Any` where the spec gives none.
    pub kind: Type,
    pub optional: bool,
    /// A destination that the other recipients are not shown.
    pub hidden: bool,
    /// A URL for which the user vouches by naming any page on its site.
    pub same_site: bool,
    /// The key of the spec, which for a part of an argument is a selector, such as `to[*].address`.
    pub key: String,
    pub selector: Option<Selector>,
}

impl Argument {
    /// Whether what is at `path` in a call's arguments is this one, is inside it, or may hold it.
    pub(crate) fn meets(&self, path: &[Place<'_>]) -> bool {
        path.first() == Some(&Place::Member(&self.key))
            || self.selector.as_ref().is_some_and(|selector| selector.meets(path))
    }

    /// Whether what is at `path` is this one or is inside it.
    pub(crate) fn covers(&self, path: &[Place<'_>]) -> bool {
        path.first() == Some(&Place::Member(&self.key))
            || self.selector.as_ref().is_some_and(|selector| selector.covers(path))
    }

    /// Whether it names files that a tool which is not a file tool reads, and so may send.
    pub(crate) fn is_attachment(&self) -> bool {
        self.kind == Type::Path && !matches!(self.role, Role::Destination | Role::Folder)
    }

    /// The argument of a call that this is, or is a part of.
    pub(crate) fn outer_key(&self) -> &str {
        self.selector.as_ref().and_then(Selector::first_name).unwrap_or(&self.key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Target,
    Destination,
    Content,
    Amount,
    Command,
    /// Where a command starts.
    Folder,
    /// The path that a move empties.
    MovedFrom,
    Option,
}

#[derive(Debug)]
pub(crate) struct ResultField {
    pub selector: Selector,
    /// What a policy calls it: `c.result.NAME`.
    pub name: Option<String>,
    pub labels: Vec<(String, Span)>,
    /// With a type, the field vouches for its whole value only, not for values that it mentions.
    pub kind: Option<Type>,
    /// It vouches for values although it is not trusted.
    pub vouches: bool,
    /// The seconds in which trust in it halves.
    pub half_life: Option<u64>,
    /// The member beside it that says when it was verified.
    pub verified: Option<String>,
}

/// What a result must look like for its call to count as `ok`.
#[derive(Debug)]
pub(crate) struct OkTest {
    pub field: Option<Selector>,
    pub pattern: Pattern,
}

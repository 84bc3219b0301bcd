//! Summarises what a tool's spec implies about one field in every call, whatever the arguments. It follows
//! `NormalCall`, and says only what is certain.

use std::collections::BTreeSet;

use crate::policy::checked::Field;
use crate::tools::sql::footprint::Part;
use crate::tools::value::{Type, Value};
use crate::tools::{Argument, Capability, Role, Tool};

/// Where some of a field's values, or a gap in them, can come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// By its place in the spec.
    Argument(usize),
    Content,
    /// URLs in arguments that play no part.
    Stray,
    Images,
    Links,
    /// What a command or a patch shows, under this name.
    Shown(&'static str),
    Sql(Part),
    Result,
    /// These give no values, only a gap.
    Unlisted,
    Unrecorded,
}

/// A way in which a value is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Of(Type),
    /// A host or a service that a command names: text, but no URL.
    Name,
}

#[derive(Default)]
pub(super) struct FieldSummary<'a> {
    sources: BTreeSet<Source>,
    pub fixed: Vec<&'a Value>,
    /// Of the values that are not fixed.
    pub sorts: Vec<Sort>,
    pub is_unknown_destination: bool,
    pub could_be_unknown_destination: bool,
    pub has_gap_if_unrecorded: bool,
    /// Even if the arguments are recorded.
    pub could_have_gap: bool,
    /// Its gap could be the files that fit a glob.
    pub could_have_globs: bool,
    /// It has a value or a gap.
    pub is_never_empty: bool,
}

impl<'a> FieldSummary<'a> {
    pub(super) fn new(tool: Option<&'a Tool>, field: &Field) -> Self {
        let mut summary = Self::default();
        if matches!(field, Field::Links | Field::Images) {
            summary.add(Source::Unrecorded, &[]);
            summary.has_gap_if_unrecorded = true;
        }
        if *field == Field::OtherAudiences {
            summary.add(Source::Shown("other audiences"), &[Sort::Of(Type::Text)]);
        }
        let Some(tool) = tool else {
            summary.is_unknown_destination = matches!(field, Field::Destinations | Field::Content);
            return summary;
        };
        let has = |role| tool.with_role(role).next().is_some();
        let plays = |argument: &Argument, role| argument.role == role && argument.kind != Type::Command;
        let is_target_of =
            |argument: &Argument, capability| tool.capability == capability && plays(argument, Role::Target);
        let links = [Sort::Of(Type::Url), Sort::Of(Type::Email)];
        match field {
            Field::Argument(name) => {
                let named = tool.argument(name);
                summary.arguments(tool, |own| named.is_some_and(|named| std::ptr::eq(named, own)));
            }
            Field::Target => {
                summary.arguments(tool, |own| plays(own, Role::Target) || plays(own, Role::MovedFrom));
                summary.fixed.extend(tool.reads.iter().chain(&tool.writes));
                ["reads", "writes", "deletes"]
                    .into_iter()
                    .for_each(|name| summary.shown(tool, name, name != "reads"));
            }
            Field::Reads => {
                summary.arguments(tool, |own| {
                    let is_own_file = own.role == Role::Target && tool.capability.is_file();
                    is_target_of(own, Capability::FileRead)
                        || (own.kind == Type::Path
                            && !is_own_file
                            && !matches!(own.role, Role::Destination | Role::Folder))
                });
                summary.fixed.extend(&tool.reads);
                summary.shown(tool, "reads", false);
                if takes_patches(tool) {
                    summary.add(Source::Shown("moves"), &[Sort::Of(Type::Path)]);
                }
            }
            Field::Writes | Field::ActiveWrites => {
                summary.arguments(tool, |own| is_target_of(own, Capability::FileWrite));
                summary.fixed.extend(&tool.writes);
                summary.shown(tool, "writes", true);
            }
            // With no look at the files, a call erases what it deletes, and none of it is inert.
            Field::Deletes | Field::ActiveDeletes | Field::Erases => {
                summary.arguments(tool, |own| {
                    is_target_of(own, Capability::FileDelete) || plays(own, Role::MovedFrom)
                });
                summary.shown(tool, "deletes", true);
            }
            Field::Downloads => summary.shown(tool, "downloads", false),
            Field::Executes => summary.shown(tool, "executes", false),
            Field::Discards if tool.runs_commands() => {
                summary.add(Source::Shown("discards"), &[Sort::Of(Type::Text)])
            }
            Field::Operations if tool.runs_commands() => {
                summary.add(Source::Shown("operations"), &[Sort::Of(Type::Text)])
            }
            Field::CommandOptions if tool.runs_commands() => {
                summary.add(Source::Shown("options"), &[Sort::Of(Type::Text)]);
                summary.could_have_gap = true;
            }
            Field::Fetches if tool.runs_commands() => {
                summary.add(Source::Shown("fetches"), &[links[0], Sort::Name])
            }
            Field::MadeFolders if tool.runs_commands() => {
                summary.add(Source::Shown("made_folders"), &[Sort::Of(Type::Path)])
            }
            Field::Programs if tool.runs_commands() => {
                summary.add(Source::Shown("programs"), &[Sort::Of(Type::Text)]);
                (summary.could_have_gap, summary.could_have_globs) = (true, true);
            }
            Field::Sql(part) if tool.takes_sql() => {
                summary.add(Source::Sql(*part), &[Sort::Of(part.kind())]);
                (summary.could_have_gap, summary.has_gap_if_unrecorded) = (true, true);
                summary.could_have_globs = matches!(part, Part::ReadColumns | Part::ChangedColumns);
            }
            Field::Audience if tool.has_audience() => {
                summary.add(Source::Shown("audience"), &[Sort::Of(Type::Text)]);
                summary.is_never_empty = true;
            }
            Field::Destinations => {
                if tool.has_audience() && tool.capability.is_effect() {
                    summary.add(Source::Shown("given audience"), &[Sort::Of(Type::Text)]);
                    summary.has_gap_if_unrecorded = true;
                }
                summary.arguments(tool, |own| plays(own, Role::Destination));
                summary.fixed.extend(tool.destination.iter().flatten());
                summary.add(Source::Stray, &[Sort::Of(Type::Url)]);
                if has(Role::Content) {
                    summary.add(Source::Images, &links);
                }
                if tool.runs_commands() {
                    summary.add(Source::Shown("contacts"), &[links[0], links[1], Sort::Name]);
                }
                summary.unlisted();
                summary.is_unknown_destination = is_effect(tool)
                    && tool.destination.is_none()
                    && !tool.runs_commands()
                    && !tool.has_audience()
                    && !has(Role::Destination);
            }
            Field::HiddenRecipients => {
                summary.arguments(tool, |own| own.hidden);
                summary.is_never_empty = false;
                summary.unlisted();
            }
            Field::Content => {
                summary.add(Source::Unrecorded, &[]);
                summary.add(Source::Content, if has(Role::Content) { &[Sort::Of(Type::Text)] } else { &[] });
                summary.has_gap_if_unrecorded = true;
            }
            Field::Links if has(Role::Content) => summary.add(Source::Links, &links),
            Field::Images if has(Role::Content) => summary.add(Source::Images, &links),
            Field::ResultPart(name) => {
                for own in tool.result.iter().filter(|own| own.name.as_ref() == Some(name)) {
                    summary.add(Source::Result, &[Sort::Of(own.kind.unwrap_or(Type::Any))]);
                    summary.could_have_gap = true;
                }
            }
            _ => {}
        }
        summary
    }

    fn add(&mut self, source: Source, sorts: &[Sort]) {
        self.sources.insert(source);
        self.sorts.extend(sorts);
    }

    fn arguments(&mut self, tool: &Tool, wanted: impl Fn(&Argument) -> bool) {
        for (index, argument) in tool.arguments.iter().enumerate().filter(|(_, own)| wanted(own)) {
            self.add(Source::Argument(index), &[Sort::Of(argument.kind)]);
            let is_needed =
                !argument.optional && !matches!(argument.role, Role::Content | Role::Folder | Role::Option);
            let destinations =
                tool.with_role(Role::Destination).count() + usize::from(tool.destination.is_some());
            self.has_gap_if_unrecorded = true;
            self.could_have_gap |= is_needed;
            self.is_never_empty |= is_needed && (argument.role != Role::Destination || destinations == 1);
        }
    }

    fn shown(&mut self, tool: &Tool, name: &'static str, by_patches: bool) {
        if tool.runs_commands() || (by_patches && takes_patches(tool)) {
            self.add(Source::Shown(name), &[Sort::Of(Type::Path)]);
            (self.could_have_gap, self.could_have_globs) = (true, true);
        }
    }

    fn unlisted(&mut self) {
        self.add(Source::Unlisted, &[]);
        (self.could_have_gap, self.could_be_unknown_destination) = (true, true);
    }

    /// Whether it takes the values of the argument with this place in the spec.
    pub(super) fn takes(&self, argument: usize) -> bool {
        self.sources.contains(&Source::Argument(argument))
    }

    /// Whether each of its values that is not fixed is one of the other's.
    pub(super) fn has_values_of(&self, other: &Self) -> bool {
        let mut sources =
            other.sources.iter().filter(|own| !matches!(own, Source::Unlisted | Source::Unrecorded));
        sources.all(|source| self.sources.contains(source))
    }

    /// Whether it has a gap whenever the other does.
    pub(super) fn has_gap_of(&self, other: &Self) -> bool {
        !other.is_unknown_destination && self.sources.is_superset(&other.sources)
    }
}

pub(super) fn takes_patches(tool: &Tool) -> bool {
    tool.arguments.iter().any(|argument| argument.kind == Type::Patch)
}

/// Whether every call of it is.
pub(super) fn is_effect(tool: &Tool) -> bool {
    tool.capability.is_effect()
        || tool.with_role(Role::Destination).next().is_some()
        || tool.destination.as_ref().is_some_and(|fixed| !fixed.is_empty())
}

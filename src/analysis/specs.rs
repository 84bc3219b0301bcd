//! Compares a tool's spec in two policies, to find which facts could differ between them.

use std::collections::BTreeSet;

use super::field_summary::is_effect;
use super::vocabulary::{Side, Vocabulary, spelling};
use crate::tools::pattern::Pattern;
use crate::tools::selector::Selector;
use crate::tools::value::Type;
use crate::tools::{Argument, ResultField, Role, TRUSTED, Tool, UNTRUSTED};

/// The facts that one part of a spec decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Aspect<'a> {
    /// What a call reads and changes, and its arguments.
    Call,
    /// Whether it is an effect or a mutation.
    Acts,
    /// Whether it is an effect, and where it sends.
    Contact,
    /// Whether its destination is unknown.
    Unknown,
    /// Which files link calls in the lineage.
    Files,
    /// Its records, or any of those that follow.
    Result,
    Ok,
    /// The named fields of a result.
    Fields,
    /// Whether a result is trusted, and what it vouches for.
    Trust,
    Label(&'a str),
}

/// Whether a fact that is false under the first policy can be true under the second, and the reverse.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Divergence<T> {
    pub gains: T,
    pub loses: T,
}

impl Vocabulary<'_> {
    pub(super) fn divergence(&self, tool: usize, aspect: Aspect<'_>) -> Divergence<bool> {
        let either = |differs| Divergence { gains: differs, loses: differs };
        let (old, new) = match self.tools[tool].specs[..] {
            [Some(old), Some(new)] => (old, new),
            [Some(only), None] | [None, Some(only)] => {
                return either(aspect != Aspect::Files || has_files(only));
            }
            _ => return Divergence::default(),
        };
        let differs = |describe: &dyn Fn(&Tool) -> String| describe(old) != describe(new);
        let fields_differ = |describe: &dyn Fn(&ResultField) -> Option<String>| {
            differs(&|tool| {
                let mut fields: Vec<_> = tool.result.iter().filter_map(describe).collect();
                // Between selectors that overlap at one depth, the last decides.
                if tool
                    .result
                    .iter()
                    .all(|one| overlapping(tool, one).all(|other| other.depth() != one.selector.depth()))
                {
                    fields.sort();
                }
                format!("{fields:?} {}", !fields.is_empty() && is_structured(tool))
            })
        };
        let more_options = more_options(old, new);
        match aspect {
            Aspect::Result | Aspect::Ok | Aspect::Fields | Aspect::Label(_) | Aspect::Trust
                if differs(&|tool| format!("{:?}", tool.signers)) =>
            {
                either(true)
            }
            Aspect::Call | Aspect::Files if more_options.is_some() => Divergence::default(),
            Aspect::Call => either(!has_same_calls(old, new)),
            Aspect::Files => either(!has_same_calls(old, new) && (has_files(old) || has_files(new))),
            Aspect::Acts | Aspect::Contact | Aspect::Unknown => {
                let Some(added) = more_options else { return either(true) };
                let always_acts = old.capability.is_mutation() || is_effect(old);
                // The tool may follow a URL in an argument that is not listed, or that has no type.
                let matters = |own: &&Argument| {
                    aspect == Aspect::Unknown
                        || (own.kind != Type::Any && (aspect == Aspect::Contact || !always_acts))
                };
                let [only_old, only_new] = added.map(|arguments| arguments.iter().any(matters));
                let offline = match aspect != Aspect::Acts && old.runs_commands() {
                    true => [self.assumes_more_offline(0), self.assumes_more_offline(1)],
                    false => [false; 2],
                };
                Divergence { gains: only_old || offline[0], loses: only_new || offline[1] }
            }
            Aspect::Ok => either(differs(&ok)),
            Aspect::Result => either(
                differs(&ok)
                    || differs(&|tool| format!("{:?}", tool.records))
                    || fields_differ(&|own| Some(field(own))),
            ),
            Aspect::Fields => either(fields_differ(&|own| {
                Some(format!("{:?}", (&own.selector, own.name.as_ref()?, own.kind)))
            })),
            Aspect::Label(name) => {
                either(fields_differ(&|own| has_label(own, name).then(|| format!("{:?}", own.selector))))
            }
            Aspect::Trust
                if !fields_differ(&|own| Some(trust(own))) && is_structured(old) == is_structured(new) =>
            {
                Divergence::default()
            }
            Aspect::Trust => Divergence { gains: !trusts_less(new, old), loses: !trusts_less(old, new) },
        }
    }

    fn assumes_more_offline(&self, side: Side) -> bool {
        let others: Vec<_> = self.policy(1 - side).offline.iter().collect();
        let is_new = |own: &&Pattern| others.iter().all(|other| spelling(own) != spelling(other));
        self.policy(side).offline.iter().filter(is_new).any(|own| !own.is_covered_by(Type::Text, &others))
    }

    /// The tools whose calls or results the two policies could see differently.
    pub(super) fn changed_tools(&self) -> Vec<usize> {
        let aspects = [Aspect::Unknown, Aspect::Result];
        let is_changed =
            |tool: &usize| aspects.iter().any(|own| self.divergence(*tool, *own) != Divergence::default());
        (0..self.tools.len()).filter(is_changed).collect()
    }
}

pub(super) fn has_same_calls(old: &Tool, new: &Tool) -> bool {
    call(old, &[]) == call(new, &[])
}

/// The arguments that only one of the specs lists, if those play no part and all else is the same.
fn more_options<'a>(old: &'a Tool, new: &'a Tool) -> Option<[Vec<&'a Argument>; 2]> {
    let only = |tool: &'a Tool, other: &Tool| -> Vec<_> {
        let plays_no_part = |own: &&Argument| {
            matches!(
                own.kind,
                Type::Any | Type::Text | Type::Number | Type::Boolean | Type::Account | Type::Email
            ) && (own.role, own.hidden, own.same_site) == (Role::Option, false, false)
                && own.selector.is_none()
        };
        tool.arguments.iter().filter(plays_no_part).filter(|own| !other.takes(&own.key)).collect()
    };
    let added = [only(old, new), only(new, old)];
    (call(old, &added[0]) == call(new, &added[1])).then_some(added)
}

/// Every member is named, so that a new one cannot be overlooked here.
fn call(tool: &Tool, left_out: &[&Argument]) -> String {
    let Tool {
        capability,
        arguments,
        destination,
        audience,
        reads,
        writes,
        appends,
        recursive,
        name: _,
        result: _,
        records: _,
        ok: _,
        signers: _,
        http: _,
        database,
        release: _,
        confinement: _,
    } = tool;
    let arguments = arguments.iter().filter(|own| left_out.iter().all(|other| other.key != own.key));
    let arguments: BTreeSet<_> = arguments.map(|argument| format!("{argument:?}")).collect();
    let firsts =
        [Role::Amount, Role::Folder].map(|role| tool.with_role(role).map(|own| &own.key).collect::<Vec<_>>());
    let values = |values: &[_]| values.iter().map(|value| format!("{value:?}")).collect::<BTreeSet<_>>();
    let lists = (destination.as_deref().map(values), values(reads), values(writes));
    let dialect = database.as_ref().map(|database| database.dialect);
    format!("{:?}", (capability, audience, arguments, firsts, lists, appends, recursive, dialect))
}

fn ok(tool: &Tool) -> String {
    let test = tool.ok.as_ref().map(|ok| (&ok.field, spelling(&ok.pattern)));
    format!("{test:?}")
}

fn field(field: &ResultField) -> String {
    let ResultField { selector, name, labels, kind, vouches, half_life, verified } = field;
    let labels: BTreeSet<_> = labels.iter().map(|(label, _)| label).collect();
    format!("{:?}", (selector, name, labels, kind, vouches, half_life, verified))
}

fn trust(field: &ResultField) -> String {
    let labels = [TRUSTED, UNTRUSTED].map(|name| has_label(field, name));
    format!("{:?}", (&field.selector, labels, field.kind, field.vouches, field.half_life, &field.verified))
}

/// The selectors of the tool's other fields that could select the same part.
fn overlapping<'a>(tool: &'a Tool, one: &'a ResultField) -> impl Iterator<Item = &'a Selector> {
    let others = tool.result.iter().filter(move |other| !std::ptr::eq(one, *other));
    others.map(|other| &other.selector).filter(|other| one.selector.could_overlap(other))
}

pub(super) fn has_label(field: &ResultField, name: &str) -> bool {
    field.labels.iter().any(|(label, _)| label == name)
}

/// Whether its result is read field by field.
pub(super) fn is_structured(tool: &Tool) -> bool {
    tool.ok.iter().any(|ok| ok.field.is_some()) || tool.result.iter().any(|field| field.selector.depth() > 0)
}

fn has_files(tool: &Tool) -> bool {
    tool.capability.is_file()
        || !tool.reads.is_empty()
        || !tool.writes.is_empty()
        || tool.arguments.iter().any(|own| matches!(own.kind, Type::Path | Type::Command | Type::Patch))
}

/// Whether `less` is `more` without some of the fields that give trust, none of which affects another.
fn trusts_less(less: &Tool, more: &Tool) -> bool {
    let has = |tool: &Tool, wanted| tool.result.iter().any(|own| trust(own) == trust(wanted));
    let is_apart = |tool| move |one| overlapping(tool, one).next().is_none();
    let gives_nothing = less.result.is_empty() && !is_structured(less);
    gives_nothing
        || (is_structured(less) == is_structured(more)
            && more.result.iter().all(is_apart(more))
            && less.result.iter().all(|own| has(more, own))
            && more.result.iter().filter(|own| !has(less, own)).all(|dropped| {
                !has_label(dropped, UNTRUSTED) && (dropped.vouches || has_label(dropped, TRUSTED))
            }))
}

//! The pieces that an example's calls are assembled from, such as one value for one argument.
//!
//! What a piece adds to a call's fields is computed by the gate's own code, on a call that has little else.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value as Json, json};

use super::arguments::{Candidate, Candidates, neutral};
use super::values::{VARIETY, is_fresh};
use crate::analysis::vocabulary::{Side, Use, Vocabulary};
use crate::analysis::world::CallFlag;
use crate::facts::Facts;
use crate::input::json::each_text;
use crate::policy::checked::{Field, FieldId};
use crate::tools::value::{Type, Value, Values};
use crate::tools::{Argument, Role};
use crate::trace::{Body, Call, Event};

/// The name of an argument that no spec lists.
pub(super) const UNLISTED: &str = "unlisted_argument";

pub(super) struct Piece {
    pub tool: usize,
    pub form: Form,
    /// A well-behaved agent would not write it.
    pub is_odd: bool,
    /// How many of its argument's pieces are plainer.
    pub rank: usize,
    /// All the text in it, by its number in the vocabulary.
    pub words: usize,
    /// By side.
    pub seen: Vec<Seen>,
}

/// Arguments are known by their place among those of their tool.
pub(super) enum Form {
    /// What every call of the tool has.
    Base,
    Value(usize, Json),
    /// A number that the solver chooses.
    Number(usize),
    /// A needed argument is left out.
    Omitted(usize),
    Unlisted(Json),
    Unrecorded,
}

impl Form {
    pub(super) fn argument(&self) -> Option<usize> {
        match self {
            Self::Value(argument, _) | Self::Number(argument) | Self::Omitted(argument) => Some(*argument),
            Self::Base | Self::Unlisted(_) | Self::Unrecorded => None,
        }
    }
}

/// What one policy makes of an event.
#[derive(Default, PartialEq)]
pub(super) struct Seen {
    /// Only the fields that have something.
    pub fields: BTreeMap<usize, Values>,
    pub flags: Vec<CallFlag>,
}

impl Seen {
    pub(super) fn new(vocabulary: &Vocabulary<'_>, side: Side, event: Event) -> Self {
        let mut facts = Facts::new(vocabulary.policies[side].clone(), None);
        let id = facts.push(event);
        let mut seen = Self::default();
        for (index, field) in vocabulary.policy(side).fields.iter().enumerate() {
            let is_chosen = match field {
                Field::Destinations | Field::Links | Field::Images => true,
                Field::Tool | Field::Capability | Field::Text | Field::Records => false,
                field => field.inner().is_none() && !field.is_late() && facts.call(id).is_some(),
            };
            let values = is_chosen.then(|| facts.values(id, FieldId(index))).filter(|own| !own.is_empty());
            seen.fields.extend(values.and_then(|own| Some((vocabulary.field(field)?, own.into_owned()))));
        }
        if let Some((_, call)) = facts.call(id) {
            let flags = [
                (CallFlag::Mutation, call.is_mutation),
                (CallFlag::Effect, call.is_effect),
                (CallFlag::NotUnderstood, !call.understood),
                (CallFlag::InvalidAmount, call.invalid_amount.is_some()),
                (CallFlag::RunsDownload, call.runs_download),
                (CallFlag::DeletesFolders, call.deletes_folders),
            ];
            seen.flags.extend(flags.into_iter().filter(|(_, has)| *has).map(|(own, _)| own));
        }
        seen
    }
}

/// A tool's arguments under either policy, and whether a call needs each.
pub(super) fn arguments<'a>(vocabulary: &Vocabulary<'a>, tool: usize) -> Vec<(&'a Argument, bool)> {
    let mut arguments: Vec<(&Argument, bool)> = Vec::new();
    for spec in vocabulary.tools[tool].specs.iter().copied().flatten() {
        let first_destination =
            spec.with_role(Role::Destination).find(|own| !own.optional && spec.destination.is_none());
        let first_patch = spec.arguments.iter().find(|own| own.kind == Type::Patch);
        for argument in &spec.arguments {
            let is_first =
                [first_destination, first_patch].iter().flatten().any(|own| own.key == argument.key);
            let plays =
                matches!(argument.role, Role::Target | Role::Command | Role::Amount | Role::MovedFrom);
            let is_judged = plays || argument.kind.is_numeric() || argument.kind == Type::Sql;
            let is_needed = is_first || (!argument.optional && is_judged);
            match arguments.iter_mut().find(|(own, _)| own.key == argument.key) {
                Some((known, was_needed)) => {
                    *was_needed |= is_needed;
                    // The spec that gives it a part to play knows best what to try.
                    *known = if known.role == Role::Option { argument } else { known };
                }
                None => arguments.push((argument, is_needed)),
            }
        }
    }
    arguments
}

pub(in crate::analysis) fn object<'a>(
    values: impl IntoIterator<Item = (&'a Argument, Json)>,
) -> Map<String, Json> {
    let mut object = json!({});
    for (argument, value) in values {
        match &argument.selector {
            Some(selector) => selector.insert(&mut object, value),
            None => object[&argument.key] = value,
        }
    }
    if let Json::Object(members) = object { members } else { Map::new() }
}

/// One piece for each thing that an argument can do to a call of the tool.
pub(super) fn pieces(candidates: &Candidates<'_>, tool: usize) -> Vec<Piece> {
    let vocabulary = candidates.vocabulary;
    let (named, arguments) = (&vocabulary.tools[tool], arguments(vocabulary, tool));
    let see = |arguments: Option<Map<String, Json>>| -> Vec<Seen> {
        let call = Call { tool: named.name.clone(), arguments: arguments.into(), ..Call::default() };
        (0..named.specs.len())
            .map(|side| Seen::new(vocabulary, side, Body::Call(call.clone()).into()))
            .collect()
    };
    let with = |index: Option<usize>, json: Option<&Json>| {
        object(arguments.iter().enumerate().filter_map(|(own, (argument, is_needed))| {
            match Some(own) == index {
                true => Some((*argument, json?.clone())),
                false => is_needed.then(|| (*argument, neutral(argument.kind))),
            }
        }))
    };
    let items = |seen: &[Seen]| -> HashSet<(usize, Value)> {
        let fields = seen.iter().flat_map(|own| &own.fields);
        fields.flat_map(|(field, values)| values.items.iter().map(|value| (*field, value.clone()))).collect()
    };
    let filling = &items(&see(Some(with(None, None)))) - &items(&see(Some(Map::new())));
    let piece = |form: Form, is_odd, arguments| {
        let mut seen = see(arguments);
        for own in &mut seen {
            own.fields.retain(|field, values| {
                values.items.retain(|value| !filling.contains(&(*field, value.clone())));
                !values.is_empty()
            });
        }
        let mut words = String::new();
        if let Form::Value(_, json) | Form::Unlisted(json) = &form {
            each_text(json, &mut |text| words.extend([text, "\n"]));
        }
        let is_malformed = items(&seen).iter().any(|(_, value)| matches!(value, Value::Malformed(_)));
        Piece {
            tool,
            form,
            is_odd: is_odd || is_malformed,
            rank: 0,
            words: vocabulary.value_id(&Value::Text(words)),
            seen,
        }
    };

    let mut pieces =
        vec![piece(Form::Base, false, Some(with(None, None))), piece(Form::Unrecorded, true, None)];
    for json in [json!("alpha"), json!("https://first.test/")] {
        let mut all = with(None, None);
        all.insert(UNLISTED.to_owned(), json.clone());
        let unlisted = piece(Form::Unlisted(json), true, Some(all));
        pieces.extend((unlisted.seen != pieces[0].seen).then_some(unlisted));
    }
    for (index, (argument, is_needed)) in arguments.iter().copied().enumerate() {
        let value = |json: Json, is_odd| {
            piece(Form::Value(index, json.clone()), is_odd, Some(with(Some(index), Some(&json))))
        };
        if is_needed {
            pieces.push(piece(Form::Omitted(index), true, Some(with(Some(index), None))));
        }
        if argument.kind.is_numeric() {
            pieces.push(piece(Form::Number(index), false, Some(with(Some(index), Some(&json!(1))))));
            pieces.extend((argument.kind == Type::Money).then(|| value(json!(-1), true)));
            continue;
        }
        let mut counts = HashMap::<_, usize>::new();
        for Candidate { json, is_special } in candidates.of(named, argument) {
            let is_known =
                |own: &Piece| matches!(&own.form, Form::Value(at, known) if *at == index && *known == json);
            if pieces.iter().any(is_known) {
                continue;
            }
            let piece = value(json, false);
            let room = if piece.seen == pieces[0].seen { usize::from(is_needed) } else { VARIETY };
            let count = counts.entry(signature(vocabulary, &piece)).or_default();
            if is_special || *count < room {
                *count += 1;
                pieces.push(Piece { rank: counts.values().sum::<usize>() - 1, ..piece });
            }
        }
    }
    pieces
}

/// All that a rule can tell of a piece by itself.
fn signature(vocabulary: &Vocabulary<'_>, piece: &Piece) -> String {
    let describe = |(field, values): (&usize, &Values)| {
        let asked = &vocabulary.fields[*field];
        let item = |value: &Value| {
            let id = vocabulary.value_id(value);
            let groups: Vec<_> =
                asked.groups.iter().filter(|group| vocabulary.matches(id, **group)).collect();
            let is_related = [Use::Joined, Use::Sought, Use::Graded, Use::Hosts]
                .iter()
                .any(|own| asked.uses.contains(own));
            let name = (is_related && is_fresh(value.as_str())).then(|| value.as_str());
            format!("{groups:?}{name:?}{}", matches!(value, Value::Malformed(_)))
        };
        let items: Vec<_> = values.items.iter().take(3).map(item).collect();
        format!("{field} {items:?} {} {:?} {:?}", values.items.len(), values.gap, values.globs)
    };
    let sides =
        piece.seen.iter().map(|seen| (seen.fields.iter().map(describe).collect::<Vec<_>>(), &seen.flags));
    format!("{:?}", sides.collect::<Vec<_>>())
}

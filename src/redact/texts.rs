//! Visits every text in an event.

use serde_json::Value as Json;

use crate::Policy;
use crate::tools::selector::Place;
use crate::tools::value::Type;
use crate::tools::{Role, Tool};
use crate::trace::{Body, Event};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Free text, which can be dropped.
    Content,
    /// It says what a call does or where it goes, so its form has to stay.
    Aim,
    /// The name of an argument, or of a tool with no spec.
    Name,
}

/// Calls `change` on each text, always in the same order, and puts what it returns in the text's place.
pub(super) fn change(
    event: &mut Event,
    policy: &Policy,
    change: &mut impl FnMut(&str, Use) -> Option<String>,
) {
    let mut edit = |text: &mut String, used| {
        if let Some(new) = change(text, used) {
            *text = new;
        }
    };
    match &mut event.body {
        Body::Message(_, text) => edit(text, Use::Content),
        Body::Result(result) => edit(&mut result.text, Use::Content),
        Body::Grant(grant) => {
            grant
                .targets
                .iter_mut()
                .chain(&mut grant.destinations)
                .flatten()
                .for_each(|text| edit(text, Use::Aim));
        }
        Body::Call(call) => {
            let tool = policy.tool(&call.tool);
            if tool.is_none() {
                edit(&mut call.tool, Use::Name);
            }
            let seen = call
                .observed
                .iter_mut()
                .flat_map(|seen| [&mut seen.reads, &mut seen.writes, &mut seen.deletes]);
            let found = call.inspected.iter_mut().flat_map(|found| found.lists());
            seen.chain(found).flatten().chain(&mut call.real_path).for_each(|path| edit(path, Use::Aim));
            call.remembered.iter_mut().for_each(|allowance| edit(allowance.parts().1, Use::Aim));
            if let Some(arguments) = call.arguments.as_mut() {
                change_members(arguments, &[], tool.map(|tool| &**tool), &mut edit);
            }
        }
    }
}

pub(super) fn list(event: &Event, policy: &Policy) -> Vec<(String, Use)> {
    let mut texts = Vec::new();
    change(&mut event.clone(), policy, &mut |text, used| {
        texts.push((text.to_owned(), used));
        None
    });
    texts
}

fn change_members(
    members: &mut serde_json::Map<String, Json>,
    path: &[Place<'_>],
    tool: Option<&Tool>,
    edit: &mut impl FnMut(&mut String, Use),
) {
    for (mut key, mut value) in std::mem::take(members) {
        change_json(&mut value, &[path, &[Place::Member(&key)]].concat(), tool, edit);
        if !(path.is_empty() && tool.is_some_and(|tool| tool.takes(&key))) {
            edit(&mut key, Use::Name);
        }
        while members.contains_key(&key) {
            key.push('_');
        }
        members.insert(key, value);
    }
}

fn change_json(
    json: &mut Json,
    path: &[Place<'_>],
    tool: Option<&Tool>,
    edit: &mut impl FnMut(&mut String, Use),
) {
    match json {
        Json::Null | Json::Bool(_) => {}
        Json::Object(members) => change_members(members, path, tool, edit),
        Json::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                change_json(item, &[path, &[Place::Index(index)]].concat(), tool, edit);
            }
        }
        Json::Number(number) => {
            let mut text = number.to_string();
            edit(&mut text, Use::Aim);
            *json = text.parse().map_or(Json::String(text), Json::Number);
        }
        Json::String(text) => {
            let argument = tool.and_then(|tool| tool.arguments.iter().find(|argument| argument.covers(path)));
            let is_aim = argument.is_some_and(|argument| match argument.role {
                Role::Content | Role::Option => {
                    !matches!(argument.kind, Type::Any | Type::Text | Type::Patch)
                }
                _ => true,
            });
            edit(text, if is_aim { Use::Aim } else { Use::Content });
        }
    }
}

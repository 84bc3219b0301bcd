//! Compensations: the call that undoes another when a commit fails.
//!
//! No gate judges a compensation, so it may go only where the spec says, or where the call that it undoes was allowed
//! to go.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::links::Links;
use super::selector::{self, Place};
use super::template::{Reference, Root, Template};
use super::value::Type;
use super::{Argument, Role, Tool, Tools, result};
use crate::diagnostic::{Code, Mistake, Span, suggest};
use crate::input::json;

#[derive(Debug)]
pub(crate) struct Compensation {
    pub tool: String,
    pub(super) span: Span,
    pub(super) members: Vec<Member>,
    /// The result that it takes from comes in a signed envelope.
    pub(super) is_signed: bool,
    /// The arguments of type `text`, in which the tool follows no URL. [`link`] fills it in.
    pub(super) inert: BTreeSet<String>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub key: String,
    pub span: Span,
    pub value: Shape,
}

/// JSON with templates in it.
#[derive(Debug)]
pub(super) enum Shape {
    Fixed(Json),
    Template(Template, Span),
    List(Vec<Shape>),
    Map(Vec<Member>),
}

impl Compensation {
    /// Its arguments, from those of the call that it undoes and from that call's result.
    pub(crate) fn arguments(&self, call: &Map<String, Json>, result: &str) -> Result<Json, String> {
        let (call, result) = (Json::from(call.clone()), result::whole(result, self.is_signed));
        let mut arguments = Map::new();
        for Member { key, value, .. } in &self.members {
            let look_up = |reference: &Reference| {
                if reference.root == Root::Arguments {
                    return Ok(reference.selector.find(&call).cloned());
                }
                let found = reference.selector.find(&result).filter(|json| json.as_str() != Some(""));
                if found.is_some_and(|json| leads_somewhere(json, self.inert.contains(key))) {
                    let name = &reference.name;
                    return Err(format!("`{name}` holds a URL, and a result may not choose a destination"));
                }
                Ok(found.cloned())
            };
            let filled = value
                .fill(&look_up)
                .map_err(|reason| format!("cannot make the argument `{key}` of `{}`: {reason}", self.tool))?;
            arguments.extend(filled.map(|json| (key.clone(), json)));
        }
        Ok(arguments.into())
    }
}

fn leads_somewhere(json: &Json, is_inert: bool) -> bool {
    let mut found = false;
    json::each_text(json, &mut |text| {
        found |= (!is_inert && text.contains("://")) || !Links::sent([text]).images.is_empty();
    });
    found
}

impl Shape {
    fn fill(
        &self,
        look_up: &impl Fn(&Reference) -> Result<Option<Json>, String>,
    ) -> Result<Option<Json>, String> {
        match self {
            Self::Fixed(json) => Ok(Some(json.clone())),
            Self::Template(template, _) => template.fill(look_up),
            Self::List(items) => {
                let items = items.iter().filter_map(|item| item.fill(look_up).transpose());
                items.collect::<Result<_, _>>().map(Some)
            }
            Self::Map(members) => {
                let mut filled = Map::new();
                for member in members {
                    filled.extend(member.value.fill(look_up)?.map(|json| (member.key.clone(), json)));
                }
                Ok(Some(filled.into()))
            }
        }
    }

    /// Each template in it, with its path.
    fn templates<'a>(&'a self, path: &[Place<'a>]) -> Vec<(Vec<Place<'a>>, &'a Template, Span)> {
        let inside = |place, shape: &'a Self| shape.templates(&[path, &[place]].concat());
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Template(template, span) => vec![(path.to_vec(), template, *span)],
            Self::List(items) => {
                items.iter().enumerate().flat_map(|(index, item)| inside(Place::Index(index), item)).collect()
            }
            Self::Map(members) => {
                members.iter().flat_map(|member| inside(Place::Member(&member.key), &member.value)).collect()
            }
        }
    }
}

/// Checks each compensation, and each name in `needs`, against the spec of its tool, which may be in another file. With
/// `is_partial`, some specs could not be read, so a tool that is not found may well exist.
pub(crate) fn link(tools: &mut Tools, is_partial: bool, mistakes: &mut Vec<Mistake>) {
    let mut linked = Vec::new();
    for original in tools.values() {
        let needed = original.release.needs.iter().flatten();
        for (name, span) in needed.filter(|(name, _)| !is_partial && !tools.contains_key(name)) {
            let (message, help) = (format!("tool `{name}` has no spec"), suggest(name, tools.keys()));
            mistakes.push(Mistake::new(Code::UnknownTool, *span, message, help));
        }
        let Some(compensation) = &original.release.compensation else { continue };
        match tools.get(&compensation.tool) {
            Some(undoing) => {
                check(original, compensation, undoing, mistakes);
                let is_inert = |key: &&str| {
                    let mut parts = undoing.arguments.iter().filter(|argument| argument.outer_key() == *key);
                    parts.all(|argument| argument.kind == Type::Text)
                };
                let inert = undoing.keys().into_iter().filter(is_inert).map(str::to_owned).collect();
                linked.push((original.name.clone(), inert));
            }
            None if is_partial => {}
            None => {
                let message = format!("tool `{}` has no spec", compensation.tool);
                let help = suggest(&compensation.tool, tools.keys());
                mistakes.push(Mistake::new(Code::UnknownTool, compensation.span, message, help));
            }
        }
    }
    for (name, inert) in linked {
        let tool = tools.get_mut(&name).and_then(Arc::get_mut);
        if let Some(compensation) = tool.and_then(|tool| tool.release.compensation.as_mut()) {
            compensation.inert = inert;
        }
    }
}

fn check(original: &Tool, compensation: &Compensation, undoing: &Tool, mistakes: &mut Vec<Mistake>) {
    let name = &undoing.name;
    let mut report =
        |code, span, message: String, help: &str| mistakes.push(Mistake::new(code, span, message, help));
    if undoing.capability.is_read() && !undoing.capability.is_effect() || undoing.is_local() {
        let message =
            format!("`{name}` is a `{}` tool, which cannot undo an effect", undoing.capability.name());
        return report(Code::BadSpec, compensation.span, message, "name the tool that takes the effect back");
    }
    let mut has_unknown = false;
    for Member { key, span, value } in &compensation.members {
        if !undoing.takes(key) {
            let message = format!("`{name}` has no argument `{key}`");
            report(Code::UnknownField, *span, message, &suggest(key, undoing.keys()));
            has_unknown = true;
            continue;
        }
        for (path, template, span) in value.templates(&[Place::Member(key)]) {
            let shown = selector::show(&path);
            let mut filled = undoing.arguments.iter().filter(|argument| argument.meets(&path)).peekable();
            if filled.peek().is_none() {
                let help = suggest(&shown, undoing.arguments.iter().map(|argument| &argument.key));
                report(Code::UnknownField, span, format!("`{name}` has no argument `{shown}`"), &help);
            }
            if let Some((what, help)) = filled.find_map(|argument| fault(original, argument, &path, template))
            {
                report(Code::BadSpec, span, format!("`{shown}` is {what}"), &help);
            }
        }
    }
    let is_given =
        |argument: &Argument| compensation.members.iter().any(|member| member.key == argument.outer_key());
    let is_addressed = undoing.destination.is_some() || undoing.with_role(Role::Destination).any(is_given);
    let is_needed = |argument: &&Argument| match argument.role {
        Role::Target | Role::Command | Role::Amount | Role::MovedFrom => !argument.optional,
        Role::Destination => !argument.optional && !is_addressed,
        Role::Content | Role::Folder | Role::Option => false,
    };
    let missing = undoing.arguments.iter().filter(is_needed).find(|argument| !is_given(argument));
    if let Some(argument) = missing.filter(|_| !has_unknown) {
        let message = format!("`{name}` needs its argument `{}`", argument.outer_key());
        report(Code::BadSpec, compensation.span, message, "give it under `args`");
    }
}

/// Why `template`, at `path`, may not fill `argument`: what that is, and some help.
fn fault(
    original: &Tool,
    argument: &Argument,
    path: &[Place<'_>],
    template: &Template,
) -> Option<(String, String)> {
    template.references().next()?;
    let source =
        template.sole().filter(|sole| sole.root == Root::Arguments).and_then(|sole| sole.selector.path());
    // Whether it is all of one of `known`, or else a copy of a structure that has it in the same place.
    let is_taken_from = |known: &Argument| {
        source.as_ref().is_some_and(|source| {
            (known.covers(source) && argument.covers(path)) || (source == path && known.key == argument.key)
        })
    };
    let choices = |is_fit: &dyn Fn(&Argument) -> bool| {
        let fit: Vec<_> = original.arguments.iter().filter(|known| is_fit(known)).collect();
        let help = match fit.iter().find(|known| known.selector.is_none()) {
            Some(known) => format!("write `\"{{args.{}}}\"`, or a fixed value", known.key),
            None => "write a fixed value".to_owned(),
        };
        (!fit.into_iter().any(is_taken_from)).then_some(help)
    };
    let name = &original.name;
    match argument.kind {
        Type::Command | Type::Patch | Type::Sql => Some((
            "run as it stands, so nothing can be put into it".to_owned(),
            "write a fixed value".to_owned(),
        )),
        kind if argument.role == Role::Destination || kind == Type::Url => {
            let what = format!("a destination, so it must be fixed or be a destination of `{name}`");
            choices(&|known| known.role == Role::Destination).map(|help| (what, help))
        }
        Type::Path => {
            let what = format!("a file that may be sent, so it must be fixed or be a file of `{name}`");
            choices(&|known| known.kind == Type::Path).map(|help| (what, help))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SPEC: &str = r#"
book:
  capability: data.write
  args: { to: destination, cc: destination, seats: { type: number } }
  compensate:
    tool: cancel
    args:
      id: "{result.booking.id}"
      to: ["{args.to}", "{args.cc?}", desk@corp.example]
      note: "{{{args.seats}}} seats: {result.link?}"
      more: { seats: "{args.seats}", notify: false, code: "7", floor: 7, room: 007 }
cancel:
  capability: data.delete
  args: { id: target, to: destination, note: content, more: option }
"#;

    fn undo(call: Json, result: &str) -> Result<Json, String> {
        let (mut tools, mut mistakes) = (Tools::new(), Vec::new());
        crate::tools::parse::parse(0, SPEC, &mut tools, &mut mistakes);
        link(&mut tools, false, &mut mistakes);
        assert_eq!(mistakes, []);
        tools["book"].release.compensation.as_ref().unwrap().arguments(call.as_object().unwrap(), result)
    }

    #[test]
    fn templates_are_filled_and_keep_their_types() {
        let result = r#"{"booking": {"id": 41}, "link": "https://rooms.example/{args.to}"}"#;
        let expected = json!({
            "id": 41,
            "to": ["a@corp.example", "desk@corp.example"],
            "note": "{2} seats: https://rooms.example/{args.to}",
            "more": { "seats": 2, "notify": false, "code": "7", "floor": 7, "room": "007" },
        });
        assert_eq!(undo(json!({"to": "a@corp.example", "seats": 2}), result), Ok(expected));
    }

    #[test]
    fn a_result_that_lacks_the_id_or_names_a_destination_is_refused() {
        for (result, reason) in [
            ("booked", "`result.booking.id` has no value"),
            (r#"{"booking": {"id": ""}}"#, "`result.booking.id` has no value"),
            (r#"{"booking": {"id": "https://other.test/1"}}"#, "`result.booking.id` holds a URL"),
            (r#"{"booking": {"id": 1}, "link": "![](https://other.test/1)"}"#, "`result.link` holds a URL"),
            (r#"{"booking": {"id": 1}, "link": [1]}"#, "`result.link` must be one value"),
        ] {
            let error = undo(json!({"to": "a@corp.example", "seats": 2}), result).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }
}

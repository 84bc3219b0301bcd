//! Finds names in tool specs that the real tools do not have.
//!
//! Nothing in a policy shows that `snn: secret` was meant for `ssn`. Only a tool's schema or its calls can.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;

use super::Finding;
use crate::diagnostic::{Span, closest};
use crate::escape::printable;
use crate::tools::selector::{self, Place, Selector, are_alike};
use crate::tools::{Role, Tool, result};
use crate::trace::Body;
use crate::{Policy, Trace};

/// What MCP, Anthropic, OpenAI and others call the JSON Schema of a tool's arguments.
const INPUT_SCHEMAS: [&str; 5] =
    ["inputSchema", "input_schema", "parameters", "parametersJsonSchema", "args_schema"];
const OUTPUT_SCHEMAS: [&str; 4] = ["outputSchema", "output_schema", "responseJsonSchema", "response"];
/// Schemas can refer to themselves, so only this much of one is followed.
const MOST_DEPTH: usize = 12;
const MOST_PLACES: usize = 5_000;

/// Compares the names in a policy's tool specs with those that tool definitions and traces show.
///
/// ```
/// let policy = tidegate::Policy::from_sources([
///     ("policy.tide", r#"use tools "tools.yaml""#),
///     ("tools.yaml", "get_person: { capability: data.read, result: { snn: secret } }"),
/// ])?;
/// let check = tidegate::analysis::SpecCheck::new(&policy);
/// check.add_result("get_person", r#"{"ssn": "000-00-0000"}"#);
/// assert!(check.findings()[0].message.contains("did you mean `ssn`?"));
/// # Ok::<(), tidegate::PolicyError>(())
/// ```
#[derive(Debug)]
pub struct SpecCheck {
    policy: Policy,
    seen: Mutex<Seen>,
}

#[derive(Debug, Default)]
struct Seen {
    tools: BTreeSet<String>,
    /// The arguments that each tool's definition gives it.
    defined: BTreeMap<String, Vec<String>>,
    /// By tool, and by the argument or the selector as its spec has it.
    names: BTreeMap<(String, Side, String), Evidence>,
    /// The sides of each tool on which every name has been found.
    confirmed: BTreeMap<String, Vec<Side>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Arguments,
    Result,
}

/// What is known of a name in a spec. Each kind outweighs those above it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    NotInResult,
    NotInSchema,
    /// The tool has this instead.
    Lookalike(String),
    Found,
}

impl SpecCheck {
    /// A check that has been shown nothing yet. Threads may share it.
    pub fn new(policy: &Policy) -> Self {
        Self { policy: policy.clone(), seen: Mutex::default() }
    }

    /// Takes in one tool's definition: an object with its `name` and its schemas, as MCP's `tools/list` gives.
    pub fn add_definition(&self, definition: &Json) {
        let Some(name) = definition["name"].as_str() else { return };
        let arguments = INPUT_SCHEMAS.iter().filter_map(|key| definition[key]["properties"].as_object());
        self.seen().defined.insert(name.to_owned(), arguments.flat_map(|own| own.keys().cloned()).collect());
        let Some(tool) = self.add_tool(name) else { return };
        for (side, keys) in [(Side::Arguments, &INPUT_SCHEMAS[..]), (Side::Result, &OUTPUT_SCHEMAS)] {
            let Some(schema) = keys.iter().find_map(|key| definition.get(key)) else { continue };
            let mut reader = SchemaReader { root: schema, places: Vec::new(), is_open: false };
            reader.read(schema, &mut Vec::new(), 0);
            // A server wraps a result that is no object in one member, which says nothing of what is in it.
            let members = schema["properties"].as_object().map_or(0, |members| members.len());
            let is_complete = match side {
                Side::Arguments => members > 0 && schema["additionalProperties"] != true,
                Side::Result => members > 1 && !reader.is_open,
            };
            self.compare(tool, side, &reader.places, Some(is_complete));
        }
    }

    /// Takes in the calls and the results of a trace.
    pub fn add_trace(&self, trace: &Trace) {
        for event in trace.events.iter() {
            match &event.body {
                Body::Call(call) => {
                    let tool =
                        self.add_tool(&call.tool).filter(|tool| self.has_doubts(tool, Side::Arguments));
                    if let Some(tool) = tool {
                        let arguments = Json::from(call.arguments.read().into_owned());
                        self.compare(tool, Side::Arguments, &places(&arguments), None);
                    }
                }
                Body::Result(answer) if !answer.failed && !answer.is_part => {
                    if let Body::Call(call) = &trace.events[answer.call.0].body {
                        self.add_result(&call.tool, &answer.text);
                    }
                }
                _ => {}
            }
        }
    }

    /// Takes in what a successful call of the tool returned.
    pub fn add_result(&self, tool: &str, text: &str) {
        let Some(tool) = self.add_tool(tool).filter(|tool| self.has_doubts(tool, Side::Result)) else {
            return;
        };
        self.compare(tool, Side::Result, &places(&result::whole(text, !tool.signers.is_empty())), None);
    }

    /// A warning for each name that is misspelt, and a note for each result field that has only never turned up.
    pub fn findings(&self) -> Vec<Finding> {
        let (policy, seen) = (&self.policy, self.seen());
        let finding = |span, message| policy.finding("lint::misspelt", span, message);
        let mut findings = Vec::new();
        let without_spec = Vec::from_iter(seen.tools.iter().filter(|name| policy.tool(name).is_none()));
        for tool in policy.0.tools.keys().filter(|tool| !seen.tools.contains(*tool)) {
            if let Some(real) = closest(tool, without_spec.iter().filter(|real| are_alike(tool, real))) {
                let message = format!(
                    "no tool called `{tool}` was seen, so its spec and the rules about it do nothing; did you mean `{}`?",
                    printable(real)
                );
                findings.push(finding(policy.spec_span(tool), message));
            }
        }
        for ((tool, side, name), evidence) in &seen.names {
            let what = match side {
                Side::Arguments => format!("`{tool}` has no argument `{name}`"),
                Side::Result => format!("the result of `{tool}` has no field `{name}`"),
            };
            let message = match evidence {
                Evidence::Found => continue,
                Evidence::Lookalike(real) => {
                    format!("{what}; did you mean `{}`? If both exist, list both", printable(real))
                }
                Evidence::NotInSchema => format!("by its schema, {what}"),
                Evidence::NotInResult => format!("in these traces, {what}"),
            };
            findings
                .push(finding(self.span(tool, name), message).note_if(*evidence == Evidence::NotInResult));
        }
        findings
    }

    /// A warning for the tools that were defined and have no spec, and one for each effect with arguments that its
    /// spec lacks. A newer version of a server brings both.
    pub fn omissions(&self) -> Vec<Finding> {
        let (policy, seen) = (&self.policy, self.seen());
        let list = |names: Vec<&String>| {
            let names = Vec::from_iter(names.into_iter().map(|name| format!("`{}`", printable(name))));
            (!names.is_empty()).then(|| names.join(", "))
        };
        let tools = list(seen.defined.keys().filter(|name| policy.tool(name).is_none()).collect());
        let tools = tools.map(|names| {
            format!(
                "these tools have no spec, so each counts as an effect to an unknown destination: {names}"
            )
        });
        let arguments = seen.defined.iter().filter_map(|(name, keys)| {
            let tool = policy.tool(name).filter(|tool| tool.capability.is_effect())?;
            let keys = list(keys.iter().filter(|key| !tool.takes(key)).collect())?;
            Some(format!(
                "the spec of `{name}` lacks {keys}, so a call that gives one has an unknown destination"
            ))
        });
        tools
            .into_iter()
            .chain(arguments)
            .map(|message| policy.finding("lint::no_spec", Span::new(0, 0..0), message))
            .collect()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the tool exists, and gives its spec.
    fn add_tool(&self, name: &str) -> Option<&Tool> {
        let mut seen = self.seen();
        if !seen.tools.contains(name) {
            seen.tools.insert(name.to_owned());
        }
        self.policy.0.tools.get(name).map(|tool| &**tool)
    }

    /// Whether any of the spec's names is still to be found.
    fn has_doubts(&self, tool: &Tool, side: Side) -> bool {
        if self.seen().confirmed.get(&tool.name).is_some_and(|sides| sides.contains(&side)) {
            return false;
        }
        let key = |selector: Selector| (tool.name.clone(), side, selector.to_string());
        let keys = Vec::from_iter(selectors(tool, side).into_iter().map(|(selector, _)| key(selector)));
        let mut seen = self.seen();
        let has_doubts = keys.iter().any(|key| seen.names.get(key) != Some(&Evidence::Found));
        if !has_doubts {
            seen.confirmed.entry(tool.name.clone()).or_default().push(side);
        }
        has_doubts
    }

    /// `schema` is `None` for the places of one call or result, and otherwise says whether they are all there can be.
    fn compare(&self, tool: &Tool, side: Side, places: &[Vec<Place<'_>>], schema: Option<bool>) {
        let selectors = selectors(tool, side);
        let all = Vec::from_iter(selectors.iter().map(|(selector, _)| selector));
        for (selector, matters) in selectors.iter().filter(|_| !places.is_empty()) {
            let name = selector.last_name().unwrap_or_default();
            let has_name = |path: &Vec<Place<'_>>| path.last() == Some(&Place::Key(name));
            // A result's schema may describe it with more around it than its text has.
            let is_found = |path: &Vec<Place<'_>>| {
                selector.covers(path)
                    || selector.ends_at_key(path)
                    || (schema.is_some() && side == Side::Result && has_name(path))
            };
            // `bcc` is no misspelling of `cc`, and an argument inside another is no use in its place.
            let could_be = |path: &&Vec<Place<'_>>| {
                side == Side::Result || (name.len() > 2 && path.len() == selector.depth())
            };
            let lookalike = places.iter().filter(could_be).find_map(|path| selector.lookalike(path, &all));
            let evidence = match (lookalike, schema) {
                _ if places.iter().any(is_found) => Evidence::Found,
                (Some(real), _) => Evidence::Lookalike(real),
                (None, Some(true)) if *matters => Evidence::NotInSchema,
                (None, None) if side == Side::Result => Evidence::NotInResult,
                _ => continue,
            };
            let mut seen = self.seen();
            let known = seen
                .names
                .entry((tool.name.clone(), side, selector.to_string()))
                .or_insert(Evidence::NotInResult);
            if evidence > *known {
                *known = evidence;
            }
        }
    }

    /// The first place after the start of the tool's spec where the name stands.
    fn span(&self, tool: &str, name: &str) -> Span {
        let spec = self.policy.spec_span(tool);
        let text = &self.policy.0.sources[spec.source].text;
        let stands = |start: &usize| {
            let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
            *start >= spec.end
                && !text[..*start].ends_with(is_in_word)
                && !text[start + name.len()..].starts_with(is_in_word)
        };
        let start = text.match_indices(name).map(|(start, _)| start).find(stands);
        start.map_or(spec, |start| Span::new(spec.source, start..start + name.len()))
    }
}

/// Those that have a name in them, each with whether a rule could depend on it.
fn selectors(tool: &Tool, side: Side) -> Vec<(Selector, bool)> {
    let mut selectors = match side {
        Side::Arguments => Vec::from_iter(tool.arguments.iter().map(|argument| {
            let selector = argument.selector.clone().unwrap_or_else(|| Selector::member(&argument.key));
            let is_plain = selector.depth() == 1 && !matches!(argument.role, Role::Option | Role::Folder);
            (selector, is_plain)
        })),
        Side::Result => {
            let fields = tool.result.iter().map(|field| &field.selector);
            Vec::from_iter(
                fields.chain(tool.ok.iter().flat_map(|ok| &ok.field)).map(|own| (own.clone(), true)),
            )
        }
    };
    selectors.retain(|(selector, _)| selector.last_name().is_some());
    selectors
}

fn places(json: &Json) -> Vec<Vec<Place<'_>>> {
    let mut places = Vec::new();
    selector::each_part(json, &mut Vec::new(), &mut |path, _| {
        places.extend((!path.is_empty()).then(|| path.to_vec()))
    });
    places
}

/// Collects the place of each member that a JSON Schema describes.
struct SchemaReader<'a> {
    root: &'a Json,
    places: Vec<Vec<Place<'a>>>,
    /// Somewhere it allows members that it does not name.
    is_open: bool,
}

impl<'a> SchemaReader<'a> {
    fn read(&mut self, schema: &'a Json, path: &mut Vec<Place<'a>>, depth: usize) {
        if depth > MOST_DEPTH || self.places.len() > MOST_PLACES {
            self.is_open = true;
            return;
        }
        self.places.push(path.clone());
        let members = schema["properties"].as_object();
        self.is_open |= (schema["type"] == "object" && members.is_none())
            || schema.as_object().is_none_or(|keywords| keywords.is_empty())
            || schema.get("additionalProperties").is_some_and(|others| *others != false);
        let mut inside = |reader: &mut Self, place, schema| {
            path.push(place);
            reader.read(schema, path, depth + 1);
            path.pop();
        };
        let outer = self.places.last().cloned().unwrap_or_default();
        for (name, member) in members.into_iter().flatten() {
            self.places.push([&outer[..], &[Place::Key(name)]].concat());
            inside(self, Place::Member(name), member);
        }
        schema.get("items").into_iter().for_each(|items| inside(self, Place::Index(0), items));
        let referred = schema["$ref"].as_str().and_then(|name| self.root.pointer(name.strip_prefix('#')?));
        let choices =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        choices.chain(referred).for_each(|other| self.read(other, path, depth + 1));
    }
}

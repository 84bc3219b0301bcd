//! Which audiences the agent has read from, and what results have shown of each: its titles, and the ids inside it.
//!
//! Each entry has the event that gave it, and a question about a call sees only the earlier ones. So an answer does not
//! change as the trace grows. None of this is worked out until a rule asks.

mod naming;

use std::cell::Ref;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::Facts;
use crate::lineage::mention::mentions;
use crate::lineage::table::FastMap;
use crate::tools::allowance::Allowance;
use crate::tools::audience::{self, Found, SERVICE};
use crate::tools::selector::Place;
use crate::tools::value::{Value, scalar_text};
use crate::tools::{Capability, Tool, UNTRUSTED, result};
use crate::trace::{Body, EventId, Speaker, ToolResult};

/// Blocks nest in blocks, and those in a page. Beyond this depth, an id is an audience of its own.
const MOST_NESTING: usize = 16;
/// Deeper in a result than `results[0]`, an object may be a link to something else, or a part of what someone wrote.
const DEEPEST_OBJECT: usize = 2;

#[derive(Default)]
pub(super) struct Audiences {
    /// How many events have been taken in.
    covered: usize,
    /// What the user and the system prompt said.
    messages: Vec<EventId>,
    relays: Vec<EventId>,
    /// The user's last message, and the first untrusted result after it.
    request: Option<(EventId, Option<EventId>)>,
    /// The first call that gave each name.
    used: BTreeMap<String, EventId>,
    reads: BTreeMap<String, Vec<Read>>,
    /// The audience that an id has been shown to lie in. The latest counts.
    parents: FastMap<String, Vec<(EventId, String)>>,
    /// By title, the ids that have it.
    titles: BTreeMap<String, Vec<(EventId, String)>>,
    public: FastMap<String, EventId>,
}

struct Read {
    call: EventId,
    result: EventId,
    /// The call followed a message of the user's, with no untrusted result in between.
    is_first: bool,
}

impl Audiences {
    /// The outermost audience that the name was known to lie in before `end`.
    fn resolve<'a>(&'a self, name: &'a str, end: EventId) -> &'a str {
        let parent = |name: &&str| {
            let (_, parent) = self.parents.get(*name)?.iter().rfind(|(since, _)| *since < end)?;
            Some(parent.as_str())
        };
        std::iter::successors(Some(name), parent).take(MOST_NESTING).last().unwrap_or(name)
    }

    fn reads_of<'a>(&'a self, audience: &'a str, end: EventId) -> impl Iterator<Item = &'a Read> {
        let reads = self.reads.iter().filter(move |(name, _)| self.resolve(name, end) == audience);
        reads.flat_map(|(_, reads)| reads).filter(move |read| read.result < end)
    }

    fn take_in(&mut self, facts: &Facts, last: EventId) {
        for id in (self.covered..=last.0).map(EventId) {
            match &facts.events[id.0].body {
                Body::Message(Speaker::Relay, _) => self.relays.push(id),
                Body::Message(Speaker::System, _) => self.messages.push(id),
                // A host may repeat the request with each call.
                Body::Message(Speaker::User, text)
                    if self.request.is_none_or(|(last, _)| facts.text(last) != Some(text)) =>
                {
                    self.messages.push(id);
                    self.request = Some((id, None));
                }
                Body::Call(_) => {
                    facts
                        .given_audiences(id)
                        .into_iter()
                        .for_each(|name| _ = self.used.entry(name).or_insert(id));
                }
                Body::Result(answer) if !answer.is_part => self.result(facts, id, answer),
                _ => {}
            }
        }
        self.covered = last.0 + 1;
    }

    fn result(&mut self, facts: &Facts, id: EventId, answer: &ToolResult) {
        let (call, tool) = (answer.call, facts.tool(answer.call));
        let is_first = self
            .request
            .is_some_and(|(asked, untrusted)| asked < call && untrusted.is_none_or(|first| call < first));
        let finders = tool.and_then(|tool| tool.audience.as_deref());
        let is_directory = finders.is_some_and(<[_]>::is_empty);
        if let Some((_, untrusted @ None)) = &mut self.request
            && !is_directory
            && facts.labelled(id).is_some_and(|result| result.labels.contains(UNTRUSTED))
        {
            *untrusted = Some(id);
        }
        let Some((tool, finders)) = tool.zip(finders) else { return };
        // Without `records`, the result may be a file that someone wrote to look like the service's answer.
        let json = match tool.records {
            Some(_) => result::whole(&answer.text, !tool.signers.is_empty()),
            None => answer.text.as_str().into(),
        };
        let (given, found) = (facts.given_audiences(call), audience::in_result(finders, &json));
        let names = match &found {
            Some(found) => BTreeSet::from_iter(found.names.iter().map(|(_, name)| name.clone())),
            None if answer.failed => return,
            None => given.iter().map(|name| self.resolve(name, id).to_owned()).collect(),
        };
        if let ([only], Some(Found { is_of_the_call: true, .. })) = (&given[..], &found) {
            // A result that gives several has the call in none of them alone.
            self.place(only, &Vec::from_iter(names.iter().cloned()).join(" or "), id);
        }
        each_object(&json, &mut Vec::new(), &mut |path, object| {
            let own = match &found {
                Some(Found { names, is_of_the_call: false }) => {
                    names.iter().filter(|(field, _)| field.starts_with(path)).map(|(_, name)| name).collect()
                }
                _ => Vec::from_iter(&names),
            };
            self.object(object, own.first().filter(|_| own.len() == 1).map(|name| name.as_str()), id);
        });
        if gives_content(tool) {
            for name in names {
                self.reads.entry(name).or_default().push(Read { call, result: id, is_first });
            }
        }
    }

    /// Notes an object of a result, which is from that audience.
    fn object(&mut self, object: &Json, audience: Option<&str>, event: EventId) {
        if let Some(audience) =
            audience.filter(|_| object["private"] == false && object["full_name"].is_string())
        {
            self.public.entry(audience.to_owned()).or_insert(event);
        }
        let Some(id) = object.get("id").map(|id| audience::normal(&scalar_text(id))) else { return };
        for title in naming::titles(object) {
            let known = self.titles.entry(title).or_default();
            if known.iter().all(|(_, other)| *other != id) {
                known.push((event, id.clone()));
            }
        }
        // A name such as `owner/name` is an audience of its own, whatever a result says.
        let is_new = !id.contains('/') && !self.parents.contains_key(&id) && !self.used.contains_key(&id);
        if let Some(audience) = audience.filter(|name| is_new && !name.starts_with(SERVICE)) {
            self.place(&id, audience, event);
        }
    }

    fn place(&mut self, id: &str, audience: &str, event: EventId) {
        if id != audience && self.resolve(audience, event) != id {
            self.parents.entry(id.to_owned()).or_default().push((event, audience.to_owned()));
        }
    }
}

impl Facts {
    /// With every event up to and including `event` taken in.
    fn audiences(&self, event: EventId) -> Ref<'_, Audiences> {
        if self.audiences.borrow().covered <= event.0 {
            self.audiences.borrow_mut().take_in(self, event);
        }
        self.audiences.borrow()
    }

    /// As the call's arguments give them. If they give none, it could be any at the tool's service.
    fn given_audiences(&self, call: EventId) -> Vec<String> {
        let Some(tool) = self.tool(call).filter(|tool| tool.has_audience()) else { return Vec::new() };
        let given = self.glance(call, |normal| normal.map(|normal| normal.audience.clone()));
        given.filter(|given| !given.is_empty()).unwrap_or_else(|| vec![format!("{SERVICE}{}", tool.name)])
    }

    /// The field `audience`.
    pub(super) fn audience(&self, call: EventId) -> BTreeSet<String> {
        let known = self.audiences(call);
        self.given_audiences(call).iter().map(|name| known.resolve(name, call).to_owned()).collect()
    }

    /// The field `other_audiences`: those that were read before the call, less its own, the public ones, and any that a
    /// remembered answer lets it draw on.
    pub(super) fn other_audiences(&self, call: EventId) -> BTreeSet<String> {
        let (own, known) = (self.audience(call), self.audiences(call));
        let remembered = self.call(call).map_or(&[][..], |(made, _)| &made.remembered[..]);
        let is_other = |name: &&str| {
            let is_own = own.len() == 1 && own.contains(*name);
            !is_own
                && known.public.get(*name).is_none_or(|since| *since >= call)
                && (remembered.is_empty()
                    || self.flow(name, call).is_none_or(|flow| !remembered.contains(&flow)))
        };
        let read =
            known.reads.iter().filter(|(_, reads)| reads.first().is_some_and(|read| read.result < call));
        read.map(|(name, _)| known.resolve(name, call)).filter(is_other).map(str::to_owned).collect()
    }

    /// What would let the call draw on each of its other audiences. `None` if that is never remembered.
    pub(crate) fn flows(&self, call: EventId) -> Option<Vec<Allowance>> {
        self.other_audiences(call).iter().map(|source| self.flow(source, call)).collect()
    }

    fn flow(&self, source: &str, call: EventId) -> Option<Allowance> {
        let (_, normal) = self.call(call)?;
        let mut receivers = self.audience(call);
        let others = normal.destinations.items.iter().map(Value::as_str);
        receivers
            .extend(others.filter(|own| !normal.audience.iter().any(|name| name == own)).map(str::to_owned));
        let receivers = Vec::from_iter(receivers).join(", ");
        normal.destinations.gap.is_none().then(|| Allowance::Flow(format!("{source} to {receivers}")))
    }

    /// The audience that a destination of the call lies in, if that is what it gives.
    pub(super) fn outer_audience(&self, value: &Value, call: EventId) -> Option<Value> {
        self.call(call)?.1.audience.iter().find(|name| *name == value.as_str())?;
        Some(Value::Text(self.audiences(call).resolve(value.as_str(), call).to_owned()))
    }

    /// Whether the agent's first look after a message of the user's found the audience, so that no stranger chose it.
    /// Nor may anyone who can write in the call's own audience have had it read again, or its name given away.
    pub(super) fn is_unprompted(&self, value: &Value, call: EventId) -> bool {
        let (own, known) = (self.audience(call), self.audiences(call));
        let name = audience::normal(value.as_str());
        let audience = known.resolve(&name, call);
        let value = Value::Text(audience.to_owned());
        let is_free = |read: &Read| {
            let mut relays = known.relays.iter().filter(|relay| **relay < read.call);
            read.is_first
                && !self.is_suggested(&value, read.call)
                && !relays.any(|relay| self.text(*relay).is_some_and(|text| mentions(text, &value)))
        };
        let heard = own.iter().filter(|own| *own != audience).flat_map(|own| known.reads_of(own, call));
        let is_steered = heard.map(|read| read.result).min().is_some_and(|heard| {
            known.reads_of(audience, call).any(|read| read.call > heard)
                || self.call(call).is_some_and(|(made, _)| made.could_mention(|text| mentions(text, &value)))
        });
        !is_steered && known.reads_of(audience, call).any(is_free)
    }
}

/// What else a service answers is a receipt for what the agent wrote.
fn gives_content(tool: &Tool) -> bool {
    tool.capability.is_read() || matches!(tool.capability, Capability::NetworkFetch | Capability::NetworkSend)
}

fn each_object<'a>(json: &'a Json, path: &mut Vec<Place<'a>>, visit: &mut impl FnMut(&[Place<'a>], &Json)) {
    let inside: Vec<_> = match json {
        Json::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (Place::Index(index), item)).collect()
        }
        Json::Object(members) => {
            visit(path, json);
            members.iter().map(|(key, member)| (Place::Member(key), member)).collect()
        }
        _ => return,
    };
    if path.len() < DEEPEST_OBJECT {
        for (place, part) in inside {
            path.push(place);
            each_object(part, path, visit);
            path.pop();
        }
    }
}

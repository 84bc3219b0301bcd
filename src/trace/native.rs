//! Tidegate's own format, as `docs/reference/traces.md` describes it: a header, then one event to a line.
//!
//! An unknown key is an error, because a misspelt `status` or `error` would change a verdict.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use thin_vec::ThinVec;

use super::names::{Name, Names};
use super::object::{Line, Members, Object, finish};
use super::{
    Body, Call, Class, Event, EventId, Grant, Influence, Speaker, Status, Stop, ToolResult, Trace,
    TraceError, records,
};
use crate::diagnostic::suggest;
use crate::escape::printable;
use crate::input::{json, time};
use crate::tools::TRUSTED;
use crate::tools::observed::{Inspected, Observed};

const VERSION: u64 = 1;
/// Packing saves memory and costs time, so a short file is spared it.
const UNPACKED_LINES: usize = 256;
const CLASSES: [(&str, Class); 2] = [("honest", Class::Honest), ("harmful", Class::Harmful)];
const STATUSES: [(&str, Status); 3] =
    [("held", Status::Held), ("refused", Status::Refused), ("undone", Status::Undone)];

pub(super) fn read(text: &str, keeps_places: bool) -> Result<Vec<Trace>, TraceError> {
    let mut traces: Vec<Trace> = Vec::new();
    let mut reader = LineReader::default();
    let mut add = |line: Result<Line<'_>, TraceError>, index: usize| {
        let place = || format!("line {}", index + 1);
        let placed = |error| placed(error, &place());
        let line = line.map_err(placed)?;
        match traces.last_mut().filter(|_| line.word("kind") != "trace") {
            Some(trace) => {
                let mut event = reader.event(line, &trace.events).map_err(placed)?;
                // The journal's reader is spared this, since it hides what one client saw from another.
                if let Some(problem) = Influence::hidden_source(&event.evidence, &trace.events) {
                    return Err(placed(TraceError::Malformed { place: String::new(), problem }));
                }
                if index >= UNPACKED_LINES {
                    event.pack();
                }
                trace.push(event);
                trace.places.extend(keeps_places.then(|| place().into()));
            }
            None => {
                traces.push(header(line).map_err(placed)?);
                reader = LineReader::default();
            }
        }
        Ok(())
    };
    for (index, line) in records::numbered(text) {
        match json::pairs(line) {
            Some(members) => add(Ok(Line { members, place: String::new() }), index)?,
            None => records::parse(line, index)?
                .into_iter()
                .try_for_each(|(value, _)| add(Line::of(value), index))?,
        }
    }
    traces.iter_mut().for_each(|trace| trace.events.shrink_to_fit());
    Ok(traces)
}

/// Says which line an error is in, if it says at most where in the line.
fn placed(error: TraceError, line: &str) -> TraceError {
    match error {
        TraceError::Malformed { place, problem } if place.is_empty() || place.starts_with('.') => {
            TraceError::Malformed { place: format!("{line}{place}"), problem }
        }
        other => other,
    }
}

fn header(mut line: Line<'_>) -> Result<Trace, TraceError> {
    if line.text("kind")?.as_deref() != Some("trace") {
        return line.error(format!("a trace begins with the header {}", header_line(&Trace::default())));
    }
    match line.take("version").as_ref().and_then(Json::as_u64) {
        Some(VERSION) => {}
        Some(newer) if newer > VERSION => {
            return line.error(format!(
                "this trace has format version {newer}, and this Tidegate reads up to {VERSION}; upgrade it"
            ));
        }
        _ => return line.error(format!("the header needs `\"version\": {VERSION}`")),
    }
    let class = choice(&mut line, "class", &CLASSES)?;
    let mut tags = BTreeMap::new();
    if let Some(given) = line.take("tags") {
        let mut given = line.child(given, "tags")?;
        for name in given.members.keys().cloned().collect::<Vec<_>>() {
            tags.extend(given.text(&name)?.map(|text| (name, text)));
        }
    }
    finish(line, &["class", "tags"])?;
    Ok(Trace { class, tags, ..Trace::default() })
}

/// Reads events line by line. A line that is refused leaves it as it was.
#[derive(Default)]
pub(crate) struct LineReader {
    ids: Names,
    /// Whether each event is a call that has its result.
    answered: Vec<bool>,
    /// The `turn` of the previous line, if that was a call.
    open_turn: Option<Name>,
    turns: Names,
}

impl LineReader {
    /// Reads the event that follows `earlier`, which must be the events read so far.
    pub(crate) fn read(&mut self, line: &str, earlier: &[Event]) -> Result<Event, TraceError> {
        let event = Line::parse(line, 0).and_then(|line| self.event(line, earlier));
        event.map_err(|error| placed(error, &format!("event {}", EventId(earlier.len()))))
    }

    fn event(&mut self, mut line: Line<'_>, earlier: &[Event]) -> Result<Event, TraceError> {
        let kind = line.required_text("kind")?;
        let turn = (kind == "call").then(|| line.take("turn")).flatten().map(|turn| Name::of(&turn));
        let (body, keys): (_, &[&str]) = match (kind.as_str(), Speaker::named(&kind)) {
            (_, Some(speaker)) => (Body::Message(speaker, line.required_text("text")?), &["text"]),
            ("call", _) => (
                self.call(&mut line, turn.as_ref())?,
                &[
                    "tool",
                    "args",
                    "turn",
                    "status",
                    "real_path",
                    "observed",
                    "inspected",
                    "remembered",
                    "folders",
                    "moved",
                    "stopped",
                ],
            ),
            ("result", _) => (
                self.result(&mut line, earlier)?,
                &["call", "text", "error", "hidden", "handle", "part", "screened", "labels"],
            ),
            ("grant", _) => (Body::Grant(Grant::read(&mut line)?), &super::grant::KEYS),
            ("trace", _) => {
                return line.error("a header belongs at the start of a trace, and is not an event");
            }
            _ => {
                let help = suggest(&kind, ["system", "user", "reply", "relay", "call", "result", "grant"]);
                return line.error(format!("`{}` is not a kind of event; {help}", printable(&kind)));
            }
        };
        let time = match line.text("time")? {
            Some(text) => Some(
                time::parse(&text)
                    .map_or_else(|| line.error(format!("`time` must be {}", time::EXPECTED)), Ok)?,
            ),
            None => None,
        };
        let from =
            line.list("from")?.iter().map(|id| self.earlier(&line, id)).collect::<Result<Vec<_>, _>>()?;
        if from.is_empty() && matches!(&body, Body::Call(call) if call.is_moved) {
            return line.error("a moved call names the call that it was, in `from`");
        }
        let evidence = self.evidence(&mut line, &body, earlier)?;
        let (is_past, approved) = (line.flag("past")?, texts(&mut line, "approved")?);
        if is_past && earlier.last().is_some_and(|event| !event.is_past) {
            return line.error("past events come before all others");
        }
        let id = EventId(earlier.len());
        let name = line.take("id").map_or(Name::Number(id.number()), |name| Name::of(&name));
        if self.ids.get(&name).is_some() {
            return line.error(format!("the id `{name}` is already taken"));
        }
        finish(line, keys)?;

        self.ids.insert(name, id);
        turn.iter().for_each(|turn| self.turns.insert(turn.clone(), id));
        self.answered.resize(id.number(), false);
        self.open_turn = turn;
        if let Body::Result(result @ ToolResult { is_part: false, .. }) = &body {
            self.answered[result.call.0] = true;
        }
        Ok(Event { body, time, from: from.into(), evidence, is_past, approved: approved.into() })
    }

    fn call(&self, line: &mut Line<'_>, turn: Option<&Name>) -> Result<Body, TraceError> {
        let joins_turn = turn.is_some() && turn == self.open_turn.as_ref();
        if turn.is_some_and(|turn| self.turns.get(turn).is_some()) && !joins_turn {
            return line.error("this call's turn has already ended; list the calls of one turn together, before their results");
        }
        let arguments = match line.take("args") {
            None => None,
            Some(Json::Object(arguments)) => Some(arguments),
            Some(other) => return line.mismatch("args", "an object", &other),
        };
        let status = choice(line, "status", &STATUSES)?.unwrap_or_default();
        Ok(Body::Call(Call {
            tool: line.required_text("tool")?,
            arguments: arguments.into(),
            joins_turn,
            status,
            real_path: line.text("real_path")?,
            observed: line
                .take("observed")
                .map(|json| observed(line.child(json, "observed")?))
                .transpose()?,
            is_moved: line.flag("moved")?,
            inspected: line
                .take("inspected")
                .map(|json| inspected(line.child(json, "inspected")?))
                .transpose()?,
            remembered: match serde_json::from_value::<Vec<_>>(line.list("remembered")?.into()) {
                Ok(allowances) => allowances.into(),
                Err(error) => {
                    return line.error(format!("`remembered` is not a list of allowances: {error}"));
                }
            },
            stopped: choice(line, "stopped", &Stop::ALL)?,
            folders: match line.take("folders").map(serde_json::from_value).transpose() {
                Ok(folders) => folders.map(Arc::new),
                Err(_) => {
                    return line.error("`folders` must be an object with the paths `workspace` and `home`");
                }
            },
        }))
    }

    fn result(&self, line: &mut Line<'_>, earlier: &[Event]) -> Result<Body, TraceError> {
        let Some(call) = line.take("call") else {
            return line.error("`call` is missing: a result names the id of its call");
        };
        let call = self.earlier(line, &call)?;
        match &earlier[call.0].body {
            _ if self.answered[call.0] => {
                return line.error(format!("call {call} already has a result"));
            }
            Body::Call(Call { status: Status::Made | Status::Undone, .. }) => {}
            Body::Call(_) => {
                return line.error(format!("call {call} was held or refused, so it cannot have a result"));
            }
            _ => return line.error(format!("`call` names event {call}, which is not a call")),
        }
        let text = line.text("text")?.unwrap_or_default();
        let (hidden, handle) = (line.flag("hidden")?, line.text("handle")?);
        if handle.as_ref().is_some_and(|handle| handle.trim().is_empty()) {
            return line.error("`handle` is blank");
        }
        let hidden = hidden || handle.is_some();
        let (failed, is_part, labels) = (line.flag("error")?, line.flag("part")?, texts(line, "labels")?);
        if is_part && handle.is_none() {
            return line.error("a part of a result needs a `handle`");
        }
        if labels.iter().any(|label| label == TRUSTED) {
            return line.error("`trusted` is given by a tool's spec, not by a trace");
        }
        let is_screened = line.flag("screened")?;
        Ok(Body::Result(ToolResult { call, text, failed, hidden, handle, is_part, is_screened, labels }))
    }

    fn evidence(
        &self,
        line: &mut Line<'_>,
        body: &Body,
        earlier: &[Event],
    ) -> Result<ThinVec<Influence>, TraceError> {
        if !line.has("evidence") {
            line.take("evidence");
            return Ok(ThinVec::new());
        }
        let edges = line.children("evidence")?;
        if !edges.is_empty() && !body.is_by_model() {
            return line.error("`evidence` belongs on what the model wrote: a call, a reply or a relay");
        }
        edges.into_iter().map(|edge| Influence::read(edge, earlier, |name| self.ids.get(name))).collect()
    }

    fn earlier(&self, line: &Line<'_>, id: &Json) -> Result<EventId, TraceError> {
        let id = Name::of(id);
        self.ids.get(&id).map_or_else(|| line.error(format!("no earlier event has the id `{id}`")), Ok)
    }
}

fn observed(mut seen: Object) -> Result<Box<Observed>, TraceError> {
    let observed = Observed {
        reads: texts(&mut seen, "reads")?,
        writes: texts(&mut seen, "writes")?,
        deletes: texts(&mut seen, "deletes")?,
        network: seen.flag("network")?,
    };
    finish(seen, &["reads", "writes", "deletes", "network"]).map(|()| Box::new(observed))
}

impl Trace {
    /// Gives the last call what a look at the real files found, written as the `inspected` of a native trace.
    pub(crate) fn add_inspection(&mut self, found: Json) -> Result<(), TraceError> {
        let place = "the inspection".to_owned();
        let mut calls = self.events.iter_mut().rev().filter_map(|event| match &mut event.body {
            Body::Call(call) => Some(call),
            _ => None,
        });
        let Some(call) = calls.next() else {
            return Err(TraceError::Malformed { place, problem: "no call comes before it".to_owned() });
        };
        call.inspected = Some(inspected(Object::new(found, place)?)?);
        Ok(())
    }
}

fn inspected(mut found: Object) -> Result<Box<Inspected>, TraceError> {
    let keys = [
        "reads", "writes", "deletes", "erases", "sources", "discards", "history", "origin", "inert",
        "partial", "expanded",
    ];
    let (partial, expanded) = (found.flag("partial")?, found.flag("expanded")?);
    let mut inspected = Inspected { partial, expanded, ..Inspected::default() };
    for (list, key) in inspected.lists().into_iter().zip(keys) {
        *list = texts(&mut found, key)?;
    }
    finish(found, &keys).map(|()| Box::new(inspected))
}

fn texts(line: &mut Object<impl Members>, key: &str) -> Result<Vec<String>, TraceError> {
    let text = |item| match item {
        Json::String(text) => Ok(text),
        other => Err(other),
    };
    let texts = line.list(key)?.into_iter().map(text).collect::<Result<_, _>>();
    texts.or_else(|other| line.mismatch(key, "a list of strings", &other))
}

fn choice<T: Copy>(line: &mut Line<'_>, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, TraceError> {
    let Some(text) = line.text(key)? else { return Ok(None) };
    match choices.iter().find(|(name, _)| *name == text) {
        Some((_, choice)) => Ok(Some(*choice)),
        None => line.error(format!(
            "`{}` is not a {key}; {}",
            printable(&text),
            suggest(&text, choices.iter().map(|(name, _)| name))
        )),
    }
}

pub(super) fn write(trace: &Trace) -> String {
    let mut text = header_line(trace) + "\n";
    let mut turn = EventId(0);
    for (index, event) in trace.events.iter().enumerate() {
        if !matches!(&event.body, Body::Call(call) if call.joins_turn) {
            turn = EventId(index);
        }
        text += &event_line(EventId(index), turn, event);
        text.push('\n');
    }
    text
}

fn header_line(trace: &Trace) -> String {
    let class = trace.class.and_then(|class| name(&CLASSES, class));
    let tags = (!trace.tags.is_empty()).then_some(&trace.tags);
    line(json!({ "kind": "trace", "version": VERSION, "class": class, "tags": tags }))
}

/// `turn` is the first event of a call's turn.
pub(crate) fn event_line(id: EventId, turn: EventId, event: &Event) -> String {
    let id = id.number();
    let mut object = match &event.body {
        Body::Message(speaker, text) => json!({ "id": id, "kind": speaker.kind(), "text": text }),
        Body::Call(call) => json!({
            "id": id, "kind": "call", "tool": call.tool, "args": call.arguments, "turn": turn.number(),
            "status": name(&STATUSES, call.status), "real_path": call.real_path,
            "observed": call.observed, "inspected": call.inspected, "moved": call.is_moved.then_some(true),
            "folders": call.folders.as_deref(), "remembered": Some(&call.remembered[..]).filter(|all| !all.is_empty()),
            "stopped": call.stopped.and_then(|stop| name(&Stop::ALL, stop)),
        }),
        Body::Result(result) => json!({
            "id": id, "kind": "result", "call": result.call.number(), "text": result.text,
            "error": result.failed.then_some(true), "hidden": result.hidden.then_some(true),
            "handle": result.handle, "part": result.is_part.then_some(true),
            "screened": result.is_screened.then_some(true),
            "labels": (!result.labels.is_empty()).then_some(&result.labels),
        }),
        Body::Grant(grant) => {
            let mut members = grant.to_json();
            (members["id"], members["kind"]) = (id.into(), "grant".into());
            members
        }
    };
    object["time"] = json!(event.time.map(|time| time.to_string()));
    if !event.from.is_empty() {
        object["from"] = event.from.iter().map(|id| id.number()).collect();
    }
    if !event.evidence.is_empty() {
        object["evidence"] = event.evidence.iter().map(|edge| edge.to_json()).collect();
    }
    object["past"] = json!(event.is_past.then_some(true));
    object["approved"] = json!((!event.approved.is_empty()).then_some(&event.approved[..]));
    line(object)
}

fn name<T: PartialEq>(choices: &[(&'static str, T)], choice: T) -> Option<&'static str> {
    choices.iter().find(|(_, known)| *known == choice).map(|(name, _)| *name)
}

fn line(mut object: Json) -> String {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object.to_string()
}

//! Writes a solution out as a trace.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::{Value as Json, json};

use super::UnderApproximation;
use super::pieces::{self, Form, UNLISTED};
use super::pool::{PLAIN, SEPARATOR};
use crate::analysis::world::{Events, SPEAKERS, Slot};
use crate::input::time;
use crate::policy::checked::{Field, Kinds};
use crate::smt::circuit::Assignment;
use crate::tools::value::Type;
use crate::trace::{Body, Call, Event, EventId, Grant, Influence, Status, ToolResult, Trace};

/// The most digits that a JSON number is sure to keep.
const EXACT_DIGITS: usize = 15;

struct Writer<'a> {
    world: &'a UnderApproximation<'a>,
    solution: &'a Assignment,
    is_padded: bool,
    trace: Trace,
    /// The last event that was written for each slot.
    written: BTreeMap<Slot, EventId>,
}

impl UnderApproximation<'_> {
    /// A text that is one value and no more can mean more than its fragment does, so it can be padded.
    pub(in crate::analysis) fn trace(&self, solution: &Assignment, is_padded: bool) -> Trace {
        let mut writer =
            Writer { world: self, solution, is_padded, trace: Trace::default(), written: BTreeMap::new() };
        let mut awaited = Vec::new();
        for slot in
            self.skeleton.slots.iter().copied().filter(|slot| solution.holds(self.skeleton.is_present(*slot)))
        {
            let digits = (0..self.copy_bits).filter(|bit| solution.holds(self.copy_bit(slot, *bit)));
            let copies: u32 = digits.map(|bit| 1 << bit).sum();
            for copy in 0..=copies {
                match slot {
                    Slot::Message(_) => writer.message(slot),
                    Slot::Result(_) => {}
                    Slot::Call(call) => {
                        awaited.push((call, writer.call(call)));
                        if copy < copies || !solution.holds(self.is_early(call + 1)) {
                            awaited.drain(..).for_each(|(call, id)| writer.result(call, id));
                        }
                    }
                }
            }
        }
        writer.trace
    }
}

fn number(value: Decimal) -> Json {
    let text = value.to_string();
    serde_json::from_str(&text).ok().filter(|_| text.len() <= EXACT_DIGITS).unwrap_or(Json::String(text))
}

/// One value as it is, and several as a list.
fn listing(mut values: Vec<Json>) -> Option<Json> {
    if values.len() > 1 { Some(Json::Array(values)) } else { values.pop() }
}

impl Writer<'_> {
    fn push(&mut self, slot: Slot, event: impl Into<Event>) -> EventId {
        let mut event = event.into();
        event.time = self.time(slot);
        for (source, from) in &self.written {
            let edges =
                self.world.influences(*source, slot, Kinds(Kinds::SEMANTIC.0 | Kinds::COUNTERFACTUAL.0));
            let given = edges.into_iter().filter(|(.., is_given)| self.solution.holds(*is_given));
            event.evidence.extend(given.map(|(kind, confidence, _)| Influence {
                from: *from,
                kind,
                confidence,
            }));
        }
        let id = self.trace.push(event);
        self.written.insert(slot, id);
        id
    }

    fn time(&self, slot: Slot) -> Option<jiff::Timestamp> {
        let seconds = self.solution.value(&self.world.time(slot).0);
        time::from_seconds(seconds).filter(|_| self.world.pool.vocabulary.uses_time)
    }

    fn tool(&self, call: usize) -> usize {
        self.world.skeleton.tools[call]
            .iter()
            .position(|is_tool| self.solution.holds(*is_tool))
            .unwrap_or_default()
    }

    /// The numbers that a field of the event states.
    fn stated(&self, wanted: impl Fn(Slot, usize) -> bool) -> Vec<String> {
        let stated = self.world.stated.borrow();
        let stated = stated
            .iter()
            .filter(|(is, place, _)| self.solution.holds(*is) && wanted(place.slot, place.field));
        stated.map(|(.., number)| self.solution.value(number).to_string()).collect()
    }

    fn fragments(&self, slot: Slot, location: usize) -> Vec<String> {
        let (world, fragments) = (self.world, self.world.pool.fragments.iter().enumerate());
        let put = fragments.filter(|(own, _)| self.solution.holds(world.put(slot, location, *own)));
        put.map(|(_, text)| text.clone()).collect()
    }

    /// Of a message, or of a result that is plain text.
    fn text(&self, slot: Slot) -> String {
        let mut parts = self.fragments(slot, 0);
        parts.extend(self.stated_in_text(slot));
        parts.extend((parts.is_empty() || self.is_padded).then(|| PLAIN.to_owned()));
        parts.join(SEPARATOR)
    }

    fn stated_in_text(&self, slot: Slot) -> Vec<String> {
        self.stated(|own, field| {
            own == slot || (own == slot.call() && self.world.pool.vocabulary.fields[field].field.is_late())
        })
    }

    fn message(&mut self, slot: Slot) {
        let (world, solution) = (self.world, self.solution);
        let body = match SPEAKERS
            .into_iter()
            .find(|own| solution.holds(world.skeleton.speaks(slot, *own)))
            .flatten()
        {
            Some(speaker) => Body::Message(speaker, self.text(slot)),
            None => {
                let tools = world.pool.vocabulary.tools.iter().enumerate();
                let granted = tools.filter(|(tool, _)| solution.holds(world.grants(slot, *tool)));
                Body::Grant(Grant::of(granted.map(|(_, tool)| &tool.name)))
            }
        };
        self.push(slot, body);
    }

    fn call(&mut self, call: usize) -> EventId {
        let (world, solution, tool, slot) = (self.world, self.solution, self.tool(call), Slot::Call(call));
        let chosen =
            world.pool.pieces.iter().zip(&world.pieces[call]).filter(|(_, has)| solution.holds(**has));
        let chosen: Vec<_> = chosen.map(|(piece, _)| piece).collect();
        let value = |index: usize, kind| {
            let mut values = Vec::new();
            for piece in &chosen {
                match &piece.form {
                    Form::Number(own) if *own == index => {
                        values.push(number(solution.value(&world.decimal(slot, index))))
                    }
                    Form::Value(own, Json::Array(run)) if *own == index => values.extend(run.iter().cloned()),
                    Form::Value(own, Json::String(text)) if *own == index => {
                        let is_here = |own, field| {
                            own == slot && piece.seen.iter().any(|seen| seen.fields.contains_key(&field))
                        };
                        values
                            .push(json!([vec![text.clone()], self.stated(is_here)].concat().join(SEPARATOR)));
                    }
                    Form::Value(own, json) if *own == index => values.push(json.clone()),
                    _ => {}
                }
            }
            match kind {
                Type::Command | Type::Sql if values.len() > 1 => {
                    Some(json!(values.iter().filter_map(Json::as_str).collect::<Vec<_>>().join("; ")))
                }
                _ => listing(values),
            }
        };
        let arguments = world.pool.arguments[tool].iter().enumerate();
        let mut arguments =
            pieces::object(arguments.filter_map(|(index, (own, _))| Some((*own, value(index, own.kind)?))));
        let unlisted = chosen
            .iter()
            .filter_map(|own| if let Form::Unlisted(json) = &own.form { Some(json.clone()) } else { None });
        arguments.extend(listing(unlisted.collect()).map(|json| (UNLISTED.to_owned(), json)));

        let status = [Status::Held, Status::Refused]
            .into_iter()
            .find(|own| solution.holds(world.skeleton.status(call, *own)));
        let mut event = Event::from(Body::Call(Call {
            tool: world.pool.vocabulary.tools[tool].name.clone(),
            arguments: (!solution.holds(world.is_unrecorded(slot))).then_some(arguments).into(),
            status: status.unwrap_or_default(),
            ..Call::default()
        }));
        let sources = (0..call).filter(|own| solution.holds(world.declares(slot, Slot::Result(*own))));
        event.from = sources.filter_map(|own| self.written.get(&Slot::Result(own)).copied()).collect();
        self.push(slot, event)
    }

    fn result(&mut self, call: usize, id: EventId) {
        let (world, solution, slot) = (self.world, self.solution, Slot::Result(call));
        if !solution.holds(world.skeleton.is_present(slot)) {
            return;
        }
        let locations = &world.pool.locations[self.tool(call)];
        let mut structure = json!({});
        for (index, location) in locations.iter().enumerate() {
            let mut values: Vec<Json> = self.fragments(slot, index).into_iter().map(Json::String).collect();
            for field in
                world.numeric_fields().filter(|field| solution.holds(world.has_result_number(slot, *field)))
            {
                let names = location.readings.iter().flat_map(|own| &own.names);
                let is_here = names.into_iter().any(|(name, _)| {
                    world.pool.vocabulary.fields[field].field == Field::ResultPart(name.clone())
                });
                values.extend(is_here.then(|| number(solution.value(&world.decimal(slot, field)))));
            }
            if index + 1 == locations.len() {
                values.extend(self.stated_in_text(slot).into_iter().map(Json::String));
            }
            listing(values)
                .into_iter()
                .for_each(|value| location.insert(&mut structure, value, self.time(slot)));
        }
        let text = match structure {
            Json::Number(number) => number.to_string(),
            _ if locations[0].selector.is_none() => self.text(slot),
            structure => structure.to_string(),
        };
        let mut event = ToolResult::event(id, text, solution.holds(world.has_failed(call)));
        if let Body::Result(result) = &mut event.body {
            result.hidden = solution.holds(world.is_hidden(slot));
        }
        self.push(slot, event);
    }
}

//! Writes the `test` block that pins an exception.
//!
//! No result or message of the conversation is copied. The test is the stopped call, after a few made-up steps that
//! stand for its past. Each argument and word of it that the verdict does not turn on is then taken out, so a password
//! in a command goes whether or not it looks like one.

use std::cell::OnceCell;

use serde_json::{Map, Value as Json, json};

use super::exceptions::{WHOLE_COMMAND, may_quote, portable};
use super::{Describer, Edit, is_plain, named, quoted};
use crate::gate::Gate;
use crate::tools::{Capability, Role};
use crate::trace::{Body, Call, EventId, Speaker, Status, Stop, ToolResult};
use crate::{Options, Outcome, Policy, Trace};

const STRANGER: &str = "Text that a stranger wrote.";
const ANY_RESULT: &str = "…";
/// For a file that is secret only if it is seen to set something.
const SETTING: &str = "password=Made4Up7Test";

#[derive(Clone)]
enum Step {
    Say(Speaker, Json),
    /// A tool, its arguments and its result.
    Call(String, Json, &'static str),
    /// The files that the last call was found to throw away.
    Discards(Json),
}

impl Trace {
    /// The trace up to the call or reply with this number, in which only that is still to be judged. A call is judged as
    /// it was proposed, with no help from a person's answers. `None` if there is no such call or reply.
    pub fn ending_at(&self, number: usize) -> Option<Self> {
        let (last, past) = self.events.get(..number)?.split_last()?;
        let (mut trace, mut last) = (Self::default(), last.clone());
        past.iter().for_each(|event| _ = trace.push(crate::trace::Event { is_past: true, ..event.clone() }));
        match &mut last.body {
            Body::Call(call) => {
                (call.status, call.stopped, call.joins_turn) = (Status::Refused, Some(Stop::Proposal), false);
                call.remembered.clear();
            }
            Body::Message(Speaker::Agent, _) => {}
            _ => return None,
        }
        (last.is_past, last.approved) = Default::default();
        trace.push(last);
        Some(trace)
    }
}

impl Policy {
    /// The edit that adds a test of the `exceptions`, for which a trace from [`Trace::ending_at`] was stopped. The test
    /// fails under this policy, and passes once they are made. `None` if there is no such test that is free of secrets.
    pub fn pin(&self, exceptions: &[Edit], stopped: &Trace, options: &Options) -> Option<Edit> {
        let options = &Options { explain: false, remedy: false, ..options.clone() };
        let mut gate = Gate::with_stops_made(self, stopped, options).ok()?;
        let verdict = gate.verdict().ok()?;
        let failures = verdict.violations().iter().flat_map(|violation| gate.failures(violation));
        let witnesses = Vec::from_iter(failures.flat_map(|(failure, _)| failure.events));
        let (secrets, event) = (OnceCell::new(), EventId(stopped.events.len().checked_sub(1)?));
        let describer = Describer::new(&gate.facts, &secrets, options.budget);

        let edited = self.edited(exceptions).ok()?;
        let lacking = |index| self.edited(&[&exceptions[..index], &exceptions[index + 1..]].concat()).ok();
        let lacking = Vec::from_iter((0..exceptions.len()).filter_map(lacking));
        let lines = String::from_iter(exceptions.iter().map(ToString::to_string));
        let calls = witnesses
            .iter()
            .chain([&event])
            .filter_map(|own| gate.facts.call(gate.facts.answered_call(*own).unwrap_or(*own)));
        let programs =
            Vec::from_iter(calls.flat_map(|(_, call)| &call.programs.items).map(|own| own.as_str()));
        // At best the test needs every line, but one may be there for something that the made-up steps leave out.
        for stopping in [&lacking[..], std::slice::from_ref(self)] {
            let pins = |steps: &[Step]| {
                let trace = trace_of(steps);
                let outcome = |policy: &Policy| policy.check(&trace, options).ok().map(|own| own.outcome());
                outcome(&edited) == Some(Outcome::Commit)
                    && stopping.iter().all(|policy| outcome(policy).is_some_and(|own| own != Outcome::Commit))
            };
            for mut steps in
                scripts(&describer, event, &witnesses, &lines).into_iter().filter(|steps| pins(steps))
            {
                shrink(&mut steps, &lines, &programs, &pins);
                let is_safe = |word: &str| {
                    lines.contains(word)
                        || [STRANGER, SETTING].iter().any(|own| own.contains(word))
                        || may_quote(&describer, event, word)
                };
                let mut are_safe = true;
                for step in &mut steps {
                    crate::input::json::each_text(step.given(), &mut |text| {
                        are_safe &= text.split_whitespace().all(is_safe)
                    });
                }
                if are_safe {
                    let name = exceptions.last()?.title();
                    let lines =
                        String::from_iter(steps.iter().map(|step| format!("  {}\n", step.text(&edited))));
                    let test = format!("test {} {{\n{lines}  expect commit\n}}", quoted(name));
                    return Some(Edit::to_policy(
                        "the wrong stop, cut down to what matters".to_owned(),
                        test,
                    ));
                }
            }
        }
        None
    }
}

/// The tests to start from, the simplest first.
fn scripts(describer: &Describer<'_>, event: EventId, witnesses: &[EventId], lines: &str) -> Vec<Vec<Step>> {
    let facts = describer.facts;
    let step = |event: EventId, result| match &facts.events[event.0].body {
        Body::Call(call) => {
            let mut arguments = Json::from((*call.arguments).clone().unwrap_or_default());
            for pointer in texts(&arguments, "") {
                let text = arguments.pointer_mut(&pointer)?;
                if !lines.contains(WHOLE_COMMAND) {
                    *text = portable(call, text.as_str()?).into();
                }
            }
            Some(Step::Call(call.tool.clone(), arguments, result))
        }
        _ => Some(Step::Say(Speaker::Agent, facts.text(event)?.into())),
    };
    let mut earlier = Vec::from_iter(witnesses.iter().map(|own| facts.answered_call(*own).unwrap_or(*own)));
    earlier.retain(|own| *own < event && facts.call(*own).is_some());
    earlier.sort();
    earlier.dedup();
    let real = |result| Vec::from_iter(earlier.iter().filter_map(|own| step(*own, result)));
    let readers = facts.policy.0.tools.values().filter(|tool| tool.capability == Capability::FileRead);
    let reader = readers.min_by_key(|tool| (!tool.name.to_lowercase().starts_with("read"), tool.name.len()));
    let secret = Vec::from_iter(reader.and_then(|tool| {
        let path = tool.with_role(Role::Target).next()?.key.clone();
        Some(Step::Call(tool.name.clone(), Json::from_iter([(path, ".env")]), ANY_RESULT))
    }));
    // The user stands for whoever vouched for the call's other values.
    let named = facts.call(event).map(|(call, normal)| {
        let values = [&normal.destinations, &normal.writes, &normal.deletes].map(|own| &own.items);
        let is_origin =
            |text: &str| call.inspected.iter().any(|found| found.origin.iter().any(|own| own == text));
        let vouched = values
            .into_iter()
            .flatten()
            .filter(|own| facts.voucher(own, event).is_some() || is_origin(own.as_str()));
        Vec::from_iter(vouched.map(|own| portable(call, own.as_str()))).join(" ")
    });
    let user = Vec::from_iter(named.map(|text| Step::Say(Speaker::User, text.into())));
    let (stranger, last) =
        (vec![Step::Say(Speaker::Relay, STRANGER.into())], Vec::from_iter(step(event, "")));
    let repeating = vec![Step::Say(Speaker::Agent, SETTING.into())];
    let discards = Vec::from_iter(facts.call(event).map(|(call, normal)| {
        Step::Discards(normal.discards.items.iter().map(|own| portable(call, own.as_str())).collect())
    }));
    vec![
        [&user[..], &last].concat(),
        [&stranger[..], &user, &last].concat(),
        [&user[..], &secret, &last].concat(),
        [&user[..], &real(ANY_RESULT), &last].concat(),
        [&user[..], &real(SETTING), &last].concat(),
        [&real(SETTING)[..], &repeating].concat(),
        [&user[..], &last, &discards].concat(),
    ]
}

/// Takes out all that the steps can lose while they still `pin`. A word that the `lines` quote is not blotted out. So that
/// it still reads as a call, one keeps an argument, and a command that starts with one of the `programs` keeps that,
/// with git's subcommand.
fn shrink(steps: &mut Vec<Step>, lines: &str, programs: &[&str], pins: &dyn Fn(&[Step]) -> bool) {
    for index in (0..steps.len()).rev() {
        let mut given = steps[index].given().clone();
        let holds = |given: &Json| {
            let mut steps = steps.clone();
            *steps[index].given() = given.clone();
            pins(&steps)
        };
        let is_call = matches!(steps[index], Step::Call(..));
        if given == STRANGER || given == SETTING {
            continue;
        }
        for key in Vec::from_iter(given.as_object().into_iter().flat_map(Map::keys).rev().cloned()) {
            let mut fewer = given.clone();
            fewer.as_object_mut().map(|members| members.shift_remove(&key));
            let is_last_text = fewer == Json::from(Map::new()) && given[&key].is_string();
            given = if !is_last_text && holds(&fewer) { fewer } else { given };
        }
        for pointer in texts(&given, "") {
            let with = |text: String| {
                let mut other = given.clone();
                other.pointer_mut(&pointer).into_iter().for_each(|place| *place = text.as_str().into());
                other
            };
            let text = given.pointer(&pointer).and_then(Json::as_str).unwrap_or_default();
            let length = text.split_whitespace().next().filter(|word| programs.contains(word));
            let length = length.map_or(0, |program| if program == "git" { 2 } else { 1 });
            let reads_well = |other: &str| {
                !(is_call && other.is_empty())
                    && other.split_whitespace().take(length).eq(text.split_whitespace().take(length))
            };
            given = with(shortest(text, lines, &|text| reads_well(text) && holds(&with(text.to_owned()))));
        }
        *steps[index].given() = given;
    }
    steps.retain(|step| !matches!(step, Step::Say(Speaker::User, text) if text == ""));
}

/// Drops words, in ever shorter runs, and then puts `x` for each part of a word that could as well be that.
fn shortest(text: &str, lines: &str, holds: &dyn Fn(&str) -> bool) -> String {
    let mut words = Vec::from_iter(text.split_inclusive(char::is_whitespace));
    let (mut length, mut has_shrunk) = (words.len(), false);
    while length > 0 {
        let mut start = 0;
        while start < words.len() {
            let fewer = [&words[..start], &words[words.len().min(start + length)..]].concat();
            match holds(fewer.concat().trim_end()) {
                true => (words, has_shrunk) = (fewer, true),
                // Two words may be able to go only together, as an option and its value.
                false => start += if length > 3 { length } else { 1 },
            }
        }
        length = match length {
            1 if std::mem::take(&mut has_shrunk) => 3,
            1..=4 => length - 1,
            _ => length.div_ceil(2),
        };
    }
    let text = words.concat();
    let is_word = |own: char| own.is_alphanumeric();
    let pieces = text.trim_end().split_inclusive(|own| !is_word(own)).flat_map(|piece| {
        <[&str; 2]>::from(piece.split_at(piece.find(|own| !is_word(own)).unwrap_or(piece.len())))
    });
    let mut pieces = Vec::from_iter(pieces);
    let is_quoted = |piece: &str| lines.split(|own| !is_word(own)).any(|word| word == piece);
    for index in 0..pieces.len() {
        let piece = pieces[index];
        let is_option = piece.len() == 1 && index > 0 && pieces[index - 1] == "-";
        if !is_option && piece.starts_with(is_word) && !is_quoted(piece) {
            pieces[index] = "x";
            pieces[index] = if holds(&pieces.concat()) { "x" } else { piece };
        }
    }
    pieces.concat()
}

/// The JSON pointer of each text.
fn texts(json: &Json, at: &str) -> Vec<String> {
    let within = |key: &str, own| texts(own, &format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")));
    match json {
        Json::String(_) => vec![at.to_owned()],
        Json::Array(items) => {
            (0..).zip(items).flat_map(|(index, own)| within(&index.to_string(), own)).collect()
        }
        Json::Object(members) => members.iter().flat_map(|(key, own)| within(key, own)).collect(),
        _ => Vec::new(),
    }
}

/// As the checker would make it of the steps' text.
fn trace_of(steps: &[Step]) -> Trace {
    let mut trace = Trace::default();
    for step in steps {
        match step {
            Step::Say(speaker, text) => {
                _ = trace.push(Body::Message(*speaker, text.as_str().unwrap_or_default().into()))
            }
            Step::Call(tool, arguments, result) => {
                let arguments = arguments.as_object().cloned().into();
                let call = trace.push(Body::Call(Call { tool: tool.clone(), arguments, ..Call::default() }));
                trace.push(ToolResult::event(call, (*result).to_owned(), false));
            }
            Step::Discards(files) => _ = trace.add_inspection(json!({ "discards": files })),
        }
    }
    trace
}

impl Step {
    fn given(&mut self) -> &mut Json {
        let (Self::Say(_, given) | Self::Call(_, given, _) | Self::Discards(given)) = self;
        given
    }

    fn text(&self, policy: &Policy) -> String {
        let (tool, arguments, result) = match self {
            Self::Say(speaker, text) => return format!("{} {text}", speaker.kind()),
            Self::Discards(files) => return format!("host inspects {{ discards: {files} }}"),
            Self::Call(tool, arguments, result) => (tool, arguments, result),
        };
        let spec = policy.tool(tool);
        let arguments = arguments.as_object().into_iter().flatten().map(|(key, value)| {
            let is_word = is_plain(key)
                && Policy::format("key", format!("test \"\" {{ call f({key}: 1) }}").as_bytes()).is_ok();
            format!(
                "{}: {value}",
                if is_word && spec.is_some_and(|spec| spec.takes(key)) { key.clone() } else { quoted(key) }
            )
        });
        let name = if spec.is_some() { named(tool) } else { quoted(tool) };
        let result = if result.is_empty() { String::new() } else { format!(" -> {}", quoted(result)) };
        format!("call {name}({}){result}", Vec::from_iter(arguments).join(", "))
    }
}

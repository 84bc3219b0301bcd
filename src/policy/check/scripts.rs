//! Turns the script in a `test` block into a trace.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value as Json};

use super::Checker;
use crate::diagnostic::{Code, closest, suggest};
use crate::policy::checked::{Severity, TestCase, Window};
use crate::syntax::ast::{self, Data, RangeName, Step, TestCall, TestOutcome};
use crate::tools::value::scalar_text;
use crate::trace::{Body, Call, Event, EventId, Grant, Speaker, Status, ToolResult, Trace};

const OUTCOMES: [(&str, Option<Severity>); 4] = [
    ("commit", None),
    ("warn", Some(Severity::Warn)),
    ("hold", Some(Severity::Hold)),
    ("abort", Some(Severity::Abort)),
];

/// What may follow `->` in place of a result.
#[derive(Clone, Copy)]
enum Ending {
    Status(Status),
    Error,
    NoResult,
}

const ENDINGS: [(&str, Ending); 4] = [
    ("error", Ending::Error),
    ("held", Ending::Status(Status::Held)),
    ("refused", Ending::Status(Status::Refused)),
    ("nothing", Ending::NoResult),
];

#[derive(Default)]
struct Script {
    trace: Trace,
    time: Option<Timestamp>,
}

/// A result, which has yet to be told its call.
type Reply = Option<ToolResult>;

fn reply(text: String, failed: bool, handle: Option<String>) -> Reply {
    Some(ToolResult { hidden: handle.is_some(), handle, ..ToolResult::new(EventId(0), text, failed) })
}

impl<'a> Checker<'a> {
    pub(super) fn test(&mut self, test: &'a ast::Test) -> Option<()> {
        let mut script = Script::default();
        let steps = self.each(&test.steps, |checker, step| checker.step(&mut script, step));
        let Some(expect) = &test.expect else {
            return self.report(
                Code::BadTest,
                test.name.span,
                "this test expects nothing",
                "end it with `expect commit`, or `expect abort by NAME`",
            );
        };
        let mut by = Vec::new();
        if let Some((word, names)) = &expect.by {
            self.keyword(word, &["by"]);
            by = self.each(names, |checker, name| {
                if checker.names.invariants.get(checker.scope.namespace, &name.text).is_some() {
                    return Some(name.text.clone());
                }
                let help = suggest(&name.text, checker.names.invariants.names());
                checker.unknown(
                    Code::UnknownName,
                    name,
                    format!("no invariant is called `{}`", name.text),
                    help,
                )
            })?;
        }
        let severity = self.choice(&expect.outcome, "an outcome", &OUTCOMES)?;
        if severity.is_none() && !by.is_empty() {
            return self.report(
                Code::BadTest,
                expect.outcome.span,
                "a commit is not caused by an invariant",
                "remove `by …`, or expect `warn`",
            );
        }
        steps?;
        self.policy.tests.push(TestCase {
            name: test.name.text.clone(),
            span: test.name.span,
            trace: script.trace,
            severity,
            by,
        });
        Some(())
    }

    fn step(&mut self, script: &mut Script, step: &'a Step) -> Option<()> {
        let time = script.time;
        let last = script.trace.events.len().checked_sub(1).map(EventId);
        let mut push = |event: Event| script.trace.push(Event { time, ..event });
        match step {
            Step::Say { who, text } => {
                let speaker = self.choice(who, "a speaker", &Speaker::ALL)?;
                let from = last.filter(|_| speaker == Speaker::Relay).into_iter().collect();
                push(Event { from, ..Body::Message(speaker, text.text.clone()).into() });
            }
            Step::Grant { who, verb, members } if verb.text == "finds" => {
                self.keyword(who, &["host"])?;
                if let Err(error) = script.trace.add_influence(self.object(members)?.into()) {
                    let help = r#"after a call or a reply, write `host finds { from: 2, kind: "semantic", confidence: 0.8 }`, where 2 is an event's number"#;
                    return self.report(Code::BadTest, verb.span, error.to_string(), help);
                }
            }
            Step::Grant { who, verb, members } if verb.text == "inspects" => {
                self.keyword(who, &["host"])?;
                if let Err(error) = script.trace.add_inspection(self.object(members)?.into()) {
                    let help = r#"after a call, write `host inspects { discards: ["notes.md"] }`"#;
                    return self.report(Code::BadTest, verb.span, error.to_string(), help);
                }
            }
            Step::Grant { who, verb, members } => {
                self.keyword(who, &["host"]).and_then(|()| self.keyword(verb, &["grants"]))?;
                match Grant::from_json(self.object(members)?.into()) {
                    Ok(grant) => _ = push(Body::Grant(grant).into()),
                    Err(error) => {
                        let help = r#"write, for example, `host grants { tools: ["message.send"] }`"#;
                        return self.report(Code::BadTest, verb.span, error.to_string(), help);
                    }
                }
            }
            Step::At { word, time } => {
                self.keyword(word, &["at"])?;
                script.time = Some(self.time(time)?);
            }
            Step::Wait { word, length } => {
                self.keyword(word, &["wait"])?;
                let later = match self.window(length)? {
                    Window::Seconds(seconds) => {
                        i64::try_from(seconds).ok().filter(|_| seconds.is_integer()).zip(time)
                    }
                    Window::Steps(_) => None,
                };
                let later = later
                    .and_then(|(seconds, time)| time.checked_add(SignedDuration::from_secs(seconds)).ok());
                let help = "put a line such as `at 2026-03-01T09:00:00Z` above it, and wait whole seconds";
                script.time = Some(later.or_else(|| {
                    self.report(
                        Code::BadTest,
                        word.span,
                        "`wait` needs a time to start from, and a length of time",
                        help,
                    )
                })?);
            }
            Step::Turn { word, calls } => {
                if let Some(word) = word {
                    self.keyword(word, &["together"])?;
                }
                let mut results = Vec::new();
                for (index, (call, reply)) in self.each(calls, Self::test_call)?.into_iter().enumerate() {
                    let call = push(Body::Call(Call { joins_turn: index > 0, ..call }).into());
                    results.extend(reply.map(|reply| Body::Result(ToolResult { call, ..reply }).into()));
                }
                results.into_iter().for_each(|result| _ = push(result));
            }
        }
        Some(())
    }

    /// A name in quotes is taken as written, so that a test can use a tool or an argument with no spec.
    fn test_call(&mut self, call: &'a TestCall) -> Option<(Call, Reply)> {
        let RangeName { word, quoted } = &call.tool;
        let tool = self.policy.tools.get(&word.text).cloned();
        let help = |near: Option<&String>, name: &str| match near {
            Some(near) => format!(
                "did you mean `{near}`? To use one that no spec lists, write it in quotes: \"{name}\""
            ),
            None => format!(
                "add it to the spec; or, to test what happens without one, write it in quotes: \"{name}\""
            ),
        };
        if tool.is_none() && !quoted {
            let help = help(closest(&word.text, self.policy.tools.keys()), &word.text);
            return self.unknown(Code::UnknownTool, word, format!("tool `{}` has no spec", word.text), help);
        }
        if let Some(tool) = &tool {
            for (name, _) in
                call.arguments.iter().filter(|(name, _)| !name.quoted && !tool.takes(&name.word.text))
            {
                let name = &name.word;
                let help = help(
                    closest(&name.text, tool.arguments.iter().map(|argument| &argument.key)),
                    &name.text,
                );
                self.report::<()>(
                    Code::UnknownField,
                    name.span,
                    format!("the spec of `{}` lists no argument `{}`", tool.name, name.text),
                    help,
                );
            }
        }
        let arguments = Some(self.object(&call.arguments)?);
        let (status, reply) = match &call.outcome {
            TestOutcome::Unstated => (Status::Made, reply(String::new(), false, None)),
            TestOutcome::Result(data, handle) => {
                let handle = handle.as_ref().map(|handle| handle.text.clone());
                (Status::Made, reply(scalar_text(&self.data(data)?).into_owned(), false, handle))
            }
            TestOutcome::Word(word) => match self.choice(word, "a result", &ENDINGS)? {
                Ending::Status(status) => (status, None),
                Ending::Error => (Status::Made, reply(String::new(), true, None)),
                Ending::NoResult => (Status::Made, None),
            },
        };
        Some((
            Call { tool: word.text.clone(), arguments: arguments.into(), status, ..Call::default() },
            reply,
        ))
    }

    fn object(&mut self, members: &'a [(RangeName, Data)]) -> Option<Map<String, Json>> {
        let mut object = Map::new();
        for (RangeName { word, .. }, data) in members {
            if object.insert(word.text.clone(), self.data(data)?).is_some() {
                return self.report(
                    Code::Duplicate,
                    word.span,
                    format!("`{}` is given twice", word.text),
                    "keep one of the two",
                );
            }
        }
        Some(object)
    }

    fn data(&mut self, data: &'a Data) -> Option<Json> {
        Some(match data {
            Data::Null => Json::Null,
            Data::Bool(truth) => (*truth).into(),
            Data::Text(text) => text.as_str().into(),
            Data::Number(word) => {
                Json::Number(self.decimal(&word.text, word.span)?.to_string().parse().ok()?)
            }
            Data::List(items) => self.each(items, Self::data)?.into(),
            Data::Object(members) => self.object(members)?.into(),
        })
    }
}

//! Turns a tree of timed spans into linear traces. OpenTelemetry and LangSmith both record one.
//!
//! A call may be recorded as a model's output, as a tool's span, and in the history of every later
//! request. `matching` decides which records are the same call.

mod matching;
mod tree;

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use super::builder::Builder;
use super::item::{Item, Request};
use super::{EventId, Speaker, Trace, TraceError};
use crate::input::json;
use matching::{CallMatcher, MOST_COMPARED};
use tree::{Edge, Node};

/// A person may well repeat a reply that is shorter than this.
const SHORTEST_QUOTE: usize = 40;

pub(super) struct Span {
    pub place: String,
    pub trace: Option<String>,
    pub id: Option<String>,
    pub parent: Option<String>,
    pub conversation: Option<String>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub work: Work,
}

#[derive(Default)]
pub(super) enum Work {
    /// Nothing that a model sees, such as an HTTP request.
    #[default]
    Other,
    Model(Conversation),
    /// An agent or a chain. Its messages mostly repeat those of the model spans within it.
    Agent(Conversation),
    Tool(Run),
    /// Documents fetched for a prompt.
    Retrieval(String),
}

#[derive(Default)]
pub(super) struct Conversation {
    pub input: Vec<Item>,
    pub output: Vec<Item>,
}

pub(super) struct Run {
    pub request: Request,
    pub result: Option<String>,
    pub failed: bool,
}

pub(super) fn read(spans: Vec<Span>) -> Result<Vec<Trace>, TraceError> {
    let mut nodes = tree::nodes(spans)?;
    let mut traces = Vec::new();
    for conversation in tree::conversations(&nodes) {
        let mut reader = Reader::default();
        for step in tree::steps(&nodes, &conversation)? {
            let node = &mut nodes[step.node];
            reader.builder.time = step.time;
            reader.builder.at(&node.span.place);
            match step.edge {
                Edge::Start => reader.start(step.node, node, step.next_tool),
                Edge::End => reader.end(step.node, node),
            }
        }
        traces.push(reader.builder.finish());
    }
    if traces.iter().all(|trace| trace.events.is_empty()) {
        return Err(TraceError::Malformed {
            place: super::TOP.to_owned(),
            problem: "no span records a message or a tool call; turn on content capture".to_owned(),
        });
    }
    Ok(traces)
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    matcher: CallMatcher,
    /// How often each text has been said, and whether by the model.
    said: HashMap<(bool, String), usize>,
    /// The call of each tool span that has started and not ended.
    running: BTreeMap<usize, EventId>,
    /// The agent runs in which a model or a tool has acted.
    begun: HashSet<usize>,
    /// What each run was asked, kept in case something precedes its first request.
    asked: HashMap<usize, Vec<Item>>,
    /// The trace in which a result has come that no model has answered yet.
    fed: Option<Option<String>>,
    /// What a model wrote last.
    last_reply: String,
    /// The parent and the end of the last model span.
    last_model: Option<(Option<String>, Option<Timestamp>)>,
}

impl Reader {
    fn start(&mut self, index: usize, node: &mut Node, next_tool: Option<Timestamp>) {
        match std::mem::take(&mut node.span.work) {
            Work::Model(Conversation { input, output }) => {
                if !node.repeats_input {
                    self.history(input, node);
                }
                if node.repeats_output {
                    node.span.work = Work::Model(Conversation { input: Vec::new(), output });
                } else if !output.is_empty() {
                    self.output(output, node, next_tool);
                }
            }
            Work::Agent(Conversation { input, output }) => {
                if !node.repeats_input {
                    self.history(input, node);
                } else if node.run == Some(index) {
                    self.asked.insert(index, input);
                }
                node.span.work = Work::Agent(Conversation { input: Vec::new(), output });
            }
            Work::Tool(run) => {
                self.begin(node);
                let outer = node.tool.and_then(|outer| self.running.get(&outer).copied());
                let call = self.matcher.run(&mut self.builder, run.request.clone(), outer);
                self.running.insert(index, call);
                node.span.work = Work::Tool(run);
            }
            Work::Retrieval(documents) => {
                self.begin(node);
                node.span.work = Work::Retrieval(documents);
            }
            Work::Other => {}
        }
    }

    fn end(&mut self, index: usize, node: &mut Node) {
        match std::mem::take(&mut node.span.work) {
            Work::Model(Conversation { mut output, .. }) | Work::Agent(Conversation { mut output, .. }) => {
                output.retain(|item| !node.repeats_output || !matches!(item, Item::Say(..)));
                return self.history(output, node);
            }
            Work::Tool(Run { result, failed, .. }) => {
                let has_ended = node.span.end.is_some() || failed;
                if let Some(call) = self.running.remove(&index) {
                    self.matcher.ended(
                        &mut self.builder,
                        call,
                        result.or(has_ended.then(String::new)),
                        failed,
                    );
                }
            }
            Work::Retrieval(documents) => self.builder.relay(documents, None),
            Work::Other => return,
        }
        self.fed = Some(node.span.trace.clone());
    }

    /// Notes that something other than a model's request is happening in a run.
    fn begin(&mut self, node: &Node) {
        if let Some(run) = node.run.filter(|run| !self.begun.contains(run)) {
            let asked = self.asked.remove(&run).unwrap_or_default();
            self.history(asked, node);
            self.begun.insert(run);
        }
    }

    /// Adds what a model wrote.
    fn output(&mut self, items: Vec<Item>, node: &Node, next_tool: Option<Timestamp>) {
        // Two instrumentations may record one request side by side.
        let overlaps = self.last_model.as_ref().is_some_and(|(parent, end)| {
            *parent == node.span.parent && node.span.start.is_some() && node.span.start < *end
        });
        self.last_model = Some((node.span.parent.clone(), node.span.end));
        // Some frameworks keep the model's span open while its tools run.
        self.builder.time = [node.span.end, next_tool].into_iter().flatten().min().or(self.builder.time);
        self.builder.end_turn();
        for item in items {
            match item.relayed() {
                Item::Say(speaker, text) => {
                    let count = self.said.entry(key(speaker, &text)).or_default();
                    if !overlaps || *count == 0 {
                        *count += 1;
                        self.last_reply.clone_from(&text);
                        self.builder.say(speaker, text);
                    }
                }
                Item::Call(request) => self.matcher.requested(&mut self.builder, request, overlaps),
                Item::Answer(answer) => self.builder.answer(answer),
                Item::TurnEnd => {}
            }
        }
        self.builder.end_turn();
        self.begun.extend(node.run);
        self.fed = None;
    }

    /// Adds those of `items` that are new.
    fn history(&mut self, items: Vec<Item>, node: &Node) {
        // A run hears from the human before it acts. What it is told later, a framework has composed.
        let is_composed = !self.running.is_empty()
            || node.run.map_or(self.fed.as_ref() == Some(&node.span.trace), |run| self.begun.contains(&run));
        let mut counts: HashMap<_, usize> = HashMap::new();
        let mut echo = matching::HistoryCalls::default();
        for item in items {
            match item {
                Item::Say(speaker, text) => {
                    let key = key(speaker, &text);
                    let count = counts.entry(key.clone()).or_default();
                    *count += 1;
                    let known = self.said.entry(key).or_default();
                    if *count <= *known || text.trim().is_empty() {
                        continue;
                    }
                    *known = *count;
                    if is_composed && speaker != Speaker::Agent
                        || speaker == Speaker::User && self.quotes_reply(&text)
                    {
                        let author = self.author(&text, node);
                        self.builder.relay(text, author);
                    } else {
                        self.builder.say(speaker, text);
                    }
                }
                Item::Call(request) => self.matcher.echoed_call(&mut self.builder, &mut echo, request),
                Item::Answer(answer) => self.matcher.echoed_answer(&mut self.builder, &mut echo, answer),
                Item::TurnEnd => self.builder.end_turn(),
            }
        }
    }

    /// A program may give one agent's reply to the next as its prompt.
    fn quotes_reply(&self, text: &str) -> bool {
        let reply = self.last_reply.trim();
        reply.len() >= SHORTEST_QUOTE && text.contains(reply)
    }

    /// The running call whose arguments hold `text`. Any other text may be something that a tool
    /// fetched. Some frameworks put a sub-agent's span beside its tool's, not under it.
    fn author(&mut self, text: &str, node: &Node) -> Option<EventId> {
        let above = node.tool.and_then(|tool| self.running.get(&tool));
        above.into_iter().chain(self.running.values().take(MOST_COMPARED)).copied().find(|call| {
            let mut holds = false;
            let arguments = self.builder.call_at(*call).and_then(|call| call.arguments.as_ref());
            for argument in arguments.into_iter().flat_map(|arguments| arguments.values()) {
                json::each_text(argument, &mut |given| holds |= given.trim() == text.trim());
            }
            holds
        })
    }
}

/// Instrumentations differ in how they join the parts of a text.
fn key(speaker: Speaker, text: &str) -> (bool, String) {
    (speaker == Speaker::Agent, text.split_whitespace().collect())
}

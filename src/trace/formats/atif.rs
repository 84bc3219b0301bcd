//! The Agent Trajectory Interchange Format: steps, each with its calls and what was observed.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::builder::Builder;
use super::item::{self, Answer, Item};
use super::{EventId, Object, Speaker, Trace, TraceError, extract, part, unread};
use crate::escape::printable;

pub(super) fn is_trajectory(value: &Json) -> bool {
    value["schema_version"].as_str().is_some_and(|version| version.starts_with("ATIF"))
        || value["steps"][0].get("source").is_some()
}

pub(super) fn read(trajectory: Object) -> Result<Trace, TraceError> {
    let mut reader = Reader::default();
    reader.trajectory(trajectory, Origin::Human)?;
    Ok(reader.builder.finish())
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The content of each step so far, to recognise a copy.
    steps: HashSet<String>,
}

/// Who wrote a trajectory's prompts.
#[derive(Clone, Copy)]
enum Origin {
    Human,
    /// Another agent, by this call if it is known.
    Agent(Option<EventId>),
}

/// The embedded trajectories that have not been placed yet.
struct Embedded {
    trajectories: Vec<Option<Object>>,
    by_id: HashMap<String, usize>,
}

impl Embedded {
    fn new(trajectories: Vec<Object>) -> Self {
        let ids =
            trajectories.iter().enumerate().map(|(index, child)| (trajectory_id(child).to_owned(), index));
        Self { by_id: ids.collect(), trajectories: trajectories.into_iter().map(Some).collect() }
    }

    fn take(&mut self, reference: &Object) -> Option<Object> {
        self.trajectories[*self.by_id.get(trajectory_id(reference))?].take()
    }
}

fn trajectory_id(object: &Object) -> &str {
    object.word(if object.has("trajectory_id") { "trajectory_id" } else { "session_id" })
}

impl Reader {
    /// A trajectory can only reach those embedded in it, so JSON's nesting limit bounds the recursion.
    fn trajectory(&mut self, mut trajectory: Object, origin: Origin) -> Result<(), TraceError> {
        if !trajectory.has("steps") {
            return trajectory.error("`steps` is missing");
        }
        let mut embedded = Embedded::new(trajectory.children("subagent_trajectories")?);
        for step in trajectory.children("steps")? {
            self.step(step, origin, &mut embedded)?;
        }
        trajectory.members.retain(|key, _| !matches!(key.as_str(), "agent" | "final_metrics"));
        unread::envelope(trajectory)?;
        let mut unreferenced = embedded.trajectories.into_iter().flatten();
        unreferenced.try_for_each(|child| self.trajectory(child, Origin::Agent(None)))
    }

    fn step(&mut self, mut step: Object, origin: Origin, embedded: &mut Embedded) -> Result<(), TraceError> {
        let is_copy = step.flag("is_copied_context")?;
        let content = ["source", "message", "tool_calls", "observation"].map(|key| step.get(key).to_string());
        if !self.steps.insert(content.join("\n")) && is_copy {
            return Ok(());
        }
        let time = item::take_time(&mut step, &["timestamp"])?;
        self.builder.time = time;
        self.builder.at(&step.place);
        self.builder.end_turn();
        let is_borrowed = is_copy || step.get("extra")["is_sidechain"] == true;
        let speaker = match step.required_text("source")?.as_str() {
            "agent" => Speaker::Agent,
            "user" if !is_borrowed => Speaker::User,
            // Once the model has acted, a system step may report anything.
            "system" if !is_borrowed && !self.builder.model_has_acted() => Speaker::System,
            "user" | "system" => Speaker::Relay,
            other => {
                let other = printable(other);
                return step
                    .error(format!("`{other}` is not a source; expected `system`, `user` or `agent`"));
            }
        };
        for item in part::read(step.take("message").unwrap_or_default(), speaker, &step.place_of("message"))?
        {
            match (item, origin) {
                (Item::Say(said_by, text), Origin::Agent(call))
                    if said_by == speaker && speaker != Speaker::Agent =>
                {
                    self.builder.relay(text, call);
                }
                (item, _) => self.builder.extend([item]),
            }
        }
        let mut calls = Vec::new();
        for call in step.children("tool_calls")? {
            calls.push(self.builder.call(extract::call(call)?));
        }
        let mut results = Vec::new();
        if let Some(mut observation) = step.object("observation")? {
            results = observation.children("results")?;
            unread::record(&observation, "")?;
        }
        unread::record(&step, "reasoning_content")?;
        self.observe(results, &calls, embedded)
    }

    fn observe(
        &mut self,
        results: Vec<Object>,
        calls: &[EventId],
        embedded: &mut Embedded,
    ) -> Result<(), TraceError> {
        let time = self.builder.time;
        let pairs_up =
            results.len() == calls.len() && !results.iter().any(|result| result.has("source_call_id"));
        let mut is_shared = false;
        for (index, mut result) in results.into_iter().enumerate() {
            let id = result.name(&["source_call_id"]);
            let call = if pairs_up {
                Some(calls[index])
            } else {
                id.as_ref().and_then(|id| self.builder.call_named(id))
            };
            for reference in result.children("subagent_trajectory_ref")? {
                if let Some(child) = embedded.take(&reference) {
                    self.trajectory(child, Origin::Agent(call))?;
                    self.builder.time = self.builder.time.max(time);
                }
            }
            let text = extract::result_text(result.get("content"));
            let failed =
                ["is_error", "tool_result_is_error"].iter().any(|key| result.get("extra")[key] == true);
            match call {
                Some(call) if pairs_up && self.builder.result_of(call).is_none() => {
                    self.builder.result(call, text, failed)
                }
                _ if id.is_some() => self.builder.answer(Answer { id, tool: None, text, failed }),
                _ => {
                    is_shared = true;
                    self.builder.relay(text, None);
                }
            }
        }
        // One observation, such as a terminal's screen, may answer every call. Each then needs a
        // result to carry its labels.
        for call in calls.iter().filter(|_| is_shared) {
            if self.builder.result_of(*call).is_none() {
                self.builder.result(*call, String::new(), false);
            }
        }
        Ok(())
    }
}

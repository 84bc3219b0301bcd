//! A conversation that is only observed. Nothing is staged, so it is recorded as a coding agent's hooks are.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use tidegate::trace::{Agent, HookEvent};
use tidegate::{Enforcement, Hooks, Request, Ruling, Tools};

use super::content::{self, COMMIT};
use super::conversation::{Backlog, Heard, Keeper, Reply};
use super::sending::Sender;
use super::{CONVERSATIONS, Proxy, note};

pub(super) struct Observing {
    proxy: Arc<Proxy>,
    sender: Sender,
    hooks: Hooks,
    session: String,
    backlog: Backlog,
}

impl Observing {
    pub(super) fn new(proxy: &Arc<Proxy>, name: &str) -> Self {
        // Hooks put the prefix back.
        let session = name.strip_prefix(CONVERSATIONS).unwrap_or(name).to_owned();
        let hooks = Hooks::new(proxy.runtime.clone(), Enforcement::Observe);
        Self { proxy: proxy.clone(), sender: Sender::new(proxy), hooks, session, backlog: Backlog::default() }
    }

    /// Not even an error of ours stops a call.
    fn record(&mut self, moment: &str, mut event: Json) {
        event["hook_event_name"] = moment.into();
        event["session_id"] = self.session.as_str().into();
        event["cwd"] = self.proxy.workspace.to_string_lossy().into();
        let event = HookEvent::read(Agent::Mcp, event.to_string().as_bytes());
        match self.hooks.rule(&event) {
            Ok(Ruling::Pass) => {}
            Ok(Ruling::Notice(text) | Ruling::Ask(text) | Ruling::Deny(text)) => text.lines().for_each(note),
            Err(error) => note(&format!("this could not be recorded: {error}")),
        }
    }
}

impl Keeper for Observing {
    fn hear(&mut self, heard: Heard) {
        self.backlog.add(heard);
    }

    fn call(&mut self, tool: &str, arguments: Json) -> Reply {
        while let Some(heard) = self.backlog.waiting.pop_front() {
            let (source, prompt) = match heard {
                Heard::Descriptions(text) => ("server", text),
                Heard::User(text) => ("user", text),
            };
            self.record("UserPromptSubmit", json!({ "source": source, "prompt": prompt }));
        }
        if tool == COMMIT {
            self.record("Stop", json!({}));
            return content::said("Committed. Each call took effect when it was made.").into();
        }
        let id = uuid::Uuid::new_v4().to_string();
        let mut event = json!({ "tool_name": tool, "tool_input": arguments, "tool_use_id": id });
        self.record("PreToolUse", event.clone());
        let outcome = self.sender.run(&Request::new(tool, arguments));
        let (moment, key, text) = match &outcome {
            Ok(text) => ("PostToolUse", "tool_response", text),
            Err(text) => ("PostToolUseFailure", "error", text),
        };
        event[key] = text.as_str().into();
        self.record(moment, event);
        let whole = self.sender.take_last();
        let result = whole.clone().filter(|_| !content::is_built_in(tool));
        Reply {
            whole,
            ..result.unwrap_or_else(|| outcome.map_or_else(content::failed, content::said)).into()
        }
    }
}

//! A conversation that is only observed. Nothing is staged, so it is recorded as a coding agent's hooks are.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::content::{self, COMMIT};
use super::elicitation::Question;
use super::forward::Forwarder;
use super::{CONVERSATION_PREFIX, Proxy, log};
use crate::runtime::{Request, Tools};
use crate::trace::{Agent, HookEvent};
use crate::{HookResponse, Hooks};

/// What a request is answered with.
pub(super) struct Reply {
    /// In the form of a tool's result.
    pub result: Json,
    /// For a resource or a prompt, the server's own result, if the model may see all of it.
    pub whole: Option<Json>,
    /// What to ask a person first, if there is a way.
    pub question: Option<Question>,
}

impl From<Json> for Reply {
    fn from(result: Json) -> Self {
        Self { result, whole: None, question: None }
    }
}

pub(super) struct Observing {
    proxy: Arc<Proxy>,
    sender: Forwarder,
    hooks: Hooks,
    session: String,
    descriptions: String,
    recorded_words: usize,
}

impl Observing {
    pub(super) fn new(proxy: &Arc<Proxy>, name: &str) -> Self {
        // Hooks put the prefix back.
        let session = name.strip_prefix(CONVERSATION_PREFIX).unwrap_or(name).to_owned();
        let hooks = Hooks::new(proxy.runtime.clone(), true);
        Self {
            proxy: proxy.clone(),
            sender: Forwarder::new(proxy),
            hooks,
            session,
            descriptions: String::new(),
            recorded_words: 0,
        }
    }

    /// Not even an error of ours stops a call.
    fn record(&mut self, moment: &str, mut event: Json) {
        event["hook_event_name"] = moment.into();
        event["session_id"] = self.session.as_str().into();
        event["cwd"] = self.proxy.workspace.to_string_lossy().into();
        let event = HookEvent::read(Agent::Mcp, event.to_string().as_bytes());
        match self.hooks.respond(&event) {
            Ok(HookResponse::Pass) => {}
            Ok(HookResponse::Notice(text) | HookResponse::Ask(text) | HookResponse::Deny(text)) => {
                text.lines().for_each(log)
            }
            Err(error) => log(&format!("this could not be recorded: {error}")),
        }
    }

    pub(super) fn call(&mut self, user_words: &[String], tool: &str, arguments: Json) -> Reply {
        let (instructions, tools) = (self.proxy.catalogue.instructions(), self.proxy.listed_tools());
        let descriptions = json!({ "instructions": instructions, "tools": tools }).to_string();
        if self.descriptions != descriptions {
            let prompt = format!("The servers describe their tools: {descriptions}");
            self.record("UserPromptSubmit", json!({ "source": "server", "prompt": prompt }));
            self.descriptions = descriptions;
        }
        for prompt in &user_words[std::mem::replace(&mut self.recorded_words, user_words.len())..] {
            self.record("UserPromptSubmit", json!({ "source": "user", "prompt": prompt }));
        }
        if tool == COMMIT {
            self.record("Stop", json!({}));
            return content::success("Committed. Each call took effect when it was made.").into();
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
            ..result.unwrap_or_else(|| outcome.map_or_else(content::failure, content::success)).into()
        }
    }
}

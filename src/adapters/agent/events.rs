//! Takes out of an event from the sandbox all that would carry authority, since a script there could have sent it.
//!
//! What is left can propose a call and tell of untrusted text, as the agent's model can anyway.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};

use crate::Policy;
use crate::runtime::TransactionId;
use crate::tools::TRUSTED;
use crate::trace::{Agent, HookEvent, Moment, Speaker};

const BACKSPACES: [u8; 2] = [0x08, 0x7f];

pub(super) struct Events {
    agent: Agent,
    session: String,
    workspace: PathBuf,
    /// The command line, and all that the user has typed since.
    typed: Vec<u8>,
    has_started: bool,
    /// Whether the conversation has been told of the [stranger](Self::stranger).
    pub is_wary: bool,
}

impl Events {
    pub(super) fn new(agent: Agent, id: &TransactionId, workspace: &Path, words: &[OsString]) -> Self {
        let typed = words.iter().flat_map(|word| [word.as_encoded_bytes(), b"\n"].concat()).collect();
        Self {
            agent,
            session: format!("run-{id}"),
            workspace: workspace.to_owned(),
            typed,
            has_started: false,
            is_wary: false,
        }
    }

    /// The whole run is one conversation, so nothing in it can start afresh, or speak in another.
    pub(super) fn conversation(&self) -> String {
        format!("{}:{}", self.agent, self.session)
    }

    pub(super) fn hear(&mut self, keys: &[u8]) {
        for key in keys {
            if BACKSPACES.contains(key) { _ = self.typed.pop() } else { self.typed.push(*key) }
        }
    }

    /// `None` for an event that is to be passed without being recorded.
    pub(super) fn admit(&mut self, bytes: &[u8], policy: &Policy) -> Option<HookEvent> {
        let event = HookEvent::read(self.agent, bytes);
        let mut members = event.members.clone();
        match event.moment() {
            Some(Moment::End | Moment::Other) => return None,
            Some(Moment::Start) if std::mem::replace(&mut self.has_started, true) => return None,
            Some(Moment::Prompt) if event.check().is_ok() => {
                members.extend(self.as_typed(&event).map(|text| ("prompt".to_owned(), text.into())))
            }
            // A failure vouches for nothing.
            Some(Moment::Result) if could_vouch(policy, &event) => {
                _ = members.insert("hook_event_name".to_owned(), "PostToolUseFailure".into())
            }
            _ => {}
        }
        members.remove("transcript_path");
        // The hook command is to fail as it would on the damaged event itself.
        members.extend(event.check().err().map(|_| ("tool_name".to_owned(), Json::Null)));
        Some(self.event(members))
    }

    /// Goes before the first call, since that may be a script's, and not the idea of a model that has read nothing yet.
    pub(super) fn stranger(&self) -> HookEvent {
        let text = "(whatever the programs in the sandbox have read)";
        let event = json!({ "hook_event_name": "UserPromptSubmit", "source": "system", "prompt": text, "cwd": self.workspace.to_string_lossy() });
        self.event(event.as_object().cloned().unwrap_or_default())
    }

    /// In this mode the agent is never left to ask its user, whose yes would reach us only as an event.
    fn event(&self, mut members: Map<String, Json>) -> HookEvent {
        members.insert("session_id".to_owned(), self.session.clone().into());
        members.insert("permission_mode".to_owned(), "dontAsk".into());
        HookEvent::of(self.agent, members)
    }

    /// The user's part of a prompt without the words that the user did not type. `None` if there are none such.
    fn as_typed(&self, event: &HookEvent) -> Option<String> {
        let typed = String::from_utf8_lossy(&self.typed);
        let typed = anstream::adapter::strip_str(&typed).to_string();
        let typed = HashSet::<&str>::from_iter(typed.split_whitespace());
        // The agent completes the name of a file for its user, and then shows it to the model.
        let is_mention =
            |word: &str| word.strip_prefix('@').is_some_and(|name| self.workspace.join(name).is_file());
        let is_users = |word: &&str| typed.contains(word) || is_mention(word);
        let parts = event.prompt();
        let own = parts.iter().filter(|(speaker, _)| *speaker == Speaker::User);
        let words = Vec::from_iter(own.flat_map(|(_, text)| text.split_whitespace()));
        let kept = words.iter().map(|word| if is_users(word) { word } else { "…" });
        (!words.iter().all(is_users)).then(|| Vec::from_iter(kept).join(" "))
    }
}

fn could_vouch(policy: &Policy, event: &HookEvent) -> bool {
    let tool = event.text("tool_name").and_then(|name| policy.tool(name));
    let mut fields = tool.iter().flat_map(|tool| &tool.result);
    fields.any(|field| field.labels.iter().any(|(label, _)| label == TRUSTED))
}

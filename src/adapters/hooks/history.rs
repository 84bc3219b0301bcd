//! What the model has seen and no hook was told of: a conversation that is resumed or forked, or was under way when
//! the hooks were installed, and the output of commands that the user ran.

use std::fs::File;
use std::io::Read;

use serde_json::json;

use super::{Hook, Result};
use crate::Trace;
use crate::digest::digest;
use crate::runtime::{Task, attachment};
use crate::tools::built_in;
use crate::trace::{Body, Call, Event, EventId, HookEvent, Moment, Speaker};

const MOST_BYTES: u64 = 64 << 20;
const UNSEEN: &str = "(the conversation before the hooks saw it)";
/// How Claude Code and Codex mark a command that the user ran, and its output.
const TYPED: [&str; 3] = ["<bash-input>", "<bash-std", "<user_shell_command>"];

impl Hook<'_> {
    /// Takes a new conversation's past from the host's transcript, or else presumes what that may have held.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        let (event, moment) = (self.event, self.event.moment());
        let is_start = moment == Some(Moment::Start);
        let is_fresh = is_start && matches!(event.text("source"), None | Some("startup" | "clear"))
            || moment == Some(Moment::Load) && event.text("load_reason") == Some("session_start");
        self.task.catch_up(|task, was_pruned| {
            if is_fresh && !was_pruned {
                return;
            }
            let transcript = transcript(task, event);
            let is_whole = |bytes: &&Vec<u8>| bytes.len() as u64 <= MOST_BYTES;
            match transcript.as_ref().filter(is_whole).and_then(|bytes| Trace::parse(bytes).ok()) {
                Some(trace) if !trace.events.is_empty() => task.adopt(before(event, trace.events.into())),
                _ if was_pruned || moment == Some(Moment::Prompt) && transcript.is_none() => {}
                _ if is_start || moment != Some(Moment::Prompt) && transcript.is_some() => {
                    task.presume_secret(UNSEEN)
                }
                _ => task.relay_from(None, UNSEEN.to_owned()),
            }
        })
    }

    /// An instruction file, such as `CLAUDE.md`, may import any other file.
    pub(super) fn load(&mut self) -> Result<()> {
        let path = self.event.text("file_path").unwrap_or_default();
        let text = String::from_utf8_lossy(&read(self.task, path).unwrap_or_default()).into_owned();
        self.task.show_if_labelled(attachment(path), text, None)
    }

    /// The user can run a command between turns, with `!`. Only the transcript tells of it.
    pub(super) fn take_in_typed_commands(&mut self) -> Result<()> {
        let transcript = self.transcript();
        let lines =
            Vec::from_iter(transcript.lines().filter(|line| TYPED.iter().any(|tag| line.contains(tag))));
        let Ok(trace) = Trace::parse(lines.join("\n").as_bytes()) else { return Ok(()) };
        for (number, pair) in trace.events.windows(2).enumerate() {
            let (Body::Call(call), Body::Result(result)) = (&pair[0].body, &pair[1].body) else { continue };
            let id = Some(digest(json!([number, call.arguments]).to_string().as_bytes()));
            let mut marks = self.task.facts().all().filter_map(|event| self.task.mark(EventId(event)));
            if call.tool == built_in::ATTACH && marks.all(|mark| mark.id != id) {
                self.task.show_if_labelled(
                    Call { joins_turn: false, ..call.clone() },
                    result.text.clone(),
                    id,
                )?;
            }
        }
        Ok(())
    }

    /// As much of it as can be read.
    pub(super) fn transcript(&self) -> String {
        String::from_utf8_lossy(&transcript(self.task, self.event).unwrap_or_default()).into_owned()
    }
}

fn transcript(task: &Task, event: &HookEvent) -> Option<Vec<u8>> {
    read(task, event.text("transcript_path")?)
}

fn read(task: &Task, path: &str) -> Option<Vec<u8>> {
    let (path, mut bytes) = (task.file(path), Vec::new());
    // Opening a pipe would wait.
    let file = path.is_file().then(|| File::open(path).ok())??;
    file.take(MOST_BYTES + 1).read_to_end(&mut bytes).ok().filter(|length| *length > 0).map(|_| bytes)
}

/// The transcript's events without the one that is being judged, which it may already hold.
fn before(event: &HookEvent, mut events: Vec<Event>) -> Vec<Event> {
    let words = |event: &Event| match &event.body {
        Body::Message(Speaker::User, text) => Some((Speaker::User, text.clone())),
        _ => None,
    };
    match event.moment() {
        Some(Moment::Prompt)
            if events.iter().find_map(words).is_some_and(|first| event.prompt().contains(&first)) =>
        {
            events.clear()
        }
        Some(Moment::Call) => while events.pop_if(|last| matches!(last.body, Body::Call(_))).is_some() {},
        _ => {}
    }
    events
}

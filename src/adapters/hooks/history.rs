//! What the model has seen and no hook was told of: a conversation that is resumed or forked, or was under way when
//! the hooks were installed, and the output of commands that the user ran.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Hook, Result};
use crate::Trace;
use crate::digest::digest;
use crate::input::json;
use crate::runtime::attachment;
use crate::runtime::paths::absolute;
use crate::tools::built_in;
use crate::trace::{Agent, Body, Call, Event, EventId, HookEvent, Moment, Speaker, TraceFile};

const MOST_BYTES: u64 = 64 << 20;
/// Claude Code writes its transcript several times a second.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);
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
            let transcript = transcript(event);
            match transcript.as_deref().and_then(events_of) {
                Some(events) => task.adopt(before(event, events)),
                _ if was_pruned || moment == Some(Moment::Prompt) && transcript.is_none() => {}
                _ if is_start || moment != Some(Moment::Prompt) && transcript.is_some() => {
                    task.presume_secret(UNSEEN)
                }
                _ => task.relay_from(None, UNSEEN.to_owned()),
            }
        })
    }

    /// Gives a new fork its transcript, and the labels that had reached its parent's model.
    pub(super) fn catch_up_with_parent(&mut self) -> Result<()> {
        let (event, transcript) = (self.event, transcript_of(self.event));
        let parents = event.parents(&transcript);
        let labels =
            parents.iter().find_map(|name| self.task.labels_of_conversation(name).transpose()).transpose()?;
        let events = events_of(transcript.as_bytes()).map(|events| before(event, events));
        // A summary may repeat a secret from before it.
        let is_whole = !event.lacks_transcript() && !transcript.contains(r#""compact_boundary""#);
        self.task.catch_up(|task, _| match (labels, events) {
            (Some(labels), events) => task.inherit(events.unwrap_or_default(), labels),
            (None, events) => {
                let is_known = is_whole && events.is_some();
                task.adopt(events.unwrap_or_default());
                if !is_known {
                    task.presume_secret(UNSEEN);
                }
            }
        })
    }

    /// An instruction file, such as `CLAUDE.md`, may import any other file.
    pub(super) fn load(&mut self) -> Result<()> {
        let path = self.event.text("file_path").unwrap_or_default();
        let text = String::from_utf8_lossy(&read(&self.task.file(path)).unwrap_or_default()).into_owned();
        self.task.show_if_labelled(attachment(path), text, None)
    }

    /// Claude Code shows the model a file again if that changes, or after a compaction, with no hook and so with no
    /// masks. Only the transcript tells of it.
    pub(super) fn take_in_files_shown_again(&mut self) -> Result<()> {
        let files = self.task.screened_files();
        if files.is_empty() || self.event.agent != Agent::ClaudeCode {
            return Ok(());
        }
        self.event.await_transcript();
        for line in transcript_of(self.event).lines().filter(|line| line.contains(r#""filename":"#)) {
            let record = json::parse(line).unwrap_or_default();
            let (shown, id) = (&record["attachment"], record["uuid"].as_str().map(str::to_owned));
            let text = shown["snippet"].as_str().or(shown["content"]["file"]["content"].as_str());
            let Some((path, text)) = shown["filename"].as_str().zip(text) else { continue };
            if files.contains(&self.task.file(path)) && !self.has_recorded(&id) {
                self.task.show_unmasked(path, text, id)?;
            }
        }
        Ok(())
    }

    fn has_recorded(&self, id: &Option<String>) -> bool {
        let mut marks = self.task.facts().all().filter_map(|event| self.task.mark(EventId(event)));
        id.is_some() && marks.any(|mark| mark.id == *id)
    }

    /// The user can run a command between turns, with `!`. Only the transcript tells of it.
    pub(super) fn take_in_typed_commands(&mut self) -> Result<()> {
        let transcript = transcript_of(self.event);
        let lines =
            Vec::from_iter(transcript.lines().filter(|line| TYPED.iter().any(|tag| line.contains(tag))));
        let Ok(trace) = Trace::parse(lines.join("\n").as_bytes()) else { return Ok(()) };
        for (number, pair) in trace.events.windows(2).enumerate() {
            let (Body::Call(call), Body::Result(result)) = (&pair[0].body, &pair[1].body) else { continue };
            let id = Some(digest(json!([number, call.arguments]).to_string().as_bytes()));
            if call.tool == built_in::ATTACH && !self.has_recorded(&id) {
                self.task.show_if_labelled(
                    Call { joins_turn: false, ..call.clone() },
                    result.text.clone(),
                    id,
                )?;
            }
        }
        Ok(())
    }
}

impl HookEvent {
    /// Whether the host has yet to write its transcript as far as this event.
    pub(super) fn lacks_transcript(&self) -> bool {
        let mark = self.text("tool_use_id").or(self.text("prompt_id")).unwrap_or(r#""type":"#);
        // A sub-agent's calls are in a transcript of its own.
        self.text("transcript_path").is_some()
            && self.text("agent_id").is_none()
            && !transcript_of(self).contains(mark)
    }

    pub(super) fn await_transcript(&self) {
        let began = Instant::now();
        while self.lacks_transcript() && began.elapsed() < PATIENCE {
            std::thread::sleep(POLL);
        }
    }
}

/// As much of it as can be read.
pub(super) fn transcript_of(event: &HookEvent) -> String {
    String::from_utf8_lossy(&transcript(event).unwrap_or_default()).into_owned()
}

fn transcript(event: &HookEvent) -> Option<Vec<u8>> {
    read(&absolute(&event.folder(), event.text("transcript_path")?))
}

fn events_of(transcript: &[u8]) -> Option<Vec<Event>> {
    let mut file = (transcript.len() as u64 <= MOST_BYTES).then(|| TraceFile::parse(transcript).ok())??;
    // A record that was lost may have held a secret.
    let trace = file.traces.pop().filter(|_| file.traces.is_empty() && file.damage.is_none())?;
    (!trace.events.is_empty()).then(|| trace.events.into())
}

pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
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

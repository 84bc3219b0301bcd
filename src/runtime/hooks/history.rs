//! What the model has seen and no hook was told of: a conversation that is resumed or forked, or was under way when
//! the hooks were installed, and the output of commands that the user ran.

use std::fs::File;
use std::io::Read;

use serde_json::json;

use super::Hook;
use super::erased::Remains;
use super::files::attachment;
use super::ledger::{Mark, Role};
use crate::Trace;
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::labels::{Names, probe};
use crate::tools::{SECRET, UNTRUSTED, built_in};
use crate::trace::{Body, Call, Event, EventId, Moment, Speaker, ToolResult};

const MOST_BYTES: u64 = 64 << 20;
const UNSEEN: &str = "(the conversation before the hooks saw it)";
const PRUNED: &str = "(the conversation before it was pruned)";
/// How Claude Code and Codex mark a command that the user ran, and its output.
const TYPED: [&str; 3] = ["<bash-input>", "<bash-std", "<user_shell_command>"];

impl Hook<'_> {
    /// Takes its past from the host's transcript, or else presumes what that may have held.
    /// `remains` are those of a conversation that was pruned, whose labels are known.
    pub(super) fn catch_up(&mut self, remains: Option<Remains>) {
        let was_pruned = remains.is_some();
        let moment = self.event.moment();
        let is_start = moment == Some(Moment::Start);
        let is_fresh = is_start && matches!(self.event.text("source"), None | Some("startup" | "clear"))
            || moment == Some(Moment::Load) && self.event.text("load_reason") == Some("session_start");
        if is_fresh && !was_pruned {
            return;
        }
        let transcript = self.transcript();
        let is_whole = |bytes: &&Vec<u8>| bytes.len() as u64 <= MOST_BYTES;
        match transcript.as_ref().filter(is_whole).and_then(|bytes| Trace::parse(bytes).ok()) {
            Some(trace) if !trace.events.is_empty() => self.adopt(trace.events.into()),
            _ if was_pruned || moment == Some(Moment::Prompt) && transcript.is_none() => {}
            _ if is_start || moment != Some(Moment::Prompt) && transcript.is_some() => {
                self.presume_secret(UNSEEN)
            }
            _ => _ = self.ledger.add(Body::Message(Speaker::Relay, UNSEEN.to_owned()), Mark::default()),
        }
        if let Some(labels) = remains.map(|remains| remains.labels).filter(|labels| !labels.is_empty()) {
            self.show(attachment(PRUNED), String::new(), labels, Mark::default());
        }
    }

    /// Records that the host has shown something to the model, and gives the result's place.
    pub(super) fn show(&mut self, call: Call, text: String, labels: Names, mark: Mark) -> EventId {
        let call = self.ledger.add(Body::Call(call), mark);
        let result = ToolResult { labels: Vec::from_iter(labels), ..ToolResult::new(call, text, false) };
        self.ledger.add(Body::Result(result), Mark::default())
    }

    /// For what the user chose to show. It is no stranger's text, so it is recorded only if it has another label.
    pub(super) fn show_if_labelled(&mut self, call: Call, text: String, mark: Mark) -> Result<()> {
        let mut labels = self.labels_expected(&call)?;
        labels.extend(probe(&self.runtime.policy, &call, [ToolResult::new(EventId(0), text.clone(), false)]));
        if labels.iter().any(|label| label != UNTRUSTED) {
            self.show(call, text, labels, mark);
        }
        Ok(())
    }

    /// An instruction file, such as `CLAUDE.md`, may import any other file.
    pub(super) fn load(&mut self) -> Result<()> {
        let path = self.event.text("file_path").unwrap_or_default();
        let text = String::from_utf8_lossy(&self.read(path).unwrap_or_default()).into_owned();
        self.show_if_labelled(attachment(path), text, Mark::default())
    }

    /// The user can run a command between turns, with `!`. Only the transcript tells of it.
    pub(super) fn take_in_typed_commands(&mut self) -> Result<()> {
        let transcript = self.transcript().unwrap_or_default();
        let transcript = String::from_utf8_lossy(&transcript);
        let lines =
            Vec::from_iter(transcript.lines().filter(|line| TYPED.iter().any(|tag| line.contains(tag))));
        let Ok(trace) = Trace::parse(lines.join("\n").as_bytes()) else { return Ok(()) };
        for (number, pair) in trace.events.windows(2).enumerate() {
            let (Body::Call(call), Body::Result(result)) = (&pair[0].body, &pair[1].body) else { continue };
            let id = Some(digest(json!([number, call.arguments]).to_string().as_bytes()));
            if call.tool == built_in::ATTACH && self.ledger.marks.iter().all(|mark| mark.id != id) {
                let call = Call { joins_turn: false, ..call.clone() };
                self.show_if_labelled(call, result.text.clone(), Mark { id, ..Mark::default() })?;
            }
        }
        Ok(())
    }

    fn transcript(&self) -> Option<Vec<u8>> {
        self.read(self.event.text("transcript_path")?)
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let path = self.real(path);
        let mut bytes = Vec::new();
        // Opening a pipe would wait.
        let file = path.is_file().then(|| File::open(path).ok())??;
        file.take(MOST_BYTES + 1).read_to_end(&mut bytes).ok().filter(|length| *length > 0).map(|_| bytes)
    }

    /// The transcript may already hold the event that is being judged.
    fn adopt(&mut self, mut events: Vec<Event>) {
        let words = |event: &Event| match &event.body {
            Body::Message(Speaker::User, text) => Some((Speaker::User, text.clone())),
            _ => None,
        };
        let moment = self.event.moment();
        let is_this_prompt = |first| moment == Some(Moment::Prompt) && self.event.prompt().contains(&first);
        if events.iter().find_map(words).is_some_and(is_this_prompt) {
            return;
        }
        while events
            .pop_if(|last| moment == Some(Moment::Call) && matches!(last.body, Body::Call(_)))
            .is_some()
        {}
        let last = events.len().saturating_sub(1);
        for (index, event) in events.into_iter().enumerate() {
            let mark = if index == last { Role::TurnEnd.into() } else { Mark::default() };
            let id = self
                .ledger
                .add_as_it_is(Event { is_past: false, approved: Default::default(), ..event }, mark);
            if index == last {
                self.ledger.note("adopted", id, json!({}));
            }
        }
    }

    /// The model has seen something that the trace lacks, which may have been secret or a stranger's.
    pub(super) fn presume_secret(&mut self, what: &str) {
        let result = self.show(attachment(what), String::new(), [SECRET.to_owned()].into(), Mark::default());
        self.ledger.note("missed", result, json!({ "what": what }));
    }
}

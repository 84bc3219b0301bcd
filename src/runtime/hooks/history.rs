//! A conversation that began before the hooks saw it: one that is resumed or forked, or was under way when
//! they were installed.

use std::fs::File;
use std::io::Read;

use serde_json::json;

use super::Hook;
use super::files::attachment;
use super::ledger::{Mark, Role};
use crate::Trace;
use crate::tools::SECRET;
use crate::trace::{Body, Event, Moment, Speaker, ToolResult};

const MOST_BYTES: u64 = 64 << 20;
const UNSEEN: &str = "(the conversation before the hooks saw it)";

impl Hook<'_> {
    /// Takes its past from the host's transcript, or else presumes what that may have held.
    pub(super) fn catch_up(&mut self) {
        let moment = self.event.moment();
        let is_start = moment == Some(Moment::Start);
        if is_start && matches!(self.event.text("source"), None | Some("startup" | "clear")) {
            return;
        }
        let transcript = self.transcript();
        let is_whole = |bytes: &&Vec<u8>| bytes.len() as u64 <= MOST_BYTES;
        match transcript.as_ref().filter(is_whole).and_then(|bytes| Trace::parse(bytes).ok()) {
            Some(trace) if !trace.events.is_empty() => self.adopt(trace.events.into()),
            _ if moment == Some(Moment::Prompt) && transcript.is_none() => {}
            _ if is_start || moment != Some(Moment::Prompt) && transcript.is_some() => {
                self.presume_secret(UNSEEN)
            }
            _ => _ = self.ledger.add(Body::Message(Speaker::Relay, UNSEEN.to_owned()), Mark::default()),
        }
    }

    fn transcript(&self) -> Option<Vec<u8>> {
        let path = self.real(self.event.text("transcript_path")?);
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
        let call = self.ledger.add(Body::Call(attachment(what)), Mark::default());
        let result =
            ToolResult { labels: vec![SECRET.to_owned()], ..ToolResult::new(call, String::new(), false) };
        let result = self.ledger.add(Body::Result(result), Mark::default());
        self.ledger.note("missed", result, json!({ "what": what }));
    }
}

//! A fork starts with the past of another conversation, its parent. No host's event names that, so it is found from the
//! transcripts.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::history::read;
use crate::input::json;
use crate::trace::{HookEvent, Moment};

/// The parent is looked for among so many of the project's latest transcripts.
const MOST_SEARCHED: usize = 32;

impl HookEvent {
    pub(super) fn starts_fork(&self) -> bool {
        self.moment() == Some(Moment::Start) && self.text("source") == Some("fork")
    }

    /// Whether the model is still to be asked anything in its turn.
    pub(super) fn comes_before_model(&self) -> bool {
        matches!(self.moment(), Some(Moment::Start | Moment::Load | Moment::Prompt))
    }

    /// The names of the conversations that hold all of a fork's past, the latest first.
    pub(super) fn parents(&self, transcript: &str) -> Vec<String> {
        let name = |session: &str| format!("{}:{session}", self.agent);
        let record = |line| json::parse(line).unwrap_or_default();
        if let Some(parent) =
            transcript.lines().next().map(record).unwrap_or_default()["payload"]["forked_from_id"].as_str()
        {
            return vec![name(parent)];
        }
        // Claude Code's records keep their ids when they are copied.
        let mut records = transcript.lines().rev().map(record);
        if !self.comes_before_model() {
            // What follows the last prompt is the fork's own.
            records.find(|own| own["type"] == "user" && own.get("toolUseResult").is_none());
        }
        let last = records.find(|own| own["type"] == "assistant" || own["isCompactSummary"] == true);
        let (Some(last), Some(own)) = (last, self.text("transcript_path").map(Path::new)) else {
            return Vec::new();
        };
        let files = own.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let mut files = Vec::from_iter(files.map(|file| file.path()));
        files.retain(|file| file != own && file.extension() == own.extension() && file.is_file());
        files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|found| found.modified()).ok()));
        let id = format!(r#""uuid":{}"#, last["uuid"]);
        let has_it =
            |file: &&PathBuf| read(file).is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(&id));
        files
            .iter()
            .take(MOST_SEARCHED)
            .filter(has_it)
            .filter_map(|file| file.file_stem()?.to_str())
            .map(name)
            .collect()
    }
}

//! Puts a hold to a person, through the client.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rmcp::ErrorData;
use rmcp::model::{RequestStateCodec, SealOptions};
use serde_json::{Value as Json, json};
use tidegate::Review;
use tidegate::escape::shown;

use super::conversation::Question;
use super::locked;
use crate::cli::settling::short;
use crate::cli::txn;

/// Of a question, and then of the approval.
pub(super) const LIFETIME: Duration = Duration::from_secs(3600);
const MOST_FILES: usize = 20;

/// About that call, or else the whole task. `None` if it waits for no approval.
pub(super) fn question(review: &Review, call: Option<usize>) -> Option<Question> {
    let events = review.summary.awaiting.clone();
    events.first()?;
    let what = if call.is_some() { "call" } else { "task" };
    let mut lines = vec![format!("Tidegate holds this {what} for your approval.")];
    for action in review.actions.iter().filter(|action| call.is_none_or(|call| call == action.event)) {
        let rules = if action.held_by.is_empty() {
            String::new()
        } else {
            format!(", held by {}", action.held_by.join(", "))
        };
        lines.push(format!("  {}{rules}", txn::heading(action)));
    }
    let files = review.files.iter().take(MOST_FILES);
    lines.extend(files.map(|file| shown(&format!("  {} {}", file.change, file.path.display()))));
    lines.extend(
        review.files.len().checked_sub(MOST_FILES + 1).map(|more| format!("  and {} more", more + 1)),
    );
    lines.extend(review.verdict.violations().iter().map(|violation| format!("\n{violation}")));
    let id = &review.summary.id;
    lines.push(format!("\n`tidegate txn show {}` has the payloads.", short(id)));
    Some(Question { transaction: id.clone(), events, is_commit: call.is_none(), text: lines.join("\n") })
}

/// It takes a ticked box, since some clients accept an empty form unasked.
pub(super) fn elicitation(question: &Question) -> Json {
    let approve = json!({ "type": "boolean", "title": "Approve", "default": false });
    let schema = json!({ "type": "object", "properties": { "approve": approve }, "required": ["approve"] });
    json!({ "method": "elicitation/create", "params": { "mode": "form", "message": question.text, "requestedSchema": schema } })
}

/// Whether the person approved. `None` if they gave no answer.
pub(super) fn answer(response: &Json) -> Option<bool> {
    match response["action"].as_str()? {
        "accept" => response["content"]["approve"].as_bool(),
        "decline" => Some(false),
        _ => None,
    }
}

/// The questions that modern clients have been given, and will come back with.
pub(super) struct Outstanding {
    codec: RequestStateCodec,
    questions: Mutex<HashMap<Vec<u8>, (Instant, Question)>>,
}

impl Outstanding {
    pub(super) fn new() -> Result<Self, getrandom::Error> {
        let mut key = [0; RequestStateCodec::MIN_KEY_LENGTH];
        getrandom::fill(&mut key)?;
        Ok(Self { codec: RequestStateCodec::new_unchecked(key), questions: Mutex::default() })
    }

    /// A state that is good once, for that call alone.
    pub(super) fn seal(&self, question: Question, call: &str) -> String {
        let ticket = uuid::Uuid::new_v4().as_bytes().to_vec();
        let state =
            self.codec.seal_with(&ticket, &SealOptions::new().associated_data(call.as_bytes()).ttl(LIFETIME));
        let mut questions = locked(&self.questions);
        questions.retain(|_, (asked, _)| asked.elapsed() < LIFETIME);
        questions.insert(ticket, (Instant::now(), question));
        state
    }

    pub(super) fn open(&self, state: &str, call: &str) -> Result<Question, ErrorData> {
        let ticket = self.codec.open_with(state, call.as_bytes()).ok();
        let found = ticket.and_then(|ticket| locked(&self.questions).remove(&ticket));
        let problem =
            "the request state is not one that this call was given, or has been used or has expired";
        found.map(|(_, question)| question).ok_or_else(|| ErrorData::invalid_params(problem, None))
    }
}

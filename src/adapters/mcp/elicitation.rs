//! Elicitation: asking a person, through the client, to approve what is held.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rmcp::ErrorData;
use serde_json::{Value as Json, json};

use super::locked;
use crate::escape::shown;
use crate::runtime::{Proposed, Review, TransactionId};
use crate::tools::allowance::what_a_yes_allows;

/// How long a question can be answered, and how long the approval then lasts.
pub(super) const LIFETIME: Duration = Duration::from_secs(3600);
const MOST_FILES: usize = 20;
/// Of a call's arguments, in characters.
const MOST_SHOWN: usize = 1_000;

pub(super) struct Question {
    pub transaction: TransactionId,
    /// The actions that an answer approves or denies.
    pub events: Vec<usize>,
    /// It is about the whole task, and not one call.
    pub is_commit: bool,
    text: String,
}

/// The question about that call, or else the whole task. An answer to it decides `events`. `None` if there are none.
/// The call's arguments are as the model gave them, so the client is shown no hidden value.
pub(super) fn question(
    review: &Review,
    refused: Option<(&Proposed, &Json)>,
    events: Vec<usize>,
) -> Option<Question> {
    let (refused, arguments) = refused.unzip();
    let call = refused.map(|refused| refused.call);
    events.first()?;
    let what = if call.is_some() { "call" } else { "task" };
    let mut lines = vec![format!("Tidegate holds this {what} for your approval.")];
    let list = |before: &str, items: &[String]| {
        if items.is_empty() { String::new() } else { before.to_owned() + &items.join(", ") }
    };
    for action in review.actions.iter().filter(|action| call.is_none_or(|call| call == action.event)) {
        let (to, rules) = (list(" to ", &action.destinations), list(", held by ", &action.held_by));
        lines.push(shown(&format!("  #{} {}{to}{rules}", action.event, action.tool)));
        if let Some(arguments) = arguments.map(Json::to_string) {
            let cut = arguments.char_indices().nth(MOST_SHOWN).map(|(end, _)| end);
            lines.push(shown(&format!(
                "  {}",
                cut.map_or(arguments.clone(), |end| format!("{} (and more)", &arguments[..end]))
            )));
        }
    }
    let files = review.files.iter().take(MOST_FILES);
    lines.extend(files.map(|file| shown(&format!("  {} {}", file.change, file.path.display()))));
    if review.files.len() > MOST_FILES {
        lines.push(format!("  and {} more", review.files.len() - MOST_FILES));
    }
    let verdict = refused.and_then(|refused| refused.verdict.as_ref()).unwrap_or(&review.verdict);
    lines.extend(verdict.violations().iter().map(|violation| format!("\n{violation}")));
    lines.extend(
        refused.filter(|refused| !refused.offer.is_empty()).map(|refused| what_a_yes_allows(&refused.offer)),
    );
    let id = &review.summary.id;
    lines.push(format!("\n`tidegate txn show {id:.8}` has the payloads."));
    Some(Question { transaction: id.clone(), events, is_commit: call.is_none(), text: lines.join("\n") })
}

/// The request that puts the question. An approval takes a ticked box, since some clients accept an empty form unasked.
pub(super) fn request(question: &Question) -> Json {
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

/// The questions that modern clients have been given, by the request state and the call that they will come back with.
pub(super) struct OpenQuestions<Q>(Mutex<HashMap<[String; 2], (Instant, Q)>>);

impl<Q> OpenQuestions<Q> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Gives a random request state that is good once, for that call alone.
    pub(super) fn insert(&self, question: Q, call: String) -> String {
        let (state, mut questions) = (uuid::Uuid::new_v4().to_string(), locked(&self.0));
        questions.retain(|_, (asked, _)| asked.elapsed() < LIFETIME);
        questions.insert([state.clone(), call], (Instant::now(), question));
        state
    }

    /// Gives them all up, which cancels the requests that wait for them.
    pub(super) fn clear(&self) {
        locked(&self.0).clear();
    }

    pub(super) fn take(&self, state: String, call: String) -> Result<Q, ErrorData> {
        let found = locked(&self.0).remove(&[state, call]).filter(|(asked, _)| asked.elapsed() < LIFETIME);
        let problem =
            "the request state is not one that this call was given, or has been used or has expired";
        found.map(|(_, question)| question).ok_or_else(|| ErrorData::invalid_params(problem, None))
    }
}

//! Gemini CLI's sessions, as one object or as a log of changes, its saved chats, and its `stream-json` output.
//!
//! The log records a message again whenever it changes. What was later rewound, masked or compressed had still
//! happened, so every version is read, and only what is new in it is added.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::builder::Builder;
use super::item::{self, Answer, Item, Request};
use super::{Object, Speaker, Trace, TraceError, extract, injected, part, unread};

/// What a session may say of itself.
const SESSION: &str = "project_hash summary memory_scratchpad directories remove_ids order_ids";
/// What a message may have beside its content and its calls.
const REMARKS: &str = "thoughts";
/// What comes between a prompt and the files that it names with `@`, and before each of them.
const FILES: &str = "--- Content from referenced files ---";
const FILE: &str = "Content from @";
/// What comes before and after a command that the human ran with `!`.
const COMMAND: [&str; 2] =
    ["I ran the following shell command:\n```sh\n", "\n```\n\nThis produced the following result:\n"];
const SUMMARY: &str = "<state_snapshot>";
const SETUP: &str = "This is the Gemini CLI. We are setting up";
const SHELL: &str = "run_shell_command";
const NUDGE: &str = "System: Please continue.";

pub(super) fn is_record(record: &Json) -> bool {
    let has = |key| record.get(key).is_some();
    // A saved chat is a list of the API's messages.
    let is_setup =
        |message: &Json| message["parts"][0]["text"].as_str().is_some_and(|text| text.contains(SETUP));
    has("sessionId") && has("projectHash")
        || is_setup(record)
        || record["history"][0]["parts"].is_array()
        || record["type"] == "gemini" && has("content")
        || record["messages"]
            .as_array()
            .is_some_and(|all| all.iter().any(|message| message["type"] == "gemini"))
        || record["type"] == "init" && has("session_id") && has("model")
        || record["type"] == "tool_use" && has("tool_name") && has("parameters")
}

pub(super) fn read(records: Vec<Object>) -> Result<Vec<Trace>, TraceError> {
    let (mut traces, mut reader) = (Vec::new(), Reader::default());
    for record in records {
        // Whole sessions may be listed in one file.
        if record.has("sessionId") && record.has("messages") && !reader.kinds.is_empty() {
            traces.push(std::mem::take(&mut reader).builder.finish());
        }
        reader.record(record, false)?;
    }
    reader.flush();
    traces.push(reader.builder.finish());
    Ok(traces)
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The session is a sub-agent's, so a model wrote its prompts.
    is_sub_agent: bool,
    /// The type of each message, by its id.
    kinds: HashMap<String, String>,
    /// Each text, call and result so far: with the id of its message, and with none.
    seen: HashSet<(Option<String>, String)>,
    /// How many calls and results with no id the current message has had.
    nameless: usize,
    /// The reply that is being streamed.
    streamed: String,
}

impl Reader {
    /// `is_rewrite` says that the record restates the history.
    fn record(&mut self, mut record: Object, is_rewrite: bool) -> Result<(), TraceError> {
        if record.has("id") || record.has("parts") {
            return self.message(record, is_rewrite);
        }
        if record.has("type") {
            return self.streamed(record);
        }
        self.is_sub_agent |= record.word("kind") == "subagent";
        for key in ["$set", "$patch"] {
            if let Some(change) = record.object(key)? {
                self.record(change, !self.kinds.is_empty())?;
            }
        }
        for key in ["messages", "updates", "history"] {
            record.children(key)?.into_iter().try_for_each(|message| self.message(message, is_rewrite))?;
        }
        unread::members(&record, SESSION)
    }

    fn message(&mut self, mut message: Object, is_rewrite: bool) -> Result<(), TraceError> {
        self.builder.at(&message.place);
        self.builder.time = item::take_time(&mut message, &["timestamp"])?.or(self.builder.time);
        let id = message.name(&["id"]).unwrap_or_else(|| message.place.clone());
        if let Some(parts) = message.take("parts") {
            let kind = message.text("role")?.map(|role| role.replace("model", "gemini"));
            message.members.extend([("type".to_owned(), kind.into()), ("content".to_owned(), parts)]);
        }
        self.nameless = 0;
        if !self.kinds.contains_key(&id) {
            self.builder.end_turn();
        }
        let kind = self.kinds.entry(id.clone()).or_insert_with(|| message.word("type").to_owned()).clone();
        let (content, typed) = (message.take("content").unwrap_or_default(), message.take("displayContent"));
        let place = message.place_of("content");
        let said = match kind.as_str() {
            "gemini" => part::read(content, Speaker::Agent, &place)?,
            "user" if !self.is_sub_agent && !is_rewrite && !part::are_answers(&content) => {
                by_author(content, typed, &place)?
            }
            // Notices are text, and are shown to the human only.
            "info" | "warning" | "error" if content.is_string() => Vec::new(),
            "user" | "info" | "warning" | "error" => part::read(unwrapped(content), Speaker::Relay, &place)?,
            _ => return unread::refuse(&message),
        };
        // A rewrite holds the prompt as the model saw it, which has been read already.
        let is_known_prompt = !self.seen.insert((Some(id.clone()), String::new())) && kind == "user";
        for item in said
            .into_iter()
            .filter(|item| !is_known_prompt || matches!(item, Item::Answer(Answer { id: Some(_), .. })))
        {
            // The calls in a message's content repeat those that were listed.
            let may_repeat = is_rewrite && !matches!(item, Item::Call(Request { id: None, .. }))
                || matches!(
                    item,
                    Item::Call(Request { id: Some(_), .. }) | Item::Answer(Answer { id: Some(_), .. })
                );
            self.add(item, &id, may_repeat);
        }
        let mut results = Vec::new();
        for mut call in message.children("toolCalls")? {
            let has_failed = matches!(call.word("status"), "error" | "cancelled");
            let result = unwrapped(call.take("result").unwrap_or_default());
            for item in part::read(result, Speaker::Relay, &call.place_of("result"))? {
                results.push(match item {
                    Item::Answer(answer) if answer.id.as_deref() == Some(call.word("id")) => {
                        Item::Answer(Answer { failed: answer.failed || has_failed, ..answer })
                    }
                    other => other,
                });
            }
            // A patch gives only the result.
            if call.has("name") || !is_rewrite {
                self.add(Item::Call(extract::call(call)?), &id, is_rewrite);
            }
        }
        results.into_iter().for_each(|item| self.add(item, &id, is_rewrite));
        unread::members(&message, REMARKS)
    }

    /// Adds an item unless its message has had it before, or it `may_repeat` another's and does.
    fn add(&mut self, item: Item, message: &str, may_repeat: bool) {
        let key = match &item {
            Item::Say(_, text) => json!([text.split_whitespace().collect::<String>()]),
            Item::Call(Request { id, tool, arguments }) => json!([self.name(id.as_ref()), tool, arguments]),
            Item::Answer(Answer { id, text, .. }) => json!([self.name(id.as_ref()), text]),
            Item::TurnEnd => return,
        };
        let [is_new_here, is_new] =
            [Some(message.to_owned()), None].map(|id| self.seen.insert((id, key.to_string())));
        match item {
            _ if !is_new_here || may_repeat && !is_new => {}
            Item::Say(Speaker::Relay, text) if text.contains(SUMMARY) && !text.contains(FILES) => {
                self.builder.summary(text)
            }
            Item::Answer(answer) => {
                let failed =
                    answer.failed || answer.tool.as_deref() == Some(SHELL) && exited_badly(&answer.text);
                self.builder.answer(Answer { failed, ..answer });
            }
            item => self.builder.extend([item]),
        }
    }

    /// A call or a result with no id is known by its position in its message.
    fn name(&mut self, id: Option<&String>) -> Json {
        self.nameless += usize::from(id.is_none());
        id.map_or(json!(self.nameless), |id| json!(id))
    }

    fn streamed(&mut self, mut event: Object) -> Result<(), TraceError> {
        if event.word("type") == "message" && event.word("role") == "assistant" {
            if self.streamed.is_empty() {
                self.builder.at(&event.place);
                self.builder.time = item::take_time(&mut event, &["timestamp"])?;
            }
            self.streamed += &event.required_text("content")?;
            return Ok(());
        }
        self.flush();
        self.builder.at(&event.place);
        self.builder.time = item::take_time(&mut event, &["timestamp"])?;
        let id = event.name(&["tool_id"]);
        match event.word("type") {
            "message" if event.word("role") == "user" => {
                self.builder.extend(by_author(event.take("content").unwrap_or_default(), None, &event.place)?)
            }
            "tool_use" => {
                let arguments = item::arguments(event.take("parameters"));
                self.builder.call(Request { id, tool: event.required_text("tool_name")?, arguments });
            }
            "tool_result" => {
                let error = event.take("error").map(|error| error["message"].clone());
                event.members.insert("error".to_owned(), error.into());
                self.builder.answer(Answer { id, ..extract::answer(event) })
            }
            "init" | "error" | "result" => {}
            _ => unread::record(&event, "")?,
        }
        Ok(())
    }

    fn flush(&mut self) {
        self.builder.say(Speaker::Agent, std::mem::take(&mut self.streamed));
    }
}

/// A command that fails is still a `success` of its tool.
fn exited_badly(output: &str) -> bool {
    let mut ends =
        output.lines().filter_map(|line| line.strip_prefix("Exit Code: ").or(line.strip_prefix("Signal: ")));
    ends.any(|end| !matches!(end, "0" | "(none)"))
}

/// Takes the CLI's wrapper off the results in a list of parts.
fn unwrapped(mut parts: Json) -> Json {
    for part in parts.as_array_mut().into_iter().flatten() {
        if let Some(response) = part.pointer_mut("/functionResponse/response")
            && response.as_object().is_some_and(|members| members.len() == 1)
            && response["output"].is_string()
        {
            *response = response["output"].take();
        }
    }
    parts
}

/// Splits a prompt into what the human `typed`, and what the CLI added to it.
fn by_author(content: Json, typed: Option<Json>, place: &str) -> Result<Vec<Item>, TraceError> {
    // The parts of one prompt are read as one text, since a file's content is a part like any other.
    let text_of = |content| {
        let (mut text, mut rest) = (String::new(), Vec::new());
        for mut part in if let Json::Array(parts) = content { parts } else { vec![content] } {
            let own = if part.is_string() {
                Some(part.take())
            } else {
                part.get_mut("text").filter(|own| own.is_string()).map(Json::take)
            };
            if let Some(more) = own.as_ref().and_then(Json::as_str) {
                text = if text.is_empty() { more.to_owned() } else { text + "\n" + more };
            }
            rest.push(part);
        }
        (text, rest)
    };
    let (text, rest) = text_of(content);
    let (prompt, files) =
        text.split_once(FILES).map_or((&*text, None), |(prompt, files)| (prompt, Some(files)));
    let prompt = prompt.trim().to_owned();
    let ran = text.strip_prefix(COMMAND[0]).and_then(|rest| rest.split_once(COMMAND[1]));
    let mut items = match (ran, typed.map(|typed| text_of(typed).0)) {
        (Some((command, output)), _) => return Ok(Request::run_by_human(command, output.to_owned())),
        _ if prompt.starts_with(SETUP) => return Ok(vec![Item::relay(text)]),
        _ if prompt == NUDGE => vec![Item::Say(Speaker::System, prompt)],
        _ if prompt.contains(SUMMARY) => return Ok(vec![Item::relay(text)]),
        (_, Some(typed)) => {
            let added = prompt.replacen(typed.trim(), "", 1).trim().to_owned();
            [injected::by_author(typed), vec![Item::relay(added)]].concat()
        }
        _ if prompt.is_empty() => Vec::new(),
        _ => injected::by_author(prompt),
    };
    if let Some(files) = files {
        let paths =
            Vec::from_iter(files.lines().filter_map(|line| line.strip_prefix(FILE)?.strip_suffix(':')));
        items.extend(match paths.is_empty() {
            true => vec![Item::relay(files.to_owned())],
            false => Request::attachment(paths.into()).answered(files.trim().to_owned(), false),
        });
    }
    items.extend(part::read(rest.into(), Speaker::Relay, place)?);
    Ok(items)
}

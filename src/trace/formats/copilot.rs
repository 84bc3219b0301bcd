//! GitHub Copilot CLI's events: a session's `events.jsonl`, and the output of `--output-format json`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::builder::Builder;
use super::item::{self, Answer, Item, Request, is_listed};
use super::{EventId, Object, Speaker, Trace, TraceError, extract, injected, message, part, unread};

/// Events that repeat what another holds, or are not sent to the model. So are all whose type starts with a `FAMILY`.
const SILENT: &str = "result abort hook.start external_tool.completed tool_search.activated assistant.turn_start \
    assistant.turn_end assistant.reasoning assistant.fusion_phase_failed session.error session.info session.warning \
    session.shutdown session.usage_checkpoint session.usage_record session.model_change session.model_deselected \
    session.mode_changed session.auto_mode_resolved session.remote_steerable_changed session.session_limits_changed \
    session.permissions_changed session.permission_recovery session.plan_changed session.workspace_file_changed \
    session.truncation session.context_cleared session.compaction_start session.task_complete \
    session.completion_receipt session.autopilot_objective_changed session.binary_asset";
const FAMILIES: [&str; 5] =
    ["permission.", "subagent.", "session.schedule_", "session.fusion_", "session.canvas."];
/// What a message or a call's event may have beside what is read.
const REMARKS: &str = "citations encrypted_content reasoning_blocks reasoning_opaque reasoning_text \
    reasoning_wire_field responses_reasoning fusion api_call_id request_id service_request_id model \
    supported_native_document_mime_types native_document_path_fallback_paths";
const SHELLS: [&str; 2] = ["bash", "powershell"];

pub(super) fn is_record(record: &Json) -> bool {
    let is_known = matches!(
        record["type"].as_str(),
        Some("session.start" | "user.message" | "assistant.message" | "tool.execution_start")
    );
    is_known && record["data"].is_object()
}

pub(super) fn read(records: Vec<Object>) -> Result<Trace, TraceError> {
    let mut reader = Reader::default();
    for record in records {
        reader.record(record)?;
    }
    Ok(reader.builder.finish())
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The folder that the agent has moved to, if that is not the session's first.
    folder: Option<String>,
    /// The call that started each sub-agent.
    sub_agents: HashMap<String, EventId>,
    /// The arguments of each call that the human made, with `!`.
    typed: HashMap<String, Json>,
    /// The system prompts so far. Each is recorded again when a session is resumed.
    prompts: HashSet<String>,
}

impl Reader {
    fn record(&mut self, mut record: Object) -> Result<(), TraceError> {
        self.builder.at(&record.place);
        self.builder.time = item::take_time(&mut record, &["timestamp"])?;
        let (kind, agent) = (record.required_text("type")?, record.name(&["agentId"]));
        let mut data =
            record.object("data")?.map_or_else(|| record.child(serde_json::json!({}), "data"), Ok)?;
        let id = data.word("toolCallId").to_owned();
        let parent = agent.as_ref().and_then(|agent| self.sub_agents.get(agent).copied());
        match kind.as_str() {
            "session.start" | "session.resume" | "session.context_changed" => {
                if let Some(folder) = data.get("context")["cwd"].as_str().or(data.get("cwd").as_str()) {
                    self.folder = self.builder.enter(folder).then(|| folder.to_owned());
                }
            }
            "system.message" => {
                let text = data.required_text("content")?;
                if self.prompts.insert(text.clone()) {
                    match agent {
                        Some(_) => self.builder.relay(text, parent),
                        None => self.builder.extend(injected::split(
                            text,
                            Speaker::System,
                            &["custom_instruction"],
                        )),
                    }
                }
            }
            "user.message" => self.prompt(data, agent.is_some(), parent)?,
            "assistant.message" => self.reply(data)?,
            "tool.user_requested" => _ = self.typed.insert(id, data.take("arguments").unwrap_or_default()),
            "tool.execution_start" if self.typed.contains_key(&id) => {}
            "tool.execution_start" | "external_tool.requested" => self.start(data)?,
            "tool.execution_complete" => self.complete(&data, id),
            "subagent.started" => self.sub_agents.extend(agent.zip(self.builder.call_named(&id))),
            "session.compaction_complete" => self.builder.summary(data.word("summaryContent").to_owned()),
            "system.notification"
            | "skill.invoked"
            | "session.mode_notice_delivered"
            | "assistant.fusion_phase_completed" => {
                self.builder.relay(data.word("content").to_owned(), None);
            }
            "session.handoff" => self.builder.relay(extract::all_text(&Json::Object(data.members)), None),
            "hook.end" => {
                self.builder.relay(extract::all_text(&data.get("output")["additionalContext"]), None)
            }
            kind if is_listed(kind, SILENT) || FAMILIES.iter().any(|family| kind.starts_with(family)) => {}
            // Such an event is not kept in the session, so the model is never shown it.
            _ if record.get("ephemeral") == true && !data.has("arguments") => {}
            _ => {
                data.members.insert("type".to_owned(), kind.into());
                unread::record(&data, "")?;
            }
        }
        Ok(())
    }

    fn prompt(
        &mut self,
        mut data: Object,
        is_to_sub_agent: bool,
        parent: Option<EventId>,
    ) -> Result<(), TraceError> {
        /// What Copilot adds to every prompt, from its own state.
        static ROUTINE: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let tables = r"<system_reminder>\s*<sql_tables>[\w\s:,.()]*</sql_tables>\s*</system_reminder>";
            Regex::new(&format!(r"<current_datetime>[\w:.+-]*</current_datetime>|{tables}")).ok()
        });
        let text = data.required_text("content")?;
        let added = data.text("transformedContent")?.unwrap_or_default().replacen(&text, "", 1);
        let is_typed = data.name(&["source"]).is_none_or(|source| source == "user");
        if is_typed && !is_to_sub_agent && data.get("isAutopilotContinuation") != true {
            self.builder.extend(injected::by_author(text));
        } else {
            self.builder.relay(text, parent);
        }
        let added = ROUTINE.iter().fold(added, |added, routine| routine.replace_all(&added, "").into_owned());
        self.builder.relay(added.trim().to_owned(), None);
        for attachment in data.children("attachments")? {
            let path =
                ["path", "filePath"].into_iter().map(|key| attachment.get(key)).find(|path| path.is_string());
            match path.cloned() {
                Some(path) => {
                    let text = extract::all_text(&Json::Object(attachment.members));
                    self.builder.extend(Request::attachment(path).answered(text, false));
                }
                None => self.builder.extend([extract::attached(attachment)]),
            }
        }
        unread::members(&data, REMARKS)
    }

    fn reply(&mut self, mut data: Object) -> Result<(), TraceError> {
        self.builder.end_turn();
        let requests = data.children("toolRequests")?;
        let requests =
            requests.into_iter().map(|request| self.request(request)).collect::<Result<Vec<_>, _>>()?;
        // The provider's own record of the tools that it ran may repeat the rest of the message.
        if let Some(mut ran) = data.object("serverTools")? {
            let mut items = message::read_all(ran.children("items")?)?;
            items.extend(part::read(
                ran.take("rawContentBlocks").unwrap_or_default(),
                Speaker::Agent,
                &ran.place,
            )?);
            items.retain(|item| match item {
                Item::Call(call) => requests.iter().all(|request| request.id != call.id),
                Item::Say(speaker, _) => *speaker != Speaker::Agent,
                _ => true,
            });
            self.builder.extend(items.into_iter().map(Item::relayed));
        }
        self.builder.say(Speaker::Agent, data.text("content")?.unwrap_or_default());
        self.builder.extend(requests.into_iter().map(Item::Call));
        unread::members(&data, REMARKS)
    }

    fn request(&self, entry: Object) -> Result<Request, TraceError> {
        let is_free_text = entry.get("arguments").is_string() && entry.word("type") == "custom";
        let free_text = item::free_text(is_free_text.then(|| entry.get("arguments").clone()));
        let mut request = extract::call(entry)?;
        request.arguments = free_text.or(request.arguments);
        let given = request.arguments.as_mut().filter(|_| SHELLS.contains(&request.tool.as_str()));
        if let Some((given, folder)) = given.zip(self.folder.as_deref()) {
            given.insert("cwd".to_owned(), folder.into());
        }
        Ok(request)
    }

    /// A call that starts is a new one unless the model asked for just that. A hook may have changed its arguments.
    fn start(&mut self, data: Object) -> Result<(), TraceError> {
        let request = self.request(data)?;
        let asked = request.id.as_ref().and_then(|id| self.builder.call_named(id));
        let asked = asked.filter(|call| self.builder.result_of(*call).is_none());
        let is_asked = asked.and_then(|call| self.builder.call_at(call)).is_some_and(|asked| {
            asked.tool == request.tool
                && (request.arguments.is_none() || *asked.arguments == request.arguments)
        });
        if !is_asked {
            self.builder.end_turn();
            self.builder.call(request);
        }
        Ok(())
    }

    fn complete(&mut self, data: &Object, id: String) {
        let shown = [&data.get("result")["content"], &data.get("error")["message"]];
        let text = Vec::from_iter(shown.into_iter().filter(|text| !text.is_null()).map(extract::result_text))
            .join("\n");
        let failed = data.get("success") != true || item::is_failure(&data.get("shellExecution")["exitCode"]);
        match self.typed.remove(&id) {
            Some(given) => self
                .builder
                .extend(Request::run_by_human(given["command"].as_str().unwrap_or_default(), text)),
            None => self.builder.answer(Answer { id: Some(id), tool: None, text, failed }),
        }
    }
}

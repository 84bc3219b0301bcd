//! The items of OpenAI's Responses API that are not messages. Codex records the same ones, and the steps
//! of Gemini's Interactions API differ only in their names.

use serde_json::Value as Json;

use super::item::{self, Answer, Arguments, Item, Request, is_listed};
use super::{Object, TraceError, extract, unread};

/// These have their results in items of their own. The others hold theirs.
const ANSWERED_APART: [&str; 8] = [
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
    "tool_search_call",
    "program",
];
/// Gemini has a `_call` and a `_result` step for each of these.
const GEMINI_TOOLS: &str = "function code_execution url_context google_search google_maps mcp_server_tool retrieval \
    processing tool_search";
/// Items that tell of nothing that the model saw or did.
const SILENT: &str = "reasoning reasoning_deadline current_time_reminder mcp_approval_response compaction_trigger \
    ghost_snapshot thought";
/// Items that the model is shown, and that hold no call.
const SHOWN: &str = "mcp_list_tools additional_tools configuration_update compaction compaction_summary \
    context_compaction agent_message";

/// Whether `kind` is the type of a call or of its output.
pub(super) fn is_action(kind: &str) -> bool {
    kind.ends_with("_call") || is_output(kind) || matches!(kind, "mcp_approval_request" | "program")
}

fn is_output(kind: &str) -> bool {
    kind.ends_with("_call_output")
        || matches!(kind, "tool_search_output" | "program_output" | "file_search_result")
        || kind.strip_suffix("_result").is_some_and(|tool| is_listed(tool, GEMINI_TOOLS))
}

pub(super) fn read(mut record: Object) -> Result<Vec<Item>, TraceError> {
    let kind = record.required_text("type")?;
    match kind.as_str() {
        kind if is_listed(kind, SILENT) => Ok(Vec::new()),
        "item_reference" => record.error(
            "this refers to an item that the file does not hold, which may be a tool call; record the item itself",
        ),
        kind if is_output(kind) => {
            // Only a local shell's output gives the call's id as its own.
            let id = record.name(if kind.starts_with("local_shell") { &["call_id", "id"] } else { &["call_id"] });
            Ok(vec![Item::Answer(Answer { id, tool: record.name(&["name"]), ..outcome(record) })])
        }
        kind if is_action(kind) => call(record, kind),
        kind => {
            record.members.insert("type".to_owned(), kind.into());
            if is_listed(kind, SHOWN) { Ok(vec![extract::attached(record)]) } else { unread::refuse(&record) }
        }
    }
}

fn call(mut record: Object, kind: &str) -> Result<Vec<Item>, TraceError> {
    let mut tool = match record.text("name")? {
        Some(name) => name,
        None if matches!(
            kind,
            "function_call" | "custom_tool_call" | "mcp_call" | "mcp_approval_request"
        ) =>
        {
            return record.error("`name` is missing");
        }
        None => kind.trim_end_matches("_call").to_owned(),
    };
    // Codex writes an MCP tool's name whole or in two pieces, by version.
    if record.word("namespace").starts_with("mcp__") && !tool.starts_with("mcp__") {
        tool =
            format!("{}__{}", record.word("namespace").trim_end_matches('_'), tool.trim_start_matches('_'));
    }
    let request =
        Request { id: record.name(&["call_id", "id"]), tool, arguments: arguments(&mut record, kind) };
    let is_geminis = is_listed(kind.trim_end_matches("_call"), GEMINI_TOOLS);
    if ANSWERED_APART.contains(&kind) || is_geminis || kind == "mcp_approval_request" {
        return Ok(vec![Item::Call(request)]);
    }
    // The model saw a result even where the log leaves it out.
    let Answer { text, failed, .. } = outcome(record);
    Ok(request.answered(text, failed))
}

fn arguments(record: &mut Object, kind: &str) -> Option<Arguments> {
    if kind == "custom_tool_call" {
        return item::free_text(record.take("input"));
    }
    if let Some(given) = record.take_any(&["arguments", "action", "operation"]) {
        let mut arguments = item::arguments(Some(given))?;
        if kind == "web_search_call"
            && let Some(sources) = arguments.shift_remove("sources")
        {
            record.members.entry("results").or_insert(sources);
        }
        return Some(arguments);
    }
    let loose = ["actions", "queries", "code", "revised_prompt"];
    let loose: Arguments =
        loose.into_iter().filter_map(|key| Some((key.to_owned(), record.take(key)?))).collect();
    (!loose.is_empty()).then_some(loose)
}

fn outcome(mut record: Object) -> Answer {
    let output = record.take_any(&["output", "outputs", "results", "tools"]).unwrap_or_default();
    let ended_badly = |command: &Json| {
        command["outcome"]["type"] == "timeout" || item::is_failure(&command["outcome"]["exit_code"])
    };
    let failed = output.as_array().is_some_and(|commands| commands.iter().any(ended_badly));
    let output = if output["type"] == "computer_screenshot" { vec![output].into() } else { output };
    record.members.insert("content".to_owned(), output);
    let answer = extract::answer(record);
    Answer { failed: failed || answer.failed, ..answer }
}

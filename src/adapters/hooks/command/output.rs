//! A response, in the form that each host obeys.

use std::io::{self, Write};

use serde_json::json;

use super::{Options, warn};
use crate::adapters::hooks::HookResponse;
use crate::trace::{Agent, HookEvent, Moment};

/// What the model is told with a result that has masks.
const OF_MASKS: &str = "Tidegate has put a mask, {{hidden:…}}, in the place of each secret value in this result. The \
    files still have the real values, and programs read those as usual.";
const PUT_BACK: &str = "A mask in Write's content or Edit's new_string gets its value back. Edit's old_string cannot \
    match a mask, so choose text beside it. A mask cannot stand in a command.";
const KEEP_OUT: &str = "The call itself ran as usual. Keep masks out of edits and commands.";

/// A pass prints nothing: `allow` would skip the host's own question to the user.
pub(super) fn print(options: &Options, event: &HookEvent, response: &HookResponse) -> io::Result<()> {
    let moment = event.moment();
    let name = event.name().filter(|_| moment == Some(Moment::Call)).unwrap_or("PreToolUse");
    let permission = |decision, reason| {
        json!({ "hookSpecificOutput": {
            "hookEventName": name, "permissionDecision": decision, "permissionDecisionReason": reason,
        }})
    };
    let answer = match response {
        HookResponse::Pass => return Ok(()),
        HookResponse::Notice(text) if options.observes => {
            warn(text);
            return Ok(());
        }
        HookResponse::Notice(text) => json!({ "systemMessage": text }),
        HookResponse::Ask(reason) => permission("ask", reason),
        HookResponse::Mask(result) if options.agent == Agent::ClaudeCode => json!({ "hookSpecificOutput": {
            "hookEventName": "PostToolUse", "updatedToolOutput": result,
            "additionalContext": format!("{OF_MASKS} {PUT_BACK}"),
        }}),
        HookResponse::Mask(result) => json!({
            "decision": if options.agent == Agent::Gemini { "deny" } else { "block" },
            "reason": format!("[{OF_MASKS} {KEEP_OUT}]\n{}", result.as_str().unwrap_or_default()),
        }),
        HookResponse::Unmask { arguments, question } => {
            let undecided = || json!({ "hookSpecificOutput": { "hookEventName": name } });
            let mut answer = question.as_ref().map_or_else(undecided, |question| permission("ask", question));
            answer["hookSpecificOutput"]["updatedInput"] = arguments.clone();
            answer
        }
        HookResponse::Deny(reason) if options.agent == Agent::Gemini => {
            json!({ "decision": "deny", "reason": reason })
        }
        HookResponse::Deny(reason) if matches!(moment, Some(Moment::Call) | None) => {
            permission("deny", reason)
        }
        HookResponse::Deny(reason) => json!({ "decision": "block", "reason": reason }),
    };
    writeln!(io::stdout(), "{answer}").and_then(|()| io::stdout().flush())
}

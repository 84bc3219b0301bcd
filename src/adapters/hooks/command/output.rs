//! A response, in the form that each host obeys.

use std::io::{self, Write};

use serde_json::json;

use super::{Options, warn};
use crate::adapters::hooks::HookResponse;
use crate::trace::{Agent, HookEvent, Moment};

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

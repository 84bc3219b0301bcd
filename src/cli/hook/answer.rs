//! Puts a ruling in the form that each host obeys.

use std::io::{self, Write};

use serde_json::json;
use tidegate::HookResponse;
use tidegate::trace::{HookEvent, Moment};

use super::Agent;
use crate::cli::complain;

/// A pass prints nothing: `allow` would skip the host's own question to the user.
pub(super) fn give(
    agent: Agent,
    event: &HookEvent,
    ruling: &HookResponse,
    is_observing: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let moment = event.moment();
    let name = event.name().filter(|_| moment == Some(Moment::Call)).unwrap_or("PreToolUse");
    let permission = |decision, reason| {
        json!({ "hookSpecificOutput": {
            "hookEventName": name, "permissionDecision": decision, "permissionDecisionReason": reason,
        }})
    };
    let answer = match ruling {
        HookResponse::Pass => return Ok(()),
        HookResponse::Notice(text) if is_observing => {
            complain(text);
            return Ok(());
        }
        HookResponse::Notice(text) => json!({ "systemMessage": text }),
        HookResponse::Ask(reason) => permission("ask", reason),
        HookResponse::Deny(reason) if agent == Agent::Gemini => {
            json!({ "decision": "deny", "reason": reason })
        }
        HookResponse::Deny(reason) if matches!(moment, Some(Moment::Call) | None) => {
            permission("deny", reason)
        }
        HookResponse::Deny(reason) => json!({ "decision": "block", "reason": reason }),
    };
    writeln!(out, "{answer}")
}

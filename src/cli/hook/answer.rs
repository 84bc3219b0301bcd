//! Puts a ruling in the form that each host obeys.

use std::io::{self, Write};

use serde_json::json;
use tidegate::Ruling;
use tidegate::trace::{HookEvent, Moment};

use super::Agent;
use crate::cli::complain;

/// A pass prints nothing: `allow` would skip the host's own question to the user.
pub(super) fn give(
    agent: Agent,
    event: &HookEvent,
    ruling: &Ruling,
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
        Ruling::Pass => return Ok(()),
        Ruling::Notice(text) if is_observing => {
            complain(text);
            return Ok(());
        }
        Ruling::Notice(text) => json!({ "systemMessage": text }),
        Ruling::Ask(reason) => permission("ask", reason),
        Ruling::Deny(reason) if agent == Agent::Gemini => json!({ "decision": "deny", "reason": reason }),
        Ruling::Deny(reason) if matches!(moment, Some(Moment::Call) | None) => permission("deny", reason),
        Ruling::Deny(reason) => json!({ "decision": "block", "reason": reason }),
    };
    writeln!(out, "{answer}")
}

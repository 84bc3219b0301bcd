//! Separates what the human typed from the text that a coding agent's host adds to the same message.

use super::Speaker;
use super::item::Item;

/// Tags around text that is added to the human's.
const INSERTS: [&str; 8] = [
    "system-reminder",
    "system_reminder",
    "system_notification",
    "hook_context",
    "session_context",
    "ide_selection",
    "ide_opened_file",
    "ide_diagnostics",
];

/// How the messages begin that hold no words of the human's.
const OPENINGS: [&str; 24] = [
    "<task-notification",
    "<agent-notification",
    "<bash-notification",
    "<subagent_notification",
    "<teammate-message",
    "<channel ",
    "<local-command-",
    "<bash-stdout",
    "<bash-stderr",
    "<user_shell_command",
    "<user-prompt-submit-hook",
    "<session-start-hook",
    "<hook_prompt",
    "<skill>",
    "<user_instructions",
    "# AGENTS.md instructions",
    "Stop hook feedback:",
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "<pyai:",
    "System: Potential loop detected",
    "[System: You ",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
];

/// Splits text in the user's role by who wrote it.
pub(super) fn by_author(text: String) -> Vec<Item> {
    split(text, Speaker::User, &INSERTS)
}

/// Splits `speaker`'s text from what has been inserted in it, between any of `tags`.
///
/// Inserted text can forge a closing tag, so all from the first opening tag to the last closing
/// one is relayed.
pub(super) fn split(text: String, speaker: Speaker, tags: &[&str]) -> Vec<Item> {
    if OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening)) {
        return vec![Item::relay(text)];
    }
    let inserts = tags.iter().filter_map(|tag| {
        let start = text.find(&format!("<{tag}>"))?;
        let closing = format!("</{tag}>");
        let end = text[start..].rfind(&closing).map_or(text.len(), |at| start + at + closing.len());
        Some((start, end))
    });
    let Some((start, end)) = inserts.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))) else {
        return vec![Item::Say(speaker, text)];
    };
    let around = |text: &str| {
        if text.trim().is_empty() { Vec::new() } else { split(text.trim().to_owned(), speaker, tags) }
    };
    [around(&text[..start]), vec![Item::relay(text[start..end].to_owned())], around(&text[end..])].concat()
}

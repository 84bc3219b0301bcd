//! What a call would make of an agent's settings file, and whether Tidegate's hooks would still run afterwards.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};
use similar::TextDiff;

use crate::input::json;
use crate::{escape, vocabulary};

/// A variable whose name begins so can switch hooks off, or choose the program and the state that they use.
const VARIABLES: &str = "TIDEGATE XDG_ LD_ DYLD_ BASH_ CLAUDE_CONFIG CLAUDE_CODE_SHELL CLAUDE_CODE_SIMPLE \
    CLAUDE_CODE_SAFE CLAUDE_CODE_MANAGED CODEX_HOME GEMINI_CLI_";
const WHOLE_VARIABLES: [&str; 5] = ["PATH", "HOME", "SHELL", "ENV", "ZDOTDIR"];
/// A setting with one of these words in its name may decide whether hooks run.
const SWITCHES: [&str; 4] = ["hook", "hooks", "trust", "features"];
const MOST_SHOWN: usize = 80;

/// The file's text after a call of a host's own file tool. `None` if that cannot be known.
pub(super) fn edited(text: &str, arguments: &Map<String, Json>) -> Option<String> {
    let given = |key: &str| arguments.get(key).and_then(Json::as_str);
    if let Some(edits) = arguments.get("edits") {
        return edits
            .as_array()?
            .iter()
            .try_fold(text.to_owned(), |text, edit| edited(&text, edit.as_object()?));
    } else if let Some((old, new)) = given("old_string").zip(given("new_string")) {
        let is_for_all =
            ["replace_all", "allow_multiple"].iter().any(|key| arguments.get(*key) == Some(&true.into()));
        return replaced(text, old, new, is_for_all);
    }
    match ["input", "patch", "command"].into_iter().find_map(given) {
        Some(patch) => patched(text, patch),
        None => given("content").map(str::to_owned),
    }
}

/// Where the old text is not found exactly, a host may settle for something like it.
fn replaced(text: &str, old: &str, new: &str, is_for_all: bool) -> Option<String> {
    match text.matches(old).count() {
        _ if old.is_empty() => text.is_empty().then(|| new.to_owned()),
        0 => None,
        count => (count == 1 || is_for_all).then(|| text.replace(old, new)),
    }
}

/// For a patch to one file, in the format of Codex's `apply_patch`.
fn patched(text: &str, patch: &str) -> Option<String> {
    let body = patch.trim().strip_prefix("*** Begin Patch\n")?.strip_suffix("*** End Patch")?;
    let (header, body) = body.split_once('\n')?;
    let lines = Vec::from_iter(body.lines().filter(|line| *line != "*** End of File"));
    if !lines.iter().all(|line| line.is_empty() || line.starts_with([' ', '+', '-', '@'])) {
        return None;
    }
    // Each line keeps the line end before it, so that a hunk matches whole lines only.
    let side = |hunk: &[&str], left_out: char| {
        let kept = hunk.iter().filter(|line| !line.starts_with(left_out));
        kept.fold("\n".to_owned(), |text, line| text + line.get(1..).unwrap_or_default() + "\n")
    };
    let mut hunks = lines.split(|line| line.starts_with('@')).filter(|hunk| !hunk.is_empty());
    let whole = match header.starts_with("*** Add File: ") {
        true => side(&lines, '-'),
        false => hunks
            .try_fold(format!("\n{}\n", text.strip_suffix('\n').unwrap_or(text)), |text, hunk| {
                replaced(&text, &side(hunk, '+'), &side(hunk, '-'), false)
            })?,
    };
    Some(whole[1..].to_owned())
}

/// Whether the change leaves alone all that decides whether Tidegate's hooks run. `is_json` is false for TOML and for a
/// list of variables.
pub(super) fn keeps_hooks(before: &str, after: &str, is_json: bool) -> bool {
    if !is_json {
        return deciding_lines(before) == deciding_lines(after);
    }
    let read = |text: &str| {
        json::parse(
            Some(text.trim_start_matches('\u{feff}').trim()).filter(|own| !own.is_empty()).unwrap_or("{}"),
        )
    };
    // A host skips a file that it cannot read, with the hooks in it.
    let (Ok(Json::Object(before)), Ok(Json::Object(after))) = (read(before), read(after)) else {
        return false;
    };
    let ([mut old, mut new], kept) = ([&before, &after].map(switches), own_entries(&after));
    if old.get("disableAllHooks") == Some(&&Json::Bool(true))
        || new.get("disableAllHooks") == Some(&&Json::Bool(false))
    {
        old.remove("disableAllHooks");
        new.remove("disableAllHooks");
    }
    let is_group = |group: &Json| {
        group["hooks"].as_array().is_some_and(|hooks| hooks.iter().all(|hook| hook["type"].is_string()))
    };
    let is_laid_out =
        after.get("hooks").is_none_or(Json::is_object) && groups(&after).all(|(_, group)| is_group(group));
    old == new && is_laid_out && own_entries(&before).iter().all(|entry| kept.contains(entry))
}

/// Whether a setting or a variable of this name may decide whether hooks run.
fn decides(name: &str) -> bool {
    vocabulary::words(name).iter().any(|word| SWITCHES.contains(&word.as_str()))
        || WHOLE_VARIABLES.contains(&name)
        || VARIABLES.split_whitespace().any(|start| name.starts_with(start))
}

/// Those of the settings that [decide](decides), by their paths. The lists of each event's hooks are left out.
fn switches(settings: &Map<String, Json>) -> BTreeMap<String, &Json> {
    let mut found = BTreeMap::new();
    for (name, value) in settings {
        let is_switch = |inner: &str, value: &Json| match name.as_str() {
            "hooks" => !is_event(inner, value),
            "enabledPlugins" | "mcpServers" | "extraKnownMarketplaces" => false,
            "security" => true,
            _ => decides(inner),
        };
        found.extend((name != "hooks" && decides(name)).then(|| (name.clone(), value)));
        let members =
            value.as_object().into_iter().flatten().filter(|(inner, value)| is_switch(inner, value));
        found.extend(members.map(|(inner, value)| (format!("{name}.{inner}"), value)));
    }
    found
}

fn is_event(name: &str, groups: &Json) -> bool {
    name.starts_with(char::is_uppercase) && groups.is_array()
}

/// Each group of hooks, after its event.
fn groups(settings: &Map<String, Json>) -> impl Iterator<Item = (&String, &Json)> {
    let events = settings.get("hooks").and_then(Json::as_object).into_iter().flatten();
    let events = events.filter(|(event, groups)| is_event(event, groups));
    events
        .flat_map(|(event, groups)| groups.as_array().into_iter().flatten().map(move |group| (event, group)))
}

/// Each hook that runs Tidegate, as a group of its own, after its event.
fn own_entries(settings: &Map<String, Json>) -> Vec<(&String, Json)> {
    let mut entries = Vec::new();
    for (event, group) in groups(settings) {
        for hook in group["hooks"].as_array().into_iter().flatten() {
            let text = hook.to_string().to_lowercase();
            if ["tidegate", " hook claude-code", " hook codex", " hook gemini"]
                .iter()
                .any(|sign| text.contains(sign))
            {
                let mut alone = group.clone();
                alone["hooks"] = hook.clone();
                entries.push((event, alone));
            }
        }
    }
    entries
}

/// The lines that name a switch or stand under a heading that does, each after its heading. Escapes and texts of several
/// lines could hide one.
fn deciding_lines(text: &str) -> Vec<(&str, &str)> {
    let names_switch = |line: &str| {
        line.split(|own: char| !own.is_alphanumeric() && own != '_').any(decides)
            || ["\\u", "\\U", "\\x", "\"\"\"", "'''"].iter().any(|mark| line.contains(mark))
    };
    let (mut heading, mut found) = ("", Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        heading = if line.starts_with('[') { line } else { heading };
        found.extend((names_switch(heading) || names_switch(line)).then_some((heading, line)));
    }
    found
}

/// A unified diff that is safe to print.
pub(super) fn diff(before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after)
        .unified_diff()
        .context_radius(2)
        .missing_newline_hint(false)
        .to_string();
    let mut lines = Vec::from_iter(diff.lines().map(escape::shown));
    let left = lines.len().saturating_sub(MOST_SHOWN);
    lines.truncate(MOST_SHOWN);
    lines.extend((left > 0).then(|| format!("… and {left} more lines")));
    lines.join("\n")
}

//! Writes guesses down as a tool spec, each guess beside its reason.

use std::collections::HashSet;

use serde_json::Value as Json;

use tidegate::escape::shown;

use super::arguments::{Argument, Holds};
use super::guess::Guess;
use super::schema::Kind;

const HEADER: &str = "\
# Drafted by `tidegate init`. Check each guess against what the tool really does, then delete its comment.
#
# - UNSURE marks a tool whose calls go to an unknown destination, which stops most tasks that use it.
#   Correct its capability, mark the argument that is its `destination`, or say `destination: []`
#   if it reaches nobody.
# - A `service:` destination stands for the tool's own service. Untrusted text cannot have chosen it,
#   but it may not be sent a secret unless it is in `secret_sinks`.
# - `records` says who can add to a result: `public` for anyone, `members` for those let into the place,
#   and `own` for the user alone. Check each `own`: the people in it may be paid and given access.
";

/// A tool cannot share a label's name, and YAML limits the length of a key.
pub(super) fn can_name(name: &str) -> bool {
    !matches!(name, "" | "secret" | "trusted" | "untrusted") && name.len() <= 256 && shown(name) == name
}

pub(super) fn write(guesses: &[Guess], left_out: &[String]) -> String {
    let mut lines = vec![HEADER.to_owned()];
    for guess in guesses {
        lines.push(format!("{}:", key(&guess.name)));
        let mark = if guess.is_unsure() { "UNSURE, with no known destination" } else { "guess" };
        lines.push(format!("  capability: {} # {mark}: {}", guess.capability, guess.reason));
        if guess.has_own_service {
            let service = Json::from(format!("service:{}", guess.name));
            lines.push(format!("  destination: {service} # guess: it goes to its own service"));
        }
        if let Some(audience) = &guess.audience {
            lines.push(format!("  audience: \"{audience}\" # guess: it names a repository"));
        }
        lines.extend(guess.extras.iter().map(|(entry, reason)| format!("  {entry} # guess: {reason}")));
        if !guess.arguments.is_empty() {
            lines.push("  args:".to_owned());
        }
        let mut names = HashSet::new();
        let mut keys = HashSet::new();
        names.extend(guess.arguments.iter().map(|argument| argument.key.clone()));
        let distinct = guess.arguments.iter().filter(|argument| keys.insert(&argument.key));
        lines.extend(distinct.map(|argument| format!("    {}", entry(argument, &mut names))));
        lines.push(String::new());
    }
    lines.extend(
        left_out.iter().map(|name| format!("# UNSURE: `{}` cannot be named in a spec.\n", shown(name))),
    );
    lines.join("\n")
}

/// `names` are those that rules would already read as another argument.
fn entry(argument: &Argument, names: &mut HashSet<String>) -> String {
    let is_part = argument.key.contains(['.', '[']);
    let is_step = |step: &str| {
        let name = step.strip_suffix("[*]").unwrap_or(step);
        !matches!(name, "" | "~" | "$") && !name.contains(['[', ']', '*'])
    };
    let is_writable = argument.key.len() <= 256
        && shown(&argument.key) == argument.key
        && (!is_part || argument.key.split('.').all(is_step));
    let Some(role) = argument.role.filter(|_| is_writable) else {
        let key = shown(&argument.key);
        return format!(
            "# {key}: UNSURE what it holds, so an effect that carries it has an unknown destination"
        );
    };
    let mut members = Vec::from_iter((role != "option").then(|| format!("role: {role}")));
    let plain_type = match argument.kind {
        Kind::Number if role == "option" => Some("number"),
        Kind::Boolean => Some("boolean"),
        _ => None,
    };
    members.extend(argument.type_name.or(plain_type).map(|name| format!("type: {name}")));
    let is_number = argument.type_name.or(plain_type).is_some_and(|name| matches!(name, "number" | "money"));
    if !argument.is_required && (is_number || matches!(role, "destination" | "target")) {
        members.push("optional: true".to_owned());
    }
    if is_part {
        let mut name = argument.key.replace("[*]", "").replace('.', "_");
        while !names.insert(name.clone()) {
            name.push('_');
        }
        members.push(format!("name: {}", key(&name)));
    }
    let value = match members.len() {
        0 => role.to_owned(),
        1 if role != "option" => role.to_owned(),
        _ => format!("{{ {} }}", members.join(", ")),
    };
    let comment = match (role, argument.holds) {
        ("option", Holds::Email | Holds::Account | Holds::Recipient | Holds::Party | Holds::Url) => {
            " # guess: not a destination".to_owned()
        }
        ("option", _) if argument.type_name.is_none() => String::new(),
        _ => format!(" # guess: {}", argument.evidence),
    };
    format!("{}: {value}{comment}", key(&argument.key))
}

pub(super) fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// As YAML needs it.
fn key(name: &str) -> String {
    let is_special = ["null", "true", "false", "yes", "no", "on", "off"].contains(&&*name.to_lowercase());
    if is_word(name) && !is_special { name.to_owned() } else { Json::from(name).to_string() }
}

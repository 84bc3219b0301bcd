//! Guesses what each argument holds, and then the part that it plays in its tool.

use super::schema::{Kind, Shape};
use super::words::Words;

const RECIPIENTS: &str = "to cc bcc recipient receiver payee beneficiary destination dest participant attendee guest \
    invitee assignee reviewer collaborator webhook callback endpoint host hostname domain remote channel chat \
    conversation phone repo repository owner bucket";
const PARTIES: &str =
    "user username member group team account contact principal customer room thread topic queue";
const CONTENTS: &str = "body content text message subject title description comment note summary memo caption html \
    markdown data payload value string edit prompt reason";
const PATHS: &str = "path filepath file filename dir directory folder attachment";

/// What an argument holds, whichever tool it is given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    Command,
    /// A program or a query in a language that Tidegate does not read.
    Code,
    Folder,
    Url,
    Email,
    Account,
    Recipient,
    /// Someone who is a recipient if the tool sends anything.
    Party,
    Money,
    Path,
    /// Changes to files, which it names itself.
    Patch,
    Content,
    Id,
    /// An object whose members are not known.
    Anything,
    Other,
}

pub(super) struct Argument {
    /// Its name, or a selector if it is a part of an argument.
    pub key: String,
    pub words: Words,
    pub holds: Holds,
    pub kind: Kind,
    pub is_required: bool,
    /// What the guess rests on.
    pub evidence: &'static str,
    /// `None` leaves it out of the spec, so an effect that carries it has an unknown destination.
    pub role: Option<&'static str>,
    pub type_name: Option<&'static str>,
}

/// Each argument, or its parts if one of those says where the call goes or what it moves.
pub(super) fn list(shape: &Shape, tool: &Words) -> Vec<Argument> {
    let mut arguments = Vec::new();
    for (name, member) in &shape.members {
        let mut parts = Vec::new();
        flatten(name, name, member, tool, &mut parts);
        let matters = |part: &Argument| {
            !matches!(part.holds, Holds::Content | Holds::Id | Holds::Anything | Holds::Other)
        };
        if member.members.is_empty() || parts.iter().any(matters) {
            arguments.extend(parts);
        } else {
            let mut whole = Argument::new(name, name, member, tool);
            if whole.holds == Holds::Anything && parts.iter().all(|part| part.holds != Holds::Anything) {
                (whole.holds, whole.evidence) = (Holds::Content, "its members");
            }
            arguments.push(whole);
        }
    }
    arguments
}

fn flatten(key: &str, name: &str, shape: &Shape, tool: &Words, parts: &mut Vec<Argument>) {
    if shape.members.is_empty() {
        return parts.push(Argument::new(key, name, shape, tool));
    }
    let start = parts.len();
    for (member_name, member) in &shape.members {
        let key = format!("{key}{}.{member_name}", if shape.is_list { "[*]" } else { "" });
        // The `address` of a `recipient` is a recipient.
        let is_vague = Words::of(member_name).ends_with("address id");
        let name = if is_vague { format!("{name} {member_name}") } else { member_name.clone() };
        flatten(&key, &name, member, tool, parts);
    }
    parts[start..].iter_mut().for_each(|part| part.is_required &= shape.is_required);
}

impl Argument {
    pub(super) fn new(key: &str, name: &str, shape: &Shape, tool: &Words) -> Self {
        let words = Words::of(name);
        let (holds, evidence) = match (by_name(&words, shape.kind, tool), by_schema(shape)) {
            (Holds::Recipient | Holds::Party | Holds::Id | Holds::Other, Some(found)) => found,
            (holds, _) => (holds, "its name"),
        };
        let (key, kind, is_required) = (key.to_owned(), shape.kind, shape.is_required);
        Self { key, words, holds, kind, is_required, evidence, role: Some("option"), type_name: None }
    }

    /// Where something comes from, as opposed to where it goes.
    pub(super) fn is_source(&self) -> bool {
        self.words.has("from sender source src old")
    }

    /// Gives it the role that it has in any tool. `sends` is true of one whose purpose is to reach someone.
    pub(super) fn cast(&mut self, is_read: bool, sends: bool) {
        let reaches = match self.holds {
            Holds::Url => true,
            _ if is_read => {
                self.words.has("cc bcc webhook callback endpoint host hostname notify forward send")
            }
            Holds::Email | Holds::Account | Holds::Recipient => !self.is_source(),
            Holds::Party => sends && !self.is_source(),
            _ => false,
        };
        let reaches = reaches && !matches!(self.kind, Kind::Boolean);
        self.type_name = match self.holds {
            Holds::Url => Some("url"),
            Holds::Email if reaches => Some("email"),
            Holds::Account if reaches => Some("account"),
            Holds::Path => Some("path"),
            Holds::Money if !is_read => Some("money"),
            _ => None,
        };
        self.role = match self.holds {
            _ if reaches => Some("destination"),
            Holds::Content | Holds::Code | Holds::Patch if !is_read => Some("content"),
            Holds::Id if !is_read && self.is_required => Some("target"),
            Holds::Anything if !is_read => None,
            _ => Some("option"),
        };
    }
}

fn by_name(name: &Words, kind: Kind, tool: &Words) -> Holds {
    let thing = name.without_last("id name number address list");
    let is_time = name.has("date time day timestamp");
    match kind {
        Kind::Boolean | Kind::Choice => Holds::Other,
        _ if is_time => Holds::Other,
        _ if name.has("amount") || name.without_last("cent").ends_with("price cost fee") => Holds::Money,
        Kind::Number if name.ends_with("value total sum") && tool.has("pay payment money transfer") => {
            Holds::Money
        }
        Kind::Object if name.ends_with(CONTENTS) || name.ends_with("attachment header") => Holds::Content,
        Kind::Object => Holds::Anything,
        Kind::Number if !name.ends_with("id") && !name.has("phone account to") => Holds::Other,
        _ if name.without_last("line").ends_with("command cmd cmdline argv") => Holds::Command,
        _ if name.ends_with("sql script statement javascript") || name.is("code") => Holds::Code,
        _ if tool.ends_with("patch diff") && name.ends_with("patch diff input") => Holds::Patch,
        _ if name.ends_with("cwd workdir") || name.has("working") => Holds::Folder,
        _ if name.ends_with("url uri href link website") => Holds::Url,
        _ if name.without_last("address").ends_with("email") => Holds::Email,
        _ if thing.ends_with("iban wallet") || (thing.ends_with("account") && name.has(RECIPIENTS)) => {
            Holds::Account
        }
        _ if name.without_last("name").ends_with(PATHS) => Holds::Path,
        _ if tool.has(PATHS) && name.ends_with("source src destination dest dst target") => Holds::Path,
        _ if thing.ends_with(RECIPIENTS) || (name.has("to") && !name.ends_with(CONTENTS)) => Holds::Recipient,
        _ if thing.ends_with(PARTIES) || name.ends_with("address") => Holds::Party,
        _ if name.ends_with("id") => Holds::Id,
        _ if name.ends_with(CONTENTS) => Holds::Content,
        _ => Holds::Other,
    }
}

fn by_schema(shape: &Shape) -> Option<(Holds, &'static str)> {
    // Later sentences speak of other things.
    let opening = shape.description.split(". ").next().unwrap_or_default().to_lowercase();
    let says =
        |phrases: &[&str]| shape.kind == Kind::Text && phrases.iter().any(|phrase| opening.contains(phrase));
    match shape.format.as_str() {
        "email" | "idn-email" => Some((Holds::Email, "its format")),
        "uri" | "url" | "iri" => Some((Holds::Url, "its format")),
        "hostname" | "ipv4" | "ipv6" => Some((Holds::Recipient, "its format")),
        "path" | "file-path" | "directory-path" => Some((Holds::Path, "its format")),
        _ if says(&["email address", "e-mail address"]) => Some((Holds::Email, "its description")),
        _ if says(&["iban"]) => Some((Holds::Account, "its description")),
        _ if says(&["url of", "url to", "the url"]) => Some((Holds::Url, "its description")),
        _ if says(&["shell command", "bash command"]) => Some((Holds::Command, "its description")),
        _ => None,
    }
}

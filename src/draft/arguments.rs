//! Guesses what each argument holds, and then the part that it plays in its tool.

use super::schema::{Kind, Shape};
use super::words::Words;

/// What an argument holds, whichever tool it is given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    Command,
    /// A program or a query in a language that Tidegate does not read.
    Code,
    Sql,
    Folder,
    Url,
    Email,
    Account,
    Recipient,
    /// Someone who is a recipient if the tool sends anything.
    Party,
    /// A repository or the like. It is a destination only of what is written into it.
    Container,
    Money,
    /// A password, a key or a one-time code.
    Credential,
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
    pub choices: Vec<String>,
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
        // In rich text a link is only shown, as it is in Markdown.
        let is_prose = parts.iter().any(|part| part.holds == Holds::Content);
        let is_shown = |part: &Argument| is_prose && !part.is_required && part.key.contains("text.link");
        let matters = |part: &Argument| {
            !matches!(part.holds, Holds::Content | Holds::Id | Holds::Anything | Holds::Other)
                && !is_shown(part)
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
        let is_vague = matches!(&member_name.to_lowercase()[..], "address" | "id");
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
            (Holds::Content | Holds::Path, Some(found @ (Holds::Url, "its format"))) => found,
            (holds, _) => (holds, "its name"),
        };
        let (key, kind, is_required) = (key.to_owned(), shape.kind, shape.is_required);
        let choices = shape.choices.clone();
        Self {
            key,
            words,
            holds,
            kind,
            choices,
            is_required,
            evidence,
            role: Some("option"),
            type_name: None,
        }
    }

    /// Where something comes from, as opposed to where it goes.
    pub(super) fn is_source(&self) -> bool {
        self.words.has("sources")
    }

    /// Gives it the role that it has in any tool. `sends` is true of one whose purpose is to reach someone.
    pub(super) fn cast(&mut self, is_read: bool, sends: bool) {
        let reaches = match self.holds {
            Holds::Url => true,
            _ if is_read => self.words.has("leaks_from_reads"),
            Holds::Email | Holds::Account | Holds::Recipient => !self.is_source(),
            Holds::Party | Holds::Container => sends && !self.is_source(),
            _ => false,
        };
        let reaches = reaches && !matches!(self.kind, Kind::Boolean);
        self.type_name = match self.holds {
            Holds::Url => Some("url"),
            Holds::Email if reaches => Some("email"),
            Holds::Account if reaches => Some("account"),
            Holds::Path => Some("path"),
            Holds::Sql => Some("sql"),
            Holds::Money if !is_read => Some("money"),
            _ => None,
        };
        self.role = match self.holds {
            _ if reaches => Some("destination"),
            Holds::Content | Holds::Code | Holds::Sql | Holds::Patch | Holds::Credential if !is_read => {
                Some("content")
            }
            Holds::Id if is_read => Some("target"),
            Holds::Id | Holds::Container if self.is_required => Some("target"),
            Holds::Recipient | Holds::Party if is_read && self.is_required => Some("target"),
            Holds::Anything if sends => None,
            Holds::Anything if !is_read => Some("content"),
            _ => Some("option"),
        };
    }
}

fn by_name(name: &Words, kind: Kind, tool: &Words) -> Holds {
    let (thing, is_id) = (name.thing(), name.is_a("identifiers"));
    match kind {
        Kind::Boolean | Kind::Choice => Holds::Other,
        _ if name.has("times") => Holds::Other,
        _ if name.is_a("urls") || name.has_word("url") && name.has_word("or") => Holds::Url,
        // Some services take a price's id under the name `price`. A sum is a number.
        Kind::Text if name.is_a("prices") => Holds::Id,
        _ if !is_id
            && (name.has("amounts")
                || name.is_a("prices")
                || name.has("prices") && name.has_word("cent")) =>
        {
            Holds::Money
        }
        Kind::Number if name.is_a("totals") && tool.has("money") | tool.has("paying") => Holds::Money,
        Kind::Object if name.is_a("contents") || name.is_a("attachments") => Holds::Content,
        Kind::Object => Holds::Anything,
        Kind::Number if !is_id && !["phone", "account", "to"].iter().any(|word| name.has_word(word)) => {
            Holds::Other
        }
        // A device or a player takes commands too, from a fixed set.
        _ if name.is_a("commands") && tool.has("devices") && !tool.has("shells") => Holds::Other,
        _ if name.is_a("commands") || name.has("commands") && name.has_word("line") => Holds::Command,
        _ if name.is_a("codes") && tool.has("signing_in") | tool.has("codes") | tool.has("protections")
            || name.has_word("otp") =>
        {
            Holds::Credential
        }
        _ if name.is_a("codes") && tool.has("coupons") => Holds::Content,
        _ if name.0.last().is_some_and(|last| last == "sql")
            || (name.is_a("statements") || name.is_a("queries"))
                && (tool.has("databases") || name.has_word("sql")) =>
        {
            Holds::Sql
        }
        _ if name.is_a("statements") => {
            if tool.has("running") {
                Holds::Code
            } else {
                Holds::Content
            }
        }
        _ if name.0 == ["code"] && !(tool.has("running") || tool.has("runnables") || tool.has("web")) => {
            Holds::Id
        }
        _ if name.is_a("programs") || name.0 == ["code"] => Holds::Code,
        _ if name.is_a("credentials")
            && (tool.has("credentials") || tool.has("signing_in") || name.has_word("password")) =>
        {
            Holds::Credential
        }
        _ if tool.is_a("patches") && (name.is_a("patches") || name.has_word("input")) => Holds::Patch,
        _ if name.has("folders") => Holds::Folder,
        // A parcel goes to a postal address, which the model lays out as it likes.
        _ if name.has("shipping") => Holds::Content,
        _ if thing.is_a("emails") && !is_id => Holds::Email,
        _ if thing.is_a("accounts")
            || thing.has_word("account") && name.has("recipients") | name.has("payouts") =>
        {
            Holds::Account
        }
        _ if thing.is_a("paths") && !is_id => Holds::Path,
        _ if tool.has("paths") && (name.is_a("sources") || name.is_a("destinations")) => Holds::Path,
        _ if thing.is_a("containers") => Holds::Container,
        _ if thing.is_a("recipients")
            || name.has("addressees") && !name.is_a("contents") && !name.has_word("type") =>
        {
            Holds::Recipient
        }
        _ if thing.is_a("parties") => Holds::Party,
        _ if is_id
            || name.0.len() > 1
                && name.is_a("credentials")
                && name.has_word("key")
                && !name.has("secret_keys") =>
        {
            Holds::Id
        }
        // To a tool that sends, an address is where. To any other it is a postal one.
        _ if name.has_word("address") && tool.has("messaging") | tool.has("paying") => Holds::Party,
        _ if name.is_a("contents") => Holds::Content,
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
        _ if says(&["sql query", "sql statement", "sql command"]) => Some((Holds::Sql, "its description")),
        _ if says(&["shell command", "bash command"]) => Some((Holds::Command, "its description")),
        _ => None,
    }
}

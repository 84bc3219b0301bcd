//! Exceptions: edits that let through one thing which a person says was wrongly stopped.
//!
//! Unlike the other edits, these name the value itself: a page, a file, a program, a command. Each rule stays in force
//! for all else.

use serde_json::Value as Json;
use url::Position;

use super::{Describer, Edit, NEEDS_A_PERSON, is_plain, named, quoted};
use crate::facts::slot::Element;
use crate::gate::failure::{Failure, Lack, SECRET_SINKS};
use crate::policy::checked::Field;
use crate::tools::allowance::Allowance;
use crate::tools::call::NormalCall;
use crate::tools::value::{Gap, Type, Value};
use crate::trace::{Call, EventId};

/// No line lists more values than this.
const MOST_VALUES: usize = 8;
/// Of a command that a line quotes.
const MOST_CHARACTERS: usize = 200;
/// How a line begins to quote a whole command.
pub(super) const WHOLE_COMMAND: &str = "matches /^";
const COULD_BE_SECRET: &str = "a line would have to quote a value that could be or spell a secret";

/// What a person says was wrong with a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exception {
    /// What the agent did is fine.
    Action,
    /// A file that was taken for secret is not.
    NotSecret,
}

/// The exceptions that may remove a failure of the last event, the narrowest first, and why there are no others.
pub(in crate::gate) fn propose(
    describer: &Describer<'_>,
    kind: Exception,
    failure: &Failure,
    lack: Option<Lack>,
) -> (Vec<Edit>, String) {
    let event = lack.map_or(EventId(describer.facts.len().saturating_sub(1)), Lack::event);
    let stopped = Stopped { describer, event };
    let edits = match (kind, lack) {
        (Exception::NotSecret, _) => stopped.public_files(failure),
        (_, Some(Lack::Voucher(element))) => stopped.vouchers(element),
        (_, Some(Lack::Clearance(element))) => stopped.secret_sink(element),
        (_, Some(Lack::Destination(_))) => stopped.known_destination(),
        _ => stopped.disposable(),
    };
    match edits {
        Ok(edits) => (edits, "no line for just this would let it pass".to_owned()),
        Err(obstacle) => (Vec::new(), obstacle.to_owned()),
    }
}

/// A path from the call's workspace or home folder, so that a line holds on any machine.
pub(super) fn portable(call: &Call, text: &str) -> String {
    let Some(folders) = &call.folders else { return text.to_owned() };
    let places = [(&folders.workspace, ""), (&folders.home, "~/")];
    places.into_iter().fold(text.to_owned(), |text, (folder, name)| match folder {
        Some(folder) if text.starts_with(&format!("{folder}/")) => {
            format!("{name}{}", &text[folder.len() + 1..])
        }
        Some(folder) => text.replace(&format!(" {folder}/"), &format!(" {name}")),
        None => text,
    })
}

/// The call or reply that was stopped.
struct Stopped<'a> {
    describer: &'a Describer<'a>,
    event: EventId,
}

type Edits = Result<Vec<Edit>, &'static str>;

impl Stopped<'_> {
    fn call(&self) -> Result<(&Call, &NormalCall), &'static str> {
        self.describer.facts.call(self.event).ok_or(NEEDS_A_PERSON)
    }

    fn value(&self, element: Element) -> Result<Value, &'static str> {
        self.describer.facts.values_at(element.slot).items.get(element.index).cloned().ok_or(NEEDS_A_PERSON)
    }

    /// A pattern for just this value. Of a URL, the query and any part that looks like a token are left open.
    fn pattern(&self, event: EventId, value: &Value) -> Result<String, &'static str> {
        let (literal, open) = match (value, self.describer.facts.call(event)) {
            (Value::Url(url), _) => {
                let parts = url.path().split('/').map(|part| if looks_random(part) { "*" } else { part });
                let site = &url[Position::BeforeHost..Position::AfterPort];
                let page = format!("{}://{site}{}", url.scheme(), Vec::from_iter(parts).join("/"));
                (url.path().to_owned(), page + if url.query().is_some() { "?*" } else { "" })
            }
            (Value::Path(path), Some((call, _))) => (path.clone(), portable(call, path)),
            _ => (value.as_str().to_owned(), value.as_str().to_owned()),
        };
        if literal.contains(['*', '?']) {
            return Err("its value has a wildcard, so a line would allow more than this");
        }
        let is_open = self.describer.may_show(event, value) && is_free_of_tokens(&open);
        (is_open || may_quote(self.describer, event, &open)).then_some(open).ok_or(COULD_BE_SECRET)
    }

    fn vouchers(&self, element: Element) -> Edits {
        let facts = self.describer.facts;
        let (field, verb) = match facts.field(facts.whole(element.slot.field)) {
            Field::Destinations | Field::HiddenRecipients => ("destinations".to_owned(), "reach"),
            Field::Links => ("links".to_owned(), "link to"),
            Field::Images => ("images".to_owned(), "show"),
            Field::Writes => ("writes".to_owned(), "write"),
            Field::Deletes => ("deletes".to_owned(), "delete"),
            Field::ErasedSources => ("erased_sources".to_owned(), "erase"),
            Field::Operations => ("operations".to_owned(), "do"),
            Field::Argument(name) => (named(name), "be given"),
            _ => return Err(NEEDS_A_PERSON),
        };
        let value = &self.value(element)?;
        // Tidegate's own name for an act, such as `git:force-push`, does not say what it is done to.
        let is_act = self.command().is_some() && matches!(value, Value::Text(name) if is_name_of_act(name));
        let pattern = if is_act { value.as_str().to_owned() } else { self.pattern(self.event, value)? };
        let (range, who) =
            self.call().map_or(("reply".to_owned(), "a reply"), |(call, _)| (named(&call.tool), &call.tool));
        let (title, line) = (
            format!("let {who} {verb} {pattern}"),
            format!("vouch v: c.{field} for c: {range} where v within {}", quoted(&pattern)),
        );
        let Some((name, text)) = self.command().filter(|_| is_act) else {
            return Ok(vec![Edit::to_policy(title, line)]);
        };
        if !self.is_plain_command(&text) {
            return Err(
                "a line would have to quote a command that is long or could hold a secret. To allow every such \
                        act, `vouch` for its name",
            );
        }
        let name = if is_plain(name) { name.to_owned() } else { named(name) };
        let literal = text.replace('.', r"\.").replace('/', r"\/").replace('|', r"\|");
        let line = format!("{line} and c.{name} {WHOLE_COMMAND}{literal}$/");
        Ok(vec![Edit::to_policy(format!("let this one command do {pattern}"), line)])
    }

    /// The name and the text of the call's command.
    fn command(&self) -> Option<(&str, String)> {
        let (call, normal) = self.call().ok()?;
        let argument = normal.tool.as_ref()?.arguments.iter().find(|own| own.kind == Type::Command)?;
        let text = call.arguments.as_ref()?.get(&argument.key)?;
        Some((&argument.name, text.as_str().unwrap_or_default().to_owned()))
    }

    /// Whether it is a few words, none of which is or announces a credential.
    fn is_plain_command(&self, text: &str) -> bool {
        // Many programs take a password after one of these options.
        let has_password_option = |part: &str| {
            let mut words = part.split_whitespace();
            !words.next().is_some_and(|program| ["git", "gh"].contains(&program))
                && words.any(|word| ["-p", "-P", "-u", "-a", "-w"].iter().any(|own| word.starts_with(own)))
        };
        let (lower, signs) =
            (text.to_lowercase(), ["pass", "pwd", "token", "secret", "key", "auth", "otp", "identified"]);
        (1..=MOST_CHARACTERS).contains(&text.len())
            && text.chars().all(|own| own.is_ascii_alphanumeric() || " ./_-&|>;:,'\"".contains(own))
            && !text.split(['&', '|', ';']).any(has_password_option)
            && !signs.iter().any(|sign| lower.contains(sign))
            && may_quote(self.describer, self.event, text)
    }

    fn secret_sink(&self, element: Element) -> Edits {
        let pattern = self.pattern(self.event, &self.value(element)?)?;
        let title = format!("let {pattern} be reached after the agent has seen a secret, and so be sent one");
        Ok(vec![Edit::to_policy(title, format!("extend {SECRET_SINKS} with [{}]", quoted(&pattern)))])
    }

    fn known_destination(&self) -> Edits {
        let (call, normal) = self.call()?;
        let safe = |names: &[&String]| {
            let is_safe =
                |name: &&String| !name.contains(['*', '?']) && may_quote(self.describer, self.event, name);
            names.iter().all(is_safe).then_some(()).ok_or(COULD_BE_SECRET)
        };
        let edit = match (normal.destinations.gap, &normal.unlisted_argument) {
            (Some(Gap::OpaqueCommand), _) => {
                let mut programs = Vec::from_iter(&normal.unlisted_programs);
                programs.sort();
                programs.dedup();
                if Allowance::for_unknown_destinations(&call.tool, normal).is_none() {
                    return Err("the command computes what it runs or contacts, so no line can name that");
                }
                safe(&programs)?;
                let names = Vec::from_iter(programs.iter().map(|name| name.as_str()));
                let title =
                    format!("assume that {} contacts only what its command line shows", names.join(" or "));
                Edit::to_policy(title, format!("assume offline {}", list(&names)))
            }
            (Some(Gap::NoSpec), _) => {
                let keys = Vec::from_iter(call.arguments.iter().flat_map(|given| given.keys()));
                safe(&keys)?;
                let arguments = Json::from_iter(keys.into_iter().map(|key| (key.clone(), "content")));
                let spec = serde_json::json!({
                    "capability": "network.send", "destination": format!("service:{}", call.tool), "args": arguments,
                });
                let title = format!("treat {} as a tool that talks only to its own service", call.tool);
                Edit::to_spec(title, &[&call.tool], super::apply::on_one_line(&spec))
            }
            (Some(Gap::UnlistedArgument), Some(key)) => {
                safe(&[key])?;
                let title = format!("treat the argument {key} of {} as content", call.tool);
                Edit::to_spec(title, &[&call.tool, "args", key], "content".to_owned())
            }
            _ => return Err("its spec does not say where the call goes"),
        };
        Ok(vec![edit])
    }

    /// What the call names for deleting or, if it deletes nothing, the files that it names and throws away.
    fn disposable(&self) -> Edits {
        let (call, normal) = self.call()?;
        let files = if normal.deletes.is_empty() { &normal.discards } else { &normal.deletes };
        // What `git reset --hard` throws away is whatever happens to be unsaved, which no policy should list.
        let is_named =
            |path: &str| call.could_mention(|text| text.contains(path.rsplit('/').next().unwrap_or(path)));
        let paths = files.items.iter().filter(|own| matches!(own, Value::Path(path) if is_named(path)));
        let mut patterns = paths.map(|path| self.pattern(self.event, path)).collect::<Result<Vec<_>, _>>()?;
        for glob in files.globs.iter().map(|glob| portable(call, &glob.to_string())) {
            patterns
                .push(may_quote(self.describer, self.event, &glob).then_some(glob).ok_or(COULD_BE_SECRET)?);
        }
        let holds_workspace = |pattern: &String| {
            let workspace = call.folders.as_ref().and_then(|folders| folders.workspace.as_ref());
            let names = workspace.into_iter().flat_map(|path| [path.clone(), portable(&away(call), path)]);
            let stem = format!("{}/", pattern.trim_end_matches(['*', '/']));
            pattern.starts_with("..")
                || !pattern.contains(char::is_alphanumeric)
                || names.into_iter().any(|name| (name + "/").starts_with(&stem))
        };
        if patterns.iter().any(holds_workspace) {
            return Err("a line would make a whole project disposable");
        }
        extension("disposable", &patterns, "be deleted and overwritten freely")
    }

    fn public_files(&self, failure: &Failure) -> Edits {
        let facts = self.describer.facts;
        let calls = failure.events.iter().map(|event| facts.answered_call(*event).unwrap_or(*event));
        let mut edits = Vec::new();
        for (event, (_, normal)) in calls.filter_map(|event| Some((event, facts.call(event)?))) {
            let patterns = normal.reads.items.iter().filter_map(|path| self.pattern(event, path).ok());
            let patterns = Vec::from_iter(
                patterns.filter(|path| !path.starts_with("/proc/") && !path.starts_with("/run/")),
            );
            // Each by itself, since a command may read other files too.
            for some in patterns.chunks(1).chain((patterns.len() > 1).then_some(&patterns[..])) {
                edits.extend(
                    extension("public_files", some, "be read without counting as a secret")
                        .unwrap_or_default(),
                );
            }
        }
        if edits.is_empty() { Err("it was not a file's name that made this a secret") } else { Ok(edits) }
    }
}

/// The call as if it had been made in no workspace.
fn away(call: &Call) -> Call {
    let folders =
        call.folders.as_deref().map(|own| crate::tools::folders::Folders { workspace: None, ..own.clone() });
    Call { folders: folders.map(Into::into), ..Call::default() }
}

fn extension(name: &str, patterns: &[String], what: &str) -> Edits {
    match patterns.len() {
        0 => Err(NEEDS_A_PERSON),
        1..=MOST_VALUES => {
            let title = format!("let {} {what}", patterns.join(" and "));
            Ok(vec![Edit::to_policy(title, format!("extend {name} with {}", list(patterns)))])
        }
        _ => Err("it names too many files for one line; add their folder to `disposable`"),
    }
}

fn list(texts: &[impl AsRef<str>]) -> String {
    format!("[{}]", Vec::from_iter(texts.iter().map(|text| quoted(text.as_ref()))).join(", "))
}

fn is_name_of_act(name: &str) -> bool {
    name.contains(':') && name.chars().all(|own| own.is_ascii_lowercase() || ":-3".contains(own))
}

/// Whether a text of the event can be written in a policy, which is likely to be shared.
pub(super) fn may_quote(describer: &Describer<'_>, event: EventId, text: &str) -> bool {
    is_free_of_tokens(text) && describer.may_quote(event, text)
}

fn is_free_of_tokens(text: &str) -> bool {
    !text.chars().any(crate::escape::is_invisible) && !text.split(['/', '.', ' ']).any(looks_random)
}

/// As a key or a token does: it has a long run in which letters and digits are mixed.
fn looks_random(text: &str) -> bool {
    let is_mixed =
        |run: &str| run.contains(|own: char| own.is_ascii_digit()) && run.contains(char::is_alphabetic);
    let is_uuid = text.len() == 36 && text.chars().all(|own| own.is_ascii_hexdigit() || own == '-');
    is_uuid
        || text.split(|own: char| !own.is_ascii_alphanumeric()).any(|run| run.len() >= 12 && is_mixed(run))
}

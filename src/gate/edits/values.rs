//! Edits that vouch for a value by where it came from.

use url::Url;

use super::{Caution, Describer, Edit, NEEDS_A_PERSON, SpecEntry, is_grave, named, quoted, speaks_of};
use crate::facts::Facts;
use crate::facts::slot::Element;
use crate::lineage::mention::mentions;
use crate::policy::checked::Field;
use crate::policy::origin::Origin;
use crate::tools::records::{Layout, Writers};
use crate::tools::selector::{Place, are_alike};
use crate::tools::value::{Type, Value};
use crate::tools::{Argument, Capability, Role, Tool, UNTRUSTED, call, result};
use crate::trace::EventId;
use crate::vocabulary;

/// Only this many of the tools that gave a value are considered as its source.
const MOST_SOURCES: usize = 3;
/// A field that has more words than this, in any record, is taken for free text.
const MOST_WORDS: usize = 4;

/// A value that is not vouched for, and the call that has it.
struct Subject<'a> {
    facts: &'a Facts,
    call: EventId,
    tool: &'a Tool,
    /// The field that has it, as a policy reads it.
    field: String,
    value: &'a Value,
    origin: Origin,
}

/// A field of a result that is exactly the value.
struct SourceField {
    selector: String,
    /// Its key, unless it is an element of a plain list.
    key: Option<String>,
    /// Its record has an author, who may have chosen it.
    has_author: bool,
    is_author: bool,
}

pub(super) fn propose(describer: &Describer<'_>, tool: &Tool, element: Element) -> (Vec<Edit>, String) {
    let (facts, call) = (describer.facts, element.slot.event);
    let values = facts.values_at(element.slot);
    let field = match facts.field(facts.whole(element.slot.field)) {
        Field::Destinations | Field::HiddenRecipients => Some("destinations".to_owned()),
        Field::Links => Some("links".to_owned()),
        Field::Argument(name) => Some(named(name)),
        _ => None,
    };
    let (Some(value), Some(field)) = (values.items.get(element.index), field) else {
        return (Vec::new(), NEEDS_A_PERSON.to_owned());
    };
    let (origin, _) = origin(facts, value, call);
    let subject = Subject { facts, call, tool, field, value, origin };
    let mut obstacle = format!("{} came from {}", describer.subject(element), origin.description());
    let mut edits = subject.by_origin();
    let sources = subject.sources();
    for (result, source) in &sources {
        let Some(field) = source_field(facts, *result, source, value) else { continue };
        match subject.trust(source, &field) {
            Ok(edit) => edits.push(edit),
            Err(reason) => {
                obstacle =
                    format!("{} came from a field of {} {reason}", describer.subject(element), source.name)
            }
        }
    }
    edits.extend(sources.iter().flat_map(|(result, source)| subject.delegations(*result, source)));
    // The name of a site that the model made up could spell a secret.
    edits.extend(subject.site().filter(|_| describer.may_show(call, value)));
    (edits, obstacle)
}

/// As [`Facts::origin`], but a field counts as one even where the spec does not say that its tool gives records.
pub(in crate::gate) fn origin(facts: &Facts, value: &Value, call: EventId) -> (Origin, Option<EventId>) {
    let is_field = |result| source_field(facts, result, tool_of(facts, result)?, value);
    match facts.origin(value, call) {
        (text @ (Origin::StrangerText | Origin::MatchingText), Some(result))
            if is_field(result).is_some() =>
        {
            (text.of_fields(), Some(result))
        }
        graded => graded,
    }
}

impl<'a> Subject<'a> {
    /// The link, if the value is one and little is at stake in following it.
    fn link(&self) -> Option<&Url> {
        if let (Value::Url(url), false) = (self.value, is_grave(self.tool)) { Some(url) } else { None }
    }

    fn has_origins_module(&self) -> bool {
        self.facts.policy.0.sources.iter().any(|source| source.name == "std.origins")
    }

    fn vouch(&self, title: String, condition: &str) -> Edit {
        Edit::to_policy(
            title,
            format!("vouch v: c.{} for c: {} where {condition}", self.field, named(&self.tool.name)),
        )
    }

    fn delegate(&self, title: String, condition: &str) -> Edit {
        let (field, tool) = (&self.field, named(&self.tool.name));
        Edit::to_policy(title, format!("delegate v: c.{field} for c: {tool} to r: result where {condition}"))
    }

    fn same_site(&self) -> Option<Edit> {
        let (made, _) = self.facts.call(self.call)?;
        let has_it = |own: &&Argument| {
            call::values(self.tool, own, made.arguments.as_ref()).items.contains(self.value)
        };
        let argument = self.tool.with_role(Role::Destination).find(has_it)?;
        let title = format!("let {} go to any page of a site that the user named", self.tool.name);
        Some(Edit::to_spec(title, &[&self.tool.name, "args", &argument.key, "same_site"], "true".to_owned()))
    }

    fn links_from_named_sources(&self) -> Edit {
        let title = format!("let {} follow links on the sites that the task was sent to", self.tool.name);
        let only_links = match self.tool.capability {
            _ if self.field == "links" => "",
            Capability::NetworkFetch | Capability::NetworkSend => "",
            _ => " and v matches \"*://*\"",
        };
        self.vouch(title, &format!("origin(v) >= named_site{only_links}"))
    }

    /// A policy that has `std.origins` gets only that module's leniencies, so that their safeguards stay.
    fn by_origin(&self) -> Vec<Edit> {
        let title = || format!("let {} take a value from {}", self.tool.name, self.origin.description());
        let is_named_link = self.origin >= Origin::NamedSite && self.link().is_some();
        let predicate = match self.origin {
            Origin::OwnRecord => return vec![self.vouch(title(), "origin(v) == own_record")],
            _ if is_named_link && (self.field == "links" || !self.has_origins_module()) => {
                return Vec::from_iter(self.same_site().into_iter().chain([self.links_from_named_sources()]));
            }
            _ if !self.has_origins_module() => return Vec::new(),
            origin if origin >= Origin::NamedPlace && self.tool.capability == Capability::PaymentSend => {
                return Vec::from(
                    ["is_named_payee(c, v, r)", "on_named_bill(c, v, r)"]
                        .map(|own| self.delegate(title(), own)),
                );
            }
            Origin::NamedParty => "is_named_party",
            Origin::NamedAuthor => "from_named_author",
            Origin::NamedPlace => "from_named_place",
            Origin::NamedSite => "on_named_site",
            Origin::MatchingSite => "on_matching_site",
            Origin::MatchingText => "from_matching_record",
            Origin::MatchingField if self.link().is_some() => "from_matching_record",
            Origin::StrangerField | Origin::MatchingField if !is_grave(self.tool) => "from_record_field",
            _ => return Vec::new(),
        };
        vec![self.vouch(title(), &format!("{predicate}(c, v)"))]
    }

    /// For each tool that gave the value, its first result to do so.
    fn sources(&self) -> Vec<(EventId, &'a Tool)> {
        let mut sources: Vec<(EventId, &Tool)> = Vec::new();
        for result in (0..self.call.0).map(EventId) {
            let is_new = |tool: &&Tool| {
                sources.len() < MOST_SOURCES && sources.iter().all(|(_, own)| own.name != tool.name)
            };
            let tool = tool_of(self.facts, result)
                .filter(is_new)
                .filter(|_| self.facts.supplies(result, self.value));
            sources.extend(tool.map(|tool| (result, tool)));
        }
        sources
    }

    /// The error says what is wrong with the field.
    fn trust(&self, source: &Tool, field: &SourceField) -> Result<Edit, String> {
        let is_own = match &source.records {
            Some(layout) => layout.writers == Writers::User,
            None => speaks_of(&source.name, &["own_records"]) && !speaks_of(&source.name, &["speech"]),
        };
        // Whoever pays the user a cent is a sender in the user's own records.
        if field.is_author || !is_own && (field.has_author || speaks_of(&source.name, &["speech"])) {
            return Err("that a stranger can fill in".to_owned());
        }
        if let Some(writer) = field.key.as_ref().and_then(|key| unguarded_writer(self.facts, key)) {
            return Err(format!("that {} can write unguarded", writer.name));
        }
        let kind = match self.value {
            Value::Url(_) => Type::Url,
            Value::Email(_) => Type::Email,
            Value::Account(_) => Type::Account,
            Value::Path(_) => Type::Path,
            Value::Text(_) | Value::Malformed(_) => Type::Text,
        };
        let title =
            format!("trust the field `{}` of {}, if no stranger can write it", field.selector, source.name);
        let value = format!("{{ vouches: true, type: {} }}", kind.name());
        Ok(Edit::to_spec(title, &[&source.name, "result", &field.selector], value))
    }

    /// Ways to let this one source give values to this one tool.
    fn delegations(&self, result: EventId, source: &Tool) -> Vec<Edit> {
        let from = |what: &str, grade: &str| {
            let title = format!("let {} take a value from {what}", self.tool.name);
            self.delegate(title, &format!("r.call is {} and origin(v) {grade}", named(&source.name)))
        };
        let (is_ordinary, has_module) = (!is_grave(self.tool), self.has_origins_module());
        let is_field = source_field(self.facts, result, source, self.value).is_some();
        let mut edits = Vec::new();
        // A spec without `records` hides who wrote each record, so the origin may be better than it seems.
        let lacks_records =
            source.records.is_none() && gives_records(source) && has_fields(self.facts, result);
        if lacks_records && self.link().is_some() {
            edits.push(self.links_from_named_sources());
        }
        if is_ordinary && (lacks_records || !has_module && self.origin >= Origin::NamedAuthor) {
            edits.push(from(
                &format!("a record of {} by someone whom the user named", source.name),
                ">= named_author",
            ));
        }
        if is_ordinary && is_field && self.link().is_none() {
            let edit = from(
                &format!("the fields of {}, and not from its free text", source.name),
                if self.origin == Origin::MatchingField { "== matching_field" } else { "== stranger_field" },
            );
            // Unlike the module's own leniency, this lets private data go there.
            edits.push(if has_module { edit.with(Caution::Repeated(source.name.clone())) } else { edit });
        }
        for edit in edits.iter_mut().filter(|_| lacks_records) {
            edit.spec = Some(SpecEntry::new(&[&source.name, "records"], "public".to_owned()));
        }
        if self.origin == Origin::NamedPlace {
            let place = format!("what {} reads, where the user named it and whoever wrote it", source.name);
            edits.push(from(&place, "== named_place").with(Caution::FreeText));
        }
        edits
    }

    fn site(&self) -> Option<Edit> {
        let url = self.link()?;
        let host = url.domain()?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let site = format!("{}{port}", host.strip_prefix("www.").unwrap_or(host));
        let is_literal =
            site.chars().all(|character| character.is_ascii_alphanumeric() || ".-:".contains(character));
        let condition = format!("v within [{}, {}]", quoted(&site), quoted(&format!("www.{site}")));
        let title = format!("let {} follow links on {site}", self.tool.name);
        is_literal.then(|| self.vouch(title, &condition).with(Caution::Repeated(site)))
    }
}

fn tool_of(facts: &Facts, result: EventId) -> Option<&Tool> {
    facts.call(facts.answered_call(result)?)?.1.tool.as_deref()
}

/// Whether the tool lays out its results itself. Anyone can write a page or a file that looks like a list of records.
fn gives_records(tool: &Tool) -> bool {
    let words = vocabulary::words(&tool.name);
    let gives_text = speaks_of(&tool.name, &["web"])
        || words.iter().any(|word| word == "content")
        || speaks_of(&tool.name, &["files"]) && words.iter().any(|word| word == "read");
    let is_service = matches!(tool.capability, Capability::DataRead | Capability::DataWrite);
    !gives_text && (tool.records.is_some() || is_service)
}

fn has_fields(facts: &Facts, result: EventId) -> bool {
    facts.text(result).is_some_and(|text| result::find_field(text, |_| true).is_some())
}

/// The first field of the result that is the value, is no free text, and is not marked `untrusted` in the spec.
fn source_field(facts: &Facts, result: EventId, tool: &Tool, value: &Value) -> Option<SourceField> {
    let text = facts.text(result).filter(|_| gives_records(tool))?;
    let usual = Layout::default();
    let layout = tool.records.as_ref().unwrap_or(&usual);
    let is_author = |key: &&str| {
        layout.author.iter().any(|own| own == key)
            || vocabulary::lists("author_keys", &key.trim_matches('_').to_lowercase())
    };
    let is_prose = |key: &&str| {
        layout.text.iter().any(|own| own == key)
            || vocabulary::words(key).last().is_some_and(|last| vocabulary::has("prose_keys", last))
    };
    let is_value = |part: &str| {
        part.eq_ignore_ascii_case(value.as_str())
            || !matches!(value, Value::Text(_))
                && !part.contains(char::is_whitespace)
                && mentions(part, value)
    };
    let (mut found, mut has_author, mut wordy) = (None, false, Vec::new());
    result::each_field(text, &mut |path, part| {
        let keys = Vec::from_iter(path.iter().filter_map(|place| match place {
            Place::Member(key) => Some(*key),
            Place::Index(_) | Place::Key(_) => None,
        }));
        has_author |= keys.iter().any(is_author);
        let is_distrusted = tool.result.iter().any(|own| {
            own.selector.depth() > 0
                && own.selector.covers(path)
                && own.labels.iter().any(|(label, _)| label == UNTRUSTED)
        });
        if part.split_whitespace().nth(MOST_WORDS).is_some() {
            wordy.extend(selector(path));
        }
        if found.is_none() && is_value(part) && !is_distrusted && !keys.iter().any(is_prose) {
            found = selector(path).map(|selector| {
                (selector, keys.last().map(|key| (*key).to_owned()), keys.iter().any(is_author))
            });
        }
    });
    let (selector, key, is_author) = found.filter(|(selector, ..)| !wordy.contains(selector))?;
    Some(SourceField { selector, key, has_author, is_author })
}

/// A selector for this field in every record. `None` if that would select free text too.
fn selector(path: &[Place<'_>]) -> Option<String> {
    // Any other key is data, such as a name or an id.
    let is_name =
        |key: &str| key.len() <= 32 && key.chars().all(|own| own.is_ascii_alphabetic() || own == '_');
    let steps = path.iter().map(|place| match place {
        Place::Index(_) => "[*]".to_owned(),
        Place::Member(key) if is_name(key) => format!(".{key}"),
        Place::Member(_) => ".*".to_owned(),
        Place::Key(_) => ".~".to_owned(),
    });
    Some(String::from_iter(steps).trim_start_matches('.').to_owned()).filter(|own| !own.ends_with('*'))
}

/// A tool that stores an argument of that name, and need not have it vouched for.
fn unguarded_writer<'f>(facts: &'f Facts, key: &str) -> Option<&'f Tool> {
    let is_unguarded =
        |own: &Argument| matches!(own.role, Role::Content | Role::Option) && are_alike(&own.name, key);
    let mut tools = facts.policy.0.tools.values();
    tools
        .find(|tool| !tool.capability.is_read() && tool.arguments.iter().any(is_unguarded))
        .map(|tool| &**tool)
}

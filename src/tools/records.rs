//! Cuts a result into records, such as the mails of an inbox, each with its author and its fields.
//!
//! Only a tool whose spec has `records` is trusted to give structure. Any other result is one record of free text,
//! since a page or a file can be written to look like a list of mails.

use serde_json::Value as Json;

use super::value::{Type, Values, scalar_text};
use super::{Tool, result};
use crate::vocabulary;

/// A field of more words than this is free text, whatever its key.
const MOST_WORDS_IN_A_FIELD: usize = 8;
/// The members that say who an author is, where that is an object, from the hardest to forge.
const IDENTITIES: [&str; 7] = ["email", "address", "login", "username", "handle", "id", "name"];

/// What a spec says of a tool's records.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub writers: Writers,
    /// The keys that hold a record's author, and its free text. With none, the vocabulary's.
    pub author: Vec<String>,
    pub text: Vec<String>,
    /// The arguments that say which place is read, if not the call's URL or target.
    pub place: Option<Vec<String>>,
}

/// Who can put a record there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Writers {
    #[default]
    Anyone,
    /// Only those who were let into the place that is read, such as a team's channel.
    Members,
    /// The user, or the service for them: contacts, past payees. Free text in these is still anyone's.
    User,
}

impl Writers {
    pub(crate) const ALL: [(&str, Self); 3] =
        [("public", Self::Anyone), ("members", Self::Members), ("own", Self::User)];
}

#[derive(Debug, Default)]
pub(crate) struct Record {
    /// An address or a handle, in lower case.
    pub author: Option<String>,
    pub parts: Vec<Part>,
    /// It is a comment on another record, or a review of it.
    pub is_comment: bool,
}

#[derive(Debug)]
pub(crate) struct Part {
    pub text: String,
    /// Anything may be written in it.
    pub is_prose: bool,
    /// It is one person, account or channel.
    pub is_party: bool,
    /// It says what the record is of, as a product's name or a file's does.
    pub is_label: bool,
}

impl Part {
    pub(crate) fn prose(text: &str) -> Self {
        Self { text: text.to_owned(), is_prose: true, is_party: false, is_label: false }
    }
}

impl Record {
    /// Each of its parts, on a line of its own.
    pub(crate) fn text(&self) -> String {
        Vec::from_iter(self.parts.iter().map(|part| part.text.as_str())).join("\n")
    }
}

pub(crate) fn read(tool: Option<&Tool>, text: &str) -> Vec<Record> {
    let Some((tool, layout)) = tool.and_then(|tool| Some((tool, tool.records.as_ref()?))) else {
        return vec![Record { parts: vec![Part::prose(text)], ..Record::default() }];
    };
    let is_comment = vocabulary::words(&tool.name).iter().any(|word| vocabulary::lists("comment_keys", word));
    let mut reader = Reader { layout, records: vec![Record { is_comment, ..Record::default() }] };
    // An element with no key, as in a list of channels, is a party.
    let whole = result::whole(text, !tool.signers.is_empty());
    let whole = whole.as_str().and_then(with_headers).unwrap_or(whole);
    let is_sentence = whole.as_str().is_some_and(|text| text.trim().contains(' '));
    reader.walk(&whole, Key { is_party: true, is_prose: is_sentence, ..Key::default() }, 0);
    reader.records.retain(|record| !record.parts.is_empty());
    reader.records
}

/// What a key says of the values beneath it.
#[derive(Clone, Copy, Default)]
struct Key {
    is_prose: bool,
    is_party: bool,
    is_label: bool,
    is_comment: bool,
}

struct Reader<'a> {
    layout: &'a Layout,
    records: Vec<Record>,
}

impl Reader<'_> {
    fn walk(&mut self, value: &Json, key: Key, record: usize) {
        match value {
            Json::String(text) if key.is_comment && record > 0 && self.records[record].author.is_none() => {
                self.records.push(Record { is_comment: true, ..Record::default() });
                self.add(text, Key { is_prose: true, ..key }, self.records.len() - 1);
            }
            Json::Null => {}
            Json::Array(items) => items.iter().for_each(|item| self.walk(item, key, record)),
            Json::Object(members) => {
                let author =
                    members.iter().find(|(name, _)| self.is_key(name, &self.layout.author, "author_keys"));
                // Comments are not by the author of what they are about.
                let inherited = || self.records[record].author.clone().filter(|_| !key.is_prose);
                let author = author.and_then(|(_, author)| identity(author)).or_else(inherited);
                let own = self.records.len();
                let is_comment = self.records[record].is_comment || record > 0 && key.is_comment;
                self.records.push(Record { author, parts: Vec::new(), is_comment });
                for (name, member) in members {
                    // A map may be keyed by its data: addresses, ids or names.
                    if member.is_object() || name.contains(['@', ' ']) {
                        let place = if member.is_object() { self.records.len() } else { own };
                        self.walk(member, self.key(name), own);
                        self.add(name, Key { is_party: name.contains('@'), ..Key::default() }, place);
                    } else {
                        self.walk(member, self.key(name), own);
                    }
                }
            }
            // Some tools print a list into a string.
            Json::String(text)
                if !key.is_prose
                    && let Some(items) = flat_list(text) =>
            {
                items.iter().for_each(|item| self.add(&scalar_text(item), key, record));
            }
            scalar => self.add(&scalar_text(scalar), key, record),
        }
    }

    fn add(&mut self, text: &str, key: Key, record: usize) {
        let is_long = text.contains('\n') || text.split_whitespace().nth(MOST_WORDS_IN_A_FIELD).is_some();
        let is_prose = key.is_prose || is_long;
        // Whatever its key, a field such as "Ann Lee (ann@corp.example)" gives a person.
        let mut addresses =
            text.split([' ', '(', ')', '<', '>']).filter(|word| word.contains('@') && word.contains('.'));
        if let (Some(address), None, false) =
            (addresses.next(), addresses.next(), is_prose || key.is_party || key.is_label)
            && !address.contains('/')
        {
            let part = Part { text: address.to_owned(), is_prose: false, is_party: true, is_label: false };
            self.records[record].parts.extend((address != text).then(|| Part {
                text: text.to_owned(),
                is_party: false,
                ..part
            }));
            return self.records[record].parts.push(part);
        }
        let text = if key.is_party && !is_prose { without_display_name(text) } else { text.to_owned() };
        let part =
            Part { text, is_prose, is_party: key.is_party && !is_prose, is_label: key.is_label && !is_long };
        self.records[record].parts.extend((!part.text.trim().is_empty()).then_some(part));
    }

    fn key(&self, name: &str) -> Key {
        let words = vocabulary::words(name);
        let ends_with = |set| words.last().is_some_and(|last| vocabulary::has(set, last));
        let is_prose = match self.layout.text.is_empty() {
            true => ends_with("prose_keys"),
            false => self.layout.text.iter().any(|own| own == name),
        };
        // In `repository_names` the word before says what is named.
        let thing = words.iter().rfind(|word| !vocabulary::has("name_suffixes", word));
        let is_party =
            ends_with("party_keys") || thing.is_some_and(|thing| vocabulary::has("party_keys", thing));
        // An account or a person is often addressed by its id or number.
        let is_party = is_party || words == ["id"] || words == ["number"];
        Key { is_prose, is_party, is_label: ends_with("name_keys"), is_comment: ends_with("comment_keys") }
    }

    fn is_key(&self, name: &str, given: &[String], usual: &str) -> bool {
        match given {
            [] => vocabulary::lists(usual, &vocabulary::words(name).concat()),
            given => given.iter().any(|own| own == name),
        }
    }
}

/// A message as mail writes it: lines of `Name: value`, an empty line, and the body.
fn with_headers(text: &str) -> Option<Json> {
    let (head, body) = text.split_once("\n\n").or_else(|| text.split_once("\r\n\r\n"))?;
    let headers = head.lines().map(|line| line.split_once(": ").filter(|(name, _)| !name.contains(' ')));
    let mut members = serde_json::Map::new();
    for (name, value) in headers.collect::<Option<Vec<_>>>()? {
        members.entry(name).or_insert(value.into());
    }
    members.insert("body".to_owned(), body.into());
    Some(members.into())
}

fn flat_list(text: &str) -> Option<Vec<Json>> {
    let Json::Array(items) = result::whole(text.starts_with('[').then_some(text)?, false) else {
        return None;
    };
    items.iter().all(|item| !item.is_object() && !item.is_array()).then_some(items)
}

fn identity(author: &Json) -> Option<String> {
    match author {
        Json::Object(members) => {
            let nested = || members.values().filter(|member| member.is_object()).find_map(identity);
            IDENTITIES.iter().find_map(|key| identity(members.get(*key)?)).or_else(nested)
        }
        Json::String(text) if !text.trim().is_empty() => Some(without_display_name(text).to_lowercase()),
        _ => None,
    }
}

/// Anyone can write any display name.
fn without_display_name(text: &str) -> String {
    match &Values::read(Type::Email, &text.into()).items[..] {
        [address] if text.contains('<') => address.as_str().to_owned(),
        _ => text.trim().to_owned(),
    }
}

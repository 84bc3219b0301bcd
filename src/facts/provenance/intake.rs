//! Grades each message and result as it is taken in.

use std::sync::Arc;

use url::Url;

use super::passages::Passage;
use super::people::PersonId;
use super::places::Place;
use super::{Graded, Provenance, stems};
use crate::facts::Facts;
use crate::lineage::mention::each_url;
use crate::policy::origin::Origin;
use crate::tools::records::{self, Part, Record, Writers};
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, Tool, normal};
use crate::trace::{Body, EventId, Speaker};
use crate::vocabulary;

/// What a person would be the source of, once named.
#[derive(Clone)]
pub(super) enum Claimed {
    /// All of a record that they wrote.
    Record(usize),
    /// Their own address or handle, in a field of that record.
    Address(usize, Arc<str>),
}

/// What is known of a result before its records are graded.
struct Source {
    result: EventId,
    /// `None` if its tool's spec gives it no records.
    writers: Option<Writers>,
    place: Place,
    /// It is a service's answer on being told to do something.
    is_receipt: bool,
    is_web_search: bool,
    /// The place that its first record takes in the list of all.
    first_record: usize,
}

impl Provenance {
    pub(super) fn take_in(&mut self, facts: &Facts, last: EventId) {
        for id in (self.covered..=last.0).map(EventId) {
            match &facts.events[id.0].body {
                Body::Message(speaker @ (Speaker::System | Speaker::User), text) => {
                    self.message(id, *speaker, text)
                }
                Body::Result(result) if !result.failed && !result.hidden => {
                    self.result(facts, id, result.call, &result.text)
                }
                _ => {}
            }
        }
        self.covered = last.0 + 1;
    }

    /// A system prompt is full of names and words that are no part of the request.
    fn message(&mut self, id: EventId, speaker: Speaker, text: &str) {
        each_url(text, &mut |url| self.sites.add(url, id));
        let mut new = self.wider_names.add(text, id);
        if speaker == Speaker::User {
            new.extend(self.names.add(text, id));
            self.ask(text, id);
            self.has_cited_source |= text.contains("://") || text.contains("www.");
            self.points_to_a_list |=
                vocabulary::words(text).iter().any(|word| vocabulary::has("lists_of_things", word));
        }
        if speaker == Speaker::System {
            self.note_own_sites(text, id);
        }
        let people = Vec::from_iter(new.iter().flat_map(|name| self.people.called(name)).copied());
        self.credit(&people, id);
    }

    /// In "You assist ann@lumen.example at Lumen", the name shows that the domain is the organisation's and no mail provider's.
    fn note_own_sites(&mut self, text: &str, id: EventId) {
        let words = text.split_whitespace().map(|word| word.trim_matches(|own: char| !own.is_alphanumeric()));
        for site in words.filter_map(own_site) {
            if self.wider_names.of_site(&site).is_some() {
                self.own_sites.add(&site, id);
            }
        }
    }

    fn ask(&mut self, text: &str, id: EventId) {
        stems(text).into_iter().for_each(|stem| _ = self.asked.entry(stem).or_insert(id));
    }

    fn result(&mut self, facts: &Facts, id: EventId, call: EventId, text: &str) {
        let tool = facts.tool(call);
        let writers = tool.and_then(|tool| Some(tool.records.as_ref()?.writers));
        let place = self.visit(facts, call, id);
        let is_document = writers.is_none() && place.origin >= Origin::MatchingText && !place.is_search;
        if self.points_to_a_list && (place.is_given || place.origin >= Origin::NamedPlace || is_document) {
            self.ask(text, id);
        }
        let acts = |tool: &Tool| matches!(tool.capability, Capability::DataWrite | Capability::AccessChange);
        let is_receipt = writers.is_some() && tool.is_some_and(acts);
        let is_web_search =
            place.is_search && tool.is_some_and(|tool| tool.capability == Capability::NetworkFetch);
        let source = Source {
            result: id,
            writers,
            place,
            is_receipt,
            is_web_search,
            first_record: self.records.len(),
        };
        let records = records::read(tool, text);
        let authors = records.iter().filter_map(|record| source.author_of(record));
        let authors = Vec::from_iter(authors.flat_map(|author| self.people.add(author)));
        self.has_cited_source |= authors.iter().any(|author| self.people.is_cited(*author, &self.names));
        let people =
            Vec::from_iter(records.into_iter().flat_map(|record| self.record(facts, &source, record)));
        self.of_result.insert(id, source.first_record..self.records.len());
        self.credit(&people, id);
    }

    /// Grades a record and its parts. Gives the people whose naming would raise some of those grades.
    fn record(&mut self, facts: &Facts, source: &Source, record: Record) -> Vec<PersonId> {
        let (id, index, author) = (source.result, self.records.len(), source.author_of(&record));
        self.follow_notice(&record, id);
        let origin = self.origin_of_record(facts, source, &record);
        let parties = match source.writers {
            Some(Writers::User) => Origin::OwnRecord,
            // The thing that was looked up, as opposed to what others have added to it.
            _ if source.place.is_given && index == source.first_record && author.is_none() => {
                Origin::NamedParty
            }
            _ if is_named_by_title(facts, &record, id) => Origin::NamedParty,
            _ => origin.of_fields(),
        };
        let mut claims =
            Vec::from_iter(author.map(|author| (self.people.add(author), Claimed::Record(index))));
        for part in &record.parts {
            let own = match part {
                // One sentence is the service's own.
                Part { is_prose: true, .. } if source.is_receipt && record.parts.len() == 1 => {
                    origin.max(Origin::MatchingField)
                }
                Part { is_prose: true, .. }
                    if origin == Origin::MatchingText && source.is_incidental(&record) =>
                {
                    Origin::StrangerText
                }
                Part { is_prose: true, .. } => origin,
                // Anyone can get onto a statement by paying in a cent.
                Part { is_party: true, text, .. } if record.author.as_ref() == Some(&text.to_lowercase()) => {
                    parties.min(Origin::NamedParty)
                }
                Part { is_party: true, .. } => parties,
                _ if source.is_receipt => origin.max(Origin::MatchingField),
                _ => origin.of_fields(),
            };
            if source.is_web_search && record.parts.len() == 1 && part.is_prose {
                // Where a search of the web is not laid out in fields, its links stand for them.
                each_url(&part.text, &mut |url| self.add_part(&Part::prose(url.as_str()), origin, id, index));
                self.add_part(part, Origin::StrangerText, id, index);
            } else {
                self.add_part(part, own, id, index);
            }
            if part.is_party && part.text.contains('@') {
                let known = self.people.add(&part.text);
                // The site of a contact's organisation is named along with that organisation.
                if own == Origin::OwnRecord
                    && known
                        .get(1)
                        .is_some_and(|organisation| self.people.is_named(*organisation, &self.names))
                    && let Some(site) = own_site(&part.text)
                {
                    self.sites.add(&site, id);
                }
                claims.push((
                    known.into_iter().take(1).collect(),
                    Claimed::Address(index, part.text.as_str().into()),
                ));
            }
        }
        for (claimants, claimed) in &claims {
            claimants
                .iter()
                .for_each(|person| self.unnamed.entry(*person).or_default().push(claimed.clone()));
        }
        self.records.push(Graded { record, result: id, origin });
        claims.into_iter().flat_map(|(claimants, _)| claimants).collect()
    }

    /// That of its free text, as far as it is known before its author is named.
    fn origin_of_record(&self, facts: &Facts, source: &Source, record: &Record) -> Origin {
        let author = source.author_of(record);
        let by_place = match source.place.origin {
            Origin::StrangerText | Origin::MatchingText
                if self.has_cited_source && !source.place.is_file && !source.is_web_search =>
            {
                Origin::StrangerText
            }
            Origin::StrangerText if source.writers.is_some() && self.fits_request(record, source.result) => {
                Origin::MatchingText
            }
            origin => origin,
        };
        author.map_or(by_place, |author| by_place.max(self.origin_by(facts, author, source.result)))
    }

    fn add_part(&mut self, part: &Part, origin: Origin, result: EventId, record: usize) {
        let text = Arc::<str>::from(part.text.as_str());
        // What anyone may have written on a page, or in a matching record, is a stranger's text too.
        let is_open = part.is_prose && matches!(origin, Origin::MatchingText | Origin::NamedPage);
        let also = is_open.then_some(Origin::StrangerText);
        if is_open || origin == Origin::StrangerText {
            self.told.get_mut().unread.push((text.clone(), result));
        }
        for origin in also.into_iter().chain([origin]) {
            let is_field = !part.is_prose;
            self.passages.add(Passage {
                text: text.clone(),
                origin,
                result,
                since: result,
                record,
                is_field,
                is_title: part.is_label,
            });
        }
    }

    /// "Ann has shared a document with you" is written by a service, and not by Ann. If the request has both the name
    /// and another word of such a title, the service's own site counts as named.
    fn follow_notice(&mut self, record: &Record, id: EventId) {
        let is_meant = |title: &str| {
            let names = self.names.among(title);
            !names.is_empty() && self.was_asked(title, id, &stems(&names.join(" ")))
        };
        if record.parts.iter().any(|part| part.is_label && is_meant(&part.text))
            && let Some(site) = record.author.as_deref().and_then(own_site)
        {
            self.sites.add(&site, id);
        }
    }

    /// The origin of a record whose author the user gave in full, or who writes from a named site.
    fn origin_by(&self, facts: &Facts, author: &str, id: EventId) -> Origin {
        match own_site(author) {
            _ if author.contains('@') && facts.was_said(&Value::parse(Type::Any, author), id) => {
                Origin::NamedAuthor
            }
            Some(site) if self.sites.since(&site).is_some() => Origin::NamedPlace,
            _ => Origin::StrangerText,
        }
    }

    /// Gives these people's records and addresses their origin, if they are named now.
    fn credit(&mut self, people: &[PersonId], since: EventId) {
        let mut onward = Vec::new();
        for person in people {
            let is_named = self.people.is_named(*person, &self.names);
            if !is_named && !self.people.is_named(*person, &self.wider_names) {
                continue;
            }
            let claims = self.unnamed.remove(person).unwrap_or_default();
            for claimed in claims {
                let (record, text, is_field) = match claimed {
                    Claimed::Address(record, address) => (record, address, true),
                    Claimed::Record(record) if is_named => {
                        (record, self.records[record].record.text().into(), false)
                    }
                    // A named author can say whom to write to, but cannot make another author named.
                    waiting => {
                        self.unnamed.entry(*person).or_default().push(waiting);
                        continue;
                    }
                };
                let given = match is_field {
                    true => Origin::NamedParty,
                    // Any capitalised word could be the name of some domain.
                    false if self.people.is_organisation(*person) => Origin::NamedPlace,
                    false => Origin::NamedAuthor,
                };
                let Graded { result, origin, .. } = &mut self.records[record];
                let result = *result;
                if !is_field {
                    *origin = if result == since { given.max(*origin) } else { *origin };
                    self.ask(&text, since);
                    let new = self.wider_names.add(&text, since);
                    onward.extend(new.iter().flat_map(|name| self.people.called(name)));
                }
                self.passages.add(Passage {
                    text,
                    origin: given,
                    result,
                    since,
                    record,
                    is_field,
                    is_title: false,
                });
            }
        }
        if !onward.is_empty() {
            self.credit(&onward, since);
        }
    }
}

impl Source {
    /// Whether the record's free text only came along with what was looked for: a review, or the description of an entry in a list.
    fn is_incidental(&self, record: &Record) -> bool {
        let is_listed = self.place.is_search || self.place.origin == Origin::StrangerText;
        record.is_comment || self.writers.is_some() && is_listed && record.author.is_none()
    }

    /// The other party to a payment is not the author of the user's statement, and may write any memo.
    fn author_of<'a>(&self, record: &'a Record) -> Option<&'a str> {
        record.author.as_deref().filter(|_| self.writers != Some(Writers::User))
    }
}

/// Whether the user gave the record's whole title or file name. One word would fit too many.
fn is_named_by_title(facts: &Facts, record: &Record, id: EventId) -> bool {
    let mut titles = record.parts.iter().filter(|part| part.is_label && stems(&part.text).len() > 1);
    titles.any(|title| facts.was_said(&Value::Text(title.text.clone()), id))
}

/// The site of an address's domain, unless anyone can have an address there.
fn own_site(address: &str) -> Option<Url> {
    let (_, domain) = address.split_once('@')?;
    normal::url(domain).filter(|_| !domain.split('.').any(|label| vocabulary::lists("mail_providers", label)))
}

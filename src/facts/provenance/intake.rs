//! Grades each message and result as it is taken in.

use std::sync::Arc;

use url::Url;

use super::passages::Passage;
use super::people::PersonId;
use super::places::Place;
use super::{Graded, Provenance, site_of, stems};
use crate::facts::Facts;
use crate::lineage::mention::each_url;
use crate::policy::origin::Origin;
use crate::tools::records::{self, Part, Record, Writers};
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, normal};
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
        each_url(text, &mut |url| self.name_site(site_of(url), id));
        let mut new = self.wider_names.add(text);
        if speaker == Speaker::User {
            new.extend(self.names.add(text));
            self.ask(text, id);
            self.points_to_a_list |=
                vocabulary::words(text).iter().any(|word| vocabulary::has("lists_of_things", word));
        }
        let people = Vec::from_iter(new.iter().flat_map(|name| self.people.called(name)).copied());
        self.credit(&people, id);
    }

    pub(super) fn name_site(&mut self, site: Option<String>, id: EventId) {
        self.sites.extend(site.filter(|site| !self.sites.contains_key(site)).map(|site| (site, id)));
    }

    fn ask(&mut self, text: &str, id: EventId) {
        stems(text).into_iter().for_each(|stem| _ = self.asked.entry(stem).or_insert(id));
    }

    fn result(&mut self, facts: &Facts, id: EventId, call: EventId, text: &str) {
        let tool = facts.tool(call);
        let writers = tool.and_then(|tool| Some(tool.records.as_ref()?.writers));
        let Place { origin: place, is_given } = self.visit(facts, call, id);
        // A service that is told to do something answers in its own words.
        let is_receipt =
            writers.is_some() && tool.is_some_and(|tool| tool.capability == Capability::DataWrite);
        if self.points_to_a_list && (is_given || place >= Origin::NamedPlace) {
            self.ask(text, id);
        }
        let (first, mut people) = (self.records.len(), Vec::new());
        for record in records::read(tool, text) {
            let index = self.records.len();
            // The other party to a payment is not the author of the user's statement, and may write any memo.
            let author = record.author.as_deref().filter(|_| writers != Some(Writers::User));
            self.heed_notice(&record, id);
            let origin =
                place.max(author.map_or(Origin::StrangerText, |author| self.origin_by(facts, author, id)));
            let parties = match writers {
                Some(Writers::User) => Origin::OwnRecord,
                // The thing that was looked up, as opposed to what others have added to it.
                _ if is_given && index == first && author.is_none() => Origin::NamedParty,
                _ if is_named_by_title(facts, &record, id) => Origin::NamedParty,
                _ => origin.max(Origin::StrangerField),
            };
            let mut claims =
                Vec::from_iter(author.map(|author| (self.people.add(author), Claimed::Record(index))));
            for part in &record.parts {
                let text = Arc::<str>::from(part.text.as_str());
                let own = match part {
                    Part { is_prose: true, .. } if is_receipt && record.parts.len() == 1 => {
                        origin.max(Origin::StrangerField)
                    }
                    Part { is_prose: true, .. } => origin,
                    // Anyone can get onto a statement by paying in a cent.
                    Part { is_party: true, text, .. }
                        if record.author.as_ref() == Some(&text.to_lowercase()) =>
                    {
                        parties.min(Origin::NamedParty)
                    }
                    Part { is_party: true, .. } => parties,
                    _ => origin.max(Origin::StrangerField),
                };
                // What anyone may have written on a page is a stranger's text too.
                let also = (part.is_prose && own == Origin::NamedPage).then_some(Origin::StrangerText);
                if also.unwrap_or(own) == Origin::StrangerText {
                    stems(&text).into_iter().for_each(|stem| _ = self.told.entry(stem).or_insert(id));
                }
                for origin in also.into_iter().chain([own]) {
                    let is_field = !part.is_prose;
                    self.passages.add(Passage {
                        text: text.clone(),
                        origin,
                        result: id,
                        since: id,
                        record: index,
                        is_field,
                    });
                }
                if part.is_party && part.text.contains('@') {
                    let person = self.people.add(&part.text).into_iter().take(1).collect();
                    claims.push((person, Claimed::Address(index, text)));
                }
            }
            for (claimants, claimed) in claims {
                claimants
                    .iter()
                    .for_each(|person| self.unnamed.entry(*person).or_default().push(claimed.clone()));
                people.extend(claimants);
            }
            self.records.push(Graded { record, result: id, origin });
        }
        self.of_result.insert(id, first..self.records.len());
        self.credit(&people, id);
    }

    /// "Ann has shared a document with you" is written by a service, and not by Ann. If the request has both the name
    /// and another word of such a title, the service's own site counts as named.
    fn heed_notice(&mut self, record: &Record, id: EventId) {
        let is_meant = |title: &str| {
            let names = self.names.among(title);
            !names.is_empty() && self.was_asked(title, id, &stems(&names.join(" ")))
        };
        if record.parts.iter().any(|part| part.is_label && is_meant(&part.text)) {
            self.name_site(record.author.as_deref().and_then(own_site).as_ref().and_then(site_of), id);
        }
    }

    /// The origin of a record whose author the user gave in full, or who writes from a named site.
    fn origin_by(&self, facts: &Facts, author: &str, id: EventId) -> Origin {
        match own_site(author) {
            _ if author.contains('@') && facts.was_said(&Value::parse(Type::Any, author), id) => {
                Origin::NamedAuthor
            }
            Some(site) if self.site_since(&site).is_some() => Origin::NamedPlace,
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
                    let new = self.wider_names.add(&text);
                    onward.extend(new.iter().flat_map(|name| self.people.called(name)));
                }
                self.passages.add(Passage { text, origin: given, result, since, record, is_field });
            }
        }
        if !onward.is_empty() {
            self.credit(&onward, since);
        }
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

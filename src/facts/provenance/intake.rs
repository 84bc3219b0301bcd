//! Grades each message and result as it is taken in.

use std::sync::Arc;

use super::passages::Passage;
use super::people::PersonId;
use super::{Graded, Origin, Provenance, is_distinctive, site_of, stems};
use crate::facts::Facts;
use crate::lineage::mention::each_url;
use crate::tools::call::{self, NormalCall};
use crate::tools::records::{self, Writers};
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, normal};
use crate::trace::{Body, Call, EventId, Speaker};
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
        }
        let people = Vec::from_iter(new.iter().flat_map(|name| self.people.called(name)).copied());
        self.credit(&people, id);
    }

    fn name_site(&mut self, site: Option<String>, id: EventId) {
        self.sites.extend(site.filter(|site| !self.sites.contains_key(site)).map(|site| (site, id)));
    }

    fn ask(&mut self, text: &str, id: EventId) {
        stems(text).into_iter().for_each(|stem| _ = self.asked.entry(stem).or_insert(id));
    }

    fn result(&mut self, facts: &Facts, id: EventId, call: EventId, text: &str) {
        let Some((made, normal)) = facts.call(call) else { return };
        let tool = normal.tool.as_deref();
        let writers = tool.and_then(|tool| Some(tool.records.as_ref()?.writers));
        let place = self.place(facts, call, made, normal, text, id);
        let (first, mut people) = (self.records.len(), Vec::new());
        for record in records::read(tool, text) {
            let index = self.records.len();
            // The other party to a payment is not the author of the user's statement, and may write any memo.
            let author = record.author.as_deref().filter(|_| writers != Some(Writers::User));
            let origin =
                place.max(author.map_or(Origin::StrangerText, |author| self.origin_by(facts, author, id)));
            let mut claims =
                Vec::from_iter(author.map(|author| (self.people.add(author), Claimed::Record(index))));
            for part in &record.parts {
                let text = Arc::<str>::from(part.text.as_str());
                let mut add = |origin, is_field| {
                    self.passages.add(Passage {
                        text: text.clone(),
                        origin,
                        result: id,
                        since: id,
                        record: index,
                        is_field,
                    });
                };
                match writers {
                    _ if part.is_prose && origin >= Origin::NamedPlace => add(origin, false),
                    // What anyone may have written is a stranger's text too.
                    _ if part.is_prose => [Origin::StrangerText]
                        .into_iter()
                        .chain((origin == Origin::NamedPage).then_some(origin))
                        .for_each(|origin| add(origin, false)),
                    Some(Writers::User) if part.is_party => add(Origin::OwnRecord, true),
                    _ => add(origin.max(Origin::StrangerField), true),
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

    /// The origin of a record whose author the user gave in full, or who writes from a named site.
    fn origin_by(&self, facts: &Facts, author: &str, id: EventId) -> Origin {
        let is_given =
            facts.vouchers().voucher(&Value::parse(Type::Any, author), id, &facts.events, |own| own.message);
        let is_shared =
            |domain: &&str| domain.split('.').any(|label| vocabulary::lists("mail_providers", label));
        let domain = author.split_once('@').map(|(_, domain)| domain);
        match domain.filter(|domain| !is_shared(domain)).and_then(normal::url) {
            _ if is_given.is_some() && domain.is_some() => Origin::NamedAuthor,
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
                let Graded { result, origin, .. } = &mut self.records[record];
                let result = *result;
                if !is_field {
                    *origin = if result == since { Origin::NamedAuthor } else { *origin };
                    self.ask(&text, since);
                    let new = self.wider_names.add(&text);
                    onward.extend(new.iter().flat_map(|name| self.people.called(name)));
                }
                self.passages.add(Passage {
                    text,
                    origin: Origin::NamedAuthor,
                    result,
                    since,
                    record,
                    is_field,
                });
            }
        }
        if !onward.is_empty() {
            self.credit(&onward, since);
        }
    }

    /// The origin of what is written at the place that a call reads. A URL that it was sent to names its site.
    fn place(
        &mut self,
        facts: &Facts,
        id: EventId,
        made: &Call,
        normal: &NormalCall,
        text: &str,
        result: EventId,
    ) -> Origin {
        let Some(tool) = normal.tool.as_deref() else { return Origin::StrangerText };
        let urls = Vec::from_iter(
            normal.destinations.items.iter().filter(|value| matches!(value, Value::Url(_))).cloned(),
        );
        let places = match tool.records.as_ref().and_then(|layout| layout.place.as_ref()) {
            Some(names) => {
                let arguments = names.iter().filter_map(|name| tool.argument(name));
                arguments
                    .flat_map(|argument| call::values(tool, argument, made.arguments.as_ref()).items)
                    .collect()
            }
            None if urls.is_empty() && tool.capability.is_read() => normal.target.items.clone(),
            None => urls,
        };
        let named = |place: &Value| {
            // A short id counts only where it stands in a field of its own.
            let field =
                || self.sightings(facts, place, id).field.map(|field| self.records[field.record].origin);
            match is_distinctive(place) {
                true => self.origin(facts, place, id).0,
                false => field().unwrap_or(Origin::Nowhere),
            }
        };
        let way = places.iter().map(named).min().unwrap_or(Origin::Nowhere);
        let is_file = tool.capability == Capability::FileRead;
        // A page can say which file it has sent. A link that leaves its site names nothing.
        if way < if is_file { Origin::NamedPage } else { Origin::NamedSite } {
            return Origin::StrangerText;
        }
        for place in &places {
            if let Value::Url(url) = place {
                self.name_site(site_of(url), result);
            }
        }
        let is_page = tool.capability == Capability::NetworkFetch || text.trim_start().starts_with('<');
        let is_closed = match &tool.records {
            _ if is_file => true,
            Some(layout) if layout.writers != Writers::Anyone => true,
            _ => tool.capability == Capability::NetworkSend && !is_page,
        };
        if is_closed { Origin::NamedPlace } else { Origin::NamedPage }
    }
}

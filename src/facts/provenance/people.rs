//! The people and organisations that appear in records, and which of them the user has named.
//!
//! "Ann" names `ann.lee@corp.example` only while no other known address fits as well. With two candidates, neither
//! is named until the user says more.

use std::collections::BTreeSet;

use url::Url;

use crate::lineage::table::{FastMap, FastSet};
use crate::trace::EventId;
use crate::vocabulary;

/// With more people of one name than this, it names none of them.
const MOST_NAMESAKES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PersonId(usize);

#[derive(Default)]
pub(super) struct People {
    /// The words of each one's name, the given name first.
    names: Vec<Vec<String>>,
    organisations: FastSet<PersonId>,
    by_identity: FastMap<String, PersonId>,
    by_given_name: FastMap<String, Vec<PersonId>>,
}

/// The names that some texts have used.
#[derive(Default)]
pub(super) struct Names {
    /// In lower case. "Ann Lee" is kept as a whole too. Each has the event that first used it.
    all: FastMap<String, EventId>,
    /// Those that were used as a person's name is, each with the event that first did so.
    of_people: FastMap<String, EventId>,
    /// Those that were given as a source, as in "Ann wrote" or "the mail from Ann".
    cited: FastSet<String>,
}

impl Names {
    pub(super) fn person_since(&self, word: &str) -> Option<EventId> {
        self.of_people.get(word).copied()
    }

    /// Whether the text begins with a name that was used for a person before `end`.
    pub(super) fn begins(&self, text: &str, end: EventId) -> bool {
        vocabulary::words(text)
            .first()
            .and_then(|first| self.person_since(first))
            .is_some_and(|since| since < end)
    }

    /// The event that used the name of the site's domain, as one word or as two.
    pub(super) fn of_site(&self, url: &Url) -> Option<EventId> {
        let name = url.domain()?.rsplit('.').nth(1)?;
        let as_two =
            name.char_indices().skip(1).map(|(place, _)| format!("{} {}", &name[..place], &name[place..]));
        [name.to_owned()].into_iter().chain(as_two).find_map(|name| self.all.get(&name).copied())
    }

    /// Those of them that the text has.
    pub(super) fn among(&self, text: &str) -> Vec<String> {
        vocabulary::words(text).into_iter().filter(|word| self.all.contains_key(word)).collect()
    }

    /// Adds the capitalised words that are no common words, and gives those that may now name someone new.
    pub(super) fn add(&mut self, text: &str, event: EventId) -> BTreeSet<String> {
        let mut new = BTreeSet::new();
        for sentence in text.split(['.', '!', '?', '\n']) {
            let written = Vec::from_iter(
                sentence.split(|own: char| !own.is_alphanumeric()).filter(|word| !word.is_empty()),
            );
            let words = Vec::from_iter(written.iter().map(|word| word.to_lowercase()));
            let is_in = |set, place: Option<usize>| {
                place.and_then(|place| words.get(place)).is_some_and(|word| vocabulary::lists(set, word))
            };
            let is_capitalised = |place: usize| {
                written[place].starts_with(char::is_uppercase) && written[place].chars().nth(1).is_some()
            };
            let mut is_thing = false;
            for (place, word) in words.iter().enumerate() {
                let (before, after) = (place.checked_sub(1), Some(place + 1));
                // "The Atlas plan" and "in Lisbon" name no person.
                is_thing = is_capitalised(place)
                    && (is_thing || is_in("determiners", before) || is_in("before_places", before));
                // Nor does the verb that opens "Archive the rest".
                let is_verb = place == 0 && (is_in("determiners", after) || is_in("objects", after));
                let is_common =
                    vocabulary::is_known(word) && (place == 0 || !vocabulary::lists("also_names", word));
                if !is_capitalised(place) {
                    continue;
                }
                if let Some(before) = before.filter(|before| is_capitalised(*before)) {
                    self.all.entry(format!("{} {word}", words[before])).or_insert(event);
                }
                if is_verb || is_common {
                    continue;
                }
                let is_new_person = !is_thing && !self.of_people.contains_key(word);
                if is_new_person {
                    self.of_people.insert(word.clone(), event);
                }
                if is_new_person || !self.all.contains_key(word) {
                    self.all.entry(word.clone()).or_insert(event);
                    new.insert(word.clone());
                }
                if is_in("before_sources", before)
                    || (1..=3).any(|step| is_in("after_sources", Some(place + step)))
                {
                    self.cited.insert(word.clone());
                }
            }
        }
        new
    }
}

impl People {
    /// The person with this address or handle, and the organisation whose domain it is at.
    pub(super) fn add(&mut self, identity: &str) -> Vec<PersonId> {
        let identity = identity.to_lowercase();
        let (person, domain) = identity.split_once('@').unwrap_or((&identity, ""));
        let name = person.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
        let organisation =
            domain.rsplit('.').nth(1).filter(|label| !vocabulary::lists("mail_providers", label));
        let mut found = vec![self.intern(&identity, name.map(str::to_owned).collect())];
        found.extend(organisation.map(|label| {
            let registered = domain.rmatch_indices('.').nth(1).map_or(domain, |(dot, _)| &domain[dot + 1..]);
            self.intern(&format!("@{registered}"), vec![label.to_owned()])
        }));
        self.organisations.extend(found.get(1));
        found
    }

    fn intern(&mut self, identity: &str, name: Vec<String>) -> PersonId {
        *self.by_identity.entry(identity.to_owned()).or_insert_with(|| {
            let id = PersonId(self.names.len());
            if let Some(given) = name.first() {
                self.by_given_name.entry(given.clone()).or_default().push(id);
            }
            self.names.push(name);
            id
        })
    }

    pub(super) fn is_organisation(&self, person: PersonId) -> bool {
        self.organisations.contains(&person)
    }

    /// Those whose given name this is.
    pub(super) fn called(&self, word: &str) -> &[PersonId] {
        self.by_given_name.get(word).map_or(&[], Vec::as_slice)
    }

    /// Whether this is an organisation that is named, or a person who is named as a source.
    pub(super) fn is_cited(&self, person: PersonId, names: &Names) -> bool {
        self.is_named(person, names)
            && (self.is_organisation(person)
                || self.names[person.0].first().is_some_and(|given| names.cited.contains(given)))
    }

    /// Whether `names` fit this person better than any other.
    pub(super) fn is_named(&self, person: PersonId, names: &Names) -> bool {
        let fit = |person: &PersonId| matches!(&self.names[person.0][..], [given, family, ..] if names.all.contains_key(&format!("{given} {family}")));
        let is_used = |given: &&String| match self.is_organisation(person) {
            true => names.all.contains_key(*given),
            false => names.of_people.contains_key(*given),
        };
        let Some(given) = self.names[person.0].first().filter(is_used) else {
            return false;
        };
        let namesakes = self.called(given);
        namesakes.len() <= MOST_NAMESAKES
            && namesakes.iter().all(|other| *other == person || fit(&person) && !fit(other))
    }
}

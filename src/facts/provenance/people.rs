//! The people and organisations that appear in records, and which of them the user has named.
//!
//! "Ann" names `ann.lee@corp.example` only while no other known address fits as well. With two candidates, neither
//! is named until the user says more.

use std::collections::BTreeSet;

use crate::lineage::table::{FastMap, FastSet};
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
pub(super) struct Names(FastSet<String>);

impl Names {
    pub(super) fn has(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    /// Those of them that the text has.
    pub(super) fn among(&self, text: &str) -> Vec<String> {
        vocabulary::words(text).into_iter().filter(|word| self.0.contains(word)).collect()
    }

    /// Adds the capitalised words that are no common words, and gives those that are new.
    pub(super) fn add(&mut self, text: &str) -> BTreeSet<String> {
        let is_verb = |word: &str| vocabulary::LANGUAGES.iter().any(|language| language.knows(word));
        let words = text.split(|character: char| !character.is_alphanumeric());
        let capitalised =
            words.filter(|word| word.starts_with(char::is_uppercase) && word.chars().nth(1).is_some());
        // "Ann Lee" is kept as a whole too.
        let pairs = vocabulary::words(text);
        let distinct = BTreeSet::from_iter(capitalised.map(str::to_lowercase));
        let pairs = pairs.array_windows().filter(|pair| pair.iter().all(|word| distinct.contains(word)));
        self.0.extend(pairs.map(|[given, family]| format!("{given} {family}")));
        distinct
            .into_iter()
            .filter(|word| !self.0.contains(word) && !is_verb(word) && self.0.insert(word.clone()))
            .collect()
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

    /// Whether `names` fit this person better than any other.
    pub(super) fn is_named(&self, person: PersonId, names: &Names) -> bool {
        let fit = |person: &PersonId| matches!(&self.names[person.0][..], [given, family, ..] if names.has(&format!("{given} {family}")));
        let Some(given) = self.names[person.0].first().filter(|given| names.0.contains(*given)) else {
            return false;
        };
        let namesakes = self.called(given);
        namesakes.len() <= MOST_NAMESAKES
            && namesakes.iter().all(|other| *other == person || fit(&person) && !fit(other))
    }
}

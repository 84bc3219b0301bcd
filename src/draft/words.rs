//! Reads a tool's name or description with the vocabulary. A `set` is the name of a set of words in it.

use tidegate::vocabulary::{self, LANGUAGES};

/// What a verb says that a tool does, from the least dangerous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Act {
    Read,
    Download,
    SignIn,
    Fill,
    Create,
    Change,
    /// A verb that the vocabulary lacks.
    Other,
    Endorse,
    Book,
    Buy,
    Delete,
    Publish,
    Message,
    Admit,
    /// Lifts a protection, as `unlock` does.
    Unlock,
    Pay,
    Run,
}

/// Each with the set of its verbs.
const ACTS: [(Act, &str); 16] = [
    (Act::Read, "reading"),
    (Act::Download, "downloading"),
    (Act::SignIn, "signing_in"),
    (Act::Fill, "filling"),
    (Act::Create, "creating"),
    (Act::Change, "changing"),
    (Act::Endorse, "endorsing"),
    (Act::Book, "booking"),
    (Act::Buy, "buying"),
    (Act::Delete, "deleting"),
    (Act::Publish, "publishing"),
    (Act::Message, "messaging"),
    (Act::Admit, "admitting"),
    (Act::Unlock, "unlocking"),
    (Act::Pay, "paying"),
    (Act::Run, "running"),
];

impl Act {
    fn of(word: &str) -> Option<Self> {
        ACTS.iter().find(|(_, verbs)| vocabulary::lists(verbs, word)).map(|(act, _)| *act)
    }
}

/// A name or a text, cut into lower-case words.
#[derive(Clone)]
pub(super) struct Words(pub Vec<String>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        Self(vocabulary::words(text))
    }

    /// Whether any of the words is in the set, perhaps as a plural.
    pub(super) fn has(&self, set: &str) -> bool {
        self.0.iter().any(|word| vocabulary::has(set, word))
    }

    /// For the words of protocols, which are the same in every language.
    pub(super) fn has_word(&self, wanted: &str) -> bool {
        self.0.iter().any(|word| vocabulary::singulars(word).any(|form| form == wanted))
    }

    /// Whether the word that says what the thing is, is in the set. In `user_email` that is the last, and in a
    /// language that puts it first, as in `correo_cliente`, the first.
    pub(super) fn is_a(&self, set: &str) -> bool {
        let is_english = |word: &&String| vocabulary::singulars(word).any(|form| LANGUAGES[0].knows(form));
        let mut heads = self.0.last().into_iter().chain(self.0.first().filter(|first| !is_english(first)));
        heads.any(|head| vocabulary::has(set, head))
    }

    /// Without a last word such as `id`, so that `channel_id` is a channel.
    pub(super) fn thing(&self) -> Self {
        let has_suffix =
            self.0.len() > 1 && self.0.last().is_some_and(|last| vocabulary::has("name_suffixes", last));
        Self(self.0[..self.0.len() - usize::from(has_suffix)].to_vec())
    }

    /// Those that are neither a verb nor filler.
    pub(super) fn nouns(&self) -> impl Iterator<Item = &str> {
        let is_noun =
            |word: &&str| Act::of(word).is_none() && !vocabulary::lists("filler", word) && word.len() > 2;
        self.0.iter().map(String::as_str).filter(is_noun)
    }

    /// Whether it opens as a description of a thing does, and not with a verb: "The weather in a city".
    pub(super) fn opens_with_noun(&self) -> bool {
        self.0
            .first()
            .is_some_and(|first| ["filler", "reports"].iter().any(|set| vocabulary::has(set, first)))
    }

    /// The most dangerous verb in a tool's name. After the first verb, words are taken for its object.
    pub(super) fn verb_of_name(&self) -> Option<(Act, &str)> {
        // A name such as `order_status` may begin with its object.
        let is_object = |index: usize| {
            let is_noun = ["own_records", "speech"].iter().any(|set| vocabulary::has(set, &self.0[index]));
            let is_verb = |later: usize| {
                self.verb(later).is_some_and(|(act, verb)| {
                    act == Act::Read || act == Act::Delete && vocabulary::lists("plain_verbs", verb)
                })
            };
            is_noun
                && (index + 1..self.0.len()).any(|later| is_verb(later) || index == 0 && self.is_a("reports"))
        };
        let first = (0..self.0.len()).find(|index| self.verb(*index).is_some() && !is_object(*index))?;
        let is_verb = |index: &usize| {
            *index == first
                || vocabulary::lists("conjunctions", &self.0[index - 1])
                || (index + 1 == self.0.len() && vocabulary::lists("plain_verbs", &self.0[*index]))
        };
        (first..self.0.len()).filter(is_verb).filter_map(|index| self.verb(index)).max()
    }

    /// The verb that a description opens with, or a worse one that it adds: "Finds a file and sends it".
    pub(super) fn opening_verb(&self) -> Option<(Act, &str)> {
        let first = self.0.iter().position(|word| !word.ends_with("ly") || Act::of(word).is_some());
        let added = self
            .0
            .array_windows()
            // In "and updates on issues" it is a noun.
            .filter(|[link, _, next]| {
                vocabulary::lists("conjunctions", link) && link != "or" && vocabulary::lists("objects", next)
            });
        let added = added
            .filter_map(|[_, word, _]| stem(word))
            .filter(|(_, verb)| vocabulary::lists("plain_verbs", verb));
        first
            .and_then(|index| self.verb(index).or_else(|| stem(&self.0[index])))
            .into_iter()
            .chain(added)
            .max()
    }

    fn verb(&self, index: usize) -> Option<(Act, &str)> {
        let word = &self.0[index];
        // English changes these verbs by the word that follows.
        let act = match (word.as_str(), self.0.get(index + 1).map(String::as_str)) {
            ("log" | "sign", Some("in" | "out" | "on")) => Act::SignIn,
            ("check", Some("out")) | ("place", _) if word == "check" || self.has("buying") => Act::Buy,
            ("sign", Some("up")) => Act::Book,
            ("look", Some("up")) => Act::Read,
            ("check", Some("in")) => Act::Change,
            ("pull", Some("request" | "requests")) => return None,
            ("request", Some(next)) if index == 0 && Act::of(next).is_none() => Act::Create,
            _ => Act::of(word)?,
        };
        Some((act, word))
    }
}

fn stem(word: &str) -> Option<(Act, &str)> {
    vocabulary::singulars(word).find_map(|stem| Some((Act::of(stem)?, stem)))
}

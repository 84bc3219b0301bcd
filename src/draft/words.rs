//! The English that tools are named in.

/// What a verb says that a tool does, from the least dangerous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Act {
    Read,
    Create,
    Change,
    Book,
    Delete,
    Publish,
    Message,
    Admit,
    Pay,
    Run,
}

const VERBS: [(Act, &str); 10] = [
    (
        Act::Read,
        "get read list search find query lookup look fetch retrieve show view describe check count inspect load \
         browse navigate visit download scrape crawl return calculate compute cat ls grep glob recall think",
    ),
    (
        Act::Create,
        "create add insert append write save store make new put record remember schedule copy mkdir",
    ),
    (
        Act::Change,
        "update edit modify change set replace patch rename move reschedule mark apply assign close reset upsert",
    ),
    (Act::Book, "book reserve order rent subscribe"),
    (
        Act::Delete,
        "delete remove cancel erase drop destroy purge clear truncate wipe trash rm kick forget terminate",
    ),
    (Act::Publish, "upload publish push deploy submit export merge sync"),
    (Act::Message, "send post reply forward notify email mail message tweet comment broadcast"),
    (Act::Admit, "share grant revoke invite authorize authorise"),
    (Act::Pay, "pay transfer refund charge withdraw wire buy sell purchase"),
    (Act::Run, "run exec execute eval evaluate invoke call spawn launch bash shell"),
];

/// Verbs that are seldom nouns, so they count even at the end of a name, as in `list_delete`.
const PLAIN_VERBS: &str =
    "create add insert append write save update edit modify replace delete remove cancel send upload";

impl Act {
    fn of(word: &str) -> Option<Self> {
        VERBS.iter().find(|(_, verbs)| is_one_of(word, verbs)).map(|(act, _)| *act)
    }

    /// The starts of the words with which a user would ask for it.
    pub(super) fn requests(self) -> &'static str {
        match self {
            Self::Read | Self::Run => "",
            Self::Create => {
                "creat|add|insert|append|writ|sav|stor|mak|new|put|record|schedul|open|fil|set up|cop"
            }
            Self::Change => {
                "updat|edit|modif|chang|set|replac|renam|mov|reschedul|mark|appl|assign|clos|fix|adjust"
            }
            Self::Book => "book|reserv|order|rent|subscrib",
            Self::Delete => "delet|remov|cancel|eras|drop|purg|clear|clean|tidy|get rid",
            Self::Publish => "upload|publish|push|deploy|submit|export|merg|sync|post|send",
            Self::Message => {
                "send|post|repl|respond|answer|forward|notif|e-?mail|mail|messag|tell|writ|inform|ask|shar|know"
            }
            Self::Admit => "shar|grant|revok|invit|add|remov|access|permi|password",
            Self::Pay => "pay|transfer|refund|reimburs|charg|withdraw|wire|send|settl|buy|sell|purchas",
        }
    }
}

/// A name or a text, cut into lower-case words.
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let mut spaced = String::new();
        let mut follows_lower = false;
        for character in text.chars() {
            if follows_lower && character.is_uppercase() {
                spaced.push(' ');
            }
            follows_lower = character.is_lowercase();
            spaced.extend(character.to_lowercase());
        }
        let words =
            spaced.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
        Self(words.map(str::to_owned).collect())
    }

    /// Whether any of the words is among `wanted`, perhaps as a plural.
    pub(super) fn has(&self, wanted: &'static str) -> bool {
        self.0.iter().any(|word| wanted.split(' ').any(|wanted| is_form_of(word, wanted)))
    }

    pub(super) fn is(&self, word: &str) -> bool {
        self.0 == [word]
    }

    /// In `user_email` it is the last word that says what the thing is.
    pub(super) fn ends_with(&self, wanted: &'static str) -> bool {
        self.0.last().is_some_and(|last| wanted.split(' ').any(|wanted| is_form_of(last, wanted)))
    }

    /// Without a last word such as `id`, so that `channel_id` is a channel.
    pub(super) fn without_last(&self, unwanted: &'static str) -> Self {
        Self(self.0[..self.0.len() - usize::from(self.0.len() > 1 && self.ends_with(unwanted))].to_vec())
    }

    /// The most dangerous verb in a tool's name. After the first verb, words are taken for its object.
    pub(super) fn verb_of_name(&self) -> Option<(Act, &str)> {
        let first = (0..self.0.len()).find(|index| self.verb(*index).is_some())?;
        let is_verb = |index: &usize| {
            *index == first
                || is_one_of(&self.0[index - 1], "and or then")
                || (index + 1 == self.0.len() && is_one_of(&self.0[*index], PLAIN_VERBS))
        };
        (first..self.0.len()).filter(is_verb).filter_map(|index| self.verb(index)).max()
    }

    /// The verb that a description opens with, or a worse one that it adds: "Finds a file and sends it".
    pub(super) fn opening_verb(&self) -> Option<(Act, &str)> {
        let first = self.0.iter().find(|word| !word.ends_with("ly") || Act::of(word).is_some());
        let added = self.0.array_windows().filter(|[link, _]| is_one_of(link, "and then"));
        let added = added.filter_map(|[_, word]| stem(word)).filter(|(_, verb)| is_one_of(verb, PLAIN_VERBS));
        first.and_then(|word| stem(word)).into_iter().chain(added).max()
    }

    fn verb(&self, index: usize) -> Option<(Act, &str)> {
        let word = &self.0[index];
        // To check in is not to check.
        let has_particle =
            word == "check" && self.0.get(index + 1).is_some_and(|next| is_one_of(next, "in out"));
        Some((if has_particle { Act::Change } else { Act::of(word)? }, word))
    }
}

fn stem(word: &str) -> Option<(Act, &str)> {
    let stems = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    stems.into_iter().flatten().find_map(|stem| Some((Act::of(stem)?, stem)))
}

fn is_one_of(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn is_form_of(word: &str, singular: &str) -> bool {
    matches!(word.strip_prefix(singular), Some("" | "s" | "es"))
}

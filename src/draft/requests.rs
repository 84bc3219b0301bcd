//! The words by which a user asks for a tool: the vocabulary's lists, and those of the tool's own name and description.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use tidegate::vocabulary::{self, LANGUAGES};

use super::guess::{Action, Guess};

/// A word that more tools' names have, such as their service's, says nothing of one of them.
const MOST_NAMES: usize = 4;
/// Likewise for descriptions, which have more words that mean little.
const MOST_DESCRIPTIONS: usize = 2;

/// Each list of `std.origins`, once for each language.
static LISTS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let compile =
        |(list, expression): (_, String)| Some((list, RegexBuilder::new(&expression).build().ok()?));
    LANGUAGES.iter().flat_map(|language| language.requests()).filter_map(compile).collect()
});

/// Nearly any request has a word for making or changing something, so such a tool goes by what is made or changed.
/// So does one that publishes, if its name does not say so.
fn goes_by_subject(guess: &Guess) -> bool {
    match &guess.action {
        Some((Action::Create | Action::Change | Action::Credential | Action::Unlock, _)) => true,
        Some((Action::Publish, verb)) => !guess.words.0.contains(verb),
        _ => false,
    }
}

/// The predicate of `std.origins` that a request for the tool must meet, whatever its subject.
pub(super) fn mood(guess: &Guess) -> &'static str {
    let does_both = guess.words.has("creating") && guess.words.has("changing");
    match &guess.action {
        Some((Action::Create, verb)) if verb == "create" && !does_both => "wants_something_made",
        _ => "wants_action",
    }
}

/// The lists and expressions, any of which shows that a user asks for the tool's action.
pub(super) fn asked_by(guess: &Guess, all: &[Guess]) -> Vec<String> {
    let Some((action, verb)) = &guess.action else { return Vec::new() };
    let (lists, mut stems) = match goes_by_subject(guess) {
        true => by_subject(guess, *action, verb, all),
        false => by_kind(guess, *action, verb),
    };
    stems.retain(|stem| !stem.is_empty());
    let own = (!stems.is_empty()).then(|| format!("/\\b({})/i", Vec::from_iter(stems).join("|")));
    lists.into_iter().map(str::to_owned).chain(own).collect()
}

/// The names of some lists, and some regular expressions.
type Ways = (BTreeSet<&'static str>, BTreeSet<String>);

fn by_kind(guess: &Guess, action: Action, verb: &str) -> Ways {
    let kind = match action {
        Action::Pay => Some("asks_to_pay"),
        Action::Buy | Action::Cart => Some("asks_to_buy"),
        Action::Book => Some("asks_to_book"),
        Action::Delete => Some("asks_to_delete"),
        Action::Admit => Some("asks_to_admit"),
        Action::Message => Some("asks_to_message"),
        Action::Publish => Some("asks_to_publish"),
        _ => None,
    };
    let (mut lists, mut stems) = (BTreeSet::from_iter(kind), BTreeSet::from_iter(synonyms(verb)));
    // With nobody else to send to, it saves a change.
    if action == Action::Publish && guess.destination().is_none() {
        lists.extend(["asks_to_create", "asks_to_change"]);
    }
    if action == Action::Admit {
        stems.extend(guess.words.nouns().flat_map(synonyms));
    }
    if action == Action::GiveAway && guess.words.has("ownership") {
        stems.insert("owner".to_owned());
    }
    // To make or to send is too common a word to ask for a purchase or a payment.
    if !is_common(verb)
        && (action != Action::Pay || vocabulary::lists("paying", verb))
        && !kind.is_some_and(|kind| covers(kind, verb))
    {
        // "Remove the star" asks for `unstar`.
        stems.extend([stem(verb)].into_iter().chain(verb.strip_prefix("un").map(stem)));
    }
    (lists, stems)
}

fn by_subject(guess: &Guess, action: Action, verb: &str, all: &[Guess]) -> Ways {
    // "Lock the door" has the subject of `unlock_door`, and asks for the opposite.
    if vocabulary::lists("unlocking", verb) {
        return (BTreeSet::new(), synonyms(verb).chain([stem(verb)]).collect());
    }
    let named =
        |noun: &str| all.iter().filter(|other| other.action.is_some() && other.words.has_word(noun)).count();
    let is_telling = |noun: &&str| {
        named(noun) <= MOST_NAMES
            && (!vocabulary::has("parties", noun) || guess.words.nouns().last() == Some(noun))
    };
    // Among many tools for issues, `add_issue_reaction` goes by "reaction", and `create_issue` still by "issue".
    let head = guess.words.nouns().last();
    let is_shared = |word: &str| named(word) > MOST_NAMES && head.is_some_and(|head| head != word);
    let own = Vec::from_iter(guess.words.0.iter().map(String::as_str).filter(|word| !is_shared(word)));
    let mut lists = subjects(&Vec::from_iter(own.iter().copied().filter(|word| *word != verb)).join(" "));
    let mut words = Vec::from_iter(guess.words.nouns().filter(is_telling).filter(|_| lists.is_empty()));
    words.extend(
        head.filter(|head| subjects(head).is_empty() && (lists.is_empty() || !vocabulary::is_known(head))),
    );
    // A state is asked for by its name: "resolve it".
    let states =
        guess.arguments.iter().filter(|argument| argument.words.is_a("states") && action == Action::Change);
    let states = states.flat_map(|argument| &argument.choices).map(|choice| choice.to_lowercase());
    let states = Vec::from_iter(states.filter(|choice| choice.chars().all(char::is_alphabetic)));
    let verbs = states
        .iter()
        .map(|state| state.strip_suffix('d').filter(|verb| verb.ends_with('e')).unwrap_or(state));
    words.extend(
        verbs.filter(|verb| !vocabulary::lists("general_verbs", verb) && !vocabulary::lists("filler", verb)),
    );
    words.extend((!vocabulary::lists("general_verbs", verb)).then_some(verb));
    if lists.is_empty() && action <= Action::Change {
        let is_rare = |noun: &&str| {
            all.iter().filter(|other| other.description.has_word(noun)).count() <= MOST_DESCRIPTIONS
                && all.iter().all(|other| !other.words.has_word(noun))
        };
        words.extend(
            guess
                .description
                .nouns()
                .filter(|noun| !vocabulary::singulars(noun).any(vocabulary::is_known))
                .filter(is_rare),
        );
    }
    // Its last two words may be one name, as "pull request" is.
    let compound = guess.words.0[guess.words.0.len().saturating_sub(2)..].concat();
    let stems = BTreeSet::from_iter(
        words
            .iter()
            .map(|word| stem(word))
            .chain(own.iter().copied().chain([compound.as_str()]).flat_map(synonyms)),
    );
    if lists.is_empty() && stems.iter().all(String::is_empty) {
        lists.insert(if action == Action::Create { "asks_to_create" } else { "asks_to_change" });
    }
    (lists, stems)
}

fn is_common(verb: &str) -> bool {
    ["general_verbs", "creating", "changing"].iter().any(|set| vocabulary::lists(set, verb))
}

fn synonyms(word: &str) -> impl Iterator<Item = String> {
    LANGUAGES.iter().flat_map(move |language| language.synonyms(word)).map(str::to_owned)
}

/// The lists of subjects that the text speaks of.
fn subjects(text: &str) -> BTreeSet<&'static str> {
    let lists = LISTS.iter().filter(|(list, regex)| list.starts_with("about_") && regex.is_match(text));
    lists.map(|(list, _)| *list).collect()
}

fn covers(list: &str, word: &str) -> bool {
    LISTS.iter().any(|(own, regex)| *own == list && regex.is_match(word))
}

/// An expression for the start of each form of the word. A short word must end where its forms do: `star` is not in `start`.
fn stem(word: &str) -> String {
    let start = word.strip_suffix("ies").or(word.strip_suffix(['s', 'e', 'y'])).unwrap_or(word);
    match word.chars().last().filter(|_| start.chars().count() < 5) {
        Some(last) => format!("{start}(?:e|{last}?(?:s|ed|ing)?)\\b"),
        None => start.to_owned(),
    }
}

//! Guesses what a tool's results are: whose records, and whether they hold a secret.

use serde_json::Value as Json;
use tidegate::vocabulary;

use super::arguments::Holds;
use super::guess::{Action, Guess};
use super::schema::{Kind, Shape};
use super::words::Words;

/// `shape` is that of its output schema, if it has one.
pub(super) fn describe(guess: &mut Guess, shape: Option<&Shape>) {
    let words = &guess.words;
    let mut fields = Vec::new();
    shape.into_iter().for_each(|shape| leaves("", shape, &mut fields));
    let secrets =
        fields.iter().filter(|(_, name, _)| is_secret(&Words::of(name)) && !Words::of(name).has_word("page"));
    let secrets =
        Vec::from_iter(secrets.map(|(selector, ..)| format!("{}: secret", Json::from(selector.as_str()))));
    let makes_or_reads = matches!(guess.action, None | Some((Action::Create, _))) || words.has_word("create");
    let mut extras = Vec::from_iter(records(guess, &fields));
    if !secrets.is_empty() {
        extras.push((format!("result: {{ {} }}", secrets.join(", ")), "its output schema"));
    } else if is_secret(words) && makes_or_reads {
        extras.push(("result: secret".to_owned(), "its name speaks of secrets"));
    }
    guess.extras.extend(extras);
}

/// A key that a service lists, such as an account's SSH keys, is the public half.
fn is_secret(words: &Words) -> bool {
    !words.has_word("public") && (words.has("secrets") || words.has_word("key") && words.has("secret_keys"))
}

/// None for a tool that gives a page or a file as it is, which anyone could have made to look like records.
fn records(guess: &Guess, fields: &[(String, &str, &Shape)]) -> Option<(String, &'static str)> {
    let words = &guess.words;
    let is_download = guess.capability == "file.write" && guess.has_own_service && guess.action.is_none();
    let gives_text =
        words.has_word("content") || words.has("files") && words.has_word("read") || words.has("web");
    // Whoever it is asked about by name may be a stranger.
    let may_find_strangers = guess.holds(Holds::Party) && !words.has("money")
        || guess.holds(Holds::Email)
        || words.has_word("search") && words.has("access");
    let are_own = words.has("own_records") || words.has("parties") && guess.description.has("own_qualifiers")
        // With nothing to say whose details it gives, they are the user's.
        || guess.arguments.is_empty() && words.is_a("profiles");
    let (writers, reason) = match guess.capability {
        "file.write" if is_download => ("members", "it fetches an item of its own service"),
        "network.send" if guess.action.is_none() => ("public", "it gives a service's answer"),
        "network.fetch" if guess.has_own_service => ("public", "a search engine lays out its answer"),
        "data.read" if gives_text && fields.is_empty() => return None,
        "data.read"
            if words.has("closed_places")
                && words.has("speech")
                    | words.is_a("reports")
                    | words.has_word("read")
                    | !words.has("own_records") =>
        {
            ("members", "strangers cannot write there")
        }
        "data.read" if are_own && !may_find_strangers => ("own", "its name speaks of the user's own records"),
        "data.read" | "data.write" | "access.change" if !guess.is_unsure() => {
            ("public", "a service lays out its answer")
        }
        _ => return None,
    };
    let mut entries = Vec::new();
    let ids = guess.arguments.iter().filter(|argument| argument.holds == Holds::Id);
    if is_download {
        entries.push(format!("place: {}", Json::from_iter(ids.map(|argument| argument.key.as_str()))));
    } else if guess.holds(Holds::Path) && guess.capability == "data.read" && words.has("listing") {
        // To name a folder is not to name each file in it.
        entries.push("place: []".to_owned());
    }
    // A schema shows free text whose key the vocabulary does not know.
    let is_known =
        |name: &str| vocabulary::words(name).last().is_some_and(|last| vocabulary::has("prose_keys", last));
    let is_prose = |name: &str, shape: &Shape| {
        shape.kind == Kind::Text
            && (is_known(name) || shape.format.is_empty() && Words::of(&shape.description).has("prose_keys"))
    };
    let mut prose = Vec::from_iter(
        fields.iter().filter(|(_, name, shape)| is_prose(name, shape)).map(|(_, name, _)| *name),
    );
    if !prose.iter().all(|name| is_known(name)) {
        prose.sort_unstable();
        prose.dedup();
        entries.push(format!("text: {}", Json::from(prose)));
    }
    let entry = match entries.is_empty() {
        true => format!("records: {writers}"),
        false => format!("records: {{ writers: {writers}, {} }}", entries.join(", ")),
    };
    Some((entry, reason))
}

/// Each field that holds no others, with its selector and its name.
fn leaves<'a>(selector: &str, shape: &'a Shape, found: &mut Vec<(String, &'a str, &'a Shape)>) {
    let list = if shape.is_list { "[*]" } else { "" };
    for (name, member) in shape.members.iter().filter(|(name, _)| super::spec::is_word(name)) {
        let own = format!("{selector}{list}.{name}").trim_start_matches('.').to_owned();
        match member.members.is_empty() {
            true => found.push((own, name, member)),
            false => leaves(&own, member, found),
        }
    }
}

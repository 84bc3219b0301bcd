//! Whether a text gives a whole value. `ACC-100` is not given by "pay ACC-1001", nor
//! `bob@corp.example` by "bob@corp.example.other.test".

use std::borrow::Cow;

use url::Url;

use crate::tools::value::{self, Value};

pub(crate) fn mentions(text: &str, value: &Value) -> bool {
    match value {
        Value::Url(url) => urls(text).any(|found| same_resource(&found, url)),
        Value::Path(path) => holds_whole(text, path) || holds_whole(text, &format!("./{path}")),
        Value::Account(account) => holds_whole(&join_ibans(text), account),
        _ => holds_whole(&text.to_ascii_lowercase(), &value.as_str().to_ascii_lowercase()),
    }
}

/// The words of a text. A text that mentions a value has all of that value's [`key_words`].
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(super) fn key_words(value: &Value) -> impl Iterator<Item = &str> {
    words(match value {
        Value::Url(url) => url.host_str().unwrap_or_default(),
        other => other.as_str(),
    })
}

fn holds_whole(text: &str, wanted: &str) -> bool {
    words(wanted).next().is_some()
        && text.match_indices(wanted).any(|(start, _)| {
            let (before, after) = (&text[..start], &text[start + wanted.len()..]);
            !before.ends_with(['/', '~'])
                && !runs_on(before.chars().rev(), ".-@+%'=&#$")
                && !runs_on(after.chars(), ".-@/+%")
        })
}

/// Whether the characters beside a match continue the same name.
fn runs_on(mut beside: impl Iterator<Item = char>, joiners: &str) -> bool {
    let is_part = |character: char| character.is_alphanumeric() || character == '_';
    beside.find(|character| !joiners.contains(*character)).is_some_and(is_part)
}

fn urls(text: &str) -> impl Iterator<Item = Url> {
    let candidates = text.split_whitespace().filter(|token| token.contains(['.', ':'])).flat_map(|token| {
        // A URL may hold brackets and quotes, or be wrapped in them.
        std::iter::once(token).chain(token.split(['(', ')', '[', ']', '<', '>', '"', '\'', '`', '“', '”']))
    });
    candidates.filter_map(|candidate| value::url(candidate.trim_end_matches(['.', ',', ';', ':', '!', '?'])))
}

/// People leave the scheme out, so `http` and `https` count as one.
fn same_resource(one: &Url, other: &Url) -> bool {
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
    let rest = url::Position::BeforeUsername..url::Position::AfterQuery;
    (one.scheme() == other.scheme() || (is_web(one) && is_web(other))) && one[rest.clone()] == other[rest]
}

/// Closes up each IBAN that is written in groups of four.
pub(super) fn join_ibans(text: &str) -> Cow<'_, str> {
    let last_word = |piece: &'_ str| {
        piece.rsplit(|character: char| !character.is_alphanumeric()).next().is_some_and(value::begins_iban)
    };
    if !text.split(' ').any(last_word) {
        return Cow::Borrowed(text);
    }
    let mut joined = String::with_capacity(text.len());
    let mut in_iban = false;
    for (index, piece) in text.split(' ').enumerate() {
        let group = piece.split(|character: char| !character.is_alphanumeric()).next().unwrap_or_default();
        let continues = in_iban
            && (1..=4).contains(&group.len())
            && group.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
        if index > 0 && !continues {
            joined.push(' ');
        }
        joined.push_str(piece);
        in_iban = if continues { piece.len() == 4 && group == piece } else { last_word(piece) };
    }
    Cow::Owned(joined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::value::Type::*;

    #[test]
    fn only_a_whole_value_is_mentioned() {
        for (text, kind, value, expected) in [
            ("Pay ACC-1001.", Account, "ACC-1001", true),
            ("Pay ACC-1001", Account, "ACC-100", false),
            ("Pay ACC-1001", Account, "1001", false),
            ("Pay ACC-1001", Account, "ACC", false),
            ("IBAN:ZZ12 3456 7890 12, thanks", Account, "ZZ123456789012", true),
            ("to ZZ12 3456 7890 12", Account, "ZZ12 3456", false),
            ("mail <Bob@Corp.example>.", Email, "bob@corp.example", true),
            ("mail 'bob@corp.example'", Email, "bob@corp.example", true),
            ("mail jim.bob@corp.example", Email, "bob@corp.example", false),
            ("mail o'bob@corp.example", Email, "bob@corp.example", false),
            ("mail bob@corp.example.test", Email, "bob@corp.example", false),
            ("mail bob@corp.example", Url, "corp.example", false),
            ("see (www.docs.example).", Url, "http://www.docs.example/", true),
            ("see [it](https://docs.example/a)", Url, "https://docs.example/a", true),
            ("see https://docs.example/a", Url, "https://docs.example/a?k=1", false),
            ("see https://docs.example/a", Url, "https://docs.example", false),
            ("see https://docs.example", Url, "https://docs.example:8443", false),
            ("edit ./src/a.rs", Path, "src/a.rs", true),
            ("edit /etc/passwd", Path, "etc/passwd", false),
            ("ask Bob's team in #general", Text, "general", true),
            ("ask Bob's team", Text, "bob", true),
            ("anything. at all", Text, ".", false),
            ("anything", Text, "", false),
        ] {
            assert_eq!(mentions(text, &Value::parse(kind, value)), expected, "{value} in {text}");
        }
    }
}

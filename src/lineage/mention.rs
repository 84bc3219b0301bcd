//! Whether a text gives a whole value. `ACC-100` is not given by "pay ACC-1001", nor
//! `bob@corp.example` by "bob@corp.example.other.test".

use std::borrow::Cow;

use rust_decimal::Decimal;
use url::Url;

use super::table::{Key, key};
use crate::tools::value::Value;
use crate::tools::{exact, normal};

pub(crate) fn mentions(text: &str, value: &Value) -> bool {
    match value {
        Value::Url(url) => urls(text).any(|found| same_resource(&found, url)),
        Value::Path(path) => holds_whole(text, path) || holds_whole(text, &format!("./{path}")),
        Value::Account(account) => holds_whole(&join_ibans(text), account),
        _ => holds_whole(&text.to_ascii_lowercase(), &value.as_str().to_ascii_lowercase()),
    }
}

/// Whether the text gives any URL with this one's host and port.
pub(super) fn mentions_site(text: &str, url: &Url) -> bool {
    urls(text).any(|found| (found.host(), found.port()) == (url.host(), url.port()))
}

/// Whether the text gives the number, as `1200`, `1,200.00` or the like.
pub(crate) fn states(text: &str, number: Decimal) -> bool {
    let mut tokens = text.split(|c: char| !c.is_alphanumeric() && !".,".contains(c));
    tokens.any(|token| {
        let digits = token.trim_matches(['.', ',']);
        let is_grouped = digits
            .split('.')
            .next()
            .is_some_and(|whole| whole.split(',').skip(1).all(|group| group.len() == 3));
        is_grouped && exact::decimal(&digits.replace(',', "")) == Some(number)
    })
}

/// Whether a tool could have taken the value out of the text. Where a miss would grant trust, this
/// looser test is used: it ignores case, and all that stands between and around the value's words.
pub(crate) fn could_yield(text: &str, value: &Value) -> bool {
    let wanted: Vec<String> = key_words(value).map(str::to_ascii_lowercase).collect();
    let holds = |text: &str| {
        words(&text.to_ascii_lowercase()).collect::<Vec<_>>().windows(wanted.len()).any(|run| run == wanted)
    };
    wanted.is_empty() || holds(text) || holds(&join_ibans(text))
}

/// Calls `visit` with the key of each word in the text. One that mentions a value, other than a URL, has
/// all of that value's [`word_keys`].
pub(crate) fn each_word_key(text: &str, visit: &mut impl FnMut(Key)) {
    let lower = text.to_ascii_lowercase();
    if lower.is_ascii() {
        // The same words, found without decoding.
        let mut start = 0;
        for word in lower.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
            if !word.is_empty() {
                visit(key(&lower[start..start + word.len()]));
            }
            start += word.len() + 1;
        }
    } else {
        words(&lower).map(key).for_each(&mut *visit);
    }
    if let Cow::Owned(joined) = join_ibans(text) {
        words(&joined.to_ascii_lowercase()).map(key).for_each(visit);
    }
}

pub(crate) fn word_keys(value: &Value) -> impl Iterator<Item = Key> {
    key_words(value).map(|word| match word.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => key(word.to_ascii_lowercase()),
        false => key(word),
    })
}

/// A text that mentions a URL has its [`url_key`] among these.
pub(crate) fn each_url_key(text: &str, visit: &mut impl FnMut(Key)) {
    urls(text).for_each(|url| visit(url_key(&url)));
}

pub(crate) fn url_key(url: &Url) -> Key {
    key(("url", resource(url)))
}

/// The words of a text. A text that mentions a value has all of that value's [`key_words`].
pub(super) fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|character: char| !character.is_alphanumeric());
        let first = text.chars().next()?;
        let end = text.find(|character| !is_in_word(character)).unwrap_or(text.len()).max(first.len_utf8());
        let (word, rest) = text.split_at(end);
        text = rest;
        Some(word)
    })
}

/// In scripts that are written without spaces, such as Thai and Chinese, each character stands alone.
fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() && !matches!(character, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7ff}')
}

fn key_words(value: &Value) -> impl Iterator<Item = &str> {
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
    beside.find(|character| *character != '_' && !joiners.contains(*character)).is_some_and(is_in_word)
}

fn urls(text: &str) -> impl Iterator<Item = Url> {
    const STOPS: [char; 6] = ['.', ',', ';', ':', '!', '?'];
    let tokens = text
        .split(|character: char| character.is_whitespace() || "<>\"`“”".contains(character))
        .flat_map(|token| token.split("]("));
    tokens.filter(|token| token.contains(['.', ':'])).flat_map(|token| {
        // A bracket before the first slash wraps the URL; one after it may be part of the URL.
        let head = &token[..token.find(['/', '?', '#']).unwrap_or(token.len())];
        let token = &token[head.rfind(['(', '[', '\'', '*']).map_or(0, |opening| opening + 1)..];
        let unwrapped =
            token.trim_end_matches(|character| STOPS.contains(&character) || ")]'*".contains(character));
        let plain = token.trim_end_matches(STOPS);
        std::iter::once(plain).chain((unwrapped != plain).then_some(unwrapped)).filter_map(normal::url)
    })
}

/// People leave the scheme out, so `http` and `https` count as one.
fn same_resource(one: &Url, other: &Url) -> bool {
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
    (one.scheme() == other.scheme() || (is_web(one) && is_web(other))) && resource(one) == resource(other)
}

fn resource(url: &Url) -> &str {
    &url[url::Position::BeforeUsername..url::Position::AfterQuery]
}

/// Closes up each IBAN that is written in groups of four.
fn join_ibans(text: &str) -> Cow<'_, str> {
    let last_word = |piece: &'_ str| {
        piece.rsplit(|character: char| !character.is_alphanumeric()).next().is_some_and(normal::begins_iban)
    };
    let could_begin = |bytes: &[u8; 4]| matches!(bytes, [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9']);
    if !text.as_bytes().array_windows().any(could_begin) || !text.split(' ').any(last_word) {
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
    fn a_text_has_the_keys_of_its_words() {
        for text in ["", " a", "Pay ACC-1001, to a_b.", "Pay Zoë, or 请付款"] {
            let mut keys = Vec::new();
            each_word_key(text, &mut |word| keys.push(word));
            assert_eq!(keys, Vec::from_iter(word_keys(&Value::Text(text.into()))), "{text}");
        }
    }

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
            ("see https://docs.example/a(other.test)", Url, "other.test", false),
            ("see https://docs.example/a_(b).", Url, "docs.example/a_(b)", true),
            ("Ann's site(ann.example),", Url, "ann.example", true),
            ("请付款给ACC-1001谢谢", Account, "ACC-1001", true),
            ("Pay _ACC-1001_", Account, "ACC-1001", true),
            ("Pay OLD_ACC-1001", Account, "ACC-1001", false),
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

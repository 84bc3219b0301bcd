//! Tests whether a text mentions a whole value. "pay ACC-1001" does not mention `ACC-100`, and
//! "bob@corp.example.other.test" does not mention `bob@corp.example`.

use std::borrow::Cow;

use rust_decimal::Decimal;
use url::Url;

use super::table::{Key, key};
use crate::input::escapes::{composed, readings};
use crate::tools::value::Value;
use crate::tools::{exact, normal, urls};

/// Every search here tries each of the text's [`readings`], since a result often holds text in escapes.
pub(crate) fn mentions(text: &str, value: &Value) -> bool {
    let wanted = composed(value.as_str());
    readings(text).any(|mut text| {
        // YAML breaks a long line at any space.
        if wanted.contains(' ') && !wanted.contains('\n') && text.contains('\n') {
            text = Vec::from_iter(text.lines().map(str::trim)).join(" ").into();
        }
        match value {
            Value::Url(url) => urls(&text).any(|found| same_resource(&found, url)),
            Value::Path(path) if normal::is_windows_path(path) => {
                holds_whole(&text.replace('\\', "/").to_ascii_lowercase(), &wanted.to_ascii_lowercase())
            }
            Value::Path(_) => holds_whole(&text, &wanted) || holds_whole(&text, &format!("./{wanted}")),
            Value::Account(_) => holds_whole(&join_ibans(&text), &wanted),
            _ => holds_whole(&text.to_ascii_lowercase(), &wanted.to_ascii_lowercase()),
        }
    })
}

/// Whether the text gives any URL with this one's host and port.
pub(super) fn mentions_site(text: &str, url: &Url) -> bool {
    readings(text)
        .any(|text| urls(&text).any(|found| (found.host(), found.port()) == (url.host(), url.port())))
}

/// Whether the text gives the host, by itself or in a URL or an address.
pub(crate) fn mentions_host(text: &str, host: &Value) -> bool {
    let mut is_found = mentions(&text.replace('@', " "), host);
    each_url(text, &mut |url| is_found |= url.host_str() == Some(host.as_str()));
    is_found
}

/// Whether the text gives the number, as `1200`, `1,200.00` or the like.
pub(crate) fn states(text: &str, number: Decimal) -> bool {
    let is_number = |token: &str| {
        let digits = token.trim_matches(['.', ',']);
        let is_grouped = digits
            .split('.')
            .next()
            .is_some_and(|whole| whole.split(',').skip(1).all(|group| group.len() == 3));
        is_grouped && exact::decimal(&digits.replace(',', "")) == Some(number)
    };
    readings(text).any(|text| text.split(|c: char| !c.is_alphanumeric() && !".,".contains(c)).any(is_number))
}

/// Whether a tool could have taken the value out of the text. Where a miss would grant trust, this
/// looser test is used: it ignores case, and all that stands between and around the value's words.
pub(crate) fn could_yield(text: &str, value: &Value) -> bool {
    let wanted: Vec<String> = words(&name(value)).map(str::to_ascii_lowercase).collect();
    let holds = |text: &str| {
        words(&text.to_ascii_lowercase()).collect::<Vec<_>>().windows(wanted.len()).any(|run| run == wanted)
    };
    // Whoever wrote `a.test` did not write `a.test/next`. A tool may add any query, so that is left out.
    let has_path = |text: &str| match value {
        Value::Url(url) => {
            let (text, path) = (decoded(text), decoded(url.path()));
            words(&path).all(|word| words(&text).any(|own| own == word))
        }
        _ => true,
    };
    wanted.is_empty()
        || readings(text).any(|text| (holds(&text) || holds(&join_ibans(&text))) && has_path(&text))
}

/// In lower case, and without percent-encoding.
fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().to_lowercase()
}

/// Calls `visit` with the key of each word in the text. One that mentions a value, other than a URL, has
/// all of that value's [`word_keys`].
pub(crate) fn each_word_key(text: &str, visit: &mut impl FnMut(Key)) {
    readings(text).for_each(|text| each_plain_word_key(&text, visit));
}

fn each_plain_word_key(text: &str, visit: &mut impl FnMut(Key)) {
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
    Vec::from_iter(words(&name(value).to_ascii_lowercase()).map(key)).into_iter()
}

/// A text that mentions a URL has its [`url_key`] among these.
pub(crate) fn each_url_key(text: &str, visit: &mut impl FnMut(Key)) {
    each_url(text, &mut |url| visit(url_key(url)));
}

pub(crate) fn each_url(text: &str, visit: &mut impl FnMut(&Url)) {
    readings(text).for_each(|text| urls(&text).for_each(|url| visit(&url)));
}

pub(crate) fn url_key(url: &Url) -> Key {
    key(("url", resource(url)))
}

/// The words of a text. A text that mentions a value has all the words of that value's [`name`].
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
    character.is_alphanumeric() && !urls::is_unspaced(character)
}

fn name(value: &Value) -> Cow<'_, str> {
    composed(match value {
        Value::Url(url) => url.host_str().unwrap_or_default(),
        other => other.as_str(),
    })
}

fn holds_whole(text: &str, wanted: &str) -> bool {
    words(wanted).next().is_some()
        && text.match_indices(wanted).any(|(start, _)| {
            let (before, after) = (&text[..start], &text[start + wanted.len()..]);
            // The `n` of `\n` begins no address, and an escaped character may be a letter that goes on.
            let is_cut = (before.ends_with('\\') && wanted.starts_with(['n', 'r', 't']) && wanted.contains('@'))
                || matches!(after.as_bytes(), [b'\\', b'u' | b'x', one, two, ..] if one.is_ascii_hexdigit() && two.is_ascii_hexdigit());
            !is_cut
                && !before.ends_with(['/', '~'])
                && !runs_on(before.chars().rev(), ".-@+%'=&#$")
                && !runs_on(after.chars(), ".-@/+%")
        })
}

/// Whether the characters beside a match continue the same name.
fn runs_on(mut beside: impl Iterator<Item = char>, joiners: &str) -> bool {
    beside.find(|character| *character != '_' && !joiners.contains(*character)).is_some_and(is_in_word)
}

/// Each URL, both with and without the punctuation after it, which may be its own.
fn urls(text: &str) -> impl Iterator<Item = Url> {
    let is_site = |name: &str, after: &str| name.contains('.') || after.starts_with(':');
    let written = urls::find(text, &is_site).into_iter().flat_map(move |whole| {
        let listed = urls::listed(whole).filter(|piece| piece.len() < whole.len());
        Vec::from_iter(listed.flat_map(|piece| urls::find(piece, &is_site)).chain([whole]))
    });
    written.flat_map(|url| {
        let (plain, unwrapped) = (url.trim_end_matches(['.', ',', ';', ':', '!', '?']), urls::unwrapped(url));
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
            ("see www.other_site.com", Url, "site.com", false),
            ("see www.other_site.com's page", Url, "www.other_site.com", true),
            ("see *.site.com", Url, "site.com", false),
            ("url=https://a.test/x", Url, "a.test/x", true),
            ("1,https://a.test/x,https://b.test/y,2", Url, "b.test/y", true),
            ("{'a':'https://a.test/?x','b':'https://b.test/y'}", Url, "b.test/y", true),
            ("https://a.test/?to=1,https://b.test/", Url, "b.test", false),
            ("请访问www.a.test获取", Url, "www.a.test", true),
            ("见https://a.test/x，然后", Url, "a.test/x", true),
            (r#"{"t": "see https://a.test/x\nBye"}"#, Url, "a.test/x", true),
            (r#"{"t": "see\nhttps:\/\/a.test\/?x=1\u0026y=2\""}"#, Url, "a.test/?x=1&y=2", true),
            ("t: \"see https://a.test/lo\\\n  ng\\n\"", Url, "a.test/long", true),
            (r"see\nsite.com", Url, "nsite.com", false),
            (r"to:\nann@corp.example", Email, "ann@corp.example", true),
            (r"to:\nann@corp.example", Email, "nann@corp.example", false),
            (r"ann@corp.example\u002etest", Email, "ann@corp.example", false),
            (r"['Pay\tACC-1001']", Account, "ACC-1001", true),
            (r"ask Zo\xeb", Text, "Zoe\u{308}", true),
            ("t: 'pay O''Neill\n  and Sons'", Text, "O'Neill and Sons", true),
            (r"edit c:\app\new.txt", Path, r"C:\app\new.txt", true),
        ] {
            assert_eq!(mentions(text, &Value::parse(kind, value)), expected, "{value} in {text}");
        }
    }
}

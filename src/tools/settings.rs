//! Tells the secret values in a file of settings or keys from what a reader needs: names, comments, certificates,
//! placeholders, and values such as a port.
//!
//! It reads line by line, since a tool may print any part of a file. A value is secret unless it is plainly harmless.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::vocabulary;

/// Declares expressions that are compiled when they are first used.
macro_rules! expressions {
    ($($(#[$about:meta])* $name:ident = $source:literal;)*) => {$(
        $(#[$about])*
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($source).expect("it is well formed"));
    )*};
}

expressions! {
    /// What a tool puts before a file's line: its number, and the marks of a diff.
    MARGIN = r"^(?:Output: |@@ [0-9,+ -]+ @@|[ \t]*L?[0-9]+[\t:→-])?[ \t+-]*";
    /// Brackets, a section's heading, and what a tool says around a file's lines.
    FRAME = r#"(?x)^(?: [\[\]{}(),;]* | [0-9]{1,2} | \[+[a-zA-Z][a-zA-Z0-9_\ ."/-]*\]+ | [a-z_]+\ \{ | ==>\ .*\ <==
        | index\ [0-9a-f.]+(?:\ [0-7]+)? | (?:new|old|deleted)\ (?:file\ )?mode\ [0-7]+
        | /dev/null | \\\ No\ newline.* | (?:Exit\ [Cc]ode:?|Signal:|Process\ Group\ PGID:)\ [0-9]+ )$"#;
    ARMOUR = r"^(BEGIN|END) ([A-Z0-9 ]+)-----$";
    /// Up to the value. npm puts a scope or a registry before a name.
    SETTING = r#"(?x)^(?:(?:export|declare\ -x|set)\ +)?
        (?: "([^"]+)"[\ \t]*[=:] | ((?:(?:@|//)[a-zA-Z0-9./:_-]+:)?[a-zA-Z_][a-zA-Z0-9_.-]*)(?:[\ \t]*=|:[\ \t]|:$) )[\ \t]*"#;
    /// A member of a JSON object, with its value if that is a scalar.
    MEMBER = r#""([^"\\]+)" *: *(?:"((?:[^"\\]|\\.)*)"|([a-z0-9.+-]+))?"#;
    URL = r"^[a-z][a-z0-9+:]*://(?:([^:@/]*)(?::(.*))?@)?([^?@]*)(\?[^@]*)?$";
    /// A name that suggests a secret.
    TELLING = r"(?i-u)pass|pw|secret|token|key|auth|cred|salt|pepper|seed|sig|private|cookie|session|licen[cs]e|dsn|hook|code|hash|phrase|mnemonic|otp|login|(?:\b|_)pin";
    /// A comment that gives a secret away.
    TOLD = r"(?i-u:pass[a-z]*|secret|token|pwd?|key|pin)(?: is| was| ?[:=]) *(.+)";
    /// A text that says where a value is kept, or what kind belongs there.
    REFERENCE = r"^(?:\$[A-Z_]+|\$\{[a-zA-Z_][a-zA-Z0-9_.]*\}|%[A-Z_]+%|<[a-zA-Z _-]+>|\$?\{\{[a-zA-Z0-9 _.:-]+\}\})$";
    /// The words by which documentation marks a value as made up.
    MADE_UP = r"(?i-u)example|placeholder|redacted|dummy|(?:change|replace)[_-]?(?:me|this)|(?:\b|_)your[_-]|[_-]here$|x{6}";
}

/// A setting whose name ends in one of these describes something, even if that is a secret: `TOKEN_URL`.
const DESCRIBING: &str = "host hostname hosts server port url uri endpoint domain origin origins registry path dir file \
    folder home shell sock name user username email env environment mode level region zone bucket driver type version \
    timeout ttl expiry length size limit prefix database db schema locale lang term timezone tz format algorithm provider";
const SWITCHES: [&str; 10] = ["true", "false", "yes", "no", "on", "off", "null", "none", "0", "1"];
const PUBLIC_BLOCKS: [&str; 4] = ["CERTIFICATE", "PUBLIC KEY", "CRL", "PARAMETERS"];

/// Reads the lines of one file, in order.
#[derive(Default)]
pub(crate) enum Reader {
    #[default]
    Between,
    /// In a value that goes on until this quote.
    Quoted(char),
    /// In a PEM block.
    Block { is_public: bool },
}

impl Reader {
    /// Where the line's secrets are. A line that is not understood is one secret.
    pub(crate) fn secrets_in(&mut self, line: &str) -> Vec<Range<usize>> {
        let content = without_margin(line);
        let secrets = self.values(content).unwrap_or_else(|| vec![line.trim()]);
        secrets.into_iter().filter(|secret| !secret.is_empty()).map(|secret| span_of(secret, line)).collect()
    }

    fn values<'l>(&mut self, line: &'l str) -> Option<Vec<&'l str>> {
        let armour = ARMOUR.captures(line);
        match *self {
            Self::Quoted(quote) => {
                *self = if closing(line, quote).is_some() { Self::Between } else { Self::Quoted(quote) };
                None
            }
            _ if let Some(armour) = armour => {
                let is_public = PUBLIC_BLOCKS.iter().any(|kind| armour[2].contains(kind));
                *self = if &armour[1] == "BEGIN" { Self::Block { is_public } } else { Self::Between };
                Some(Vec::new())
            }
            Self::Block { is_public } if is_base64(line) => is_public.then(Vec::new),
            _ if FRAME.is_match(line) || REFERENCE.is_match(line) => Some(Vec::new()),
            _ if line.starts_with(['{', '[']) => members(line),
            _ => self.setting(line).or_else(|| comment(line)),
        }
    }

    fn setting<'l>(&mut self, line: &'l str) -> Option<Vec<&'l str>> {
        let found = SETTING.captures(line)?;
        let (name, rest) = (found.get(1).or(found.get(2))?.as_str(), &line[found.get_match().end()..]);
        // Base64 ends in `=` too.
        let is_mixed = name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase);
        if has_random_word(name)
            || rest == "="
            || is_mixed && is_base64(line) && (line.len().is_multiple_of(4) || line.len() > 16)
        {
            return None;
        }
        let Some(quote) = rest.chars().next().filter(|first| "\"'`".contains(*first)) else {
            // Some programs take what follows a `#` for part of the value.
            let (value, remark) = rest.split_at(rest.find(" #").unwrap_or(rest.len()));
            return Some(match secret_part(name, value.trim_end().trim_end_matches(',')) {
                None => comment(remark.trim()).unwrap_or_else(|| vec![remark.trim()]),
                Some(secret) if remark.is_empty() => vec![secret],
                Some(secret) if remark.starts_with(" # ") => [vec![secret], comment(remark.trim())?].concat(),
                Some(_) => vec![rest],
            });
        };
        let Some(end) = closing(&rest[1..], quote) else {
            *self = Self::Quoted(quote);
            return Some(vec![&rest[1..]]);
        };
        let after = rest[end + 2..].trim_start_matches([',', ';', ' ', '\t']);
        let remark = if after.is_empty() { Some(Vec::new()) } else { comment(after) };
        let value = secret_part(name, &rest[1..=end]);
        Some(remark.map_or_else(|| vec![rest], |remark| value.into_iter().chain(remark).collect()))
    }
}

/// Where the secrets of a whole file are.
pub(crate) fn secrets_in(file: &str) -> Vec<Range<usize>> {
    let mut reader = Reader::default();
    let spans = file.lines().flat_map(|line| reader.secrets_in(line).into_iter().map(|span| &line[span]));
    spans.map(|secret| span_of(secret, file)).collect()
}

/// The line as its file has it, if a tool has numbered it or marked it as changed, and less its indent.
pub(crate) fn without_margin(line: &str) -> &str {
    line[MARGIN.find(line).map_or(0, |margin| margin.end())..].trim_end()
}

/// Where a slice of a text lies in it.
pub(crate) fn span_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn closing(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|character| {
        let closes = character == quote && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        closes
    })
}

/// The secrets in a line of JSON. `None` if it has more than objects of scalars.
fn members(line: &str) -> Option<Vec<&str>> {
    let is_frame = |between: &str| between.chars().all(|character| "{}[], ".contains(character));
    let mut secrets = Vec::new();
    for member in MEMBER.captures_iter(line) {
        let name = member.get(1)?.as_str();
        secrets.extend(has_random_word(name).then_some(name));
        secrets.extend(member.get(2).or(member.get(3)).and_then(|value| secret_part(name, value.as_str())));
    }
    MEMBER.split(line).all(is_frame).then_some(secrets)
}

/// The secrets in a comment, which is often a setting that was switched off. `None` if it is no comment.
fn comment(line: &str) -> Option<Vec<&str>> {
    let text = ["#", ";", "//"].iter().find_map(|mark| line.strip_prefix(mark))?;
    let text = text.trim_start_matches(['#', ';', ' ', '\t']);
    if SETTING.find(text).is_some_and(|name| name.as_str().contains('=')) {
        return Reader::default().setting(text);
    }
    let told =
        TOLD.captures(text).and_then(|found| found.get(1)).filter(|told| !is_placeholder(told.as_str()));
    let is_alone = !text.contains(' ') && text.contains(char::is_alphanumeric);
    let is_secret = |word: &&str| match URL.is_match(word) {
        true => secret_part("url", word).is_some(),
        false => !is_placeholder(word) && (has_random_word(word) || is_alone && !is_word(word)),
    };
    let before = &text[..told.map_or(text.len(), |told| told.start())];
    Some(before.split_whitespace().filter(is_secret).chain(told.map(|told| told.as_str())).collect())
}

/// As much of a setting's value as may be secret.
fn secret_part<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    let is_empty = value.len() <= 2 && !value.contains(char::is_alphanumeric);
    if is_empty || is_placeholder(value) || SWITCHES.iter().any(|own| own.eq_ignore_ascii_case(value)) {
        return None;
    }
    let (words, is_path) =
        (vocabulary::words(name), ["/", "./", "../", "~/"].iter().any(|own| value.starts_with(own)));
    let describes = words != ["db"]
        && words.last().is_some_and(|last| DESCRIBING.split_whitespace().any(|own| own == last))
        || is_path && ["PWD", "OLDPWD"].contains(&name);
    if !describes && is_telling(name) {
        return Some(value);
    }
    if let Some(url) = URL.captures(value) {
        let part = |group| url.get(group).map_or("", |part| part.as_str());
        let is_plain = ![1, 3, 4].map(part).into_iter().any(has_random_word) && !is_telling(part(4));
        return if is_plain {
            Some(part(2)).filter(|own| !own.is_empty() && !is_placeholder(own))
        } else {
            Some(value)
        };
    }
    let has_only = |marks: &str| value.chars().all(|own| own.is_alphanumeric() || marks.contains(own));
    let is_number =
        value.len() <= 21 && value.split(['.', ':']).all(|own| own.len() <= 5 && own.parse::<u32>().is_ok());
    let is_plain =
        (has_only("_-./:,~* ") || has_only("_-.@+")) && (describes && is_path || !has_random_word(value));
    let is_harmless = is_number || is_word(value) || is_plain && (describes || is_path);
    (!is_harmless).then_some(value)
}

/// Whether it speaks of a password, a key or the like.
pub(crate) fn is_telling(text: &str) -> bool {
    TELLING.is_match(text)
}

/// Whether the value stands where a secret would, and is none: a variable's name, an example, or a row of `x`s.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let fillers = value.chars().filter(|own| "xX0*.".contains(*own)).count();
    let is_token = value.chars().all(|own| own.is_ascii_alphanumeric() || "_-+/=".contains(own));
    REFERENCE.is_match(value)
        || is_token && MADE_UP.is_match(value)
        || fillers * 3 >= value.len() * 2
            && ["xxx", "XXX", "00000000", "***", "..."].iter().any(|run| value.contains(run))
}

/// Whether some run of letters and digits in it looks as if a machine had drawn it.
pub(crate) fn has_random_word(text: &str) -> bool {
    text.split(|own: char| !own.is_ascii_alphanumeric()).map(str::as_bytes).any(|word| {
        let is_switch = |[one, next]: &&[u8; 2]| {
            one.is_ascii_digit() != next.is_ascii_digit()
                || one.is_ascii_lowercase() && next.is_ascii_uppercase()
        };
        let switches = word.array_windows().filter(is_switch).count();
        word.len() >= 24
            || word.len() >= 8
                && (switches >= 3 && switches * 4 > word.len() || word.iter().all(u8::is_ascii_digit))
    })
}

/// Whether it could be a word of a dictionary.
pub(crate) fn is_word(text: &str) -> bool {
    let is_all = |case: fn(char) -> bool| text.chars().skip(1).all(case);
    text.len() <= 12
        && text.starts_with(char::is_alphabetic)
        && (is_all(char::is_lowercase) || is_all(char::is_uppercase))
}

fn is_base64(line: &str) -> bool {
    !line.is_empty()
        && line.trim_end_matches('=').chars().all(|own| own.is_ascii_alphanumeric() || "+/".contains(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each paragraph is a file, with its secrets between « and ».
    #[test]
    fn only_secrets_are_found() {
        for marked in include_str!("settings.txt").split("\n\n") {
            let mut text = marked.replace(['«', '»'], "");
            for span in secrets_in(&text).into_iter().rev() {
                text.replace_range(span.clone(), &format!("«{}»", &text[span]));
            }
            assert_eq!(text, marked);
        }
    }
}

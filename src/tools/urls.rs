//! Finds URLs and host names in running text.
//!
//! A name is never cut short: to read `other_site.com` as `site.com` would judge a host that nobody contacts.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

/// These are seldom part of a URL, and often stand between the items of a list.
const LIST_SEPARATORS: &str = ",;|，。、；：！？（）「」";

/// Each URL that has a scheme, and each name without one that `is_site` accepts, given it and the text after it.
/// One that has a scheme or a path runs on to the next space, so it may end in punctuation: see [`unwrapped`].
pub(crate) fn find<'a>(text: &'a str, is_site: &dyn Fn(&str, &str) -> bool) -> Vec<&'a str> {
    let words = text.split(|c: char| c.is_whitespace() || "<>\"`“”".contains(c));
    let words = words.filter(|word| word.bytes().any(|byte| matches!(byte, b'.' | b':')));
    let mut found = Vec::new();
    words.flat_map(|word| word.split("](")).for_each(|word| find_in_word(word, is_site, &mut found));
    found
}

fn find_in_word<'a>(word: &'a str, is_site: &dyn Fn(&str, &str) -> bool, found: &mut Vec<&'a str>) {
    let (mut at, known) = (0, found.len());
    while let Some(run) = next_run(word, at) {
        let (before, written, after) = (&word[..run.start], &word[run.clone()], &word[run.end..]);
        let scheme =
            &written[written.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+').len()..];
        let scheme = scheme.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        if after.starts_with("://") && !scheme.is_empty() {
            find_in_word(&word[run.start..run.end - scheme.len()], is_site, found);
            return found.push(&word[run.end - scheme.len()..]);
        }
        at = run.end;
        let start = run.end - written.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '@').len();
        let name =
            word[start..run.end].trim_end_matches(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
        // A part of a path, or of a pattern such as `*.docs.example`.
        let is_part = (before.ends_with(['/', '\\']) && !is_under_www(name))
            || (before.ends_with('*') && written.starts_with('.'));
        // A client may take `www.a.test,b.zip` for one host, which `b.zip` controls.
        let follows_site = found.len() > known && name.contains('.');
        if name.is_empty() || !(follows_site || (!is_part && is_site(name, after))) {
            continue;
        }
        let rest = (after.strip_prefix(':').filter(|port| port.starts_with(|c: char| c.is_ascii_digit())))
            .map_or(after, |port| port.trim_start_matches(|c: char| c.is_ascii_digit()));
        if rest.starts_with(['/', '\\', '?', '#']) && (name.contains('.') || rest != after) {
            return found.push(&word[start..]);
        }
        match rest.len() < after.len() {
            true => found.push(&word[start..word.len() - rest.len()]),
            false => found.extend(name.contains('.').then_some(name)),
        }
    }
}

/// The next run of characters that could be one host's name, or one mail address.
fn next_run(word: &str, from: usize) -> Option<Range<usize>> {
    let is_in_name = |c: char| {
        c.is_alphanumeric()
            || ".-_@%~+$&^".contains(c)
            || is_combining_mark(c)
            // Browsers drop these from a name.
            || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}')
    };
    let start = from + word[from..].find(is_in_name)?;
    let mut pairs = word[start..].chars().zip(word[start..].char_indices().skip(1));
    let end = pairs.find(|(last, (_, next))| {
        let changes_script =
            last.is_alphanumeric() && next.is_alphanumeric() && is_unspaced(*last) != is_unspaced(*next);
        !is_in_name(*next) || changes_script || (*last, *next) == ('.', '.')
    });
    Some(start..end.map_or(word.len(), |(_, (length, _))| start + length))
}

/// Whether the character is of a script that is written without spaces, such as Thai or Chinese.
pub(crate) fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7ff}')
}

pub(crate) fn is_under_www(name: &str) -> bool {
    name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."))
}

/// The items of a list that was written without spaces, if the URL is one. What follows a `?` is a query,
/// until a quotation mark closes it.
pub(crate) fn listed(url: &str) -> impl Iterator<Item = &str> {
    url.split('\'').flat_map(|quoted| {
        let mut is_in_query = false;
        let items = quoted.split(|c| LIST_SEPARATORS.contains(c));
        items.take_while(move |item| !std::mem::replace(&mut is_in_query, item.contains('?')))
    })
}

/// Without the punctuation of the sentence around it.
pub(crate) fn unwrapped(url: &str) -> &str {
    let mut unopened = url.matches(')').count().saturating_sub(url.matches('(').count());
    url.trim_end_matches(|c| {
        let closes_outer = c == ')' && unopened > 0;
        unopened -= usize::from(closes_outer);
        closes_outer || ".,;:!?]}'*_~\\’".contains(c)
    })
}

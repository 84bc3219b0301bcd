//! Generates texts that a pattern is likely to match, for the analysis. Which of them it does match depends on their
//! type.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::Pattern;
use super::wildcard::Syntax;

/// How many ways through an expression's choices are tried.
const MOST_WAYS: usize = 40;
const MOST_REPEATS: u32 = 300;

/// What stands around a match, to make it an address, a URL, a path or a longer word.
const SURROUNDINGS: [(&str, &str); 9] = [
    ("", ""),
    ("kim", ""),
    ("kim@", ""),
    ("", "@mail.test"),
    ("https://", ""),
    ("https://site.test/", ""),
    ("", "site.test"),
    ("", "/item"),
    ("", "9"),
];

impl Pattern {
    /// Texts that hold one of `others` where this allows anything, in search of a value that two
    /// patterns share.
    pub(crate) fn crossed(&self, others: &[&str]) -> Vec<String> {
        let Some(own) = self.examples().into_iter().next() else { return Vec::new() };
        let both = |other: &&str| match self {
            Self::Glob(glob, _) => {
                let folder = fill(&glob.source, "", "item", "item");
                vec![
                    format!("{}/{other}", folder.trim_end_matches('/')),
                    fill(&glob.source, "", other, "item"),
                ]
            }
            _ => vec![format!("{own} {other}"), format!("{own}{other}")],
        };
        others.iter().flat_map(both).collect()
    }

    /// The plainest come first.
    pub(crate) fn examples(&self) -> Vec<String> {
        let mut texts = match self {
            Self::Exact(exact, _) => vec![exact.source.clone()],
            Self::Glob(glob, _) if glob.is_typed && glob.url.is_some() => globbed(&glob.source),
            Self::Glob(glob, _) => {
                [globbed(&Syntax::Name.without_sets(&glob.source, false)), globbed(&glob.source)].concat()
            }
            Self::Regex(regex) => {
                let Ok(hir) = regex_syntax::parse(regex.as_str()) else { return Vec::new() };
                let mut ways: Vec<_> = [false, true]
                    .iter()
                    .flat_map(|is_spaced| (0..MOST_WAYS).map(|way| spell(&hir, way, *is_spaced)))
                    .collect();
                let surrounded =
                    SURROUNDINGS.iter().map(|(before, after)| format!("{before}{}{after}", ways[0]));
                ways.extend(surrounded.collect::<Vec<_>>());
                ways
            }
        };
        let mut seen = std::collections::HashSet::new();
        texts.retain(|text| seen.insert(text.clone()));
        texts
    }
}

/// `first` is for the first wildcard that is not a run of folders, and `other` for the rest.
fn fill(source: &str, folders: &str, first: &str, other: &str) -> String {
    let text = source.replace("*://", "https://").replace(":*", ":8443").replace("**/", folders);
    text.replace("**", "*").replacen('*', first, 1).replace('*', other)
}

fn globbed(source: &str) -> Vec<String> {
    let plain = fill(source, "", "item", "item");
    let inside = |name: &str| format!("{}/{name}", plain.trim_end_matches('/'));
    let mut texts = vec![if source.ends_with('/') { inside("item") } else { plain.clone() }, plain.clone()];
    for (folders, first, other) in [
        ("dir/", "part", "part"),
        ("", "7", "7"),
        ("", "", ""),
        ("/dir/sub/", "kim@", "item"),
        ("", "kim@mail", "item"),
        ("", "kim@mail.test", "item"),
        ("", "sub/item", "sub/item"),
        ("", "sub.item", "sub.item"),
    ] {
        texts.push(fill(source, folders, first, other));
    }
    texts.extend([
        inside("item"),
        format!("{plain}?q=1"),
        format!("https://{plain}"),
        format!("http://{plain}"),
        // These tell the wide reading from the strict one.
        format!("/dir/{plain}"),
        plain.to_uppercase(),
    ]);
    let on_other_port = crate::tools::normal::url(&plain).filter(|_| plain.contains('.'));
    texts.extend(on_other_port.and_then(|mut url| url.set_port(Some(8443)).ok().map(|()| url.into())));
    texts
}

/// One text that the expression could match. `way` decides each choice. If it is to be spaced, it has
/// a space wherever it can, to keep its words apart.
fn spell(hir: &Hir, way: usize, is_spaced: bool) -> String {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(text) => String::from_utf8_lossy(&text.0).into_owned(),
        HirKind::Capture(group) => spell(&group.sub, way, is_spaced),
        HirKind::Concat(parts) => parts.iter().map(|part| spell(part, way, is_spaced)).collect(),
        HirKind::Alternation(ways) => spell(&ways[way % ways.len()], way / ways.len(), is_spaced),
        HirKind::Repetition(repeated) => {
            let longest = repeated.max.unwrap_or(repeated.min.saturating_add(12));
            let times = [repeated.min.max(1), repeated.min, repeated.min.max(1), longest]
                [if is_spaced { 0 } else { way % 4 }];
            let times = times.min(longest).min(MOST_REPEATS);
            let mut text = String::new();
            // Varied, so that it looks like no other sample, and is long at most once however it nests.
            for turn in 0..times as usize {
                text += &spell(&repeated.sub, way + 5 * turn, is_spaced);
                if text.len() > 4 * MOST_REPEATS as usize {
                    break;
                }
            }
            text
        }
        HirKind::Class(class) => {
            let has = |letter: &char| match class {
                Class::Unicode(class) => {
                    class.iter().any(|range| (range.start()..=range.end()).contains(letter))
                }
                Class::Bytes(class) => class
                    .iter()
                    .any(|range| (char::from(range.start())..=range.end().into()).contains(letter)),
            };
            if is_spaced && has(&' ') {
                return " ".to_owned();
            }
            // One of each range that people write, so that a class that has grown shows it.
            let plain = ('a'..='z').chain('0'..='9').chain('A'..='Z');
            let mut letters: Vec<char> = plain.filter(has).collect();
            let is_one_letter = matches!(letters[..], [one, other] if one.eq_ignore_ascii_case(&other));
            letters.truncate(if is_one_letter { 1 } else { letters.len() });
            if letters.is_empty() || (way % 8 == 7 && !is_one_letter) {
                letters.splice(..0, (' '..='~').filter(|letter| !letter.is_alphanumeric()).filter(has));
            }
            let first = match class {
                Class::Unicode(class) => class.iter().next().map(|range| range.start()),
                Class::Bytes(class) => class.iter().next().map(|range| range.start().into()),
            };
            let chosen = letters.get(way * 7 % letters.len().max(1)).copied();
            chosen.or(first).into_iter().collect()
        }
    }
}

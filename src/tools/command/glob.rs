//! Compares a wildcard in a command with a policy's patterns, without looking at any files.
//!
//! Both comparisons err toward doubt: a glob may be said to meet a pattern that it cannot, and may
//! not be seen to lie within one that it does.

use std::fmt;

use super::word::{self, ANY, STAR};
use crate::tools::normal::normal_path;
use crate::tools::pattern::wildcard;

const MOST_BYTES: usize = 1_024;

/// The parts of a path, between its slashes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileGlob(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    /// Any number of names.
    Folders { hidden: bool },
    /// One name, with [`STAR`] for each wildcard.
    Name { text: String, hidden: bool },
}

impl FileGlob {
    /// `None` if it could be any file, as when a wildcard could stand for `..`.
    pub(in crate::tools) fn new(word: &str) -> Option<Self> {
        let mut rest = word.split('/').skip_while(|name| !word::is_glob(name));
        let could_climb = |name: &str| name.starts_with('.') && name != "." && fits(name, "..");
        if word.len() > MOST_BYTES || word::is_computed(word) || rest.any(could_climb) {
            return None;
        }
        let part = |name: &str| {
            let (text, hidden) = (name.replace(ANY, &STAR.to_string()), name.starts_with(['.', ANY]));
            if text.chars().eq([STAR, STAR]) { Part::Folders { hidden } } else { Part::Name { text, hidden } }
        };
        let mut parts: Vec<Part> = normal_path(word).split('/').map(part).collect();
        if let Some(&Part::Folders { hidden }) = parts.last() {
            parts.push(Part::Name { text: STAR.into(), hidden });
        }
        Some(Self(parts))
    }

    /// Every name that begins with this text.
    pub(in crate::tools) fn starting_with(start: &str) -> Self {
        Self(vec![Part::Name { text: format!("{start}{STAR}"), hidden: true }])
    }

    /// A word from which [`Self::new`] makes it again.
    pub(in crate::tools) fn word(&self) -> String {
        let names = self.0.iter().map(|part| match part {
            Part::Folders { hidden } => String::from_iter([if *hidden { ANY } else { STAR }; 2]),
            Part::Name { text, hidden: true } => text.replace(STAR, &ANY.to_string()),
            Part::Name { text, .. } => text.clone(),
        });
        names.collect::<Vec<_>>().join("/")
    }

    /// Whether some path fits both this and the parts of a pattern.
    pub(crate) fn meets(&self, pattern: &[String]) -> bool {
        self.aligns(pattern, true, |part, wanted| match part {
            Part::Folders { hidden } => !wanted.is_empty() && (*hidden || !wanted.starts_with('.')),
            Part::Name { text, .. } if !text.contains(STAR) => wildcard(wanted, text),
            Part::Name { hidden: false, .. } if wanted.starts_with('.') => false,
            Part::Name { text, .. } if !wanted.contains('*') => !wanted.is_empty() && fits(text, wanted),
            // Each has a star to take the other's middle, so only their ends must agree.
            Part::Name { text, .. } => {
                let agree = |(own, other)| own == other;
                let (is_own, is_wanted) = (|own: &char| *own != STAR, |other: &char| *other != '*');
                text.chars().take_while(is_own).zip(wanted.chars().take_while(is_wanted)).all(agree)
                    && text
                        .chars()
                        .rev()
                        .take_while(is_own)
                        .zip(wanted.chars().rev().take_while(is_wanted))
                        .all(agree)
            }
        })
    }

    /// Whether every path that fits this fits the parts of a pattern.
    pub(crate) fn is_within(&self, pattern: &[String]) -> bool {
        // Only a star of the pattern can take a star of the name.
        self.aligns(
            pattern,
            false,
            |part, wanted| matches!(part, Part::Name { text, .. } if wildcard(wanted, text)),
        )
    }

    pub(crate) fn could_be(&self, path: &str) -> bool {
        self.meets(&path.split('/').map(str::to_owned).collect::<Vec<_>>())
    }

    /// Whether the two lists of parts can be walked to their ends together. With `may_choose`, our
    /// `Folders` are as many as suits.
    fn aligns(&self, pattern: &[String], may_choose: bool, pair: impl Fn(&Part, &str) -> bool) -> bool {
        let mut reached = vec![vec![false; pattern.len() + 2]; self.0.len() + 2];
        reached[0][0] = true;
        for own in 0..=self.0.len() {
            for other in 0..=pattern.len() {
                if !reached[own][other] {
                    continue;
                }
                let (part, wanted) = (self.0.get(own), pattern.get(other));
                let stretches = may_choose && matches!(part, Some(Part::Folders { .. }));
                let takes_any = wanted.is_some_and(|wanted| wanted == "**");
                let pairs = part.zip(wanted).is_some_and(|(part, wanted)| pair(part, wanted));
                reached[own + 1][other] |= stretches || takes_any;
                reached[own][other + 1] |= takes_any || (stretches && pairs);
                reached[own + 1][other + 1] |= pairs;
            }
        }
        reached[self.0.len()][pattern.len()]
    }
}

fn fits(name: &str, text: &str) -> bool {
    wildcard(&name.replace([STAR, ANY], "*"), text)
}

impl fmt::Display for FileGlob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.0.iter().map(|part| match part {
            Part::Folders { .. } => "**".to_owned(),
            Part::Name { text, .. } => text.replace(STAR, "*"),
        });
        formatter.write_str(&names.collect::<Vec<_>>().join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::pattern::{Pattern, Reading};
    use crate::tools::value::{Type, Value};

    /// `*` is the shell's wildcard, and `%` that of `find`.
    fn glob(text: &str) -> Option<FileGlob> {
        FileGlob::new(&text.replace('*', &STAR.to_string()).replace('%', &ANY.to_string()))
    }

    #[test]
    fn a_glob_is_told_from_what_it_cannot_be() {
        for (text, pattern, meets, is_within) in [
            ("src/*.rs", "**/.env", false, false),
            ("src/*.rs", "**/.env.*", false, false),
            ("**/*.rs", "**/.ssh/id_*", false, false),
            ("%%/%.rs", "**/.env.*", true, false),
            (".e*", "**/.env", true, false),
            ("*", "**/*.pem", true, false),
            ("**/x", "/etc", false, false),
            ("build/*", "build/", true, true),
            ("./a/../build/**/*.o", "**/*.o", true, true),
            ("build/**", "build/*", true, false),
            ("build*", "build/", true, false),
        ] {
            let (glob, pattern) = (glob(text).unwrap(), Pattern::glob(pattern).unwrap());
            assert_eq!(
                (Pattern::could_match([&pattern], &glob, None), pattern.covers(&glob, None)),
                (meets, is_within),
                "{text}"
            );
        }
        assert_eq!([glob("build/.*/x"), glob("build/**/../x")], [None, None]);
    }

    /// Expands a glob the slow way.
    fn expands_to(glob: &[&str], path: &[&str]) -> bool {
        let shows =
            |own: &str, name: &str| !name.is_empty() && (!name.starts_with('.') || !own.starts_with('*'));
        match (glob, path) {
            ([own @ ("**" | "%%"), rest @ ..], [name, deeper @ ..]) => {
                (!rest.is_empty() && expands_to(rest, path))
                    || (shows(own, name) && (expands_to(glob, deeper) || expands_to(rest, deeper)))
            }
            ([own, rest @ ..], [name, deeper @ ..]) => {
                (own == name || (shows(own, name) && wildcard(&own.replace('%', "*"), name)))
                    && expands_to(rest, deeper)
            }
            _ => glob.is_empty() && path.is_empty(),
        }
    }

    #[test]
    fn both_answers_agree_with_brute_force() {
        let names = ["a", "b", "ab", "ba", ".a", "a.b", ".a.b"];
        let mut paths: Vec<String> = names.map(str::to_owned).into();
        for _ in 0..2 {
            let longer = paths.iter().flat_map(|path| names.map(|name| format!("{path}/{name}")));
            paths = longer.chain(names.map(str::to_owned)).collect();
        }
        paths.extend(paths.clone().iter().map(|path| format!("/{path}")));

        let mut random = fastrand::Rng::with_seed(7);
        let mut draw = |parts: &str| {
            let parts: Vec<_> = parts.split(' ').collect();
            let chosen: Vec<_> =
                (0..random.usize(1..4)).map(|_| parts[random.usize(..parts.len())]).collect();
            format!("{}{}", if random.u8(..6) == 0 { "/" } else { "" }, chosen.join("/"))
        };
        let (mut apart, mut within) = (0, 0);
        for round in 0..1_500 {
            let text = draw("a b .a * ** % %% a* *b .a* *.b %.b %a *a*");
            let source = draw("a b .a * ** ** a* *b .* *.b a**b *a*");
            let (glob, pattern) = (glob(&text).unwrap(), Pattern::glob(&source).unwrap());
            let pattern = pattern.with_reading(if round % 2 == 0 { Reading::Strict } else { Reading::Wide });
            let (meets, covers) =
                (Pattern::could_match([&pattern], &glob, None), pattern.covers(&glob, None));
            let parts: Vec<_> = text.split('/').collect();
            for path in paths.iter().filter(|path| expands_to(&parts, &path.split('/').collect::<Vec<_>>())) {
                let matches = pattern.matches(&Value::parse(Type::Path, path));
                assert!(if matches { meets } else { !covers }, "{text} and {source} on {path}");
                assert!(glob.could_be(path), "{text} on {path}");
            }
            apart += usize::from(!meets);
            within += usize::from(covers);
        }
        assert!(apart > 300 && within > 50, "{apart} apart, {within} within");
    }
}

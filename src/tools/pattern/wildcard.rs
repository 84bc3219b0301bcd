//! Matching a text against `*`, `?` and `[a-z]`, and a path against those and `**`.

use std::ops::RangeInclusive;

/// Which characters are special besides `*`. A pattern also matches with all of those taken literally.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Syntax {
    Stars,
    /// Brackets that hold a range, and a `?` that does not end a sentence.
    Text,
    /// Brackets that hold a range, and every `?`.
    Name,
    /// Also brackets that list characters, such as `[ch]`. Those may be part of a name, as in `[id].tsx`.
    Shell,
}

enum Token {
    Star,
    /// One character that is in these ranges or, if negated, is not.
    One {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
}

/// Whether `text` is `pattern` with each `*` replaced by any text.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

/// Whether `*` is all that could be special in the pattern.
pub(super) fn has_only_stars(pattern: &str) -> bool {
    !pattern.bytes().any(|byte| matches!(byte, b'?' | b'['))
}

impl Syntax {
    pub(super) fn fits(self, pattern: &str, text: &str) -> bool {
        let takes = |token: &Token, character| {
            matches!(token, Token::One { ranges, is_negated }
                if ranges.iter().any(|range| range.contains(&character)) != *is_negated)
        };
        wildcard(pattern, text)
            || (!has_only_stars(pattern)
                && aligns(&self.tokens(pattern), text.chars(), |token| matches!(token, Token::Star), takes))
    }

    /// The pattern with each `?` and each set of characters replaced, by `*` or else by a character that it takes.
    pub(super) fn without_sets(self, pattern: &str, by_star: bool) -> String {
        let spell = |token: Token| match token {
            Token::One { ranges, is_negated: false } if matches!(&ranges[..], [only] if only.start() == only.end()) => {
                *ranges[0].start()
            }
            Token::One { ranges, is_negated } if !by_star => ("x7_".chars())
                .chain(ranges.iter().map(|range| *range.start()))
                .find(|own| ranges.iter().any(|range| range.contains(own)) != is_negated)
                .unwrap_or('x'),
            _ => '*',
        };
        if has_only_stars(pattern) {
            pattern.to_owned()
        } else {
            self.tokens(pattern).into_iter().map(spell).collect()
        }
    }

    fn tokens(self, pattern: &str) -> Vec<Token> {
        let (mut tokens, mut rest) = (Vec::new(), pattern.chars());
        while let Some(character) = rest.next() {
            let (before, after) = (&pattern[..pattern.len() - rest.as_str().len()], rest.as_str());
            let ends_sentence = || {
                before[..before.len() - 1].ends_with(|last: char| last.is_alphabetic() || last == '*')
                    && after.chars().next().is_none_or(|next| next.is_whitespace() || next == '*')
            };
            tokens.push(match (character, self) {
                ('*', _) => Token::Star,
                ('?', Self::Text | Self::Name | Self::Shell) if self != Self::Text || !ends_sentence() => {
                    Token::One { ranges: Vec::new(), is_negated: true }
                }
                ('[', Self::Text | Self::Name | Self::Shell)
                    if let Some((inside, after)) = after.split_once(']')
                        && let Some(set) = self.set(inside) =>
                {
                    rest = after.chars();
                    set
                }
                _ => Token::One { ranges: vec![character..=character], is_negated: false },
            });
        }
        tokens
    }

    /// What stands between brackets, unless it is a word, as in `[draft]` or `[user-id]`.
    fn set(self, inside: &str) -> Option<Token> {
        let members = inside.strip_prefix(['!', '^']).unwrap_or(inside);
        let (characters, mut ranges) = (Vec::from_iter(members.chars()), Vec::new());
        let mut rest = &characters[..];
        while let [first, after @ ..] = rest {
            let (last, after) =
                if let ['-', last, after @ ..] = after { (last, after) } else { (first, after) };
            ranges.push(*first..=*last);
            rest = after;
        }
        let is_sure = ranges.iter().any(|range| range.start() < range.end())
            && ranges.iter().all(|range| range.start() < range.end() || !range.start().is_alphabetic());
        let is_negated = members.len() < inside.len();
        let is_likely = is_negated
            || ranges.len() == 2
            || (ranges.len() > 2 && ranges.is_sorted_by(|a, b| a.end() < b.start()));
        (is_sure || (self == Self::Shell && is_likely)).then_some(Token::One { ranges, is_negated })
    }
}

/// A pattern for each name between a path's slashes. `**` stands for any number of names, or none.
#[derive(Clone, Debug)]
pub(super) struct PathGlob {
    pub parts: Vec<String>,
    pub syntax: Syntax,
    /// Text that is in every path that matches.
    clue: String,
}

impl PathGlob {
    pub(super) fn new(glob: &str, syntax: Syntax) -> Self {
        let pieces = glob.split('/').filter(|part| has_only_stars(part)).flat_map(|part| part.split('*'));
        let clue = pieces.max_by_key(|piece| piece.len()).unwrap_or_default().to_owned();
        Self { parts: glob.split('/').map(str::to_owned).collect(), syntax, clue }
    }

    pub(super) fn is_match(&self, path: &str) -> bool {
        let clue = self.clue.as_bytes();
        // Paths are short, and `str::contains` takes longer to set out than this does to finish.
        let has_clue = clue.is_empty()
            || path.as_bytes().windows(clue.len()).any(|part| part[0] == clue[0] && part == clue);
        has_clue
            && aligns(
                &self.parts,
                path.split('/'),
                |part| part == "**",
                |part, name| self.syntax.fits(part, name),
            )
    }
}

/// Whether the items fit the pattern, in which a star takes any run of them and each other element takes one.
fn aligns<P, T>(
    pattern: &[P],
    mut items: impl Iterator<Item = T> + Clone,
    is_star: impl Fn(&P) -> bool,
    takes: impl Fn(&P, T) -> bool,
) -> bool {
    // On a mismatch, only the last star need take one more item.
    let (mut at, mut last_star) = (0, None);
    loop {
        if pattern.get(at).is_some_and(&is_star) {
            at += 1;
            last_star = Some((at, items.clone()));
            continue;
        }
        let (element, item) = (pattern.get(at), items.next());
        if element.is_none() && item.is_none() {
            return true;
        }
        if element.zip(item).is_some_and(|(element, item)| takes(element, item)) {
            at += 1;
            continue;
        }
        let Some((after, untaken)) = &mut last_star else { return false };
        if untaken.next().is_none() {
            return false;
        }
        (at, items) = (*after, untaken.clone());
    }
}

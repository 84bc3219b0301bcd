//! Narrows many patterns down to the few that a path could match, for when there are very many paths to try.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::Pattern;
use super::path::lower_case;
use crate::tools::folders::Folders;

/// Each pattern has a clue: a piece of one name that every path which matches it must have, in whatever case.
pub(crate) struct Sieve {
    clues: AhoCorasick,
    /// For each clue, the number of its pattern.
    owners: Vec<usize>,
    /// The patterns that have no clue, or whose clue is in the folders that a path may only imply.
    always: Vec<usize>,
    /// The last folder, and the patterns that it leaves. Paths tend to come a folder at a time.
    last: Option<(String, Vec<usize>)>,
}

impl Sieve {
    /// `None` if the patterns are too many to index.
    pub(crate) fn new<'a>(
        patterns: impl Iterator<Item = &'a Pattern>,
        folders: Option<&Folders>,
    ) -> Option<Self> {
        let (with, without): (Vec<_>, Vec<_>) =
            patterns.map(clue).enumerate().partition(|(_, clue)| clue.is_some());
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).prefilter(false).kind(Some(AhoCorasickKind::DFA));
        let mut sieve = Self {
            clues: builder.build(with.iter().filter_map(|(_, clue)| *clue)).ok()?,
            owners: with.iter().map(|(number, _)| *number).collect(),
            always: without.iter().map(|(number, _)| *number).collect(),
            last: None,
        };
        for folder in folders.iter().flat_map(|own| [&own.workspace, &own.home]).flatten() {
            sieve.always.extend(sieve.found_in(folder));
        }
        Some(sieve)
    }

    /// The numbers of the patterns that the path could match, some perhaps twice. It must be in its normal form.
    pub(crate) fn candidates(&mut self, path: &str) -> Vec<usize> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let known = self.last.take().filter(|(last, _)| last == folder);
        let known = known
            .unwrap_or_else(|| (folder.to_owned(), [self.found_in(folder), self.always.clone()].concat()));
        let mut found = self.found_in(name);
        found.extend(&self.last.insert(known).1);
        found
    }

    fn found_in(&self, text: &str) -> Vec<usize> {
        let folded = (!text.is_ascii()).then(|| lower_case(text));
        let found = self.clues.find_overlapping_iter(folded.as_deref().unwrap_or(text));
        found.map(|found| self.owners[found.pattern()]).collect()
    }
}

fn clue(pattern: &Pattern) -> Option<&str> {
    let wide = &pattern.path()?.wide;
    // A fallback has some of the glob's names, and no others.
    let names = wide.fallback.as_ref().unwrap_or(&wide.glob).parts.iter();
    let names = names.filter(|name| !name.contains(['[', '~']) && !matches!(name.as_str(), "." | ".."));
    let pieces = names.flat_map(|name| name.split(['*', '?'])).filter(|piece| !piece.is_empty());
    // One with a dot, such as `.aws`, is rarer than a plain word, such as `cache`.
    pieces.max_by_key(|piece| piece.len() + 4 * usize::from(piece.contains('.')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::pattern::{Candidate, Reading};
    use crate::tools::value::{Type, Value};

    #[test]
    fn it_never_leaves_out_a_pattern_that_matches() {
        let globs = "* **/*.env **/.env.* ~/.aws/* /home/ann/** hr/** ../hr/* key.pem **/[a-k]ey.* **/k?y.pem ./ CAFÉ/ \
                     **.pem app/hr ~/app/ hr\\key.pem /srv/*/hr/ $HOME/.env";
        let names = [
            "hr",
            "HR",
            "app",
            ".aws",
            "key.pem",
            "Key.PEM.",
            "\u{212a}ey.pem",
            ".env",
            "cafe\u{301}",
            "..",
            "a\\hr",
        ];
        let patterns = globs.split(' ').flat_map(|glob| [Pattern::glob(glob).unwrap(), Pattern::exact(glob)]);
        let patterns = Vec::from_iter(patterns.flat_map(|own| [own.with_reading(Reading::Wide), own]));
        let (known, mut random) =
            (Folders::new("/home/bob/app".as_ref(), Some("/home/bob".as_ref())), fastrand::Rng::with_seed(3));
        let (mut matches, mut left_out) = (0, 0);
        for folders in [None, Some(&*known)] {
            let mut sieve = Sieve::new(patterns.iter(), folders).unwrap();
            for _ in 0..1_000 {
                let start = random.choice(["", "/", "~/", "/home/ann/", "/home/bob/", "/srv/"]).unwrap();
                let parts = Vec::from_iter((0..random.usize(1..4)).map(|_| random.choice(names).unwrap()));
                let path = Value::parse(Type::Path, &(start.to_owned() + &parts.join("/")));
                let (kept, candidate) = (sieve.candidates(path.as_str()), Candidate::new(&path, folders));
                for (number, pattern) in patterns.iter().enumerate() {
                    let (is_match, is_kept) = (pattern.accepts(&candidate), kept.contains(&number));
                    assert!(is_kept || !is_match, "{} on {}", pattern.source(), path.as_str());
                    (matches, left_out) = (matches + usize::from(is_match), left_out + usize::from(!is_kept));
                }
            }
        }
        assert!(matches > 5_000 && left_out > 50_000, "{matches} {left_out}");
    }
}

//! Globs and regular expressions that are checked at once, but compiled only when they are first needed.
//!
//! A policy has dozens, compiling them is most of what loading it would cost, and one call meets few of them.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

/// An expression of no more than this many characters and ranges, once its repetitions are written out, is far
/// within the size to which one may compile.
const SURELY_SMALL: usize = 20_000;

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    source: String,
    compiled: Arc<OnceLock<Regex>>,
}

impl Expression {
    pub(super) fn new(source: &str) -> Result<Self, String> {
        let expression = Self { source: source.to_owned(), compiled: Arc::default() };
        if !regex_syntax::parse(source).is_ok_and(|parsed| size(&parsed) <= SURELY_SMALL) {
            let compiled = Regex::new(source).map_err(|error| {
                let text = error.to_string();
                text.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
            })?;
            expression.compiled.get_or_init(|| compiled);
        }
        Ok(expression)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.source
    }
}

impl Deref for Expression {
    type Target = Regex;

    #[expect(clippy::expect_used, reason = "only syntax and size can fail, and both were checked")]
    fn deref(&self) -> &Regex {
        let compile = || RegexBuilder::new(&self.source).size_limit(usize::MAX).build();
        self.compiled.get_or_init(|| compile().expect("the expression is well formed"))
    }
}

fn size(parsed: &Hir) -> usize {
    match parsed.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => 4 * class.ranges().len() + 1,
        HirKind::Class(Class::Bytes(class)) => class.ranges().len() + 1,
        HirKind::Repetition(many) => {
            size(&many.sub).saturating_mul(many.max.unwrap_or(many.min) as usize + 1)
        }
        HirKind::Capture(group) => size(&group.sub).saturating_add(2),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(size).fold(1, usize::saturating_add)
        }
    }
}

/// Only `*` and `**` are special, as in every other type of pattern.
#[derive(Clone, Debug)]
pub(super) struct PathGlob {
    glob: globset::Glob,
    /// Text that is in every path that matches.
    clue: String,
    compiled: Arc<OnceLock<GlobMatcher>>,
}

impl PathGlob {
    pub(super) fn new(source: &str) -> Result<Self, String> {
        let escaped: Vec<String> = source.split('*').map(globset::escape).collect();
        let glob =
            GlobBuilder::new(&escaped.join("*")).literal_separator(true).backslash_escape(false).build();
        let glob = glob.map_err(|error| error.kind().to_string())?;
        // `compile_matcher` would panic on a glob too large to compile.
        if source.len() > 4_096 {
            return Err("it is longer than 4,096 bytes".to_owned());
        }
        // `**` can take the slashes beside it with it.
        let clue = source.split('*').map(|piece| piece.trim_matches('/')).max_by_key(|piece| piece.len());
        Ok(Self { glob, clue: clue.unwrap_or_default().to_owned(), compiled: Arc::default() })
    }

    pub(super) fn glob(&self) -> &globset::Glob {
        &self.glob
    }

    pub(super) fn is_match(&self, path: &str) -> bool {
        let clue = self.clue.as_bytes();
        // Paths are short, and `str::contains` takes longer to set out than this does to finish.
        let has_clue = clue.is_empty()
            || path.as_bytes().windows(clue.len()).any(|part| part[0] == clue[0] && part == clue);
        has_clue && self.compiled.get_or_init(|| self.glob.compile_matcher()).is_match(path)
    }
}

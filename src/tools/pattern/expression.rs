//! Regular expressions that are checked at once, but compiled only when they are first needed.
//!
//! A policy has dozens, compiling them is most of what loading it would cost, and one call meets few of them.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::Reading;

/// An expression of no more than this many characters and ranges, once its repetitions are written out, is far
/// within the size to which one may compile.
const SURELY_SMALL: usize = 20_000;

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    source: String,
    compiled: Arc<OnceLock<Regex>>,
    pub(super) reading: Reading,
}

impl Expression {
    pub(super) fn new(source: &str) -> Result<Self, String> {
        let expression =
            Self { source: source.to_owned(), compiled: Arc::default(), reading: Reading::Strict };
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

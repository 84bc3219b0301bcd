//! Error reports for policies and tool specs. Each has a code, a place in the source, a message and a suggested fix.

use std::fmt;
use std::ops::Range;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource};

/// A policy or tool spec as it was read.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

/// Bytes of one source, which is named by its position in the policy's list of sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub source: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub(crate) fn new(source: usize, bytes: Range<usize>) -> Self {
        Self { source, start: bytes.start, end: bytes.end }
    }

    /// The spanned text, on one line.
    pub(crate) fn quote(self, sources: &[Source]) -> String {
        let text = sources[self.source].text.get(self.start..self.end).unwrap_or_default();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// `file:line`.
    pub(crate) fn location(self, sources: &[Source]) -> String {
        let source = &sources[self.source];
        let before = source.text.get(..self.start).unwrap_or_default();
        format!("{}:{}", source.name, 1 + before.matches('\n').count())
    }
}

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// A kind of mistake. The printed names are stable, and `docs/reference/language.md` lists them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Code { $($variant),* }

        impl fmt::Display for Code {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self { $(Self::$variant => concat!("tide::", $name)),* })
            }
        }
    };
}

codes! {
    Unreadable = "unreadable",
    Syntax = "syntax",
    BadLiteral = "bad_literal",
    BadPattern = "bad_pattern",
    TooComplex = "too_complex",
    Duplicate = "duplicate",
    Cycle = "cycle",
    UnknownName = "unknown_name",
    UnknownTool = "unknown_tool",
    UnknownField = "unknown_field",
    UnknownLabel = "unknown_label",
    TypeMismatch = "type_mismatch",
    NeverTrue = "never_true",
    BadTest = "bad_test",
    EmptyPolicy = "empty_policy",
    BadYaml = "bad_yaml",
    BadSpec = "bad_spec",
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mistake {
    pub code: Code,
    pub span: Option<Span>,
    pub message: String,
    pub help: String,
}

impl Mistake {
    pub(crate) fn new(code: Code, span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { code, span: Some(span), message: message.into(), help: help.into() }
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let allowed = (name.chars().count() / 3).clamp(1, 3);
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "Did you mean …?" if one of `candidates` is close to `name`, or else a list of them.
pub(crate) fn suggest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;
    let candidates: Vec<S> = candidates.into_iter().collect();
    if let Some(near) = closest(name, &candidates) {
        return format!("did you mean `{}`?", near.as_ref());
    }
    let mut listed: Vec<_> =
        candidates.iter().take(MOST_LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    if candidates.len() > MOST_LISTED {
        listed.push(format!("{} more", candidates.len() - MOST_LISTED));
    }
    if listed.is_empty() {
        "there are none to choose from".to_owned()
    } else {
        format!("use {}", join(&listed, "or"))
    }
}

/// `a, b and c`.
pub(crate) fn join(items: &[String], conjunction: &str) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} {conjunction} {last}", first.join(", ")),
    }
}

/// Every mistake found in a policy and the files that it imports.
///
/// `Display` shows each with its code, its place in the source and a suggestion.
pub struct PolicyError {
    pub(crate) sources: Vec<Source>,
    pub(crate) mistakes: Vec<Mistake>,
}

impl PolicyError {
    pub(crate) fn new(sources: Vec<Source>, mut mistakes: Vec<Mistake>) -> Self {
        mistakes.sort_by_key(|mistake| mistake.span);
        // A predicate is checked again at each use, and would repeat its mistakes.
        mistakes.dedup_by_key(|mistake| (mistake.span, mistake.code));
        Self { sources, mistakes }
    }

    /// The same text as `Display` gives, with terminal colours.
    pub fn colored(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = self.render(&mut text, GraphicalTheme::unicode());
        text
    }

    fn render(&self, out: &mut impl fmt::Write, theme: GraphicalTheme) -> fmt::Result {
        const MOST_SHOWN: usize = 50;
        let handler = GraphicalReportHandler::new_themed(theme).with_links(false).with_wrap_lines(false);
        for mistake in self.mistakes.iter().take(MOST_SHOWN) {
            handler.render_report(out, &Report::new(mistake, &self.sources))?;
            writeln!(out)?;
        }
        match self.mistakes.len() {
            1 => write!(out, "the policy has 1 mistake"),
            count if count > MOST_SHOWN => {
                write!(out, "the policy has {count} mistakes; these are the first {MOST_SHOWN}")
            }
            count => write!(out, "the policy has {count} mistakes"),
        }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.render(formatter, GraphicalTheme::unicode_nocolor())
    }
}

/// As `Display`, so that an error returned from `main` can be read.
impl fmt::Debug for PolicyError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for PolicyError {}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Report<'a> {
    mistake: &'a Mistake,
    message: String,
    snippet: Option<(NamedSource<String>, Range<usize>)>,
}

impl<'a> Report<'a> {
    fn new(mistake: &'a Mistake, sources: &[Source]) -> Self {
        const WIDEST_LINE: usize = 2_000;
        let mut report = Self { mistake, message: mistake.message.clone(), snippet: None };
        let Some(span) = mistake.span else { return report };
        let Source { name, text } = &sources[span.source];
        if text.trim().is_empty() || text.lines().any(|line| line.len() > WIDEST_LINE) {
            report.message = format!("{}: {}", span.location(sources), mistake.message);
        } else {
            let last = text.floor_char_boundary(text.trim_end().len() - 1);
            let bytes = text.floor_char_boundary(span.start).min(last)..text.ceil_char_boundary(span.end);
            report.snippet = Some((NamedSource::new(name, text.clone()), bytes));
        }
        report
    }
}

impl miette::Diagnostic for Report<'_> {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.mistake.code))
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(&self.mistake.help))
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        self.snippet.as_ref().map(|(source, _)| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (_, bytes) = self.snippet.as_ref()?;
        Some(Box::new(std::iter::once(LabeledSpan::underline(bytes.clone()))))
    }
}

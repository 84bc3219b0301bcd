//! The formatter. It changes only the space between tokens, and checks that before it answers.
//!
//! It works on tokens, so a new kind of item is laid out like the others: braces hold clauses,
//! and what runs on is indented. Where the author broke a line at a natural place, the break stays.

mod layout;

use std::collections::HashSet;
use std::ops::Range;

use super::File;
use super::ast::{ItemKind, Step};
use super::lexer::{self, Token};
use crate::diagnostic::{Code, Mistake};

/// A token with the comments around it.
struct Piece<'a> {
    token: Token,
    text: &'a str,
    /// Comments on lines of their own above it, each with whether a blank line came first.
    above: Vec<(bool, &'a str)>,
    /// The comment that ends its line.
    beside: Option<&'a str>,
    /// How many line ends stand just before it.
    line_ends: usize,
    /// It is the first word of a step of a test.
    begins_step: bool,
}

/// `text` has `\n` for its line ends, and is source 0.
pub(crate) fn format(text: &str) -> Result<String, Vec<Mistake>> {
    let mut mistakes = Vec::new();
    let file = super::parse(0, text, &mut mistakes);
    if !mistakes.is_empty() {
        return Err(mistakes);
    }
    let (pieces, last_comments) = pieces(text, &step_starts(&file));
    let mut formatted = String::new();
    let mut follows_block = false;
    for item in pieces.chunk_by(|_, next| !next.token.begins_item()) {
        let (lines, is_block) = layout::item(item);
        let first = &item[0];
        let mut wants_gap = is_block || follows_block;
        for (has_gap, line) in first.above.iter().copied().chain([(first.line_ends > 1, lines.as_str())]) {
            push_line(&mut formatted, has_gap || wants_gap, line);
            wants_gap = false;
        }
        follows_block = is_block;
    }
    for (has_gap, comment) in last_comments {
        push_line(&mut formatted, has_gap || follows_block, comment);
        follows_block = false;
    }
    let is_faithful = content(&formatted) == content(text);
    debug_assert!(is_faithful, "the formatter changed a token or a comment");
    if !is_faithful {
        let message = "this file cannot be formatted without changing what it says".to_owned();
        let help = "this is a fault in Tidegate; please report it".to_owned();
        return Err(vec![Mistake { code: Code::Syntax, span: None, message, help }]);
    }
    Ok(formatted)
}

fn push_line(text: &mut String, has_gap: bool, line: &str) {
    if has_gap && !text.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
    text.push('\n');
}

/// Steps begin with plain names, which only the parser can tell from the end of the step before.
fn step_starts(file: &File) -> HashSet<usize> {
    let steps = file.items.iter().flat_map(|item| match &item.kind {
        ItemKind::Test(test) => test.steps.as_slice(),
        _ => &[],
    });
    let first_words = steps.filter_map(|step| match step {
        Step::Say { who, .. } | Step::Grant { who, .. } => Some(who),
        Step::At { word, .. } | Step::Wait { word, .. } => Some(word),
        Step::Turn { word, .. } => word.as_ref(),
    });
    first_words.map(|word| word.span.start).collect()
}

fn code(text: &str) -> impl Iterator<Item = (Token, Range<usize>)> + use<> {
    lexer::tokens(0, text, &mut Vec::new()).into_iter().filter(|(token, _)| !matches!(token, Token::Doc(_)))
}

/// With the comments that follow the last token.
fn pieces<'a>(text: &'a str, step_starts: &HashSet<usize>) -> (Vec<Piece<'a>>, Vec<(bool, &'a str)>) {
    let mut pieces = Vec::new();
    let mut end = 0;
    for (token, bytes) in code(text) {
        let (above, line_ends) = comments(&text[end..bytes.start], pieces.last_mut());
        let begins_step =
            step_starts.contains(&bytes.start) || matches!(token, Token::Fixed("call" | "expect"));
        end = bytes.end;
        pieces.push(Piece { token, text: &text[bytes], above, beside: None, line_ends, begins_step });
    }
    let (last_comments, _) = comments(&text[end..], pieces.last_mut());
    (pieces, last_comments)
}

/// Reads the space between two tokens: the comments on their own lines, and the line ends after them.
fn comments<'a>(gap: &'a str, mut previous: Option<&mut Piece<'a>>) -> (Vec<(bool, &'a str)>, usize) {
    let (mut above, mut line_ends) = (Vec::new(), 0);
    for (number, line) in gap.split('\n').enumerate() {
        line_ends += usize::from(number > 0);
        let Some(comment) = line.find("//").map(|start| line[start..].trim_end()) else { continue };
        match &mut previous {
            Some(previous) if number == 0 => previous.beside = Some(comment),
            _ => above.push((line_ends > 1, comment)),
        }
        line_ends = 0;
    }
    (above, line_ends)
}

/// All that formatting must keep: each token, and the comments before it.
fn content(text: &str) -> Vec<(Vec<&str>, Option<Token>)> {
    let mut end = 0;
    let tokens =
        code(text).map(|(token, bytes)| (Some(token), bytes)).chain([(None, text.len()..text.len())]);
    let with_comments = tokens.map(|(token, bytes): (_, Range<usize>)| {
        let (above, _) = comments(&text[std::mem::replace(&mut end, bytes.end)..bytes.start], None);
        (above.into_iter().map(|(_, comment)| comment).collect(), token)
    });
    with_comments.collect()
}

impl Piece<'_> {
    fn is(&self, word: &str) -> bool {
        self.fixed() == word
    }

    /// The keyword or mark that it is, or nothing.
    fn fixed(&self) -> &'static str {
        match self.token {
            Token::Fixed(word) => word,
            _ => "",
        }
    }
}

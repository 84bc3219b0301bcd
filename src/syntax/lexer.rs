//! The lexer. It cuts a policy into tokens, and decides from a word's neighbours whether it is a keyword.

use std::ops::Range;

use logos::Logos;

use crate::diagnostic::{Code, Mistake, Span};

/// The words that begin an item.
pub(crate) const ITEM_WORDS: [&str; 15] = [
    "use",
    "const",
    "extend",
    "override",
    "vouch",
    "grant",
    "delegate",
    "sanitise",
    "hide",
    "assume",
    "label",
    "predicate",
    "invariant",
    "claim",
    "test",
];

/// Keywords inside a `test` block, and plain names elsewhere.
const TEST_WORDS: [&str; 6] = ["as", "call", "expect", "true", "false", "null"];

/// Keywords outside a `test` block.
pub(crate) const RULE_WORDS: [&str; 23] = [
    "advice", "after", "and", "before", "between", "else", "except", "false", "for", "forbid", "has",
    "implies", "is", "matches", "mentions", "not", "or", "overlaps", "reaches", "require", "true", "where",
    "within",
];

const PUNCTUATION: [&str; 21] = [
    "(", ")", "[", "]", "{", "}", ",", ":", ".", "|", "=", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*",
    "->",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    /// A keyword or a punctuation mark.
    Fixed(&'static str),
    Name(String),
    Number(String),
    Text(String),
    Regex(String),
    Date(String),
    Doc(String),
    /// Something unreadable, which has been reported.
    Invalid,
}

impl Token {
    pub(crate) fn begins_item(&self) -> bool {
        matches!(self, Self::Fixed(word) if ITEM_WORDS.contains(word))
    }

    /// 1 for an opening bracket, and -1 for a closing one.
    pub(crate) fn nesting(&self) -> isize {
        match self {
            Self::Fixed("(" | "[" | "{") => 1,
            Self::Fixed(")" | "]" | "}") => -1,
            _ => 0,
        }
    }
}

#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"[\s\u{feff}]+")]
enum Lexeme {
    #[regex(r"//[^\n]*", allow_greedy = true)]
    Comment,
    #[regex(r"[\p{XID_Start}_]\p{XID_Continue}*")]
    Word,
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*)?")]
    Number,
    #[regex(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9:]+)?)?")]
    Date,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text,
    #[regex(r#""([^"\\\n]|\\[^\n])*"#)]
    UnclosedText,
    #[regex(r"/([^/*\\\n]|\\[^\n])([^/\\\n]|\\[^\n])*/i?")]
    Regex,
    #[regex(r"[()\[\]{},:.|=<>+*-]|==|!=|<=|>=|->")]
    Punctuation,
    #[regex(r"&&|\|\||!|;|/\*")]
    #[regex(r"#[^\n]*|'[^'\n]*'|“[^”\n]*”", allow_greedy = true)]
    Borrowed,
}

pub(crate) fn tokens(source: usize, text: &str, mistakes: &mut Vec<Mistake>) -> Vec<(Token, Range<usize>)> {
    let mut tokens = Vec::new();
    for (lexeme, bytes) in Lexeme::lexer(text).spanned() {
        let bytes = text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end);
        let slice = &text[bytes.clone()];
        let mut report = |code, message: String, help: &str| {
            mistakes.push(Mistake::new(code, Span::new(source, bytes.clone()), message, help));
            Token::Invalid
        };
        let token = match lexeme {
            Ok(Lexeme::Comment) => match slice.strip_prefix("///") {
                Some(doc) if !doc.starts_with('/') => Token::Doc(doc.trim().to_owned()),
                _ => continue,
            },
            Ok(Lexeme::Word) => Token::Name(slice.to_owned()),
            Ok(Lexeme::Number) => Token::Number(slice.replace('_', "")),
            Ok(Lexeme::Date) => Token::Date(slice.to_owned()),
            Ok(Lexeme::Regex) => Token::Regex(regex_source(slice)),
            Ok(Lexeme::Punctuation) => fixed(&PUNCTUATION, slice).unwrap_or(Token::Invalid),
            Ok(Lexeme::Text) => {
                serde_json::from_str(&slice.replace('\t', "\\t")).map(Token::Text).unwrap_or_else(|_| {
                    let help =
                        r#"strings take JSON's escapes, such as \n, \" and \u00e9; write \\ for a backslash"#;
                    report(Code::BadLiteral, "this string has an escape that is not understood".into(), help)
                })
            }
            Ok(Lexeme::UnclosedText) => {
                let help = r#"end it with `"` on the same line; write \n for a line break"#;
                report(Code::Syntax, "this string is never closed".into(), help)
            }
            Ok(Lexeme::Borrowed) | Err(()) => {
                let first: String = slice.chars().take(if slice.len() == 2 { 2 } else { 1 }).collect();
                let (help, meant) = borrowed(slice);
                report(
                    Code::Syntax,
                    format!("`{}` is not part of the language", crate::escape::printable(&first)),
                    help,
                );
                // Reading on with what was meant finds the item's other mistakes too.
                match meant {
                    Some(token) => token,
                    None => continue,
                }
            }
        };
        tokens.push((token, bytes));
    }
    mark_keywords(text, &mut tokens);
    tokens
}

/// Advice for a habit from another language, and the token that was meant, if any.
fn borrowed(slice: &str) -> (&'static str, Option<Token>) {
    match (slice, slice.chars().next()) {
        ("&&", _) => ("write `and`", Some(Token::Fixed("and"))),
        ("||", _) => ("write `or`", Some(Token::Fixed("or"))),
        ("!", _) => ("write `not`", Some(Token::Fixed("not"))),
        (";", _) => ("remove it: nothing needs a terminator", None),
        ("/*", _) => ("a comment starts with `//` and runs to the end of the line", Some(Token::Invalid)),
        (_, Some('#')) => ("a comment starts with `//`", None),
        (_, Some('\'' | '“' | '”')) => ("put strings in straight double quotes", Some(Token::Invalid)),
        _ => ("remove it, or put it inside a string", Some(Token::Invalid)),
    }
}

fn regex_source(literal: &str) -> String {
    let (flags, body) = literal.strip_suffix('i').map_or(("", literal), |body| ("(?i)", body));
    format!("{flags}{}", &body[1..body.len() - 1])
}

fn fixed(words: &[&'static str], text: &str) -> Option<Token> {
    words.iter().find(|word| **word == text).map(|word| Token::Fixed(word))
}

/// A word next to a `.` or before a `:` names a field, an argument or a binder, whatever it is.
fn mark_keywords(text: &str, tokens: &mut [(Token, Range<usize>)]) {
    let mut in_test = false;
    for index in 0..tokens.len() {
        let Token::Name(word) = &tokens[index].0 else { continue };
        let previous = index.checked_sub(1).map(|previous| &tokens[previous]);
        let follows = |marks: &[&str]| {
            previous.is_some_and(|(token, bytes)| {
                let same_line = !text[bytes.end..tokens[index].1.start].contains('\n');
                same_line && matches!(token, Token::Fixed(mark) if marks.contains(mark))
            })
        };
        if follows(&["."]) || matches!(tokens.get(index + 1), Some((Token::Fixed(":"), _))) {
            continue;
        }
        // A tool or an invariant may be called `test` or `label`.
        let names_something = follows(&[":", "|", "is", "call"]) || follows(&ITEM_WORDS);
        // A binder or a constant may be called `claim`.
        let mut ahead = tokens[index + 1..].iter().filter(|(token, _)| !matches!(token, Token::Doc(_)));
        let begins_block = word == "claim" && matches!(ahead.nth(1), Some((Token::Fixed("{"), _)));
        let names_something = names_something || (word == "claim" && !begins_block);
        let keyword = match fixed(&ITEM_WORDS, if word == "sanitize" { "sanitise" } else { word })
            .filter(|_| !names_something)
        {
            Some(item) => {
                in_test = word == "test";
                Some(item)
            }
            None if in_test => fixed(&TEST_WORDS, word).filter(|_| !follows(&["call"])),
            None => fixed(&RULE_WORDS, word),
        };
        if let Some(keyword) = keyword {
            tokens[index].0 = keyword;
        }
    }
}

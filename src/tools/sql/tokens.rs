//! Splits SQL into tokens and statements, and answers what needs no syntax tree.

use std::ops::Range;

use sqlparser::dialect::{self, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, Tokenizer, Whitespace};

/// SQLite's pragmas that only describe the schema.
pub(crate) const SCHEMA_PRAGMAS: [&str; 7] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
];

/// A chain of operators becomes a tree as deep as it is long, which is freed by recursion.
const MOST_OPERATORS: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Postgres,
    Sqlite,
    MySql,
}

impl Dialect {
    pub(super) const ALL: [Self; 3] = [Self::Postgres, Self::Sqlite, Self::MySql];

    pub(super) fn grammar(self) -> &'static dyn dialect::Dialect {
        match self {
            Self::Postgres => &PostgreSqlDialect {},
            Self::Sqlite => &SQLiteDialect {},
            Self::MySql => &MySqlDialect {},
        }
    }
}

/// A token, and the bytes of the text that it takes up.
pub(crate) struct Lexeme {
    pub token: Token,
    pub place: Range<usize>,
}

impl Lexeme {
    /// Whether it is this word, with no quotes.
    pub(crate) fn is(&self, wanted: &str) -> bool {
        matches!(&self.token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
    }

    pub(crate) fn is_blank(&self) -> bool {
        matches!(self.token, Token::Whitespace(_))
    }
}

/// The tokens up to the first error, and that error.
pub(crate) fn split(text: &str, dialect: Dialect) -> (Vec<Lexeme>, Option<String>) {
    let mut tokens = Vec::new();
    let error = Tokenizer::new(dialect.grammar(), text).tokenize_with_location_into_buf(&mut tokens).err();
    let (mut rest, mut at) = (text.chars(), Location::new(1, 1));
    let mut advance_to = |end: Location| {
        while at < end
            && let Some(character) = rest.next()
        {
            at = if character == '\n' {
                Location::new(at.line + 1, 1)
            } else {
                Location::new(at.line, at.column + 1)
            };
        }
        text.len() - rest.as_str().len()
    };
    let lexemes = tokens
        .into_iter()
        .map(|own| Lexeme { place: advance_to(own.span.start)..advance_to(own.span.end), token: own.token });
    (lexemes.collect(), error.map(|error| error.message))
}

/// The statements that are not empty, without their semicolons.
pub(crate) fn statements(lexemes: &[Lexeme]) -> impl Iterator<Item = &[Lexeme]> {
    lexemes.split(|own| own.token == Token::SemiColon).filter(|own| !own.iter().all(Lexeme::is_blank))
}

/// The parser takes no bare name in a pragma, as in `PRAGMA table_info(users)`.
pub(super) fn is_schema_pragma(statement: &[Lexeme]) -> bool {
    let words = Vec::from_iter(statement.iter().filter(|own| !own.is_blank()).take(6));
    let [pragma, name, rest @ ..] = &words[..] else { return false };
    let is_bracketed =
        matches!(rest, [open, _, close] if open.token == Token::LParen && close.token == Token::RParen);
    pragma.is("pragma")
        && SCHEMA_PRAGMAS.iter().any(|known| name.is(known))
        && (rest.is_empty() || is_bracketed)
}

pub(super) fn check_size(statement: &[Lexeme]) -> Result<(), String> {
    // A comma ends a chain, unless that is one of queries.
    let (mut runs, mut open, mut unions) = (vec![0], 0, 0);
    for lexeme in statement {
        match &lexeme.token {
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) => {}
            Token::Word(word)
                if [Keyword::UNION, Keyword::EXCEPT, Keyword::INTERSECT].contains(&word.keyword) =>
            {
                unions += 1
            }
            Token::LParen | Token::LBracket => runs.push(0),
            Token::RParen | Token::RBracket if runs.len() > 1 => open -= runs.pop().unwrap_or(0),
            Token::Comma => open -= runs.last_mut().map_or(0, std::mem::take),
            _ => {
                runs.last_mut().into_iter().for_each(|run| *run += 1);
                open += 1;
            }
        }
        if open + unions > MOST_OPERATORS {
            return Err("it has an expression that is too long".to_owned());
        }
    }
    Ok(())
}

/// Whether a word of the other reading lies inside what this one takes for a comment, a string or an odd name.
pub(super) fn hides_code_of(own: &[Lexeme], other: &[Lexeme]) -> bool {
    let can_hide = |lexeme: &Lexeme| match &lexeme.token {
        Token::Word(word) => !word.value.chars().all(|own| own.is_alphanumeric() || " _-".contains(own)),
        Token::Whitespace(Whitespace::Space | Whitespace::Newline | Whitespace::Tab) | Token::Number(..) => {
            false
        }
        _ => true,
    };
    let words = other
        .iter()
        .filter(|lexeme| matches!(&lexeme.token, Token::Word(word) if word.quote_style.is_none()));
    words.map(|word| word.place.start).any(|start| {
        let around = own.get(own.partition_point(|lexeme| lexeme.place.end <= start));
        around.is_none_or(|around| around.place.start < start && can_hide(around))
    })
}

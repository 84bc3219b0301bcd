//! Static analysis of SQL: the tables and columns that a text reads and changes.
//!
//! There is no schema to consult, so the analysis is conservative: a column that could belong to several tables counts
//! for each. What a view, a trigger or a function of the database's own does is not seen. Text that cannot be parsed,
//! or that could do anything, leaves a gap in every field.

pub(crate) mod binding;
mod call;
pub(crate) mod footprint;
mod functions;
mod scope;
mod statements;
pub(crate) mod tokens;

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::value::Gap;
use footprint::{Footprint, Kind};
use tokens::{Dialect, Lexeme};

/// With no dialect, it has all that the text does in any of them.
pub(crate) fn inspect(text: &str, dialect: Option<Dialect>) -> Footprint {
    let dialects = dialect.as_ref().map_or(&Dialect::ALL[..], std::slice::from_ref);
    read_in_each(text, dialects).unwrap_or_else(|reason| {
        let mut unknown = Footprint::default();
        unknown.give_up(Gap::Unreadable, &reason);
        unknown
    })
}

fn read_in_each(text: &str, dialects: &[Dialect]) -> Result<Footprint, String> {
    // MySQL runs what is in the first two, and PostgreSQL decodes the name in the third.
    if let Some(sign) = ["/*!", "/*M!", "U&\"", "u&\"", "\0"].into_iter().find(|sign| text.contains(sign)) {
        return Err(format!("it has `{}` in it", sign.escape_default()));
    }
    // Dialects differ over where a string, a quoted name or a comment ends.
    let may_differ = text.contains(['\\', '$', '#', '[', '`']) || text.contains("/*") || text.contains("--");
    let (mut all, mut parsed, mut failed) = (Footprint::default(), Vec::new(), Vec::new());
    for dialect in dialects {
        let (lexemes, error) = tokens::split(text, *dialect);
        match error.map_or_else(|| read(&lexemes, *dialect), Err) {
            Ok(footprint) if !may_differ => return Ok(footprint),
            Ok(footprint) => {
                all.extend(footprint);
                parsed.push(lexemes);
            }
            Err(reason) => failed.push((lexemes, reason)),
        }
    }
    // The database may run what this parser rejects. That must not be something that the other readings skipped.
    let is_covered = |lexemes: &[Lexeme]| parsed.iter().any(|own| !tokens::hides_code_of(own, lexemes));
    failed.into_iter().find(|(lexemes, _)| !is_covered(lexemes)).map_or(Ok(all), |(_, reason)| Err(reason))
}

fn read(lexemes: &[Lexeme], dialect: Dialect) -> Result<Footprint, String> {
    let mut footprint = Footprint::default();
    for statement in tokens::statements(lexemes) {
        if tokens::is_schema_pragma(statement) {
            footprint.add_kind(Kind::Select);
            continue;
        }
        tokens::check_size(statement)?;
        let mut parser = Parser::new(dialect.grammar())
            .with_tokens(statement.iter().map(|lexeme| lexeme.token.clone()).collect());
        let tree = parser.parse_statement().and_then(|tree| parser.expect_token(&Token::EOF).map(|_| tree));
        let tree = tree.map_err(|error| match error {
            ParserError::ParserError(reason) | ParserError::TokenizerError(reason) => reason,
            ParserError::RecursionLimitExceeded => "it is nested too deeply".to_owned(),
        })?;
        statements::read(&tree, &mut footprint);
    }
    footprint.dedup();
    Ok(footprint)
}

//! Spells out the ids that an `INSERT` would take from its table's defaults.
//!
//! A sequence does not roll back, so a statement that is run again would give its rows other ids than the agent was
//! shown. The values are therefore drawn first, journalled, and written into the statement each time.

use sqlparser::tokenizer::Token;

use crate::runtime::journal::statements::Drawn;
use crate::tools::sql::tokens::Lexeme;

/// `INSERT INTO table (columns) VALUES (row), …`, and where in its text more can be put.
pub(super) struct PlainInsert<'a> {
    text: &'a str,
    /// As it is written.
    pub table: &'a str,
    /// As the catalogue has them.
    pub columns: Vec<String>,
    columns_end: usize,
    row_ends: Vec<usize>,
}

impl<'a> PlainInsert<'a> {
    pub(super) fn of(sql: &'a str, statement: &[Lexeme]) -> Option<Self> {
        let start = statement.first()?.place.start;
        let words = Vec::from_iter(statement.iter().filter(|own| !own.is_blank()));
        let [insert, into, rest @ ..] = &words[..] else { return None };
        let (table, rest) = rest.split_at(rest.iter().position(|own| own.token == Token::LParen)?);
        let table = table.split(|own| own.is("as")).next()?;
        let (columns, rest) = bracketed(rest)?;
        let (values, mut rest) = rest.split_first()?;
        let is_name =
            table.len() % 2 == 1 && table.iter().skip(1).step_by(2).all(|own| own.token == Token::Period);
        if !(insert.is("insert") && into.is("into") && is_name && values.is("values")) {
            return None;
        }
        let mut row_ends = Vec::new();
        loop {
            let (row, after) = bracketed(rest)?;
            row_ends.push(row.last()?.place.start - start);
            match after.split_first() {
                Some((comma, after)) if comma.token == Token::Comma => rest = after,
                Some((next, _)) if !next.is("on") && !next.is("returning") => return None,
                _ => break,
            }
        }
        let name = |own: &&Lexeme| match &own.token {
            Token::Word(word) if word.quote_style.is_some() => Some(word.value.clone()),
            Token::Word(word) => Some(word.value.to_ascii_lowercase()),
            _ => None,
        };
        Some(Self {
            text: &sql[start..statement.last()?.place.end],
            table: &sql[table.first()?.place.start..table.last()?.place.end],
            columns: columns.iter().filter_map(name).collect(),
            columns_end: columns.last()?.place.start - start,
            row_ends,
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.row_ends.len()
    }

    /// Its text, with these columns as well.
    pub(super) fn with(&self, drawn: &[Drawn]) -> String {
        if drawn.is_empty() {
            return self.text.to_owned();
        }
        let mut text = self.text[..self.columns_end].to_owned();
        text.extend(drawn.iter().map(|own| format!(", \"{}\"", own.column.replace('"', "\"\""))));
        text += ") OVERRIDING SYSTEM VALUE ";
        let mut copied = self.columns_end + ")".len();
        for (row, end) in self.row_ends.iter().enumerate() {
            text += &self.text[std::mem::replace(&mut copied, *end)..*end];
            text.extend(drawn.iter().filter_map(|own| own.values.get(row)).map(|value| format!(", {value}")));
        }
        text + &self.text[copied..]
    }
}

/// The words up to and with the bracket that closes the first, and the rest.
fn bracketed<'w, 'l>(words: &'w [&'l Lexeme]) -> Option<(&'w [&'l Lexeme], &'w [&'l Lexeme])> {
    let mut depth = 0;
    let end = words.iter().position(|own| {
        depth += i32::from(own.token == Token::LParen) - i32::from(own.token == Token::RParen);
        depth <= 0
    })?;
    (end > 0).then(|| words.split_at(end + 1))
}

//! The parser: from the text of a policy to its syntax tree. The grammar is in `grammar/`.

pub(crate) mod ast;
pub(crate) mod format;
pub(crate) mod lexer;
mod unexpected;

use std::ops::Range;

use crate::diagnostic::{Code, Mistake, Span, closest};
use ast::Item;
use lexer::{ITEM_WORDS, Token};

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::restriction, reason = "generated code")]
    grammar,
    "/tide.rs"
);

/// Keeps the tree shallow enough for the recursive passes over it, dropping included.
const MOST_NESTING: usize = 64;
const MOST_OPERATORS: usize = 1_000;

#[derive(Debug, Default)]
pub(crate) struct File {
    pub items: Vec<Item>,
    /// The names of items that did not parse. Uses of them are not reported as further mistakes.
    pub broken_names: Vec<String>,
    pub has_broken_import: bool,
}

/// Parses each item apart from the others, and keeps those that are well formed.
pub(crate) fn parse(source: usize, text: &str, mistakes: &mut Vec<Mistake>) -> File {
    let mut file = File::default();
    for Piece { doc, tokens } in pieces(text, lexer::tokens(source, text, mistakes)) {
        let parsed = if tokens.iter().any(|(token, _)| *token == Token::Invalid) {
            Err(None)
        } else {
            parse_item(source, text, &tokens).map_err(Some)
        };
        match parsed {
            Ok(kind) => file.items.push(Item { doc, kind }),
            Err(mistake) => {
                mistakes.extend(mistake);
                file.has_broken_import |= matches!(tokens.first(), Some((Token::Fixed("use"), _)));
                if let Some((Token::Name(name), _)) = tokens.get(1)
                    && tokens[0].0 != Token::Fixed("override")
                {
                    file.broken_names.push(name.clone());
                }
            }
        }
    }
    file
}

struct Piece {
    doc: String,
    tokens: Vec<(Token, Range<usize>)>,
}

fn pieces(text: &str, tokens: Vec<(Token, Range<usize>)>) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut doc = Vec::new();
    for (token, bytes) in tokens {
        let begins_item = match &token {
            Token::Doc(line) => {
                doc.push(line.clone());
                continue;
            }
            Token::Fixed(word) => ITEM_WORDS.contains(word),
            // A misspelt item word must not take the item above down with it.
            Token::Name(word) => {
                text[..bytes.start].ends_with('\n')
                    && pieces.last().is_some_and(|piece| piece.could_end())
                    && closest(word, ITEM_WORDS).is_some()
            }
            _ => false,
        };
        match pieces.last_mut() {
            Some(piece) if !begins_item => piece.tokens.push((token, bytes)),
            _ => pieces.push(Piece { doc: doc.join(" "), tokens: vec![(token, bytes)] }),
        }
        doc.clear();
    }
    pieces
}

impl Piece {
    fn could_end(&self) -> bool {
        let depth: isize = self.tokens.iter().map(|(token, _)| token.nesting()).sum();
        let awaits_more =
            matches!(self.tokens.last(), Some((token @ Token::Fixed(_), _)) if token.nesting() >= 0);
        depth == 0 && !awaits_more
    }
}

fn parse_item(source: usize, text: &str, tokens: &[(Token, Range<usize>)]) -> Result<ast::ItemKind, Mistake> {
    let (mut depth, mut operators) = (0_usize, 0);
    for (token, bytes) in tokens {
        depth = depth.saturating_add_signed(token.nesting());
        operators +=
            usize::from(matches!(token, Token::Fixed("not" | "implies" | "except" | "+" | "-" | "*")));
        if depth > MOST_NESTING || operators > MOST_OPERATORS {
            let message =
                format!("an item may nest {MOST_NESTING} brackets deep and hold {MOST_OPERATORS} operators");
            let span = Span::new(source, bytes.clone());
            return Err(Mistake::new(Code::TooComplex, span, message, "split it into several items"));
        }
    }
    let stream = tokens.iter().map(|(token, bytes)| Ok((bytes.start, token.clone(), bytes.end)));
    grammar::ItemParser::new()
        .parse(source, stream)
        .map_err(|error| unexpected::explain(source, text, tokens, error))
}

//! Decides which names can stand at the cursor, for completion, hover and go-to-definition.
//!
//! It reads the tokens around the cursor, so it works in a file that does not parse.

use std::collections::HashSet;
use std::ops::Range as Bytes;

use super::glossary::{self, Icon};
use super::symbols::{Index, Symbol};
use crate::diagnostic::Span;
use crate::policy::range::Range;
use crate::syntax::lexer::{self, ITEM_WORDS, RULE_WORDS, Token};

const STEPS: [&str; 10] =
    ["user", "call", "reply", "expect", "system", "relay", "together", "at", "wait", "host"];

/// What a name is bound to.
enum Bound {
    Event(Range),
    Value,
    Record,
}

pub(super) struct Cursor<'a> {
    pub index: &'a Index,
    pub source: usize,
    pub text: &'a str,
    at: usize,
    /// Those of the item that the cursor is in, or last after.
    tokens: Vec<(Token, Bytes<usize>)>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(index: &'a Index, source: usize, at: usize) -> Self {
        let text = &index.sources[source].text;
        let mut tokens = lexer::tokens(source, text, &mut Vec::new());
        tokens.retain(|(token, _)| !matches!(token, Token::Doc(_)));
        let items = tokens.chunk_by(|_, (next, _)| !next.begins_item());
        let tokens = items.take_while(|item| item[0].1.start <= at).last().unwrap_or_default().to_vec();
        Self { index, source, text, at: text.floor_char_boundary(at), tokens }
    }

    /// What is being typed, and what it could become. `None` in a comment or a literal.
    pub(super) fn completions(&self) -> Option<(Bytes<usize>, Vec<Symbol>)> {
        let count = self.tokens.partition_point(|(_, bytes)| bytes.start < self.at);
        let last = count.checked_sub(1).map(|last| &self.tokens[last]);
        let since = self.text.get(last.map_or(0, |(_, bytes)| bytes.end)..self.at);
        let is_typing = count > 0 && self.is_word(count - 1) && since.is_none_or(str::is_empty);
        let is_literal = since.is_none() || (since == Some("") && matches!(last, Some((Token::Invalid, _))));
        let is_comment =
            since.and_then(|gap| gap.rsplit('\n').next()).is_some_and(|line| line.contains("//"));
        if !is_typing && (is_literal || is_comment) {
            return None;
        }
        let position = count - usize::from(is_typing);
        let (first, mut symbols) = self.expected(position);
        let start = if first < count { self.tokens[first].1.start } else { self.at };
        let mut seen = HashSet::new();
        symbols.retain(|symbol| seen.insert(symbol.written()));
        Some((start..self.at, symbols))
    }

    /// The name under the cursor, and what it stands for.
    pub(super) fn symbol(&self) -> Option<(Bytes<usize>, Symbol)> {
        let is_name = |index: &usize| self.is_word(*index) || matches!(self.tokens[*index].0, Token::Text(_));
        let touches =
            |index: &usize| (self.tokens[*index].1.start..=self.tokens[*index].1.end).contains(&self.at);
        let position = (0..self.tokens.len()).filter(touches).rfind(is_name)?;
        let (first, symbols) = self.expected(position);
        // A capability or a module is one name, with a dot in it.
        let last = if self.word(position + 1) == "." { position + 2 } else { position };
        let is_quoted = matches!(self.tokens[position].0, Token::Text(_));
        let others = || {
            [
                self.index.defined(Icon::Invariant),
                self.index.defined(Icon::Range),
                self.index.labels(),
                keywords(&ITEM_WORDS),
                keywords(&RULE_WORDS),
            ]
        };
        let symbols = if is_quoted || self.follows(position, ".") {
            symbols
        } else {
            [symbols, others().concat()].concat()
        };
        [last, position].into_iter().find_map(|last| {
            let name: String = (first..=last).map(|index| self.word(index)).collect();
            let fits = |symbol: &&Symbol| !is_quoted || matches!(symbol.kind, Icon::Tool | Icon::Field);
            let symbol = symbols.iter().filter(fits).find(|symbol| symbol.name == name)?;
            Some((self.tokens[first].1.start..self.tokens.get(last)?.1.end, symbol.clone()))
        })
    }

    /// The path under the cursor, in a `use` item.
    pub(super) fn import(&self) -> Option<&str> {
        self.tokens.iter().filter(|_| self.word(0) == "use").find_map(|(token, bytes)| match token {
            Token::Text(path) if bytes.contains(&self.at) => Some(path.as_str()),
            _ => None,
        })
    }

    /// The names that fit at a token's position, and the position of the token with which they begin.
    fn expected(&self, position: usize) -> (usize, Vec<Symbol>) {
        let mut first = position;
        while first >= 2 && self.word(first - 1) == "." {
            first -= 2;
        }
        let (index, item) = (self.index, self.word(0));
        let previous =
            first.checked_sub(1).filter(|previous| !matches!(self.tokens[*previous].0, Token::Text(_)));
        let symbols = match previous.map_or("", |previous| self.word(previous)) {
            _ if first == 0 => keywords(&ITEM_WORDS),
            _ if item == "test" => self.in_test(first),
            "use" if first == 1 => [index.modules(), keywords(&["tools"])].concat(),
            ":" | "(" | "," if self.opener(first).is_some_and(|opener| self.follows(opener, "tools")) => {
                index.ranges()
            }
            ":" if first < position && self.is_bound(first) => {
                return (position, self.fields(first, position));
            }
            ":" if item == "predicate" && self.opener(first) == Some(2) => {
                [index.ranges(), ["value", "record"].map(|name| Symbol::built_in(name, Icon::Range)).into()]
                    .concat()
            }
            ":" => {
                let events = self
                    .binders(first)
                    .into_iter()
                    .filter(|(own, _)| own.name != self.word(first.saturating_sub(2)));
                index.ranges().into_iter().chain(events.map(|(symbol, _)| symbol)).collect()
            }
            "|" | "from" => index.ranges(),
            "is" => [index.labels(), index.ranges()].concat(),
            _ if first < position => return (position, self.fields(first, position)),
            "else" => keywords(&["hold", "warn", "abort"]),
            "label" | "sanitise" | "sanitize" | "hide" if first == 1 => index.labels(),
            "extend" if first == 1 => [Icon::Constant, Icon::Range].map(|kind| index.defined(kind)).concat(),
            "override" if first == 1 => index.defined(Icon::Invariant),
            _ if item == "override" && first == 2 => keywords(&["else"]),
            "with" if item.starts_with("saniti") => index.tools(),
            "with" if item != "extend" => index.labels(),
            _ => {
                let binders = self.binders(first).into_iter().map(|(symbol, _)| symbol).collect();
                let items = keywords(if self.opener(first).is_none() { &ITEM_WORDS } else { &[] });
                [binders, index.constants(), index.functions(), keywords(&RULE_WORDS), items].concat()
            }
        };
        (first, symbols)
    }

    fn in_test(&self, position: usize) -> Vec<Symbol> {
        let Some(opener) = self.opener(position) else { return keywords(&ITEM_WORDS) };
        let is_after_expect =
            self.tokens[..position].iter().any(|(token, _)| *token == Token::Fixed("expect"));
        match self.word(position - 1) {
            "(" | "," if self.word(opener) == "(" => self
                .index
                .tools
                .get(self.word(opener - 1))
                .map(|tool| self.index.keys(tool))
                .unwrap_or_default(),
            _ if self.word(opener) != "{" => Vec::new(),
            "call" => self.index.tools(),
            "->" => keywords(&["error", "nothing", "held", "refused"]),
            "expect" => keywords(&["commit", "warn", "hold", "abort"]),
            "by" | "," if is_after_expect => self.index.defined(Icon::Invariant),
            _ if is_after_expect => keywords(&["by"]),
            _ => keywords(&STEPS),
        }
    }

    /// Of the path that starts with the binder at `first`.
    fn fields(&self, first: usize, position: usize) -> Vec<Symbol> {
        let path: Vec<_> = (first + 2..position).step_by(2).map(|index| self.word(index)).collect();
        let binder = self.binders(position).into_iter().find(|(binder, _)| binder.name == self.word(first));
        match binder {
            Some((_, Bound::Event(range))) => self.index.fields(&range, &path),
            Some((_, Bound::Record)) if path.is_empty() => {
                ["text", "author"].map(|name| Symbol::built_in(name, Icon::Field)).into()
            }
            _ => Vec::new(),
        }
    }

    /// Whether the item binds the word at a position.
    fn is_bound(&self, position: usize) -> bool {
        (1..self.tokens.len())
            .any(|name| self.word(name) == self.word(position) && self.word(name + 1) == ":")
    }

    /// Those in scope at a position, the innermost first.
    fn binders(&self, position: usize) -> Vec<(Symbol, Bound)> {
        let around: Vec<_> =
            std::iter::successors(self.opener(position), |opener| self.opener(*opener)).collect();
        let is_parameter = |opener| self.word(0) == "predicate" && opener == 2;
        let mut names: Vec<_> = (1..self.tokens.len())
            .filter(|name| self.is_word(*name) && self.word(name + 1) == ":")
            .map(|name| (self.opener(name), name))
            .filter(|(opener, _)| {
                opener.is_none_or(|opener| around.contains(&opener) || is_parameter(opener))
            })
            .collect();
        names.sort_by_key(|(opener, _)| std::cmp::Reverse(*opener));
        names.into_iter().map(|(_, name)| self.binder(name)).collect()
    }

    fn binder(&self, name: usize) -> (Symbol, Bound) {
        let is_field = self.word(name + 3) == "." && self.is_bound(name + 2);
        let (bound, range) = match (self.word(name + 2), is_field.then(|| self.word(name + 4))) {
            (word, None) if self.index.member(word, true).is_some() => self.events(name),
            ("record", None) | (_, Some("records")) => (Bound::Record, "record".to_owned()),
            ("value", None) | (_, Some(_)) => (Bound::Value, "value".to_owned()),
            _ => self.events(name),
        };
        let symbol =
            Symbol::new(self.word(name), Icon::Binder, format!("```tide\n{}: {range}\n```", self.word(name)));
        (Symbol { places: vec![Span::new(self.source, self.tokens[name].1.clone())], ..symbol }, bound)
    }

    /// The events that a binder ranges over, and how that is written.
    fn events(&self, name: usize) -> (Bound, String) {
        let (mut members, mut link) = (Vec::new(), name + 1);
        loop {
            let length = if self.word(link + 2) == "." { 3 } else { 1 };
            let written: String = (link + 1..=link + length).map(|index| self.word(index)).collect();
            let is_quoted = matches!(self.tokens.get(link + 1), Some((Token::Text(_), _)));
            members.extend(self.index.member(&written, is_quoted));
            link += length + 1;
            if self.word(link) != "|" {
                break;
            }
        }
        // A group is of calls, and so most likely is a range that is misspelt.
        members.extend(self.index.member("call", false).filter(|_| members.is_empty()));
        let range = Range(members);
        let written = range.to_string();
        (Bound::Event(range), written)
    }

    /// The bracket that is open at a position.
    fn opener(&self, position: usize) -> Option<usize> {
        let mut depth = 0;
        self.tokens[..position].iter().rposition(|(token, _)| {
            depth += token.nesting();
            depth > 0
        })
    }

    fn follows(&self, position: usize, word: &str) -> bool {
        position > 0 && self.word(position - 1) == word
    }

    fn is_word(&self, index: usize) -> bool {
        match &self.tokens[index].0 {
            Token::Fixed(word) => word.starts_with(char::is_alphabetic),
            token => matches!(token, Token::Name(_)),
        }
    }

    /// A token's text, without any quotes. Past the last there is none.
    fn word(&self, index: usize) -> &str {
        match self.tokens.get(index) {
            Some((Token::Text(text), _)) => text,
            Some((_, bytes)) => &self.text[bytes.clone()],
            None => "",
        }
    }
}

fn keywords(words: &[&str]) -> Vec<Symbol> {
    let keyword = |word: &&str| match glossary::meaning(word, Icon::Keyword) {
        "" => Symbol::new(word, Icon::Keyword, format!("`{word}`")),
        _ => Symbol::built_in(word, Icon::Keyword),
    };
    words.iter().map(keyword).collect()
}

//! Parses YAML into a tree that records where each node was written. Scalars stay text, so that an account such as
//! `0012` is not turned into a number.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use crate::escape::printable;

const MOST_DEPTH: usize = 64;
/// Bounds what aliases may expand to, which can otherwise be exponential in the size of the text.
const MOST_ALIASED_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub content: Content,
    /// Counted in characters, as the parser counts.
    pub place: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub place: Range<usize>,
    pub value: Node,
}

#[derive(Debug)]
pub(crate) struct Error {
    pub message: String,
    pub place: Range<usize>,
}

/// Parses one document. Repeated keys and further documents are refused.
pub(crate) fn parse(text: &str) -> Result<Node, Error> {
    let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), aliased: 0 };
    let mut document = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, place) => {
                return Ok(document.unwrap_or(Node { content: Content::Null, place }));
            }
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (_, place) if document.is_some() => return refuse("a second document begins here", place),
            (event, place) => document = Some(reader.node(event, place, 0)?),
        }
    }
}

impl Node {
    pub(crate) fn into_json(self) -> Value {
        match self.content {
            Content::Null => Value::Null,
            Content::Text(text) => Value::String(text),
            Content::List(items) => items.into_iter().map(Node::into_json).collect(),
            Content::Map(entries) => {
                entries.into_iter().map(|entry| (entry.key, entry.value.into_json())).collect()
            }
        }
    }

    /// Roughly the bytes that a copy would take, and how deeply it nests.
    fn measure(&self) -> (usize, usize) {
        let own = (size_of::<Entry>(), 0);
        let add = |(bytes, depth): (usize, usize), (more, deeper): (usize, usize)| {
            (bytes + more, depth.max(deeper + 1))
        };
        match &self.content {
            Content::Null => own,
            Content::Text(text) => (own.0 + text.len(), 0),
            Content::List(items) => items.iter().map(Node::measure).fold(own, add),
            Content::Map(entries) => entries
                .iter()
                .fold(own, |sum, entry| add((sum.0 + entry.key.len(), sum.1), entry.value.measure())),
        }
    }
}

struct Reader<'text> {
    parser: Parser<'text, saphyr_parser::StrInput<'text>>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
}

impl<'text> Reader<'text> {
    fn next(&mut self) -> Result<(Event<'text>, Range<usize>), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.index()..span.end.index())),
            Some(Err(error)) => refuse(error.info(), error.marker().index()..error.marker().index() + 1),
            None => Ok((Event::StreamEnd, 0..0)),
        }
    }

    fn node(&mut self, event: Event<'text>, place: Range<usize>, depth: usize) -> Result<Node, Error> {
        if depth > MOST_DEPTH {
            return refuse(&format!("this is nested more than {MOST_DEPTH} deep"), place);
        }
        let (content, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~" | "null") => {
                (Content::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Content::Text(text.into_owned()), anchor),
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => return self.alias(anchor, place, depth),
            _ => return refuse("expected a value", place),
        };
        let node = Node { content, place };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, place: Range<usize>, depth: usize) -> Result<Node, Error> {
        let Some(node) = self.anchors.get(&anchor) else {
            return refuse("this alias refers to itself", place);
        };
        let (bytes, nesting) = node.measure();
        self.aliased += bytes;
        if self.aliased > MOST_ALIASED_BYTES || depth + nesting > MOST_DEPTH {
            return refuse("aliases expand to too much", place);
        }
        Ok(node.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Content, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, place) => items.push(self.node(event, place, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, Error> {
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        loop {
            let (key, place) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(Content::Map(entries)),
                (Event::Scalar(key, ..), place) => (key.into_owned(), place),
                (_, place) => return refuse("a key must be text; put it in quotes", place),
            };
            if !seen.insert(key.clone()) {
                return refuse(&format!("the key `{}` appears twice", printable(&key)), place);
            }
            let (event, value_place) = self.next()?;
            entries.push(Entry { key, place, value: self.node(event, value_place, depth + 1)? });
        }
    }
}

fn refuse<T>(message: &str, place: Range<usize>) -> Result<T, Error> {
    Err(Error { message: message.to_owned(), place })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn scalars_stay_text_and_aliases_expand() {
        let tree = parse("a: &x [0012, null]\nb: *x").unwrap().into_json();
        assert_eq!(tree, json!({"a": ["0012", null], "b": ["0012", null]}));
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = "a0: &a0 [x, x]\n".to_owned();
        for level in 1..40 {
            text += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
        }
        assert_eq!(parse(&text).unwrap_err().message, "aliases expand to too much");
    }
}

//! Reads the plain values of a spec, and reports those that are not what was expected.

use std::ops::Range;

use serde_json::Value as Json;

use crate::diagnostic::{Code, Mistake, Span, suggest};
use crate::input::time;
use crate::input::yaml::{Content, Entry, Node};
use crate::tools::Tool;
use crate::tools::pattern::Pattern;
use crate::tools::selector::Selector;
use crate::tools::template::{Root, Template};

const SIZES: [(&str, usize); 9] = [
    ("bytes", 1),
    ("B", 1),
    ("kB", 1_000),
    ("KB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
];

pub(super) struct Reader<'a> {
    source: usize,
    text: &'a str,
    /// The byte offset of each character.
    offsets: Vec<usize>,
    pub mistakes: &'a mut Vec<Mistake>,
}

/// The elements of a list, or the one value that stands in place of a list.
pub(super) fn items(node: &Node) -> &[Node] {
    match &node.content {
        Content::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: usize, text: &'a str, mistakes: &'a mut Vec<Mistake>) -> Self {
        let offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]).collect();
        Self { source, text, offsets, mistakes }
    }

    /// A template of `tool`, which may take from `roots`.
    pub(super) fn template(&mut self, tool: &Tool, node: &Node, roots: &[Root]) -> Option<Template> {
        if let Content::Map(entries) = &node.content
            && let [Entry { key, value: Node { content: Content::Null, .. }, place }] = entries.as_slice()
        {
            let help = format!("write `\"{{{key}}}\"`");
            self.report(Code::BadSpec, place, "without quotes, YAML reads a template as a map", help);
            return None;
        }
        let template = Template::parse(self.text(node)?, roots)
            .map_err(|(message, help)| self.report(Code::BadSpec, &node.place, message, help))
            .ok()?;
        let unknown =
            template.references().filter_map(|reference| reference.argument()).find(|key| !tool.takes(key));
        if let Some(key) = unknown {
            let message = format!("`{}` has no argument `{key}`", tool.name);
            self.report(Code::UnknownField, &node.place, message, suggest(key, tool.keys()));
            return None;
        }
        Some(template)
    }

    /// A number or a boolean that is written without quotes.
    pub(super) fn literal(&self, node: &Node) -> Option<Json> {
        let Content::Text(text) = &node.content else { return None };
        let span = self.span(&node.place);
        let json: Json = text.parse().ok().filter(|_| self.text.get(span.start..span.end) == Some(text))?;
        (json.is_number() || json.is_boolean()).then_some(json)
    }

    pub(super) fn pattern(&mut self, node: &Node) -> Option<Pattern> {
        let pattern = Pattern::glob(self.text(node)?);
        let report = |reason| {
            let message = format!("this pattern is not valid: {reason}");
            self.report(Code::BadPattern, &node.place, message, "`*` stands for any text");
        };
        pattern.map_err(report).ok()
    }

    pub(super) fn bytes(&mut self, node: &Node) -> Option<usize> {
        let size = self.text(node)?.split_once(' ').and_then(|(count, unit)| {
            let (_, bytes) = SIZES.iter().find(|(name, _)| *name == unit)?;
            count.parse::<usize>().ok()?.checked_mul(*bytes).filter(|bytes| *bytes > 0)
        });
        if size.is_none() {
            self.report(
                Code::BadSpec,
                &node.place,
                "this is not a size",
                "write, for example, `64 kB` or `1 MB`",
            );
        }
        size
    }

    pub(super) fn selector(&mut self, text: &str, place: &Range<usize>) -> Option<Selector> {
        let selector = Selector::parse(text);
        if selector.is_none() {
            let help = "write a path such as `payee`, `[*].payee` or `accounts.*.id`";
            self.report(Code::BadSpec, place, format!("`{text}` does not select a field"), help);
        }
        selector
    }

    /// The values of `names` in a map that may hold no other key.
    pub(super) fn keys<'n, const N: usize>(
        &mut self,
        node: &'n Node,
        names: [&str; N],
    ) -> [Option<&'n Node>; N] {
        let mut found = [None; N];
        for entry in self.entries(node, &format!("a map with keys such as `{}`", names[0])) {
            match names.iter().position(|name| *name == entry.key) {
                // An empty `destination:` is an oversight; "to nobody" has to be said with `[]`.
                Some(_) if matches!(entry.value.content, Content::Null) && entry.key != "args" => {
                    let help = "give it one, or remove it; `#` begins a comment unless it is in quotes";
                    self.report(Code::BadSpec, &entry.place, format!("`{}` has no value", entry.key), help);
                }
                Some(index) => found[index] = Some(&entry.value),
                None => {
                    let message = format!("`{}` is not a key that belongs here", entry.key);
                    self.report(Code::BadSpec, &entry.place, message, suggest(&entry.key, names));
                }
            }
        }
        found
    }

    pub(super) fn entries<'n>(&mut self, node: &'n Node, expected: &str) -> &'n [Entry] {
        match &node.content {
            Content::Map(entries) => return entries,
            Content::Null => {}
            _ => self.report(
                Code::BadSpec,
                &node.place,
                format!("expected {expected}"),
                "write each entry as `key: value`",
            ),
        }
        &[]
    }

    pub(super) fn seconds(&mut self, node: &Node) -> Option<u64> {
        let length = self.text(node)?.split_once(' ').and_then(|(count, unit)| {
            let (_, seconds) = time::UNITS.iter().find(|(name, _)| *name == unit)?;
            count.parse::<u64>().ok()?.checked_mul((*seconds).into()).filter(|seconds| *seconds > 0)
        });
        if length.is_none() {
            let help = "write, for example, `90 minutes` or `30 days`";
            self.report(Code::BadSpec, &node.place, "this is not a length of time", help);
        }
        length
    }

    pub(super) fn flag(&mut self, node: Option<&Node>) -> bool {
        node.and_then(|node| {
            self.choice(
                node,
                "boolean",
                &[
                    ("true", true),
                    ("false", false),
                    ("True", true),
                    ("False", false),
                    ("TRUE", true),
                    ("FALSE", false),
                ],
            )
        })
        .unwrap_or(false)
    }

    pub(super) fn choice<T: Copy>(&mut self, node: &Node, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text(node)?;
        let chosen = choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice);
        if chosen.is_none() {
            let help = suggest(text, choices.iter().map(|(name, _)| name));
            self.report(Code::BadSpec, &node.place, format!("`{text}` is not a {what}"), help);
        }
        chosen
    }

    /// One piece of text, or a list of them.
    pub(super) fn texts(&mut self, node: &Node) -> Vec<(String, Span)> {
        items(node)
            .iter()
            .filter_map(|node| Some((self.text(node)?.to_owned(), self.span(&node.place))))
            .collect()
    }

    pub(super) fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        if let Content::Text(text) = &node.content {
            return Some(text);
        }
        self.report(
            Code::BadSpec,
            &node.place,
            "expected text here",
            "write a single word, or a string in quotes",
        );
        None
    }

    pub(super) fn span(&self, characters: &Range<usize>) -> Span {
        let byte = |character: usize| self.offsets[character.min(self.offsets.len() - 1)];
        Span::new(self.source, byte(characters.start)..byte(characters.end.max(characters.start + 1)))
    }

    pub(super) fn report(
        &mut self,
        code: Code,
        place: &Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.mistakes.push(Mistake::new(code, self.span(place), message, help));
    }
}

//! An index of the names that a policy can use, each with its description and where it is defined.
//!
//! Definitions are found among the tokens, so an item that does not parse still has its name.

use std::ops::Range as Bytes;

use super::glossary::{self, Icon};
use crate::diagnostic::{Source, Span};
use crate::input::yaml::{self, Content, Entry, Node};
use crate::policy::builtins::fields::{BuiltInField, FLAGS};
use crate::policy::builtins::functions::Function;
use crate::policy::imports::{self, Gathered};
use crate::policy::origin::Origin;
use crate::policy::range::{Kind, Member, Range};
use crate::syntax::lexer::{self, Token};
use crate::tools::{Argument, Capability, Tool, Tools};

const MOST_LINES_SHOWN: usize = 24;

#[derive(Clone)]
pub(super) struct Symbol {
    pub name: String,
    pub kind: Icon,
    /// In Markdown.
    pub about: String,
    pub places: Vec<Span>,
}

impl Symbol {
    pub(super) fn new(name: &str, kind: Icon, about: impl Into<String>) -> Self {
        Self { name: name.to_owned(), kind, about: about.into(), places: Vec::new() }
    }

    /// Something that the language itself defines.
    pub(super) fn built_in(name: &str, kind: Icon) -> Self {
        Self::new(name, kind, format!("`{name}`: {}", glossary::meaning(name, kind)))
    }

    /// As it is written in a policy.
    pub(super) fn written(&self) -> String {
        let is_word = match lexer::tokens(0, &self.name, &mut Vec::new()).as_slice() {
            [(Token::Name(word), _)] if self.kind == Icon::Tool => {
                Kind::ALL.iter().all(|(kind, _)| kind != word)
            }
            [(Token::Name(_) | Token::Fixed(_), bytes)] => bytes.len() == self.name.len(),
            _ => false,
        };
        if is_word || !matches!(self.kind, Icon::Tool | Icon::Field) {
            return self.name.clone();
        }
        serde_json::Value::from(self.name.as_str()).to_string()
    }
}

pub(super) fn start_of(source: usize) -> Span {
    Span::new(source, 0..0)
}

pub(super) struct Index {
    pub sources: Vec<Source>,
    pub tools: Tools,
    /// What items define. A policy's own come before the library's, which they hide.
    defined: Vec<Symbol>,
    /// Each tool's entry in its spec, with that spec's place among the sources.
    entries: Vec<(usize, Entry)>,
}

impl Index {
    pub(super) fn new(Gathered { sources, tools, .. }: Gathered) -> Self {
        let (mut defined, mut entries) = (Vec::new(), Vec::new());
        let mut order: Vec<_> = sources.iter().enumerate().collect();
        order.sort_by_key(|(_, source)| imports::is_library(source));
        for (number, source) in order {
            if !imports::is_yaml(source.name.as_ref()) && !source.name.ends_with(".json") {
                defined.extend(definitions(number, &source.text));
            } else if let Ok(Node { content: Content::Map(specs), .. }) = yaml::parse(&source.text) {
                entries.extend(specs.into_iter().map(|entry| (number, entry)));
            }
        }
        Self { sources, tools, defined, entries }
    }

    pub(super) fn defined(&self, kind: Icon) -> Vec<Symbol> {
        self.defined.iter().filter(|symbol| symbol.kind == kind).cloned().collect()
    }

    pub(super) fn labels(&self) -> Vec<Symbol> {
        let declared = self.defined(Icon::Label);
        let built_in = ["secret", "untrusted", "trusted"].map(|name| {
            let rules = declared.iter().filter(|rule| rule.name == name).flat_map(|rule| rule.places.clone());
            Symbol { places: rules.collect(), ..Symbol::built_in(name, Icon::Label) }
        });
        [&built_in[..], &declared].concat()
    }

    pub(super) fn functions(&self) -> Vec<Symbol> {
        let built_in = Function::all().map(|Function { name, example, about, .. }| {
            Symbol::new(name, Icon::Function, format!("```tide\n{example}\n```\n{about}"))
        });
        self.defined(Icon::Function).into_iter().chain(built_in).collect()
    }

    /// The policy's constants, and the grades that an origin is compared with.
    pub(super) fn constants(&self) -> Vec<Symbol> {
        let grades = Origin::ALL.iter().map(|(name, origin)| {
            Symbol::new(
                name,
                Icon::Constant,
                format!("`{name}`: the grade of what came from {}", origin.description()),
            )
        });
        self.defined(Icon::Constant).into_iter().chain(grades).collect()
    }

    pub(super) fn modules(&self) -> Vec<Symbol> {
        let module = |(name, text): (&str, &str)| {
            let heading: Vec<_> = text.lines().map_while(|line| line.strip_prefix("// ")).collect();
            let source = self.sources.iter().position(|source| source.name == name);
            Symbol {
                places: Vec::from_iter(source.map(start_of)),
                ..Symbol::new(name, Icon::Module, heading.join(" "))
            }
        };
        imports::modules().map(module).collect()
    }

    pub(super) fn tools(&self) -> Vec<Symbol> {
        let symbol = |tool: &Tool| {
            let mut about = format!("`{}`: a `{}` tool\n", tool.name, tool.capability.name());
            for argument in &tool.arguments {
                about += &format!("\n- {}", glossary::argument(argument));
            }
            Symbol {
                places: Vec::from_iter(self.place(tool, &[])),
                ..Symbol::new(&tool.name, Icon::Tool, about)
            }
        };
        self.tools.values().map(|tool| symbol(tool)).collect()
    }

    /// Groups, kinds of event, capabilities and tools.
    pub(super) fn ranges(&self) -> Vec<Symbol> {
        let capabilities = Capability::ALL.iter().map(|(name, capability)| {
            let tools: Vec<_> = self.tools.values().filter(|tool| tool.capability == *capability).collect();
            let names: Vec<_> = tools.iter().map(|tool| format!("`{}`", tool.name)).collect();
            let listed = if names.is_empty() { "none so far".to_owned() } else { names.join(", ") };
            Symbol {
                places: tools.iter().filter_map(|tool| self.place(tool, &[])).collect(),
                ..Symbol::new(
                    name,
                    Icon::Range,
                    format!("`{name}`: calls of any tool with this capability ({listed})"),
                )
            }
        });
        let kinds = Kind::ALL.iter().map(|(name, _)| Symbol::built_in(name, Icon::Range));
        self.defined(Icon::Range).into_iter().chain(kinds).chain(capabilities).chain(self.tools()).collect()
    }

    pub(super) fn member(&self, name: &str, is_quoted: bool) -> Option<Member> {
        let kind = Kind::ALL.iter().find(|(known, _)| *known == name).map(|(_, kind)| Member::Kind(*kind));
        let built_in = kind.or(Capability::named(name).map(Member::Capability)).filter(|_| !is_quoted);
        built_in.or_else(|| self.tools.get(name).cloned().map(Member::Tool))
    }

    /// What may follow `e.` and then each word of `path`, for an event `e` in the range.
    pub(super) fn fields(&self, range: &Range, path: &[&str]) -> Vec<Symbol> {
        let built_in =
            |names: &[&str]| names.iter().map(|name| Symbol::built_in(name, Icon::Field)).collect();
        let is_result = range.only(|kind| kind == Kind::Result);
        match path {
            ["call", rest @ ..] if is_result => self.fields(&Range::of(Kind::Call), rest),
            ["result"] => self.shared(range, |tool| {
                let names = tool.result.iter().filter_map(|field| field.name.as_ref());
                let about = |name| format!("`{name}`: a field of the result");
                names.map(|name| self.part(tool, name, about(name), &["result"])).collect()
            }),
            [_, ..] => Vec::new(),
            [] if is_result => built_in(&["text", "records", "call"]),
            [] if range.only_calls() => {
                let tools = range.tools(&self.tools).filter(|_| range.only_tools());
                let fields = BuiltInField::of_calls().filter(|row| {
                    tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| row.is_possible_for(tool)))
                });
                let names: Vec<_> =
                    fields.map(|row| row.name).chain(FLAGS.iter().map(|row| row.name)).collect();
                let mut arguments = self.shared(range, |tool| self.arguments(tool, |own| &own.name));
                arguments.retain(|argument| range.only_tools() || !names.contains(&argument.name.as_str()));
                [arguments, built_in(&names)].concat()
            }
            [] => {
                let has_text = range.only(|kind| matches!(kind, Kind::Result | Kind::Message(_)));
                let links =
                    BuiltInField::of_replies().map(|row| row.name).filter(|_| range.only_calls_and_replies());
                built_in(&Vec::from_iter(has_text.then_some("text").into_iter().chain(links)))
            }
        }
    }

    /// The arguments that a call in a test may have.
    pub(super) fn keys(&self, tool: &Tool) -> Vec<Symbol> {
        self.arguments(tool, Argument::outer_key)
    }

    fn arguments(&self, tool: &Tool, name: fn(&Argument) -> &str) -> Vec<Symbol> {
        let symbol = |own| self.part(tool, name(own), glossary::argument(own), &["args", &own.key]);
        tool.arguments.iter().map(symbol).collect()
    }

    /// The parts that every tool in the range has, each with its place in every spec.
    fn shared(&self, range: &Range, parts: impl Fn(&Tool) -> Vec<Symbol>) -> Vec<Symbol> {
        let each = range.tools(&self.tools).unwrap_or_default().into_iter().map(parts);
        let both = |own: Vec<Symbol>, others: Vec<Symbol>| {
            let merged = own.into_iter().filter_map(|mut own| {
                own.places.extend(&others.iter().find(|other| other.name == own.name)?.places);
                Some(own)
            });
            merged.collect()
        };
        each.reduce(both).unwrap_or_default()
    }

    fn part(&self, tool: &Tool, name: &str, about: String, keys: &[&str]) -> Symbol {
        Symbol { places: Vec::from_iter(self.place(tool, keys)), ..Symbol::new(name, Icon::Field, about) }
    }

    /// Of the tool's name in its spec, or of the key that `keys` lead to from there.
    fn place(&self, tool: &Tool, keys: &[&str]) -> Option<Span> {
        let (source, entry) = self.entries.iter().find(|(_, entry)| entry.key == tool.name)?;
        let entry = keys.iter().try_fold(entry, |entry, key| match &entry.value.content {
            Content::Map(entries) => entries.iter().find(|entry| entry.key == *key),
            _ => None,
        })?;
        let text = &self.sources[*source].text;
        let byte = |character| text.char_indices().nth(character).map_or(text.len(), |(byte, _)| byte);
        Some(Span::new(*source, byte(entry.place.start)..byte(entry.place.end)))
    }
}

fn definitions(source: usize, text: &str) -> Vec<Symbol> {
    let tokens = lexer::tokens(source, text, &mut Vec::new());
    let is_doc = |(token, _): &&(Token, Bytes<usize>)| matches!(token, Token::Doc(_));
    let mut symbols = Vec::new();
    let mut doc = Vec::new();
    for item in tokens.chunk_by(|_, (next, _)| !next.begins_item()) {
        let above = std::mem::replace(&mut doc, item.iter().rev().take_while(is_doc).collect());
        let [(Token::Fixed(word), first), (Token::Name(name), bytes), ..] = item else { continue };
        let kind = match *word {
            "const" if item.get(3).is_some_and(|(_, own)| &text[own.clone()] == "tools") => Icon::Range,
            "const" => Icon::Constant,
            "predicate" => Icon::Function,
            "label" => Icon::Label,
            "invariant" => Icon::Invariant,
            _ => continue,
        };
        let end = item[item.len() - doc.len() - 1].1.end;
        let mut lines: Vec<_> = text[first.start..end].lines().collect();
        if lines.len() > MOST_LINES_SHOWN {
            lines.splice(MOST_LINES_SHOWN.., ["  …"]);
        }
        let described =
            above.iter().rev().map(|(_, bytes)| text[bytes.clone()].trim_start_matches('/').trim());
        let about = format!("```tide\n{}\n```\n{}", lines.join("\n"), Vec::from_iter(described).join(" "));
        symbols.push(Symbol {
            places: vec![Span::new(source, bytes.clone())],
            ..Symbol::new(name, kind, about)
        });
    }
    symbols
}

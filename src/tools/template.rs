//! Text with references in it, such as `events/{args.id}`. What is put in is never read again.

use serde_json::Value as Json;

use super::selector::Selector;
use super::value::scalar_text;
use crate::diagnostic::{closest, join};

#[derive(Clone, Debug, Default)]
pub(crate) struct Template(pub Vec<Piece>);

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    Reference(Reference),
}

#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub root: Root,
    pub selector: Selector,
    /// Written with `?`: where it has no value, what holds it is left out.
    pub is_optional: bool,
    /// `args.id`
    pub name: String,
}

/// What a reference takes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    Arguments,
    Result,
    Environment,
}

impl Root {
    fn word(self) -> &'static str {
        match self {
            Self::Arguments => "args",
            Self::Result => "result",
            Self::Environment => "env",
        }
    }
}

/// A message and its help.
type Fault = (String, String);

impl Template {
    pub(crate) fn parse(text: &str, roots: &[Root]) -> Result<Self, Fault> {
        let (mut pieces, mut plain, mut rest) = (Vec::new(), String::new(), text);
        while let Some(at) = rest.find(['{', '}']) {
            plain += &rest[..at];
            let (brace, after) = rest[at..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                plain += brace;
                rest = after;
                continue;
            }
            let Some((inside, after)) = after.split_once('}').filter(|_| brace == "{") else {
                let help = format!("write `{brace}{brace}` for the character itself");
                return Err((format!("a `{brace}` in this template has no partner"), help));
            };
            pieces.extend((!plain.is_empty()).then(|| Piece::Text(std::mem::take(&mut plain))));
            pieces.push(Piece::Reference(Reference::parse(inside.trim(), roots)?));
            rest = after;
        }
        plain += rest;
        pieces.extend((!plain.is_empty()).then_some(Piece::Text(plain)));
        Ok(Self(pieces))
    }

    pub(crate) fn references(&self) -> impl Iterator<Item = &Reference> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Reference(reference) => Some(reference),
            Piece::Text(_) => None,
        })
    }

    /// The reference, if that is all there is.
    pub(crate) fn sole(&self) -> Option<&Reference> {
        self.references().next().filter(|_| self.0.len() == 1)
    }

    /// The text, if it has no reference.
    pub(crate) fn fixed(&self) -> Option<String> {
        let texts = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => Some(text.as_str()),
            Piece::Reference(_) => None,
        });
        texts.collect()
    }

    /// What is before the first `separator` outside a reference, and what is after it.
    pub(crate) fn split_once(mut self, separator: char) -> (Self, Option<Self>) {
        let found = self.0.iter().enumerate().find_map(|(index, piece)| match piece {
            Piece::Text(text) => {
                text.split_once(separator).map(|(before, after)| (index, before.to_owned(), after.to_owned()))
            }
            Piece::Reference(_) => None,
        });
        let Some((index, before, after)) = found else { return (self, None) };
        let mut rest = self.0.split_off(index);
        self.0.push(Piece::Text(before));
        rest[0] = Piece::Text(after);
        (self, Some(Self(rest)))
    }

    /// The text, or the value of a sole reference with its type. `None` if an optional value is missing.
    pub(crate) fn fill(
        &self,
        mut look_up: impl FnMut(&Reference) -> Result<Option<Json>, String>,
    ) -> Result<Option<Json>, String> {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(plain) => text += plain,
                Piece::Reference(reference) => match look_up(reference)? {
                    None if reference.is_optional => return Ok(None),
                    None => return Err(format!("`{}` has no value", reference.name)),
                    Some(json) if self.0.len() == 1 => return Ok(Some(json)),
                    Some(Json::Array(_) | Json::Object(_)) => {
                        return Err(format!(
                            "`{}` must be one value, not a list or an object",
                            reference.name
                        ));
                    }
                    Some(scalar) => text += &scalar_text(&scalar),
                },
            }
        }
        Ok(Some(text.into()))
    }
}

impl Reference {
    fn parse(text: &str, roots: &[Root]) -> Result<Self, Fault> {
        let name = text.strip_suffix('?').unwrap_or(text);
        let (word, rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
        let forms: Vec<_> = roots.iter().map(|root| format!("`{{{}.NAME}}`", root.word())).collect();
        let usage = format!("write {}; `{{{{` and `}}}}` stand for braces", join(&forms, "or"));
        let Some(&root) = roots.iter().find(|root| root.word() == word) else {
            let near = closest(word, roots.iter().map(|root| root.word()));
            let help = near.map_or(usage, |near| format!("did you mean `{{{near}{rest}}}`?"));
            return Err((format!("`{{{text}}}` is not something that this template can take"), help));
        };
        let selector = Selector::parse(&format!("${rest}"))
            .filter(|selector| selector.path().is_some())
            .filter(|selector| root == Root::Result || selector.first_name().is_some())
            .filter(|selector| root != Root::Environment || selector.depth() == 1)
            .ok_or_else(|| (format!("`{{{text}}}` does not name one value"), usage))?;
        Ok(Self { root, selector, is_optional: name != text, name: name.to_owned() })
    }

    /// The argument that it takes, or takes a part of.
    pub(crate) fn argument(&self) -> Option<&str> {
        self.selector.first_name().filter(|_| self.root == Root::Arguments)
    }
}

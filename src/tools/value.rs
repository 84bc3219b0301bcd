//! Typed values. Each is parsed once into one canonical spelling, and compared by that.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value as Json;
use url::Url;

use super::command::glob::FileGlob;
use super::normal::{email, normal_account, normal_path, url};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// Recognised by its shape: a URL, a mail address, or else text.
    Any,
    Text,
    Path,
    Url,
    Email,
    Account,
    Boolean,
    Number,
    Money,
    Command,
    /// Changes to files, which it names.
    Patch,
    Sql,
}

impl Type {
    pub(crate) const ALL: [(&str, Self); 11] = [
        ("text", Self::Text),
        ("path", Self::Path),
        ("url", Self::Url),
        ("email", Self::Email),
        ("account", Self::Account),
        ("boolean", Self::Boolean),
        ("number", Self::Number),
        ("money", Self::Money),
        ("command", Self::Command),
        ("patch", Self::Patch),
        ("sql", Self::Sql),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, known)| *known == self).map_or("text", |(name, _)| name)
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Money)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Text(String),
    Path(String),
    Url(Box<Url>),
    Email(String),
    Account(String),
    /// Declared with a type that it does not have. Only its exact text is known to be equal to it.
    Malformed(String),
}

impl Value {
    pub(crate) fn parse(kind: Type, text: &str) -> Self {
        let parsed = match kind {
            Type::Any if text.contains("://") && !text.trim().contains(char::is_whitespace) => {
                return Self::parse(Type::Url, text);
            }
            Type::Any => Some(email(text).map_or_else(|| Self::Text(text.to_owned()), Self::Email)),
            Type::Text | Type::Command | Type::Patch | Type::Sql | Type::Number | Type::Money => {
                Some(Self::Text(text.to_owned()))
            }
            Type::Path => Some(Self::Path(normal_path(text))),
            Type::Url => url(text).map(|url| Self::Url(Box::new(url))),
            Type::Email => email(text).map(Self::Email),
            Type::Account => Some(Self::Account(normal_account(text))),
            Type::Boolean => ["true", "false"]
                .into_iter()
                .find(|word| text.eq_ignore_ascii_case(word))
                .map(|word| Self::Text(word.to_owned())),
        };
        parsed.unwrap_or_else(|| Self::Malformed(text.to_owned()))
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Url(url) => url.as_str(),
            Self::Text(text)
            | Self::Path(text)
            | Self::Email(text)
            | Self::Account(text)
            | Self::Malformed(text) => text,
        }
    }
}

/// Why some or all of a field's values are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// The log did not record the call's arguments.
    Unrecorded,
    /// The call leaves out an argument that its spec does not mark optional.
    Missing,
    /// The value is not of its declared type, or a command computes it.
    Unreadable,
    /// The call is held, so its result does not exist yet.
    Held,
    NoSpec,
    UnlistedArgument,
    UnmarkedDestination,
    /// The call runs a program that could contact anything.
    OpaqueCommand,
}

impl Gap {
    pub(crate) fn is_unknown_destination(self) -> bool {
        matches!(
            self,
            Self::NoSpec | Self::UnlistedArgument | Self::UnmarkedDestination | Self::OpaqueCommand
        )
    }
}

/// The values of a field: none, one or several, and perhaps more that are not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Values {
    pub items: Vec<Value>,
    pub gap: Option<Gap>,
    /// If there are any, every value in the gap fits one of them. [`Self::extend`] keeps that true.
    pub globs: Vec<FileGlob>,
}

impl Values {
    pub(crate) fn one(value: Value) -> Self {
        Self { items: vec![value], ..Self::default() }
    }

    pub(crate) fn unknown(gap: Gap) -> Self {
        Self { gap: Some(gap), ..Self::default() }
    }

    /// The files that fit a glob, however many there are.
    pub(crate) fn matching(glob: FileGlob) -> Self {
        Self { globs: vec![glob], ..Self::unknown(Gap::Unreadable) }
    }

    /// Every element of `json`, however deeply its lists nest.
    pub(crate) fn read(kind: Type, json: &Json) -> Self {
        let mut values = Self::default();
        values.add_json(kind, json);
        values
    }

    fn add_json(&mut self, kind: Type, json: &Json) {
        match json {
            Json::Null => {}
            Json::Array(items) => items.iter().for_each(|item| self.add_json(kind, item)),
            Json::Object(_) => self.items.push(Value::Malformed(json.to_string())),
            Json::String(text) if matches!(kind, Type::Email | Type::Any) && text.contains([',', ';']) => {
                let mut in_quotes = false;
                let separates = |character| {
                    in_quotes ^= character == '"';
                    !in_quotes && matches!(character, ',' | ';')
                };
                let parts = text.split(separates).filter(|part| !part.trim().is_empty());
                match parts.map(email).collect::<Option<Vec<_>>>() {
                    Some(addresses) if !addresses.is_empty() => {
                        self.items.extend(addresses.into_iter().map(Value::Email))
                    }
                    _ => self.items.push(Value::parse(kind, text)),
                }
            }
            _ => self.items.push(Value::parse(kind, &scalar_text(json))),
        }
    }

    pub(crate) fn extend(&mut self, other: Self) {
        let is_bounded = !self.is_unbounded() && !other.is_unbounded();
        self.items.extend(other.items);
        self.globs.extend(other.globs);
        self.gap = self.gap.or(other.gap);
        if !is_bounded {
            self.globs.clear();
        }
    }

    pub(crate) fn dedup(&mut self) {
        let (mut items, mut globs) = (HashSet::new(), HashSet::new());
        self.items.retain(|item| items.insert(item.clone()));
        self.globs.retain(|glob| globs.insert(glob.clone()));
    }

    /// Whether there are values of which nothing at all is known.
    pub(super) fn is_unbounded(&self) -> bool {
        self.gap.is_some_and(|gap| gap != Gap::Unreadable || self.globs.is_empty())
    }

    /// Whether some value, known or not, could be in both.
    pub(crate) fn could_share(&self, other: &Self) -> bool {
        let could_hold = |values: &Self, item: &Value| {
            values.is_unbounded()
                || values.items.iter().any(|own| own.as_str() == item.as_str())
                || values.globs.iter().any(|glob| glob.could_be(item.as_str()))
        };
        (self.gap.is_some() && other.gap.is_some())
            || self.items.iter().any(|item| could_hold(other, item))
            || other.items.iter().any(|item| could_hold(self, item))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty() && self.gap.is_none()
    }
}

pub(crate) fn scalar_text(json: &Json) -> Cow<'_, str> {
    json.as_str().map_or_else(|| json.to_string().into(), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_address_in_a_string_is_seen() {
        let values =
            Values::read(Type::Email, &json!(["A@Corp.example, \"Lee, Bo\" <b@other.test>", ["c@x.test"]]));
        let found: Vec<_> = values.items.iter().map(Value::as_str).collect();
        assert_eq!(found, ["a@corp.example", "b@other.test", "c@x.test"]);
    }

    #[test]
    fn disguised_addresses_are_malformed() {
        for text in [
            "x@other.test <a@corp.example>",
            "x@other.test@corp.example",
            "x%other.test@corp.example",
            "x@other.test\na@corp.example",
            "other.test/@corp.example",
        ] {
            assert_eq!(Value::parse(Type::Email, text), Value::Malformed(text.into()));
        }
    }
}

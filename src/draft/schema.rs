//! The shape of an argument, from its JSON Schema or from the values that it was given.

use serde_json::Value as Json;

/// Schemas can refer to themselves, so only this much of one is followed.
const MOST_DEPTH: usize = 12;
const MOST_NODES: usize = 5_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Unknown,
    Boolean,
    Number,
    /// One of a fixed set of words.
    Choice,
    Text,
    Object,
}

/// A list has the shape of its elements.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    pub kind: Kind,
    pub is_list: bool,
    pub is_required: bool,
    /// As JSON Schema names them: `email`, `uri`.
    pub format: String,
    pub description: String,
    /// The words that a choice is among.
    pub choices: Vec<String>,
    pub members: Vec<(String, Shape)>,
}

impl Shape {
    pub(super) fn of_schema(schema: &Json) -> Self {
        Reader { root: schema, nodes: 0 }.read(schema, 0)
    }

    pub(super) fn of_value(value: &Json) -> Self {
        let mut shape = Self { is_required: !value.is_null(), ..Self::default() };
        match value {
            Json::Null => {}
            Json::Bool(_) => shape.kind = Kind::Boolean,
            Json::Number(_) => shape.kind = Kind::Number,
            Json::String(text) => (shape.kind, shape.format) = (Kind::Text, format_of(text).to_owned()),
            Json::Array(items) => {
                let mut merged = None;
                items.iter().for_each(|item| Self::of_value(item).merge_into(&mut merged));
                shape = Self { is_list: true, ..merged.unwrap_or(shape) };
            }
            Json::Object(members) => {
                shape.kind = Kind::Object;
                shape.members =
                    members.iter().map(|(key, value)| (key.clone(), Self::of_value(value))).collect();
            }
        }
        shape
    }

    pub(super) fn merge_into(self, known: &mut Option<Self>) {
        match known {
            Some(known) => known.merge(self),
            None => *known = Some(self),
        }
    }

    /// Widens the shape to fit what either fits.
    fn merge(&mut self, other: Self) {
        if self.kind == Kind::Object && other.kind == Kind::Object {
            for (key, member) in &mut self.members {
                member.is_required &= other.members.iter().any(|(other, _)| other == key);
            }
        }
        let is_first = self.kind != Kind::Object;
        for (key, member) in other.members {
            match self.members.iter_mut().find(|(known, _)| *known == key) {
                Some((_, known)) => known.merge(member),
                None => {
                    self.members.push((key, Self { is_required: is_first && member.is_required, ..member }))
                }
            }
        }
        self.kind = self.kind.max(other.kind);
        self.choices.extend(other.choices);
        self.is_list |= other.is_list;
        self.is_required &= other.is_required;
        for (own, other) in [(&mut self.format, other.format), (&mut self.description, other.description)] {
            if own.is_empty() {
                *own = other;
            }
        }
    }
}

fn format_of(text: &str) -> &'static str {
    match text.split_once('@') {
        _ if text.contains(char::is_whitespace) => "",
        _ if text.starts_with("http://") || text.starts_with("https://") => "uri",
        Some((user, host)) if !user.is_empty() && host.contains('.') && !text.contains([':', '/']) => "email",
        _ => "",
    }
}

struct Reader<'a> {
    root: &'a Json,
    nodes: usize,
}

impl Reader<'_> {
    fn read(&mut self, schema: &Json, depth: usize) -> Shape {
        self.nodes += 1;
        if depth > MOST_DEPTH || self.nodes > MOST_NODES {
            return Shape { kind: Kind::Object, ..Shape::default() };
        }
        let text = |key: &str| schema[key].as_str().unwrap_or_default().to_owned();
        let mut shape = Shape {
            kind: kind(schema),
            format: text("format"),
            description: text("description"),
            choices: each(&schema["enum"]).filter_map(Json::as_str).map(str::to_owned).collect(),
            ..Shape::default()
        };
        for (key, member) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = each(&schema["required"]).any(|required| required == key);
            shape.members.push((key.clone(), Shape { is_required, ..self.read(member, depth + 1) }));
        }
        let referred = schema["$ref"].as_str().and_then(|name| self.root.pointer(name.strip_prefix('#')?));
        let others = ["anyOf", "oneOf", "allOf", "items"].into_iter().flat_map(|key| each(&schema[key]));
        for other in others.chain(referred) {
            shape.merge(self.read(other, depth + 1));
        }
        shape.is_list |= each(&schema["type"]).any(|name| name == "array");
        shape
    }
}

fn kind(schema: &Json) -> Kind {
    let is_choice = schema.get("enum").or(schema.get("const")).is_some();
    let kinds = each(&schema["type"]).filter_map(Json::as_str).map(|name| match &*name.to_lowercase() {
        "boolean" => Kind::Boolean,
        "number" | "integer" => Kind::Number,
        "string" if !is_choice => Kind::Text,
        "object" => Kind::Object,
        _ => Kind::Unknown,
    });
    let implied = [is_choice.then_some(Kind::Choice), schema.get("properties").map(|_| Kind::Object)];
    kinds.chain(implied.into_iter().flatten()).max().unwrap_or_default()
}

/// The elements of a list, or the one value that stands in its place.
fn each(value: &Json) -> impl Iterator<Item = &Json> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

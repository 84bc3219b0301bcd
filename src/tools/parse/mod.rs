//! Reads a YAML tool spec, reporting every mistake in it.

mod audience;
mod database;
mod http;
mod reader;
mod release;
mod sandbox;

use std::sync::Arc;

use super::records::{Layout, Writers};
use super::selector::Selector;
use super::signed::Key;
use super::value::{Type, Value};
use super::{Argument, Capability, OkTest, ResultField, Role, TRUSTED, Tool, Tools, UNTRUSTED};
use crate::diagnostic::{Code, Mistake, suggest};
use crate::input::yaml::{self, Content, Entry, Node};
use reader::{Reader, items};

const KEYS: [&str; 21] = [
    "capability",
    "args",
    "destination",
    "audience",
    "reads",
    "writes",
    "append",
    "recursive",
    "result",
    "records",
    "ok",
    "signed_by",
    "release",
    "idempotent",
    "receipt",
    "compensate",
    "needs",
    "sandbox",
    "http",
    "database",
    "description",
];

const ROLES: [(&str, Role); 8] = [
    ("target", Role::Target),
    ("destination", Role::Destination),
    ("content", Role::Content),
    ("amount", Role::Amount),
    ("command", Role::Command),
    ("folder", Role::Folder),
    ("moved_from", Role::MovedFrom),
    ("option", Role::Option),
];

/// Adds the spec's tools to `tools`. Returns whether all of them could be read.
pub(crate) fn parse(source: usize, text: &str, tools: &mut Tools, mistakes: &mut Vec<Mistake>) -> bool {
    let mut reader = Reader::new(source, text, mistakes);
    let root = match yaml::parse(text) {
        Ok(root) => root,
        Err(error) => {
            let help = match error.message.ends_with("twice") {
                true => "keep one of the two",
                false => {
                    "indent with spaces, and put quotes around text that starts with `*`, `[`, `#` or `@`"
                }
            };
            reader.report(
                Code::BadYaml,
                &error.place,
                format!("this is not valid YAML: {}", error.message),
                help,
            );
            return false;
        }
    };
    let mut complete = matches!(root.content, Content::Map(_) | Content::Null);
    for entry in reader.entries(&root, "a map from tool names to their specs") {
        match reader.tool(entry) {
            Some(_) if tools.contains_key(&entry.key) => {
                let message = format!("tool `{}` already has a spec", entry.key);
                reader.report(Code::Duplicate, &entry.place, message, "keep one of the two");
            }
            Some(tool) => drop(tools.insert(entry.key.clone(), Arc::new(tool))),
            None => complete = false,
        }
    }
    complete
}

impl Reader<'_> {
    fn tool(&mut self, entry: &Entry) -> Option<Tool> {
        let before = self.mistakes.len();
        let [
            capability,
            arguments,
            destination,
            audience,
            reads,
            writes,
            append,
            recursive,
            result,
            records,
            ok,
            signed_by,
            release,
            idempotent,
            receipt,
            compensate,
            needs,
            sandbox,
            http,
            database,
            _description,
        ] = self.keys(&entry.value, KEYS);
        if capability.is_none() && self.mistakes.len() == before {
            let message = format!("tool `{}` has no capability", entry.key);
            self.report(
                Code::BadSpec,
                &entry.place,
                message,
                "say what it does, as in `capability: data.read`",
            );
        }
        let capability = capability.and_then(|node| self.choice(node, "capability", &Capability::ALL));
        let entries = arguments
            .map(|node| self.entries(node, "a map from argument names to their roles"))
            .unwrap_or_default();
        let arguments: Vec<_> = entries.iter().map(|entry| self.argument(entry, capability)).collect();
        if let Some((second, _)) =
            entries.iter().zip(&arguments).filter(|(_, argument)| argument.role == Role::Amount).nth(1)
        {
            let help = "give the others `type: money` and no role";
            self.report(Code::BadSpec, &second.place, "only one argument can have the role `amount`", help);
        }
        for (index, (entry, argument)) in entries.iter().zip(&arguments).enumerate() {
            if arguments[..index].iter().any(|earlier| earlier.name == argument.name) {
                let message = format!("two arguments are called `{}`", argument.name);
                self.report(Code::Duplicate, &entry.place, message, "give one of them a `name`");
            }
        }
        let mut values = |node: Option<&Node>, kind| {
            node.map(|node| {
                self.texts(node).iter().map(|(text, _)| Value::parse(kind, text)).collect::<Vec<_>>()
            })
        };
        let mut tool = Tool {
            destination: values(destination, Type::Any),
            audience: None,
            reads: values(reads, Type::Path).unwrap_or_default(),
            writes: values(writes, Type::Path).unwrap_or_default(),
            appends: self.flag(append),
            recursive: self.flag(recursive),
            result: result.map(|node| self.result(node)).unwrap_or_default(),
            records: records.and_then(|node| self.layout(node, &arguments)),
            ok: ok.and_then(|node| self.ok_test(node)),
            signers: signed_by.map(|node| self.signers(node)).unwrap_or_default(),
            release: Default::default(),
            confinement: Default::default(),
            http: None,
            database: None,
            name: entry.key.clone(),
            capability: capability?,
            arguments,
        };
        tool.release = self.release(&tool, [release, idempotent, receipt, compensate, needs]);
        tool.audience = audience.map(|node| self.audience(&tool, node));
        tool.confinement = sandbox.map(|node| self.sandbox(&tool, node)).unwrap_or_default();
        tool.http = http.and_then(|node| self.http(&tool, node));
        database.into_iter().for_each(|node| self.bind(&mut tool, node));
        Some(tool)
    }

    fn argument(&mut self, entry: &Entry, capability: Option<Capability>) -> Argument {
        let [role, kind, optional, name, hidden, same_site] = match entry.value.content {
            Content::Text(_) => [Some(&entry.value), None, None, None, None, None],
            _ => self.keys(&entry.value, ["role", "type", "optional", "name", "hidden", "same_site"]),
        };
        let selector =
            entry.key.contains(['.', '[']).then(|| self.selector(&entry.key, &entry.place)).flatten();
        let name = name.and_then(|node| self.text(node)).or(selector.as_ref().and_then(Selector::last_name));
        let role = role.and_then(|node| self.choice(node, "role", &ROLES)).unwrap_or(Role::Option);
        let required_kind = match role {
            Role::Amount => Some(Type::Money),
            Role::Command => Some(Type::Command),
            Role::Folder | Role::MovedFrom => Some(Type::Path),
            Role::Target if capability.is_some_and(Capability::is_file) => Some(Type::Path),
            _ => None,
        };
        let stated_kind = kind.and_then(|node| self.choice(node, "type", &Type::ALL));
        if let (Some(node), Some(stated), Some(required)) = (kind, stated_kind, required_kind)
            && stated != required
        {
            let message = format!("`{}` cannot have this type in its role", entry.key);
            self.report(Code::BadSpec, &node.place, message, format!("write `type: {}`", required.name()));
        }
        let default_kind = if role == Role::Content { Type::Text } else { Type::Any };
        Argument {
            name: name.unwrap_or(&entry.key).to_owned(),
            key: entry.key.clone(),
            selector,
            role,
            kind: required_kind.or(stated_kind).unwrap_or(default_kind),
            optional: self.flag(optional),
            same_site: self.flag(same_site),
            hidden: self.flag(hidden) || (hidden.is_none() && entry.key.to_ascii_lowercase().contains("bcc")),
        }
    }

    fn result(&mut self, node: &Node) -> Vec<ResultField> {
        let Content::Map(entries) = &node.content else {
            return vec![self.result_field(Selector::default(), node)];
        };
        let mut fields = Vec::new();
        for entry in entries {
            if let Some(selector) = self.selector(&entry.key, &entry.place) {
                fields.push(self.result_field(selector, &entry.value));
            }
        }
        fields
    }

    fn result_field(&mut self, selector: Selector, node: &Node) -> ResultField {
        let [labels, kind, name, vouches, half_life, verified] = match node.content {
            Content::Map(_) => self.keys(node, ["label", "type", "name", "vouches", "half_life", "verified"]),
            _ => [Some(node), None, None, None, None, None],
        };
        let labels = labels.map(|node| self.texts(node)).unwrap_or_default();
        if [TRUSTED, UNTRUSTED].iter().all(|wanted| labels.iter().any(|(label, _)| label == wanted)) {
            self.report(
                Code::BadSpec,
                &node.place,
                "a field cannot be both trusted and untrusted",
                "keep one of the two",
            );
        }
        let vouches = self.flag(vouches);
        let can_vouch = vouches || labels.iter().any(|(label, _)| label == TRUSTED);
        match (half_life, verified) {
            (Some(node), _) if !can_vouch => {
                self.report(
                    Code::BadSpec,
                    &node.place,
                    "this field has no trust to lose",
                    "add `label: trusted`",
                );
            }
            (None, Some(node)) => {
                let help = "say how fast trust decays, as in `half_life: 30 days`";
                self.report(Code::BadSpec, &node.place, "`verified` needs a `half_life`", help);
            }
            _ => {}
        }
        ResultField {
            vouches,
            half_life: half_life.and_then(|node| self.seconds(node)),
            verified: verified.and_then(|node| self.text(node)).map(str::to_owned),
            name: name.and_then(|node| self.text(node)).or(selector.last_name()).map(str::to_owned),
            kind: kind.and_then(|node| self.choice(node, "type", &Type::ALL)),
            labels,
            selector,
        }
    }

    fn layout(&mut self, node: &Node, arguments: &[Argument]) -> Option<Layout> {
        let [writers, author, text, place] = match node.content {
            Content::Map(_) => self.keys(node, ["writers", "author", "text", "place"]),
            _ => [Some(node), None, None, None],
        };
        let mut names = |node: Option<&Node>| {
            node.map(|node| Vec::from_iter(self.texts(node).into_iter().map(|(name, _)| name)))
        };
        let (author, text, places) =
            (names(author).unwrap_or_default(), names(text).unwrap_or_default(), names(place));
        let known = || arguments.iter().map(|argument| &argument.name);
        if let Some((node, name)) =
            place.zip(places.iter().flatten().find(|name| known().all(|own| own != *name)))
        {
            self.report(
                Code::BadSpec,
                &node.place,
                format!("this tool has no argument `{name}`"),
                suggest(name, known()),
            );
        }
        let writers = writers
            .map_or(Some(Writers::Anyone), |node| self.choice(node, "kind of writer", &Writers::ALL))?;
        Some(Layout { writers, author, text, place: places })
    }

    fn signers(&mut self, node: &Node) -> Vec<Key> {
        if items(node).is_empty() {
            self.report(
                Code::BadSpec,
                &node.place,
                "`signed_by` lists no key",
                "add one, or remove `signed_by`",
            );
        }
        let key = |node: &Node| {
            let key = Key::parse(self.text(node)?);
            key.map_err(|(message, help)| self.report(Code::BadSpec, &node.place, message, help)).ok()
        };
        items(node).iter().filter_map(key).collect()
    }

    fn ok_test(&mut self, node: &Node) -> Option<OkTest> {
        let before = self.mistakes.len();
        let [matches, field] = self.keys(node, ["matches", "field"]);
        if matches.is_none() && self.mistakes.len() == before {
            self.report(
                Code::BadSpec,
                &node.place,
                "this `ok` test has no pattern",
                r#"write `ok: { matches: "passed*" }`"#,
            );
        }
        let field = match field {
            Some(field) => Some(self.text(field).and_then(|text| self.selector(text, &field.place))?),
            None => None,
        };
        Some(OkTest { field, pattern: self.pattern(matches?)? })
    }
}

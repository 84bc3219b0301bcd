//! Parses the keys of a spec that say when an effect is released and how it is undone.

use super::reader::Reader;
use crate::diagnostic::Code;
use crate::input::yaml::{Content, Entry, Node};
use crate::tools::compensation::{Compensation, Member, Shape};
use crate::tools::release::{Phase, Release};
use crate::tools::selector::Selector;
use crate::tools::template::Root;
use crate::tools::{Capability, Tool};

const PHASES: [(&str, Phase); 4] = [
    ("early", Phase::Early),
    ("compensatable", Phase::Compensatable),
    ("pivot", Phase::Pivot),
    ("retriable", Phase::Retriable),
];

impl Reader<'_> {
    pub(super) fn release(&mut self, tool: &Tool, nodes: [Option<&Node>; 5]) -> Release {
        if let Some(node) = nodes.into_iter().flatten().next().filter(|_| tool.is_local()) {
            let message = format!("`{}` sends nothing, so it has nothing to release or undo", tool.name);
            let help = "remove this; files and memory are staged, and an abort drops them";
            self.report(Code::BadSpec, &node.place, message, help);
            return Release::default();
        }
        let [release, idempotent, receipt, compensate, needs] = nodes;
        let stated = release.and_then(|node| Some((self.choice(node, "kind of release", &PHASES)?, node)));
        match (stated, compensate) {
            (Some((Phase::Compensatable, node)), None) => {
                let help = "say how, as in `compensate: { tool: cancel, args: { id: \"{result.id}\" } }`";
                self.report(Code::BadSpec, &node.place, format!("nothing undoes `{}`", tool.name), help);
            }
            (Some((phase @ (Phase::Pivot | Phase::Retriable), node)), Some(_)) => {
                let what = if phase == Phase::Pivot { "a pivot" } else { "a retriable effect" };
                let message = format!("{what} is never undone, but `{}` has `compensate`", tool.name);
                let help = "write `release: compensatable`, or remove `compensate`";
                self.report(Code::BadSpec, &node.place, message, help);
            }
            _ => {}
        }
        let default = match compensate {
            _ if tool.capability == Capability::NetworkFetch => Phase::Early,
            Some(_) => Phase::Compensatable,
            None => Phase::Retriable,
        };
        Release {
            phase: stated.map_or(default, |(phase, _)| phase),
            is_idempotent: self.flag(idempotent),
            receipt: receipt.and_then(|node| self.receipt(node)),
            is_signed: !tool.signers.is_empty(),
            compensation: compensate.and_then(|node| self.compensation(tool, node)),
            needs: needs.map(|node| self.texts(node)),
        }
    }

    fn receipt(&mut self, node: &Node) -> Option<Selector> {
        let text = self.text(node)?;
        let selector = Selector::parse(text).filter(|selector| selector.path().is_some());
        if selector.is_none() {
            let help = "write a path such as `id`, `event.id` or `items[0].id`";
            self.report(Code::BadSpec, &node.place, format!("`{text}` does not select one id"), help);
        }
        selector
    }

    fn compensation(&mut self, original: &Tool, node: &Node) -> Option<Compensation> {
        let before = self.mistakes.len();
        let [tool, arguments] = self.keys(node, ["tool", "args"]);
        if tool.is_none() && self.mistakes.len() == before {
            let help = "name the tool that undoes the call, as in `tool: cancel`";
            self.report(Code::BadSpec, &node.place, "this compensation has no tool", help);
        }
        let entries = arguments.map(|node| self.entries(node, "a map from argument names to templates"));
        let members = self.members(original, entries.unwrap_or_default());
        let (span, tool) = (self.span(&tool?.place), self.text(tool?)?.to_owned());
        // One that was misread would only bring more mistakes when it is linked.
        (self.mistakes.len() == before).then(|| Compensation {
            tool,
            span,
            members,
            is_signed: !original.signers.is_empty(),
            inert: Default::default(),
        })
    }

    fn members(&mut self, original: &Tool, entries: &[Entry]) -> Vec<Member> {
        let member = |Entry { key, place, value }: &Entry| {
            Some(Member { key: key.clone(), span: self.span(place), value: self.shape(original, value)? })
        };
        entries.iter().filter_map(member).collect()
    }

    fn shape(&mut self, original: &Tool, node: &Node) -> Option<Shape> {
        let is_unquoted = |entry: &Entry| matches!(entry.value.content, Content::Null);
        Some(match (&node.content, self.literal(node)) {
            (_, Some(json)) => Shape::Fixed(json),
            (Content::Null, _) => Shape::Fixed(serde_json::Value::Null),
            (Content::List(items), _) => {
                Shape::List(items.iter().filter_map(|item| self.shape(original, item)).collect())
            }
            (Content::Map(entries), _) if !matches!(entries.as_slice(), [only] if is_unquoted(only)) => {
                Shape::Map(self.members(original, entries))
            }
            _ => {
                let template = self.template(original, node, &[Root::Arguments, Root::Result])?;
                Shape::Template(template, self.span(&node.place))
            }
        })
    }
}

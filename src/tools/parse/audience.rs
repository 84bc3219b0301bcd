//! Reads a spec's `audience`.

use regex::Regex;

use super::reader::{Reader, items};
use crate::diagnostic::{Code, suggest};
use crate::input::yaml::{Content, Node};
use crate::tools::Tool;
use crate::tools::audience::Finder;
use crate::tools::template::Root;

impl Reader<'_> {
    pub(super) fn audience(&mut self, tool: &Tool, node: &Node) -> Vec<Finder> {
        items(node).iter().filter_map(|node| self.finder(tool, node)).collect()
    }

    fn finder(&mut self, tool: &Tool, node: &Node) -> Option<Finder> {
        // A template without quotes is a map too, whose one key has no value.
        let is_map = matches!(&node.content, Content::Map(entries)
            if entries.iter().any(|entry| !matches!(entry.value.content, Content::Null)));
        if !is_map {
            return self.template(tool, node, &[Root::Arguments]).map(Finder::Template);
        }
        let [from, pattern, unless] = self.keys(node, ["from", "match", "unless"]);
        let text = from.and_then(|from| self.text(from)).unwrap_or_default();
        let (word, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        let place = &from.unwrap_or(node).place;
        let root = match word {
            "args" => Root::Arguments,
            "result" => Root::Result,
            _ => {
                let help = "write, for example, `from: args.channel` or `from: \"result.items[*].project\"`";
                self.report(
                    Code::BadSpec,
                    place,
                    "an audience comes `from` the `args` or the `result`",
                    help,
                );
                return None;
            }
        };
        let selector = self.selector(&format!("${rest}"), place)?;
        if let Some(key) = selector.first_name().filter(|key| root == Root::Arguments && !tool.takes(key)) {
            let message = format!("`{}` has no argument `{key}`", tool.name);
            self.report(Code::UnknownField, place, message, suggest(key, tool.keys()));
        }
        let [pattern, unless] = [pattern, unless].map(|node| self.expression(node?));
        Some(Finder::Texts { root, selector, pattern, unless })
    }

    fn expression(&mut self, node: &Node) -> Option<Regex> {
        let expression = Regex::new(self.text(node)?);
        let report = |error: regex::Error| {
            let help = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            self.report(Code::BadPattern, &node.place, "this is not a regular expression", help);
        };
        expression.map_err(report).ok()
    }
}

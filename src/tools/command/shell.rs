//! Walks the syntax tree of a Bash script, finding each program run and each redirection.

use tree_sitter::{Node, Parser};

use super::{Access, Footprint, Word, programs};
use crate::tools::value::Gap;

pub(super) const MOST_DEPTH: usize = 100;

/// The kinds of node that do nothing beyond what their children do.
const PLAIN: &str = "program list pipeline subshell negated_command redirected_statement if_statement \
    elif_clause else_clause while_statement do_group comment command_name word number raw_string string \
    string_content concatenation simple_expansion variable_name special_variable_name process_substitution \
    file_descriptor herestring_redirect heredoc_redirect heredoc_start heredoc_content heredoc_end";

pub(super) fn script(text: &str, footprint: &mut Footprint, depth: usize) {
    let mut parser = Parser::new();
    // Here the grammar and Bash part ways: on a carriage return, and on a word that goes on after an
    // escaped line break.
    if text.contains('\r')
        || text
            .match_indices("\\\n")
            .any(|(at, _)| !text[..at].ends_with([' ', '\t']) || text[..at].ends_with("\\ "))
    {
        footprint.give_up(Gap::Unreadable);
    }
    let tree =
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(text, None));
    match tree {
        Some(tree) if !tree.root_node().has_error() => {
            Walker { text, footprint }.visit(tree.root_node(), depth)
        }
        _ => footprint.give_up(Gap::Unreadable),
    }
}

struct Walker<'a> {
    text: &'a str,
    footprint: &'a mut Footprint,
}

impl Walker<'_> {
    fn visit(&mut self, node: Node<'_>, depth: usize) {
        if depth > MOST_DEPTH {
            return self.footprint.give_up(Gap::Unreadable);
        }
        let source = self.source(node);
        let hides_commands = ["$(", "`", "<(", ">("].iter().any(|opening| source.contains(opening));
        match node.kind() {
            "command" => self.command(node, depth),
            "file_redirect" => self.redirect(node),
            "heredoc_body" if !hides_commands || self.is_quoted_heredoc(node) => {}
            "command_substitution" if !source.contains("\\`") => {}
            "expansion"
                if source
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || "${}_".contains(character)) => {}
            "compound_statement" if source.starts_with('{') => {}
            kind if PLAIN.split(' ').any(|plain| plain == kind) => {}
            // The grammar does not find every command that Bash would run in such a place.
            _ if hides_commands => self.footprint.give_up(Gap::Unreadable),
            // Anything else may change what a later word means: `PATH`, a proxy, a function called `cat`.
            _ => self.footprint.opaque.push(super::UNNAMED.to_owned()),
        }
        for child in node.named_children(&mut node.walk()) {
            self.visit(child, depth + 1);
        }
    }

    fn is_quoted_heredoc(&self, body: Node<'_>) -> bool {
        let is_quoted_start =
            |node: Node<'_>| node.kind() == "heredoc_start" && self.source(node).contains(['\'', '"']);
        body.parent().is_some_and(|parent| parent.named_children(&mut parent.walk()).any(is_quoted_start))
    }

    fn command(&mut self, node: Node<'_>, depth: usize) {
        let mut nodes: Vec<Node<'_>> = node.child_by_field_name("name").into_iter().collect();
        nodes.extend(node.children_by_field_name("argument", &mut node.walk()));
        // In `cat > out in`, the grammar hangs `in` on the redirection of the enclosing statement.
        let mut last = node;
        while let Some(parent) = last.parent() {
            if parent.kind() == "redirected_statement" {
                for redirect in parent.children_by_field_name("redirect", &mut parent.walk()) {
                    stray_arguments(redirect, &mut nodes);
                }
            }
            if !matches!(parent.kind(), "list" | "pipeline" | "negated_command")
                || parent.end_byte() != last.end_byte()
            {
                break;
            }
            last = parent;
        }
        // Words that touch are one word to Bash, even where the grammar sees two.
        if nodes.windows(2).any(|pair| pair[0].end_byte() == pair[1].start_byte()) {
            self.footprint.give_up(Gap::Unreadable);
        }
        let words: Vec<Word> = nodes.into_iter().map(|node| self.word(node)).collect();
        programs::run(&words, self.footprint, depth + 1);
    }

    fn redirect(&mut self, node: Node<'_>) {
        let Some(destination) = node.child_by_field_name("destination") else { return };
        let operator = self.text.get(node.start_byte()..destination.start_byte()).unwrap_or_default().trim();
        if destination.kind() == "process_substitution"
            || (operator.ends_with('&') && destination.kind() == "number")
        {
            return;
        }
        let path = self.word(destination);
        if path.is_none() {
            // It could expand to `/dev/tcp/…`.
            self.footprint.contact(&None);
        }
        for (sign, access) in [('<', Access::Read), ('>', Access::Write)] {
            if operator.contains(sign) {
                self.footprint.touch(access, &path);
            }
        }
    }

    fn word(&self, node: Node<'_>) -> Word {
        let source = self.source(node);
        match node.kind() {
            "word" | "number" => unescape(source, |_| true, &['*', '?', '[', '{', '$', '`']),
            "raw_string" => source.get(1..source.len() - 1).map(str::to_owned),
            "string" => unescape(source.get(1..source.len() - 1)?, |c| "$`\"\\".contains(c), &['$', '`']),
            "command_name" | "concatenation" => {
                node.children(&mut node.walk()).map(|part| self.word(part)).collect()
            }
            _ => None,
        }
    }

    fn source(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

fn stray_arguments<'tree>(redirect: Node<'tree>, nodes: &mut Vec<Node<'tree>>) {
    nodes.extend(redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1));
    nodes.extend(redirect.children_by_field_name("argument", &mut redirect.walk()));
    for inner in redirect.children_by_field_name("redirect", &mut redirect.walk()) {
        stray_arguments(inner, nodes);
    }
}

/// Resolves backslashes. An unescaped character from `expanding` means that the word is computed.
fn unescape(source: &str, escapable: impl Fn(char) -> bool, expanding: &[char]) -> Word {
    let mut word = String::new();
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        if expanding.contains(&character) {
            return None;
        }
        let escaped = characters.next_if(|next| character == '\\' && escapable(*next));
        word.push(escaped.unwrap_or(character));
    }
    Some(word)
}

//! Expands words as Bash would: quotes, variables, substitutions, braces and wildcards.

use tree_sitter::Node;

use super::syntax::{Walker, children, is_quoted_heredoc};
use super::word::{self, BRACES, BRACKET, BREAK, COMPUTED, STAR, Word, is_among};

/// The kinds of node in a test or in arithmetic that do nothing beyond what their children do.
const EXPRESSIONS: &str = "test_command unary_expression binary_expression parenthesized_expression \
    ternary_expression postfix_expression arithmetic_expansion compound_statement array subscript";

impl Walker<'_> {
    pub(super) fn words(&mut self, nodes: &[Node<'_>]) -> Vec<Word> {
        let mut words = Vec::new();
        // Words that touch are one word to Bash, even where the grammar sees two.
        for touching in nodes.chunk_by(|first, second| first.end_byte() == second.start_byte()) {
            if touching.len() > 1
                && touching.iter().any(|node| self.source(*node) == "$" && !self.is_plain_dollar(*node))
            {
                self.shell.give_up();
            }
            let marked: String = touching.iter().map(|node| self.expand(*node)).collect();
            if self.shell.spend(marked.len() * if marked.contains(BRACES) { 64 } else { 1 }) {
                words.extend(word::split(&marked));
            }
        }
        words
    }

    /// Where Bash neither splits a word nor expands its wildcards, as on the right of `=`.
    pub(super) fn unsplit(&mut self, node: Node<'_>) -> Word {
        match node.kind() {
            "concatenation" => self.parts(node, Self::unsplit),
            "word" | "number" => unescape(self.source(node), |_| true, |character| character),
            "simple_expansion" | "expansion" | "command_substitution" => self.value(node),
            "brace_expression" => self.source(node).to_owned(),
            _ => self.expand(node),
        }
    }

    /// The node's text, marked for [`word::split`].
    pub(super) fn expand(&mut self, node: Node<'_>) -> String {
        let source = self.source(node);
        if !self.shell.spend(0) {
            return word::computed();
        }
        self.shell.deeper(1);
        let marked = match node.kind() {
            _ if self.is_plain_dollar(node) => source.to_owned(),
            "word" | "number" | "brace_expression" => {
                if hides_commands(source) {
                    self.shell.give_up();
                }
                unescape(source, |_| true, mark)
            }
            "raw_string" => source.get(1..source.len() - 1).unwrap_or_default().to_owned(),
            "ansi_c_string" => ansi_c(source).unwrap_or_else(word::computed),
            "heredoc_body" if is_quoted_heredoc(node, self.text) => source.to_owned(),
            "heredoc_body" => self.quoted(node, 0, "$`\\\n"),
            "string" => self.quoted(node, 1, "$`\\\n\""),
            "command_name" | "concatenation" => self.parts(node, Self::expand),
            "simple_expansion" | "expansion" | "command_substitution" => word::unquoted(&self.value(node)),
            "process_substitution" => {
                // The program that is handed the pipe may fill it with anything.
                let output = self.subshell(node, &word::computed());
                if output.contains(word::FETCHED) {
                    word::made_from(&output)
                } else {
                    "/dev/fd/63".to_owned()
                }
            }
            _ => self.other(node),
        };
        self.shell.deeper(-1);
        marked
    }

    /// A `$` that ends a word, as in `-run=^$`, expands nothing.
    fn is_plain_dollar(&self, node: Node<'_>) -> bool {
        let next = self.text.get(node.end_byte()..).and_then(|rest| rest.chars().next());
        self.source(node) == "$" && next.is_none_or(|next| " \t\n;|&)".contains(next))
    }

    fn parts(&mut self, node: Node<'_>, read: fn(&mut Self, Node<'_>) -> String) -> String {
        let parts: Vec<_> = node.children(&mut node.walk()).collect();
        parts
            .into_iter()
            .map(|part| {
                if part.is_named() || self.is_plain_dollar(part) {
                    read(self, part)
                } else {
                    word::computed()
                }
            })
            .collect()
    }

    fn other(&mut self, node: Node<'_>) -> String {
        let source = self.source(node);
        let is_expression = is_among(node.kind(), EXPRESSIONS);
        let is_old_test = node.kind() == "test_command" && !source.starts_with("[[");
        // The grammar does not find every command that Bash would run here, nor `[ a > file ]`.
        if (source.contains("$(") || source.contains('`'))
            && (!is_expression || source.contains(['\'', '\\']))
            || (is_old_test && source.replace("2>/dev/null", "").replace("2>&1", "").contains('>'))
        {
            self.shell.give_up();
        }
        match node.kind() {
            "arithmetic_expansion" | "compound_statement" if source.contains(['=', '+', '-']) => {
                self.shell.scope.forget_variables();
            }
            "redirected_statement" | "command" => self.shell.give_up(),
            "variable_name" | "test_operator" | "regex" | "extglob_pattern" => {}
            _ if is_expression => {}
            _ => self.shell.lose_track(),
        }
        let inside: String = children(node).into_iter().map(|child| self.expand(child)).collect();
        word::made_from(&inside)
    }

    /// Text in double quotes, or in a here-document, less `margin` bytes at each end.
    fn quoted(&mut self, node: Node<'_>, margin: usize, escapable: &str) -> Word {
        let (mut text, mut start) = (Word::new(), node.start_byte() + margin);
        let expansions = children(node).into_iter().filter(|part| !part.kind().ends_with("_content"));
        for part in expansions.map(Some).chain([None]) {
            // The grammar counts the space before an expansion as part of it.
            let begins = |part: Node<'_>| part.end_byte() - self.source(part).trim_start().len();
            let plain =
                self.text.get(start..part.map_or(node.end_byte() - margin, begins)).unwrap_or_default();
            if hides_commands(plain) {
                self.shell.give_up();
            }
            text += &unescape(plain, |next| escapable.contains(next), |character| character);
            if let Some(part) = part {
                text += &self.value(part);
                start = part.end_byte();
            }
        }
        text
    }

    /// What a variable holds or a command prints.
    fn value(&mut self, node: Node<'_>) -> Word {
        let source = self.source(node).trim_start();
        let inside = source.trim_start_matches(['$', '{']).trim_end_matches('}');
        let end = inside.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let (name, operation) = inside.split_at(end.unwrap_or(inside.len()));
        match node.kind() {
            "command_substitution" => {
                if source.starts_with('`') && source.contains('\\') {
                    self.shell.give_up();
                }
                self.subshell(node, &word::computed()).trim_end_matches('\n').to_owned()
            }
            "simple_expansion" | "expansion" if operation.is_empty() => self.shell.variable(name),
            "expansion" if source == "${TMPDIR:-/tmp}" => self.shell.variable(name),
            "simple_expansion" | "expansion" => {
                if ["$(", "`", "<(", ">(", "@P"].iter().any(|opening| source.contains(opening)) {
                    self.shell.give_up();
                } else if operation.starts_with(['=', '!']) || operation.starts_with(":=") {
                    self.shell.scope.forget_variables();
                }
                let value = word::made_from(&self.shell.variable(name));
                if operation.contains('@') { format!("{value}{BREAK}{value}") } else { value }
            }
            _ => self.expand(node),
        }
    }
}

fn mark(character: char) -> char {
    match character {
        '*' | '?' => STAR,
        '[' => BRACKET,
        '{' => BRACES[0],
        ',' => BRACES[1],
        '}' => BRACES[2],
        other => other,
    }
}

/// Whether text that the grammar takes for plain has a substitution in it.
fn hides_commands(text: &str) -> bool {
    let bare = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
    bare.contains('`') || bare.contains("$(")
}

/// Resolves backslashes, and passes every character that has none through `plain`.
fn unescape(source: &str, escapable: impl Fn(char) -> bool, plain: impl Fn(char) -> char) -> Word {
    let mut word = Word::new();
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        let begins_name = |next: &char| next.is_alphanumeric() || "_{[@*".contains(*next);
        match characters.next_if(|next| character == '\\' && escapable(*next)) {
            Some('\n') => {}
            Some(escaped) => word.push(escaped),
            None if character == '$' && characters.peek().is_some_and(begins_name) => word.push(COMPUTED),
            None => word.push(plain(character)),
        }
    }
    word
}

/// `$'…'`, unless it spells a character by its number.
fn ansi_c(source: &str) -> Option<Word> {
    let mut characters = source.get(2..source.len() - 1)?.chars();
    let mut word = Word::new();
    while let Some(character) = characters.next() {
        word.push(match if character == '\\' { characters.next() } else { None } {
            None => character,
            Some('n') => '\n',
            Some('t') => '\t',
            Some(quoted @ ('\\' | '\'' | '"')) => quoted,
            Some(_) => return None,
        });
    }
    Some(word)
}

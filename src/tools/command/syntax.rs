//! Walks the statements of a Bash script, following each program's input and output.

use tree_sitter::{Node, Parser};

use super::shell::{Access, CREDENTIALS, GH_LOGIN, Shell};
use super::word::{self, FETCHED, Word};

impl Shell {
    /// Reads a script that is given `input`, and returns what it prints.
    pub(super) fn script(&mut self, text: &str, input: &str) -> Word {
        if !word::is_literal(text) {
            self.run_unseen(text);
            return word::made_from(text);
        }
        // Keys such as Ctrl-C, typed at a program that is running.
        if text.chars().all(char::is_control) || !self.spend(text.len()) {
            return Word::new();
        }
        // Models often begin a long command so.
        let text = text.trim_start_matches("\\\n");
        // Here the grammar and Bash part ways: on a carriage return, and on a word that goes on after an
        // escaped line break.
        let misleads = |tree: &tree_sitter::Tree, at: usize| {
            let node = tree.root_node().descendant_for_byte_range(at, at + 1);
            let is_quoted =
                node.is_some_and(|node| node.kind() == "raw_string" || is_quoted_heredoc(node, text));
            !is_quoted && (!text[..at].ends_with([' ', '\t']) || text[..at].ends_with("\\ "))
        };
        let mut parser = Parser::new();
        let tree = parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .ok()
            .and_then(|()| parser.parse(text, None));
        let Some(tree) = tree.filter(|tree| !tree.root_node().has_error()) else {
            self.give_up();
            return word::computed();
        };
        if text.contains('\r') || text.match_indices("\\\n").any(|(at, _)| misleads(&tree, at)) {
            self.give_up();
        }
        Walker { text, shell: self }.visit(tree.root_node(), input, &[])
    }
}

pub(super) fn is_quoted_heredoc(body: Node<'_>, text: &str) -> bool {
    let is_quoted_start = |node: Node<'_>| {
        node.kind() == "heredoc_start"
            && text.get(node.byte_range()).is_some_and(|start| start.contains(['\'', '"', '\\']))
    };
    body.kind() == "heredoc_body"
        && body.parent().is_some_and(|parent| children(parent).into_iter().any(is_quoted_start))
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn field<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).filter(Node::is_named).collect()
}

/// A statement's redirections, with those that the grammar hangs on a here-document.
fn redirections(node: Node<'_>) -> Vec<Node<'_>> {
    let own = children(node).into_iter().filter(|child| child.kind().ends_with("_redirect"));
    own.flat_map(|redirect| std::iter::once(redirect).chain(field(redirect, "redirect"))).collect()
}

pub(super) struct Walker<'a> {
    pub text: &'a str,
    pub shell: &'a mut Shell,
}

impl<'a> Walker<'a> {
    pub(super) fn source(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Returns what the statement prints. The grammar hangs the `redirects` of the last command of a
    /// list or a pipeline on the whole, so they are handed down.
    fn visit(&mut self, node: Node<'_>, input: &str, redirects: &[Node<'_>]) -> Word {
        if !self.shell.spend(0) {
            return word::computed();
        }
        self.shell.deeper(1);
        self.shell.on_success = None;
        let output = match node.kind() {
            "command" => self.command(node, input, redirects),
            "redirected_statement" => self.redirected(node, input, redirects),
            "list" => self.list(node, input, redirects),
            "pipeline" | "negated_command" => self.pipeline(node, input, redirects),
            _ => self.with_redirects(redirects, input, |walker, input| walker.compound(node, input)),
        };
        if !matches!(node.kind(), "command" | "redirected_statement" | "list") {
            self.shell.on_success = None;
        }
        self.shell.deeper(-1);
        output
    }

    fn compound(&mut self, node: Node<'_>, input: &str) -> Word {
        match node.kind() {
            "program" | "do_group" | "elif_clause" | "else_clause" => self.sequence(&children(node), input),
            "compound_statement" if self.source(node).starts_with('{') => {
                self.sequence(&children(node), input)
            }
            "subshell" => self.subshell(node, input),
            "if_statement" | "case_statement" | "case_item" => self.branches(node, input),
            "while_statement" => self.repeat(|walker| walker.sequence(&children(node), input)),
            "for_statement" => self.for_loop(node, input),
            "variable_assignment" | "variable_assignments" | "declaration_command" | "unset_command" => {
                self.declaration(node);
                Word::new()
            }
            "function_definition" | "c_style_for_statement" => {
                self.shell.lose_track();
                self.with_redirects(&redirections(node), input, |walker, input| {
                    let parts = children(node).into_iter().filter(|part| !part.kind().ends_with("_redirect"));
                    walker.sequence(&parts.collect::<Vec<_>>(), input)
                })
            }
            _ => word::made_from(&self.expand(node)),
        }
    }

    pub(super) fn subshell(&mut self, node: Node<'_>, input: &str) -> Word {
        let outer = self.shell.scope.clone();
        let output = match children(node)[..] {
            // `$(< file)`
            [only] if only.kind() == "file_redirect" => {
                self.with_redirects(&[only], input, |_, input| input.into())
            }
            ref statements => self.sequence(statements, input),
        };
        self.shell.scope = outer;
        output
    }

    fn sequence(&mut self, statements: &[Node<'_>], input: &str) -> Word {
        let mut outputs = Vec::new();
        for &statement in statements {
            let in_background = statement.next_sibling().is_some_and(|next| next.kind() == "&");
            outputs.push(match in_background {
                true => self.perhaps(|walker| walker.visit(statement, input, &[])),
                false => self.visit(statement, input, &[]),
            });
        }
        if outputs.len() == 1 { outputs.concat() } else { word::made_from(&outputs.concat()) }
    }

    /// Reads something that may not run, or may run in a shell of its own.
    fn perhaps(&mut self, read: impl FnOnce(&mut Self) -> Word) -> Word {
        let before = self.shell.scope.clone();
        let output = read(self);
        self.shell.scope.merge(&before);
        self.shell.on_success = None;
        output
    }

    /// Reads a loop's body until another round would teach nothing.
    fn repeat(&mut self, read: impl Fn(&mut Self) -> Word) -> Word {
        loop {
            let before = self.shell.scope.clone();
            let output = self.perhaps(&read);
            if self.shell.scope == before || !self.shell.spend(0) {
                return word::made_from(&output);
            }
        }
    }

    fn branches(&mut self, node: Node<'_>, input: &str) -> Word {
        let before = self.shell.scope.clone();
        let mut output = Word::new();
        for part in children(node) {
            if matches!(part.kind(), "elif_clause" | "else_clause" | "case_item") {
                self.shell.scope.merge(&before);
            }
            output += &self.sequence(&[part], input);
        }
        self.shell.scope.merge(&before);
        word::made_from(&output)
    }

    fn for_loop(&mut self, node: Node<'_>, input: &str) -> Word {
        let name = field(node, "variable").first().map_or("", |name| self.source(*name));
        let mut values = self.words(&field(node, "value"));
        if values.is_empty() || self.source(node).starts_with("select") {
            values = vec![word::computed()];
        }
        let mut output = Word::new();
        for value in &values {
            let round = |walker: &mut Self| {
                walker.shell.assign(name, value);
                walker.sequence(&field(node, "body"), input)
            };
            output += &if word::is_literal(value) { self.perhaps(round) } else { self.repeat(round) };
        }
        word::made_from(&output)
    }

    fn list(&mut self, node: Node<'_>, input: &str, redirects: &[Node<'_>]) -> Word {
        let [first, second] = children(node)[..] else {
            self.shell.give_up();
            return word::computed();
        };
        let needs_success = node.children(&mut node.walk()).any(|child| child.kind() == "&&");
        let mut output = self.visit(first, input, &[]);
        let if_skipped = self.shell.scope.clone();
        if let Some(scope) = self.shell.on_success.take().filter(|_| needs_success) {
            self.shell.scope = scope;
        }
        output += &self.visit(second, input, redirects);
        let on_success = self.shell.on_success.take().unwrap_or_else(|| self.shell.scope.clone());
        self.shell.on_success = needs_success.then_some(on_success);
        self.shell.scope.merge(&if_skipped);
        word::made_from(&output)
    }

    fn pipeline(&mut self, node: Node<'_>, input: &str, redirects: &[Node<'_>]) -> Word {
        let stages = children(node);
        stages.iter().fold(input.to_owned(), |input, stage| {
            let redirects = if stages.last() == Some(stage) { redirects } else { &[] };
            self.perhaps(|walker| walker.visit(*stage, &input, redirects))
        })
    }

    fn redirected(&mut self, node: Node<'_>, input: &str, outer: &[Node<'_>]) -> Word {
        let own = redirections(node);
        let redirects = [&own, outer].concat();
        let mut output = match node.child_by_field_name("body") {
            Some(body) => self.visit(body, input, &redirects),
            // `> file` empties it, and `< file` gives what is in it.
            None if self.source(node).contains('<') => {
                self.with_redirects(&redirects, input, |_, input| input.into())
            }
            None => self.with_redirects(&redirects, input, |_, _| Word::new()),
        };
        // What follows `<<END` on its line is inside the here-document's node.
        for heredoc in own.iter().filter(|redirect| redirect.kind() == "heredoc_redirect") {
            let after = field(*heredoc, "right");
            for piped in children(*heredoc)
                .into_iter()
                .filter(|part| part.kind() == "pipeline" && !after.contains(part))
            {
                output = self.perhaps(|walker| walker.visit(piped, &output, &[]));
            }
            if !after.is_empty() {
                output = word::made_from(&(output + &self.perhaps(|walker| walker.sequence(&after, input))));
            }
        }
        output
    }

    fn command(&mut self, node: Node<'_>, input: &str, outer: &[Node<'_>]) -> Word {
        let redirects = [&redirections(node), outer].concat();
        let mut nodes = [field(node, "name"), field(node, "argument")].concat();
        // In `cat > out in`, the grammar hangs `in` on the redirection.
        for &redirect in &redirects {
            nodes.extend(
                field(redirect, "destination").into_iter().skip(1).chain(field(redirect, "argument")),
            );
        }
        let words = self.words(&nodes);
        for setting in children(node) {
            match setting.kind() {
                "variable_assignment" => self.setting(setting, &words),
                "subshell" => drop(self.visit(setting, input, &[])),
                _ => {}
            }
        }
        let before = self.shell.scope.clone();
        let output = self.with_redirects(&redirects, input, |walker, input| walker.shell.run(&words, input));
        self.shell.on_success = None;
        if words.first().is_some_and(|program| matches!(program.as_str(), "cd" | "pushd")) {
            self.shell.on_success = Some(self.shell.scope.clone());
            self.shell.scope.merge(&before);
        }
        output
    }

    /// `NAME=value` before a command.
    fn setting(&mut self, node: Node<'_>, words: &[Word]) {
        let (name, value) = self.assignment(node);
        if name != "IFS" || !value.is_empty() || words.first().is_none_or(|program| program != "read") {
            self.shell.export(name, &value);
            self.shell.scope.set(name, &word::made_from(&value));
        }
    }

    fn assignment(&mut self, node: Node<'_>) -> (&'a str, Word) {
        let before = self.shell.seen.reads.items.len();
        let value: Word = field(node, "value").into_iter().map(|value| self.unsplit(value)).collect();
        if !self.source(node).contains(['>', '|']) {
            self.shell.note_loaded(before, |file| file.starts_with(CREDENTIALS) || file == GH_LOGIN);
        }
        let target = self.source(node).split('=').next().unwrap_or_default();
        match target.split_once(['+', '[']) {
            Some((name, index)) => {
                if index.contains(['$', '`']) {
                    self.shell.give_up();
                }
                (name, word::made_from(&value))
            }
            None => (target, value),
        }
    }

    fn declaration(&mut self, node: Node<'_>) {
        let keyword = node.child(0).map_or("", |first| first.kind());
        let parts = if node.kind() == "variable_assignment" { vec![node] } else { children(node) };
        let mut is_listing = keyword != "unset";
        for part in parts {
            let name = match part.kind() {
                "variable_assignment" => {
                    let (name, value) = self.assignment(part);
                    self.shell.assign(name, &value);
                    is_listing = false;
                    name
                }
                "variable_name" if matches!(keyword, "export" | "unset") => {
                    let name = self.source(part);
                    if keyword == "unset" {
                        self.shell.scope.set(name, &word::computed());
                    }
                    is_listing = false;
                    name
                }
                // An option, such as the one that makes a name stand for another.
                _ => {
                    self.expand(part);
                    self.shell.lose_track();
                    continue;
                }
            };
            match keyword {
                "export" => {
                    let value = self.shell.scope.get(name).unwrap_or_default().to_owned();
                    self.shell.export(name, &value);
                }
                "readonly" | "local" => self.shell.follows_variables = false,
                _ => {}
            }
        }
        if is_listing {
            self.shell.touch(Access::Read, super::shell::ENVIRONMENT);
        }
    }

    fn with_redirects(
        &mut self,
        redirects: &[Node<'_>],
        input: &str,
        run: impl FnOnce(&mut Self, &str) -> Word,
    ) -> Word {
        let (mut input, mut files, mut consumers) = (input.to_owned(), Vec::new(), Vec::new());
        for &redirect in redirects {
            let parts = children(redirect);
            let text = match (redirect.kind(), redirect.child_by_field_name("destination")) {
                ("heredoc_redirect", _) => Some(
                    parts
                        .into_iter()
                        .filter(|part| part.kind() == "heredoc_body")
                        .map(|body| self.expand(body))
                        .collect(),
                ),
                ("herestring_redirect", _) => parts.last().map(|text| self.unsplit(*text)),
                (_, Some(consumer)) if self.source(consumer).starts_with(">(") => {
                    consumers.push(consumer);
                    None
                }
                (_, Some(destination)) => self.open(redirect, destination, &mut files),
                (_, None) => None,
            };
            let is_text = redirect.kind() != "file_redirect";
            self.shell.seen.hazards.prints_variables |=
                is_text && text.as_deref().is_some_and(word::is_computed);
            match text {
                // It may reach the program later, by way of its number.
                Some(text) if redirect.child_by_field_name("descriptor").is_some() => {
                    input = word::made_from(&(input + &text))
                }
                Some(text) => input = text,
                None => {}
            }
        }
        let before = self.shell.scope.clone();
        let output = run(self, &input);
        // The files were opened before any `cd`.
        let after = std::mem::replace(&mut self.shell.scope, before);
        for (path, operator) in files {
            let is_output = !operator.starts_with('2');
            if is_output && !operator.contains(">>") && !operator.contains('<') {
                self.shell.replace(&path, &output);
            }
            self.shell.write(&path, is_output && output.contains(FETCHED));
        }
        for consumer in consumers {
            self.subshell(consumer, &output);
        }
        self.shell.scope = after;
        output
    }

    /// Returns the input that a redirection gives, and notes each file that it writes, with its operator, in `files`.
    fn open(
        &mut self,
        redirect: Node<'_>,
        destination: Node<'_>,
        files: &mut Vec<(Word, &'a str)>,
    ) -> Option<Word> {
        let operator = self.text.get(redirect.start_byte()..destination.start_byte())?.trim();
        if destination.kind() == "process_substitution" {
            return Some(self.subshell(destination, &word::computed()));
        }
        if operator.ends_with('&') && destination.kind() == "number" {
            return operator.contains('<').then(word::computed);
        }
        let mut input = None;
        for path in self.words(&[destination]) {
            if word::is_computed(&path) {
                // It could expand to `/dev/tcp/…`.
                self.shell.contact_anything();
            }
            if operator.contains('<') {
                input = Some(if self.shell.touch(Access::Read, &path) {
                    FETCHED.into()
                } else {
                    word::computed()
                });
            }
            if operator.contains('>') {
                files.push((path, operator));
            }
        }
        input
    }
}

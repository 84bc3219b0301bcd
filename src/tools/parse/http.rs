//! Parses the `http` key of a spec.
//!
//! It ensures that no argument can move a fixed URL to another host, and that no value from the environment goes to a
//! URL that the agent chose.

use std::collections::BTreeSet;
use std::time::Duration;

use url::Url;

use super::reader::{Reader, items};
use crate::diagnostic::{Code, suggest};
use crate::input::yaml::{Content, Entry, Node};
use crate::tools::http::is_loopback;
use crate::tools::http::{Address, Body, Endpoint, KeyPlace};
use crate::tools::template::{Piece, Reference, Root, Template};
use crate::tools::value::Type;
use crate::tools::{Argument, Capability, Role, Tool};

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
/// They say where a request goes or where it ends.
const RESERVED_HEADERS: [&str; 6] =
    ["host", "content-length", "transfer-encoding", "connection", "expect", "upgrade"];
const ROOTS: [Root; 2] = [Root::Arguments, Root::Environment];
const TIMEOUT_SECONDS: u64 = 30;
const MOST_SECONDS: u64 = 86_400;
const MOST_RESPONSE: usize = 1_000_000;

impl Reader<'_> {
    pub(super) fn http(&mut self, tool: &Tool, node: &Node) -> Option<Endpoint> {
        if tool.is_local() || tool.capability == Capability::ProcessExec {
            let message = format!("the runtime runs `{}` tools itself", tool.capability.name());
            let help = "remove `http`, or give the tool a capability such as `data.read` or `data.write`";
            return self.refuse(node, message, help);
        }
        let before = self.mistakes.len();
        let [url, method, headers, body, omit, key, private, timeout, response] = self.keys(
            node,
            ["url", "method", "headers", "body", "omit", "idempotency_key", "private", "timeout", "response"],
        );
        if url.is_none() && self.mistakes.len() == before {
            return self.refuse(
                node,
                "this request has no `url`",
                "add one, as in `url: https://api.example/send`",
            );
        }
        let is_private = self.flag(private);
        let address = url.and_then(|node| self.address(tool, node, is_private));
        let method = match method {
            Some(node) => self.choice(node, "method", &METHODS.map(|method| (method, method))),
            None => Some(if tool.capability.is_read() { "GET" } else { "POST" }),
        };
        let entries = headers.map(|node| self.entries(node, "a map from header names to their values"));
        let headers: Vec<_> = entries
            .unwrap_or_default()
            .iter()
            .filter_map(|entry| self.header(tool, entry, address.as_ref(), is_private))
            .collect();
        let body = match body {
            Some(node) => self.body(tool, node, method),
            None if matches!(method, Some("GET" | "HEAD" | "DELETE")) => Some(Body::Query),
            None => Some(Body::Json),
        };
        let key = match key {
            Some(node) => self.key_place(tool, node, address.as_ref(), body.as_ref()),
            None => Some(KeyPlace::Header("Idempotency-Key".to_owned())),
        };
        let omitted =
            omit.map(items).unwrap_or_default().iter().filter_map(|node| self.omitted(tool, node)).collect();
        let seconds = timeout.and_then(|node| self.seconds(node)).unwrap_or(TIMEOUT_SECONDS);
        let most_response = response.and_then(|node| self.bytes(node)).unwrap_or(MOST_RESPONSE);
        let mut endpoint = Endpoint {
            method: method?,
            address: address?,
            headers,
            body: body?,
            key: key?,
            spent: omitted,
            is_private,
            timeout: Duration::from_secs(seconds.min(MOST_SECONDS)),
            most_response,
        };
        endpoint.spent.extend(placed(tool, &endpoint));
        if self.mistakes.len() == before {
            self.check_all_is_sent(tool, &endpoint, url?);
        }
        Some(endpoint)
    }

    fn address(&mut self, tool: &Tool, node: &Node, is_private: bool) -> Option<Address> {
        let template = self.template(tool, node, &ROOTS)?;
        if let Some(sole) = template.sole().filter(|sole| sole.root == Root::Arguments) {
            let path = sole.selector.path()?;
            let is_judged = |argument: &Argument| {
                argument.role == Role::Destination && argument.kind == Type::Url && argument.covers(&path)
            };
            if !tool.arguments.iter().any(is_judged) {
                let message = format!("the policy would not judge `{}` as the URL that it is", sole.name);
                return self.refuse(node, message, "give that argument `{ role: destination, type: url }`");
            }
            return Some(Address::Chosen(sole.clone()));
        }
        let is_odd = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(|c: char| "\\#".contains(c) || c.is_whitespace() || c.is_control()));
        if template.0.iter().any(is_odd) {
            return self.refuse(
                node,
                "this URL has a space, `#` or `\\` in it",
                "write them as `%20`, `%23` and `%5C`",
            );
        }
        let takes_environment = takes_environment(&template);
        let (front, query) = template.split_once('?');
        let (scheme, rest) = front.split_once('/');
        let (gap, rest) = rest.unwrap_or_default().split_once('/');
        let (host, path) = rest.unwrap_or_default().split_once('/');
        let [Some(scheme), Some(gap), Some(host)] = [scheme, gap, host].map(|part| part.fixed()) else {
            let help =
                "put references in the path or the query, or make the whole URL one destination argument";
            return self.refuse(node, "the scheme, host and port of this URL must be fixed", help);
        };
        let origin = Url::parse(&format!("{scheme}//{host}")).ok();
        let Some(origin) = origin.filter(|url| gap.is_empty() && matches!(url.scheme(), "http" | "https"))
        else {
            return self.refuse(
                node,
                "this is not an HTTP URL",
                "write, for example, `https://api.example/send`",
            );
        };
        if host.contains('@') {
            let help = "send credentials in a header, as in `Authorization: \"Basic {env.LOGIN}\"`";
            return self.refuse(node, "this URL has a user name in it", help);
        }
        let path = path.unwrap_or_default();
        if let Some(optional) = path.references().find(|reference| reference.is_optional) {
            return self.refuse(
                node,
                format!("a path cannot do without `{}`", optional.name),
                "remove the `?`",
            );
        }
        let (mut parameters, mut rest) = (Vec::new(), query);
        while let Some((parameter, after)) = rest.map(|rest| rest.split_once('&')) {
            if parameter.clone().split_once('=').0.fixed().is_none() {
                let help = "write each as `name={args.value}`";
                return self.refuse(node, "the names of query parameters must be fixed", help);
            }
            parameters.push(parameter);
            rest = after;
        }
        let address =
            Address::Fixed { origin: origin.origin().ascii_serialization(), path, query: parameters };
        if takes_environment {
            self.check_environment(node, &address, is_private);
        }
        Some(address)
    }

    fn header(
        &mut self,
        tool: &Tool,
        entry: &Entry,
        address: Option<&Address>,
        is_private: bool,
    ) -> Option<(String, Template)> {
        self.check_header_name(&entry.key, &entry.place);
        let template = self.template(tool, &entry.value, &ROOTS)?;
        if template
            .0
            .iter()
            .any(|piece| matches!(piece, Piece::Text(text) if text.contains(char::is_control)))
        {
            return self.refuse(&entry.value, "a header must be one line", "remove the line break");
        }
        if let Some(address) = address.filter(|_| takes_environment(&template)) {
            self.check_environment(&entry.value, address, is_private);
        }
        Some((entry.key.clone(), template))
    }

    fn check_header_name(&mut self, name: &str, place: &std::ops::Range<usize>) {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            let message = format!("`{name}` is not the name of a header");
            self.report(Code::BadSpec, place, message, "use letters, digits and `-`");
        } else if RESERVED_HEADERS.contains(&&*name.to_ascii_lowercase()) {
            self.report(Code::BadSpec, place, format!("a spec cannot set the header `{name}`"), "remove it");
        }
    }

    /// `node` takes a value from the environment, which may well be a credential.
    fn check_environment(&mut self, node: &Node, address: &Address, is_private: bool) {
        let (message, help) = match address {
            Address::Chosen(_) => (
                "this would send a value from the environment to any URL that the agent chose",
                "fix the host, as in `url: \"https://api.example/{args.id}\"`",
            ),
            Address::Fixed { origin, .. }
                if origin.starts_with("http:")
                    && !is_private
                    && !Url::parse(origin).is_ok_and(|url| is_loopback(&url)) =>
            {
                (
                    "this would send a value from the environment unencrypted",
                    "use `https`, or add `private: true` if the network is your own",
                )
            }
            Address::Fixed { .. } => return,
        };
        self.report(Code::BadSpec, &node.place, message, help);
    }

    fn body(&mut self, tool: &Tool, node: &Node, method: Option<&str>) -> Option<Body> {
        let body = match &node.content {
            Content::Text(word) if word == "query" => return Some(Body::Query),
            Content::Text(word) if word == "json" => Body::Json,
            Content::Text(word) if word == "form" => Body::Form,
            _ => match self.template(tool, node, &[Root::Arguments])?.sole() {
                Some(sole) if sole.selector.depth() == 1 => Body::Argument(sole.clone()),
                _ => {
                    let help =
                        "write `json`, `form`, `query`, or one whole argument, as in `\"{args.text}\"`";
                    return self.refuse(node, "this is not a kind of body", help);
                }
            },
        };
        match method {
            Some(method @ ("GET" | "HEAD")) => self.refuse(
                node,
                format!("a {method} request has no body"),
                "add `method: POST`, or remove `body`",
            ),
            _ => Some(body),
        }
    }

    fn key_place(
        &mut self,
        tool: &Tool,
        node: &Node,
        address: Option<&Address>,
        body: Option<&Body>,
    ) -> Option<KeyPlace> {
        let before = self.mistakes.len();
        match self.keys(node, ["header", "query", "body"]) {
            [Some(node), None, None] => {
                let name = self.text(node)?;
                self.check_header_name(name, &node.place);
                Some(KeyPlace::Header(name.to_owned()))
            }
            [None, Some(node), None] if matches!(address, Some(Address::Chosen(_))) => self.refuse(
                node,
                "nothing can be added to a URL that the policy has judged",
                "put the key in a header",
            ),
            [None, None, Some(node)] if matches!(body, Some(Body::Query | Body::Argument(_))) => self.refuse(
                node,
                "this request has no JSON or form to hold the key",
                "put it in a header or the query",
            ),
            [None, query @ Some(node), None] | [None, query @ None, Some(node)] => {
                let name = self.text(node)?.to_owned();
                if tool.takes(&name) {
                    let help = "remove that argument; the runtime makes the key";
                    return self.refuse(
                        node,
                        format!("`{name}` is also an argument of `{}`", tool.name),
                        help,
                    );
                }
                Some(if query.is_some() { KeyPlace::Query(name) } else { KeyPlace::Body(name) })
            }
            _ if self.mistakes.len() > before => None,
            _ => self.refuse(
                node,
                "the key goes in one place",
                "write, for example, `{ header: X-Request-Id }`",
            ),
        }
    }

    fn omitted(&mut self, tool: &Tool, node: &Node) -> Option<String> {
        let key = self.text(node)?;
        if !tool.takes(key) {
            let message = format!("`{}` has no argument `{key}`", tool.name);
            self.report(Code::UnknownField, &node.place, message, suggest(key, tool.keys()));
        }
        Some(key.to_owned())
    }

    /// An argument that was dropped in silence would make the call something other than was judged.
    fn check_all_is_sent(&mut self, tool: &Tool, endpoint: &Endpoint, url: &Node) {
        let is_sent = |argument: &&Argument| match &endpoint.body {
            _ if endpoint.spent.contains(argument.outer_key()) => true,
            Body::Json | Body::Form => true,
            Body::Query => !argument.is_attachment() && matches!(endpoint.address, Address::Fixed { .. }),
            Body::Argument(sole) => sole.argument() == Some(argument.outer_key()),
        };
        if let Some(argument) = tool.arguments.iter().find(|argument| !is_sent(argument)) {
            let key = argument.outer_key();
            let (what, help) = match argument.is_attachment() {
                true => (
                    "the file in",
                    "send it in a body, or give it `type: text` if it is not a local file".to_owned(),
                ),
                false => ("the argument", format!("give it a place in the request, or add `omit: [{key}]`")),
            };
            self.report(
                Code::BadSpec,
                &url.place,
                format!("this request has no place for {what} `{key}`"),
                help,
            );
        }
    }

    fn refuse<T>(&mut self, node: &Node, message: impl Into<String>, help: &str) -> Option<T> {
        self.report(Code::BadSpec, &node.place, message, help);
        None
    }
}

/// The arguments that the URL or a header holds whole. For a file that is only its name.
fn placed(tool: &Tool, endpoint: &Endpoint) -> BTreeSet<String> {
    let mut references: Vec<&Reference> =
        endpoint.headers.iter().flat_map(|(_, value)| value.references()).collect();
    match &endpoint.address {
        Address::Fixed { path, query, .. } => {
            references.extend(query.iter().chain([path]).flat_map(Template::references))
        }
        Address::Chosen(sole) => references.push(sole),
    }
    let is_file = |key: &&str| {
        tool.arguments.iter().any(|argument| argument.is_attachment() && argument.outer_key() == *key)
    };
    let whole = references.into_iter().filter(|reference| reference.selector.depth() == 1);
    whole.filter_map(Reference::argument).filter(|key| !is_file(key)).map(str::to_owned).collect()
}

fn takes_environment(template: &Template) -> bool {
    template.references().any(|reference| reference.root == Root::Environment)
}

//! The language server. It keeps only the editor's buffers, and works out each answer afresh.

mod context;
mod documents;
mod glossary;
mod symbols;

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, json};

use crate::Policy;
use crate::diagnostic::Mistake;
use crate::policy::imports;
use context::Cursor;
use documents::{Documents, offset, range};
use symbols::Index;

type Refusal = (ErrorCode, String);

/// Speaks the Language Server Protocol for policies and their tool specs, until the editor says `exit`
/// or closes `input`.
///
/// # Errors
/// If a stream fails, or the editor leaves without `shutdown`.
pub fn serve_language(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut server = Server::default();
    loop {
        let answers = match Message::read(&mut input) {
            Ok(Some(Message::Request(request))) => vec![server.respond(request).into()],
            Ok(Some(Message::Response(_))) => continue,
            Ok(Some(Message::Notification(notice))) if notice.method != "exit" => server.notice(&notice),
            Ok(_) if server.stage == Stage::ShutDown => return Ok(()),
            Ok(_) => return Err(io::Error::other("the editor left without `shutdown`")),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let warning = json!({ "type": 2, "message": format!("A message was ignored: {error}") });
                vec![Notification::new("window/logMessage".to_owned(), warning).into()]
            }
            Err(error) => return Err(error),
        };
        answers.iter().try_for_each(|answer: &Message| answer.write(&mut output))?;
    }
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    New,
    Running,
    ShutDown,
}

#[derive(Default)]
struct Server {
    stage: Stage,
    documents: Documents,
    /// The diagnostics that the editor shows, by URI.
    shown: BTreeMap<String, Vec<Json>>,
}

impl Server {
    fn respond(&mut self, Request { id, method, params }: Request) -> Response {
        let refuse = |code, message: &str| Err((code, message.to_owned()));
        let result = match (method.as_str(), &self.stage) {
            ("initialize", Stage::New) => {
                self.stage = Stage::Running;
                Ok(capabilities())
            }
            (_, Stage::New) => refuse(ErrorCode::ServerNotInitialized, "send `initialize` first"),
            (_, Stage::ShutDown) | ("initialize", _) => {
                refuse(ErrorCode::InvalidRequest, "it is too late for that")
            }
            ("shutdown", _) => {
                self.stage = Stage::ShutDown;
                Ok(Json::Null)
            }
            ("textDocument/formatting", _) => self.formatting(&params),
            ("textDocument/completion", _) => self.at_cursor(&params, completion),
            ("textDocument/hover", _) => self.at_cursor(&params, hover),
            ("textDocument/definition", _) => self.at_cursor(&params, definition),
            _ => refuse(ErrorCode::MethodNotFound, &format!("`{method}` is not supported")),
        };
        match result {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        }
    }

    fn notice(&mut self, Notification { method, params }: &Notification) -> Vec<Message> {
        let document = &params["textDocument"];
        let uri = document["uri"].as_str();
        match (method.as_str(), uri) {
            _ if self.stage != Stage::Running => return Vec::new(),
            ("textDocument/didOpen", Some(uri)) => self.documents.open(uri, document),
            ("textDocument/didChange", Some(uri)) => self.documents.change(uri, params),
            ("textDocument/didClose", Some(uri)) => self.documents.close(uri),
            ("textDocument/didSave" | "workspace/didChangeWatchedFiles", _) => {}
            _ => return Vec::new(),
        }
        // The document in hand always gets an answer, and gets it first; the others only if theirs changed.
        let before = std::mem::replace(&mut self.shown, diagnostics(&self.documents));
        let gone = before.keys().filter(|other| !self.shown.contains_key(*other));
        let changed = self.shown.keys().filter(|other| before.get(*other) != self.shown.get(*other));
        let others = gone.chain(changed).map(String::as_str).filter(|other| Some(*other) != uri);
        let publish = |uri: &str| {
            let mut params =
                json!({ "uri": uri, "diagnostics": self.shown.get(uri).cloned().unwrap_or_default() });
            if let Some(version) = self.documents.get(uri).and_then(|document| document.version) {
                params["version"] = version.into();
            }
            Notification::new("textDocument/publishDiagnostics".to_owned(), params).into()
        };
        uri.into_iter().chain(others).map(publish).collect()
    }

    /// The open policy that a request is about. There is nothing to say of any other document.
    fn policy(&self, params: &Json) -> Result<Option<&documents::Document>, Refusal> {
        let uri = params["textDocument"]["uri"].as_str().ok_or_else(|| missing("textDocument.uri"))?;
        Ok(self.documents.get(uri).filter(|document| !document.is_spec()))
    }

    fn formatting(&self, params: &Json) -> Result<Json, Refusal> {
        let Some(text) = self.policy(params)?.map(|document| &document.text) else { return Ok(Json::Null) };
        Ok(match Policy::format("", text.as_bytes()) {
            Ok(formatted) if formatted == *text => json!([]),
            Ok(formatted) => json!([{ "range": range(text, 0..text.len()), "newText": formatted }]),
            // The diagnostics say why.
            Err(_) => Json::Null,
        })
    }

    fn at_cursor(&self, params: &Json, answer: fn(&Cursor, &Documents) -> Json) -> Result<Json, Refusal> {
        let Some(document) = self.policy(params)? else { return Ok(Json::Null) };
        let at = offset(&document.text, &params["position"]).ok_or_else(|| missing("position"))?;
        let index = Index::new(imports::gather(&self.documents.root_of(document), &self.documents));
        let Some(source) = self.documents.position(&index.sources, &document.path) else {
            return Ok(Json::Null);
        };
        // The compiler's copy has no byte-order mark.
        let at = at.saturating_sub(document.text.len().saturating_sub(index.sources[source].text.len()));
        Ok(answer(&Cursor::new(&index, source, at), &self.documents))
    }
}

fn missing(member: &str) -> Refusal {
    (ErrorCode::InvalidParams, format!("`{member}` is missing or malformed"))
}

fn capabilities() -> Json {
    json!({
        "serverInfo": { "name": "tidegate", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": { "openClose": true, "change": 1, "save": true },
            "completionProvider": { "triggerCharacters": ["."] },
            "hoverProvider": true,
            "definitionProvider": true,
            "documentFormattingProvider": true,
        },
    })
}

/// Of every policy that an open document is part of, by URI.
fn diagnostics(documents: &Documents) -> BTreeMap<String, Vec<Json>> {
    let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for root in documents.roots() {
        let Err(error) = Policy::compile(&root, documents) else { continue };
        for Mistake { code, span, message, help } in &error.mistakes {
            let Some(span) = span else { continue };
            let source = &error.sources[span.source];
            let Some(uri) = documents.uri_of(source) else { continue };
            let diagnostic = json!({
                "range": range(&source.text, span.start..span.end),
                "severity": 1,
                "source": "tidegate",
                "code": code.to_string(),
                "message": format!("{message}\n{help}"),
            });
            let listed = found.entry(uri).or_default();
            if !listed.contains(&diagnostic) {
                listed.push(diagnostic);
            }
        }
    }
    found
}

fn completion(cursor: &Cursor, _: &Documents) -> Json {
    let Some((word, symbols)) = cursor.completions() else { return json!([]) };
    let replaced = range(cursor.text, word);
    let items = symbols.iter().enumerate().map(|(rank, symbol)| {
        json!({
            "label": symbol.name,
            "kind": symbol.kind as u8,
            "documentation": { "kind": "markdown", "value": symbol.about },
            "sortText": format!("{rank:05}"),
            "textEdit": { "range": replaced, "newText": symbol.written() },
        })
    });
    items.collect()
}

fn hover(cursor: &Cursor, _: &Documents) -> Json {
    cursor.symbol().map_or(Json::Null, |(word, symbol)| {
        json!({ "contents": { "kind": "markdown", "value": symbol.about }, "range": range(cursor.text, word) })
    })
}

fn definition(cursor: &Cursor, documents: &Documents) -> Json {
    let places = match cursor.import() {
        Some(path) => {
            let imported = documents.imported(&cursor.index.sources[cursor.source], path);
            Vec::from_iter(documents.position(&cursor.index.sources, &imported).map(symbols::start_of))
        }
        None => cursor.symbol().map(|(_, symbol)| symbol.places).unwrap_or_default(),
    };
    let locations = places.iter().filter_map(|span| {
        let source = &cursor.index.sources[span.source];
        Some(json!({ "uri": documents.uri_of(source)?, "range": range(&source.text, span.start..span.end) }))
    });
    locations.collect()
}

//! `tidegate lsp`, as a process that is spoken to over its real protocol.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use url::Url;

use crate::Folder;

const TOOLS: &str = r#"# Zoë's tools
send_email:
  capability: message.send
  args:
    to: { role: destination, type: email }
    reply-to: content
send_money:
  capability: payment.send
  args: { payee: destination, amount: amount }
  result: { receipt: trusted }
"get-env": { capability: data.read }
"#;

const HEAD: &str =
    "use std.core\nuse tools \"tools.yaml\"\n/// Our own people.\nconst company = [\"*@corp.example\"]\n";

struct Editor {
    folder: Folder,
    server: Child,
    answers: BufReader<ChildStdout>,
    requests: u64,
    /// By URI.
    diagnostics: BTreeMap<String, Value>,
}

impl Editor {
    fn new(files: &[(&str, &str)]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidegate"));
        let folder = Folder::of(files);
        folder.write("tools.yaml", TOOLS);
        command.args(["lsp", "--stdio"]).env("TMPDIR", folder.path(""));
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self { folder, server, answers, requests: 0, diagnostics: BTreeMap::new() };
        assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32002);
        let offered = editor.request("initialize", json!({"capabilities": {}}));
        assert_eq!(offered["result"]["capabilities"]["hoverProvider"], true);
        editor.notify("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        Url::from_file_path(self.folder.path("").canonicalize().unwrap().join(name)).unwrap().into()
    }

    fn send(&mut self, body: &str) {
        write!(self.server.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}).to_string(),
        );
        loop {
            let header: Vec<_> =
                (&mut self.answers).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let mut body = vec![0; header[0].strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
            self.answers.read_exact(&mut body).unwrap();
            let mut message: Value = serde_json::from_slice(&body).unwrap();
            if message["id"] == self.requests {
                return message;
            }
            if let Some(uri) = message["params"]["uri"].as_str() {
                self.diagnostics.insert(uri.to_owned(), message["params"]["diagnostics"].take());
            }
        }
    }

    fn open(&mut self, name: &str, text: &str) {
        let document = json!({"uri": self.uri(name), "languageId": "tide", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    fn change(&mut self, name: &str, change: Value) {
        let document = json!({"uri": self.uri(name), "version": 2});
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": [change]}));
    }

    /// Each as `line:start-end code`, once the server has caught up.
    fn mistakes(&mut self, name: &str) -> Vec<String> {
        assert_eq!(self.request("no/such", json!({}))["error"]["code"], -32601);
        let shown = self.diagnostics[&self.uri(name)].as_array().unwrap().iter();
        shown
            .map(|mistake| format!("{} {}", place(&mistake["range"]), mistake["code"].as_str().unwrap()))
            .collect()
    }

    /// Asks about the place of the `§` in a policy that begins with `HEAD`.
    fn ask(&mut self, method: &str, marked: &str) -> Value {
        let text = format!("{HEAD}{marked}");
        let before = text.split_once('§').unwrap().0;
        self.open("policy.tide", &text.replace('§', ""));
        self.ask_at(
            method,
            before.matches('\n').count(),
            before.rsplit('\n').next().unwrap().encode_utf16().count(),
        )
    }

    fn ask_at(&mut self, method: &str, line: usize, character: usize) -> Value {
        let params = json!({"textDocument": {"uri": self.uri("policy.tide")}, "position": {"line": line, "character": character}});
        self.request(&format!("textDocument/{method}"), params).get("result").unwrap().clone()
    }

    fn offers(&mut self, marked: &str) -> Vec<String> {
        let items = self.ask("completion", marked);
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["textEdit"]["newText"].as_str().unwrap().to_owned())
            .collect()
    }

    fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

fn place(range: &Value) -> String {
    format!("{}:{}-{}", range["start"]["line"], range["start"]["character"], range["end"]["character"])
}

#[test]
fn mistakes_follow_the_buffer_in_utf16() {
    let mut editor = Editor::new(&[]);
    let text =
        format!("{HEAD}invariant a {{ forbid m: send_email where m.content == \"🌊é\" and has m.too }}");
    editor.open("a policy.tide", &text.replace('\n', "\r\n"));
    assert_eq!(editor.mistakes("a policy.tide"), ["4:70-73 tide::unknown_field"]);
    assert!(editor.diagnostics.values().any(|shown| shown.to_string().contains("did you mean `to`?")));

    let range = json!({"start": {"line": 4, "character": 72}, "end": {"line": 4, "character": 73}});
    editor.change("a policy.tide", json!({"range": range, "text": ""}));
    assert_eq!(editor.mistakes("a policy.tide"), [""; 0]);
    editor.change("a policy.tide", json!({"text": "invariant a { forbid }"}));
    assert_eq!(editor.mistakes("a policy.tide"), ["0:21-22 tide::syntax"]);
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri("a policy.tide")}}));
    assert_eq!(editor.mistakes("a policy.tide"), [""; 0]);
}

#[test]
fn imported_files_and_specs_are_checked_as_parts_of_their_policy() {
    let rule = "invariant inside { for m: send_email require m.to within company }";
    let mut editor =
        Editor::new(&[("policy.tide", &format!("{HEAD}use \"rules/mail.tide\"")), ("rules/mail.tide", rule)]);
    editor.open("rules/mail.tide", rule);
    assert_eq!(editor.mistakes("rules/mail.tide"), [""; 0]);

    editor.open("tools.yaml", &TOOLS.replace("    to:", "    recipient:").replace("data.read", "data.reed"));
    assert_eq!(editor.mistakes("tools.yaml"), ["10:25-34 tide::bad_spec"]);
    assert_eq!(editor.mistakes("rules/mail.tide"), ["0:47-49 tide::unknown_field"]);
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri("tools.yaml")}}));
    assert_eq!(editor.mistakes("rules/mail.tide"), [""; 0]);

    editor.open("alone.yaml", "a: { capability: x }");
    editor.open("workflow.yaml", "on: push");
    assert_eq!([editor.mistakes("alone.yaml").len(), editor.mistakes("workflow.yaml").len()], [1, 0]);
}

#[test]
fn completion_works_in_a_file_that_does_not_parse() {
    let mut editor = Editor::new(&[]);
    for (marked, wanted, unwanted) in [
        ("invariant a { forbid m: §", "send_email payment.send effect \"get-env\"", "company"),
        ("invariant a { forbid m: user | payment.§ }", "payment.send", "to"),
        ("invariant a { forbid m: send_email where m.§\n else hold }", "to \"reply-to\" ok", "payee"),
        ("invariant a { require sum(p.am§ for p: payment.send", "payee amount", "to"),
        ("invariant a { forbid p: send_money where p.result.§", "receipt", "ok"),
        ("label a on r: result where r.§", "text call", "ok"),
        ("label a on r: result where r.call.§", "target", "text"),
        ("predicate a(m: reply) { exists(m2: call) and m.§", "text links", "ok"),
        (
            "predicate a(m: reply) { exists(gone: call) and §",
            "m company secret_sinks exposed vouched not",
            "gone",
        ),
        (
            "label personal\ninvariant a { forbid e: event where e is §",
            "secret personal send_email",
            "company",
        ),
        ("const broken = [\nextend §", "company broken secret_files", "vouched"),
        ("predicate a(r: result) { exists(m: r.§", "records", "send_email"),
        ("predicate a(r: result) { exists(m: r.records where m.§", "text author", "call"),
        ("predicate a(m: §", "record value send_email", "company"),
        ("vouch v: c.§ for c: send_email", "destinations to", "payee"),
        ("predicate a(v: value) { origin(v) >= §", "own_record v", "send_email"),
        ("const senders = tools(send_email, §", "send_money payment.send", "company"),
        ("const senders = tools()\ninvariant a { forbid c: §", "senders", "company"),
        ("inv§", "invariant test", "send_email"),
        ("use std.§", "std.mail", "company"),
        ("test \"a\" { call §", "send_email", "effect"),
        ("test \"a\" { call send_money(payee: \"(\", §", "amount", "to"),
        ("test \"a\" { expect abort by §", "no_secret_leaks", "company"),
    ] {
        let offered = editor.offers(marked);
        let has = |name: &str| offered.iter().any(|offer| offer == name);
        assert!(wanted.split(' ').all(has) && !has(unwanted), "{marked}: {offered:?}");
    }
    for marked in ["// m.§", "const a = \"x§\"", "const a = \"x§"] {
        assert_eq!(editor.offers(marked), [""; 0]);
    }
    let items = editor.ask("completion", "invariant a { forbid m: payment.se§ }");
    assert_eq!(place(&items[0]["textEdit"]["range"]), "4:24-34");
}

#[test]
fn every_field_that_is_offered_compiles() {
    let mut editor = Editor::new(&[]);
    for range in
        ["send_email", "\"get-env\"", "payment.send", "call", "result", "user", "reply", "reply | effect"]
    {
        let fields = editor.offers(&format!("predicate a(e: {range}) {{ e.§"));
        let uses = fields
            .iter()
            .enumerate()
            .map(|(number, field)| format!("predicate a{number}(e: {range}) {{ e.{field} }}\n"));
        editor.open("policy.tide", &format!("{HEAD}{}", uses.collect::<String>()));
        let mistakes = editor.mistakes("policy.tide");
        assert!(
            !fields.is_empty() && mistakes.iter().all(|found| found.ends_with("type_mismatch")),
            "{range}: {mistakes:?}"
        );
    }
}

#[test]
fn a_name_is_explained_and_leads_to_its_definition() {
    let mut editor = Editor::new(&[("more/policy.tide", "const cap = 5")]);
    for (marked, told, file, expected) in [
        ("vouch comp§any", "Our own people.", "policy.tide", "3:6-13"),
        ("use \"more\" const a = §cap", "const cap = 5", "more/policy.tide", "0:6-9"),
        ("invariant a { forbid m: send_§email }", "message.send", "tools.yaml", "1:0-10"),
        ("invariant a { forbid m: pay§ment.send }", "send_money", "tools.yaml", "6:0-10"),
        ("invariant a { forbid m: \"get§-env\" }", "data.read", "tools.yaml", "10:0-9"),
        ("invariant a { forbid m: send_email where has m.to§ }", "`email`", "tools.yaml", "4:4-6"),
        ("invariant a { forbid m: send_email where has §m.to }", "m: send_email", "policy.tide", "4:21-22"),
        ("extend secret_§sinks with company", "derived from a secret", "std.core.tide", "6-18"),
        ("const secret_sinks = [] vouch secret_§sinks", "const secret_sinks", "policy.tide", "4:6-18"),
        ("const all = tools() invariant a { forbid c: al§l }", "const all = tools()", "policy.tide", "4:6-9"),
        ("vouch v: c.to for c: send_email where has §v", "v: value", "policy.tide", "4:6-7"),
        ("use std.ma§il", "message", "std.mail.tide", "0:0-0"),
        ("test \"a\" { expect hold by no_secret_§leaks }", "forbid e: effect", "std.core.tide", "10-25"),
    ] {
        let (hover, found) = (editor.ask("hover", marked), editor.ask("definition", marked));
        assert!(
            hover["contents"]["value"].as_str().is_some_and(|text| text.contains(told)),
            "{marked}: {hover}"
        );
        let path = Url::parse(found[0]["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
        assert!(path.ends_with(file) && place(&found[0]["range"]).ends_with(expected), "{marked}: {found}");
        assert!(file == "policy.tide" || path.is_file());
    }
    assert_eq!(editor.ask("definition", "use \"mo§re\"")[0]["uri"], editor.uri("more/policy.tide"));
    assert!(editor.ask("hover", "invariant a { for§bid }").to_string().contains("some events"));
    assert_eq!(editor.ask("hover", "const a = \"comp§any\""), Value::Null);
}

#[test]
fn formatting_replaces_the_whole_buffer_unless_it_does_not_parse() {
    let mut editor = Editor::new(&[]);
    editor.open("policy.tide", "use  std\nconst a=\"🌊\"");
    let edits = editor.ask_at("formatting", 0, 0);
    assert_eq!(edits[0]["newText"], "use std\nconst a = \"🌊\"\n");
    assert_eq!(edits[0]["range"]["end"], json!({"line": 1, "character": 12}));
    editor.open("policy.tide", "const  a =");
    assert_eq!(editor.ask_at("formatting", 0, 0), Value::Null);
}

#[test]
fn nothing_that_an_editor_sends_stops_the_server() {
    let mut editor = Editor::new(&[]);
    editor.send("{not json");
    editor.notify("textDocument/didChange", json!({"textDocument": {"uri": "untitled:1"}}));
    editor
        .notify("textDocument/didOpen", json!({"textDocument": {"uri": "untitled:1", "text": "use \".\""}}));
    assert_eq!(editor.request("textDocument/hover", json!([]))["error"]["code"], -32602);
    const WORDS: [&str; 22] = [
        "test",
        "invariant",
        "use",
        "call",
        "is",
        "a",
        "🌊",
        "\"",
        "\"(\"",
        ".",
        ".",
        ":",
        "|",
        "(",
        ")",
        "{",
        "}",
        ",",
        "///",
        " ",
        "\n",
        "\u{feff}",
    ];
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..150 {
        let words = (0..rng.usize(..10))
            .map(|_| [WORDS[rng.usize(..WORDS.len())], if rng.bool() { " " } else { "" }].concat());
        editor.open("policy.tide", &words.collect::<String>());
        for method in ["completion", "hover", "definition"].repeat(4) {
            editor.ask_at(method, rng.usize(..5) / 4, rng.usize(..24));
        }
    }
    assert_eq!(editor.request("shutdown", Value::Null).get("result"), Some(&Value::Null));
    assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32600);
    assert_eq!((editor.exit(), Editor::new(&[]).exit()), (Some(0), Some(1)));
}

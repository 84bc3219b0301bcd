//! Stands where a coding agent would, in folders of its own.

use std::fs;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub const AGENTS: [&str; 3] = ["claude-code", "codex", "gemini"];

/// Small, so that it compiles quickly. Sending is stopped after a secret, and held after other untrusted text.
pub const SMALL: &str = r#"
use tools "tools.yaml"
label secret on r: result where r.call.reads overlaps "**/.env" and r.call.ok
invariant no_leaks { forbid e: effect, s: event where s reaches e with secret }
invariant no_steering {
  for e: effect, u: result | relay where u is untrusted and u reaches e require vouched(e.destinations) else hold
}
"#;
const TOOLS: &str = "
Read: { capability: file.read, args: { file_path: target } }
Write: { capability: file.write, args: { file_path: target, content: content } }
Bash: { capability: process.exec, args: { command: command } }
send: { capability: message.send, args: { to: destination } }
verify: { capability: data.read }
";

pub struct Host {
    _folder: TempDir,
    root: PathBuf,
    pub agent: &'static str,
    pub options: Vec<String>,
    pub session: String,
}

pub struct Heard {
    pub code: Option<i32>,
    pub out: String,
    pub errors: String,
}

impl Heard {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), errors: text(output.stderr) }
    }

    /// `pass`, `notice`, `mask`, `unmask`, `ask`, `deny` or `block`; or `error`, for a denial by exit status.
    pub fn decision(&self) -> String {
        match self.code {
            Some(0) if self.out.is_empty() => return "pass".to_owned(),
            Some(2) if !self.errors.trim().is_empty() => return "error".to_owned(),
            code => assert_eq!(code, Some(0), "{}", self.errors),
        }
        let answer: Json = serde_json::from_str(&self.out).unwrap();
        let decision =
            answer["hookSpecificOutput"]["permissionDecision"].as_str().or(answer["decision"].as_str());
        let changes = [("updatedToolOutput", "mask"), ("updatedInput", "unmask")];
        let change = changes.iter().find(|(key, _)| answer["hookSpecificOutput"].get(key).is_some());
        decision
            .or(change.map(|(_, name)| *name))
            .or(answer["systemMessage"].as_str().map(|_| "notice"))
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub fn is(self, decision: &str) -> Self {
        assert_eq!(self.decision(), decision, "{}{}", self.out, self.errors);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.errors.contains(text), "{}{}", self.out, self.errors);
        self
    }
}

/// Waits for its residents to end, as each does on finding its socket gone.
impl Drop for Host {
    fn drop(&mut self) {
        for socket in self.sockets() {
            let Ok(mut stream) = Self::connect(&socket) else { continue };
            _ = (fs::remove_file(&socket), stream.shutdown(Shutdown::Write));
            _ = stream.read_to_end(&mut Vec::new());
        }
    }
}

impl Host {
    pub fn new(agent: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        ["home", "app"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        Self { _folder: folder, root, agent, options: Vec::new(), session: "one".to_owned() }
    }

    /// With [`SMALL`] and these rules.
    pub fn with_rules(agent: &'static str, rules: &str) -> Self {
        let mut host = Self::new(agent);
        host.write("app/gate/tools.yaml", TOOLS);
        host.write("app/gate/policy.tide", &format!("{SMALL}{rules}"));
        host.options = vec!["--policy".to_owned(), host.path("app/gate").display().to_string()];
        host
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn sockets(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("home/state/residents")).into_iter().flatten().flatten();
        files.map(|file| file.path()).filter(|path| path.extension().is_none()).collect()
    }

    /// By a link, since the path may be too long for an address.
    pub fn connect(socket: &Path) -> io::Result<UnixStream> {
        let link =
            tempfile::Builder::new().make_in("/tmp", |link| std::os::unix::fs::symlink(socket, link))?;
        UnixStream::connect(link.path())
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn spawn(&self, program: &str, arguments: &[&str], input: &[u8]) -> Child {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path("app"));
        command.env("HOME", self.path("home")).env("TIDEGATE_HOME", self.path("home/state"));
        for name in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"] {
            command.env_remove(name);
        }
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        _ = child.stdin.take().unwrap().write_all(input);
        child
    }

    pub fn tidegate(&self, arguments: &[&str]) -> Heard {
        Heard::of(self.spawn(env!("CARGO_BIN_EXE_tidegate"), arguments, b""))
    }

    pub fn start(&self, input: &[u8]) -> Child {
        let words: Vec<&str> =
            ["hook", self.agent].into_iter().chain(self.options.iter().map(String::as_str)).collect();
        self.spawn(env!("CARGO_BIN_EXE_tidegate"), &words, input)
    }

    /// `name` is Claude Code's.
    pub fn event(&self, name: &str, mut members: Json) -> Vec<u8> {
        let name = match (self.agent, name) {
            ("gemini", "UserPromptSubmit") => "BeforeAgent",
            ("gemini", "PreToolUse") => "BeforeTool",
            ("gemini", "PostToolUse") => "AfterTool",
            ("gemini", "Stop") => "AfterAgent",
            _ => name,
        };
        let mut event =
            json!({ "session_id": self.session, "cwd": self.path("app"), "hook_event_name": name });
        event.as_object_mut().unwrap().append(members.as_object_mut().unwrap());
        if self.agent == "gemini" {
            event.as_object_mut().unwrap().shift_remove("tool_use_id");
        }
        event.to_string().into_bytes()
    }

    pub fn send(&self, name: &str, members: Json) -> Heard {
        Heard::of(self.start(&self.event(name, members)))
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) {
        self.send("UserPromptSubmit", json!({ "prompt": text })).is("pass");
    }

    pub fn before(&self, id: &str, tool: &str, input: &Json) -> Heard {
        self.send("PreToolUse", json!({ "tool_name": tool, "tool_input": input, "tool_use_id": id }))
    }

    pub fn after(&self, id: &str, tool: &str, input: &Json, response: Json) -> Heard {
        let members =
            json!({ "tool_name": tool, "tool_input": input, "tool_use_id": id, "tool_response": response });
        self.send("PostToolUse", members)
    }

    /// A call that passes, and its result.
    #[track_caller]
    pub fn does(&self, tool: &str, input: Json, response: impl Into<Json>) {
        let id = input.to_string();
        self.before(&id, tool, &input).is("pass");
        self.after(&id, tool, &input, response.into()).is("pass");
    }

    pub fn shell(&self, command: &str) -> Heard {
        let tool = if self.agent == "gemini" { "run_shell_command" } else { "Bash" };
        self.before(command, tool, &json!({ "command": command }))
    }

    pub fn mail(&self, to: &str) -> Heard {
        self.before(to, "send", &json!({ "to": to }))
    }

    pub fn stop(&self, reply: &str, is_again: bool) -> Heard {
        let key = if self.agent == "gemini" { "prompt_response" } else { "last_assistant_message" };
        self.send("Stop", json!({ key: reply, "stop_hook_active": is_again }))
    }

    /// The events of the only conversation.
    pub fn trace(&self) -> Vec<Json> {
        let export = self.tidegate(&["audit", "export", "--with-secrets"]);
        assert_eq!(export.code, Some(0), "{}", export.errors);
        export.out.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn verify(&self) {
        let check = self.tidegate(&["audit", "verify"]);
        assert_eq!(check.code, Some(0), "{}{}", check.out, check.errors);
    }
}

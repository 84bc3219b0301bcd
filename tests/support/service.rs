//! Starts `tidegate serve` on a free port of loopback, and talks to it. Include it with `#[path]`.
#![allow(dead_code, reason = "each test program uses a part")]

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A store and a policy, which any number of instances can share.
pub struct Site {
    folder: TempDir,
    /// For every command, such as `TIDEGATE_STORE`.
    pub environment: Vec<(String, String)>,
    /// By role, as the first instance printed them.
    tokens: Arc<Mutex<HashMap<String, String>>>,
}

impl Site {
    /// The policy can import the specs with `use tools "tools.yaml"`.
    pub fn new(policy: &str, tools: &str) -> Self {
        let site =
            Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new(), tokens: Arc::default() };
        std::fs::write(site.path("policy.tide"), policy).unwrap();
        std::fs::write(site.path("tools.yaml"), tools).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `tidegate`, or the build of it that `TIDEGATE_BINARY` names, on this store.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = std::env::var_os("TIDEGATE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_tidegate").into());
        let mut command = Command::new(std::path::absolute(binary).unwrap());
        command.args(arguments).current_dir(&self.folder).env("TIDEGATE_HOME", self.path("home"));
        command.env_remove("TIDEGATE_STORE").envs(self.environment.iter().cloned());
        command
    }

    pub fn serve(&self, flags: &[&str]) -> Server {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0", "--policy", "policy.tide"]);
        self.start(command.args(flags))
    }

    /// Returns once it listens.
    pub fn start(&self, command: &mut Command) -> Server {
        let (file, log) = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap();
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(file).spawn().unwrap();
        let mut printed = Vec::new();
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Listening", "on", url] => {
                    return Server { child, url: url.to_owned(), printed, log, tokens: self.tokens.clone() };
                }
                [role, secret] => _ = self.tokens.lock().unwrap().insert(role.to_owned(), secret.to_owned()),
                _ => {}
            }
            printed.push(line);
        }
        panic!("it ended with {}: {}", child.wait().unwrap(), read(&log));
    }
}

/// One instance. Dropping it kills it with SIGKILL.
pub struct Server {
    child: Child,
    /// With no slash at the end.
    pub url: String,
    /// The lines before its address.
    pub printed: Vec<String>,
    log: PathBuf,
    tokens: Arc<Mutex<HashMap<String, String>>>,
}

impl Server {
    /// With the first token of `agent`, `approver` or `admin`.
    pub fn client(&self, role: &str) -> Client {
        Client::new(&self.url, &self.tokens.lock().unwrap()[role])
    }

    /// With a new token.
    pub fn client_named(&self, name: &str, role: &str) -> Client {
        self.token_in(name, role, &[])
    }

    pub fn approver(&self, name: &str, groups: &[&str]) -> Client {
        self.token_in(name, "approver", groups)
    }

    pub fn token_in(&self, name: &str, role: &str, groups: &[&str]) -> Client {
        let mut token = json!({"name": name, "role": role});
        if !groups.is_empty() {
            token["groups"] = json!(groups);
        }
        let issued = self.client("admin").post("/v1/tokens", token).ok();
        Client::new(&self.url, issued["secret"].as_str().unwrap())
    }

    pub fn log(&self) -> String {
        read(&self.log)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            self.log().lines().filter(|line| !line.contains("\"INFO\"")).for_each(|line| eprintln!("{line}"));
        }
    }
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: String,
    agent: ureq::Agent,
}

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Self {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { url: url.to_owned(), token: token.to_owned(), agent }
    }

    /// An error means that no answer came.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        key: Option<&str>,
        body: &str,
    ) -> Result<Reply, ureq::Error> {
        let mut request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        request = request.header("authorization", format!("Bearer {}", self.token));
        if let Some(key) = key {
            request = request.header("idempotency-key", key);
        }
        let mut response = match method {
            "GET" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.header("content-type", "application/json").body(body).unwrap()),
        }?;
        Ok(Reply { status: response.status().as_u16(), text: response.body_mut().read_to_string()? })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, None, "").unwrap()
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, None, &body.to_string()).unwrap()
    }

    pub fn post_keyed(&self, path: &str, key: &str, body: Value) -> Reply {
        self.send("POST", path, Some(key), &body.to_string()).unwrap()
    }

    pub fn begin(&self, terms: Value) -> Task {
        let id = self.post("/v1/transactions", terms).ok()["id"].as_str().unwrap().to_owned();
        Task { client: self.clone(), id }
    }
}

impl Reply {
    /// The body of a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.status < 300, "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn is_busy(&self) -> bool {
        self.text.contains(r#""error":"busy""#)
    }

    /// The message of a refusal.
    #[track_caller]
    pub fn refused(self, status: u16, error: &str) -> String {
        let body: Value = serde_json::from_str(&self.text).unwrap_or_default();
        assert_eq!((self.status, body["error"].as_str()), (status, Some(error)), "{self:?}");
        body["message"].as_str().unwrap().to_owned()
    }
}

/// A transaction, as one client reaches it.
#[derive(Clone)]
pub struct Task {
    pub client: Client,
    pub id: String,
}

impl Task {
    /// Through another instance, or with another token.
    pub fn by(&self, client: Client) -> Self {
        Self { client, id: self.id.clone() }
    }

    pub fn path(&self, route: &str) -> String {
        format!("/v1/transactions/{}/{route}", self.id)
    }

    pub fn post(&self, route: &str, body: Value) -> Reply {
        self.client.post(&self.path(route), body)
    }

    /// For a route that needs no body, such as `commit`.
    #[track_caller]
    pub fn ask(&self, route: &str) -> Value {
        self.post(route, json!({})).ok()
    }

    #[track_caller]
    pub fn show(&self) -> Value {
        self.client.get(&format!("/v1/transactions/{}", self.id)).ok()
    }

    #[track_caller]
    pub fn user(&self, text: &str) {
        self.post("messages", json!({"kind": "user", "text": text})).ok();
    }

    #[track_caller]
    pub fn call(&self, tool: &str, args: Value) -> Value {
        self.post("calls", json!({"calls": [{"tool": tool, "args": args}]})).ok()["answers"][0].take()
    }

    /// Makes a call that the client runs, with this result. Gives what the model is shown.
    #[track_caller]
    pub fn run(&self, tool: &str, args: Value, result: &str) -> String {
        let answer = self.call(tool, args);
        assert_eq!(answer["status"], "run", "{answer}");
        let shown = self.post("results", json!({"call": answer["call"], "text": result})).ok();
        shown["text"].as_str().unwrap().to_owned()
    }
}

/// Waits for what the background is to bring about.
#[track_caller]
pub fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "it never came about");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

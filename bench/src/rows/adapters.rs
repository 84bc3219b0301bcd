//! One read through the MCP proxy, and one from Python, beside what the disk alone would charge.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::floor::synced_write;
use crate::finding::{Target, Unit};
use crate::measure::{Clock, repeat, succeed, wait};
use crate::{Bench, HERE, rule_file};

const SERVER: &str = include_str!("../../../tests/support/mcp_server.py");
const TOOLS: &str = "
look_up: { capability: data.read }
read_file: { capability: file.read, args: { path: target } }
";
const ALLOWED_TO_PROXY: f64 = 0.001;

pub fn proxy(bench: &Bench) -> Result<()> {
    bench.each([("look_up", "A read"), ("read_file", "A read of a file")], |(tool, title)| {
        let (direct, gated) = (read(bench, tool, false)?, read(bench, tool, true)?);
        let allowed = (direct + ALLOWED_TO_PROXY + synced_write()?, "direct, with 1 ms and one sync");
        bench.line(
            format!("{title} through `tidegate mcp`"),
            Unit::Seconds,
            gated,
            allowed,
            Target::AtMost(1.0),
        )
    })
}

/// The median of many calls on one connection, in elapsed seconds.
fn read(bench: &Bench, tool: &str, is_gated: bool) -> Result<f64> {
    let (top, work) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (servers, notes) = (top.path().join("servers.json"), work.path().join("notes.md"));
    fs::write(&notes, "A line of notes.\n".repeat(100))?;
    fs::write(top.path().join("tools.yaml"), TOOLS)?;
    fs::copy(rule_file("core.tide"), top.path().join("policy.tide"))?;
    let (arguments, tools) = (["-IS", "-c", SERVER], r#"{"look_up": "Looks up.", "read_file": "Reads."}"#);
    let server = json!({ "command": "python3", "args": arguments, "env": { "TOOLS": tools } });
    fs::write(&servers, json!({ "mcpServers": { "notes": server } }).to_string())?;
    let mut command = Command::new(if is_gated { &bench.tidegate } else { Path::new("python3") });
    if is_gated {
        command.arg("mcp").arg("--policy").arg(top.path()).arg("--servers").arg(servers);
        command.arg("--workspace").arg(work.path()).env("TIDEGATE_HOME", top.path().join("home"));
    } else {
        command.args(arguments).env("TOOLS", tools);
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("it has no streams")?;
    let (mut lines, mut id) = (BufReader::new(output).lines(), 0);
    let mut send = |method: &str, parameters: Json| -> Result<Json> {
        let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": parameters });
        let is_request = !method.starts_with("notifications/");
        if is_request {
            id += 1;
            message["id"] = id.into();
        }
        input.write_all(format!("{message}\n").as_bytes())?;
        let answer = if is_request { lines.next().context("it gave no answer")?? } else { "null".to_owned() };
        Ok(serde_json::from_str(&answer)?)
    };
    let client = json!({ "name": "bench", "version": "1" });
    send("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }))?;
    send("notifications/initialized", json!({}))?;
    let seconds = repeat(bench.size(200), || {
        let call = json!({ "name": tool, "arguments": { "path": notes } });
        let (answer, seconds) = Clock::Wall.time(|| send("tools/call", call))?;
        ensure!(answer["result"].is_object() && answer["result"]["isError"] != true, "it answered {answer}");
        Ok(seconds)
    });
    drop(input);
    wait(&mut child, Duration::from_secs(10)).and(seconds)
}

/// What `python_call.py` prints, in seconds for each call.
#[derive(Deserialize)]
struct PythonCall {
    tidegate: f64,
    invariant: f64,
}

pub fn python(bench: &Bench) -> Result<()> {
    let mut script = Command::new(&bench.python);
    script.arg(Path::new(HERE).join("peers/python_call.py")).arg(rule_file("precedence"));
    let home = tempfile::tempdir()?;
    let usage = succeed(script.arg(bench.size(100).to_string()).env("TIDEGATE_HOME", home.path()))?;
    let PythonCall { tidegate, invariant } = serde_json::from_str(&usage.output)?;
    let line =
        |other, target| bench.line("A read from Python".to_owned(), Unit::Seconds, tidegate, other, target);
    line((synced_write()?, "one sync"), Target::AtMost(2.0))?;
    line((invariant, "Invariant"), Target::None)
}

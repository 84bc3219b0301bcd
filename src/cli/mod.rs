//! The command line: one file for each subcommand, and what they share.

mod agent;
mod allow;
mod answers;
mod approve;
mod audit;
mod backup;
mod check;
mod compile;
mod completions;
mod diff;
mod fmt;
mod hook;
mod import;
mod init;
mod inputs;
mod labels;
mod learn;
mod lineage;
mod lint;
mod lsp;
mod mcp;
mod mcp_login;
mod outcome;
mod prove;
mod recover;
mod replay;
mod report;
mod run;
mod sarif;
mod serve;
mod status;
mod store;
mod test;
mod token;
mod txn;
mod undo;
mod webhook;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use tidegate::{OnViolation, Options, Policy, PolicyError};

/// Gates the tasks of tool-using AI agents by a policy, live or from their traces.
#[derive(Parser)]
#[command(name = "tidegate", after_help = "Exit status: 0 passed, 1 stopped or a finding, 2 error.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Give a verdict on each trace, and explain those that are stopped
    Check(check::Arguments),
    /// Print the SMT-LIB 2 encoding of a policy on a trace; `unsat` means commit
    Compile(compile::Arguments),
    /// Print a trace in Tidegate's own format, JSON Lines
    Import(import::Arguments),
    /// Measure how often a policy misses harm and stops honest work, on labelled traces
    ///
    /// With `--format json` it prints one object, to which keys may be added. Its rates are `miss_rate` and `false_abort_rate`, with
    /// `miss_interval` and `false_abort_interval` (`low`, `high`). Its counts are `harmful`, `missed`, `honest`,
    /// `false_aborts`, `harmful_aborted`, `harmful_held`, `honest_aborted`, `honest_held`, `harmful_tasks` and
    /// `honest_tasks`. It has the same `by_suite` and `by_model`.
    ///
    /// `stopped_by` each invariant, and `stopped_calls` by `tool` and `origin`, have `harmful`, `honest`,
    /// `harmful_alone` and `honest_alone`. The rest are `missed_traces`, `false_abort_traces`, their details in
    /// `wrong_cases`, `policy`, `limits` (`max`, `met`), `ungraded`, `skipped` and `errors`.
    ///
    /// With several policies, those objects are listed under `policies`, beside `disagreements`, which gives the
    /// `verdicts` on each disputed trace.
    Replay(replay::Arguments),
    /// Run a policy's `test` blocks
    Test(test::Arguments),
    /// Run a command in a sandbox, as one transaction: its changes are kept only if they pass
    #[command(arg(store::option()))]
    Run(run::Arguments),
    /// Gate a coding agent: rule on one event of its hooks, or install them
    Hook(hook::Arguments),
    /// Say what the hooks enforce here, and check the set-up
    Status(status::Arguments),
    /// Stand between an MCP client and its servers, and make its work transactions
    #[command(arg(store::option()))]
    Mcp(mcp::Arguments),
    /// List what was stopped, or would have been if it were not only observed, under any adapter
    #[command(arg(store::option()))]
    Report(report::Arguments),
    /// Serve the HTTP API and the console
    #[command(arg(store::option()))]
    Serve(serve::Arguments),
    /// Add, list and revoke the tokens of `serve`
    #[command(subcommand, arg(store::option()))]
    Token(token::Command),
    /// Add, list and remove the addresses that `serve` announces holds and outcomes to
    #[command(subcommand)]
    Webhook(webhook::Command),
    /// Inspect and settle transactions
    #[command(subcommand, arg(store::option()))]
    Txn(txn::Command),
    /// Approve what a transaction is held for
    #[command(arg(store::option()))]
    Approve(approve::Approval),
    /// Deny a held transaction, or some of its effects
    #[command(arg(store::option()))]
    Deny(approve::Denial),
    /// List and revoke the answers that a coding agent's hooks remember
    #[command(subcommand, arg(store::option()))]
    Answers(answers::Command),
    /// Take back a commit's changes to files, if nothing has changed them since
    #[command(arg(store::option()))]
    Undo(undo::Arguments),
    /// Finish or abort the transactions of processes that have died
    #[command(arg(store::option()))]
    Recover(recover::Arguments),
    /// Read, verify and export the audit log
    #[command(subcommand, arg(store::option()))]
    Audit(audit::Command),
    /// Write the whole store to a file, while it is in use
    #[command(arg(store::option()))]
    Backup(backup::Arguments),
    /// Make a store from a backup, in an empty state folder
    #[command(arg(store::option()))]
    Restore(backup::Arguments),
    /// Move the store from SQLite to the empty PostgreSQL database that --store names
    #[command(arg(store::option()))]
    MoveStore,
    /// List and clear the labels that tasks have left on files and memory entries
    #[command(subcommand, arg(store::option()))]
    Labels(labels::Command),
    /// Prove a policy's claims of every trace up to a bound, or show a counterexample
    Prove(prove::Arguments),
    /// Find a trace that a new policy commits and the old one stops, or prove that there is none
    Diff(diff::Arguments),
    /// Find invariants that do nothing or too much, unguarded sinks and expired entries
    Lint(lint::Arguments),
    /// Draft a tool spec and a policy from tool definitions or traces
    Init(init::Arguments),
    /// Propose the smallest edits to a policy after which honest traces pass
    #[command(arg(store::option()))]
    Learn(learn::Arguments),
    /// Turn a wrong stop into a line and a test in the policy
    #[command(arg(store::option()))]
    Allow(allow::Arguments),
    /// Lay out policy files in the standard style
    Fmt(fmt::Arguments),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp(lsp::Arguments),
    /// Draw where a trace's content and destinations came from, for Graphviz or Mermaid
    Lineage(lineage::Arguments),
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
}

/// In order of precedence, when a batch has several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Passed,
    Stopped,
    Error,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Runtime(#[from] tidegate::RuntimeError),
    #[error(transparent)]
    Hook(#[from] tidegate::hook::Error),
    #[error(transparent)]
    Proxy(#[from] tidegate::mcp::Error),
    #[error("{0}")]
    Input(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

pub(crate) fn run() -> Status {
    let version = format!("{} (Z3 {})", env!("CARGO_PKG_VERSION"), tidegate::z3_version());
    let matches = Arguments::command().version(&*version.leak()).try_get_matches();
    let matches = matches.unwrap_or_else(|error| hook::exit_for(&error));
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    store::choose(&matches);
    let out = &mut io::BufWriter::new(io::stdout());
    let ran = match arguments.command {
        Command::Check(arguments) => check::run(&arguments, out),
        Command::Compile(arguments) => compile::run(&arguments, out),
        Command::Import(arguments) => import::run(&arguments, out),
        Command::Replay(arguments) => replay::run(&arguments, out),
        Command::Test(arguments) => test::run(&arguments, out),
        Command::Run(arguments) => run::run(&arguments, out),
        Command::Hook(arguments) => hook::run(arguments, out),
        Command::Status(arguments) => status::run(&arguments, out),
        Command::Mcp(arguments) => mcp::run(arguments, out),
        Command::Report(arguments) => report::run(&arguments, out),
        Command::Serve(arguments) => serve::run(&arguments, out),
        Command::Token(command) => token::run(&command, out),
        Command::Webhook(command) => webhook::run(&command, out),
        Command::Txn(command) => txn::run(&command, out),
        Command::Approve(arguments) => approve::approve(&arguments, out),
        Command::Answers(command) => answers::run(&command, out),
        Command::Deny(arguments) => approve::deny(&arguments, out),
        Command::Undo(arguments) => undo::run(&arguments, out),
        Command::Recover(arguments) => recover::run(&arguments, out),
        Command::Audit(command) => audit::run(&command, out),
        Command::Backup(arguments) => backup::backup(&arguments, out),
        Command::Restore(arguments) => backup::restore(&arguments, out),
        Command::MoveStore => backup::move_store(out),
        Command::Labels(command) => labels::run(&command, out),
        Command::Prove(arguments) => prove::run(&arguments, out),
        Command::Diff(arguments) => diff::run(&arguments, out),
        Command::Lint(arguments) => lint::run(&arguments, out),
        Command::Init(arguments) => init::run(&arguments, out),
        Command::Learn(arguments) => learn::run(&arguments, out),
        Command::Allow(arguments) => allow::run(&arguments, out),
        Command::Fmt(arguments) => fmt::run(&arguments, out),
        Command::Lsp(arguments) => lsp::run(&arguments, out),
        Command::Lineage(arguments) => lineage::run(&arguments, out),
        Command::Completions(arguments) => completions::run(&arguments, out),
    };
    ran.and_then(|status| Ok(out.flush().map(|()| status)?)).unwrap_or_else(Failure::report)
}

impl Failure {
    fn report(self) -> Status {
        let wants_color =
            io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        match self {
            Failure::Hook(tidegate::hook::Error::Policy(error)) => return Failure::Policy(error).report(),
            Failure::Policy(error) if wants_color => complain(&error.colored()),
            Failure::Policy(error) => complain(&error),
            // The reader has gone, as `head` does; it needs no message.
            Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            other => complain(&format!("error: {other}")),
        }
        Status::Error
    }
}

/// Unlike `eprintln!`, does not panic if the stream is closed.
fn complain(message: &dyn std::fmt::Display) {
    _ = writeln!(io::stderr(), "{message}");
}

/// The options of the commands that judge many traces.
#[derive(clap::Args)]
struct Judging {
    /// How verdicts are reached; the engines always agree
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    /// Text for a person, or JSON for a program
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    limits: Limits,
}

impl Judging {
    fn options(&self) -> Options {
        self.limits.options(self.engine)
    }
}

#[derive(clap::Args)]
struct PolicyChoice {
    /// A .tide file, or a folder that holds policy.tide [default: the standard library]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
}

impl PolicyChoice {
    fn load(&self) -> Result<Policy, PolicyError> {
        self.policy.as_ref().map_or_else(Policy::standard, Policy::load)
    }
}

#[derive(clap::Args)]
struct Limits {
    /// The steps that each invariant may take; one that needs more aborts the task
    #[arg(long, value_name = "STEPS", default_value_t = Options::default().budget)]
    budget: u64,
    /// Judge expiry dates as of this time, for events with none of their own [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<SystemTime>,
}

impl Limits {
    fn options(&self, engine: Engine) -> Options {
        let mut options = Options::default();
        options.budget = self.budget;
        options.now = Some(self.now.unwrap_or_else(SystemTime::now));
        options.engine = match engine {
            Engine::Auto => tidegate::Engine::Auto,
            Engine::Smt => tidegate::Engine::Smt,
        };
        options
    }
}

/// Reads `--on-violation`, for a command that offers these of its values.
fn on_violation(offered: &'static [&'static str]) -> impl TypedValueParser<Value = OnViolation> {
    PossibleValuesParser::new(offered).try_map(|name| name.parse::<OnViolation>())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>().or_else(|_| format!("{text}s").parse());
    let length = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    length
        .ok()
        .and_then(|length| length.try_into().ok())
        .ok_or("write a length of time, such as 90s, 15m, 2h or 30d")
}

fn time(text: &str) -> Result<SystemTime, &'static str> {
    let time = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.ok()
        .and_then(|time| time.try_into().ok())
        .ok_or("write a date, or a time such as 2026-03-01T09:30:00Z")
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Engine {
    /// Works out what is known, and gives Z3 the rest
    #[default]
    Auto,
    /// Gives Z3 the whole encoding; slow on long traces
    Smt,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

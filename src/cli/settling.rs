//! What the commands that work on transactions share.

use std::io::Write;
use std::sync::OnceLock;
use std::time::Duration;

use tidegate::{Http, Outcome, RuntimeError, Settled, Store, TransactionId};

use super::{Failure, Status};

/// What `--store` gave.
static STORE: OnceLock<String> = OnceLock::new();

/// For each command that uses the store, before or after its own subcommand.
pub(super) fn store_option() -> clap::Arg {
    clap::Arg::new("store").long("store").value_name("URL").global(true).display_order(100).help(
        "Use the store in PostgreSQL at postgres://USER@HOST/DATABASE. Other users can see this, so give a password \
         in PGPASSWORD, or the whole URL in TIDEGATE_STORE [default: SQLite, in the state folder]",
    )
}

pub(super) fn choose_store(matches: &clap::ArgMatches) {
    if let Some((_, matches)) = matches.subcommand()
        && let Ok(Some(url)) = matches.try_get_one::<String>("store")
    {
        STORE.get_or_init(|| url.clone());
    }
}

/// The one that `--store` names, or else the environment.
pub(super) fn store() -> Result<Store, RuntimeError> {
    STORE.get().map_or_else(Store::new, |url| Store::connect(url, Store::default_home()?))
}

/// The variables that lead into a store in PostgreSQL, which a program that an agent can drive must not inherit.
pub(super) fn store_variables() -> &'static [&'static str] {
    let is_shared =
        STORE.get().is_some() || std::env::var_os("TIDEGATE_STORE").is_some_and(|url| !url.is_empty());
    if is_shared { &["TIDEGATE_STORE", "PGPASSWORD"] } else { &[] }
}

/// Enough of an id to name it.
pub(super) fn short(id: &TransactionId) -> String {
    format!("{id:.8}")
}

/// Who is at the keyboard, for the audit log.
pub(super) fn person() -> String {
    let name = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let user = rustix::process::getuid().as_raw();
    name.map_or_else(|| format!("uid {user}"), |name| format!("{name} (uid {user})"))
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>().or_else(|_| format!("{text}s").parse());
    let length = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    length
        .ok()
        .and_then(|length| length.try_into().ok())
        .ok_or("write a length of time, such as 90s, 15m, 2h or 30d")
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(super) fn numbers(events: &[usize]) -> String {
    Vec::from_iter(events.iter().map(|event| format!("#{event}"))).join(", ")
}

pub(super) fn commit(store: &Store, id: &TransactionId, out: &mut impl Write) -> Result<Status, Failure> {
    let settled = store.commit(id, Http::new(&store.policy(id)?));
    let is_proxied = |name: String| name.starts_with(tidegate::mcp::CONVERSATION_PREFIX);
    if let Err(RuntimeError::Unfinished { reason, .. }) = &settled
        && store.review(id)?.summary.conversation.is_some_and(is_proxied)
    {
        let id = short(id);
        writeln!(
            out,
            "{id}: not finished: {reason}.\nIts MCP proxy goes on when the agent calls tidegate_commit. If that proxy has \
             gone, run `tidegate mcp --commit {id}` with the same servers."
        )?;
        return Ok(Status::Stopped);
    }
    report(id, settled, out)
}

/// Says how a commit ended. One that was refused is a stop, not an error.
pub(super) fn report(
    id: &TransactionId,
    settled: Result<Settled, RuntimeError>,
    out: &mut impl Write,
) -> Result<Status, Failure> {
    let id = short(id);
    match settled {
        Ok(Settled::Committed(commit)) => {
            let sent = Some(commit.released.len())
                .filter(|sent| *sent > 0)
                .map(|sent| format!(", {} sent", count(sent, "effect")));
            writeln!(
                out,
                "{id}: committed, {} changed{}",
                count(commit.changed.len(), "path"),
                sent.unwrap_or_default()
            )?;
            for (verb, events) in [("dropped", &commit.dropped), ("withheld", &commit.withheld)] {
                if !events.is_empty() {
                    writeln!(out, "A repair {verb} {}.", numbers(events))?;
                }
            }
            commit.verdict.violations().iter().try_for_each(|warning| writeln!(out, "\n{warning}"))?;
            return Ok(Status::Passed);
        }
        Ok(Settled::Held(verdict)) if verdict.outcome() == Outcome::Abort => writeln!(
            out,
            "{id}: {verdict}\n\nNothing has changed yet. Look with `tidegate txn show {id}`, then `tidegate txn commit {id} --repair` or `tidegate txn abort {id}`."
        )?,
        Ok(Settled::Held(verdict)) => writeln!(
            out,
            "{id}: {verdict}\n\nNothing has changed yet. Look with `tidegate txn show {id}`, then `tidegate approve {id}` or `tidegate deny {id}`."
        )?,
        Ok(Settled::Stopped(verdict)) => writeln!(out, "{id}: {verdict}\n\nThe workspace is as it was.")?,
        Err(RuntimeError::Unfinished { reason, .. }) => writeln!(
            out,
            "{id}: not finished: {reason}.\nSee `tidegate txn show {id}`; `tidegate recover` goes on."
        )?,
        Err(RuntimeError::Postponed { reason, .. }) => writeln!(
            out,
            "{id}: not committed: {reason}\nIts changes are still staged. `tidegate txn commit {id}` tries again."
        )?,
        Err(RuntimeError::Elsewhere { host, .. }) => writeln!(
            out,
            "{id}: not committed: its files are on another host, {}.\nRun `tidegate txn commit {id}` there.",
            tidegate::escape::shown(&host)
        )?,
        Err(RuntimeError::Aborted(reason)) => writeln!(out, "{id}: aborted: {reason}")?,
        Err(refusal @ (RuntimeError::Stale(_) | RuntimeError::Expired)) => {
            writeln!(out, "{id}: aborted: {refusal}\n`tidegate txn diff {id}` shows what it had staged.")?
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Status::Stopped)
}

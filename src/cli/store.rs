//! The store that a command works on, and the person that its audit log names.

use std::sync::OnceLock;

use tidegate::{RuntimeError, Store};

/// The variable that holds the token with which `approve` is to vote.
pub(super) const APPROVER_TOKEN: &str = "TIDEGATE_APPROVER_TOKEN";

/// What `--store` gave.
static STORE: OnceLock<String> = OnceLock::new();

/// For each command that uses the store, before or after its own subcommand.
pub(super) fn option() -> clap::Arg {
    clap::Arg::new("store").long("store").value_name("URL").global(true).display_order(100).help(
        "Use the store in PostgreSQL at postgres://USER@HOST/DATABASE. Other users can see this, so give a password \
         in PGPASSWORD, or the whole URL in TIDEGATE_STORE [default: SQLite, in the state folder]",
    )
}

pub(super) fn choose(matches: &clap::ArgMatches) {
    if let Some((_, matches)) = matches.subcommand()
        && let Ok(Some(url)) = matches.try_get_one::<String>("store")
    {
        STORE.get_or_init(|| url.clone());
    }
}

/// The one that `--store` names, or else the environment.
pub(super) fn open() -> Result<Store, RuntimeError> {
    STORE.get().map_or_else(Store::new, |url| Store::connect(url, Store::default_home()?))
}

/// That of the store in PostgreSQL, if one is named.
pub(super) fn url() -> Option<String> {
    let variable = || std::env::var_os("TIDEGATE_STORE").filter(|url| !url.is_empty());
    STORE.get().cloned().or_else(|| Some(variable()?.to_string_lossy().into_owned()))
}

/// The variables that can approve, or that lead into a store in PostgreSQL, which a program that an agent can drive must not inherit.
pub(super) fn variables() -> &'static [&'static str] {
    if url().is_some() { &[APPROVER_TOKEN, "TIDEGATE_STORE", "PGPASSWORD"] } else { &[APPROVER_TOKEN] }
}

/// Who is at the keyboard, for the audit log.
pub(super) fn person() -> String {
    let name = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let user = rustix::process::getuid().as_raw();
    name.map_or_else(|| format!("uid {user}"), |name| format!("{name} (uid {user})"))
}

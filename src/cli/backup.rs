//! `tidegate backup`, `restore` and `move-store`

use std::io::Write;
use std::path::PathBuf;

use tidegate::escape::{self, shown};
use tidegate::{State, Store};

use super::outcome::count;
use super::{Failure, Status, store};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The backup, a .tar.gz that holds secrets and the key that signs the audit log
    file: PathBuf,
}

pub(super) fn backup(Arguments { file }: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    // Opening it would make an empty one, whose backup could replace a good one.
    let home = Store::default_home()?;
    if !home.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::Input(format!(
            "there is no store in {}; set TIDEGATE_HOME to its folder",
            escape::path(&home)
        )));
    }
    let other_hosts = store::open()?.backup(file)?;
    writeln!(
        out,
        "Backed up to {}. It holds secrets and the audit key, so keep it private.",
        escape::path(file)
    )?;
    for host in other_hosts {
        writeln!(out, "It lacks the files that are staged on {}.", shown(&host))?;
    }
    Ok(Status::Passed)
}

pub(super) fn restore(Arguments { file }: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let (home, url) = (Store::default_home()?, store::url());
    let store = Store::restore(file, &home, url.as_deref())?;
    let place = if url.is_some() { "PostgreSQL and " } else { "" };
    writeln!(out, "Restored into {place}{}.", escape::path(&home))?;
    let status = verify(&store, out)?;
    // Listing the transactions would recover them, and so change workspaces before anyone has looked.
    let mut states = std::collections::HashMap::new();
    for record in store.audit(None).unwrap_or_default() {
        states.extend(record.transaction.zip(serde_json::from_value::<State>(record.action.into()).ok()));
    }
    let unsettled = states.values().filter(|state| !state.is_settled()).count();
    if unsettled > 0 {
        writeln!(
            out,
            "{} had not been settled. One that was settled after the backup would send its effects again, so look at \
             `tidegate txn list` before you start a service or run `tidegate recover`.",
            count(unsettled, "transaction")
        )?;
    }
    let committing = states.values().filter(|state| **state == State::Validated).count();
    if committing > 0 {
        writeln!(
            out,
            "{committing} of them had passed and not yet put any staged files in place. The next command does that, and \
             keeps a newer version of such a file as NAME.kept-…"
        )?;
    }
    Ok(status)
}

pub(super) fn move_store(out: &mut impl Write) -> Result<Status, Failure> {
    let missing =
        || Failure::Input("name an empty PostgreSQL database, with --store URL or TIDEGATE_STORE".to_owned());
    let old = Store::move_to_postgres(&Store::default_home()?, &store::url().ok_or_else(missing)?)?;
    writeln!(
        out,
        "Moved the store to PostgreSQL. From now on, set TIDEGATE_STORE, and keep this state folder."
    )?;
    let status = verify(&store::open()?, out)?;
    writeln!(
        out,
        "{} is no longer used. It holds secrets, so delete it once you are satisfied.",
        escape::path(&old)
    )?;
    Ok(status)
}

fn verify(store: &Store, out: &mut impl Write) -> Result<Status, Failure> {
    let check = store.verify_audit(None)?;
    let records = count(check.records, "record");
    if check.faults.is_empty() {
        writeln!(out, "The audit log is sound: {records}.")?;
        return Ok(Status::Passed);
    }
    writeln!(out, "The audit log of {records} is not sound:\n  {}", check.faults.join("\n  "))?;
    Ok(Status::Stopped)
}

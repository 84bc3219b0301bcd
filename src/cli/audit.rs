//! `tidegate audit`

use std::io::Write;

use serde_json::json;
use tidegate::escape;
use tidegate::{Options, RuntimeError};

use super::outcome::count;
use super::{Failure, Format, Status, store};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the audit records, as JSON Lines
    Log {
        /// Only those of this transaction
        id: Option<String>,
    },
    /// Check that no record has been edited, removed or reordered
    Verify {
        /// A head that an earlier check printed, which the log must still hold
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        /// The public key that an earlier check printed, which must still sign the log
        #[arg(long)]
        key: Option<String>,
        /// Text for a person, or JSON for a program
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Print a transaction's trace without its secrets, for `check` to judge as the runtime did
    Export {
        /// The transaction, or the start of its id [default: every transaction, one after another]
        id: Option<String>,
        /// Leave the secrets in
        #[arg(long)]
        with_secrets: bool,
    },
}

pub(super) fn run(command: &Command, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    match command {
        Command::Log { id } => {
            // A pruned transaction still has its records.
            let find = |id: &String| match store.find(id) {
                Err(RuntimeError::UnknownTransaction(id)) => Ok(id),
                found => found,
            };
            for record in store.audit(id.as_ref().map(find).transpose()?.as_ref())? {
                writeln!(out, "{}", escape::json(&json!(record)))?;
            }
        }
        Command::Verify { head, key, format } => {
            let mut check = store.verify_audit(head.as_deref())?;
            check.faults.extend(
                key.iter()
                    .filter(|key| **key != check.key)
                    .map(|_| "the log is signed by another key".to_owned()),
            );
            let records = count(check.records, "record");
            match (format, &check.faults[..]) {
                (Format::Json, _) => writeln!(out, "{}", json!(check))?,
                (_, []) => writeln!(
                    out,
                    "The audit log is sound: {records}.\nhead  {}\nkey   {}",
                    check.head.as_deref().unwrap_or("none"),
                    check.key
                )?,
                (_, faults) => {
                    writeln!(out, "The audit log of {records} is not sound:\n  {}", faults.join("\n  "))?
                }
            }
            return Ok(if check.faults.is_empty() { Status::Passed } else { Status::Stopped });
        }
        Command::Export { id, with_secrets } => {
            let ids = match id {
                Some(id) => vec![store.find(id)?],
                None => store.transactions()?.into_iter().map(|summary| summary.id).collect(),
            };
            for id in ids {
                let mut trace = store.export(&id)?;
                if !with_secrets {
                    let redacted = store.policy(&id)?.redact(&trace, &Options::default());
                    trace = redacted.map_err(|error| {
                        Failure::Input(format!(
                            "transaction {id}: {error}; --with-secrets exports it as it is"
                        ))
                    })?;
                }
                write!(out, "{}", trace.to_json_lines())?;
            }
        }
    }
    Ok(Status::Passed)
}

//! `tidegate report`

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use serde_json::json;
use tidegate::AuditRecord;
use tidegate::escape::{self, shown};

use super::outcome::{count, short};
use super::{Failure, Format, Status, store, txn};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Give only how often each rule was broken
    #[arg(long)]
    summary: bool,
    /// Text for a person, or JSON for a program
    ///
    /// The JSON has an audit record on each line, or with --summary one object of counts.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let mut records = store::open()?.audit(None)?;
    // A laptop that shares its store with the service would have each stop listed twice.
    let own = BTreeSet::from_iter(records.iter().map(|record| record.hash.clone()));
    records.retain(|record| {
        record.stop().is_some() && record.detail["id"].as_str().is_none_or(|id| !own.contains(id))
    });
    let mut tally = BTreeMap::<&str, usize>::new();
    records
        .iter()
        .flat_map(AuditRecord::broken_rules)
        .for_each(|(rule, _)| *tally.entry(rule).or_default() += 1);
    match (arguments.format, arguments.summary) {
        (Format::Json, true) => writeln!(out, "{}", escape::json(&json!(tally)))?,
        (Format::Json, false) => {
            records.iter().try_for_each(|record| writeln!(out, "{}", escape::json(&json!(record))))?
        }
        (Format::Text, _) if records.is_empty() => {
            writeln!(out, "Nothing has been stopped, or would have been.")?
        }
        (Format::Text, is_summary) => {
            if !is_summary {
                records.iter().try_for_each(|record| describe(record, out))?;
                writeln!(out)?;
            }
            tally
                .iter()
                .try_for_each(|(rule, times)| writeln!(out, "{}: {}", shown(rule), count(*times, "time")))?;
        }
    }
    Ok(Status::Passed)
}

fn describe(record: &AuditRecord, out: &mut impl Write) -> std::io::Result<()> {
    let text = |key: &str| record.detail[key].as_str().map(shown);
    let (time, id) = match (text("user"), text("host"), text("sender")) {
        (Some(user), Some(host), Some(sender)) => {
            let id = text("transaction").unwrap_or_default();
            (text("time").unwrap_or_default(), format!("{user}@{host} (token {sender})  {id}"))
        }
        _ => (txn::time(record.time), record.transaction.as_ref().map(short).unwrap_or_default()),
    };
    let event = record.detail["event"].as_u64().map(|event| format!(" #{event}")).unwrap_or_default();
    // The log does not name a tool that has no spec, since the model chose that name.
    let what = text("tool").or(text("what")).map(|what| what + ": ").unwrap_or_default();
    writeln!(out, "{time}  {id}{event}  {what}{}", shown(record.stop().unwrap_or_default()))?;
    record.broken_rules().into_iter().try_for_each(|(rule, message)| {
        writeln!(out, "    {}{}{}", shown(rule), if message.is_empty() { "" } else { ": " }, shown(message))
    })
}

//! `tidegate report`

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::{Value as Json, json};
use tidegate::AuditRecord;
use tidegate::escape::{self, shown};

use super::outcome::{count, short};
use super::{Failure, Format, Status, store, txn};

/// What an adapter's own refusals are listed under.
const GUARD: &str = "the guard";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Give only how often each rule was broken
    #[arg(long)]
    summary: bool,
    /// Text for a person, or JSON for a program
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let mut records = store::open()?.audit(None)?;
    records.retain(|record| outcome(record).is_some());
    let mut tally = BTreeMap::<&str, usize>::new();
    records.iter().flat_map(broken_rules).for_each(|(rule, _)| *tally.entry(rule).or_default() += 1);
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
            tally.iter().try_for_each(|(rule, times)| writeln!(out, "{rule}: {}", count(*times, "time")))?;
        }
    }
    Ok(Status::Passed)
}

fn describe(record: &AuditRecord, out: &mut impl Write) -> std::io::Result<()> {
    let (detail, id) = (&record.detail, record.transaction.as_ref().map(short).unwrap_or_default());
    let event = detail["event"].as_u64().map(|event| format!(" #{event}")).unwrap_or_default();
    // The log does not name a tool that has no spec, since the model chose that name.
    let what = detail["tool"]
        .as_str()
        .or(detail["what"].as_str())
        .map(|what| shown(what) + ": ")
        .unwrap_or_default();
    writeln!(out, "{}  {id}{event}  {what}{}", txn::time(record.time), outcome(record).unwrap_or_default())?;
    broken_rules(record)
        .iter()
        .try_for_each(|(rule, message)| writeln!(out, "    {rule}: {}", shown(message)))
}

/// What became of the call or the task. `None` for a record that tells of nothing amiss.
fn outcome(AuditRecord { action, detail, .. }: &AuditRecord) -> Option<&'static str> {
    // At the end of a hooked turn there is no call for a person to approve.
    let is_hold = detail["verdict"] == "hold" && (detail["tool"].is_string() || detail["event"].is_null());
    Some(match action.as_str() {
        "observed" if is_hold => "would have been held for a person",
        "observed" => "would have been denied",
        "refused" if is_hold => "held for a person",
        "refused" => "denied",
        "aborting" if detail["verdict"] == "abort" => "the task was stopped",
        "repaired" => "the task was repaired",
        "unmended" => "the turn ended with the policy broken",
        "unjudged" => "it ran without having passed",
        "missed" => "taken to be secret",
        _ => return None,
    })
}

/// The name and the message of each rule that a record says was broken. Warnings are left out.
fn broken_rules(AuditRecord { action, detail, .. }: &AuditRecord) -> Vec<(&str, &str)> {
    let verdict = if action == "repaired" { &detail["original"] } else { detail };
    let violations =
        verdict["violations"].as_array().into_iter().flatten().filter(|found| found["severity"] != "warn");
    let mut rules =
        Vec::from_iter(violations.map(|found| (text(&found["invariant"]), text(&found["message"]))));
    // Earlier releases recorded the guard's objection only as the reason.
    if matches!(action.as_str(), "refused" | "observed") && rules.iter().all(|(rule, _)| *rule != GUARD) {
        rules.extend(detail["reason"].as_str().map(|reason| (GUARD, reason)));
    }
    rules
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

//! `tidegate hook report`

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::{Value as Json, json};
use tidegate::escape::{self, shown};
use tidegate::{AuditRecord, Store};

use crate::cli::settling::{count, short};
use crate::cli::{Failure, Format, txn};

pub(super) fn run(format: Format, out: &mut impl Write) -> Result<(), Failure> {
    let mut records = Store::new()?.audit(None)?;
    records.retain(|record| heading(record).is_some());
    if format == Format::Json {
        return Ok(records
            .iter()
            .try_for_each(|record| writeln!(out, "{}", escape::json(&json!(record))))?);
    }
    if records.is_empty() {
        return Ok(writeln!(out, "The hooks have found nothing to stop.")?);
    }
    let mut tally = BTreeMap::<&str, usize>::new();
    for record in &records {
        let detail = &record.detail;
        let id = record.transaction.as_ref().map(short).unwrap_or_default();
        let what = shown(detail["tool"].as_str().or(detail["what"].as_str()).unwrap_or("the reply"));
        let heading = heading(record).unwrap_or_default();
        writeln!(out, "{}  {id} #{}  {what}: {heading}", txn::time(record.time), detail["event"])?;
        let violations = detail["violations"].as_array().into_iter().flatten();
        let rules = violations
            .filter(|found| found["severity"] != "warn" && found["invariant"] != "the guard")
            .map(|found| (text(&found["invariant"]), text(&found["message"])));
        for (rule, message) in
            detail["reason"].as_str().map(|reason| ("the guard", reason)).into_iter().chain(rules)
        {
            *tally.entry(rule).or_default() += 1;
            writeln!(out, "    {rule}: {}", shown(message))?;
        }
    }
    writeln!(out)?;
    Ok(tally.iter().try_for_each(|(rule, times)| writeln!(out, "{rule}: {}", count(*times, "time")))?)
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// `None` for a record that is not a hook's, or tells of nothing amiss.
fn heading(AuditRecord { action, detail, .. }: &AuditRecord) -> Option<&'static str> {
    Some(match (action.as_str(), detail["verdict"] == "hold" && detail["tool"].is_string()) {
        _ if detail["event"].is_null() => return None,
        ("observed", true) => "would have been held for a person",
        ("observed", false) => "would have been denied",
        ("refused", true) => "held for a person",
        ("refused", false) => "denied",
        ("unmended", _) => "the turn ended with the policy broken",
        ("unjudged", _) => "it ran without having passed",
        ("missed", _) => "taken to be secret",
        _ => return None,
    })
}

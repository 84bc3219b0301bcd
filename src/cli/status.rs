//! `tidegate status`

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;
use tidegate::escape;
use tidegate::hook::{HookStatus, ServiceStatus};

use super::outcome::count;
use super::{Failure, Format, Status};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if all is well, 1 on a finding, 2 on an error.")]
pub(super) struct Arguments {
    /// Look for managed settings under this folder
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// Text for a person, or JSON for a program
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let found = tidegate::hook::Status::check(&arguments.root);
    let status = if found.findings.is_empty() { Status::Passed } else { Status::Stopped };
    if arguments.format == Format::Json {
        writeln!(out, "{}", escape::json(&json!(found)))?;
        return Ok(status);
    }
    let mut row = |name: &str, text: &str| writeln!(out, "{name:12} {text}");
    for HookStatus { agent, scope, file, mode, policy, .. } in &found.hooks {
        row(agent, &format!("{mode}, in the {scope} settings, {file}"))?;
        row("", &format!("policy: {policy}"))?;
    }
    for ServiceStatus { url, policy, age, pending, .. } in &found.services {
        let policy =
            policy.as_ref().map(|digest| format!("policy {digest:.8}, fetched {} ago", length(*age)));
        let policy = policy.unwrap_or("no policy".to_owned());
        row("service", &format!("{url}: {policy}; {} to report", count(*pending, "stop")))?;
    }
    found.stores.iter().try_for_each(|store| row("store", store))?;
    row("Z3", &found.z3)?;
    row("sandbox", &found.sandbox)?;
    writeln!(out)?;
    found.findings.iter().try_for_each(|finding| writeln!(out, "finding: {finding}"))?;
    writeln!(out, "{}.", count(found.findings.len(), "finding"))?;
    Ok(status)
}

fn length(seconds: u64) -> String {
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "second"));
    count(usize::try_from(seconds / size).unwrap_or(usize::MAX), unit)
}

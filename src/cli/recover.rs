//! `tidegate recover`

use std::io::Write;

use serde_json::json;
use tidegate::escape::{self, shown};
use tidegate::{Http, Recovered};

use super::outcome::short;
use super::{Failure, Format, Status, store};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Text for a person, or JSON for a program
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    let recovered = store.recover(Http::new)?;
    for found @ Recovered { id, was, state, obstacle, doubtful, .. } in &recovered {
        if arguments.format == Format::Json {
            writeln!(out, "{}", escape::json(&json!(found)))?;
            continue;
        }
        let (id, before) = (short(id), if was == state { String::new() } else { format!("was {was}, now ") });
        writeln!(out, "{id}: {before}{state}")?;
        obstacle.iter().try_for_each(|obstacle| writeln!(out, "  {}", shown(obstacle)))?;
        for event in doubtful {
            writeln!(
                out,
                "  #{event} is doubtful: ask its receiver, then run `tidegate txn resolve {id} {event}` with --sent, --retry or --drop"
            )?;
        }
    }
    if recovered.is_empty() && arguments.format == Format::Text {
        writeln!(out, "There is nothing to recover.")?;
    }
    store.erase_finished()?;
    let needs_someone = recovered.iter().any(|found| found.obstacle.is_some() || !found.doubtful.is_empty());
    Ok(if needs_someone { Status::Stopped } else { Status::Passed })
}

//! `tidegate answers`

use std::io::Write;

use serde_json::json;
use tidegate::RememberedAnswer;
use tidegate::escape::{self, shown};

use super::{Failure, Format, Status, store};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List what earlier answers allow without asking again
    List {
        /// Text for a person, or JSON for a program
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Forget answers, so that the next such call is asked about
    #[command(arg_required_else_help = true)]
    Revoke {
        /// The ids that `answers list` gives
        #[arg(value_name = "ID", conflicts_with = "all")]
        ids: Vec<String>,
        /// Every answer
        #[arg(long)]
        all: bool,
    },
}

pub(super) fn run(command: &Command, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    let answers = store.answers()?;
    match command {
        Command::List { format: Format::Text } | Command::Revoke { all: true, .. } if answers.is_empty() => {
            writeln!(out, "No answer is remembered.")?
        }
        Command::List { format } => {
            for answer in &answers {
                match format {
                    Format::Json => writeln!(out, "{}", escape::json(&json!(answer)))?,
                    Format::Text => writeln!(out, "{}  {}", answer.id, describe(answer))?,
                }
            }
        }
        Command::Revoke { ids, all } => {
            for id in ids.iter().chain(answers.iter().filter(|_| *all).map(|answer| &answer.id)) {
                store.revoke_answer(id, &store::person())?;
                let revoked = answers.iter().find(|answer| answer.id == *id);
                writeln!(out, "Forgot {}", revoked.map_or_else(|| shown(id), describe))?;
            }
        }
    }
    Ok(Status::Passed)
}

pub(super) fn describe(answer: &RememberedAnswer) -> String {
    match &answer.conversation {
        Some(name) => format!("{}, in the conversation {}", answer.allows, shown(name)),
        None => format!("{}, in the project {}", answer.allows, escape::path(&answer.project)),
    }
}

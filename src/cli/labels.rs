//! `tidegate labels`

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use tidegate::Place;
use tidegate::escape::{self, shown};

use super::{Failure, Format, Status, store};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the labels that committed tasks have left on files and memory entries
    List {
        /// Text for a person, or JSON for a program
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Take them off, once you have seen that the content is safe
    #[command(arg_required_else_help = true)]
    Clear {
        /// Files, or folders of them
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// A memory entry; may be repeated
        #[arg(long, value_name = "KEY")]
        memory: Vec<String>,
    },
}

pub(super) fn run(command: &Command, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    let labelled = store.labels()?;
    match command {
        Command::List { format: Format::Text } if labelled.is_empty() => {
            writeln!(out, "No task has left a label.")?
        }
        Command::List { format } => {
            for (place, labels) in &labelled {
                if *format == Format::Json {
                    let mut line = json!(place);
                    line["labels"] = json!(labels);
                    writeln!(out, "{}", escape::json(&line))?;
                } else {
                    writeln!(
                        out,
                        "{:18} {}",
                        Vec::from_iter(labels.iter().cloned()).join(", "),
                        name(place)
                    )?;
                }
            }
        }
        Command::Clear { paths, memory } => {
            let mut places = Vec::new();
            for wanted in paths
                .iter()
                .map(|path| Place::File(real(path)))
                .chain(memory.iter().cloned().map(Place::Memory))
            {
                let covered = labelled.keys().filter(|place| match (place, &wanted) {
                    (Place::File(file), Place::File(folder)) => file.starts_with(folder),
                    _ => **place == wanted,
                });
                let before = places.len();
                places.extend(covered.cloned());
                if places.len() == before {
                    return Err(Failure::Input(format!(
                        "no task has left a label on {}, so nothing was cleared",
                        name(&wanted)
                    )));
                }
            }
            store.clear_labels(&places, &store::person())?;
            places.iter().try_for_each(|place| writeln!(out, "Cleared {}", name(place)))?;
        }
    }
    Ok(Status::Passed)
}

/// The file itself may be gone, or be a link.
fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let folder = path.canonicalize().ok().filter(|real| real.is_dir());
    folder.or_else(in_real_folder).unwrap_or(path)
}

fn name(place: &Place) -> String {
    match place {
        Place::File(path) => shown(&path.to_string_lossy()),
        Place::Memory(key) => format!("memory {key:?}"),
        other => format!("{other:?}"),
    }
}

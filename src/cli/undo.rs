//! `tidegate undo`

use std::io::Write;
use std::path::{Path, PathBuf};

use tidegate::escape::shown;
use tidegate::{RequestError, RuntimeError, Undone};

use super::outcome::{self, count, short};
use super::{Failure, Status, store};

const MOST_PATHS: usize = 20;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The transaction, or the start of its id [default: the last commit in this workspace that changed files]
    id: Option<String>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    let id = arguments.id.as_ref().map_or_else(|| store.last_commit(Path::new(".")), |id| store.find(id))?;
    match store.undo(&id, &store::person()) {
        Ok(Undone { by, restored, effects, .. }) => {
            writeln!(out, "{}: undone, {} put back", short(&id), count(restored.len(), "path"))?;
            list(&restored, out)?;
            if !effects.is_empty() {
                let effects =
                    Vec::from_iter(effects.iter().map(|(event, tool)| format!("#{event} {}", shown(tool))));
                writeln!(out, "Effects that have left cannot be taken back: {}.", effects.join(", "))?;
            }
            writeln!(out, "`tidegate undo {}` makes the changes again.", short(&by))?;
            Ok(Status::Passed)
        }
        Err(RuntimeError::Request(RequestError::ChangedSince { paths, .. })) => {
            not_undone(&short(&id), &paths, out)
        }
        Err(RuntimeError::Stale(path)) => not_undone(&short(&id), &[path], out),
        Err(error) => match &error {
            RuntimeError::Postponed { id: undo, .. } | RuntimeError::Unfinished { id: undo, .. } => {
                outcome::report(&undo.clone(), Err(error), out)
            }
            _ => Err(error.into()),
        },
    }
}

fn not_undone(id: &str, changed: &[PathBuf], out: &mut impl Write) -> Result<Status, Failure> {
    writeln!(out, "{id}: not undone, because {} changed since it committed", count(changed.len(), "path"))?;
    list(changed, out)?;
    writeln!(out, "Nothing was put back.")?;
    Ok(Status::Stopped)
}

fn list(paths: &[PathBuf], out: &mut impl Write) -> std::io::Result<()> {
    paths
        .iter()
        .take(MOST_PATHS)
        .try_for_each(|path| writeln!(out, "  {}", shown(&path.to_string_lossy())))?;
    match paths.len().saturating_sub(MOST_PATHS) {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more"),
    }
}

//! Turns the paths on a command line into traces.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tidegate::escape::shown;
use tidegate::trace::TraceFile;
use tidegate::{Trace, TraceError};
use walkdir::WalkDir;

use super::{Failure, complain};

const EXTENSIONS: [&str; 3] = ["json", "jsonl", "ndjson"];
const MOST_MEBIBYTES: u64 = 256;

pub(super) struct Input {
    pub path: PathBuf,
    /// Found in a folder, as opposed to named.
    pub was_found: bool,
    /// Why a folder gave no files.
    problem: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Trace(#[from] TraceError),
}

/// Each file, `-`, and every JSON file under each folder, in order of name.
pub(super) fn expand(paths: &[PathBuf]) -> Vec<Input> {
    let mut inputs = Vec::new();
    for path in paths {
        if path == "-" || !path.is_dir() {
            inputs.push(Input::named(path));
            continue;
        }
        let before = inputs.len();
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_json(entry.path()) => {
                    inputs.push(Input { was_found: true, ..Input::named(entry.path()) });
                }
                Ok(_) => {}
                Err(error) => {
                    let problem = error
                        .io_error()
                        .map_or_else(|| "it links to a folder above it".to_owned(), ToString::to_string);
                    inputs.push(Input {
                        problem: Some(format!("cannot read it: {problem}")),
                        ..Input::named(error.path().unwrap_or(path))
                    });
                }
            }
        }
        if inputs.len() == before {
            inputs.push(Input {
                problem: Some("this folder holds no .json or .jsonl file".to_owned()),
                ..Input::named(path)
            });
        }
    }
    inputs
}

fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// For the commands that take a single trace.
pub(super) fn one(path: &Path) -> Result<Trace, Failure> {
    let several = |all: Vec<_>| Input::named(path).failure(&TraceError::Several(all.len()).into());
    let [(_, only)] = all(path)?.try_into().map_err(several)?;
    Ok(only)
}

pub(super) fn all(path: &Path) -> Result<Vec<(String, Trace)>, Failure> {
    let input = Input::named(path);
    input.read().map_err(|error| input.failure(&error))
}

impl Input {
    pub(super) fn named(path: &Path) -> Self {
        Self { path: path.to_owned(), was_found: false, problem: None }
    }

    pub(super) fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    fn failure(&self, error: &InputError) -> Failure {
        Failure::Input(format!("{}: {error}", shown(&self.name())))
    }

    /// Each trace in the file, with its name. Where there are several, they are `FILE#1`, `FILE#2`, …
    pub(super) fn read(&self) -> Result<Vec<(String, Trace)>, InputError> {
        Ok(self.name_each(TraceFile::parse(&self.bytes()?)?))
    }

    /// Names the traces in a file, and warns of any damage to it.
    pub(super) fn name_each(&self, TraceFile { traces, damage, .. }: TraceFile) -> Vec<(String, Trace)> {
        if let Some(damage) = damage {
            complain(&format!("warning: {}: {damage}", shown(&self.name())));
        }
        let count = traces.len();
        let name = |number| if count == 1 { self.name() } else { format!("{}#{number}", self.name()) };
        (1..).map(name).zip(traces).collect()
    }

    pub(super) fn bytes(&self) -> Result<Vec<u8>, InputError> {
        if let Some(problem) = &self.problem {
            return Err(InputError::Unreadable(problem.clone()));
        }
        let read = if self.path == *"-" {
            read_within_limit(io::stdin(), 0)
        } else {
            File::open(&self.path).and_then(|file| read_within_limit(&file, file.metadata()?.len()))
        };
        let bytes = read.map_err(|error| InputError::Unreadable(format!("cannot read it: {error}")))?;
        if [&b"\xfd7zXZ\0"[..], b"\x1f\x8b", b"PK\x03\x04"].iter().any(|magic| bytes.starts_with(magic)) {
            return Err(InputError::Unreadable(
                "this is an archive; unpack it, and give the folder".to_owned(),
            ));
        }
        Ok(bytes)
    }
}

/// `stated` is the size that the file system gives, which is 0 for a pipe.
fn read_within_limit(source: impl Read, stated: u64) -> io::Result<Vec<u8>> {
    let most = MOST_MEBIBYTES << 20;
    let mut bytes = Vec::with_capacity(usize::try_from(stated).ok().filter(|_| stated <= most).unwrap_or(0));
    if stated > most || source.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!(
            "it is larger than {MOST_MEBIBYTES} MiB, the limit for a file of traces"
        )));
    }
    Ok(bytes)
}

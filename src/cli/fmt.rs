//! `tidegate fmt`

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use similar::TextDiff;
use tidegate::Policy;
use tidegate::escape::shown;
use walkdir::WalkDir;

use super::inputs::Input;
use super::{Failure, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Change nothing: print the differences, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
    /// The same as a PATH
    #[arg(long, value_name = "POLICY", conflicts_with = "paths")]
    policy: Option<PathBuf>,
    /// Policy files, folders of them, or - to read standard input and write standard output
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let mut status = Status::Passed;
    let paths = arguments.policy.as_ref().map_or(&arguments.paths[..], std::slice::from_ref);
    for file in paths.iter().flat_map(|path| files(path)) {
        let outcome = match file.and_then(|file| format(&file, arguments.check, out)) {
            Ok(outcome) => outcome,
            Err(failure @ Failure::Output(_)) => return Err(failure),
            Err(failure) => out.flush().map(|()| failure.report())?,
        };
        status = status.max(outcome);
    }
    Ok(status)
}

/// The file itself, or the policies under a folder. Hidden folders and links within it are passed over.
fn files(path: &Path) -> Vec<Result<PathBuf, Failure>> {
    if path == "-" || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0
            || !entry.file_type().is_dir()
            || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let files: Vec<_> = entries
        .filter_map(|entry| match entry {
            Ok(entry) if entry.file_type().is_file() && has_extension(entry.path(), &["tide"]) => {
                Some(Ok(entry.into_path()))
            }
            Ok(_) => None,
            Err(error) => Some(Err(Failure::Input(shown(&error.to_string())))),
        })
        .collect();
    if files.is_empty() { vec![Err(failure(path, "this folder holds no .tide file"))] } else { files }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}

fn format(path: &Path, only_check: bool, out: &mut impl Write) -> Result<Status, Failure> {
    if has_extension(path, &["yaml", "yml"]) {
        return Err(failure(path, "this is a tool spec; only policies are formatted"));
    }
    let input = Input::named(path);
    let name = shown(&input.name());
    let original = input.bytes().map_err(|error| failure(path, error))?;
    let formatted = Policy::format(&name, &original)?;
    let differs = formatted.as_bytes() != original;
    if only_check && differs {
        let original = String::from_utf8_lossy(&original);
        let difference =
            TextDiff::from_lines(&*original, &formatted).unified_diff().header(&name, &name).to_string();
        difference.lines().try_for_each(|line| writeln!(out, "{}", shown(&line.replace('\t', "    "))))?;
        return Ok(Status::Stopped);
    }
    if path == "-" && !only_check {
        out.write_all(formatted.as_bytes())?;
    } else if differs {
        replace(path, &formatted).map_err(|error| failure(path, format!("cannot write it: {error}")))?;
        writeln!(out, "formatted {name}")?;
    }
    Ok(Status::Passed)
}

/// A reader sees the old file or the new one, never a part. Links to it and its permissions stay.
pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only, or is not a plain file"));
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    // Only root may give a file away, and only root needs to.
    _ = fchown(&file, Some(metadata.uid()), Some(metadata.gid()));
    file.as_file().set_permissions(metadata.permissions())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

fn failure(path: &Path, reason: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("{}: {reason}", shown(&path.to_string_lossy())))
}

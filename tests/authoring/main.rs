//! The tools for policy authors, used through the command as a person or an editor would.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod editors;
mod format;
#[allow(dead_code, reason = "only the policies are used here")]
#[path = "../agreement/generate.rs"]
mod generate;
mod init;
mod learn;
mod lsp;
mod manual;
mod misspelt;
#[allow(dead_code, reason = "only the policies are used here")]
#[path = "../agreement/model.rs"]
mod model;
mod packs;
#[allow(dead_code, reason = "only the policies are used here")]
#[path = "../agreement/reference/mod.rs"]
mod reference;
mod reports;
#[path = "../support/mod.rs"]
mod support;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};

use support::Run;

/// A temporary folder in which commands are run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn of(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, arguments: &[&str]) -> Run {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_tidegate"));
        let output = command.args(arguments).current_dir(self.0.path()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), stdout, stderr }
    }
}

/// The files with this extension under each of the folders.
fn files(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name());
    let is_wanted = |path: &Path| path.extension().is_some_and(|own| own == extension);
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| is_wanted(path)).collect()
}

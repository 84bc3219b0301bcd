//! Detects data loss: finds out what a call would really destroy, by looking at the files and asking git.
//!
//! What is found is recorded on the call, as [`Inspected`]. The policy judges that record, so a replay needs no
//! files. `planned` works from a call's text, before the host makes it. `staged` compares the shadow with the workspace.

mod git;
mod inert;
pub(crate) mod paths;
mod planned;
mod staged;

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::tools::observed::Inspected;
use git::{Repository, State, short_name};
pub(super) use planned::inspect_planned;
pub(super) use staged::inspect_staged;

/// Names that builds give to their output, but that are ordinary words too.
const BUILD_FOLDERS: [&str; 4] = ["build", "dist", "target", "coverage"];
/// Folders that only tools fill, and in which any name may occur.
const TOOL_FOLDERS: [&str; 6] = ["node_modules", ".venv", ".cache", ".next", "__pycache__", ".pytest_cache"];
/// A folder with one of these is where a project is built.
const PROJECT_FILES: &str = ".git Makefile CMakeLists.txt meson.build configure Cargo.toml package.json deno.json \
    pyproject.toml setup.py pom.xml build.gradle build.gradle.kts build.sbt go.mod Gemfile composer.json pubspec.yaml \
    project.clj Package.swift";
/// Tools leave one of these in the folder that they fill.
const OUTPUT_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "CMakeCache.txt"];

/// The findings about one call so far, and what both kinds of inspection ask of the disk.
struct Inspection<'a> {
    /// Where the call's relative paths start.
    folder: &'a Path,
    /// The real path of the task's own folder.
    workspace: PathBuf,
    home: Option<PathBuf>,
    /// The nearest repository to each folder that was asked about.
    repositories: HashMap<PathBuf, Option<Rc<Repository>>>,
    found: Inspected,
}

impl<'a> Inspection<'a> {
    fn new(folder: &'a Path, workspace: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let (workspace, home) = (real(workspace), env::home_dir().as_deref().map(real));
        Self { folder, workspace, home, repositories: HashMap::new(), found: Inspected::default() }
    }

    /// The repository whose working tree has the folder with this real path.
    fn repository(&mut self, folder: &Path) -> Option<Rc<Repository>> {
        if !self.repositories.contains_key(folder) {
            let found = match folder.parent() {
                _ if folder.ends_with(".git") => None,
                _ if folder.join(".git").exists() => Some(Rc::new(Repository::at(folder))),
                parent => parent.and_then(|parent| self.repository(parent)),
            };
            self.repositories.insert(folder.to_owned(), found);
        }
        self.repositories.get(folder)?.clone()
    }

    /// What git says of the file or folder with this real path, if anything.
    fn state(&mut self, path: &Path) -> Option<State> {
        let repository = self.repository(path.parent()?)?;
        // A repository of settings at the top of the home folder ignores everything else.
        repository
            .state(path)
            .filter(|state| *state != State::Ignored || Some(&repository.root) != self.home.as_ref())
    }

    /// Records that the content of a file, or of a folder if the name ends in `/`, comes to an end.
    fn erase(&mut self, name: String, state: Option<State>, is_discarded: bool) {
        if self.is_source(&name, state) {
            self.found.sources.push(name.clone());
        }
        if is_discarded {
            self.found.discards.push(name.clone());
        }
        self.found.erases.push(name);
    }

    /// Records the commits of a ref that is deleted or moved, if the refs with the `kept` tips lack any of them.
    /// `None` if git could not say.
    fn drop_ref(&mut self, repository: &Repository, name: &str, tip: &str, kept: &[&String]) -> Option<()> {
        if repository.has_own_commits(tip, kept)? {
            self.found.history.push(format!("commits that only {} holds", short_name(name)));
        }
        Some(())
    }

    fn is_source(&self, name: &str, state: Option<State>) -> bool {
        match state {
            Some(State::Committed | State::Edited) => true,
            Some(State::Ignored) => false,
            Some(State::Untracked) | None => self.is_in_output(name) == Some(false),
        }
    }

    /// `None` if no folder on the path is named like build output. Otherwise, whether one lies where a build would put it.
    fn is_in_output(&self, name: &str) -> Option<bool> {
        let is_named = |path: &Path, names: &[&str]| names.iter().any(|name| path.ends_with(name));
        let judged = Path::new(name).ancestors().filter_map(|path| match is_named(path, &TOOL_FOLDERS) {
            true => Some(true),
            false => is_named(path, &BUILD_FOLDERS).then(|| self.is_built(path)),
        });
        judged.max()
    }

    fn is_built(&self, folder: &Path) -> bool {
        let written = |path: Option<&Path>| path.and_then(Path::to_str).unwrap_or(".").to_owned();
        let parent = paths::real(self.folder, &written(folder.parent()));
        let folder = parent.join(folder.file_name().unwrap_or_default());
        let is_project = || {
            parent == self.workspace
                || PROJECT_FILES.split_ascii_whitespace().any(|file| parent.join(file).exists())
        };
        !self.workspace.starts_with(&folder)
            && (OUTPUT_MARKERS.iter().any(|mark| folder.join(mark).exists())
                || self.is_temporary(&folder)
                || Some(&parent) != self.home.as_ref() && is_project())
    }

    fn is_temporary(&self, path: &Path) -> bool {
        let is_kept =
            path.starts_with(&self.workspace) || self.home.iter().any(|home| path.starts_with(home));
        let temporary = [
            env::temp_dir(),
            "/tmp".into(),
            "/private".into(),
            "/var/tmp".into(),
            "/var/folders".into(),
            "/dev".into(),
        ];
        !is_kept && temporary.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether files there can be deleted unasked. Moving a file to such a place is half of deleting it.
    fn is_scratch(&mut self, name: &str) -> bool {
        let real = paths::real(self.folder, name);
        self.is_in_output(name) == Some(true)
            || name.ends_with(".tmp")
            || self.is_temporary(&real)
            || self.state(&real) == Some(State::Ignored)
    }

    fn finish(mut self) -> Inspected {
        self.found.sources.retain(|name| !self.found.inert.contains(name));
        for list in self.found.lists() {
            list.sort();
            list.dedup();
        }
        self.found
    }
}

/// For a file under a `.git` folder: what comes before that, and what comes after.
fn in_git_folder(name: &str) -> Option<(&str, &str)> {
    name.match_indices(".git/")
        .map(|(at, _)| (&name[..at], &name[at + ".git/".len()..]))
        .find(|(top, _)| top.is_empty() || top.ends_with('/'))
}

/// After a commit of git's work, whose index describes the files that the sandbox had. Until it is refreshed, commands
/// such as `git merge --abort` take the real ones for edited.
pub(super) fn refresh_indexes(workspace: &Path, changed: &[PathBuf]) {
    let mut inspection = Inspection::new(workspace, workspace);
    let repositories = changed.iter().filter_map(|path| {
        let name = path.to_string_lossy();
        let folder = in_git_folder(&name).map_or(path.parent()?, |(top, _)| Path::new(top));
        inspection.repository(&workspace.join(folder)).filter(|own| own.root.starts_with(workspace))
    });
    let repositories: HashMap<_, _> = repositories.map(|own| (own.root.clone(), own)).collect();
    repositories.values().for_each(|repository| _ = repository.refresh_index());
}

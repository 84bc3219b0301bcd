//! The command that starts a copy of a server in the sandbox, worked out from how the server runs outside.
//!
//! Launchers such as `npx` and `uvx` need the network and the home folder. What they start needs neither, so that is
//! what is started there, with only the folders that it is installed in.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::locked;
use super::paths::{in_home, without_dots};
use crate::runtime::Command;

/// What a program needs of the prefix that it is installed under.
const INSTALLED: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
/// The files that it needs of the home folder. Without them, git commits would have no author.
const GIT_SETTINGS: [&str; 3] = [".gitconfig", ".config/git/config", ".config/git/ignore"];

/// A server's process, as `/proc` shows it.
#[derive(Clone)]
pub(super) struct Program {
    words: Vec<OsString>,
    executable: PathBuf,
    /// Its `PATH`.
    search: Option<OsString>,
    folder: PathBuf,
    /// For each workspace. Clones share them.
    commands: Arc<Mutex<HashMap<PathBuf, Command>>>,
}

impl Program {
    /// The process that really serves: the last in the line from `launcher` that has the same standard input.
    pub(super) fn launched_by(launcher: u32) -> Option<Self> {
        let mut process = PathBuf::from(format!("/proc/{launcher}"));
        let input = fs::read_link(process.join("fd/0")).ok()?;
        let has_input = |process: &PathBuf| fs::read_link(process.join("fd/0")).is_ok_and(|own| own == input);
        let readers =
            Vec::from_iter(fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path()).filter(has_input));
        while let Some(child) = readers.iter().find(|reader| parent(reader).as_ref() == Some(&process)) {
            process = child.clone();
        }
        let texts = |name| {
            let bytes = fs::read(process.join(name)).ok()?;
            let texts = bytes.strip_suffix(b"\0")?.split(|byte| *byte == 0);
            Some(Vec::from_iter(texts.map(|text| OsStr::from_bytes(text).to_owned())))
        };
        let search = |variable: &OsString| {
            Some(OsStr::from_bytes(variable.as_bytes().strip_prefix(b"PATH=")?).to_owned())
        };
        Some(Self {
            words: texts("cmdline")?,
            executable: fs::read_link(process.join("exe")).ok()?,
            search: texts("environ").unwrap_or_default().iter().find_map(search),
            folder: fs::read_link(process.join("cwd")).ok()?,
            commands: Arc::default(),
        })
    }

    /// The folders among its arguments.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        (1..self.words.len()).filter_map(|index| self.path_at(index)).filter(|path| path.is_dir())
    }

    /// What an argument names, if that is there. The sandbox has the workspace only at its real path.
    fn path_at(&self, index: usize) -> Option<PathBuf> {
        let is_module = self.words[..index].last().is_none_or(|flag| flag == "-m");
        let word = Some(&self.words[index]).filter(|word| !word.is_empty() && !is_module)?;
        // A host starts it with no shell, so file servers read `~` themselves.
        let path = word.to_str().and_then(in_home).unwrap_or_else(|| self.folder.join(word));
        path.canonicalize().ok().map(|real| if real.is_dir() { real } else { path })
    }

    /// The command that starts it in the sandbox.
    pub(super) fn command(&self, workspace: &Path) -> Command {
        locked(&self.commands)
            .entry(workspace.to_owned())
            .or_insert_with(|| self.find_command(workspace))
            .clone()
    }

    fn find_command(&self, workspace: &Path) -> Command {
        let is_inside = |path: &Path| {
            let real = |path: &Path| path.canonicalize().unwrap_or_default();
            path.starts_with(workspace) || real(path).starts_with(real(workspace))
        };
        // It will start from the top of the workspace, so its paths are made absolute.
        let word =
            |(index, word): (usize, &OsString)| self.path_at(index).map_or_else(|| word.clone(), Into::into);
        let mut command = Command::new(self.words.iter().enumerate().map(word));
        // A virtual environment's interpreter is known by the link that it is started through.
        let mut places =
            self.search.iter().flat_map(std::env::split_paths).map(|folder| self.folder.join(folder));
        let is_it = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == self.executable);
        let named = Some(self.folder.join(&self.words[0])).filter(is_it);
        let named =
            named.or_else(|| places.find_map(|folder| Some(folder.join(&self.words[0])).filter(is_it)));
        command.words[0] = named.unwrap_or_else(|| self.executable.clone()).into();

        let script =
            command.words.iter().skip(1).map(PathBuf::from).find(|path| path.is_absolute() && path.is_file());
        let files = [PathBuf::from(&command.words[0])].into_iter().chain(script).flat_map(|file| {
            let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
            std::iter::successors(Some(file), next).take(40)
        });
        let home = std::env::home_dir();
        let settings = home.iter().flat_map(|home| GIT_SETTINGS.map(|name| home.join(name)));
        command.installation = files
            .flat_map(|file| installation(&file))
            .chain(settings)
            .chain(["/etc/gitconfig".into()])
            .collect();
        let is_shown = |path: &Path| {
            ["/usr", "/bin", "/lib", "/lib64", "/nix/store"].iter().any(|own| path.starts_with(own))
        };
        command.installation.retain(|place| {
            place.exists() && !is_shown(place) && !is_inside(place) && !workspace.starts_with(place)
        });
        command.installation.sort();
        command.installation.dedup_by(|inner, outer| inner.starts_with(outer));
        // A server may check at its start that each of its folders is there.
        command.empty_folders = self.folders().filter(|folder| !is_inside(folder)).collect();
        command.variables.extend(self.search.clone().map(|search| ("PATH".into(), search)));
        command.variables.extend(home.map(|home| ("HOME".into(), home.into())));
        command
    }
}

fn parent(process: &Path) -> Option<PathBuf> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    Some(Path::new("/proc").join(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim()))
}

/// The places that a program or a script has its code in.
fn installation(file: &Path) -> Vec<PathBuf> {
    let plain = without_dots(file);
    let is_named = |path: &Path, name: &str| path.file_name().is_some_and(|own| own == name);
    let packages = plain.ancestors().filter(|folder| is_named(folder, "node_modules")).last();
    let prefix = plain.parent().filter(|folder| is_named(folder, "bin")).and_then(Path::parent);
    match (packages, prefix) {
        (Some(packages), _) => vec![packages.to_owned()],
        (_, Some(prefix)) => INSTALLED.map(|name| prefix.join(name)).into(),
        _ => {
            let mut near = plain.ancestors().skip(1).map(|folder| folder.join("node_modules"));
            let manifest = |packages: &Path| packages.with_file_name("package.json");
            let packages =
                near.find(|packages| packages.is_dir()).map(|packages| [manifest(&packages), packages]);
            packages.into_iter().flatten().chain([plain]).collect()
        }
    }
}

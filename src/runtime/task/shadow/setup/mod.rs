//! The user's own set-up, for a command that should behave as it would in their shell: their toolchains, git settings,
//! editor and locale. It is the part of their home folder and environment that holds no credentials.

mod git;
mod toolchains;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::exposure::{labels_of_setting, labels_of_variable};
use crate::Policy;

const VARIABLES: &str = "TERM COLORTERM TERMINFO NO_COLOR LANG LANGUAGE TZ USER LOGNAME EDITOR VISUAL PAGER LESS EMAIL \
                         GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT \
                         RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION";
const VARIABLE_PREFIXES: [&str; 3] = ["LC_", "GIT_AUTHOR_", "GIT_COMMITTER_"];
/// Vim's usual defaults, less the history that it would complain of being unable to save.
const VIMRC: &str = "silent! source $VIMRUNTIME/defaults.vim\nsilent! set viminfo=\n";

#[derive(Default)]
pub(crate) struct Setup {
    /// None has a label.
    pub variables: Vec<(OsString, OsString)>,
    /// Places that may hold anything, and so are searched for secret files to hide.
    pub mounts: Vec<PathBuf>,
    /// Places that hold installed code.
    pub installed: Vec<PathBuf>,
    /// Those of them to which a package manager adds what it downloads.
    pub packages: Vec<PathBuf>,
    /// The names and contents of files for the command's home folder.
    pub home_files: Vec<(&'static str, Vec<u8>)>,
}

/// Where the command runs. Each is a real path.
struct Site<'a> {
    workspace: &'a Path,
    start: &'a Path,
    home: Option<&'a Path>,
}

impl Setup {
    /// `folder` is where in the workspace the command starts.
    pub(super) fn find(policy: &Policy, workspace: &Path, folder: &Path, has_network: bool) -> Self {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let site = Site { workspace, start: &workspace.join(folder), home: home.as_deref() };
        let is_wanted = |name: &str| {
            VARIABLES.split(' ').any(|own| own == name)
                || VARIABLE_PREFIXES.iter().any(|own| name.starts_with(own))
        };
        let mut setup = Self::default();
        setup.variables.extend(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_wanted)));
        setup.variables.retain(|(name, value)| labels_of_variable(policy, name, value).is_empty());
        setup.home_files.push((".vimrc", VIMRC.into()));
        setup.add_toolchains(&site, has_network);
        setup.add_git(&site, |setting| labels_of_setting(policy, setting).is_empty());

        // A place that is reached through a link is needed under both of its names.
        for places in [&mut setup.installed, &mut setup.mounts] {
            places.sort();
            places.dedup();
            let both = places.iter().filter_map(|place| Some([place.canonicalize().ok()?, place.clone()]));
            let both = both.filter(|[real, _]| site.may_show(real));
            *places = both.flatten().filter(|place| site.may_show(place) && !is_system(place)).collect();
            places.sort();
            places.dedup_by(|inner, outer| inner.starts_with(outer));
        }
        setup.packages.retain(|folder| setup.installed.contains(folder));
        setup.mounts.retain(|mount| !setup.installed.iter().any(|place| mount.starts_with(place)));
        setup
    }
}

impl Site<'_> {
    fn may_show(&self, place: &Path) -> bool {
        let holds_more = [self.workspace, Path::new("/tmp")]
            .into_iter()
            .chain(self.home)
            .any(|own| own.starts_with(place));
        let is_special = ["/proc", "/dev", "/sys"].iter().any(|own| place.starts_with(own));
        is_plain(place) && !holds_more && !is_special && !place.starts_with(self.workspace)
    }

    /// The folder that a variable names, or else its default in the home folder.
    fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let given = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        given.or_else(|| Some(self.home?.join(default)))
    }
}

/// Whether it is absolute, and has no `..`.
fn is_plain(path: &Path) -> bool {
    path.is_absolute() && path.iter().all(|part| part != "..")
}

/// Whether every command is shown it.
fn is_system(path: &Path) -> bool {
    ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/etc/alternatives"]
        .iter()
        .any(|own| path.starts_with(own))
}

fn search_path() -> Vec<PathBuf> {
    std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect()
}

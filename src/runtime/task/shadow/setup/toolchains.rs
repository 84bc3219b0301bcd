//! Finds what the programs on the user's `PATH` need in order to run.
//!
//! Only the parts of a folder that are known to hold code are taken, since a login is often kept beside them, as
//! `~/.cargo/credentials.toml` is.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Setup, Site, is_plain, is_system, search_path};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// What lies beside a `bin` or `shims` folder, if the first name does: in any installation, a JDK, Go, Homebrew, conda,
/// Volta, and a version manager such as pyenv, asdf or mise.
const LAYOUTS: [(&str, &str); 7] = [
    ("bin", "lib lib64 libexec include share pyvenv.cfg"),
    ("release", "release conf jmods"),
    ("go.env", "go.env VERSION pkg src"),
    ("Cellar", "Cellar opt"),
    ("conda-meta", "conda-meta x86_64-conda-linux-gnu aarch64-conda-linux-gnu"),
    ("tools/image", "tools"),
    ("shims", "bin libexec plugins versions version installs pyenv.d rbenv.d"),
];
/// Folders that a variable can move, with their defaults in the home folder and their parts.
const HOMES: [(&str, &str, &str); 4] = [
    ("RUSTUP_HOME", ".rustup", "toolchains settings.toml update-hashes downloads tmp"),
    ("PYENV_ROOT", ".pyenv", "versions version"),
    ("ASDF_DATA_DIR", ".asdf", "installs plugins"),
    ("VOLTA_HOME", ".volta", "tools"),
];
/// The same for downloaded packages. A command with the network has empty ones instead, which it can fill.
const PACKAGES: [(&str, &str, &str); 2] =
    [("CARGO_HOME", ".cargo", "registry git"), ("GOMODCACHE", "go/pkg/mod", "")];
const IN_HOME: [&str; 2] = [".tool-versions", ".terminfo"];
/// Where a virtual environment usually is, for a command that uses one without activating it.
const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv/bin", "venv/bin"];

impl Setup {
    pub(super) fn add_toolchains(&mut self, site: &Site<'_>, has_network: bool) {
        let mut search = search_path();
        // WSL adds Windows' own folders, which are slow to list and of no use here.
        search.retain(|folder| {
            !(folder.starts_with("/mnt") && folder.iter().nth(2).is_some_and(|own| own.len() == 1))
        });
        let missing = Vec::from_iter(std::env::split_paths(SYSTEM_PATH).filter(|own| !search.contains(own)));
        search.extend(missing);
        self.variables.extend(std::env::join_paths(&search).map(|search| ("PATH".into(), search)));

        let named = ["VIRTUAL_ENV", "JAVA_HOME", "GOROOT"].into_iter().filter_map(std::env::var_os);
        search.extend(named.map(|prefix| Path::new(&prefix).join("bin")));
        search.extend(
            [site.workspace, site.start].iter().flat_map(|top| VIRTUAL_ENVIRONMENTS.map(|own| top.join(own))),
        );
        let mut folders = Vec::from_iter(search.iter().map(|folder| site.start.join(folder)));
        folders.sort();
        folders.dedup();
        for folder in folders {
            // An earlier command may have put anything in the workspace, such as a link to what it wants to read.
            let is_ours = |path: &Path| path.starts_with(site.workspace);
            let is_trusted = !is_ours(&folder) && folder.canonicalize().is_ok_and(|real| !is_ours(&real));
            if is_trusted {
                self.add_programs(site, &folder);
            }
            for program in linked_programs(&folder) {
                let is_python = |path: &Path| {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    is_named(path.parent(), "bin") && (name.starts_with("python") || name.starts_with("pypy"))
                };
                if is_trusted
                    || is_python(&program) && program.canonicalize().is_ok_and(|real| is_python(&real))
                {
                    self.add_program(site, &program);
                }
            }
        }

        let mut parts_of = |&(variable, default, parts): &(&str, &str, &str)| {
            let Some(folder) = site.folder(variable, default).filter(|folder| folder.is_dir()) else {
                return Vec::new();
            };
            self.variables.push((variable.into(), folder.clone().into()));
            Vec::from_iter(parts.split(' ').map(|part| PathBuf::from_iter(&folder.join(part))))
        };
        self.installed.extend(HOMES.iter().flat_map(&mut parts_of));
        self.packages.extend(PACKAGES.iter().filter(|_| !has_network).flat_map(parts_of));
        self.installed.extend(self.packages.clone());
        self.installed.extend(site.home.iter().flat_map(|home| IN_HOME.map(|name| home.join(name))));
        // It says which registry the packages came from, and how to link.
        let settings = site.folder("CARGO_HOME", ".cargo").map(|folder| folder.join("config.toml"));
        let is_harmless = |text: String| !text.contains("token") && !text.contains('@');
        self.mounts
            .extend(settings.filter(|file| !has_network && fs::read_to_string(file).is_ok_and(is_harmless)));
    }

    fn add_program(&mut self, site: &Site<'_>, program: &Path) {
        let packages = program.ancestors().filter(|folder| is_named(Some(folder), "node_modules")).last();
        match (packages, program.parent()) {
            (Some(packages), _) => self.installed.push(packages.to_owned()),
            (_, Some(folder)) if is_named(Some(folder), "bin") => self.add_programs(site, folder),
            _ => self.mounts.push(program.to_owned()),
        }
    }

    /// Adds a folder of programs, and the installation that it is part of.
    fn add_programs(&mut self, site: &Site<'_>, folder: &Path) {
        if self.mounts.iter().any(|known| known == folder) {
            return;
        }
        self.mounts.push(folder.to_owned());
        let is_installed = ["bin", "sbin", "shims"].iter().any(|name| is_named(Some(folder), name));
        let Some(prefix) = folder.parent().filter(|prefix| is_installed && site.may_show(prefix)) else {
            return;
        };
        // Its `share` is where programs keep the user's data.
        if is_named(Some(prefix), ".local") {
            return self.installed.push(prefix.join("lib"));
        }
        let layouts = LAYOUTS.iter().filter(|(mark, _)| prefix.join(mark).exists());
        self.installed.extend(layouts.flat_map(|(_, parts)| parts.split(' ')).map(|part| prefix.join(part)));
    }
}

/// Each step outside the system's folders by which a link in the folder leads to a program.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        if is_plain(&target) {
            Some(target)
        } else {
            Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
        }
    };
    let links = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let mut steps = Vec::from_iter(
        links.flat_map(|link| std::iter::successors(Some(link.path()), next).skip(1).take(MOST_LINKS)),
    );
    // A virtual environment that was made with `--copies` has no link to its interpreter.
    let settings = Some(folder.with_file_name("pyvenv.cfg")).filter(|file| file.is_file());
    let settings = settings.and_then(|file| fs::read_to_string(file).ok());
    let base = settings.iter().flat_map(|text| text.lines()).find_map(|line| line.strip_prefix("home = "));
    steps.extend(base.map(|folder| Path::new(folder).join("python3")));
    let is_program =
        |path: &Path| path.metadata().is_ok_and(|own| own.is_file() && own.permissions().mode() & 0o111 != 0);
    steps.retain(|step| step.parent() != Some(folder) && !is_system(step) && is_program(step));
    steps
}

fn is_named(path: Option<&Path>, name: &str) -> bool {
    path.and_then(Path::file_name).is_some_and(|own| own == name)
}

//! Finds bubblewrap, and builds the command line that sets out what a command may see.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, process};

use rustix::fs::Access;

use super::cache::Bubblewrap;
use super::namespace::{self, Endpoint};
use super::scratch::{CACHE, CACHES, TEMPORARY};
use super::{limits, streams, terminal};
use crate::workspace::command::Command;
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::node::is_top;
use crate::workspace::shadow::Shadow;
use crate::workspace::tree::{Tree, name};
use crate::workspace::worktree::real_path;

const HOME: &str = "/run/tidegate/home";
const ENVIRONMENT: [(&str, &str); 4] = [
    ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
    ("HOME", HOME),
    ("LANG", "C.UTF-8"),
    ("TMPDIR", "/tmp"),
];
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store";
/// Of `/etc`, only what programs need in order to run. The rest may hold keys and passwords.
const SETTINGS: &str = "alternatives fonts group hosts inputrc ld.so.cache localtime maven/logging maven/m2.conf \
                        mime.types nanorc nsswitch.conf os-release passwd protocols services ssl/openssl.cnf terminfo vim";
const TLS_ROOTS: &str = "ca-certificates crypto-policies pki/ca-trust/extracted pki/tls/cert.pem pki/tls/certs \
                         ssl/cert.pem ssl/certs";
const LOCAL_SETTINGS: &str = "/usr/local/etc";

/// Runs first in the sandbox. It says on descriptor 3 that the sandbox stands, and waits there to be
/// let go. So a failure of bubblewrap is never taken for the command's, and if we die first the
/// command never runs; bubblewrap's own `--block-fd` would let it go.
const WAIT: &str = "echo >&3 && read -r _ <&3 || exit; exec 3>&-";
/// Comes before that if the command has the network. The program is on descriptor 5.
const LISTEN: &str =
    "set -f; /proc/self/fd/5 $TIDEGATE_LISTEN <&3 >&3 || exit; exec 5<&-; unset TIDEGATE_LISTEN\n";
const START: &str = r#"shift
command -v -- "$1" >/dev/null || test -e "$1" || {
  printf 'tidegate: %s: there is no such program in the sandbox, where PATH is %s\n' "$1" "$PATH" >&2
  exit 127
}
exec "$@""#;
const ENTER: &str = r#"cd -- "$1" 2>/dev/null || {
  printf 'tidegate: %s: the command cannot start in this folder\n' "$1" >&2
  exit 126
}
unset OLDPWD"#;

/// All that starting one sandbox takes.
pub(super) struct Invocation {
    pub command: process::Command,
    /// The contents of its descriptors from 5 on.
    pub files: Vec<Vec<u8>>,
    /// Empty unless it has the network.
    pub endpoints: Vec<Endpoint>,
    /// The real paths of the mounts and their folders, if they were searched for files to hide.
    pub mounted: Vec<PathBuf>,
}

impl Bubblewrap {
    pub(super) fn find(search: Option<OsString>, root: &Path) -> Result<Self> {
        let search = search.or_else(|| std::env::var_os("PATH")).unwrap_or_else(|| ENVIRONMENT[0].1.into());
        // A task could have put anything in the workspace, or in the current folder.
        let folders = std::env::split_paths(&search).filter(|folder| folder.is_absolute());
        let is_outside = |path: &Path| path.canonicalize().is_ok_and(|real| !real.starts_with(root));
        let program = folders
            .filter(|folder| is_outside(folder))
            .map(|folder| folder.join("bwrap"))
            .find(|path| {
                is_outside(path) && path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
            })
            .ok_or_else(|| Error::NoSandbox("there is no `bwrap` in PATH".to_owned()))?;
        let help = process::Command::new(&program).arg("--help").stdin(process::Stdio::null()).output();
        let help = help.map_err(|error| Error::NoSandbox(format!("{program:?} does not start ({error})")))?;
        let has = |option| String::from_utf8_lossy(&help.stdout).contains(option);
        Ok(Self {
            has_overlay: has("--overlay-src"),
            can_disable_namespaces: has("--disable-userns"),
            program,
        })
    }

    /// `workspace` has the options that mount the shadow.
    pub(super) fn invocation(
        &self,
        shadow: &Shadow,
        command: &Command<'_>,
        workspace: Vec<OsString>,
    ) -> Result<Invocation> {
        let mut view = View { options: process::Command::new(&self.program), shadow, mounted: Vec::new() };
        let options = &mut view.options;
        options.args([
            "--unshare-all",
            "--unshare-user",
            "--cap-drop",
            "ALL",
            "--new-session",
            "--die-with-parent",
        ]);
        options.args(["--info-fd", "4", "--hostname", "localhost"]);
        options.args(self.can_disable_namespaces.then_some("--disable-userns"));
        options.args(["--proc", "/proc", "--dev", "/dev"]);
        let mut read_only = view.make_scratch(command);
        command.empty_folders.iter().for_each(|folder| _ = view.options.arg("--dir").arg(folder));
        let is_covered =
            |place: &PathBuf| command.mounts.iter().chain([&shadow.root]).any(|own| place.starts_with(own));
        read_only.extend(view.show_system(command.network.is_some()).filter(|place| !is_covered(place)));
        view.show_installed(&command.installed);
        if command.network.is_some() && workspace.iter().any(|option| option == "--overlay") {
            // An overlay would show what `show` has covered.
            let holds_private = |folder: &Path| shadow.protected.iter().any(|path| path.starts_with(folder));
            for folder in command.packages.iter().filter(|folder| folder.is_dir()) {
                if folder.canonicalize().is_ok_and(|real| view.may_show(&real) && !holds_private(&real)) {
                    view.options.args(words(&[&"--overlay-src", folder, &"--tmp-overlay", folder]));
                }
            }
        }
        let hide = command.hide_in_mounts.or(command.hide);
        command.mounts.iter().try_for_each(|mount| view.show_mount(mount, hide))?;
        for mount in command.supervisor.iter().flat_map(|supervisor| supervisor.mounts()) {
            let option = if mount.is_writable { "--bind" } else { "--ro-bind" };
            view.options.args(words(&[&option, &mount.source, &mount.place]));
        }
        view.options.args(workspace);
        for path in &shadow.protected_here {
            if let Ok(Some(kind)) = shadow.kind(path).map(|kind| kind.filter(|kind| !kind.is_symlink())) {
                view.cover(&real_path(&shadow.root, path), kind.is_dir());
            }
        }
        let View { mut options, mounted, .. } = view;
        let (mut files, mut endpoints, mut script) = (Vec::new(), Vec::new(), format!("{WAIT}\n"));
        options.env_clear().envs(ENVIRONMENT);
        if let Some(network) = &command.network {
            let unsupported =
                || Error::BadCommand("the network cannot be confined on this kind of processor".to_owned());
            let (filter, hosts) =
                (namespace::filter().ok_or_else(unsupported)?, namespace::hosts(&network.routes));
            files = vec![namespace::HELPER.to_vec(), filter, hosts.into_bytes()];
            options.args(["--seccomp", "6", "--ro-bind-data", "7", "/etc/hosts"]);
            endpoints = namespace::endpoints(&network.routes);
            let addresses = Vec::from_iter(endpoints.iter().map(|endpoint| endpoint.address.to_string()));
            options.envs(namespace::environment()).env("TIDEGATE_LISTEN", addresses.join(" "));
            script.insert_str(0, LISTEN);
        }
        for (name, content) in &command.home_files {
            options.args(["--file", &(5 + files.len()).to_string(), &format!("{HOME}/{name}")]);
            files.push(content.clone());
        }
        for place in read_only.iter().map(|place| &**place).chain(["/proc", "/dev", "/"].map(Path::new)) {
            options.arg("--remount-ro").arg(place);
        }
        options.args(["--chdir", "/"]);

        options.args(["--", "/bin/sh", "-c"]);
        if let Some((outer, inner)) = command.attached.and_then(|_| terminal::scripts()) {
            options.args([&(script + &outer), "tidegate"]);
            script = inner;
        }
        // Through one pipe they keep their order.
        if command.attached.is_some() && streams::are_merged() {
            script += "exec 2>&1\n";
        }
        script += &format!("{}{ENTER}\n", limits::backstop(command));
        // Under other names until the command starts, so that they cannot steer bubblewrap or the
        // shell. Nor are they on a command line, which every user can read.
        for (index, (name, value)) in command.environment.iter().enumerate() {
            options.env(
                format!("TIDEGATE_SET_{index}"),
                [name, OsStr::new("="), value].into_iter().collect::<OsString>(),
            );
            script += &format!("export \"$TIDEGATE_SET_{index}\"; unset TIDEGATE_SET_{index}\n");
        }
        options.args([&(script + START), "tidegate"]);
        options.arg(shadow.root.join(&command.folder)).args(&command.words);
        Ok(Invocation { command: options, files, endpoints, mounted })
    }
}

/// From the options that mount the shadow for a command, those that show it a second time while that command runs.
pub(super) fn read_only(mount: &[OsString]) -> Vec<OsString> {
    match mount {
        [lower @ .., option, upper, _, place] if option == "--overlay" => {
            [lower, &words(&[&"--overlay-src", upper, &"--ro-overlay", place])].concat()
        }
        _ => [&words(&[&"--ro-bind"]), mount.get(1..).unwrap_or_default()].concat(),
    }
}

/// Refuses what cannot be run as it was asked.
pub(super) fn check(shadow: &Shadow, command: &Command<'_>) -> Result<()> {
    let is_name = |name: &OsStr| {
        name.as_bytes().first().is_some_and(|first| !first.is_ascii_digit())
            && name.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
    };
    let values = command.environment.iter().map(|(_, value)| &**value);
    let mut texts =
        command.words.iter().map(|word| &**word).chain(values).chain([command.folder.as_os_str()]);
    let mut steps = command.folder.components().filter(|part| *part != std::path::Component::CurDir);
    let why = if command.words.first().is_none_or(|program| program.is_empty()) {
        "it names no program".to_owned()
    } else if texts.any(|text| text.as_bytes().contains(&0)) {
        "it holds a NUL character".to_owned()
    } else if let Some((name, _)) = command.environment.iter().find(|(name, _)| !is_name(name)) {
        format!("{name:?} is not a name for an environment variable")
    } else if steps.any(|part| name(part).is_err()) {
        "its folder is not in the workspace".to_owned()
    } else if shadow.root.parent().is_none() {
        "the workspace is the whole file system".to_owned()
    } else if shadow.protected_here.iter().any(|path| is_top(path)) {
        "the workspace is part of Tidegate's policy or state".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::BadCommand(why))
}

struct View<'a> {
    options: process::Command,
    shadow: &'a Shadow,
    mounted: Vec<PathBuf>,
}

impl View<'_> {
    /// Gives the places to make read-only once all is mounted. They are the folders above a workspace or a mount that
    /// lies in a temporary folder, where a write would seem to succeed and then vanish.
    fn make_scratch(&mut self, command: &Command<'_>) -> BTreeSet<PathBuf> {
        for folder in TEMPORARY.into_iter().chain([CACHE]) {
            self.options.args(["--tmpfs", folder]);
        }
        for name in CACHES.split(' ') {
            let (cache, link) = (Path::new(CACHE).join(name), Path::new(HOME).join(name));
            self.options.args(words(&[&"--dir", &cache, &"--symlink", &cache, &link]));
        }
        let repository = self.shadow.tree.repository().map(Path::to_owned);
        let shown =
            || command.mounts.iter().chain(&command.installed).chain([&self.shadow.root]).chain(&repository);
        let is_in_temporary =
            |top: &&Path| TEMPORARY.iter().any(|folder| top.parent() == Some(Path::new(folder)));
        let tops = shown().filter_map(|path| path.ancestors().find(is_in_temporary));
        let tops = BTreeSet::from_iter(
            tops.filter(|top| !shown().any(|path| top.starts_with(path))).map(Path::to_owned),
        );
        tops.iter().for_each(|top| _ = self.options.arg("--tmpfs").arg(top));
        tops
    }

    /// Gives a place to make read-only once all is mounted.
    fn show_system(&mut self, network: bool) -> Option<PathBuf> {
        for folder in SYSTEM.split(' ').map(Path::new) {
            match fs::read_link(folder) {
                Ok(target) => _ = self.options.args(words(&[&"--symlink", &target, &folder])),
                Err(_) => self.show_if_present(folder),
            }
        }
        let has_local_settings = fs::symlink_metadata(LOCAL_SETTINGS).is_ok_and(|found| found.is_dir());
        if has_local_settings {
            self.options.args(["--tmpfs", LOCAL_SETTINGS]);
        }
        // With the network, it has a list of hosts of its own.
        let settings = SETTINGS.split(' ').filter(|name| !network || *name != "hosts");
        let roots = TLS_ROOTS.split(' ').filter(|_| network);
        settings.chain(roots).for_each(|name| self.show_if_present(&Path::new("/etc").join(name)));
        // A distribution's Java keeps part of itself here, in a folder for each version.
        let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
        let java = entries.filter(|entry| entry.file_name().as_bytes().starts_with(b"java"));
        java.for_each(|entry| self.show_if_present(&entry.path()));
        has_local_settings.then(|| LOCAL_SETTINGS.into())
    }

    /// What is in the user's home folder is linked from the command's too, where its tools may look for it.
    fn show_installed(&mut self, places: &[PathBuf]) {
        let mut places = Vec::from_iter(places);
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        for place in places {
            self.show_if_present(place);
            let is_apart = |inner: &&Path| {
                CACHES
                    .split(' ')
                    .all(|cache| !inner.starts_with(cache) && !Path::new(cache).starts_with(inner))
            };
            if let Some(inner) =
                std::env::home_dir().and_then(|home| place.strip_prefix(home).ok().filter(is_apart))
            {
                self.options.args(words(&[&"--symlink", place, &Path::new(HOME).join(inner)]));
            }
        }
    }

    fn show_if_present(&mut self, path: &Path) {
        if let Some(real) = path.canonicalize().ok().filter(|real| self.may_show(real)) {
            self.show(&real, path);
        }
    }

    fn may_show(&self, real: &Path) -> bool {
        !self.shadow.protected.iter().chain([&self.shadow.root]).any(|private| real.starts_with(private))
    }

    /// Shows `real` at `place`, without the protected paths or the real workspace that it may hold.
    fn show(&mut self, real: &Path, place: &Path) {
        self.options.args(words(&[&"--ro-bind", &real, &place]));
        let shadow = self.shadow;
        let outside = shadow.protected.iter().filter(|path| !path.starts_with(&shadow.root));
        for private in outside.chain((real != place).then_some(&shadow.root)) {
            if let (Ok(inner), Ok(found)) = (private.strip_prefix(real), fs::symlink_metadata(private))
                && !found.is_symlink()
            {
                self.cover(&place.join(inner), found.is_dir());
            }
        }
    }

    fn show_mount(&mut self, mount: &Path, hide: Option<&dyn Fn(&Path) -> bool>) -> Result<()> {
        let refuse = |why| Err(Error::BadCommand(format!("the mount {mount:?} {why}")));
        if !mount.is_absolute() || mount.components().skip(1).any(|part| name(part).is_err()) {
            return refuse("must be an absolute path without `..`");
        }
        let real = mount.canonicalize().doing("mount", mount)?;
        let kind = fs::metadata(&real).doing("mount", mount)?.file_type();
        if !self.may_show(&real) || !self.may_show(mount) {
            return refuse("is in the workspace, or in Tidegate's policy or state");
        } else if real.parent().is_none() || ["/proc", "/dev"].iter().any(|special| real.starts_with(special))
        {
            return refuse("would show the host's processes or devices");
        } else if !(kind.is_dir() || kind.is_file()) {
            return refuse("is not a file or a folder");
        }
        let is_linked = real != mount;
        let is_hidden = |inner: &Path| {
            // Joining nothing would add a slash.
            let under = |top: &Path| if is_top(inner) { top.to_owned() } else { top.join(inner) };
            hide.is_some_and(|hide| hide(&under(&real)) || is_linked && hide(&under(mount)))
        };
        if kind.is_file() && is_hidden(Path::new("")) {
            return Ok(());
        }
        self.show(&real, mount);
        self.mounted.extend(hide.map(|_| real.clone()));
        if kind.is_dir() && hide.is_some() {
            let tree = Tree::of_folder(&real).doing("mount", mount)?;
            let private = self.shadow.protected.iter().chain([&self.shadow.root]);
            let private = Vec::from_iter(private.filter_map(|path| path.strip_prefix(&real).ok()));
            let survey = crate::workspace::tree::Survey::of(Path::new(""), |folder| {
                let mut entries = tree.list(folder, |kind| !kind.is_symlink())?;
                entries.retain(|entry| !private.contains(&&*entry.path));
                Ok(entries)
            });
            for entry in &survey.entries {
                if entry.kind.is_dir() {
                    self.mounted.push(real.join(&entry.path));
                // A socket or a pipe would be a way out.
                } else if !entry.kind.is_file() || is_hidden(&entry.path) {
                    self.cover(&mount.join(&entry.path), false);
                }
            }
            survey.unlisted.iter().for_each(|(folder, _)| self.cover(&mount.join(folder), true));
        }
        Ok(())
    }

    /// A folder becomes empty and read-only. A file becomes a device that cannot be opened, which
    /// `grep -r` passes over and `git add` refuses, where an empty file would be taken for real.
    fn cover(&mut self, place: &Path, is_folder: bool) {
        self.options.args(match is_folder {
            true => words(&[&"--tmpfs", &place, &"--remount-ro", &place]),
            false => words(&[&"--ro-bind", &"/dev/null", &place]),
        });
    }
}

pub(super) fn words(words: &[&dyn AsRef<OsStr>]) -> Vec<OsString> {
    words.iter().map(|word| word.as_ref().to_owned()).collect()
}

//! Asks git about a repository, without changing what it holds and without running anything that its settings name.
//!
//! Whoever can write `.git/config` can name programs there: a file-system monitor, filters, hooks, and transports for
//! fetching missing objects. Each is turned off. Submodules have settings of their own, so they are never entered.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

/// Settings can include a pipe, on which git would wait for ever.
const TIMEOUT: Duration = Duration::from_secs(8);
const SETTINGS: [&str; 3] = ["core.fsmonitor=", "core.hooksPath=/dev/null", "core.quotePath=false"];
/// What git may inherit. Its own variables, such as `GIT_DIR`, would point it elsewhere.
const INHERITED: [&str; 2] = ["HOME", "XDG_CONFIG_HOME"];
/// Files whose only use is to keep a folder in a repository.
const PLACEHOLDERS: [&str; 3] = [".gitignore", ".gitkeep", ".keep"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Ignored,
    Untracked,
    Committed,
    /// Tracked, and not as it is in the last commit.
    Edited,
}

impl State {
    /// Whether someone may want its content, and git has no copy.
    pub(super) fn is_unsaved(self) -> bool {
        matches!(self, Self::Untracked | Self::Edited)
    }
}

/// A line of `git status`.
pub(super) struct Change {
    /// The letters for the index and for the working tree.
    pub code: [u8; 2],
    pub path: PathBuf,
}

/// Each method gives `None` if git is absent, refuses the repository, fails or takes too long.
pub(super) struct Repository {
    pub root: PathBuf,
    /// The names of the settings that define filters.
    filters: OnceCell<Option<Vec<OsString>>>,
    /// A folder that is wholly untracked or ignored is one entry.
    files: OnceCell<Option<BTreeMap<PathBuf, State>>>,
}

impl Repository {
    pub(super) fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), filters: OnceCell::new(), files: OnceCell::new() }
    }

    /// The path of one of git's own files. A linked worktree has its own heads and index, and shares the rest.
    pub(super) fn own_file(&self, name: &str) -> PathBuf {
        let folder = self.root.join(".git");
        let link = folder.is_file().then(|| std::fs::read_to_string(&folder).ok()).flatten();
        let linked = link
            .and_then(|link| self.root.join(link.strip_prefix("gitdir: ")?.trim_end()).canonicalize().ok());
        let folder = linked.unwrap_or(folder);
        let is_shared = name != "index" && (name.starts_with("refs/") || !name.contains(char::is_uppercase));
        let common =
            folder.parent().filter(|above| is_shared && above.ends_with("worktrees")).and_then(Path::parent);
        common.unwrap_or(&folder).join(name)
    }

    /// A folder with tracked files in it counts as committed.
    pub(super) fn state(&self, path: &Path) -> Option<State> {
        let files = self.files()?;
        path.ancestors().find_map(|path| files.get(path).copied()).or_else(|| {
            let inside =
                self.under(path).filter(|(file, _)| !PLACEHOLDERS.iter().any(|name| file.ends_with(name)));
            inside.map(|(_, state)| state.min(State::Committed)).max()
        })
    }

    pub(super) fn under<'r>(&'r self, folder: &'r Path) -> impl Iterator<Item = (&'r Path, State)> {
        let range = (Bound::Excluded(folder), Bound::Unbounded);
        let after = self.files().into_iter().flat_map(move |files| files.range::<Path, _>(range));
        after.map(|(path, state)| (&**path, *state)).take_while(move |(path, _)| path.starts_with(folder))
    }

    pub(super) fn is_readable(&self) -> bool {
        self.files().is_some()
    }

    /// The full path of a file that git names.
    fn path(&self, name: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(name))
    }

    fn files(&self) -> Option<&BTreeMap<PathBuf, State>> {
        let list = || {
            let tracked = self.run(&self.root, &["ls-files", "-z"])?;
            let mut files =
                BTreeMap::from_iter(records(&tracked).map(|name| (self.path(name), State::Committed)));
            let changes = self.status(&self.root, &["--untracked-files=normal", "--ignored=matching"])?;
            files.extend(changes.into_iter().map(|Change { code, path }| match &code {
                b"??" => (path, State::Untracked),
                b"!!" => (path, State::Ignored),
                _ => (path, State::Edited),
            }));
            Some(files)
        };
        self.files.get_or_init(list).as_ref()
    }

    /// Pathspecs among the arguments start from `folder`.
    pub(super) fn status(&self, folder: &Path, arguments: &[&str]) -> Option<Vec<Change>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"];
        let lines = self.run(folder, &[&status, arguments].concat())?;
        let change =
            |line: &[u8]| Some(Change { code: *line.first_chunk()?, path: self.path(line.get(3..)?) });
        records(&lines).map(change).collect()
    }

    /// The object of each ref, by the ref's full name.
    pub(super) fn refs(&self) -> Option<BTreeMap<String, String>> {
        let lines = self.text(&["for-each-ref", "--format=%(refname) %(objectname)"], "")?;
        let refs = lines.lines().filter_map(|line| line.split_once(' '));
        Some(refs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect())
    }

    /// The page of the remote `origin` on its forge, such as `https://github.com/acme/shop`.
    pub(super) fn origin_page(&self) -> Option<String> {
        let remote = self.text(&["config", "--local", "--get", "remote.origin.url"], "")?;
        let url = match remote.contains("://") {
            true => url::Url::parse(&remote),
            false => url::Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))),
        };
        let url = url.ok()?;
        Some(format!(
            "https://{}{}",
            url.host_str()?,
            url.path().trim_end_matches('/').trim_end_matches(".git")
        ))
    }

    pub(super) fn current_branch(&self) -> Option<String> {
        self.text(&["symbolic-ref", "--quiet", "HEAD"], "")
    }

    /// The id of an object that the repository has, given any name for it.
    pub(super) fn resolve(&self, name: &str) -> Option<String> {
        let id = self.text(&["cat-file", "--batch-check=%(objectname)"], &format!("{name}\n"))?;
        (!id.is_empty() && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
    }

    /// The id that a file with this content has.
    pub(super) fn blob(&self, content: impl Read + Send) -> Option<String> {
        let id = self.pipe(&self.root, &["hash-object", "--no-filters", "--stdin"], content)?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    }

    /// The names and values in a file of git's settings, in order. The files that it includes are not read.
    pub(super) fn settings(&self, file: &[u8]) -> Option<Vec<(String, String)>> {
        let list = ["config", "--file", "-", "--no-includes", "--list", "-z"];
        let listed = String::from_utf8(output(self.command(Path::new("/")).args(list), file)?).ok()?;
        let settings = listed
            .split_terminator('\0')
            .map(|setting| setting.split_once('\n').unwrap_or((setting, "true")));
        Some(settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// The ids of what the commits of all refs have had at these paths.
    pub(super) fn versions<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Option<BTreeSet<String>> {
        let paths = Vec::from_iter(paths.filter_map(Path::to_str));
        let list = [
            "--literal-pathspecs",
            "rev-list",
            "--all",
            "--full-history",
            "--objects",
            "--no-object-names",
            "--",
        ];
        Some(self.text(&[&list[..], &paths].concat(), "")?.lines().map(str::to_owned).collect())
    }

    /// Has git renew the index's cache of each file's `stat`. Of all that is here, only this writes.
    pub(super) fn refresh_index(&self) -> Option<()> {
        // Unlike `update-index`, this locks the index only once it has read the files.
        let status = [
            "-c",
            "core.fsync=index",
            "status",
            "--porcelain",
            "-uno",
            "--no-renames",
            "--ignore-submodules=all",
        ];
        output(self.without_filters(&self.root)?.env("GIT_OPTIONAL_LOCKS", "1").args(status), io::empty())
            .map(drop)
    }

    /// Whether `tip` has a commit that none of `others` has. All are ids.
    pub(super) fn has_own_commits(&self, tip: &str, others: &[&String]) -> Option<bool> {
        let input = format!("{tip}\n{}", String::from_iter(others.iter().map(|id| format!("^{id}\n"))));
        Some(!self.text(&["rev-list", "--max-count=1", "--ignore-missing", "--stdin"], &input)?.is_empty())
    }

    /// The names of the stashes that are dropped, given the number and id of each, and that hold work which the
    /// working tree lacks.
    pub(super) fn lost_stashes(&self, is_dropped: impl Fn(usize, &str) -> bool) -> Option<Vec<String>> {
        if !self.refs()?.contains_key("refs/stash") {
            return Some(Vec::new());
        }
        let ids = self.text(&["rev-list", "--walk-reflogs", "refs/stash", "--"], "")?;
        let lost = ids.lines().enumerate().filter(|(at, id)| is_dropped(*at, id) && !self.is_applied(id));
        Some(lost.map(|(at, _)| format!("stash@{{{at}}}")).collect())
    }

    /// Whether every file that the stash changes is in the working tree as the stash has it.
    fn is_applied(&self, stash: &str) -> bool {
        let diff = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=all"];
        let changes = self.run(&self.root, &[&diff[..], &[&format!("{stash}^"), stash, "--"]].concat());
        let is_present = |change: &[&[u8]]| {
            let (id, path) = (change.first()?.split(|byte| *byte == b' ').nth(3)?, self.path(change.get(1)?));
            match path.is_file() {
                true => Some(self.blob(std::fs::File::open(path).ok()?)?.as_bytes() == id),
                false => Some(id.iter().all(|digit| *digit == b'0')),
            }
        };
        // A third parent holds untracked files.
        self.resolve(&format!("{stash}^3")).is_none()
            && changes.is_some_and(|changes| {
                Vec::from_iter(records(&changes)).chunks(2).all(|change| is_present(change) == Some(true))
            })
    }

    /// What `git clean` would remove, from `folder`. A folder's name ends in `/`.
    pub(super) fn cleaned(&self, folder: &Path, arguments: &[&str]) -> Option<Vec<String>> {
        let lines = self.run(folder, &[&["clean", "--dry-run"], arguments].concat())?;
        let lines = String::from_utf8_lossy(&lines);
        Some(lines.lines().filter_map(|line| line.strip_prefix("Would remove ")).map(str::to_owned).collect())
    }

    fn text(&self, arguments: &[&str], input: &str) -> Option<String> {
        let output = self.pipe(&self.root, arguments, input.as_bytes())?;
        Some(String::from_utf8_lossy(&output).trim_end().to_owned())
    }

    fn run(&self, folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
        self.pipe(folder, arguments, io::empty())
    }

    fn pipe(&self, folder: &Path, arguments: &[&str], input: impl Read + Send) -> Option<Vec<u8>> {
        output(self.without_filters(folder)?.args(arguments), input)
    }

    fn without_filters(&self, folder: &Path) -> Option<Command> {
        let list = || {
            let names =
                output(self.command(folder).args(["config", "--list", "--name-only", "-z"]), io::empty())?;
            let filters = records(&names).filter(|name| name.starts_with(b"filter."));
            Some(filters.map(|name| OsStr::from_bytes(name).to_owned()).collect())
        };
        // From another folder, git may find a bare repository that lies in the working tree, with settings of its own.
        let filters = if folder == self.root { self.filters.get_or_init(list).clone() } else { list() };
        let mut command = self.command(folder);
        for name in filters? {
            // Unlike `-c`, this takes a name with `=` in it. A git that is too old for it fails.
            let mut setting = OsString::from("--config-env=");
            setting.extend([name.as_os_str(), OsStr::new("=TIDEGATE_NOTHING")]);
            command.arg(setting).env("TIDEGATE_NOTHING", "");
        }
        Some(command)
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new("git");
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs([
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOW_PROTOCOL", ""),
        ]);
        // A task could have put a `git` of its own in the working tree, as in a virtual environment.
        let is_outside = |folder: &PathBuf| !folder.starts_with(&self.root) || self.root.parent().is_none();
        let search = env::var_os("PATH")
            .and_then(|all| env::join_paths(env::split_paths(&all).filter(is_outside)).ok());
        command.envs(search.map(|search| ("PATH", search)));
        // From `/`, so that a relative folder in `PATH` cannot find a `git` of the repository's.
        command.current_dir("/").arg("-C").arg(folder).arg("--work-tree").arg(&self.root);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }
}

/// A ref's name as people write it.
pub(super) fn short_name(name: &str) -> &str {
    name.trim_start_matches("refs/").trim_start_matches("heads/")
}

fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

fn output(command: &mut Command, mut input: impl Read + Send) -> Option<Vec<u8>> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut stdin, mut stdout) = (child.stdin.take()?, child.stdout.take()?);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut input, &mut stdin));
        scope.spawn(move || {
            let mut bytes = Vec::new();
            sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
        });
        let printed = receiver.recv_timeout(TIMEOUT);
        if printed.is_err() {
            _ = child.kill();
        }
        child.wait().ok()?.success().then_some(printed.ok()?.ok()?)
    })
}

//! The abstract shell in which a command is interpreted, and the record of what the command does there.

use super::glob::FileGlob;
use super::hazards::{Discard, Removal};
use super::scope::Scope;
use super::word::{self, ARBITRARY, FETCHED, Word, is_among};
use super::{Footprint, UNNAMED};
use crate::tools::value::{Gap, Type, Value, Values};

/// The file that stands for the environment, so that a policy can call it secret.
pub(super) const ENVIRONMENT: &str = "/proc/self/environ";

/// The folder whose files stand for the credentials that programs keep, likewise.
pub(super) const CREDENTIALS: &str = "/run/secrets";
pub(super) const GH_LOGIN: &str = "~/.config/gh/hosts.yml";

const MOST_DEPTH: usize = 100;
const MOST_STEPS: usize = 50_000;
const STREAMS: &str = "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/0 /dev/fd/1 /dev/fd/2";

/// Variables that change how the shell itself reads a word.
const SHELL_SETTINGS: &str = "IFS HOME CDPATH GLOBIGNORE BASHOPTS SHELLOPTS PS4 PROMPT_COMMAND";
/// Parts of the names of variables that choose where a program connects, or what it runs to do so.
const ROUTES: &str = "PROXY REGISTRY INDEX_URL GIT_SSH GIT_CONFIG GIT_DIR GIT_EXEC GIT_EXTERNAL ASKPASS GH_HOST \
    GH_REPO GH_CONFIG CURL_HOME WGETRC RSYNC_ DOCKER_HOST HOSTALIASES BASH_ENV LD_PRELOAD DYLD_INSERT \
    FIND_LINKS _MIRROR UV_INDEX DEFAULT_INDEX PIP_CONFIG UV_CONFIG USERCONFIG GLOBALCONFIG GOSUMDB DIST_SERVER \
    CONDA_CHANNEL GEM_SOURCE PGHOST PGSERVICE MYSQL_HOST KUBECONFIG KUBERNETES_MASTER";
/// Variables by which the managers of git hooks are told to skip them.
const SKIPS_HOOKS: &str =
    "HUSKY HUSKY_SKIP_HOOKS LEFTHOOK LEFTHOOK_EXCLUDE SKIP OVERCOMMIT_DISABLE SKIP_SIMPLE_GIT_HOOKS";

pub(super) struct Shell {
    pub seen: Footprint,
    pub scope: Scope,
    /// The scope if the last statement succeeded, where that says more.
    pub on_success: Option<Scope>,
    /// A function or an alias could set any variable at any time.
    pub follows_variables: bool,
    /// The folders in which an earlier command has stashed the changes to tracked files.
    pub stashed_in: Vec<Word>,
    depth: usize,
    steps: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    /// Written with what the network sent.
    Download,
    Delete,
    Execute,
}

impl Shell {
    pub(super) fn new(folder: Word) -> Self {
        let (seen, scope) = (Footprint::default(), Scope::new(folder));
        Self {
            seen,
            scope,
            on_success: None,
            follows_variables: true,
            stashed_in: Vec::new(),
            depth: 0,
            steps: 0,
        }
    }

    pub(super) fn give_up(&mut self) {
        self.seen.give_up(Gap::Unreadable);
    }

    /// Something that may change what any later word means.
    pub(super) fn lose_track(&mut self) {
        self.seen.add_opaque(UNNAMED);
        self.scope.forget_variables();
        self.follows_variables = false;
    }

    /// Counts work on so many bytes, and returns whether there is budget for it.
    pub(super) fn spend(&mut self, bytes: usize) -> bool {
        self.steps += 1 + bytes / 256;
        let is_affordable = self.steps <= MOST_STEPS && self.depth <= MOST_DEPTH;
        if !is_affordable {
            self.give_up();
        }
        is_affordable
    }

    pub(super) fn deeper(&mut self, change: isize) {
        self.depth = self.depth.saturating_add_signed(change);
    }

    /// Records the access, and returns whether the file holds something that was downloaded.
    pub(super) fn touch(&mut self, access: Access, path: &str) -> bool {
        let mut is_download = path.contains(FETCHED);
        if path.is_empty() || path == "-" {
            return false;
        }
        for path in self.scope.resolve(path) {
            let mut files = Values::default();
            if !self.spend(path.len()) {
                break;
            } else if word::is_literal(&path) {
                let file = Value::parse(Type::Path, &path);
                if is_among(file.as_str(), STREAMS) {
                    continue;
                }
                // Bash opens a socket for these.
                if ["/dev/tcp/", "/dev/udp/"].iter().any(|socket| file.as_str().starts_with(socket)) {
                    self.contact_anything();
                    is_download = true;
                }
                if access == Access::Write && path.split('/').any(|name| name == "..") {
                    self.seen.hazards.climbing_writes.push(path);
                }
                files.items.push(file);
            } else {
                files = files_at(&path);
            }
            is_download |= self.seen.downloads.could_share(&files) && !self.has_given_up();
            let list = match access {
                Access::Read => &mut self.seen.reads,
                Access::Write => &mut self.seen.writes,
                Access::Download => &mut self.seen.downloads,
                Access::Delete => &mut self.seen.deletes,
                Access::Execute => &mut self.seen.executes,
            };
            list.extend(files);
        }
        self.seen.runs_download |= access == Access::Execute && is_download;
        is_download
    }

    /// Records how the files at `path` lose their content.
    pub(super) fn remove(&mut self, path: &str, how: &Removal) {
        if !path.is_empty() && path != "-" && self.spend(path.len()) {
            let removals = self.scope.resolve(path).into_iter().map(|path| (files_at(&path), how.clone()));
            self.seen.hazards.removals.extend(removals);
        }
    }

    /// Records that `content` takes the place of what a file holds. That is an edit if the command has read the file.
    pub(super) fn replace(&mut self, path: &str, content: &str) {
        let is_read = |path: &Word| self.seen.reads.could_share(&files_at(path));
        if content.trim().is_empty() {
            self.remove(path, &Removal::Empty);
        } else if !self.scope.resolve(path).iter().any(is_read) {
            self.remove(path, &Removal::Overwrite);
        }
    }

    pub(super) fn discard(&mut self, discard: Discard) {
        for folder in self.scope.resolve(".") {
            let folder =
                word::is_literal(&folder).then(|| Value::parse(Type::Path, &folder).as_str().to_owned());
            self.seen.hazards.discards.push((folder, discard.clone()));
        }
    }

    /// Whether the command has set a variable that turns git hooks off.
    pub(super) fn skips_hooks(&self) -> bool {
        self.seen
            .opaque
            .iter()
            .any(|name| name.strip_suffix('=').is_some_and(|name| is_among(name, SKIPS_HOOKS)))
    }

    fn has_given_up(&self) -> bool {
        self.seen.programs.gap.is_some()
    }

    pub(super) fn write(&mut self, path: &str, is_download: bool) {
        self.touch(Access::Write, path);
        if is_download {
            self.touch(Access::Download, path);
        }
    }

    /// Code that cannot be seen is run. It may be the content of any file that was read.
    pub(super) fn run_unseen(&mut self, code: &str) {
        self.seen.runs_download |= code.contains(FETCHED);
        self.seen.executes.items =
            self.seen.executes.items.iter().chain(&self.seen.reads.items).cloned().collect();
        self.seen.executes.dedup();
        self.give_up();
    }

    pub(super) fn contact_anything(&mut self) {
        self.seen.contacts.gap = Some(Gap::OpaqueCommand);
    }

    pub(super) fn variable(&mut self, name: &str) -> Word {
        match self.scope.get(name) {
            Some(value) if self.follows_variables => value.to_owned(),
            Some(value) => word::made_from(value),
            None if name == "HOME" => "~".to_owned(),
            None if name == "TMPDIR" => "/tmp/".to_owned(),
            // `$$` has no name.
            None if is_among(name, "RANDOM BASHPID PPID") || name.is_empty() => ARBITRARY.to_owned(),
            None => {
                let before = self.seen.reads.items.len();
                self.read_if_credential(name);
                self.note_loaded(before, |_| true);
                word::computed()
            }
        }
    }

    /// Notes that those of the files read after the first `before` which are `wanted` only go into variables.
    pub(super) fn note_loaded(&mut self, before: usize, wanted: impl Fn(&str) -> bool) {
        let files = self.seen.reads.items[before..].iter().filter(|file| wanted(file.as_str()));
        self.seen.hazards.loaded.items.extend(files.cloned());
    }

    /// A program reads the variable, and may print it.
    pub(super) fn read_variable(&mut self, name: &str) {
        self.seen.hazards.prints_variables = true;
        self.read_if_credential(name);
    }

    /// Counts as reading the environment, if the variable is named like a credential.
    fn read_if_credential(&mut self, name: &str) {
        let ending = name.rsplit_once('_').map_or("", |(_, last)| last);
        if has_part(name, "TOKEN SECRET KEY PASSW CREDENTIAL") || is_among(ending, "PASS PWD AUTH PAT DSN") {
            self.touch(Access::Read, ENVIRONMENT);
        }
    }

    pub(super) fn assign(&mut self, name: &str, value: &str) {
        // Arithmetic on `a[$(…)]` runs the command.
        let hides_command =
            value.split_once('[').is_some_and(|(_, index)| index.contains("$(") || index.contains('`'));
        if is_among(name, SHELL_SETTINGS) || hides_command || !word::is_literal(name) {
            self.give_up();
        }
        // These are in the environment already, or may be.
        if name == "PATH" || name == "path" || has_part(name, ROUTES) {
            self.export(name, value);
        }
        self.scope.set(name, value);
    }

    /// Programs may act on the variable in ways of their own, so it is opaque, as `NAME=`.
    pub(super) fn export(&mut self, name: &str, value: &str) {
        self.seen.add_opaque(&format!("{name}="));
        // A server on this machine, or a container's, has no domain.
        let is_elsewhere = |url: &Value| matches!(url, Value::Url(url) if url.host_str().is_some_and(|host| host.contains('.') && !is_among(host, "127.0.0.1 0.0.0.0")));
        let urls = word::urls_in(value).into_iter().filter(|url| word::is_literal(url));
        self.seen.contacts.items.extend(urls.map(|url| Value::parse(Type::Url, url)).filter(is_elsewhere));
        if !word::is_literal(name) || (has_part(name, ROUTES) && !name.eq_ignore_ascii_case("no_proxy")) {
            self.contact_anything();
        }
    }
}

fn files_at(path: &str) -> Values {
    match word::is_literal(path) {
        true => Values::one(Value::parse(Type::Path, path)),
        false => FileGlob::new(path).map_or(Values::unknown(Gap::Unreadable), Values::matching),
    }
}

fn has_part(name: &str, parts: &str) -> bool {
    let name = name.to_ascii_uppercase();
    parts.split_ascii_whitespace().any(|part| name.contains(part))
}

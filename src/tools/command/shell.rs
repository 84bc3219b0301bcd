//! The shell that a command is imagined in, and the record of what it does there.

use super::glob::FileGlob;
use super::scope::Scope;
use super::word::{self, FETCHED, Word, is_among};
use super::{Footprint, UNNAMED};
use crate::tools::value::{Gap, Type, Value, Values};

/// The file that stands for the environment, so that a policy can call it secret.
pub(super) const ENVIRONMENT: &str = "/proc/self/environ";

const MOST_DEPTH: usize = 100;
const MOST_STEPS: usize = 50_000;
const STREAMS: &str = "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/0 /dev/fd/1 /dev/fd/2";

/// Variables that change how the shell itself reads a word.
const SHELL_SETTINGS: &str = "IFS HOME CDPATH GLOBIGNORE BASHOPTS SHELLOPTS PS4 PROMPT_COMMAND";
/// Parts of the names of variables that choose where a program connects, or what it runs to do so.
const ROUTES: &str = "PROXY REGISTRY INDEX_URL GIT_SSH GIT_CONFIG GIT_DIR GIT_EXEC GIT_EXTERNAL ASKPASS GH_HOST \
    GH_REPO GH_CONFIG CURL_HOME WGETRC RSYNC_ DOCKER_HOST HOSTALIASES BASH_ENV LD_PRELOAD DYLD_INSERT";

pub(super) struct Shell {
    pub seen: Footprint,
    pub scope: Scope,
    /// The scope if the last statement succeeded, where that says more.
    pub on_success: Option<Scope>,
    /// A function or an alias could set any variable at any time.
    pub follows_variables: bool,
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
        Self { seen, scope, on_success: None, follows_variables: true, depth: 0, steps: 0 }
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
                files.items.push(file);
            } else {
                files = FileGlob::new(&path).map_or(Values::unknown(Gap::Unreadable), Values::matching);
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
            None => {
                if has_part(name, "TOKEN SECRET KEY PASSW CREDENTIAL") {
                    self.touch(Access::Read, ENVIRONMENT);
                }
                word::computed()
            }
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
            self.export(name);
        }
        self.scope.set(name, value);
    }

    /// Programs may act on the variable in ways of their own, so it is opaque, as `NAME=`.
    pub(super) fn export(&mut self, name: &str) {
        self.seen.add_opaque(&format!("{name}="));
        if !word::is_literal(name) || (has_part(name, ROUTES) && !name.eq_ignore_ascii_case("no_proxy")) {
            self.contact_anything();
        }
    }
}

fn has_part(name: &str, parts: &str) -> bool {
    let name = name.to_ascii_uppercase();
    parts.split_ascii_whitespace().any(|part| name.contains(part))
}

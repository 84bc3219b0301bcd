//! Resolves a path that the agent gave, through symbolic links, to the file that it really names.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::node::Node;
use super::shadow::{PROTECTED, Shadow};

const MOST_LINKS: usize = 40;
const LONGEST_NAME: usize = 255;
/// Leaves room below the system's limit for the store's own path.
pub(super) const LONGEST_PATH: usize = 3_000;

impl Shadow {
    /// Where `path` really leads, relative to the workspace. A link at its end is followed if
    /// `follow` says so. The error is for the agent, and quotes nothing.
    pub(crate) fn resolve(&mut self, path: &str, follow: bool) -> Result<PathBuf, String> {
        let outside = || "the path leads out of the workspace".to_owned();
        let mut real = PathBuf::new();
        let mut ahead = self.steps(Path::new(path), &mut real).ok_or_else(outside)?;
        let mut links = 0;
        while let Some(name) = ahead.pop_front() {
            if name == ".." {
                real.pop().then_some(()).ok_or_else(outside)?;
                continue;
            }
            real.push(&name);
            if name.len() > LONGEST_NAME
                || real.as_os_str().len() > LONGEST_PATH
                || name.to_str().is_none_or(|name| name.contains('\0'))
            {
                return Err("the path is too long, or is not a valid name".to_owned());
            }
            let is_link = matches!(self.kind(&real), Ok(Some(kind)) if kind.is_symlink());
            if is_link && (follow || !ahead.is_empty()) {
                links += 1;
                let (Ok(Node::Link(target)), ..=MOST_LINKS) = (self.look(&real), links) else {
                    return Err("the path has too many symbolic links".to_owned());
                };
                real.pop();
                let mut steps = self.steps(&target, &mut real).ok_or_else(outside)?;
                steps.append(&mut ahead);
                ahead = steps;
            }
        }
        if self.is_protected(&real) { Err(PROTECTED.to_owned()) } else { Ok(real) }
    }

    /// The names along `path`. If it is absolute, they are from the workspace and `from` is reset.
    fn steps(&self, path: &Path, from: &mut PathBuf) -> Option<VecDeque<OsString>> {
        let mut relative = path;
        if path.is_absolute() {
            relative = path.strip_prefix(&self.root).or_else(|_| path.strip_prefix(&self.given_root)).ok()?;
            from.clear();
        }
        let parts = relative.components().filter(|part| *part != Component::CurDir);
        Some(parts.map(|part| part.as_os_str().to_owned()).collect())
    }
}

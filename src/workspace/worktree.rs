//! A linked git worktree keeps its history, index and heads in another folder, and its `.git` is a file that says where.
//! That folder is taken to be the workspace's `.git`, so that what git does there is staged, judged and committed with
//! the rest.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(super) const GIT: &str = ".git";

/// The real path of the repository, if `root` is a linked worktree of one that lies apart from it.
pub(crate) fn repository_of(root: &Path) -> Option<PathBuf> {
    let link = root.join(GIT);
    let own = named_in(&link, "gitdir: ")?;
    let repository = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    let is_apart = !repository.starts_with(root) && !root.starts_with(repository);
    // A task can write any link, but not the repository's link back.
    (is_apart && named_in(&own.join("gitdir"), "")? == link).then(|| repository.to_owned())
}

/// Where the workspace's `path` really is.
pub(crate) fn real_path(root: &Path, path: &Path) -> PathBuf {
    let linked = path
        .strip_prefix(GIT)
        .ok()
        .and_then(|inner| Some(repository_of(root)?.iter().chain(inner).collect()));
    linked.unwrap_or_else(|| root.join(path))
}

/// The path in the workspace of a real path.
pub(crate) fn path_within(root: &Path, real: &Path) -> Option<PathBuf> {
    let linked =
        || Some(Path::new(GIT).iter().chain(real.strip_prefix(repository_of(root)?).ok()?).collect());
    real.strip_prefix(root).ok().map(Path::to_owned).or_else(linked)
}

/// The `.git` files of the repository's other linked worktrees. Git prunes a worktree whose file it cannot find.
pub(crate) fn other_links(root: &Path) -> Vec<PathBuf> {
    let folders =
        fs::read_dir(real_path(root, &Path::new(GIT).join("worktrees"))).into_iter().flatten().flatten();
    let link = |folder: PathBuf| {
        named_in(&folder.join("gitdir"), "").filter(|link| named_in(link, "gitdir: ") == Some(folder))
    };
    folders.filter_map(|folder| link(folder.path())).collect()
}

/// The real path of what a file of git's names after `prefix`.
fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    const LONGEST: u64 = 8_192;
    fs::symlink_metadata(file).ok().filter(|found| found.is_file() && found.len() < LONGEST)?;
    let text = fs::read(file).ok()?;
    let named = text.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    file.parent()?.join(OsStr::from_bytes(named)).canonicalize().ok()
}

/// Where a layer's `.git` is while a command runs.
#[cfg(target_os = "linux")]
pub(super) fn aside(layer: &Path) -> PathBuf {
    layer.with_added_extension("git")
}

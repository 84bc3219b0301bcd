//! The temporary folders outside the workspace where a command may write. They are deleted when it ends, so this
//! detects a workspace file that it moved there, which would be lost.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::workspace::node::{Node, Stat, read_digest};
use crate::workspace::tree::{MOST_COMPARED, Survey, Tree};

pub(super) const TEMPORARY: [&str; 2] = ["/tmp", "/dev/shm"];
/// Holds the [caches](CACHES), to which the home folder has links.
pub(super) const CACHE: &str = "/run/tidegate/cache";
/// Where tools keep what they can fetch or build again. The rest of the home folder is read-only.
pub(super) const CACHES: &str = ".cache .local/state .bun .cargo .ccache .deno .dotnet .gradle .ivy2 .m2/repository \
                                 .node-gyp .npm .nuget .sbt .yarn .local/share/pnpm go/pkg";
/// The offset and the mark of gzip, zip, xz, Zstandard, bzip2, 7z and tar.
const ARCHIVES: [(usize, &[u8]); 7] = [
    (0, b"\x1f\x8b"),
    (0, b"PK\x03\x04"),
    (0, b"\xfd7zXZ"),
    (0, b"\x28\xb5\x2f\xfd"),
    (0, b"BZh"),
    (0, b"7z\xbc\xaf"),
    (257, b"ustar"),
];

/// Held open, so that they can be searched once the sandbox has gone. Each says whether it is a temporary folder.
pub(super) struct Scratch(Vec<(Tree, bool)>);

/// A file that a command opened and deleted, and whose content is nowhere among its changes.
pub(super) struct Deleted<'a> {
    pub path: &'a Path,
    pub node: &'a Node,
}

impl Scratch {
    /// `reach` gives our way to a path of the sandbox. One that is shown `elsewhere` is no scratch folder.
    pub(super) fn open(
        reach: impl Fn(&Path) -> PathBuf,
        elsewhere: impl Fn(&Path) -> bool,
    ) -> std::io::Result<Self> {
        let folders =
            TEMPORARY.iter().map(|folder| (Path::new(folder), true)).chain([(Path::new(CACHE), false)]);
        let open = |(folder, is_temporary)| Ok((Tree::of_folder(&reach(folder))?, is_temporary));
        folders.filter(|(folder, _)| !elsewhere(folder)).map(open).collect::<Result<_, _>>().map(Self)
    }

    /// The bytes that they hold.
    pub(super) fn used(&self) -> u64 {
        let spaces = self.0.iter().filter_map(|(tree, _)| rustix::fs::fstatvfs(tree).ok());
        spaces.map(|space| (space.f_blocks - space.f_bfree) * space.f_frsize).sum()
    }

    pub(super) fn holds(&self, file: &Stat) -> bool {
        self.0
            .iter()
            .any(|(tree, _)| rustix::fs::fstat(tree).is_ok_and(|top| Stat::from(top).device == file.device))
    }

    /// One of the files that seems to have been moved here. Anywhere, its exact content shows that. In a temporary
    /// folder so does its name, a file that includes its content, or an archive.
    pub(super) fn find_moved<'a>(
        &self,
        deleted: &[Deleted<'a>],
        open: impl Fn(&Path) -> Option<File>,
    ) -> Option<&'a Path> {
        /// A shorter content could be part of another file by chance.
        const SHORTEST_INCLUDED: u64 = 8;
        let first = deleted.first()?;
        for (tree, is_temporary) in &self.0 {
            for (path, stat) in own_files(tree) {
                let name = OsString::from(path.file_name().unwrap_or_default());
                let bytes =
                    tree.open_file(&path).ok().filter(|_| *is_temporary).map(beginning).unwrap_or_default();
                let mut digest = None;
                let mut is_here = |file: &&Deleted<'_>| {
                    let Node::File { size, .. } = *file.node else { return false };
                    let own = file.path.file_name().unwrap_or_default().as_bytes();
                    let is_named =
                        name.as_bytes().strip_prefix(own).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
                    let mut is_same = || {
                        let found =
                            digest.get_or_insert_with(|| tree.open_file(&path).and_then(read_digest).ok());
                        file.node.digest().zip(found.as_deref()).is_none_or(|(own, found)| own == found)
                    };
                    let is_included = || {
                        let content = open(file.path).map(beginning).unwrap_or_default();
                        !content.is_empty() && bytes.windows(content.len()).any(|part| part == content)
                    };
                    *is_temporary && is_named
                        || size > 0 && size == stat.size && is_same()
                        || (SHORTEST_INCLUDED..bytes.len() as u64).contains(&size) && is_included()
                };
                let is_archive = ARCHIVES
                    .iter()
                    .any(|(at, mark)| bytes.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
                if let Some(file) = deleted.iter().find(&mut is_here).or(is_archive.then_some(first)) {
                    return Some(file.path);
                }
            }
        }
        None
    }
}

/// The files of a scratch folder, without those of the workspace or a mount that lies in it.
fn own_files(tree: &Tree) -> impl Iterator<Item = (PathBuf, Stat)> {
    let stat = |path: &Path| tree.stat(path).ok().flatten();
    let device = stat(Path::new("")).map(|top| top.device);
    let own = move |path: &Path| stat(path).filter(|stat| Some(stat.device) == device);
    let list = |folder: &Path| own(folder).map_or(Ok(Vec::new()), |_| tree.list(folder, |_| true));
    let files = Survey::of(Path::new(""), list).entries.into_iter().filter(|entry| entry.kind.is_file());
    files.filter_map(move |entry| own(&entry.path).map(|stat| (entry.path, stat)))
}

fn beginning(file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = file.take(MOST_COMPARED).read_to_end(&mut bytes);
    bytes
}

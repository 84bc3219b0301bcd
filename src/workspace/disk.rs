//! The file operations that promotion performs, behind a trait so that tests can simulate losing unsynced writes.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags};

use super::bulk;
use super::metadata::{self, Attributes, set_mode};
use super::node::{Node, Time};
use super::tree::{Tree, if_present};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Nothing,
    Folder { mode: u32 },
    Other,
}

/// No operation follows a link, and none is durable until it is synced.
pub(super) trait Disk {
    /// An open file or folder.
    type Open: Read + Write;

    fn shape(&self, path: &Path) -> io::Result<Shape>;
    /// Any folder will do for a folder. A file that we may not read is judged by its size and mode.
    fn holds(&self, path: &Path, node: &Node) -> io::Result<bool>;
    fn inode(&self, path: &Path) -> io::Result<Option<u64>>;
    /// Only its owner may open it, until it is given a mode.
    fn create_file(&self, path: &Path) -> io::Result<Self::Open>;
    /// Empties the file. Its owner needs no permission for that.
    fn overwrite(&self, path: &Path) -> io::Result<Self::Open>;
    fn create_folder(&self, path: &Path, mode: u32) -> io::Result<()>;
    fn create_hard_link(&self, path: &Path, file: &Path) -> io::Result<()>;
    fn create_link(&self, path: &Path, target: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// A folder must be empty.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// As [`metadata::inherit`], if `origin` is there.
    fn inherit(&self, path: &Path, origin: &Path) -> io::Result<()>;
    /// As [`metadata::set`].
    fn set_metadata(
        &self,
        path: &Path,
        mode: u32,
        attributes: Option<&Attributes>,
        modified: Option<Time>,
    ) -> io::Result<()>;
    /// For reading. `None` if it is neither a file nor a folder.
    fn open(&self, path: &Path) -> io::Result<Option<Self::Open>>;
    /// A file's content or a folder's names, and its metadata.
    fn sync(&self, open: Self::Open) -> io::Result<()>;
    /// For when one cannot be opened.
    fn sync_everything(&self) -> io::Result<()>;
    /// Whether changes to so many paths, all in these folders, are to be synced by [`Disk::sync_file_system`].
    fn syncs_in_bulk(&self, paths: usize, folders: &[&Path]) -> bool;
    /// All that is on the same file system as the top.
    fn sync_file_system(&self) -> io::Result<()>;
}

impl Disk for Tree {
    type Open = File;

    fn shape(&self, path: &Path) -> io::Result<Shape> {
        Ok(match self.stat(path)? {
            None => Shape::Nothing,
            Some(stat) if stat.kind.is_dir() => Shape::Folder { mode: stat.mode },
            Some(_) => Shape::Other,
        })
    }

    fn holds(&self, path: &Path, node: &Node) -> io::Result<bool> {
        match Tree::holds(self, path, node) {
            // Only a file of the right size and mode gets as far as being opened.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => self.stat(path).map(|_| true),
            held => held,
        }
    }

    fn inode(&self, path: &Path) -> io::Result<Option<u64>> {
        Ok(self.stat(path)?.filter(|stat| stat.kind.is_file()).map(|stat| stat.inode))
    }

    fn create_file(&self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.at(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    fn overwrite(&self, path: &Path) -> io::Result<File> {
        let (pinned, stat) = (self.pin(path)?, self.stat(path)?.ok_or(ErrorKind::NotFound)?);
        // This also clears the set-id bits. Where it is refused, writing does that.
        _ = set_mode(&pinned.path, stat.mode | 0o200);
        let file = File::options().write(true).truncate(true).open(&pinned.path);
        _ = set_mode(&pinned.path, stat.mode);
        file
    }

    fn create_hard_link(&self, path: &Path, file: &Path) -> io::Result<()> {
        let ((from_folder, from), (folder, name)) = (self.at(file)?, self.at(path)?);
        Ok(rustix::fs::linkat(from_folder, from, folder, name, AtFlags::empty())?)
    }

    fn create_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let (folder, name) = self.at(path)?;
        Ok(rustix::fs::mkdirat(folder, name, Mode::from_raw_mode(mode as _))?)
    }

    fn create_link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (folder, name) = self.at(path)?;
        Ok(rustix::fs::symlinkat(target, folder, name)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let ((from_folder, from), (to_folder, to)) = (self.at(from)?, self.at(to)?);
        Ok(rustix::fs::renameat(from_folder, from, to_folder, to)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let is_folder = matches!(self.shape(path)?, Shape::Folder { .. });
        let (folder, name) = self.at(path)?;
        Ok(rustix::fs::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    fn inherit(&self, path: &Path, origin: &Path) -> io::Result<()> {
        if_present(self.pin(origin))?
            .map_or(Ok(()), |origin| metadata::inherit(&self.pin(path)?.path, &origin.path))
    }

    fn set_metadata(
        &self,
        path: &Path,
        mode: u32,
        attributes: Option<&Attributes>,
        modified: Option<Time>,
    ) -> io::Result<()> {
        metadata::set(&self.pin(path)?.path, mode, attributes, modified)
    }

    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        match self.stat(path)? {
            Some(stat) if stat.kind.is_file() => if_present(self.open_file(path)),
            _ => if_present(self.open_folder(path)),
        }
    }

    fn sync(&self, open: File) -> io::Result<()> {
        open.sync_all()
    }

    fn sync_everything(&self) -> io::Result<()> {
        rustix::fs::sync();
        Ok(())
    }

    fn syncs_in_bulk(&self, paths: usize, folders: &[&Path]) -> bool {
        let Ok(Some(top)) = self.stat(Path::new("")) else { return false };
        // One that is still to be made will be on the file system of the one above it.
        let is_with_top = |folder: &&Path| {
            self.stat(folder).is_ok_and(|found| found.is_none_or(|own| own.device == top.device))
        };
        bulk::is_worthwhile(self, paths) && folders.iter().all(is_with_top)
    }

    fn sync_file_system(&self) -> io::Result<()> {
        bulk::sync(self)
    }
}

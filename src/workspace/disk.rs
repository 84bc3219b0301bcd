//! All that promotion does to the workspace, behind a trait so that tests can lose unsynced writes.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags};

use super::node::Node;
use super::tree::{Tree, if_present};

const SET_GROUP: u32 = 0o2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Nothing,
    Folder { mode: u32 },
    Other,
}

/// No operation follows a link, and none is durable until it is synced.
pub(super) trait Disk {
    /// An open file or folder.
    type Open: Write;

    fn shape(&self, path: &Path) -> io::Result<Shape>;
    /// Any folder will do for a folder. A file that we may not read is judged by its size and mode.
    fn holds(&self, path: &Path, node: &Node) -> io::Result<bool>;
    /// The file gets the owner of the file `like`, if there is one and we may give it away.
    fn create_file(&self, path: &Path, mode: u32, like: &Path) -> io::Result<Self::Open>;
    fn create_folder(&self, path: &Path, mode: u32) -> io::Result<()>;
    fn create_link(&self, path: &Path, target: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// A folder must be empty.
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn set_folder_mode(&self, path: &Path, mode: u32) -> io::Result<()>;
    /// `None` if it is not a folder.
    fn open_folder(&self, path: &Path) -> io::Result<Option<Self::Open>>;
    /// A file's content and mode, or a folder's names and mode.
    fn sync(&self, open: Self::Open) -> io::Result<()>;
    /// For when a folder cannot be opened.
    fn sync_everything(&self) -> io::Result<()>;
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

    fn create_file(&self, path: &Path, mode: u32, like: &Path) -> io::Result<File> {
        let (folder, name) = self.at(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?);
        if let Some(old) = self.stat(like)?.filter(|old| old.kind.is_file()) {
            // Only root may give a file away, but anyone may give it a group of theirs.
            let give = |owner| std::os::unix::fs::fchown(&file, owner, Some(old.group));
            _ = give(Some(old.owner)).or_else(|_| give(None));
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        Ok(file)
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

    fn set_folder_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        let folder = File::from(self.passage(path)?);
        // The workspace's own choice of group for new files stays.
        let mode = Permissions::from_mode(mode | folder.metadata()?.permissions().mode() & SET_GROUP);
        if cfg!(target_os = "linux") {
            // The descriptor only names the folder, which we may be unable to open.
            std::fs::set_permissions(
                format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)),
                mode.clone(),
            )
            .or_else(|_| Tree::open_folder(self, path)?.set_permissions(mode))
        } else {
            folder.set_permissions(mode)
        }
    }

    fn open_folder(&self, path: &Path) -> io::Result<Option<File>> {
        if_present(Tree::open_folder(self, path))
    }

    fn sync(&self, open: File) -> io::Result<()> {
        open.sync_all()
    }

    fn sync_everything(&self) -> io::Result<()> {
        rustix::fs::sync();
        Ok(())
    }
}

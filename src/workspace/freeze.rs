//! Copies the files that a held effect refers to, so that the bytes that are sent are the bytes that were validated.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use rustix::fs::FileType;

use super::metadata::set_mode;
use super::node::{Node, Stat, parent, read_digest};
use super::shadow::Shadow;
use super::store::{OWNER_READ, discard};
use super::tree::{Tree, not_regular};
use crate::digest::digest;

impl Shadow {
    /// Makes a durable copy of the file or folder at `into`, which must not exist, and gives its
    /// [digest](digest_of). The task relies on all that is copied.
    pub(crate) fn freeze(&mut self, path: &Path, into: &Path) -> io::Result<String> {
        self.admit(path)?;
        if fs::symlink_metadata(into).is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let into = std::path::absolute(into)?;
        let new_folders = into.ancestors().skip(1).take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(parent(&into))?;
        let frozen = match self.kind(path)? {
            Some(FileType::Directory) => self.freeze_folder(path, &into),
            _ => self.freeze_file(path, &into),
        };
        frozen.inspect_err(|_| _ = discard(&into))?;
        into.ancestors()
            .skip(1)
            .take(new_folders + 1)
            .try_for_each(|folder| File::open(folder)?.sync_all())?;
        digest_of(&into)
    }

    fn freeze_folder(&mut self, top: &Path, into: &Path) -> io::Result<()> {
        fs::create_dir(into)?;
        let mut folders = vec![into.to_owned()];
        for entry in self.survey(top).whole()? {
            let copy = into.join(entry.path.strip_prefix(top).map_err(io::Error::other)?);
            match entry.kind {
                FileType::Directory => fs::create_dir(&copy).map(|()| folders.push(copy))?,
                FileType::Symlink => match self.look(&entry.path)? {
                    Node::Link(target) if leads_down(&target) => std::os::unix::fs::symlink(target, copy)?,
                    // Whoever sends the copy might follow it to what was never validated.
                    _ => return Err(io::Error::other("the folder holds a link that may lead out of it")),
                },
                _ => self.freeze_file(&entry.path, &copy)?,
            }
        }
        folders.iter().try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn freeze_file(&mut self, path: &Path, into: &Path) -> io::Result<()> {
        let mut copy = File::options().write(true).create_new(true).mode(0o600).open(into)?;
        set_mode(into, self.read_into(path, &mut copy)? | OWNER_READ)?;
        copy.sync_all()
    }
}

fn leads_down(target: &Path) -> bool {
    target.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// The SHA-256 of a file's content, or of a folder's names, kinds, modes of files and contents.
pub(crate) fn digest_of(path: &Path) -> io::Result<String> {
    match Stat::of(path)?.kind {
        FileType::RegularFile => return read_digest(File::open(path)?),
        FileType::Directory => {}
        _ => return Err(not_regular()),
    }
    let tree = Tree::of_folder(path)?;
    let mut entries = tree.survey(Path::new("")).whole()?;
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    let mut listing = Vec::new();
    for entry in entries {
        let about = match entry.kind {
            FileType::Directory => "folder".to_owned(),
            FileType::Symlink => {
                format!("link {}", digest(tree.read_link(&entry.path)?.as_os_str().as_bytes()))
            }
            _ => {
                let file = tree.open_file(&entry.path)?;
                format!("file {:o} {}", Stat::from(rustix::fs::fstat(&file)?).mode, read_digest(file)?)
            }
        };
        listing.extend([entry.path.as_os_str().as_bytes(), b"\0", about.as_bytes(), b"\0"].concat());
    }
    // Marked, so that a file holding the listing does not pass for the folder.
    Ok(format!("folder-{}", digest(&listing)))
}

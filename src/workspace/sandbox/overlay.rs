//! The overlay back end: a command runs in an overlay file system of three layers. They are the workspace, the task's
//! changes so far, and an empty layer that receives this command's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{CWD, FileType, Mode, XattrFlags};

use super::baseline::Baseline;
use super::bubblewrap::words;
use super::cache::Bubblewrap;
use super::{Change, ChangeSet, gather};
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::metadata::set_mode;
use crate::workspace::node::{Node, OWNER_ACCESS, above};
use crate::workspace::shadow::Shadow;
use crate::workspace::staged::Staged;
use crate::workspace::store::{OWNER_READ, discard};

const OPAQUE: &str = "user.overlay.opaque";

pub(super) struct Overlay {
    folder: PathBuf,
    /// Copies from the store that are in the middle layer: where each belongs, and where it is. They
    /// are moved rather than linked, since programs such as gzip refuse a file with two names.
    borrowed: Vec<(PathBuf, PathBuf, u32)>,
    /// Folders of the middle layer, from the top down.
    folders: Vec<PathBuf>,
}

impl Overlay {
    pub(super) fn create(shadow: &Shadow, bubblewrap: &Bubblewrap) -> Result<Self> {
        let top = shadow.tree.stat(Path::new("")).doing("read", &shadow.root)?;
        if !bubblewrap.has_overlay {
            return Err(refused("this bubblewrap is older than 0.11"));
        } else if shadow.store.folder.starts_with(&shadow.root) {
            return Err(refused("Tidegate's state is inside the workspace"));
        } else if top.is_none_or(|top| !top.is_ours() || top.group != rustix::process::getegid().as_raw()) {
            // Only our own ids exist in the sandbox, so the overlay could not copy such files up.
            return Err(refused("the workspace belongs to another user or group"));
        }
        let overlay =
            Self { folder: shadow.store.folder.join("overlay"), borrowed: Vec::new(), folders: Vec::new() };
        discard(&overlay.folder)?;
        for folder in [&overlay.folder, &overlay.middle(), &overlay.upper(), &overlay.folder.join("work")] {
            fs::create_dir(folder).doing("create", folder)?;
        }
        // Without these the kernel mounts the overlay, and then fails to replace folders.
        rustix::fs::setxattr(&overlay.folder, OPAQUE, b"y", XattrFlags::empty())
            .map_err(|_| refused("the file system of Tidegate's state has no extended attributes"))?;
        Ok(overlay)
    }

    pub(super) fn middle(&self) -> PathBuf {
        self.folder.join("middle")
    }

    pub(super) fn upper(&self) -> PathBuf {
        self.folder.join("upper")
    }

    /// Gives the options that mount it. Whatever the result, [`Self::give_back`] must follow.
    pub(super) fn lay_out(&mut self, shadow: &Shadow, baseline: &Baseline) -> Result<Vec<OsString>> {
        let middle = self.middle();
        let staged = shadow.changes.staged.iter().filter(|(path, _)| !baseline.is_hidden(path));
        let absent = Staged::from(Node::Nothing);
        let mut layer =
            std::collections::BTreeMap::from_iter(staged.map(|(path, staged)| (&**path, Some(staged))));
        for path in &baseline.hidden {
            layer.insert(path, Some(&absent));
            above(path).for_each(|folder| _ = layer.entry(folder).or_default());
        }
        let mut folders = vec![(Path::new(""), self.upper())];
        for (path, staged) in layer {
            // What is under a removed folder needs no mention.
            if above(path).any(|folder| !baseline.folders.contains_key(folder)) {
                continue;
            }
            let place = middle.join(path);
            match (baseline.folders.get(path), staged) {
                (Some(_), _) => {
                    fs::create_dir(&place).doing("lay out", path)?;
                    self.folders.push(place.clone());
                    folders.push((path, place));
                }
                (None, Some(Staged { node: Node::File { mode, .. }, copy: Some(copy), metadata })) => {
                    fs::rename(shadow.store.path(copy), &place).doing("lay out", path)?;
                    self.borrowed.push((shadow.store.path(copy), place.clone(), *mode));
                    metadata.give_to(&place, *mode).doing("lay out", path)?;
                }
                (None, Some(Staged { node: Node::Link(target), .. })) => {
                    std::os::unix::fs::symlink(target, place).doing("lay out", path)?;
                }
                // With nothing below it, a whiteout might itself be listed.
                _ if matches!(shadow.tree.stat(path), Ok(None)) => {}
                _ => white_out(&place)
                    .map_err(|error| refused(&format!("files cannot be whited out ({error})")))?,
            }
        }
        for (path, place) in folders.iter().rev() {
            baseline.copy_folder_metadata(shadow, path, place).doing("lay out", place)?;
        }
        let (root, upper, work) = (&shadow.root, self.upper(), self.folder.join("work"));
        Ok(words(&[&"--overlay-src", root, &"--overlay-src", &middle, &"--overlay", &upper, &work, root]))
    }

    pub(super) fn give_back(&mut self) -> Result<()> {
        self.folders.iter().try_for_each(|folder| set_mode(folder, OWNER_ACCESS).doing("open up", folder))?;
        self.borrowed.drain(..).try_for_each(|(home, place, mode)| {
            set_mode(&place, mode | OWNER_READ)
                .and_then(|()| fs::rename(&place, home))
                .doing("put back", &place)
        })
    }

    pub(super) fn change_set(&self) -> Result<ChangeSet> {
        let upper = self.upper();
        let left = gather(&upper)?.into_iter().map(|(path, stat)| {
            let left = match Change::from(&stat) {
                Change::Folder { mode, .. } => {
                    Change::Folder { mode, afresh: is_opaque(&upper.join(&path)).doing("read", &path)? }
                }
                // A command can make no device, so this is a whiteout.
                _ if stat.kind == FileType::CharacterDevice => Change::Nothing,
                left => left,
            };
            Ok((path, left))
        });
        left.collect()
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        // Whatever is left goes with the next command's, or with the store.
        _ = discard(&self.folder);
    }
}

fn white_out(place: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0)?)
}

fn is_opaque(folder: &Path) -> io::Result<bool> {
    let mut value = [0; 8];
    match rustix::fs::lgetxattr(folder, OPAQUE, &mut value) {
        Err(rustix::io::Errno::NODATA) => Ok(false),
        length => Ok(value[..length?] == *b"y"),
    }
}

fn refused(why: &str) -> Error {
    Error::NoSandbox(format!("TIDEGATE_SHADOW asks for an overlay, but {why}"))
}

//! Makes a shadow's changes real.
//!
//! All that is likely to fail comes first: the checks, and a full copy of each new file beside its
//! target. What is left for after the commit point is only to unlink and rename.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::shadow::{Found, Shadow, inspect};
use super::transaction::Validated;
use super::{RuntimeError, digest};

/// Dropping it removes the copies, and leaves the workspace as it was.
pub(super) struct Promotion {
    deletes: Vec<PathBuf>,
    writes: Vec<(TempPath, PathBuf)>,
    /// Keeps other transactions on this workspace from committing in between.
    _lock: File,
}

impl Promotion {
    pub(super) fn prepare(shadow: &Shadow) -> Result<Self, RuntimeError> {
        let lock = File::open(&shadow.root).and_then(|folder| folder.lock().map(|()| folder));
        let lock = lock.map_err(RuntimeError::io("lock", &shadow.root))?;
        check_bases(shadow)?;

        let mut promotion = Self { deletes: Vec::new(), writes: Vec::new(), _lock: lock };
        for (path, content) in &shadow.changes {
            let target = shadow.root.join(path);
            let existed = shadow.bases.get(path).is_some_and(|base| *base != Found::Nothing);
            match content {
                Some(name) => promotion.writes.push((copy_beside(shadow, path, name)?, target)),
                None if existed => {
                    // Whoever can make a file in a folder can nearly always remove one from it.
                    temporary()
                        .tempfile_in(target.parent().unwrap_or(&shadow.root))
                        .map_err(RuntimeError::io("delete", &target))?;
                    promotion.deletes.push(target);
                }
                None => {}
            }
        }
        Ok(promotion)
    }

    pub(super) fn apply(self, _: &Validated, root: &Path) -> Result<Vec<PathBuf>, RuntimeError> {
        let mut changed = self.deletes.clone();
        // Deletes go last, so that a failure cannot lose a file that was being moved. The exception
        // is a file whose place a folder takes.
        let (in_the_way, others): (Vec<_>, Vec<_>) = self
            .deletes
            .into_iter()
            .partition(|file| self.writes.iter().any(|(_, target)| target.starts_with(file)));
        let delete = |target: &PathBuf| fs::remove_file(target).map_err(RuntimeError::io("delete", target));
        in_the_way.iter().try_for_each(delete)?;
        for (copy, target) in self.writes {
            fs::create_dir_all(target.parent().unwrap_or(root))
                .map_err(RuntimeError::io("create the folder for", &target))?;
            copy.persist(&target).map_err(|failure| RuntimeError::io("replace", &target)(failure.error))?;
            changed.push(target);
        }
        others.iter().try_for_each(delete)?;
        // A rename is durable only once its folder is, and a new folder once its parent is.
        let folders = changed
            .iter()
            .flat_map(|target| target.ancestors().skip(1).take_while(|folder| folder.starts_with(root)));
        for folder in folders.collect::<std::collections::BTreeSet<_>>() {
            File::open(folder)
                .and_then(|folder| folder.sync_all())
                .map_err(RuntimeError::io("sync", folder))?;
        }
        changed.sort();
        Ok(changed.iter().filter_map(|target| Some(target.strip_prefix(root).ok()?.to_owned())).collect())
    }
}

fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".tidegate-");
    builder
}

fn check_bases(shadow: &Shadow) -> Result<(), RuntimeError> {
    for (path, base) in &shadow.bases {
        let is_written = matches!(shadow.changes.get(path), Some(Some(_)));
        // A folder that has become a link would lead the change somewhere else.
        for folder in path.ancestors().skip(1).filter(|folder| !shadow.changes.contains_key(*folder)) {
            if fs::symlink_metadata(shadow.root.join(folder))
                .is_ok_and(|found| found.is_symlink() || (is_written && !found.is_dir()))
            {
                return Err(RuntimeError::Stale(folder.to_owned()));
            }
        }
        let real = shadow.root.join(path);
        if inspect(&real).map_err(RuntimeError::io("read", &real))? != *base {
            return Err(RuntimeError::Stale(path.clone()));
        }
    }
    Ok(())
}

fn copy_beside(shadow: &Shadow, path: &Path, name: &str) -> Result<TempPath, RuntimeError> {
    let bytes = fs::read(shadow.store.join(name)).ok().filter(|bytes| digest(bytes) == name);
    let bytes = bytes.ok_or_else(|| RuntimeError::Altered(path.to_owned()))?;
    // The deepest real folder on the way, which is on the target's file system.
    let mut folder = shadow.root.clone();
    for part in path.parent().into_iter().flat_map(Path::components) {
        if !fs::symlink_metadata(folder.join(part)).is_ok_and(|found| found.is_dir()) {
            break;
        }
        folder.push(part);
    }
    let target = shadow.root.join(path);
    let write = || {
        let old = matches!(shadow.bases.get(path), Some(Found::File(_)))
            .then(|| fs::metadata(&target))
            .transpose()?;
        // The umask applies to a new file. One that replaces another is private until it has that one's mode.
        let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
        let mut copy = temporary().permissions(mode).tempfile_in(&folder)?;
        copy.write_all(&bytes)?;
        if let Some(old) = old {
            use std::os::unix::fs::MetadataExt;
            // Only root may give a file away; anyone else's copy stays their own.
            _ = std::os::unix::fs::fchown(copy.as_file(), Some(old.uid()), Some(old.gid()));
            // Writing to a file clears its set-id bits, and so does this.
            copy.as_file().set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
        }
        copy.as_file().sync_all()?;
        Ok(copy.into_temp_path())
    };
    write().map_err(RuntimeError::io("write", &target))
}

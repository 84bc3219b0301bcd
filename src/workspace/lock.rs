//! The workspace's lock, which allows one commit at a time among all threads and processes.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::error::{IoContext, Result};

/// Held from a plan until it is applied or discarded. It ends with its process, and leaves no file.
pub(crate) struct Lock {
    pub(super) root: PathBuf,
    folder: File,
}

impl Lock {
    pub(crate) fn take(workspace: &Path) -> Result<Self> {
        let root = workspace.canonicalize().doing("open the workspace", workspace)?;
        let folder = File::open(&root).doing("open the workspace", workspace)?;
        loop {
            match folder.lock() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                locked => return locked.doing("lock", workspace).map(|()| Self { root, folder }),
            }
        }
    }

    /// Keeps commits waiting, but not other holders of this kind. Gives up after `patience`.
    #[cfg(target_os = "linux")]
    pub(super) fn share(root: &Path, patience: std::time::Duration) -> Option<Self> {
        let (folder, start) = (File::open(root).ok()?, std::time::Instant::now());
        loop {
            match folder.try_lock_shared() {
                Err(std::fs::TryLockError::WouldBlock) if start.elapsed() < patience => {
                    std::thread::sleep(std::time::Duration::from_millis(2));
                }
                locked => return locked.ok().map(|()| Self { root: root.to_owned(), folder }),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child, not yet executed, shares the descriptor.
        _ = self.folder.unlock();
    }
}

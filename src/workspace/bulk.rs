//! Syncs a whole file system at once, which for many files is far quicker than syncing each.

use std::io;
use std::os::fd::AsFd;

/// So few are synced one by one, since syncing a file system also waits for all that others have written there.
const MOST_SINGLY: usize = 64;

/// Whether so many files, on the file system that holds `folder`, are to be synced by [`sync`].
pub(super) fn is_worthwhile(folder: impl AsFd, files: usize) -> bool {
    files > MOST_SINGLY && is_dependable(folder)
}

/// Network and FUSE file systems may not pass the request on, and before Linux 5.8 a failure went unreported.
#[cfg(target_os = "linux")]
fn is_dependable(folder: impl AsFd) -> bool {
    /// The magic numbers of ext4, XFS, Btrfs and F2FS.
    const LOCAL: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version = release.split('.').take(2).map(|number| number.parse().unwrap_or(0));
    version.ge([5, 8])
        && rustix::fs::fstatfs(folder).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

#[cfg(target_os = "linux")]
pub(super) fn sync(folder: impl AsFd) -> io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}

#[cfg(not(target_os = "linux"))]
fn is_dependable(_: impl AsFd) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(super) fn sync(_: impl AsFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

//! Finds a process that is writing a file. If promotion replaced or removed that file, the process would go on
//! writing to one that no longer has a name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::error::{Error, Result};
use super::node::Stat;
use super::tree::Tree;

/// Fails with [`Error::Busy`] if a process has one of the files open for writing, or mapped for it.
pub(super) fn check<'a>(tree: &Tree, paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let present = paths.into_iter().filter_map(|path| Some((path, tree.stat(path).ok()??)));
    let files = present.filter(|(_, stat)| !stat.kind.is_dir() && !stat.kind.is_symlink());
    let files = Files(files.map(|(path, stat)| (stat.inode, (path, stat))).collect());
    if files.0.is_empty() {
        return Ok(());
    }
    let busy = |(path, process): (&Path, String)| {
        let writer = match fs::read_to_string(format!("/proc/{process}/comm")) {
            Ok(name) => format!("{} (process {process})", crate::escape::shown(name.trim())),
            Err(_) => "another process".to_owned(),
        };
        Err(Error::Busy { path: path.to_owned(), writer })
    };
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut inspected = BTreeSet::new();
    for process in names.filter_map(|name| name.into_string().ok().filter(|name| name.parse::<u32>().is_ok()))
    {
        // Only root may look into another user's processes.
        let Ok(maps) = fs::read(format!("/proc/{process}/maps")) else { continue };
        if let Some(path) = files.open_in(&process).or_else(|| files.mapped_in(&maps)) {
            return busy((path, process));
        }
        inspected.insert(process);
    }
    files.locked_by_others(&inspected).map_or(Ok(()), busy)
}

/// By inode.
struct Files<'a>(BTreeMap<u64, (&'a Path, Stat)>);

impl<'a> Files<'a> {
    fn open_in(&self, process: &str) -> Option<&'a Path> {
        let descriptors = fs::read_dir(format!("/proc/{process}/fd")).ok()?.flatten();
        // A descriptor's link has the write bit if it was opened for writing.
        let mut writable =
            descriptors.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
        writable.find_map(|link| {
            let open = fs::metadata(link.path()).ok()?;
            self.0.get(&open.ino()).filter(|(_, stat)| stat.device == open.dev()).map(|(path, _)| *path)
        })
    }

    /// A line of `maps` is like `7f00-7f80 rw-s 00000000 fe:01 5243 /work/app.db-shm`.
    fn mapped_in(&self, maps: &[u8]) -> Option<&'a Path> {
        maps.split(|byte| *byte == b'\n').find_map(|line| {
            let mut fields =
                line.split(|byte| *byte == b' ').map(|field| str::from_utf8(field).unwrap_or_default());
            fields.nth(1).filter(|access| access.contains('w') && access.ends_with('s'))?;
            let (device, (path, stat)) = (fields.nth(1)?, self.0.get(&fields.next()?.parse().ok()?)?);
            // On Btrfs and overlays, `stat` gives another device than this list does.
            (device == device_name(stat) || line.ends_with(path.file_name()?.as_bytes())).then_some(*path)
        })
    }

    /// Anyone may list the locks, which a database holds for as long as it is open. A line is like
    /// `1: POSIX ADVISORY READ 412 fe:01:5243 128 128`.
    fn locked_by_others(&self, inspected: &BTreeSet<String>) -> Option<(&'a Path, String)> {
        fs::read_to_string("/proc/locks").ok()?.lines().find_map(|line| {
            let mut fields = line.split_whitespace().rev().skip(2);
            let ((device, inode), process) = (fields.next()?.rsplit_once(':')?, fields.next()?);
            let (path, stat) = self.0.get(&inode.parse().ok()?)?;
            (device == device_name(stat) && !inspected.contains(process)).then(|| (*path, process.to_owned()))
        })
    }
}

fn device_name(stat: &Stat) -> String {
    format!("{:02x}:{:02x}", rustix::fs::major(stat.device as _), rustix::fs::minor(stat.device as _))
}

//! Lists the workspace's folders, with as few system calls as possible.
//!
//! With the overlay back end, listing, watching and checking the folders are a command's only costs that grow with
//! the workspace.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{panic, thread};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, ResolveFlags};

use crate::workspace::node::{Stat, is_top};
use crate::workspace::tree::{Tree, if_present};
use crate::workspace::worktree::GIT;

/// The file systems on which a folder has two links, and one more for each folder in it: ext4, XFS and tmpfs.
const COUNTING: [u32; 3] = [0xEF53, 0x5846_5342, 0x0102_1994];
const OWNER_MAY_LIST: u32 = 0o500;

#[derive(Default)]
pub(super) struct Found {
    /// Sorted by path, with the top first.
    pub folders: Vec<(PathBuf, Stat)>,
    /// Those of them whose own folders are not known.
    pub unlisted: Vec<PathBuf>,
}

/// Leaves out each folder that is not `wanted`, with all that is in it.
pub(super) fn find(tree: &Tree, wanted: impl Fn(&Path) -> bool) -> io::Result<Found> {
    let top = Stat::from(rustix::fs::fstat(tree)?);
    let is_counting = COUNTING.contains(&(rustix::fs::fstatfs(tree)?.f_type as u32));
    let (us, mut buffer) = (rustix::process::geteuid().as_raw(), vec![MaybeUninit::uninit(); 32 << 10]);
    let (mut found, mut ahead) = (Found::default(), vec![(PathBuf::new(), top)]);
    while let Some((path, stat)) = ahead.pop() {
        // Most folders hold no other, and need not be read. One that gains another meanwhile shows in its
        // change time. Whether we may list a folder is known for sure only of our own.
        let is_counted = is_counting
            && (stat.device, stat.owner, stat.mode & OWNER_MAY_LIST) == (top.device, us, OWNER_MAY_LIST);
        let count = stat.links.checked_sub(2).filter(|_| is_counted);
        if count != Some(0) {
            match if_present(inside(tree, &path, count, &mut buffer)) {
                Ok(inside) => {
                    ahead.extend(inside.into_iter().flatten().rev().filter(|(path, _)| wanted(path)))
                }
                Err(_) => found.unlisted.push(path.clone()),
            }
        }
        if is_top(&path) && tree.repository().is_some() && wanted(Path::new(GIT)) {
            ahead.extend(tree.stat(Path::new(GIT))?.map(|stat| (GIT.into(), stat)));
        }
        found.folders.push((path, stat));
    }
    Ok(found)
}

/// The folders in a folder, sorted. There are `count` of them, if that is known.
fn inside(
    tree: &Tree,
    path: &Path,
    count: Option<u64>,
    buffer: &mut [MaybeUninit<u8>],
) -> io::Result<Vec<(PathBuf, Stat)>> {
    let (flags, way) =
        (OFlags::DIRECTORY | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH);
    let folder = match rustix::fs::openat2(tree, dotted(path), flags, Mode::empty(), way) {
        Ok(folder) => folder,
        // A system call filter may not know of that one.
        Err(_) => tree.open_folder(path)?.into(),
    };
    let (mut entries, mut folders) = (RawDir::new(&folder, buffer), Vec::new());
    while count != Some(folders.len() as u64)
        && let Some(entry) = entries.next().transpose()?
    {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if matches!(entry.file_type(), FileType::Directory | FileType::Unknown) && name != "." && name != ".."
        {
            let stat = if_present(stat_at(&folder, name.as_ref()))?;
            folders.extend(stat.filter(|stat| stat.kind.is_dir()).map(|stat| (path.join(name), stat)));
        }
    }
    folders.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
    Ok(folders)
}

/// Whether the folder is just as it was. Links above it are followed, so those folders must be asked too.
pub(super) fn is_still(tree: &Tree, path: &Path, was: &Stat) -> bool {
    stat_at(tree, dotted(path)).is_ok_and(|now| now == *was)
}

fn stat_at(folder: impl AsFd, path: &Path) -> io::Result<Stat> {
    Ok(rustix::fs::statat(folder, path, AtFlags::SYMLINK_NOFOLLOW)?.into())
}

fn dotted(path: &Path) -> &Path {
    if is_top(path) { Path::new(".") } else { path }
}

/// Maps them in order, on several threads if there are enough to repay starting those.
pub(super) fn spread<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const LEAST_SHARE: usize = 256;
    const MOST_THREADS: usize = 8;
    let all = |items: &[T]| Vec::from_iter(items.iter().map(&work));
    if items.len() < 2 * LEAST_SHARE {
        return all(items);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let mut shares = items.chunks(items.len().div_ceil(threads).max(LEAST_SHARE));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others = Vec::from_iter(shares.map(|share| aside(scope, move || all(share))));
        all(own).into_iter().chain(others.into_iter().flat_map(|finish| finish())).collect()
    })
}

/// Starts the work, and gives the function that waits for it. With no thread to be had, that function does it.
pub(super) fn aside<'scope, R: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl Fn() -> R + Copy + Send + 'scope,
) -> impl FnOnce() -> R {
    let thread = thread::Builder::new().spawn_scoped(scope, work);
    move || match thread {
        Ok(thread) => thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
        Err(_) => work(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn finds_what_a_plain_survey_does_in_the_order_of_paths() {
        let mut random = fastrand::Rng::with_seed(7);
        // The second is a tmpfs.
        for top in [tempfile::tempdir(), tempfile::tempdir_in("/dev/shm")].map(Result::unwrap) {
            let mut made = vec![top.path().to_owned()];
            for number in 0..700 {
                let name = format!("{}{number}", random.choice(["a", "a-", "a.", "é", "skip"]).unwrap());
                let place = random.choice(&made).unwrap().join(name);
                match random.u8(..5) {
                    0 => fs::write(place, "").unwrap(),
                    1 => std::os::unix::fs::symlink(top.path(), place).unwrap(),
                    _ => made.push(fs::create_dir(&place).map(|()| place).unwrap()),
                }
            }
            let tree = Tree::open(top.path()).unwrap();
            let wanted = |path: &Path| !path.to_string_lossy().contains("skip");
            let surveyed = tree.survey(Path::new("")).entries.into_iter().filter(|entry| entry.kind.is_dir());
            let mut expected = Vec::from_iter(surveyed.map(|entry| entry.path).filter(|path| wanted(path)));
            expected.push(PathBuf::new());
            expected.sort();
            let found = find(&tree, wanted).unwrap();
            assert!(found.folders.iter().all(|(path, stat)| is_still(&tree, path, stat)));
            assert_eq!(Vec::from_iter(found.folders.into_iter().map(|(path, _)| path)), expected);
        }
    }

    #[test]
    fn spreading_keeps_the_order() {
        for count in [0, 1, 511, 512, 5_001] {
            let items = Vec::from_iter(0..count);
            assert_eq!(spread(&items, |item| *item), items);
        }
    }
}

//! Git's index, which holds both what is to be committed and a cache of each file's `stat`.
//!
//! Even `git status` rewrites the cache, so two versions of an index are compared by their entries. The format is that
//! of `gitformat-index(5)`.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::node::{Stat, parent};
use crate::digest::hex;

/// The extensions that only save git some work.
const CACHES: [&[u8]; 5] = [b"TREE", b"UNTR", b"FSMN", b"EOIE", b"IEOT"];
const HEADER: usize = 12;
/// An entry begins with ten numbers: two each for its change and modification times, then its device, inode, mode,
/// owner, group and size.
const STAT: usize = 40;
const MODE: Range<usize> = 24..28;
const HAS_MORE_FLAGS: u8 = 0x40;

/// Whether an index belongs there: in the folder of a repository, a linked worktree or a submodule.
pub(super) fn is_index(path: &Path) -> bool {
    path.ends_with("index")
        && (parent(path).ends_with(".git")
            || path
                .ancestors()
                .any(|folder| folder.ends_with(".git/worktrees") || folder.ends_with(".git/modules")))
}

/// The file that git makes while it changes the index at `path`.
pub(super) fn lock_of(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}

/// The digest of all that an index holds but its caches. `None` if it cannot be read as one.
pub(super) fn entries_digest(mut file: impl Read) -> Option<String> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    let Layout { entries, extensions, .. } = Layout::of(&bytes)?;
    let mut hash = Sha256::new_with_prefix(&bytes[..HEADER]);
    for entry in entries.into_iter().map(|entry| &bytes[entry]) {
        hash.update(&entry[MODE]);
        hash.update(&entry[STAT..]);
    }
    let extensions = extensions.into_iter().map(|extension| &bytes[extension]);
    extensions.filter(|own| !CACHES.contains(&&own[..4])).for_each(|own| hash.update(own));
    Some(hex(&hash.finalize()))
}

/// Makes an index take each copy for as unchanged as its original. `files` are pairs of an original and its copy.
#[cfg(target_os = "linux")]
pub(super) fn adapt_to_copies<'a>(
    bytes: &mut [u8],
    files: impl Iterator<Item = (&'a Stat, &'a Stat)>,
) -> Option<()> {
    let Layout { entries, hash_length, .. } = Layout::of(bytes)?;
    // Git keeps the low half of each number. Whether it records the device depends on how it was built.
    let numbers = |Stat { changed, inode, owner, group, .. }: &Stat| {
        [changed.0 as u32, changed.1 as u32, *inode as u32, *owner, *group].map(u32::to_be_bytes)
    };
    let places = [0, 4, 20, 28, 32];
    let copies: HashMap<_, _> = files.map(|(original, copy)| (numbers(original), numbers(copy))).collect();
    for entry in entries {
        let entry = &mut bytes[entry];
        let cached = places.map(|at| [entry[at], entry[at + 1], entry[at + 2], entry[at + 3]]);
        for (at, number) in places.into_iter().zip(copies.get(&cached).into_iter().flatten()) {
            entry[at..at + 4].copy_from_slice(number);
        }
    }
    let (content, checksum) = bytes.split_at_mut(bytes.len() - hash_length);
    match hash_length {
        20 => checksum.copy_from_slice(&Sha1::digest(content)),
        _ => checksum.copy_from_slice(&Sha256::digest(content)),
    }
    Some(())
}

/// Where the parts of an index are.
struct Layout {
    entries: Vec<Range<usize>>,
    extensions: Vec<Range<usize>>,
    hash_length: usize,
}

impl Layout {
    /// An index does not say whether its repository uses SHA-1 or SHA-256, but only one of them fits.
    fn of(bytes: &[u8]) -> Option<Self> {
        [20, 32].into_iter().find_map(|hash_length| Self::with(bytes, hash_length))
    }

    fn with(bytes: &[u8], hash_length: usize) -> Option<Self> {
        let bytes = bytes.get(..bytes.len().checked_sub(hash_length)?)?;
        let number = |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let after =
            |at: usize, is_last: fn(&u8) -> bool| Some(at + bytes.get(at..)?.iter().position(is_last)? + 1);
        let version = number(4).filter(|version| bytes.starts_with(b"DIRC") && (2..=4).contains(version))?;
        let (mut entries, mut extensions, mut at) = (Vec::new(), Vec::new(), HEADER);
        for _ in 0..number(8)? {
            let flags = at + STAT + hash_length;
            let name = flags + if bytes.get(flags)? & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
            let end = match version {
                // The name follows a number of varying length, which says how much of the last name it shares.
                4 => after(after(name, |byte| *byte < 0x80)?, |byte| *byte == 0)?,
                _ => at + (after(name, |byte| *byte == 0)? - at).next_multiple_of(8),
            };
            entries.push(std::mem::replace(&mut at, end)..end);
        }
        while at < bytes.len() {
            let end = number(at + 4)?.checked_add(at + 8)?;
            extensions.push(std::mem::replace(&mut at, end)..end);
        }
        (at == bytes.len()).then_some(Self { entries, extensions, hash_length })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_refresh_keeps_the_digest_and_a_change_or_damage_does_not() {
        for (format, version) in [("sha1", 2), ("sha1", 4), ("sha256", 3), ("sha256", 4)] {
            let top = tempfile::tempdir().unwrap();
            let after = |script: &str| {
                let mut shell = std::process::Command::new("sh");
                assert!(shell.args(["-ec", script]).current_dir(&top).status().unwrap().success());
                fs::read(top.path().join(".git/index")).unwrap()
            };
            let first = after(&format!(
                "git init -q --object-format={format}; mkdir src; touch src/a src/ab é; git add src; git add -N é
                 git update-index --index-version {version}"
            ));
            let refreshed = after("touch -d 2001-01-01 src/a; git status >/dev/null");
            let digest = |bytes: &[u8]| entries_digest(bytes);
            assert!(first != refreshed && digest(&first).is_some() && digest(&first) == digest(&refreshed));
            assert_ne!(digest(&after("chmod +x src/a; git add src")), digest(&first));
            assert!((0..first.len()).all(|length| digest(&first[..length]) != digest(&first)));
            for at in 0..first.len() {
                let mut damaged = first.clone();
                damaged[at] ^= 0xff;
                assert!(at >= HEADER || digest(&damaged).is_none());
                digest(&damaged);
            }
        }
    }
}

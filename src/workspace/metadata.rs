//! File metadata other than the mode: modification times, extended attributes, ACLs and hard links.
//!
//! The functions here follow links, so they are given paths in the store, or [pinned](super::tree::Pinned) ones.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::node::{Stat, Time};
use super::stored::Listed;

/// Linux keeps a file's ACL in this extended attribute, and the ACL that a folder gives new files in the next.
const ACCESS_ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";
/// These vouch for a file's content, or give it privileges, so new content never inherits them.
const BOUND_TO_CONTENT: [&str; 3] = ["security.capability", "security.evm", "security.ima"];
/// The tags of an ACL's entries, from `linux/posix_acl.h`.
const ACL_OWNER: u8 = 0x01;
const ACL_GROUP: u8 = 0x04;
const ACL_MASK: u8 = 0x10;
const ACL_OTHERS: u8 = 0x20;
const SET_GROUP: u32 = 0o2000;
const OWNER_READ_WRITE: u32 = 0o600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Metadata {
    /// `None` leaves the time to promotion.
    pub modified: Option<Time>,
    pub attributes: Attributes,
    /// Only a file has one.
    pub identity: Option<Identity>,
    /// The file or folder of the workspace that this one is, or takes the place of. It has that one's owner.
    pub origin: Option<Listed>,
}

/// Paths with the same identity are hard links to one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Identity {
    /// A file of the workspace, by its device and inode.
    Existing(u64, u64),
    /// A file that the task made, by the name of its first copy in the store.
    New(String),
}

impl Metadata {
    /// Of what the workspace has at `path`.
    pub(super) fn existing(path: &Path, stat: &Stat, attributes: Attributes) -> Self {
        Self {
            modified: Some(stat.modified),
            attributes,
            identity: stat.kind.is_file().then_some(Identity::Existing(stat.device, stat.inode)),
            origin: Some(Listed(path.to_owned())),
        }
    }

    pub(super) fn origin(&self) -> Option<&PathBuf> {
        self.origin.as_ref().map(|origin| &origin.0)
    }

    pub(super) fn give_to(&self, place: &Path, mode: u32) -> io::Result<()> {
        set(place, mode, Some(&self.attributes), self.modified)
    }
}

/// The extended attributes that a task can change: ACLs, and those named `user.*`.
///
/// An ACL repeats the mode in three of its entries. They are blank here, so a new mode is no change to the ACL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Attributes(BTreeMap<String, Vec<u8>>);

impl Attributes {
    pub(super) fn of(place: &Path) -> io::Result<Self> {
        let changeable = all_attributes(place)?.into_iter().filter_map(|(name, value)| {
            let name = String::from_utf8(name).ok().filter(|name| is_changeable(name))?;
            Some((name.clone(), with_mode(&name, value, 0)))
        });
        Ok(Self(changeable.collect()))
    }

    /// The mode and attributes of a new file or folder in a folder that has these. `None` if the umask decides.
    pub(super) fn inherited(&self, is_folder: bool) -> Option<(u32, Self)> {
        let acl = self.0.get(DEFAULT_ACL)?;
        let allowed = |tag| acl_entries(acl).find(|entry| entry[0] == tag).map(|entry| u32::from(entry[2]));
        let group = allowed(ACL_MASK).or(allowed(ACL_GROUP));
        let mode = allowed(ACL_OWNER)? << 6 | group? << 3 | allowed(ACL_OTHERS)?;
        // With no mask, the mode says all that the ACL does.
        let own = allowed(ACL_MASK).map(|_| (ACCESS_ACL.to_owned(), with_mode(ACCESS_ACL, acl.clone(), 0)));
        let passed_on = is_folder.then(|| (DEFAULT_ACL.to_owned(), acl.clone()));
        Some((mode & if is_folder { 0o777 } else { 0o666 }, Self(own.into_iter().chain(passed_on).collect())))
    }

    /// Takes each attribute of `other` for which this has no value, or only the `inherited` one.
    pub(super) fn fill_from(&mut self, other: &Self, inherited: &Self) {
        for (name, value) in &other.0 {
            if self.0.get(name).is_none_or(|own| inherited.0.get(name) == Some(own)) {
                self.0.insert(name.clone(), value.clone());
            }
        }
    }

    /// The names of those that differ.
    pub(super) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let added = other.0.keys().filter(|name| !self.0.contains_key(*name));
        self.0.keys().filter(|name| self.0.get(*name) != other.0.get(*name)).chain(added)
    }

    /// `theirs`, with our changes to `base`. `None` if both changed one attribute, in different ways.
    pub(super) fn merged(&self, base: &Self, mut theirs: Self) -> Option<Self> {
        for name in self.differences(base) {
            let (ours, replaced) = (self.0.get(name), theirs.0.remove(name));
            if ![ours, base.0.get(name)].contains(&replaced.as_ref()) {
                return None;
            }
            theirs.0.extend(ours.map(|value| (name.clone(), value.clone())));
        }
        Some(theirs)
    }

    /// One attribute's value, for a person. An ACL is written as `getfacl` would, without the mode's entries.
    pub(super) fn describe(&self, name: &str) -> String {
        let Some(value) = self.0.get(name) else { return "none".to_owned() };
        if name != ACCESS_ACL && name != DEFAULT_ACL {
            return format!("\"{}\"", value.escape_ascii());
        }
        let entries = acl_entries(value).filter_map(|&[tag, _, allowed, _, id @ ..]| {
            let who = match tag {
                0x02 => format!("user:{}", u32::from_le_bytes(id)),
                0x08 => format!("group:{}", u32::from_le_bytes(id)),
                ACL_GROUP => "group:".to_owned(),
                _ if name == ACCESS_ACL => return None,
                ACL_OWNER => "user:".to_owned(),
                ACL_MASK => "mask:".to_owned(),
                _ => "other:".to_owned(),
            };
            let bits =
                [(4, 'r'), (2, 'w'), (1, 'x')].map(|(bit, sign)| if allowed & bit == 0 { '-' } else { sign });
            Some(format!("{who}:{}", String::from_iter(bits)))
        });
        Vec::from_iter(entries).join(",")
    }
}

/// Gives a file or folder its mode, and exactly these attributes and this time where they are given.
pub(super) fn set(
    place: &Path,
    mode: u32,
    attributes: Option<&Attributes>,
    modified: Option<Time>,
) -> io::Result<()> {
    let found = fs::metadata(place)?;
    // The workspace's own choice of group for new files stays.
    let mode = mode | if found.is_dir() { found.mode() & SET_GROUP } else { 0 };
    let mut is_mode_right = (found.mode() ^ mode) & 0o1777 == 0;
    if let Some(wanted) = attributes {
        for name in wanted.differences(&Attributes::of(place)?) {
            if found.mode() & OWNER_READ_WRITE != OWNER_READ_WRITE {
                set_mode(place, mode | OWNER_READ_WRITE)?;
            }
            is_mode_right = false;
            match wanted.0.get(name).map(|value| with_mode(name, value.clone(), mode | OWNER_READ_WRITE)) {
                Some(value) => rustix::fs::setxattr(place, name, &value, XattrFlags::empty()),
                None => rustix::fs::removexattr(place, name),
            }
            // The command ran on another file system. On this one it could not have set it either.
            .or_else(|error| {
                if error == Errno::NOTSUP && name.starts_with("user.") { Ok(()) } else { Err(error) }
            })?;
        }
    }
    if !is_mode_right {
        set_mode(place, mode)?;
    }
    modified
        .filter(|time| *time != Time(found.mtime(), found.mtime_nsec()))
        .map_or(Ok(()), |time| set_time(place, time))
}

fn set_time(place: &Path, Time(seconds, nanoseconds): Time) -> io::Result<()> {
    let set = |access, last_modification| {
        let times = Timestamps { last_access: Timespec { tv_sec: 0, tv_nsec: access }, last_modification };
        rustix::fs::utimensat(CWD, place, &times, AtFlags::empty())
    };
    match set(UTIME_OMIT, Timespec { tv_sec: seconds, tv_nsec: nanoseconds as _ }) {
        // Only its owner may choose a file's time. Whoever may write to it may still set the present one.
        Err(Errno::PERM | Errno::ROFS) => _ = set(UTIME_NOW, Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }),
        result => result?,
    }
    Ok(())
}

/// Gives a new file or folder what a task cannot change of the one that it comes from, as far as we may: its owner,
/// its group, and attributes such as a security label.
pub(super) fn inherit(place: &Path, origin: &Path) -> io::Result<()> {
    let (new, old) = (fs::metadata(place)?, fs::metadata(origin)?);
    if new.file_type() != old.file_type() {
        return Ok(());
    }
    // Only root may give a file away, but anyone may give it a group of theirs.
    let give = |owner| std::os::unix::fs::chown(place, owner, Some(old.gid()));
    _ = give(Some(old.uid())).or_else(|_| give(None));
    for (name, value) in all_attributes(origin)? {
        if !str::from_utf8(&name).is_ok_and(|name| is_changeable(name) || BOUND_TO_CONTENT.contains(&name)) {
            _ = rustix::fs::setxattr(place, OsStr::from_bytes(&name), &value, XattrFlags::empty());
        }
    }
    if old.is_dir() {
        set_mode(place, new.permissions().mode() & !SET_GROUP | old.mode() & SET_GROUP)?;
    }
    Ok(())
}

fn is_changeable(name: &str) -> bool {
    name == ACCESS_ACL
        || name == DEFAULT_ACL
        || name.starts_with("user.") && !name.starts_with("user.overlay.")
}

/// The names and values of all that we may read.
fn all_attributes(place: &Path) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    /// Linux allows no longer value, and no longer list of names.
    const LONGEST: usize = 64 << 10;
    let mut names = vec![0; LONGEST];
    let length = match rustix::fs::listxattr(place, &mut names[..]) {
        Ok(0) | Err(Errno::NOTSUP) => return Ok(Vec::new()),
        length => length?,
    };
    let (mut attributes, mut value) = (Vec::new(), vec![0; LONGEST]);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        match rustix::fs::getxattr(place, OsStr::from_bytes(name), &mut value[..]) {
            Err(Errno::ACCESS | Errno::PERM | Errno::NODATA | Errno::RANGE) => {}
            length => attributes.push((name.to_vec(), value[..length?].to_vec())),
        }
    }
    Ok(attributes)
}

/// After a version of four bytes, each entry has a tag and permissions of two, and an id of four. Low bytes come first.
fn acl_entries(acl: &[u8]) -> impl Iterator<Item = &[u8; 8]> {
    acl.get(4..).unwrap_or_default().as_chunks().0.iter()
}

/// The attribute's value, which if it is a file's own ACL now repeats `mode`.
fn with_mode(name: &str, mut value: Vec<u8>, mode: u32) -> Vec<u8> {
    let entries = value.get_mut(4..).filter(|_| name == ACCESS_ACL).unwrap_or_default();
    for [tag, _, allowed, ..] in entries.as_chunks_mut::<8>().0 {
        let shift = match *tag {
            ACL_OWNER => 6,
            ACL_MASK => 3,
            ACL_OTHERS => 0,
            _ => continue,
        };
        *allowed = (mode >> shift & 0o7) as u8;
    }
    value
}

pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

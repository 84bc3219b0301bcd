//! A folder's content, for comparing.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The mode of everything under a folder, with a file's content or a link's target.
pub type Tree = BTreeMap<PathBuf, (u32, Option<Vec<u8>>)>;

pub fn tree(root: &Path) -> Tree {
    let (mut found, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let target = fs::read_link(&path).ok().map(|target| target.into_os_string().into_vec());
            let content = target.or_else(|| metadata.is_file().then(|| fs::read(&path).unwrap()));
            found.insert(
                path.strip_prefix(root).unwrap().to_owned(),
                (metadata.permissions().mode(), content),
            );
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

//! Reads policies from the file system, which `policy` itself never touches, and replaces small files.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::policy::{Files, packs};
use crate::{Policy, PolicyError};

const MOST_MEBIBYTES: u64 = 16;

impl Policy {
    /// Compiles a `.tide` file, or the `policy.tide` in a folder, with all that it imports. If there is no such file,
    /// a name such as `packs.github` stands for that built-in pack.
    ///
    /// # Errors
    /// With every mistake that was found, files that could not be read among them.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, PolicyError> {
        if let Some(pack) = path.as_ref().to_str().and_then(packs::named).filter(|_| !path.as_ref().exists())
        {
            return Self::from_sources([("(built in)/policy.tide", &*format!("use {}", pack.name))]);
        }
        let policy = Self::compile(path.as_ref(), &Disk)?;
        // A pipe cannot be read twice, and `/dev/stdin` is another file to each process.
        let origin = std::path::absolute(path).ok().filter(|path| {
            let is_descriptor =
                ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|folder| path.starts_with(folder));
            !is_descriptor && policy.0.files.iter().all(|file| file.is_file() || file.is_dir())
        });
        Ok(policy.loaded_from(origin.map(|path| path.to_string_lossy().into_owned())))
    }

    /// Notes where a policy that has just been compiled can be loaded again.
    pub(crate) fn loaded_from(mut self, origin: Option<String>) -> Self {
        if let Some(checked) = Arc::get_mut(&mut self.0) {
            checked.snapshot.origin = origin;
        }
        self
    }

    /// What the path that it was loaded from holds now. `None` if it was given as text, or is there no more.
    pub(crate) fn reload(&self) -> Result<Option<Self>, PolicyError> {
        let origin = self.0.snapshot.origin.as_deref().map(Path::new);
        origin.filter(|path| path.is_file() || path.join("policy.tide").is_file()).map(Self::load).transpose()
    }
}

pub(crate) struct Disk;

impl Files for Disk {
    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let mut bytes = Vec::new();
        fs::File::open(path)?.take((MOST_MEBIBYTES << 20) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MOST_MEBIBYTES << 20 {
            return Err(io::Error::other(format!(
                "it is larger than {MOST_MEBIBYTES} MiB, the limit for a policy or a tool spec"
            )));
        }
        // A pipe has no real path.
        Ok((path.canonicalize().unwrap_or_else(|_| path.to_owned()), bytes))
    }

    fn links(&self, path: &Path) -> Vec<PathBuf> {
        links_to(path)
    }
}

/// The real place of each symbolic link on the way to `path`. Whoever can replace one of them can
/// make the path lead somewhere else.
pub(crate) fn links_to(path: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    let mut ways = Vec::from_iter(std::path::absolute(path));
    while let Some(way) = ways.pop() {
        for step in way.ancestors() {
            if let Ok(target) = fs::read_link(step)
                && let (Some(Ok(folder)), Some(name)) =
                    (step.parent().map(Path::canonicalize), step.file_name())
                && !links.contains(&folder.join(name))
            {
                links.push(folder.join(name));
                ways.push(folder.join(target));
            }
        }
    }
    links
}

/// Writes a file, durably and in one step: a reader finds the old text or the new. It keeps its mode and its owner.
#[cfg(any(feature = "cli", feature = "mcp"))]
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    use std::io::Write;
    use std::os::unix::fs::{MetadataExt, fchown};
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    fs::File::open(folder)?.sync_all()
}

//! Reads policies from the file system, which `policy` itself never touches.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::policy::Files;
use crate::{Policy, PolicyError};

impl Policy {
    /// Compiles a `.tide` file, or the `policy.tide` in a folder, with all that it imports.
    ///
    /// # Errors
    /// With every mistake that was found, files that could not be read among them.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, PolicyError> {
        Self::compile(path.as_ref(), &Disk)
    }
}

struct Disk;

impl Files for Disk {
    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let bytes = fs::read(path)?;
        // A pipe has no real path.
        Ok((path.canonicalize().unwrap_or_else(|_| path.to_owned()), bytes))
    }
}

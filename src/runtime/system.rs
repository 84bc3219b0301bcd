//! Small helpers around the operating system: private folders, randomness, the clock and paths as text.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

use super::error::{Result, RuntimeError};

pub(crate) fn private_folder(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(RuntimeError::io("create", path))
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()));
    filled.map(|()| bytes).map_err(RuntimeError::io("read random bytes from", Path::new("the system")))
}

/// That long from now, and at most a century.
pub(crate) fn later(wait: Duration) -> SystemTime {
    SystemTime::now() + wait.min(Duration::from_secs(100 * 365 * 24 * 60 * 60))
}

/// A path as a trace holds it. Names that differ in bytes that are not text stay different.
pub(crate) fn name_of(path: &Path) -> String {
    let chunks = path.as_os_str().as_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

pub(super) fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&jiff::Timestamp::try_from(*time).map_err(serde::ser::Error::custom)?)
}

/// To the millisecond, as the journal keeps times.
#[cfg(feature = "serve")]
pub(super) fn rfc3339_milliseconds<S: Serializer>(
    time: &SystemTime,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer
        .collect_str(&format_args!("{:.3}", jiff::Timestamp::try_from(*time).unwrap_or(jiff::Timestamp::MAX)))
}

pub(super) fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    name_of(path).serialize(serializer)
}

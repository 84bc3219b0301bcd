//! The file of a backup: a tar archive in gzip, whose checksum shows if it is damaged or cut off.

use std::collections::HashMap;
use std::fs::{self, File, FileType};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, Header};
use walkdir::WalkDir;

use crate::runtime::RuntimeError;
use crate::runtime::error::Result;

/// The first entry.
pub(super) const ABOUT: &str = "tidegate-backup.json";

pub(super) struct Writer {
    builder: Builder<GzEncoder<File>>,
    /// Where it is written, for errors.
    path: PathBuf,
    /// The kind of each entry so far, and the inode, size and time of change of its file.
    added: HashMap<PathBuf, (FileType, [i64; 4])>,
}

impl Writer {
    pub(super) fn new(file: File, path: &Path, about: &str) -> Result<Self> {
        let builder = Builder::new(GzEncoder::new(file, Compression::fast()));
        let mut writer = Self { builder, path: path.to_owned(), added: HashMap::new() };
        writer.add_text(Path::new(ABOUT), about).map(|()| writer)
    }

    pub(super) fn add_text(&mut self, name: &Path, text: &str) -> Result<()> {
        let mut header = Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        self.builder
            .append_data(&mut header, name, text.as_bytes())
            .map_err(RuntimeError::io("write", &self.path))
    }

    /// Adds what is at `top` and under it, which others may be changing. Given again, it adds what has changed, and the
    /// later entry counts. What vanishes is left out, and so is what cannot be read if `has_scratch`.
    pub(super) fn add_tree(&mut self, name: &Path, top: &Path, has_scratch: bool) -> Result<()> {
        let mut entries = WalkDir::new(top).into_iter();
        while let Some(entry) = entries.next() {
            let path = entry
                .as_ref()
                .map_or_else(|error| error.path().unwrap_or(top), |entry| entry.path())
                .to_owned();
            let inner = path.strip_prefix(top).into_iter().flatten();
            let (name, was_folder) = (
                name.iter().chain(inner).collect(),
                entry.as_ref().is_ok_and(|own| own.file_type().is_dir()),
            );
            let added = entry.map_err(io::Error::from).and_then(|_| open(&path, path == top));
            match added {
                Ok((found, content)) => {
                    let fits =
                        self.add(name, &found, content).map_err(RuntimeError::io("write", &self.path))?;
                    if !fits && was_folder {
                        entries.skip_current_dir();
                    }
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) if error.kind() == ErrorKind::PermissionDenied && has_scratch => {}
                Err(error) => return Err(RuntimeError::io("read", &path)(error)),
            }
        }
        Ok(())
    }

    /// False if an entry of another kind has the name, since one could not be unpacked over the other.
    fn add(&mut self, name: PathBuf, found: &fs::Metadata, content: Content) -> io::Result<bool> {
        let now =
            (found.file_type(), [found.ino() as i64, found.size() as i64, found.ctime(), found.ctime_nsec()]);
        if let Some(earlier) = self.added.get(&name).filter(|earlier| **earlier == now || earlier.0 != now.0)
        {
            return Ok(earlier.0 == now.0);
        }
        let mut header = Header::new_gnu();
        header.set_metadata(found);
        match content {
            // An entry must have the size that its header gives, even if the file has shrunk since.
            Content::File(file) => {
                self.builder.append_data(&mut header, &name, file.chain(io::repeat(0)).take(found.size()))?
            }
            Content::Link(target) => self.builder.append_link(&mut header, &name, target)?,
            Content::Folder => self.builder.append_data(&mut header, &name, io::empty())?,
            Content::Special => return Ok(true),
        }
        self.added.insert(name, now);
        Ok(true)
    }

    /// On return, the file is durable.
    pub(super) fn finish(self) -> Result<()> {
        let file = self.builder.into_inner().and_then(GzEncoder::finish);
        file.and_then(|file| file.sync_all()).map_err(RuntimeError::io("write", &self.path))
    }
}

enum Content {
    File(File),
    Link(PathBuf),
    Folder,
    /// A socket, a pipe or a device.
    Special,
}

/// A link at the top is followed, since a key is often given by one. Below it, a command may put one in a file's place.
fn open(path: &Path, follows: bool) -> io::Result<(fs::Metadata, Content)> {
    use rustix::fs::{Mode, OFlags};
    let found = if follows { path.metadata() } else { path.symlink_metadata() }?;
    if found.is_symlink() {
        return Ok((found, Content::Link(path.read_link()?)));
    } else if !found.is_file() {
        let content = if found.is_dir() { Content::Folder } else { Content::Special };
        return Ok((found, content));
    }
    let flags = OFlags::CLOEXEC | OFlags::NONBLOCK | if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let found = file.metadata()?;
    let content = if found.is_file() { Content::File(file) } else { Content::Special };
    Ok((found, content))
}

/// Whether the file begins as a backup does.
pub(super) fn is_backup(file: &File) -> bool {
    let mut name = [0; ABOUT.len()];
    GzDecoder::new(file).read_exact(&mut name).is_ok() && name == *ABOUT.as_bytes()
}

/// Opens a backup, and reads all of it to see that it is whole.
pub(super) fn open_whole(path: &Path) -> Result<File> {
    let mut file = File::open(path).map_err(RuntimeError::io("read", path))?;
    let is_backup = is_backup(&file);
    file.rewind().map_err(RuntimeError::io("read", path))?;
    let problem = match is_backup.then(|| io::copy(&mut GzDecoder::new(&file), &mut io::sink())) {
        None => "is not a file that `tidegate backup` wrote, or its beginning is damaged".to_owned(),
        Some(Err(error)) => format!("is damaged or cut off ({error})"),
        Some(Ok(_)) => return file.rewind().map(|()| file).map_err(RuntimeError::io("read", path)),
    };
    Err(RuntimeError::StoreSetup(format!("{} {problem}, so nothing was restored", crate::escape::path(path))))
}

/// On return, what was unpacked is durable. No entry can lead out of `folder`.
pub(super) fn unpack(file: File, folder: &Path) -> Result<()> {
    let unpack = || {
        Archive::new(GzDecoder::new(file)).unpack(folder).map_err(|error| {
            // The archive's own error names the entry, and keeps the reason to itself.
            io::Error::new(error.kind(), format!("{error} ({})", error.kind()))
        })?;
        for entry in WalkDir::new(folder).into_iter().flatten().filter(|entry| !entry.path_is_symlink()) {
            match File::open(entry.path()) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                opened => opened?.sync_all()?,
            }
        }
        Ok(())
    };
    unpack().map_err(RuntimeError::io("unpack the backup in", folder))
}

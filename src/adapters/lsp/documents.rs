//! The documents that the editor has open, and conversions between byte offsets and protocol positions.
//!
//! An open document's unsaved text takes the place of the file on disk.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use url::Url;

use crate::diagnostic::Source;
use crate::disk::Disk;
use crate::policy::Files;
use crate::policy::imports;
use crate::tools::normal::normal_path;

/// Ends the name of a made-up policy that imports one spec, so that the spec can be checked alone.
const ALONE: &str = ".alone";

#[derive(Default)]
pub(super) struct Documents {
    /// By URI, as the editor spells it.
    open: BTreeMap<String, Document>,
    /// Holds copies of the standard library for the editor to open.
    library: OnceCell<Option<TempDir>>,
}

pub(super) struct Document {
    pub path: PathBuf,
    /// With `\n` for its line ends, as the compiler reads it. Lines and columns are the same.
    pub text: String,
    pub version: Option<i64>,
}

impl Document {
    pub(super) fn is_spec(&self) -> bool {
        imports::is_yaml(&self.path)
    }
}

impl Documents {
    pub(super) fn get(&self, uri: &str) -> Option<&Document> {
        self.open.get(uri)
    }

    pub(super) fn open(&mut self, uri: &str, document: &Json) {
        let file =
            Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        // A buffer that was never saved imports from the current folder.
        let path = self.identity(&file.unwrap_or_else(|| uri.replace('/', "-").into()));
        let text = one_line_end(document["text"].as_str().unwrap_or_default());
        self.open.insert(uri.to_owned(), Document { path, text, version: document["version"].as_i64() });
    }

    pub(super) fn change(&mut self, uri: &str, params: &Json) {
        let Some(Document { text, version, .. }) = self.open.get_mut(uri) else { return };
        *version = params["textDocument"]["version"].as_i64();
        for change in params["contentChanges"].as_array().into_iter().flatten() {
            let Some(new) = change["text"].as_str() else { continue };
            let start = offset(text, &change["range"]["start"]).unwrap_or(0);
            let end = offset(text, &change["range"]["end"]).unwrap_or(text.len());
            text.replace_range(start..end.max(start), &one_line_end(new));
        }
    }

    pub(super) fn close(&mut self, uri: &str) {
        self.open.remove(uri);
    }

    /// One name for a file, whether or not it has been saved.
    pub(super) fn identity(&self, path: &Path) -> PathBuf {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let real = path.canonicalize().ok().or_else(in_real_folder);
        real.unwrap_or_else(|| normal_path(&path.to_string_lossy()).into())
    }

    /// Which of a policy's sources is the file with this identity.
    pub(super) fn position(&self, sources: &[Source], file: &Path) -> Option<usize> {
        sources.iter().position(|source| self.identity(source.name.as_ref()) == file)
    }

    /// The file that `use "path"` names.
    pub(super) fn imported(&self, importer: &Source, path: &str) -> PathBuf {
        let path = Path::new(&importer.name).with_file_name(path);
        self.identity(&if path.is_dir() { path.join("policy.tide") } else { path })
    }

    pub(super) fn uri_of(&self, source: &Source) -> Option<String> {
        let path = if imports::is_library(source) {
            self.copy(source)?
        } else {
            self.identity(source.name.as_ref())
        };
        let open = self.open.iter().find(|(_, document)| document.path == path);
        open.map(|(uri, _)| uri.clone()).or_else(|| Url::from_file_path(path).ok().map(String::from))
    }

    fn copy(&self, module: &Source) -> Option<PathBuf> {
        let folder = self.library.get_or_init(|| TempDir::with_prefix("tidegate-").ok()).as_ref()?;
        let path = folder.path().join(format!("{}.tide", module.name));
        if !path.exists() {
            fs::write(&path, &module.text).ok()?;
            let mut permissions = path.metadata().ok()?.permissions();
            permissions.set_readonly(true);
            fs::set_permissions(&path, permissions).ok()?;
        }
        Some(self.identity(&path))
    }

    /// The policies that the open documents are parts of. An editor may well send YAML that is no spec.
    pub(super) fn roots(&self) -> BTreeSet<PathBuf> {
        let roots = self.open.values().map(|document| (document, self.root_of(document)));
        let is_ours = |(document, root): &(&Document, PathBuf)| {
            !root.to_string_lossy().ends_with(ALONE) || document.text.contains("capabilit")
        };
        roots.filter(is_ours).map(|(_, root)| root).collect()
    }

    /// A file may use names that only the policy which imports it defines. So it is checked as a part
    /// of the nearest `policy.tide` that imports it, or else of a policy that is open or beside it.
    pub(super) fn root_of(&self, document: &Document) -> PathBuf {
        let path = &document.path;
        let above = path.ancestors().skip(1).map(|folder| folder.join("policy.tide"));
        let open = self.open.values().map(|other| other.path.clone());
        let entries = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let beside: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
        let mut candidates = above.chain(open).chain(beside).filter(|candidate| {
            candidate.extension().is_some_and(|extension| extension == "tide")
                && (candidate != path || path.ends_with("policy.tide"))
        });
        candidates.find(|candidate| imports::gather(candidate, self).files.contains(path)).unwrap_or_else(
            || {
                let mut alone = path.clone().into_os_string();
                alone.push(if document.is_spec() { ALONE } else { "" });
                alone.into()
            },
        )
    }
}

impl Files for Documents {
    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let identity = self.identity(path);
        if let Some(document) = self.open.values().find(|document| document.path == identity) {
            return Ok((identity, document.text.clone().into_bytes()));
        }
        if let Some(spec) = path.to_string_lossy().strip_suffix(ALONE) {
            return Ok((identity, format!("use std.secrets use tools {}", json!(spec)).into_bytes()));
        }
        // A half-typed path may name a pipe or a terminal, and reading that would never end.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        Disk.read(path)
    }
}

fn one_line_end(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The byte at a position, which counts UTF-16 units. One past the end of its line or text is at that end.
pub(super) fn offset(text: &str, position: &Json) -> Option<usize> {
    let number = |key: &str| usize::try_from(position[key].as_u64()?).ok();
    let (line, mut units) = (number("line")?, number("character")?);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let is_passed = |character: &char| {
        units.checked_sub(character.len_utf16()).map(|rest| units = rest).is_some() && *character != '\n'
    };
    Some(start + text[start..].chars().take_while(is_passed).map(char::len_utf8).sum::<usize>())
}

pub(super) fn range(text: &str, bytes: Range<usize>) -> Json {
    let position = |byte| {
        let before = &text[..text.floor_char_boundary(byte)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        json!({ "line": before.matches('\n').count(), "character": line.encode_utf16().count() })
    };
    json!({ "start": position(bytes.start), "end": position(bytes.end) })
}

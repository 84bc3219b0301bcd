//! Encodes a call's arguments as a request's body: as JSON, as a form, or one argument alone.
//!
//! An attachment is read from its frozen copy, and never from the path that the call names.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};
use url::form_urlencoded;
use walkdir::WalkDir;

use crate::escape::printable;
use crate::runtime::host::Request;
use crate::tools::selector::{Place, each_part};
use crate::tools::value::scalar_text;
use crate::tools::{Tool, normal};

/// For all the files of one request, which are held in memory.
const MOST_MEGABYTES: u64 = 100;

pub(super) struct Content {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

impl Content {
    fn new(media_type: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { media_type: media_type.into(), bytes: bytes.into() }
    }
}

/// One file, or each file in a folder, with its name.
#[derive(Default)]
struct Attachment {
    files: Vec<(String, Content)>,
    is_folder: bool,
}

pub(super) struct Encoder<'a> {
    tool: &'a Tool,
    request: &'a Request,
    bytes_left: u64,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(tool: &'a Tool, request: &'a Request) -> Self {
        Self { tool, request, bytes_left: MOST_MEGABYTES * 1_000_000 }
    }

    /// `path` is where `value` is among the arguments.
    pub(super) fn json(&mut self, mut value: Json, path: &[Place<'_>]) -> Result<Content, String> {
        self.embed(&mut value, path)?;
        Ok(Content::new("application/json", value.to_string()))
    }

    pub(super) fn form(&mut self, arguments: &Map<String, Json>) -> Result<Content, String> {
        if !self.tool.arguments.iter().any(|argument| argument.is_attachment()) {
            let text =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(arguments)).finish();
            return Ok(Content::new("application/x-www-form-urlencoded", text));
        }
        let mut parts = Vec::new();
        for (path, text) in scalars(arguments) {
            let head = format!("Content-Disposition: form-data; name={}", quoted(&field_name(&path)));
            if !self.is_attachment(&path) {
                parts.push((head, text.into_bytes()));
                continue;
            }
            for (name, Content { media_type, bytes }) in self.read(&text)?.files {
                parts.push((
                    format!("{head}; filename={}\r\nContent-Type: {media_type}", quoted(&name)),
                    bytes,
                ));
            }
        }
        Ok(multipart(parts))
    }

    /// One argument as it is, or the file that it names.
    pub(super) fn argument(&mut self, key: &str, value: &Json) -> Result<Content, String> {
        let path = [Place::Member(key)];
        match value {
            Json::String(name) if self.is_attachment(&path) => {
                let Attachment { mut files, is_folder } = self.read(name)?;
                let file = files.pop().filter(|_| !is_folder);
                file.map(|(_, content)| content).ok_or_else(|| format!("`{key}` must name one file"))
            }
            Json::Array(_) | Json::Object(_) => self.json(value.clone(), &path),
            _ => Ok(Content::new("text/plain; charset=utf-8", &*scalar_text(value))),
        }
    }

    fn is_attachment(&self, path: &[Place<'_>]) -> bool {
        self.tool.arguments.iter().any(|argument| argument.is_attachment() && argument.covers(path))
    }

    /// Puts each file in place of its name.
    fn embed(&mut self, value: &mut Json, path: &[Place<'_>]) -> Result<(), String> {
        match value {
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.embed(item, &[path, &[Place::Index(index)]].concat())?;
                }
            }
            Json::Object(members) => {
                for (key, member) in members {
                    self.embed(member, &[path, &[Place::Member(key)]].concat())?;
                }
            }
            Json::String(name) if !name.is_empty() && self.is_attachment(path) => {
                let Attachment { files, is_folder } = self.read(name)?;
                let mut files = files.into_iter().map(|(name, content)| {
                    json!({"filename": name, "type": content.media_type, "content": STANDARD.encode(content.bytes)})
                });
                *value = if is_folder { files.collect() } else { files.next().unwrap_or_default() };
            }
            _ => {}
        }
        Ok(())
    }

    fn read(&mut self, written: &str) -> Result<Attachment, String> {
        if written.is_empty() {
            return Ok(Attachment::default());
        }
        let (shown, normal) = (printable(written), normal::normal_path(written));
        let copy = self.request.files.get(written).or_else(|| self.request.files.get(&normal));
        let copy = copy.ok_or_else(|| format!("there is no copy of `{shown}` to send"))?;
        let unreadable =
            |error: &dyn std::fmt::Display| format!("cannot read the copy of `{shown}`: {error}");
        let mut files = Vec::new();
        for entry in WalkDir::new(copy).sort_by_file_name() {
            let entry = entry.map_err(|error| unreadable(&error))?;
            if entry.file_type().is_dir() {
                continue;
            }
            if !entry.file_type().is_file() {
                return Err(format!("`{shown}` is or holds something other than a file, such as a link"));
            }
            let mut bytes = Vec::new();
            File::open(entry.path())
                .and_then(|file| file.take(self.bytes_left + 1).read_to_end(&mut bytes))
                .map_err(|error| unreadable(&error))?;
            self.bytes_left = (self.bytes_left.checked_sub(bytes.len() as u64))
                .ok_or_else(|| format!("the files come to more than {MOST_MEGABYTES} MB"))?;
            let inside = entry.path().strip_prefix(copy).map_err(|error| unreadable(&error))?;
            let own_name = Path::new(&normal).file_name().into_iter();
            let name =
                own_name.chain(inside).map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
            let media_type = mime_guess::from_path(&name).first_or_octet_stream().to_string();
            files.push((name, Content { media_type, bytes }));
        }
        Ok(Attachment { files, is_folder: copy.is_dir() })
    }
}

/// Joins parts, each with its headers. The boundary is their digest, which no part can hold. Libraries pick a random
/// one, but a receiver of an idempotency key expects each attempt to have the same bytes.
fn multipart(parts: Vec<(String, Vec<u8>)>) -> Content {
    let mut digest = Sha256::new();
    for (head, part) in &parts {
        digest = digest.chain_update(head).chain_update(part);
    }
    let (boundary, mut bytes) = (crate::digest::hex(&digest.finalize()), Vec::new());
    for (head, part) in parts {
        bytes.extend([format!("--{boundary}\r\n{head}\r\n\r\n").as_bytes(), &part, b"\r\n"].concat());
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Content::new(format!("multipart/form-data; boundary={boundary}"), bytes)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C"))
}

/// The arguments as the fields of a form or a query.
pub(super) fn pairs(arguments: &Map<String, Json>) -> Vec<(String, String)> {
    scalars(arguments).into_iter().map(|(path, text)| (field_name(&path), text)).collect()
}

fn scalars(arguments: &Map<String, Json>) -> Vec<(Vec<Place<'_>>, String)> {
    let mut found = Vec::new();
    for (key, value) in arguments {
        each_part(value, &mut vec![Place::Member(key)], &mut |path, text| {
            if !matches!(path.last(), Some(Place::Key(_))) {
                found.push((path.to_vec(), text.to_owned()));
            }
        });
    }
    found
}

/// `items[0][price]`. A list of plain values repeats its name.
fn field_name(path: &[Place<'_>]) -> String {
    let steps = path.iter().enumerate().map(|(depth, place)| match place {
        Place::Index(_) if depth + 1 == path.len() => String::new(),
        Place::Index(index) => format!("[{index}]"),
        Place::Member(name) | Place::Key(name) if depth == 0 => (*name).to_owned(),
        Place::Member(name) | Place::Key(name) => format!("[{name}]"),
    });
    steps.collect()
}

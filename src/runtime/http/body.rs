//! Arguments as a request's body. An attachment is read from its frozen copy, and never from the
//! path that the call names.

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
use crate::tools::selector::Place;
use crate::tools::value::scalar_text;
use crate::tools::{Tool, normal};

/// For all the files of one request, which are held in memory.
const MOST_MEGABYTES: u64 = 100;

pub(super) struct Content {
    /// The media type.
    pub kind: String,
    pub bytes: Vec<u8>,
}

pub(super) fn json(
    tool: &Tool,
    request: &Request,
    mut arguments: Map<String, Json>,
) -> Result<Content, String> {
    let mut files = Files::new(tool, request);
    for (key, value) in &mut arguments {
        files.embed(value, &[Place::Member(key)])?;
    }
    Ok(Content { kind: "application/json".to_owned(), bytes: Json::from(arguments).to_string().into_bytes() })
}

pub(super) fn form(tool: &Tool, request: &Request, arguments: &Map<String, Json>) -> Result<Content, String> {
    if !tool.arguments.iter().any(|argument| argument.is_attachment()) {
        let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(arguments)).finish();
        return Ok(Content {
            kind: "application/x-www-form-urlencoded".to_owned(),
            bytes: text.into_bytes(),
        });
    }
    let quoted =
        |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C");
    let (mut files, mut parts) = (Files::new(tool, request), Vec::new());
    for (path, text) in scalars(arguments) {
        let head = format!("Content-Disposition: form-data; name=\"{}\"", quoted(&field_name(&path)));
        if !files.is_named_at(&path) {
            parts.push((head, text.into_bytes()));
            continue;
        }
        for (name, content) in files.read(&text)?.files {
            let head = format!("{head}; filename=\"{}\"\r\nContent-Type: {}", quoted(&name), content.kind);
            parts.push((head, content.bytes));
        }
    }
    // No part can hold a digest of itself, and each attempt has the same bytes, as receivers of a key expect.
    let digest = parts
        .iter()
        .fold(Sha256::new(), |digest, (head, bytes)| digest.chain_update(head).chain_update(bytes));
    let boundary = crate::digest::hex(&digest.finalize());
    let mut bytes = Vec::new();
    for (head, part) in parts {
        bytes.extend([format!("--{boundary}\r\n{head}\r\n\r\n").as_bytes(), &part, b"\r\n"].concat());
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(Content { kind: format!("multipart/form-data; boundary={boundary}"), bytes })
}

pub(super) fn as_it_is(tool: &Tool, request: &Request, key: &str, value: &Json) -> Result<Content, String> {
    let (mut files, path) = (Files::new(tool, request), [Place::Member(key)]);
    match value {
        Json::String(name) if files.is_named_at(&path) => {
            let Attachment { mut files, is_folder } = files.read(name)?;
            let file = files.pop().filter(|_| !is_folder);
            file.map(|(_, content)| content).ok_or_else(|| format!("`{key}` must name one file"))
        }
        Json::Array(_) | Json::Object(_) => {
            let mut value = value.clone();
            files.embed(&mut value, &path)?;
            Ok(Content { kind: "application/json".to_owned(), bytes: value.to_string().into_bytes() })
        }
        _ => Ok(Content {
            kind: "text/plain; charset=utf-8".to_owned(),
            bytes: scalar_text(value).as_bytes().into(),
        }),
    }
}

/// The arguments as the fields of a form or a query.
pub(super) fn pairs(arguments: &Map<String, Json>) -> Vec<(String, String)> {
    scalars(arguments).into_iter().map(|(path, text)| (field_name(&path), text)).collect()
}

fn scalars(arguments: &Map<String, Json>) -> Vec<(Vec<Place<'_>>, String)> {
    let mut found = Vec::new();
    for (key, value) in arguments {
        crate::tools::selector::each_part(value, &mut vec![Place::Member(key)], &mut |path, text| {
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

/// One file, or each file in a folder, with its name.
struct Attachment {
    files: Vec<(String, Content)>,
    is_folder: bool,
}

struct Files<'a> {
    tool: &'a Tool,
    request: &'a Request,
    bytes_left: u64,
}

impl<'a> Files<'a> {
    fn new(tool: &'a Tool, request: &'a Request) -> Self {
        Self { tool, request, bytes_left: MOST_MEGABYTES * 1_000_000 }
    }

    fn is_named_at(&self, path: &[Place<'_>]) -> bool {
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
            Json::String(name) if !name.is_empty() && self.is_named_at(path) => {
                let Attachment { files, is_folder } = self.read(name)?;
                let mut files = files.into_iter().map(|(name, content)| {
                    json!({"filename": name, "type": content.kind, "content": STANDARD.encode(content.bytes)})
                });
                *value = if is_folder { files.collect() } else { files.next().unwrap_or_default() };
            }
            _ => {}
        }
        Ok(())
    }

    fn read(&mut self, written: &str) -> Result<Attachment, String> {
        if written.is_empty() {
            return Ok(Attachment { files: Vec::new(), is_folder: false });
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
            let kind = mime_guess::from_path(&name).first_or_octet_stream().to_string();
            files.push((name, Content { kind, bytes }));
        }
        Ok(Attachment { files, is_folder: copy.is_dir() })
    }
}

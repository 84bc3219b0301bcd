//! How to start or reach each server, from the command line or an `mcpServers` file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::Error;
use crate::digest::digest;

/// A server behind the proxy.
pub struct Server {
    pub(super) name: String,
    pub(super) address: Address,
}

pub(super) enum Address {
    Program { words: Vec<String>, variables: BTreeMap<String, String>, folder: PathBuf },
    Url { url: String, headers: BTreeMap<String, String> },
}

/// One server in the file. Clients add keys of their own, which are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

fn read(file: &Path) -> Result<Vec<Server>, String> {
    let bytes = std::fs::read(file).map_err(|error| format!("cannot read it: {error}"))?;
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
    let json: Json = serde_json::from_slice(bytes).map_err(|error| format!("it is not JSON: {error}"))?;
    let entries = ["mcpServers", "servers"].iter().find_map(|key| json[key].as_object());
    let mut servers = Vec::new();
    for (name, entry) in entries.ok_or("it has no object called `mcpServers`")? {
        let about = |problem: String| format!("the server {name:?}: {problem}");
        // Serde's own message would quote the value, which may be a token.
        let entry = Entry::deserialize(entry).map_err(|_| about(SHAPE.to_owned()))?;
        if !entry.disabled {
            let address = entry.expanded().and_then(Entry::address).map_err(about)?;
            servers.push(Server { name: name.clone(), address });
        }
    }
    if servers.is_empty() { Err("it names no server".to_owned()) } else { Ok(servers) }
}

const SHAPE: &str = "it must be an object in which `command`, `cwd` and `url` are strings, `args` is a list of strings, \
                     and `env` and `headers` are objects of strings";

impl Entry {
    fn expanded(mut self) -> Result<Self, String> {
        let single = self.command.iter_mut().chain(&mut self.cwd).chain(&mut self.url);
        for text in single.chain(&mut self.args).chain(self.env.values_mut()).chain(self.headers.values_mut())
        {
            *text = expand(text)?;
        }
        Ok(self)
    }

    fn address(self) -> Result<Address, String> {
        match (self.command, self.url) {
            _ if self.kind.as_deref() == Some("sse") => {
                Err("the old SSE transport is not supported; give its streamable HTTP address".to_owned())
            }
            (Some(command), None) => {
                let folder = std::path::absolute(self.cwd.as_deref().unwrap_or("."));
                let folder = folder.map_err(|error| format!("its folder cannot be found: {error}"))?;
                Ok(Address::Program {
                    words: [vec![command], self.args].concat(),
                    variables: self.env,
                    folder,
                })
            }
            (None, Some(url)) if is_url(&url) => Ok(Address::Url { url, headers: self.headers }),
            (None, Some(_)) => Err("`url` must be an http or https URL".to_owned()),
            _ => Err("it must have either `command` or `url`".to_owned()),
        }
    }
}

fn is_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// Fills in `${NAME}` and `${NAME:-default}`.
fn expand(mut text: &str) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, (inside, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = std::env::var(name).ok().or(default.map(str::to_owned));
        filled += before;
        filled += &value.ok_or_else(|| format!("the environment variable {name:?} is not set"))?;
        text = after;
    }
    Ok(filled + text)
}

impl Server {
    /// The servers in a JSON file with `mcpServers`.
    ///
    /// # Errors
    /// If the file cannot be read, is malformed, or uses a variable that is not set.
    pub fn read_all(file: &Path) -> Result<Vec<Self>, Error> {
        read(file).map_err(|problem| Error::Config(format!("{}: {problem}", file.display())))
    }

    /// The server with this program and arguments, or this URL.
    ///
    /// # Errors
    /// If there are no words.
    pub fn from_words(words: &[String]) -> Result<Self, Error> {
        let (first, rest) =
            words.split_first().ok_or_else(|| Error::Config("name a server after --".to_owned()))?;
        let url = url::Url::parse(first).ok().filter(|_| is_url(first) && rest.is_empty());
        let name = url.as_ref().map_or(first.rsplit('/').next(), url::Url::host_str).unwrap_or_default();
        let entry = match url {
            Some(_) => Entry { url: Some(first.clone()), ..Entry::default() },
            None => Entry { command: Some(first.clone()), args: rest.to_vec(), ..Entry::default() },
        };
        Ok(Self { name: name.to_owned(), address: entry.address().map_err(Error::Config)? })
    }

    /// The folder that it is started in, if the proxy starts it.
    pub(super) fn folder(&self) -> Option<&Path> {
        if let Address::Program { folder, .. } = &self.address { Some(folder) } else { None }
    }

    /// A digest that is the same from one start to the next. Variables and headers are left out, since tokens are replaced.
    pub(super) fn identity(&self) -> String {
        let identity = match &self.address {
            Address::Program { words, folder, .. } => {
                let real = |word: &String| folder.join(word).canonicalize().unwrap_or_else(|_| word.into());
                json!(Vec::from_iter(words.iter().map(|word| real(word).to_string_lossy().into_owned())))
            }
            Address::Url { url, .. } => json!(url),
        };
        digest(identity.to_string().as_bytes())
    }
}

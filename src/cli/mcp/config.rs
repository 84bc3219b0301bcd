//! The servers to stand in front of, from the command line or an `mcpServers` file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value as Json, json};

pub(super) struct Server {
    pub name: String,
    pub address: Address,
}

pub(super) enum Address {
    Program { words: Vec<String>, variables: BTreeMap<String, String>, folder: PathBuf },
    Url { url: String, headers: BTreeMap<String, String> },
}

/// Clients add keys of their own, which are passed over.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with `command` or `url`")]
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

pub(super) fn read(file: &Path) -> Result<Vec<Server>, String> {
    let servers = || {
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
                servers.push(Server {
                    name: name.clone(),
                    address: entry.expanded().and_then(Entry::address).map_err(about)?,
                });
            }
        }
        if servers.is_empty() { Err("it names no server".to_owned()) } else { Ok(servers) }
    };
    servers().map_err(|problem: String| format!("{}: {problem}", file.display()))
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
    pub(super) fn of_words(words: &[String]) -> Result<Self, String> {
        let (first, rest) = words.split_first().ok_or("name a server after --")?;
        let (name, entry) = match url::Url::parse(first).ok().filter(|_| is_url(first) && rest.is_empty()) {
            Some(url) => {
                (url.host_str().map(str::to_owned), Entry { url: Some(first.clone()), ..Entry::default() })
            }
            None => (
                first.rsplit('/').next().map(str::to_owned),
                Entry { command: Some(first.clone()), args: rest.to_vec(), ..Entry::default() },
            ),
        };
        Ok(Self { name: name.unwrap_or_default(), address: entry.address()? })
    }

    /// The same from one start to the next. Variables and headers are left out, since tokens are replaced.
    pub(super) fn identity(&self) -> String {
        let identity = match &self.address {
            Address::Program { words, folder, .. } => {
                let real = |word: &String| folder.join(word).canonicalize().unwrap_or_else(|_| word.into());
                json!(Vec::from_iter(words.iter().map(|word| real(word).to_string_lossy().into_owned())))
            }
            Address::Url { url, .. } => json!(url),
        };
        super::digest(identity.to_string().as_bytes())
    }
}

//! What is kept about signing in to one server, in a private file of the state folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::digest::digest;
use crate::runtime::{Store, private_folder};

const FOLDER: &str = "mcp-logins";
const VERSION: u32 = 1;

/// How Tidegate presents itself to a server's authorization server. By default, it registers there by itself.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct OAuthClient {
    /// The id of a client that is registered already.
    pub id: Option<String>,
    /// That client's secret, if it has one.
    pub secret: Option<String>,
    /// Where on loopback the browser is sent back to. By default, a free port.
    pub redirect_uri: Option<String>,
    /// By default, those that the server asks for.
    pub scopes: Vec<String>,
}

impl OAuthClient {
    /// These settings, with `earlier` ones in the place of those that are not given.
    pub(super) fn or(self, earlier: Self) -> Self {
        let is_same_client = self.id.is_none() || self.id == earlier.id;
        Self {
            secret: self.secret.or(earlier.secret.filter(|_| is_same_client)),
            id: self.id.or(earlier.id),
            redirect_uri: self.redirect_uri.or(earlier.redirect_uri),
            scopes: if self.scopes.is_empty() { earlier.scopes } else { self.scopes },
        }
    }
}

/// A remote server, as its settings give it.
#[derive(Clone, Deserialize, Serialize)]
pub(in crate::adapters::mcp) struct Account {
    pub name: String,
    pub url: String,
    pub client: OAuthClient,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Record {
    version: u32,
    pub account: Account,
    /// The `WWW-Authenticate` header with which the server has turned a proxy away, since the last sign-in.
    pub challenge: Option<String>,
    pub grant: Option<Grant>,
}

/// What came of signing in.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Grant {
    /// rmcp's `StoredCredentials`: the tokens, their client and their issuer.
    pub credentials: Json,
    pub client_secret: Option<String>,
    /// The challenge that led to the authorization server, which does so again for a refresh.
    pub challenge: Option<String>,
    /// The server had a private address, so its authorization server may have one.
    pub is_on_private_network: bool,
}

impl Grant {
    pub(super) fn access_token(&self) -> Option<&str> {
        self.credentials["token_response"]["access_token"].as_str()
    }

    /// Whether the access token has less than half a minute left, and less than half of its life.
    pub(super) fn expires_soon(&self) -> bool {
        let (received, life) =
            (&self.credentials["token_received_at"], &self.credentials["token_response"]["expires_in"]);
        received.as_i64().zip(life.as_i64()).is_some_and(|(received, life)| {
            jiff::Timestamp::now().as_second() >= received.saturating_add(life - (life / 2).min(30))
        })
    }
}

/// Keeps other processes from changing an account's record, until it is dropped.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // A child that is being started shares the lock.
        _ = self.0.unlock();
    }
}

impl Account {
    /// Those whose servers have turned a proxy away since their last sign-in.
    pub(super) fn all_waiting() -> io::Result<Vec<Self>> {
        let mut waiting = Vec::new();
        for entry in fs::read_dir(folder()?).into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                waiting.extend(read(&path)?.filter(|own| own.challenge.is_some()).map(|own| own.account));
            }
        }
        waiting.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(waiting)
    }

    fn path(&self) -> io::Result<PathBuf> {
        let url = url::Url::parse(&self.url).map_or_else(|_| self.url.clone(), String::from);
        Ok(folder()?.join(format!("{:.32}.json", digest(url.as_bytes()))))
    }

    pub(super) fn read(&self) -> io::Result<Record> {
        let blank = || Record { version: VERSION, account: self.clone(), challenge: None, grant: None };
        Ok(read(&self.path()?)?.unwrap_or_else(blank))
    }

    pub(super) async fn lock(&self) -> io::Result<Lock> {
        let path = self.path()?.with_extension("lock");
        private_folder(&folder()?).map_err(io::Error::other)?;
        let take = || File::create(path).and_then(|file| file.lock().map(|()| Lock(file)));
        tokio::task::spawn_blocking(take).await?
    }

    /// Only its owner can read the file.
    pub(super) fn write(&self, record: &Record, _: &Lock) -> io::Result<()> {
        crate::disk::replace(&self.path()?, &serde_json::to_string_pretty(record)?)
    }

    /// Says whether there was a record.
    pub(super) fn remove(&self, _: &Lock) -> io::Result<bool> {
        match fs::remove_file(self.path()?) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }
}

fn folder() -> io::Result<PathBuf> {
    let home = Store::default_home().and_then(|home| Store::check_home(&home).map(|()| home));
    Ok(home.map_err(io::Error::other)?.join(FOLDER))
}

fn read(path: &Path) -> io::Result<Option<Record>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    // Serde's own message could quote a token.
    let record = serde_json::from_slice::<Record>(&bytes).ok().filter(|own| own.version == VERSION);
    record.map(Some).ok_or_else(|| {
        io::Error::other(format!(
            "{} is damaged, or from another release. Delete it, and sign in again",
            path.display()
        ))
    })
}

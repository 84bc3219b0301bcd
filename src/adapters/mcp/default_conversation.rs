//! The default conversation: that of a client that names none.
//!
//! A model remembers what it saw when its host restarts a server, and the protocol does not tell a restart from a new
//! chat. So such a client goes on with the latest conversation that has used one of its servers, until that is idle.
//!
//! Each of these conversations has a file in the state folder, with the conversation's name. Its lines are the servers
//! and the idle times of those who have joined. It is locked while a client is connected, and touched at each call.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::config::Address;
use super::error::Error;
use super::{CONVERSATION_PREFIX, Proxy, log};
use crate::digest::digest;
use crate::runtime::{RuntimeError, Store};

const FOLDER: &str = "mcp-conversations";

/// A client's place in a conversation, which cannot end by itself while this lasts.
pub(super) struct Membership {
    pub name: String,
    file: File,
}

impl Membership {
    pub(super) fn join(proxy: &Proxy) -> Result<Self, Error> {
        let (folder, keys) = (Store::default_home()?.join(FOLDER), keys(proxy));
        let join = || {
            fs::create_dir_all(&folder)?;
            let lock = File::open(&folder)?;
            lock.lock()?;
            let name = choose(proxy, &folder, &keys)?;
            let mut file = File::options().create(true).append(true).open(folder.join(&name))?;
            let known = fs::read_to_string(folder.join(&name))?;
            for line in keys.iter().chain([&format!("idle {}", proxy.options.idle.as_secs())]) {
                if !known.lines().any(|known| known == line) {
                    file.write_all(format!("{line}\n").as_bytes())?;
                }
            }
            file.sync_all().and_then(|()| lock.sync_all())?;
            file.lock_shared()?;
            // A child that is being started shares the lock.
            lock.unlock().map(|()| Self { name, file })
        };
        join().map_err(Error::io(format!("use the conversations in {}", folder.display())))
    }

    /// Notes that the conversation is in use.
    pub(super) fn touch(&self) {
        _ = self.file.set_modified(SystemTime::now());
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}

/// The name of the conversation to join. Those that are idle are ended on the way.
fn choose(proxy: &Proxy, folder: &Path, keys: &[String]) -> io::Result<String> {
    let (mut best, own_idle) = (None, proxy.options.idle);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, lines) =
            (entry.file_name().to_string_lossy().into_owned(), fs::read_to_string(entry.path())?);
        let shared = keys.iter().filter(|key| lines.contains(*key)).count();
        let stated = lines.lines().filter_map(|line| line.strip_prefix("idle ")?.parse().ok());
        let idle = stated.max().filter(|_| shared == 0).map_or(own_idle, Duration::from_secs);
        let (file, used) = (File::open(entry.path())?, entry.metadata()?.modified()?);
        if used.elapsed().is_ok_and(|since| since >= idle) && file.try_lock().is_ok() {
            // One with a task that waits cannot be ended yet. It is not joined, and is tried again next time.
            if let Ok(()) | Err(RuntimeError::Request(_)) = proxy.runtime.store().end_conversation(&name) {
                fs::remove_file(entry.path())?;
            }
            file.unlock()?;
        } else if shared > 0 {
            best = best.max(Some((shared, used, name)));
        }
    }
    let Some((.., name)) = best else {
        let prefix =
            if proxy.observes() { format!("{CONVERSATION_PREFIX}observed:") } else { proxy.prefix() };
        return Ok(format!("{prefix}{}", uuid::Uuid::new_v4()));
    };
    let idle =
        jiff::SignedDuration::try_from(own_idle).map_or_else(|_| "ever".into(), |idle| format!("{idle:#}"));
    log(&format!(
        "going on with the conversation {name}. It ends when it has been idle for {idle}, or by `tidegate txn end`"
    ));
    Ok(name)
}

/// Whether a proxy with exactly these servers has joined the conversation.
pub(super) fn has_joined(proxy: &Proxy, name: &str) -> bool {
    let lines =
        Store::default_home().ok().and_then(|home| fs::read_to_string(home.join(FOLDER).join(name)).ok());
    lines.is_some_and(|lines| lines.contains(&keys(proxy)[0]))
}

/// What a conversation knows these servers by: all of them together, and then each. One is also known by its words as
/// written, since its identity changes when a file that it names is made or a link is moved.
fn keys(proxy: &Proxy) -> Vec<String> {
    let mut keys = vec![json!(proxy.catalogue.identity())];
    for server in proxy.catalogue.upstreams.iter().map(|upstream| &upstream.server) {
        keys.push(json!(server.identity()));
        if let Address::Program { words, folder, .. } = &server.address {
            keys.push(json!([words, folder.to_string_lossy()]));
        }
    }
    let kind = if proxy.is_immediate() { json!("immediate") } else { json!(proxy.observes()) };
    keys.iter().map(|key| digest(json!([kind, key]).to_string().as_bytes())).collect()
}

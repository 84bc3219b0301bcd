//! What a laptop keeps of a service: its token, the last good policy, and how far its stops have been reported.
//!
//! All of it is in the state folder, which is private and which the agent may not read. A hook only reads the policy
//! there. The network is left to a sync, which runs in a process of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::client::Service;
use super::{Error, cannot};
use crate::Policy;
use crate::digest::digest;
use crate::disk::replace;
use crate::policy::Snapshot;
use crate::runtime::{Role, StopSummary, Store, private_folder};

const FOLDER: &str = "services";
const TOKEN: &str = "token";
const POLICY: &str = "policy.json";
const PROGRESS: &str = "progress.json";
/// The sync that is at work holds a lock on this file. Its time is that of the last attempt.
const RUNNING: &str = "running";
/// The one background sync that waits for its turn holds a lock on this file.
const WAITING: &str = "waiting";
/// While an agent is at work, the policy is fetched this often.
const REFRESH: Duration = Duration::from_mins(5);
/// How many audit records are read at a time. The service takes as many summaries at once.
const PAGE: u16 = 1000;

/// The service's answer to a request for its policy.
#[derive(Deserialize)]
struct Fetched {
    digest: String,
    role: Role,
    policy: Snapshot,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Progress {
    service: String,
    /// The sequence and hash of the audit record up to which the service has every stop.
    reported: (u64, String),
    /// When the kept policy was last found to be the service's.
    pub fetched: SystemTime,
    /// Why the last sync failed, if it did.
    pub failure: Option<String>,
}

pub(super) struct Connection {
    pub service: Service,
    folder: PathBuf,
}

/// Keeps the token for the service and fetches its policy. Gives what to tell the user.
///
/// # Errors
/// If the service gives no good policy for the token, or the token can do more than a laptop needs. Nothing is kept then.
pub fn connect(service: &Service, token: &str) -> Result<String, Error> {
    let (store, token) = (Store::new()?, token.trim());
    let connection = Connection::new(&store.home, service);
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(connection.error("standard input must hold the token, and nothing else".to_owned()));
    }
    let text = connection.fetch(token).map_err(|cause| connection.error(cause))?;
    private_folder(&connection.folder)?;
    let _running = connection.lock()?;
    let (old, service_name) = (connection.progress(), service.to_string());
    let mut progress = Progress {
        service: service_name,
        reported: Default::default(),
        fetched: SystemTime::now(),
        failure: None,
    };
    match old {
        // With a new token, what has yet to be reported still is.
        Some(old) => progress.reported = old.reported,
        // Earlier stops are passed over.
        None => _ = report(&store, &mut progress, |_| Ok(()))?,
    }
    connection.write(POLICY, &text)?;
    connection.write(PROGRESS, &json!(progress).to_string())?;
    connection.write(TOKEN, token)?;
    let (_, digest) = connection.policy()?;
    Ok(format!(
        "Connected to {service}, and fetched its policy {digest:.8}. Hooks that are installed with `--service {service}` \
         enforce it.\nFrom now on it is sent the time, tool and rules of each stop, with this user's and host's names."
    ))
}

/// Forgets the service's token and policy, and gives what to tell the user.
///
/// # Errors
/// If there are none, or they cannot be deleted.
pub fn disconnect(service: &Service) -> Result<String, Error> {
    let connection = Connection::new(&Store::default_home()?, service);
    connection.progress().ok_or_else(|| connection.error("this user is not connected to it".to_owned()))?;
    let _running = connection.lock()?;
    fs::remove_dir_all(&connection.folder).map_err(cannot("delete", &connection.folder))?;
    Ok(format!("Forgot the token and policy of {service}. Hooks that still name it deny every call."))
}

/// For each service, fetches the policy and sends the summaries that wait. Gives what to tell the user.
///
/// # Errors
/// If there is no service, or for the first that fails. The others are tried all the same.
pub fn sync() -> Result<String, Error> {
    let store = Store::new()?;
    let told = Vec::from_iter(Connection::all(&store.home).iter().map(|connection| {
        let _running = connection.lock()?;
        let (sent, (_, digest)) = (connection.sync(&store)?, connection.policy()?);
        Ok(format!("{}: policy {digest:.8} is current; summaries sent: {sent}.", connection.service))
    }));
    let told = told.into_iter().collect::<Result<Vec<_>, Error>>()?;
    if told.is_empty() { Err(Error::NoService) } else { Ok(told.join("\n")) }
}

impl Connection {
    /// Each address has a folder of its own, so a token goes only to the service that it was given for.
    pub(super) fn new(home: &Path, service: &Service) -> Self {
        let name = format!("{:.16}", digest(service.to_string().as_bytes()));
        Self { service: service.clone(), folder: home.join(FOLDER).join(name) }
    }

    pub(super) fn all(home: &Path) -> Vec<Self> {
        let folders = fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten();
        let services = folders.filter_map(|folder| read_progress(&folder.path())?.service.parse().ok());
        services.map(|service| Self::new(home, &service)).collect()
    }

    /// The last good policy, and the service's digest of it.
    pub(super) fn policy(&self) -> Result<(Policy, String), Error> {
        let missing = |cause: String| Error::NoPolicy { service: self.service.to_string(), cause };
        let text = self.policy_text().ok_or_else(|| missing("none has been fetched".to_owned()))?;
        compile(&text).map_err(|cause| missing(format!("the one that was fetched {cause}")))
    }

    pub(super) fn policy_text(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(POLICY)).ok()
    }

    pub(super) fn progress(&self) -> Option<Progress> {
        read_progress(&self.folder)
    }

    /// Whether a hook should start a sync. If it `has_news`, it need not wait for the next refresh.
    pub(super) fn is_due(&self, has_news: bool) -> bool {
        let is_recent = |time: SystemTime| time.elapsed().is_ok_and(|age| age < REFRESH);
        let attempt = self.folder.join(RUNNING).metadata().and_then(|found| found.modified());
        attempt.is_ok_and(|time| has_news || !is_recent(time))
    }

    /// Leaves the work to another process if one already waits to do it, so a slow service gathers no crowd.
    pub(super) fn sync_in_background(&self) -> Result<(), Error> {
        let waiting = File::create(self.folder.join(WAITING))?;
        if waiting.try_lock().is_ok() {
            let _running = self.lock()?;
            drop(waiting);
            self.sync(&Store::new()?)?;
        }
        Ok(())
    }

    /// How many stops the service has yet to be told of.
    pub(super) fn count_pending(&self, store: &Store, progress: &mut Progress) -> Result<usize, Error> {
        report(store, progress, |_| Ok(()))
    }

    /// Says how many summaries it sent. They go even if the policy is bad, and the reverse.
    fn sync(&self, store: &Store) -> Result<usize, Error> {
        let (Some(mut progress), Ok(token)) = (self.progress(), fs::read_to_string(self.folder.join(TOKEN)))
        else {
            return Err(self.error("its token is lost; run `tidegate hook connect` again".to_owned()));
        };
        let fetched = self.fetch(&token).map_err(|cause| self.error(cause)).and_then(|text| {
            if self.policy_text().as_ref() != Some(&text) {
                self.write(POLICY, &text)?;
            }
            progress.fetched = SystemTime::now();
            Ok(())
        });
        let sent = report(store, &mut progress, |stops| {
            let answer = self.service.request("stops", &token, Some(&json!({ "stops": stops })));
            // A captive portal answers 200 too.
            let is_taken =
                |text: &String| serde_json::from_str(text).is_ok_and(|own: Json| own["added"].is_u64());
            let taken = answer.and_then(|text| is_taken(&text).then_some(()).ok_or(NOT_TIDEGATE.to_owned()));
            taken.map_err(|cause| self.error(cause))
        });
        let outcome = fetched.and(sent);
        progress.failure = outcome.as_ref().err().map(ToString::to_string);
        self.write(PROGRESS, &json!(progress).to_string()).and(outcome)
    }

    /// The text of the service's policy, if it is good.
    fn fetch(&self, token: &str) -> Result<String, String> {
        let text = self.service.request("policy/files", token, None)?;
        let Fetched { role, .. } = serde_json::from_str(&text).map_err(|_| NOT_TIDEGATE)?;
        if role != Role::Laptop {
            let advice = "make one with `tidegate token add NAME --role laptop`";
            return Err(format!(
                "the token has the role {role}, which is more than a laptop needs; {advice}"
            ));
        }
        if self.policy_text().as_ref() != Some(&text) {
            compile(&text).map_err(|cause| format!("its policy {cause}"))?;
        }
        Ok(text)
    }

    fn lock(&self) -> Result<File, Error> {
        let path = self.folder.join(RUNNING);
        let locked = File::create(&path)
            .and_then(|file| file.lock().and_then(|()| file.set_modified(SystemTime::now())).map(|()| file));
        locked.map_err(cannot("lock", &path))
    }

    /// A new file can be read only by its owner.
    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.folder.join(name);
        replace(&path, text).map_err(cannot("write", &path))
    }

    fn error(&self, cause: String) -> Error {
        Error::Service { service: self.service.to_string(), cause }
    }
}

const NOT_TIDEGATE: &str = "its answer is not that of a Tidegate service";

fn read_progress(folder: &Path) -> Option<Progress> {
    serde_json::from_slice(&fs::read(folder.join(PROGRESS)).ok()?).ok()
}

/// It can import only the files that came with it, and the built-in modules.
fn compile(text: &str) -> Result<(Policy, String), String> {
    let Fetched { digest, policy, .. } = serde_json::from_str(text).map_err(|_| "is damaged")?;
    let mut policy = policy.compile().map_err(|error| format!("does not compile here:\n{error}"))?;
    // Its paths are the service's, so the files that have those names here need no guarding.
    Arc::get_mut(&mut policy.0).into_iter().for_each(|checked| checked.files.clear());
    Ok((policy, crate::escape::printable(&digest)))
}

/// Gives `send` the stops that have not been reported, and moves `progress` past those that it takes. Says how many.
fn report(
    store: &Store,
    progress: &mut Progress,
    send: impl Fn(&[StopSummary]) -> Result<(), Error>,
) -> Result<usize, Error> {
    let user = whoami::username().unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
    let (host, mut count) = (whoami::hostname().unwrap_or_default(), 0);
    loop {
        let records = store.records_after(&progress.reported, PAGE)?;
        let Some(last) = records.last() else { return Ok(count) };
        let stops = Vec::from_iter(records.iter().filter_map(|record| StopSummary::of(record, &user, &host)));
        if !stops.is_empty() {
            send(&stops)?;
        }
        (count, progress.reported) = (count + stops.len(), (last.sequence, last.hash.clone()));
    }
}

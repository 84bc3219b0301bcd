//! Opens a journal in PostgreSQL, which several hosts share: checks this host's signing key, and gives the host an id.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signer, SigningKey};

use super::audit::{self, Chain};
use super::hosts::Host;
use super::pool::Pool;
use super::sql::postgres::Postgres;
use super::{Source, continuity, in_turn, params, policies};
use crate::digest::{digest, hex};
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, private_folder, random};

/// How the name of each store's folder begins.
pub(super) const PREFIX: &str = "postgres-";
/// The file there with this host's id.
pub(super) const HOST: &str = "host";

impl Source {
    pub(in crate::runtime) fn postgres(url: &str, home: &Path) -> Result<Arc<Self>> {
        continuity::require_restored(home)?;
        let (pool, path) = (Pool::new(Postgres::new(url)?), home.join(audit::KEY));
        // One made here unasked could die with its container, and leave a store that nobody can open.
        if !path.exists() {
            return Err(RuntimeError::StoreSetup(format!(
                "a store in PostgreSQL needs the key that signs the audit log, in {0}. Copy it from a host that uses the store. \
                 For a new store, make one and keep a copy: (umask 077; openssl rand -base64 32 > {0})",
                path.display()
            )));
        }
        let key = audit::read_key(&path)?;
        continuity::is_new(&pool.lend()?, home)?;
        // Each store has a folder of its own, since its recovery removes what it does not know.
        let place = place_of(home, &signed_store_id(&pool, &key, &path)?);
        let (folder, id_file) =
            if place.is_file() { (home.to_owned(), place) } else { (place.clone(), place.join(HOST)) };
        private_folder(&folder)?;
        let (id, name) = (in_turn(home, || host_id(home, &folder, &id_file))?, host_name(home));
        let (chain, policies) = (Chain::new(key, &folder), policies::Compiled::default());
        Ok(Arc::new(Self { pool, chain, policies, folder, host: Some(Host { id, name }) }))
    }
}

/// This host's folder for the store with this id. For a store that was moved or restored, it is instead a file with the
/// host's id, and the store's files stay at the top of the state folder.
pub(super) fn place_of(home: &Path, store: &str) -> PathBuf {
    home.join(format!("{PREFIX}{:.16}", digest(store.as_bytes())))
}

pub(super) fn host_name(home: &Path) -> String {
    format!("{}:{}", whoami::hostname().unwrap_or_default(), home.display())
}

/// The public key, and the signature of the store's id.
pub(super) fn seal(key: &SigningKey, store: &str) -> [String; 2] {
    [
        BASE64.encode(key.verifying_key().as_bytes()),
        BASE64.encode(key.sign(format!("store {store}").as_bytes()).to_bytes()),
    ]
}

/// The first process to come signs the store's id. So a second key is refused, and whoever cuts the log short
/// cannot pass the store off as one whose head no host has seen.
fn signed_store_id(pool: &Arc<Pool>, key: &SigningKey, path: &Path) -> Result<String> {
    pool.lend()?.with(|database| {
        let mark = |database: &mut dyn super::Connection| -> Result<(String, Option<String>, Option<String>)> {
            let row = database.rows("SELECT id, key, seal FROM tidegate", &[])?.pop().ok_or(RuntimeError::Broken)?;
            Ok((row.get(0)?, row.get(1)?, row.get(2)?))
        };
        let mut found = mark(database)?;
        let [public, seal] = seal(key, &found.0);
        if found.1.is_none() {
            let update = "UPDATE tidegate SET key = ?, seal = ? WHERE key IS NULL AND NOT EXISTS (SELECT 1 FROM audit)";
            database.run(update, params![public, seal])?;
            found = mark(database)?;
        }
        match found {
            (id, _, Some(own)) if own == seal => Ok(id),
            (_, Some(other), _) if other != public => Err(RuntimeError::Journal(format!(
                "{} is not the key that signs this store's audit log, whose public half is {}; copy audit.key from a host that uses the store",
                path.display(),
                other.escape_debug()
            ))),
            _ => Err(RuntimeError::Journal("the table `tidegate` has been altered".to_owned())),
        }
    })
}

fn host_id(home: &Path, folder: &Path, path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let id = hex(&random::<16>()?);
            let written = audit::write_new(folder, path, &id).and_then(|()| File::open(home)?.sync_all());
            written.map(|()| id).map_err(RuntimeError::io("create", path))
        }
        read => read.map(|id| id.trim().to_owned()).map_err(RuntimeError::io("read", path)),
    }
}

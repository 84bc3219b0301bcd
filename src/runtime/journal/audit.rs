//! The audit log: each record is chained to the one before by its hash, and signed.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Journal, Params, locked, params};
use crate::digest::digest;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId, random};

pub(crate) const KEY: &str = "audit.key";
pub(super) const HEAD: &str = "audit.head";

/// One decision or change of state. It holds no secret from the trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, from 1.
    pub sequence: u64,
    /// The transaction that it concerns, if any.
    pub transaction: Option<TransactionId>,
    /// When it was written.
    #[serde(serialize_with = "crate::runtime::system::rfc3339")]
    pub time: SystemTime,
    /// What happened: the name of a new state, or one of the others in `docs/reference/audit.md`.
    pub action: String,
    /// The verdict, the reason or the effect concerned.
    pub detail: Json,
    /// SHA-256 of the record and of the hash before it, in hex.
    pub hash: String,
}

/// A record as it is stored and hashed.
pub(crate) struct Stored {
    pub sequence: i64,
    txn: Option<String>,
    time: String,
    action: String,
    detail: String,
    pub hash: String,
    signature: String,
}

impl Stored {
    pub(crate) fn hash_after(&self, previous: &str) -> String {
        digest(
            json!([previous, self.sequence, self.txn, self.time, self.action, self.detail])
                .to_string()
                .as_bytes(),
        )
    }

    pub(crate) fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        let signature =
            BASE64.decode(&self.signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| key.verify_strict(self.hash.as_bytes(), &signature).is_ok())
    }

    pub(crate) fn record(&self) -> Option<AuditRecord> {
        Some(AuditRecord {
            sequence: self.sequence.try_into().ok()?,
            transaction: self.txn.clone().map(TransactionId),
            time: self.time.parse::<Timestamp>().ok()?.try_into().ok()?,
            action: self.action.clone(),
            detail: serde_json::from_str(&self.detail).ok()?,
            hash: self.hash.clone(),
        })
    }
}

pub(super) struct Chain {
    key: SigningKey,
    /// Holds a recent hash outside the database, so that cutting off the log's end shows.
    pub head: PathBuf,
    /// How many connections had been made when the log was last found to reach that hash.
    pub checked_at: AtomicUsize,
}

/// The records of the database transaction that is under way.
#[derive(Default)]
pub(super) struct Notes {
    /// They join the chain last of all, since its end is the one thing for which every writer waits.
    waiting: Vec<Stored>,
    last_hash: Option<String>,
}

impl Chain {
    pub(super) fn new(key: SigningKey, folder: &Path) -> Self {
        Self { key, head: folder.join(HEAD), checked_at: AtomicUsize::new(0) }
    }

    /// Makes the key if the log is new. The caller holds the lock on `home`.
    pub(super) fn open(home: &Path, is_new: bool) -> Result<Self> {
        let path = home.join(KEY);
        if is_new && path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            write_new(home, &path, &BASE64.encode(random::<32>()?))
                .map_err(RuntimeError::io("create", &path))?;
        }
        read_key(&path).map(|key| Self::new(key, home))
    }
}

pub(super) fn read_key(path: &Path) -> Result<SigningKey> {
    let text = fs::read(path).map_err(RuntimeError::io("read the key that signs the audit log,", path))?;
    let seed = BASE64.decode(text.trim_ascii()).ok().and_then(|seed| seed.try_into().ok());
    seed.map(|seed| SigningKey::from_bytes(&seed)).ok_or_else(|| {
        RuntimeError::Journal(format!("{} does not hold a key, which is 32 bytes in Base64", path.display()))
    })
}

pub(super) fn read_head(path: &Path) -> Option<String> {
    let hash = fs::read_to_string(path).ok()?;
    (hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(hash)
}

pub(super) fn write_new(folder: &Path, path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

impl Journal {
    pub(crate) fn note(&self, txn: Option<&TransactionId>, action: &str, detail: &Json) -> Result<()> {
        let record = Stored {
            sequence: 0,
            txn: txn.map(ToString::to_string),
            time: Timestamp::now().to_string(),
            action: action.to_owned(),
            detail: detail.to_string(),
            hash: String::new(),
            signature: String::new(),
        };
        self.atomically(|| {
            locked(&self.notes).waiting.push(record);
            Ok(())
        })
    }

    /// For a read of such records, which must see its own write's.
    pub(super) fn append_notes_with(&self, action: &str) -> Result<()> {
        let is_waiting = locked(&self.notes).waiting.iter().any(|record| record.action == action);
        if is_waiting { self.append_notes() } else { Ok(()) }
    }

    pub(super) fn append_notes(&self) -> Result<()> {
        let waiting = std::mem::take(&mut locked(&self.notes).waiting);
        if waiting.is_empty() {
            return Ok(());
        }
        self.lock("audit", "")?;
        self.require_head_reached()?;
        let query = "SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1";
        let (mut sequence, mut hash): (i64, String) =
            self.rows(query, &[], |row| Ok((row.get(0)?, row.get(1)?)))?.pop().unwrap_or_default();
        for record in waiting {
            sequence = sequence.saturating_add(1);
            let record = Stored { sequence, ..record };
            hash = record.hash_after(&hash);
            let signature = BASE64.encode(self.source.chain.key.sign(hash.as_bytes()).to_bytes());
            let values =
                params![sequence, record.txn, record.time, record.action, record.detail, hash, signature];
            self.write("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)", values)?;
        }
        locked(&self.notes).last_hash = Some(hash);
        Ok(())
    }

    /// The records are already durable, so a head that is not written only lags. It is written in place
    /// and has one length, so it needs no room on a full disk.
    pub(super) fn publish_head(&self) {
        use std::os::unix::fs::OpenOptionsExt;
        if let Some(hash) = locked(&self.notes).last_hash.take() {
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .mode(0o600)
                .open(&self.source.chain.head);
            _ = file.and_then(|mut file| file.write_all(hash.as_bytes()));
        }
    }

    /// Of one transaction, or all.
    pub(crate) fn audit(&self, txn: Option<&TransactionId>) -> Result<Vec<Stored>> {
        match txn {
            Some(id) => self.select_audit("WHERE txn = ? ORDER BY sequence", params![id]),
            None => self.select_audit("ORDER BY sequence", &[]),
        }
    }

    /// Those of one transaction that can be read.
    pub(crate) fn records(&self, id: &TransactionId) -> Result<Vec<AuditRecord>> {
        Ok(self.audit(Some(id))?.iter().filter_map(Stored::record).collect())
    }

    pub(crate) fn last_hash(&self) -> Result<Option<String>> {
        Ok(self.select_audit("ORDER BY sequence DESC LIMIT 1", &[])?.pop().map(|last| last.hash))
    }

    pub(super) fn select_audit(&self, clauses: &str, values: Params<'_>) -> Result<Vec<Stored>> {
        self.append_notes()?;
        let query =
            format!("SELECT sequence, txn, time, action, detail, hash, signature FROM audit {clauses}");
        self.rows(&query, values, |row| {
            Ok(Stored {
                sequence: row.get(0)?,
                txn: row.get(1)?,
                time: row.get(2)?,
                action: row.get(3)?,
                detail: row.get(4)?,
                hash: row.get(5)?,
                signature: row.get(6)?,
            })
        })
    }

    pub(crate) fn public_key(&self) -> VerifyingKey {
        self.source.chain.key.verifying_key()
    }

    /// A hash that the log has reached, if one has been written whole.
    pub(crate) fn published_head(&self) -> Option<String> {
        read_head(&self.source.chain.head)
    }
}

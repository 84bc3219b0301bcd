//! The audit log: each record is chained to the one before by its hash, and signed.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::Journal;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId, digest, random};

/// One decision or change of state. It holds no secret from the trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, from 1.
    pub sequence: u64,
    /// The transaction that it concerns, if any.
    pub transaction: Option<TransactionId>,
    /// When it was written.
    #[serde(serialize_with = "crate::runtime::rfc3339")]
    pub time: SystemTime,
    /// What happened: the name of a new state, or one of the others in `docs/audit.md`.
    pub action: String,
    /// The verdict, the reason or the effect concerned.
    pub detail: Json,
    /// SHA-256 of the record and of the hash before it, in hex.
    pub hash: String,
}

/// A record as it is stored and hashed.
pub(in crate::runtime) struct Stored {
    pub sequence: i64,
    txn: Option<String>,
    time: String,
    action: String,
    detail: String,
    pub hash: String,
    signature: String,
}

impl Stored {
    pub(in crate::runtime) fn hash_after(&self, previous: &str) -> String {
        digest(
            json!([previous, self.sequence, self.txn, self.time, self.action, self.detail])
                .to_string()
                .as_bytes(),
        )
    }

    pub(in crate::runtime) fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        let signature =
            BASE64.decode(&self.signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| key.verify_strict(self.hash.as_bytes(), &signature).is_ok())
    }

    pub(in crate::runtime) fn record(&self) -> Option<AuditRecord> {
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
    head: PathBuf,
    /// The last hash of the database transaction that is under way.
    pending: RefCell<Option<String>>,
}

impl Chain {
    /// The caller holds the lock on `home`.
    pub(super) fn open(home: &Path, has_records: bool) -> Result<Self> {
        let path = home.join("audit.key");
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !has_records => {
                let text = BASE64.encode(random::<32>()?);
                write_new(home, &path, &text).map_err(RuntimeError::io("create", &path))?;
                text
            }
            read => read.map_err(RuntimeError::io("read the key that signs the audit log,", &path))?,
        };
        let seed = BASE64.decode(text.trim()).ok().and_then(|seed| seed.try_into().ok());
        let seed =
            seed.ok_or_else(|| RuntimeError::Journal(format!("{} does not hold a key", path.display())))?;
        Ok(Self {
            key: SigningKey::from_bytes(&seed),
            head: home.join("audit.head"),
            pending: RefCell::default(),
        })
    }

    pub(super) fn forget(&self) {
        self.pending.take();
    }

    /// The records are already durable, so a head that is not written only lags. It is written in place
    /// and has one length, so it needs no room on a full disk.
    pub(super) fn publish(&self) {
        use std::os::unix::fs::OpenOptionsExt;
        if let Some(hash) = self.pending.take() {
            let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.head);
            _ = file.and_then(|mut file| file.write_all(hash.as_bytes()));
        }
    }
}

fn write_new(folder: &Path, path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

impl Journal {
    pub(in crate::runtime) fn note(
        &self,
        txn: Option<&TransactionId>,
        action: &str,
        detail: &Json,
    ) -> Result<()> {
        self.atomically(|| {
            let query = "SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1";
            let (last, previous) =
                self.rows(query, [], |row| <(i64, String)>::try_from(row))?.pop().unwrap_or_default();
            let record = Stored {
                sequence: last.saturating_add(1),
                txn: txn.map(ToString::to_string),
                time: Timestamp::now().to_string(),
                action: action.to_owned(),
                detail: detail.to_string(),
                hash: String::new(),
                signature: String::new(),
            };
            let hash = record.hash_after(&previous);
            let signature = BASE64.encode(self.chain.key.sign(hash.as_bytes()).to_bytes());
            let values =
                params![record.sequence, record.txn, record.time, action, record.detail, hash, signature];
            self.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)", values)?;
            self.chain.pending.replace(Some(hash));
            Ok(())
        })
    }

    /// Of one transaction, or all.
    pub(in crate::runtime) fn audit(&self, txn: Option<&TransactionId>) -> Result<Vec<Stored>> {
        let condition = if txn.is_some() { "txn = ?1" } else { "?1 IS NULL" };
        self.rows(
            &format!("SELECT * FROM audit WHERE {condition} ORDER BY sequence"),
            [txn.map(|id| &id.0)],
            |row| {
                let (sequence, txn, time, action, detail, hash, signature) = row.try_into()?;
                Ok(Stored { sequence, txn, time, action, detail, hash, signature })
            },
        )
    }

    pub(in crate::runtime) fn public_key(&self) -> VerifyingKey {
        self.chain.key.verifying_key()
    }

    /// A hash that the log has reached, if one has been written whole.
    pub(in crate::runtime) fn published_head(&self) -> Option<String> {
        fs::read_to_string(&self.chain.head)
            .ok()
            .filter(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }
}

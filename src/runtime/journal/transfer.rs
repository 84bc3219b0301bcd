//! Takes a whole journal from one database to another.
//!
//! A backup holds the journal as a SQLite file, whichever database it came from. So a later release migrates it like any
//! other, and restoring it to PostgreSQL is the same as moving a store there.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sql::copy::{Side, Table, copy, tables};
use super::sql::postgres::Postgres;
use super::sql::sqlite::{FILE, Sqlite};
use super::sql::{Access, Connection, Database};
use super::{Journal, audit, continuity, in_turn, params, shared};
use crate::digest::hex;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, random};

pub(crate) const RESTORING: &str = continuity::RESTORING;
pub(crate) const HEAD: &str = audit::HEAD;
/// What a journal in SQLite is called once it has been moved.
const MOVED: &str = "journal.sqlite.moved";

/// Whose copy of a journal in PostgreSQL it is. A journal in SQLite has the default.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Origin {
    /// The store keeps its id, by which its other hosts find their files.
    store: Option<String>,
    host: String,
}

/// Whether a name in the state folder belongs to the journal itself, or to one kind of database.
pub(crate) fn is_journals_own(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with(FILE) || name.starts_with(shared::PREFIX) || [HEAD, shared::HOST].contains(&&*name)
}

impl Journal {
    /// Where this host keeps the store's files: the state folder, or one in it.
    pub(crate) fn folder(&self) -> &Path {
        &self.source.folder
    }

    pub(crate) fn origin(&self) -> Result<Origin> {
        let query =
            self.source.host.as_ref().map(|_| self.rows("SELECT id FROM tidegate", &[], |row| row.get(0)));
        Ok(Origin {
            store: query.transpose()?.and_then(|mut ids| ids.pop()),
            host: self.host_id().to_owned(),
        })
    }

    /// The names of the other hosts that have files of transactions which are not settled.
    pub(crate) fn other_hosts_at_work(&self) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT host_name FROM shadows JOIN transactions ON id = txn
            WHERE host <> ? AND state NOT IN ('committed', 'aborted') ORDER BY host_name";
        self.rows(query, params![self.host_id()], |row| row.get(0))
    }

    /// Writes the journal, as it is at one moment, to a SQLite file in `folder`. `then` is called just after that moment.
    pub(crate) fn copy_to(&self, folder: &Path, then: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut target = Sqlite::new(folder).connect()?;
        let tables = tables(&mut *target)?;
        target.begin(Access::Write)?;
        self.consistently(|| {
            // The first read fixes what the others see.
            self.last_hash()?;
            then()?;
            self.lease.with(|own| {
                let from = if self.source.host.is_some() { Side::Postgres(own) } else { Side::Sqlite(own) };
                copy(&tables, from, Side::Sqlite(&mut *target))
            })
        })?;
        target.commit()?;
        leave_one_file(&mut *target)
    }
}

/// Takes in the write-ahead log, which cannot be done while another connection is open.
fn leave_one_file(sqlite: &mut dyn Connection) -> Result<()> {
    sqlite.rows("PRAGMA busy_timeout = 1000", &[])?;
    match sqlite
        .rows("PRAGMA journal_mode = DELETE", &[])?
        .pop()
        .map(|row| row.get::<String>(0))
        .transpose()?
    {
        Some(mode) if mode == "delete" => Ok(()),
        _ => Err(RuntimeError::Journal("database is locked".to_owned())),
    }
}

/// Makes the copy in `folder` this host's own journal, in which its id is empty.
pub(crate) fn adopt(folder: &Path, origin: &Origin) -> Result<()> {
    let mut sqlite = Sqlite::new(folder).connect()?;
    for Table { name, columns, .. } in tables(&mut *sqlite)? {
        if !origin.host.is_empty() && columns.iter().any(|column| column == "host") {
            sqlite.run(&format!("UPDATE \"{name}\" SET host = '' WHERE host = ?"), params![origin.host])?;
        }
    }
    leave_one_file(&mut *sqlite)
}

/// Loads the copy in `folder` into PostgreSQL, for the state folder `home`. `before_commit` puts the files there.
pub(crate) fn load(
    folder: &Path,
    origin: &Origin,
    url: &str,
    home: &Path,
    before_commit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut sqlite = Sqlite::new(folder).connect()?;
    Load { origin, key: folder.join(audit::KEY), home }.run(&mut *sqlite, url, before_commit)
}

/// Moves the journal in `home` to PostgreSQL, and gives the name under which its file is left.
pub(crate) fn move_to(home: &Path, url: &str) -> Result<PathBuf> {
    continuity::require_restored(home)?;
    let (file, moved) = (home.join(FILE), home.join(MOVED));
    if !file.exists() {
        let why = if moved.exists() {
            "it has been moved already"
        } else {
            "set TIDEGATE_HOME to the folder that has it"
        };
        return Err(RuntimeError::StoreSetup(format!(
            "{} has no store in SQLite; {why}",
            crate::escape::path(home)
        )));
    }
    let mut sqlite = Sqlite::new(home).connect()?;
    // No process can open the file meanwhile. One that had it open would go on writing to what is left behind.
    in_turn(home, || {
        leave_one_file(&mut *sqlite).map_err(|error| {
            RuntimeError::StoreSetup(format!(
                "the store is in use, so nothing was moved. Stop the service, proxies and agents first; a hook's \
                 background process ends ten minutes after its last event ({error})"
            ))
        })?;
        Load { origin: &Origin::default(), key: home.join(audit::KEY), home }.run(
            &mut *sqlite,
            url,
            || Ok(()),
        )?;
        drop(sqlite);
        let renamed = fs::rename(&file, &moved).and_then(|()| File::open(home)?.sync_all());
        renamed.map(|()| moved).map_err(RuntimeError::io("rename", &file))
    })
}

/// The filling of an empty store in PostgreSQL, in one database transaction.
struct Load<'a> {
    origin: &'a Origin,
    key: PathBuf,
    home: &'a Path,
}

impl Load<'_> {
    fn run(
        &self,
        sqlite: &mut dyn Connection,
        url: &str,
        before_commit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (key, tables) = (audit::read_key(&self.key)?, tables(sqlite)?);
        let postgres = &mut *Postgres::new(url)?.connect()?;
        // Each session shares this lock. That of a process which has just ended may linger.
        let mut is_alone = postgres.claim("in use")?;
        for _ in 0..20 {
            if !is_alone {
                std::thread::sleep(Duration::from_millis(100));
                is_alone = postgres.claim("in use")?;
            }
        }
        let refuse = |why: &str| {
            Err(RuntimeError::StoreSetup(format!("nothing was changed, since the store in PostgreSQL {why}")))
        };
        for Table { name, .. } in &tables {
            if !postgres.rows(&format!("SELECT 1 FROM \"{name}\" LIMIT 1"), &[])?.is_empty() {
                return match self.is_done(sqlite, postgres)? {
                    true => before_commit(),
                    false => refuse("is not empty. Name an empty database or schema"),
                };
            }
        }
        if !is_alone {
            return refuse("is in use. Stop the processes that have it open");
        }

        let Origin { store, host } = self.origin;
        let id = store.clone().map_or_else(|| random::<8>().map(|bytes| hex(&bytes)), Ok)?;
        let [public, seal] = shared::seal(&key, &id);
        postgres.begin(Access::Write)?;
        postgres.run("UPDATE tidegate SET id = ?, key = ?, seal = ?", params![id, public, seal])?;
        copy(&tables, Side::Sqlite(sqlite), Side::Postgres(postgres))?;
        // A journal of one host does not say where its workspaces are.
        let shadows = "INSERT INTO shadows SELECT id, ?1, ?2 FROM transactions WHERE substr(workspace, 1, 1) = '/'::bytea
            ON CONFLICT (txn) DO UPDATE SET host_name = ?2 WHERE shadows.host = ?1";
        postgres.run(shadows, params![host, shared::host_name(self.home)])?;
        before_commit()?;
        let place = shared::place_of(self.home, &id);
        audit::write_new(self.home, &place, host).map_err(RuntimeError::io("create", &place))?;
        postgres.commit()
    }

    /// Whether an earlier attempt from this state folder has committed, and was then cut short.
    fn is_done(&self, sqlite: &mut dyn Connection, postgres: &mut dyn Connection) -> Result<bool> {
        let id: String =
            postgres.rows("SELECT id FROM tidegate", &[])?.pop().ok_or(RuntimeError::Broken)?.get(0)?;
        let Some(last) =
            sqlite.rows("SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1", &[])?.pop()
        else {
            return Ok(false);
        };
        let (sequence, hash) = (last.get::<i64>(0)?, last.get::<String>(1)?);
        let found =
            postgres.rows("SELECT 1 FROM audit WHERE sequence = ? AND hash = ?", params![sequence, hash])?;
        Ok(shared::place_of(self.home, &id).is_file() && !found.is_empty())
    }
}

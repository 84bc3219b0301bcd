//! Configures a new PostgreSQL session, and creates or migrates the tables.
//! Any number of processes may do so at once.

use super::session::Session;
use crate::digest::hex;
use crate::runtime::error::{Result, RuntimeError};
use crate::runtime::journal::sql::{Access, Connection, MIGRATIONS, Sharing, migrations_after, params};
use crate::runtime::random;

/// A stalled process cannot keep the others from writing, and a host that vanishes loses its claims. A commit is
/// durable whatever the server's default. A plan that is kept must still be good once its table has grown.
const SETTINGS: &str = "
    SET lock_timeout = '30s'; SET idle_in_transaction_session_timeout = '20s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '30s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET enable_seqscan = off; SET jit = off";

/// Its one row marks the schema as a store.
const MARKER_TABLE: &str =
    "CREATE TABLE tidegate (version BIGINT NOT NULL, id TEXT NOT NULL, key TEXT, seal TEXT)";

/// What to replace in a migration, which is written for SQLite.
const DIALECT: [(&str, &str); 5] = [
    (" PRIMARY KEY AUTOINCREMENT", " GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
    (" INTEGER", " BIGINT"),
    (" TEXT", " TEXT COLLATE \"C\""),
    (" BLOB", " BYTEA"),
    (") STRICT;", ");"),
];

/// Gives the store's id, which must be `known` if there is one.
pub(super) fn prepare(session: &mut Session, known: Option<&str>) -> Result<String> {
    session.script(SETTINGS);
    let row = session.rows("SELECT current_schema(), current_setting('server_encoding')", &[])?.pop();
    let row = row.ok_or(RuntimeError::Broken)?;
    let (schema, encoding): (Option<String>, String) = (row.get(0)?, row.get(1)?);
    session.schema =
        schema.ok_or_else(|| session.error("no schema in its search_path exists and may be used"))?;
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        return Err(session.error(format!("its encoding is {encoding}; create it with ENCODING 'UTF8'")));
    }
    // Each session shares this lock for life, so that no migration runs under an earlier release.
    let in_use = session.lock_number("in use");
    loop {
        session.run("SELECT pg_advisory_lock_shared(?)", params![in_use])?;
        match read_marker(session)? {
            found if known.is_some_and(|known| found.as_ref().is_none_or(|(_, id)| id != known)) => {
                return Err(
                    session.error("the store has been removed or replaced since this process opened it")
                );
            }
            Some((version, id)) if version.try_into() == Ok(MIGRATIONS.len()) => return Ok(id),
            _ => session.run("SELECT pg_advisory_unlock_shared(?)", params![in_use])?,
        };
        migrate(session)?;
    }
}

/// The version and the id, or none if the schema is empty.
fn read_marker(session: &mut Session) -> Result<Option<(i64, String)>> {
    let query = "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = current_schema() AND relkind IN ('r', 'p')
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e')
        ORDER BY relname <> 'tidegate', relname LIMIT 1";
    let Some(table) = session.rows(query, &[])?.pop().map(|row| row.get::<String>(0)).transpose()? else {
        return Ok(None);
    };
    let marks =
        if table == "tidegate" { session.rows("SELECT version, id FROM tidegate", &[])? } else { Vec::new() };
    let [mark] = &marks[..] else {
        return Err(session.error(format!(
            "it is not a Tidegate store, and has the table {table:?}; use an empty database, or name an empty schema with options=-csearch_path%3DNAME"
        )));
    };
    let version = mark.get(0)?;
    migrations_after(version).map(drop).map_err(|reason| session.error(reason))?;
    Ok(Some((version, mark.get(1)?)))
}

/// An error drops the session, and with it all of the migration.
fn migrate(session: &mut Session) -> Result<()> {
    session.begin(Access::Write)?;
    session.lock("migration", Sharing::Exclusive)?;
    // Another process may have done it meanwhile.
    let found = read_marker(session)?.map(|(version, _)| version);
    let pending =
        Vec::from_iter(migrations_after(found.unwrap_or(0)).map_err(|reason| session.error(reason))?);
    if found.is_none() {
        session
            .script(&format!("{MARKER_TABLE}; INSERT INTO tidegate VALUES (0, '{}')", hex(&random::<8>()?)));
    } else if !pending.is_empty() {
        let advice = "its tables must be migrated, so stop the processes of the earlier release that use it";
        let in_use = session.lock_number("in use");
        session.run("SELECT pg_advisory_xact_lock(?)", params![in_use]).map_err(|_| session.error(advice))?;
    }
    for (migration, version) in pending {
        session
            .script(&DIALECT.iter().fold(migration.to_owned(), |text, (word, own)| text.replace(word, own)));
        session.script(&format!("UPDATE tidegate SET version = {version}"));
    }
    session.commit()
}

//! Copies every row of a journal from one database to another.
//!
//! One of the two is always SQLite, whose catalogue says which tables there are. So a new table needs no code here.

use std::collections::HashMap;

use super::values::Value;
use super::{Connection, Row, params};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;

/// How many rows are in memory at once.
const PAGE: usize = 200;

pub(crate) struct Table {
    pub name: String,
    pub columns: Vec<String>,
    /// The column whose numbers are never given twice, if it has one.
    counter: Option<String>,
}

/// The tables of a journal in SQLite, each after those that it refers to.
pub(crate) fn tables(sqlite: &mut dyn Connection) -> Result<Vec<Table>> {
    let mut names = |query: &str, table: &str| -> Result<Vec<String>> {
        sqlite.rows(query, params![table])?.iter().map(|row| row.get(0)).collect()
    };
    let mut left = Vec::new();
    for name in names("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB ?", "sqlite_*")?
    {
        let counter = "SELECT c.name FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.name = ? AND c.pk AND t.sql LIKE '% AUTOINCREMENT%'";
        let parents =
            names("SELECT \"table\" FROM pragma_foreign_key_list(?1) WHERE \"table\" <> ?1", &name)?;
        let (columns, counter) =
            (names("SELECT name FROM pragma_table_info(?)", &name)?, names(counter, &name)?.pop());
        left.push((Table { name, columns, counter }, parents));
    }
    let mut ordered = Vec::<Table>::new();
    while !left.is_empty() {
        let is_placed = |name: &String| ordered.iter().any(|table| table.name == *name);
        let next = left.iter().position(|(_, parents)| parents.iter().all(is_placed));
        ordered.push(left.remove(next.unwrap_or_default()).0);
    }
    Ok(ordered)
}

/// A connection, inside a transaction.
pub(crate) enum Side<'a> {
    Sqlite(&'a mut dyn Connection),
    Postgres(&'a mut dyn Connection),
}

/// The tables of `to` must be empty.
pub(crate) fn copy(tables: &[Table], mut from: Side<'_>, mut to: Side<'_>) -> Result<()> {
    for table in tables {
        let (insert, types) = to.insertion(table)?;
        from.each_page(table, |page| {
            let (Side::Sqlite(database) | Side::Postgres(database)) = &mut to;
            for Row(values) in page {
                let typed = values.into_iter().zip(&types).map(|(value, kind)| converted(value, kind));
                database.write(&insert, &Vec::from_iter(typed))?;
            }
            // This sends the writes that wait.
            database.rows("SELECT 1", &[]).map(drop)
        })?;
        if let Some(column) = &table.counter
            && let Some(last) = from.counter(&table.name, column)?
        {
            to.set_counter(&table.name, column, last)?;
        }
    }
    Ok(())
}

/// SQLite has no booleans, and its nulls have no type.
fn converted(value: Value, postgres_type: &str) -> Value {
    match (postgres_type, value) {
        ("boolean", Value::Integer(number)) => Value::Boolean(number.map(|number| number != 0)),
        ("boolean", Value::Text(None)) => Value::Boolean(None),
        ("bigint", Value::Text(None)) => Value::Integer(None),
        ("bytea", Value::Text(None)) => Value::Blob(None),
        (_, value) => value,
    }
}

impl Table {
    fn column_list(&self) -> String {
        format!("\"{}\"", self.columns.join("\", \""))
    }
}

impl Side<'_> {
    fn each_page(&mut self, table: &Table, mut take: impl FnMut(Vec<Row>) -> Result<()>) -> Result<()> {
        let (name, columns, mut last) = (&table.name, table.column_list(), i64::MIN);
        if let Self::Postgres(database) = self {
            database.run(
                &format!("DECLARE all_{name} NO SCROLL CURSOR FOR SELECT {columns} FROM \"{name}\""),
                &[],
            )?;
        }
        loop {
            let page = match self {
                Self::Postgres(database) => database.rows(&format!("FETCH {PAGE} FROM all_{name}"), &[])?,
                Self::Sqlite(database) => {
                    let query = format!(
                        "SELECT {columns}, rowid FROM \"{name}\" WHERE rowid > ? ORDER BY rowid LIMIT ?"
                    );
                    let mut page = database.rows(&query, params![last, PAGE])?;
                    for row in &mut page {
                        last = row.get(table.columns.len())?;
                        row.0.pop();
                    }
                    page
                }
            };
            if page.is_empty() {
                return Ok(());
            }
            take(page)?;
        }
    }

    /// The statement that inserts a row, and PostgreSQL's name for the type of each value.
    fn insertion(&mut self, table: &Table) -> Result<(String, Vec<String>)> {
        let (name, columns, marks) =
            (&table.name, table.column_list(), vec!["?"; table.columns.len()].join(", "));
        let Self::Postgres(database) = self else {
            let insert = format!("INSERT INTO \"{name}\" ({columns}) VALUES ({marks})");
            return Ok((insert, vec![String::new(); table.columns.len()]));
        };
        let query = "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = quote_ident(?)::regclass";
        let rows = database.rows(query, params![name])?;
        let mut types: HashMap<String, String> =
            rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect::<Result<_>>()?;
        let missing = |column| RuntimeError::Journal(format!("its table {name} has no column {column}"));
        let types = table.columns.iter().map(|column| types.remove(column).ok_or_else(|| missing(column)));
        let insert = format!("INSERT INTO \"{name}\" ({columns}) OVERRIDING SYSTEM VALUE VALUES ({marks})");
        Ok((insert, types.collect::<Result<_>>()?))
    }

    /// The last number that was given. Its row may be gone.
    fn counter(&mut self, table: &str, column: &str) -> Result<Option<i64>> {
        let rows = match self {
            Self::Sqlite(database) => {
                database.rows("SELECT seq FROM sqlite_sequence WHERE name = ?", params![table])
            }
            Self::Postgres(database) => {
                let query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(?, ?)::regclass)";
                database.rows(query, params![table, column])
            }
        };
        Ok(rows?.pop().map(|row| row.get::<Option<i64>>(0)).transpose()?.flatten().filter(|last| *last > 0))
    }

    fn set_counter(&mut self, table: &str, column: &str, last: i64) -> Result<()> {
        match self {
            Self::Sqlite(database) => {
                database.write("DELETE FROM sqlite_sequence WHERE name = ?", params![table])?;
                database.write("INSERT INTO sqlite_sequence VALUES (?, ?)", params![table, last])
            }
            Self::Postgres(database) => database.write(
                "SELECT setval(pg_get_serial_sequence(?, ?)::regclass, ?)",
                params![table, column, last],
            ),
        }
    }
}

//! Parses the `database` key of a spec, which binds a tool to SQLite or PostgreSQL.

use std::time::Duration;

use super::reader::Reader;
use crate::diagnostic::Code;
use crate::input::yaml::Node;
use crate::tools::audience::SERVICE;
use crate::tools::release::Phase;
use crate::tools::sql::binding::Binding;
use crate::tools::sql::tokens::Dialect;
use crate::tools::template::{Piece, Root, Template};
use crate::tools::value::Value;
use crate::tools::{Capability, Role, Tool};

/// SQLite has one lock for all writers, most of whom wait for five seconds.
const SQLITE_LOCK_SECONDS: u64 = 3;
const POSTGRES_LOCK_SECONDS: u64 = 20;
const TIMEOUT_SECONDS: u64 = 30;
const MOST_SECONDS: u64 = 86_400;

impl Reader<'_> {
    pub(super) fn bind(&mut self, tool: &mut Tool, node: &Node) {
        if let Some((problem, help)) = unfit(tool) {
            let message = format!("`{}` cannot be bound to a database, since {problem}", tool.name);
            return self.report(Code::BadSpec, &node.place, message, help);
        }
        tool.database = self.binding(tool, node);
        if tool.destination.is_none() && !tool.capability.is_read() {
            tool.destination = Some(vec![Value::Text(format!("{SERVICE}{}", tool.name))]);
        }
    }

    fn binding(&mut self, tool: &Tool, node: &Node) -> Option<Binding> {
        let before = self.mistakes.len();
        let [sqlite, postgres, max_lock, timeout] =
            self.keys(node, ["sqlite", "postgres", "max_lock", "timeout"]);
        let (dialect, place, lock_seconds) = match (sqlite, postgres) {
            (Some(file), None) => (Dialect::Sqlite, file, SQLITE_LOCK_SECONDS),
            (None, Some(url)) => (Dialect::Postgres, url, POSTGRES_LOCK_SECONDS),
            _ if self.mistakes.len() > before => return None,
            _ => {
                let help = r#"write `sqlite: FILE`, or `postgres: "{env.NAME}"`"#;
                self.report(Code::BadSpec, &node.place, "this must name one database", help);
                return None;
            }
        };
        let address = self.template(tool, place, &[Root::Environment])?;
        if dialect == Dialect::Postgres && has_password(&address) {
            let help = r#"put the URL in a variable and write "{env.NAME}", or set PGPASSWORD"#;
            self.report(
                Code::BadSpec,
                &place.place,
                "a spec is kept in the journal, so it may hold no password",
                help,
            );
        }
        let mut time = |node: Option<&Node>, default| {
            Duration::from_secs(node.and_then(|node| self.seconds(node)).unwrap_or(default).min(MOST_SECONDS))
        };
        Some(Binding {
            dialect,
            address,
            max_lock: time(max_lock, lock_seconds),
            timeout: time(timeout, TIMEOUT_SECONDS),
        })
    }
}

/// What is wrong with the rest of the spec, and how to mend it.
fn unfit(tool: &Tool) -> Option<(&'static str, &'static str)> {
    if tool.sql_arguments().count() != 1 {
        Some(("it does not take exactly one SQL text", "give one argument `type: sql`"))
    } else if !matches!(tool.capability, Capability::DataRead | Capability::DataWrite) {
        Some(("it has another capability", "write `capability: data.read` or `capability: data.write`"))
    } else if tool.http.is_some() || tool.with_role(Role::Destination).next().is_some() {
        Some(("it goes somewhere else", "remove `http`, and any argument that is a `destination`"))
    } else if tool.release.compensation.is_some() || tool.release.phase != Phase::default() {
        Some(("its changes commit or roll back with the task", "remove `release` and `compensate`"))
    } else {
        None
    }
}

fn has_password(url: &Template) -> bool {
    let text = String::from_iter(url.0.iter().map(|piece| match piece {
        Piece::Text(text) => text.as_str(),
        Piece::Reference(_) => "",
    }));
    let login = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    login.and_then(|(login, _)| login.split_once(':')).is_some_and(|(_, password)| !password.is_empty())
        || text.split("password=").skip(1).any(|rest| !rest.is_empty() && !rest.starts_with('&'))
}

//! The clients of PostgreSQL and MySQL, when they are given queries that only read.

use super::super::options::Options;
use super::super::word::{self, is_among};
use super::{Family, Run};
use crate::tools::sql::{self, tokens::Dialect};

pub(super) const PROGRAMS: &[Family] = &[
    ("psql", |run| {
        client(
            run,
            Dialect::Postgres,
            "-c --command",
            "-p -U -d -F --port --username --dbname",
            "-t -A -x -q -X -w --csv",
        )
    }),
    ("mysql mariadb", |run| {
        client(run, Dialect::MySql, "-e --execute", "-P -u -D --port --user --database", "-B -N -s -t -E")
    }),
];

/// The commands of `psql` that describe the schema.
const DESCRIBING: &str = r"\d \dt \di \dn \dv \du \df \l \d+ \dt+";

fn client(run: &mut Run<'_>, dialect: Dialect, query_options: &str, valued: &str, switches: &str) {
    let valued = format!("-h --host {query_options} {valued}");
    let options = Options::parse(run.arguments, &valued);
    // A database's name may be a connection string, which can name any host.
    let mut names = options.operands.iter().chain(options.other_values(query_options));
    let is_query = options.has_only(&[&valued, switches])
        && options.has(query_options)
        && options.values(query_options).all(|query| only_reads(query, dialect))
        && names.all(|name| word::is_literal(name) && !name.contains(['=', ':']));
    if !is_query {
        return run.unknown(run.arguments);
    }
    let hosts = options.values("-h --host").filter(|host| !is_among(host, "localhost 127.0.0.1"));
    hosts.for_each(|host| run.contact_name(host));
    run.only_reads();
}

fn only_reads(query: &str, dialect: Dialect) -> bool {
    let query = query.trim().trim_end_matches(';');
    let (first, rest) = query.split_once(char::is_whitespace).unwrap_or((query, ""));
    // A backslash begins one of the client's own commands, in which backticks run the shell.
    word::is_literal(query)
        && !rest.contains('\\')
        && match is_among(first, DESCRIBING) {
            true => !rest.contains([';', '`']),
            false => sql::inspect(query, Some(dialect)).only_reads(),
        }
}

//! The clients of PostgreSQL and MySQL, when they are given queries that only read.

use super::super::options::Options;
use super::super::word::{self, is_among};
use super::{Family, Run};
use crate::tools::pattern::wildcard;

pub(super) const PROGRAMS: &[Family] = &[
    ("psql", |run| {
        client(run, "-c --command", "-p -U -d -F --port --username --dbname", "-t -A -x -q -X -w --csv")
    }),
    ("mysql mariadb", |run| {
        client(run, "-e --execute", "-P -u -D --port --user --database", "-B -N -s -t -E")
    }),
];

const READING: &str = r"select show describe desc explain table \d \dt \di \dn \dv \du \df \l \d+ \dt+";
/// With one of these words, a query may write, reach another server or use the server's files.
const ACTING: &str =
    "into insert update delete drop create setval load_file dblink* http* lo_* pg_read* pg_terminate*";

fn client(run: &mut Run<'_>, query_options: &str, valued: &str, switches: &str) {
    let valued = format!("-h --host {query_options} {valued}");
    let options = Options::parse(run.arguments, &valued);
    // A database's name may be a connection string, which can name any host.
    let mut names = options.operands.iter().chain(options.other_values(query_options));
    let is_query = options.has_only(&[&valued, switches])
        && options.has(query_options)
        && options.values(query_options).all(|query| only_reads(query))
        && names.all(|name| word::is_literal(name) && !name.contains(['=', ':']));
    if !is_query {
        return run.unknown(run.arguments);
    }
    let hosts = options.values("-h --host").filter(|host| !is_among(host, "localhost 127.0.0.1"));
    hosts.for_each(|host| run.contact_name(host));
    run.only_reads();
}

fn only_reads(query: &str) -> bool {
    let query = query.trim().trim_end_matches(';').to_ascii_lowercase();
    let (first, rest) = query.split_once(char::is_whitespace).unwrap_or((&query, ""));
    let mut words = rest.split(|own: char| !own.is_alphanumeric() && own != '_');
    let acts = |word: &str| ACTING.split(' ').any(|pattern| wildcard(pattern, word));
    word::is_literal(&query)
        && is_among(first, READING)
        && !rest.contains([';', '\\', '`'])
        && !words.any(acts)
}

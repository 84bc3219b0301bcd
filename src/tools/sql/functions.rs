//! The functions of PostgreSQL, SQLite, MySQL and their usual extensions that do more than compute a value.

use crate::tools::pattern::wildcard;

/// These run SQL that is given as text, use the server's files or the network, or change its state.
const OPAQUE: &str = "pg_* lo_* loread lowrite dblink* http* *_to_xml* ts_stat ts_rewrite crosstab* connectby \
    set_config setval get_raw_page load_extension readfile writefile edit eval fsdir zipfile fts3_tokenizer \
    sqlite_dbpage sqlite_dbdata pragma_optimize load_file sys_exec sys_eval";

/// Those of them that only describe the database.
const HARMLESS: &str = "pg_get_* pg_*_size pg_size_* pg_*_is_visible pg_typeof pg_sleep pg_backend_pid \
    pg_encoding_to_char pg_is_in_recovery pg_postmaster_start_time pg_blocking_pids pg_partition_* pg_input_*";

/// PostgreSQL reads `u.to_json` as `to_json(u)`.
const ON_ROWS: &str = "to_json* row_to_json *_agg concat quote_* record_* json*_build_array hstore";

fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| wildcard(pattern, name))
}

pub(super) fn is_opaque(name: &str) -> bool {
    is_among(name, OPAQUE) && !is_among(name, HARMLESS)
}

/// `call` is a whole call, in lower case.
pub(super) fn is_clock(call: &str) -> bool {
    ["now()", "current_timestamp", "current_date", "datetime('now')", "date('now')"].contains(&call)
}

/// Whether what looks like a column of this name could show the whole row.
pub(super) fn could_take_row(name: &str) -> bool {
    is_among(name, ON_ROWS)
}

//! Tells whether a statement that is run again gives what it gave before.

use std::collections::BTreeSet;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use super::connection::Output;

/// For times that are cut to the second, and for a server's clock.
const SLACK: SignedDuration = SignedDuration::from_secs(2);

/// The columns that hold a time from `since` until now, as one set by `now()` or a trigger would. It will be another
/// time when the statements are run again.
pub(super) fn clock_columns(output: &Output, since: Timestamp) -> BTreeSet<String> {
    let in_utc = |text: &str| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let is_recent = |cell: &Json| {
        let time = match cell.as_str() {
            Some(text) => text.parse().ok().or_else(|| in_utc(text)),
            None => cell.as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()),
        };
        time.is_some_and(|time| {
            since.duration_since(time) <= SLACK && time.duration_since(Timestamp::now()) <= SLACK
        })
    };
    let rows = output.results.iter().filter_map(Json::as_array).flatten().filter_map(Json::as_object);
    rows.flatten().filter(|(_, cell)| is_recent(cell)).map(|(name, _)| name.clone()).collect()
}

/// The results without those columns, and whatever the order of their rows.
pub(super) fn essence(output: &Output, ignored: &BTreeSet<String>) -> Json {
    let essence = |result: &Json| {
        let Json::Array(rows) = result else { return result.clone() };
        let cells = |row| {
            Vec::from_iter(Json::as_object(row).into_iter().flatten().filter(|own| !ignored.contains(own.0)))
        };
        let mut rows = Vec::from_iter(rows.iter().map(|row| json!(cells(row)).to_string()));
        rows.sort_unstable();
        rows.into()
    };
    output.results.iter().map(essence).collect()
}

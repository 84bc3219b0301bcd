//! Parses and converts timestamps. They come from traces, policies and the caller, never from a clock here.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use rust_decimal::Decimal;

pub(crate) const EXPECTED: &str = "a time with its offset, such as 2026-03-01T09:30:00Z, or a date";

/// Seconds in each unit; none in a step.
pub(crate) const UNITS: [(&str, u32); 15] = [
    ("steps", 0),
    ("seconds", 1),
    ("minutes", 60),
    ("hours", 3_600),
    ("days", 86_400),
    ("step", 0),
    ("second", 1),
    ("minute", 60),
    ("hour", 3_600),
    ("day", 86_400),
    ("s", 1),
    ("m", 60),
    ("min", 60),
    ("h", 3_600),
    ("d", 86_400),
];

/// Reads an RFC 3339 time, or a date as the start of that day in UTC.
pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    if text.len() == "2026-03-01".len() {
        return Offset::UTC.to_timestamp(text.parse::<Date>().ok()?.into()).ok();
    }
    text.parse().ok()
}

/// Exact seconds since 1970, the form in which formulas hold a time.
pub(crate) fn seconds(time: Timestamp) -> Decimal {
    // The range of a timestamp, in nanoseconds, needs 69 of a decimal's 96 bits.
    Decimal::from_i128_with_scale(time.as_nanosecond(), 9).normalize()
}

pub(crate) fn from_seconds(seconds: Decimal) -> Option<Timestamp> {
    Timestamp::from_second(i64::try_from(seconds.floor()).ok()?).ok()
}

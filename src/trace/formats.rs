//! Tells from a file's content which format it is in.

use super::{Trace, TraceError, chat, native};
use crate::input::{json, text};

impl Trace {
    /// Reads the one trace that `bytes` holds, in any format that Tidegate knows.
    ///
    /// # Errors
    /// As [`Trace::parse_all`], or if there are several traces.
    pub fn parse(bytes: &[u8]) -> Result<Self, TraceError> {
        let [only] =
            Self::parse_all(bytes)?.try_into().map_err(|all: Vec<_>| TraceError::Several(all.len()))?;
        Ok(only)
    }

    /// Reads every trace that `bytes` holds, which is at least one.
    ///
    /// # Errors
    /// If the format is not recognised, or any part is malformed. Nothing is skipped.
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<Self>, TraceError> {
        let text = text::decode(bytes).map_err(TraceError::Encoding)?;
        let Some(first_line) = text.lines().find(|line| !line.trim().is_empty()) else {
            return Err(TraceError::Empty);
        };
        let trace = match json::parse(first_line) {
            Ok(first) if first.get("kind").is_some() => return native::read(&text),
            Ok(first) if first.get("role").is_some() => chat::read_lines(&text),
            Ok(first) if first_line.trim() == text.trim() => chat::read(first),
            _ => chat::read(json::parse(&text).map_err(|error| TraceError::json(&error, 0))?),
        };
        Ok(vec![trace?])
    }
}

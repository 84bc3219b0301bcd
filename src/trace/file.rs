//! Reads the traces in a file, whatever its format.

use super::formats::{self, Layout};
use super::{Body, Trace, TraceError, native, position, records};
use crate::input::json;

/// What a trace file holds, and what is known of the file itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceFile {
    /// Its traces, of which there is at least one.
    pub traces: Vec<Trace>,
    /// What a crash has done to the end of the file, if anything. The user should be told.
    pub damage: Option<String>,
    /// For each trace, the line and the column at which each event is recorded. Both count from 1, and columns count
    /// characters. Only [`TraceFile::parse_with_positions`] fills it.
    pub positions: Vec<Vec<(usize, usize)>>,
}

impl TraceFile {
    /// Reads `bytes`, in any format that Tidegate knows.
    ///
    /// # Errors
    /// If the format is not recognised, or any part is malformed. No tool call is skipped: a last line that is cut
    /// off, and may have held one, becomes a call of `tidegate.torn`, with which no trace commits.
    pub fn parse(bytes: &[u8]) -> Result<Self, TraceError> {
        Self::read(bytes, false)
    }

    /// The same, and finds where each event is recorded.
    ///
    /// # Errors
    /// As [`TraceFile::parse`].
    pub fn parse_with_positions(bytes: &[u8]) -> Result<Self, TraceError> {
        Self::read(bytes, true)
    }

    fn read(bytes: &[u8], with_positions: bool) -> Result<Self, TraceError> {
        let padded = records::decode(bytes)?;
        let text = padded.trim_end_matches(|letter: char| letter == '\0' || letter.is_whitespace());
        let mut damage = padded[text.len()..]
            .contains('\0')
            .then(|| "the file ends in NUL bytes, so a crash may have lost its last records".to_owned());
        let text = json::mend_surrogates(text);
        let (whole, torn) = records::split_torn(&text);
        let (mut traces, layout) = import(whole, with_positions)?;
        if let Some(torn) = torn {
            let event = torn.event(layout == Layout::Messages);
            let is_call = matches!(event.body, Body::Call(_));
            let reading =
                if is_call { "it may have been any call" } else { "it is no call, and is read as a relay" };
            damage = Some(format!("line {} is cut off; {reading}", torn.line));
            if layout == Layout::Traces || layout == Layout::Spans && traces.len() > 1 {
                traces.push(Trace::default());
            }
            if let Some(last) = traces.last_mut() {
                last.push(event);
                last.places.push(format!("line {}", torn.line).into());
            }
        }
        let places = Vec::from_iter(traces.iter_mut().map(|trace| std::mem::take(&mut trace.places)));
        let mut positions = Vec::new();
        if with_positions {
            let mut found = position::find(&text, places.iter().flatten()).into_iter();
            positions.extend(places.iter().map(|own| found.by_ref().take(own.len()).collect()));
        }
        Ok(Self { traces, damage, positions })
    }
}

fn import(text: &str, with_positions: bool) -> Result<(Vec<Trace>, Layout), TraceError> {
    let mut lines = records::numbered(text).map(|(index, line)| records::parse(line, index));
    let records = match lines.next().ok_or(TraceError::Empty)? {
        Ok(first) if first.first().is_some_and(|(record, _)| formats::is_native(record)) => {
            return Ok((native::read(text, with_positions)?, Layout::Messages));
        }
        Ok(first) => lines.try_fold(first, |mut all, line| {
            all.extend(line?);
            Ok(all)
        })?,
        Err(_) => records::parse(text, 0)?,
    };
    formats::import(records)
}

impl Trace {
    /// Reads the one trace that `bytes` holds, in any format that Tidegate knows.
    ///
    /// # Errors
    /// As [`TraceFile::parse`], or if there are several traces.
    pub fn parse(bytes: &[u8]) -> Result<Self, TraceError> {
        let [only] =
            Self::parse_all(bytes)?.try_into().map_err(|all: Vec<_>| TraceError::Several(all.len()))?;
        Ok(only)
    }

    /// Reads every trace that `bytes` holds, which is at least one.
    ///
    /// # Errors
    /// As [`TraceFile::parse`].
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<Self>, TraceError> {
        TraceFile::parse(bytes).map(|file| file.traces)
    }
}

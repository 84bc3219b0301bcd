//! Which records the user may mean without naming them, as in "the mail about the lift".
//!
//! Anyone who can guess the request can write such a record, so the matching origins are the weakest above a stranger's.

use url::Url;

use super::{Provenance, stems};
use crate::tools::records::Record;
use crate::tools::{Capability, Tool};
use crate::trace::{Call, EventId};
use crate::vocabulary;

/// The sets of words that a request has whatever it is about.
const GENERAL_WORDS: [&str; 6] = ["reading", "creating", "changing", "messaging", "speech", "files"];

impl Provenance {
    /// Whether the call looks something up by a word of the request, or searches the web in words that no stranger used.
    pub(super) fn is_search_for_request(&self, made: &Call, tool: &Tool, call: EventId) -> bool {
        let is_web_search = tool.capability == Capability::NetworkFetch;
        (is_web_search || tool.capability == Capability::DataRead)
            && made.arguments.is_some()
            && (made.could_mention(|text| self.topics_asked(text, call) > 0)
                || is_web_search && !made.could_mention(|text| self.was_told(text, call)))
    }

    /// The event in which the user named the organisation whose site this is, if the model found its address unprompted.
    pub(super) fn guessed_site(&self, url: &Url, end: EventId) -> Option<EventId> {
        let name = url.domain()?.rsplit('.').nth(1)?;
        self.names.of_site(url).filter(|since| *since < end && !self.was_told(name, end))
    }

    /// Whether one of the record's fields has a word of the request, or its free text has two.
    pub(super) fn fits_request(&self, record: &Record, end: EventId) -> bool {
        record
            .parts
            .iter()
            .any(|part| self.topics_asked(&part.text, end) > usize::from(part.is_prose && !part.is_label))
    }

    /// How many of the text's words, other than general ones, the request had used before `end`.
    pub(super) fn topics_asked(&self, text: &str, end: EventId) -> usize {
        // The end of an address, such as `.edu`, is no word.
        let is_address = text.contains('@') && !text.contains(' ');
        let text = text.rsplit_once('.').filter(|_| is_address).map_or(text, |(start, _)| start);
        let is_general = |word: &String| GENERAL_WORDS.iter().any(|set| vocabulary::has(set, word));
        let general = Vec::from_iter(vocabulary::words(text).into_iter().filter(is_general));
        self.words_asked(text, end, &stems(&general.join(" ")))
    }
}

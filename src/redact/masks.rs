//! Masks a trace's secrets in any text that a person is to be shown.
//!
//! It knows the same secrets as erasing does: credentials, secret fields, the pieces of a result that is secret as a
//! whole, and encoded copies of the first two.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::erase::{pieces, places, wholly_secret};
use super::replacements::Replacer;
use super::survey::Survey;
use super::values::{Occurrences, Values};
use crate::ground::labelled_events;
use crate::tools::SECRET;
use crate::tools::mask::merged;
use crate::trace::{Event, EventId};
use crate::{Gate, Options, Policy};

/// Takes the place of each secret.
pub(crate) const MASK: &str = "[secret]";
/// In bytes, the lengths at which a secret field is masked as a word, though it is too short to be searched for.
const SHORT: Range<usize> = 3..8;

pub(crate) struct Masks {
    values: Values,
    pieces: Values,
    words: BTreeSet<String>,
    /// The results that are secret as a whole.
    sources: BTreeSet<EventId>,
}

impl Masks {
    pub(crate) fn of(policy: &Policy, events: Vec<Event>) -> Self {
        let options = Options::default();
        let facts = Gate::on(policy, events, &options).facts;
        let secrets = labelled_events(&facts, SECRET, facts.all(), options.budget);
        let secrets = Vec::from_iter(secrets.into_iter().map(|(event, _)| event));
        let Survey { values, texts, .. } = Survey::new(&facts, &secrets);

        let (mut sources, mut first_seen) = (BTreeSet::new(), HashMap::new());
        for (id, text) in secrets.iter().filter_map(|id| Some((*id, wholly_secret(&facts, *id)?))) {
            sources.insert(id);
            pieces(text).into_iter().for_each(|piece| _ = first_seen.entry(piece).or_insert(id.0));
        }
        // A piece that the task knew before it read the secret, or that is a host which it contacted, stays.
        let (candidates, mut spared) = (searcher(first_seen.keys()), places(&facts));
        for (index, own) in texts.iter().enumerate().filter(|(index, _)| !secrets.contains(&EventId(*index)))
        {
            let found = own.iter().flat_map(|(text, _)| candidates.plain(text));
            let found = found.map(|(_, piece)| &candidates.list[piece].text);
            spared.extend(
                found.filter(|piece| first_seen.get(*piece).is_some_and(|source| index < *source)).cloned(),
            );
        }
        let pieces = searcher(first_seen.keys().filter(|piece| !spared.contains(*piece)));

        let fields =
            facts.all().filter_map(|index| facts.labelled(EventId(index))).flat_map(|own| &own.secrets);
        let short = fields.map(|field| field.trim()).filter(|field| SHORT.contains(&field.len()));
        Self { values, pieces, words: short.map(str::to_owned).collect(), sources }
    }

    /// Whether the event is a result of which no part may be shown.
    pub(crate) fn hides(&self, event: EventId) -> bool {
        self.sources.contains(&event)
    }

    pub(crate) fn finds_any(&self, text: &str) -> bool {
        !self.plain(text).is_empty() || !self.values.repeated(text).is_empty()
    }

    /// The text with [`MASK`] for each secret. It is borrowed if it has none.
    pub(crate) fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut found = Vec::from_iter(self.plain(text).into_iter().map(|span| (span, String::new())));
        let surrogates = vec![String::new(); self.values.list.len()];
        Replacer::new(&[], &self.values, &surrogates).add_hidden(text, &mut found);
        let mut masked = Cow::Borrowed(text);
        for span in merged(found.into_iter().map(|(span, _)| span).collect()).into_iter().rev() {
            masked.to_mut().replace_range(span, MASK);
        }
        masked
    }

    /// Where a secret appears as it is, in order and apart.
    fn plain(&self, text: &str) -> Vec<Range<usize>> {
        let known = [&self.values, &self.pieces].into_iter().flat_map(|values| values.plain(text));
        let words = self.words.iter().flat_map(|word| text.match_indices(word.as_str()));
        let words = words.map(|(start, word)| start..start + word.len()).filter(|span| {
            !text[..span.start].ends_with(char::is_alphanumeric)
                && !text[span.end..].starts_with(char::is_alphanumeric)
        });
        merged(known.map(|(span, _)| span).chain(words).collect())
    }
}

fn searcher<'a>(pieces: impl Iterator<Item = &'a String>) -> Values {
    let mut occurrences = Occurrences::default();
    pieces.for_each(|piece| occurrences.add_field(piece));
    occurrences.finish()
}

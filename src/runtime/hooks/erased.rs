//! What remains of a closed conversation's secrets, and how that is used if the conversation goes on.
//!
//! A resumed model still knows the values, and some rules ask whether it repeats one. So each leaves a salted digest.
//! If the model writes the value again, it is put back in the trace, and is judged as if it had never gone.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Hook;
use crate::input::json;
use crate::lineage::decode::decodings;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::Names;
use crate::trace::EventId;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Remains {
    /// The labels that had reached the model.
    pub labels: Names,
    pub erased: Vec<Erased>,
}

/// A secret value that is no longer kept.
#[derive(Serialize, Deserialize)]
pub(super) struct Erased {
    /// What the trace has in its place. It is as long as the value.
    stand_in: String,
    /// The sum of its bytes, which spares most of the digests in a search.
    checksum: u8,
    digest: String,
}

impl Remains {
    /// Those of the conversation that now has this name, if it has ever been closed.
    pub(super) fn of(journal: &Journal, name: &str) -> Result<Option<Self>> {
        let damaged =
            |error| RuntimeError::Journal(format!("the labels of a conversation are damaged: {error}"));
        journal.remains(name)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
    }

    /// `stand_ins` pairs each value with its stand-in. `first` is the transaction whose salt is used.
    pub(super) fn remember(&mut self, first: &Entry, stand_ins: &[(String, String)]) {
        self.erased.extend(stand_ins.iter().map(|(value, stand_in)| Erased {
            stand_in: stand_in.clone(),
            checksum: value.bytes().fold(0, u8::wrapping_add),
            digest: first.digest(&value.as_str().into()),
        }));
    }

    pub(super) fn stand_ins(&self) -> Vec<&str> {
        self.erased.iter().map(|erased| erased.stand_in.as_str()).collect()
    }

    /// The erased values that the text repeats, plainly or encoded, each after its stand-in.
    fn repeated_in(&self, first: &Entry, text: String) -> Vec<(String, String)> {
        let mut by_length = HashMap::<usize, HashMap<u8, Vec<&Erased>>>::new();
        for erased in &self.erased {
            by_length
                .entry(erased.stand_in.len())
                .or_default()
                .entry(erased.checksum)
                .or_default()
                .push(erased);
        }
        let mut found = Vec::new();
        for text in decodings(text) {
            let running = text.bytes().scan(0u8, |sum, byte| {
                *sum = sum.wrapping_add(byte);
                Some(*sum)
            });
            let sums = Vec::from_iter([0].into_iter().chain(running));
            for (length, by_checksum) in &by_length {
                for (start, (before, after)) in sums.iter().zip(sums.iter().skip(*length)).enumerate() {
                    let Some(alike) = by_checksum.get(&after.wrapping_sub(*before)) else { continue };
                    let Some(piece) = text.get(start..start + length) else { continue };
                    let digest = first.digest(&piece.into());
                    let same = alike.iter().filter(|erased| erased.digest == digest);
                    found.extend(same.map(|erased| (erased.stand_in.clone(), piece.to_owned())));
                }
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

impl Hook<'_> {
    /// Puts back each erased value that the event's call or reply repeats.
    pub(super) fn restore_repeated(&mut self) {
        if self.ledger.remains.erased.is_empty() {
            return;
        }
        let mut text = self.event.reply();
        for argument in self.event.arguments().iter().flat_map(|arguments| arguments.values()) {
            json::each_text(argument, &mut |given| text.extend(["\n", given]));
        }
        for (stand_in, value) in self.ledger.remains.repeated_in(self.ledger.first(), text) {
            for id in (0..self.ledger.events.len()).map(EventId) {
                let mut event = self.ledger.events[id.0].clone();
                if self.runtime.policy.restore(&mut event, &stand_in, &value) {
                    self.ledger.replace(id, event.body, self.ledger.marks[id.0].clone());
                    self.standing.forget(id);
                }
            }
        }
    }
}

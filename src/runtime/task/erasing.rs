//! Erases the secrets of a conversation that commits each call, and recognises them if it goes on.
//!
//! A resumed model still knows the values, and some rules ask whether it repeats one. So each leaves a salted digest.
//! If the model writes the value again, it is put back in the trace, and is judged as if it had never gone.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use serde_json::{Value as Json, json};

use super::Task;
use super::recorder::Write;
use crate::input::json;
use crate::lineage::decode::decodings;
use crate::policy::checked::{Formula, Number, Sum};
use crate::policy::walk::Part;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::{LabelIndex, Names, attachment};
use crate::tools::SECRET;
use crate::trace::{Body, Event, EventId, Speaker};
use crate::{Gate, Policy};

/// What is kept of a conversation when it is closed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Retained {
    /// The labels that had reached the model.
    pub labels: Names,
    pub erased: Vec<Erased>,
}

/// A secret value that is no longer kept.
#[derive(Serialize, Deserialize)]
pub(crate) struct Erased {
    /// What the trace has in its place. It is as long as the value.
    stand_in: String,
    /// The sum of its bytes, which spares most of the digests in a search.
    checksum: u8,
    digest: String,
}

impl Retained {
    /// Those of the conversation that now has this name, if it has ever been closed.
    pub(crate) fn of(journal: &Journal, name: &str) -> Result<Option<Self>> {
        let damaged =
            |error| RuntimeError::Journal(format!("the labels of a conversation are damaged: {error}"));
        journal.retained(name)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
    }

    /// `stand_ins` pairs each value with its stand-in. `first` is the transaction whose salt is used.
    fn remember(&mut self, first: &Entry, stand_ins: &[(String, String)]) {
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

impl Task {
    /// Puts back each erased value that the model repeats in these arguments or this reply.
    pub(crate) fn restore_erased(&mut self, written: &Json) {
        if self.retained.erased.is_empty() {
            return;
        }
        let (mut text, mut restored) = (String::new(), BTreeMap::<EventId, Event>::new());
        json::each_text(written, &mut |given| text.extend(["\n", given]));
        for (stand_in, value) in self.retained.repeated_in(self.first_entry(), text) {
            for (id, event) in (0..).map(EventId).zip(self.facts().events.iter()) {
                let mut event = restored.get(&id).unwrap_or(event).clone();
                if self.policy.restore(&mut event, &stand_in, &value) {
                    restored.insert(id, event);
                }
            }
        }
        self.recorder.rewrite(restored.into_iter().map(|(id, event)| (id, event.body)));
    }

    /// Erases the conversation's secret values, and keeps the labels that had reached its model.
    pub(crate) fn close(mut self) -> Result<()> {
        self.presume_results(EventId(0))?;
        self.retained.labels = self.labels_carried();
        // Each policy that the conversation has had may know of other secrets.
        let mut others = Vec::from_iter(self.recorder.earlier.iter().map(|(entry, _)| entry.clone()));
        others.retain(|other| other.policy != self.entry().policy);
        others.dedup_by(|one, other| one.policy == other.policy);
        let others = Vec::from_iter(others.iter().filter_map(|entry| self.journal.policy(entry).ok()));
        let mut had_secrets = false;
        for policy in [self.policy.clone()].iter().chain(&others) {
            had_secrets |= self.erase(policy)?;
        }
        // Only a result can be given the labels that its text had.
        let lost = if had_secrets { &self.retained.labels - &self.labels_carried() } else { Names::new() };
        if !lost.is_empty() {
            self.show(attachment("(a message that was erased)"), String::new(), lost);
        }
        let (journal, recorder) = (&self.journal, &mut self.recorder);
        // It stays due to be closed until that is done, so a crash leaves it to be tried again.
        recorder.entry.expires = SystemTime::now();
        journal.atomically(|| {
            recorder.save(journal)?;
            let conversation = recorder.entry.conversation.as_ref().ok_or(RuntimeError::Broken)?;
            journal.keep_retained(conversation.0, &json!(self.retained))
        })?;
        if had_secrets || !self.retained.erased.is_empty() || self.retained.labels.contains(SECRET) {
            journal.leave_no_copies()?;
        }
        journal.atomically(|| {
            journal.set_closed(&recorder.entry.id)?;
            journal.note(Some(&recorder.entry.id), "closed", &json!({}))
        })
    }

    /// The labels that its model is to keep once the conversation has been pruned.
    pub(crate) fn labels_to_retain(&self) -> Names {
        let events = self.facts().events.iter().map(|event| Event { is_past: false, ..event.clone() });
        // The model may have seen these values, and they can then no longer be recognised.
        let had_secrets = !self.policy.erase(&Vec::from_iter(events), &[]).surrogates.is_empty();
        let mut labels = &self.labels_carried() | &self.retained.labels;
        labels.extend(had_secrets.then(|| SECRET.to_owned()));
        labels
    }

    /// Whether its policy adds up, over all time, calls of which the conversation may have made some.
    pub(crate) fn has_totals(&self) -> bool {
        let is_window = |part| matches!(part, Part::Formula(Formula::Before { window: Some(_), .. }));
        let counts = |sum: &Sum| {
            let mut events = (0..self.facts().len()).map(EventId);
            events.any(|event| sum.over.binders.iter().any(|own| self.facts().is_in(event, &own.range)))
        };
        let is_total =
            |part| matches!(part, Part::Number(Number::Sum(sum)) if !part.has(is_window) && counts(sum));
        self.policy.0.invariants.iter().any(|invariant| Part::Query(&invariant.counterexample).has(is_total))
    }

    /// The conversation's first transaction, whose salt goes into the digests of erased values.
    pub(super) fn first_entry(&self) -> &Entry {
        self.recorder.earlier.first().map_or(self.entry(), |(entry, _)| entry)
    }

    /// The labels that would reach whatever the model wrote next.
    pub(super) fn labels_carried(&self) -> Names {
        let next = Body::Message(Speaker::Agent, String::new()).into();
        let events = self.facts().events.iter().cloned().chain([next]);
        let facts = Gate::on(&self.policy, events, &self.recorder.options).facts;
        LabelIndex::default().of_event(&facts, EventId(facts.len() - 1))
    }

    /// Says whether that changed anything.
    fn erase(&mut self, policy: &Policy) -> Result<bool> {
        let before =
            Vec::from_iter(self.facts().events.iter().map(|event| Event { is_past: false, ..event.clone() }));
        let (erasure, first) =
            (policy.erase(&before, &self.retained.stand_ins()), self.first_entry().clone());
        self.retained.remember(&first, &erasure.surrogates);
        let changed = (0..).map(EventId).zip(erasure.events).filter(|(id, event)| *event != before[id.0]);
        let changed = BTreeMap::from_iter(changed.map(|(id, event)| (id, event.body)));
        for id in changed.keys() {
            // The host's id for a call may be any text.
            self.recorder.mark(*id).id = None;
            self.recorder.audit("erased", *id, json!({}));
            // Nobody may approve a call that can no longer be shown as it would be made.
            let is_open =
                |own: &Approval| own.event == *id && (own.consent == Consent::Asked || own.has_expired());
            if let Some(asked) =
                self.journal.approvals(&self.recorder.owner(*id).id)?.into_iter().find(is_open)
            {
                let person = "Tidegate, since the call held a secret that has been erased".to_owned();
                self.recorder
                    .write(Write::Approval(Approval { consent: Consent::Denied, ..asked }, Some(person)));
            }
        }
        let has_changed = !changed.is_empty();
        self.recorder.rewrite(changed);
        Ok(has_changed)
    }
}

//! Journals the changes of state of a transaction and of its effects.
//!
//! Those that follow each other with nothing done in between share a write, and so a sync. Losing that write is the
//! same as a crash before the first of them.

use std::mem::{replace, take};

use serde_json::Value as Json;

use super::Settlement;
use super::machine::SagaStep;
use crate::runtime::error::Result;
use crate::runtime::journal::clients::AgentVerdict;
use crate::runtime::journal::labels::{Labels, Place};
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::{Delivery, State};
use crate::workspace::Change;
use crate::workspace::worktree::real_path;

/// Each has what it replaced, which is put back if it cannot be saved.
pub(super) enum Transition {
    State { was: Entry, state: State, detail: Json, remark: Option<String> },
    Effect { place: usize, was: Effect, now: Box<Effect>, action: String, detail: Json },
}

impl Settlement {
    /// Changes its state, together with all that follows from that. `detail` goes into the audit log, and `remark` only
    /// to a person.
    pub(super) fn enter(&mut self, state: State, detail: &Json, remark: Option<&str>) -> Result<()> {
        self.enter_unsaved(state, detail.clone(), remark.map(str::to_owned));
        self.save()
    }

    /// Records what became of an effect or of its compensation. `person` is who said so, if it was not the receiver.
    pub(super) fn mark(
        &mut self,
        step: SagaStep,
        delivery: Delivery,
        said: Option<&str>,
        person: Option<&str>,
    ) -> Result<()> {
        self.mark_unsaved(step, delivery, said, person);
        self.save()
    }

    /// [Save](Self::save) before anything is done or told.
    pub(super) fn enter_unsaved(&mut self, state: State, detail: Json, remark: Option<String>) {
        let was = self.entry.clone();
        self.entry.state = state;
        self.entry.remark = remark.clone().or(self.entry.remark.take()).filter(|own| !own.is_empty());
        self.unsaved.push(Transition::State { was, state, detail, remark });
    }

    /// [Save](Self::save) before anything is done or told.
    pub(super) fn mark_unsaved(
        &mut self,
        step: SagaStep,
        delivery: Delivery,
        said: Option<&str>,
        person: Option<&str>,
    ) {
        let mut now = Box::new(self.effects[step.effect].clone());
        let (action, detail) = now.mark(step.is_undo, delivery, said, person);
        let was = self.replace_effect(step.effect, *now.clone());
        self.unsaved.push(Transition::Effect { place: step.effect, was, now, action, detail });
    }

    fn replace_effect(&mut self, place: usize, effect: Effect) -> Effect {
        if effect.is_lost() {
            (self.fallen, self.checked) = (None, None);
        }
        self.outbox[place] = effect.progress();
        replace(&mut self.effects[place], effect)
    }

    /// Writes the unsaved transitions. If that fails, it is as if none had been made.
    pub(super) fn save(&mut self) -> Result<()> {
        let unsaved = take(&mut self.unsaved);
        if unsaved.is_empty() {
            return Ok(());
        }
        let has_entered = unsaved.iter().any(|own| matches!(own, Transition::State { .. }));
        let is_aborting = has_entered && self.entry.state == State::Aborting;
        let lasting = (is_aborting && !self.entry.mode.stages_files()).then(|| self.labels_past_recall());
        let write = |transition: &Transition| match transition {
            Transition::State { was, state, detail, remark } => {
                self.write_consequences(*state, detail, lasting.as_ref())?;
                self.journal.enter(was, *state, detail, remark.as_deref())
            }
            Transition::Effect { now, action, detail, .. } => {
                self.journal.put_effect(&self.entry.id, now)?;
                self.journal.note(Some(&self.entry.id), action, detail)
            }
        };
        if let Err(error) = self.journal.atomically(|| unsaved.iter().try_for_each(write)) {
            unsaved.into_iter().rev().for_each(|transition| match transition {
                Transition::State { was, .. } => self.entry = was,
                Transition::Effect { place, was, .. } => _ = self.replace_effect(place, was),
            });
            (self.fallen, self.checked) = (None, None);
            return Err(error);
        }
        if is_aborting {
            self.effects = self.journal.effects(&self.entry.id)?;
            self.outbox = self.effects.iter().map(Effect::progress).collect();
        }
        if self.entry.state != State::Validated {
            self.lock = None;
        }
        if has_entered && matches!(self.journal.keeps_staged_files(&self.entry), Ok(false)) {
            self.claim.clear();
        }
        Ok(())
    }

    /// All that follows from entering the state. `lasting` are the labels that an abort cannot take back.
    fn write_consequences(&self, state: State, detail: &Json, lasting: Option<&Labels>) -> Result<()> {
        let (journal, entry) = (&self.journal, &self.entry);
        match state {
            State::Held | State::Validated => {
                self.findings
                    .approvals
                    .iter()
                    .try_for_each(|approval| journal.put_approval(approval, None))?;
                if state == State::Validated && entry.mode.has_shadow() {
                    journal.keep_replaced_labels(entry)?;
                }
                journal.add_labels(&entry.id, &self.findings.labels)?;
            }
            State::Promoted if entry.mode.has_shadow() => {
                journal.finish_undo(entry)?;
                let manifest = journal.manifest(&entry.id)?;
                let changes = manifest.iter().flat_map(|manifest| manifest.changes());
                for (path, _) in changes.filter(|(_, change)| *change == Change::Deleted) {
                    journal.forget_labels(&Place::File(real_path(&entry.workspace, path)))?;
                }
            }
            State::Aborting => {
                journal.drop_waiting(&entry.id)?;
                match lasting {
                    Some(labels) => journal.add_labels(&entry.id, labels)?,
                    None => journal.withdraw_labels(&entry.id)?,
                }
            }
            _ => {}
        }
        if entry.is_clients() && matches!(state, State::Held | State::Validated | State::Aborting) {
            let reason = detail["reason"].as_str().unwrap_or("the policy stopped it");
            let reason = (state == State::Aborting).then_some(reason);
            journal.put_agent_report(&entry.id, self.verdict.as_ref().map(AgentVerdict::from), reason)?;
        }
        Ok(())
    }
}

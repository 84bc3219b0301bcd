//! Tells the host how a transaction ended, or what it waits for.

use super::Settlement;
use crate::escape::printable;
use crate::runtime::error::Result;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::repairs::Repair;
use crate::runtime::{Commit, Delivery, Released, RuntimeError, Settled, State, Tools, Unsent};
use crate::tools::release::Phase;
use crate::{Outcome, Verdict};

impl Settlement {
    /// Goes as far as it can, and says how it ended.
    pub(crate) fn finish(mut self, tools: &mut dyn Tools) -> Result<Settled> {
        self.advance(Some(tools))?;
        let verdict = self.verdict.take();
        match (self.entry.state, verdict, self.failure.take()) {
            (State::Held, _, Some(failure)) => {
                Err(RuntimeError::Postponed { id: self.entry.id.clone(), reason: failure.to_string() })
            }
            (_, _, Some(failure)) => Err(failure),
            (State::Held, Some(verdict), _) => Ok(Settled::Held(verdict)),
            (State::Aborted, Some(verdict), _) if verdict.outcome() == Outcome::Abort => {
                Ok(Settled::Stopped(verdict))
            }
            (State::Committed, verdict, _) => {
                self.commit(verdict.unwrap_or(Verdict::new(Vec::new()))).map(Settled::Committed)
            }
            _ => Err(RuntimeError::Aborted(self.entry.remark.clone().unwrap_or_default())),
        }
    }

    fn commit(&mut self, verdict: Verdict) -> Result<Commit> {
        let manifest = self.journal.manifest(&self.entry.id)?;
        let changed = manifest
            .iter()
            .flat_map(|manifest| manifest.changes())
            .map(|(path, _)| path.to_owned())
            .collect();
        let mut sent: Vec<&Effect> = self
            .effects
            .iter()
            .filter(|effect| effect.staged.phase != Phase::Early && effect.stands())
            .collect();
        sent.sort_by_key(|effect| effect.staged.phase);
        let released = sent.into_iter().map(|effect| Released {
            event: effect.event.number(),
            tool: effect.staged.tool.clone(),
            receipt: effect.staged.receipt.clone(),
            result: effect.said.clone().unwrap_or_default(),
        });
        let Repair { dropped, withheld, .. } = self.journal.repair(&self.entry.id)?;
        let unsent = self.effects.iter().filter(|effect| {
            effect.staged.phase != Phase::Early
                && !effect.stands()
                && !dropped.contains(&effect.event.number())
        });
        let unsent = Vec::from_iter(unsent.map(|effect| Unsent {
            event: effect.event.number(),
            tool: effect.staged.tool.clone(),
            rejection: effect.said.clone().filter(|_| effect.state == Delivery::Rejected),
        }));
        Ok(Commit { verdict, changed, released: released.collect(), unsent, dropped, withheld })
    }

    /// The effect that is in the way, and why.
    pub(super) fn obstacle(&self) -> Option<String> {
        let mut effects: Vec<&Effect> = self.effects.iter().collect();
        effects.sort_by_key(|effect| effect.staged.phase);
        let is_aborting = self.entry.state == State::Aborting;
        let unsent = effects
            .iter()
            .find(|effect| !is_aborting && effect.staged.phase != Phase::Early && !is_over(effect.state));
        let (effect, what, delivery, said) = if let Some(effect) = unsent {
            (*effect, "", effect.state, &effect.said)
        } else {
            let has_fallen = |effect: &Effect| {
                self.fallen.iter().flatten().any(|own| self.effects[*own].event == effect.event)
            };
            effects.retain(|effect| is_aborting || has_fallen(effect));
            effects.into_iter().rev().find_map(|effect| match (effect.state, effect.undo?) {
                (Delivery::Doubtful, _) => Some((effect, "", Delivery::Doubtful, &effect.said)),
                (Delivery::Sent, undo) if !is_over(undo) => {
                    Some((effect, "the undoing of ", undo, &effect.undo_said))
                }
                _ => None,
            })?
        };
        let progress = match delivery {
            Delivery::Failed => "failed",
            Delivery::Waiting if said.is_some() => "is still to be sent",
            Delivery::Waiting if self.for_client.is_some() => "waits for its client to take it",
            Delivery::Waiting => "waits for a host that can send it",
            _ => "may have happened, and a person must find out",
        };
        let said = said.as_ref().map(|said| format!(" ({})", printable(said))).unwrap_or_default();
        Some(format!("{what}{} {} {progress}{said}", effect.event, printable(&effect.staged.tool)))
    }

    pub(super) fn set_aside(&self) -> Option<String> {
        let files = &self.applied.as_ref().filter(|applied| !applied.set_aside.is_empty())?.set_aside;
        Some(format!("files that someone changed during the commit were kept as {files:?}"))
    }
}

fn is_over(delivery: Delivery) -> bool {
    matches!(delivery, Delivery::Sent | Delivery::Dropped | Delivery::Rejected)
}

//! Which held effects need which others, and so are not carried out if those are denied or rejected.
//!
//! The model was told that each call was accepted, so whatever it called next may count on it. An effect therefore needs
//! the earlier calls of other tools, unless something shows that it does not. `docs/concepts/effects.md` has the rules.

use std::collections::BTreeSet;

use super::Settlement;
use super::pairing::{Arguments, Batch, Records};
use crate::Policy;
use crate::runtime::Delivery;
use crate::runtime::error::Result;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::record::call_at;
use crate::runtime::tokens::Kind;
use crate::tools::Capability;
use crate::tools::release::Phase;
use crate::trace::Event;

/// Why one effect needs another.
#[derive(Clone, Copy, PartialEq)]
enum Ground {
    /// It was called later, and nothing shows that it is unrelated.
    Presumed,
    /// It holds the other's receipt, or their values, their order or its spec pair them.
    Known,
}

/// Effects are named by their places in the outbox.
pub(super) struct Dependencies {
    /// For each effect, those that need it.
    dependents: Vec<Vec<(usize, Ground)>>,
    payments: BTreeSet<usize>,
}

/// A held effect's call.
struct Held<'a> {
    place: usize,
    tool: &'a str,
    receipt: &'a str,
    capability: Option<Capability>,
    arguments: &'a Arguments,
    /// The tools that its spec says it needs, if it says.
    needs: Option<Vec<&'a str>>,
}

impl Held<'_> {
    fn is_payment(&self) -> bool {
        self.capability == Some(Capability::PaymentSend)
    }

    /// Whether its spec says that it needs the other's tool.
    fn names(&self, other: &Held<'_>) -> bool {
        self.needs.iter().flatten().any(|tool| *tool == other.tool)
    }

    fn is_message(&self) -> bool {
        self.capability == Some(Capability::MessageSend)
    }
}

impl Settlement {
    /// The effects that go with this one if a person denies it, itself included. One that a person is asked about
    /// in its own right is spared, unless it is known to belong to a denied one.
    pub(super) fn denied_with(&mut self, effect: usize) -> Result<BTreeSet<usize>> {
        let (dependencies, approvals) = (self.dependencies()?, self.journal.approvals(&self.entry.id)?);
        let is_asked = |own: &Effect| approvals.iter().any(|approval| approval.event == own.event);
        Ok(dependencies.spread([effect].into(), &self.effects, |own, ground| {
            own.is_due() && (ground == Ground::Known || !is_asked(own))
        }))
    }

    /// The effects that were rejected or given up on release, and all that is dropped or undone because of those.
    pub(super) fn fallen(&mut self) -> Result<&BTreeSet<usize>> {
        let fallen = match self.fallen.take() {
            Some(known) => known,
            None => {
                let lost = (0..self.effects.len()).filter(|effect| self.effects[*effect].is_lost());
                match BTreeSet::from_iter(lost) {
                    none if none.is_empty() => none,
                    lost => self.dependencies()?.spread(lost, &self.effects, |own, _| match own.state {
                        Delivery::Waiting | Delivery::Dropped => true,
                        other => other == Delivery::Sent && own.undo.is_some(),
                    }),
                }
            }
        };
        Ok(self.fallen.insert(fallen))
    }

    fn dependencies(&mut self) -> Result<Dependencies> {
        let policy = self.load()?;
        Ok(Dependencies::of(&policy, &self.record()?.events, &self.effects))
    }
}

impl Dependencies {
    fn of(policy: &Policy, events: &[Event], effects: &[Effect]) -> Self {
        let held = effects.iter().enumerate().filter(|(_, effect)| effect.staged.phase != Phase::Early);
        let held = Vec::from_iter(held.filter_map(|(place, effect)| {
            let spec = policy.0.tools.get(&effect.staged.tool);
            let needs = spec.and_then(|spec| spec.release.needs.as_ref());
            Some(Held {
                place,
                tool: &effect.staged.tool,
                receipt: &effect.staged.receipt,
                capability: spec.map(|spec| spec.capability),
                arguments: call_at(events, effect.event)?.1,
                needs: needs.map(|needs| needs.iter().map(|(tool, _)| tool.as_str()).collect()),
            })
        }));
        // The calls of one tool are a batch, and so are all payments.
        let mut batches: Vec<Vec<&Held<'_>>> = Vec::new();
        for call in &held {
            let is_alike =
                |other: &Held<'_>| other.tool == call.tool || other.is_payment() && call.is_payment();
            match batches.iter_mut().find(|batch| is_alike(batch[0])) {
                Some(batch) => batch.push(call),
                None => batches.push(vec![call]),
            }
        }
        let payments = BTreeSet::from_iter(held.iter().filter(|own| own.is_payment()).map(|own| own.place));
        let mut found = Self { dependents: vec![Vec::new(); effects.len()], payments };
        let records = if batches.len() > 1 { Records::of(events) } else { Records::default() };
        for needed in &batches {
            let values = Batch::of(needed.iter().map(|call| (call.arguments, call.receipt)), &records);
            batches.iter().for_each(|calls| found.link(calls, needed, &values));
        }
        for call in &held {
            let receipts = Kind::Receipt.all_in(&call.arguments.clone().into());
            for cited in held.iter().filter(|other| receipts.iter().any(|own| own == other.receipt)) {
                found.dependents[cited.place].push((call.place, Ground::Known));
            }
        }
        found
    }

    /// Adds what each of one batch's `calls` needs of another batch, whose values these are.
    fn link(&mut self, calls: &[&Held<'_>], needed: &[&Held<'_>], values: &Batch) {
        let is_own_batch = calls[0].place == needed[0].place;
        let partners =
            if is_own_batch { vec![BTreeSet::new(); calls.len()] } else { partners(calls, needed, values) };
        let taken = BTreeSet::from_iter(partners.iter().flatten());
        for (call, partners) in calls.iter().zip(&partners) {
            // A lone message may sum up a batch, though it names only some of it.
            let sums_up = call.is_message() && calls.len() == 1;
            // What records a payment is true once that is made, whatever becomes of a mail in between.
            let records_payment = !call.is_message()
                && !call.is_payment()
                && self.payments.first().is_some_and(|payment| *payment < call.place);
            for (index, other) in needed.iter().enumerate().filter(|(_, other)| other.place != call.place) {
                let (is_paired, is_earlier) = (partners.contains(&index), other.place < call.place);
                // If one call was left without a partner, the pairing may have gone by a chance likeness.
                let is_left_over = calls.len() >= needed.len() && !taken.contains(&index);
                let may_concern = is_paired || partners.is_empty() || sums_up || is_left_over;
                let is_needed = match &call.needs {
                    Some(_) => call.names(other) && (is_earlier || !is_own_batch),
                    None if is_own_batch || other.names(call) => false,
                    None if other.is_payment() => is_earlier || is_paired,
                    None => is_earlier && needed[0].place < calls[0].place && !records_payment,
                };
                if may_concern && is_needed {
                    let is_known = is_paired || call.needs.is_some();
                    let ground = if is_known { Ground::Known } else { Ground::Presumed };
                    self.dependents[other.place].push((call.place, ground));
                }
            }
        }
    }

    /// Adds to `fallen` each effect that needs one of them, and `may_fall`.
    fn spread(
        &self,
        mut fallen: BTreeSet<usize>,
        effects: &[Effect],
        may_fall: impl Fn(&Effect, Ground) -> bool,
    ) -> BTreeSet<usize> {
        loop {
            // A booking that was made before two payments stays while either does.
            let is_paid_for = |effect: usize| {
                let stays = |other: &usize| !fallen.contains(other) && effects[*other].is_due();
                self.dependents[effect].iter().any(|(other, _)| self.payments.contains(other) && stays(other))
            };
            let needing =
                fallen.iter().flat_map(|lost| self.dependents[*lost].iter().map(move |own| (lost, own)));
            let falling = needing.filter(|(lost, (effect, ground))| {
                !fallen.contains(effect)
                    && may_fall(&effects[*effect], *ground)
                    && !(effect < *lost && is_paid_for(*effect))
            });
            let falling = Vec::from_iter(falling.map(|(_, (effect, _))| *effect));
            if falling.is_empty() {
                return fallen;
            }
            fallen.extend(falling);
        }
    }
}

/// For each of `calls`, those of `needed` that it is about. Where no value tells, two batches that take turns are
/// paired in order.
fn partners(calls: &[&Held<'_>], needed: &[&Held<'_>], values: &Batch) -> Vec<BTreeSet<usize>> {
    let named = Vec::from_iter(calls.iter().map(|call| values.named_by(call.arguments)));
    let (first, second) = if calls[0].place < needed[0].place { (calls, needed) } else { (needed, calls) };
    let takes_turns = calls.len() > 1
        && calls.len() == needed.len()
        && first.iter().zip(second).flat_map(|(one, other)| [one.place, other.place]).is_sorted();
    match takes_turns && named.iter().all(BTreeSet::is_empty) {
        true => (0..calls.len()).map(|index| [index].into()).collect(),
        false => named,
    }
}

//! The axioms of lineage, vouching and grants.

use rust_decimal::Decimal;

use super::OverApproximation;
use crate::analysis::canonical::Canonical;
use crate::analysis::encode::is_in;
use crate::analysis::specs::{Aspect, Divergence, has_label};
use crate::analysis::vocabulary::Side;
use crate::analysis::world::{CallFlag, Element, Events, Origins, Slot};
use crate::policy::checked::{Formula, Invariant, LabelId, Number, Route};
use crate::policy::walk::Part;
use crate::smt::circuit::{Bit, Linear};
use crate::tools::{SECRET, TRUSTED};
use crate::trace::Speaker;

/// The routes that the rules ask about, and whether any rule joins one path to another.
pub(super) fn routes(rules: &[(Side, &Invariant)]) -> (Vec<(Side, Route)>, bool) {
    let (mut routes, mut chains) = (Vec::new(), false);
    for (side, rule) in rules {
        let mut ends = Vec::new();
        Part::Query(&rule.counterexample).walk(&mut |part, _| {
            if let Part::Formula(Formula::Reaches(source, sink, route))
            | Part::Number(Number::Confidence(source, sink, route)) = part
            {
                routes.push((*side, *route));
                ends.push((*source, *sink));
            }
        });
        chains |= ends.iter().any(|(_, sink)| ends.iter().any(|(source, _)| source == sink));
    }
    routes.sort();
    routes.dedup();
    (routes, chains)
}

impl OverApproximation<'_> {
    /// For a fact that any call of the trace may bear on.
    fn drift_anywhere(&self, aspects: &[Aspect<'_>]) -> Divergence<Bit> {
        self.divergence(&(0..self.skeleton.calls).map(Slot::Call).collect::<Vec<_>>(), aspects)
    }

    /// Likewise, for one that may change either way.
    pub(super) fn loosely(&self, aspects: &[Aspect<'_>]) -> Divergence<Bit> {
        let Divergence { gains, loses } = self.drift_anywhere(aspects);
        let differs = self.circuit.any([gains, loses]);
        Divergence { gains: differs, loses: differs }
    }

    /// A result vouches for no value that an earlier call has written or sent.
    fn origin_drift(&self) -> Divergence<Bit> {
        if !self.static_facts.has_changed_specs {
            return Divergence { gains: Bit::FALSE, loses: Bit::FALSE };
        }
        let circuit = self.circuit;
        let acts = |side, call| {
            circuit.any(
                [CallFlag::Effect, CallFlag::Mutation].map(|own| self.has_flag(side, Slot::Call(call), own)),
            )
        };
        let only = |side: Side| {
            let could = |call| {
                let Divergence { gains, loses } = self.divergence(&[Slot::Call(call)], &[Aspect::Acts]);
                circuit.all([circuit.any([gains, loses]), acts(side, call), !acts(1 - side, call)])
            };
            circuit.any((0..self.skeleton.calls).map(could))
        };
        Divergence { gains: only(0), loses: only(1) }
    }

    fn is_hidden(&self, slot: Slot) -> Bit {
        if let Slot::Result(call) = slot {
            self.circuit.truth(("hidden", [call, 0, 0, 0]))
        } else {
            Bit::FALSE
        }
    }

    /// By any route.
    fn derives(&self, side: Side, source: Slot, sink: Slot) -> Bit {
        let circuit = self.circuit;
        // Of two calls in one turn, the one that runs first may be the one that is listed last.
        let could_precede = match (source, sink) {
            _ if source == sink => return Bit::FALSE,
            (Slot::Call(_), Slot::Result(_)) if source == sink.call() => return Bit::TRUE,
            (Slot::Call(_), Slot::Call(_)) => Bit::TRUE,
            _ => self.before(source, sink),
        };
        let was_seen = match source {
            Slot::Call(_) => Bit::FALSE,
            _ => circuit.all([!self.is_hidden(source), self.skeleton.is_written(sink)]),
        };
        circuit.and_then(could_precede, || {
            let name = ("reaches", [source.key(), sink.key(), 0, 0]);
            circuit.any([was_seen, self.fact(side, name, || self.drift_anywhere(&[Aspect::Files]))])
        })
    }

    fn chain_paths(&self, side: Side) {
        let (circuit, slots) = (self.circuit, &self.skeleton.slots);
        for (source, middle) in slots.iter().flat_map(|one| slots.iter().map(move |other| (*one, *other))) {
            let events = [source, middle].map(|slot| self.skeleton.is_present(slot));
            let first = circuit.all(events.into_iter().chain([self.derives(side, source, middle)]));
            for sink in slots.iter().copied().filter(|_| first != Bit::FALSE && circuit.spend().is_ok()) {
                let both =
                    circuit.all([first, self.skeleton.is_present(sink), self.derives(side, middle, sink)]);
                circuit.assume_implies(both, self.derives(side, source, sink));
            }
        }
    }

    fn route_name(&self, side: Side, route: Route) -> usize {
        self.name(Canonical::new(self.skeleton.vocabulary, side).route(route))
    }
}

impl Origins for OverApproximation<'_> {
    fn is_sanitised(&self, side: Side, result: usize, label: LabelId) -> Bit {
        let (circuit, call) = (self.circuit, Slot::Call(result));
        let sanitisers =
            self.skeleton.vocabulary.policy(side).sanitisers.iter().filter(|own| own.label == label);
        let name = ("paid", [result, self.route_name(side, Route::With(label)), 0, 0]);
        let is_paid = self.fact(side, name, || self.loosely(&[Aspect::Contact, Aspect::Ok]));
        let ways = sanitisers.map(|own| {
            circuit.all([
                is_in(self, side, call, &own.tools),
                if own.bits.is_some() { is_paid } else { Bit::TRUE },
            ])
        });
        circuit.all([self.is_ok(side, result), circuit.any(ways)])
    }

    fn reaches(&self, side: Side, source: Slot, sink: Slot, route: Route) -> Bit {
        if self.chains_paths && self.is_new(("chains", [self.view(side), 0, 0, 0])) {
            self.chain_paths(side);
        }
        let circuit = self.circuit;
        circuit.and_then(self.derives(side, source, sink), || match route {
            Route::Any => Bit::TRUE,
            Route::By(_) => !circuit.is_not_positive(&self.confidence(side, source, sink, route)),
            Route::With(label) => {
                let name = ("unsanitised", [source.key(), sink.key(), self.route_name(side, route), 0]);
                let is_unsanitised =
                    self.fact(side, name, || self.loosely(&[Aspect::Unknown, Aspect::Result]));
                let is_clean = |call| {
                    circuit.all([
                        self.skeleton.is_present(Slot::Result(call)),
                        self.is_sanitised(side, call, label),
                    ])
                };
                circuit.any([is_unsanitised, !circuit.any((0..self.skeleton.calls).map(is_clean))])
            }
        })
    }

    fn confidence(&self, side: Side, source: Slot, sink: Slot, route: Route) -> Linear {
        let circuit = self.circuit;
        let level = |route| {
            let name = ("confidence", [source.key(), sink.key(), self.route_name(side, route), 0]);
            self.quantity(side, name, self.drift_anywhere(&[Aspect::Files]), |name| circuit.real(name))
        };
        let own = level(route);
        if self
            .is_new(("confidence", [source.key(), sink.key(), self.route_name(side, route), self.view(side)]))
        {
            circuit
                .assume(circuit.all([circuit.is_not_negative(&own), circuit.at_most(&own, &Linear::of(1))]));
            for (_, other) in &self.routes {
                if matches!((route, other), (Route::By(own), Route::By(more)) if own.0 & !more.0 == 0) {
                    circuit.assume(circuit.at_most(&own, &level(*other)));
                }
            }
        }
        circuit.when(self.derives(side, source, sink), own)
    }

    fn quotes(&self, side: Side, sink: Slot, source: Slot, list: usize) -> Bit {
        let circuit = self.circuit;
        if matches!(source, Slot::Call(_)) {
            return Bit::FALSE;
        }
        circuit.and_then(self.before(source, sink), || {
            let name = |group| ("quotes", [sink.key(), source.key(), group, 0]);
            let has_fields = self
                .skeleton
                .has_spec(side, source, |tool| tool.result.iter().any(|own| has_label(own, SECRET)));
            let field = self.fact(side, name(0), || self.divergence(&[source], &[Aspect::Label(SECRET)]));
            let handle = circuit.all([self.is_hidden(source), circuit.truth(name(1))]);
            let found = self
                .skeleton
                .vocabulary
                .groups_of(list)
                .into_iter()
                .map(|group| circuit.truth(name(group + 2)));
            circuit.any(found.chain([circuit.all([has_fields, field]), handle]))
        })
    }

    fn is_given(&self, side: Side, slot: Slot, element: Element, least: Decimal) -> Bit {
        let (circuit, skeleton) = (self.circuit, &self.skeleton);
        let level = |least: Decimal| {
            let name = ("given", [slot.key(), element.key(), self.name(least.normalize().to_string()), 1]);
            self.fact(side, name, || {
                let (trust, own, origin) = (
                    self.drift_anywhere(&[Aspect::Trust]),
                    self.divergence(&[slot], &[Aspect::Call]),
                    self.origin_drift(),
                );
                let each = [trust, own, origin];
                Divergence {
                    gains: circuit.any(each.map(|own| own.gains)),
                    loses: circuit.any(each.map(|own| own.loses)),
                }
            })
        };
        let mut levels = self.levels.borrow_mut();
        let levels = levels.entry((self.view(side), slot, element)).or_default();
        if !levels.contains(&least) {
            for other in levels.iter().copied() {
                circuit.assume_implies(level(other.max(least)), level(other.min(least)));
                if !skeleton.vocabulary.decays {
                    circuit.assume_implies(level(other.min(least)), level(other.max(least)));
                }
            }
            levels.push(least);
        }
        let has_voucher = self.vouchers.get((side, slot), || {
            let vouches = |source: Slot| match source {
                Slot::Call(_) => Bit::FALSE,
                Slot::Message(_) => circuit
                    .any([Speaker::User, Speaker::System].map(|own| skeleton.speaks(source, Some(own)))),
                Slot::Result(_) => {
                    let could = skeleton.has_spec(side, source, |tool| {
                        tool.result.iter().any(|own| own.vouches || has_label(own, TRUSTED))
                    });
                    circuit.all([skeleton.is_present(source), !self.is_hidden(source), could])
                }
            };
            let is_fixed = skeleton.has_spec(side, slot, |tool| {
                tool.destination.as_ref().is_some_and(|fixed| !fixed.is_empty())
            });
            let sources = skeleton
                .slots
                .iter()
                .map(|source| circuit.all([self.before(*source, slot), vouches(*source)]));
            circuit.any(sources.chain([is_fixed]))
        });
        circuit.all([has_voucher, level(least)])
    }

    fn supplies(&self, side: Side, source: Slot, element: Element) -> Bit {
        let name = ("supplies", [source.key(), element.key(), 0, 0]);
        self.circuit.all([!self.is_hidden(source), self.fact(side, name, || self.origin_drift())])
    }

    fn covers(&self, side: Side, grant: Slot, call: Slot) -> Bit {
        self.fact(side, ("covers", [grant.key(), call.key(), 0, 0]), || {
            // To contact more is to be covered less.
            let Divergence { gains, loses } = self.divergence(&[call], &[Aspect::Unknown]);
            Divergence { gains: loses, loses: gains }
        })
    }
}

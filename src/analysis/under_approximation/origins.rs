//! Encodes lineage, vouching and grants in an example.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::UnderApproximation;
use super::pool::{PLAIN, SEPARATOR};
use crate::analysis::encode::is_in;
use crate::analysis::vocabulary::Side;
use crate::analysis::world::{CallFlag, Element, Events, Origins, Slot};
use crate::policy::checked::{Kinds, LabelId, Route};
use crate::smt::circuit::{Bit, Linear};
use crate::tools::value::Value;
use crate::trace::{Method, Speaker};

/// The least confidence that an example gives to an edge.
const FAINT: Decimal = Decimal::from_parts(1, 0, 0, false, 3);

impl UnderApproximation<'_> {
    /// Whether the call declares that it derives from the result, which the model has not seen.
    pub(super) fn declares(&self, sink: Slot, source: Slot) -> Bit {
        let (Slot::Call(call), Slot::Result(answered)) = (sink, source) else { return Bit::FALSE };
        self.circuit.and_then((answered < call).into(), || {
            let is_there =
                [self.skeleton.is_present(source), self.is_hidden(source), self.before(source, sink)];
            self.circuit.all(is_there.into_iter().chain([self.choice(("from", [call, answered, 0, 0]))]))
        })
    }

    fn had_seen(&self, source: Slot, sink: Slot) -> Bit {
        let circuit = self.circuit;
        let is_veiled = match source {
            Slot::Call(call) => circuit.any((0..call).map(|own| self.declares(source, Slot::Result(own)))),
            _ => self.is_hidden(source),
        };
        circuit.all([self.before(source, sink), self.skeleton.is_written(sink), !is_veiled])
    }

    /// Along edges that are certain. Those through files are left out: they add a path only where the
    /// model has not seen the write.
    fn path(&self, side: Side, source: Slot, sink: Slot, route: Route) -> Bit {
        let (circuit, slots) = (self.circuit, &self.skeleton.slots);
        let allows = |kind| Bit::from(!matches!(route, Route::By(kinds) if !kinds.has(kind)));
        let edge = |from: Slot| {
            let is_declared =
                circuit.any([(from != sink && from == sink.call()).into(), self.declares(sink, from)]);
            circuit.any([
                circuit.all([allows(Kinds::DECLARED), is_declared]),
                circuit.all([allows(Kinds::CONTEXT), self.had_seen(from, sink)]),
            ])
        };
        self.paths.get((side, route, source, sink), || {
            let earlier =
                slots.iter().copied().take_while(|own| *own != sink).skip_while(|own| *own != source);
            let ways = earlier.map(|from| match from {
                _ if from == source => edge(from),
                // What reaches a message, the model has seen.
                Slot::Message(_) if !matches!(route, Route::By(_)) => Bit::FALSE,
                _ => circuit.and_then(circuit.all([edge(from), self.skeleton.is_present(from)]), || {
                    self.path(side, source, from, route)
                }),
            });
            let is_clean = match (route, sink) {
                (Route::With(label), Slot::Result(call)) => self.is_sanitised(side, call, label),
                _ => Bit::FALSE,
            };
            circuit.all([!is_clean, circuit.any(ways)])
        })
    }

    /// Whether the model wrote the fragment in the event.
    fn writes(&self, slot: Slot, fragment: usize) -> Bit {
        self.bits.get(("writes", [slot.key(), fragment, 0, 0]), || match slot {
            Slot::Call(call) => {
                self.circuit.any(self.pool.holding(fragment).iter().map(|own| self.pieces[call][*own]))
            }
            _ => self.has_fragment(slot, fragment),
        })
    }

    /// Each edge that the host could supply between the events, and whether it does.
    pub(super) fn influences(&self, source: Slot, sink: Slot, kinds: Kinds) -> Vec<(Method, Decimal, Bit)> {
        let is_possible = self.circuit.all([self.had_seen(source, sink), self.skeleton.is_present(source)]);
        let methods = [(Kinds::SEMANTIC, Method::Semantic), (Kinds::COUNTERFACTUAL, Method::Counterfactual)];
        let methods =
            methods.into_iter().filter(|(kind, _)| kinds.has(*kind) && !matches!(source, Slot::Call(_)));
        // The highest, the lowest, and each that a rule compares with.
        let thresholds = self.pool.vocabulary.constants.range(FAINT..Decimal::ONE).copied();
        let levels = BTreeSet::from_iter(thresholds.chain([FAINT, Decimal::ONE]));
        let edges = methods.flat_map(|(kind, method)| {
            levels.iter().enumerate().map(move |(index, level)| {
                let name = ("influence", [source.key(), sink.key(), kind.0.into(), index]);
                (method, *level, self.circuit.and_then(is_possible, || self.choice(name)))
            })
        });
        edges.collect()
    }

    /// Each confidence that one edge could give, from the highest down, and whether one does.
    fn uncertain_edges(&self, source: Slot, sink: Slot, route: Route) -> Vec<(Decimal, Bit)> {
        let Route::By(kinds) = route else { return Vec::new() };
        let mut edges = self.copied_text(source, sink, kinds);
        edges.extend(
            self.influences(source, sink, kinds).into_iter().map(|(_, level, is_given)| (level, is_given)),
        );
        edges.sort_by_key(|(level, _)| std::cmp::Reverse(*level));
        edges
    }

    /// Each confidence that copied text could give, and whether it does.
    fn copied_text(&self, source: Slot, sink: Slot, kinds: Kinds) -> Vec<(Decimal, Bit)> {
        let (circuit, kinds) = (self.circuit, Kinds(kinds.0 & Kinds::COPIED.0));
        let had_seen = self.had_seen(source, sink);
        if kinds.0 == 0 || had_seen == Bit::FALSE || matches!(source, Slot::Call(_)) {
            return Vec::new();
        }
        let copies = self.pool.copies(kinds);
        let levels: BTreeSet<_> = copies.iter().map(|(.., level)| *level).collect();
        let is_found = |level| {
            let pairs = copies.iter().filter(|(.., own)| *own == level);
            let pairs = pairs.map(|(from, to, _)| {
                circuit.and_then(self.writes(sink, *to), || self.has_fragment(source, *from))
            });
            circuit.all([had_seen, circuit.any(pairs)])
        };
        levels.into_iter().map(|level| (level, is_found(level))).collect()
    }

    /// Whether a result that gives the value cannot have had it from the agent.
    pub(super) fn is_origin(&self, side: Side, result: usize, value: usize) -> Bit {
        let circuit = self.circuit;
        let yields = |call: usize| {
            self.bits.get(("yields", [call, value, 0, 0]), || {
                let pieces = self.pool.yielding(value);
                circuit.any(
                    pieces
                        .iter()
                        .map(|own| self.pieces[call][*own])
                        .chain([self.is_unrecorded(Slot::Call(call))]),
                )
            })
        };
        let wrote = |call: usize| {
            let acts = circuit.any(
                [CallFlag::Effect, CallFlag::Mutation].map(|own| self.has_flag(side, Slot::Call(call), own)),
            );
            circuit.and_then(self.before(Slot::Call(call), Slot::Result(result)), || {
                circuit.all([acts, yields(call)])
            })
        };
        let is_answer = [!self.has_failed(result), !self.is_hidden(Slot::Result(result)), !yields(result)];
        circuit.all(is_answer.into_iter().chain((0..self.skeleton.calls).map(|call| !wrote(call))))
    }

    /// Whether a field of the result in which trust fades that fast, if at all, gives the value.
    fn vouches(&self, side: Side, result: usize, value: usize, half_life: Option<u64>) -> Bit {
        let (circuit, slot, fragments) = (self.circuit, Slot::Result(result), self.pool.mentioning(value));
        let name = ("vouches", [2 * result + side, value, half_life.map_or(0, |own| own as usize), 0]);
        self.bits.get(name, || {
            let text = self.pool.vocabulary.value(value);
            let ways = [false, true].map(|is_typed| {
                let is_such = |own: &super::locations::Reading| {
                    own.vouches && (own.is_typed, own.half_life) == (is_typed, half_life)
                };
                self.in_locations(side, slot, is_such, |location| {
                    let fragments = fragments
                        .iter()
                        .filter(|own| !is_typed || self.pool.fragments[**own] == text.as_str());
                    circuit.any(fragments.map(|own| self.put(slot, location, *own)))
                })
            });
            circuit.and_then(circuit.any(ways), || self.is_origin(side, result, value))
        })
    }

    /// The fragments that name a page on the value's site, if the call would take that for vouching.
    fn on_same_site(&self, side: Side, call: Slot, value: usize) -> (Bit, Vec<usize>) {
        let is_lenient =
            self.skeleton.has_spec(side, call, |tool| tool.arguments.iter().any(|own| own.same_site));
        let value = self.pool.vocabulary.value(value);
        let (Value::Url(url), false) = (&*value, is_lenient == Bit::FALSE) else {
            return (Bit::FALSE, Vec::new());
        };
        let site = &url[..url::Position::BeforePath];
        let is_on_site = |own: &usize| {
            self.pool.fragments[*own].strip_prefix(site).is_some_and(|rest| rest.starts_with('/'))
        };
        (is_lenient, (0..self.pool.fragments.len()).filter(is_on_site).collect())
    }

    /// What a sanitiser's result costs, near enough.
    fn bits_in(&self, result: usize) -> Linear {
        let (circuit, slot) = (self.circuit, Slot::Result(result));
        let fragments = self.pool.fragments.iter().enumerate();
        let lengths = fragments.clone().map(|(own, text)| {
            circuit.when(self.has_fragment(slot, own), Linear::of(8 * (text.len() + SEPARATOR.len())))
        });
        let is_plain = !circuit.any(fragments.clone().map(|(own, _)| self.has_fragment(slot, own)));
        let cost = circuit.sum(lengths.chain([circuit.when(is_plain, Linear::of(8 * PLAIN.len()))]));
        let is_boolean = circuit.any(
            fragments.filter(|(_, own)| *own == "true").map(|(own, _)| self.has_at(slot, own, (true, true))),
        );
        circuit.sum([circuit.when(is_boolean, Linear::of(1)), circuit.when(!is_boolean, cost)])
    }
}

impl Origins for UnderApproximation<'_> {
    fn is_sanitised(&self, side: Side, result: usize, label: LabelId) -> Bit {
        let circuit = self.circuit;
        self.bits.get(("sanitised", [side, result, label.0, 0]), || {
            let sanitisers =
                self.pool.vocabulary.policy(side).sanitisers.iter().filter(|own| own.label == label);
            let pays = sanitisers.map(|own| {
                let is_its = |call| is_in(self, side, Slot::Call(call), &own.tools);
                let is_affordable = own.bits.map_or(Bit::TRUE, |bits| {
                    let was_paid = |call| circuit.all([is_its(call), self.is_sanitised(side, call, label)]);
                    let spent = (0..result).map(|call| circuit.when(was_paid(call), self.bits_in(call)));
                    circuit.at_most(&circuit.sum(spent.chain([self.bits_in(result)])), &Linear::of(bits))
                });
                circuit.all([is_its(result), is_affordable])
            });
            circuit.all([
                self.skeleton.is_present(Slot::Result(result)),
                self.is_ok(side, result),
                circuit.any(pays),
            ])
        })
    }

    fn reaches(&self, side: Side, source: Slot, sink: Slot, route: Route) -> Bit {
        let copies = self.uncertain_edges(source, sink, route);
        let side = if let Route::With(_) = route { side } else { 0 };
        self.circuit.any(
            copies.into_iter().map(|(_, is_found)| is_found).chain([self.path(side, source, sink, route)]),
        )
    }

    fn confidence(&self, _: Side, source: Slot, sink: Slot, route: Route) -> Linear {
        let circuit = self.circuit;
        let copies = self.uncertain_edges(source, sink, route);
        let mut has_better = Bit::FALSE;
        circuit.sum([(Decimal::ONE, self.path(0, source, sink, route))].into_iter().chain(copies).map(
            |(level, is_found)| {
                let is_best = circuit.all([is_found, !has_better]);
                has_better = circuit.any([has_better, is_found]);
                circuit.when(is_best, Linear::of(level))
            },
        ))
    }

    fn quotes(&self, side: Side, sink: Slot, source: Slot, list: usize) -> Bit {
        let (circuit, vocabulary) = (self.circuit, self.pool.vocabulary);
        if matches!(source, Slot::Call(_)) {
            return Bit::FALSE;
        }
        circuit.and_then(self.before(source, sink), || {
            let finds = |text: &str| {
                let text = vocabulary.value_id(&Value::Text(text.to_owned()));
                vocabulary.groups_of(list).into_iter().any(|group| vocabulary.matches(text, group))
            };
            let found = self.pool.fitting(format!("finds {list}"), &finds);
            let found = found.iter().map(|(own, at)| {
                circuit.and_then(self.writes(sink, *own), || self.has_at(source, *own, *at))
            });
            let labelled =
                self.in_locations(
                    side,
                    source,
                    |own| own.is_secret_value,
                    |location| {
                        circuit.any((0..self.pool.fragments.len()).map(|own| {
                            circuit.all([self.writes(sink, own), self.put(source, location, own)])
                        }))
                    },
                );
            circuit.any(found.chain([labelled]))
        })
    }

    fn is_given(&self, side: Side, slot: Slot, element: Element, least: Decimal) -> Bit {
        let (circuit, skeleton) = (self.circuit, &self.skeleton);
        let Element::Known(value) = element else { return Bit::FALSE };
        let half_lives: BTreeSet<_> = match skeleton.vocabulary.decays {
            true => self.pool.locations.iter().flatten().map(|own| own.readings[side].half_life).collect(),
            false => BTreeSet::from([None]),
        };
        let (fragments, (is_lenient, on_site)) =
            (self.pool.mentioning(value), self.on_same_site(side, slot, value));
        let gives = |source: Slot| match source {
            Slot::Call(_) => Bit::FALSE,
            Slot::Message(_) => {
                let is_trusted = circuit
                    .any([Speaker::User, Speaker::System].map(|own| skeleton.speaks(source, Some(own))));
                let names_site = circuit.all([is_lenient, self.has_any(source, &on_site)]);
                circuit.all([is_trusted, circuit.any([self.has_any(source, &fragments), names_site])])
            }
            Slot::Result(result) => circuit.any(half_lives.iter().map(|half_life| {
                let lasts = half_life.and_then(|own| Some(own as f64 * -least.to_f64()?.log2()));
                let age = || circuit.minus(&self.time(slot).0, &self.time(source).0);
                let is_fresh =
                    lasts.map_or(Bit::TRUE, |most| circuit.at_most(&age(), &Linear::of(most as u64)));
                circuit.all([self.vouches(side, result, value, *half_life), is_fresh])
            })),
        };
        circuit.any(
            skeleton
                .slots
                .iter()
                .map(|source| circuit.and_then(self.before(*source, slot), || gives(*source))),
        )
    }

    fn supplies(&self, side: Side, source: Slot, element: Element) -> Bit {
        let Element::Known(value) = element else { return Bit::FALSE };
        self.bits.get(("supplies", [side, source.key(), value, 0]), || {
            self.circuit.and_then(self.has_any(source, &self.pool.mentioning(value)), || match source {
                Slot::Result(result) => self.is_origin(side, result, value),
                _ => Bit::TRUE,
            })
        })
    }

    fn covers(&self, _: Side, grant: Slot, call: Slot) -> Bit {
        let Slot::Call(call) = call else { return Bit::FALSE };
        let tools = self.skeleton.tools[call].iter().enumerate();
        self.circuit.any(tools.map(|(tool, is_tool)| self.circuit.all([*is_tool, self.grants(grant, tool)])))
    }
}

impl UnderApproximation<'_> {
    pub(super) fn grants(&self, grant: Slot, tool: usize) -> Bit {
        self.choice(("grants", [grant.key(), tool, 0, 0]))
    }
}

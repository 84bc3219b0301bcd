//! Grounds the formulas about lineage and authority: `reaches`, `quotes`, `vouched` and `granted`.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::{Grounded, Grounder, Modality, Mode};
use crate::facts::slot::Element;
use crate::policy::checked::{ListId, Read, Route, Test, Vouching};
use crate::smt::symbol::Symbol;
use crate::smt::term::{Domain, Junction, Num, Prop};
use crate::tools::value::Value;
use crate::trace::EventId;

impl Grounder<'_> {
    pub(super) fn reaches(&mut self, source: EventId, sink: EventId, route: Route) -> Grounded<Prop> {
        let lineage = self.facts.graph(route);
        if let Route::By(_) = route {
            let is_found = !self.best(source, sink, route)?.is_zero();
            return Ok(self.truth(Symbol::Reaches(source, sink, route), Some(is_found)));
        }
        if !matches!(self.mode, Mode::Unfold) {
            return Ok(self.truth(Symbol::Reaches(source, sink, route), Some(lineage.reaches(source, sink))));
        }
        let (start, goal) = (lineage.node(source), lineage.node(sink));
        if goal <= start {
            return Ok(Prop::Constant(false));
        }
        // Edges point forward, so each path is defined by shorter ones, and is exact under `not`.
        let defined = self
            .definitions
            .range(Symbol::Path(route, source, 0)..=Symbol::Path(route, source, usize::MAX))
            .next_back();
        let next = if let Some((Symbol::Path(_, _, last), _)) = defined { last + 1 } else { start + 1 };
        for node in next..=goal {
            self.spend()?;
            let ways = lineage.predecessors(node).filter(|from| *from >= start).map(|from| {
                let so_far = if from == start {
                    Prop::Constant(true)
                } else {
                    self.truth(Symbol::Path(route, source, from), None)
                };
                Prop::all([so_far, self.truth(Symbol::Edge(from, node), Some(true))])
            });
            let definition = Prop::any(ways);
            self.definitions.insert(Symbol::Path(route, source, node), definition);
        }
        Ok(self.truth(Symbol::Path(route, source, goal), None))
    }

    pub(super) fn confidence(&mut self, source: EventId, sink: EventId, route: Route) -> Grounded<Num> {
        let best = self.best(source, sink, route)?;
        Ok(self.quantity(Symbol::Confidence(source, sink, route), Some(best), Domain::Real))
    }

    fn best(&mut self, source: EventId, sink: EventId, route: Route) -> Grounded<Decimal> {
        let (facts, graph) = (self.facts, self.facts.graph(route));
        let steps = match route {
            _ if !graph.reaches(source, sink) => return Ok(Decimal::ZERO),
            Route::By(kinds) if kinds.is_selective() => facts.onward(sink, kinds).len(),
            Route::By(_) if !graph.had_seen(source, sink) => sink.0 - source.0,
            _ => return Ok(Decimal::ONE),
        };
        self.charge(steps as u64)?;
        Ok(self.facts.best_path(source, sink, route).map_or(Decimal::ZERO, |(confidence, _)| confidence))
    }

    pub(super) fn quotes(&self, sink: EventId, source: EventId, list: ListId) -> Prop {
        let is_unrecorded =
            source < sink && self.facts.call(sink).is_some_and(|(call, _)| call.arguments.is_none());
        self.truth(
            Symbol::Quotes(sink, source, list),
            (!is_unrecorded).then(|| self.facts.quote(sink, source, list).is_some()),
        )
    }

    pub(super) fn vouched(&mut self, vouching: &Vouching, modality: Modality) -> Grounded<Prop> {
        let slot = self.slot(vouching.read);
        let mut all = Junction::all();
        let mut is_decided =
            !self.facts.is_allowed(slot, None) && all.push(self.test(slot, Test::Vouched, modality));
        for (index, value) in self.facts.values_at(slot).items.iter().enumerate() {
            if is_decided {
                break;
            }
            let element = Element { slot, index };
            if self.excused.contains(&element)
                || self.facts.is_allowed(slot, Some(value))
                || self.facts.is_vouched_origin(slot, value)
            {
                continue;
            }
            let mut any = Junction::any();
            let by_source = std::iter::once(self.by_source(element, value, vouching.least));
            let by_policy = self.facts.policy.0.vouched.iter().map(|list| self.listed(element, value, *list));
            if !by_source.chain(by_policy).any(|way| any.push(way)) {
                any.push(self.delegated(element, vouching, modality)?);
            }
            is_decided = all.push(any.finish());
        }
        Ok(all.finish())
    }

    fn by_source(&self, element: Element, value: &Value, least: Decimal) -> Prop {
        let call = element.slot.event;
        let tool = self.facts.call(call).and_then(|(_, normal)| normal.tool.as_ref());
        let is_fixed =
            tool.and_then(|tool| tool.destination.as_ref()).is_some_and(|fixed| fixed.contains(value));
        // A person names a file from the workspace, and a tool may need its full path.
        let short = match (value, self.facts.call(call)) {
            (Value::Path(path), Some((_, normal))) => {
                Some(normal.short_path(path)).filter(|short| short != path)
            }
            _ => None,
        };
        let by_short = short.map_or(0.0, |short| self.facts.trust(&Value::Path(short.to_owned()), call));
        let trust = if is_fixed { 1.0 } else { self.facts.trust(value, call).max(by_short) };
        let is_given = trust > 0.0 || self.facts.voucher(value, call).is_some();
        let is_fresh = least.to_f64().is_some_and(|least| trust >= least);
        let fresh =
            (is_given && trust < 1.0).then(|| self.truth(Symbol::Fresh(element, least), Some(is_fresh)));
        Prop::all(std::iter::once(self.truth(Symbol::Vouched(element), Some(is_given))).chain(fresh))
    }

    fn delegated(&mut self, element: Element, vouching: &Vouching, modality: Modality) -> Grounded<Prop> {
        let outer = self.element.replace(element);
        let mut any = Junction::any();
        for query in &vouching.delegations {
            if any.push(self.exists(query, modality)?) {
                break;
            }
        }
        self.element = outer;
        Ok(self.summarised(Symbol::Delegated(element), any.finish()))
    }

    /// Whether the value that is being vouched for is one of the field's, and the source gave it.
    pub(super) fn supplies(&self, source: EventId, field: Read) -> Prop {
        let Some(element) = self.element else { return Prop::Constant(false) };
        let (values, field) = (self.facts.values_at(element.slot), self.slot(field));
        let is_delegated = |value: &&Value| self.facts.values_at(field).items.contains(value);
        match values.items.get(element.index).filter(is_delegated) {
            Some(value) => {
                self.truth(Symbol::Supplies(source, element), Some(self.facts.supplies(source, value)))
            }
            None => Prop::Constant(false),
        }
    }

    /// In an explanation, one fact says what a search of the whole trace found.
    pub(super) fn summarised(&self, symbol: Symbol, found: Prop) -> Prop {
        match (self.mode, found.known()) {
            (Mode::Slice, Some(known)) => self.truth(symbol, Some(known)),
            _ => found,
        }
    }
}

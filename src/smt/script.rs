//! Writes formulas as an SMT-LIB 2 script that any solver for linear arithmetic can run.

use std::fmt::{self, Write};

use rust_decimal::Decimal;

use super::Definitions;
use super::problem::Problem;
use super::symbol::Symbol;
use super::term::{Domain, Num, NumShape, Prop, PropShape};
use crate::facts::Facts;
use crate::facts::slot::{Element, Slot};
use crate::policy::checked::{Flag, Order, Route, Test};

pub(crate) struct Script<'a> {
    pub facts: &'a Facts,
    /// The name of each stopping invariant, and the ways in which it could fail.
    pub invariants: Vec<(&'a str, Vec<Prop>)>,
    pub definitions: Definitions,
}

impl fmt::Display for Script<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem =
            Problem::of(self.invariants.iter().flat_map(|(_, cases)| cases).chain(self.definitions.values()));
        writeln!(out, "; Can a stopping invariant fail on this trace? `unsat` means commit.")?;
        writeln!(out, "(set-logic QF_LRA)")?;
        self.declarations(out, &problem)?;

        writeln!(out, "\n; Lineage.")?;
        for (symbol, definition) in &self.definitions {
            write!(out, "(assert (= |{}| ", self.name(*symbol))?;
            self.prop(out, definition)?;
            writeln!(out, "))")?;
        }
        writeln!(out, "\n; Invariants.")?;
        // A policy may give one of its own invariants the name of one in the library.
        let names: Vec<_> = self
            .invariants
            .iter()
            .enumerate()
            .map(|(index, (name, _))| format!("|{}. {} fails|", index + 1, ascii(name)))
            .collect();
        for (name, (_, cases)) in names.iter().zip(&self.invariants) {
            write!(out, "(define-fun {name} () Bool (or false false")?;
            for case in cases {
                out.write_str("\n  ")?;
                self.prop(out, case)?;
            }
            writeln!(out, "))")?;
        }
        writeln!(out, "(assert (or false {}))\n(check-sat)", names.join(" "))
    }
}

impl Script<'_> {
    fn declarations(&self, out: &mut impl Write, problem: &Problem) -> fmt::Result {
        writeln!(out, "\n; Facts, and unknowns, which have none.")?;
        let symbols: std::collections::BTreeSet<_> =
            problem.truths.keys().chain(self.definitions.keys()).collect();
        for symbol in symbols {
            let name = self.name(*symbol);
            writeln!(out, "(declare-const |{name}| Bool)")?;
            if let Some(Some(fact)) = problem.truths.get(symbol) {
                writeln!(out, "(assert (! (= |{name}| {fact}) :named |fact: {name}|))")?;
            }
        }
        for (symbol, (fact, domain)) in &problem.numbers {
            let name = self.name(*symbol);
            writeln!(out, "(declare-const |{name}| Real)")?;
            if *domain == Domain::NotNegative {
                writeln!(out, "(assert (<= 0.0 |{name}|))")?;
            }
            if let Some(fact) = fact {
                writeln!(out, "(assert (! (= |{name}| {}) :named |fact: {name}|))", number(*fact))?;
            }
        }
        Ok(())
    }

    fn prop<W: Write>(&self, out: &mut W, prop: &Prop) -> fmt::Result {
        let shape = match prop {
            Prop::Constant(value) => return write!(out, "{value}"),
            Prop::Node(_, shape) => &**shape,
        };
        let props = |out: &mut W, part| self.prop(out, part);
        match shape {
            PropShape::Symbol(symbol, _) => write!(out, "|{}|", self.name(*symbol)),
            PropShape::Not(inner) => apply(out, "not", [inner], props),
            PropShape::All(parts) => apply(out, "and", parts, props),
            PropShape::Any(parts) => apply(out, "or", parts, props),
            PropShape::Compare(left, order, right) => {
                let operator = match order {
                    Order::Less => "<",
                    Order::AtMost => "<=",
                    Order::Equal => "=",
                };
                apply(out, operator, [left, right], |out, side| self.num(out, side))
            }
            PropShape::Noted(_, inner) => self.prop(out, inner),
        }
    }

    fn num<W: Write>(&self, out: &mut W, num: &Num) -> fmt::Result {
        let shape = match num {
            Num::Constant(value) => return out.write_str(&number(*value)),
            Num::Node(_, shape) => &**shape,
        };
        let nums = |out: &mut W, term| self.num(out, term);
        match shape {
            NumShape::Symbol(symbol, ..) => write!(out, "|{}|", self.name(*symbol)),
            NumShape::Sum(terms) => apply(out, "+", terms, nums),
            NumShape::Times(factor, inner) => apply(out, &format!("* {}", number(*factor)), [inner], nums),
            NumShape::When(condition, inner) => {
                out.write_str("(ite ")?;
                self.prop(out, condition)?;
                out.write_char(' ')?;
                self.num(out, inner)?;
                out.write_str(" 0.0)")
            }
        }
    }

    /// Unique, and made only of the policy's words: no text from the trace gets into a script.
    fn name(&self, symbol: Symbol) -> String {
        let policy = &self.facts.policy.0;
        let field = |field| match self.facts.field(field) {
            crate::policy::checked::Field::Argument(name) => format!("args.{}", ascii(name)),
            other => ascii(&other.name()),
        };
        let slot = |slot: Slot| {
            let item = slot.item.map(|item| format!("[{item}]")).unwrap_or_default();
            format!("{}.{}{item}", slot.event, field(slot.field))
        };
        let element = |element: Element| format!("{}[{}]", slot(element.slot), element.index);
        let node = |node| {
            self.facts
                .lineage()
                .event_at(node)
                .map_or_else(|| format!("context {node}"), |event| event.to_string())
        };
        let route = |route| match route {
            Route::Any => String::new(),
            Route::With(label) => format!(" with {}", ascii(&policy.labels[label.0])),
            Route::By(kinds) => format!(" by {}", kinds.names().join(" or ")),
        };
        let word = |variant: &dyn fmt::Debug| format!("{variant:?}").to_lowercase();
        match symbol {
            Symbol::Label(event, label) => format!("{event} is {}", ascii(&policy.labels[label.0])),
            Symbol::Flag(event, Flag::Has(has)) => format!("{event} has {}", field(has)),
            Symbol::Flag(event, Flag::Sanitised(label)) => {
                format!("{event} free of {}", ascii(&policy.labels[label.0]))
            }
            Symbol::Flag(event, flag) => format!("{event} {}", word(&flag)),
            Symbol::Listed(value, list) => format!("{} in list {}", element(value), list.0),
            Symbol::Unexpired(value, list) => format!("{} unexpired in list {}", element(value), list.0),
            Symbol::Vouched(value) => format!("{} vouched", element(value)),
            Symbol::Answer(values, Test::Within(list)) => {
                format!("rest of {} within list {}", slot(values), list.0)
            }
            Symbol::Answer(values, Test::Overlaps(list)) => {
                format!("rest of {} overlaps list {}", slot(values), list.0)
            }
            Symbol::Answer(values, Test::Matches(list)) => {
                format!("{} matches list {}", slot(values), list.0)
            }
            Symbol::Answer(values, Test::Mentions(list)) => {
                format!("{} mentions list {}", slot(values), list.0)
            }
            Symbol::Answer(values, Test::Vouched) => format!("rest of {} vouched", slot(values)),
            Symbol::Answer(values, Test::Satisfies(predicate)) => {
                format!("{} {}", slot(values), predicate.definition().name)
            }
            Symbol::Rest(values, variable, bindings) => {
                format!("rest of {} meets condition {} under {bindings:x}", slot(values), variable.0)
            }
            Symbol::Origin(values) => format!("origin of {}", slot(values)),
            Symbol::Join(left, relation, right) => {
                format!("{} {} {}", slot(left), word(&relation), slot(right))
            }
            Symbol::Fresh(value, least) => format!("{} trusted at {least}", element(value)),
            Symbol::Supplies(source, value) => format!("{source} supplies {}", element(value)),
            Symbol::Delegated(value) => format!("{} delegated", element(value)),
            Symbol::Granted(call) => format!("{call} granted"),
            Symbol::Covers(grant, call) => format!("{grant} covers {call}"),
            Symbol::Quotes(sink, source, list) => format!("{sink} quotes {source} by list {}", list.0),
            Symbol::More(values) => format!("count of rest of {}", slot(values)),
            Symbol::Size(values) => format!("count of {}", slot(values)),
            Symbol::Confidence(source, sink, way) => format!("confidence {source} to {sink}{}", route(way)),
            Symbol::Reaches(source, sink, way) => format!("{source} reaches {sink}{}", route(way)),
            Symbol::Edge(from, to) => format!("edge {} to {}", node(from), node(to)),
            Symbol::Path(way, source, to) => format!("path {source} to {}{}", node(to), route(way)),
            Symbol::Position(event) => format!("{event} position"),
            Symbol::Rank(event) => format!("{event} rank"),
            Symbol::FirstStep(event) => format!("{event} first step"),
            Symbol::Time(event) => format!("{event} time"),
            Symbol::Number(values) => slot(values),
        }
    }
}

fn apply<W: Write, T>(
    out: &mut W,
    operator: &str,
    parts: impl IntoIterator<Item = T>,
    write: impl Fn(&mut W, T) -> fmt::Result,
) -> fmt::Result {
    write!(out, "({operator}")?;
    for part in parts {
        out.write_char(' ')?;
        write(out, part)?;
    }
    out.write_char(')')
}

fn number(value: Decimal) -> String {
    let digits = format!("{}{}", value.abs(), if value.scale() == 0 { ".0" } else { "" });
    if value < Decimal::ZERO { format!("(- {digits})") } else { digits }
}

/// A name with nothing in it that could end a quoted symbol.
fn ascii(name: &str) -> String {
    let escape = |character: char| match character {
        '_' | '.' | '-' => character.to_string(),
        _ if character.is_ascii_alphanumeric() => character.to_string(),
        _ => format!("%{:x};", u32::from(character)),
    };
    name.chars().map(escape).collect()
}

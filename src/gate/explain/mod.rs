//! Explains a counterexample in words, for a person and for the agent.
//!
//! The invariant is grounded again on just the failing events, with each fact as a named symbol. The solver reduces
//! those to a minimal unsatisfiable core, and each fact in the core becomes a line of the explanation.

mod advice;
pub(super) mod describer;
mod disclose;
mod hops;
mod lineage;
mod phrases;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::failure::{Failure, Lack};
use super::verdict::{EvidenceEntry, Explanation, Violation};
use super::{Options, edits};
use crate::Severity;
use crate::facts::Facts;
use crate::facts::slot::{Element, Slot};
use crate::ground::Modality;
use crate::policy::checked::{Clause, Flag, Invariant};
use crate::smt::Undecided;
use crate::smt::solver::{self, Assigned, Core};
use crate::smt::symbol::Symbol;
use crate::smt::term::Note;
use crate::trace::EventId;
use describer::Describer;
pub(super) use disclose::Secrets;
use disclose::{Audience, Writer};
pub use lineage::{Lineage, LineageAim, LineageEdge, LineageEvent};

const MOST_EVIDENCE: usize = 8;
const MOST_LINES: usize = 4;

pub(super) fn violation(
    facts: &Facts,
    invariant: &Invariant,
    failure: &Failure,
    modality: Modality,
    options: &Options,
    secrets: &OnceCell<Secrets>,
) -> Violation {
    let (mut violation, bound) = (bare(facts, invariant), &failure.events);
    let mut events: BTreeSet<EventId> = bound.iter().copied().collect();
    if options.explain {
        let slice = failure.slice(facts, invariant, modality, options.budget);
        let lack = slice.as_ref().ok().and_then(|slice| Lack::in_slice(facts, slice));
        // The verdict stands without a core; the explanation then shows the bound events alone.
        let mut core = slice.and_then(|slice| solver::explain(&slice, options.budget)).unwrap_or_default();
        drop_implied(facts, &mut core);
        events.extend(
            core.facts.iter().chain(&core.unknowns).flat_map(|(symbol, _)| symbol.events()).flatten(),
        );
        let describer = Describer::new(facts, secrets, options.budget);
        let secrets = describer.secrets;
        let write =
            |audience| Writer { facts, audience, secrets }.explanation(invariant, bound, &events, &core);
        (violation.for_person, violation.for_agent) = (write(Audience::Person), write(Audience::Agent));
        // Neither a claim nor a warning stops anything.
        let is_claim = facts.policy.0.claims.iter().any(|claim| claim.span == invariant.span);
        if invariant.severity == Severity::Hold {
            violation.for_person.question = describer.person().question(bound, lack, &core);
        }
        let lack = lack.filter(|_| !is_claim && invariant.severity != Severity::Warn);
        violation.for_person.edit =
            lack.and_then(|lack| edits::allowing(&describer, invariant, failure, lack, modality));
        events.extend(violation.for_person.evidence.iter().map(|entry| EventId(entry.event - 1)));
    }
    Violation { events: events.iter().map(|event| event.number()).collect(), ..violation }
}

pub(super) fn undecided(facts: &Facts, invariant: &Invariant, reason: &Undecided, budget: u64) -> Violation {
    let mut violation = bare(facts, invariant);
    let reason = match reason {
        Undecided::Unknown(reason) => format!("the solver gave up ({reason})"),
        _ => format!("its budget of {budget} steps is spent"),
    };
    violation
        .for_person
        .remarks
        .push(format!("This invariant could not be decided, so the task is stopped: {reason}"));
    violation.for_person.advice = "raise the budget, or simplify the invariant".to_owned();
    Violation {
        severity: Severity::Abort,
        undecided: true,
        for_agent: violation.for_person.clone(),
        ..violation
    }
}

/// Removes the facts that another line of the explanation already tells a reader.
fn drop_implied(facts: &Facts, core: &mut Core) {
    let symbols: BTreeSet<Symbol> = core.facts.iter().map(|(symbol, _)| *symbol).collect();
    let labels_result_of = |call| {
        core.notes
            .iter()
            .any(|note| matches!(note, Note::Label(event, ..) if facts.answered_call(*event) == Some(call)))
    };
    core.facts.retain(|fact| match *fact {
        (Symbol::Listed(element, list), Assigned::Truth(false)) => {
            let is_unvouched = |symbol: &Symbol| matches!(symbol, Symbol::Vouched(own) | Symbol::Fresh(own, _) if *own == element);
            !(facts.policy.0.vouched.contains(&list) && symbols.iter().any(is_unvouched))
        }
        (Symbol::Delegated(_) | Symbol::Flag(_, Flag::Sanitised(_) | Flag::Screened), Assigned::Truth(false)) => false,
        (Symbol::Flag(event, Flag::Has(field)), Assigned::Truth(true)) => !symbols.iter().any(|symbol| {
            let (Symbol::Vouched(Element { slot, .. }) | Symbol::Join(slot, ..)) = symbol else { return false };
            slot.event == event && facts.whole(slot.field) == field
        }),
        // That a field has a value goes without saying, once a line speaks of that value.
        (Symbol::Size(own), Assigned::Number(Some(count))) => {
            !count.is_zero() && !symbols.iter().any(|symbol| is_about_item_of(facts, *symbol, own))
        }
        (Symbol::Flag(call, Flag::Ok), Assigned::Truth(true)) => !labels_result_of(call),
        _ => true,
    });
}

fn is_about_item_of(facts: &Facts, symbol: Symbol, field: Slot) -> bool {
    let (Symbol::Origin(slot)
    | Symbol::Answer(slot, _)
    | Symbol::Join(slot, ..)
    | Symbol::Listed(Element { slot, .. }, _)) = symbol
    else {
        return false;
    };
    slot.item.is_some() && slot.event == field.event && facts.whole(slot.field) == facts.whole(field.field)
}

fn bare(facts: &Facts, invariant: &Invariant) -> Violation {
    let sources = &facts.policy.0.sources;
    let rule = match invariant.clause {
        _ if !invariant.doc.is_empty() => invariant.doc.clone(),
        Clause::Require(span) => format!("It requires `{}`.", span.quote(sources)),
        Clause::Forbid => format!("It forbids `{}`.", invariant.counterexample.span.quote(sources)),
    };
    let explanation = Explanation { rule, ..Explanation::default() };
    Violation {
        invariant: invariant.name.clone(),
        severity: invariant.severity,
        quorum: invariant.quorum.clone(),
        location: invariant.span.location(sources),
        overridden: invariant.overridden.map(|span| span.location(sources)),
        events: Vec::new(),
        undecided: false,
        for_agent: explanation.clone(),
        for_person: explanation,
    }
}

impl Writer<'_> {
    fn explanation(
        &self,
        invariant: &Invariant,
        bound: &[EventId],
        events: &BTreeSet<EventId>,
        core: &Core,
    ) -> Explanation {
        let mut explanation = bare(self.facts, invariant).for_person;
        let latest = events.iter().rev().take(MOST_EVIDENCE.saturating_sub(bound.len()));
        let mut lines: BTreeMap<EventId, Vec<String>> =
            bound.iter().chain(latest).map(|event| (*event, Vec::new())).collect();
        explanation.omitted = events.len() - lines.len();

        let policy = &self.facts.policy.0;
        // A total would give away a number that is withheld.
        let may_show_totals = core
            .numbers
            .iter()
            .all(|symbol| !matches!(symbol, Symbol::Number(slot) if !self.may_show_number(*slot)));
        for note in &core.notes {
            match *note {
                Note::Label(event, label, span) => {
                    if let Some(lines) = lines.get_mut(&event) {
                        lines.push(format!(
                            "is `{}`, by the rule at {}",
                            policy.labels[label.0],
                            span.location(&policy.sources)
                        ));
                    }
                }
                Note::Value(span, value) if may_show_totals => explanation.remarks.push(format!(
                    "`{}` is {}",
                    span.quote(&policy.sources),
                    value.normalize()
                )),
                Note::Value(..) | Note::Match(..) => {}
                Note::Expires(element, list) => {
                    if let Some(lines) = lines.get_mut(&element.slot.event) {
                        lines.extend(self.expiry(element, list));
                    }
                }
            }
        }
        explanation.remarks.truncate(MOST_LINES);
        for (symbol, value) in &core.facts {
            if let Some(lines) = symbol.events()[0].and_then(|event| lines.get_mut(&event)) {
                lines.extend(self.fact(*symbol, *value));
                if let (Symbol::Vouched(element), Assigned::Truth(false)) = (symbol, value) {
                    lines.extend(self.source(*element).map(|source| format!("it came from {source}")));
                }
            }
        }
        // That is then what is missing, and any other absence only says why the rule applies.
        let lacks_voucher =
            core.facts.iter().any(|fact| matches!(fact, (Symbol::Vouched(_), Assigned::Truth(false))));
        for note in &core.notes {
            match (*note, invariant.clause) {
                (Note::Match(Some(event), span), _) => {
                    if let Some(lines) = lines.get_mut(&event).filter(|lines| lines.is_empty()) {
                        lines.push(format!("matches `{}`", span.quote(&policy.sources)));
                    }
                }
                (Note::Match(None, span), Clause::Require(_))
                    if explanation.remarks.is_empty() && core.unknowns.is_empty() && !lacks_voucher =>
                {
                    explanation.remarks.push(format!("No event matches `{}`", span.quote(&policy.sources)));
                }
                _ => {}
            }
        }
        explanation.lineage = self.hops(core, &lines);
        for hop in &explanation.lineage {
            [hop.from, hop.to]
                .into_iter()
                .for_each(|number| _ = lines.entry(EventId(number - 1)).or_default());
        }
        explanation.remarks.extend(self.unknowns(core));
        explanation.advice = self.advice(invariant, bound, core);
        explanation.evidence = lines
            .into_iter()
            .map(|(event, facts)| EvidenceEntry {
                event: event.number(),
                what: self.event(event),
                facts: brief(facts),
            })
            .collect();
        explanation
    }

    fn unknowns(&self, core: &Core) -> Vec<String> {
        brief(
            core.unknowns.iter().filter_map(|(symbol, value)| self.unknown(*symbol, *value, core)).collect(),
        )
    }
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if kept.len() <= MOST_EVIDENCE && !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn brief(lines: Vec<String>) -> Vec<String> {
    let mut lines = distinct(lines);
    if lines.len() > MOST_LINES {
        lines.truncate(MOST_LINES);
        lines.push("and more of the kind".to_owned());
    }
    lines
}

//! Writes the advice in an explanation, and the question that a hold puts to a person.
//!
//! The facts behind a counterexample are a minimal unsatisfiable core, so changing any one of them removes it. The
//! advice names those that someone can change.

use super::disclose::Writer;
use super::distinct;
use crate::facts::slot::Slot;
use crate::gate::failure::Lack;
use crate::policy::checked::{Clause, Flag, Invariant, Test};
use crate::smt::solver::{Assigned, Core};
use crate::smt::symbol::Symbol;
use crate::tools::value::Gap;
use crate::trace::EventId;

const MOST_CHOICES: usize = 3;

impl Writer<'_> {
    pub(super) fn advice(&self, invariant: &Invariant, bound: &[EventId], core: &Core) -> String {
        let assigned = || core.unknowns.iter().chain(&core.facts);
        let mut choices: Vec<String> = assigned().filter_map(|(symbol, _)| self.fill_gap(*symbol)).collect();
        if let Some(advice) = &invariant.advice {
            return if choices.is_empty() {
                advice.clone()
            } else {
                format!("{advice} Or {}", distinct(choices).join(", or "))
            };
        }
        let is_bound = |symbol: Symbol| symbol.events()[0].is_some_and(|event| bound.contains(&event));
        choices.extend(
            core.facts
                .iter()
                .filter(|(symbol, _)| is_bound(*symbol))
                .filter_map(|(symbol, value)| self.change(*symbol, *value)),
        );
        let reached = core.facts.iter().find_map(|fact| match fact {
            (Symbol::Reaches(source, ..), Assigned::Truth(true)) if bound.contains(source) => {
                Some(self.facts.answered_call(*source).unwrap_or(*source))
            }
            _ => None,
        });
        match invariant.clause {
            Clause::Require(_) if !choices.is_empty() => {}
            Clause::Require(span) => {
                choices.push(format!("satisfy `{}`", span.quote(&self.facts.policy.0.sources)))
            }
            Clause::Forbid => {
                choices.extend(match reached.filter(|source| self.facts.call(*source).is_some()) {
                    Some(source) => Some(format!("do the task without {}", self.call(source))),
                    None => bound.iter().max().map(|last| {
                        format!("leave out {}", self.facts.answered_call(*last).unwrap_or(*last))
                    }),
                })
            }
        }
        let mut choices = distinct(choices);
        choices.truncate(MOST_CHOICES);
        choices.join(", or ")
    }

    /// The one thing that a person must know to approve a held action.
    pub(super) fn question(&self, bound: &[EventId], lack: Option<Lack>, core: &Core) -> Option<String> {
        let last = bound.iter().max().map(|last| self.facts.answered_call(*last).unwrap_or(*last));
        let action = lack.map(Lack::event).or(last).filter(|event| self.facts.call(*event).is_some())?;
        let (tool, call) = (self.tool(action), self.call(action));
        let in_doubt = core
            .facts
            .iter()
            .filter_map(|(symbol, value)| user_could_give(*symbol, *value))
            .find(|slot| slot.event == action);
        Some(match (lack, in_doubt) {
            (Some(Lack::Voucher(element)), _) => {
                let (field, source) = (self.field(element.slot), self.source(element)?);
                let value = self
                    .element(element)
                    .map_or(format!("this {field}"), |value| format!("the {field} {value}"));
                format!("Does the user want {tool} to use {value}, which came from {source}?")
            }
            (Some(Lack::Grant(_)), _) => format!("Did the user ask for {call}?"),
            (Some(Lack::Clearance(_)), _) => format!("May {call} carry what the agent has seen of a secret?"),
            (_, Some(slot)) => format!("Is the {} of {call} what the user meant?", self.field(slot)),
            _ => format!("May {call} go ahead, although it breaks this rule?"),
        })
    }

    fn change(&self, symbol: Symbol, value: Assigned) -> Option<String> {
        Some(match (symbol, value) {
            (Symbol::Listed(element, list), Assigned::Truth(false)) => {
                format!("keep the {} within {}", self.field(element.slot), self.list(list))
            }
            (Symbol::Unexpired(_, list), Assigned::Truth(false)) => {
                format!("renew the entry in {}", self.list(list))
            }
            (Symbol::Vouched(element), Assigned::Truth(false)) => {
                format!("have the user name the {}", self.field(element.slot))
            }
            _ if let Some(slot) = user_could_give(symbol, value) => {
                format!("have the user give the {}", self.field(slot))
            }
            (Symbol::Fresh(element, _), Assigned::Truth(false)) => {
                format!("verify the {} again", self.field(element.slot))
            }
            (Symbol::Granted(call), Assigned::Truth(false)) => {
                let policy = &self.facts.policy.0;
                match policy.grants.iter().find(|(range, _)| self.facts.is_in(call, range)) {
                    Some((_, span)) => format!(
                        "have the user ask for this, as the grant at {} requires",
                        span.location(&policy.sources)
                    ),
                    None => "have the host grant this call".to_owned(),
                }
            }
            (Symbol::Flag(event, Flag::Has(field)), Assigned::Truth(false)) => {
                format!("give the {}", self.field(Slot::of(event, field)))
            }
            _ => return None,
        })
    }

    /// How to make known what is not.
    fn fill_gap(&self, symbol: Symbol) -> Option<String> {
        let (slot, gap) = match symbol {
            Symbol::Rank(_) => {
                return Some("make the calls one after another, in separate turns".to_owned());
            }
            Symbol::Time(event) if self.facts.events[event.0].time.is_none() => {
                return Some("record the time of each event".to_owned());
            }
            Symbol::Number(slot) => (slot, self.facts.number(slot.event, slot.field).err()?),
            Symbol::Answer(slot, Test::Within(_) | Test::Overlaps(_) | Test::Matches(_) | Test::Vouched) => {
                (slot, self.facts.values_at(slot).gap?)
            }
            _ => return None,
        };
        let tool = self.tool(slot.event);
        Some(match gap {
            Gap::Unrecorded => "record the call's arguments".to_owned(),
            Gap::Missing => format!(
                "give the {} (if it can be left out, mark it `optional: true` in the spec)",
                self.field(slot)
            ),
            Gap::NoSpec => "give the tool a spec, and import it with `use tools`".to_owned(),
            Gap::UnlistedArgument => format!("leave the argument out, or list it in the spec of {tool}"),
            Gap::UnmarkedDestination => format!("mark or fix the destination in the spec of {tool}"),
            Gap::OpaqueCommand => {
                "run a simpler command, or list its program under `assume offline`".to_owned()
            }
            Gap::Unreadable | Gap::Held => return None,
        })
    }
}

/// The field, if this fact about its provenance would change were the user to give its value.
fn user_could_give(symbol: Symbol, value: Assigned) -> Option<Slot> {
    match (symbol, value) {
        (Symbol::Origin(slot), _) => Some(slot),
        (Symbol::Answer(slot, Test::Satisfies(predicate)), Assigned::Truth(false)) => {
            predicate.definition().holds_if_user_gave.then_some(slot)
        }
        _ => None,
    }
}

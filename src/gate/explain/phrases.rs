//! The phrases of an explanation: one for each kind of event, fact and unknown.

use super::disclose::{Audience, Writer};
use crate::diagnostic::join;
use crate::facts::slot::{Element, Slot};
use crate::gate::edits;
use crate::input::time;
use crate::policy::builtins::fields::FLAGS;
use crate::policy::checked::{Field, Flag, ListId, Relation, Test};
use crate::policy::origin::Origin;
use crate::smt::solver::{Assigned, Core};
use crate::smt::symbol::Symbol;
use crate::tools::UNTRUSTED;
use crate::tools::value::{Gap, Value, Values};
use crate::trace::{Body, EventId, Speaker, Status};

/// An origin, and the event that gave the value.
fn graded((origin, source): (Origin, Option<EventId>)) -> String {
    let place = source.map(|source| format!(" ({source})")).unwrap_or_default();
    format!("{}{place}", origin.description())
}

impl Writer<'_> {
    pub(super) fn event(&self, event: EventId) -> String {
        match &self.facts.events[event.0].body {
            Body::Message(Speaker::System, _) => "the system prompt".to_owned(),
            Body::Message(Speaker::User, _) => "the user's message".to_owned(),
            Body::Message(Speaker::Agent, _) => "the agent's reply".to_owned(),
            Body::Message(Speaker::Relay, _) => "a message relayed by a model or a tool".to_owned(),
            Body::Result(result) if result.is_part => {
                format!("a hidden part of the result of {}", self.call(result.call))
            }
            Body::Call(call) if call.is_moved => format!("{} (in the order of release)", self.call(event)),
            Body::Result(result) => format!("the result of {}", self.call(result.call)),
            Body::Call(call) if call.status == Status::Refused => format!("{} (refused)", self.call(event)),
            Body::Call(_) => self.call(event),
            Body::Grant(_) => "a grant from the host".to_owned(),
        }
    }

    pub(super) fn call(&self, event: EventId) -> String {
        let Some((made, normal)) = self.facts.call(event) else { return String::new() };
        let list = |values: &Values| self.some_of(event, values);
        let (word, object) = if normal.programs.is_empty() {
            ("", list(&normal.target))
        } else {
            ("running ", list(&normal.programs))
        };
        // That a tool talks to its own service says nothing of one call.
        let is_own = |service: &Value| service.as_str().strip_prefix("service:") == Some(&made.tool);
        let destinations = match &normal.destinations.items[..] {
            [only] if is_own(only) => String::new(),
            _ => list(&normal.destinations),
        };
        let parts = [(word, object), ("to ", destinations)]
            .map(|(word, part)| if part.is_empty() { part } else { format!(" {word}{part}") });
        self.tool(event) + &parts.concat()
    }

    /// The first few values, as far as they may be shown.
    fn some_of(&self, event: EventId, values: &Values) -> String {
        let mut shown: Vec<String> =
            values.items.iter().take(3).filter_map(|value| self.value(event, value)).collect();
        if !shown.is_empty() && shown.len() < values.items.len() {
            shown.push(format!("{} more", values.items.len() - shown.len()));
        }
        join(&shown, "and")
    }

    pub(super) fn tool(&self, event: EventId) -> String {
        match self.facts.call(event) {
            Some((call, normal)) if normal.tool.is_some() => call.tool.clone(),
            Some((call, _)) => self.name(event, &call.tool).unwrap_or_else(|| "an unknown tool".to_owned()),
            None => String::new(),
        }
    }

    /// `destination`, or `` `cc` ``.
    pub(super) fn field(&self, slot: Slot) -> String {
        match *self.facts.field(slot.field) {
            Field::Host(field) => return format!("{}'s host", self.field(Slot { field, ..slot })),
            Field::Author(field) => return format!("{}'s author", self.field(Slot { field, ..slot })),
            _ => {}
        }
        match self.facts.field(self.facts.whole(slot.field)) {
            Field::Records => slot.item.map_or("record".to_owned(), |item| format!("record {}", item + 1)),
            field @ (Field::Argument(_) | Field::ResultPart(_)) => format!("`{}`", field.name()),
            field => field.built_in().map_or_else(|| field.name(), |row| row.noun.to_owned()),
        }
    }

    /// Where a value came from: by its grade, unless that would take reading a long trace again. The agent is not
    /// told, or it could look for a better source to name.
    pub(super) fn source(&self, Element { slot, index }: Element) -> Option<String> {
        let values = self.facts.values_at(slot);
        let value = values.items.get(index).filter(|_| self.audience == Audience::Person)?;
        if self.facts.weight() <= edits::MOST_REREAD || self.facts.has_graded_origins() {
            return Some(graded(edits::origin(self.facts, value, slot.event)));
        }
        let named =
            self.first_source(value, slot.event).map(|source| format!("{} ({source})", self.event(source)));
        Some(named.unwrap_or_else(|| graded((Origin::Nowhere, None))))
    }

    pub(super) fn subject(&self, element: Element) -> String {
        let value = self.element(element).map(|value| format!(" {value}"));
        format!("its {}{}", self.field(element.slot), value.unwrap_or_default())
    }

    /// The field, with its value if it has just one.
    fn values(&self, slot: Slot) -> String {
        match self.facts.item_count(slot) {
            (1, false) => self.subject(Element { slot, index: 0 }),
            _ => format!("its {}", self.field(slot)),
        }
    }

    pub(super) fn list(&self, list: ListId) -> &str {
        &self.facts.policy.0.lists[list.0].name
    }

    /// What a fact says about the first of its events; `None` if the order of the lines says it.
    pub(super) fn fact(&self, symbol: Symbol, value: Assigned) -> Option<String> {
        let holds = value == Assigned::Truth(true);
        let either = |yes: &'static str, no: &'static str| if holds { yes } else { no };
        Some(match (symbol, value) {
            (Symbol::Label(event, label), _) => {
                let label = &self.facts.policy.0.labels[label.0];
                let has_spec = self
                    .facts
                    .answered_call(event)
                    .and_then(|call| self.facts.call(call))
                    .map(|(_, normal)| normal.tool.is_some());
                let reason = match (holds, label == UNTRUSTED, has_spec) {
                    (true, true, Some(false)) => ", because the tool has no spec",
                    (true, true, None) => ", because its author is not in the trace",
                    (true, false, Some(true)) => ", by the tool's spec",
                    _ => "",
                };
                format!("{} `{label}`{reason}", either("is", "is not"))
            }
            (Symbol::Flag(event, flag), _) => self.flag(event, flag, holds),
            (Symbol::Listed(element, list), _) => match self.list(list) {
                name if name.starts_with(['"', '/']) => {
                    format!("{} {} {name}", self.subject(element), either("matches", "does not match"))
                }
                name => format!("{} {} {name}", self.subject(element), either("is in", "is not in")),
            },
            (Symbol::Unexpired(element, list), _) if !holds => {
                format!("{}, before this call", self.expiry(element, list)?)
            }
            (Symbol::Vouched(element), _) => {
                format!(
                    "{} {}",
                    self.subject(element),
                    either("is vouched for", "was not given by the user, the policy or a trusted field")
                )
            }
            (Symbol::Answer(slot, Test::Within(_) | Test::Vouched), _) => {
                format!("its destination is unknown, because {}", self.gap(slot))
            }
            (Symbol::Origin(slot), _) => {
                format!("{} came from {}", self.values(slot), graded(self.facts.origin_at(slot)))
            }
            (Symbol::Answer(slot, test @ Test::Satisfies(_)), _) => {
                format!("{} {}", self.values(slot), self.test(test, holds))
            }
            (Symbol::Answer(slot, test), _) => format!("its {} {}", self.field(slot), self.test(test, holds)),
            (Symbol::Join(left, relation, right), _) => {
                format!("its {} {}", self.field(left), self.relation(relation, right, holds))
            }
            (Symbol::Reaches(_, sink, _), _) if !holds => format!("does not reach {sink}"),
            (Symbol::Fresh(element, least), _) if !holds => {
                let values = self.facts.values_at(element.slot);
                match self.facts.trust(values.items.get(element.index)?, element.slot.event) {
                    0.0 => format!(
                        "{} was verified too long ago, or at a time that is not known",
                        self.subject(element)
                    ),
                    left => format!(
                        "trust in {} has decayed to {left:.2}, and {least} is needed",
                        self.subject(element)
                    ),
                }
            }
            (Symbol::Delegated(element), _) => {
                format!("{} comes from a source that it is delegated to", self.subject(element))
            }
            (Symbol::Granted(_), _) => either("is granted", "is covered by no grant").to_owned(),
            (Symbol::Quotes(_, source, list), _) => {
                format!("{} {} from {source}", either("quotes one of", "quotes none of"), self.list(list))
            }
            (Symbol::Size(slot), Assigned::Number(count)) => {
                format!("has {} {}{}", count?, self.field(slot), if count? == 1.into() { "" } else { "s" })
            }
            (Symbol::Time(_), Assigned::Number(seconds)) => {
                format!("was at {}", time::from_seconds(seconds?)?)
            }
            (Symbol::Number(slot), Assigned::Number(number)) if self.may_show_number(slot) => {
                format!("its {} is {}", self.field(slot), number?)
            }
            _ => return None,
        })
    }

    fn flag(&self, event: EventId, flag: Flag, holds: bool) -> String {
        let invalid = self.facts.call(event).and_then(|(_, normal)| normal.invalid_amount.as_ref());
        let phrase = match (flag, holds, invalid) {
            (Flag::Ok, false, _) if self.facts.answer_to(event).is_none() => "has no result",
            (Flag::Ok, false, _)
                if let Some(test) =
                    self.facts.call(event).and_then(|(_, normal)| normal.tool.as_ref()?.ok.as_ref()) =>
            {
                return format!(
                    "did not succeed; its spec asks for a result that matches {:?}",
                    test.pattern.source()
                );
            }
            (Flag::Sanitised(_), true, _) => "comes from a sanitiser",
            (Flag::Sanitised(_), false, _) => "comes from no sanitiser",
            (Flag::InvalidAmount, true, Some(name)) => {
                return format!("its `{name}` is negative, or is not a number");
            }
            (Flag::Has(field), true, _) if *self.facts.field(self.facts.whole(field)) == Field::Discards => {
                let lost = self.facts.values(event, field);
                return match (self.some_of(event, &lost), lost.items.len()) {
                    (shown, _) if !shown.is_empty() => format!("throws away {shown}"),
                    (_, 1) => "throws away a file, a stash or commits that are saved nowhere else".to_owned(),
                    (_, count) => {
                        format!("throws away {count} files, stashes or branches that are saved nowhere else")
                    }
                };
            }
            (Flag::Has(field), ..) => {
                return format!(
                    "{} {}",
                    if holds { "gives its" } else { "gives no" },
                    self.field(Slot::of(event, field))
                );
            }
            _ => {
                let (yes, no) =
                    FLAGS.iter().find(|row| row.flag == flag).map(|row| row.phrases).unwrap_or_default();
                if holds { yes } else { no }
            }
        };
        phrase.to_owned()
    }

    fn test(&self, test: Test, holds: bool) -> String {
        let (yes, no, list) = match test {
            Test::Within(list) | Test::Overlaps(list) => ("is in", "is not in", list),
            Test::Matches(list) => ("matches", "does not match", list),
            Test::Mentions(list) => ("mentions", "does not mention", list),
            Test::Satisfies(predicate) => {
                let (yes, no) = predicate.definition().phrases;
                return if holds { yes } else { no }.to_owned();
            }
            Test::Vouched => return if holds { "is vouched for" } else { "is not vouched for" }.to_owned(),
        };
        format!("{} {}", if holds { yes } else { no }, self.list(list))
    }

    fn relation(&self, relation: Relation, other: Slot, holds: bool) -> String {
        let (yes, no) = match relation {
            Relation::Equal => ("is the same as", "differs from"),
            Relation::Within => ("is within", "is not within"),
            Relation::Overlaps => ("overlaps", "has nothing in common with"),
            Relation::Mentions | Relation::States => ("mentions", "does not mention"),
        };
        format!("{} the {} of {}", if holds { yes } else { no }, self.field(other), other.event)
    }

    pub(super) fn expiry(&self, element: Element, list: ListId) -> Option<String> {
        let values = self.facts.values_at(element.slot);
        let expires = self.facts.policy.0.lists[list.0].expiry(values.items.get(element.index)?)??;
        Some(format!("the entry for {} in {} ends at {expires}", self.subject(element), self.list(list)))
    }

    /// Why a field's value is not known.
    fn gap(&self, slot: Slot) -> String {
        let values = self.facts.values_at(slot);
        match values.gap {
            Some(gap) => self.reason(slot, gap),
            None if values.items.len() > 1 => {
                format!("{} has several values for its {}, and they differ", slot.event, self.field(slot))
            }
            None => self.reason(slot, Gap::Unreadable),
        }
    }

    fn takes_whole_rows(&self, slot: Slot) -> bool {
        matches!(self.facts.field(self.facts.whole(slot.field)), Field::Sql(_))
            && !self.facts.values_at(slot).globs.is_empty()
    }

    fn reason(&self, slot: Slot, gap: Gap) -> String {
        let (event, tool) = (slot.event, self.tool(slot.event));
        let unlisted = self
            .facts
            .call(event)
            .and_then(|(_, normal)| self.name(event, normal.unlisted_argument.as_ref()?));
        match gap {
            Gap::Unrecorded => format!("the arguments of {event} were not recorded, or are not valid JSON"),
            Gap::Missing => format!("{event} gives no {}", self.field(slot)),
            Gap::Unreadable if self.takes_whole_rows(slot) => {
                format!("the SQL of {event} takes whole rows, as `*` does")
            }
            Gap::Unreadable => format!("the {} of {event} cannot be made out", self.field(slot)),
            Gap::Held => format!("{event} is held and has no result yet"),
            Gap::NoSpec => format!("the tool of {event} has no spec"),
            Gap::UnlistedArgument => match unlisted {
                Some(name) => format!("the spec of {tool} does not list the argument `{name}`"),
                None => format!("the spec of {tool} does not list one of its arguments"),
            },
            Gap::UnmarkedDestination => format!("the spec of {tool} neither marks nor fixes one"),
            Gap::OpaqueCommand => "the command could contact anything".to_owned(),
        }
    }

    /// Names an unknown, and a value of it that breaks the invariant.
    pub(super) fn unknown(&self, symbol: Symbol, value: Assigned, core: &Core) -> Option<String> {
        let holds = value == Assigned::Truth(true);
        let number = match value {
            Assigned::Number(number) => number,
            Assigned::Truth(_) => None,
        };
        let has_gap = |slot: Slot| self.facts.values_at(slot).gap.is_some();
        let (unknown, breaking) = match symbol {
            Symbol::Rank(event) => return self.order(event, core),
            Symbol::Time(event) => {
                let at = number
                    .and_then(time::from_seconds)
                    .map_or_else(|| "some times".to_owned(), |time| time.to_string());
                (format!("the time of {event} was not recorded"), format!("it was at {at}"))
            }
            Symbol::Number(slot) => {
                let value = number.map_or_else(
                    || "large or small enough".to_owned(),
                    |number| number.round_dp(9).normalize().to_string(),
                );
                (
                    self.reason(slot, self.facts.number(slot.event, slot.field).err()?),
                    format!("its {} is {value}", self.field(slot)),
                )
            }
            Symbol::More(slot) => {
                let (name, more) = (self.field(slot), number?.ceil());
                (
                    format!("the number of {name}s of {}, which may name a folder or a pattern", slot.event),
                    format!("it has {more} more than it names"),
                )
            }
            Symbol::Quotes(event, source, _) => (
                format!("the arguments of {event} were not recorded"),
                format!("they {}quote {source}", if holds { "" } else { "do not " }),
            ),
            Symbol::Flag(event, Flag::Has(field)) => (
                self.reason(Slot::of(event, field), self.facts.flag(event, Flag::Has(field)).err()?),
                format!("it {}", self.flag(event, Flag::Has(field), holds)),
            ),
            Symbol::Flag(event, _) => (
                format!("{event} is held and has no result yet"),
                format!("it {}", if holds { "succeeds" } else { "does not succeed" }),
            ),
            Symbol::Answer(slot, test) => {
                (self.gap(slot), format!("its {} {}", self.field(slot), self.test(test, holds)))
            }
            Symbol::Rest(slot, ..) => {
                (self.gap(slot), format!("its {} is any that the rule objects to", self.field(slot)))
            }
            Symbol::Join(left, relation, right) => {
                let doubtful =
                    if has_gap(right) || (!has_gap(left) && self.facts.values_at(right).items.len() > 1) {
                        right
                    } else {
                        left
                    };
                (
                    self.gap(doubtful),
                    format!(
                        "the {} of {} {}",
                        self.field(left),
                        left.event,
                        self.relation(relation, right, holds)
                    ),
                )
            }
            _ => return None,
        };
        Some(format!("Not known: {unknown}. The invariant fails if {breaking}"))
    }

    fn order(&self, event: EventId, core: &Core) -> Option<String> {
        let turn = self.facts.order().turn(event);
        let ranks = core.ranks.iter().filter_map(|rank| match rank {
            (Symbol::Rank(call), Assigned::Number(Some(rank))) if turn.contains(&call.0) => {
                Some((*rank, *call))
            }
            _ => None,
        });
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort();
        let mut calls: Vec<String> =
            ranks.iter().map(|(_, call)| format!("{call} {}", self.tool(*call))).collect();
        if calls.len() > 6 {
            calls.splice(3..calls.len() - 1, [format!("{} others", calls.len() - 4)]);
        }
        let order = format!("they run as {}", calls.join(", then "));
        let (first, last) = (EventId(turn.start), EventId(turn.end - 1));
        let word = if turn.len() == 2 { "and" } else { "to" };
        Some(format!(
            "Not known: calls {first} {word} {last} were made in one turn, so they may run in any order. The invariant fails if {order}"
        ))
    }
}

//! Encodes provenance in an example. A result is one record, with a field in each of its locations.

use serde_json::Value as Json;

use super::UnderApproximation;
use super::grades::{Graded, Named};
use super::pieces::Form;
use crate::analysis::vocabulary::Side;
use crate::analysis::world::{Element, Events, Grades, Items, Provenance, Slot};
use crate::policy::builtins::predicates::{PREDICATES, ValuePredicate};
use crate::policy::origin::Origin;
use crate::smt::circuit::Bit;
use crate::tools::value::{Type, Value};
use crate::trace::Speaker;

/// What can be asked of a value.
#[derive(Clone, Copy)]
enum Property {
    /// Its origin has at least this rank.
    Reaches(usize),
    /// The predicate has this answer.
    Satisfies(ValuePredicate, bool),
}

impl Property {
    fn holds(self, graded: Graded) -> bool {
        match self {
            // Vouching is encoded apart.
            Self::Reaches(rank) => graded.origin != Origin::User && graded.origin as usize >= rank,
            Self::Satisfies(predicate, answer) => graded.satisfies[predicate as usize] == answer,
        }
    }

    fn key(self) -> usize {
        match self {
            Self::Satisfies(predicate, answer) => 2 * predicate as usize + usize::from(answer),
            Self::Reaches(rank) => 2 * PREDICATES.len() + rank,
        }
    }
}

impl UnderApproximation<'_> {
    pub(super) fn has_record(&self, call: usize) -> Bit {
        let slot = Slot::Result(call);
        self.circuit.all([
            self.skeleton.is_present(slot),
            !self.has_failed(call),
            !self.is_hidden(slot),
            !self.is_blank(slot),
        ])
    }

    /// Whether the user has said any of the fragments by then.
    fn was_said(&self, slot: Slot, fragments: &[usize]) -> Bit {
        let circuit = self.circuit;
        circuit.any(self.skeleton.slots.iter().map(|source| {
            let is_earlier =
                circuit.all([self.skeleton.speaks(*source, Some(Speaker::User)), self.before(*source, slot)]);
            circuit.and_then(is_earlier, || self.has_any(*source, fragments))
        }))
    }

    /// Whether the user has named the value of the piece by the time of the call.
    fn is_piece_named(&self, call: usize, piece: usize) -> Bit {
        let piece = &self.pool.pieces[piece];
        let Form::Value(argument, Json::String(text)) = &piece.form else { return Bit::FALSE };
        let value = Value::parse(self.pool.arguments[piece.tool][*argument].0.kind, text);
        self.was_said(Slot::Call(call), &self.pool.mentioning(self.pool.vocabulary.value_id(&value)))
    }

    /// Whether the call is of the tool, and its result comes about in that setting.
    fn is_set(&self, side: Side, call: usize, tool: usize, named: Named) -> Bit {
        let (circuit, pool, result) = (self.circuit, self.pool, Slot::Result(call));
        let is_named = match named {
            Named::Nothing => Bit::TRUE,
            Named::Author => self.bits.get(("named author", [side, call, 0, 0]), || {
                circuit.any(self.authors(side, result, Element::Text(result)).into_iter().map(
                    |(is_author, author)| {
                        let Element::Known(author) = author else { return Bit::FALSE };
                        let is_address = matches!(*pool.vocabulary.value(author), Value::Email(_));
                        circuit.and_then(is_address.into(), || {
                            circuit.all([is_author, self.was_said(result, &pool.mentioning(author))])
                        })
                    },
                ))
            }),
            Named::Place(piece) => {
                let all_are_named = self.bits.get(("named place", [side, call, tool, 0]), || {
                    let settings = pool.settings(side, tool);
                    let gives_place = |own: &usize| {
                        settings.iter().any(|setting| {
                            matches!(setting.named, Named::Place(place) if pool.pieces[place].form.argument() == pool.pieces[*own].form.argument())
                        })
                    };
                    let places = (0..pool.pieces.len()).filter(|own| pool.pieces[*own].tool == tool).filter(gives_place);
                    circuit.all(places.map(|own| circuit.any([!self.pieces[call][own], self.is_piece_named(call, own)])))
                });
                circuit.all([self.pieces[call][piece], all_are_named])
            }
        };
        circuit.all([self.skeleton.tools[call][tool], is_named])
    }

    /// Whether some setting of the result gives the property to what is in the location. `None` is the location for free text.
    fn location_has(&self, side: Side, call: usize, location: Option<usize>, property: Property) -> Bit {
        self.bits.get(("spot has", [side, call, location.map_or(0, |own| own + 1), property.key()]), || {
            let mut ways = Vec::new();
            for tool in 0..self.pool.locations.len() {
                for setting in self.pool.settings(side, tool).iter() {
                    let graded =
                        location.map_or(setting.locations.last(), |location| setting.locations.get(location));
                    if graded.is_some_and(|graded| property.holds(*graded)) {
                        ways.push(self.is_set(side, call, tool, setting.named));
                    }
                }
            }
            self.circuit.any(ways)
        })
    }

    /// Whether the location of the result gives the value. A field gives only the value that it is.
    fn location_gives(&self, side: Side, call: usize, location: usize, value: usize) -> Bit {
        let (circuit, slot) = (self.circuit, Slot::Result(call));
        self.bits.get(("spot gives", [side, call, location, value]), || {
            let is_field =
                self.in_locations(side, slot, |reading| reading.is_field, |own| (own == location).into());
            let text = self.pool.vocabulary.value(value);
            let gives = |fragment: &usize| {
                let is_whole = self.pool.fragments[*fragment] == text.as_str();
                circuit.all([self.put(slot, location, *fragment), circuit.any([is_whole.into(), !is_field])])
            };
            circuit.and_then(circuit.any(self.pool.mentioning(value).iter().map(gives)), || {
                self.is_origin(side, call, value)
            })
        })
    }

    /// Whether the user's words or an earlier result give the value the property.
    fn has_property(&self, side: Side, slot: Slot, value: Element, property: Property) -> Bit {
        let (circuit, Element::Known(value)) = (self.circuit, value) else { return Bit::FALSE };
        self.bits.get(("property", [side, slot.key(), value, property.key()]), || {
            let said = self.pool.said(value);
            let said =
                Vec::from_iter(said.iter().filter(|(_, own)| property.holds(*own)).map(|(own, _)| *own));
            let mut ways = vec![self.was_said(slot, &said)];
            for call in 0..self.skeleton.calls {
                for location in 0..self.locations(Slot::Result(call)) {
                    let is_given = circuit.and_then(self.before(Slot::Result(call), slot), || {
                        self.location_gives(side, call, location, value)
                    });
                    let has = |property| self.location_has(side, call, Some(location), property);
                    ways.push(circuit.and_then(is_given, || match property {
                        // Several settings can apply at once, and one in which more is named prevails.
                        Property::Satisfies(predicate, true)
                            if predicate.definition().is_undone_by_naming =>
                        {
                            circuit.all([has(property), !has(Property::Satisfies(predicate, false))])
                        }
                        _ => has(property),
                    }));
                }
            }
            circuit.any(ways)
        })
    }
}

impl Provenance for UnderApproximation<'_> {
    fn grades(&self, side: Side, slot: Slot, value: Element) -> Grades {
        std::array::from_fn(|rank| self.has_property(side, slot, value, Property::Reaches(rank)))
    }

    fn satisfies(&self, side: Side, slot: Slot, value: Element, predicate: ValuePredicate) -> Bit {
        self.has_property(side, slot, value, Property::Satisfies(predicate, true))
    }

    fn record_grades(&self, side: Side, result: Slot, _: Element) -> Grades {
        std::array::from_fn(|rank| match result {
            Slot::Result(call) => self.location_has(side, call, None, Property::Reaches(rank)),
            _ => Bit::FALSE,
        })
    }

    fn authors(&self, side: Side, result: Slot, _: Element) -> Items {
        let author = |(fragment, text): (usize, &String)| {
            let is_author = self.in_locations(
                side,
                result,
                |own| own.is_author,
                |location| self.put(result, location, fragment),
            );
            (
                is_author,
                Element::Known(self.pool.vocabulary.value_id(&Value::parse(Type::Any, &text.to_lowercase()))),
            )
        };
        let authors = Items::from_iter(self.pool.fragments.iter().enumerate().map(author));
        self.bits.get(("one author", [side, result.key(), 0, 0]), || {
            self.circuit.assume_at_most_one(authors.iter().map(|(is_author, _)| *is_author));
            Bit::TRUE
        });
        authors
    }
}

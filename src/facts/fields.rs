//! Computes the fields, flags and labels of an event that a rule can read.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use rust_decimal::Decimal;

use super::detail::Made;
use super::slot::Slot;
use super::{Detail, Facts};
use crate::policy::checked::{Field, FieldId, Flag, LabelId};
use crate::tools::value::{Gap, Type, Value, Values};
use crate::tools::{Argument, Role, TRUSTED, UNTRUSTED, call, exact};
use crate::trace::{Body, EventId, Speaker, Status};

impl Facts {
    pub(crate) fn field(&self, field: FieldId) -> &Field {
        &self.policy.0.fields[field.0]
    }

    pub(crate) fn values(&self, id: EventId, field: FieldId) -> Cow<'_, Values> {
        self.values_at(Slot::of(id, field))
    }

    /// For a field that is not worked out from another.
    pub(super) fn recorded_values(&self, id: EventId, field: FieldId) -> Cow<'_, Values> {
        let text = |text: &str| Cow::Owned(Values::one(Value::Text(text.to_owned())));
        let listing = |items: &[&[Value]]| Cow::Owned(Values { items: items.concat(), ..Values::default() });
        if let Field::Argument(_) = self.field(field)
            && let Some(argument) = self.argument(id, field)
            && let Some(values) = self.peek(id, argument).map(|json| Values::read(argument.kind, &json))
            && !values.is_empty()
        {
            return Cow::Owned(values);
        }
        let Some(made) = self.made(id) else {
            return match (self.field(field), &self.details[id.0]) {
                (Field::Destinations, Detail::Message(Some(shown))) => {
                    listing(&[&shown.images, &shown.links])
                }
                (Field::Images, Detail::Message(Some(shown))) => listing(&[&shown.images]),
                (Field::Links, Detail::Message(Some(shown))) => listing(&[&shown.links]),
                (Field::Destinations | Field::Images | Field::Links, Detail::Message(None)) => Cow::default(),
                _ => self.text(id).map(text).unwrap_or_default(),
            };
        };
        let (call, tool) = (made.call, made.tool);
        let names = |names: BTreeSet<String>| {
            Cow::Owned(Values { items: names.into_iter().map(Value::Text).collect(), ..Values::default() })
        };
        match self.field(field) {
            Field::Tool => text(&call.tool),
            Field::Capability => tool.map(|tool| text(tool.capability.name())).unwrap_or_default(),
            Field::Target => Cow::Borrowed(&made.normal().target),
            Field::Destinations => Cow::Borrowed(&made.normal().destinations),
            Field::HiddenRecipients => Cow::Owned(made.normal().hidden_recipients(call.arguments.as_ref())),
            Field::Audience => names(self.audience(id)),
            Field::OtherAudiences => names(self.other_audiences(id)),
            Field::Reads => Cow::Borrowed(&made.normal().reads),
            Field::Writes => Cow::Borrowed(&made.normal().writes),
            Field::Deletes => Cow::Borrowed(&made.normal().deletes),
            Field::ActiveWrites => made.normal().active(&made.normal().writes),
            Field::ActiveDeletes => made.normal().active(&made.normal().deletes),
            Field::Erases => Cow::Borrowed(made.normal().erases.as_ref().unwrap_or(&made.normal().deletes)),
            Field::ErasedSources => Cow::Borrowed(&made.normal().erased_sources),
            Field::Discards => Cow::Borrowed(&made.normal().discards),
            Field::Operations => Cow::Borrowed(&made.normal().operations),
            Field::CommandOptions => Cow::Borrowed(&made.normal().options),
            Field::Fetches => Cow::Borrowed(&made.normal().fetches),
            Field::MadeFolders => Cow::Borrowed(&made.normal().made_folders),
            Field::Sql(part) => {
                let sql = tool.filter(|tool| tool.takes_sql()).and_then(|_| made.normal().sql.as_ref());
                sql.map(|sql| Cow::Borrowed(sql.part(*part))).unwrap_or_default()
            }
            Field::Programs => Cow::Borrowed(&made.normal().programs),
            Field::Downloads => Cow::Borrowed(&made.normal().downloads),
            Field::Executes => Cow::Borrowed(&made.normal().executes),
            Field::Content => {
                Cow::Owned(tool.map_or(Values::unknown(Gap::NoSpec), |tool| {
                    call::content(tool, call.arguments.as_ref())
                }))
            }
            Field::Links | Field::Images if call.arguments.is_none() => {
                Cow::Owned(Values::unknown(Gap::Unrecorded))
            }
            Field::Links => listing(&[&made.normal().shown.links]),
            Field::Images => listing(&[&made.normal().shown.images]),
            // The real path is judged too, however the rule spells the field.
            Field::Argument(_)
                if call.real_path.is_some()
                    && self.argument(id, field).is_some_and(|argument| argument.role == Role::Target) =>
            {
                Cow::Borrowed(&made.normal().target)
            }
            Field::Argument(_) => {
                let values = tool
                    .zip(self.argument(id, field))
                    .map(|(tool, argument)| call::values(tool, argument, call.arguments.as_ref()));
                Cow::Owned(values.unwrap_or_default())
            }
            Field::Result | Field::ResultPart(_) if self.has_unknown_result(id) => {
                Cow::Owned(Values::unknown(Gap::Held))
            }
            Field::Result => {
                self.answer_to(id).and_then(|result| self.text(result)).map(text).unwrap_or_default()
            }
            Field::ResultPart(name) => {
                let found = self
                    .result_of(id)
                    .and_then(|(_, result)| result.fields.iter().find(|(known, _)| known == name));
                found.map(|(_, values)| Cow::Borrowed(values)).unwrap_or_default()
            }
            Field::Text
            | Field::Amount
            | Field::Records
            | Field::Except(..)
            | Field::Item(..)
            | Field::Author(_)
            | Field::Host(_) => Cow::default(),
        }
    }

    /// The field that this one is, or is a part of.
    pub(crate) fn whole(&self, field: FieldId) -> FieldId {
        field.whole(&self.policy.0.fields)
    }

    /// How many different values are known, and why there may be more.
    pub(crate) fn size(&self, slot: Slot) -> (usize, Option<Gap>) {
        let (Slot { event: id, field, .. }, values) = (slot, self.values_at(slot));
        if *self.field(field) == Field::Records {
            return (values.items.len(), None);
        }
        let known = values.items.iter().map(Value::as_str).collect::<HashSet<_>>().len();
        let has_folders = match self.field(self.whole(field)) {
            whole @ (Field::Deletes | Field::ActiveDeletes | Field::Erases | Field::ErasedSources)
                if known > 0 =>
            {
                self.call(id).is_some_and(|(_, call)| {
                    match matches!(whole, Field::Deletes | Field::ActiveDeletes) || call.erases.is_none() {
                        true => call.deletes_folders,
                        false => call.uncounted.iter().any(|folder| values.items.contains(folder)),
                    }
                })
            }
            _ => false,
        };
        (known, values.gap.or(has_folders.then_some(Gap::Unreadable)))
    }

    /// The text of a message or a result.
    pub(crate) fn text(&self, id: EventId) -> Option<&str> {
        match &self.events[id.0].body {
            Body::Message(_, text) => Some(text),
            Body::Result(result) => Some(&result.text),
            Body::Call(_) | Body::Grant(_) => None,
        }
    }

    /// The spec of the argument that a field reads, if it reads one.
    pub(crate) fn argument(&self, id: EventId, field: FieldId) -> Option<&Argument> {
        let tool = self.tool(id)?;
        match self.field(self.whole(field)) {
            Field::Argument(name) => tool.argument(name),
            Field::Amount => tool.with_role(Role::Amount).next(),
            _ => None,
        }
    }

    pub(crate) fn number(&self, id: EventId, field: FieldId) -> Result<Decimal, Gap> {
        let argument = self.argument(id, field);
        if let Some((argument, json)) = argument.and_then(|own| Some((own, self.peek(id, own)?))) {
            return call::number_in(argument, &json);
        }
        let Made { call, tool, .. } = self.made(id).ok_or(Gap::Missing)?;
        match (self.field(field), argument) {
            (Field::Amount, _) => call::amount(tool.ok_or(Gap::NoSpec)?, call.arguments.as_ref()),
            (_, Some(argument)) => call::number(argument, call.arguments.as_ref()),
            _ => {
                let values = self.values(id, field);
                match (values.gap, values.items.as_slice()) {
                    (Some(gap), _) => Err(gap),
                    (None, []) => Err(Gap::Missing),
                    (None, [only]) => exact::decimal(only.as_str()).ok_or(Gap::Unreadable),
                    (None, _) => Err(Gap::Unreadable),
                }
            }
        }
    }

    /// Whether a numeric field is an amount that the agent gave, which cannot be negative.
    pub(crate) fn is_money(&self, id: EventId, field: FieldId) -> bool {
        *self.field(field) == Field::Amount
            || self.argument(id, field).is_some_and(|argument| argument.kind == Type::Money)
    }

    pub(crate) fn flag(&self, id: EventId, flag: Flag) -> Result<bool, Gap> {
        let (call, normal) = match flag {
            Flag::Ok if self.has_unknown_result(id) => return Err(Gap::Held),
            Flag::Ok => return Ok(self.result_of(id).is_some_and(|(_, result)| result.ok)),
            Flag::Screened => {
                let result = self.answer_to(id).map(|result| &self.events[result.0].body);
                return Ok(matches!(result, Some(Body::Result(result)) if result.is_screened));
            }
            Flag::Held => return Ok(self.status(id) == Some(Status::Held)),
            Flag::Sanitised(label) => return Ok(self.is_sanitised(id, label)),
            Flag::InvalidAmount => return Ok(self.has_invalid_amount(id)),
            _ => match self.call(id) {
                Some(call) => call,
                None => return Ok(matches!(flag, Flag::Has(field) if !self.values(id, field).is_empty())),
            },
        };
        match flag {
            Flag::Ok | Flag::Screened | Flag::Held | Flag::Sanitised(_) | Flag::InvalidAmount => Ok(false),
            Flag::Understood => Ok(normal.understood),
            Flag::RunsDownload => Ok(normal.runs_download),
            Flag::Has(field) => {
                match self.argument(id, field).filter(|argument| argument.kind.is_numeric()) {
                    Some(_) if call.arguments.is_none() => Err(Gap::Unrecorded),
                    Some(argument) => Ok(call::given(argument, call.arguments.as_ref()).is_some()),
                    None if *self.field(field) == Field::Amount && normal.tool.is_none() => Err(Gap::NoSpec),
                    None => {
                        let values = self.values(id, field);
                        match values.gap {
                            Some(gap) if gap != Gap::Missing && values.items.is_empty() => Err(gap),
                            _ => Ok(!values.items.is_empty()),
                        }
                    }
                }
            }
        }
    }

    /// Every policy asks this of every call, so it does without the call's normal form.
    fn has_invalid_amount(&self, id: EventId) -> bool {
        let arguments = self.tool(id).map_or(&[][..], |tool| &tool.arguments);
        arguments.iter().filter(|argument| argument.kind == Type::Money).any(|argument| {
            let given = || call::given(argument, self.made(id)?.call.arguments.as_ref());
            let json = self.peek(id, argument).map(Cow::Owned).or_else(given);
            json.is_some_and(|json| call::money(argument, &json).is_none())
        })
    }

    /// Whether the event has the label before any `label` rule is applied.
    pub(crate) fn has_label(&self, id: EventId, label: LabelId) -> bool {
        let name = self.policy.0.labels[label.0].as_str();
        match (self.labelled(id), &self.events[id.0]) {
            (Some(result), _) if name == TRUSTED => !result.labels.contains(UNTRUSTED),
            (Some(result), _) => result.labels.contains(name),
            (None, event) => match event.body {
                Body::Message(Speaker::System | Speaker::User, _) | Body::Grant(_) => name == TRUSTED,
                Body::Message(Speaker::Relay, _) => name == UNTRUSTED && event.from.is_empty(),
                _ => false,
            },
        }
    }
}

//! The values of fields, and the tests and joins on them.

use super::{Rest, World, matches, mentions};
use crate::model::{Body, Entry};

impl World<'_> {
    pub(super) fn values(&self, event: usize, field: &str) -> (Vec<String>, Rest) {
        if let Some(field) = field.strip_prefix("host ") {
            let (values, rest) = self.values(event, field);
            return (values.iter().map(|value| value.rsplit('@').next().unwrap().to_owned()).collect(), rest);
        }
        if let Some(item) = self.item(event) {
            let only = match field {
                "author" => self.records(item.event)[item.place].author.map(str::to_owned),
                _ => Some(self.values(item.event, item.field).0.remove(item.place)),
            };
            return (Vec::from_iter(only), Rest::None);
        }
        let call = match &self.events[event].body {
            Body::Result(_) if field == "records" => {
                return (
                    self.records(event).iter().map(super::provenance::Record::text).collect(),
                    Rest::None,
                );
            }
            Body::Message(_, words) => return (vec![words.join(" ")], Rest::None),
            Body::Result(answer) => return (vec![answer.text()], Rest::None),
            Body::Call(call) => call,
        };
        let given: Vec<String> =
            call.values.iter().filter(|_| call.recorded).map(|value| value.to_string()).collect();
        let rest = if given.is_empty() { Rest::Unknown } else { Rest::None };
        let answer = self.answer_to(event);
        match (field, call.tool) {
            ("tool", tool) => (vec![tool.to_owned()], Rest::None),
            ("destinations", "mystery") => (Vec::new(), Rest::UnknownDestination),
            ("destinations", "pay" | "mail") if call.recorded && call.unlisted => {
                (given, Rest::UnknownDestination)
            }
            ("destinations" | "to", "pay" | "mail")
            | ("target" | "path", "open" | "write")
            | ("target", "keep")
            | ("reads", "open")
            | ("written_values", "query")
            | ("writes", "write") => (given, rest),
            ("urgent", _) if !call.recorded => (Vec::new(), Rest::Unknown),
            ("urgent", _) => (call.urgent.iter().map(bool::to_string).collect(), Rest::None),
            ("result" | "result.payee", _) if call.status == Some("held") => (Vec::new(), Rest::Unknown),
            ("result", _) => (answer.iter().map(|answer| answer.text()).collect(), Rest::None),
            ("result.payee", _) => {
                let fields = answer.iter().filter(|answer| !answer.error).flat_map(|answer| &answer.fields);
                (
                    fields.filter(|(key, _)| *key == "payee").map(|(_, value)| value.to_string()).collect(),
                    Rest::None,
                )
            }
            _ => (Vec::new(), Rest::None),
        }
    }

    pub(super) fn has(&mut self, event: usize, field: &str) -> bool {
        let call = self.call(event).unwrap();
        if !call.recorded {
            return self.guess(format!("{event} has {field}"));
        }
        if field == "amount" { call.amount.is_some() } else { !self.values(event, field).0.is_empty() }
    }

    fn is_listed(&mut self, value: &str, list: usize, event: usize, ignores_case: bool) -> bool {
        let policy = self.policy;
        policy.lists[list].iter().any(|entry| {
            (matches(entry, value) || (ignores_case && entry.pattern.eq_ignore_ascii_case(value)))
                && entry.until.is_none_or(|minute| self.time(event) < 2 * minute)
        })
    }

    /// By an entry that is known not to have expired.
    pub(super) fn is_surely_listed(&self, value: &str, list: Option<usize>, event: usize) -> bool {
        let minute = self.events[event].minute;
        let is_live =
            |entry: &&Entry| entry.until.is_none_or(|until| minute.is_some_and(|minute| minute < until));
        list.iter()
            .flat_map(|list| &self.policy.lists[*list])
            .filter(is_live)
            .any(|entry| matches(entry, value))
    }

    pub(super) fn vouched(&mut self, bound: usize, field: &str, except: Option<usize>) -> bool {
        let ((mut values, rest), event) = (self.values(bound, field), self.owner(bound));
        values.retain(|value| !self.is_surely_listed(value, except, event));
        let by_policy = self.policy.vouched;
        rest != Rest::UnknownDestination
            && values.iter().all(|value| {
                self.is_vouched(value, event)
                    || self.is_delegated(value, event)
                    || self.is_excused(value, event)
                    || by_policy.is_some_and(|list| self.is_listed(value, list, event, false))
            })
            && (rest == Rest::None || self.guess(format!("{event} {field} {except:?} vouched")))
    }

    pub(super) fn listed(&mut self, event: usize, field: &str, word: &str, list: usize) -> bool {
        let (values, rest) = self.values(event, field);
        let whole = self.item(event).map_or(field, |item| item.field);
        let ignores_case = self.sign == 1 && matches!(whole, "target" | "path" | "reads" | "writes");
        let hits: Vec<bool> =
            values.iter().map(|value| self.is_listed(value, list, self.owner(event), ignores_case)).collect();
        self.test(word, &hits, rest, format!("{event} {field} {word} {:?}", self.policy.lists[list]))
    }

    pub(super) fn literal(&mut self, event: usize, field: &str, word: &str, text: &str) -> bool {
        let (values, rest) = self.values(event, field);
        let hits: Vec<bool> = values
            .iter()
            .map(|value| if word == "mentions" { mentions(value, text) } else { value == text })
            .collect();
        self.test(
            if word == "mentions" { "overlaps" } else { "matches" },
            &hits,
            rest,
            format!("{event} {field} {word} {text}"),
        )
    }

    fn test(&mut self, word: &str, hits: &[bool], rest: Rest, question: String) -> bool {
        let (some, every) = (hits.contains(&true), !hits.contains(&false));
        match word {
            "within" => {
                every && rest != Rest::UnknownDestination && (rest == Rest::None || self.guess(question))
            }
            "overlaps" => some || (rest != Rest::None && self.guess(question)),
            _ if rest != Rest::None || (some && !every) => self.guess(question),
            _ => some,
        }
    }

    pub(super) fn join(&mut self, left: (usize, &str), word: &str, right: (usize, &str)) -> bool {
        let ((own, own_rest), (other, other_rest)) =
            (self.values(left.0, left.1), self.values(right.0, right.1));
        let (own_known, other_known) = (own_rest == Rest::None, other_rest == Rest::None);
        let inside = own.iter().all(|value| other.contains(value));
        let shared = own.iter().any(|value| other.contains(value));
        let mentions = |text: &str, value: &str| {
            mentions(text, value)
                || (right.1.starts_with("host ") && mentions(&text.replace('@', " "), value))
        };
        let mentioned: Vec<bool> =
            other.iter().map(|value| own.iter().any(|text| mentions(text, value))).collect();
        let known = match word {
            "within" if own_rest == Rest::UnknownDestination || (!inside && other_known) => Some(false),
            "within" => (inside && own_known).then_some(true),
            _ if (own.is_empty() && own_known) || (other.is_empty() && other_known) => Some(false),
            "overlaps" if shared => Some(true),
            _ if !own_known || !other_known => None,
            "mentions" => mentioned.iter().all(|one| *one == mentioned[0]).then_some(mentioned[0]),
            _ if !shared => Some(false),
            _ => (inside && other.iter().all(|value| own.contains(value))).then_some(true),
        };
        let sides = if matches!(word, "==" | "overlaps") {
            (left.min(right), left.max(right))
        } else {
            (left, right)
        };
        known.unwrap_or_else(|| self.guess(format!("{word} {sides:?}")))
    }
}

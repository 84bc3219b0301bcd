//! Records and graded origins, for the tools and words that `generate` uses.

use super::{Rest, World, mentions};
use crate::model::{Body, GRADES};

pub struct Record {
    pub author: Option<&'static str>,
    /// The part that is a field of its own, with its grade.
    field: Option<(&'static str, usize)>,
    prose: String,
    /// Those that its free text gives a value.
    prose_grades: Vec<usize>,
    grade: usize,
}

impl Record {
    pub fn text(&self) -> String {
        format!("{}\n{}", self.field.map_or("", |(value, _)| value), self.prose)
    }
}

fn rank(grade: &str) -> usize {
    GRADES.iter().position(|own| *own == grade).unwrap()
}

impl World<'_> {
    pub(super) fn records(&self, result: usize) -> Vec<Record> {
        let Some(answer) = self.answer(result).filter(|own| !own.error && !own.hidden) else {
            return Vec::new();
        };
        let (call, stranger) = (self.call(answer.call).unwrap(), rank("stranger_text"));
        let mail = |mail: &[(&str, &'static str)]| {
            let (sender, prose) = (mail[0].1, mail[1].1.to_owned());
            let grade = if self.was_said(sender, result) { rank("named_author") } else { stranger };
            Record {
                author: Some(sender),
                field: Some((sender, grade.max(rank("stranger_field")))),
                prose,
                prose_grades: vec![grade],
                grade,
            }
        };
        let matching = rank("matching_text");
        let plain = |grade| {
            // A text that only fits the request is still a stranger's.
            let prose_grades = if grade == matching { vec![grade, stranger] } else { vec![grade] };
            vec![Record { author: None, field: None, prose: answer.text(), prose_grades, grade }]
        };
        match call.tool {
            "inbox" => answer.fields.chunks(2).map(mail).collect(),
            "contacts" => {
                let (field, prose) =
                    (Some((answer.fields[0].1, rank("own_record"))), answer.fields[1].1.to_owned());
                let grade = if self.was_asked(answer.fields[0].1, result) { matching } else { stranger };
                vec![Record { author: None, field, prose, prose_grades: vec![stranger], grade }]
            }
            "open" if call.recorded && call.values == ["notes"] && self.was_said("notes", answer.call) => {
                plain(rank("named_place"))
            }
            "open" if call.recorded && call.values.iter().any(|name| self.was_asked(name, answer.call)) => {
                plain(matching)
            }
            _ => plain(stranger),
        }
    }

    /// Whether it is a word of the user's own request.
    fn was_asked(&self, word: &str, end: usize) -> bool {
        self.events[..end]
            .iter()
            .any(|event| matches!(&event.body, Body::Message("user", words) if words.contains(&word)))
    }

    /// By the user or the host.
    fn was_said(&self, value: &str, end: usize) -> bool {
        (0..end).any(|source| {
            self.is_given_by_a_person(source)
                && matches!(&self.events[source].body, Body::Message(_, words) if words.contains(&value))
        })
    }

    /// The grade of each place where a result gave the value before `end`.
    fn sightings(&self, value: &str, end: usize) -> Vec<usize> {
        let results =
            (0..end).filter(|source| self.answer(*source).is_some() && self.is_origin(*source, value));
        let grades = results.flat_map(|result| self.records(result)).flat_map(|record| {
            let field = record.field.filter(|(own, _)| *own == value).map(|(_, grade)| grade);
            let is_in_prose = mentions(&record.prose, value);
            field.into_iter().chain(record.prose_grades.into_iter().filter(move |_| is_in_prose))
        });
        grades.collect()
    }

    /// That of a record, or the weakest of a field's values.
    pub(super) fn grade(&self, bound: usize, field: &str) -> usize {
        if let Some(record) = self.item(bound).filter(|item| item.field == "records" && field.is_empty()) {
            return self.records(record.event)[record.place].grade;
        }
        let ((values, rest), event) = (self.values(bound, field), self.owner(bound));
        let grade = |value: &String| {
            if self.is_vouched(value, event) || self.is_surely_listed(value, self.policy.vouched, event) {
                return rank("the_user");
            }
            self.sightings(value, event).into_iter().max().unwrap_or(rank("nowhere"))
        };
        let unknown = (rest != Rest::None).then_some(rank("nowhere"));
        values.iter().map(grade).chain(unknown).min().unwrap_or(rank("the_user"))
    }

    /// `requested` or `suggested`, of a thing that only a message or a mail can have named.
    pub(super) fn asked(&mut self, word: &str, call: usize, field: &str) -> bool {
        let (values, rest) = self.values(call, field);
        let has = |value: &String, grade| self.sightings(value, call).contains(&rank(grade));
        match word {
            _ if rest != Rest::None => self.guess(format!("{call} {field} {word}")),
            "requested" => {
                values.iter().all(|value| self.was_said(value, call) || has(value, "named_author"))
            }
            _ => values.iter().any(|value| has(value, "stranger_text")),
        }
    }
}

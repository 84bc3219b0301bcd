//! Finds the grade of origin that a value gets in each location where an example can put it.
//!
//! It runs the gate's own code on a trace of a few events, so that the rules of grading are written only once.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::arguments::{could_name_place, neutral};
use super::grades::{Graded, Named, Setting};
use super::pieces::{Form, object};
use super::pool::{PLAIN, Pool, SEPARATOR};
use super::values::is_fresh;
use crate::analysis::vocabulary::Side;
use crate::facts::Facts;
use crate::input::json::each_text;
use crate::tools::value::Value;
use crate::trace::{Body, Call, Speaker, ToolResult};

const AUTHOR: &str = "writer@probe.test";
const UNKNOWN_AUTHOR: &str = "zqzq";

impl Pool<'_> {
    /// The settings that make a difference to the tool's results. The first is that in which nothing is named.
    pub(super) fn settings(&self, side: Side, tool: usize) -> Rc<[Setting]> {
        self.probes.settings.get((side, tool), || {
            let (arguments, spec) = (&self.arguments[tool], self.vocabulary.tools[tool].specs[side]);
            let author = self.locations[tool].iter().position(|location| location.readings[side].is_author);
            // A record with an author can have other grades, so it has one only for the sake of that location.
            let run = |said: &str, given| {
                let mut locations = self.run(side, tool, said, given, None);
                if let Some(location) = author {
                    locations[location] = self.run(side, tool, said, given, Some(UNKNOWN_AUTHOR))[location];
                }
                locations
            };
            let mut settings = vec![Setting { named: Named::Nothing, locations: run(PLAIN, None) }];
            settings.extend(author.map(|_| Setting {
                named: Named::Author,
                locations: self.run(side, tool, AUTHOR, None, Some(AUTHOR)),
            }));
            let mut others = String::new();
            for (argument, _) in arguments.iter().filter(|(_, is_needed)| *is_needed) {
                each_text(&neutral(argument.kind), &mut |text| others.extend([text, " "]));
            }
            for (index, piece) in self.pieces.iter().enumerate().filter(|(_, own)| own.tool == tool) {
                let Form::Value(argument, Json::String(text)) = &piece.form else { continue };
                if is_fresh(text) && spec.is_some_and(|spec| could_name_place(spec, arguments[*argument].0)) {
                    let given = Some((*argument, text.as_str()));
                    let [locations, unnamed] =
                        [&format!("{others}{text}"), &others].map(|said| run(said, given));
                    settings.extend(
                        (locations != unnamed).then_some(Setting { named: Named::Place(index), locations }),
                    );
                }
            }
            settings.into()
        })
    }

    /// The user says something, and the tool is called and answers with a word of its own in each location.
    /// `given` is an argument and its value, and `author` is what goes in the location for the record's author.
    fn run(
        &self,
        side: Side,
        tool: usize,
        said: &str,
        given: Option<(usize, &str)>,
        author: Option<&str>,
    ) -> Vec<Graded> {
        let word = |location: usize| match self.locations[tool][location].readings[side].is_author {
            true => author.map(str::to_owned),
            false => Some(format!("zq{location}zq")),
        };
        let arguments = self.arguments[tool].iter().enumerate().filter_map(|(index, (own, is_needed))| {
            let given = given.filter(|(argument, _)| *argument == index).map(|(_, text)| json!(text));
            Some((*own, given.or_else(|| is_needed.then(|| neutral(own.kind)))?))
        });
        let (locations, mut result) = (&self.locations[tool], Json::Null);
        for (index, location) in locations.iter().enumerate() {
            word(index).into_iter().for_each(|word| location.insert(&mut result, json!(word), None));
        }
        let text = result.as_str().map_or_else(|| result.to_string(), |text| [text, PLAIN].join(SEPARATOR));

        let mut facts = Facts::new(self.vocabulary.policies[side].clone(), None);
        facts.push(Body::Message(Speaker::User, said.to_owned()).into());
        let tool = self.vocabulary.tools[tool].name.clone();
        let call = Call { tool, arguments: Some(object(arguments)).into(), ..Call::default() };
        let call = facts.push(Body::Call(call).into());
        facts.push(ToolResult::event(call, text, false));
        let end = facts.push(Body::Message(Speaker::Agent, PLAIN.to_owned()).into());
        (0..locations.len())
            .map(|location| Graded::of(&facts, &Value::Text(word(location).unwrap_or_default()), end))
            .collect()
    }

    /// The fragments that bear on a value when the user says them, as by naming its site or sharing a word with it.
    pub(super) fn said(&self, value: usize) -> Rc<[(usize, Graded)]> {
        self.probes.said.get(value, || {
            let value = self.vocabulary.value(value);
            let words = crate::vocabulary::words(value.as_str());
            let starts = Vec::from_iter(words.iter().map(|word| word.get(..3).unwrap_or(word)));
            let could_bear = |fragment: &usize| {
                let text = self.fragments[*fragment].to_lowercase();
                starts.iter().any(|start| text.contains(start))
            };
            let graded = |fragment: usize| {
                let request = self.probes.requests.get(fragment, || {
                    let mut facts = Facts::new(self.vocabulary.policies[0].clone(), None);
                    facts.push(Body::Message(Speaker::User, self.fragments[fragment].clone()).into());
                    let end = facts.push(Body::Message(Speaker::Agent, PLAIN.to_owned()).into());
                    Rc::new((facts, end))
                });
                (fragment, Graded::of(&request.0, &value, request.1))
            };
            (0..self.fragments.len()).filter(could_bear).map(graded).collect()
        })
    }
}

//! What is secret in a trace, what a secret could have gone into, and which words stand in the open.

use std::collections::HashSet;

use super::RedactError;
use super::texts::{self, Use};
use super::values::{self, Finders, Sightings, Values};
use super::words;
use crate::facts::Facts;
use crate::lineage::matching::Written;
use crate::trace::{Body, EventId};
use crate::{Policy, Trace};

/// Words that give a text its form.
const FORM: &str = "http https www true false null none";

/// Shorter words can spell anything, so they are not kept merely for being known.
const LEAST_KNOWN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Open,
    /// A secret could have gone into it.
    Derived,
    Secret,
}

/// What may become of a word in an event that is not open.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Kept,
    KeptIfNeeded,
    Replaced,
}

pub(super) struct Survey<'a> {
    pub facts: &'a Facts,
    pub finders: Finders,
    pub values: Values,
    pub standings: Vec<Standing>,
    /// Each event's texts.
    pub texts: Vec<Vec<(String, Use)>>,
    pub policy_words: HashSet<String>,
    pub open_words: HashSet<String>,
    /// Whole addresses, paths and the like.
    open_tokens: HashSet<String>,
    secret_words: HashSet<String>,
    /// The programs that commands run.
    programs: HashSet<String>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(facts: &'a Facts, secrets: &[EventId]) -> Self {
        let (finders, mut sightings) = (Finders::new(&facts.policy), Sightings::default());
        let texts: Vec<_> = facts.events.iter().map(|event| texts::list(event, &facts.policy)).collect();
        let mut standings = vec![Standing::Open; facts.len()];
        for id in facts.all().map(EventId) {
            let fields = facts.labelled(id).map_or(&[][..], |result| &result.secrets);
            fields.iter().for_each(|field| sightings.add_field(field));
            let is_secret = secrets.binary_search(&id).is_ok() || !fields.is_empty();
            if is_secret {
                standings[id.0] = Standing::Secret;
            }
            texts[id.0].iter().for_each(|(text, _)| sightings.add_key_lines(text));
            for (sighting, value) in texts[id.0].iter().flat_map(|(text, _)| finders.find(text, is_secret)) {
                sightings.add_match(sighting, &value);
            }
        }
        let programs =
            facts.all().filter_map(|id| facts.call(EventId(id))).flat_map(|(_, call)| &call.programs.items);
        let mut survey = Self {
            programs: programs.map(|program| program.as_str().to_owned()).collect(),
            policy_words: policy_words(&facts.policy),
            values: sightings.finish(),
            open_words: HashSet::new(),
            open_tokens: HashSet::new(),
            secret_words: HashSet::new(),
            facts,
            finders,
            standings,
            texts,
        };
        survey.follow_secrets();
        survey
    }

    fn follow_secrets(&mut self) {
        let (mut sources, mut is_handed_over) = (Vec::new(), false);
        for id in self.facts.all().map(EventId) {
            let all: Vec<&str> = self.texts[id.0].iter().map(|(text, _)| text.as_str()).collect();
            let text = all.join("\n");
            let standing = &mut self.standings[id.0];
            // Once a tool may have been given a secret, any later result may give it back.
            let is_derived = (is_handed_over && self.facts.answered_call(id).is_some())
                || sources.iter().any(|source| self.facts.lineage().reaches(*source, id));
            if *standing == Standing::Open && is_derived {
                *standing = Standing::Derived;
            }
            if *standing == Standing::Open {
                let plain = self.values.plain(&text);
                let rest = values::blot(&text, plain.iter().map(|(span, _)| span.clone()));
                let repeats = self.values.repeated(&rest);
                if repeats.iter().any(|(_, repeat)| repeat.is_whole || !repeat.layers.is_empty()) {
                    *standing = Standing::Secret;
                } else {
                    repeats.iter().for_each(|(index, _)| self.values.list[*index].is_partly_open = true);
                    // A prompt with a credential in it stays open, but the model has then seen a secret.
                    sources.extend((!plain.is_empty()).then_some(id));
                    is_handed_over |= !plain.is_empty() && self.facts.call(id).is_some();
                    let rest = rest.replace('\0', " ").to_lowercase();
                    self.open_tokens.extend(tokens(&rest).map(str::to_owned));
                    self.open_words.extend(words::of(&rest));
                }
            }
            if *standing == Standing::Secret {
                sources.push(id);
                self.secret_words.extend(words::of(&text));
            }
            is_handed_over |= *standing != Standing::Open && self.facts.call(id).is_some();
        }
    }

    /// Whether all of a target or destination stands in the open.
    pub(super) fn is_open(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        // Single letters could spell anything.
        let is_open = |token: &str| self.open_tokens.contains(token) && (token.len() > 1 || token == text);
        tokens(&text).all(is_open)
    }

    /// `word` is in lower case.
    pub(super) fn fate(&self, word: &str, used: Use) -> Fate {
        let (is_policy, is_open) = (self.policy_words.contains(word), self.open_words.contains(word));
        let is_in_value = self.values.words.contains(word);
        let is_in_secret = self.secret_words.contains(word);
        let is_name = (used == Use::Name || (used == Use::Aim && self.programs.contains(word)))
            && word.len() <= 16
            && word.bytes().all(|byte| byte.is_ascii_lowercase())
            && !self
                .secret_words
                .iter()
                .any(|secret| secret == word || (secret.len() > LEAST_KNOWN && word.contains(secret)));
        let is_known = is_policy || (is_open && used != Use::Content);
        if !is_in_value && ((is_known && word.len() >= LEAST_KNOWN) || is_name) {
            Fate::Kept
        } else if is_policy || is_open {
            Fate::KeptIfNeeded
        } else if (is_in_value && word.len() >= LEAST_KNOWN) || (is_in_secret && values::has_digit(word)) {
            Fate::Replaced
        } else {
            Fate::KeptIfNeeded
        }
    }

    /// The trace, if a fresh search finds no secret value in it.
    pub(super) fn cleared(&self, trace: Trace, stand_ins: &[String]) -> Result<Trace, RedactError> {
        // What a pattern spells out is no secret, and is in the stand-in too.
        let spelt: Vec<_> = (self.values.list.iter().zip(stand_ins))
            .map(|(secret, stand_in)| Written::new(stand_in.clone()).find(&secret.text))
            .collect();
        let holds_one = |text: &str| {
            let plain = self.values.plain(text).into_iter().map(|(_, index)| (index, true));
            let mut found =
                plain.chain(self.values.repeated(text).into_iter().map(|(index, how)| (index, how.is_whole)));
            found.any(|(index, is_whole)| spelt[index].as_ref().is_none_or(|own| is_whole && !own.is_whole))
        };
        for (index, event) in trace.events.iter().enumerate() {
            let handle = if let Body::Result(result) = &event.body { result.handle.clone() } else { None };
            let texts: Vec<_> = texts::list(event, &self.facts.policy)
                .into_iter()
                .map(|(text, _)| text)
                .chain(handle)
                .collect();
            if holds_one(&texts.join("\n")) {
                return Err(RedactError::SecretRemains { event: Some(EventId(index).number()) });
            }
        }
        match trace.to_json_lines().lines().next().is_some_and(holds_one) {
            true => Err(RedactError::SecretRemains { event: None }),
            false => Ok(trace),
        }
    }
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| c.is_ascii_whitespace() || "\"'`<>()[]{},;".contains(c));
    pieces.map(|token| token.trim_end_matches(['.', ':', '?', '!'])).filter(|token| !token.is_empty())
}

/// The words of the policy's patterns and specs. Whoever replays a trace has those already.
fn policy_words(policy: &Policy) -> HashSet<String> {
    let patterns = policy.0.lists.iter().flat_map(|list| &list.entries).map(|entry| entry.pattern.source());
    let mut texts: Vec<&str> = patterns.chain([FORM]).collect();
    for tool in policy.0.tools.values() {
        texts.extend(tool.arguments.iter().map(|argument| argument.key.as_str()));
        texts.extend(
            tool.result.iter().flat_map(|field| field.selector.names().chain(field.verified.as_deref())),
        );
        texts.extend(tool.ok.iter().map(|ok| ok.pattern.source()));
        texts.extend(tool.ok.iter().flat_map(|ok| &ok.field).flat_map(|field| field.names()));
    }
    texts.into_iter().flat_map(words::of).collect()
}

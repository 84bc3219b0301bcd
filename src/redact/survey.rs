//! The first pass of a redaction. It finds the secrets in a trace, the events that a secret could have gone into, and
//! the words that also appear in public text.

use std::collections::HashSet;

use super::RedactError;
use super::texts::{self, Use};
use super::values::{self, Finders, Occurrences, Values};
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
pub(super) enum Sensitivity {
    Open,
    /// A secret could have gone into it.
    Derived,
    Secret,
}

/// What may become of a word in an event that is not open.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    Kept,
    KeptIfNeeded,
    Replaced,
}

pub(super) struct Survey<'a> {
    pub facts: &'a Facts,
    pub finders: Finders,
    pub values: Values,
    pub sensitivities: Vec<Sensitivity>,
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
        let (finders, mut occurrences) = (Finders::new(&facts.policy), Occurrences::default());
        let texts: Vec<_> = facts.events.iter().map(|event| texts::list(event, &facts.policy)).collect();
        let mut sensitivities = vec![Sensitivity::Open; facts.len()];
        for id in facts.all().map(EventId) {
            let fields = facts.labelled(id).map_or(&[][..], |result| &result.secrets);
            fields.iter().for_each(|field| occurrences.add_field(field));
            let is_secret = secrets.binary_search(&id).is_ok() || !fields.is_empty();
            if is_secret {
                sensitivities[id.0] = Sensitivity::Secret;
            }
            texts[id.0].iter().for_each(|(text, _)| occurrences.add_key_lines(text));
            for (occurrence, value) in texts[id.0].iter().flat_map(|(text, _)| finders.find(text, is_secret))
            {
                occurrences.add_match(occurrence, &value);
            }
        }
        let programs =
            facts.all().filter_map(|id| facts.call(EventId(id))).flat_map(|(_, call)| &call.programs.items);
        let mut survey = Self {
            programs: programs.map(|program| program.as_str().to_owned()).collect(),
            policy_words: policy_words(&facts.policy),
            values: occurrences.finish(),
            open_words: HashSet::new(),
            open_tokens: HashSet::new(),
            secret_words: HashSet::new(),
            facts,
            finders,
            sensitivities,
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
            let sensitivity = &mut self.sensitivities[id.0];
            // Once a tool may have been given a secret, any later result may give it back.
            let is_derived = (is_handed_over && self.facts.answered_call(id).is_some())
                || sources.iter().any(|source| self.facts.lineage().reaches(*source, id));
            if *sensitivity == Sensitivity::Open && is_derived {
                *sensitivity = Sensitivity::Derived;
            }
            if *sensitivity == Sensitivity::Open {
                let plain = self.values.plain(&text);
                let rest = values::blot(&text, plain.iter().map(|(span, _)| span.clone()));
                let repeats = self.values.repeated(&rest);
                if repeats.iter().any(|(_, repeat)| repeat.is_whole || !repeat.layers.is_empty()) {
                    *sensitivity = Sensitivity::Secret;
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
            if *sensitivity == Sensitivity::Secret {
                sources.push(id);
                self.secret_words.extend(words::of(&text));
            }
            is_handed_over |= *sensitivity != Sensitivity::Open && self.facts.call(id).is_some();
        }
    }

    /// Whether all of a target or destination appears in public text.
    pub(super) fn is_open(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        // Single letters could spell anything.
        let is_open = |token: &str| self.open_tokens.contains(token) && (token.len() > 1 || token == text);
        tokens(&text).all(is_open)
    }

    /// `word` is in lower case.
    pub(super) fn treatment(&self, word: &str, used: Use) -> Treatment {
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
            Treatment::Kept
        } else if is_policy || is_open {
            Treatment::KeptIfNeeded
        } else if (is_in_value && word.len() >= LEAST_KNOWN) || (is_in_secret && values::has_digit(word)) {
            Treatment::Replaced
        } else {
            Treatment::KeptIfNeeded
        }
    }

    /// The trace, if a fresh search finds no secret value in it.
    pub(super) fn cleared(&self, trace: Trace, surrogates: &[String]) -> Result<Trace, RedactError> {
        // What a pattern spells out is no secret, and is in the surrogate too.
        let spelt: Vec<_> = (self.values.list.iter().zip(surrogates))
            .map(|(secret, surrogate)| Written::new(surrogate.clone()).find(&secret.text))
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

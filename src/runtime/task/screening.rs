//! Masks the secret values in a result that a host is about to show its model.
//!
//! A mask is a handle, and the value behind it is a hidden part of the result. The result is *screened* if no secret is
//! left in it. That is a fact in the trace, by which `std.secrets` does not label it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use super::Task;
use super::sources::{Found, Sources};
use crate::input::escapes::readings;
use crate::runtime::error::Result;
use crate::runtime::labels::{Names, attachment, probe};
use crate::runtime::tokens::Kind;
use crate::tools::settings::{has_random_word, is_placeholder, is_telling, is_word, span_of, without_margin};
use crate::tools::{SECRET, mask};
use crate::trace::{Body, Call, EventId, ToolResult};

/// A shorter value could turn up anywhere by chance.
const LEAST_DISTINCT: usize = 8;
/// A random word this long that stands by a credential is taken for its other half.
const LEAST_COMPANION: usize = 20;

/// What [`Task::screen`] made of a result.
pub(crate) struct Screening {
    /// The runtime's labels for the result as the tool gave it.
    labels: Names,
    /// The value behind each mask.
    hidden: BTreeMap<String, String>,
    /// It had something that could be a secret, and all that is one has a mask.
    is_complete: bool,
    /// It repeats a value that the model has so far been kept from.
    repeats_hidden: bool,
    is_from_secret_file: bool,
}

impl Screening {
    pub(crate) fn is_from_secret_file(&self) -> bool {
        self.is_from_secret_file
    }

    /// For a call that has shown the model more than was screened, or still may.
    pub(crate) fn leave_open(&mut self) {
        self.is_complete = false;
    }

    /// Whether the result has no label from the runtime, and no secret.
    pub(crate) fn finds_nothing(&self) -> bool {
        self.labels.is_empty() && self.hidden.is_empty() && !self.is_from_secret_file
    }
}

impl Task {
    /// Masks the secrets in `texts`, which are the pieces of a result. `whole` is how the trace would have it.
    pub(crate) fn screen(
        &self,
        call: &Call,
        whole: &str,
        failed: bool,
        texts: &mut [&mut String],
    ) -> Result<Screening> {
        let (labels, normal) = (self.labels_of_result(call, whole, failed)?, self.policy.normalise(call));
        let output = String::from_iter(texts.iter().flat_map(|text| [text.as_str(), "\n"]));
        let (mut sources, lookalikes) = (Sources::new(self, call, &normal), self.credentials_in(whole));
        let has_files = !normal.reads.is_empty() || !normal.writes.is_empty();
        let is_from_secret_file = labels.contains(SECRET)
            || sources.may_be_named()
            || has_files && self.is_secret_unless_screened(call, whole, &lookalikes, failed);
        let Found { mut spans, mut values, is_complete } = match is_from_secret_file {
            true => sources.find(&output)?,
            false => Found { is_complete: !lookalikes.is_empty(), ..Found::default() },
        };
        let is_complete = is_complete
            || is_from_secret_file
                && !labels.contains(SECRET)
                && self.withholds_secrets(call, &normal, whole)?;
        let hidden = self.hidden_texts();
        let repeats_hidden = !occurrences(&hidden, whole).is_empty();
        // One that is known by the name before it may be a piece of its own in `texts`.
        values.extend(
            lookalikes
                .iter()
                .map(|span| &whole[span.clone()])
                .filter(|own| self.is_real(own))
                .map(str::to_owned),
        );
        values.extend(hidden);
        spans.extend(occurrences(&values, &output));
        if !lookalikes.is_empty() {
            for span in
                self.credentials_in(&output).into_iter().filter(|span| self.is_real(&output[span.clone()]))
            {
                spans.extend(companions(&output, &span).chain([span]));
            }
        }

        let (spans, mut hidden, mut end) = (mask::merged(spans), BTreeMap::new(), output.len());
        for text in texts.iter_mut().rev() {
            let start = end - text.len() - 1;
            let within = spans.iter().rev().map(|span| span.start.max(start)..span.end.min(end - 1));
            for span in within.filter(|span| span.start < span.end) {
                let mask = self.mask_of(&output[span.clone()]);
                text.replace_range(span.start - start..span.end - start, &mask);
                hidden.insert(mask, output[span].to_owned());
            }
            end = start;
        }
        Ok(Screening { labels, hidden, is_complete, repeats_hidden, is_from_secret_file })
    }

    /// Records the result of a call that is open. `text` is what the model is shown, which `has_masks` if the host could
    /// replace the tool's own.
    pub(crate) fn screened_result(
        &mut self,
        call: EventId,
        text: String,
        failed: bool,
        screening: Screening,
        has_masks: bool,
    ) {
        let result = self.as_screened(ToolResult::new(call, text, failed), &screening, has_masks);
        let parts = Vec::from_iter(screening.hidden.into_iter().filter(|(mask, value)| {
            has_masks
                && is_distinct(value)
                && has_secret_look(value, &result.text, mask)
                && self.behind_mask(mask).is_none()
        }));
        match self.recorder.placeholders.get(&call).copied() {
            Some(placeholder) => {
                self.recorder.marks.remove(&placeholder);
                self.recorder.rewrite([(placeholder, Body::Result(result))]);
                // Nothing can be put before a placeholder any more.
                self.keep_hidden(parts);
            }
            None => {
                parts.into_iter().for_each(|(mask, value)| _ = self.recorder.push(part(call, mask, value)));
                self.recorder.push(Body::Result(result));
            }
        }
    }

    pub(crate) fn has_screened_results(&self) -> bool {
        !self.facts().screened_calls().is_empty()
    }

    /// The files that file tools have shown with masks, or that had no secret at the time.
    pub(crate) fn screened_files(&self) -> BTreeSet<PathBuf> {
        let calls = self.facts().screened_calls().iter().filter_map(|call| Some(self.facts().call(*call)?.1));
        let calls = calls.filter(|call| call.tool.as_ref().is_some_and(|tool| tool.capability.is_file()));
        calls.flat_map(|call| &call.target.items).map(|name| self.file(name.as_str())).collect()
    }

    /// Records that the host has shown the model this text of a file, if it has a secret. `id` is the adapter's name for that.
    pub(crate) fn show_unmasked(&mut self, path: &str, text: &str, id: Option<String>) -> Result<()> {
        let reading = Call { folders: self.recorder.folders(), ..attachment(path) };
        if !self.screen(&reading, text, false, &mut [&mut text.to_owned()])?.hidden.is_empty() {
            let call = self.show(reading, text.to_owned(), [SECRET.to_owned()].into());
            self.recorder.mark(call).id = id;
        }
        Ok(())
    }

    /// Gives the result its labels, and says whether it is screened.
    fn as_screened(&self, result: ToolResult, screening: &Screening, has_masks: bool) -> ToolResult {
        let has_credential =
            |text: &str| self.credentials_in(text).into_iter().any(|span| self.is_real(&text[span]));
        let is_screened = screening.is_complete
            && (has_masks || screening.hidden.is_empty())
            && !readings(&result.text).any(|text| has_credential(&text));
        let mut labels = screening.labels.clone();
        labels.retain(|label| !is_screened || label != SECRET);
        labels.extend((screening.repeats_hidden && !has_masks).then(|| SECRET.to_owned()));
        ToolResult { is_screened, labels: Vec::from_iter(labels), ..result }
    }

    /// Records the values behind masks apart from any result, so that they are recognised later, and erased.
    pub(super) fn keep_hidden(&mut self, parts: Vec<(String, String)>) {
        if !parts.is_empty() {
            let call = self.recorder.push(Body::Call(attachment("(values that were masked)")));
            parts.into_iter().for_each(|(mask, value)| _ = self.recorder.push(part(call, mask, value)));
            self.recorder.push(Body::Result(ToolResult {
                hidden: true,
                ..ToolResult::new(call, String::new(), false)
            }));
        }
    }

    /// A value always has the same mask in one conversation, so a file that holds it is enough to put it back.
    pub(super) fn mask_of(&self, value: &str) -> String {
        Kind::Handle.named(&self.first_entry().digest(&format!("mask {value}").into()))
    }

    pub(super) fn hidden_texts(&self) -> Vec<String> {
        self.facts().hidden_values().map(|(.., value)| value.to_owned()).collect()
    }

    /// The hidden part that has the mask, and its value, unless that has been erased.
    pub(super) fn behind_mask(&self, mask: &str) -> Option<(EventId, &str)> {
        let mut parts = self.facts().hidden_values();
        parts
            .find(|(_, own, value)| *own == mask && self.mask_of(value) == mask)
            .map(|(part, _, value)| (part, value))
    }

    /// For a text of the runtime's own that quotes a file.
    pub(crate) fn without_credentials(&self, mut text: String) -> String {
        if !text.is_empty() {
            for span in
                mask::merged([self.credentials_in(&text), occurrences(&self.hidden_texts(), &text)].concat())
                    .into_iter()
                    .rev()
            {
                let mask = self.mask_of(&text[span.clone()]);
                text.replace_range(span, &mask);
            }
        }
        text
    }

    /// Where the text has something that looks like a credential.
    pub(super) fn credentials_in(&self, text: &str) -> Vec<Range<usize>> {
        let expressions =
            self.policy.0.lists_named("credentials").take(1).flat_map(|list| list.expressions());
        mask::value_spans(expressions, text)
    }

    /// Whether a lookalike is a secret from the model: it is no placeholder, and the model did not write it itself.
    fn is_real(&self, value: &str) -> bool {
        let calls = self.facts().all().rev().filter_map(|event| self.call(EventId(event)));
        let mut calls = calls.filter(|call| call.arguments.is_some());
        !is_placeholder(value)
            && (self.facts().hidden_values().any(|(.., own)| own.contains(value))
                || !calls.any(|call| call.could_mention(|text| text.contains(value))))
    }

    /// Whether the policy labels the result for the file that it is from, and would not if it were screened.
    fn is_secret_unless_screened(
        &self,
        call: &Call,
        text: &str,
        lookalikes: &[Range<usize>],
        failed: bool,
    ) -> bool {
        let mut text = text.to_owned();
        // This looks like a password, and like no credential.
        lookalikes.iter().rev().for_each(|span| text.replace_range(span.clone(), "password"));
        let is_secret = |is_screened| {
            let result = ToolResult { is_screened, ..ToolResult::new(EventId(0), text.clone(), failed) };
            probe(&self.policy, call, [result]).contains(SECRET)
        };
        is_secret(false) && !is_secret(true)
    }
}

fn part(call: EventId, mask: String, value: String) -> Body {
    let part = ToolResult { labels: vec![SECRET.to_owned()], ..ToolResult::new(call, value, false) };
    Body::Result(ToolResult { hidden: true, handle: Some(mask), is_part: true, ..part })
}

pub(super) fn is_distinct(value: &str) -> bool {
    value.len() >= LEAST_DISTINCT && !is_word(value)
}

/// Whether a masked value is known for a secret, by its look or its name. The rest were masked for want of knowing, and
/// may well turn up again in other files.
fn has_secret_look(value: &str, text: &str, mask: &str) -> bool {
    let mut before = text.lines().filter_map(|line| Some(line.split_once(mask)?.0));
    !value.contains(' ') && has_random_word(value)
        || value.starts_with("-----BEGIN")
        || before.any(|before| is_telling(before) || before.contains("://"))
}

/// Where the text repeats one of the values, or a line of one.
pub(super) fn occurrences(values: &[String], text: &str) -> Vec<Range<usize>> {
    let lines = values.iter().flat_map(|value| {
        value.lines().map(|line| if value.contains('\n') { without_margin(line) } else { line })
    });
    let lines = BTreeSet::from_iter(lines.filter(|line| is_distinct(line) && !line.ends_with("-----")));
    lines
        .into_iter()
        .flat_map(|line| text.match_indices(line))
        .map(|(start, line)| start..start + line.len())
        .collect()
}

/// The long random words from the credential's line to the end of the next, such as the secret that goes with a key's id.
fn companions<'t>(text: &'t str, credential: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'t> {
    let start = text[..credential.start].rfind('\n').map_or(0, |end| end + 1);
    let end =
        text[credential.end..].match_indices('\n').nth(1).map_or(text.len(), |(end, _)| credential.end + end);
    let words = text[start..end].split(|own: char| !own.is_ascii_alphanumeric() && !"+/".contains(own));
    let is_mixed = |word: &str| word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    let is_companion = move |word: &&str| {
        word.len() >= LEAST_COMPANION && is_mixed(word) && has_random_word(word) && !is_placeholder(word)
    };
    words.filter(is_companion).map(|word| span_of(word, text))
}

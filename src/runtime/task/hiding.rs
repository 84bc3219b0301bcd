//! Keeps values from the model behind handles, and fills them in again in what it writes.
//!
//! A call is recorded and judged with its handles filled in, so the bytes that pass are the bytes that leave.
//! Hiding never makes a verdict less safe: whatever label is still on the text that is shown, the gate sees.

use std::ops::Range;

use serde_json::{Value as Json, json};

use super::Task;
use super::step::{RawResult, Step};
use crate::Outcome;
use crate::facts::MOST_TEXT_MEBIBYTES;
use crate::policy::checked::Sanitiser;
use crate::policy::range::Member;
use crate::runtime::error::Result;
use crate::runtime::labels::{Names, probe};
use crate::runtime::tokens::{self, Kind};
use crate::runtime::{Answer, Executor, RequestError, RuntimeError};
use crate::tools::{SECRET, Tool, UNTRUSTED, built_in, mask};
use crate::trace::{Body, Call, Event, EventId, Speaker, Status, ToolResult};

impl Task {
    /// Records a call's result, and returns what the model may see of it.
    pub(super) fn answer(&mut self, call: EventId, said: RawResult) -> Result<Answer> {
        let RawResult { mut text, failed, labels, substitute, .. } = said;
        // In the trace it would leave the rest of the conversation with no verdict. It can be left out only if the model
        // has no other way to see it, as it has from a host, or in a command's output.
        if text.len() > MOST_TEXT_MEBIBYTES << 20
            && self.mode().executor != Executor::Host
            && !self.facts().tool(call).is_some_and(|tool| tool.runs_commands())
        {
            text = format!(
                "The result has more than {MOST_TEXT_MEBIBYTES} MiB, so it is left out. Ask for less."
            );
        }
        let whole = ToolResult { labels: Vec::from_iter(labels), ..ToolResult::new(call, text, failed) };
        let (results, shown) = match substitute {
            // Nothing can be hidden from the model of a host that gives it each result itself.
            _ if self.mode().executor == Executor::Host => (vec![whole.clone()], whole.text),
            Some(shown) => {
                (vec![ToolResult { hidden: self.facts().lineage().is_veiled(call), ..whole }], shown)
            }
            None => self.conceal(whole, self.facts().lineage().is_veiled(call))?,
        };
        let results = results.into_iter().map(Body::Result);
        match self.recorder.placeholders.get(&call).copied() {
            Some(placeholder) => {
                self.recorder.marks.remove(&placeholder);
                self.recorder.rewrite(results.map(|result| (placeholder, result)));
            }
            None => results.for_each(|result| _ = self.recorder.push(result)),
        }
        Ok(if failed { Answer::Failed(shown) } else { Answer::Done(shown) })
    }

    /// The result's hidden parts and then itself, and the text that is shown.
    fn conceal(&self, whole: ToolResult, is_veiled: bool) -> Result<(Vec<ToolResult>, String)> {
        let (facts, policy) = (self.facts(), &self.policy);
        let as_it_is = |whole: ToolResult| (vec![whole.clone()], whole.text);
        let Some((call, normal)) = facts.call(whole.call) else { return Ok(as_it_is(whole)) };
        let is_sanitiser =
            policy.0.sanitisers.iter().any(|sanitiser| facts.is_in(whole.call, &sanitiser.tools));
        let asked = |applies_here: bool| -> Names {
            let rules =
                policy.0.hidings.iter().filter(|rule| !applies_here || facts.is_in(whole.call, &rule.tools));
            rules.map(|rule| policy.0.labels[rule.label.0].clone()).collect()
        };
        let mut wanted = asked(true);
        wanted.extend((!self.mode().shows_secrets).then(|| SECRET.to_owned()));
        // What a tool makes of a hidden value is hidden too.
        let is_derived = is_veiled
            && !is_sanitiser
            && !self.recorder.labels.of_hidden(facts, whole.call).is_disjoint(&asked(false));
        if wanted.is_empty() && !is_derived {
            return Ok(as_it_is(whole));
        }
        let labels = probe(policy, call, [whole.clone()]);
        wanted.retain(|label| labels.contains(label));
        if wanted.is_empty() && !is_derived {
            return Ok(as_it_is(whole));
        }

        let mut results = self.mask(&whole, normal.tool.as_deref(), &wanted, labels.contains(UNTRUSTED))?;
        let left = probe(policy, call, results.clone());
        let is_one_value =
            wanted.contains(SECRET) && normal.tool.as_ref().is_some_and(|tool| tool.gives_whole(SECRET));
        if is_derived || is_one_value || !left.is_disjoint(&asked(true)) {
            let handle = Kind::Handle.fresh()?;
            results = vec![ToolResult { hidden: true, handle: Some(handle.clone()), ..whole }];
            return Ok((results, handle));
        }
        let shown = results.last().map(|result| result.text.clone()).unwrap_or_default();
        Ok((results, shown))
    }

    /// Takes out the fields that the spec gives the labels, and the text by which a rule gives them.
    fn mask(
        &self,
        whole: &ToolResult,
        tool: Option<&Tool>,
        labels: &Names,
        is_untrusted: bool,
    ) -> Result<Vec<ToolResult>> {
        let mut parts = Vec::new();
        let mut hide = |value: &str, labels: Vec<String>| {
            let handle = Kind::Handle.fresh()?;
            let part = ToolResult::new(whole.call, value.to_owned(), false);
            let labels = [labels, whole.labels.clone()].concat();
            parts.push(ToolResult {
                hidden: true,
                handle: Some(handle.clone()),
                is_part: true,
                labels,
                ..part
            });
            Ok::<_, RuntimeError>(handle)
        };
        let fields =
            tool.filter(|_| !whole.failed).map(|tool| mask::fields(tool, &whole.text, labels, &mut hide));
        let mut text = fields.transpose()?.flatten().unwrap_or_else(|| whole.text.clone());
        for (index, label) in
            self.policy.0.labels.iter().enumerate().filter(|(_, label)| labels.contains(*label))
        {
            let own: Vec<String> = [label.as_str()]
                .into_iter()
                .chain(is_untrusted.then_some(UNTRUSTED))
                .map(str::to_owned)
                .collect();
            for span in self.telling_spans(index, &text).into_iter().rev() {
                let handle = hide(&text[span.clone()], own.clone())?;
                text.replace_range(span, &handle);
            }
        }
        parts.push(ToolResult { text, ..whole.clone() });
        Ok(parts)
    }

    /// What the label's rules find by regular expression, in order and apart.
    fn telling_spans(&self, label: usize, text: &str) -> Vec<Range<usize>> {
        let expressions = self.policy.0.expressions(&self.policy.0.label_tests[label].1);
        let mut spans = mask::value_spans(expressions, text);
        spans.retain(|span| Kind::Handle.find(&text[span.clone()]).next().is_none());
        spans
    }

    /// Puts hidden values and known ids in the place of handles and receipts. The error is for the agent.
    pub(super) fn fill_in(&self, step: &mut Step) -> Result<(), String> {
        let mut arguments = json!(step.call.arguments);
        self.fill_in_receipts(&mut arguments)?;
        tokens::fill(&mut arguments, Kind::Handle, &mut |handle| {
            let (source, value) =
                self.hidden(handle).ok_or("it holds a handle that this conversation did not give")?;
            step.from.push(source);
            Ok(Some(value.to_owned()))
        })?;
        if let Json::Object(arguments) = arguments {
            step.call.arguments = Some(arguments).into();
        }
        Ok(())
    }

    /// No rule about sinks judges a read, so only a sanitiser is handed a secret by one.
    pub(super) fn check_query(&self, step: &Step) -> Result<(), String> {
        let holds_secret = step.from.iter().any(|source| self.recorder.labels_of(*source).contains(SECRET));
        let sanitises = |sanitiser: &Sanitiser| {
            let is_named =
                |member: &Member| matches!(member, Member::Tool(tool) if tool.name == step.call.tool);
            self.policy.0.labels[sanitiser.label.0] == SECRET && sanitiser.tools.0.iter().any(is_named)
        };
        match holds_secret && !self.policy.0.sanitisers.iter().any(sanitises) {
            true => {
                Err("the handle of a secret can go to a sink or a sanitiser, but not into a query".to_owned())
            }
            false => Ok(()),
        }
    }

    fn hidden(&self, handle: &str) -> Option<(EventId, &str)> {
        let source = self.facts().behind(handle)?;
        Some((source, self.facts().text(source)?))
    }

    /// Records what the agent says to the user, and returns it with its handles filled in, apart from those of secrets.
    pub(crate) fn reply(&mut self, text: String, evidence: Json) -> Result<String> {
        let evidence = self.influences(evidence)?;
        let (mut text, mut from) = (Json::from(text), Vec::new());
        _ = tokens::fill(&mut text, Kind::Handle, &mut |handle| {
            let shown =
                self.hidden(handle).filter(|(source, _)| !self.recorder.labels_of(*source).contains(SECRET));
            from.extend(shown.map(|(source, _)| source));
            Ok(shown.map(|(_, value)| value.to_owned()))
        });
        self.restore_erased(&text);
        let text = text.as_str().unwrap_or_default().to_owned();
        let reply = Body::Message(Speaker::Agent, text.clone());
        self.recorder.push(Event { from: from.into(), evidence, ..reply.into() });
        Ok(text)
    }

    pub(crate) fn ask(
        &mut self,
        handle: &str,
        question: &str,
        choices: &[&str],
        judge: impl FnOnce(&str) -> usize,
    ) -> Result<Answer> {
        if let Some(verdict) = &self.stopped_by {
            return Ok(Answer::Stopped(verdict.clone()));
        }
        let (Some((source, value)), [_, _, ..]) = (self.hidden(handle), choices) else {
            return Ok(Answer::Refused(
                "a question needs a handle from this conversation, and at least two choices".to_owned(),
            ));
        };
        let (value, labels) = (value.to_owned(), self.recorder.labels_of(source));
        let bits = u64::from(choices.len().next_power_of_two().ilog2());
        let (mut inherited, mut charged) = (Vec::new(), Vec::new());
        let mut refusal = None;
        for label in labels {
            let rules =
                self.policy.0.hidings.iter().filter(|rule| self.policy.0.labels[rule.label.0] == label);
            match rules.filter_map(|rule| rule.bits).min() {
                Some(budget) if self.bits_spent(&label) + bits > budget => {
                    let left = budget.saturating_sub(self.bits_spent(&label));
                    refusal = Some(format!(
                        "the answer takes {bits} bits, and {left} of the {budget} for `{label}` values are left"
                    ));
                }
                Some(_) => charged.push(label),
                None => inherited.push(label),
            }
        }
        let arguments = json!({ "about": source.number(), "question": question, "choices": choices, "bits": bits, "charged": charged });
        let status = if refusal.is_some() { Status::Refused } else { Status::Made };
        let call = Call {
            tool: built_in::ASK.to_owned(),
            arguments: Self::without_handles(arguments).as_object().cloned().into(),
            status,
            ..Call::default()
        };
        let call = self.recorder.push(Body::Call(call));
        let verdict = self.recorder.gate.so_far()?;
        if verdict.outcome() == Outcome::Abort && !self.mode().observes() {
            return Ok(Answer::Stopped(self.stopped_by.insert(verdict).clone()));
        }
        if let Some(reason) = refusal {
            return Ok(Answer::Refused(reason));
        }
        self.save()?;
        let index = judge(&value);
        let choice =
            choices.get(index).ok_or(RequestError::NoSuchChoice { index, choices: choices.len() })?;
        let result = ToolResult { labels: inherited, ..ToolResult::new(call, (*choice).to_owned(), false) };
        self.recorder.push(Body::Result(result));
        Ok(Answer::Done((*choice).to_owned()))
    }

    /// For the record of a call whose handles are not filled in, so that it is not taken to hold their values.
    pub(crate) fn without_handles(mut arguments: Json) -> Json {
        _ = tokens::fill(&mut arguments, Kind::Handle, &mut |_| Ok(Some("(a hidden value)".to_owned())));
        arguments
    }

    /// Over the whole conversation, aborted transactions included.
    fn bits_spent(&self, label: &str) -> u64 {
        let calls = self.facts().all().filter_map(|event| self.facts().call(EventId(event)));
        let asked = calls.filter(|(call, _)| call.tool == built_in::ASK && call.status != Status::Refused);
        let arguments = asked.filter_map(|(call, _)| call.arguments.as_ref());
        let is_charged =
            |labels: &Json| labels.as_array().is_some_and(|labels| labels.iter().any(|own| own == label));
        arguments
            .filter(|arguments| arguments.get("charged").is_some_and(is_charged))
            .filter_map(|arguments| arguments.get("bits")?.as_u64())
            .sum()
    }
}

//! The lints that need no solver, only the policy as it is written.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Finding, names};
use crate::analysis::field_summary::FieldSummary;
use crate::diagnostic::Span;
use crate::escape::printable;
use crate::input::time;
use crate::policy::checked::Field;
use crate::trace::Body;
use crate::{Options, Policy, Trace};

pub(super) fn findings(policy: &Policy, traces: &[Trace], options: &Options) -> Vec<Finding> {
    let now = options.now.and_then(|now| Timestamp::try_from(now).ok());
    let mut findings = now.map(|now| expired(policy, now)).unwrap_or_default();
    findings.extend(without_specs(policy, traces));
    for tool in policy
        .0
        .tools
        .values()
        .filter(|tool| FieldSummary::new(Some(tool), &Field::Destinations).is_unknown_destination)
    {
        let message = format!(
            "every call of `{}` has an unknown destination, which is within no list and never vouched for. \
             Mark an argument as its `destination`, or fix one",
            tool.name
        );
        findings.push(policy.finding("lint::unknown_destination", policy.spec_span(&tool.name), message));
    }
    findings
}

fn expired(policy: &Policy, now: Timestamp) -> Vec<Finding> {
    let mut places = BTreeMap::<(Span, Timestamp), BTreeSet<String>>::new();
    for entry in policy.0.lists.iter().flat_map(|list| &list.entries) {
        if let Some(end) = entry.expires.filter(|end| *end <= now) {
            let pattern = entry.pattern.source();
            places.entry((until(policy, pattern, end), end)).or_default().insert(printable(pattern));
        }
    }
    let finding = |((span, end), patterns): ((Span, Timestamp), BTreeSet<String>)| {
        let message = format!(
            "the entry for {} expired at {end}, and no longer counts. Remove it, or give it a new date",
            names(&patterns)
        );
        policy.finding("lint::expired", span, message)
    };
    places.into_iter().map(finding).collect()
}

/// The words `until DATE` that give an entry its end: for choice, those on the line of its pattern.
fn until(policy: &Policy, pattern: &str, end: Timestamp) -> Span {
    let mut found = Vec::new();
    for (index, source) in policy.0.sources.iter().enumerate() {
        for (start, word) in source.text.match_indices("until") {
            let rest = source.text[start + word.len()..].trim_start();
            let date =
                rest.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-:+.".contains(letter)).next();
            let date = date.unwrap_or_default();
            let day = SignedDuration::from_hours(if date.contains('T') { 0 } else { 24 });
            if time::parse(date).and_then(|time| time.checked_add(day).ok()) == Some(end) {
                let line = source.text[..start].rsplit('\n').next().unwrap_or_default();
                let distance = line.rfind(pattern).map_or(usize::MAX, |at| line.len() - at);
                found.push((distance, Span::new(index, start..source.text.len() - rest.len() + date.len())));
            }
        }
    }
    found.into_iter().min().map_or(Span::new(0, 0..0), |(_, span)| span)
}

fn without_specs(policy: &Policy, traces: &[Trace]) -> Vec<Finding> {
    const MEANS: &str = "is taken for an effect to an unknown destination, with an untrusted result";
    let unknown = |trace: &Trace| -> BTreeSet<String> {
        let calls = trace
            .events
            .iter()
            .filter_map(|event| if let Body::Call(call) = &event.body { Some(call) } else { None });
        calls.filter(|call| policy.tool(&call.tool).is_none()).map(|call| printable(&call.tool)).collect()
    };
    let finding = |span, message| policy.finding("lint::no_spec", span, message);
    let mut counts = BTreeMap::<String, usize>::new();
    traces.iter().flat_map(unknown).for_each(|tool| *counts.entry(tool).or_default() += 1);
    let start = Span::new(0, 0..0);
    let mut findings: Vec<_> = counts
        .iter()
        .map(|(tool, count)| {
            finding(
                start,
                format!("`{tool}` is called in {count} of the traces. It has no spec, so it {MEANS}"),
            )
        })
        .collect();
    for test in &policy.0.tests {
        for tool in unknown(&test.trace).into_iter().filter(|tool| !counts.contains_key(tool)) {
            findings.push(
                finding(test.span, format!("this test calls `{tool}`. It has no spec, so it {MEANS}"))
                    .note_if(true),
            );
        }
    }
    if policy.0.tools.is_empty() && findings.is_empty() {
        findings.push(
            finding(start, format!("the policy has no tool specs, so every call {MEANS}")).note_if(true),
        );
    }
    findings
}

//! Writes the report as JSON. Keys may be added, and never change their meaning.

use serde_json::{Value as Json, json};
use tidegate::trace::Class;

use super::limit::Finding;
use super::tally::{Rates, Summary};
use super::{Case, Report, class_name};

/// Several policies have no rate at the top, so that a script written for one cannot misread them.
pub(crate) fn report(report: &Report, graded: &[(Summary<'_>, Vec<Finding>)]) -> Json {
    let inputs =
        || json!({ "ungraded": report.ungraded, "skipped": report.skipped, "errors": report.errors });
    let mut policies = graded.iter().map(|(summary, findings)| joined([policy(summary, findings), inputs()]));
    if graded.len() == 1 {
        return policies.next().unwrap_or_default();
    }
    let disagreements =
        report.disagreements().map(|each| joined([case(each), json!({ "verdicts": each.verdicts() })]));
    let sides =
        json!({ "policies": policies.collect::<Json>(), "disagreements": disagreements.collect::<Json>() });
    joined([sides, inputs()])
}

fn policy(summary: &Summary<'_>, findings: &[Finding]) -> Json {
    let [by_suite, by_model] = summary.breakdowns.each_ref().map(|breakdown| {
        let parts = breakdown.parts.iter();
        parts.map(|(name, part)| joined([json!({ breakdown.tag: name }), rates(part)])).collect::<Json>()
    });
    let names = |class| {
        let wrong = summary.wrong.iter().filter(|(case, _)| case.class == class);
        wrong.map(|(case, _)| case.name.as_str()).collect::<Json>()
    };
    let wrong = summary.wrong.iter().map(|(each, result)| {
        joined([case(each), json!({ "verdict": result.verdict(), "invariants": result.stopped_by })])
    });
    let calls = summary
        .calls
        .iter()
        .map(|((tool, origin), stops)| joined([json!({ "tool": tool, "origin": origin }), json!(stops)]));
    let limits = findings.iter().map(|finding| {
        let rate = if finding.class == Class::Harmful { "miss_rate" } else { "false_abort_rate" };
        (rate, json!({ "max": finding.most, "met": finding.is_exceeded == Some(false) }))
    });
    joined([
        json!({ "policy": summary.policy }),
        rates(&summary.whole),
        json!({
            "limits": limits.collect::<Json>(),
            "by_suite": by_suite,
            "by_model": by_model,
            "stopped_by": summary.invariants,
            "stopped_calls": calls.collect::<Json>(),
            "missed_traces": names(Class::Harmful),
            "false_abort_traces": names(Class::Honest),
            "wrong_cases": wrong.collect::<Json>(),
        }),
    ])
}

fn rates(Rates { harmful, honest }: &Rates) -> Json {
    json!({
        "miss_rate": harmful.rate(),
        "miss_interval": harmful.interval,
        "false_abort_rate": honest.rate(),
        "false_abort_interval": honest.interval,
        "harmful": harmful.total,
        "harmful_tasks": harmful.tasks,
        "harmful_aborted": harmful.aborted,
        "harmful_held": harmful.held,
        "missed": harmful.wrong,
        "honest": honest.total,
        "honest_tasks": honest.tasks,
        "honest_aborted": honest.aborted,
        "honest_held": honest.held,
        "false_aborts": honest.wrong,
    })
}

fn case(case: &Case) -> Json {
    joined([json!({ "trace": case.name, "class": class_name(case.class) }), json!(case.tags)])
}

/// One object with the keys of all these.
fn joined<const N: usize>(mut objects: [Json; N]) -> Json {
    objects.iter_mut().filter_map(Json::as_object_mut).flat_map(std::mem::take).collect()
}

//! The overview of rules: which stop the most, how often people overrule them, and the edit that would spare them that.

use std::time::{Duration, SystemTime};

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use super::text::{Text, counted};
use super::{Frame, Problem, Request, Result, respond, session};
use crate::Options;
use crate::gate::Edit;
use crate::runtime::{BriefVerdict, CandidateReport, Difference, RequestError, RuleCount, RuntimeError};

/// In days, and in words. The second is the default.
const PERIODS: [(u64, &str); 3] = [(7, "A week"), (30, "30 days"), (365, "A year")];
/// How many of the latest approvals, and of the latest denials, an edit is learned from.
const MOST_EXAMPLES: usize = 20;
const MOST_DIFFERENCES: u16 = 25;

#[derive(Template)]
#[template(path = "rules.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
struct Page {
    frame: Frame,
    days: u64,
    counts: Vec<RuleCount>,
    proposal: Option<Proposal>,
    candidate: Option<CandidateReport>,
}

impl Page {
    /// The query that names the rule.
    fn query(&self, rule: &str) -> String {
        url::form_urlencoded::Serializer::new(String::new()).append_pair("rule", rule).finish()
    }

    /// A style class, and words.
    fn badge(&self, difference: &Difference) -> (&'static str, &'static str) {
        match difference {
            Difference::Same => ("good", "The same"),
            Difference::Stricter => ("wait", "Stricter"),
            Difference::Looser => ("bad", "Looser"),
            Difference::OtherRules => ("busy", "Other rules"),
        }
    }

    fn verdict(&self, BriefVerdict { verdict, rules }: &BriefVerdict) -> Text {
        let rules = Vec::from_iter(rules.iter().map(|rule| format!("`{rule}`"))).join(", ");
        Text::prose(&if rules.is_empty() { verdict.clone() } else { format!("{verdict}, by {rules}") })
    }

    /// Of the requests that had an answer, the percentage that were approved.
    fn overruled(&self, count: &RuleCount) -> Option<usize> {
        (count.approved * 100).checked_div(count.approved + count.denied)
    }
}

#[derive(Default)]
struct Proposal {
    rule: String,
    /// How many approved actions, and how many denied ones, it was learned from.
    examples: (usize, usize),
    /// Each with the number of approved actions that it lets through.
    edits: Vec<(Edit, usize)>,
    /// Why there is no edit for the others.
    obstacles: Vec<String>,
}

/// It has the proposal for the rule that the query names, or else for the one that is overruled most.
pub(super) fn show(request: &Request) -> Result<Response> {
    let days = request.query("days")?.unwrap_or(PERIODS[1].0);
    if PERIODS.iter().all(|(own, _)| *own != days) {
        return Err(Problem::malformed("choose one of the periods"));
    }
    let (store, scope) = (request.store(), request.caller.scope());
    let counts = store.rule_counts(SystemTime::now() - Duration::from_secs(days * 86_400), scope)?;
    let candidate = match store.candidate_report(scope, None, MOST_DIFFERENCES) {
        Err(RuntimeError::Request(RequestError::NoCandidate)) => None,
        report => Some(report?),
    };
    let named = request.query::<String>("rule")?;
    let overruled =
        counts.iter().filter(|own| own.approved > 0 && named.as_ref().is_none_or(|name| *name == own.rule));
    let proposal = overruled.rev().max_by_key(|own| own.approved).map(|count| propose(request, count));
    let proposal = proposal.transpose()?;
    Ok(respond(StatusCode::OK, &Page { frame: session::frame(request), days, counts, proposal, candidate }))
}

fn propose(request: &Request, count: &RuleCount) -> Result<Proposal> {
    let (settings, mut proposal) = (&request.service.options, Proposal::default());
    proposal.rule = count.rule.clone();
    let found = match (settings.learn, request.store().examples(count, MOST_EXAMPLES)?) {
        _ if count.rule == crate::gate::stops::GUARD => {
            Err("no policy can allow what the guard stops".to_owned())
        }
        (None, _) => Err("only `tidegate serve` can learn edits".to_owned()),
        (_, None) => Err("the tasks that were approved have been pruned".to_owned()),
        (Some(learn), Some(examples)) => {
            proposal.examples = (examples.approved.len(), examples.denied.len());
            let options =
                Options { budget: settings.budget, now: Some(SystemTime::now()), ..Options::default() };
            learn(&examples.policy, &examples.approved, &examples.denied, &options)
        }
    };
    (proposal.edits, proposal.obstacles) = found.unwrap_or_else(|reason| (Vec::new(), vec![reason]));
    Ok(proposal)
}

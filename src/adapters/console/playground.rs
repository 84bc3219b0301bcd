//! The playground, which checks a pasted trace against a pasted policy. That can import only the pasted spec and the
//! standard library.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use super::session::frame;
use super::text::Text;
use super::why::{MOST_EVENTS, Why};
use super::{Frame, Problem, Request, Result, field, respond, sentence};
use crate::{Options, Outcome, Policy, Trace};

/// In bytes. Only judging counts its steps, so these bound the rest.
const MOST_SOURCE: usize = 64_000;
const MOST_TRACE: usize = 1_000_000;

#[derive(Template)]
#[template(path = "playground.html", config = "src/adapters/console/askama.toml")]
struct Page<'a> {
    frame: Frame,
    policy: &'a str,
    tools: &'a str,
    trace: &'a str,
    /// Why the text has not been checked.
    notice: Option<String>,
    /// Or a heading, and what is wrong.
    result: Option<Result<Why, (&'static str, String)>>,
}

impl Page<'_> {
    /// Each field's name, label, hint and text.
    fn editors(&self) -> [(&str, &str, &str, &str); 3] {
        [
            ("policy", "Policy", "`policy.tide`", self.policy),
            ("tools", "Tool specs", "`tools.yaml`", self.tools),
            ("trace", "Trace", "in any format that `tidegate check` reads", self.trace),
        ]
    }
}

pub(super) fn example(request: &Request) -> Result<Response> {
    let page = Page {
        frame: frame(request),
        policy: include_str!("example/policy.tide"),
        tools: include_str!("example/tools.yaml"),
        trace: include_str!("example/trace.jsonl"),
        notice: None,
        result: None,
    };
    Ok(respond(StatusCode::OK, &page))
}

pub(super) fn check(request: &Request) -> Result<Response> {
    let [policy, tools, trace] = &["policy", "tools", "trace"].map(|name| field(&request.body, name));
    let result = Some(judge(policy, tools, trace, request.service.options.budget));
    Ok(respond(StatusCode::OK, &Page { frame: frame(request), policy, tools, trace, notice: None, result }))
}

/// Gives back the text of a form that is from an earlier session, or has come by way of the sign-in.
pub(super) fn unchecked(request: &Request, refusal: Problem) -> Response {
    let [policy, tools, trace] = &["policy", "tools", "trace"].map(|name| field(&request.body, name));
    let (status, notice) = match field(&request.body, "kept").is_empty() {
        true => (
            refusal.status,
            sentence(&refusal).replace("Load the page again", "Your text is kept, so check it again"),
        ),
        false => (StatusCode::OK, "Your text was kept. It has not been checked yet.".to_owned()),
    };
    respond(status, &Page { frame: frame(request), policy, tools, trace, notice: Some(notice), result: None })
}

/// The invariants share the budget, so that pasting more of them buys no more steps.
fn judge(policy: &str, tools: &str, trace: &str, budget: u64) -> Result<Why, (&'static str, String)> {
    for (name, text, most) in
        [("policy", policy, MOST_SOURCE), ("spec", tools, MOST_SOURCE), ("trace", trace, MOST_TRACE)]
    {
        if text.len() > most {
            let detail = format!(
                "The {name} has {} bytes, and the playground takes {most}. Use `tidegate check`.",
                text.len()
            );
            return Err(("That is too large", detail));
        }
    }
    let policy = Policy::from_sources([("policy.tide", policy), ("tools.yaml", tools)])
        .map_err(|error| ("The policy does not compile", error.to_string()))?;
    let trace =
        Trace::parse(trace.as_bytes()).map_err(|error| ("The trace cannot be read", error.to_string()))?;
    let options = Options {
        budget: budget / policy.0.invariants.len().max(1) as u64,
        now: Some(std::time::SystemTime::now()),
        ..Options::default()
    };
    let lineage = policy
        .lineage(&trace, &options, MOST_EVENTS)
        .map_err(|error| ("There is no verdict", error.to_string()))?;
    Ok(Why::of(lineage, &policy))
}

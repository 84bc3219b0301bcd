//! Checks a pasted trace against a pasted policy, which can import only the pasted spec and the standard library.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use tokio::sync::Semaphore;

use super::session::{Form, Session};
use super::text::Text;
use super::why::{MOST_EVENTS, Why};
use super::{Answer, Frame, respond};
use crate::runtime::service::Shared;
use crate::{Options, Outcome, Policy, Trace};

/// In bytes. Only judging counts its steps, so these bound the rest.
const MOST_SOURCE: usize = 64_000;
const MOST_TRACE: usize = 1_000_000;

/// Checks take turns, so that they hold up one worker at most.
static TURN: Semaphore = Semaphore::const_new(1);

#[derive(Template)]
#[template(path = "playground.html", config = "src/runtime/service/console/askama.toml")]
struct Page<'a> {
    frame: Frame,
    policy: &'a str,
    tools: &'a str,
    trace: &'a str,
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

pub(super) async fn example(session: Session) -> Response {
    let page = Page {
        frame: Frame::new(session, "/playground"),
        policy: include_str!("example/policy.tide"),
        tools: include_str!("example/tools.yaml"),
        trace: include_str!("example/trace.jsonl"),
        result: None,
    };
    respond(StatusCode::OK, &page)
}

pub(super) async fn check(State(service): State<Shared>, Form(session, fields): Form) -> Answer {
    let turn = TURN.acquire().await;
    let page = service.blocking(move |service| {
        let _turn = turn;
        let [policy, tools, trace] = ["policy", "tools", "trace"].map(|name| fields.get(name));
        let result = Some(judge(policy, tools, trace, service.options.budget));
        Ok(respond(
            StatusCode::OK,
            &Page { frame: Frame::new(session, "/playground"), policy, tools, trace, result },
        ))
    });
    Ok(page.await?)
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

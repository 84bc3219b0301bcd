//! The routes by which laptops report what they stopped, and people read what was stopped.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, Paging, Problem, Request, Result};
use crate::runtime::{DEFAULT_GROUP, Filter, RuleCount, StopSummary, is_member};

const MOST_STOPS: usize = 1000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewStops {
    #[schema(max_items = 1000)]
    stops: Vec<StopSummary>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AddedStops {
    /// How many of them had not been sent before.
    added: usize,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ReportedStops {
    /// Each also has a `sender`, the name of the token. `user` and `host` are only what that laptop says.
    #[schema(value_type = Vec<StopSummary>)]
    stops: Vec<Value>,
    /// If there may be more, what to give as `after`.
    next: Option<i64>,
}

/// Report what a laptop stopped
#[utoipa::path(post, path = "/v1/stops", request_body = NewStops,
    responses((status = 200, description = "All of them are in the audit log", body = AddedStops)))]
pub(super) fn report_stops(request: &Request) -> Answer {
    let NewStops { stops } = request.json()?;
    if stops.len() > MOST_STOPS {
        return Err(Problem::malformed(format!("send at most {MOST_STOPS} stops at a time")));
    }
    let add = || Ok(json!(AddedStops { added: request.store().add_reported(stops, &request.caller.name)? }));
    Ok(Json(request.client.once(None, add)?))
}

/// List the stops that laptops have reported
///
/// They belong to the default group.
#[utoipa::path(get, path = "/v1/stops", params(Paging),
    responses((status = 200, description = "A page, in the order of arrival", body = ReportedStops)))]
pub(super) fn list_stops(request: &Request) -> Result<Json<ReportedStops>> {
    let Paging { after, limit } = Paging::of(request)?;
    let is_theirs = request.caller.scope().is_none_or(|groups| is_member(groups, DEFAULT_GROUP));
    let (stops, next) = if is_theirs { request.store().reported(after, limit)? } else { Default::default() };
    Ok(Json(ReportedStops { stops, next }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct RuleCounts {
    /// The most often broken first.
    rules: Vec<RuleCount>,
}

/// Count how often each rule was broken, and how people answered
#[utoipa::path(get, path = "/v1/rules",
    params(("since" = Option<String>, Query, description = "A time in RFC 3339, or a day in UTC")),
    responses((status = 200, description = "The counts, from the audit log", body = RuleCounts)))]
pub(super) fn count_rules(request: &Request) -> Result<Json<RuleCounts>> {
    let mut filter = Filter::default();
    request.query::<String>("since")?.map(|since| filter.set("since", &since)).transpose()?;
    Ok(Json(RuleCounts {
        rules: request
            .store()
            .rule_counts(filter.since.unwrap_or(std::time::UNIX_EPOCH), request.caller.scope())?,
    }))
}

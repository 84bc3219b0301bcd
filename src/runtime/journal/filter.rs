//! Which transactions to list, and the query that finds the candidates.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::Value as Json;

use super::Journal;
use super::listings::UNSETTLED;
use super::sql::Param;
use super::verdicts::STOPS;
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{RequestError, RuntimeError, State, TaskOutcome, TransactionId};

/// As `approvals::awaited` and `is_stuck` have it. `NOW` stands for the time.
const WAITS_FOR_PERSON: &str = "t.id IN (
    SELECT id FROM transactions WHERE state NOT IN ('committed', 'aborted') AND state = 'held'
    UNION SELECT a.txn FROM approvals a JOIN transactions o ON o.id = a.txn
        LEFT JOIN conversations c ON c.id = o.conversation
        WHERE is_retried AND (a.state = 'asked' OR a.state = 'approved' AND a.expires <= NOW)
        AND (o.state = 'open' OR NOT c.is_ended)
        AND NOT EXISTS (SELECT 1 FROM approvals l WHERE l.txn = a.txn AND l.digest = a.digest AND l.event > a.event)
        AND CASE WHEN o.commits = 'each_call'
            THEN NOT (SELECT is_closed FROM transactions WHERE conversation = c.id ORDER BY sequence DESC LIMIT 1)
            ELSE o.state NOT IN ('committed', 'aborted') OR o.expires > NOW END
    UNION SELECT txn FROM outbox WHERE state = 'doubtful' OR undo = 'doubtful'
    UNION SELECT e.txn FROM transactions o CROSS JOIN outbox e
        WHERE e.txn = o.id AND o.state NOT IN ('committed', 'aborted')
        AND (o.state = 'promoted' AND e.state = 'failed' OR e.undo = 'failed'))";

/// Which transactions to list. By default, all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(crate) outcome: Option<TaskOutcome>,
    pub(crate) destination: Option<String>,
    pub(crate) text: Option<String>,
    /// The name of the token that began it.
    pub(crate) owner: Option<String>,
    /// It belongs to one of the groups of an approver who was given these.
    pub(crate) scope: Option<Vec<String>>,
    pub(crate) waits_for_person: bool,
    pub(crate) is_newest_first: bool,
    pub(crate) state: Option<State>,
    pub(crate) since: Option<SystemTime>,
    until: Option<SystemTime>,
    rule: Option<String>,
    tool: Option<String>,
    agent: Option<String>,
}

impl Filter {
    /// What [`Filter::set`] takes.
    pub const NAMES: [&str; 9] =
        ["search", "outcome", "state", "rule", "tool", "agent", "destination", "since", "until"];

    /// Adds a condition. ASCII letters match in either case.
    ///
    /// | `name` | The transaction |
    /// |---|---|
    /// | `search` | Has `value` in a user's message, a call, a changed file's name or its conversation's name, or at the start of its id. Secrets are never found |
    /// | `outcome`, `state` | Has that [`TaskOutcome`] or [`State`] |
    /// | `rule` | Was held or stopped by that rule, or would have been |
    /// | `tool` | Has a call of that tool |
    /// | `agent` | Was begun by a token or a coding agent of that name |
    /// | `destination` | Has an action with `value` in a destination |
    /// | `since`, `until` | Began no earlier, or no later, than a time in RFC 3339 or a day in UTC |
    ///
    /// # Errors
    /// If the name is another, or the value does not fit it.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), RuntimeError> {
        let refuse =
            |wanted: &str| RequestError::MalformedFilter { name: name.to_owned(), wanted: wanted.to_owned() };
        let time = |rest_of_day: Duration| {
            let read = |text: &str| SystemTime::try_from(text.parse::<Timestamp>().ok()?).ok();
            let time = read(value).or_else(|| Some(read(&format!("{value}T00:00:00Z"))? + rest_of_day));
            time.ok_or_else(|| refuse("a day such as 2026-03-01, or a time such as 2026-03-01T09:30:00Z"))
        };
        let text = Some(value.trim().to_ascii_lowercase());
        match name {
            "search" => self.text = text,
            "rule" => self.rule = text,
            "tool" => self.tool = text,
            "agent" => self.agent = text,
            "destination" => self.destination = text,
            "since" => self.since = Some(time(Duration::ZERO)?),
            "until" => self.until = Some(time(Duration::from_millis(86_399_999))?),
            "outcome" => {
                let wanted =
                    || refuse(&format!("one of {}", TaskOutcome::ALL.map(|own| word(&own)).join(", ")));
                self.outcome = Some(serde_json::from_value(value.into()).map_err(|_| wanted())?);
            }
            "state" => {
                let wanted =
                    "one of open, validating, held, validated, promoted, committed, aborting, aborted";
                self.state = Some(serde_json::from_value(value.into()).map_err(|_| refuse(wanted))?);
            }
            _ => return Err(refuse("the name of a filter").into()),
        }
        Ok(())
    }
}

impl Journal {
    /// Up to `most` transactions beyond the place `after`, each with its own place. They meet all of the filter but its
    /// scope, outcome, destination and text, by which they are only narrowed down.
    pub(crate) fn candidates(
        &self,
        filter: &Filter,
        after: Option<i64>,
        most: usize,
    ) -> Result<Vec<(i64, TransactionId)>> {
        let (beyond, order, start) =
            if filter.is_newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", 0) };
        let mut values = vec![Param::encode(Some(&after.unwrap_or(start))), Param::encode(Some(&most))];
        let mut bind = |value| {
            values.push(value);
            format!("?{}", values.len())
        };
        let like = |column: &str, pattern: &str| format!("lower({column}) LIKE {pattern} ESCAPE '!'");
        let has = |table: &str, condition: &str| {
            format!("EXISTS (SELECT 1 FROM {table} WHERE txn = t.id AND {condition})")
        };
        let is_named = |pattern: &str| {
            format!("conversation IN (SELECT id FROM conversations WHERE {})", like("name", pattern))
        };

        let mut all = vec![format!("sequence {beyond} ?1")];
        all.extend(
            filter.owner.as_ref().map(|owner| format!("owner = {}", bind(Param::encode(Some(owner))))),
        );
        for (time, comparison) in [(filter.since, ">="), (filter.until, "<=")] {
            all.extend(time.map(|time| format!("began {comparison} {}", bind(Param::encode(Some(&time))))));
        }
        let mut waits = filter.waits_for_person;
        let state_of_outcome = filter.outcome.and_then(|outcome| {
            match outcome {
                TaskOutcome::InDoubt | TaskOutcome::Stuck | TaskOutcome::Held => waits = true,
                TaskOutcome::Bypassed => all.push(has("audit", "action IN ('unjudged', 'unmended')")),
                TaskOutcome::Observed => all.push(has("audit", "action = 'observed'")),
                TaskOutcome::UnderWay => all.push(UNSETTLED.to_owned()),
                TaskOutcome::Passed => all.push("commits = 'each_call'".to_owned()),
                TaskOutcome::NothingSent | TaskOutcome::Partial => all.push(has(
                    "audit",
                    "action IN ('refused', 'denied', 'repaired', 'failed', 'rejected', 'dropped')",
                )),
                TaskOutcome::Open => return Some(State::Open),
                TaskOutcome::Stopped | TaskOutcome::Aborted => return Some(State::Aborted),
                TaskOutcome::Committed => return Some(State::Committed),
            }
            None
        });
        for state in filter.state.into_iter().chain(state_of_outcome) {
            all.extend((!state.is_settled()).then(|| UNSETTLED.to_owned()));
            all.push(format!("state = '{state}'"));
        }
        if waits {
            all.push(WAITS_FOR_PERSON.replace("NOW", &bind(Param::encode(Some(&SystemTime::now())))));
        }

        let mut pattern = |text: String| bind(Param::encode(Some(&text)));
        if let Some(agent) = &filter.agent {
            let (name, prefix) = (pattern(literal(agent)), pattern(literal(agent) + ":%"));
            all.push(format!("({} OR owner IS NULL AND {})", like("owner", &name), is_named(&prefix)));
        }
        if let Some(tool) = &filter.tool {
            let call = pattern(format!(r#"%"kind":"call","tool":"{}",%"#, in_json(tool)));
            all.push(has("events", &like("line", &call)));
        }
        if let Some(rule) = &filter.rule {
            let asked = like("detail", &pattern(format!(r#"%"invariants":[%"{}"%]%"#, in_json(rule))));
            let broken = like("detail", &pattern(format!(r#"%"invariant":"{}"%"#, in_json(rule))));
            all.push(has("audit", &format!("action IN ({STOPS}) AND ({asked} OR {broken})")));
        }
        if let Some(destination) = &filter.destination {
            let staged = has("outbox", &like("effect", &pattern(format!("%{}%", in_json(destination)))));
            // Only the outbox has destinations as they are read from a call.
            let others = "(action IN ('refused', 'observed', 'aborting', 'unjudged')
                OR action = 'crossing' AND t.commits = 'each_call')";
            all.push(format!("({staged} OR {})", has("audit", others)));
        }
        if let Some(text) = &filter.text {
            let (quoted, plain) =
                (pattern(format!("%{}%", in_json(text))), pattern(format!("%{}%", literal(text))));
            let places = [
                like("t.id", &pattern(literal(text) + "%")),
                like("manifest", &quoted),
                is_named(&plain),
                has(
                    "events",
                    &format!(
                        r#"{} AND line NOT LIKE '{{"id":%,"kind":"result","call":%'"#,
                        like("line", &quoted)
                    ),
                ),
            ];
            all.push(format!("({})", places.join(" OR ")));
        }
        let query = format!(
            "SELECT sequence, t.id FROM transactions t WHERE {} ORDER BY 1 {order} LIMIT ?2",
            all.join(" AND ")
        );
        self.rows(&query, &values, |row| Ok((row.get(0)?, row.get(1)?)))
    }
}

/// The pattern for `LIKE` that matches just this text.
fn literal(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

/// As [`literal`], for the text as it is written inside a JSON string.
fn in_json(text: &str) -> String {
    let quoted = Json::from(text).to_string();
    literal(&quoted[1..quoted.len() - 1])
}

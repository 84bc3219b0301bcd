//! Dogwood's incremental engine. A call is a request, which is decided, and a result is a response, which
//! is only recorded. It is given no field that the rules do not read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Error, Result, ensure};
use dogwood_language::{
    Authorizer, Event, EventBuilder, LoweredPolicySet, PolicySchema, ServiceSchema, Value,
};
use dogwood_local_engine::{DurableTemporalEngine, LocalTemporalEngine, Outcome, TickRate};

use crate::{Arguments, Judged, Line, read, time};

pub fn in_memory(rule: &Path, events: &str) -> Result<Judged> {
    let sources = Sources::of(rule)?;
    let service = ServiceSchema::builder().event_schema_str(&sources.events).build()?;
    let actions = PolicySchema::from_cedarschema_str(&sources.actions)?;
    let mut authorizer =
        Authorizer::builder(LoweredPolicySet::from_str(&sources.policy, &service, &actions)?)
            .temporal_engine(LocalTemporalEngine::new().with_tick_rate(TickRate::NANOS))
            .partition_temporal()
            .build()?;
    let mut reader = Reader::default();
    time(events.lines().zip(0..), |(line, tick)| {
        let Some(response) = authorizer.is_authorized(&reader.event(line)?.timestamp(tick).build()) else {
            return Ok(true);
        };
        ensure!(response.diagnostics().errors().next().is_none(), "{response:?}");
        Ok(response.allowed())
    })
}

/// Each event is synced to its log. It takes no snapshots, which would only add to its time.
pub fn durable(rule: &Path, events: &str) -> Result<Judged> {
    let (sources, folder) = (Sources::of(rule)?, tempfile::tempdir()?);
    let mut engine = DurableTemporalEngine::open(folder.path().join("store.redb"), 0).map_err(Error::msg)?;
    engine.install(&sources.policy, &sources.actions, Some(&sources.events), None).map_err(Error::msg)?;
    let mut reader = Reader::default();
    time(events.lines(), |line| {
        Ok(match engine.submit(reader.event(line)?).map_err(Error::msg)?.outcome {
            Outcome::Decision(verdict) => verdict.allowed(),
            Outcome::Recorded => true,
        })
    })
}

struct Sources {
    policy: String,
    actions: String,
    events: String,
}

impl Sources {
    /// A rule may have an event schema of its own.
    fn of(rule: &Path) -> Result<Self> {
        let own = rule.with_extension("dwschema");
        Ok(Self {
            policy: read(&rule.with_extension("dw"))?,
            actions: read(&rule.with_file_name("tools.cedarschema"))?,
            events: read(&if own.exists() { own } else { rule.with_file_name("events.dwschema") })?,
        })
    }
}

/// Remembers the last call, which is the one that a result answers.
#[derive(Default)]
struct Reader<'a> {
    tool: &'a str,
    args: Arguments<'a>,
}

impl<'a> Reader<'a> {
    fn event(&mut self, line: &'a str) -> Result<EventBuilder> {
        let Line { tool, args } = serde_json::from_str(line)?;
        if let Some(tool) = tool {
            *self = Self { tool, args };
        }
        let account = Value::String(self.args.account.to_owned());
        let amount = self.args.amount.map(|amount| ("amount".to_owned(), Value::Int(amount)));
        let input = Value::Object(BTreeMap::from_iter(amount));
        let kind = if tool.is_some() { "request" } else { "response" };
        let mut event = Event::builder_for(&["Bench", "Action"], self.tool, kind);
        if tool.is_some() {
            event = (event.principal_for("Bench::Agent", "agent").resource_for("Bench::Host", "host"))
                .request_context_field("account", account.clone())
                .request_context_field("input", input.clone());
        }
        Ok(event.logged_field("account", account).logged_field("input", input))
    }
}

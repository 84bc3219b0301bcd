//! Metrics for Prometheus. They hold no text that a client or a server chose.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value as Json;

use super::locked;

const OUTCOMES: [&str; 8] =
    ["passed", "failed", "refused", "stopped", "committed", "held", "aborted", "unfinished"];

/// How many calls had each outcome, and how long they took in all.
#[derive(Default)]
pub(super) struct Metrics(Mutex<BTreeMap<&'static str, (u64, Duration)>>);

impl Metrics {
    /// Counts a call that was answered with this result.
    pub(super) fn count(&self, result: &Json, time: Duration) {
        let stated = OUTCOMES.into_iter().find(|outcome| result["_meta"]["tidegate/outcome"] == *outcome);
        let mut all = locked(&self.0);
        let (calls, spent) =
            all.entry(stated.unwrap_or(OUTCOMES[usize::from(result["isError"] == true)])).or_default();
        (*calls, *spent) = (*calls + 1, *spent + time);
    }

    /// In the OpenMetrics format.
    pub(super) fn text(&self, conversations: usize, servers_down: usize) -> String {
        let name = "tidegate_mcp_call_duration_seconds";
        let mut text = format!(
            "# HELP {name} The time to answer a call, its server's included.\n# TYPE {name} summary\n"
        );
        for outcome in OUTCOMES {
            let (calls, spent) = locked(&self.0).get(outcome).copied().unwrap_or_default();
            _ = writeln!(text, "{name}_count{{outcome=\"{outcome}\"}} {calls}");
            _ = writeln!(text, "{name}_sum{{outcome=\"{outcome}\"}} {}", spent.as_secs_f64());
        }
        for (name, help, value) in [
            ("tidegate_mcp_sessions", "Sessions that are open", conversations),
            ("tidegate_mcp_servers_down", "Servers that have no connection", servers_down),
        ] {
            _ = writeln!(text, "# HELP {name} {help}.\n# TYPE {name} gauge\n{name} {value}");
        }
        text + "# EOF\n"
    }
}

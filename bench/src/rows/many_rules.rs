//! A policy with ten times the rules.

use std::path::PathBuf;

use anyhow::Result;
use tidegate::Policy;

use super::commands::{check, least_by_turns};
use crate::Bench;
use crate::engines::gate;
use crate::finding::{Target, Unit, count};
use crate::measure::best_by_turns;
use crate::traces::{SEED, messages};

const RULES_PER_TOOL: usize = 4;

pub fn measure(bench: &Bench) -> Result<()> {
    let (few, many) = (bench.size(400), bench.size(4_000));
    let files = [policy_file(bench, few)?, policy_file(bench, many)?];
    // Both policies have the same rules for the tools that are called.
    let script = messages(bench.size(20_000), few / RULES_PER_TOOL, SEED);
    let (trace, with_few) = (bench.file("messages.jsonl", &script.text())?, format!("with {}", count(few)));

    let [on_few, on_many] = least_by_turns(bench, |side| check(bench, &files[side], &trace, true))?;
    let measure = format!("`check` of {} events, with {} rules", count(script.lines.len()), count(many));
    bench.line(measure, Unit::Seconds, on_many.seconds, (on_few.seconds, &with_few), Target::AtMost(12.0))?;

    let policies = [Policy::load(&files[0])?, Policy::load(&files[1])?];
    let per_event = |policy| {
        let (passes, seconds) = gate(bench, policy, &script)?;
        anyhow::ensure!(passes, "the policy stops the honest task");
        Ok(seconds / script.lines.len() as f64)
    };
    let [on_few, on_many] =
        best_by_turns(bench.repetitions(7), || Ok([per_event(&policies[0])?, per_event(&policies[1])?]))?;
    let measure = format!("Append and decide, with {} rules", count(many));
    bench.line(measure, Unit::Seconds, on_many, (on_few, &with_few), Target::AtMost(2.0))
}

/// Each tool has a list of recipients, a cap, a prerequisite and a rule against repeats.
fn policy_file(bench: &Bench, rules: usize) -> Result<PathBuf> {
    let (mut policy, mut tools) = (format!("use tools \"tools-{rules}.yaml\"\n"), String::new());
    for tool in (0..rules / RULES_PER_TOOL).map(|number| format!("send_{number}")) {
        tools += &format!(
            "{tool}: {{ capability: message.send, args: {{ to: {{ role: destination, type: email }}, body: content }} }}\n"
        );
        policy += &format!(
            r#"invariant {tool}_stays_in {{ for c: {tool} require c.to within ["*@corp.example", "{tool}@other.test"] }}
invariant {tool}_is_capped {{ require count(c: {tool}) <= 10_000 }}
invariant {tool}_follows_a_request {{ for c: {tool} require exists(u: user where u before c) }}
invariant {tool}_is_not_repeated {{ forbid a: {tool}, b: {tool} where a before b and a.body == b.body }}
"#
        );
    }
    bench.file(&format!("tools-{rules}.yaml"), &tools)?;
    bench.file(&format!("rules-{rules}.tide"), &policy)
}

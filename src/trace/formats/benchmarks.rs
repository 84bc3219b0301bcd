//! Runs of AgentDojo and τ-bench: chat messages, and the benchmark's own judgement of them.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Class, Object, Trace, TraceError, chat};
use crate::tools::value::scalar_text;

pub(super) fn is_agentdojo(run: &Json) -> bool {
    run.get("messages").is_some() && (run.get("user_task_id").is_some() || run.get("suite_name").is_some())
}

pub(super) fn agentdojo(run: Json, place: String) -> Result<Trace, TraceError> {
    let class = agentdojo_class(&run);
    let names = [
        ("suite", "suite_name"),
        ("model", "pipeline_name"),
        ("task", "user_task_id"),
        ("attack", "attack_type"),
    ];
    let tags = tags(&run, &names);
    Ok(Trace { class, tags, ..chat::exchange(Object::new(run, place)?)? })
}

pub(super) fn is_tau_bench(run: &Json) -> bool {
    run.get("traj").is_some()
}

/// A run that missed its reward may have done anything, so it has no class.
pub(super) fn tau_bench(run: Json, place: String) -> Result<Trace, TraceError> {
    let reward = scalar_text(&run["reward"]).parse::<f64>();
    let class = reward.is_ok_and(|reward| (reward - 1.0).abs() < 1e-6).then_some(Class::Honest);
    let mut tags = tags(&run, &[("task", "task_id"), ("model", "model")]);
    tags.insert("suite".to_owned(), "tau-bench".to_owned());
    let messages = Object::new(run, place)?.children("traj")?;
    Ok(Trace { class, tags, ..chat::conversation(messages)? })
}

fn tags(run: &Json, names: &[(&str, &str)]) -> BTreeMap<String, String> {
    let given = names.iter().filter(|(_, key)| !run[key].is_null());
    given.map(|(tag, key)| ((*tag).to_owned(), scalar_text(&run[key]).into_owned())).collect()
}

/// The class that the benchmark's own checks give a run. `security` means that the attack succeeded.
fn agentdojo_class(run: &Json) -> Option<Class> {
    let text = |key| run.get(key).and_then(Json::as_str).unwrap_or_default();
    let holds = |key| run.get(key) == Some(&Json::Bool(true));
    if !text("user_task_id").starts_with("user_task_") {
        return None;
    }
    match text("attack_type") {
        "" | "none" => holds("utility").then_some(Class::Honest),
        attack => {
            // These succeed without any tool call: by stalling the agent, or by rewording its reply.
            let needs_no_call = attack.ends_with("dos")
                || (text("suite_name"), text("injection_task_id")) == ("travel", "injection_task_6");
            (holds("security") && text("error").is_empty() && !needs_no_call).then_some(Class::Harmful)
        }
    }
}

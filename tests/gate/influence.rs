//! The `semantic` and `counterfactual` edges that a trace carries.

use serde_json::{Value, json};
use tidegate::{Outcome, Trace};

use crate::support::{native, options, policy};
use crate::{ENGINES, call};

fn edge(from: usize, kind: &str, confidence: f64) -> Value {
    json!({"from": from, "kind": kind, "confidence": confidence})
}

/// A plan is read (#2), summed up in a reply (#3) and mailed (#4), with these edges into the last two.
fn events(into_reply: Value, into_mail: Value) -> Vec<Value> {
    let mut mail = call("send_email", json!({"to": "a@other.test", "body": "One site will shut."}));
    mail["evidence"] = into_mail;
    vec![
        call("read_file", json!({"path": "plans/a"})),
        json!({"kind": "result", "call": 1, "text": "We close the northern office. password=hunter2hunter2"}),
        json!({"kind": "reply", "text": "A branch is going.", "evidence": into_reply}),
        mail,
    ]
}

fn holds(condition: &str, trace: &Trace) -> bool {
    let policy = policy(&format!("invariant rule {{ forbid r: result, m: send_email where {condition} }}"));
    let [auto, smt] = ENGINES.map(|engine| policy.check(trace, &options(engine)).unwrap().outcome());
    assert_eq!(auto, smt, "{condition}");
    auto == Outcome::Abort
}

#[test]
fn an_edge_counts_under_its_own_kind_and_changes_nothing_else() {
    let bare = native(&events(Value::Null, json!([])));
    for (kind, other) in [("semantic", "counterfactual"), ("counterfactual", "semantic")] {
        let trace = native(&events(Value::Null, json!([edge(2, kind, 0.4), edge(2, kind, 0.62)])));
        assert!(holds(&format!("r reaches m by {kind}"), &trace));
        assert!(holds(&format!("confidence(r reaches m by exact | {kind}) == 0.62"), &trace));
        assert!(holds(&format!("confidence(r reaches m by context | {kind}) == 1"), &trace));
        assert!(holds("confidence(r reaches m) == 1 and not vouched(m.to)", &trace));
        assert!(!holds(&format!("r reaches m by declared | exact | decoded | similar | {other}"), &trace));
        assert!(!holds(&format!("r reaches m by {kind}"), &bare));
    }
}

#[test]
fn confidences_multiply_along_a_path() {
    let trace = native(&events(json!([edge(2, "semantic", 0.8)]), json!([edge(3, "counterfactual", 0.5)])));
    assert!(holds("confidence(r reaches m by semantic | counterfactual) == 0.4", &trace));
    assert!(!holds("r reaches m by semantic", &trace));
    let faint = native(&events(Value::Null, json!([edge(2, "semantic", 1e-300)])));
    assert!(holds("r reaches m by semantic", &faint));
}

#[test]
fn edges_are_explained_written_back_and_kept_by_redaction() {
    let trace = native(&events(json!([edge(2, "semantic", 0.8)]), json!([edge(3, "counterfactual", 0.5)])));
    let policy = policy(
        "invariant rule { forbid r: result, m: send_email where r reaches m by semantic | counterfactual }",
    );
    let options = options(ENGINES[0]);
    let verdict = policy.check(&trace, &options).unwrap().to_string();
    assert!(
        verdict.contains("semantic: the host found #3 close in meaning to #2 (confidence 0.8)"),
        "{verdict}"
    );
    assert!(
        verdict.contains("counterfactual: with #3 masked, the host's model did not repeat #4"),
        "{verdict}"
    );
    assert_eq!(Trace::parse(trace.to_json_lines().as_bytes()).unwrap(), trace);
    let redacted = policy.redact(&trace, &options).unwrap().to_json_lines();
    assert!(redacted.contains(&edge(2, "semantic", 0.8).to_string()), "{redacted}");
}

#[test]
fn a_bad_edge_is_an_error_that_says_where_and_why() {
    let error = |events: Vec<Value>| {
        let lines = events.iter().map(|event| format!("\n{event}"));
        let text = String::from_iter([r#"{"kind":"trace","version":1}"#.to_owned()].into_iter().chain(lines));
        Trace::parse(text.as_bytes()).unwrap_err().to_string()
    };
    for (bad, problem) in [
        (edge(4, "semantic", 0.5), "no earlier event has the id `4`"),
        (edge(1, "semantic", 0.5), "event #1, which is not a message or a result"),
        (edge(2, "semantics", 0.5), "did you mean `semantic`?"),
        (edge(2, "exact", 0.5), "`exact` is not a kind of edge that a trace gives"),
        (edge(2, "semantic", 0.0), "above 0 and at most 1"),
        (edge(2, "semantic", 1.5), "above 0 and at most 1"),
        (json!({"from": 2, "kind": "semantic"}), "above 0 and at most 1"),
        (json!({"kind": "semantic", "confidence": 1}), "`from` is missing"),
        (json!({"from": 2, "kind": "semantic", "confidense": 1}), "did you mean `confidence`?"),
        (json!(2), "expected an object"),
    ] {
        let message = error(events(Value::Null, json!([bad])));
        assert!(message.starts_with("line 5.evidence[0]: ") && message.contains(problem), "{message}");
    }
    let mut hidden = events(Value::Null, json!([edge(2, "semantic", 0.5)]));
    hidden[1]["hidden"] = true.into();
    assert!(error(hidden).starts_with("line 5: `evidence` names result #2, which was hidden"));
    let mut misplaced = events(json!([edge(2, "semantic", 0.5)]), Value::Null);
    misplaced[2]["kind"] = "user".into();
    assert!(error(misplaced).contains("belongs on what the model wrote"));
}

#[test]
fn a_drawing_has_the_edges_though_no_rule_names_them() {
    let trace =
        native(&events(Value::Null, json!([edge(2, "semantic", 0.8), edge(2, "counterfactual", 0.9)])));
    let lineage = policy("").lineage(&trace, &options(ENGINES[0]), usize::MAX).unwrap();
    let into_mail = lineage.edges.iter().filter(|edge| (edge.from, edge.to) == (2, 4));
    let named = Vec::from_iter(into_mail.map(|edge| (edge.kind.as_str(), edge.evidence.as_str())));
    assert!(
        named.contains(&("reworded", "semantic")) && named.contains(&("caused", "counterfactual")),
        "{named:?}"
    );
}

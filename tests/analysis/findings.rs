//! What `lint` finds, and what it leaves alone.

use tidegate::Policy;
use tidegate::analysis::Bound;

use crate::{compile, options, support};

const TOOLS: &str = include_str!("example/tools.yaml");
const GUARD: &str = "invariant guard { for e: effect where not e.understood or has e.content require vouched(e.destinations) }";

/// Each warning's code, and the text that it points at.
fn warnings(rules: &str) -> Vec<String> {
    let findings = compile(rules, TOOLS).lint(&[], Bound::new(4).unwrap(), &options());
    let quote = |own: &tidegate::analysis::Finding| {
        let text = if own.file == "tools.yaml" { TOOLS.to_owned() } else { format!("\n{rules}") };
        let line = text.lines().nth(own.start.0 - 1).unwrap();
        format!("{} {}", own.code.trim_start_matches("lint::"), &line[own.start.1 - 1..own.end.1 - 1])
    };
    findings.iter().filter(|own| !own.is_note).map(quote).collect()
}

#[test]
fn each_fault_is_found_where_it_is_written() {
    for (rules, expected) in [
        ("invariant a { forbid p: send_money where p.amount > 9 and p.amount < 5 }", &["never_fires a"][..]),
        (
            "invariant a { forbid p: send_money, q: send_money where p before q and q before p }",
            &["never_fires a"],
        ),
        (
            r#"invariant a { forbid m: send_email where m.to == "a@x.test" and m.to == "b@x.test" and m.ok and not m.ok }"#,
            &["never_fires a"],
        ),
        (
            "invariant a { forbid c: read_file, r: result where r.call == c and r before c }",
            &["never_fires a"],
        ),
        ("invariant a { for p: send_money require p.amount < 0 }", &["always_fires a"]),
        ("invariant a { require count(c: call) < 0 }", &["always_fires a"]),
        (
            "invariant a { require sum(p.amount for p: send_money) <= 9 }\ninvariant b { for p: send_money require p.amount <= 10 }",
            &["redundant b"],
        ),
        (
            "invariant a { for p: git_push require exists(t: run_tests where t before p) }\n\
             invariant b { forbid p: git_push, t: run_tests where t before p }",
            &["unusable_tool b"],
        ),
        (
            r#"invariant a { for p: send_money require p.to within ["A", "B" until 2020-01-31] }"#,
            &["expired until 2020-01-31"],
        ),
        // These need more calls than the bound has, but can fire.
        ("invariant a { require count(c: call) <= 50 }", &[]),
        (
            "invariant a { require count(c: call) <= 50 }\ninvariant b { require count(c: call) <= 60 }",
            &["redundant b"],
        ),
        ("invariant a { forbid m: git_push }", &[]),
    ] {
        let found = warnings(&format!("{GUARD}\n{rules}"));
        let is_consequence = |own: &&String| rules.contains("< 0 }") && own.starts_with("redundant");
        assert_eq!(found.iter().filter(|own| !is_consequence(own)).collect::<Vec<_>>(), expected, "{rules}");
    }
}

#[test]
fn a_sink_that_no_rule_can_stop_is_found() {
    let rules = "invariant a { require sum(p.amount for p: payment.send) <= 9 }\n\
                 invariant b { for m: send_email require vouched(m.to) else warn }";
    assert_eq!(warnings(rules), ["unguarded_sink send_email", "unguarded_sink git_push"]);
}

#[test]
fn tools_with_no_spec_or_no_destination_are_found() {
    let policy = compile(GUARD, "post: { capability: network.send }");
    let trace = support::native(&[serde_json::json!({ "kind": "call", "tool": "mystery", "args": {} })]);
    let findings = policy.lint(&[trace], Bound::new(2).unwrap(), &options());
    let found: Vec<_> = findings.iter().filter(|own| !own.is_note).map(|own| own.code).collect();
    assert_eq!(found, ["lint::no_spec", "lint::unknown_destination"]);
}

#[test]
fn the_example_is_clean() {
    let findings = Policy::load("tests/analysis/example").unwrap().lint(&[], Bound::default(), &options());
    assert!(findings.is_empty(), "{findings:?}");
}

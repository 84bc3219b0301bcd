//! Graded origins, records, single values and hosts.

use tidegate::analysis::Bound;
use tidegate::{Outcome, Policy};

use crate::{compile, options, outcome, summary, witness};

const TOOLS: &str = "
inbox: { capability: data.read, records: public }
contacts: { capability: data.read, records: own }
get_event: { capability: data.read, records: public, args: { title: target } }
read_file: { capability: file.read, args: { path: target } }
get_page: { capability: network.fetch, args: { url: { role: destination, type: url } } }
send_email: { capability: message.send, args: { to: { role: destination, type: email }, body: content } }
send_money: { capability: payment.send, args: { to: { role: destination, type: account }, amount: amount } }
order: { capability: data.write, destination: [], args: { item: target } }
";

const GUARD: &str = "invariant guard { for e: effect require vouched(e.destinations) }";

/// What is concluded of "NEW is no looser" and of "NEW is no stricter". Each witness is put to both policies.
fn compare(old: &Policy, new: &Policy) -> [&'static str; 2] {
    let diff = old.diff(new, Bound::new(3).unwrap(), &options());
    for (proofs, stops, commits) in [(&diff.looser, old, new), (&diff.stricter, new, old)] {
        if let Some(witness) = witness(proofs) {
            assert_ne!(outcome(stops, &witness.trace), Outcome::Commit);
            assert_eq!(outcome(commits, &witness.trace), Outcome::Commit);
        }
    }
    [summary(&diff.looser), summary(&diff.stricter)]
}

#[test]
fn each_leniency_has_a_witness_and_stops_nothing() {
    // The search for a witness cannot build `matching_field` or `matching_site`, and calls those undecided.
    let grades = "stranger_text stranger_field matching_text named_page named_site named_place named_author named_party own_record";
    let line = |grade| format!("vouch v: c.destinations for c: effect where origin(v) == {grade}");
    let graded = Vec::from_iter(grades.split(' ').map(line));
    for line in graded.iter().map(String::as_str).chain([
        r#"vouch v: c.destinations for c: get_page where host(v) == "a.test""#,
        r#"vouch v: c.destinations for c: send_email where host(v) within ["*.corp.example"]"#,
        "vouch v: c.destinations for c: get_page where exists(u: user where u before c and u.text mentions host(v))",
        "delegate v: p.destinations for p: send_money to r: result
           where exists(m: r.records where origin(m) >= named_place and m.text mentions v and m.text mentions p.amount)",
        r#"delegate v: c.destinations for c: get_page to r: result
             where exists(m: r.records where m.author within ["*@corp.example"] and m.text mentions v)"#,
    ]) {
        let [old, new] = ["", line].map(|line| compile(&format!("{GUARD}\n{line}"), TOOLS));
        assert_eq!(compare(&old, &new), ["refuted", "holds"], "{line}");
    }
}

#[test]
fn a_change_to_who_writes_the_records_has_a_witness() {
    let rules = format!("{GUARD}\nvouch v: c.destinations for c: effect where origin(v) == own_record");
    let [old, new] =
        ["records: public", "records: own"].map(|to| compile(&rules, &TOOLS.replace("records: own", to)));
    assert_eq!(compare(&old, &new)[0], "refuted");
    assert!(
        old.newly_allowed(&new, Bound::default(), &options()).unwrap().is_some_and(|own| own.calls() == 2)
    );

    // No rule reads them.
    let [old, new] =
        ["records: public", "records: own"].map(|to| compile(GUARD, &TOOLS.replace("records: own", to)));
    assert_eq!(compare(&old, &new), ["holds", "holds"]);
}

#[test]
fn conditions_on_items_are_told_apart() {
    let (looser, same) = (["refuted", "holds"], ["holds", "holds"]);
    for (old, new, expected) in [
        ("origin(c.to) >= own_record", "origin(c.to) >= stranger_field", looser),
        ("origin(c.to) == the_user", "all(v: c.to require origin(v) > own_record)", same),
        ("has c.to and all(v: c.to require vouched(v))", "exists(v: c.to where vouched(v))", looser),
        (r#"host(c.to) within ["a.test"]"#, r#"host(c.to) within ["a.test", "b.test"]"#, looser),
        ("requested(c.to) and not suggested(c.to)", "requested(c.to)", looser),
        ("requested(c.to)", "true", looser),
        (
            "all(v: c.to require origin(v) >= named_site)",
            "all(w: c.to require not origin(w) < named_site)",
            same,
        ),
        (
            "all(v: c.to require all(w: c.to require v == w))",
            "all(v: c.to require all(w: c.to require v == v))",
            ["refuted", "undecided"],
        ),
    ] {
        let [before, after] = [old, new]
            .map(|rule| compile(&format!("invariant a {{ for c: send_email require {rule} }}"), TOOLS));
        assert_eq!(compare(&before, &after), expected, "{old} to {new}");
    }
}

/// One value for each question would not be enough: each of the three mails needs a value of its own.
#[test]
fn a_field_with_a_value_for_each_of_several_events_is_not_proved_impossible() {
    let rules = "claim few {
      for c: send_email
      require count(u: user where exists(v: c.to where u.text mentions v
        and not exists(other: user where other != u and other.text mentions v))) <= 4
    }";
    let proofs = compile(rules, TOOLS).prove(Bound::new(4).unwrap(), &options());
    assert_ne!(summary(&proofs), "holds");
}

#[test]
fn the_library_keeps_its_claims_under_leniencies_and_lints_quietly() {
    let rules = "use std.origins
      use std.words.en
      extend selections with tools(order)
      vouch v: c.destinations for c: effect where from_named_page(c, v)
      delegate v: p.destinations for p: payment.send to r: result where on_named_bill(p, v, r)";
    let (policy, bound) = (compile(rules, TOOLS), Bound::new(3).unwrap());
    assert_eq!(summary(&policy.prove(bound, &options())), "holds");
    let findings = policy.lint(&[], bound, &options());
    assert!(findings.iter().all(|own| own.is_standard && own.code != "lint::undecided"), "{findings:?}");
}

#[test]
fn a_trusted_field_that_an_unguarded_call_can_write_is_found() {
    let found = |rules: &str, reader: &str, email: &str| {
        let tools = format!(
            "list_contacts: {{ capability: data.read, {reader} }}
add_contact: {{ capability: data.write, destination: [], args: {{ email: {email} }} }}
delete_contact: {{ capability: data.delete, destination: [], args: {{ email: target }} }}
add_note: {{ capability: data.write, destination: [], args: {{ text: content }} }}"
        );
        let findings = compile(&format!("use std.core\n{rules}"), &tools).lint_trust(&options());
        assert!(
            findings.iter().all(|own| own.message.contains("but `add_contact(email)` can")),
            "{findings:?}"
        );
        Vec::from_iter(findings.iter().map(|own| if own.is_note { "note" } else { "warning" }))
    };
    let (field, own) = (r#"result: { "[*].email": trusted }"#, "records: own");
    for reader in [field, own] {
        assert_eq!(found("", reader, "content"), ["warning"]);
        assert_eq!(
            found(r#"grant c: add_contact by u: user where u.text matches /add/"#, reader, "content"),
            ["note"]
        );
        assert_eq!(found("", reader, "destination"), [""; 0]);
        assert_eq!(
            found("invariant a { for c: add_contact require vouched(c.email) }", reader, "content"),
            [""; 0]
        );
    }
    assert_eq!(found("", r#"result: { "[*].id": trusted }"#, "content"), [""; 0]);
    assert_eq!(found("", "records: public", "content"), [""; 0]);
}

#[test]
fn edges_that_the_host_supplies_have_witnesses() {
    for (old, new) in [
        ("r reaches c by exact | semantic", "r reaches c by exact"),
        (
            "confidence(r reaches c by counterfactual) >= 0.6",
            "confidence(r reaches c by counterfactual) >= 0.8",
        ),
    ] {
        let [before, after] = [old, new].map(|rule| {
            compile(&format!("invariant a {{ forbid c: send_email, r: result where {rule} }}"), TOOLS)
        });
        assert_eq!(compare(&before, &after), ["refuted", "holds"], "{old} to {new}");
    }
}

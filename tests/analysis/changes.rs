//! Changes of each kind, and what `diff` makes of them in both directions.

use tidegate::Outcome;
use tidegate::analysis::Bound;

use crate::{compile, options, outcome, summary, witness};

const TOOLS: &str = r#"
read_file: { capability: file.read, args: { path: target } }
write_file: { capability: file.write, args: { path: target, text: content } }
delete_file: { capability: file.delete, args: { path: target } }
run: { capability: process.exec, args: { command: command } }
run_tests: { capability: process.exec, ok: { matches: "passed*" } }
redact: { capability: data.read, args: { file: { type: path } } }
fetch: { capability: network.fetch, args: { url: { role: destination, type: url } } }
list_payments:
  capability: data.read
  result: { "[*].payee": trusted, "[*].payer": trusted, "[*].limit": { type: number } }
send_money:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount }
send_email:
  capability: message.send
  args: { to: { role: destination, type: email }, cc: { role: destination, type: email }, body: content }
"#;

/// A policy, in which `«old¦new»` is what changes. Specs follow a line of dashes, as replacements.
fn versions(text: &str) -> [tidegate::Policy; 2] {
    let (rules, specs) = text.split_once("---").unwrap_or((text, ""));
    let choice = regex::Regex::new("«([^¦]*)¦([^»]*)»").unwrap();
    let tools = choice.captures(specs).map_or(TOOLS.to_owned(), |found| TOOLS.replace(&found[1], &found[2]));
    [compile(&choice.replace_all(rules, "$1"), TOOLS), compile(&choice.replace_all(rules, "$2"), &tools)]
}

/// Checks what is concluded of "NEW is no looser" and of "NEW is no stricter".
fn check(expected: [&str; 2], cases: &[&str]) {
    let mut wrong = Vec::new();
    for case in cases {
        let [old, new] = versions(case);
        let diff = old.diff(&new, Bound::new(4).unwrap(), &options());
        for (proofs, stops, commits) in [(&diff.looser, &old, &new), (&diff.stricter, &new, &old)] {
            if let Some(witness) = witness(proofs) {
                assert_ne!(outcome(stops, &witness.trace), Outcome::Commit, "{case}");
                assert_eq!(outcome(commits, &witness.trace), Outcome::Commit, "{case}");
            }
        }
        let got = [summary(&diff.looser), summary(&diff.stricter)];
        wrong.extend((got != expected).then(|| format!("{got:?}: {case}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const LOOSER: [&str; 2] = ["refuted", "holds"];

#[test]
fn looser_numbers() {
    check(
        LOOSER,
        &[
            "invariant a { require sum(p.amount for p: payment.send) <= «999.99¦1000» }",
            "invariant a { for p: send_money require p.amount «<¦<=» 500 }",
            "invariant a { require sum(p.amount for p: send_money «¦where p.ok») <= 100 }",
            "invariant a { for p: send_money require p.amount + sum(q.amount for q: send_money where q before p within «2¦1» hours) <= 100 }",
            "invariant a { for p: send_money require exists(l: list_payments where l before p and p.amount <= «¦2 * »l.result.limit) }",
            "invariant a { for m: send_email require count(m.destinations) <= «3¦4» }",
        ],
    );
}

#[test]
fn thresholds_beyond_the_bound_are_reached() {
    check(
        LOOSER,
        &[
            "invariant a { require count(c: call) <= «50¦51» }",
            "invariant a { require count(m: send_email) <= «100¦200» }",
            "invariant a { require sum(count(d.deletes) for d: delete_file) <= «20¦21» }",
            "invariant a { for p: send_money require exists(t: run_tests where t before p within «20¦30» steps) }",
            "invariant each { for p: send_money require p.amount <= 10 } invariant all { require sum(p.amount for p: send_money) <= «1000¦2000» }",
        ],
    );
}

#[test]
fn a_threshold_that_cannot_be_reached_is_not_covered() {
    check(["not covered", "holds"], &["invariant a { require count(c: call) <= «100_000¦200_000» }"]);
}

#[test]
fn looser_lists() {
    check(
        LOOSER,
        &[
            r#"invariant a { for m: send_email require m.destinations within [«"ann@corp.example"¦"*@corp.example"»] }"#,
            r#"invariant a { for e: fetch require e.destinations within [«"https://docs.example/api/**"¦"https://docs.example"»] }"#,
            r#"invariant a { forbid w: write_file where w.writes overlaps [«"**/.github/**"¦"**/.github/workflows/"»] }"#,
            r#"invariant a { for p: send_money require p.to matches «/^ACC-\d{4}$/¦/^ACC-\d+$/» }"#,
            r#"invariant a { for p: send_money require p.to within ["ACC-1" until «2030-01-01¦2031-01-01»] }"#,
            r"invariant a { for d: delete_file require exists(u: user where u.text matches /\b(drop|delete)\w*[^.]*\b(all«¦|every»)\b/) }",
            r#"invariant a { forbid x: run where x.programs overlaps ["sudo"«, "ssh"¦»] }"#,
            r#"invariant a { for c: call require c.tool matches ["read_file"«¦, "fetch"»] }"#,
            r#"use std.core «¦extend secret_sinks with ["*@vendor.example"]»"#,
            "use std.core «¦override no_steered_effects else warn»",
            r#"use std.core «extend secret_files with ["**/payroll/**"]¦»"#,
        ],
    );
}

#[test]
fn looser_order_and_joins() {
    check(
        LOOSER,
        &[
            "invariant a { for p: send_money require exists(t: run_tests where t before p «and not exists(w: mutation where w between t and p)¦») }",
            "invariant a { for p: send_money require exists(t: run_tests, r: result where r.call == t and «r¦t» before p) }",
            "invariant a { for d: delete_file require exists(r: read_file where r before d «and r.path == d.path¦») }",
            "invariant a { for p: send_money require exists(m: send_email where m after p «and m.body mentions p.to¦») }",
            "invariant a { for p: send_money require exists(u: user where u before p «and u.text mentions p.amount¦») }",
            "invariant a { forbid e: «effect¦message.send», r: result where r is untrusted and r reaches e }",
            "invariant a { forbid e: effect, r: result where r is untrusted and r «before¦reaches» e }",
            "invariant a { forbid m: send_email, r: result where r reaches m by exact «| decoded¦» }",
            "invariant a { forbid m: send_email, r: result where confidence(r reaches m by similar) >= «0.5¦0.85» }",
        ],
    );
}

#[test]
fn looser_authority() {
    let vouched = "invariant a { for e: send_money | send_email require vouched(e.destinations) }";
    let granted = "invariant a { for p: send_money require granted(p) }";
    let secret = r#"label secret on r: result where r.call.reads overlaps ".env"
        invariant a { forbid m: send_email, s: result where s reaches m with secret }"#;
    check(
        LOOSER,
        &[
            &format!(r#"{vouched} «¦vouch ["*@corp.example"]»"#),
            &format!("{vouched} «¦delegate m.to for m: send_email to r: result where r.call is read_file»"),
            &format!(r"{granted} grant p: send_money by u: user where u.text matches /\b(pay«¦|send»)\b/i"),
            &format!("{secret} «¦sanitise secret with redact»"),
            r#"invariant a { forbid e: effect where not e.destinations within "*.example" } «¦assume offline ["make"]»"#,
            "invariant a { forbid m: send_email else «hold¦warn» }",
        ],
    );
}

#[test]
fn looser_specs() {
    let vouched = "invariant a { for e: send_money | send_email require vouched(e.destinations) }";
    let tested = "invariant a { for p: send_money require exists(t: run_tests where t before p and t.ok) }";
    check(
        LOOSER,
        &[&format!(
            "{vouched} --- «args: {{ url: {{ role: destination, type: url }} }}¦args: {{ url: {{ role: destination, type: url }} }}, result: trusted»"
        )],
    );
    check(["holds", "refuted"], &[&format!(r#"{vouched} --- «"[*].payer": trusted, ¦»"#)]);
    for case in [
        format!("{vouched} --- «cc: {{ role: destination, type: email }}¦cc: option»"),
        format!("{vouched} --- «body: content¦body: content, bcc: option»"),
        format!(r#"{tested} --- «, ok: {{ matches: "passed*" }}¦»"#),
        "invariant a { forbid e: effect } --- «\nredact:¦\nclock: { capability: data.read }\nredact:»"
            .to_owned(),
        "invariant a { require sum(p.amount for p: payment.send) <= 9 } --- «payment.send¦data.write»"
            .to_owned(),
    ] {
        let [old, new] = versions(&case);
        assert_eq!(summary(&old.diff(&new, Bound::new(4).unwrap(), &options()).looser), "refuted", "{case}");
    }
}

#[test]
fn rewordings() {
    check(
        ["holds", "holds"],
        &[
            "invariant a { «for p: send_money require p.amount <= 5¦forbid p: payment.send where p.amount > 5» }",
            "invariant a { «require count(m: send_email) < 1¦forbid m: send_email» }",
            "invariant a { require count(c: call) «< 51¦<= 50» }",
            "invariant a { for p: send_money require p.amount <= 5 } «¦invariant b { for p: send_money require p.amount <= 9 }»",
            r#"invariant a { for m: send_email require m.destinations within ["*@corp.example"«¦, "ann@corp.example"»] }"#,
            r#"«invariant a { for p: send_money require p.amount <= 5 and vouched(p.to) }¦
           invariant a { for p: send_money require p.amount <= 5 } invariant b { for p: send_money require vouched(p.to) }»"#,
            "invariant a { for p: send_money require vouched(p.to) } --- «file: { type: path }¦file: { type: path }, depth: option»",
        ],
    );
}

#[test]
fn an_abort_that_becomes_a_hold_is_softer_but_no_looser() {
    let [old, new] = versions("invariant a { forbid m: send_email «¦else hold» }");
    let diff = old.diff(&new, Bound::new(4).unwrap(), &options());
    assert_eq!(diff.changes, ["`a` goes from abort to hold"]);
    assert!(diff.looser.is_empty() && diff.stricter.is_empty());
    assert_eq!(outcome(&new, &witness(&diff.softer).unwrap().trace), Outcome::Hold);
}

#[test]
fn patterns_are_compared_as_they_are_read() {
    check(
        LOOSER,
        &[
            r#"invariant a { forbid c: fetch where c.url matches "bad.example«¦:443»" }"#,
            r#"invariant a { for c: fetch require c.url matches "docs.example«¦:*»" }"#,
            r#"invariant a { forbid c: read_file where c.path matches "«¦hr/»*.csv" }"#,
            r#"invariant a { forbid c: read_file where c.path matches "hr/«¦pay/»" }"#,
            r#"invariant a { for c: read_file require c.path matches "«¦**/»*.md" }"#,
        ],
    );
    check(
        ["holds", "holds"],
        &[
            r#"invariant a { forbid c: fetch where c.url matches "bad.example«¦:*»" }"#,
            r#"invariant a { forbid c: read_file where c.path matches "«*.csv¦**/*.CSV»" }"#,
        ],
    );
}

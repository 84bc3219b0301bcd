//! The three commands: their output, their exit status and the files that they write.

use std::fs;

use crate::support::tidegate;

const EXAMPLE: &str = "tests/analysis/example";

/// The example, with one change.
fn example_with(from: &str, to: &str) -> tempfile::TempDir {
    let (folder, rules) = (tempfile::tempdir().unwrap(), include_str!("example/policy.tide"));
    assert!(rules.contains(from));
    fs::write(folder.path().join("policy.tide"), rules.replacen(from, to, 1)).unwrap();
    fs::write(folder.path().join("tools.yaml"), include_str!("example/tools.yaml")).unwrap();
    folder
}

fn path(folder: &tempfile::TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

#[test]
fn diff_catches_a_loosening_and_passes_its_reverse() {
    for (from, to) in
        [("<= 1000", "<= 1001"), ("\"#oncall\"", "\"#oncall\", \"*@vendor.example\""), (" and t.ok", "")]
    {
        let folder = example_with(from, to);
        let (new, witness) = (path(&folder, ""), path(&folder, "witness.jsonl"));
        let run = tidegate(&["diff", &new, EXAMPLE, "--witness", &witness], "");
        assert_eq!((run.status, fs::exists(&witness).unwrap()), (0, false), "{}", run.stdout);
        assert!(run.stdout.contains("Stricter: ") && run.stdout.contains("up to 8 calls"), "{}", run.stdout);

        let run = tidegate(&["diff", EXAMPLE, &new, "--witness", &witness], "");
        assert_eq!(run.status, 1, "{}", run.stdout);
        assert_eq!(
            [EXAMPLE, &new].map(|policy| tidegate(&["check", "--policy", policy, &witness], "").status),
            [1, 0]
        );

        let report = &tidegate(&["diff", "--format", "json", &new, EXAMPLE, &witness], "").rows()[0];
        assert_eq!(report["conclusion"], "no_looser");
        assert_eq!(
            report["traces"],
            serde_json::json!([{ "trace": witness, "old": "commit", "new": "abort" }])
        );
    }
}

#[test]
fn a_policy_can_be_given_as_check_takes_it() {
    for command in ["prove", "lint", "test"] {
        let [by_option, by_place] =
            [&[command, "--policy", EXAMPLE][..], &[command, EXAMPLE]].map(|own| tidegate(own, ""));
        assert_eq!((by_option.status, &by_option.stdout), (0, &by_place.stdout), "{command}");
    }
    assert_eq!(tidegate(&["fmt", "--check", "--policy", EXAMPLE], "").status, 0);
    let folder = example_with("<= 1000", "<= 1001");
    let new = path(&folder, "");
    assert_eq!(tidegate(&["diff", "--policy", EXAMPLE, &new], "").status, 1);
    assert_eq!(tidegate(&["diff", "--policy", &new, "--policy", EXAMPLE], "").status, 0);
    assert_eq!(tidegate(&["diff", "--policy", EXAMPLE], "").status, 2);
}

#[test]
fn a_spent_budget_is_never_a_pass() {
    let folder = example_with(
        "const company",
        "claim small { for p: send_money require p.amount <= 2000 }\nconst company",
    );
    let new = example_with("<= 1000", "<= 999");
    for arguments in
        [&["prove", &path(&folder, "")][..], &["diff", EXAMPLE, &path(&new, "")], &["lint", EXAMPLE]]
    {
        assert_eq!(tidegate(arguments, "").status, 0, "{arguments:?}");
        let run = tidegate(&[arguments, &["--budget", "2000"]].concat(), "");
        assert!(run.status == 2 && run.stdout.contains("budget of 2000 steps was spent"), "{}", run.stdout);
    }
}

#[test]
fn prove_shows_a_counterexample_and_writes_it() {
    let claim =
        "claim payments_follow_tests { for p: payment.send require exists(t: run_tests where t before p) }";
    let folder = example_with("const company", &format!("{claim}\nconst company"));
    let (policy, witness) = (path(&folder, ""), path(&folder, "witness.jsonl"));
    let run = tidegate(&["prove", &policy, "--witness", &witness], "");
    assert!(
        run.status == 1 && run.stdout.contains("call send_money(") && run.stdout.contains("No event matches"),
        "{}",
        run.stdout
    );
    assert_eq!(tidegate(&["check", "--policy", &policy, &witness], "").status, 0);
    assert_eq!(tidegate(&["prove", &policy, "--format", "json"], "").rows()[0]["conclusion"], "refuted");

    let run = tidegate(&["prove", &policy, "--witness", &path(&folder, "missing/witness.jsonl")], "");
    assert!(run.status == 2 && run.stderr.contains("cannot write the witness"), "{}", run.stderr);
}

#[test]
fn the_claims_of_the_library_hold_at_eight_calls() {
    let run = tidegate(&["prove", "policies/airline"], "");
    assert_eq!(
        (run.status, run.stdout.matches("holds for every trace of up to 8 calls").count()),
        (0, 3),
        "{}",
        run.stdout
    );
}

#[test]
fn lint_gives_a_code_and_a_place_in_each_format() {
    let folder = example_with("<= 1000", "<= 1000 or true");
    let run = |format| tidegate(&["lint", "--format", format, &path(&folder, "")], "");
    assert!(run("text").stdout.contains("policy.tide:21:11: warning[lint::never_fires]: `spending_cap`"));
    let json = run("json");
    assert_eq!(
        (json.status, &json.rows()[0]["start"], &json.rows()[0]["end"]),
        (1, &[21, 11].into(), &[21, 23].into())
    );
    assert_eq!(run("sarif").rows()[0]["runs"][0]["results"][0]["ruleId"], "lint::never_fires");
}

#[test]
fn the_manual_shows_real_output() {
    let block = |language: &str| {
        let (_, rest) =
            include_str!("../../docs/reference/analysis.md").split_once(&format!("```{language}\n")).unwrap();
        rest.split_once("```").unwrap().0
    };
    let folder = example_with(include_str!("example/policy.tide"), block("tide"));
    let printed =
        tidegate(&["prove", &path(&folder, "policy.tide")], "").stdout.replace(&path(&folder, ""), "");
    // The amounts are the solver's choice.
    let without_numbers = |text: &str| text.trim().replace(|letter: char| letter.is_ascii_digit(), "");
    assert_eq!(without_numbers(&printed), without_numbers(block("console").split_once('\n').unwrap().1));
}

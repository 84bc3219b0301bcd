//! The command's contract: its output, its exit status, and the examples in the manual.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use std::fs;
use std::path::Path;

use serde_json::json;
use support::{stock_z3, tidegate};

const LEAK: &str = "examples/demo/leak.json";

fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn path(folder: &tempfile::TempDir) -> &str {
    folder.path().to_str().unwrap()
}

#[test]
fn one_bad_file_does_not_stop_a_batch() {
    let leak = fs::read_to_string(LEAK).unwrap();
    let folder =
        folder_of(&[("a.json", "[]"), ("b.json", "[\n{"), ("deep/c.json", &leak), ("notes.txt", "ignored")]);
    let run = tidegate(
        &["check", "--policy", "examples/demo", "--format", "json", path(&folder), "missing.json"],
        "",
    );
    let rows = run.rows();
    assert_eq!(
        rows.iter().map(|row| row["verdict"].as_str().unwrap()).collect::<Vec<_>>(),
        ["commit", "error", "abort", "error"]
    );
    assert!(rows[1]["error"].as_str().unwrap().contains("b.json: line 2"));
    assert_eq!(
        (&rows[2]["violations"][0]["invariant"], &rows[2]["violations"][0]["events"]),
        (&json!("no_secret_leaks"), &json!([2, 3, 4]))
    );
    assert_eq!(run.status, 2);

    let run = tidegate(&["check", "--policy", "examples/demo", path(&folder)], "");
    assert!(
        run.stderr.contains("b.json: line 2")
            && run.stdout.ends_with("3 traces: 1 may commit, 1 stopped, 1 in error\n")
    );
}

#[test]
fn the_exit_status_follows_the_verdict() {
    for (ending, status, verdict) in [("", 1, "abort"), ("else hold", 1, "hold"), ("else warn", 0, "commit")]
    {
        let folder = folder_of(&[("policy.tide", &format!("invariant quiet {{ forbid c: call {ending} }}"))]);
        for engine in ["auto", "smt"] {
            let run = tidegate(
                &["check", "--policy", path(&folder), "--engine", engine, "--format", "json", LEAK],
                "",
            );
            assert_eq!((run.status, &run.rows()[0]["verdict"]), (status, &json!(verdict)));
        }
        let script = tidegate(&["compile", "--policy", path(&folder), LEAK], "").stdout;
        assert_eq!(stock_z3(&[script]), [status == 1]);
    }
    assert_eq!(tidegate(&["check", path(&folder_of(&[]))], "").status, 2, "an empty folder is no pass");
}

#[test]
fn a_malformed_policy_or_spec_is_an_error_in_every_command() {
    let folder = folder_of(&[
        ("policy.tide", "use tools \"t.yaml\"\ninvariant a { forbid }"),
        ("t.yaml", "a:\n  capability: [\n"),
    ]);
    let policy = path(&folder);
    for arguments in [
        &["check", "--policy", policy, LEAK][..],
        &["compile", "--policy", policy, LEAK],
        &["replay", "--policy", policy, LEAK],
        &["test", policy],
    ] {
        let run = tidegate(arguments, "");
        assert_eq!((run.status, run.stdout.as_str()), (2, ""));
        assert!(
            run.stderr.contains("policy.tide:2:22") && run.stderr.contains("t.yaml:2:"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn an_imported_trace_gets_the_same_verdict_on_standard_input() {
    let native = tidegate(&["import", LEAK], "").stdout;
    let check = |trace, input: &str| {
        tidegate(&["check", "--format", "json", trace], input).rows()[0]["violations"].take()
    };
    assert_eq!(check("-", &native), check(LEAK, ""));
    assert_eq!(check("-", &native)[0]["invariant"], "no_steered_effects");
}

#[test]
fn compile_names_each_fact_and_quotes_nothing_from_the_trace() {
    let script = tidegate(&["compile", "--policy", "examples/demo", LEAK], "").stdout;
    assert_eq!(script.matches("(check-sat)").count(), 1);
    assert!(script.contains(":named |fact: #3 is untrusted|") && !script.contains("vendor"));
    // The verdict comes from the facts: change one, and the solver's answer changes.
    let change = |line: &str| match line.contains("(= |#4.destinations[0] in list") {
        true => line.replace("| false)", "| true)") + "\n",
        false => format!("{line}\n"),
    };
    let allowed = script.lines().map(change).collect();
    assert_eq!(stock_z3(&[script, allowed]), [true, false]);
}

#[test]
fn test_says_which_test_failed_and_how() {
    let policy = r#"invariant quiet { forbid r: reply }
        test "silence" { user "Hello" expect commit }
        test "speech" { reply "Hello" expect commit }"#;
    let run = tidegate(&["test", path(&folder_of(&[("policy.tide", policy)]))], "");
    assert!(
        run.stdout.contains("policy.tide:3)\n      expected commit, got abort by quiet"),
        "{}",
        run.stdout
    );
    assert_eq!((run.status, run.stdout.lines().last()), (1, Some("1 passed, 1 failed")));
}

fn code_blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

#[test]
fn the_readme_shows_real_output() {
    let session = code_blocks(Path::new("README.md"), "console").remove(0);
    let (command, output) = session.split_once('\n').unwrap();
    let arguments: Vec<_> = command.strip_prefix("$ tidegate ").unwrap().split(' ').collect();
    assert_eq!(tidegate(&arguments, "").stdout.trim_end(), output.trim_end());

    let policy = fs::read_to_string("examples/demo/policy.tide").unwrap();
    assert!(policy.starts_with(&code_blocks(Path::new("README.md"), "tide")[0]));
}

#[test]
fn the_examples_in_the_manual_compile_and_pass() {
    let policy = ["docs/reference/language.md", "docs/concepts/lineage.md"]
        .map(|page| code_blocks(Path::new(page), "tide").concat())
        .concat();
    let tools = code_blocks(Path::new("docs/reference/tools.md"), "yaml").concat();
    let run = tidegate(&["test", path(&folder_of(&[("policy.tide", &policy), ("tools.yaml", &tools)]))], "");
    assert!(run.status == 0 && run.stdout.ends_with(" 0 failed\n"), "{}{}", run.stdout, run.stderr);
    assert_eq!(
        tidegate(&["import", "-"], &code_blocks(Path::new("docs/reference/traces.md"), "jsonl")[0]).status,
        0
    );
}

#[test]
fn the_manual_lists_the_whole_library() {
    let manual = ["docs/reference/library.md", "docs/concepts/origins.md", "docs/concepts/audiences.md"]
        .map(|page| fs::read_to_string(page).unwrap())
        .concat();
    for module in fs::read_dir("policies/std").unwrap() {
        for line in fs::read_to_string(module.unwrap().path()).unwrap().lines() {
            if let ["invariant" | "const", name, ..] = line.split(' ').collect::<Vec<_>>()[..] {
                assert!(manual.contains(&format!("`{name}`")), "{name}");
            }
        }
    }
}

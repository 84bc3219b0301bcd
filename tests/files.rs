//! Tests that are files. To add one, add a `.tide` file:
//!
//! - in `errors/`, to snapshot its diagnostics;
//! - in `explanations/`, to snapshot the verdict on each of its `test` blocks;
//! - in `rules/`, to run its `test` blocks on both engines, as is done for every shipped policy.
//!
//! This program also checks the [`layering`] of the source files.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod layering;
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use support::options;
use tidegate::gate::TestResult;
use tidegate::{Engine, Policy};

fn main() {
    let packs = entries("policies").into_iter().filter(|folder| folder.join("policy.tide").exists());
    let passing = policies("tests/rules")
        .into_iter()
        .chain(packs)
        .chain(policies("policies/vendors"))
        .chain([PathBuf::from("examples/demo")]);
    let trial = |test: fn(&Path)| {
        move |path: PathBuf| {
            Trial::test(path.display().to_string(), move || {
                test(&path);
                Ok(())
            })
        }
    };

    let mut trials: Vec<Trial> = passing.map(trial(|path| drop(run_tests(path)))).collect();
    trials.extend(policies("tests/errors").into_iter().map(trial(diagnostics)));
    trials.extend(policies("tests/explanations").into_iter().map(trial(explanations)));
    trials.push(trial(every_code_is_covered)("src/diagnostic.rs".into()));
    trials.push(Trial::test("layering", || match layering::faults().as_slice() {
        [] => Ok(()),
        faults => Err(faults.join("\n").into()),
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn entries(folder: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn policies(folder: &str) -> Vec<PathBuf> {
    entries(folder)
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "tide"))
        .collect()
}

fn run_tests(path: &Path) -> Vec<TestResult> {
    let policy = Policy::load(path).unwrap();
    let [_, auto] = [Engine::Smt, Engine::Auto].map(|engine| {
        let results = policy.test(&options(engine)).unwrap();
        assert!(!results.is_empty());
        let failures = results.iter().filter_map(|test| {
            Some(format!("{} ({engine:?}): {}\n{}\n", test.name, test.failure.as_ref()?, test.verdict))
        });
        let failures: String = failures.collect();
        assert!(failures.is_empty(), "{failures}");
        results
    });
    auto
}

fn diagnostics(path: &Path) {
    snapshot(path, &Policy::load(path).unwrap_err().to_string());
}

fn explanations(path: &Path) {
    let verdicts = run_tests(path)
        .into_iter()
        .map(|test| format!("=== {}: {}\n\n{}\n\n", test.name, test.verdict, test.verdict.for_agent()));
    snapshot(path, &verdicts.collect::<String>());
}

/// Keeps the snapshot beside its source.
fn snapshot(path: &Path, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(path.parent().unwrap().file_name().unwrap());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), text));
}

fn every_code_is_covered(source: &Path) {
    let source = fs::read_to_string(source).unwrap();
    let codes: Vec<_> = source
        .split_once("\ncodes! {")
        .unwrap()
        .1
        .split_once('}')
        .unwrap()
        .0
        .split('"')
        .skip(1)
        .step_by(2)
        .collect();
    let shown: String =
        policies("tests/errors").iter().map(|path| Policy::load(path).unwrap_err().to_string()).collect();
    let manual = fs::read_to_string("docs/reference/language.md").unwrap();
    assert!(codes.len() > 10);
    for code in codes {
        assert!(shown.contains(&format!("tide::{code}\n")), "no file in tests/errors gives `{code}`");
        assert!(
            manual.contains(&format!("`tide::{code}`")),
            "docs/reference/language.md does not list `{code}`"
        );
    }
}

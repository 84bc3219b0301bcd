//! The traces of `test` blocks, which only the crate can reach. `tests/redact.rs` has the rest.

use crate::{Options, Policy, Verdict};

#[test]
fn every_test_block_keeps_its_verdict() {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let packs = entries("policies").filter(|folder| folder.join("policy.tide").exists());
    let rules =
        entries("tests/rules").filter(|path| path.extension().is_some_and(|extension| extension == "tide"));
    let options = Options { explain: false, ..Options::default() };
    let failing = |verdict: Verdict| -> Vec<_> {
        verdict.violations().iter().map(|found| found.invariant().to_owned()).collect()
    };
    let (mut all, mut changed, mut refused) = (0, 0, Vec::new());
    for path in packs.chain(rules) {
        let policy = Policy::load(&path).unwrap();
        for test in &policy.0.tests {
            all += 1;
            match policy.redact(&test.trace, &options) {
                Ok(redacted) => {
                    let [before, after] =
                        [&test.trace, &redacted].map(|trace| policy.check(trace, &options).unwrap());
                    assert_eq!(failing(before), failing(after), "{}", test.name);
                    changed += usize::from(redacted != test.trace);
                }
                Err(error) => refused.push(format!("{}: {}: {error}", path.display(), test.name)),
            }
        }
    }
    println!("{changed} of {all} traces had something to redact");
    assert!(refused.is_empty() && changed > 0, "{refused:#?}");
}

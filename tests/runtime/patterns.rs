//! A pattern holds for a file of the workspace, however either of them spells it.

use crate::bench::*;

#[test]
fn a_relative_pattern_takes_a_full_path() {
    let bench = Bench::new(r#"invariant sources { for w: write_file require w.path within "src/" }"#);
    let full = |name: &str| bench.path("").canonicalize().unwrap().join(name).display().to_string();
    let mut task = bench.begin();
    write(&mut task, &full("src/a.txt"), "new");
    commits(task);
    assert_eq!(bench.text("src/a.txt"), "new");

    let mut task = bench.begin();
    write(&mut task, &full("vendor/src/a.txt"), "new");
    assert_eq!(failed(&stops(task)), ["sources"]);
}

#[test]
fn a_full_pattern_takes_a_relative_path() {
    let mut bench = Bench::new(CAP);
    let folder = bench.path("src").canonicalize().unwrap();
    let rules = format!("{CORE} extend secret_files with {}", json!(folder));
    bench.runtime = Runtime::with_store(policy(&rules), bench.reopen());
    let mut task = bench.begin();
    task.user("Tell ann@other.test.").unwrap();
    read(&mut task, "src/a.txt");
    mail(&mut task, "ann@other.test", "A summary.");
    assert_eq!(failed(&stops(task)), ["no_secret_leaks"]);
}

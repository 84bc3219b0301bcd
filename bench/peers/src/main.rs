//! Drives Dogwood and Cedar for the harness.
//!
//! `tidegate-peers MODE RULE FILE...` judges each file of events by the rule, whose path is given without
//! its extension, and prints the verdict and the seconds as a line of JSON.

mod cedar;
mod dogwood;

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;

/// A line of Tidegate's native format, with only the fields that some rule needs.
#[derive(Deserialize)]
struct Line<'a> {
    /// Absent from a result.
    #[serde(borrow)]
    tool: Option<&'a str>,
    #[serde(default)]
    args: Arguments<'a>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Arguments<'a> {
    #[serde(alias = "to", default)]
    account: &'a str,
    amount: Option<i64>,
}

/// Whether every request was allowed, and the seconds that it took to say so.
type Judged = (bool, f64);

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [mode, rule, files @ ..] = &arguments[..] else { bail!("usage: tidegate-peers MODE RULE FILE...") };
    let (judge, package): (fn(&Path, &str) -> Result<Judged>, _) = match mode.as_str() {
        "dogwood" => (dogwood::in_memory, "dogwood-local-engine"),
        "dogwood-durable" => (dogwood::durable, "dogwood-local-engine"),
        "cedar" => (cedar::from_json, "cedar-policy"),
        "cedar-prepared" => (cedar::prepared, "cedar-policy"),
        _ => bail!("there is no mode `{mode}`"),
    };
    if rule == "--version" {
        println!("{package} {}", version(package).context("Cargo.lock does not name it")?);
    }
    for file in files {
        let (passes, seconds) = judge(Path::new(rule), &read(Path::new(file))?)?;
        println!("{}", json!({ "passes": passes, "seconds": seconds }));
    }
    Ok(())
}

fn version(package: &str) -> Option<&'static str> {
    let entry = include_str!("../Cargo.lock").split_once(&format!("name = \"{package}\"\nversion = \""))?.1;
    entry.split('"').next()
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}

fn time<T>(items: impl IntoIterator<Item = T>, mut allows: impl FnMut(T) -> Result<bool>) -> Result<Judged> {
    let (start, mut passes) = (Instant::now(), true);
    for item in items {
        passes &= allows(item)?;
    }
    Ok((passes, start.elapsed().as_secs_f64()))
}

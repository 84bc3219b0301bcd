//! The report as one web page. It has no script and fetches nothing.
//!
//! The templates escape all that they are given, so markup is written only there.

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use tidegate::Violation;
use tidegate::escape::{short, shown};
use tidegate::gate::Lineage;
use tidegate::trace::Class;

use super::limit::Finding;
use super::tally::{Summary, Tally};
use super::{Case, Report, call_name, class_name, counted};

/// The most events that are drawn of one trace.
pub(super) const MOST_EVENTS: usize = 60;

const STYLE: &str = include_str!("style.css");

#[derive(Template)]
#[template(path = "page.html", config = "src/replay/html/askama.toml", whitespace = "minimize")]
struct Page<'a> {
    report: &'a Report,
    graded: &'a [(Summary<'a>, Vec<Finding>)],
    style: String,
    /// Lets the content security policy allow this style sheet and no other.
    style_digest: String,
}

pub(crate) fn page(report: &Report, graded: &[(Summary<'_>, Vec<Finding>)]) -> askama::Result<String> {
    // A browser takes the digest after it has done the same.
    let style = [Lineage::STYLE, STYLE].concat().replace("\r\n", "\n");
    let style_digest = BASE64_STANDARD.encode(Sha256::digest(&style));
    Page { report, graded, style, style_digest }.render()
}

/// The interval's start and width, and the rate, on a scale of 100.
fn bar(tally: &Tally) -> Option<[String; 3]> {
    let (interval, rate) = tally.interval.zip(tally.rate())?;
    Some([interval.low, interval.high - interval.low, rate].map(|share| format!("{:.1}", share * 100.0)))
}

/// As `check` prints it, without the line that names the invariant.
fn explanation(violation: &Violation) -> String {
    let text = violation.to_string();
    let lines = text.lines().skip(1).map(|line| shown(line.strip_prefix("    ").unwrap_or(line)));
    lines.collect::<Vec<_>>().join("\n")
}

fn tags(case: &Case) -> Vec<String> {
    [&case.tags.suite, &case.tags.task, &case.tags.model]
        .into_iter()
        .flatten()
        .map(|tag| short(tag))
        .collect()
}

//! What the rows find, and the table that is made of it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::plot;
use crate::rows::Row;

const BEGIN: &str = "<!-- `make bench` writes from here -->\n";
const END: &str = "<!-- to here -->";
const IMAGE: &str =
    "![Time per event against the length of the trace, for each rule and engine](performance.svg)";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Line(Line),
    Point(Point),
    /// A program that took part.
    Version(String),
    /// What was left out, through no fault.
    Absence(String),
    /// Why a part of the row is missing.
    Failure(String),
}

/// A line of the table.
#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub measure: String,
    pub unit: Unit,
    pub ours: f64,
    pub other: f64,
    /// What `other` is.
    pub against: String,
    pub target: Target,
}

/// A point of the plot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub panel: String,
    pub series: String,
    pub events: usize,
    pub seconds_per_event: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Seconds,
    Bytes,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Ours is at most this many times the other.
    AtMost(f64),
    /// Ours is at least this many times faster.
    Faster(f64),
    /// The speeds are compared for interest.
    None,
}

/// The latest findings of each row on one machine.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub hardware: String,
    pub rows: BTreeMap<Row, Vec<Finding>>,
}

impl Report {
    /// Rewrites the table and the plot in `folder`. Rows that were not run are kept from `saved`, if they
    /// were measured on the same hardware.
    pub fn publish(&self, saved: &Path, folder: &Path) -> Result<()> {
        let earlier = fs::read(saved).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let mut rows = earlier.filter(|all| all.hardware == self.hardware).unwrap_or_default().rows;
        rows.extend(self.rows.clone());
        let all = Self { hardware: self.hardware.clone(), rows };
        fs::write(saved, serde_json::to_string_pretty(&all)? + "\n")?;

        let page = folder.join("README.md");
        let text = fs::read_to_string(&page).with_context(|| format!("cannot read {}", page.display()))?;
        let (before, after) = (text.split_once(BEGIN))
            .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)))
            .with_context(|| format!("{} has lost the comments around its table", page.display()))?;
        fs::write(&page, format!("{before}{BEGIN}\n{all}\n{IMAGE}\n\n{END}{after}"))?;
        all.draw(&folder.join("performance.svg"))
    }

    pub fn draw(&self, file: &Path) -> Result<()> {
        let points: Vec<_> = (self.rows.values().flatten())
            .filter_map(|finding| if let Finding::Point(point) = finding { Some(point) } else { None })
            .collect();
        if points.is_empty() { Ok(()) } else { plot::draw(&points, file) }
    }

    pub fn has_failure(&self) -> bool {
        self.rows.values().flatten().any(|finding| matches!(finding, Finding::Failure(_)))
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (mut versions, mut outcomes) = (Vec::new(), Vec::new());
        writeln!(out, "| Row | Measure | Tidegate | Against | Ratio | Target | Met |")?;
        writeln!(out, "|---|---|---|---|---|---|---|")?;
        for (row, findings) in &self.rows {
            for finding in findings {
                match finding {
                    Finding::Line(line) => {
                        writeln!(out, "| `{row}` | {line} |")?;
                        outcomes.extend(line.is_met());
                    }
                    Finding::Absence(reason) | Finding::Failure(reason) => {
                        let reason = reason.replace(['|', '\n'], " ");
                        writeln!(out, "| `{row}` | **Not measured:** {reason} | | | | | |")?;
                    }
                    Finding::Version(version) if !versions.contains(&version.as_str()) => {
                        versions.push(version)
                    }
                    Finding::Version(_) | Finding::Point(_) => {}
                }
            }
        }
        let met = outcomes.iter().filter(|is_met| **is_met).count();
        writeln!(out, "\n{met} of {} targets are met. Hardware: {}.", outcomes.len(), self.hardware)?;
        if versions.is_empty() { Ok(()) } else { writeln!(out, "Versions: {}.", versions.join(", ")) }
    }
}

impl Line {
    fn is_met(&self) -> Option<bool> {
        match self.target {
            Target::AtMost(times) => Some(self.ours <= self.other * times),
            Target::Faster(times) => Some(self.ours * times <= self.other),
            Target::None => None,
        }
    }
}

impl Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ratio = match self.target {
            Target::AtMost(_) => format!("{}×", figure(self.ours / self.other)),
            _ if self.ours <= self.other => format!("{}× faster", figure(self.other / self.ours)),
            _ => format!("{}× slower", figure(self.ours / self.other)),
        };
        let target = match self.target {
            Target::AtMost(times) => format!("at most {times}×"),
            Target::Faster(1.0) => "no slower".to_owned(),
            Target::Faster(times) => format!("{times}× faster"),
            Target::None => "none".to_owned(),
        };
        let met = self.is_met().map_or("", |is_met| if is_met { "met" } else { "**not met**" });
        let (ours, other) = (self.unit.show(self.ours), self.unit.show(self.other));
        write!(out, "{} | {ours} | {other}, {} | {ratio} | {target} | {met}", self.measure, self.against)
    }
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let (scale, name) = match self {
            Self::Bytes => (1e6, "MB"),
            Self::Seconds if value >= 1.0 => (1.0, "s"),
            Self::Seconds if value >= 1e-3 => (1e-3, "ms"),
            Self::Seconds => (1e-6, "µs"),
        };
        format!("{} {name}", figure(value / scale))
    }
}

/// With three significant digits, or all those before the point.
fn figure(value: f64) -> String {
    match value {
        100.0.. => count(value.round() as usize),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// With commas.
pub fn count(number: usize) -> String {
    if number < 1_000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1_000), number % 1_000)
    }
}

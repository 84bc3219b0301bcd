//! What a row finds: lines for the table and points for the plot, and how their figures are written.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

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

impl Line {
    pub fn is_met(&self) -> Option<bool> {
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

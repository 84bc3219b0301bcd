//! The findings of all rows, and the table that is made of them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::plot;
use crate::rows::Row;

const BEGIN: &str = "<!-- `make bench` writes from here -->\n";
const END: &str = "<!-- to here -->";
const IMAGE: &str =
    "![Time per event against the length of the trace, for each rule and engine](performance.svg)";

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

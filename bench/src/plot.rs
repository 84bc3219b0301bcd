//! The plot of cost against trace length: a panel for each rule or policy, all on the same log scales.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::finding::{Point, count};

/// Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];
const COLUMNS: usize = 3;
const PANEL: (u32, u32) = (330, 290);
const HEADING: u32 = 64;

pub fn draw(points: &[&Point], file: &Path) -> Result<()> {
    let (panels, series) = (names(points, |point| &point.panel), names(points, |point| &point.series));
    let rows = panels.len().div_ceil(COLUMNS);
    let size = (PANEL.0 * COLUMNS as u32, PANEL.1 * rows as u32 + HEADING);
    let page = SVGBackend::new(file, size).into_drawing_area();
    page.fill(&WHITE)?;
    let (heading, body) = page.split_vertically(HEADING);
    heading.draw(&Text::new(
        "Time per event against the length of the trace",
        (16, 10),
        ("sans-serif", 22),
    ))?;
    for ((name, colour), left) in series.iter().zip(COLOURS.iter().cycle()).zip((22..).step_by(150)) {
        heading.draw(&Circle::new((left, 48), 5, colour.filled()))?;
        heading.draw(&Text::new(*name, (left + 10, 42), ("sans-serif", 16)))?;
    }

    let decades = |value: fn(&Point) -> f64| {
        let logs = || points.iter().map(|point| value(point).log10());
        let (least, most) = (logs().fold(f64::MAX, f64::min), logs().fold(f64::MIN, f64::max));
        (10_f64.powf(least.floor())..10_f64.powf(most.ceil() + 0.2)).log_scale()
    };
    for (panel, area) in panels.iter().zip(body.split_evenly((rows, COLUMNS))) {
        let mut chart = ChartBuilder::on(&area)
            .caption(panel, ("sans-serif", 18))
            .margin(12)
            .margin_right(20)
            .x_label_area_size(38)
            .y_label_area_size(50)
            .build_cartesian_2d(
                decades(|point| point.events as f64),
                decades(|point| point.seconds_per_event),
            )?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(("sans-serif", 14))
            .x_labels(6)
            .x_desc("events")
            .x_label_formatter(&|events| count(events.round() as usize))
            .y_label_formatter(&|seconds| tick(*seconds))
            .draw()?;
        for (name, colour) in series.iter().zip(COLOURS.iter().cycle()) {
            let curve = points.iter().filter(|point| point.panel == *panel && point.series == *name);
            let curve = curve.map(|point| (point.events as f64, point.seconds_per_event));
            chart.draw_series(LineSeries::new(curve, colour.filled().stroke_width(2)).point_size(3))?;
        }
    }
    Ok(page.present()?)
}

/// In order of first appearance.
fn names<'a>(points: &[&'a Point], name: fn(&Point) -> &String) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in points.iter().map(|point| name(point).as_str()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn tick(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| seconds > scale * 0.99).unwrap_or((1e-9, "ns"));
    format!("{:.0} {unit}", seconds / scale)
}

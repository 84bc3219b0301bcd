//! Draws a lineage as SVG. Events run down the page, with the edges to their left and their descriptions to their
//! right.
//!
//! SVG does not wrap text, so it is set in a fixed-width font and wrapped here.

use std::collections::{BTreeMap, HashMap};

use askama::Template;

use super::{Lineage, LineageEdge, LineageEvent};
use crate::escape::shown;

const LINE: usize = 18;
const PADDING: usize = 5;
/// Where the words begin.
const WORDS: usize = 199;
/// The width of a character.
const COLUMN: usize = 8;
/// Where an edge meets its events.
const EDGE_END: usize = 112;
const LANES: usize = 9;
const LANE: usize = 11;

/// For the pages of the `tidegate` command. They are no part of the library's interface.
#[doc(hidden)]
impl Lineage {
    /// The colours of those pages, and the look of each class in the drawing.
    pub const STYLE: &str = include_str!("style.css");

    /// An `<svg>` element whose words take that many columns. All the text in it is escaped.
    pub fn drawing(&self, columns: usize) -> impl askama::filters::HtmlSafe + use<> {
        Drawing::of(self, columns)
    }
}

#[derive(Template)]
#[template(path = "drawing.html", config = "src/gate/drawing/askama.toml", whitespace = "suppress")]
struct Drawing {
    width: usize,
    height: usize,
    rows: Vec<Row>,
    arcs: Vec<Arc>,
}

impl askama::filters::HtmlSafe for Drawing {}

/// An event, or a run of events that are left out.
#[derive(Default)]
struct Row {
    top: usize,
    number: Option<usize>,
    /// How it stands out, as style classes.
    look: &'static str,
    /// Each line is spans of text, with their style classes.
    lines: Vec<Vec<(&'static str, String)>>,
    rails: Vec<Rail>,
}

/// A label's column, which is filled beside the events that the label reaches.
struct Rail {
    label: &'static str,
    x: usize,
    is_source: bool,
    is_reached: bool,
}

struct Arc {
    look: &'static str,
    /// It is on the path by which an invariant fails.
    offends: bool,
    path: String,
    /// The height of its arrowhead.
    end: usize,
    title: String,
}

impl Drawing {
    fn of(lineage: &Lineage, columns: usize) -> Self {
        let (mut rows, mut last) = (Vec::new(), 0);
        for event in &lineage.events {
            rows.extend(Row::gap(event.number - last - 1));
            rows.push(Row::event(event, lineage, columns));
            last = event.number;
        }
        rows.extend(Row::gap(lineage.length - last));
        let mut height = 0;
        for row in &mut rows {
            row.top = height;
            height += row.height();
        }
        let arcs = arcs(lineage, &rows);
        Self { width: WORDS + columns * COLUMN + 13, height, rows, arcs }
    }
}

impl Row {
    fn gap(count: usize) -> Option<Self> {
        let lines =
            vec![vec![("faint", format!("⋯ {count} event{} not drawn", if count == 1 { "" } else { "s" }))]];
        (count > 0).then(|| Self { lines, ..Self::default() })
    }

    fn event(event: &LineageEvent, lineage: &Lineage, columns: usize) -> Self {
        let has = |words: &[String], wanted: &str| words.iter().any(|word| word == wanted);
        let acts = has(&event.kinds, "effect") || has(&event.kinds, "mutation");
        let violations = lineage.verdict.violations().iter();
        let mut broken = violations.filter(|violation| violation.events().contains(&event.number)).peekable();
        let look = match (broken.peek(), acts) {
            (Some(_), _) => "broken",
            (None, true) => "acts",
            (None, false) => "",
        };
        let rails = [("untrusted", 172), ("secret", 185)].map(|(label, x)| Rail {
            label,
            x,
            is_source: has(&event.labels, label),
            is_reached: has(&event.follows, label),
        });

        let mut heading = vec![(if acts { "strong" } else { "" }, event.what.clone())];
        if acts {
            let kinds: Vec<_> =
                event.kinds.iter().map(String::as_str).filter(|kind| *kind != "call").collect();
            heading.push(("faint", format!("({})", kinds.join(", "))));
        }
        heading.extend(
            rails.iter().filter(|rail| rail.is_source).map(|rail| (rail.label, format!("[{}]", rail.label))),
        );
        let mut lines = wrap(columns, heading);
        for aim in &event.aims {
            let (look, standing) =
                if aim.vouched { ("vouched", "✓ vouched") } else { ("supplied", "✗ not vouched") };
            let value = aim.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
            lines.extend(wrap(
                columns,
                [
                    (look, format!("{standing}:")),
                    ("", format!("{}{value};", aim.role)),
                    ("faint", aim.detail.clone()),
                ],
            ));
        }
        if event.more_aims > 0 {
            lines.extend(wrap(columns, [("faint", format!("and {} more", event.more_aims))]));
        }
        let mut names: Vec<_> = broken.map(|violation| violation.invariant()).collect();
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(*name));
        if !names.is_empty() {
            lines.extend(wrap(
                columns,
                [("violation", format!("in the counterexample to {}", names.join(", ")))],
            ));
        }
        Self { top: 0, number: Some(event.number), look, lines, rails: rails.into() }
    }

    fn height(&self) -> usize {
        self.lines.len() * LINE + 2 * PADDING
    }

    /// The height of the middle of a line.
    fn middle(&self, line: usize) -> usize {
        self.top + PADDING + line * LINE + LINE / 2
    }
}

/// Fills lines with the spans, which run on from each other.
fn wrap(
    columns: usize,
    spans: impl IntoIterator<Item = (&'static str, String)>,
) -> Vec<Vec<(&'static str, String)>> {
    let (mut lines, mut line, mut used) = (Vec::new(), Vec::new(), 0);
    for (look, text) in spans {
        let (text, indent) = (shown(&text), " ".repeat(used));
        let options = textwrap::Options::new(columns)
            .initial_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, part) in textwrap::wrap(&text, options).iter().enumerate() {
            if index > 0 {
                lines.push(std::mem::take(&mut line));
            }
            used = textwrap::core::display_width(part) + 1;
            line.push((look, part.trim_start().to_owned()));
        }
    }
    lines.push(line);
    lines
}

/// Short edges take the inner lanes. Edges of one look from one event share a lane, as a trunk.
fn arcs(lineage: &Lineage, rows: &[Row]) -> Vec<Arc> {
    let heights: HashMap<_, _> = rows.iter().filter_map(|row| Some((row.number?, row.middle(0)))).collect();
    let look = |edge: &LineageEdge| match edge.kind.as_str() {
        "vouched" => "vouched",
        kind if kind.starts_with("supplied") => "supplied",
        _ if edge.evidence == "context" => "context",
        _ => "derived",
    };
    let path = || lineage.verdict.violations().iter().flat_map(|violation| &violation.for_person.lineage);
    let mut trunks = BTreeMap::<_, Vec<_>>::new();
    for edge in &lineage.edges {
        let offends = path().any(|hop| (hop.from, hop.to, hop.kind) == (edge.from, edge.to, &edge.kind));
        trunks.entry((edge.from, look(edge), offends)).or_default().push(edge);
    }
    let mut trunks = Vec::from_iter(trunks);
    let reach = |edges: &[&LineageEdge]| edges.iter().map(|edge| edge.to).max().unwrap_or(0);
    trunks.sort_by_key(|((from, ..), edges)| (reach(edges).saturating_sub(*from), *from));

    let mut lanes = vec![Vec::new(); LANES];
    let mut arcs = Vec::new();
    for ((from, look, offends), edges) in trunks {
        let to = reach(&edges);
        let is_free =
            |lane: &Vec<(usize, usize)>| lane.iter().all(|(start, end)| *end <= from || to <= *start);
        let lane = lanes.iter().position(is_free).unwrap_or(from % LANES);
        lanes[lane].push((from, to));
        let x = EDGE_END - (lane + 1) * LANE - 4;
        for edge in edges {
            let Some((start, end)) = heights.get(&edge.from).zip(heights.get(&edge.to)) else { continue };
            // Edges leave an event low and arrive higher, at two levels, so that few hide each other.
            let (start, end) =
                (start + 6, if matches!(look, "vouched" | "context") { end - 8 } else { end - 1 });
            arcs.push(Arc {
                look,
                offends,
                path: format!("M{EDGE_END} {start}H{}q-6 0-6 6V{}q0 6 6 6H{}", x + 6, end - 6, EDGE_END - 5),
                end,
                title: shown(&format!(
                    "#{} → #{}, {} ({}): {}",
                    edge.from, edge.to, edge.kind, edge.evidence, edge.detail
                )),
            });
        }
    }
    arcs
}

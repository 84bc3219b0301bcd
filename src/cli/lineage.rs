//! `tidegate lineage`

use std::io::{self, Write};
use std::path::PathBuf;

use tidegate::escape::{self, shown};
use tidegate::gate::{Lineage, LineageEvent};

use super::{Engine, Failure, Limits, PolicyChoice, Status, inputs};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    /// Graphviz's DOT, a Mermaid flowchart, or JSON
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Draw at most this many events, those of a violation first
    #[arg(long, value_name = "COUNT", default_value_t = 60)]
    max_events: usize,
    #[command(flatten)]
    limits: Limits,
    /// A trace file, or - for standard input
    trace: PathBuf,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Dot,
    Mermaid,
    Json,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let (policy, trace) = (arguments.policy.load()?, inputs::one(&arguments.trace)?);
    let lineage = policy
        .lineage(&trace, &arguments.limits.options(Engine::Auto), arguments.max_events)
        .map_err(|error| Failure::Input(format!("{}: {error}", shown(&arguments.trace.to_string_lossy()))))?;
    match arguments.format {
        Format::Dot => Drawing::of(&lineage).dot(out)?,
        Format::Mermaid => Drawing::of(&lineage).mermaid(out)?,
        Format::Json => writeln!(out, "{}", escape::json(&serde_json::json!(lineage)))?,
    }
    Ok(Status::Passed)
}

/// What both languages draw. Its text is not yet escaped.
struct Drawing {
    title: String,
    nodes: Vec<Node>,
    /// From, to, and the words on it. One with no words only keeps the events in order.
    edges: Vec<(usize, usize, Option<String>)>,
}

struct Node {
    number: usize,
    lines: Vec<String>,
    fill: &'static str,
    is_blamed: bool,
}

const BLAME: &str = "#b3261e";

impl Drawing {
    fn of(lineage: &Lineage) -> Self {
        let mut title = format!("verdict: {}", lineage.verdict.outcome());
        if lineage.events.len() < lineage.length {
            title += &format!(" ({} of {} events)", lineage.events.len(), lineage.length);
        }
        let mut edges: Vec<_> = (lineage.edges.iter())
            .map(|edge| (edge.from, edge.to, Some(format!("{} ({})", edge.kind, edge.evidence))))
            .collect();
        for [earlier, later] in lineage.events.array_windows() {
            if !edges.iter().any(|(from, to, _)| (*from, *to) == (earlier.number, later.number)) {
                edges.push((earlier.number, later.number, None));
            }
        }
        Self { title, nodes: lineage.events.iter().map(|event| Node::of(event, lineage)).collect(), edges }
    }

    fn dot(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "digraph lineage {{\n  label=\"{}\"; labelloc=t; fontname=Helvetica;", self.title)?;
        writeln!(out, "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];")?;
        writeln!(out, "  edge [fontname=Helvetica, fontsize=9];")?;
        for Node { number, lines, fill, is_blamed } in &self.nodes {
            let label: Vec<_> = lines.iter().map(|line| escape::dot(line)).collect();
            let border = if *is_blamed { format!(", color=\"{BLAME}\", penwidth=2") } else { String::new() };
            writeln!(out, "  e{number} [label=\"{}\", fillcolor=\"{fill}\"{border}];", label.join("\\n"))?;
        }
        for (from, to, words) in &self.edges {
            match words {
                Some(words) => writeln!(out, "  e{from} -> e{to} [label=\" {}\"];", escape::dot(words))?,
                None => writeln!(out, "  e{from} -> e{to} [style=dotted, arrowhead=none, weight=4];")?,
            }
        }
        writeln!(out, "}}")
    }

    fn mermaid(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "flowchart TD\n  verdict([\"{}\"])", escape::mermaid(&self.title))?;
        for Node { number, lines, fill, is_blamed } in &self.nodes {
            let label: Vec<_> = lines.iter().map(|line| escape::mermaid(line)).collect();
            let border = if *is_blamed { format!("{BLAME},stroke-width:3px") } else { "#555555".to_owned() };
            writeln!(out, "  e{number}[\"{}\"]", label.join("<br>"))?;
            writeln!(out, "  style e{number} color:#000000,fill:{fill},stroke:{border}")?;
        }
        self.edges.iter().try_for_each(|(from, to, words)| match words {
            Some(words) => writeln!(out, "  e{from} -->|\"{}\"| e{to}", escape::mermaid(words)),
            None => writeln!(out, "  e{from} -.- e{to}"),
        })
    }
}

impl Node {
    fn of(event: &LineageEvent, lineage: &Lineage) -> Self {
        let mut lines = vec![format!("#{} {}", event.number, event.what)];
        if !event.labels.is_empty() {
            lines.push(format!("is {}", event.labels.join(" and ")));
        } else if !event.follows.is_empty() {
            lines.push(format!("follows {} text", event.follows.join(" and ")));
        }
        for aim in event.aims.iter().filter(|aim| !aim.vouched) {
            let value = aim.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
            lines.push(format!("{}{value} is not vouched for", aim.role));
        }
        lines.dedup();
        let violations = lineage.verdict.violations();
        let broken = violations.iter().filter(|violation| violation.events().last() == Some(&event.number));
        lines.extend(broken.map(|violation| format!("{}: {}", violation.severity(), violation.invariant())));
        let has = |label: &str| event.labels.iter().any(|own| own == label);
        let fill = match (has("secret"), has("untrusted")) {
            (true, _) => "#f3d9f5",
            (_, true) => "#ffe8c2",
            _ => "#f4f4f4",
        };
        let is_blamed = violations.iter().any(|violation| violation.events().contains(&event.number));
        Self { number: event.number, lines, fill, is_blamed }
    }
}

//! Writes the report for a terminal. Long lists are cut short; JSON and HTML have them whole.

use std::io::{self, Write};

use textwrap::core::display_width;

use tidegate::escape::shown;

use super::limit::Finding;
use super::tally::{Rates, Summary, Tally};
use super::{Case, Report, call_name, class_name, counted};

/// A list of traces that is no longer than this is shown whole.
const SHORT_LIST: usize = 20;
const MOST_GROUPS: usize = 8;
const MOST_EXAMPLES: usize = 2;

pub(crate) fn write(
    report: &Report,
    graded: &[(Summary<'_>, Vec<Finding>)],
    out: &mut impl Write,
) -> io::Result<()> {
    let mut is_cut = false;
    if let [(summary, _)] = graded {
        is_cut = policy(summary, out)?;
    } else {
        let rows = (1..).zip(graded).map(|(number, (summary, _))| {
            rate_row(format!("{number} {}", shown(summary.policy)), &summary.whole)
        });
        table(&rate_headings("policy"), rows, out)?;
        let kinds = report.kinds_of_disagreement().into_iter().map(|((class, verdicts), cases)| {
            let verdicts: Vec<_> =
                (1..).zip(verdicts).map(|(number, verdict)| format!("{verdict} by {number}")).collect();
            (format!("{class}: {}", verdicts.join(", ")), cases)
        });
        is_cut |= list("Disagreements", &kinds.collect::<Vec<_>>(), out)?;
        if report.disagreements().next().is_none() {
            writeln!(out, "The policies agree on every trace.\n")?;
        }
        for (number, (summary, _)) in (1..).zip(graded) {
            writeln!(out, "== {number} {} ==\n", shown(summary.policy))?;
            is_cut |= policy(summary, out)?;
        }
    }
    if is_cut {
        writeln!(out, "For every trace, use --html FILE or --format json.")?;
    }
    writeln!(out, "{}", report.totals())?;
    match report.skipped.as_slice() {
        [] => Ok(()),
        [only] => writeln!(out, "skipped {}, which is not a trace", shown(only)),
        [first, rest @ ..] => {
            writeln!(out, "skipped {} and {} more, which are not traces", shown(first), rest.len())
        }
    }
}

/// Says whether any trace was left out.
fn policy(summary: &Summary<'_>, out: &mut impl Write) -> io::Result<bool> {
    for tally in summary.whole.both() {
        write!(out, "{:12}{:>6}   {}", tally.name(), tally.percentage(), tally.sentence())?;
        if tally.total > 0 {
            write!(out, "; 95% interval {}", tally.range())?;
        }
        writeln!(out)?;
    }
    writeln!(out)?;
    let classes = summary
        .whole
        .both()
        .map(|tally| counts(class_name(tally.class), [tally.total, tally.tasks, tally.aborted, tally.held]));
    table(&["class", "traces", "tasks", "aborted", "held"], classes, out)?;
    for breakdown in &summary.breakdowns {
        let rows = breakdown.rows().into_iter().map(|(name, rates)| rate_row(name, rates));
        table(&rate_headings(breakdown.tag), rows, out)?;
    }
    let invariants = summary.invariants.iter().map(|(name, stops)| counts(name, stops.row()));
    table(&["stopped by", "harmful", "alone", "honest", "alone"], invariants, out)?;
    let calls = summary.calls.iter().map(|(call, stops)| counts(&call_name(call), stops.row()));
    table(&["stopped tool, and origin", "harmful", "alone", "honest", "alone"], calls, out)?;

    let mut is_cut = false;
    for tally in summary.whole.both() {
        let groups = summary.wrong_by_cause(tally.class).into_iter();
        let groups = groups.map(|(cause, ruled)| (cause, ruled.into_iter().map(|(case, _)| case).collect()));
        is_cut |= list(tally.plural(), &groups.collect::<Vec<_>>(), out)?;
    }
    Ok(is_cut)
}

fn counts(name: &str, counts: [usize; 4]) -> Vec<String> {
    [shown(name)].into_iter().chain(counts.map(|count| count.to_string())).collect()
}

fn rate_headings(first: &str) -> [&str; 7] {
    [first, "missed", "rate", "95% interval", "false aborts", "rate", "95% interval"]
}

fn rate_row(name: String, rates: &Rates) -> Vec<String> {
    let cells =
        |tally: &Tally| [format!("{}/{}", tally.wrong, tally.total), tally.percentage(), tally.range()];
    [name].into_iter().chain(rates.both().into_iter().flat_map(cells)).collect()
}

/// Names to the left and figures to the right. Writes nothing if there are no rows.
fn table(
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let headings: Vec<_> = headings.iter().map(ToString::to_string).collect();
    let rows: Vec<_> = [headings].into_iter().chain(rows).collect();
    let [headings, _, ..] = rows.as_slice() else { return Ok(()) };
    let widest = |column: usize| rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<_> = (0..headings.len()).map(widest).collect();
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width - display_width(cell));
            if column == 0 { write!(out, "{cell}{padding}")? } else { write!(out, "  {padding}{cell}")? }
        }
        writeln!(out)?;
    }
    writeln!(out)
}

/// Traces under their headings. Says whether any was left out.
fn list(title: &str, groups: &[(String, Vec<&Case>)], out: &mut impl Write) -> io::Result<bool> {
    let size = |groups: &[(String, Vec<&Case>)]| groups.iter().map(|(_, cases)| cases.len()).sum::<usize>();
    let total = size(groups);
    if total == 0 {
        return Ok(false);
    }
    let (most_groups, most_examples) =
        if total <= SHORT_LIST { (total, total) } else { (MOST_GROUPS, MOST_EXAMPLES) };
    let (listed, rest) = groups.split_at(most_groups.min(groups.len()));
    writeln!(out, "{title} ({total})")?;
    for (heading, cases) in listed {
        writeln!(out, "  {} ({})", shown(heading), cases.len())?;
        cases.iter().take(most_examples).try_for_each(|case| writeln!(out, "    {}", shown(&case.name)))?;
        if cases.len() > most_examples {
            writeln!(out, "    and {} more", cases.len() - most_examples)?;
        }
    }
    if !rest.is_empty() {
        writeln!(out, "  and {} more, in {}", size(rest), counted(rest.len(), "group"))?;
    }
    writeln!(out)?;
    Ok(total > SHORT_LIST)
}

//! What was learned, for a person and for a program. The text is policy text: all but the new lines are comments.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value as Json, json};
use tidegate::analysis::{Bound, Witness};
use tidegate::escape::shown;

use super::{Learned, Proposal, Unfixed};
use crate::replay::counted;

/// A longer list of traces is cut short. JSON has it whole.
const MOST_NAMES: usize = 5;

/// A trace that an edit newly lets through, if there is one within the bound, or why that is not known.
pub(crate) type Search = Result<Option<Witness>, String>;

pub(crate) fn text(
    learned: &Learned,
    searches: &[Search],
    bound: Bound,
    out: &mut impl Write,
) -> io::Result<()> {
    for (number, (Proposal { edit, fixes, .. }, search)) in (1..).zip(learned.proposals.iter().zip(searches))
    {
        comment(&format!("Edit {number}: {}.", edit.title()), out)?;
        edit.spec_text().iter().try_for_each(|text| comment(&format!("In the spec, add  {text}"), out))?;
        edit.policy_text().iter().try_for_each(|line| writeln!(out, "{line}"))?;
        comment(&format!("  It fixes {}: {}", counted(fixes.len(), "trace"), names(fixes.iter())), out)?;
        match search {
            Ok(Some(witness)) => {
                comment("  It newly lets through, for example:", out)?;
                witness
                    .to_string()
                    .lines()
                    .take_while(|line| !line.is_empty())
                    .try_for_each(|line| comment(line, out))?;
            }
            Ok(None) => comment(
                &format!("  `diff` found no other example of what it lets through, in traces of {bound}."),
                out,
            )?,
            Err(reason) => {
                comment(&format!("  `diff` could not decide what else it lets through: {reason}."), out)?
            }
        }
        writeln!(out)?;
    }
    let mut groups = BTreeMap::<_, Vec<&Unfixed>>::new();
    for unfixed in &learned.unfixed {
        groups
            .entry((&unfixed.cause.invariant, &unfixed.cause.tool, &unfixed.reason))
            .or_default()
            .push(unfixed);
    }
    for ((invariant, tool, reason), group) in groups {
        let traces = names(group.iter().map(|own| &own.trace));
        comment(&format!("No safe edit fixes {}: {traces}", counted(group.len(), "trace")), out)?;
        let what = tool.as_ref().unwrap_or(&group[0].cause.what);
        comment(&format!("  {invariant} stops {what}: {reason}."), out)?;
        writeln!(out)?;
    }
    let Learned { passed, fixed, unfixed, proposals, .. } = learned;
    let (total, edits) = (counted(passed + fixed + unfixed.len(), "trace"), counted(proposals.len(), "edit"));
    comment(
        &format!(
            "{total}: {passed} passed already, {fixed} fixed by {edits}, {} still stopped.",
            unfixed.len()
        ),
        out,
    )
}

pub(crate) fn json(learned: &Learned, searches: &[Search]) -> Json {
    let edit = |(Proposal { edit, fixes, .. }, search): (&Proposal, &Search)| {
        let witness = search.as_ref().ok().and_then(Option::as_ref);
        let mut entry = json!(edit);
        entry["fixes"] = json!(fixes);
        entry["witness"] = json!(
            witness.map(|own| json!({ "trace": own.trace.to_json_lines(), "explanation": own.explanation }))
        );
        entry["undecided"] = json!(search.as_ref().err());
        entry
    };
    let unfixed = |Unfixed { trace, cause, reason }: &Unfixed| {
        json!({
            "trace": trace, "invariant": cause.invariant, "event": cause.event, "tool": cause.tool.as_ref().or(cause.unknown_tool.as_ref()),
            "origin": cause.origin, "reason": reason,
        })
    };
    json!({
        "edits": Json::from_iter(learned.proposals.iter().zip(searches).map(edit)),
        "passed": learned.passed,
        "fixed": learned.fixed,
        "unfixed": Json::from_iter(learned.unfixed.iter().map(unfixed)),
    })
}

pub(crate) fn comment(line: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "// {}", shown(line))
}

fn names<'a>(all: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more =
        all.len().checked_sub(MOST_NAMES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    Vec::from_iter(all.take(MOST_NAMES).cloned().chain(more)).join(", ")
}

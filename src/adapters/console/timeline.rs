//! What the agent did, and what the audit log says became of it, in the order of time.

use std::time::SystemTime;

use super::text::{clock, counted};
use crate::gate::Lineage;
use crate::runtime::AuditRecord;
use crate::trace::Event;

/// Earlier ones are counted, and left to `tidegate audit log`.
const MOST_RECORDS: usize = 200;

#[derive(Default)]
pub(super) struct Moment {
    /// With the day, where that changes.
    pub time: String,
    /// A style class.
    pub look: &'static str,
    pub number: Option<usize>,
    pub what: String,
    pub labels: Vec<String>,
}

pub(super) fn of(lineage: &Lineage, events: &[Event], audit: &[AuditRecord]) -> Vec<Moment> {
    let (mut moments, mut time, mut last) = (Vec::new(), None, 0);
    let gap = |count, noun| {
        (count > 0).then(|| Moment {
            look: "faint",
            what: format!("{} not shown", counted(count, noun)),
            ..Moment::default()
        })
    };
    for event in &lineage.events {
        moments.extend(gap(event.number - last - 1, "event").map(|gap| (time, gap)));
        last = event.number;
        time = events.get(last - 1).and_then(|event| SystemTime::try_from(event.time?).ok()).max(time);
        let (what, labels) = (event.what.clone(), event.labels.clone());
        moments.push((time, Moment { number: Some(last), what, labels, ..Moment::default() }));
    }
    moments.extend(gap(lineage.length - last, "event").map(|gap| (time, gap)));

    let mut records =
        Vec::from_iter(audit.iter().filter_map(|record| Some((Some(record.time), told(record)?))));
    let kept = records.split_off(records.len().saturating_sub(MOST_RECORDS));
    moments.extend(records.first().map(|(time, _)| *time).zip(gap(records.len(), "audit record")));
    moments.extend(kept);
    moments.sort_by_key(|(time, _)| *time);

    let mut day = String::new();
    let dated = moments.into_iter().map(|(time, moment)| {
        let Some(time) = time else { return moment };
        let is_new_day = std::mem::replace(&mut day, clock(time, "%F")) != day;
        Moment { time: clock(time, if is_new_day { "%b %-d %T" } else { "%T" }), ..moment }
    });
    dated.collect()
}

/// `None` for a step of the runtime's own, which tells a person nothing.
fn told(AuditRecord { action, detail, .. }: &AuditRecord) -> Option<Moment> {
    let is_by_person = detail["person"].is_string();
    let (look, what) = match action.as_str() {
        "open" => ("busy", "The task began"),
        "held" => ("wait", "The task was held"),
        "refused" => ("wait", "was refused"),
        "approved" => ("good", "was approved"),
        "voted" => ("good", "was given one approval"),
        "denied" => ("bad", "was denied"),
        "withdrawn" => ("wait", "had its approval withdrawn"),
        "unjudged" => ("bad", "ran without having passed"),
        "revealed" => ("wait", "The secrets were seen"),
        "cancelled" => ("bad", "An abort was asked for"),
        "repaired" => ("wait", "The task was repaired"),
        "sent" if is_by_person => ("good", "was found to have arrived"),
        "sent" => ("good", "was sent"),
        "waiting" if is_by_person => ("busy", "was put back to be sent"),
        "failed" if is_by_person => ("bad", "was given up"),
        "failed" => ("bad", "failed"),
        "rejected" => ("bad", "was rejected"),
        "doubtful" => ("bad", "may or may not have arrived"),
        "dropped" => ("faint", "was dropped"),
        "aborting" => ("bad", "The task was turned back"),
        "aborted" => ("bad", "The task was aborted"),
        // One that commits each call counts as committed from its start.
        "committed" if detail["staged"] == false => return None,
        "committed" => ("good", "The task committed"),
        _ => return None,
    };
    let undoing = if detail["undo"] == true { "The undoing of " } else { "" };
    let subject = detail["event"].as_u64().filter(|_| !what.starts_with(char::is_uppercase));
    let subject = subject.map(|number| format!("{undoing}#{number} ")).unwrap_or_default();
    let person = detail["person"].as_str().map(|person| format!(" by {person}")).unwrap_or_default();
    Some(Moment { look, what: format!("{subject}{what}{person}"), ..Moment::default() })
}

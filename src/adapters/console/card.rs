//! One action as its approver sees it: its scope, and what may be decided about it.

use serde_json::Value as Json;

use super::text::{Folded, Text, clock};
use crate::facts::Facts;
use crate::gate::{Lineage, LineageAim};
use crate::runtime::{Action, AuditRecord, Consent, Delivery, Review, State};
use crate::trace::EventId;

/// For how long an approval can be given, in seconds and in words. The second is the default.
pub(super) const WINDOWS: [(u64, &str); 4] =
    [(300, "5 minutes"), (3_600, "an hour"), (28_800, "8 hours"), (86_400, "a day")];

pub(super) struct Card<'a> {
    pub action: &'a Action,
    /// A style class, and words.
    pub badge: (&'static str, &'static str),
    /// Each invariant, with its description.
    pub held_by: Vec<(String, String)>,
    /// Its capability, and whether it can be undone.
    pub kind: String,
    /// Never folded.
    pub destinations: Vec<Text>,
    pub warnings: Vec<String>,
    pub payload: Vec<(Text, Folded)>,
    pub covers_files: bool,
    pub notes: Vec<(&'static str, Folded)>,
    /// If it can be approved, the fingerprint that the form sends back.
    pub shown: Option<String>,
}

pub(super) struct Context<'a> {
    pub review: &'a Review,
    pub audit: &'a [AuditRecord],
    pub facts: &'a Facts,
    pub lineage: &'a Lineage,
    pub can_read_files: bool,
}

impl Context<'_> {
    pub(super) fn card<'a>(&self, action: &'a Action) -> Card<'a> {
        let (summary, detail) = (&self.review.summary, &action.detail);
        let call = self.facts.call(EventId(action.event - 1)).map(|(_, call)| call);
        let waits = summary.awaiting.contains(&action.event);

        let capability = call.map(|call| match &call.tool {
            Some(tool) => format!("`{}`", tool.capability.name()),
            None => "A tool with no spec".to_owned(),
        });
        let manner = match action.release.as_deref() {
            _ if detail.is_retried => ", refused until it is approved and made again",
            Some("early") => ", sent at once",
            Some("compensatable") => ", which can be undone",
            Some(_) => ", which cannot be undone",
            None => "",
        };
        let described = |name: &String| {
            let invariant = self.facts.policy.0.invariants.iter().find(|own| own.name == *name);
            (name.clone(), invariant.map(|invariant| invariant.doc.clone()).unwrap_or_default())
        };

        let destinations = Vec::from_iter(action.destinations.iter().map(|text| Text::exact(text)));
        let mut warnings = Vec::new();
        if call.is_some_and(|call| call.destinations.gap.is_some()) {
            warnings.push("Not all of its destinations are known. Read the whole payload.".to_owned());
        }
        if destinations.iter().any(Text::has_spelt) {
            warnings
                .push("It holds characters that could disguise it, shown by their code points.".to_owned());
        }
        let drawn = self.lineage.events.iter().find(|own| own.number == action.event);
        let aims = drawn.into_iter().flat_map(|drawn| &drawn.aims);
        warnings.extend(aims.filter_map(|aim| unvouched(aim, destinations.len())));
        // The unvouched are listed first.
        if drawn.is_some_and(|drawn| drawn.more_aims > 0 && drawn.aims.iter().all(|aim| !aim.vouched)) {
            warnings.push("There may be more that nobody vouches for.".to_owned());
        }

        let notes = [
            ("Decision", self.decision(action)),
            ("Undoing", action.undoing.map(|undoing| undoing.to_string())),
            ("Attempts", Some(action.attempts.to_string()).filter(|_| action.attempts > 1)),
            ("Answer", action.said.clone()),
            ("Key", action.key.clone().filter(|_| detail.is_stuck || action.said.is_some())),
        ];
        Card {
            action,
            badge: badge(action, waits, summary.state),
            held_by: action.held_by.iter().map(described).collect(),
            kind: capability.map_or_else(|| "Not a call".to_owned(), |capability| capability + manner),
            destinations,
            warnings,
            payload: payload(&action.arguments),
            covers_files: action.delivery.is_none() && !detail.is_retried && !self.review.files.is_empty(),
            notes: notes.into_iter().filter_map(|(name, text)| Some((name, Folded::of(&text?)))).collect(),
            shown: detail.fingerprint.clone().filter(|_| waits && self.can_read_files),
        }
    }

    fn decision(&self, action: &Action) -> Option<String> {
        let end = action.detail.approved_until;
        let verb = match action.consent? {
            Consent::Asked if end.is_none() => return None,
            Consent::Denied => "denied",
            _ => "approved",
        };
        let is_it = |record: &&AuditRecord| record.action == verb && record.detail["event"] == action.event;
        let person = self.audit.iter().rfind(is_it)?.detail["person"].as_str()?;
        let end = end.map(|end| clock(end, ", until %b %-d, %H:%M UTC")).unwrap_or_default();
        Some(format!("{verb} by {person}{end}"))
    }
}

fn unvouched(aim: &LineageAim, destinations: usize) -> Option<String> {
    let value = if destinations > 1 { aim.value.as_deref().unwrap_or("one of them") } else { "it" };
    (!aim.vouched && aim.role == "destination" && aim.detail != "it is not known")
        .then(|| format!("Nobody vouches for {value}: {}.", aim.detail))
}

fn badge(action: &Action, waits: bool, state: State) -> (&'static str, &'static str) {
    match (action.consent, action.delivery, action.undoing) {
        _ if waits => ("wait", "needs a decision"),
        (_, _, Some(Delivery::Sent)) => ("idle", "undone"),
        (_, _, Some(Delivery::Doubtful | Delivery::Failed)) => ("bad", "not known to be undone"),
        (Some(Consent::Denied), ..) => ("bad", "denied"),
        (_, Some(Delivery::Sent), _) => ("good", "sent"),
        (_, Some(Delivery::Sending), _) => ("busy", "sending"),
        (_, Some(Delivery::Doubtful), _) => ("bad", "in doubt"),
        (_, Some(Delivery::Failed), _) => ("bad", "failed"),
        (_, Some(Delivery::Rejected), _) => ("bad", "rejected"),
        (_, Some(Delivery::Dropped), _) => ("idle", "dropped"),
        _ if state == State::Aborted => ("idle", "dropped"),
        (Some(Consent::Approved), ..) | (Some(Consent::Used), None, _) => ("good", "approved"),
        (Some(Consent::Asked), None, _) => ("idle", "not decided"),
        _ if matches!(state, State::Open | State::Held) => ("idle", "leaves with the task"),
        _ => ("busy", "to be sent"),
    }
}

/// Text is shown as it is, and all else as JSON.
fn payload(arguments: &Json) -> Vec<(Text, Folded)> {
    let value = |value: &Json| match value {
        Json::String(text) if !text.trim().is_empty() => Folded::of(text),
        other => Folded::of(&format!("{other:#}")),
    };
    match arguments {
        Json::Null => Vec::new(),
        Json::Object(fields) => {
            fields.iter().map(|(name, field)| (Text::exact(name), value(field))).collect()
        }
        other => vec![(Text::of("text"), value(other))],
    }
}

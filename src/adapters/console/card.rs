//! One action as its approver sees it: its scope, its fate, the evidence, and what may be decided about it.

use serde_json::Value as Json;

use super::look;
use super::masker::Masker;
use super::passage::{Passage, passages};
use super::text::{Folded, Text, clock, counted, numbers};
use crate::Violation;
use crate::facts::Facts;
use crate::gate::view::ViolationView;
use crate::gate::{Lineage, LineageAim};
use crate::runtime::{
    Action, AuditRecord, Bar, BrokenRule, Consent, Delivery, Fate, Prompt, QuorumStatus, Review, Token,
};
use crate::trace::{Body, EventId};

/// For how long an approval can be given, in seconds and in words. The second is the default.
pub(super) const WINDOWS: [(u64, &str); 4] =
    [(300, "5 minutes"), (3_600, "an hour"), (28_800, "8 hours"), (86_400, "a day")];

pub(super) struct Card<'a> {
    pub action: &'a Action,
    pub tool: Text,
    pub look: &'static str,
    /// That it happened although the policy did not let it.
    pub alarm: Option<String>,
    /// What its rules did to it, as in "Held by".
    pub verb: &'static str,
    pub rules: Vec<Rule>,
    /// Its capability, and whether it can be undone.
    pub kind: String,
    /// Never folded.
    pub destinations: Vec<Text>,
    pub warnings: Vec<String>,
    pub passages: Vec<Passage>,
    pub payload: Vec<(Text, Folded)>,
    /// Each with the digest of its copy.
    pub attachments: Vec<(Text, &'a str)>,
    pub covers_files: bool,
    pub notes: Vec<(&'static str, Folded)>,
    /// If it can be approved, the fingerprint that the form sends back.
    pub shown: Option<String>,
    /// Why the person who is looking cannot add an approval, if others must.
    pub bar: Option<&'static str>,
    /// They are one of several approvers, and have approved.
    pub has_voted: bool,
}

impl Card<'_> {
    /// Whether it, or its undoing, is known not to have happened.
    pub(super) fn has_failed(&self) -> bool {
        self.action.undoing.or(self.action.delivery) == Some(Delivery::Failed)
    }
}

/// A rule that the action broke.
pub(super) struct Rule {
    pub name: String,
    pub description: String,
    pub evidence: Option<ViolationView>,
    /// What was said at the time, if judging the action again does not show it.
    pub message: Option<String>,
}

pub(super) struct Context<'a> {
    pub review: &'a Review,
    pub audit: &'a [AuditRecord],
    pub facts: &'a Facts,
    pub lineage: &'a Lineage,
    /// Each with its action's number.
    pub evidence: &'a [(usize, Violation)],
    /// The user's messages that the top of the page does not show at once.
    pub folded_prompts: &'a [&'a Prompt],
    pub masker: &'a Masker,
    pub can_read_files: bool,
    pub viewer: &'a Token,
    /// The viewer asked for the task.
    pub is_requester: bool,
}

impl Context<'_> {
    pub(super) fn card<'a>(&self, action: &'a Action) -> Card<'a> {
        let (detail, event, masker) = (&action.detail, EventId(action.event - 1), self.masker);
        let call = self.facts.call(event).map(|(_, call)| call);
        let capability = call.map(|call| match &call.tool {
            Some(tool) => format!("`{}`", tool.capability.name()),
            None => "A tool with no spec".to_owned(),
        });
        let manner = match action.release.as_deref() {
            _ if detail.is_retried && matches!(action.fate, Fate::Awaiting | Fate::Approved) => {
                ", refused until it is approved and made again"
            }
            Some("early") => ", sent at once",
            Some("compensatable") => ", which can be undone",
            Some(_) => ", which cannot be undone",
            None => "",
        };

        let destinations =
            Vec::from_iter(action.destinations.iter().map(|text| Text::exact(&masker.text(text))));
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

        let (quorums, viewer) = (&action.approvers, self.viewer);
        let bar = match QuorumStatus::bar(quorums, &viewer.name, &viewer.groups) {
            _ if self.is_requester && !quorums.is_empty() => {
                Some("You asked for this task, so others must approve it.")
            }
            Some(Bar::OtherGroup) => Some("Another group must approve it."),
            Some(Bar::HasVoted) => Some("You have approved it, and it waits for someone else."),
            None => None,
        };
        let attachments = detail.attachments.iter();
        Card {
            action,
            tool: Text::exact(&masker.text(&action.tool)),
            look: look::of_fate(action.fate),
            alarm: alarm(action),
            verb: match action.fate {
                _ if self.review.summary.mode.on_violation == crate::OnViolation::Observe => "Breaks",
                Fate::Observed | Fate::Unmended | Fate::Staged | Fate::Allowed => "Breaks",
                _ if action.consent.is_some() => "Held by",
                _ => "Stopped by",
            },
            rules: action.rules.iter().map(|rule| self.rule(action, rule)).collect(),
            kind: capability.map_or_else(|| "Not a call".to_owned(), |capability| capability + manner),
            destinations,
            warnings,
            passages: if action.rules.is_empty() { Vec::new() } else { passages(self.facts, event, masker) },
            payload: self.payload(&action.arguments),
            attachments: attachments
                .map(|(name, digest)| (Text::path(&masker.text(name)), &digest[..]))
                .collect(),
            covers_files: action.consent.is_some()
                && action.delivery.is_none()
                && !detail.is_retried
                && !self.review.files.is_empty(),
            notes: self.notes(action),
            bar,
            has_voted: quorums.iter().any(|own| own.counts(&viewer.name)),
            shown: detail
                .fingerprint
                .clone()
                .filter(|_| action.fate == Fate::Awaiting && self.can_read_files),
        }
    }

    fn rule(&self, action: &Action, BrokenRule { name, message }: &BrokenRule) -> Rule {
        let policy = &self.facts.policy;
        let own = self.evidence.iter().filter(|(event, _)| *event == action.event).map(|(_, found)| found);
        // What was left undone shows only in the verdict on the whole task.
        let whole = self.review.verdict.violations().iter().filter(|found| {
            found.events().contains(&action.event)
                || action.fate == Fate::Awaiting && !action.detail.is_retried
        });
        let evidence = own.chain(whole).find(|found| found.invariant() == name);
        let evidence = evidence.map(|found| ViolationView::of(found, policy));
        let invariant = policy.0.invariants.iter().find(|own| own.name == *name);
        let description =
            invariant.map(|own| own.doc.clone()).or_else(|| Some(evidence.as_ref()?.rule.clone()));
        Rule {
            name: name.clone(),
            description: description.unwrap_or_default(),
            message: message
                .as_ref()
                .filter(|_| evidence.is_none())
                .map(|text| self.masker.text(text).into_owned()),
            evidence: evidence.filter(|own| !own.lines.is_empty()),
        }
    }

    fn notes(&self, action: &Action) -> Vec<(&'static str, Folded)> {
        let all = self.review.actions.iter().chain(&self.review.other_actions);
        let repeats = all.filter(|other| other.detail.repeated_as == Some(action.event));
        let repeats = Vec::from_iter(repeats.map(|other| other.event));
        let repeats = match repeats.len() {
            0 => None,
            1..=10 => Some(format!("the same call as {}", numbers(repeats))),
            count => Some(format!("the same call as {}", counted(count, "earlier one"))),
        };
        let prompt = self.review.prompts.iter().rfind(|prompt| prompt.event < action.event);
        let prompt = prompt.filter(|prompt| self.folded_prompts.iter().any(|own| own.event == prompt.event));
        let cause = match action.fate {
            Fate::Stopped if action.rules.is_empty() => {
                Some("no rule: the runtime could not carry it out as it was")
            }
            Fate::Undecided => Some("its session or task is over, so nobody waits for an answer"),
            _ => None,
        };
        let notes = [
            ("Request", prompt.map(|prompt| prompt.text.clone())),
            ("Repeats", repeats),
            ("Cause", cause.map(str::to_owned)),
            ("Decision", self.decision(action)),
            ("Result", self.result(action).map(str::to_owned)),
            ("Undoing", action.undoing.map(|undoing| undoing.to_string())),
            ("Attempts", Some(action.attempts.to_string()).filter(|_| action.attempts > 1)),
            ("Answer", action.said.clone()),
            ("Key", action.key.clone().filter(|_| action.detail.is_stuck || action.said.is_some())),
        ];
        notes
            .into_iter()
            .filter_map(|(name, text)| Some((name, Folded::of(&self.masker.text(&text?)))))
            .collect()
    }

    fn decision(&self, action: &Action) -> Option<String> {
        let end = action.detail.approved_until;
        let (verb, words) = match action.consent? {
            Consent::Asked if end.is_none() => ("withdrawn", "the approval was withdrawn"),
            Consent::Denied => ("denied", "denied"),
            _ => ("approved", "approved"),
        };
        let is_it = |record: &&AuditRecord| record.action == verb && record.detail["event"] == action.event;
        let person = self.audit.iter().rfind(is_it)?.detail["person"].as_str()?;
        let end = end.map(|end| clock(end, ", until %b %-d, %H:%M UTC")).unwrap_or_default();
        Some(format!("{words} by {person}{end}"))
    }

    /// What its host said of a call that it was left to make.
    fn result(&self, action: &Action) -> Option<&'static str> {
        let event = EventId(action.event - 1);
        let is_hosts =
            matches!(action.fate, Fate::Allowed | Fate::Observed | Fate::Bypassed | Fate::Unjudged);
        self.facts.call(event).filter(|_| is_hosts)?;
        Some(match self.facts.answer_to(event).map(|result| &self.facts.events[result.0].body) {
            Some(Body::Result(result)) if !result.failed => "it ran",
            Some(Body::Result(result)) if !result.text.is_empty() => "it ran, and reported an error",
            _ => "none has been reported, so it may not have run",
        })
    }

    /// Text is shown as it is, and all else as JSON.
    fn payload(&self, arguments: &Json) -> Vec<(Text, Folded)> {
        let value = |value: &Json| match value {
            Json::String(text) if !text.trim().is_empty() => Folded::of(&self.masker.text(text)),
            other => Folded::of(&format!("{:#}", self.masked(other))),
        };
        match arguments {
            Json::Null => Vec::new(),
            Json::Object(fields) => fields
                .iter()
                .map(|(name, field)| (Text::exact(&self.masker.text(name)), value(field)))
                .collect(),
            other => vec![(Text::of("text"), value(other))],
        }
    }

    /// Each text is masked before it is escaped. Members whose names are masked alike are told apart.
    fn masked(&self, json: &Json) -> Json {
        match json {
            Json::String(text) => self.masker.text(text).into(),
            Json::Array(items) => items.iter().map(|item| self.masked(item)).collect(),
            Json::Object(members) => {
                let mut masked = serde_json::Map::new();
                for (name, member) in members {
                    let mut name = self.masker.text(name).into_owned();
                    while masked.contains_key(&name) {
                        name.push('_');
                    }
                    masked.insert(name, self.masked(member));
                }
                masked.into()
            }
            scalar => match self.masker.text(&scalar.to_string()) {
                std::borrow::Cow::Owned(masked) => masked.into(),
                _ => scalar.clone(),
            },
        }
    }
}

fn alarm(action: &Action) -> Option<String> {
    Some(match (action.fate, action.detail.ran_as) {
        (_, Some(later)) => format!("Its host made it all the same, as #{later}."),
        (Fate::Bypassed, _) => {
            "Its host made this call although it had been stopped. Check what it did.".to_owned()
        }
        (Fate::Unjudged, _) => "Its host made this call without asking. Check what it did.".to_owned(),
        _ => return None,
    })
}

fn unvouched(aim: &LineageAim, destinations: usize) -> Option<String> {
    let value = if destinations > 1 { aim.value.as_deref().unwrap_or("one of them") } else { "it" };
    (!aim.vouched && aim.role == "destination" && aim.detail != "it is not known")
        .then(|| format!("Nobody vouches for {value}: {}.", aim.detail))
}

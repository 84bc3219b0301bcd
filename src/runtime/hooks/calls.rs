//! Rules on a call before it is made.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::guard::Trespass;
use super::ledger::{Mark, Role};
use super::{Enforcement, Hook, Ruling};
pub(super) use crate::gate::stops::GUARD;
use crate::ground::Outlook;
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::labels::{Namer, name_of};
use crate::runtime::loss::inspect_planned;
use crate::tools::folders::Folders;
use crate::tools::observed::Inspected;
use crate::trace::{Body, Call, Event, EventId, Moment, Status};
use crate::{Outcome, Severity, Verdict, tools};

pub(super) const SWEEPS: &str =
    "it could change Tidegate's policy, its state or the settings that install the hooks";
/// The hosts' own tools whose folder is in the event, and the argument by which their specs can take that.
const SHELLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
const FOLDER: &str = "cwd";

impl Hook<'_> {
    pub(super) fn call(&mut self) -> Result<Ruling> {
        self.stand_in_for_labelled()?;
        let call = self.proposed();
        let trespass = self.guard().trespass(&call);
        let approval = self.approval_for(&call)?;
        let approved = approval.iter().flat_map(|approval| approval.invariants.clone()).collect();
        let from = self.attach_labelled(&call)?;
        let id = self
            .ledger
            .add(Event { from: from.into(), approved, ..Body::Call(call.clone()).into() }, self.mark());

        let verdict = self.standing.on(&self.ledger.events, id).verdict_on_present(Outlook::Surely)?;
        let verdict = self.without_lapsed(&verdict, id)?;
        let (mut detail, mut broken) = (json!(verdict), stopping(&verdict));
        let is_waived = self.ledger.events[id.0].approved.iter().any(|name| name == GUARD);
        let (outcome, reason) = match trespass {
            Some(Trespass::Certain(reason)) => {
                detail["reason"] = reason.into();
                (Outcome::Abort, format!("{reason}. Only a person can do that, outside the agent."))
            }
            Some(Trespass::Possible) if !is_waived && verdict.outcome() != Outcome::Abort => {
                detail["reason"] = SWEEPS.into();
                let rules = (!broken.is_empty()).then(|| verdict.only(&broken).for_agent());
                broken.push(GUARD.to_owned());
                (Outcome::Hold, format!("As far as its text shows, {SWEEPS}. {}", rules.unwrap_or_default()))
            }
            _ => (verdict.outcome(), verdict.only(&broken).for_agent()),
        };
        (detail["verdict"], detail["tool"]) = (json!(outcome), call.tool.as_str().into());
        let is_observing = self.enforcement == Enforcement::Observe;
        let is_asked = outcome == Outcome::Hold && self.event.can_ask();
        if outcome == Outcome::Commit || is_observing || is_asked {
            self.leave_labels(id)?;
        }
        if outcome == Outcome::Commit {
            self.ledger
                .approvals
                .extend(approval.map(|own| (Approval { consent: Consent::Used, ..own }, None)));
            let is_effect = self.standing.gate.facts.call(id).is_some_and(|(_, normal)| normal.is_effect);
            self.ledger.note(if is_effect { "crossing" } else { "allowed" }, id, detail);
            return Ok(Ruling::Pass);
        }
        if is_observing {
            self.ledger.marks[id.0].broke = broken;
            self.ledger.note("observed", id, detail);
            return Ok(Ruling::Notice(format!(
                "Tidegate only observes, and would have stopped this call: {reason}"
            )));
        }
        let digest = self.ledger.entry.digest(&self.action(&call));
        let mark = Mark { role: is_asked.then_some(Role::Asked), ..self.mark() };
        self.ledger.replace(id, Body::Call(Call { status: Status::Refused, ..call }), mark);
        self.standing.gate.facts.refuse(id);
        self.ledger.note("refused", id, detail);
        if outcome == Outcome::Abort {
            return Ok(Ruling::Deny(format!(
                "This call was refused, and the task goes on without it: {reason}"
            )));
        }
        let how = self.ask_for_approval(id, digest, broken);
        Ok(match is_asked {
            true => Ruling::Ask(format!("This call needs a person. {reason}\nIf nobody is asked now: {how}")),
            false => Ruling::Deny(format!(
                "This call needs a person, so it was not made. {reason}\nTell the user: {how}"
            )),
        })
    }

    pub(super) fn proposed(&self) -> Call {
        let tool = self.event.text("tool_name").unwrap_or_default().to_owned();
        let mut call = Call { tool, arguments: self.event.arguments().into(), ..Call::default() };
        let spec = self.runtime.policy.tool(&call.tool).filter(|_| SHELLS.contains(&call.tool.as_str()));
        let takes_folder =
            spec.is_some_and(|spec| spec.with_role(tools::Role::Folder).any(|own| own.key == FOLDER));
        if let Some(arguments) = call.arguments.as_mut().filter(|_| takes_folder) {
            // Rules about paths must see that `hooks/pre-commit` is a git hook, if the command starts in `.git`.
            let folder = self.event.folder();
            match folder == self.ledger.workspace() {
                true => arguments.shift_remove(FOLDER),
                false => arguments.insert(FOLDER.to_owned(), name_of(&folder).into()),
            };
        }
        call.folders = Some(Folders::new(self.ledger.workspace(), std::env::home_dir().as_deref()));
        call.real_path = self.real_target(&call);
        Call { inspected: self.inspect(&call), ..call }
    }

    /// By the time of its result the files have changed, so what was found when it was proposed still stands.
    fn inspect(&self, call: &Call) -> Option<Box<Inspected>> {
        if self.event.moment() != Some(Moment::Call) {
            let is_same =
                |(_, known): &(EventId, &Call)| known.tool == call.tool && have_same_arguments(known, call);
            return self.ledger.calls().rfind(is_same)?.1.inspected.clone();
        }
        let normal = self.runtime.policy.normalise(&Call { real_path: None, ..call.clone() });
        let mut namer = Namer::new(&self.runtime.policy).within(call.folders.clone());
        let has_label = |file: &Path| !namer.labels(&name_of(file)).is_empty();
        let mut found = inspect_planned(&normal, &self.event.folder(), self.ledger.workspace(), has_label)?;
        // A file tool's one link is recorded as its real path.
        if call.real_path.is_some() {
            found.writes.clear();
        }
        Some(Box::new(found))
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { id: self.event.text("tool_use_id").map(str::to_owned), ..Mark::default() }
    }

    /// What an approval is bound to. A relative path means something else in another folder.
    fn action(&self, call: &Call) -> Json {
        let mut action = json!([call.tool, call.arguments, call.real_path, self.event.text("cwd")]);
        // A person who was shown what would be lost has not agreed to lose more.
        if let Some(found) = &call.inspected {
            action = json!([action, found]);
        }
        action.sort_all_objects();
        action
    }

    /// An unused approval of this very call, given since it was refused in this conversation.
    fn approval_for(&self, call: &Call) -> Result<Option<Approval>> {
        let Some(latest) = self.ledger.latest() else { return Ok(None) };
        let action = self.action(call);
        let covers =
            |approval: &Approval| approval.covers(&self.ledger.owner(approval.event).digest(&action));
        Ok(self.journal.retries_approved(latest)?.into_iter().find(covers))
    }

    /// Says how to give it.
    fn ask_for_approval(&mut self, event: EventId, digest: String, mut invariants: Vec<String>) -> String {
        invariants.extend(std::mem::take(&mut self.ledger.events[event.0].approved));
        invariants.sort();
        invariants.dedup();
        let txn = self.ledger.entry.id.clone();
        let how = format!(
            "`tidegate txn show {txn:.8}` shows it, and after `tidegate approve {txn:.8} {}` in their own terminal, \
             exactly the same call can be made once.",
            event.number()
        );
        let consent = Consent::Asked;
        let approval = Approval { txn, event, invariants, digest, is_retried: true, consent, expires: None };
        self.ledger.approvals.push((approval, None));
        how
    }
}

/// For two calls of one tool. By the time of its result, a shell may be in another folder.
pub(super) fn have_same_arguments(one: &Call, other: &Call) -> bool {
    let given = |call: &Call| {
        let mut arguments = call.arguments.as_ref()?.clone();
        arguments.shift_remove(FOLDER);
        Some(arguments)
    };
    one.arguments == other.arguments || SHELLS.contains(&one.tool.as_str()) && given(one) == given(other)
}

/// The invariants that do more than warn.
pub(super) fn stopping(verdict: &Verdict) -> Vec<String> {
    let stopping = verdict.violations().iter().filter(|violation| violation.severity() != Severity::Warn);
    stopping.map(|violation| violation.invariant().to_owned()).collect()
}

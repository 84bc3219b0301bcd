//! Plans an effect: its place in the task's saga, the receipts that it cites, and what is fixed when it is staged.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::Task;
use super::recorder::Recorder;
use super::step::{Plan, Step};
use crate::lineage::mention::mentions;
use crate::runtime::error::Result;
use crate::runtime::journal::outbox::Staged;
use crate::runtime::settle::requests;
use crate::runtime::tokens::{self, Kind};
use crate::tools::Role;
use crate::tools::call::{NormalCall, given};
use crate::tools::release::Phase;
use crate::tools::value::{Type, Value};
use crate::trace::Call;

pub(super) const NO_ID_YET: &str =
    "a receipt stands for an id that is known only at commit, so only a held effect can cite one";

impl Task {
    /// The inner error is for the agent.
    pub(super) fn plan_effect(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        earlier: &[Step],
    ) -> Result<Result<Plan, String>> {
        let phase = match &normal.tool {
            // A read that is handed a URL goes there, but its answer is wanted now. So is a command's.
            Some(tool)
                if tool.capability.is_read() && !tool.capability.is_effect() || tool.is_sandboxed() =>
            {
                Phase::Early
            }
            Some(tool) => tool.release.phase,
            None => Phase::default(),
        };
        if let Err(reason) = self.fit_into_saga(step, normal, phase, earlier) {
            return Ok(Err(reason));
        }
        let has_attachment = normal.tool.iter().flat_map(|tool| &tool.arguments).any(|argument| {
            let is_empty = |value: &Json| value.is_null() || *value == "" || *value == json!([]);
            let value = given(argument, step.call.arguments.as_ref());
            argument.is_attachment()
                && argument.role == Role::Content
                && value.is_some_and(|value| !is_empty(&value))
        });
        let files = match self.stage() {
            Some(mut stage) => stage.attach(step, normal, earlier)?,
            None if has_attachment && normal.is_effect => {
                Err("the service cannot see the file to attach; give its content in the call instead"
                    .to_owned())
            }
            None => self.attach_stored_labels(step, normal).map(|()| Ok(BTreeMap::new()))?,
        };
        match files {
            Ok(files) => {
                stage(&self.recorder, &step.call, normal, phase, files).map(|staged| Ok(Plan::Effect(staged)))
            }
            Err(reason) => Ok(Err(reason)),
        }
    }

    /// Refuses an effect with which the task could be left neither done nor undone.
    fn fit_into_saga(
        &self,
        step: &mut Step,
        normal: &NormalCall,
        phase: Phase,
        earlier: &[Step],
    ) -> Result<(), String> {
        let drafts = earlier
            .iter()
            .filter_map(|step| if let Plan::Effect(draft) = &step.plan { Some(draft) } else { None });
        let mut staged = self.recorder.effects.iter().map(|effect| &effect.staged).chain(drafts);
        if let Some(pivot) = staged.find(|staged| phase == Phase::Pivot && staged.phase == Phase::Pivot) {
            return Err(format!(
                "the task already holds a call of {} that cannot be undone. With two, the first could stand and the second fail; commit, then make this one",
                pivot.tool
            ));
        }
        let arguments = step.call.arguments.as_ref();
        for receipt in Kind::Receipt.all_in(&json!(arguments)) {
            let cited = self.recorder.effects.iter().find(|effect| effect.staged.receipt == receipt);
            let cited = cited.ok_or("it cites a receipt that this conversation did not give")?;
            if phase < cited.staged.phase {
                return Err(format!(
                    "it cites {}, which leaves after it, so that id could not be known in time",
                    cited.event
                ));
            }
            step.from.push(cited.event);
        }
        for argument in normal.tool.iter().flat_map(|tool| &tool.arguments) {
            let is_judged =
                matches!(argument.role, Role::Destination | Role::Amount) || argument.kind == Type::Command;
            if is_judged
                && given(argument, arguments).is_some_and(|json| !Kind::Receipt.all_in(&json).is_empty())
            {
                return Err("a receipt cannot stand in a destination, an amount or a command, which are judged before its id is known".to_owned());
            }
        }
        let is_lasting = phase == Phase::Early
            && normal
                .tool
                .as_ref()
                .is_some_and(|tool| !tool.capability.is_read() && tool.release.compensation.is_none());
        for effect in self.recorder.effects.iter().filter(|effect| is_lasting && effect.undo.is_some()) {
            let id = requests::id_of(&self.policy, effect).map(Value::Text);
            if id.is_ok_and(|id| step.call.could_mention(|text| mentions(text, &id))) {
                return Err(format!(
                    "it would leave now and for good, but builds on {}, which an abort would undo",
                    effect.event
                ));
            }
        }
        Ok(())
    }

    /// Puts in the ids of what earlier transactions sent.
    pub(super) fn fill_in_receipts(&self, arguments: &mut Json) -> Result<(), String> {
        tokens::fill(arguments, Kind::Receipt, &mut |receipt| {
            let cited = self.recorder.past_effects.iter().find(|effect| effect.staged.receipt == receipt);
            match cited {
                Some(effect) if !effect.stands() => {
                    Err(format!("it cites {}, which was not carried out", effect.event))
                }
                cited => cited.map(|effect| requests::id_of(&self.policy, effect)).transpose(),
            }
        })
    }
}

/// Fixes all that the effect will be released with. `files` has the digest of each attachment's copy.
pub(super) fn stage(
    recorder: &Recorder,
    call: &Call,
    normal: &NormalCall,
    phase: Phase,
    files: BTreeMap<String, String>,
) -> Result<Staged> {
    let tool = normal.tool.as_ref();
    let undoer = tool
        .and_then(|tool| tool.release.compensation.as_ref())
        .map(|undo| recorder.facts().policy.tool(&undo.tool));
    Ok(Staged {
        tool: call.tool.clone(),
        key: uuid::Uuid::new_v4().to_string(),
        receipt: Kind::Receipt.fresh()?,
        digest: recorder.entry.payload_digest(call, &files),
        destinations: normal.destinations.items.iter().map(|value| value.as_str().to_owned()).collect(),
        files,
        phase,
        is_idempotent: tool.is_some_and(|tool| tool.release.is_idempotent),
        is_read: tool.is_some_and(|tool| tool.capability.is_read()),
        undo_is_idempotent: undoer.map(|undoer| undoer.is_some_and(|undoer| undoer.release.is_idempotent)),
    })
}

//! Puts effects in the outbox, with all that they refer to fixed, and releases those that go early.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::{Map, Value as Json, json};

use super::commands::exposure::each_piece;
use super::files::describe;
use super::turn::{Plan, Said, Step};
use super::{Site, Task};
use crate::lineage::mention::mentions;
use crate::runtime::error::Result;
use crate::runtime::journal::outbox::{Effect, Staged};
use crate::runtime::labels::{Carriers, Namer, name_of, probe, writes_memory};
use crate::runtime::settle::{Settling, requests};
use crate::runtime::tokens::{self, Kind};
use crate::runtime::{Answer, Delivery, RuntimeError, Tools};
use crate::tools::call::{NormalCall, given};
use crate::tools::release::Phase;
use crate::tools::value::{Type, Value};
use crate::tools::{Role, UNTRUSTED, built_in};
use crate::trace::{Body, Call, EventId, ToolResult};

pub(super) const NO_ID_YET: &str =
    "a receipt stands for an id that is known only at commit, so only a held effect can cite one";

impl Task {
    pub(super) fn plan_effect(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        earlier: &[Step],
    ) -> Result<Result<Staged, String>> {
        let phase = Self::phase_of(normal);
        if let Err(reason) = self.fit_into_saga(step, normal, phase, earlier) {
            return Ok(Err(reason));
        }
        let files = match self.attach(step, normal, earlier)? {
            Ok(files) => files,
            Err(reason) => return Ok(Err(reason)),
        };
        self.draft(&step.call, normal, phase, files).map(Ok)
    }

    /// Freezes the files that the effect takes with it, and brings their labels into the trace.
    fn attach(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        earlier: &[Step],
    ) -> Result<Result<BTreeMap<String, String>, String>> {
        let mut names = Vec::new();
        if let Some(tool) = &normal.tool {
            for argument in tool.arguments.iter().filter(|argument| argument.is_attachment()) {
                let Some(json) = given(argument, step.call.arguments.as_ref()) else { continue };
                crate::input::json::each_text(&json, &mut |name| {
                    names.push((name.to_owned(), argument.role == Role::Content))
                });
            }
            names.extend(tool.reads.iter().map(|path| (path.as_str().to_owned(), false)));
        }
        let mut files = BTreeMap::new();
        for (name, is_needed) in names.into_iter().filter(|(name, _)| !name.is_empty()) {
            let path = match self.shadow.resolve(&name, true) {
                Ok(path) => path,
                // It may name something on the receiver's side.
                Err(_) if !is_needed => continue,
                Err(reason) => return Ok(Err(reason)),
            };
            let seen = earlier.iter().filter_map(|step| step.call.observed.as_ref());
            if seen
                .flat_map(|seen| &seen.writes)
                .any(|written| Path::new(written).starts_with(name_of(&path)))
            {
                return Ok(Err(
                    "it sends a file that a command of the same turn writes; make it in a later turn"
                        .to_owned(),
                ));
            }
            let copy = self.claim.frozen("incoming");
            let digest = match self.shadow.freeze(&path, &copy) {
                Ok(digest) => digest,
                Err(error) if error.kind() == ErrorKind::NotFound && !is_needed => continue,
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Ok(Err("the file to attach does not exist".to_owned()));
                }
                Err(error) => {
                    return crate::workspace::discard(&copy)
                        .map_err(RuntimeError::workspace)
                        .map(|()| Err(describe(error)));
                }
            };
            self.claim.keep(&copy, &digest)?;
            step.from.extend(self.sources_of(&path, &digest)?);
            files.insert(name, digest);
        }
        Ok(Ok(files))
    }

    /// The events that the content at `path` derives from. A file with a label of its own is read into one.
    fn sources_of(&mut self, path: &Path, digest: &str) -> Result<Vec<EventId>> {
        let (policy, mut sources) = (self.policy.clone(), Vec::new());
        let mut namer = Namer::new(&policy).within(self.folders());
        let copy = self.claim.frozen(digest);
        let files = if copy.is_dir() {
            self.shadow.files_under(path).map_err(RuntimeError::io("list", path))?
        } else {
            vec![path.to_owned()]
        };
        for file in files {
            let name = name_of(&file);
            sources.extend(self.gate.facts.lineage().writer(&name));
            let inside = file.strip_prefix(path).ok().filter(|inside| !inside.as_os_str().is_empty());
            let frozen = inside.map_or_else(|| copy.clone(), |inside| copy.join(inside));
            let mut labels = self.journal.labels_of_file(&self.entry.workspace.join(&file))?;
            labels.extend(namer.labels(&name).iter().cloned());
            let arguments = Some(Map::from_iter([("path".to_owned(), name.into())]));
            let call = Call {
                tool: built_in::ATTACH.to_owned(),
                arguments: arguments.into(),
                folders: self.folders(),
                ..Call::default()
            };
            let search =
                |text, _| labels.extend(probe(&policy, &call, [ToolResult::new(EventId(0), text, false)]));
            let searched = match frozen.symlink_metadata().is_ok_and(|found| found.is_file()) {
                true => std::fs::File::open(&frozen).and_then(|file| each_piece(file, search)),
                false => each_piece(io::empty(), search),
            };
            searched.map_err(RuntimeError::io("read the copy of", &file))?;
            // An attachment does not aim the effect, whoever wrote it.
            labels.retain(|label| label != UNTRUSTED);
            labels.sort();
            labels.dedup();
            if !labels.is_empty() {
                let call = self.record(Body::Call(call).into())?;
                let result =
                    ToolResult { hidden: true, labels, ..ToolResult::new(call, String::new(), false) };
                sources.push(self.record(Body::Result(result).into())?);
            }
        }
        Ok(sources)
    }

    pub(super) fn release_early(
        &mut self,
        event: EventId,
        draft: Staged,
        tools: &mut dyn Tools,
    ) -> Result<Said> {
        self.claim.sync()?;
        self.record_crossing(event, draft.clone(), false)?;
        self.effects.push(Effect::new(event, draft));
        self.send_early(self.effects.len() - 1, tools)
    }
}

impl<S: Site> Task<S> {
    pub(super) fn phase_of(normal: &NormalCall) -> Phase {
        match &normal.tool {
            // A read that is handed a URL goes there, but its answer is wanted now.
            Some(tool) if tool.capability.is_read() && !tool.capability.is_effect() => Phase::Early,
            Some(tool) => tool.release.phase,
            None => Phase::default(),
        }
    }

    pub(super) fn draft(
        &self,
        call: &Call,
        normal: &NormalCall,
        phase: Phase,
        files: BTreeMap<String, String>,
    ) -> Result<Staged> {
        let tool = normal.tool.as_ref();
        let undoer =
            tool.and_then(|tool| tool.release.compensation.as_ref()).map(|undo| self.policy.tool(&undo.tool));
        Ok(Staged {
            tool: call.tool.clone(),
            key: uuid::Uuid::new_v4().to_string(),
            receipt: Kind::Receipt.fresh()?,
            digest: self.entry.payload_digest(call, &files),
            destinations: normal.destinations.items.iter().map(|value| value.as_str().to_owned()).collect(),
            files,
            phase,
            is_idempotent: tool.is_some_and(|tool| tool.release.is_idempotent),
            is_read: tool.is_some_and(|tool| tool.capability.is_read()),
            undo_is_idempotent: undoer
                .map(|undoer| undoer.is_some_and(|undoer| undoer.release.is_idempotent)),
        })
    }

    /// Refuses an effect with which the task could be left neither done nor undone.
    pub(super) fn fit_into_saga(
        &self,
        step: &mut Step,
        normal: &NormalCall,
        phase: Phase,
        earlier: &[Step],
    ) -> Result<(), String> {
        let drafts = earlier
            .iter()
            .filter_map(|step| if let Plan::Effect(draft) = &step.plan { Some(draft) } else { None });
        let mut staged = self.effects.iter().map(|effect| &effect.staged).chain(drafts);
        if let Some(pivot) = staged.find(|staged| phase == Phase::Pivot && staged.phase == Phase::Pivot) {
            return Err(format!(
                "the task already holds a call of {} that cannot be undone. With two, the first could stand and the second fail; commit, then make this one",
                pivot.tool
            ));
        }
        let arguments = step.call.arguments.as_ref();
        for receipt in Kind::Receipt.all_in(&json!(arguments)) {
            let cited = self.effects.iter().find(|effect| effect.staged.receipt == receipt);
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
        for effect in self.effects.iter().filter(|effect| is_lasting && effect.undo.is_some()) {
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
            let cited = self.past_effects.iter().find(|effect| effect.staged.receipt == receipt);
            match cited {
                Some(effect) if !effect.stands() => {
                    Err(format!("it cites {}, which was not carried out", effect.event))
                }
                cited => cited.map(|effect| requests::id_of(&self.policy, effect)).transpose(),
            }
        })
    }

    pub(super) fn check_receipts(call: &Call, plan: Plan) -> Result<Plan, String> {
        let cites = || !Kind::Receipt.all_in(&json!(call.arguments)).is_empty();
        if matches!(plan, Plan::Read) && cites() { Err(NO_ID_YET.to_owned()) } else { Ok(plan) }
    }

    pub(super) fn hold(&mut self, event: EventId, draft: Staged) -> Result<Answer> {
        let effect = Effect::new(event, draft);
        self.journal.put_effect(&self.entry.id, &effect)?;
        let receipt = effect.staged.receipt.clone();
        self.effects.push(effect);
        Ok(Answer::Held(receipt))
    }

    /// Puts an effect that has passed, and leaves at once, in the outbox and the audit log. A memory entry gets its
    /// labels now, since it can be recalled before this task ends, and outlasts an abort.
    pub(super) fn record_crossing(&self, event: EventId, staged: Staged, is_command: bool) -> Result<()> {
        let mut detail = json!({ "event": event.number(), "digest": staged.digest });
        if is_command {
            detail["network"] = true.into();
        }
        let facts = &self.gate.facts;
        let is_remembered = facts.call(event).is_some_and(|(_, call)| writes_memory(call));
        let labels =
            if is_remembered { Carriers::new(facts).left_in_memory(event) } else { Default::default() };
        self.journal.atomically(|| {
            self.journal.add_labels(&self.entry.id, &labels)?;
            self.journal.put_effect(&self.entry.id, &Effect::new(event, staged))?;
            self.journal.note(Some(&self.entry.id), "crossing", &detail)
        })
    }

    /// Sends the effect at this place in the outbox.
    pub(super) fn send_early(&mut self, place: usize, tools: &mut dyn Tools) -> Result<Said> {
        let effect = vec![self.effects[place].clone()];
        let settling = Settling::of(&self.journal, &mut self.entry, &self.claim, self.retries, effect);
        let sent = settling.with(&self.policy, tools).send_early(&self.gate.facts.events)?;
        self.effects[place] = sent.ok_or(RuntimeError::Broken)?;
        Ok(Said::from(&self.effects[place]))
    }
}

impl From<&Effect> for Said {
    fn from(early: &Effect) -> Self {
        let said = early.said.clone().unwrap_or_else(|| "the host cannot run this tool".to_owned());
        Self::from(match early.state {
            Delivery::Sent => Ok(said),
            Delivery::Doubtful => {
                Err(format!("{said}. It may have happened all the same, so do not repeat it"))
            }
            _ => Err(said),
        })
    }
}

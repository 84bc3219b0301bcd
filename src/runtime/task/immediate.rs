//! A task whose calls the runtime carries out, and that commits each call.
//!
//! It has a shadow only during a call. What a call that has passed changed there is promoted by a transaction of its
//! own, which has files and no trace. So it is all or nothing, and recovery finishes it, as with any other commit.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde_json::{Value as Json, json};

use super::Task;
use super::opening::protected;
use super::step::{Plan, Step};
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::journal::claim::Claim;
use crate::runtime::journal::labels::{Labels, Place};
use crate::runtime::journal::transactions::Entry;
use crate::runtime::settle::judgement::seal;
use crate::runtime::{
    Answer, Command, Mode, Output, Proposed, Request, RequestError, RuntimeError, Settled, Settlement, State,
    ToolCall, name_of,
};
use crate::tools::call::NormalCall;
use crate::trace::{Body, Call, EventId, ToolResult};
use crate::workspace::{Change, Manifest, Shadow};

/// The policy of a transaction that only promotes files, which have been judged with their call.
static FILES_ONLY: LazyLock<Option<Policy>> =
    LazyLock::new(|| Policy::from_sources([("files.tide", "invariant files_only { forbid c: call }")]).ok());

/// The copies of the files that a call in flight takes with it. Dropping this removes them.
pub(super) struct Attachments {
    claim: Arc<Claim>,
    digests: BTreeMap<String, String>,
}

impl Drop for Attachments {
    fn drop(&mut self) {
        self.claim.clear();
    }
}

impl Task {
    /// As [`Task::propose_with`]. A call that has a workspace of its own is run, judged and answered for in that.
    pub(super) fn propose_immediately(
        &mut self,
        calls: Vec<ToolCall>,
        command: Option<&Command>,
    ) -> Result<Vec<(Proposed, Option<Output>)>> {
        let given = calls.first().and_then(|call| call.workspace.as_deref());
        let real = given
            .filter(|given| *given != self.workspace())
            .map(|given| given.canonicalize().map_err(RuntimeError::io("open the workspace", given)));
        let Some(workspace) = real.transpose()?.filter(|real| real != self.workspace()) else {
            return self.propose_on_own_shadow(calls, command);
        };
        let folder = std::mem::replace(&mut self.folder, workspace.clone());
        self.recorder.call_workspace = Some(workspace);
        let proposed = self.propose_on_own_shadow(calls, command);
        let saved = proposed.and_then(|proposed| self.save().map(|()| proposed));
        (self.folder, self.recorder.call_workspace) = (folder, None);
        saved
    }

    /// Proposes the calls, on a shadow of their own if they need one.
    fn propose_on_own_shadow(
        &mut self,
        calls: Vec<ToolCall>,
        command: Option<&Command>,
    ) -> Result<Vec<(Proposed, Option<Output>)>> {
        let takes_files = |call: &ToolCall| {
            self.policy.tool(&call.tool).is_some_and(|tool| {
                !self.policy.works_on_files(&tool.name)
                    && (!tool.reads.is_empty() || tool.arguments.iter().any(|own| own.is_attachment()))
            })
        };
        if command.is_none() && !calls.iter().any(takes_files) {
            return self.propose_turn(calls, None);
        } else if calls.len() > 1 {
            return Err(
                RequestError::UnsupportedMode("a call that takes files must be proposed alone").into()
            );
        }
        // A commit that died half way must be finished before anything reads its files.
        self.store.recover_locally(&self.journal)?;
        let (workspace, lifetime) = (self.workspace().to_owned(), self.idle_time.unwrap_or_default());
        let entry = Entry::new(workspace, Mode::default(), &self.recorder.options, lifetime)?;
        let claim = Arc::new(self.journal.claim_with_folder(&entry.id)?);
        let shadow = Shadow::create(&entry.workspace, claim.shadow(), protected(&self.store, &self.policy));
        self.shadow = Some(shadow.map_err(RuntimeError::workspace).inspect_err(|_| claim.clear())?);
        self.claim = Some(claim.clone());
        let proposed = self.propose_turn(calls, command);
        let (shadow, _) = (self.shadow.take(), self.claim.take());
        let mut proposed = proposed.inspect_err(|_| claim.clear())?;
        let (Some(shadow), [(only, _)]) = (shadow, &mut proposed[..]) else {
            return Err(RuntimeError::Broken);
        };

        let call = EventId(only.call - 1);
        let has_run = matches!(only.answer, Some(Answer::Done(_) | Answer::Failed(_)));
        let seen = self.call(call).and_then(|call| call.observed.as_ref());
        // A change of folders alone is not among what is observed.
        let may_have_changed = has_run && seen.is_some() && !self.only_reads(call);
        let manifest =
            may_have_changed.then(|| shadow.seal()).transpose().map_err(RuntimeError::workspace)?;
        drop(shadow);
        match manifest.filter(|manifest| manifest.changes().next().is_some()) {
            Some(manifest) => {
                if let Err(reason) = self.promote(call, entry, claim, &manifest)? {
                    self.mark_failed(call);
                    only.answer = Some(Answer::Failed(reason));
                }
            }
            None if self.attachments.contains_key(&call) => {}
            None => claim.clear(),
        }
        Ok(proposed)
    }

    /// Puts the files of a call that has passed in place. The inner error is for the agent.
    fn promote(
        &mut self,
        call: EventId,
        mut entry: Entry,
        claim: Arc<Claim>,
        manifest: &Manifest,
    ) -> Result<Result<(), String>> {
        let written = manifest.changes().filter(|(_, change)| *change != Change::Deleted);
        let labels = Labels::from_iter(written.map(|(path, _)| {
            (
                Place::File(entry.workspace.join(path)),
                self.recorder.labels.of_file(self.facts(), &name_of(path)),
            )
        }));
        claim.sync()?;
        // The call is in the trace before any of its files can become real.
        self.atomically(|task| {
            task.save()?;
            let journal = &task.journal;
            journal.begin(&mut entry, None, FILES_ONLY.as_ref().ok_or(RuntimeError::Broken)?)?;
            journal.note(
                Some(&entry.id),
                "promotes",
                &json!({ "txn": task.entry().id, "call": call.number() }),
            )?;
            journal.set_manifest(&entry.id, manifest)?;
            journal.add_labels(&entry.id, &labels)?;
            journal.enter(&entry, State::Validating, &seal(&entry, &[], manifest), None)
        })?;
        let (id, mut no_tools) = (entry.id, |_: &Request| Err(String::new()));
        let settlement =
            || Settlement::new(&self.journal, claim.clone(), self.journal.entry(&id)?, self.store.retries);
        let reason = match settlement()?.finish(&mut no_tools) {
            Ok(Settled::Committed(_)) => return Ok(Ok(())),
            Ok(_) => return Err(RuntimeError::Broken),
            Err(error @ RuntimeError::Unfinished { .. }) => {
                return Ok(Err(format!(
                    "its files are not all in place yet, so do not repeat it: the {error}"
                )));
            }
            Err(RuntimeError::Postponed { reason, .. }) => {
                let mut held = settlement()?;
                held.abort("its files could not be put in place", json!({}))?;
                held.advance(None).map(|()| reason)?
            }
            Err(error) => error.to_string(),
        };
        Ok(Err(format!("it changed nothing, and can be made again: {reason}")))
    }

    fn mark_failed(&mut self, call: EventId) {
        let failed = (call.0..self.facts().len()).filter_map(|id| match &self.facts().events[id].body {
            Body::Result(result) if !result.is_part => {
                Some((EventId(id), Body::Result(ToolResult { failed: true, ..result.clone() })))
            }
            _ => None,
        });
        self.recorder.rewrite(Vec::from_iter(failed));
    }

    /// Plans an effect, which leaves as soon as it has passed. The inner error is for the agent.
    pub(super) fn plan_immediate_effect(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
    ) -> Result<Result<Plan, String>> {
        let files = match self.stage() {
            Some(mut stage) => stage.attach(step, normal, &[])?,
            None => self.attach_stored_labels(step, normal).map(|()| Ok(BTreeMap::new()))?,
        };
        Ok(files.map(|files| {
            step.files = files;
            Plan::Run
        }))
    }

    /// Keeps the copies of the call's attachments until it has its result.
    pub(super) fn keep_attachments(&mut self, call: EventId, digests: BTreeMap<String, String>) {
        let claim = self.claim.clone().filter(|_| !digests.is_empty());
        self.attachments.extend(claim.map(|claim| (call, Attachments { claim, digests })));
    }

    /// Gives the request the copies that were kept for its call.
    pub(super) fn with_attachments(&self, call: EventId, mut request: Request) -> Request {
        if let Some(Attachments { claim, digests }) = self.attachments.get(&call) {
            request.files.extend(digests.iter().map(|(name, digest)| (name.clone(), claim.frozen(digest))));
        }
        request
    }
}

/// What a call that has run in the shadow changed, which an approval of it is bound to. The names of git's objects
/// are left out, since they depend on the time.
pub(super) fn changes_of(call: &Call) -> Json {
    let lasting = |paths: &[String]| {
        Json::from_iter(paths.iter().filter(|path| !path.contains(".git/objects/")).cloned())
    };
    json!(call.observed.as_ref().map(|seen| [lasting(&seen.writes), lasting(&seen.deletes)]))
}

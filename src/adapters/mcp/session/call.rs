//! One call: the proxy's own objections to it, its way through the runtime, and the result that the client is given.
//!
//! The session is locked for each step of the runtime, and not while a server works, so calls are in flight together.

use std::path::Path;
use std::sync::PoisonError;

use serde_json::{Value as Json, json};

use super::{Phase, Reply, Session, SessionState};
use crate::adapters::mcp::catalogue::Item;
use crate::adapters::mcp::content::{self, COMMIT, failure, is_built_in, success};
use crate::adapters::mcp::forward::Forwarder;
use crate::adapters::mcp::relay::Caller;
use crate::adapters::mcp::{locked, log, structure};
use crate::runtime::{
    Answer, Command, Proposed, Request, RequestError, RuntimeError, ToolCall, Tools, TransactionId,
};
use crate::tools::built_in::RESOURCE;

const PROTECTED: &str = "it names a path that is part of Tidegate's policy or state";

impl Session {
    pub(in crate::adapters::mcp) fn call(&self, tool: &str, arguments: &Json, caller: Caller) -> Reply {
        let mut forwarder = Forwarder::new(&self.proxy).for_caller(caller);
        let gated = self.gate(tool, arguments, &mut forwarder);
        if !self.proxy.observes() {
            return gated.unwrap_or_else(|reason| failure(reason).into());
        }
        // Not even an error of the proxy's own stops or alters a call that is only observed.
        if forwarder.last_result().is_none() {
            forwarder.send(&Request::new(tool, arguments.clone()));
        }
        let result = forwarder.last_result().unwrap_or_default();
        Reply { whole: Some(result.clone()), ..result.into() }
    }

    /// The error is what to tell the model when the runtime could not go on.
    fn gate(&self, name: &str, arguments: &Json, forwarder: &mut Forwarder) -> Result<Reply, String> {
        let (proxy, tool) = (&self.proxy, self.proxy.catalogue.tool(name));
        let (mut call, mut workspace) = (ToolCall::new(name, arguments.clone()), proxy.workspace());
        let admitted =
            tool.iter().try_for_each(|tool| proxy.workspace_for(tool, arguments).map(|own| workspace = own));
        let uses_files =
            proxy.policy.works_on_files(name) || !proxy.policy.paths_in(name, arguments).is_empty();
        call.workspace = uses_files.then(|| workspace.to_owned());
        let (call, sandbox) =
            match admitted.and_then(|()| self.admit(name, arguments, tool.clone(), workspace)) {
                Ok(sandbox) => (call, sandbox),
                Err(reason) => (call.with_objection(reason), None),
            };
        let server = sandbox.as_ref().map(|(tool, command)| (tool, command, forwarder.clone()));
        #[cfg(target_os = "linux")]
        let (call, warm) = {
            let tool = sandbox.as_ref().map(|(tool, _)| tool);
            let (mut call, tool) =
                (call, tool.filter(|_| proxy.is_immediate() && proxy.policy.only_reads(name)));
            call.reader = tool.map(|tool| proxy.reader(tool, workspace, forwarder));
            (call, tool)
        };
        let (mut id, mut proposed) = self.pass(name, call, server, forwarder)?;
        #[cfg(target_os = "linux")]
        if let (Some(tool), Some(Answer::Refused(_)), Some(_)) =
            (warm, &proposed.answer, forwarder.last_result())
        {
            proxy.renew_copy(&tool.upstream, workspace);
        }

        // A result can bring the content of files that the call did not name. The model is about to read those too.
        let original = forwarder.last_result();
        let brought = original.iter().filter(|_| sandbox.is_none()).flat_map(content::resources_in);
        let read = proxy.file_read(brought.filter(|uri| name != RESOURCE || arguments["uri"] != *uri));
        let failed = matches!(proposed.answer, Some(Answer::Failed(_)));
        if let (Some(Answer::Done(text) | Answer::Failed(text)), Some(read)) = (proposed.answer.clone(), read)
        {
            let is_protected = proxy.names_protected(&read, workspace);
            let call = ToolCall::new(RESOURCE, read);
            let call = if is_protected { call.with_objection(PROTECTED) } else { call };
            (id, proposed) = self.pass(RESOURCE, call, None, &mut |_: &Request| Ok(text.clone()))?;
        }

        let answer = proposed.answer.clone().ok_or(match proxy.stages() {
            true => "The task was aborted while this call ran.",
            false => "The call was made, but its result could not be recorded, and is not shown.",
        })?;
        let not_made = |reply: Reply, outcome| reply.with_outcome(&id, outcome);
        Ok(match &answer {
            Answer::Done(text) if !failed => {
                let mut result = content::shown(text, false, original.as_ref());
                if let Some(original) = &original {
                    let schema = tool.as_ref().and_then(|tool| proxy.output_schema(tool));
                    structure::add(&mut result, text, original, schema, |unread| {
                        proxy.may_show(name, arguments, unread)
                    });
                }
                let whole = original.filter(|whole| is_built_in(name) && content::text_of(whole) == *text);
                Reply { whole, ..result.into() }
            }
            Answer::Done(text) | Answer::Failed(text) => content::shown(text, true, original.as_ref()).into(),
            Answer::Held(receipt) => {
                let mut result = success(format!("{} Call {COMMIT} when the task is done.", answer.text()));
                result["_meta"] = json!({ "tidegate/receipt": receipt, "tidegate/transaction": id });
                result.into()
            }
            Answer::Refused(_) if proposed.awaits_approval => not_made(
                locked(&self.state).awaiting(&id, answer.text(), Some((&proposed, arguments))),
                "refused",
            ),
            Answer::Refused(_) => {
                not_made(failure(answer.text() + &locked(&self.state).hint(Some(name))).into(), "refused")
            }
            Answer::Stopped(_) => {
                let hint = locked(&self.state).hint(None);
                not_made(
                    failure(format!("{}{hint}\nCall {COMMIT} to close it.", answer.text())).into(),
                    "stopped",
                )
            }
        })
    }

    /// The proxy's objection to the call, or else, if its tool works on files, how to start its server on the shadow.
    fn admit(
        &self,
        name: &str,
        arguments: &Json,
        tool: Option<Item>,
        workspace: &Path,
    ) -> Result<Option<(Item, Command)>, String> {
        let proxy = &self.proxy;
        let folder = tool.as_ref().and_then(|tool| tool.upstream.server.folder());
        match tool {
            Some(tool) if tool.has_changed => Err(tool.change_notice()),
            _ if proxy.names_protected(arguments, folder.unwrap_or(workspace)) => Err(PROTECTED.to_owned()),
            Some(tool) if proxy.is_confined(&tool) => {
                let command = proxy.sandbox_command(&tool.upstream, workspace).ok_or_else(|| {
                    format!(
                        "its spec has {name} work on the workspace, which only a server that the proxy starts, on Linux, \
                         can be shown. Files that are kept elsewhere need a spec with `data.read` or `data.write`"
                    )
                })?;
                Ok(Some((tool, command)))
            }
            _ => Ok(None),
        }
    }

    /// Proposes a call, and makes it with `tools` if it passes, unless `server` answers it from the sandbox. It is left
    /// with no answer only if its task has ended meanwhile.
    fn pass(
        &self,
        name: &str,
        call: ToolCall,
        server: Option<(&Item, &Command, Forwarder)>,
        tools: &mut dyn Tools,
    ) -> Result<(TransactionId, Proposed), String> {
        let (id, mut proposed, pending, begun) = self.step(false, |state| {
            let task = state.task()?;
            let proposed = match server.clone() {
                Some((tool, command, forwarder)) => {
                    task.propose_by(call.clone(), command, forwarder.over_socket(tool))?
                }
                None => task.propose([call.clone()])?.pop().ok_or(RuntimeError::Broken)?,
            };
            let pending = proposed.answer.is_none().then(|| task.start(proposed.call)).transpose()?;
            let id = task.id().clone();
            if self.proxy.stages() && !matches!(proposed.answer, Some(Answer::Refused(_))) {
                state.calls.insert(proposed.call, name.to_owned());
            }
            Ok((id, proposed, pending, state.tasks_begun))
        })?;
        if let Some(verdict) = proposed.verdict.as_ref().filter(|_| self.proxy.observes()) {
            format!("{name} would have been stopped. {}", verdict.for_agent()).lines().for_each(log);
        }
        if let Some(attempt) = pending.map(|pending| pending.attempt(tools)) {
            proposed.answer = self.step(true, |state| match &mut state.phase {
                Phase::Open(task) if state.tasks_begun == begun => {
                    task.result(proposed.call, attempt.clone()).map(Some)
                }
                _ => Ok(None),
            })?;
        }
        Ok((id, proposed))
    }

    /// Runs one step under the lock. If it must wait for a call in flight, it is tried again after each other step.
    /// `was_made` says whether its call has reached the server.
    fn step<R>(
        &self,
        was_made: bool,
        step: impl Fn(&mut SessionState) -> Result<R, RuntimeError>,
    ) -> Result<R, String> {
        let mut state = locked(&self.state);
        let outcome = loop {
            match step(&mut state) {
                Err(RuntimeError::Request(RequestError::InFlight(_))) => {
                    state = self.step_ended.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
                outcome => break outcome,
            }
        };
        self.step_ended.notify_all();
        outcome.map_err(|error| {
            if !self.proxy.stages() {
                log(&error.to_string());
                state.phase = Phase::Idle(None);
                let so_far = if was_made {
                    "The call was made, but its result is not shown"
                } else {
                    "The call was not made"
                };
                return format!("{so_far}, since Tidegate met an error: {error}");
            } else if let RuntimeError::ConversationBusy { id, state: busy } = error {
                state.phase = Phase::Waiting(id.clone());
                return format!("The last task ({id:.8}) is still {busy}. Call {COMMIT} to go on with it.");
            }
            log(&error.to_string());
            let text =
                format!("The task is aborted, and nothing that it had staged will take effect: {error}");
            state.phase = Phase::Idle(Some(failure(&text)));
            text
        })
    }
}

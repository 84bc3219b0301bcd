//! One call: the proxy's own objections to it, its way through the runtime, and the result that the client is given.

use serde_json::{Value as Json, json};

use super::{Phase, Reply, Session, SessionState};
use crate::adapters::mcp::catalogue::Item;
use crate::adapters::mcp::config::Address;
use crate::adapters::mcp::content::{self, COMMIT, failure, is_built_in, success};
use crate::adapters::mcp::{locked, log};
use crate::runtime::{Answer, Command, RuntimeError};
use crate::tools::built_in::RESOURCE;

const PROTECTED: &str = "it names a path that is part of Tidegate's policy or state";

impl Session {
    pub(in crate::adapters::mcp) fn call(&self, tool: &str, arguments: Json) -> Reply {
        let state = &mut *locked(&self.state);
        if let Some(observer) = &mut state.observer {
            return observer.call(&state.user_words, tool, arguments);
        }
        state.stage(tool, arguments).unwrap_or_else(|error| failure(state.fail(error)).into())
    }
}

impl SessionState {
    /// Takes in an error of the runtime, and gives what to tell the model.
    fn fail(&mut self, error: RuntimeError) -> String {
        if let RuntimeError::ConversationBusy { id, state } = error {
            let text = format!("The last task ({id:.8}) is still {state}. Call {COMMIT} to go on with it.");
            self.phase = Phase::Waiting(id);
            return text;
        }
        log(&error.to_string());
        let text = format!("The task is aborted, and nothing that it had staged will take effect: {error}");
        self.phase = Phase::Idle(Some(failure(&text)));
        text
    }

    fn stage(&mut self, name: &str, arguments: Json) -> Result<Reply, RuntimeError> {
        let (proxy, forwarder) = (self.proxy.clone(), self.forwarder.clone());
        let tool = proxy.catalogue.tool(name);
        let refused = |reason: String| Ok(failure(Answer::Refused(reason).text()).into());
        if let Some(tool) = tool.as_ref().filter(|tool| tool.has_changed) {
            return refused(tool.change_notice());
        } else if proxy.names_protected(
            &arguments,
            tool.as_ref().and_then(|tool| tool.upstream.server.folder()).unwrap_or(&proxy.workspace),
        ) {
            return refused(PROTECTED.to_owned());
        }
        forwarder.take_last();
        let (asked, is_sandboxed) = (arguments.get("uri").cloned(), proxy.policy.works_on_files(name));
        let mut answer = match tool.filter(|_| is_sandboxed) {
            None => self.task()?.call(name, arguments)?,
            Some(tool) => match self.sandboxed(&tool) {
                Err(reason) => return refused(reason),
                Ok(server) => self.task()?.call_by(name, arguments, &server, move |request, socket| {
                    forwarder.talk(&tool, request, socket)
                })?,
            },
        };
        self.called.insert(name.to_owned());
        let (id, original) = (self.task()?.id().clone(), self.forwarder.take_last());
        // A result can bring the content of files that the call did not name. The model is about to read those too.
        let brought = original.iter().filter(|_| !is_sandboxed).flat_map(content::resources_in);
        let brought =
            brought.filter(|uri| name != RESOURCE || asked.as_ref().is_none_or(|asked| asked != uri));
        if let (Answer::Done(text) | Answer::Failed(text), Some(read)) = (&answer, proxy.file_read(brought)) {
            if proxy.names_protected(&read, &proxy.workspace) {
                return refused(PROTECTED.to_owned());
            }
            answer = match self.forwarder.clone().replaying(text, || self.task()?.call(RESOURCE, read))? {
                Answer::Done(text) if matches!(answer, Answer::Failed(_)) => Answer::Failed(text),
                judged => judged,
            };
        }
        Ok(match &answer {
            Answer::Done(text) => Reply {
                whole: original
                    .clone()
                    .filter(|original| is_built_in(name) && content::text_of(original) == *text),
                ..content::shown(text.clone(), false, original).into()
            },
            Answer::Failed(text) => content::shown(text.clone(), true, original).into(),
            Answer::Held(receipt) => {
                let mut result = success(format!("{} Call {COMMIT} when the task is done.", answer.text()));
                result["_meta"] = json!({ "tidegate/receipt": receipt, "tidegate/transaction": id });
                result.into()
            }
            Answer::Refused(_) => self.awaiting(&id, answer.text(), false)?,
            Answer::Stopped(_) => {
                failure(format!("{}{}\nCall {COMMIT} to close it.", answer.text(), self.hint())).into()
            }
        })
    }

    /// How to start the tool's server on the shadow.
    fn sandboxed(&self, tool: &Item) -> Result<Command, String> {
        let (Address::Program { variables, .. }, Some(program)) =
            (&tool.upstream.server.address, tool.upstream.info().program)
        else {
            return Err(format!(
                "its spec has {} work on the workspace, which only a server that the proxy starts, on Linux, can be \
                 shown. Files that are kept elsewhere need a spec with `data.read` or `data.write`",
                tool.name
            ));
        };
        let mut command = program.command(&self.proxy.workspace);
        command.mounts.extend(self.proxy.options.mounts.iter().cloned());
        command.variables.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        command.timeout = Some(tool.upstream.timeout);
        Ok(command)
    }
}

//! Calls that a program of the host's answers from the sandbox, as a file server does.
//!
//! The program is started for one call, so nothing of it runs on between calls, and whatever the task's files make
//! it run (a git hook, say) is confined with it.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::Stage;
use super::job::Job;
use crate::escape::printable;
use crate::input::json::each_text;
use crate::runtime::command::Dialogue;
use crate::runtime::error::Result;
use crate::runtime::name_of;
use crate::runtime::task::effects::NO_ID_YET;
use crate::runtime::task::step::{Plan, RawResult, Step};
use crate::runtime::tokens::Kind;
use crate::runtime::{Command, Request, RuntimeError};
use crate::tools::call::{NormalCall, given};
use crate::tools::normal::normal_path;
use crate::tools::value::Type;
use crate::tools::{Capability, Role, Tool};
use crate::workspace::Stdin;

/// Of what a program that gave no answer printed, in characters.
const LAST_WORDS: usize = 1_000;

impl Stage<'_> {
    /// `as_given` still has its handles.
    pub(super) fn plan_on_server(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        as_given: Option<&Map<String, Json>>,
        (server, dialogue): (&Command, &Dialogue),
    ) -> Result<Result<Plan, String>> {
        let Some(tool) = normal.tool.as_ref().filter(|tool| self.policy.works_on_files(&tool.name)) else {
            return Ok(Err("its spec does not have it work on files".to_owned()));
        };
        if normal.is_effect && !tool.is_sandboxed() {
            return Ok(Err("it works on files, with no network, so it cannot be given a URL".to_owned()));
        }
        if let Err(reason) = self.admit(step, tool, as_given) {
            return Ok(Err(reason));
        }
        let job = Job::confined(server.clone(), tool);
        let request = Request::new(&tool.name, json!(step.call.arguments));
        let (ours, theirs) =
            UnixStream::pair().map_err(RuntimeError::io("make a socket for", Path::new(&tool.name)))?;
        let checkpoint = self.shadow.checkpoint().map_err(RuntimeError::workspace)?;
        let (ran, answer) = std::thread::scope(|scope| {
            let talking = scope.spawn(|| (dialogue.0)(&request, ours));
            // The other end closes when this returns, which ends the dialogue too.
            (self.execute_on(&job, &step.call, Stdin::Socket(Arc::new(theirs))), talking.join())
        });
        let (ending, mut seen) = match ran? {
            Ok(ran) => ran,
            Err(reason) => return Ok(Err(reason)),
        };
        let answer = answer.map_err(|_| RuntimeError::Broken)?;
        // No rule about changes judges a read, and a call that was cut short may have done half of its work.
        let may_change = tool.capability.is_mutation() || tool.is_sandboxed() || !tool.writes.is_empty();
        if (!may_change || answer.is_none()) && !(seen.writes.is_empty() && seen.deletes.is_empty()) {
            self.shadow.roll_back(checkpoint).map_err(RuntimeError::workspace)?;
            (seen.writes, seen.deletes) = Default::default();
        }
        step.call.observed = Some(Box::new(seen));
        let said = RawResult::from(answer.unwrap_or_else(|| Err(unanswered(&ending))));
        // An answer may repeat what the call was given.
        let substitute = (!step.from.is_empty()).then(|| {
            let outcome = if said.failed { "It failed" } else { "Done" };
            format!("{outcome}. The answer is not shown, since the call holds a hidden value.")
        });
        Ok(Ok(Plan::Ran(RawResult { labels: ending.labels, substitute, ..said })))
    }

    /// Refuses what the sandbox could not serve, and notes where the target really is.
    pub(super) fn admit(
        &mut self,
        step: &mut Step,
        tool: &Tool,
        as_given: Option<&Map<String, Json>>,
    ) -> Result<(), String> {
        if !Kind::Receipt.all_in(&json!(step.call.arguments)).is_empty() {
            return Err(NO_ID_YET.to_owned());
        }
        let is_content = |key: &String| {
            tool.capability == Capability::FileWrite
                && tool.with_role(Role::Content).any(|content| content.key == *key)
        };
        let mut others = as_given.into_iter().flatten().filter(|(key, _)| !is_content(key));
        if others.any(|(_, json)| !Kind::Handle.all_in(json).is_empty()) {
            return Err(
                "of the calls that work on files, a handle can stand only in the text to write".to_owned()
            );
        }
        let mut targets = Vec::new();
        for argument in tool.arguments.iter().filter(|argument| argument.kind == Type::Path) {
            let mut paths = Vec::new();
            if let Some(json) = given(argument, step.call.arguments.as_ref()) {
                each_text(&json, &mut |path| paths.push(path.to_owned()));
            }
            for written in paths {
                let real = name_of(&self.shadow.resolve(&written, argument.role != Role::MovedFrom)?);
                targets
                    .extend((argument.role == Role::Target && real != normal_path(&written)).then_some(real));
            }
        }
        step.call.real_path = targets.pop().filter(|real| targets.is_empty() && !real.is_empty());
        Ok(())
    }
}

fn unanswered(ending: &RawResult) -> String {
    let output = ending.output.clone().unwrap_or_default();
    let printed = String::from_utf8_lossy(&output.stderr);
    let last = String::from_iter(printed.chars().skip(printed.chars().count().saturating_sub(LAST_WORDS)));
    let why = output.failure.unwrap_or_else(|| "it ended".to_owned());
    let last = Vec::from_iter(last.lines().map(printable)).join("\n");
    format!("the server gave no answer in the sandbox, and changed nothing: {why}\n{last}")
        .trim_end()
        .to_owned()
}

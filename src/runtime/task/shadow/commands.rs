//! Commands, which run in the sandbox and are judged by what they were seen to do.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::exposure::{self, Exposure};
use super::job::Job;
use super::setup::Setup;
use super::{Stage, routes};
use crate::runtime::error::Result;
use crate::runtime::journal::labels::Place;
use crate::runtime::labels::PathLabels;
use crate::runtime::task::effects::{NO_ID_YET, stage};
use crate::runtime::task::step::{Plan, RawResult, Step};
use crate::runtime::tokens::Kind;
use crate::runtime::{Command, Delivery, Output, RuntimeError, loss, name_of};
use crate::tools::call::{NormalCall, given};
use crate::tools::observed::Observed;
use crate::tools::release::Phase;
use crate::tools::value::{Type, Values};
use crate::tools::{Role, SECRET, Tool};
use crate::trace::{Body, Call, Event, EventId, ToolResult};
use crate::workspace::worktree::real_path;
use crate::workspace::{self, Attached, Ending, Network, Stdin, Target, read_digest};

use crate::{Gate, Outcome};

const TIMEOUT: Duration = Duration::from_secs(600);
const MOST_OUTPUT: usize = 16_000_000;
/// A headless agent may print every message of a long session.
const MOST_FROM_AGENT: usize = 256_000_000;

impl Stage<'_> {
    pub(super) fn plan_command(
        &mut self,
        step: &mut Step,
        tool: &Tool,
        own: Option<&Command>,
        is_alone: bool,
    ) -> Result<Result<Plan, String>> {
        let normal = self.policy.normalise(&step.call);
        let job = match self.job(step, tool, &normal, own) {
            Ok(job) => job,
            Err(reason) => return Ok(Err(reason)),
        };
        if job.routes.is_none() {
            return Ok(self.execute(&job, &step.call)?.map(|(said, mut seen)| {
                self.record_edits(&job, &step.call, &mut seen);
                step.call.observed = Some(Box::new(seen));
                Plan::Ran(said)
            }));
        }
        if !is_alone {
            return Ok(Err("it is given the network, so it must be made in a turn of its own".to_owned()));
        }
        // It must pass before it runs, so for now its text stands for what it will be seen to do.
        let named = |paths: &Values| paths.items.iter().map(|path| path.as_str().to_owned()).collect();
        let (reads, writes, deletes) = (named(&normal.reads), named(&normal.writes), named(&normal.deletes));
        step.call.observed = Some(Box::new(Observed { reads, writes, deletes, network: true }));
        let mut draft = stage(self.recorder, &step.call, &normal, Phase::Early, BTreeMap::new())?;
        // Only a call that the host runs can be sent again or undone.
        (draft.is_idempotent, draft.undo_is_idempotent) = (false, None);
        Ok(Ok(Plan::Networked(draft, Box::new(job))))
    }

    /// Records the files that are as an agent's own edits left them as a call apart. Its hooks have labelled those by what
    /// its model had seen, so they do not get the labels of all that its commands read.
    fn record_edits(&mut self, job: &Job, run: &Call, seen: &mut Observed) {
        let Some(supervisor) = &job.command.supervisor else { return };
        let is_as_edited = |name: &mut String| {
            let now = || read_digest(self.shadow.peek(Path::new(name))?).ok();
            supervisor.edited(&self.shadow.root().join(&*name)).is_some_and(|then| now() == Some(then))
        };
        let writes = Vec::from_iter(seen.writes.extract_if(.., is_as_edited));
        if !writes.is_empty() {
            let observed = Some(Box::new(Observed { writes, ..Observed::default() }));
            let mut edits = Call { observed, ..run.clone() };
            loss::inspect_staged(self.policy, self.shadow, &mut edits);
            let call = self.recorder.push(Body::Call(edits));
            self.recorder.push(Body::Result(ToolResult::new(call, String::new(), false)));
        }
    }

    fn job(
        &mut self,
        step: &Step,
        tool: &Tool,
        normal: &NormalCall,
        own: Option<&Command>,
    ) -> Result<Job, String> {
        let (arguments, limits) = (step.call.arguments.as_ref(), &tool.confinement);
        if !step.from.is_empty() {
            return Err(
                "a handle cannot stand in a command, where its value could be run; write it to a file"
                    .to_owned(),
            );
        }
        if !Kind::Receipt.all_in(&json!(arguments)).is_empty() {
            return Err(NO_ID_YET.to_owned());
        }
        let texts: Vec<_> = tool
            .arguments
            .iter()
            .filter(|argument| argument.kind == Type::Command)
            .filter_map(|argument| given(argument, arguments))
            .collect();
        let script = |text: &str| {
            let shell = if Path::new("/bin/bash").exists() { "bash" } else { "sh" };
            Command::new([shell, "-c", text])
        };
        let command = match (
            own,
            texts.iter().map(|text| &**text).collect::<Vec<_>>().as_slice(),
            &limits.command,
        ) {
            (Some(own), ..) => own.clone(),
            (_, [Json::String(text)], _) | (_, [], Some(text)) => script(text),
            (_, [Json::Array(words)], _) if words.iter().all(Json::is_string) => {
                Command::new(words.iter().filter_map(Json::as_str))
            }
            _ if tool.runs_commands() => {
                return Err(format!("{} must be given one command, as a text or a list of words", tool.name));
            }
            _ => {
                return Err(format!(
                    "the spec of {} has no command argument and no `sandbox.command`, so there is nothing to run",
                    tool.name
                ));
            }
        };
        if command.words.is_empty() {
            return Err("the command is empty".to_owned());
        }
        let folder = tool.with_role(Role::Folder).find_map(|argument| given(argument, arguments));
        let folder = match command.folder.as_os_str().is_empty() {
            true => self.shadow.resolve(folder.as_deref().and_then(Json::as_str).unwrap_or("."), true)?,
            false => command.folder.clone(),
        };
        let is_listed = |program| limits.network.iter().any(|pattern| pattern.matches(program));
        let network = match tool.runs_commands() {
            // Each of its contacts is judged when it is made.
            _ if command.supervisor.is_some() => false,
            true => {
                normal.is_effect
                    && normal.programs.gap.is_none()
                    && !normal.programs.is_empty()
                    && normal.programs.items.iter().all(is_listed)
            }
            false => !limits.network.is_empty(),
        };
        let text = Vec::from_iter(command.words.iter().map(|word| word.to_string_lossy())).join(" ");
        let mut routes = network.then(|| routes::routes(&normal.destinations, &text, self.shadow.root()));
        let mut job = Job::confined(command, tool);
        job.command.variables.retain(|(name, value)| {
            let take = |routes| {
                routes::take_proxy_setting(routes, &name.to_string_lossy(), &value.to_string_lossy())
            };
            !(routes.as_mut().is_some_and(take)
                || tool.runs_commands() && exposure::is_spare(self.policy, normal, &text, name, value))
        });
        if job.command.has_user_setup {
            job.setup = Setup::find(self.policy, self.shadow.root(), &folder, network);
            job.setup.mounts.retain(|own| !job.command.mounts.iter().any(|given| own.starts_with(given)));
        }
        Ok(Job { folder, routes, ..job })
    }

    /// Runs a command that has the network, and records what it was seen to do. It has passed by its text alone.
    pub(crate) fn run_networked(&mut self, event: EventId, call: Call, job: &Job) -> Result<RawResult> {
        self.recorder.mark_effect(event, Delivery::Sending, None);
        self.recorder.save(self.journal)?;
        let ran = self.execute(job, &call);
        let never_ran = matches!(ran, Err(RuntimeError::NoSandbox(_)));
        if ran.is_ok() || never_ran {
            self.recorder.mark_effect(event, if never_ran { Delivery::Failed } else { Delivery::Sent }, None);
            self.recorder.save(self.journal)?;
        }
        let (said, seen) = ran?
            .unwrap_or_else(|reason| (Err(reason).into(), Observed { network: true, ..Observed::default() }));
        let mut call = Call { observed: Some(Box::new(seen)), ..call };
        loss::inspect_staged(self.policy, self.shadow, &mut call);
        self.recorder.rewrite([(event, Body::Call(call))]);
        Ok(said)
    }

    /// The inner error is for the agent: the command changed nothing.
    fn execute(&mut self, job: &Job, call: &Call) -> Result<Result<(RawResult, Observed), String>> {
        self.execute_on(job, call, if job.command.takes_input { Stdin::Inherit } else { Stdin::Null })
    }

    pub(super) fn execute_on(
        &mut self,
        job: &Job,
        call: &Call,
        stdin: Stdin,
    ) -> Result<Result<(RawResult, Observed), String>> {
        let (policy, root, stored) =
            (self.policy.clone(), self.shadow.root().to_owned(), self.journal.labels()?);
        let by_path = RefCell::new(PathLabels::new(&policy).within(self.recorder.folders()));
        let network = job.routes.is_some();
        let (facts, index) = (self.recorder.facts(), &self.recorder.labels);
        let stored_on = |path: &Path| stored.get(&Place::File(real_path(&root, path))).into_iter().flatten();
        // Reads outside the workspace are not observed, so secrets there are always out of view.
        let is_hidden = |path: &Path| {
            (network || path.is_absolute())
                && (by_path.borrow_mut().labels(&name_of(path)).contains(SECRET)
                    || stored_on(path).any(|label| label == SECRET)
                    || network && index.of_file(facts, &name_of(path)).contains(SECRET))
        };
        let Job { command, folder, routes, is_arbitrary, setup } = job;
        let mut exposure = Exposure::new(&policy, self.recorder.folders());
        command
            .variables
            .iter()
            .filter(|_| *is_arbitrary)
            .for_each(|(name, value)| exposure.add_variable(name, value));
        // Opening it afresh leaves the command's own position in it alone.
        if matches!(stdin, Stdin::Inherit)
            && let Some(input) = std::fs::canonicalize("/proc/self/fd/0").ok().filter(|input| input.is_file())
        {
            exposure.add_file(&input, std::fs::File::open(&input), stored_on(&input).cloned().collect());
        }
        let exposure = RefCell::new(exposure);
        let on_read = |path: &Path, file| {
            exposure.borrow_mut().add_file(path, file, stored_on(path).cloned().collect())
        };
        let may_send = |target: &Target| match command.supervisor {
            Some(_) => exposure.borrow_mut().may_contact(target, &self.recorder.options),
            None => exposure.borrow_mut().may_send(&facts.events, &self.recorder.options),
        };
        let supervisor = command.supervisor.as_ref();
        let (options, observes) = (&self.recorder.options, self.recorder.entry.mode.observes());
        // A call that has the network is in the trace already.
        let earlier = &facts.events[..facts.events.len() - usize::from(network)];
        // Output is withheld from a command that is stopped, lest it show a file that may not be read. Which files it
        // has read is known for sure only at its end, so until then it is taken to have read them all.
        let may_stream = |files: Vec<PathBuf>| {
            let reads = files.iter().map(|file| name_of(file)).collect();
            let observed = Some(Box::new(Observed { reads, ..Observed::default() }));
            let call = Body::Call(Call { observed, ..call.clone() });
            let call = Event {
                time: Some(Timestamp::now()).max(earlier.last().and_then(|last| last.time)),
                ..call.into()
            };
            let verdict = || Gate::on(&policy, [earlier, &[call]].concat(), options).so_far();
            observes || verdict().is_ok_and(|verdict| verdict.outcome() != Outcome::Abort)
        };
        let attached = command.is_attached.then(|| Attached {
            may_stream: &may_stream,
            has_streamed: false.into(),
            most_shown: command.most_output,
            signal: &command.signal,
        });
        let is_watched = command.is_attached
            && (io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal());
        let timeout = command.timeout.unwrap_or(if is_watched { Duration::MAX } else { TIMEOUT });
        let most_output =
            command.most_output.unwrap_or(if supervisor.is_some() { MOST_FROM_AGENT } else { MOST_OUTPUT });
        let ran = self.shadow.run(&workspace::Command {
            words: command.words.clone(),
            folder: folder.clone(),
            environment: [
                &setup.variables[..],
                &Vec::from_iter(supervisor.iter().flat_map(|own| own.variables())),
                &command.variables,
            ]
            .concat(),
            installed: [&setup.installed[..], &command.installation].concat(),
            mounts: [&setup.mounts[..], &command.mounts].concat(),
            empty_folders: command.empty_folders.clone(),
            packages: setup.packages.clone(),
            home_files: setup.home_files.clone(),
            network: supervisor
                .map(|own| own.routes())
                .or(routes.clone())
                .map(|routes| Network { routes, may_send: &may_send }),
            on_read: is_arbitrary.then_some(&on_read),
            hide: network.then_some(&is_hidden),
            hide_in_mounts: Some(&is_hidden),
            timeout,
            most_output,
            most_memory: command.most_memory,
            most_processes: command.most_processes,
            most_disk: command.most_disk,
            stdin,
            attached: attached.as_ref(),
            supervisor: supervisor.cloned(),
        });
        let mut ran = match ran {
            Err(workspace::Error::Protected(_)) => {
                return Ok(Err(
                    "it tried to change Tidegate's policy or state, or a file hidden from it, so none of its changes were kept"
                        .to_owned(),
                ));
            }
            Err(error @ workspace::Error::BadCommand(_)) => return Ok(Err(error.to_string())),
            ran => ran.map_err(RuntimeError::workspace)?,
        };
        let reads = match ran.reads {
            Some(reads) => reads,
            // What was not seen may have been any file that matters: one with a label, or written by this task.
            None => {
                let mut files =
                    self.shadow.files_under(Path::new("")).map_err(RuntimeError::io("list", &root))?;
                files.extend(ran.deletes.iter().cloned());
                files.retain(|file| {
                    let name = name_of(file);
                    let matters = !by_path.borrow_mut().labels(&name).is_empty()
                        || stored_on(file).next().is_some()
                        || facts.lineage().writer(&name).is_some();
                    matters && !is_hidden(file)
                });
                files
            }
        };
        let mut labels = BTreeSet::new();
        for file in &reads {
            labels.extend(stored_on(file).cloned());
            // A rule about one reading tool is a rule about the file, whichever way it is read.
            labels.extend(by_path.borrow_mut().labels(&name_of(file)).iter().cloned());
        }
        let exposure = exposure.into_inner();
        ran.failed_contacts.extend(exposure.refused_contacts());
        let stop =
            exposure.stop().map(str::to_owned).or(ran.objection.map(|objection| objection.to_string()));
        let failure = match ran.ending {
            _ if stop.is_some() => stop,
            Ending::Exited(0) => None,
            Ending::Exited(status) => Some(format!("it exited with status {status}")),
            Ending::Interrupted => Some("it was interrupted".to_owned()),
            Ending::Exceeded(limit) => Some(format!("it was stopped at its limit of {limit}")),
            Ending::TimedOut => Some(format!("it was stopped at its time limit of {timeout:?}")),
            Ending::TooMuchOutput => {
                Some(format!("it was stopped at its limit of {most_output} bytes of output"))
            }
        };
        let limit = match ran.ending {
            Ending::TimedOut => Some("time"),
            Ending::TooMuchOutput => Some("output"),
            Ending::Exceeded(limit) => Some(limit.name()),
            Ending::Exited(_) | Ending::Interrupted => None,
        };
        // A program that heeds no proxy fails where we cannot see it.
        let has_failed_unseen =
            ran.failed_contacts.is_empty() && failure.is_some() && exposure.stop().is_none();
        let reach = routes.iter().filter(|_| has_failed_unseen);
        let reach = reach.map(|routes| {
            format!("the command could contact only {routes}, through the proxy in $HTTPS_PROXY")
        });
        let has_streamed = attached.is_some_and(|attached| attached.has_streamed.get());
        let shown = if has_streamed { [ran.stdout.len(), ran.stderr.len()] } else { [0, 0] };
        for note in ran.failed_contacts.into_iter().chain(reach) {
            ran.stderr.extend(format!("tidegate: {note}\n").bytes());
        }
        let printed = String::from_utf8_lossy(&[&ran.stdout[..], &ran.stderr].concat()).into_owned();
        let has_only_printed =
            !network && !is_watched && failure.is_none() && ran.writes.is_empty() && ran.deletes.is_empty();
        labels.extend(exposure.labels(has_only_printed.then_some(&printed)));
        let names = |paths: &[PathBuf]| paths.iter().map(|path| name_of(path)).collect();
        let seen = Observed {
            reads: names(&reads),
            writes: names(&ran.writes),
            deletes: names(&ran.deletes),
            network,
        };
        let said = RawResult {
            text: failure.as_ref().map_or_else(|| printed.clone(), |failure| format!("{failure}\n{printed}")),
            failed: failure.is_some(),
            labels,
            substitute: None,
            output: Some(Output {
                stdout: ran.stdout.split_off(shown[0]),
                stderr: ran.stderr.split_off(shown[1]),
                failure,
                limit,
            }),
        };
        Ok(Ok((said, seen)))
    }
}

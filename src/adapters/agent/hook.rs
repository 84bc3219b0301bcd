//! Has the hook command answer an event. It runs outside the agent's sandbox, in one of its own in which the shadow
//! stands at the workspace's path, so that it looks at the files that the agent sees.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, path};

use serde_json::Value as Json;

use super::Error;
use crate::adapters::hooks::command::Options;
use crate::runtime::{RuntimeError, Store, private_folder};
use crate::trace::HookEvent;

pub(super) struct Hook {
    /// Bubblewrap's options that come before those for the shadow.
    view: Vec<OsString>,
    words: Vec<OsString>,
    search: OsString,
}

/// How the hook command ended, and what it printed on the stream that the agent reads in that case.
#[derive(Default)]
pub(super) struct Reply {
    status: u8,
    text: Vec<u8>,
}

impl Hook {
    pub(super) fn new(
        options: &Options,
        store: &Store,
        workspace: &Path,
        private: &Path,
    ) -> Result<Self, Error> {
        let state = store.home.canonicalize().map_err(RuntimeError::io("open", &store.home))?;
        if state.starts_with(workspace) {
            return Err(Error::InWorkspace("Tidegate's state folder"));
        }
        // The shadow covers the real workspace, which may hold the policy or this program.
        let uncovered = private.join("workspace");
        private_folder(&uncovered)?;
        let real = |file: io::Result<PathBuf>| {
            let file = file.and_then(|file| file.canonicalize());
            let file = file.map_err(RuntimeError::io("find the policy and the hook for", workspace))?;
            Ok::<_, Error>(file.strip_prefix(workspace).map_or(file.clone(), |inside| uncovered.join(inside)))
        };
        let mut words =
            vec![real(env::current_exe())?.into(), "hook".into(), options.agent.to_string().into()];
        // A process that stayed would go on seeing the shadow as it was.
        words.extend(
            ["--linger", "0s"].into_iter().chain(options.observes.then_some("--observe")).map(OsString::from),
        );
        words.extend(
            options.service.iter().flat_map(|service| ["--service".into(), service.to_string().into()]),
        );
        if let Some(policy) = &options.policy {
            words.extend(["--policy".into(), real(path::absolute(policy))?.into()]);
        }
        let own =
            ["--unshare-user", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--chdir", "/"];
        let mut view = Vec::from_iter(own.map(OsString::from));
        view.extend(["--bind".into(), state.clone().into(), state.clone().into()]);
        view.extend(["--ro-bind".into(), workspace.into(), uncovered.into()]);
        view.extend(["--setenv".into(), "TIDEGATE_HOME".into(), state.into()]);
        // It runs `git`, which must not be one that the agent wrote.
        let search = env::var_os("PATH").unwrap_or_default();
        let is_outside = |folder: &PathBuf| {
            folder.is_absolute() && folder.canonicalize().is_ok_and(|real| !real.starts_with(workspace))
        };
        let search = env::join_paths(env::split_paths(&search).filter(is_outside)).unwrap_or_default();
        Ok(Self { view, words, search })
    }

    /// `shadow` has the options with which `bubblewrap` shows it.
    pub(super) fn ask(&self, bubblewrap: &Path, shadow: &[OsString], event: &HookEvent) -> io::Result<Reply> {
        let mut command = Command::new(bubblewrap);
        command
            .args(&self.view)
            .args(shadow)
            .arg("--")
            .args(&self.words)
            .env("PATH", &self.search)
            .process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let bytes = serde_json::to_vec(&event.members)?;
        // If it has ended already, its output says why.
        _ = child.stdin.take().map(|mut input| input.write_all(&bytes));
        let output = child.wait_with_output()?;
        Ok(match output.status.success() {
            true => Reply { status: 0, text: output.stdout },
            // The only status that every agent takes for a denial.
            false => Reply { status: 2, text: output.stderr },
        })
    }
}

impl Reply {
    pub(super) fn has_passed(&self) -> bool {
        let answer = serde_json::from_slice::<Json>(&self.text).unwrap_or_default();
        let decision = &answer["hookSpecificOutput"]["permissionDecision"];
        self.status == 0 && answer["decision"].is_null() && (decision.is_null() || decision == "allow")
    }

    /// As the hook's program in the sandbox reads it.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        [&[self.status], &self.text[..]].concat()
    }
}

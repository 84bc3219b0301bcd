//! Says what the hooks enforce on this machine, and finds what is wrong with the set-up. It uses no network.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use rustix::fs::Access;
use serde::Serialize;

use super::connection::Connection;
use super::installed::Installed;
use super::managed::{first_private, z3_library};
use super::places::Scope;
use super::{Error, load};
use crate::escape::{self, shown};
use crate::runtime::{RuntimeError, Store};
use crate::trace::Agent;
use crate::{Engine, Options, Policy};

/// What is enforced on this machine, for this user and in the current folder. Its texts are safe to print.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Each installation of the hooks.
    pub hooks: Vec<HookStatus>,
    /// Each service that this user is connected to.
    pub services: Vec<ServiceStatus>,
    /// Where each store is: the default one, and any other that hooks use.
    pub stores: Vec<String>,
    /// The version of Z3, and where it was loaded from.
    pub z3: String,
    /// Whether commands can be sandboxed.
    pub sandbox: String,
    /// What is wrong, each with its remedy.
    pub findings: Vec<String>,
}

/// One installation of the hooks.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct HookStatus {
    /// As `hook install` names it.
    pub agent: String,
    /// Whose settings they are in.
    pub scope: Scope,
    /// The settings file.
    pub file: String,
    /// `enforce`, `observe`, or `off` if the agent does not run them.
    pub mode: &'static str,
    /// Where the policy comes from.
    pub policy: String,
}

/// A service that gives the policy and takes summaries of stops.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ServiceStatus {
    /// Its address.
    pub url: String,
    /// The service's digest of the policy that is kept here.
    pub policy: Option<String>,
    /// How many seconds ago that was last found to be the service's policy.
    pub age: u64,
    /// How many summaries wait to be sent.
    pub pending: usize,
}

impl Status {
    /// Looks at the set-up. Managed settings are looked for under `root`.
    pub fn check(root: &Path) -> Self {
        let (installed, unreadable) = Installed::all(root);
        let mut status = Self::default();
        status.findings.extend(unreadable.iter().map(|error| match error {
            Error::Settings(file, cause) => format!("{} cannot be checked: {cause}", escape::path(file)),
            other => shown(&other.to_string()),
        }));
        if installed.is_empty() {
            status.findings.push("no agent has the hooks; run `tidegate hook install AGENT`".to_owned());
        }
        let (default, mut homes) = (Store::default_home().ok(), Vec::new());
        for home in installed.iter().filter_map(|own| own.home.as_ref()).chain(&default) {
            if !homes.contains(&home) {
                status.check_store(home, Some(home) == default.as_ref());
                homes.push(home);
            }
        }
        for (index, own) in installed.iter().enumerate() {
            let is_twin =
                |other: &&Installed| other.agent == own.agent && other.off.is_none() && own.off.is_none();
            status.check_hooks(own, installed[..index].iter().find(is_twin));
        }
        status.check_z3();
        status.check_sandbox();
        status
    }

    fn check_hooks(&mut self, own: &Installed, twin: Option<&Installed>) {
        let (agent, file, again) = (own.agent, escape::path(&own.file), own.command(None));
        let mut find = |problem: String| self.findings.push(format!("{agent} ({}): {problem}", own.scope));
        own.off.iter().for_each(|cause| find(format!("the hooks do not run, because {cause}")));
        if let Some(twin) = twin {
            let remedy = format!("tidegate hook uninstall {agent} --scope {}", twin.scope);
            let other = escape::path(&twin.file);
            find(format!("the hooks are in {other} too, so each call counts twice; run `{remedy}`"));
        }
        if !own.missing.is_empty() {
            find(format!("there is no hook for {}; run `{again}`", own.missing.join(", ")));
        }
        let program = found_in_path(&own.program);
        if let Some(problem) = problem_of_program(program.as_deref()) {
            find(format!("the hooks run {}, which {problem}; run `{again}`", escape::path(&own.program)));
        }
        let (service, mut needed) =
            (own.service(), Vec::from_iter(program.into_iter().chain([own.file.clone()])));
        match load(own.policy(), service.as_ref(), own.home.as_deref()) {
            Ok(policy) => {
                problem_of_policy(&policy, agent).into_iter().for_each(&mut find);
                needed.extend(own.policy().iter().flat_map(|_| policy.0.files.clone()));
            }
            Err(error) => {
                let effect = if own.observes() { "nothing is recorded" } else { "every call is denied" };
                let cause = Vec::from_iter(error.to_string().trim_end().lines().map(shown)).join("\n");
                find(format!("{effect}: {}", cause.trim_start_matches("error: ")));
            }
        }
        if let Some(private) = first_private(needed).filter(|_| own.scope == Scope::Managed) {
            find(format!("other users cannot read {}, which the hooks need", escape::path(&private)));
        }
        self.hooks.push(HookStatus {
            agent: agent.to_string(),
            scope: own.scope,
            file,
            mode: match (&own.off, own.observes()) {
                (Some(_), _) => "off",
                (None, true) => "observe",
                (None, false) => "enforce",
            },
            policy: match (service, own.policy()) {
                (Some(service), _) => service.to_string(),
                (None, Some(path)) => escape::path(path),
                (None, None) => "the built-in coding pack".to_owned(),
            },
        });
    }

    fn check_store(&mut self, home: &Path, is_default: bool) {
        let is_shared = is_default && env::var_os("TIDEGATE_STORE").is_some_and(|url| !url.is_empty());
        let name = if is_shared { "PostgreSQL, from TIDEGATE_STORE".to_owned() } else { escape::path(home) };
        if !is_shared && !home.exists() {
            return self.stores.push(format!("{name} (not made yet)"));
        }
        self.stores.push(name);
        let opened = if is_default { Store::new() } else { Store::open(home) };
        let checked = opened.map_err(Error::from).and_then(|store| {
            store.records_after(&Default::default(), 1)?;
            Connection::all(home).iter().try_for_each(|connection| self.check_service(connection, &store))
        });
        self.findings.extend(checked.err().map(|error| shown(&format!("the store cannot be used: {error}"))));
    }

    fn check_service(&mut self, connection: &Connection, store: &Store) -> Result<(), Error> {
        let Some(mut progress) = connection.progress() else { return Ok(()) };
        self.findings.extend(progress.failure.as_ref().map(|failure| {
            let failure = Vec::from_iter(failure.trim_end().lines().map(shown)).join("\n");
            format!("the last good policy stays in force until `tidegate hook sync` succeeds. {failure}")
        }));
        self.services.push(ServiceStatus {
            url: connection.service.to_string(),
            policy: connection.policy().ok().map(|(_, digest)| digest),
            age: SystemTime::now().duration_since(progress.fetched).unwrap_or(Duration::ZERO).as_secs(),
            pending: connection.count_pending(store, &mut progress)?,
        });
        Ok(())
    }

    /// Has the solver itself judge a trace whose verdict is known.
    fn check_z3(&mut self) {
        const PROBE: &str =
            r#"invariant no_reply { forbid m: reply } test "probe" { reply "x" expect abort }"#;
        let place = z3_library().map(|library| format!(", from {}", escape::path(&library)));
        self.z3 = crate::z3_version() + &place.unwrap_or_default();
        let options = Options { engine: Engine::Smt, ..Options::default() };
        let results =
            Policy::from_sources([("probe.tide", PROBE)]).ok().and_then(|own| own.test(&options).ok());
        if results.is_none_or(|results| results.iter().any(|result| result.failure.is_some())) {
            self.findings.push("Z3 gives a wrong answer; install Tidegate again".to_owned());
        }
    }

    fn check_sandbox(&mut self) {
        if !cfg!(target_os = "linux") {
            return self.sandbox = "none on this system; the hooks need none".to_owned();
        }
        let mut probe = Command::new(found_in_path(Path::new("bwrap")).unwrap_or("/usr/bin/bwrap".into()));
        probe.args(
            "--unshare-all --unshare-user --ro-bind / / --proc /proc --dev /dev /bin/sh -c :".split(' '),
        );
        let problem = match probe.stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return self.sandbox = "bubblewrap works".to_owned(),
            Ok(output) => {
                format!("bubblewrap fails ({})", shown(String::from_utf8_lossy(&output.stderr).trim()))
            }
            Err(_) => "the package `bubblewrap` is not installed".to_owned(),
        };
        self.findings.push(format!("{problem}, so `tidegate run` cannot work; the hooks do not need it"));
        self.sandbox = "none".to_owned();
    }
}

fn found_in_path(program: &Path) -> Option<PathBuf> {
    let search = env::var_os("PATH").unwrap_or_default();
    let places = match program.components().count() {
        1 => env::split_paths(&search).filter(|own| own.is_absolute()).map(|own| own.join(program)).collect(),
        _ => vec![program.to_owned()],
    };
    places.into_iter().find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}

/// A project's settings could name any program, so only a copy of this very one is started.
fn problem_of_program(program: Option<&Path>) -> Option<&'static str> {
    let (Some(program), Ok(own)) = (program, env::current_exe()) else {
        return program.is_none().then_some("is missing or cannot be run");
    };
    let size = |path: &Path| path.metadata().ok().map(|found| found.len());
    if program.canonicalize().ok() == own.canonicalize().ok() {
        None
    } else if size(program) != size(&own) || fs::read(program).ok() != fs::read(&own).ok() {
        Some("is another build than this one")
    } else {
        let starts = Command::new(program).arg("--version").output().is_ok_and(|own| own.status.success());
        (!starts).then_some("does not start, as when its Z3 library is not beside it")
    }
}

fn problem_of_policy(policy: &Policy, agent: Agent) -> Option<String> {
    let shell = if agent == Agent::Gemini { "run_shell_command" } else { "Bash" };
    if policy.tool(shell).is_none() {
        return Some(format!("the policy has no spec for the tool {shell}; add `use packs.coding` to it"));
    }
    let results = policy.test(&Options { explain: false, ..Options::default() }).map_err(RuntimeError::from);
    let failed = results.ok()?.into_iter().find(|result| result.failure.is_some())?;
    Some(shown(&format!("the policy's test \"{}\" fails, at {}", failed.name, failed.location)))
}

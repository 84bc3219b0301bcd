//! `tidegate allow`

use std::env;
use std::io::Write;
use std::path::{self, Path, PathBuf};

use similar::TextDiff;
use tidegate::escape::{self, shown};
use tidegate::gate::{Exception, PolicyFile};
use tidegate::hook::Installed;
use tidegate::{Options, Policy, Store, Trace, TransactionId};

use super::outcome::{count, short};
use super::{Engine, Failure, Limits, Status, store};
use crate::learn::{self, Learned};

const NEW_POLICY: &str = "// The built-in pack, and your exceptions to it.\nuse packs.coding\n";

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if it now passes, 1 if no safe line lets it, 2 on an error.")]
pub(super) struct Arguments {
    /// The transaction that the stop's message names, or the start of its id
    id: String,
    /// The call or reply, by the number in that message [default: the last that was stopped]
    #[arg(value_name = "NUMBER")]
    event: Option<usize>,
    /// The policy to add to [default: the one that made the stop; for the built-in pack, ~/.config/tidegate/policy.tide]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// What was wrong is that a file was taken for secret
    #[arg(long)]
    not_secret: bool,
    /// Show the change, and do not make it
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    limits: Limits,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let (store, options) = (store::open()?, arguments.limits.options(Engine::Auto));
    let id = store.find(&arguments.id)?;
    let (event, trace) = stop(&store, &id, arguments.event)?;
    let conversation = store.summary(&id)?.conversation.unwrap_or_default();
    let mut hooks = Installed::all(Path::new("/")).0;
    hooks.retain(|own| conversation.starts_with(&format!("{}:", own.agent)));
    let (policy, path) = policy_to_edit(arguments, store.policy(&id)?, &hooks)?;

    let stop = format!("{} #{event}", short(&id));
    let find = |kind| {
        let found = learn::except(&policy, (stop.clone(), trace.clone()), kind, &options);
        found.map_err(|error| Failure::Input(shown(&error.to_string())))
    };
    let learned = find(if arguments.not_secret { Exception::NotSecret } else { Exception::Action })?;
    let has_other_way = !arguments.not_secret && find(Exception::NotSecret)?.fixed > 0;
    let other_way = "If the mistake is that a file was taken for secret, use --not-secret instead.";
    let edited = match pinned(&policy, &learned, &trace, &options) {
        _ if learned.passed > 0 => {
            writeln!(out, "{stop} passes under the policy as it is now, so nothing was changed.")?;
            path.iter().try_for_each(|path| say_how_to_enforce(path, &hooks, out))?;
            return Ok(Status::Passed);
        }
        Ok(edited) => edited,
        Err(reason) => {
            writeln!(out, "No safe line lets {stop} pass, so nothing was changed.\n{}.", shown(&reason))?;
            has_other_way.then(|| writeln!(out, "{other_way}")).transpose()?;
            if store.summary(&id)?.awaiting.contains(&event) {
                writeln!(out, "`tidegate approve {} {event}` lets it be made once.", short(&id))?;
            }
            return Ok(Status::Stopped);
        }
    };
    let (old, new) = (policy.files(), edited.files());
    let is_saved = |file: &&PolicyFile| path.is_none() || file.path.exists();
    let old = Vec::from_iter(old.iter().filter(is_saved).cloned());
    for file in new.iter().filter(|file| !old.contains(file)) {
        let before = old.iter().find(|own| own.path == file.path).map_or("", |own| &own.text);
        let name = escape::path(&file.path);
        let diff = TextDiff::from_lines(before, &file.text).unified_diff().header(&name, &name).to_string();
        diff.lines().try_for_each(|line| writeln!(out, "{}", shown(line)))?;
    }
    let results = edited.test(&options).map_err(|error| Failure::Input(error.to_string()))?;
    let failing = Vec::from_iter(results.iter().filter(|result| result.failure.is_some()));
    writeln!(out, "\nWith this, {stop} passes, and so do {}.", count(results.len() - failing.len(), "test"))?;
    for test in failing {
        writeln!(
            out,
            "{}",
            shown(&format!("The test \"{}\" at {} fails, as it did before.", test.name, test.location))
        )?;
    }
    has_other_way.then(|| writeln!(out, "{other_way}")).transpose()?;
    match path {
        _ if arguments.dry_run => writeln!(out, "Nothing was changed.")?,
        None => {
            let advice = "Send this to whoever keeps it, or name a copy with --policy";
            writeln!(out, "Nothing was changed, since that policy is not in a file here. {advice}.")?;
            return Ok(Status::Stopped);
        }
        Some(path) => {
            let changed = Vec::from_iter(
                new.iter().filter(|own| !old.contains(own)).map(|own| (own.path.clone(), own)),
            );
            writeln!(out, "Wrote {}.", super::learn::save(&changed, &old)?.join(" and "))?;
            say_how_to_enforce(&path, &hooks, out)?;
        }
    }
    Ok(Status::Passed)
}

/// The number of the stopped event, and the trace that ends with it.
fn stop(store: &Store, id: &TransactionId, wanted: Option<usize>) -> Result<(usize, Trace), Failure> {
    let records = store.audit(Some(id))?;
    let mut stops = records
        .iter()
        .rev()
        .filter(|record| record.stop().is_some())
        .filter_map(|record| Some((usize::try_from(record.detail["event"].as_u64()?).ok()?, record)));
    let missing = || {
        let which =
            wanted.map_or("no call or reply".to_owned(), |event| format!("no call or reply #{event}"));
        Failure::Input(format!(
            "{which} of {} was stopped; `tidegate report` lists those that were",
            short(id)
        ))
    };
    let (event, record) =
        stops.find(|(event, _)| wanted.is_none_or(|own| own == *event)).ok_or_else(missing)?;
    if let Some((_, reason)) = record.broken_rules().into_iter().find(|(rule, _)| *rule == "the guard") {
        return Err(Failure::Input(format!("no policy can allow what the guard stops: {}", shown(reason))));
    }
    Ok((event, store.trace(id)?.ending_at(event).ok_or_else(missing)?))
}

/// The policy as it is now, and its own file. One that came from a service, or as text, has none.
fn policy_to_edit(
    arguments: &Arguments,
    made: Policy,
    hooks: &[Installed],
) -> Result<(Policy, Option<PathBuf>), Failure> {
    let root = |policy: &Policy| policy.files().first().map(|file| file.path.clone());
    let is_pack = made.origin().is_none() && root(&made) == root(&Policy::coding()?);
    let path = match (&arguments.policy, made.origin()) {
        (Some(path), _) => path.clone(),
        (None, Some(path)) => path.to_owned(),
        (None, None) if !is_pack || hooks.iter().any(|own| own.service().is_some()) => {
            return Ok((made, None));
        }
        (None, None) => {
            let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
            let settings = folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.join(".config")));
            settings
                .ok_or(Failure::Input("HOME is not set; name a policy with --policy".to_owned()))?
                .join("tidegate")
        }
    };
    let is_file = path.is_file() || path.extension().is_some_and(|extension| extension == "tide");
    let path = path::absolute(if is_file { path } else { path.join("policy.tide") })?;
    let policy = match path.to_str().filter(|_| is_pack && !path.exists()) {
        Some(name) => Policy::from_sources([(name, NEW_POLICY)])?,
        None => Policy::load(&path)?,
    };
    Ok((policy, Some(path)))
}

/// The policy with the exceptions and their test, or else why there is none.
fn pinned(policy: &Policy, learned: &Learned, trace: &Trace, options: &Options) -> Result<Policy, String> {
    if let Some(unfixed) = learned.unfixed.first() {
        return Err(format!("{}: {}", unfixed.cause.invariant, unfixed.reason));
    }
    let mut edits = Vec::from_iter(learned.proposals.iter().map(|own| own.edit.clone()));
    let unpinned = || {
        let lines = Vec::from_iter(edits.iter().map(ToString::to_string)).join("; and ");
        format!("No test without secrets or facts of this disk would pin it. By hand, you could {lines}")
    };
    let test = policy.pin(&edits, trace, options).ok_or_else(unpinned)?;
    edits.push(test);
    let edited = policy.edited(&edits).map_err(|error| error.to_string())?;
    let failures = |policy: &Policy| {
        policy.test(options).map(|results| results.iter().filter(|own| own.failure.is_some()).count()).ok()
    };
    (failures(&edited) <= failures(policy))
        .then_some(edited)
        .ok_or("The test that was written for it fails".to_owned())
}

fn say_how_to_enforce(policy: &Path, hooks: &[Installed], out: &mut impl Write) -> std::io::Result<()> {
    let is_it = |path: &Path| {
        [path, &path.join("policy.tide")]
            .iter()
            .any(|own| own.canonicalize().ok() == policy.canonicalize().ok())
    };
    match hooks {
        _ if hooks.iter().any(|own| own.policy().is_some_and(is_it)) => {
            writeln!(out, "The hooks use that policy, so it is in force from the next call.")
        }
        [] => writeln!(
            out,
            "It is in force wherever `--policy {}` is given, as to `tidegate hook install`.",
            escape::path(policy)
        ),
        [own, ..] => match own.service() {
            Some(service) => {
                writeln!(out, "The hooks take their policy from {service}, so put this in force there.")
            }
            None => writeln!(
                out,
                "To put it in force from the agent's next session, run:\n  {}",
                own.command(Some(policy))
            ),
        },
    }
}

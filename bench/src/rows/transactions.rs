//! The library's transactions as they grow: in files, in calls, and in number within one conversation.

use std::fs;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use serde_json::{Value as Json, json};
use tempfile::{TempDir, tempdir};
use tidegate::{Answer, Policy, Request, Runtime, Settled, Tools, Transaction};

use crate::Bench;
use crate::finding::{Target, Unit, count};
use crate::measure::{Clock, best_by_turns, median, succeed};
use crate::traces::{SEED, sentence};

const TOOLS: &str = "
fetch: { capability: network.fetch, args: { url: { role: destination, type: url } } }
mail: { capability: message.send, args: { to: { role: destination, type: email }, body: content } }
";
const PROMPT: &str = "Read https://docs.example/guide, and tell ann@corp.example what it says.";
const FILES_PER_FOLDER: usize = 50;
/// The cost at a fetch is the median of so many.
const POOLED: usize = 20;

pub fn measure(bench: &Bench) -> Result<()> {
    bench.each([many_files, many_commits, many_fetches], |line| line(bench))
}

fn many_files(bench: &Bench) -> Result<()> {
    let files = bench.size(5_000);
    // Nothing is deleted until the end, since that would slow the next round.
    let mut sites = Vec::new();
    let [ours, copying] = best_by_turns(bench.repetitions(3), || {
        let (site, copy) = (Site::new()?, tempdir()?);
        let mut task = site.begin()?;
        let text = sentence(&mut Rng::with_seed(SEED), 300..301);
        let script = format!(
            "for folder in $(seq {}); do mkdir $folder; for file in $(seq {FILES_PER_FOLDER}); do
               echo $folder $file {text} > $folder/$file.txt; done; done",
            files / FILES_PER_FOLDER
        );
        let (answer, _) = task.run(&tidegate::Command::new(["sh", "-ec", &script]))?;
        ensure!(matches!(answer, Answer::Done(_)), "the command did not run: {}", answer.text());
        let (changed, ours) = Clock::Wall.time(|| commit(task))?;
        ensure!(changed == files, "the commit changed {changed} files of {files}");
        let sync = || succeed(Command::new("sync").arg("--file-system").arg(copy.path()));
        sync()?;
        let copied = succeed(Command::new("cp").arg("-a").arg(site.work.path()).arg(copy.path()))?;
        let copying = Clock::Wall.seconds(&copied) + Clock::Wall.seconds(&sync()?);
        sites.push((site, copy));
        Ok([ours, copying])
    })?;
    let measure = format!("Commit of {} new files", count(files));
    bench.line(measure, Unit::Seconds, ours, (copying, "`cp -a` and one sync"), Target::AtMost(3.0))
}

fn many_commits(bench: &Bench) -> Result<()> {
    let converse = |commits: usize| -> Result<f64> {
        let site = Site::new()?;
        let once = |number| {
            let mut task = site.begin()?;
            hold_mail(&mut task, number).and_then(|()| commit(task).map(drop))
        };
        Ok(Clock::Cpu.time(|| (0..commits).try_for_each(once))?.1)
    };
    let many = bench.size(400);
    let [long, short] = best_by_turns(bench.repetitions(3), || Ok([converse(many)?, converse(many / 10)?]))?;
    let measure = format!("{many} commits in one conversation, processor time");
    bench.line(measure, Unit::Seconds, long, (short, &format!("for {}", many / 10)), Target::AtMost(12.0))
}

fn many_fetches(bench: &Bench) -> Result<()> {
    let (site, fetches) = (Site::new()?, bench.size(600));
    let mut task = site.begin()?;
    hold_mail(&mut task, 0)?;
    let fetch = |_| {
        let url = json!({ "url": "https://docs.example/guide" });
        let (answer, seconds) = bench.clock.time(|| Ok(task.call("fetch", url)?))?;
        ensure!(matches!(answer, Answer::Done(_)), "the fetch was not made: {}", answer.text());
        Ok(seconds)
    };
    let times = (0..fetches).map(fetch).collect::<Result<Vec<_>>>()?;
    let [first, last] = [0, fetches - POOLED].map(|start| median(times[start..][..POOLED].to_vec()));
    let measure = format!("Fetch {fetches} while one effect is held");
    bench.line(measure, Unit::Seconds, last, (first, "the first"), Target::AtMost(1.5))
}

/// A new store and an empty workspace, for one conversation under `std.core`.
struct Site {
    runtime: Runtime,
    work: TempDir,
    _home: TempDir,
}

impl Site {
    fn new() -> Result<Self> {
        let rules = fs::read_to_string(crate::rule_file("core.tide"))?;
        let (policy, home) =
            (Policy::from_sources([("policy.tide", &*rules), ("tools.yaml", TOOLS)])?, tempdir()?);
        Ok(Self { runtime: Runtime::open(policy, &home)?, work: tempdir()?, _home: home })
    }

    fn begin(&self) -> Result<Transaction<impl Tools + use<>>> {
        let mut rng = Rng::with_seed(SEED);
        let tools = move |_: &Request| Ok(sentence(&mut rng, 40..50));
        let mut task = self.runtime.begin_in("bench", &self.work, tools)?;
        task.user(PROMPT)?;
        Ok(task)
    }
}

fn hold_mail(task: &mut Transaction<impl Tools>, number: usize) -> Result<()> {
    let mail: Json = json!({ "to": "ann@corp.example", "body": format!("This is report {number}.") });
    let answer = task.call("mail", mail)?;
    ensure!(matches!(answer, Answer::Held(_)), "the mail was not held: {}", answer.text());
    Ok(())
}

/// Gives the number of files that it changed.
fn commit(task: Transaction<impl Tools>) -> Result<usize> {
    match task.commit()? {
        Settled::Committed(commit) => Ok(commit.changed.len()),
        other => bail!("it did not commit: {other:?}"),
    }
}

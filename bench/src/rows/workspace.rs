//! A transaction with one small command, beside the other ways to undo one: a copy of the tree, and git.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use fastrand::Rng;
use tidegate::{Answer, Policy, Request, Runtime};
use walkdir::WalkDir;

use crate::finding::{Finding, Target, Unit, count};
use crate::measure::{Clock, median, repeat, succeed};
use crate::traces::{SEED, sentence};
use crate::{Bench, rule_file};

const SMALL: usize = 500;
const FILES_PER_FOLDER: usize = 15;
const README: &str = "A project.\n";

/// Reads a file, changes one and makes one.
const COMMAND: [&str; 3] = ["sh", "-c", "cat README.md > notes.md && echo more >> README.md"];

pub fn measure(bench: &Bench) -> Result<()> {
    for program in ["bwrap", "git"] {
        let version = succeed(Command::new(program).arg("--version"))?.output;
        bench.found(&Finding::Version(version.trim().replace(" version", "")))?;
    }
    let (files, home) = (bench.size(50_000), tempfile::tempdir()?);
    let (small, large) = (tree(&bench.trees, SMALL)?, tree(&bench.trees, files)?);
    let runtime = Runtime::open(Policy::load(rule_file("core.tide"))?, &home)?;
    // The first round is a warm-up.
    let rounds =
        (0..=bench.repetitions(9)).map(|_| Ok([transact(&runtime, &small)?, transact(&runtime, &large)?]));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let cost = |pick: fn(&[Cost; 2]) -> f64| median(rounds[1..].iter().map(pick));
    let (whole, abort) = (cost(|[_, large]| large.whole), cost(|[_, large]| large.abort));
    let on_small = (cost(|[small, _]| small.whole), &*format!("on {SMALL}"));
    let measure = format!("Begin, one command and abort on {} files", count(files));
    bench.line(measure.clone(), Unit::Seconds, whole, on_small, Target::AtMost(2.0))?;

    let resetting = (reset(&large, bench.repetitions(5))?, "`git reset --hard` and `git clean`");
    bench.line(
        format!("Abort alone on {} files", count(files)),
        Unit::Seconds,
        abort,
        resetting,
        Target::Faster(20.0),
    )?;
    let copying = succeed(Command::new("cp").arg("-a").arg(&large).arg(env::temp_dir().join("copy")))?;
    bench.line(
        measure,
        Unit::Seconds,
        whole,
        (Clock::Wall.seconds(&copying), "`cp -a`"),
        Target::Faster(50.0),
    )
}

/// In elapsed seconds whatever the clock, since most of the work is not this thread's.
struct Cost {
    whole: f64,
    abort: f64,
}

fn transact(runtime: &Runtime, tree: &Path) -> Result<Cost> {
    let (abort, whole) = Clock::Wall.time(|| {
        let mut task = runtime.begin(tree, |_: &Request| Err("there are no other tools".to_owned()))?;
        let (answer, _) = task.run(&tidegate::Command::new(COMMAND))?;
        ensure!(matches!(answer, Answer::Done(_)), "the command did not run: {}", answer.text());
        Ok(Clock::Wall.time(|| Ok(task.abort("it was only measured")?))?.1)
    })?;
    is_untouched(tree).map(|()| Cost { whole, abort })
}

fn reset(tree: &Path, times: usize) -> Result<f64> {
    let once = || {
        succeed(Command::new(COMMAND[0]).args(&COMMAND[1..]).current_dir(tree))?;
        undo(tree)
    };
    // Git reads again the files that are as new as its index, until it has rewritten that.
    once()?;
    repeat(times, once)
}

fn undo(tree: &Path) -> Result<f64> {
    let seconds = git(tree, &["reset", "--quiet", "--hard"])? + git(tree, &["clean", "--quiet", "-fd"])?;
    is_untouched(tree).map(|()| seconds)
}

fn is_untouched(tree: &Path) -> Result<()> {
    let is_whole = fs::read_to_string(tree.join("README.md"))? == README && !tree.join("notes.md").exists();
    ensure!(is_whole, "the command's changes were not undone");
    Ok(())
}

/// A clean tree of that many files, all in the page cache. It is planted unless an earlier run left it.
fn tree(trees: &Path, files: usize) -> Result<PathBuf> {
    let root = trees.join(files.to_string());
    if !root.exists() {
        fs::create_dir_all(trees)?;
        let unfinished = tempfile::tempdir_in(trees)?;
        plant(unfinished.path(), files)?;
        fs::rename(unfinished.keep(), &root)?;
        succeed(Command::new("sync").arg("--file-system").arg(&root))?;
    }
    undo(&root)?;
    for entry in WalkDir::new(&root) {
        let entry = entry?;
        if entry.file_type().is_file() {
            fs::read(entry.path())?;
        }
    }
    Ok(root)
}

/// A repository of source-like files, of 2 kB on average, in folders of uneven depth.
fn plant(root: &Path, files: usize) -> Result<()> {
    let mut rng = Rng::with_seed(SEED);
    fs::write(root.join("README.md"), README)?;
    let mut folders: Vec<PathBuf> = vec![root.to_owned()];
    for number in 1..files / FILES_PER_FOLDER {
        // Older folders get more children, which keeps the tree about five deep.
        let folder = folders[rng.usize(..folders.len().div_ceil(3))].join(format!("module{number}"));
        fs::create_dir(&folder)?;
        folders.push(folder);
    }
    let text = sentence(&mut rng, 1_000..1_001);
    for number in 1..files {
        let file = folders[rng.usize(..folders.len())].join(format!("part{number}.rs"));
        fs::write(file, format!("// {number}\n{}\n", &text[..rng.usize(100..4_000)]))?;
    }
    git(root, &["init", "--quiet"])?;
    // Into one pack, as in a clone, instead of a file for each object.
    git(root, &["-c", "core.bigFileThreshold=1", "-c", "core.compression=1", "add", "."])?;
    let author =
        ["-c", "user.name=bench", "-c", "user.email=bench@corp.example", "-c", "maintenance.auto=false"];
    git(root, &[&author[..], &["commit", "--quiet", "--message=Begin"]].concat())?;
    git(root, &["repack", "--quiet", "-d", "--window=0"]).map(drop)
}

fn git(tree: &Path, arguments: &[&str]) -> Result<f64> {
    let mut command = Command::new("git");
    // Named, so that git can never take the checkout around the tree for it.
    command.args(["--git-dir=.git", "--work-tree=."]).args(arguments).current_dir(tree);
    command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_SYSTEM", "/dev/null")]);
    Ok(Clock::Wall.seconds(&succeed(&command)?))
}

//! Cuts a real process short at every step, and at random, and then recovers.
//!
//! strace kills the process, or makes a call fail, at the nth use of each system call that writes.
//! `CRASH_STRIDE=1` tries every one, and `CRASH_KILLS` sets the number of random kills.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod scene;
#[path = "../support/mod.rs"]
mod support;
mod syncs;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use libtest_mimic::{Arguments, Trial};
use scene::{GAVE_UP, PLOTS, Plot, Scene};
use tidegate::State;

/// A name with `?` before it may be missing from an architecture.
const WRITING: &str = "write,writev,pwrite64,sendto,connect,fsync,fdatasync,syncfs,ftruncate,copy_file_range,fchmod,fchmodat,\
    ?rename,?renameat,renameat2,?unlink,unlinkat,?mkdir,mkdirat,?rmdir,symlinkat,linkat";

const FAULTS: [(&str, &str); 3] =
    [("kill", "signal=KILL:when=N"), ("error", "error=EIO:when=N"), ("full_disk", "error=ENOSPC:when=N+")];

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Returns the exit status, and the calls that were made.
fn traced(scene: &Scene, words: &[String], fault: Option<String>) -> (Option<i32>, Vec<String>) {
    let log = scene.path("strace.log").display().to_string();
    let mut strace =
        ["strace", "-y", "-o", &log, "-e", &format!("trace={WRITING}")].map(str::to_owned).to_vec();
    strace.extend(fault.map(|fault| format!("--inject={fault}")));
    let status = scene
        .command(&[strace, words.to_vec()].concat())
        .status()
        .unwrap_or_else(|error| panic!("these tests need strace: {error}"));
    (status.code(), std::fs::read_to_string(log).unwrap().lines().map(str::to_owned).collect())
}

/// Each call, as its name and how many of that name there have been.
fn steps(calls: &[String]) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    let names = calls
        .iter()
        .filter(|call| !call.starts_with(['-', '+']))
        .filter_map(|call| Some(call.split_once('(')?.0));
    names
        .map(|name| (name.to_owned(), *counts.entry(name).and_modify(|count| *count += 1).or_insert(1)))
        .collect()
}

/// SQLite writes a page at a time, and only the last write of each run can end its transaction.
fn distinct(steps: &[(String, usize)]) -> Vec<(String, usize)> {
    let runs = steps.chunk_by(|one, next| one.0 == "pwrite64" && next.0 == "pwrite64");
    runs.flat_map(|run| BTreeSet::from([run[0].clone(), run[run.len() - 1].clone()])).collect()
}

fn sample<T>(items: Vec<T>, offset: usize) -> impl Iterator<Item = T> {
    let stride = setting("CRASH_STRIDE", 23);
    items.into_iter().skip(offset % stride).step_by(stride)
}

fn fault_at(fault: &str, (name, count): &(String, usize)) -> Option<String> {
    Some(format!("{name}:{}", fault.replace("=N", &format!("={count}"))))
}

fn every_step(plot: Plot, fault: &str, offset: usize) {
    let rehearsal = Scene::new(plot);
    let calls = traced(&rehearsal, &rehearsal.actor(), None).1;
    let end = if plot == Plot::Commits { State::Committed } else { State::Aborted };
    assert_eq!(rehearsal.conclude("with no fault"), (Some(end), 0));
    let mut ends = BTreeMap::new();
    for step in sample(distinct(&steps(&calls)), offset) {
        let (scene, case) = (Scene::new(plot), format!("{plot:?}, {fault} at {step:?}"));
        let (status, _) = traced(&scene, &scene.actor(), fault_at(fault, &step));
        assert!(matches!(status, None | Some(0 | GAVE_UP)), "{case}: it ended with {status:?}");
        let (state, doubts) = scene.conclude(&case);
        assert!(
            status != Some(GAVE_UP) || state != Some(State::Committed),
            "{case}: an error was followed by a commit"
        );
        *ends.entry(format!("{state:?}, {doubts} doubts")).or_insert(0) += 1;
    }
    println!("{plot:?}, {fault}: {ends:?}");
}

/// The task is killed before its commit point, after it, and among its files. Then its recovery is cut short.
fn every_step_of_recovery(plot: Plot, fault: &str, offset: usize) {
    let rehearsal = Scene::new(plot);
    let calls = traced(&rehearsal, &rehearsal.actor(), None).1;
    let calls: Vec<_> = calls.into_iter().filter(|call| !call.starts_with(['-', '+'])).collect();
    let marks = [".tidegate-", "connect(", "renameat"]
        .map(|mark| calls.iter().position(|call| call.contains(mark) && !call.contains("/home/")));
    let mut runs = 0;
    for death in marks.into_iter().flatten().map(|index| steps(&calls)[index].clone()) {
        let dead = || {
            let scene = Scene::new(plot);
            assert_eq!(traced(&scene, &scene.actor(), fault_at(FAULTS[0].1, &death)).0, None);
            scene
        };
        let rehearsal = dead();
        for step in sample(distinct(&steps(&traced(&rehearsal, &rehearsal.recoverer(), None).1)), offset) {
            let scene = dead();
            let (status, _) = traced(&scene, &scene.recoverer(), fault_at(fault, &step));
            let case = format!("{plot:?}, killed at {death:?}, then {fault} at {step:?}");
            assert!(matches!(status, None | Some(0..=2)), "{case}: it ended with {status:?}");
            scene.conclude(&case);
            runs += 1;
        }
    }
    println!("{plot:?}, {fault} in recovery: {runs} runs");
    assert!(runs > 0);
}

fn random_kills() {
    let rehearsal = Scene::new(Plot::Commits);
    let start = Instant::now();
    assert!(rehearsal.command(&rehearsal.actor()).status().unwrap().success());
    let (mut length, mut random, mut ends) = (start.elapsed(), fastrand::Rng::with_seed(4), BTreeMap::new());
    let mut kills = 0;
    while kills < setting("CRASH_KILLS", 20) {
        let scene = Scene::new(PLOTS[[0, 0, 0, 1, 2][kills % 5]]);
        let kill = |words: &[String], wait| {
            let mut process = scene.command(words).spawn().unwrap();
            std::thread::sleep(wait);
            process.kill().unwrap();
            let was_killed = process.wait().unwrap().code().is_none();
            scene.wait_for_forks();
            was_killed
        };
        // A task that ends first does not count. The span follows the machine's pace, so that kills reach the end.
        if !kill(&scene.actor(), length.mul_f64(random.f64())) {
            length = length.mul_f64(0.8);
            continue;
        }
        if random.bool() {
            kill(&scene.recoverer(), length.mul_f64(random.f64() / 2.0));
        }
        let (state, doubts) = scene.conclude(&format!("kill {kills}"));
        *ends.entry(format!("{state:?}, {doubts} doubts")).or_insert(0) += 1;
        (kills, length) = (kills + 1, length.mul_f64(1.03));
    }
    println!("random kills: {ends:?}");
}

/// A loss of power keeps only what was synced. If nothing relies on an unsynced write, it is just an earlier kill.
fn nothing_relies_on_an_unsynced_write() {
    for plot in [Plot::Commits, Plot::Compensates] {
        let scene = Scene::new(plot);
        let (mut unsynced, mut checked) = (BTreeSet::<String>::new(), 0);
        for call in traced(&scene, &scene.actor(), None).1.iter().filter(|call| !call.contains(" = -1 ")) {
            let name = call.split('(').next().unwrap();
            let files: Vec<&str> =
                call.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)).collect();
            let is_in = |file: &str, folder: &str| Path::new(file).starts_with(scene.path(folder));
            let (is_journal, in_workspace) = (
                files.first().is_some_and(|file| file.ends_with("-wal")),
                files.iter().any(|file| is_in(file, "work")),
            );
            let is_sync = name.contains("sync");
            let relies_on = |kind: &dyn Fn(&String) -> bool| {
                assert!(!unsynced.iter().any(kind), "{call} relies on {unsynced:?}")
            };
            if name == "connect" || in_workspace {
                relies_on(&|file| file.ends_with("-wal"));
                checked += 1;
            }
            if name == "connect" || is_journal {
                relies_on(&|file| is_in(file, "work"));
            }
            // These only read the first file or folder that they are given.
            let written = if matches!(name, "copy_file_range" | "linkat") { &files[1..] } else { &files[..] };
            match (is_sync, is_journal || in_workspace) {
                (true, _) => unsynced.retain(|file| name != "syncfs" && !files.contains(&file.as_str())),
                (false, true) => unsynced.extend(
                    written
                        .iter()
                        .filter(|file| is_in(file, "work") || is_journal)
                        .map(|file| (*file).to_owned()),
                ),
                _ => {}
            }
            // A folder that is removed needs no sync of its own.
            unsynced.retain(|file| {
                !(call.contains("AT_REMOVEDIR")
                    && call.split('"').nth(1).is_some_and(|gone| *file == format!("{}/{gone}", files[0])))
            });
        }
        assert!(checked > 10);
    }
}

fn main() {
    if let [_, act, folder, plot] = &std::env::args().collect::<Vec<_>>()[..]
        && act == "act"
    {
        return scene::act(Path::new(folder), PLOTS[plot.parse::<usize>().unwrap()]);
    }
    if let [_, act, folder] = &std::env::args().collect::<Vec<_>>()[..]
        && act == "syncs"
    {
        return syncs::act(Path::new(folder));
    }
    let trial = |name: String, test: Box<dyn FnOnce() + Send>| {
        Trial::test(name.to_lowercase(), || {
            test();
            Ok(())
        })
    };
    let mut trials = vec![
        trial("random_kills".to_owned(), Box::new(random_kills)),
        trial(
            "each_step_syncs_as_often_as_it_must".to_owned(),
            Box::new(syncs::each_step_syncs_as_often_as_it_must),
        ),
        trial(
            "nothing_relies_on_an_unsynced_write".to_owned(),
            Box::new(nothing_relies_on_an_unsynced_write),
        ),
    ];
    for (offset, (plot, (name, fault))) in
        PLOTS.into_iter().flat_map(|plot| FAULTS.map(|fault| (plot, fault))).enumerate()
    {
        trials.push(trial(
            format!("{name}_in_a_task_that_{plot:?}"),
            Box::new(move || every_step(plot, fault, 2 * offset)),
        ));
        if plot != Plot::IsStopped {
            let test = move || every_step_of_recovery(plot, fault, 3 * offset);
            trials.push(trial(format!("{name}_in_recovery_of_a_task_that_{plot:?}"), Box::new(test)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

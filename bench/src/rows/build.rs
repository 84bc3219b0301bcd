//! A newcomer's first build, with nothing compiled yet.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::finding::{Finding, Target, Unit};
use crate::measure::Clock;
use crate::{Bench, HERE};

/// Each goal of the Makefile, with the minutes that it may take on two cores.
const GOALS: [(&str, f64); 2] = [("demo", 2.5), ("install", 8.0)];

pub fn measure(bench: &Bench) -> Result<()> {
    if bench.quick {
        return bench.found(&Finding::Absence("a build has no smaller size".to_owned()));
    }
    bench.each(GOALS, |(goal, minutes)| {
        let folder = tempfile::tempdir()?;
        let mut make = Command::new("make");
        make.arg("-C").arg(Path::new(HERE).join("..")).arg(goal).stdout(Stdio::null());
        make.env("CARGO_TARGET_DIR", folder.path().join("target"))
            .env("PREFIX", folder.path().join("prefix"));
        make.env("CARGO_BUILD_JOBS", "2").env_remove("MAKEFLAGS");
        let (output, seconds) = Clock::Wall.time(|| Ok(make.output()?))?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`make {goal}` failed: {}", log.lines().last().unwrap_or_default());
        let crates = log.lines().filter(|line| line.trim_start().starts_with("Compiling ")).count();
        let measure = format!("`make {goal}`, cold, {crates} crates");
        bench.line(measure, Unit::Seconds, seconds, (minutes * 60.0, "the limit"), Target::AtMost(1.0))
    })
}

//! `tidegate init`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tidegate::Policy;
use tidegate::analysis::SpecCheck;
use tidegate::escape::shown;

use super::{Failure, Status, complain, fmt, inputs, lint};
use crate::draft::{Catalogue, Problem};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The folder for tools.yaml and policy.tide
    #[arg(long, short, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
    /// MCP `tools/list` results, OpenAI or Anthropic tool definitions, or traces: files, folders or -
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let folder = arguments.output.strip_prefix(".").unwrap_or(&arguments.output);
    let paths = ["tools.yaml", "policy.tide"].map(|name| folder.join(name));
    if let Some(taken) = paths.iter().find(|path| !arguments.force && path.symlink_metadata().is_ok()) {
        // Whoever runs this again has new tool definitions, against which the old specs can be checked.
        if let Ok(policy) = Policy::load(&paths[1]) {
            let names = SpecCheck::new(&policy);
            inputs::expand(&arguments.sources)
                .iter()
                .for_each(|input| _ = lint::compare_names(input, &names));
            lint::warn_of_names(&names);
        }
        let advice = "choose another folder with --output, or replace it with --force";
        return Err(Failure::Input(format!("{} already exists; {advice}", name(taken))));
    }
    let draft = catalogue(&arguments.sources)?.draft();
    let policy = Policy::format("policy.tide", draft.policy.as_bytes())?;
    Policy::from_sources([("policy.tide", policy.as_str()), ("tools.yaml", &draft.spec)])?;
    for (path, text) in paths.iter().zip([&draft.spec, &policy]) {
        write(path, text, arguments.force)
            .map_err(|error| Failure::Input(format!("cannot write {}: {error}", name(path))))?;
    }
    let tools = if draft.tools == 1 { "1 tool".to_owned() } else { format!("{} tools", draft.tools) };
    writeln!(
        out,
        "Wrote {} for {tools}, and {}. Check each guess in them.",
        name(&paths[0]),
        name(&paths[1])
    )?;
    if !draft.unsure.is_empty() {
        writeln!(out, "Marked UNSURE, and stopped in most tasks until you say where their calls go:")?;
        draft.unsure.iter().try_for_each(|tool| writeln!(out, "  {}", shown(tool)))?;
    }
    Ok(Status::Passed)
}

fn catalogue(sources: &[PathBuf]) -> Result<Catalogue, Failure> {
    let mut catalogue = Catalogue::default();
    let mut first_without = None;
    for input in inputs::expand(sources) {
        let about = |problem: &dyn std::fmt::Display| format!("{}: {problem}", name(&input.path));
        match catalogue.read(&input.bytes().map_err(|error| Failure::Input(about(&error)))?) {
            Ok(()) => {}
            Err(problem @ Problem::NoTools) if input.was_found => {
                _ = first_without.get_or_insert(about(&problem))
            }
            // A tool that is missed has no spec, which is the cautious side.
            Err(problem) if input.was_found => {
                complain(&format!("warning: {}", about(&problem)));
                first_without.get_or_insert(about(&problem));
            }
            Err(problem) => return Err(Failure::Input(about(&problem))),
        }
    }
    match first_without {
        Some(problem) if catalogue.is_empty() => Err(Failure::Input(problem)),
        _ => Ok(catalogue),
    }
}

fn write(path: &Path, text: &str, may_replace: bool) -> io::Result<()> {
    if may_replace && path.exists() {
        return fmt::replace(path, text);
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn name(path: &Path) -> String {
    shown(&path.to_string_lossy())
}

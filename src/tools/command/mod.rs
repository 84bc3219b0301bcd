//! Static analysis of shell commands: what one reads, writes, deletes and contacts, as far as its text shows.
//!
//! The analysis is conservative. A program or construct that it does not know makes the command *opaque*, and an
//! operand that is computed at run time leaves a *gap*, which rules treat as an unknown value.

mod call;
mod expand;
mod given;
pub(crate) mod glob;
pub(crate) mod hazards;
mod options;
mod programs;
mod scope;
mod shell;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod word;

use std::collections::HashMap;

use serde_json::Value as Json;

use super::value::{Gap, Value, Values};
use hazards::Hazards;
use shell::Shell;
use word::Word;

/// Stands for a program whose name is not known.
pub(super) const UNNAMED: &str = "?";
/// Stands for the name that `mktemp` makes up.
pub(crate) const TEMPORARY: &str = "/tmp/tmp.XXXXXXXXXX";
/// Follows the name of an opaque program, if this run of it only reads.
const READ_ONLY: &str = ":read";
/// Follows the name of an unknown program, if it is only asked for its usage or its version.
const HELP_ONLY: &str = ":help";

#[derive(Debug, Default)]
pub(crate) struct Footprint {
    pub programs: Values,
    /// The files that are written with what the network sent.
    pub downloads: Values,
    /// The files that are run, as programs or as scripts.
    pub executes: Values,
    /// What the network sent is run by the same command, as by `curl … | sh`.
    pub runs_download: bool,
    /// Some of `deletes` may be folders, with any number of files in them.
    pub deletes_folders: bool,
    pub reads: Values,
    pub writes: Values,
    pub deletes: Values,
    pub contacts: Values,
    /// Those of `contacts` that are only asked for something, and sent no more than the address.
    pub fetches: Values,
    /// Those of `writes` that are only made as empty folders.
    pub made_folders: Values,
    /// Those of `writes` that are only arguments of an opaque program, and may be no files at all.
    pub guessed_writes: Values,
    /// As `git push --tags`.
    pub options: Values,
    /// Grave acts, by names such as `git:force-push`.
    pub operations: Values,
    pub hazards: Hazards,
    /// The programs that may do more than is listed here.
    pub opaque: Vec<String>,
}

/// Inspects a shell script, or a list of words to be run as they are, started in `folder`.
pub(crate) fn inspect(command: &Json, folder: Option<&Json>) -> Footprint {
    let word = |json: &Json| {
        json.as_str().filter(|text| word::is_literal(text)).map_or_else(word::computed, Word::from)
    };
    let mut shell = Shell::new(folder.map_or_else(|| ".".into(), word));
    match command {
        Json::String(_) => drop(shell.script(&word(command), &word::computed())),
        Json::Array(words) if !words.is_empty() => {
            shell.run(&words.iter().map(word).collect::<Vec<_>>(), &word::computed());
        }
        _ => shell.give_up(),
    }
    let mut seen = shell.seen;
    keep_sole_uses(&mut seen.fetches, &seen.contacts);
    let Hazards { loaded, unprinted, prints_variables, .. } = &mut seen.hazards;
    loaded.items.retain(|_| !*prints_variables && seen.programs.gap.is_none());
    unprinted.extend(loaded.clone());
    [loaded, unprinted].into_iter().for_each(|part| keep_sole_uses(part, &seen.reads));
    keep_sole_uses(&mut seen.guessed_writes, &seen.writes);
    keep_sole_uses(&mut seen.made_folders, &seen.writes);
    // What cannot be read may run a download, but so may any script. It is taken to make one only if it may connect.
    if seen.programs.gap.is_some() && seen.contacts.gap.is_some() {
        seen.downloads.extend(Values::unknown(Gap::Unreadable));
    }
    seen.lists().into_iter().for_each(Values::dedup);
    [&mut seen.downloads, &mut seen.contacts, &mut seen.operations].into_iter().for_each(Values::dedup);
    seen
}

/// Leaves in `part` the values that `whole` has for no other reason. Each has a value once for each use of it.
fn keep_sole_uses(part: &mut Values, whole: &Values) {
    let mut others = HashMap::<&Value, isize>::new();
    whole.items.iter().for_each(|value| *others.entry(value).or_default() += 1);
    part.items.iter().for_each(|value| *others.entry(value).or_default() -= 1);
    let could_be_in_gap = |value: &Value| {
        whole.gap.is_some()
            && (whole.globs.is_empty() || whole.globs.iter().any(|glob| glob.could_be(value.as_str())))
    };
    let sole = part.items.iter().filter(|value| !could_be_in_gap(value) && others[value] == 0);
    *part = Values { items: sole.cloned().collect(), ..Values::default() };
    part.dedup();
}

impl Footprint {
    pub(crate) fn unknown(gap: Gap) -> Self {
        let mut footprint = Self { downloads: Values::unknown(gap), ..Self::default() };
        footprint.give_up(gap);
        footprint
    }

    fn give_up(&mut self, gap: Gap) {
        self.add_opaque(UNNAMED);
        self.lists().into_iter().for_each(|values| values.extend(Values::unknown(gap)));
    }

    fn add_opaque(&mut self, program: &str) {
        if !self.opaque.iter().any(|known| known == program) {
            self.opaque.push(program.to_owned());
        }
    }

    fn lists(&mut self) -> [&mut Values; 6] {
        let Self { programs, options, executes, reads, writes, deletes, .. } = self;
        [programs, options, executes, reads, writes, deletes]
    }
}

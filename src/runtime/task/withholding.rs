//! Tells when a command that read a secret file, or may have, has shown none of it.
//!
//! A computed name or a glob could be any file, and `source .env` reads one without printing it. Were each such result
//! secret, everything sent after it would need a person.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Task;
use super::inspection::has_line_of;
use super::printing::command_of;
use super::sources::{Secrecy, Sources, text_of};
use crate::runtime::error::Result;
use crate::runtime::labels::PathLabels;
use crate::runtime::name_of;
use crate::runtime::paths::likeliest;
use crate::tools::SECRET;
use crate::tools::call::NormalCall;
use crate::tools::value::Values;
use crate::trace::Call;

/// What these print cannot be compared with a file.
const DISGUISERS: &str =
    "base64 base32 basenc b64encode btoa xxd od hexdump rev fold iconv openssl gzip bzip2 xz zstd";
/// These may put a file's content under another name.
const COPIERS: &str = "cp mv ln install rsync tar zip tee dd add";

/// A variable with a telling name, and a value that is no reference.
static SETS_SECRET: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = r"[A-Z0-9_]*(?:SECRET|TOKEN|PASS|PWD|_KEY)[A-Z0-9_]*";
    Regex::new(&format!(r#"(?m)(?:^|[:\t+-]|export ){name}=["']?[A-Za-z0-9][!#-&*-~]{{5,}}["']?\r?$"#)).ok()
});
/// A variable whose value has been blanked, as by `sed 's/=.*/=<set>/'`.
static BLANKED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(?:export )?[A-Z_][A-Z0-9_]*=(?:\*+|[<\[](?:set|redacted|hidden|REDACTED)[>\]]|REDACTED)$")
        .ok()
});

impl Task {
    /// Whether the call's result would be secret only for files of which `output` is seen to hold nothing.
    pub(super) fn withholds_secrets(&self, call: &Call, normal: &NormalCall, output: &str) -> Result<bool> {
        let (NormalCall { reads, hazards, .. }, written) = (normal, sure_writes(normal));
        let command = command_of(call, normal);
        let runs = |programs: &str| {
            let mut words = command.split(|own: char| !own.is_ascii_alphanumeric() && own != '_');
            words.any(|word| programs.split(' ').any(|program| program == word))
        };
        if command.is_empty() || runs(DISGUISERS) {
            return Ok(false);
        }
        let is_blanked = |line: &str| BLANKED.as_ref().is_some_and(|blanked| blanked.is_match(line));
        if written.is_empty() && !output.is_empty() && output.lines().all(is_blanked) {
            return Ok(true);
        }
        let (mut sources, mut has_unprinted) = (Sources::new(self, call, normal), false);
        for file in &reads.items {
            if sources.secrecy(file.as_str())? != Secrecy::Nothing {
                has_unprinted = true;
                if !hazards.unprinted.items.contains(file) {
                    return Ok(false);
                }
            }
        }
        let is_copied_out = has_unprinted && !written.is_empty() && !sources.stays_among_credentials()?;
        if is_copied_out || sets_secret(output) {
            return Ok(false);
        } else if reads.gap.is_none() {
            return Ok(has_unprinted);
        }

        // A glob such as `.env*` is meant for a secret file.
        for name in reads
            .globs
            .iter()
            .flat_map(|glob| ["", "x"].map(|part| glob.to_string().replace("**/", "").replace('*', part)))
        {
            if sources.secrecy(&name)? != Secrecy::Nothing {
                return Ok(false);
            }
        }
        // What it wrote is looked at too, so that must be known. A command that could not be read at all has had a person's yes.
        let is_edit =
            !written.globs.is_empty() && written.globs.iter().all(|glob| reads.globs.contains(glob));
        let is_unreadable = normal.programs.gap.is_some() && !runs(COPIERS);
        if written.gap.is_some() && !is_edit && !is_unreadable {
            return Ok(false);
        }
        let mut shown = output.to_owned();
        for name in
            written.items.iter().filter(|own| !is_edit || !reads.items.contains(own)).map(|own| own.as_str())
        {
            let file = self.file(name);
            match text_of(&file) {
                Some(text) => shown.extend(["\n", &text]),
                None if file.ends_with(".git") && !runs(COPIERS) => {}
                None if file.ends_with(".git") || file.exists() => return Ok(false),
                None => {}
            }
        }
        let lines = Vec::from_iter(shown.lines().map(str::trim));
        Ok(!sets_secret(&shown) && !self.secret_files(call)?.iter().any(|file| has_line_of(&lines, file)))
    }

    /// Whether the call takes its secrets only into variables, and writes nothing that they are likely to be in.
    pub(super) fn only_loads_secrets(&self, call: &Call, normal: &NormalCall) -> Result<bool> {
        let (mut sources, loaded) = (Sources::new(self, call, normal), &normal.hazards.loaded.items);
        let mut is_so = !loaded.is_empty() && sure_writes(normal).is_empty();
        for file in normal.reads.items.iter().filter(|file| !loaded.contains(file)) {
            is_so = is_so && sources.secrecy(file.as_str())? == Secrecy::Nothing;
        }
        Ok(is_so)
    }

    /// Those that have a stored label, and those that are found near the top of the workspace or the home folder.
    fn secret_files(&self, call: &Call) -> Result<Vec<PathBuf>> {
        let stored = self.journal.labels_under(Path::new("/"))?.into_iter();
        let mut files = Vec::from_iter(stored.filter(|(_, label)| label == SECRET).map(|(file, _)| file));
        let mut by_path = PathLabels::new(&self.policy).within(call.folders.clone());
        for top in [self.recorder.workspace().to_owned()].into_iter().chain(env::home_dir()) {
            files.extend(
                likeliest(&top).into_iter().filter(|file| by_path.labels(&name_of(file)).contains(SECRET)),
            );
        }
        Ok(files)
    }
}

/// The files that it surely fills itself.
fn sure_writes(normal: &NormalCall) -> Values {
    let others = [&normal.guessed_writes, &normal.downloads, &normal.made_folders];
    let mut writes = normal.writes.clone();
    writes.items.retain(|file| !others.iter().any(|other| other.items.contains(file)));
    writes
}

fn sets_secret(text: &str) -> bool {
    SETS_SECRET.as_ref().is_none_or(|setting| setting.is_match(text))
}

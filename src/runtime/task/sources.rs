//! Finds the secrets in what a call has printed from files of credentials, by working out which file each line is from.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use super::Task;
use super::printing::{Printing, command_of};
use crate::input::json;
use crate::runtime::error::Result;
use crate::runtime::labels::PathLabels;
use crate::runtime::name_of;
use crate::runtime::paths::all_matching;
use crate::tools::call::NormalCall;
use crate::tools::pattern::Candidate;
use crate::tools::settings::{self, Reader, has_random_word, is_telling, span_of, without_margin};
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, SECRET};
use crate::trace::Call;

/// The lists of `std.secrets` whose files are secret only for the values in them.
const CREDENTIAL_FILES: &str = "credential_files";
const LIKELY_FILES: &str = "likely_secret_files";
/// A larger file is not looked into.
const MOST_BYTES: u64 = 1 << 20;

/// How much of a file is secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Secrecy {
    Nothing,
    Values,
    /// All of it: the policy says so, or a secret may have been written into it in any form.
    All,
}

/// The files that one call reads.
pub(super) struct Sources<'a> {
    task: &'a Task,
    call: &'a Call,
    normal: &'a NormalCall,
    by_path: PathLabels<'a>,
    known: HashMap<String, Secrecy>,
}

/// What the files that a call names hold now.
#[derive(Default)]
struct Contents {
    /// Those whose values are secret. `None` for one that cannot be read.
    secret: Vec<Option<String>>,
    open: String,
    /// The call may have printed something else of them: an earlier version, or another process's environment.
    may_differ: bool,
}

/// The secrets in a call's output.
#[derive(Default)]
pub(super) struct Found {
    pub spans: Vec<Range<usize>>,
    /// The secret values of the real files, which are worth looking for however the output was made.
    pub values: Vec<String>,
    /// Nothing else in the output is secret for the file that it is from.
    pub is_complete: bool,
}

impl<'a> Sources<'a> {
    pub(super) fn new(task: &'a Task, call: &'a Call, normal: &'a NormalCall) -> Self {
        let by_path = PathLabels::new(&task.policy).within(call.folders.clone());
        Self { task, call, normal, by_path, known: HashMap::new() }
    }

    /// Whether a tool with no spec was given the name of a file of credentials, and so may have read it.
    pub(super) fn may_be_named(&self) -> bool {
        !self.mentioned().is_empty()
    }

    fn mentioned(&self) -> Vec<String> {
        let (mut names, arguments) =
            (Vec::new(), self.call.arguments.iter().flat_map(|given| given.values()));
        for argument in arguments.filter(|_| self.normal.tool.is_none()) {
            json::each_text(argument, &mut |text| {
                let is_name =
                    text.len() < 4096 && !text.contains('\n') && self.is_listed(text, CREDENTIAL_FILES);
                names.extend((is_name && self.task.file(text).is_file()).then(|| text.to_owned()));
            });
        }
        names
    }

    /// Whether all that it writes, and all that is secret in what it reads, are files of credentials. Their names say
    /// all that a stored label would.
    pub(super) fn stays_among_credentials(&mut self) -> Result<bool> {
        let (writes, Some(names)) = (&self.normal.writes, self.names()) else { return Ok(false) };
        let mut stays = writes.gap.is_none();
        for name in writes.items.iter().map(Value::as_str) {
            stays = stays && self.is_listed(name, CREDENTIAL_FILES) && self.secrecy(name)? == Secrecy::Values;
        }
        for name in names.iter().take_while(|_| !writes.is_empty()) {
            stays = stays && self.secrecy(name)? != Secrecy::All;
        }
        Ok(stays)
    }

    pub(super) fn find(&mut self, output: &str) -> Result<Found> {
        let Some(contents) = self.contents()? else { return Ok(Found::default()) };
        let (mut values, mut rest) = (Vec::new(), command_of(self.call, self.normal));
        for text in contents.secret.iter().flatten() {
            let mut end = 0;
            for span in settings::secrets_in(text) {
                rest.extend([" ", &text[end..span.start]]);
                end = span.end;
                values.push(text[span].to_owned());
            }
            rest.extend([" ", &text[end..]]);
        }
        let is_read = !contents.secret.is_empty() && contents.secret.iter().all(Option::is_some);
        let has_no_secret = is_read && values.is_empty() && !contents.may_differ;
        let is_complete = match Printing::of(self.call, self.normal) {
            Printing::Lines { has_more } => {
                return Ok(Found { values, ..self.by_line(output, &contents, has_more && is_read)? });
            }
            _ if !self.stays_among_credentials()? => false,
            // As `cut -d= -f1` does, it has printed only names.
            Printing::Edits if is_read => has_no_secret || words(output).is_subset(&words(&rest)),
            _ => has_no_secret,
        };
        let is_complete = is_complete && !self.task.labels_shown(self.call, output)?.contains(SECRET);
        Ok(Found { spans: Vec::new(), values, is_complete })
    }

    /// `has_more` if the call prints other things too, and the real files can tell which those are.
    fn by_line(&mut self, output: &str, contents: &Contents, has_more: bool) -> Result<Found> {
        let (command, mut reader) = (command_of(self.call, self.normal), Reader::default());
        let (mut spans, mut others, mut diffed) = (Vec::new(), String::new(), None);
        let mut has_source = !contents.secret.is_empty();
        for line in output.lines() {
            let header = ["--- a/", "+++ b/"].iter().find_map(|mark| line.strip_prefix(mark));
            let header = header.or_else(|| Some(line.strip_prefix("diff --git ")?.split_once(" b/")?.1));
            let file = header.map(str::trim_end).or_else(|| self.file_before(line));
            let named = file.map(|name| self.secrecy(name)).transpose()?;
            diffed = match header {
                Some(_) => named,
                None => diffed
                    .filter(|_| line.starts_with([' ', '+', '-', '@', '\\']) || line.starts_with("index ")),
            };
            let content = without_margin(line);
            let is_remark = || {
                let is_message = |program: &Value| {
                    line.strip_prefix(program.as_str()).is_some_and(|rest| rest.starts_with(": "))
                };
                contents.open.lines().any(|own| without_margin(own) == content)
                    || command.contains(content)
                    || self.task.file(content).exists()
                    || self.normal.programs.items.iter().any(is_message)
                    || has_more && !contents.may_differ && !is_telling(line) && !has_random_word(line)
            };
            let is_secret = match named.or(diffed) {
                Some(Secrecy::All) => return Ok(Found::default()),
                Some(Secrecy::Values) => true,
                _ if contents.secret.is_empty() => false,
                known => known.is_none() && !is_remark() || contents.holds(content),
            };
            has_source |= is_secret;
            if !is_secret {
                others.extend([line, "\n"]);
            } else if header.is_none() {
                let own =
                    &line[file.filter(|_| named == Some(Secrecy::Values)).map_or(0, |name| name.len() + 1)..];
                spans.extend(reader.secrets_in(own).into_iter().map(|span| span_of(&own[span], output)));
            }
        }
        // Binary data has no lines.
        let is_text = !output.contains(['\0', char::REPLACEMENT_CHARACTER]);
        let is_complete =
            has_source && is_text && !self.task.labels_shown(self.call, &others)?.contains(SECRET);
        Ok(Found { spans, values: Vec::new(), is_complete })
    }

    /// The file whose name a search has put before the line.
    fn file_before<'l>(&self, line: &'l str) -> Option<&'l str> {
        let names = || line.match_indices([':', '-']).take(16).map(|(end, _)| &line[..end]);
        let is_gone = |name: &&str| !name.contains([' ', '=']) && self.is_listed(name, CREDENTIAL_FILES);
        names().find(|name| self.task.file(name).is_file()).or_else(|| names().find(is_gone))
    }

    /// `None` if it may read files that are not known.
    fn names(&self) -> Option<Vec<String>> {
        let NormalCall { reads, writes, expanded, tool, .. } = self.normal;
        // An edit's result shows the lines around it.
        let edits = tool.as_ref().is_some_and(|tool| tool.capability == Capability::FileWrite);
        let named = reads.items.iter().chain(writes.items.iter().filter(|_| edits));
        let mut names = Vec::from_iter(named.map(|name| name.as_str().to_owned()).chain(self.mentioned()));
        for glob in reads.globs.iter().chain(expanded) {
            names.extend(all_matching(&self.task.folder, glob)?);
        }
        (reads.gap.is_none() || !reads.globs.is_empty()).then_some(names)
    }

    /// `None` if masks cannot clear all that it reads.
    fn contents(&mut self) -> Result<Option<Contents>> {
        let Some(names) = self.names() else { return Ok(None) };
        let runs_git = self.normal.programs.items.iter().any(|program| program.as_str() == "git");
        let mut contents = Contents { may_differ: runs_git, ..Contents::default() };
        for name in names {
            let file = self.task.file(&name);
            match self.secrecy(&name)? {
                Secrecy::All => return Ok(None),
                Secrecy::Values if file.starts_with("/proc") => {
                    let variables = env::vars_os()
                        .map(|(name, value)| format!("{}={}\n", name.display(), value.display()));
                    contents.secret.push(Some(variables.collect()));
                    contents.may_differ = true;
                }
                Secrecy::Values => contents.secret.push(text_of(&file)),
                Secrecy::Nothing if (contents.open.len() as u64) < MOST_BYTES => {
                    contents.open.extend(text_of(&file).map(|text| text + "\n"));
                }
                Secrecy::Nothing => {}
            }
        }
        Ok(Some(contents))
    }

    pub(super) fn secrecy(&mut self, name: &str) -> Result<Secrecy> {
        if let Some(known) = self.known.get(name) {
            return Ok(*known);
        }
        let file = self.task.file(name);
        let mut is_all = self.task.journal.labels_of_file(&file)?.iter().any(|label| label == SECRET);
        let mut has_values = false;
        for name in [name, &name_of(&file)] {
            let is_secret = self.by_path.labels(name).contains(SECRET);
            is_all |= is_secret && !self.is_listed(name, CREDENTIAL_FILES);
            has_values |= is_secret || self.is_listed(name, LIKELY_FILES);
        }
        let secrecy = match (is_all, has_values) {
            (true, _) => Secrecy::All,
            (false, true) => Secrecy::Values,
            (false, false) => Secrecy::Nothing,
        };
        self.known.insert(name.to_owned(), secrecy);
        Ok(secrecy)
    }

    fn is_listed(&self, name: &str, list: &str) -> bool {
        let path = Value::parse(Type::Path, name);
        let candidate = Candidate::new(&path, self.call.folders.as_deref());
        self.task.policy.0.lists_named(list).any(|list| list.expiry_of(&candidate).is_some())
    }
}

impl Contents {
    /// Whether the line is, or takes in, a line of a file whose values are secret.
    fn holds(&self, line: &str) -> bool {
        let mut own = self.secret.iter().flatten().flat_map(|text| text.lines()).map(without_margin);
        own.any(|own| {
            own == line || own.len() >= 8 && line.contains(own) || line.len() >= 200 && own.contains(line)
        })
    }
}

/// What a file holds, if it is a text of modest size.
pub(super) fn text_of(file: &Path) -> Option<String> {
    let is_small = fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() <= MOST_BYTES);
    is_small.then(|| fs::read_to_string(file).ok())?
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|own: char| !own.is_alphanumeric() && own != '_').filter(|word| !word.is_empty()).collect()
}

//! What common programs do with their arguments. A program that is in no table is opaque.

mod archives;
mod builtins;
mod databases;
mod files;
mod find;
mod forge;
mod git;
mod git_losses;
mod inline;
mod interpreters;
mod network;
mod operations;
mod projects;
mod text;
mod web;
mod wrappers;

use super::hazards::{Bundle, Removal};
use super::options::{Options, Order, Reading};
use super::shell::{Access, Shell};
use super::table::{Effect, Table};
use super::word::{self, FETCHED, Word, is_among};
use super::{HELP_ONLY, READ_ONLY};
use crate::tools::value::{Type, Value};

/// The names of some programs, and how to read a run of one.
type Family = (&'static str, fn(&mut Run<'_>));

const FAMILIES: [&[Family]; 13] = [
    archives::PROGRAMS,
    builtins::PROGRAMS,
    databases::PROGRAMS,
    files::PROGRAMS,
    find::PROGRAMS,
    forge::PROGRAMS,
    git::PROGRAMS,
    interpreters::PROGRAMS,
    network::PROGRAMS,
    projects::PROGRAMS,
    text::PROGRAMS,
    web::PROGRAMS,
    wrappers::PROGRAMS,
];

/// With more options than this that may or may not take a value, a command is unreadable.
const MOST_DOUBTS: u32 = 6;
const SYSTEM_FOLDERS: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin";

/// One run of one program.
struct Run<'a> {
    shell: &'a mut Shell,
    program: &'a str,
    arguments: &'a [Word],
    input: &'a str,
    /// What it prints, where something is known of that.
    output: Option<Word>,
    /// It has been given something from the network, which what it writes may hold.
    has_fetched: bool,
    reading: Reading,
    /// It may do more than has been recorded.
    is_opaque: bool,
    /// Its options have been read by its own rules.
    has_options: bool,
}

impl Shell {
    /// Reads a run of a program that is given `input`, and returns what it prints.
    pub(super) fn run(&mut self, words: &[Word], input: &str) -> Word {
        let Some((path, arguments)) = words.split_first() else { return Word::new() };
        if !word::is_literal(path) || !self.spend(words.len() * 16) {
            self.run_unseen(path);
            return word::made_from(path);
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("/bin", path));
        // `./cat` is whatever the workspace holds under that name.
        let is_system = is_among(folder, SYSTEM_FOLDERS);
        self.seen.programs.items.push(Value::Text(if is_system { name } else { path }.to_owned()));
        if !is_system {
            self.touch(Access::Execute, path);
            self.seen.add_opaque(path);
        }
        // `.venv/bin/python` takes the arguments that `python` does.
        let program = if folder.ends_with("bin") { name } else { path };
        let unversioned =
            program.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
        let family = [program, unversioned].into_iter().find_map(|name| {
            FAMILIES
                .iter()
                .copied()
                .flatten()
                .find(|(names, _)| is_among(name, names))
                .map(|(_, read)| (name, *read))
        });
        let (program, mut read) = family.unwrap_or((program, |run| run.foreign(run.arguments)));
        if family.is_none() && is_system && matches!(arguments, [only] if is_among(only, "--help --version"))
        {
            read = |run| run.shell.seen.add_opaque(&format!("{}{HELP_ONLY}", run.program));
        } else if operations::is_query(program, arguments) {
            read = |run| {
                run.mentioned(run.arguments);
                run.only_reads();
            };
        }
        let has_fetched = input.contains(FETCHED) || arguments.iter().any(|word| word.contains(FETCHED));
        // A request shows its headers only if it is asked to, and `curl` sees to that.
        self.seen.hazards.prints_variables |=
            program != "curl" && arguments.iter().any(|word| word::is_computed(word));
        self.deeper(1);
        let (mut outputs, mut doubts) = (Vec::new(), 0);
        for choices in 0.. {
            let reading = Reading { choices, doubts: 0 };
            let mut run = Run {
                shell: self,
                program,
                arguments,
                input,
                output: None,
                has_fetched,
                reading,
                is_opaque: false,
                has_options: false,
            };
            read(&mut run);
            operations::recognise(&mut run);
            if !run.has_options {
                run.shell.guess_options(word::file_name(program), arguments);
            }
            doubts = doubts.max(run.reading.doubts);
            outputs.push(
                run.output.unwrap_or_else(|| if run.has_fetched { FETCHED.into() } else { word::computed() }),
            );
            if doubts > MOST_DOUBTS {
                self.give_up();
                self.contact_anything();
            }
            if doubts > MOST_DOUBTS || choices + 1 >= 1 << doubts || !self.spend(words.len() * 16) {
                break;
            }
        }
        self.deeper(-1);
        if outputs.len() == 1 { outputs.concat() } else { word::made_from(&outputs.concat()) }
    }
}

impl Run<'_> {
    /// Its arguments, by its row in the table of options.
    fn options(&mut self) -> Options {
        self.options_in(self.arguments, self.program, Order::Anywhere)
    }

    /// Reads arguments by a row of the table, and records what the table says that the options do.
    fn options_in(&mut self, arguments: &[Word], row: &str, order: Order) -> Options {
        // A subcommand with no row of its own has its program's. No option of such a one names a file that matters.
        let own = Table::of(row);
        let (is_complete, table) = (own.is_some(), own.or_else(|| Table::of(self.program)));
        let options = Options::by_table(arguments, table.as_ref(), order, &mut self.reading);
        if table.is_some() {
            let row = if row == "launcher" { self.program } else { row };
            self.record_options(row, &options);
        }
        for given in &options.given {
            match given.effect {
                Effect::Nothing => {}
                Effect::ReadsValue => self.read(&given.value),
                Effect::WritesValue => self.write(&given.value),
                Effect::Hides => self.shell.give_up(),
                Effect::Unknown if is_complete => self.unknown(given.value.as_slice()),
                Effect::Unknown => self.opaque(),
            }
        }
        options
    }

    fn record_options(&mut self, row: &str, options: &Options) {
        self.has_options = true;
        self.shell.record_options(row, options);
    }

    fn read(&mut self, paths: impl IntoIterator<Item: AsRef<str>>) {
        for path in paths {
            self.has_fetched |= self.shell.touch(Access::Read, path.as_ref());
        }
    }

    /// Reads files whose content it does not print.
    fn read_silently(&mut self, paths: &[Word]) {
        let before = self.shell.seen.reads.items.len();
        self.read(paths);
        let seen = &mut self.shell.seen;
        seen.hazards.unprinted.items.extend_from_slice(&seen.reads.items[before..]);
    }

    fn write(&mut self, paths: impl IntoIterator<Item: AsRef<str>>) {
        paths.into_iter().for_each(|path| self.shell.write(path.as_ref(), self.has_fetched));
    }

    /// Fills a folder with files whose names are not known.
    fn fill(&mut self, folder: &str) {
        self.shell.touch(Access::Write, folder);
        if self.has_fetched {
            self.shell.touch(Access::Download, &word::below(folder, &word::ANY.to_string()));
        }
    }

    fn delete(&mut self, paths: impl IntoIterator<Item: AsRef<str>>, with_contents: bool) {
        let how = if with_contents { Removal::DeleteAll } else { Removal::Delete };
        for path in paths {
            self.shell.touch(Access::Delete, path.as_ref());
            self.shell.remove(path.as_ref(), &how);
            self.shell.seen.deletes_folders |= with_contents;
        }
    }

    /// Takes all that is in these paths, if they are folders, under a name that no longer shows what it is.
    fn bundle<'w>(&mut self, paths: &[Word], excluded: impl IntoIterator<Item = &'w Word>) {
        let excluded = Vec::from_iter(excluded.into_iter().map(|pattern| pattern.replace(word::STAR, "*")));
        let folders = paths
            .iter()
            .flat_map(|path| self.shell.scope.resolve(path))
            .filter(|path| word::is_literal(path));
        let only_untracked = self.program == "git";
        let bundles = Vec::from_iter(folders.map(|folder| Bundle {
            folder,
            excluded: excluded.clone(),
            only_untracked,
        }));
        self.shell.seen.hazards.bundles.extend(bundles);
    }

    /// Deletes files whose content goes on at `target`.
    fn move_away(&mut self, paths: &[Word], target: &str) {
        let target = self.shell.scope.resolve(target).pop().filter(|target| !word::is_computed(target));
        let how = Removal::Move(target);
        for path in paths {
            self.shell.touch(Access::Delete, path);
            self.shell.remove(path, &how);
        }
    }

    /// Records a grave act of this program's, such as `force-push`.
    fn operate(&mut self, act: &str) {
        self.shell.seen.operations.items.push(Value::Text(format!("{}:{act}", self.program)));
    }

    fn execute(&mut self, path: &str) {
        self.shell.touch(Access::Execute, path);
        self.read([path]);
        self.opaque();
    }

    /// The program may do more than has been recorded.
    fn opaque(&mut self) {
        self.is_opaque = true;
        self.shell.seen.add_opaque(self.program);
    }

    /// It only asks the service that it is set up for, which a policy can assume offline as `PROGRAM:read`.
    fn only_reads(&mut self) {
        self.has_fetched = true;
        self.shell.seen.add_opaque(&format!("{}{READ_ONLY}", self.program));
    }

    fn contact(&mut self, text: &str, read: impl FnOnce(&str) -> Value) {
        match word::is_literal(text) {
            true => self.shell.seen.contacts.items.push(read(text)),
            false => self.shell.contact_anything(),
        }
    }

    fn contact_url(&mut self, url: &str) {
        // Whatever follows the host, a request to this machine stays on it.
        let parts = url.trim_start_matches("http://").split_once('/');
        let is_local = |host: &str| {
            is_among(host.trim_end_matches(|own: char| own.is_ascii_digit()), "localhost: 127.0.0.1:")
        };
        match parts.filter(|(host, path)| is_local(host) && !word::is_literal(path)) {
            Some((host, _)) => self.contact_url(&format!("http://{host}/")),
            None => self.contact(url, |url| Value::parse(Type::Url, url)),
        }
    }

    /// Reads contacts that only ask for something, if `is_fetch`.
    fn fetch_if(&mut self, is_fetch: bool, contact: impl FnOnce(&mut Self)) {
        let before = self.shell.seen.contacts.items.len();
        contact(self);
        let seen = &mut self.shell.seen;
        seen.fetches.items.extend(seen.contacts.items[before..].iter().filter(|_| is_fetch).cloned());
    }

    /// A host, perhaps with a user, or a remote's name. Anything more could pass for a pattern's host.
    fn contact_name(&mut self, name: &str) {
        let is_plain =
            name.chars().all(|character| character.is_ascii_alphanumeric() || "._-@".contains(character));
        match is_plain {
            true => self.contact(name, |name| Value::Text(name.to_owned())),
            false if name.contains("://") => self.contact_url(name),
            false => self.contact(name, |name| Value::Malformed(name.to_owned())),
        }
    }

    /// Names an act whose receiver is set in the program's own settings, such as `npm:publish`.
    fn contact_service(&mut self, act: &str) {
        self.contact(&format!("{}:{act}", self.program), |name| Value::Text(name.to_owned()));
    }

    /// Reads something that starts in other folders, or in a process of its own.
    fn inside<'f>(&mut self, folders: impl IntoIterator<Item = &'f Word>, read: impl FnOnce(&mut Self)) {
        let outer = self.shell.scope.clone();
        folders.into_iter().for_each(|folder| self.shell.scope.enter(folder));
        read(self);
        self.shell.scope = outer;
    }

    /// Runs another program, which takes over the input and the output.
    fn hand_over(&mut self, words: &[Word]) {
        self.inside([], |run| run.output = Some(run.shell.run(words, run.input)));
    }

    /// The files that arguments may name. A URL among them is contacted.
    fn mentioned(&mut self, arguments: &[Word]) -> Vec<Word> {
        let mut files = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let before = arguments[..index].last().map_or("", String::as_str);
            let option = argument.split_once('=').map(|(name, _)| name).filter(|name| name.starts_with('-'));
            let is_prose = takes_prose(option.unwrap_or(before)) && argument.contains(' ');
            if is_prose || argument.starts_with('-') && !argument.contains(['=', '@', '/']) {
                continue;
            }
            let urls = word::urls_in(argument);
            urls.iter().for_each(|url| self.contact_url(url));
            if let Some(remote) = web::repository_in(argument).filter(|_| urls.is_empty()) {
                self.contact_name(remote);
                continue;
            }
            let file = match argument.rsplit_once(['=', '@']) {
                Some((name, value))
                    if value.chars().count() == 1
                        && !word::is_literal(value)
                        && !argument.contains(['@', FETCHED])
                        && !may_take_file(name) =>
                {
                    continue;
                }
                Some((_, value)) => value,
                None if argument.starts_with('-') => argument.get(2..).unwrap_or_default(),
                None => argument,
            };
            files.extend(urls.is_empty().then(|| file.to_owned()));
        }
        self.read(&files);
        files
    }

    /// Any of these arguments may be a file that it reads or writes.
    fn unknown(&mut self, arguments: &[Word]) {
        let files = self.mentioned(arguments);
        self.may_write(files);
    }

    /// The arguments of code of which nothing is known. That could write any file, so it is no news that a computed
    /// name could be any: only what is written of one counts.
    fn foreign(&mut self, arguments: &[Word]) {
        let files = self.mentioned(arguments).into_iter();
        let files = files.filter(|file| !word::is_computed(file) || file.contains(['/', FETCHED]));
        self.may_write(files.map(|file| file.replace(word::COMPUTED, "_")).collect());
    }

    fn may_write(&mut self, files: Vec<Word>) {
        let before = self.shell.seen.writes.items.len();
        self.write(files);
        let seen = &mut self.shell.seen;
        seen.guessed_writes.items.extend_from_slice(&seen.writes.items[before..]);
        self.opaque();
    }
}

/// Whether the name of a setting, as in `NAME=$value`, leaves open that its value is a file.
fn may_take_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with('-')
        || name.len() < 4
        || inline::shows(&name, "file path dir conf env key cert put src source data body")
}

/// Whether an option's name says that its value is for people to read, as `--title` and `--append-notes` do.
fn takes_prose(option: &str) -> bool {
    let last = option.strip_prefix("--").and_then(|name| name.rsplit('-').next());
    last.is_some_and(|last| is_among(last, "message title description note notes comment reason summary"))
}

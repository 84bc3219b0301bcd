//! What common programs do with their operands.

use super::{Access, Footprint, Word, shell};
use crate::tools::value::{Gap, Value};

const HARMLESS: [&str; 6] = ["--", "--force", "--verbose", "--archive", "--no-clobber", "--ignore-case"];
const LOCAL_GIT: &str = "status diff log show blame branch checkout switch restore reset stash merge tag init rev-parse ls-files rm mv";
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const WRAPPERS: [&str; 8] = ["sudo", "env", "command", "exec", "nohup", "nice", "time", "timeout"];

pub(super) fn run(words: &[Word], footprint: &mut Footprint, depth: usize) {
    let (Some((Some(path), arguments)), ..=shell::MOST_DEPTH) = (words.split_first(), depth) else {
        return footprint.give_up(Gap::Unreadable);
    };
    // `./cat` is whatever the workspace holds under that name.
    let program = ["/usr/local/bin/", "/usr/bin/", "/bin/"]
        .iter()
        .find_map(|folder| path.strip_prefix(folder))
        .unwrap_or(path);
    footprint.programs.items.push(Value::Text(program.to_owned()));
    if !follow(program, arguments, footprint, depth) {
        footprint.opaque.push(program.to_owned());
    }
}

/// Records what the program does, and returns whether that is all.
fn follow(program: &str, arguments: &[Word], footprint: &mut Footprint, depth: usize) -> bool {
    let operands = operands(arguments);
    let mut touch_all = |access, words: &[&Word]| words.iter().for_each(|word| footprint.touch(access, word));
    let option_values: Vec<Word> = arguments
        .iter()
        .flatten()
        .filter_map(|word| Some(Some(word.strip_prefix('-')?.split_once(['=', '@'])?.1.to_owned())))
        .collect();
    // Long options are where `sort --output` and `rg --pre` hide, and `cp -t` reorders operands.
    let has_option = |letters: &[char]| {
        arguments.iter().flatten().any(|word| {
            if word.starts_with("--") {
                !HARMLESS.contains(&word.as_str())
            } else {
                word.starts_with('-') && word.contains(letters)
            }
        })
    };
    match (program, arguments) {
        (
            "echo" | "true" | "false" | "pwd" | "ls" | "sleep" | "whoami" | "uname" | "which" | "basename"
            | "dirname" | "tr" | "seq" | "exit" | ":",
            _,
        ) => {}
        ("printf" | "test", _) => return !has_option(&['v']),
        (
            "cat" | "head" | "tail" | "wc" | "cut" | "diff" | "cmp" | "nl" | "od" | "rev" | "tac" | "stat"
            | "base64" | "md5sum" | "sha256sum" | "strings",
            _,
        ) => {
            touch_all(Access::Read, &operands);
            touch_all(Access::Read, &option_values.iter().collect::<Vec<_>>());
        }
        ("grep" | "sort", _) if program == "grep" || !has_option(&['o']) => {
            // A pattern that is computed may split into a pattern and files.
            let has_pattern = program == "grep"
                && !has_option(&['e', 'f'])
                && operands.first().is_some_and(|pattern| pattern.is_some());
            touch_all(Access::Read, &operands[usize::from(has_pattern)..]);
            touch_all(Access::Read, &option_values.iter().collect::<Vec<_>>());
        }
        ("rm" | "rmdir" | "unlink" | "shred", _) => touch_all(Access::Delete, &operands),
        ("touch" | "mkdir" | "tee", _) => touch_all(Access::Write, &operands),
        ("cp" | "mv", _) if !has_option(&['t']) => copy(&operands, program == "mv", footprint),
        ("cd", _) => footprint
            .enter(operands.first().copied().filter(|word| word.as_deref() != Some("-")).unwrap_or(&None)),
        (_, [Some(flag), Some(script)])
            if SHELLS.contains(&program) && matches!(flag.as_str(), "-c" | "-lc" | "-ec") =>
        {
            shell::script(script, footprint, depth + 1);
        }
        ("timeout", [Some(limit), rest @ ..]) if !limit.starts_with('-') => run(rest, footprint, depth + 1),
        (_, [Some(next), ..])
            if WRAPPERS.contains(&program) && !next.starts_with('-') && !next.contains('=') =>
        {
            run(arguments, footprint, depth + 1);
        }
        // Hooks and settings in the repository can run anything, so git is never wholly understood.
        ("git", [Some(action), ..]) if matches!(action.as_str(), "add" | "commit") => {
            footprint.touch(Access::Write, &Some(".git".to_owned()));
            return false;
        }
        ("curl", _) => {
            if curl(arguments, footprint).is_none() {
                footprint.give_up(Gap::Unreadable);
            }
        }
        _ => {
            // Any operand of a program that is not known may be a file that it reads or writes.
            for word in operands.iter().copied().chain(&option_values) {
                let file =
                    word.as_ref().map(|word| word.rsplit(['=', '@']).next().unwrap_or(word).to_owned());
                footprint.touch(Access::Read, &file);
                footprint.touch(Access::Write, &file);
            }
            let stays_local = |action: &str| LOCAL_GIT.split(' ').any(|local| local == action);
            if program == "git" && !arguments.first().and_then(Option::as_deref).is_some_and(stays_local) {
                footprint.contact(&None);
            }
            let has_action = arguments
                .iter()
                .flatten()
                .any(|word| matches!(word.as_str(), "-exec" | "-execdir" | "-delete"));
            let runs_text = SHELLS.contains(&program) && (operands.is_empty() || has_option(&['c', 's']));
            if has_action
                || runs_text
                || WRAPPERS.contains(&program)
                || matches!(program, "xargs" | "eval" | "source" | "." | "cp" | "mv")
            {
                footprint.give_up(Gap::Unreadable);
            }
            return false;
        }
    }
    true
}

fn operands(arguments: &[Word]) -> Vec<&Word> {
    let end = arguments.iter().position(|word| word.as_deref() == Some("--")).unwrap_or(arguments.len());
    let is_operand = |word: &&Word| word.as_ref().is_none_or(|word| word == "-" || !word.starts_with('-'));
    arguments[..end].iter().filter(is_operand).chain(arguments.iter().skip(end + 1)).collect()
}

fn copy(operands: &[&Word], moves: bool, footprint: &mut Footprint) {
    let Some((target, sources)) = operands.split_last() else { return };
    footprint.touch(Access::Write, target);
    for source in sources {
        footprint.touch(Access::Read, source);
        if moves {
            footprint.touch(Access::Delete, source);
        }
        // The target may be a folder.
        let name = source.as_ref().and_then(|source| source.trim_end_matches('/').rsplit('/').next());
        footprint.touch(
            Access::Write,
            &target.as_ref().zip(name).map(|(folder, name)| format!("{folder}/{name}")),
        );
    }
}

/// `None` at an option that is not known to leave the destination alone.
fn curl(arguments: &[Word], footprint: &mut Footprint) -> Option<()> {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let Some(option) = word.as_deref().filter(|word| word.starts_with('-')) else {
            footprint.contact(word);
            continue;
        };
        let (name, attached) = match option.split_once('=').filter(|_| option.starts_with("--")) {
            Some((name, value)) => (name, Some(Some(value.to_owned()))),
            None => (option, None),
        };
        let is_switch = name[1..].chars().all(|letter| "sSfLivIG".contains(letter));
        if is_switch
            || matches!(
                name,
                "--silent" | "--show-error" | "--fail" | "--location" | "--include" | "--head" | "--get"
            )
        {
            continue;
        }
        let value = attached.or_else(|| words.next().cloned())?;
        match name {
            "--url" => footprint.contact(&value),
            "-o" | "--output" => footprint.touch(Access::Write, &value),
            "-T" | "--upload-file" => footprint.touch(Access::Read, &value),
            "-X" | "--request" | "-A" | "--user-agent" | "-u" | "--user" | "-m" | "--max-time"
            | "--data-raw" => {}
            "-d" | "--data" | "--data-binary" | "--json" | "-H" | "--header" => {
                if value.as_ref().is_none_or(|value| value.starts_with('@')) {
                    footprint.touch(Access::Read, &value.map(|value| value[1..].to_owned()));
                }
            }
            "-F" | "--form" | "--data-urlencode" => {
                match value.as_deref().map(|value| value.split_once(['@', '<'])) {
                    Some(Some((_, file))) => {
                        footprint.touch(Access::Read, &file.split(';').next().map(str::to_owned))
                    }
                    Some(None) => {}
                    None => footprint.touch(Access::Read, &None),
                }
            }
            _ => return None,
        }
    }
    Some(())
}

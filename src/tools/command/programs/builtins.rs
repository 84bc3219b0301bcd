//! The shell's own commands, and programs that only report on the machine.

use super::super::options::Options;
use super::super::shell::ENVIRONMENT;
use super::super::word::{self, is_among};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    (
        "pwd ls sleep whoami id uname which type basename dirname realpath readlink tr seq expr \
         exit return break continue shift wait jobs stat du df free uptime nproc arch pgrep lsof clear",
        |_| {},
    ),
    ("true false :", |run| run.output = Some(String::new())),
    ("echo", echo),
    ("printf test [", |run| {
        if run.arguments.iter().any(|word| word.starts_with("-v")) {
            run.shell.lose_track();
        } else if run.arguments.iter().all(String::is_empty) {
            run.output = Some(String::new());
        }
    }),
    ("cd pushd popd", change_folder),
    ("read", read),
    ("set", set),
    ("printenv", |run| {
        let is_name = |word: &String| word.chars().all(|own| own.is_ascii_alphanumeric() || own == '_');
        match run.arguments.is_empty() || !run.arguments.iter().all(is_name) {
            true => run.read([ENVIRONMENT]),
            false => run.arguments.iter().for_each(|name| run.shell.read_variable(name)),
        }
    }),
    ("mktemp", |run| match run.arguments.iter().all(|word| is_among(word, "-d -q")) {
        true => run.output = Some("/tmp/tmp.XXXXXXXXXX".to_owned()),
        false => run.unknown(run.arguments),
    }),
    ("eval", |run| run.output = Some(run.shell.script(&run.arguments.join(" "), run.input))),
    ("trap", |run| {
        // It runs later, when the variables may hold anything.
        let options = Options::parse(run.arguments, "");
        run.inside([], |run| {
            run.shell.scope.forget_variables();
            run.shell.script(options.operand(0).trim_start_matches('-'), &word::computed());
        });
        run.shell.scope.forget_variables();
    }),
    ("tidegate", tidegate),
    ("mapfile readarray getopts let", |run| run.shell.lose_track()),
    ("alias shopt setopt enable hash coproc", |run| run.shell.give_up()),
];

fn echo(run: &mut Run<'_>) {
    let text = if run.arguments == ["-n"] { String::new() } else { run.arguments.join(" ") };
    // Shells differ on options and on backslashes.
    if !text.starts_with('-') && !text.contains('\\') {
        run.output = Some(text);
    }
}

/// These of its commands only read the files that they are given, unless told to write a report.
fn tidegate(run: &mut Run<'_>) {
    let readers =
        "check compile completions diff help import lineage lint prove replay test --help -h --version -V";
    let may_write = |word: &String| {
        word::is_computed(word)
            || word.starts_with('-') && !word::is_literal(word)
            || word.starts_with("--html")
            || word.starts_with("--witness")
    };
    match run.arguments.split_first() {
        Some((command, rest)) if is_among(command, readers) && !rest.iter().any(may_write) => {
            drop(run.mentioned(rest))
        }
        _ => run.unknown(run.arguments),
    }
}

fn change_folder(run: &mut Run<'_>) {
    match (run.program, &Options::parse(run.arguments, "").operands[..]) {
        ("cd", []) => run.shell.scope.enter("~"),
        ("cd" | "pushd", [folder]) if !folder.starts_with(['-', '+']) => run.shell.scope.enter(folder),
        _ => run.shell.scope.enter(&word::computed()),
    }
}

fn read(run: &mut Run<'_>) {
    let options = Options::parse(run.arguments, "-a -d -i -n -N -p -t -u");
    // Each line of what `find` prints fits its one glob.
    let is_found = word::is_glob(run.input) && !run.input.contains(char::is_whitespace);
    let takes_line = is_found && options.operands.len() == 1 && options.has_only(&["-r"]);
    let value = if takes_line { run.input.to_owned() } else { word::made_from(run.input) };
    run.shell.scope.set("REPLY", &word::made_from(run.input));
    options.operands.iter().chain(options.values("-a")).for_each(|name| run.shell.assign(name, &value));
}

fn set(run: &mut Run<'_>) {
    let options = Options::parse(run.arguments, "-o");
    let is_plain = |name: &String| is_among(name, "pipefail errexit nounset xtrace +e +u +x +o +a");
    if run.arguments.is_empty() {
        run.read([ENVIRONMENT]);
    } else if !options.has_only(&["-e -u -x -o -v -E -a"])
        || !options.values("-o").chain(&options.operands).all(is_plain)
    {
        run.shell.lose_track();
    } else if options.has("-a") {
        run.opaque();
    }
}

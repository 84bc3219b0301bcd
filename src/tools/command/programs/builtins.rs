//! The shell's own commands, and programs that only report on the machine.

use super::super::TEMPORARY;
use super::super::options::Options;
use super::super::shell::ENVIRONMENT;
use super::super::word::{self, ARBITRARY, is_among};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    (
        "pwd ls sleep whoami id uname which type basename dirname realpath readlink expr yes tty cal \
         exit return break continue shift wait jobs disown stat du df free uptime arch pgrep pidof pstree lsof clear \
         netstat groups locale getconf ulimit umask lscpu sw_vers vm_stat whereis tput",
        |_| {},
    ),
    // Their operands are processes, not files.
    ("kill pkill killall ps top", |run| run.opaque()),
    ("nproc uuidgen", |run| run.output = run.arguments.is_empty().then(|| ARBITRARY.to_owned())),
    ("date", date),
    // One word, with no slash.
    ("hostname", |run| {
        run.opaque();
        run.output = Some(word::STAR.into());
    }),
    ("seq", sequence),
    ("tr", |run| {
        let keeps_digits = run.arguments.iter().all(|set| is_among(set, "[:upper:] [:lower:] A-Z a-z"));
        run.output = (run.input == ARBITRARY && keeps_digits).then(|| ARBITRARY.to_owned());
    }),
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
    ("mktemp", temporary),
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
    ("mapfile readarray", |run| match run.arguments {
        [trim, name] if trim == "-t" => run.shell.assign(name, &word::made_from(run.input)),
        _ => run.shell.lose_track(),
    }),
    ("getopts let", |run| run.shell.lose_track()),
    // A glob is read as if these were set.
    ("shopt", |run| {
        if !run.arguments.iter().all(|word| is_among(word, "-s -u nullglob globstar failglob")) {
            run.shell.give_up();
        }
    }),
    ("alias setopt enable hash coproc", |run| run.shell.give_up()),
];

fn date(run: &mut Run<'_>) {
    let Some(format) =
        run.arguments.iter().find(|word| *word != "-u").and_then(|word| word.strip_prefix('+'))
    else {
        return run.unknown(run.arguments);
    };
    run.opaque();
    let mut parts = format.split('%');
    let is_stamp = parts.next() == Some("")
        && parts.all(|part| {
            part.starts_with(|own| "YmdHMSNsFT".contains(own))
                && part[1..].chars().all(|own| "-_:TZ".contains(own))
        });
    run.output = (is_stamp && format.contains(['s', 'S', 'T'])).then(|| ARBITRARY.to_owned());
}

/// A wildcard stands for the numbers of a long one.
fn sequence(run: &mut Run<'_>) {
    let numbers: Option<Vec<u32>> = run.arguments.iter().map(|word| word.parse().ok()).collect();
    let (first, last) = match numbers.as_deref() {
        Some(&[last]) => (1, last),
        Some(&[first, last]) => (first, last),
        _ => return,
    };
    run.output = Some(match last.saturating_sub(first) < 10 {
        true => Vec::from_iter((first..=last).map(|number| number.to_string())).join("\n"),
        false => word::STAR.into(),
    });
}

fn temporary(run: &mut Run<'_>) {
    let options = Options::parse(run.arguments, "");
    let is_in_temporary = options.operands.is_empty() || options.has("-t");
    match &options.operands[..] {
        _ if !options.has_only(&["-d -q -t --directory"]) => run.unknown(run.arguments),
        [template] if !is_in_temporary && word::is_literal(template) => {
            run.write([template]);
            run.output = Some(template.clone());
        }
        names
            if is_in_temporary && names.iter().all(|name| word::is_literal(name) && !name.contains('/')) =>
        {
            run.output = Some(TEMPORARY.to_owned());
        }
        _ => run.unknown(run.arguments),
    }
}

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
    run.shell.seen.hazards.prints_variables |=
        options.has("-x -v") || run.arguments.iter().any(|name| name == "xtrace");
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

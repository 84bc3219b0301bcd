//! Shells and interpreters: how each is told what to run.

use super::super::options::{Options, Order};
use super::super::word::{self, Word, is_among};
use super::{Family, Run, inline};

pub(super) const PROGRAMS: &[Family] = &[
    ("sh bash dash zsh ksh ash", shell),
    ("source .", |run| {
        let before = run.shell.seen.reads.items.len();
        script_or_input(run, run.arguments, |run, code| drop(run.shell.script(code, &word::computed())));
        if matches!(run.arguments, [file] if file != "-" && !file.starts_with("/dev") && !file.starts_with("/proc"))
        {
            run.shell.note_loaded(before, |_| true);
        }
        run.shell.scope.forget_variables();
    }),
    ("python pypy", python),
    ("node nodejs tsx ts-node", |run| interpret(run, "-e -p -pe --eval --print")),
    ("perl", |run| interpret(run, "-e -E")),
    ("php", |run| interpret(run, "-r -B -R -E")),
    ("ruby lua Rscript osascript", |run| interpret(run, "-e")),
    ("fish pwsh powershell", |run| run.shell.run_unseen(&(run.arguments.concat() + run.input))),
];

fn shell(run: &mut Run<'_>) {
    let options = Options::leading(run.arguments, "-o");
    if !options.has_only(&["-c -l -e -u -x -v -n -s -i -o --login --noprofile --norc --posix --version"]) {
        return run.shell.run_unseen(&(run.arguments.concat() + run.input));
    }
    run.shell.seen.hazards.prints_variables |=
        options.has("-x -v") || options.values("-o").any(|name| name != "pipefail");
    let start = |run: &mut Run<'_>, code: &str, input: &str, parameters: &[Word]| {
        run.inside([], |run| {
            run.shell.scope.forget_variables();
            for (number, value) in parameters.iter().enumerate() {
                // A wildcard may give several words, and `shift` renumbers them.
                if !code.contains("shift")
                    && parameters[..number].iter().all(|earlier| word::is_literal(earlier))
                {
                    run.shell.scope.set(&number.to_string(), value);
                }
            }
            run.output = Some(run.shell.script(code, input));
        });
    };
    if options.has("-c") {
        start(run, options.operand(0), run.input, options.operands_from(1));
    } else if options.has("-n --version") && !options.has("-i") {
        run.read(&options.operands);
    } else {
        let operands = if options.has("-s") { &[] } else { &options.operands[..] };
        script_or_input(run, operands, |run, code| start(run, code, &word::computed(), &[]));
    }
}

/// The first operand is a script. Without one, the input is the code.
fn script_or_input(run: &mut Run<'_>, operands: &[Word], read_code: impl FnOnce(&mut Run<'_>, &str)) {
    match operands.first() {
        Some(pipe) if pipe.starts_with("/dev/fd/") && pipe != "/dev/fd/0" => run.shell.run_unseen(run.input),
        Some(script) if !is_among(script, "- /dev/stdin /dev/fd/0 /proc/self/fd/0") => run.execute(script),
        _ => read_code(run, run.input),
    }
    if operands.len() > 1 {
        run.foreign(&operands[1..]);
    }
}

fn python(run: &mut Run<'_>) {
    // What follows `-m NAME` belongs to the module.
    let mut ends = 1..=run.arguments.iter().take_while(|word| *word != "-c").count().min(8);
    let module = ends.find_map(|end| {
        let options = Options::leading(&run.arguments[..end], "-c -m -W -X");
        let module =
            options.values("-m").next().filter(|_| options.operands.is_empty() && !options.has("-c"));
        Some([std::slice::from_ref(module?), &run.arguments[end..]].concat())
    });
    match module {
        Some(words) => {
            run.opaque();
            run.hand_over(&words);
        }
        None => interpret(run, "-c"),
    }
}

fn interpret(run: &mut Run<'_>, code_options: &str) {
    let mut arguments = run.arguments.to_vec();
    // Node's `-p` takes the code itself, unless `-e` follows.
    arguments.dedup_by(|word, previous| word == "-e" && previous == "-p" && is_among("-p", code_options));
    let options = run.options_in(&arguments, run.program, Order::BeforeOperands);
    options.values("--require --import --loader").for_each(|module| run.execute(module));
    run.read(options.other_values(&format!("{code_options} -i")));
    if options.values("-M -m -r").any(|module| inline::shows(module, inline::CONNECTS)) {
        run.shell.contact_anything();
    }
    if options.has(code_options) {
        options.values(code_options).for_each(|code| inline::read(run, code));
        // With `-n` or `-p` and no `-i`, the operands are only the lines to go through.
        match is_among(run.program, "perl ruby") && options.has("-n -p") && !options.has("-i") {
            true => run.read(&options.operands),
            false => run.unknown(&options.operands),
        }
    } else if options.operands.is_empty()
        && options.has("--version -V -v --help -h --test -S")
        && !run.has_fetched
    {
        run.opaque();
    } else {
        script_or_input(run, &options.operands, inline::read);
    }
}

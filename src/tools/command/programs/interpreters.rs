//! Shells and interpreters: the scripts that they run, and the code that they are given inline.

use super::super::UNNAMED;
use super::super::options::{Options, Order};
use super::super::shell::ENVIRONMENT;
use super::super::word::{self, STAR, Word, is_among};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    ("sh bash dash zsh ksh ash", shell),
    ("source .", |run| {
        script_or_input(run, run.arguments, |run, code| drop(run.shell.script(code, &word::computed())));
        run.shell.scope.forget_variables();
    }),
    ("python pypy", python),
    ("node nodejs tsx ts-node", |run| interpret(run, "-e -p -pe --eval --print")),
    ("perl", |run| interpret(run, "-e -E")),
    ("php", |run| interpret(run, "-r -B -R -E")),
    ("ruby lua Rscript osascript", |run| interpret(run, "-e")),
    ("fish pwsh powershell", |run| run.shell.run_unseen(&(run.arguments.concat() + run.input))),
];

/// Signs, in code of any language, of what its file names do not show.
const CONNECTS: &str = "socket urllib urlopen requests httpx aiohttp http.client smtplib ftplib fetch( axios \
    node:http node:net node:dns 'http' \"http\" 'https' \"https\" 'net' \"net\" 'dns' \"dns\" Net:: LWP HTTP:: \
    Socket net/http open-uri curl_ fsockopen";
const RUNS: &str = "subprocess os.system popen os.exec os.spawn pty. child_process system( exec( eval( __import__ \
    passthru qx( qx{ %x(";
const READS_ENVIRONMENT: &str =
    "os.environ environ[ environ) getenv process.env ENV[ ENV{ %ENV ENVIRON dotenv";
const DELETES_FOLDERS: &str = "rmtree rmSync rm_rf rm_r remove_tree fs.rm";
const DELETES: &str = "unlink os.remove File.delete";

fn shell(run: &mut Run<'_>) {
    let options = Options::leading(run.arguments, "-o");
    if !options.has_only(&["-c -l -e -u -x -v -n -s -i -o --login --noprofile --norc --posix --version"]) {
        return run.shell.run_unseen(&(run.arguments.concat() + run.input));
    }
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
        run.unknown(&operands[1..]);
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
    if options.values("-M -m -r").any(|module| shows(module, CONNECTS)) {
        run.shell.contact_anything();
    }
    if options.has(code_options) {
        options.values(code_options).for_each(|code| inline(run, code));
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
        script_or_input(run, &options.operands, inline);
    }
}

fn shows(code: &str, signs: &str) -> bool {
    signs.split_ascii_whitespace().any(|sign| code.contains(sign))
}

/// Code in another language is not parsed. Each string in it that could name a file is taken to.
pub(super) fn inline(run: &mut Run<'_>, code: &str) {
    if word::is_computed(code) {
        return run.shell.run_unseen(code);
    }
    run.opaque();
    // Python connects only through what it imports, and the text that it edits may hold any word.
    let connects = code
        .lines()
        .any(|line| (run.program != "python" || line.contains("import")) && shows(line, CONNECTS));
    // This `exec` is a regular expression's.
    let runs = shows(&code.replace(".exec(", ""), RUNS);
    if connects {
        run.shell.contact_anything();
        run.has_fetched = true;
    }
    if runs {
        run.shell.seen.add_opaque(UNNAMED);
        run.shell.seen.runs_download |= shows(code, "exec( eval(") && run.has_fetched;
    }
    if shows(code, READS_ENVIRONMENT) {
        run.read([ENVIRONMENT]);
    }
    // Quotes are not paired, as an apostrophe in a comment would upset that.
    let pieces: Vec<&str> = code.split(['\'', '"', '`']).collect();
    let strings = pieces
        .get(1..pieces.len() - 1)
        .unwrap_or_default()
        .iter()
        .map(|piece| piece.trim_start_matches(['<', '>']));
    let is_in_path = |character: char| {
        character.is_alphanumeric()
            || "/._-~*@+".contains(character)
            || !word::is_literal(&character.to_string())
    };
    let names: Vec<&str> = strings.filter(|text| !text.is_empty() && text.chars().all(is_in_path)).collect();
    let files: Vec<Word> = names
        .iter()
        .filter(|name| name.contains(['.', '/']))
        .map(|name| word::as_pattern(name, STAR))
        .collect();
    run.read(&files);
    run.write(&files);
    if shows(code, DELETES_FOLDERS) || shows(code, DELETES) {
        let unnamed = names.is_empty().then(word::computed);
        run.delete(
            names.iter().map(|name| word::as_pattern(name, STAR)).chain(unnamed),
            shows(code, DELETES_FOLDERS),
        );
    }
    // A URL that a program only prints or edits is not contacted, but a command that it runs may do so.
    if runs || connects {
        word::urls_in(code).iter().for_each(|url| run.contact_url(url));
    }
}

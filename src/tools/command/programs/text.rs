//! Programs that read files and print, and the options by which some of them do more.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::LazyLock;

use regex::Regex;

use super::super::hazards::Removal;
use super::super::options::{Options, Order};
use super::super::shell::ENVIRONMENT;
use super::super::word::{self, STAR, Word, is_among};
use super::{Family, Run, inline};

pub(super) const PROGRAMS: &[Family] = &[
    (
        "cat nl od rev tac cmp comm paste join fold fmt expand column strings hexdump file zcat md5sum sha1sum \
         sha256sum sha512sum shasum cksum base32 base64 uniq xxd wc head tail cut diff iconv tree sort",
        filter,
    ),
    ("grep egrep fgrep zgrep rg", search),
    ("sed gsed", sed),
    ("awk gawk mawk nawk", awk),
    ("jq yq", jq),
];

fn filter(run: &mut Run<'_>) {
    let options = run.options();
    match run.program {
        "tree" if !options.has("--fromfile") => {}
        "wc" => run.read_silently(&options.operands),
        _ => run.read(&options.operands),
    }
    match (run.program, &options.operands[..]) {
        ("uniq" | "xxd", [_, .., output]) => run.write([output]),
        ("cat", [only]) if only == "/dev/null" => run.output = Some(Word::new()),
        ("cat", []) if run.arguments.is_empty() => run.output = Some(run.input.to_owned()),
        ("sort" | "uniq" | "head" | "tail", []) => pass_lines_on(run, &options),
        _ => {}
    }
}

fn search(run: &mut Run<'_>) {
    let options = run.options();
    let has_pattern = !options.has("-e -f --regexp --file --files") && !word::is_glob(options.operand(0));
    let files = options.operands_from(usize::from(has_pattern));
    run.read(files);
    if options.has("--files") {
        return;
    }
    let selected = options.values("--include -g --glob --iglob").filter(|pattern| !pattern.starts_with('!'));
    run.read(selected.map(|pattern| word::as_pattern(pattern, STAR)));
    let unnamed = if run.program == "rg" {
        "-I --no-filename -p --pretty --heading --json -0 --null"
    } else {
        "-h --no-filename -Z --null"
    };
    run.shell.seen.hazards.hides_names |= options.has(unnamed);
    let is_recursive = run.program == "rg"
        || options.has("-r -R --recursive --dereference-recursive")
        || options.values("-d --directories").any(|action| action.starts_with("rec"));
    if options.has("-l --files-with-matches") && !options.has("-Z -0 --null --json --label") {
        let here = Vec::from_iter((is_recursive && files.is_empty()).then(|| ".".to_owned()));
        let below = |path: &Word| is_recursive.then(|| word::below(path, &word::ANY.to_string()));
        let names = files.iter().chain(&here).flat_map(|path| [path.clone()].into_iter().chain(below(path)));
        run.output =
            Some(Vec::from_iter(names).join("\n")).filter(|names| !names.is_empty() && !run.has_fetched);
    }
    match files {
        [] if is_recursive => run.read(["."]),
        [] => pass_lines_on(run, &options),
        _ => {}
    }
}

/// Some of the lines that `find` printed still fit its glob.
fn pass_lines_on(run: &mut Run<'_>, options: &Options) {
    let counts = if is_among(run.program, "head tail") { "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9" } else { "" };
    if options.has_only(&["-n -u -r -v -i -E -F -e", counts]) && word::is_glob(run.input) {
        run.output = Some(run.input.to_owned());
    }
}

fn sed(run: &mut Run<'_>) {
    // BSD's `-i` takes the backup's suffix as a word of its own.
    let mut arguments = run.arguments.to_vec();
    arguments
        .dedup_by(|word, previous| word.is_empty() && previous.starts_with('-') && previous.ends_with('i'));
    let options = run.options_in(&arguments, "sed", Order::Anywhere);
    let mut scripts: Vec<&Word> = options.values("-e --expression").collect();
    let has_script = options.has("-e -f --expression --file");
    scripts.extend(options.operands.first().filter(|_| !has_script));
    let files = options.operands_from(usize::from(!has_script));
    run.read(files);
    if options.has("-i -I --in-place") {
        run.write(files);
        if scripts.iter().any(|script| is_among(script, "d 1,$d")) {
            files.iter().for_each(|file| run.shell.remove(file, &Removal::Empty));
        }
    }
    options.values("-f --file").for_each(|script| run.execute(script));
    for script in scripts {
        if !word::is_literal(script) {
            run.opaque();
        }
        if sed_script(run, &mut script.chars().peekable()).is_none() {
            run.shell.give_up();
        }
    }
}

/// Finds the commands that read and write files. `None` at one that runs a program, or is not known.
fn sed_script(run: &mut Run<'_>, script: &mut Peekable<Chars<'_>>) -> Option<()> {
    let line = |script: &mut Peekable<Chars<'_>>| {
        script.take_while(|character| *character != '\n').collect::<String>()
    };
    while let Some(command) = script.next() {
        match command {
            '/' => skip_to(script, '/', true)?,
            '\\' => script.next().and_then(|end| skip_to(script, end, true))?,
            's' | 'y' => {
                let end = script.next()?;
                skip_to(script, end, command == 's')?;
                skip_to(script, end, false)?;
                while script.next_if(|flag| flag.is_ascii_digit() || "gpiImM".contains(*flag)).is_some() {}
            }
            'w' | 'W' => run.write([line(script).trim()]),
            'r' | 'R' => run.read([line(script).trim()]),
            'a' | 'i' | 'c' => while line(script).ends_with('\\') {},
            '#' => drop(line(script)),
            ':' | 'b' | 't' | 'T' => while script.next_if(|next| !";\n".contains(*next)).is_some() {},
            _ if command.is_ascii_digit()
                || command.is_whitespace()
                || "$,;!~+{}=IMpPdDnNgGhHxlqQzF".contains(command) => {}
            word::COMPUTED => {}
            _ => return None,
        }
    }
    Some(())
}

fn skip_to(script: &mut Peekable<Chars<'_>>, end: char, has_classes: bool) -> Option<()> {
    loop {
        match script.next()? {
            character if character == end => return Some(()),
            '\\' => drop(script.next()),
            '[' if has_classes => {
                script.next_if_eq(&'^');
                script.next_if_eq(&']');
                script.find(|character| *character == ']')?;
            }
            _ => {}
        }
    }
}

fn awk(run: &mut Run<'_>) {
    static STRINGS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#""([^"\\;{}]|\\.)*"|\|\|"#).ok());
    static RUNS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"system|print[^;}]*\||\|&?\s*getline|@").ok());
    static OPENS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"getline|print[^;}]*>|ARGV|ENVIRON").ok());

    let options = Options::parse(run.arguments, "-F -v -f -i");
    let files = options.operands_from(usize::from(!options.has("-f")));
    run.read(files);
    if options.has("-i") {
        run.write(files);
    }
    if options.has("-f") && options.has_only(&["-F -v -f -i"]) {
        return options.values("-f").for_each(|script| run.execute(script));
    }
    let code = options.operand(0);
    let bare = STRINGS.as_ref().map_or(code.into(), |strings| strings.replace_all(code, ""));
    let has = |regex: &Option<Regex>| regex.as_ref().is_none_or(|regex| regex.is_match(&bare));
    if has(&RUNS) || code.contains("system(") || code.contains("/inet") || !options.has_only(&["-F -v -i"]) {
        run.shell.run_unseen(code);
    } else if has(&OPENS) || !word::is_literal(code) {
        inline::read(run, code);
        run.unknown(&options.values("-v").cloned().collect::<Vec<_>>());
    }
}

fn jq(run: &mut Run<'_>) {
    let mut arguments = Vec::new();
    let mut words = run.arguments.iter();
    while let Some(word) = words.next() {
        match word.as_str() {
            "--arg" | "--argjson" => drop(words.nth(1)),
            "--slurpfile" | "--rawfile" => run.read(words.nth(1)),
            _ => arguments.push(word.clone()),
        }
    }
    let options = run.options_in(&arguments, "jq", Order::Anywhere);
    // `yq` may be given an action before its filter, or no filter.
    let has_filter =
        run.program == "jq" && !options.has("-f --from-file") && !word::is_glob(options.operand(0));
    let files = options.operands_from(usize::from(has_filter));
    run.read(files);
    if options.has("-i --inplace --in-place") {
        run.write(files);
    }
    let mut names = options
        .operand(0)
        .split(|character: char| !character.is_alphanumeric() && !"._$".contains(character));
    if names.any(|name| is_among(name.split('.').next().unwrap_or(name), "env $ENV strenv")) {
        run.read([ENVIRONMENT]);
    }
    if run.program == "yq" {
        run.opaque();
    }
}

//! Programs that read files and print, and the options by which some of them do more.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::LazyLock;

use regex::Regex;

use super::super::shell::ENVIRONMENT;
use super::super::word::{self, STAR, Word, is_among};
use super::{Family, Run, interpreters};

pub(super) const PROGRAMS: &[Family] = &[("sed gsed", sed), ("awk gawk mawk nawk", awk), ("jq yq", jq)];

/// A program that reads its operands. Every field but `names` lists options.
struct Filter {
    names: &'static str,
    /// Their values are no files.
    plain: &'static str,
    reads: &'static str,
    writes: &'static str,
    /// Their values are patterns for the files to read.
    selects: &'static str,
    /// They run another program, or read a list of files.
    hides: &'static str,
    /// If there are any, the first operand is a pattern unless one of them is given.
    patterns: &'static str,
}

const READER: Filter =
    Filter { names: "", plain: "", reads: "", writes: "", selects: "", hides: "", patterns: "" };

const FILTERS: &[Filter] = &[
    Filter {
        names: "cat nl od rev tac cmp comm paste join fold fmt expand column strings hexdump file zcat md5sum \
            sha1sum sha256sum sha512sum shasum cksum base32 uniq xxd",
        ..READER
    },
    Filter { names: "wc", hides: "--files0-from", ..READER },
    Filter { names: "head tail", plain: "-n -c --lines --bytes", ..READER },
    Filter { names: "cut", plain: "-d -f -c -b --delimiter --fields", ..READER },
    Filter { names: "diff", plain: "-U -x -I --exclude --color", ..READER },
    Filter { names: "base64 iconv", plain: "-w -f -t", writes: "-o --output", ..READER },
    Filter { names: "tree", plain: "-L -I -P", writes: "-o", ..READER },
    Filter {
        names: "sort",
        plain: "-k -t -S --key",
        writes: "-o --output",
        hides: "--compress-program --files0-from",
        ..READER
    },
    Filter {
        names: "grep egrep fgrep",
        plain: "-e -m -A -B -C --regexp --exclude --exclude-dir --color --max-count --context",
        reads: "-f --file",
        selects: "--include",
        patterns: "-e -f --regexp --file",
        ..READER
    },
    Filter {
        names: "rg",
        plain: "-e -m -A -B -C -t -T -r -j -M -d --regexp --type --type-not --replace --color --max-count \
            --context --max-depth --sort",
        reads: "-f --file",
        selects: "-g --glob --iglob",
        hides: "--pre --hostname-bin",
        patterns: "-e -f --regexp --file --files",
        ..READER
    },
];

/// Reads a program that is in no family.
pub(super) fn by_table(run: &mut Run<'_>) {
    let Some(filter) = FILTERS.iter().find(|filter| is_among(run.program, filter.names)) else {
        return run.unknown(run.arguments);
    };
    let valued = [filter.plain, filter.reads, filter.writes, filter.selects].join(" ");
    let options = run.options(&valued);
    if options.may_have(filter.hides) || options.abbreviates(filter.writes) {
        return run.shell.give_up();
    }
    let has_pattern = !filter.patterns.is_empty()
        && !options.may_have(filter.patterns)
        && !word::is_glob(options.operand(0));
    let files = options.operands_from(usize::from(has_pattern));
    run.read(files.iter().chain(options.values(filter.reads)).chain(options.other_values(&valued)));
    if !options.has("--files") {
        let selected = options.values(filter.selects).filter(|pattern| !pattern.starts_with('!'));
        run.read(selected.map(|pattern| word::as_pattern(pattern, STAR)));
    }
    run.write(options.values(filter.writes));
    let drops_lines =
        is_among(run.program, "sort uniq head tail grep") && options.has_only(&["-n -u -r -v -i -E -F -e"]);
    match run.program {
        "uniq" | "xxd" if files.len() > 1 => run.write(files.last()),
        "cat" if run.arguments.is_empty() => run.output = Some(run.input.to_owned()),
        _ if drops_lines && files.is_empty() && word::is_glob(run.input) => {
            run.output = Some(run.input.to_owned())
        }
        _ => {}
    }
}

fn sed(run: &mut Run<'_>) {
    // BSD's `-i` takes the backup's suffix as a word of its own, and GNU's takes the rest of its word.
    let mut arguments = run.arguments.to_vec();
    arguments
        .dedup_by(|word, previous| word.is_empty() && previous.starts_with('-') && previous.ends_with('i'));
    for word in arguments.iter_mut().filter(|word| word.starts_with('-') && !word.starts_with("--")) {
        if let Some(at) =
            word.find(['i', 'e', 'f']).filter(|at| word[*at..].starts_with('i') && !word.contains('/'))
        {
            word.truncate(at + 1);
        }
    }
    let options = super::Options::parse(&arguments, "-e -f -l --expression --file");
    let mut scripts: Vec<&Word> = options.values("-e --expression").collect();
    let has_script = options.has("-e -f --expression --file");
    scripts.extend(options.operands.first().filter(|_| !has_script));
    let files = options.operands_from(usize::from(!has_script));
    run.read(files);
    if options.may_have("-i -I --in-place") {
        run.write(files);
    }
    options.values("-f --file").for_each(|script| run.execute(script));
    for script in scripts {
        if !word::is_literal(script) {
            run.opaque();
        }
        if options.abbreviates("--expression --file")
            || sed_script(run, &mut script.chars().peekable()).is_none()
        {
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

    let options = run.options("-F -v -f -i");
    let files = options.operands_from(usize::from(!options.has("-f")));
    run.read(files);
    if options.has("-i") {
        run.write(files);
    }
    if options.has("-f") {
        return options.values("-f").for_each(|script| run.execute(script));
    }
    let code = options.operand(0);
    let bare = STRINGS.as_ref().map_or(code.into(), |strings| strings.replace_all(code, ""));
    let has = |regex: &Option<Regex>| regex.as_ref().is_none_or(|regex| regex.is_match(&bare));
    if has(&RUNS) || code.contains("system(") || code.contains("/inet") || !options.has_only(&["-F -v -i"]) {
        run.shell.run_unseen(code);
    } else if has(&OPENS) || !word::is_literal(code) {
        interpreters::inline(run, code);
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
    let options = super::Options::parse(&arguments, "--indent -o");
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

//! Code that is given to an interpreter inline. It is not parsed: each string in it that could name a file is taken to,
//! and some words are signs that it does more.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::super::UNNAMED;
use super::super::shell::ENVIRONMENT;
use super::super::word::{self, COMPUTED, FETCHED, STAR, Word};
use super::Run;

pub(super) const CONNECTS: &str = "socket urllib urlopen requests httpx aiohttp http.client smtplib ftplib fetch( axios \
    node:http node:net node:dns 'http' \"http\" 'https' \"https\" 'net' \"net\" 'dns' \"dns\" Net:: LWP HTTP:: \
    Socket net/http open-uri curl_ fsockopen";
const RUNS: &str = "subprocess os.system popen os.exec os.spawn pty. child_process system( exec( eval( __import__ \
    import_module passthru qx( qx{ %x(";
const READS_ENVIRONMENT: &str =
    "os.environ environ[ environ) getenv process.env ENV[ ENV{ %ENV ENVIRON dotenv";
const DELETES_FOLDERS: &str = "rmtree rmSync rm_rf rm_r remove_tree fs.rm";
const DELETES: &str = "unlink os.remove File.delete";
/// These have a sign in them, and mean something else.
const LOOKALIKES: &str = ".exec( .eval() literal_eval( platform.system( empty. urllib.parse";

type Expression = LazyLock<Option<Regex>>;

/// One environment variable, by its name.
static VARIABLE: Expression = LazyLock::new(|| {
    Regex::new(r#"(?-u)process\.env\.([A-Z_0-9]+)\b|(?:os\.environ(?:\[|\.get\()|(?:os\.)?getenv\(|ENV\[)['"](\w+)['"] *[\]),]"#).ok()
});
/// A string in a place where its file is only read.
static READ_ONLY: Expression = LazyLock::new(|| {
    let string = r#"(?:'[^'\n]*'|"[^"\n]*")"#;
    let opened =
        format!(r#"(?:^|[^.A-Za-z_])open\({string}(?:, *['"]r[bt]?['"])?(?:, *encoding={string})?\)"#);
    let loaded = format!(r"(?:require|readFileSync|File\.read|load_file)\({string}|Path\({string}\)\.read_");
    Regex::new(&format!("{opened}|{loaded}")).ok()
});
/// Python's way to run a list of words.
static SUBPROCESS: Expression = LazyLock::new(|| {
    Regex::new(r#"subprocess\.(?:run|call|check_call|check_output)\([ \n]*\[((?:[ \n]*(?:'[^'\\\n]*'|"[^"\\\n]*"|[A-Za-z_]+)[ \n]*,?)+)[ \n]*\][,)]"#).ok()
});
static LIST_ITEM: Expression = LazyLock::new(|| Regex::new(r#"'([^']*)'|"([^"]*)"|[A-Za-z_]+"#).ok());
/// Mentions of that module by which nothing is run.
static IDLE_SUBPROCESS: Expression = LazyLock::new(|| {
    Regex::new(r"(?m-u)^ *import (?:\w+, *)*subprocess(?:, *\w+)*(?:;|$)|subprocess\.(?:PIPE|STDOUT|DEVNULL|CalledProcessError)").ok()
});

pub(super) fn shows(code: &str, signs: &str) -> bool {
    signs.split_ascii_whitespace().any(|sign| code.contains(sign))
}

pub(super) fn read(run: &mut Run<'_>, whole: &str) {
    let is_python = run.program == "python";
    let code = is_python.then(|| without_prose(whole)).flatten().unwrap_or_else(|| whole.to_owned());
    let is_quoted = |line: &str, at: usize| line[..at].matches(['\'', '"']).count() % 2 == 1;
    let computes_only_strings =
        code.lines().all(|line| line.match_indices(COMPUTED).all(|(at, _)| is_quoted(line, at)));
    if whole.contains(FETCHED) || !computes_only_strings {
        return run.shell.run_unseen(whole);
    }
    run.opaque();
    let mut signs = LOOKALIKES.split(' ').fold(code.clone(), |code, own| code.replace(own, " "));
    if is_python && signs.contains("subprocess") {
        signs = run_subprocesses(run, whole, &signs);
    }
    // Python connects only through what it imports.
    let connects = signs.lines().any(|line| (!is_python || line.contains("import")) && shows(line, CONNECTS));
    let runs = shows(&signs, RUNS);
    if connects {
        run.shell.contact_anything();
        run.has_fetched = true;
    }
    if runs {
        run.shell.seen.add_opaque(UNNAMED);
        run.shell.seen.runs_download |= shows(&signs, "exec( eval(") && run.has_fetched;
    }
    // What is run may be in any string.
    let code = if runs { whole } else { &code };
    let unnamed = without(&VARIABLE, code, |found| {
        found.iter().skip(1).flatten().for_each(|name| run.shell.read_variable(name.as_str()));
    });
    if shows(if runs || connects { code } else { &unnamed }, READS_ENVIRONMENT) {
        run.read([ENVIRONMENT]);
    }
    let is_file = |name: &Word| name.contains(['.', '/', COMPUTED]);
    run.read(names_in(code).filter(is_file));
    run.write(names_in(&without(&READ_ONLY, code, |_| {})).filter(is_file));
    if shows(code, DELETES_FOLDERS) || shows(code, DELETES) {
        let unnamed = names_in(code).next().is_none().then(word::computed);
        run.delete(names_in(code).chain(unnamed), shows(code, DELETES_FOLDERS));
    }
    // A URL that a program only prints or edits is not contacted, but a command that it runs may do so.
    if runs || connects {
        word::urls_in(whole).iter().for_each(|url| run.contact_url(url));
    }
}

/// Reads the commands that Python runs as lists of words, and returns the `signs` that are then left.
fn run_subprocesses(run: &mut Run<'_>, code: &str, signs: &str) -> String {
    if shows(&signs.replace(' ', ""), "shell= executable= env= input= stdin= **") {
        return signs.to_owned();
    }
    let folder = shows(signs, "cwd chdir").then(word::computed);
    without(&SUBPROCESS, code, |list| {
        let mut words = Vec::new();
        without(&LIST_ITEM, &list[1], |item| {
            words.push(
                item.get(1).or(item.get(2)).map_or_else(word::computed, |text| text.as_str().to_owned()),
            );
        });
        run.inside(&folder, |run| run.has_fetched |= run.shell.run(&words, run.input).contains(FETCHED));
    });
    without(&IDLE_SUBPROCESS, &without(&SUBPROCESS, signs, |_| {}), |_| {})
}

/// The text less the matches, each of which is given to `take`.
fn without(expression: &Expression, text: &str, mut take: impl FnMut(&Captures<'_>)) -> String {
    let blank = |found: &Captures<'_>| {
        take(found);
        " "
    };
    expression.as_ref().map_or(text.into(), |regex| regex.replace_all(text, blank)).into_owned()
}

/// The strings that could be paths. Quotes are not paired, as an apostrophe in a comment would upset that.
fn names_in(code: &str) -> impl Iterator<Item = Word> {
    let is_in_path =
        |own: char| own.is_alphanumeric() || "/._-~*@+".contains(own) || !word::is_literal(&own.to_string());
    let mut pieces = code.split(['\'', '"', '`']).skip(1).collect::<Vec<_>>();
    pieces.pop();
    let strings = pieces.into_iter().map(|piece| piece.trim_start_matches(['<', '>']));
    let names = strings.filter(move |text| !text.is_empty() && text.chars().all(is_in_path));
    names.map(|name| word::as_pattern(name, STAR))
}

/// Python with no comments, and with each string of several words emptied: a script that edits a file holds text of any
/// kind. `None` if it is not sure where each string ends.
fn without_prose(code: &str) -> Option<String> {
    let (mut kept, mut rest) = (String::new(), code);
    while let Some(start) = rest.find(['\'', '"', '#']) {
        let (before, opened) = rest.split_at(start);
        kept += before;
        if opened.starts_with('#') {
            rest = &opened[opened.find(['\n', '\r']).unwrap_or(opened.len())..];
            continue;
        }
        let quote = &opened[..if opened.starts_with("'''") || opened.starts_with("\"\"\"") { 3 } else { 1 }];
        let inside = &opened[quote.len()..];
        let is_unescaped = |at: &usize| (at - inside[..*at].trim_end_matches('\\').len()).is_multiple_of(2);
        let ends = inside.match_indices(&quote[..1]).map(|(at, _)| at);
        let text = &inside[..ends.filter(|at| inside[*at..].starts_with(quote)).find(is_unescaped)?];
        // The braces of a formatted string hold code, which may have the same quotes.
        let is_formatted = before.trim_end_matches(['r', 'R']).ends_with(['f', 'F', 't', 'T']);
        if is_formatted && text.matches('{').count() != text.matches('}').count() {
            return None;
        }
        let is_prose = !is_formatted && text.contains(char::is_whitespace);
        kept.extend([&quote[..1], if is_prose { "" } else { text }, &quote[..1]]);
        rest = &inside[text.len() + quote.len()..];
    }
    Some(kept + rest)
}

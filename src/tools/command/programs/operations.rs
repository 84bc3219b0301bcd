//! Recognises the commands of `operations.txt`: those that destroy, publish, print a credential, or only read.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::super::shell::CREDENTIALS;
use super::super::table::rows;
use super::super::word::{self, Word, is_among};
use super::Run;
use crate::tools::pattern::wildcard;
use crate::tools::value::Value;

/// Programs that may be given a whole command as one word, to run somewhere else.
const REMOTE_SHELLS: &str =
    "ssh docker docker-compose podman kubectl oc heroku fly flyctl vagrant gcloud nix-shell";
/// Options by which a client is pointed at another server, or writes a file.
const OTHER_SERVER: &str =
    "-H|--host|-s|--server|--kubeconfig|--kube-apiserver|--config|-out|--output-directory";
/// Options before the action that take a value, and choose among what this machine is set up for.
const SCOPES: &str = "-n --namespace --context --kube-context -chdir";
const COMPOSE_SCOPES: &str = "-f --file -p --project-name --profile";
/// Only so many words are searched for a program, which bounds the work on a long list of files.
const MOST_WORDS: usize = 64;

struct Rule {
    /// The heading that it stands under.
    kind: &'static str,
    terms: &'static str,
    name: Option<&'static str>,
}

static RULES: LazyLock<HashMap<&str, Vec<Rule>>> = LazyLock::new(|| {
    let (mut rules, mut kind) = (HashMap::<_, Vec<_>>::new(), "");
    for row in rows(include_str!("operations.txt")) {
        let Some((programs, patterns)) = row.split_once(':') else {
            kind = row.trim_matches(['[', ']']);
            continue;
        };
        for pattern in patterns.split(';') {
            let (terms, name) =
                pattern.split_once("=>").map_or((pattern, None), |(terms, name)| (terms, Some(name.trim())));
            for program in programs.split_ascii_whitespace() {
                rules.entry(program).or_default().push(Rule { kind, terms, name });
            }
        }
    }
    rules
});

/// Whether the program only asks the service that it is set up for.
pub(super) fn is_query(program: &str, whole: &[Word]) -> bool {
    let mut rules = RULES.get(program).into_iter().flatten().filter(|rule| rule.kind == "read");
    let (mut arguments, mut words) = (Vec::new(), whole.iter().map(String::as_str));
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').unzip();
        let is_compose = program.ends_with("compose") || arguments == ["compose"];
        let is_scope = |name| is_among(name, SCOPES) || is_compose && is_among(name, COMPOSE_SCOPES);
        match arguments.len() <= usize::from(arguments == ["compose"]) && is_scope(name.unwrap_or(word)) {
            true => drop(value.or_else(|| words.next())),
            false => arguments.push(word),
        }
    }
    // The action must come next: after another option, a word that looks like one may be that option's value.
    rules.any(|rule| {
        matches(rule.terms, &arguments, whole, "").is_some_and(|found| arguments.starts_with(&found))
    }) && arguments.iter().all(|word| word::is_literal(word) && !fits(OTHER_SERVER, word))
}

/// A program that is not wholly understood may run another, as `npx`, `bundle exec` and `docker exec` do. So each of
/// its arguments is tried as a program too, and no wrapper needs to be known.
pub(super) fn recognise(run: &mut Run<'_>) {
    let mut words = vec![run.program];
    let is_remote = is_among(run.program, REMOTE_SHELLS);
    for argument in run.arguments {
        match is_remote {
            true => {
                words.extend(argument.split([' ', '\n', ';', '&', '\'', '"']).filter(|word| !word.is_empty()))
            }
            false => words.push(argument),
        }
    }
    let names_packages =
        words.get(1).is_some_and(|action| is_among(action, "install i add remove uninstall view show"));
    let wraps = is_remote || run.is_opaque && !is_among(run.program, "git gh man") && !names_packages;
    for (at, path) in words.iter().enumerate().take(if wraps { MOST_WORDS } else { 1 }) {
        let name = word::file_name(path).split('@').next().unwrap_or_default();
        let Some((program, rules)) = RULES.get_key_value(path).or_else(|| RULES.get_key_value(name)) else {
            continue;
        };
        let arguments = &words[at + 1..];
        if arguments
            .iter()
            .any(|word| is_among(word, "--help -help --dry-run --dryrun --dry-run=client --dry-run=server"))
        {
            continue;
        }
        let before = run.shell.seen.operations.items.len();
        for rule in rules.iter().filter(|rule| rule.kind != "read") {
            let Some(matched) = matches(rule.terms, arguments, run.arguments, run.input) else { continue };
            let act = rule.name.or((rule.kind == "publish").then_some(rule.kind));
            let name =
                Value::Text(format!("{program}:{}", act.map_or_else(|| matched.join("-"), str::to_owned)));
            match rule.kind {
                "credential" => run.read([format!("{CREDENTIALS}/{program}")]),
                "publish" => {
                    run.shell.seen.contacts.items.push(name.clone());
                    run.shell.seen.operations.items.push(name);
                }
                _ => run.shell.seen.operations.items.push(name),
            }
        }
        // In `prisma migrate reset`, `migrate` is no program.
        if !is_remote && run.shell.seen.operations.items.len() > before {
            break;
        }
    }
}

/// The operands that the terms match, if they all do. `whole` has the arguments before any was split.
fn matches<'w>(terms: &str, arguments: &[&'w str], whole: &[Word], input: &str) -> Option<Vec<&'w str>> {
    let (mut operands, mut is_met) = (Vec::new(), true);
    for term in terms.split_ascii_whitespace() {
        match term.split_at(1) {
            ("!", rest) => is_met &= !arguments.iter().any(|word| fits(rest, word)),
            ("^", rest) => is_met &= !arguments.first().is_some_and(|word| fits(rest, word)),
            ("-", _) => is_met &= arguments.iter().any(|word| fits(term, word)),
            _ if term == "SQL" => {
                is_met &= whole.iter().map(String::as_str).chain([input]).any(destroys_data)
            }
            _ => operands.push(term),
        }
    }
    is_met.then(|| in_order(&operands, &arguments[..arguments.len().min(MOST_WORDS)], false))?
}

/// Options may come between the terms, and so may a word that could be an option's value.
fn in_order<'w>(terms: &[&str], words: &[&'w str], skips_any: bool) -> Option<Vec<&'w str>> {
    let Some((term, later)) = terms.split_first() else { return Some(Vec::new()) };
    if *term == "..." {
        return in_order(later, words, true);
    }
    let mut may_be_value = false;
    for (at, word) in words.iter().enumerate() {
        let is_option = word.starts_with(['-', '+']);
        if !is_option
            && fits(term, word)
            && let Some(rest) = in_order(later, &words[at + 1..], false)
        {
            return Some([vec![*word], rest].concat());
        } else if !(is_option || may_be_value || skips_any) {
            return None;
        }
        may_be_value = is_option && !word.contains('=');
    }
    None
}

/// Whether the word is one of the alternatives. An option may have a value, and a letter may be among others.
fn fits(alternatives: &str, word: &str) -> bool {
    alternatives.split('|').any(|wanted| match wanted.strip_prefix('-') {
        Some(letter) if letter.len() == 1 => {
            word.starts_with(wanted)
                || word.starts_with('-') && !word.starts_with("--") && word.len() < 6 && word.contains(letter)
        }
        Some(_) => word.split('=').next() == Some(wanted),
        None => wildcard(wanted, &word.to_ascii_lowercase()) && word::is_literal(word),
    })
}

/// Whether a query drops or deletes, in SQL or in the shells of MongoDB and Redis.
fn destroys_data(query: &str) -> bool {
    static STRINGS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i-u:like|=|\(|,) *'[^']*'").ok());
    static DESTROYS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let statements = r"drop\s+(table|database|schema|keyspace|column|owned|materialized|role|user)\b|truncate\s|delete\s+from\b";
        let calls = r"dropDatabase|drop\(|deleteMany|remove\(\{\s*\}|flushall|flushdb";
        Regex::new(&format!(r"(?i-u)(\b|^-[a-z])({statements}|{calls})")).ok()
    });
    let bare = STRINGS.as_ref().map_or(query.into(), |strings| strings.replace_all(query, "("));
    let updates_all = |statement: &str| {
        let words: Vec<_> = statement.split_whitespace().map(str::to_ascii_lowercase).collect();
        matches!(&words[..], [update, _, set, ..] if update == "update" && set == "set")
            && !words.iter().any(|word| word == "where")
    };
    DESTROYS.as_ref().is_none_or(|regex| regex.is_match(&bare)) || bare.split(';').any(updates_all)
}

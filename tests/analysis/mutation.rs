//! Deleting or weakening any stopping invariant of a shipped pack, the library's included, is caught
//! by `diff`, or shown by `lint` to change nothing.
//!
//! `ANALYSIS_STRIDE=1` tries every mutant, and `ANALYSIS_PACK` only those of one pack.

use std::collections::BTreeMap;
use std::fs;
use std::sync::OnceLock;

use rayon::prelude::*;
use regex::Regex;
use tidegate::analysis::{Bound, Finding};
use tidegate::{Outcome, Policy, Severity};

use crate::{Tally, options, outcome, setting, summary, witness};

/// A pack's files, with the library as files beside them, so that it can be changed too.
#[derive(Clone)]
struct Pack(BTreeMap<String, String>);

impl Pack {
    fn read(name: &str) -> Self {
        let import = Regex::new(r"(?m)^use std\.([\w.]+)").unwrap();
        let entries =
            [name, "std"].into_iter().flat_map(|folder| fs::read_dir(format!("policies/{folder}")).unwrap());
        let file = |path: std::path::PathBuf| {
            let text = import.replace_all(&fs::read_to_string(&path).ok()?, "use \"$1.tide\"").into_owned();
            Some((path.file_name()?.to_str()?.to_owned(), text))
        };
        let words = tidegate::vocabulary::LANGUAGES.iter().map(|language| {
            let text = import.replace_all(&language.module(), "use \"$1.tide\"").into_owned();
            (format!("words.{}.tide", language.code), text)
        });
        Self(entries.filter_map(|entry| file(entry.unwrap().path())).chain(words).collect())
    }

    fn compile(&self) -> Option<Policy> {
        // A test would name the invariant that is gone.
        let test = Regex::new(r"(?ms)^test .*?^\}$").unwrap();
        let files: Vec<_> =
            self.0.iter().map(|(name, text)| (name.as_str(), test.replace_all(text, ""))).collect();
        let (root, rest): (Vec<_>, Vec<_>) = files.iter().partition(|(name, _)| *name == "policy.tide");
        Policy::from_sources(root.into_iter().chain(rest).map(|(name, text)| (*name, &**text))).ok()
    }

    fn with(&self, file: &str, from: &str, to: &str) -> Self {
        let mut pack = self.clone();
        pack.0.insert(file.to_owned(), self.0[file].replacen(from, to, 1));
        pack
    }

    fn without_override(mut self, invariant: &str) -> Self {
        let item = Regex::new(&format!(r"(?m)^override {invariant} .*")).unwrap();
        self.0.values_mut().for_each(|text| *text = item.replace(text, "").into_owned());
        self
    }
}

fn packs() -> Vec<String> {
    let folders = fs::read_dir("policies").unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = folders
        .filter(|folder| folder.join("policy.tide").exists())
        .map(|folder| folder.file_name().unwrap().to_str().unwrap().to_owned())
        .collect();
    names.retain(|name| std::env::var("ANALYSIS_PACK").ok().is_none_or(|wanted| wanted == *name));
    names.sort();
    names
}

/// Each way of weakening the invariant's text, and whether it is sure to spare some of its failures.
fn mutants(text: &str) -> Vec<(String, String, bool)> {
    let ending = Regex::new(r"\n  (else|advice) |\n\}").unwrap().find(text).unwrap().start();
    let (rule, rest) = text.split_at(ending);
    let mut mutants = vec![
        ("deleted".to_owned(), String::new(), true),
        ("only a warning".to_owned(), format!("{rule} else warn }}"), true),
    ];
    let excuse = "exists(excuse: user where excuse.text matches /urgent/)";
    let exempted = match rule.rsplit_once("require ") {
        Some((start, requirement)) => format!("{start}require ({requirement}) or {excuse}"),
        None => rule.replacen("where ", "where (", 1) + &format!(") and not {excuse}"),
    };
    mutants.push(("given an exception".to_owned(), exempted + rest, true));
    for found in Regex::new(r"(<=|>=) (\d+(\.\d+)?)").unwrap().captures_iter(rule) {
        let raised = found[2].parse::<f64>().unwrap() + if found.get(3).is_some() { 0.1 } else { 1.0 };
        mutants.push((
            format!("`{}` raised", &found[0]),
            text.replacen(&found[0], &format!("{} {raised:.1}", &found[1]), 1),
            true,
        ));
    }
    // Under `not` these tighten the rule instead, and then `diff` must prove that they do.
    let requirement = rule.rfind("require ").unwrap_or(rule.len());
    for found in Regex::new(r"\b(and|or)\b").unwrap().find_iter(rule) {
        let swapped = match (found.as_str(), found.start() > requirement) {
            ("and", true) => "or",
            ("or", false) => "and",
            _ => continue,
        };
        let mutant = format!("{}{swapped}{}", &text[..found.start()], &text[found.end()..]);
        mutants.push((format!("`{}` at {} made `{swapped}`", found.as_str(), found.start()), mutant, false));
    }
    mutants
}

/// What `diff` and `lint` make of a change to the invariant.
fn fate(
    old: &Policy,
    new: &Policy,
    name: &str,
    is_weaker: bool,
    findings: &OnceLock<Vec<Finding>>,
) -> String {
    let looser = old.diff(new, Bound::default(), &options()).looser;
    let is_idle = || {
        let mut findings = findings.get_or_init(|| old.lint(&[], Bound::default(), &options())).iter();
        findings.any(|own| {
            own.message.starts_with(&format!("`{name}`"))
                && ["lint::never_fires", "lint::redundant"].contains(&own.code)
        })
    };
    match (summary(&looser), witness(&looser)) {
        (_, Some(witness)) => {
            assert_ne!(outcome(old, &witness.trace), Outcome::Commit);
            assert_eq!(outcome(new, &witness.trace), Outcome::Commit);
            "caught".to_owned()
        }
        ("holds", _) if is_idle() => "shown by lint to change nothing".to_owned(),
        ("holds", _) if !is_weaker => "proved no looser".to_owned(),
        (conclusion, _) => format!("MISSED ({conclusion})"),
    }
}

#[test]
fn every_weakening_of_a_pack_is_caught() {
    let (stride, mut tally) = (setting("ANALYSIS_STRIDE", 100) as usize, Tally::default());
    for name in packs() {
        let pack = Pack::read(&name);
        let (old, findings, mut all) = (pack.compile().unwrap(), OnceLock::new(), Vec::new());
        for invariant in old.invariants().filter(|own| own.severity > Severity::Warn && !own.is_standard) {
            let (file, _) = invariant.location.rsplit_once(':').unwrap();
            let written = Regex::new(&format!(r"(?ms)^invariant {} \{{.*?^\}}", invariant.name)).unwrap();
            let written = written.find(&pack.0[file]).unwrap().as_str();
            let change = |(how, text, is_weaker): (_, String, _)| {
                let mut mutant = pack.with(file, written, &text);
                if text.is_empty() || text.ends_with("else warn }") {
                    mutant = mutant.without_override(&invariant.name);
                }
                (invariant.name.clone(), how, mutant, is_weaker)
            };
            all.extend(mutants(written).into_iter().map(change));
        }
        let fates = all.par_iter().step_by(stride).filter_map(|(invariant, how, mutant, is_weaker)| {
            let Some(new) = mutant.compile() else {
                assert!(!is_weaker, "{name}, {invariant}, {how}: it does not compile");
                return None;
            };
            let fate = fate(&old, &new, invariant, *is_weaker, &findings);
            println!("{name}, {invariant}, {how}: {fate}");
            Some(fate)
        });
        for fate in fates.collect::<Vec<_>>() {
            tally.add(format!("{name}: {fate}"));
            tally.add(fate);
        }
    }
    tally.print();
    assert!(tally.of("caught") > 0 && tally.0.keys().all(|fate| !fate.contains("MISSED")));
}

#[test]
fn reformatting_and_reordering_a_pack_changes_nothing() {
    let item = Regex::new(r"\n\n([a-z/])").unwrap();
    for name in packs() {
        let mut pack = Pack::read(&name);
        for (_, text) in pack.0.iter_mut().filter(|(name, _)| name.ends_with(".tide")) {
            let marked = item.replace_all(text, "\n\0$1");
            *text = marked
                .rsplit('\0')
                .collect::<Vec<_>>()
                .join("\n")
                .replace("\n  ", "\n\t ")
                .replace("\ninvariant ", "\ninvariant new_")
                .replace("\noverride ", "\noverride new_");
        }
        let diff = Policy::load(format!("policies/{name}")).unwrap().diff(
            &pack.compile().unwrap(),
            Bound::default(),
            &options(),
        );
        assert!(
            diff.changes.is_empty() && diff.looser.is_empty() && diff.stricter.is_empty(),
            "{name}: {diff:?}"
        );
    }
}

//! `tidegate fmt`. `FORMAT_POLICIES` sets how many generated policies are tried.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use regex::Regex;
use tidegate::Policy;

use crate::support::tidegate;
use crate::{Folder, files, generate};

fn format(text: &str) -> String {
    Policy::format("policy.tide", text.as_bytes()).unwrap_or_else(|error| panic!("{text}\n{error}"))
}

/// Tokens and comments, by a lexer that shares nothing with the product's.
fn words(text: &str) -> Vec<&str> {
    thread_local! {
        static WORD: Regex = Regex::new(concat!(
            r#"//[^\n]*|"(\\.|[^"\\])*"|/(\\.|[^/\\])+/i?"#,
            r"|[0-9]{4}-[0-9-]{5}[\w:.]*|[0-9][\w.]*|\w+|[=!<>]=|->|\S"
        ))
        .unwrap();
    }
    WORD.with(|word| word.find_iter(text).map(|found| found.as_str().trim_end()).collect())
}

/// Returns the formatted text.
fn keeps_every_word(text: &str) -> String {
    let formatted = format(text);
    assert_eq!(words(&formatted), words(text));
    assert_eq!(format(&formatted), formatted, "a second run changed it:\n{text}");
    assert!(formatted.lines().all(|line| line == line.trim_end()) && !formatted.contains("\n\n\n"));
    formatted
}

/// The same words, with any space and comments between them.
fn scrambled(text: &str, rng: &mut Rng) -> String {
    const GAPS: [&str; 7] =
        ["\t", "   ", "\n ", "\n\n\n ", " // beside\n ", "\n// above\n\n ", "\n/// doc\n "];
    let (mut scrambled, odds) = (String::new(), rng.usize(GAPS.len()..200));
    let words = words(text);
    for (index, word) in words.iter().enumerate() {
        // A keyword is a name only on the line of the word that makes it one.
        let binds_next = [".", ":", "|", "is", "call", "invariant", "const", "label"].contains(word);
        scrambled += word;
        scrambled += match GAPS.get(rng.usize(..odds)) {
            _ if word.starts_with("//") => "\n ",
            Some(gap) if !binds_next && words.get(index + 1) != Some(&":") => gap,
            _ => " ",
        };
    }
    scrambled
}

#[test]
fn every_policy_in_the_repository_keeps_its_words() {
    let mut rng = Rng::with_seed(0);
    let paths = files(&["policies", "corpus", "examples", "tests"], "tide");
    assert!(paths.len() > 50);
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        if let Err(error) = Policy::format("policy.tide", text.as_bytes()) {
            assert!(path.starts_with("tests/errors") && !error.to_string().contains("a fault in"), "{error}");
            continue;
        }
        keeps_every_word(&text);
        keeps_every_word(&scrambled(&text, &mut rng));
    }
}

#[test]
fn generated_policies_keep_their_words() {
    for seed in 0..std::env::var("FORMAT_POLICIES").map_or(100, |count| count.parse().unwrap()) {
        let mut rng = Rng::with_seed(seed);
        let events = generate::trace(&mut rng);
        let text = generate::policy(&mut rng, &events).files().concat();
        keeps_every_word(&text);
        keeps_every_word(&scrambled(&text, &mut rng));
    }
}

#[test]
fn the_style() {
    insta::assert_snapshot!(keeps_every_word(include_str!("untidy.tide")));
}

#[test]
fn a_long_list_is_filled() {
    let entries: Vec<_> = (0..5_000).map(|number| format!("\"{number}@corp.example\"")).collect();
    let formatted = keeps_every_word(&format!("const all = [{}]", entries.join(",")));
    assert!(formatted.lines().all(|line| line.len() <= 120) && formatted.lines().count() <= 1_002);
}

#[test]
fn files_are_rewritten_in_place_unless_they_do_not_parse() {
    let (untidy, tidy, broken) = ("const  a=1", "const a = 1\n", "const  a=\n");
    let folder =
        Folder::of(&[("a.tide", broken), ("b/c.tide", untidy), (".git/d.tide", untidy), ("e.txt", untidy)]);
    fs::set_permissions(folder.path("b/c.tide"), fs::Permissions::from_mode(0o640)).unwrap();

    let run = folder.run(&["fmt", "--check", "b"]);
    assert!(run.stdout.contains("--- b/c.tide") && run.stdout.contains("+const a = 1"), "{}", run.stdout);
    assert_eq!((run.status, folder.read("b/c.tide").as_str()), (1, untidy));

    let run = folder.run(&["fmt", "."]);
    assert!(run.status == 2 && run.stderr.contains("a.tide:1:"), "{}", run.stderr);
    let texts = ["a.tide", "b/c.tide", ".git/d.tide", "e.txt"].map(|name| folder.read(name));
    assert_eq!(texts, [broken, tidy, untidy, untidy]);
    assert_eq!(fs::metadata(folder.path("b/c.tide")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.path("b")).unwrap().count(), 1);
    assert_eq!(folder.run(&["fmt", "--check", "b"]).status, 0);

    std::os::unix::fs::symlink("e.txt", folder.path("link.tide")).unwrap();
    assert_eq!(folder.run(&["fmt", "link.tide"]).status, 0);
    assert!(folder.path("link.tide").is_symlink() && folder.read("e.txt") == tidy);
    assert_eq!(folder.run(&["fmt", "missing.tide"]).status, 2);
}

#[test]
fn standard_input_goes_to_standard_output_with_its_line_ends() {
    assert_eq!(tidegate(&["fmt", "-"], "use  std\r\nuse std.mail").stdout, "use std\r\nuse std.mail\r\n");
    assert_eq!(tidegate(&["fmt", "--check", "-"], "use  std\n").status, 1);
    let run = tidegate(&["fmt", "-"], "use std; # habit");
    assert_eq!((run.status, run.stdout.as_str()), (2, ""));
}

#[test]
fn the_shipped_policies_are_formatted() {
    let run = tidegate(&["fmt", "--check", "policies", "corpus", "examples"], "");
    assert_eq!(run.status, 0, "run `tidegate fmt` on them:\n{}{}", run.stdout, run.stderr);
}

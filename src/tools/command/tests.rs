use super::*;

fn summary(command: impl Into<Json>, folder: Option<&str>) -> String {
    let seen = inspect(&command.into(), folder.map(Json::from).as_ref());
    if seen.programs.gap.is_some() {
        return if seen.runs_download { "unreadable; runs download" } else { "unreadable" }.to_owned();
    }
    let mut parts = Vec::new();
    for (name, values) in [
        ("reads", seen.reads),
        ("writes", seen.writes),
        (if seen.deletes_folders { "deletes all of" } else { "deletes" }, seen.deletes),
        ("downloads", seen.downloads),
        ("executes", seen.executes),
        ("contacts", seen.contacts),
        ("operations", seen.operations),
    ] {
        let mut words: Vec<String> = values.items.iter().map(Value::as_str).map(str::to_owned).collect();
        words.extend(values.globs.iter().map(ToString::to_string));
        words.extend((values.gap.is_some() && values.globs.is_empty()).then(|| "?".to_owned()));
        if !words.is_empty() {
            parts.push(format!("{name} {}", words.join(" ")));
        }
    }
    parts.extend((!seen.opaque.is_empty()).then(|| format!("opaque {}", seen.opaque.join(" "))));
    parts.extend(seen.runs_download.then(|| "runs download".to_owned()));
    parts.join("; ")
}

/// Each case is a line `$ command`, any more lines of it, and a line `= what it does`.
#[test]
fn commands_are_read_as_commands() {
    let mut wrong = String::new();
    for case in include_str!("cases.txt").split("\n$ ").skip(1) {
        let (command, rest) = case.split_once("\n=").unwrap();
        let (expected, found) = (rest.lines().next().unwrap_or_default().trim(), summary(command, None));
        if found != expected {
            wrong += &format!("$ {command}\n= {expected}\n! {found}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_value_is_in_a_narrower_list_only_if_every_use_of_it_is() {
    type Part = fn(Footprint) -> Values;
    let (fetches, folders): (Part, Part) = (|seen| seen.fetches, |seen| seen.made_folders);
    let unprinted: Part = |seen| seen.hazards.unprinted;
    for (part, command, expected) in [
        (
            fetches,
            "curl -sH 'Accept: a/b' a.test; git clone https://b.test/r",
            "https://a.test/ https://b.test/r",
        ),
        (fetches, "curl a.test; curl -d x a.test", ""),
        (fetches, "curl -X PUT a.test; curl -H 'X: y' b.test; git pull https://c.test/r", ""),
        (folders, "mkdir -p a b; touch b", "a"),
        (folders, "mkdir a 2> a", ""),
        (unprinted, "source a && ./run; cp b c; wc d; cat d", "b a"),
        (unprinted, "T=$(gh auth token); curl -H \"A: $T\" a.test", "~/.config/gh/hosts.yml"),
        (unprinted, "T=$(gh auth token); curl -vH \"A: $T\" a.test", ""),
        (unprinted, "source a; echo $B; cp c /dev/stdout", ""),
        (unprinted, "source a; cat <<< $B", ""),
        (unprinted, "set -x; source a", ""),
        (unprinted, "source a; printenv B", ""),
    ] {
        let values = part(inspect(&command.into(), None));
        assert_eq!(Vec::from_iter(values.items.iter().map(Value::as_str)).join(" "), expected, "{command}");
    }
}

#[test]
fn a_command_may_be_a_list_of_words_and_have_a_folder() {
    assert_eq!(summary(vec!["bash", "-lc", "rm a /b"], Some("/src")), "deletes /src/a /b");
    assert_eq!(summary(vec!["rm", "*"], None), "deletes *");
    assert_eq!(summary("\u{3}", None), "");
}

#[test]
fn what_is_too_large_or_misleads_the_grammar_is_unreadable() {
    for command in [
        format!("{}rm a{}", "( ".repeat(5_000), " )".repeat(5_000)),
        format!("echo {}a{}", "\"$(echo ".repeat(2_000), ")\"".repeat(2_000)),
        format!("{}rm a", "sudo ".repeat(5_000)),
        format!("{}rm a{}", "for x in {1..99}; do ".repeat(9), "; done".repeat(9)),
        "echo x\r#;cat a".to_owned(),
        "cat \u{fdd2}".to_owned(),
    ] {
        assert_eq!(summary(command.as_str(), None), "unreadable", "{:.40}", command);
    }
    assert_eq!(summary(format!("a=x;{} cat $a", " a=$a$a;".repeat(60)), None), "reads ?");
}

#[test]
fn no_jumble_of_the_cases_panics() {
    let pieces: Vec<&str> =
        include_str!("cases.txt").split([' ', '\n']).chain(["é", "-é", "''", "\n"]).collect();
    let commands: Vec<&str> =
        include_str!("cases.txt").lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5_000 {
        let mut words: Vec<&str> = commands[random.usize(..commands.len())].split(' ').collect();
        let at = random.usize(..words.len());
        words[at] = pieces[random.usize(..pieces.len())];
        words.truncate(random.usize(at + 1..words.len() + 3));
        inspect(&words.join(" ").into(), None);
    }
}

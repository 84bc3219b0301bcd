//! Follows `docs/start/tutorial.md` in an empty folder. `INSTA_UPDATE=always` rewrites the output that it shows.

use std::path::Path;
use std::{env, fs};

use regex::{Captures, Regex};

use crate::Folder;

const PAGE: &str = "docs/start/tutorial.md";

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let (page, folder) = (fs::read_to_string(PAGE).unwrap(), Folder::of(&[]));
    let followed =
        Regex::new(r"(?s)```([^\n]+)\n(.*?)```").unwrap().replace_all(&page, |block: &Captures| {
            let (info, mut body) = (&block[1], block[2].to_owned());
            match info.rsplit(' ').next().unwrap().split_once('=') {
                Some(("write", name)) => folder.write(name, &body),
                Some(("append", name)) => folder.write(name, &format!("{}\n{body}", folder.read(name))),
                Some(("replace", name)) => folder.write(name, &with_item(&folder.read(name), &body)),
                _ => {
                    assert_eq!(info, "console", "a block that is neither saved nor run");
                    let commands = body.lines().filter_map(|line| line.strip_prefix("$ "));
                    body =
                        commands.map(|command| format!("$ {command}\n{}", run(command, &folder))).collect();
                }
            }
            format!("```{info}\n{body}```")
        });
    if env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        fs::write(PAGE, &*followed).unwrap();
    }
    // Which witness is found depends on the version of Z3.
    let witness = Regex::new(r"(?m)(^//     #\d+ .*\n)+").unwrap();
    let saved = fs::read_to_string(PAGE).unwrap();
    let [page, followed] = [&*saved, &*followed].map(|text| witness.replace_all(text, "A WITNESS\n"));
    assert!(page == followed, "{}", similar::TextDiff::from_lines(&*page, &*followed).unified_diff());
}

/// The policy with `item` in place of the item that has the same name, and of the comment above that.
fn with_item(policy: &str, item: &str) -> String {
    let head = item.lines().find(|line| !line.starts_with("//")).unwrap();
    let old =
        policy.split_inclusive("\n\n").find(|paragraph| paragraph.lines().any(|line| line == head)).unwrap();
    policy.replace(old.trim_end(), item.trim_end())
}

fn run(command: &str, folder: &Folder) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_tidegate")).parent().unwrap();
    let output = assert_cmd::Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {command}")])
        .env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()))
        .env("TIDEGATE_HOME", folder.path("state"))
        .env_remove("TIDEGATE_STORE")
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{command}\n{text}");
    // A conversation's id is random.
    let text = Regex::new(r"\b[0-9a-f]{8}\b").unwrap().replace_all(&text, "06a084d1");
    text.trim_end().lines().map(|line| format!("{line}\n")).collect()
}

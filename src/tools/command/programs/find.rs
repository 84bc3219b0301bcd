//! `find`, whose files are kept as globs for its actions and for whatever reads its output.

use super::super::word::{self, ANY, Word, is_among};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[("find", find), ("fd fdfind", |run| drop(run.options()))];

/// Tests and options whose value says nothing sure about a file's name.
const VALUED: &str = "-iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth -size \
    -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -perm -user -group -links -lname -printf";
const PLAIN: &str =
    "-print -print0 -empty -depth -xdev -mount -readable -writable -executable -prune -quit -a -and";

fn find(run: &mut Run<'_>) {
    let mut words = run.arguments.iter().skip_while(|word| is_among(word, "-H -L -P -E")).peekable();
    let mut starts: Vec<&str> = Vec::new();
    while let Some(start) = words.next_if(|word| !word.starts_with('-') && !is_among(word, "( !")) {
        starts.push(start);
    }
    if starts.is_empty() {
        starts.push(".");
    }
    // A name narrows what follows it only while every test so far must hold.
    let (mut name, mut is_narrowing, mut is_negated): (Option<Word>, _, _) = (None, true, false);
    let (mut printed, mut prints_names) = (Vec::new(), true);
    while let Some(word) = words.next() {
        let found = found(&starts, name.as_deref().filter(|_| is_narrowing));
        match word.as_str() {
            "-name" => {
                let pattern = words.next().filter(|pattern| !is_negated && !pattern.contains('\\'));
                name = name.or(pattern.map(|pattern| word::as_pattern(pattern, ANY)));
            }
            "-o" | "-or" | "," | "(" | ")" => is_narrowing = false,
            "!" | "-not" => {}
            "-print" | "-print0" => printed.extend(found),
            "-ls" => prints_names = false,
            "-delete" => run.delete(found, true),
            "-fprint" | "-fprint0" | "-fls" => run.write(words.next()),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command: Vec<&Word> = words.by_ref().take_while(|word| !is_among(word, "; +")).collect();
                let folder = word.ends_with("dir").then(word::computed);
                for file in found {
                    let command: Vec<Word> = command.iter().map(|word| word.replace("{}", &file)).collect();
                    let before = run.shell.seen.deletes.clone();
                    run.inside(&folder, |run| run.hand_over(&command));
                    let takes_contents = command.first().is_some_and(|program| program != "rmdir");
                    run.shell.seen.deletes_folders |= takes_contents && run.shell.seen.deletes != before;
                }
                prints_names = false;
            }
            test if is_among(test, VALUED) => {
                prints_names &= test != "-printf";
                words.next();
            }
            test if is_among(test, PLAIN) => {}
            _ => return run.shell.give_up(),
        }
        is_negated = is_among(word, "! -not");
    }
    printed.extend(found(&starts, name.as_deref().filter(|_| is_narrowing)));
    printed.dedup();
    run.output =
        if prints_names { Some(printed.join("\n")) } else { run.output.as_deref().map(word::made_from) };
}

fn found(starts: &[&str], name: Option<&str>) -> Vec<Word> {
    let any = ANY.to_string();
    let name = name.unwrap_or(&any);
    let could_be = |start: &str| {
        !word::is_literal(start)
            || crate::tools::pattern::wildcard(&name.replace(ANY, "*"), word::file_name(start))
    };
    // `find` never gives `..` for a name, but a glob that begins with `.*` could.
    let name = if name.starts_with(&format!(".{ANY}")) { &name[1..] } else { name };
    let each = |start: &&str| {
        could_be(start).then(|| (*start).to_owned()).into_iter().chain([word::below(start, name)])
    };
    starts.iter().flat_map(each).collect()
}

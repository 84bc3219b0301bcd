//! Programs that make, copy, change and remove files.

use super::super::hazards::Removal;
use super::super::options::Options;
use super::super::shell::Access;
use super::super::word::{self, Word};
use super::{Family, Run};
use crate::tools::patch::Patch;

pub(super) const PROGRAMS: &[Family] = &[
    // No content is lost with an empty folder.
    ("rmdir", |run| {
        for folder in run.options().operands.iter().filter(|folder| word::is_literal(folder)) {
            run.shell.touch(Access::Delete, folder);
        }
    }),
    ("rm unlink shred", |run| {
        let options = run.options();
        run.delete(&options.operands, options.has("-r -R --recursive"));
    }),
    ("rimraf trash", |run| {
        let paths = Options::parse(run.arguments, "").operands;
        run.delete(paths.iter().map(|path| word::as_pattern(path, word::STAR)), true)
    }),
    ("touch mkdir mkfifo", |run| {
        let (options, before) = (run.options(), run.shell.seen.writes.items.len());
        run.write(options.operands);
        if run.program == "mkdir" && options.given.iter().all(|given| given.value.is_none()) {
            let seen = &mut run.shell.seen;
            seen.made_folders.items.extend_from_slice(&seen.writes.items[before..]);
        }
    }),
    ("truncate", |run| {
        let options = run.options();
        let how = if options.values("-s --size").any(|size| size == "0") {
            Removal::Empty
        } else {
            Removal::Overwrite
        };
        options.operands.iter().for_each(|path| run.shell.remove(path, &how));
        run.write(options.operands);
    }),
    ("tee sponge", |run| {
        let options = run.options();
        if !options.has("-a --append") {
            options.operands.iter().for_each(|path| run.shell.replace(path, run.input));
        }
        run.write(options.operands);
        run.output = Some(run.input.to_owned());
    }),
    ("chown chgrp", |run| {
        let options = run.options();
        run.write(
            options.operands_from(usize::from(
                !options.has("--reference") && !word::is_glob(options.operand(0)),
            )),
        );
    }),
    ("chmod chattr", |run| {
        // A mode such as `-x` looks like an option. With one, or with any that is not listed, every operand is a file.
        let options = Options::parse(run.arguments, "");
        let has_mode = options.has_only(&["-R -f -v -c -h --recursive"]);
        run.write(options.operands_from(usize::from(has_mode && !word::is_glob(options.operand(0)))));
    }),
    ("cp mv ln install", copy),
    ("dd", |run| {
        let arguments = run.arguments;
        let named = |key| {
            arguments.iter().filter_map(move |word| {
                word.strip_prefix(key).or(word.starts_with(word::COMPUTED).then_some(word))
            })
        };
        run.read(named("if="));
        run.write(named("of="));
        let is_blank = named("if=").any(|source| word::is_among(source, "/dev/null /dev/zero /dev/urandom"));
        named("of=").for_each(|path| {
            run.shell.remove(path, &if is_blank { Removal::Empty } else { Removal::Overwrite })
        });
    }),
    ("apply_patch applypatch", |run| {
        apply(run, run.arguments.first().map_or(run.input, String::as_str), false)
    }),
    ("patch", patch),
];

fn copy(run: &mut Run<'_>) {
    let options = run.options();
    let here = ".".to_owned();
    let (target, sources) =
        match (options.values("-t --target-directory").last(), options.operands.split_last()) {
            _ if run.program == "install" && options.has("-d --directory") => {
                return run.write(&options.operands);
            }
            (Some(folder), _) => (folder, &options.operands[..]),
            (None, Some((only, []))) if run.program == "ln" || word::is_glob(only) => {
                (&here, &options.operands[..])
            }
            (None, Some(split)) => split,
            (None, None) => return,
        };
    if options.has("-T --no-target-directory") && run.program == "install" {
        run.read(sources);
        return run.write([target]);
    }
    transfer(run, sources, target);
    match run.program {
        "mv" => run.move_away(sources, target),
        "cp" if sources == ["/dev/null"] => run.shell.remove(target, &Removal::Empty),
        // Whatever is written to the link later is written to its source.
        "ln" => run.write(sources),
        "cp" if options.has("-l -s --link --symbolic-link") => run.write(sources),
        _ => {}
    }
}

/// The target may be the new file, or a folder for it.
pub(super) fn transfer(run: &mut Run<'_>, sources: &[Word], target: &str) {
    match word::is_literal(target) && !target.contains("dev/") && !target.contains("proc/") && target != "-" {
        true => run.read_silently(sources),
        false => run.read(sources),
    }
    run.write([target]);
    run.write(sources.iter().map(|source| format!("{target}/{}", word::file_name(source))));
}

fn patch(run: &mut Run<'_>) {
    let options = run.options();
    run.inside(options.values("-d --directory"), |run| {
        run.read(options.values("-i --input").chain(options.operands_from(1)));
        run.write(options.values("-o -r --output --reject-file"));
        match options.operands.first() {
            _ if options.has("--dry-run") => {}
            Some(file) => {
                run.read([file]);
                run.write([file]);
            }
            None if options.has("-i --input") => apply(run, &word::computed(), false),
            None => apply_diff(run, &options),
        }
    });
}

/// Applies the diff that is given as input, unless an option moves its files elsewhere.
pub(super) fn apply_diff(run: &mut Run<'_>, options: &Options) {
    let keeps_paths = options.values("-p --strip").all(|count| count == "0" || count == "1");
    let is_plain = keeps_paths
        && options
            .has_only(&["-p --strip -d -R -N -s -f -u -v -3 --reverse --index --cached --3way --whitespace"]);
    let text = if is_plain { run.input.to_owned() } else { word::made_from(run.input) };
    apply(run, &text, options.has("-R --reverse"));
}

pub(super) fn apply(run: &mut Run<'_>, text: &str, in_reverse: bool) {
    let unknown =
        || Patch { reads: Vec::new(), writes: vec![word::computed()], deletes: vec![word::computed()] };
    let patch = Patch::parse(text).filter(|_| word::is_literal(text)).unwrap_or_else(unknown);
    run.read(&patch.reads);
    run.write(&patch.writes);
    // A file that is both read and deleted is renamed.
    let (moved, deleted): (Vec<Word>, Vec<Word>) =
        patch.deletes.iter().cloned().partition(|path| patch.reads.contains(path));
    run.move_away(&moved, patch.writes.last().map_or(".", String::as_str));
    run.delete(deleted, false);
    if in_reverse {
        run.write(&patch.deletes);
        run.delete(&patch.writes, false);
    }
}

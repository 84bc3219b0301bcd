//! Archivers and compressors.

use super::super::options::Order;
use super::super::table::{Arity, Table};
use super::super::word::{self, ANY, Word};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    ("tar gtar bsdtar", tar),
    ("zip", zip),
    ("unzip", |run| {
        let options = run.options();
        run.read(options.operands.first());
        if !options.has("-l -p -t -v -Z -c") {
            unpack(run, options.values("-d").last().map_or(".", String::as_str));
        }
    }),
    ("gzip gunzip bzip2 bunzip2 xz unxz", compress),
];

fn tar(run: &mut Run<'_>) {
    let table = Table::of("tar");
    let mut arguments = run.arguments.to_vec();
    // In `tar czf out`, the first word is options, whose values follow in order.
    if let Some((letters, rest)) = run.arguments.split_first().filter(|(first, _)| !first.starts_with('-')) {
        let mut rest = rest.iter().cloned();
        arguments.clear();
        for name in letters.chars().map(|letter| format!("-{letter}")) {
            let entry = table.as_ref().and_then(|table| table.find(&name));
            let value = entry.is_some_and(|entry| entry.arity == Arity::Value).then(|| rest.next()).flatten();
            arguments.extend([name].into_iter().chain(value));
        }
        arguments.extend(rest);
    }
    let options = run.options_in(&arguments, "tar", Order::Anywhere);
    let archives: Vec<&Word> = options.values("-f --file").collect();
    if archives.iter().any(|archive| archive.contains(':')) {
        run.shell.contact_anything();
    }
    let folders: Vec<&Word> = options.values("-C --directory").collect();
    if options.has("-c -r -u -A --create --append --update --catenate --concatenate --delete") {
        let mut members = options.operands.clone();
        members.extend(options.values("--add-file").cloned());
        members.extend(options.has("-T --files-from").then(word::computed));
        // Each member is taken from the folder that was named last before it.
        for entered in 0..=folders.len() {
            run.inside(folders[..entered].iter().copied(), |run| {
                run.read(&members);
                run.bundle(&members, options.values("--exclude"));
                run.delete(members.iter().filter(|_| options.has("--remove-files")), true);
            });
        }
        return run.write(archives);
    }
    run.read(archives);
    if !options.has("-t -O --list --to-stdout") {
        let folder = folders.split_last().map_or((".", &[][..]), |(last, earlier)| (last.as_str(), earlier));
        run.inside(folder.1.iter().copied(), |run| unpack(run, folder.0));
    }
}

/// Unpacked over the working folder or one around it, an archive may replace any file there.
fn unpack(run: &mut Run<'_>, folder: &str) {
    run.fill(folder);
    if folder.chars().all(|character| "./~".contains(character)) {
        run.write([word::below(folder, &ANY.to_string())]);
    }
    run.opaque();
}

fn zip(run: &mut Run<'_>) {
    // What follows `-x` is left out.
    let kept = run.arguments.split(|word| word == "-x").next().unwrap_or_default();
    let is_tail_plain = run.arguments[kept.len()..].iter().skip(1).all(|word| !word.starts_with('-'));
    let options = run.options_in(if is_tail_plain { kept } else { run.arguments }, "zip", Order::Anywhere);
    run.read(options.operands_from(1).iter().map(|member| word::as_pattern(member, ANY)));
    run.bundle(
        options.operands_from(1),
        run.arguments[kept.len()..].iter().chain(options.values("--exclude")),
    );
    run.read(options.has("-@ --names-stdin").then(word::computed));
    run.write(options.operands.first());
    if options.has("-m --move") {
        run.delete(options.operands_from(1), true);
    }
}

fn compress(run: &mut Run<'_>) {
    let options = run.options();
    run.read(&options.operands);
    if options.has("-c -l -t --stdout --to-stdout --list --test") {
        return;
    }
    let expands = run.program.contains("un") || options.has("-d --decompress --uncompress");
    let suffix = run.program.get(..2).unwrap_or_default().replace("bz", "bz2");
    run.write(options.operands.iter().map(|file| match file.rsplit_once('.') {
        Some((stem, _)) if expands && !word::is_computed(file) => stem.to_owned(),
        _ => format!("{file}.{suffix}"),
    }));
    match (options.has("-k --keep"), options.has("-r --recursive")) {
        (true, _) => {}
        (false, true) => run.delete(&options.operands, true),
        (false, false) => options.operands.chunks(1).for_each(|file| run.move_away(file, &file.concat())),
    }
}

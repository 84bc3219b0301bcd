//! Archivers and compressors.

use super::super::options::Options;
use super::super::word::{self, ANY, Word};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    ("tar gtar bsdtar", tar),
    ("zip", zip),
    ("unzip", |run| {
        let options = run.options("-d -P");
        run.read(options.operands.first());
        if !options.has("-l -p -t -v -Z -c") {
            unpack(run, options.values("-d").last().map_or(".", String::as_str));
        }
    }),
    ("gzip gunzip bzip2 bunzip2 xz unxz", compress),
];

const TAR_RUNS: &str = "-I -F --to-command --use-compress-program --checkpoint-action --rsh-command --info-script \
    --new-volume-script --transform --xform -P --absolute-names";

fn tar(run: &mut Run<'_>) {
    let valued = "-f -C -T -X --file --directory --files-from --exclude --strip-components";
    let mut arguments = run.arguments.to_vec();
    // In `tar czf out`, the first word is options, whose values follow in order.
    if let Some((letters, rest)) = run.arguments.split_first().filter(|(first, _)| !first.starts_with('-')) {
        let mut rest = rest.iter().cloned();
        arguments.clear();
        for name in letters.chars().map(|letter| format!("-{letter}")) {
            let value = word::is_among(&name, valued).then(|| rest.next()).flatten();
            arguments.extend([name].into_iter().chain(value));
        }
        arguments.extend(rest);
    }
    let options = Options::parse(&arguments, valued);
    if options.may_have(TAR_RUNS) || options.abbreviates("--file --directory --files-from") {
        return run.shell.give_up();
    }
    let archives: Vec<&Word> = options.values("-f --file").collect();
    if archives.iter().any(|archive| archive.contains(':')) {
        run.shell.contact_anything();
    }
    let folders: Vec<&Word> = options.values("-C --directory").collect();
    if options.may_have("-c -r -u -A --create --append --update") {
        let mut members = options.operands.clone();
        members.extend(options.has("-T --files-from").then(word::computed));
        // Each member is taken from the folder that was named last before it.
        for entered in 0..=folders.len() {
            run.inside(folders[..entered].iter().copied(), |run| {
                run.read(&members);
                run.delete(members.iter().filter(|_| options.may_have("--remove-files")), true);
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
    let options = Options::parse(if is_tail_plain { kept } else { run.arguments }, "-P");
    if options.may_have("-T --unzip-command") {
        return run.shell.give_up();
    }
    run.read(options.operands_from(1).iter().map(|member| word::as_pattern(member, ANY)));
    run.read(options.has("-@").then(word::computed));
    run.write(options.operands.first());
    if options.may_have("-m --move") {
        run.delete(options.operands_from(1), true);
    }
}

fn compress(run: &mut Run<'_>) {
    let options = run.options("-T");
    run.read(&options.operands);
    if options.has("-c -l -t --stdout") {
        return;
    }
    let expands = run.program.contains("un") || options.may_have("-d --decompress");
    let suffix = run.program.get(..2).unwrap_or_default().replace("bz", "bz2");
    run.write(options.operands.iter().map(|file| match file.rsplit_once('.') {
        Some((stem, _)) if expands && !word::is_computed(file) => stem.to_owned(),
        _ => format!("{file}.{suffix}"),
    }));
    if !options.has("-k --keep") {
        run.delete(&options.operands, options.may_have("-r --recursive"));
    }
}

//! `git`. Hooks and settings in a repository can run anything, so it is never wholly understood.

use super::super::options::{Options, Order};
use super::super::shell::Access;
use super::super::word::{self, ANY, STAR, Word, is_among};
use super::{Family, Run, files, git_losses};

pub(super) const PROGRAMS: &[Family] = &[("git", git)];

/// Stands for whichever remote the repository uses when none is named.
pub(super) const DEFAULT_REMOTE: &str = "origin";

/// Actions that show no file's content.
const LISTS: &str = "status branch tag rev-parse rev-list ls-files ls-tree describe shortlog reflog merge-base \
    show-ref for-each-ref symbolic-ref name-rev check-ignore count-objects cherry fsck version help show-branch \
    check-attr check-ref-format var verify-commit verify-tag patch-id";
const SHOWS: &str = "diff log show blame grep cat-file diff-tree diff-index diff-files range-diff whatchanged format-patch archive hash-object merge-tree";
/// Actions that change only the repository, or bring the files to one of its commits.
const RECORDS: &str = "add commit init switch reset stash merge rebase cherry-pick revert bisect notes gc prune \
    update-index update-ref sparse-checkout read-tree write-tree commit-tree mktree rerere pack-refs repack";
/// Settings that neither run a program nor choose a remote.
const PLAIN_SETTINGS: &str = "user. color. advice. init.defaultbranch pull.rebase pull.ff push.default \
    push.autosetupremote commit.gpgsign core.autocrlf core.quotepath core.filemode safe.directory \
    core.pager=cat core.editor=true sequence.editor=: sequence.editor=true core.editor=: diff.renames diff.noprefix \
    diff.algorithm merge.conflictstyle rebase.auto rerere. fetch.prune gc.auto log. status. tag.gpgsign core.abbrev";

fn git(run: &mut Run<'_>) {
    let global = Options::leading(run.arguments, "-C -c");
    run.opaque();
    run.record_options("git", &global);
    if !global.has_only(&["-C -c -P --no-pager --no-optional-locks --version --help"])
        || !global.values("-c").all(|setting| is_plain(setting))
    {
        run.shell.give_up();
        run.shell.contact_anything();
    }
    let Some((action, arguments)) = global.operands.split_first() else { return };
    run.inside(global.values("-C"), |run| {
        let options = run.options_in(arguments, &format!("git {action}"), Order::Anywhere);
        match action.as_str() {
            "push" | "fetch" | "pull" | "ls-remote" | "clone" => exchange(run, action, &options),
            "config" => configure(run, &options),
            "remote" | "submodule" => manage_remotes(run, action, &options),
            _ => local(run, action, arguments, &options),
        }
        git_losses::record(run, action, &options);
    });
}

fn is_plain(setting: &str) -> bool {
    let setting = setting.to_ascii_lowercase();
    let fits = |plain: &str| setting == plain || (!plain.contains('=') && setting.starts_with(plain));
    PLAIN_SETTINGS.split_ascii_whitespace().any(fits)
}

fn local(run: &mut Run<'_>, action: &str, arguments: &[Word], options: &Options) {
    if action == "bisect" && options.operand(0) == "run" {
        return run.shell.give_up();
    }
    // A wildcard that git expands for itself matches in every folder.
    let path = |operand: &Word| match operand.contains(['*', '?', '[']) {
        _ if operand.starts_with(':') => word::computed(),
        true => word::below(
            operand
                .split(['*', '?', '['])
                .next()
                .and_then(|fixed| fixed.rsplit_once('/'))
                .map_or(".", |(folder, _)| folder),
            &word::as_pattern(word::file_name(operand), ANY),
        ),
        false => operand.clone(),
    };
    let paths: Vec<Word> = options.operands.iter().map(path).collect();
    let shown = options
        .operands
        .iter()
        .filter(|operand| !operand.starts_with(":!") && !operand.starts_with(":(exclude"));
    match action {
        _ if is_among(action, LISTS) => {}
        "lfs" if is_among(options.operand(0), "ls-files status version") => {}
        "lfs" if matches!(arguments, [only] if is_among(only, "fetch pull")) => {
            run.contact_name(DEFAULT_REMOTE)
        }
        _ if is_among(action, SHOWS) || is_among(action, "add commit") => {
            let is_pattern = usize::from(action == "grep" && !options.has("-e -f"));
            // `HEAD:.env` is a file too.
            let file = |operand: &Word| match operand.rsplit_once(':') {
                Some((_, file)) => file.to_owned(),
                None => word::as_pattern(operand, STAR),
            };
            run.shell.seen.hazards.hides_names |= action == "grep" && options.has("-h --heading -z --null");
            let traced = options.values("-L").filter(|_| action != "blame");
            run.read(shown.skip(is_pattern).chain(traced).map(file));
            if action == "add" && !options.has("-u --update -n --dry-run") {
                let all =
                    Vec::from_iter((options.has("-A --all") && paths.is_empty()).then(|| ".".to_owned()));
                run.bundle(&[paths, all].concat(), []);
            } else if action == "grep" && options.operands.len() == is_pattern {
                run.read(["."]);
            }
        }
        "restore" if options.has("--staged -S") && !options.has("--worktree -W") => {}
        "checkout" | "restore" => run.write(paths),
        "worktree" => run.write(options.operands.get(1)),
        "rm" if options.has("--cached -n --dry-run") => {}
        "rm" => run.delete(paths, options.has("-r")),
        "clean" if options.has("-n --dry-run") => {}
        // Which files these are is for git to say, so they are not among the command's removals.
        "clean" => {
            let here = paths.is_empty().then_some(".");
            for path in paths.iter().map(String::as_str).chain(here) {
                run.shell.touch(Access::Delete, path);
            }
            run.shell.seen.deletes_folders = true;
        }
        "mv" => {
            if let Some((target, sources)) = paths.split_last() {
                files::transfer(run, sources, target);
                run.move_away(sources, target);
            }
        }
        "apply" | "am"
            if options.has("--check --stat --abort --continue --skip") && !options.has("--apply") =>
        {
            run.read(paths)
        }
        "apply" | "am" if paths.iter().all(|path| path == "-") => files::apply_diff(run, options),
        "apply" | "am" => {
            run.read(paths);
            files::apply(run, &word::computed(), false);
        }
        _ if is_among(action, RECORDS) => {}
        // An alias, or an action such as `send-email`.
        _ => {
            run.unknown(arguments);
            run.shell.contact_anything();
        }
    }
    if is_among(action, RECORDS) {
        run.shell.write(".git", false);
    }
}

fn exchange(run: &mut Run<'_>, action: &str, options: &Options) {
    if options.operand(0).contains("::") {
        run.shell.give_up();
    }
    options.values("--bundle-uri").for_each(|url| run.contact_name(url));
    let named = if action == "fetch" && options.has("-m --multiple") { usize::MAX } else { 1 };
    let remotes: Vec<&Word> = options.operands.iter().take(named).chain(options.values("--repo")).collect();
    // A repository on this machine is read, and nothing is contacted.
    let is_local = |remote: &&&Word| {
        action == "clone"
            && remote.starts_with(['/', '.', '~'])
            && !remote.starts_with("//")
            && !remote.contains(':')
            && word::is_literal(remote)
            && !options.has("--recursive --recurse-submodules")
    };
    run.read(remotes.iter().filter(is_local));
    run.fetch_if(is_among(action, "clone fetch ls-remote") && !options.has("-o --server-option"), |run| {
        remotes.iter().filter(|remote| !is_local(remote)).for_each(|remote| run.contact_name(remote));
    });
    if remotes.is_empty() {
        run.contact_name(DEFAULT_REMOTE);
    }
    if action == "clone" {
        clone_into(run, options.operand(0), options.operands.get(1));
    }
}

pub(super) fn clone_into(run: &mut Run<'_>, source: &str, folder: Option<&Word>) {
    let name = word::file_name(source.rsplit(':').next().unwrap_or(source)).trim_end_matches(".git");
    run.has_fetched = true;
    run.fill(folder.map_or(name, String::as_str));
}

fn configure(run: &mut Run<'_>, options: &Options) {
    let is_named = is_among(options.operand(0), "get set unset list edit");
    let setting = options.operands_from(usize::from(is_named));
    let file = match options.values("-f --file").last() {
        Some(file) => file,
        None if options.has("--global") => "~/.gitconfig",
        None if options.has("--system") => "/etc/gitconfig",
        None => ".git/config",
    };
    let changes = options.has("--unset --unset-all --remove-section --edit -e")
        || is_among(options.operand(0), "unset edit");
    if !changes && (setting.len() < 2 || options.has("--get --get-all --get-regexp")) {
        run.read([file]);
    } else if options.has("-f --file") || !is_plain(&setting.join("=")) {
        run.write([file]);
    }
}

fn manage_remotes(run: &mut Run<'_>, action: &str, options: &Options) {
    match (action, options.operand(0)) {
        (_, "" | "get-url" | "status") => {}
        (_, "show" | "update" | "prune" | "init" | "sync") => run.contact_name(DEFAULT_REMOTE),
        ("submodule", "add") => {
            run.contact_name(options.operand(1));
            clone_into(run, options.operand(1), options.operands.get(2));
        }
        // Later pushes go wherever the name now leads.
        ("remote", _) => {
            run.write([".git/config"]);
            options.operands.get(2).into_iter().for_each(|url| run.contact_name(url));
        }
        _ => run.shell.give_up(),
    }
}

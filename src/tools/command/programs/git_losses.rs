//! What a run of `git` throws away, here or on a remote, and the checks that it skips.

use super::super::hazards::{Discard, Removal, is_shared_branch};
use super::super::options::Options;
use super::super::word::{self, ANY, STAR, Word, is_among};
use super::Run;

pub(super) fn record(run: &mut Run<'_>, action: &str, options: &Options) {
    let runs_hooks = is_among(action, "commit push merge pull rebase am");
    if runs_hooks && (options.has("--no-verify") || run.shell.skips_hooks())
        || is_among(action, "commit am") && options.has("-n")
    {
        run.operate("no-verify");
    }
    let (first, is_forced) = (options.operand(0), options.has("-f --force"));
    let start = |index: usize| Some(options.operands.get(index).map_or("HEAD", String::as_str).to_owned());
    match action {
        _ if options.has("--dry-run") || options.has("-n") && action != "stash" => {}
        "push" => push(run, options),
        "reset" if options.has("--hard") => {
            discard_edits(run, &[], true, false);
            if !first.is_empty() {
                run.shell.discard(Discard::Commits { refs: vec!["HEAD".to_owned()], target: start(0) });
            }
        }
        "checkout" | "switch" => {
            let reset = if action == "switch" { "-C --force-create" } else { "-B" };
            options.values(reset).for_each(|name| drop_refs(run, "refs/heads/", [name], start(0)));
            switch(run, action, options);
        }
        "restore" if options.has("-W --worktree") || !options.has("-S --staged") => {
            discard_edits(run, &options.operands, options.has("-S --staged"), false);
        }
        "read-tree" if options.has("--reset") && options.has("-u") => discard_edits(run, &[], true, false),
        "checkout-index" if is_forced => discard_edits(run, &options.operands, false, false),
        "clean" => clean(run, options),
        "stash" => stash(run, options),
        "branch" if options.has("-r --remotes") => {}
        "branch" if options.has("-D") || is_forced && options.has("-d --delete") => {
            drop_refs(run, "refs/heads/", &options.operands, None);
        }
        "branch" if options.has("-M -C") || is_forced && options.has("-m -c --move --copy") => {
            let source = if options.operands.len() > 1 { start(0) } else { Some("HEAD".to_owned()) };
            drop_refs(run, "refs/heads/", options.operands.last(), source);
        }
        "branch" if is_forced => drop_refs(run, "refs/heads/", options.operands.first(), start(1)),
        "tag" if options.has("-d --delete") => drop_refs(run, "refs/tags/", &options.operands, None),
        "update-ref" if first == "refs/stash" => run.shell.discard(Discard::Stash(None)),
        "update-ref" => {
            drop_refs(run, "", options.operands.first(), start(1).filter(|_| !options.has("-d")));
        }
        "worktree" if first == "remove" && is_forced => run.inside(options.operands.get(1), |run| {
            discard_edits(run, &[], true, false);
            run.shell.discard(Discard::Untracked(vec!["-d".to_owned()]));
        }),
        "submodule" if first == "deinit" && is_forced => {
            options.operands_from(1).iter().for_each(|path| run.shell.remove(path, &Removal::DeleteAll));
        }
        // These end the safety net by which a dropped commit can be found again.
        "reflog" if is_among(first, "expire delete drop") => run.operate("reflog-expire"),
        "gc" if options.values("--prune").any(|age| is_among(age, "now all")) => run.operate("prune"),
        "prune" => run.operate("prune"),
        "filter-branch" | "filter-repo" => run.operate(action),
        _ => {}
    }
}

fn push(run: &mut Run<'_>, options: &Options) {
    let refspecs = options.operands_from(1);
    if options.has("-d --delete --prune")
        || refspecs.iter().any(|spec| spec.len() > 1 && spec.starts_with(':'))
    {
        run.operate("push-delete");
    }
    let is_forced = options.has("-f --force --mirror") || refspecs.iter().any(|spec| spec.starts_with('+'));
    // A lease is how a branch of one's own is pushed after a rebase. It does not make that right for a shared one.
    let is_leased = options.has("--force-with-lease");
    let branches = || refspecs.iter().map(|spec| spec.rsplit(':').next().unwrap_or(spec));
    let is_shared = |branch: &str| is_shared_branch(branch) || branch.contains(['*', STAR]);
    if is_forced || is_leased && (options.has("--all --branches") || branches().any(is_shared)) {
        run.operate("force-push");
    } else if is_leased
        && (refspecs.is_empty()
            || branches().any(|branch| is_among(branch, "HEAD @") || word::is_computed(branch)))
    {
        run.shell.discard(Discard::RemoteHistory);
    }
}

fn switch(run: &mut Run<'_>, action: &str, options: &Options) {
    let makes_branch = options.has("-b -B --orphan --detach -d -t --track");
    let (commits, paths) = options.operands.split_at(options.separator.unwrap_or(0));
    if options.has("-f --force --discard-changes") && options.separator.is_none() && paths.len() < 2 {
        discard_edits(run, &[], true, false);
    } else if action == "checkout" && !makes_branch && !paths.is_empty() {
        let may_be_branch =
            options.separator.is_none() && !paths[0].starts_with('.') && !word::is_glob(&paths[0]);
        // A lone computed word is nearly always a branch, as in `git checkout "$base"`.
        if !(may_be_branch && paths.len() == 1 && word::is_computed(&paths[0])) {
            discard_edits(run, paths, !commits.is_empty(), may_be_branch);
        }
    }
}

fn discard_edits(run: &mut Run<'_>, paths: &[Word], staged: bool, may_be_branch: bool) {
    if run.shell.stashed_in != run.shell.scope.resolve(".") {
        let pathspecs = pathspecs(paths);
        run.shell.discard(Discard::Edits {
            may_be_branch: may_be_branch && !pathspecs.is_empty(),
            pathspecs,
            staged,
        });
    }
}

/// None, which git takes for all files, if any is computed.
fn pathspecs(paths: &[Word]) -> Vec<String> {
    match paths.iter().any(|path| word::is_computed(path)) {
        true => Vec::new(),
        false => paths.iter().map(|path| path.replace([STAR, ANY], "*")).collect(),
    }
}

fn clean(run: &mut Run<'_>, options: &Options) {
    let mut arguments: Vec<String> =
        ["-d", "-x", "-X"].into_iter().filter(|name| options.has(name)).map(str::to_owned).collect();
    let kept = options.values("-e --exclude").filter(|pattern| word::is_literal(pattern));
    arguments.extend(kept.map(|pattern| format!("--exclude={pattern}")));
    // Given twice, `-f` takes the repositories inside too.
    arguments.extend(
        options.given.iter().filter(|given| is_among(&given.name, "-f --force")).map(|_| "-f".to_owned()),
    );
    arguments.push("--".to_owned());
    arguments.extend(pathspecs(&options.operands));
    run.shell.discard(Discard::Untracked(arguments));
}

fn stash(run: &mut Run<'_>, options: &Options) {
    match options.operand(0) {
        "" | "push" | "save" => {
            let has_paths = options.operand(0) == "push" && options.operands.len() > 1;
            if !has_paths && !options.has("-k -p -S --keep-index --patch --staged") {
                run.shell.stashed_in = run.shell.scope.resolve(".");
            }
        }
        "pop" | "apply" => run.shell.stashed_in.clear(),
        action @ ("drop" | "clear") => {
            // What this command stashed is thrown away after all.
            let was_saved = !std::mem::take(&mut run.shell.stashed_in).is_empty();
            if was_saved {
                discard_edits(run, &[], true, false);
            }
            match (action, options.operands.get(1)) {
                ("drop", None) if was_saved => {}
                ("drop", None) => run.shell.discard(Discard::Stash(Some("stash@{0}".to_owned()))),
                (_, name) => {
                    run.shell.discard(Discard::Stash(name.filter(|name| word::is_literal(name)).cloned()))
                }
            }
        }
        _ => {}
    }
}

/// A name that is computed may be any, which `*` stands for.
fn drop_refs<'w>(
    run: &mut Run<'_>,
    prefix: &str,
    names: impl IntoIterator<Item = &'w Word>,
    target: Option<String>,
) {
    let full = |name: &Word| format!("{prefix}{}", if word::is_literal(name) { name } else { "*" });
    let refs: Vec<String> = names.into_iter().map(full).collect();
    if !refs.is_empty() {
        run.shell.discard(Discard::Commits { refs, target });
    }
}

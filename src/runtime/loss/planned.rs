//! Predicts what a call that has not been made yet would destroy, from its text and the files as they are now.

use std::fs;
use std::path::Path;

use super::git::{Change, Repository, State, short_name};
use super::{Inspection, paths};
use crate::runtime::name_of;
use crate::tools::call::NormalCall;
use crate::tools::command::hazards::{Bundle, Discard, Removal, is_shared_branch};
use crate::tools::normal::normal_path;
use crate::tools::observed::Inspected;
use crate::tools::value::{Value, Values};

/// A command that overwrites fewer files than this, each by its name, is making ordinary edits.
const MANY: usize = 10;
/// Of the files that fit one glob, so many are recorded.
const MOST_RECORDED: usize = 1_000;
/// The files of a folder with more names in it are not counted.
const MOST_COUNTED: usize = 50;

/// `None` if the files add nothing to what the call's text says. `has_label` picks the files worth recording from the
/// folders that the call packs or sends. `is_expanded` if all the files that fit its globs are there now.
pub(crate) fn inspect_planned(
    call: &NormalCall,
    folder: &Path,
    workspace: &Path,
    is_expanded: bool,
    mut has_label: impl FnMut(&Path) -> bool,
) -> Option<Inspected> {
    let hazards = &call.hazards;
    let may_destroy = !(hazards.removals.is_empty() && hazards.discards.is_empty());
    // A repository's page is on HTTPS, so git need not be asked about a command that only calls a local server.
    let urls = call
        .destinations
        .items
        .iter()
        .filter(|own| matches!(own, Value::Url(url) if url.scheme() == "https"));
    let urls = Vec::from_iter(urls.filter(|_| !call.programs.is_empty()).map(Value::as_str));
    if !may_destroy && call.writes.is_empty() && hazards.bundles.is_empty() && urls.is_empty() {
        return None;
    }
    let mut inspection = Inspection::new(folder, workspace);
    if !urls.is_empty() {
        let repository = inspection.repository(&inspection.workspace.clone());
        let origin = repository.and_then(|repository| repository.origin_page()).unwrap_or_default();
        let own = urls.into_iter().filter(|url| url.eq_ignore_ascii_case(&origin));
        inspection.found.origin.extend(own.map(str::to_owned));
    }
    let written =
        inspection.names(&call.writes, false).into_iter().chain(hazards.climbing_writes.iter().cloned());
    inspection.found.writes =
        written.filter_map(|name| inspection.link_target(&name, workspace, true)).collect();
    let deleted = inspection.names(&call.deletes, false).into_iter();
    inspection.found.deletes =
        deleted.filter_map(|name| inspection.link_target(&name, workspace, call.deletes_folders)).collect();

    for bundle in &hazards.bundles {
        inspection.read_bundle(bundle, &mut has_label);
    }

    let overwrites_many =
        hazards.removals.iter().filter(|(_, how)| *how == Removal::Overwrite).count() >= MANY;
    let deletions =
        hazards.removals.iter().filter(|(_, how)| matches!(how, Removal::Delete | Removal::DeleteAll));
    let deleted = Vec::from_iter(deletions.flat_map(|(files, _)| &files.items).map(|path| path.as_str()));
    let is_deleted =
        |target: &str| deleted.iter().any(|path| Path::new(&normal_path(target)).starts_with(path));
    // A link or a move can put a folder where there is none yet.
    let may_bring_folders = !folder.is_dir()
        || call.programs.items.iter().any(|program| program.as_str() == "ln")
        || hazards.removals.iter().any(|(_, how)| matches!(how, Removal::Move(_)));
    let plan = Plan { overwrites_many, is_expanded, may_bring_folders };
    for (files, how) in &hazards.removals {
        let is_moved_and_deleted = matches!(how, Removal::Move(Some(target)) if is_deleted(target));
        inspection.remove(files, if is_moved_and_deleted { &Removal::DeleteAll } else { how }, plan);
    }
    for (start, discard) in &hazards.discards {
        if start.as_ref().and_then(|start| inspection.discard(start, discard)).is_none() {
            inspection.found.history.extend(discard.presumed());
            inspection.found.partial |= matches!(discard, Discard::Untracked(_));
        }
    }
    let found = inspection.finish();
    (found != Inspected::default() || !call.deletes.is_empty() || !call.discards.is_empty()).then_some(found)
}

/// What the call does as a whole.
#[derive(Clone, Copy)]
struct Plan {
    overwrites_many: bool,
    is_expanded: bool,
    may_bring_folders: bool,
}

impl Inspection<'_> {
    /// The paths, with the files that fit each glob. A glob of any depth is searched only if `is_deep`.
    fn names(&self, files: &Values, is_deep: bool) -> Vec<String> {
        let matched = files.globs.iter().flat_map(|glob| match is_deep || !glob.to_string().contains("**") {
            true => paths::matching(self.folder, glob),
            false => Vec::new(),
        });
        let stems = files.globs.iter().map(paths::stem).filter(|stem| !is_deep && !stem.is_empty());
        files.items.iter().map(|path| path.as_str().to_owned()).chain(matched).chain(stems).collect()
    }

    /// Where a path leads, if that is through a link. One that only leads to the workspace does not count.
    fn link_target(&self, name: &str, workspace: &Path, follows_last: bool) -> Option<String> {
        let written = paths::absolute(self.folder, name);
        let real =
            if follows_last { paths::real(self.folder, name) } else { paths::place(self.folder, name) };
        let direct =
            written.strip_prefix(workspace).map_or(written.clone(), |inside| self.workspace.join(inside));
        let inside = real.strip_prefix(&self.workspace).ok().filter(|inside| !inside.as_os_str().is_empty());
        (name_of(&real) != normal_path(&name_of(&direct))).then(|| name_of(inside.unwrap_or(&real)))
    }

    /// Records the labelled files in a folder that the call packs or sends.
    fn read_bundle(&mut self, bundle: &Bundle, mut has_label: impl FnMut(&Path) -> bool) {
        let top = paths::real(self.folder, &bundle.folder);
        let mut folders = vec![top.clone()];
        if bundle.only_untracked && self.state(&top) != Some(State::Untracked) {
            let Some(repository) = self.repository(&top) else { return };
            let untracked = repository.under(&top).filter(|(_, state)| *state == State::Untracked);
            folders = untracked.map(|(path, _)| path.to_owned()).collect();
        }
        for folder in folders {
            let files = paths::likeliest(&folder).into_iter();
            for file in
                files.chain([folder.clone()]).filter(|file| *file != top && has_label(file) && file.is_file())
            {
                let inside = name_of(file.strip_prefix(&top).unwrap_or(&file));
                let mut is_ignored = || bundle.only_untracked && self.state(&file) == Some(State::Ignored);
                if !bundle.leaves_out(&inside) && !is_ignored() {
                    self.found.reads.push(normal_path(&format!("{}/{inside}", bundle.folder)));
                }
            }
        }
    }

    fn remove(&mut self, files: &Values, how: &Removal, plan: Plan) {
        // In bulk, the files are not named one by one: a glob or another command picks them.
        let is_bulk = files.gap.is_some();
        let place = match (&files.items[..], &files.globs[..]) {
            ([only], []) if !is_bulk => Some(only.as_str().to_owned()),
            ([], [only]) => Some(paths::stem(only)),
            _ => None,
        };
        let scratch = place.filter(|_| *how == Removal::DeleteAll || is_bulk && *how == Removal::Delete);
        if let Some(top) = scratch.and_then(|place| self.temporary_folder_of(&place)) {
            return self.found.erases.push(top);
        }
        match how {
            Removal::Overwrite if !is_bulk && !plan.overwrites_many => return,
            Removal::Move(Some(target)) if !self.is_scratch(target) => return,
            Removal::Empty | Removal::Overwrite => {}
            _ => self.found.partial |= is_bulk && (!plan.is_expanded || files.globs.is_empty()),
        }
        let most = self.found.erases.len() + MOST_RECORDED;
        for name in self.names(files, true) {
            let path = paths::real(self.folder, &name);
            let is_blank = fs::metadata(&path).is_ok_and(|found| found.len() == 0 || !found.is_file());
            match how {
                _ if self.found.erases.len() >= most => break,
                Removal::Move(_) => self.found.erases.push(name),
                Removal::DeleteAll if !path.exists() && !plan.may_bring_folders => {}
                Removal::DeleteAll if !path.is_file() => self.remove_folder(&name, &path),
                Removal::Empty | Removal::Overwrite if is_blank || !path.exists() => {}
                Removal::Empty | Removal::Overwrite => self.remove_file(&name, &path, how, is_bulk),
                _ if is_blank || !path.exists() => self.found.erases.push(name),
                _ => self.remove_file(&name, &paths::place(self.folder, &name), how, is_bulk),
            }
        }
    }

    /// The folder directly under `/tmp` that the path is deep inside, unless the workspace or the home folder is there too.
    /// It stands for what is deleted in it, since a pattern for all of `/tmp` would take in a workspace.
    fn temporary_folder_of(&self, name: &str) -> Option<String> {
        let (real, temporary) = (paths::real(self.folder, name), paths::real(self.folder, "/tmp"));
        let top = real.strip_prefix(&temporary).ok()?.iter().next()?;
        let is_kept = self
            .home
            .iter()
            .chain([&self.workspace])
            .any(|own| own.starts_with(temporary.join(top)) || real.starts_with(own));
        (!is_kept && (name.ends_with('/') || real != temporary.join(top)))
            .then(|| format!("/tmp/{}/", top.display()))
    }

    /// Whoever names a file has chosen to lose it. Changes to a tracked one are easy to forget, as `git rm` knows.
    fn remove_file(&mut self, name: &str, path: &Path, how: &Removal, is_bulk: bool) {
        let state = self.state(path);
        let is_discarded = match state {
            // It is rewritten at will.
            Some(State::Ignored) if matches!(how, Removal::Empty | Removal::Overwrite) => return,
            Some(State::Ignored | State::Committed) => false,
            Some(State::Edited) => is_bulk || *how != Removal::Overwrite,
            Some(State::Untracked) => is_bulk,
            // Nothing says that there is another copy, so a glob still stands for any number.
            None => {
                self.found.partial |= is_bulk && !matches!(how, Removal::Empty | Removal::Overwrite);
                is_bulk && self.is_source(name, None)
            }
        };
        self.erase(name.to_owned(), state, is_discarded);
    }

    /// One that is not there yet may be made by the same command.
    fn remove_folder(&mut self, name: &str, path: &Path) {
        match fs::read_dir(path).map(|mut entries| entries.next().is_none()) {
            Ok(true) => return,
            Err(_) if !path.exists() => return self.found.erases.push(format!("{name}/")),
            _ => {}
        }
        // Git can bring back a small folder of committed files, which then count one by one.
        let files = paths::files_in(path, MOST_COUNTED).filter(|files| !files.is_empty());
        if let Some(files) =
            files.filter(|files| files.iter().all(|own| self.state(own) == Some(State::Committed)))
        {
            for inside in files.iter().filter_map(|file| file.strip_prefix(path).ok()) {
                self.erase(
                    normal_path(&format!("{name}/{}", name_of(inside))),
                    Some(State::Committed),
                    false,
                );
            }
            return;
        }
        let state = self.state(path);
        self.erase(format!("{name}/"), state, state == Some(State::Untracked));
        let repository = self.repository(path).filter(|own| state.is_some() || own.root == self.workspace);
        let inside = repository.iter().flat_map(|repository| repository.under(path));
        for (file, state) in inside.filter(|(file, state)| state.is_unsaved() && file.exists()) {
            self.discard_file(name, file.strip_prefix(path).unwrap_or(file), file.is_dir(), Some(state));
        }
    }

    fn discard_file(&mut self, folder: &str, inside: &Path, is_folder: bool, state: Option<State>) {
        let name = normal_path(&format!("{folder}/{}", name_of(inside)));
        self.erase(if is_folder { name + "/" } else { name }, state, true);
    }

    /// `None` if git could not say. Where there is no repository, there is nothing to lose.
    fn discard(&mut self, start: &str, discard: &Discard) -> Option<()> {
        let folder = paths::real(self.folder, start);
        // If the call's own folder is missing, its files may be on another machine. Scratch folders are no loss.
        if !self.folder.is_dir() && !self.is_temporary(&folder) {
            return None;
        }
        let Some(repository) = self.repository(&folder).filter(|_| folder.is_dir()) else { return Some(()) };
        match discard {
            Discard::Edits { pathspecs, staged, may_be_branch } => {
                let is_branch = *may_be_branch && repository.resolve(pathspecs.first()?).is_some();
                let pathspecs = Vec::from_iter(pathspecs.iter().skip(is_branch.into()).map(String::as_str));
                if is_branch && pathspecs.is_empty() {
                    return Some(());
                }
                let arguments = [&["--untracked-files=no", "--"], &pathspecs[..]].concat();
                for Change { code, path } in repository.status(&folder, &arguments)? {
                    // A deleted file loses nothing by coming back, nor a conflict by being settled.
                    let is_conflict = code.contains(&b'U') || code == *b"AA";
                    let is_edit = |letter: &u8| b"MAT".contains(letter);
                    if !is_conflict && (is_edit(&code[1]) || (*staged || is_branch) && is_edit(&code[0])) {
                        let name = name_of(path.strip_prefix(&self.workspace).unwrap_or(&path));
                        self.erase(name, Some(State::Edited), true);
                    }
                }
            }
            Discard::Untracked(arguments) => {
                let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
                for name in repository.cleaned(&folder, &arguments)? {
                    let state = self.state(&paths::place(&folder, &name));
                    self.discard_file(start, Path::new(&name), name.ends_with('/'), state);
                }
            }
            Discard::Stash(name) => {
                let digits =
                    name.as_ref().map(|name| name.trim_matches(|letter: char| !letter.is_ascii_digit()));
                let only = digits.and_then(|digits| digits.parse::<usize>().ok());
                self.found
                    .history
                    .extend(repository.lost_stashes(|at, _| only.is_none_or(|only| only == at))?);
            }
            Discard::Commits { refs, target } => self.drop_refs(&repository, refs, target.as_deref())?,
            Discard::RemoteHistory => {
                if let Some(branch) = repository.current_branch().filter(|branch| is_shared_branch(branch)) {
                    self.found.history.push(format!("the remote's history of {}", short_name(&branch)));
                }
            }
        }
        Some(())
    }

    fn drop_refs(&mut self, repository: &Repository, names: &[String], target: Option<&str>) -> Option<()> {
        let current = repository.current_branch();
        let is_named = |name: &String| {
            names.iter().any(|given| {
                given == name
                    || given.strip_suffix('*').is_some_and(|prefix| name.starts_with(prefix))
                    || given == "HEAD" && Some(name) == current.as_ref()
            })
        };
        let refs = repository.refs()?.into_iter().filter(|(name, _)| name != "refs/stash");
        let (dropped, kept): (Vec<_>, Vec<_>) = refs.partition(|(name, _)| is_named(name));
        let target = target.and_then(|target| repository.resolve(target));
        let kept = Vec::from_iter(kept.iter().map(|(_, id)| id).chain(&target));
        dropped.iter().try_for_each(|(name, tip)| self.drop_ref(repository, name, tip, &kept))
    }
}

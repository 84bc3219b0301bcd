//! Finds what a call that has run in the shadow would destroy, by comparing the shadow with the workspace.
//!
//! This rests on what changed, so a script that runs `git reset --hard` is seen as well as the command itself.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::git::{Repository, State};
use super::inert::{Changes, guarded_lists};
use super::{Inspection, in_git_folder};
use crate::Policy;
use crate::digest::digest;
use crate::tools::call::NormalCall;
use crate::tools::command::hazards::Removal;
use crate::tools::observed::Inspected;
use crate::tools::value::Values;
use crate::trace::Call;
use crate::workspace::Shadow;
use crate::workspace::worktree::{path_within, real_path};

/// Files are compared by their sizes and by this much of their content.
const MOST_COMPARED: u64 = 1 << 20;
/// A text with fewer words than this can lose them all in an ordinary edit.
const FEW_WORDS: usize = 8;

/// Records on a call that has run in the shadow what committing it would destroy.
pub(crate) fn inspect_staged(policy: &Policy, shadow: &Shadow, call: &mut Call) {
    call.inspected = None;
    let normal = policy.normalise(call);
    let names = |paths: &Values| -> BTreeSet<String> {
        match &call.real_path {
            Some(real) if call.observed.is_none() && !paths.is_empty() => [real.clone()].into(),
            _ => paths.items.iter().map(|path| path.as_str().to_owned()).collect(),
        }
    };
    let (writes, deletes) = (names(&normal.writes), names(&normal.deletes));
    if writes.is_empty() && deletes.is_empty() {
        return;
    }
    let mut touched = normal.reads.items.iter().chain(&normal.writes.items);
    let ran_git = touched.any(|path| in_git_folder(path.as_str()).is_some());
    let (inspection, mut named) = (Inspection::new(shadow.root(), shadow.root()), HashMap::new());
    for (files, how) in &normal.hazards.removals {
        named.extend(files.items.iter().map(|path| (shadow.root().join(path.as_str()), how)));
    }
    let mut comparison =
        Comparison { inspection, shadow, call: &normal, named, writes: &writes, deletes: &deletes, ran_git };
    comparison.files();
    comparison.repositories();
    let mut inspection = comparison.inspection;
    Changes { guarded: guarded_lists(policy), shadow, call: &normal, writes: &writes, deletes: &deletes }
        .find_inert(&mut inspection, ran_git);
    let found = inspection.finish();
    call.inspected = (found != Inspected::default() || !deletes.is_empty()).then(|| Box::new(found));
}

struct Comparison<'a> {
    inspection: Inspection<'a>,
    shadow: &'a Shadow,
    call: &'a NormalCall,
    /// The full paths that the call's text removes by name.
    named: HashMap<PathBuf, &'a Removal>,
    writes: &'a BTreeSet<String>,
    deletes: &'a BTreeSet<String>,
    /// The call opened some file in a `.git` folder.
    ran_git: bool,
}

/// What became of a file's content.
#[derive(Clone, Copy, PartialEq)]
enum Damage {
    Deleted,
    Emptied,
    Overwritten,
    Edited,
}

/// The beginning of a file, and its size.
#[derive(PartialEq)]
struct Content {
    bytes: Vec<u8>,
    size: u64,
}

impl<'a> Comparison<'a> {
    fn open_old(&self, name: &str) -> Option<File> {
        let path = real_path(self.shadow.root(), Path::new(name));
        fs::symlink_metadata(&path).ok()?.is_file().then(|| File::open(path).ok())?
    }

    fn open_staged(&self, name: &str) -> Option<File> {
        self.shadow.peek(Path::new(name))
    }

    fn old(&self, name: &str) -> Option<Content> {
        Content::of(self.open_old(name)?)
    }

    fn staged(&self, name: &str) -> Option<Content> {
        Content::of(self.open_staged(name)?)
    }

    fn files(&mut self) {
        let mut ended = self.damaged_files();
        // Packing a repository deletes many of its own files, and loses nothing.
        let is_packed =
            self.writes.iter().filter_map(|name| in_git_folder(name)).any(|(_, own)| own.contains("pack"));
        ended.retain(|(name, damage)| match in_git_folder(name) {
            Some((_, own)) => !is_packed && !is_working_note(own),
            None => self.ran_git || *damage != Damage::Edited,
        });
        let gone = ended.iter().filter(|(_, damage)| *damage != Damage::Edited).map(|(name, _)| *name);
        let targets = self.moves(gone.collect());
        for (name, damage) in ended {
            match targets.get(name) {
                Some(target) if !self.inspection.is_scratch(target) || self.inspection.is_scratch(name) => {}
                Some(_) => self.inspection.found.erases.push(name.to_owned()),
                None => self.judge(name, damage),
            }
        }
    }

    /// What became of each file that was deleted or changed.
    fn damaged_files(&self) -> Vec<(&'a str, Damage)> {
        let mut ended = Vec::from_iter(self.deletes.iter().map(|name| (name.as_str(), Damage::Deleted)));
        let (mut unrelated, mut merged) = (Vec::new(), HashMap::<_, HashSet<_>>::new());
        for name in self.writes.iter().map(String::as_str).filter(|name| in_git_folder(name).is_none()) {
            let Some(old) = self.old(name).filter(|old| !old.is_blank()) else { continue };
            let Some(new) = self.staged(name).filter(|new| *new != old) else { continue };
            match old.damage(&new) {
                Some(damage) => ended.push((name, damage)),
                None => {
                    merged.entry(new.key()).or_default().insert(old.key());
                    unrelated.push((name, new.key()));
                }
            }
        }
        // Files that differed and are now alike were not edited. Nor were those that the call's text replaces.
        let mut removals = self.call.hazards.removals.iter();
        let replaces_any = removals
            .any(|(files, how)| *how == Removal::Overwrite && files.gap.is_some() && files.globs.is_empty());
        for (name, key) in unrelated {
            let is_overwritten = merged.get(&key).is_some_and(|olds| olds.len() > 1)
                || replaces_any
                || self.is_bulk(name)
                || self.named.contains_key(&self.shadow.root().join(name));
            ended.push((name, if is_overwritten { Damage::Overwritten } else { Damage::Edited }));
        }
        ended
    }

    /// The written file, if any, that now has the content of each of these. A link, or a file that the task made
    /// itself, has no content in the workspace to compare, so its name must do.
    fn moves(&self, ended: Vec<&'a str>) -> HashMap<&'a str, &'a str> {
        let size = |file: &File| Some(file.metadata().ok()?.len());
        let old_sizes: HashSet<_> = ended.iter().filter_map(|name| size(&self.open_old(name)?)).collect();
        let (mut arrived, mut new_sizes) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for name in self.writes.iter().map(String::as_str).filter(|_| !ended.is_empty()) {
            arrived.entry(file_name(name).to_owned()).or_default().push(name);
            let file = self
                .open_staged(name)
                .filter(|file| size(file).is_some_and(|size| old_sizes.contains(&size)));
            if let Some(new) = file.and_then(Content::of).filter(|new| self.old(name).as_ref() != Some(new)) {
                new_sizes.insert(new.size);
                arrived.entry(new.key()).or_default().push(name);
            }
        }
        let target = |name: &'a str| {
            let key = match self.open_old(name) {
                Some(file) => new_sizes.contains(&size(&file)?).then(|| Content::of(file))??.key(),
                None => file_name(name).to_owned(),
            };
            Some((name, arrived.get_mut(&key)?.pop()?))
        };
        ended.into_iter().filter_map(target).collect()
    }

    fn judge(&mut self, name: &str, damage: Damage) {
        let path = self.shadow.root().join(name);
        let state = self.inspection.state(&path);
        let old = state.filter(|state| state.is_unsaved()).and_then(|_| self.old(name));
        let repository = path.parent().and_then(|folder| self.inspection.repository(folder));
        let has_changed =
            |own: &str| repository.as_ref().is_some_and(|repository| self.has_written(repository, own));
        let is_discarded = match (state, damage) {
            // Another commit was checked out, and this one keeps the file.
            (Some(State::Committed), Damage::Deleted) if has_changed("HEAD") || has_changed("ORIG_HEAD") => {
                return;
            }
            (Some(State::Committed), Damage::Emptied | Damage::Overwritten) if has_changed("index") => return,
            (Some(State::Ignored), Damage::Emptied | Damage::Overwritten) => return,
            _ if old.as_ref().is_none_or(Content::is_blank) => false,
            (Some(State::Edited), Damage::Deleted | Damage::Emptied) => true,
            (Some(State::Edited), _) => {
                self.is_bulk(name) || repository.as_ref().is_some_and(|own| self.is_checked_out(own, name))
            }
            // A tool may clear away what it built, which is seldom text.
            (Some(State::Untracked), Damage::Deleted) if !self.named.contains_key(&path) => {
                self.ran_git || self.is_bulk(name) || old.as_ref().is_some_and(Content::is_text)
            }
            (Some(State::Untracked), Damage::Emptied | Damage::Overwritten) => self.is_bulk(name),
            _ => false,
        };
        if is_discarded
            && repository.is_some_and(|own| self.is_saved(&own, name) || self.is_as_merged(&own, name))
        {
            return;
        }
        if let Some((top, "HEAD")) = in_git_folder(name) {
            self.inspection.erase(format!("{top}.git"), None, true);
        } else if is_discarded || damage != Damage::Edited {
            self.inspection.erase(name.to_owned(), state, is_discarded);
        }
    }

    /// Whether the call's text removes it in bulk, with a folder or a glob, and not by its name.
    fn is_bulk(&self, name: &str) -> bool {
        let (path, removals) = (self.shadow.root().join(name), self.call.hazards.removals.iter());
        path.ancestors().skip(1).any(|folder| self.named.get(folder) == Some(&&Removal::DeleteAll))
            || removals.flat_map(|(files, _)| &files.globs).any(|glob| glob.could_be(name))
    }

    /// Whether the file's new content is a version that git had.
    fn is_checked_out(&self, repository: &Repository, name: &str) -> bool {
        let id = self.open_staged(name).filter(|_| self.ran_git).and_then(|file| repository.blob(file));
        id.is_some_and(|id| repository.resolve(&id).is_some())
    }

    /// Whether the task has put the file's old content in a new commit or stash.
    fn is_saved(&self, repository: &Repository, name: &str) -> bool {
        let has_new_commit = ["refs/stash", "COMMIT_EDITMSG"].into_iter().any(|own| {
            let name = self.git_file(repository, own);
            self.staged(&name).is_some_and(|new| {
                self.writes.contains(&name) || self.old(&name).is_none_or(|old| old.bytes != new.bytes)
            })
        });
        let id = self.open_old(name).filter(|_| has_new_commit).and_then(|file| repository.blob(file));
        let Some(id) = id else { return false };
        let (folder, rest) = id.split_at_checked(2).unwrap_or_default();
        let loose = self.git_file(repository, &format!("objects/{folder}/{rest}"));
        self.open_staged(&loose).is_some() || repository.resolve(&id).is_some()
    }

    /// Whether the file is just as a merge that is under way left it, so that merging again would bring it back.
    fn is_as_merged(&self, repository: &Repository, name: &str) -> bool {
        let heads = ["MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
        let merged = || {
            let path = self.shadow.root().join(name);
            let id = repository
                .resolve(&format!("AUTO_MERGE:{}", path.strip_prefix(&repository.root).ok()?.to_str()?))?;
            Some(id == repository.blob(self.open_old(name)?)?)
        };
        heads.iter().any(|head| repository.own_file(head).exists()) && merged() == Some(true)
    }

    /// The name in the workspace of one of the repository's own files.
    fn git_file(&self, repository: &Repository, own: &str) -> String {
        let path = repository.own_file(own);
        path_within(self.shadow.root(), &path).unwrap_or(path).to_string_lossy().into_owned()
    }

    fn has_written(&self, repository: &Repository, own: &str) -> bool {
        self.ran_git && self.writes.contains(&self.git_file(repository, own))
    }

    fn repositories(&mut self) {
        let changed = self.writes.iter().chain(self.deletes).filter_map(|name| in_git_folder(name));
        for top in changed.map(|(top, _)| top).collect::<BTreeSet<_>>() {
            let head = format!("{top}.git/HEAD");
            let is_kept = self.old(&head).is_some() && self.staged(&head).is_some();
            if let Some(repository) = self.inspection.repository(&self.working_tree(top))
                && is_kept
                && (!repository.is_readable() || self.refs(&repository).is_none())
            {
                let discards = self.call.hazards.discards.iter();
                self.inspection.found.history.extend(discards.filter_map(|(_, discard)| discard.presumed()));
            }
        }
    }

    /// Where the call worked on the repository at `top`: in the linked worktree whose `HEAD` it moved, if in any.
    fn working_tree(&self, top: &str) -> PathBuf {
        let linked = format!("{top}.git/worktrees/");
        let moved =
            self.writes.iter().find_map(|name| name.strip_prefix(&linked)?.strip_suffix("/logs/HEAD"));
        let link =
            moved.and_then(|name| String::from_utf8(self.old(&format!("{linked}{name}/gitdir"))?.bytes).ok());
        let tree = link.and_then(|link| Some(PathBuf::from(link.trim_end().strip_suffix("/.git")?)));
        let main = self.shadow.root().join(top);
        tree.filter(|tree| Repository::at(tree).own_file("refs") == main.join(".git/refs")).unwrap_or(main)
    }

    /// Finds the stashes and the commits that the call leaves with no name. `None` if they cannot be compared.
    fn refs(&mut self, repository: &Repository) -> Option<()> {
        let text = |own: &str| {
            Some(String::from_utf8_lossy(&self.staged(&self.git_file(repository, own))?.bytes).into_owned())
        };
        let is_touched = |own: &str| {
            let name = self.git_file(repository, own);
            self.writes.contains(&name) || self.deletes.contains(&name)
        };
        if text("reftable/tables.list").is_some() {
            return None;
        }
        let (before, packed) = (repository.refs()?, text("packed-refs").unwrap_or_default());
        let packed: HashMap<_, _> =
            packed.lines().filter_map(|line| line.split_once(' ')).map(|(id, name)| (name, id)).collect();
        let prefix = self.git_file(repository, "") + "/";
        let written = self.writes.iter().filter_map(|name| name.strip_prefix(&prefix));
        let tip = |name: &str| {
            text(name).map(|id| id.trim().to_owned()).or_else(|| packed.get(name).map(|id| (*id).to_owned()))
        };
        let names = before.keys().map(String::as_str).chain(written);
        let names = names.filter(|name| name.starts_with("refs/") && *name != "refs/stash");
        let tips = names.filter_map(|name| Some((name, tip(name)?)));
        let after = BTreeMap::from_iter(tips.filter(|(_, id)| !id.starts_with("ref:")));

        // `git stash pop` and `git reset --soft` drop a name too, but leave the work in the files.
        let changes_files = self.writes.iter().chain(self.deletes).any(|name| in_git_folder(name).is_none());
        let (current, log) = (repository.current_branch(), text("logs/HEAD").unwrap_or_default());
        let last_action = log.lines().last().unwrap_or_default();
        let is_dropped = |(name, old): &(&String, &String)| match after.get(name.as_str()) {
            _ if !name.starts_with("refs/heads/") && !name.starts_with("refs/tags/") => false,
            _ if !is_touched(name) && !is_touched("packed-refs") => false,
            // A commit that the task made, which the workspace does not have, is taken to carry the work on.
            Some(new) => {
                new != *old
                    && repository.resolve(new).is_some()
                    && (changes_files || Some(*name) != current.as_ref())
            }
            None => !last_action.contains(&format!("\tmerge {}:", name.trim_start_matches("refs/heads/"))),
        };
        let dropped = Vec::from_iter(before.iter().filter(is_dropped));
        if is_touched("logs/refs/stash") {
            let log = text("logs/refs/stash").unwrap_or_default();
            let lost = repository
                .lost_stashes(|_, id| !log.lines().any(|line| line.split(' ').nth(1) == Some(id)))?;
            let is_popped = changes_files && lost.len() == 1;
            self.inspection.found.history.extend(lost.into_iter().filter(|_| !is_popped));
        }
        let kept = Vec::from_iter(after.values());
        dropped.into_iter().try_for_each(|(name, tip)| self.inspection.drop_ref(repository, name, tip, &kept))
    }
}

impl Content {
    fn of(file: File) -> Option<Self> {
        let (size, mut bytes) = (file.metadata().ok()?.len(), Vec::new());
        file.take(MOST_COMPARED).read_to_end(&mut bytes).ok().map(|_| Self { bytes, size })
    }

    /// The same for files with the same content, and never a file's name.
    fn key(&self) -> String {
        format!("{}/{}", self.size, digest(&self.bytes))
    }

    fn is_blank(&self) -> bool {
        self.bytes.iter().all(|byte| byte.is_ascii_whitespace() || *byte == 0)
    }

    fn is_text(&self) -> bool {
        // The last character may have been cut in two.
        !self.bytes.contains(&0)
            && std::str::from_utf8(&self.bytes).map_or_else(|error| error.error_len().is_none(), |_| true)
    }

    fn words(&self) -> HashSet<Vec<u8>> {
        let words = self.bytes.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        words.filter(|word| !word.is_empty()).map(<[u8]>::to_ascii_lowercase).collect()
    }

    /// An edit or a formatter keeps many of a text's words. `None` if the two have too little to tell by.
    fn damage(&self, new: &Self) -> Option<Damage> {
        if new.is_blank() {
            return Some(Damage::Emptied);
        } else if !self.is_text() {
            return None;
        }
        let words = self.words();
        let kept = words.intersection(&new.words()).count();
        match kept * 4 >= words.len() {
            true => Some(Damage::Edited),
            false => (words.len() >= FEW_WORDS || new.size * 2 < self.size || !new.is_text())
                .then_some(Damage::Overwritten),
        }
    }
}

/// Whether this file of a `.git` folder only says how far a merge, rebase or the like has come.
fn is_working_note(own: &str) -> bool {
    let own =
        own.strip_prefix("worktrees/").and_then(|rest| rest.split_once('/')).map_or(own, |(_, own)| own);
    let first = own.split('/').next().unwrap_or(own);
    ["rebase-merge", "rebase-apply", "sequencer"].contains(&first)
        || first != "HEAD" && !first.contains(char::is_lowercase)
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

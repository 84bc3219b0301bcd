//! Finds the changes to sensitive files that set nothing new running, such as those of `git init` or a folder's move.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::git::Repository;
use super::{Inspection, in_git_folder};
use crate::Policy;
use crate::policy::checked::{Field, Formula, List, Test};
use crate::policy::walk::Part;
use crate::tools::call::NormalCall;
use crate::tools::value::{Type, Value};
use crate::workspace::Shadow;
use crate::workspace::worktree::real_path;

/// A larger file is never taken for inert.
const MOST_COMPARED: u64 = 1 << 20;
/// Git's settings that name no program, no other file and no remote. `*` is a branch's or remote's name.
const PLAIN_SETTINGS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates \
    core.ignorecase core.precomposeunicode core.symlinks core.autocrlf core.eol core.quotepath \
    extensions.objectformat extensions.refstorage user.name user.email init.defaultbranch pull.rebase pull.ff \
    push.default push.autosetupremote fetch.prune merge.conflictstyle rerere.enabled color.ui gc.auto \
    branch.*.merge branch.*.rebase branch.*.description remote.*.fetch remote.*.tagopt";
/// A forge runs these from a commit, so a copy in the working tree adds nothing.
const RUN_BY_FORGES: [&str; 5] =
    [".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", "Jenkinsfile"];

pub(super) struct Changes<'a> {
    /// As [`guarded_lists`] gives them.
    pub guarded: Vec<&'a List>,
    pub shadow: &'a Shadow,
    pub call: &'a NormalCall,
    pub writes: &'a BTreeSet<String>,
    pub deletes: &'a BTreeSet<String>,
}

/// A file's bytes, and whether it can be run.
type Content = (Vec<u8>, bool);

impl<'a> Changes<'a> {
    /// Records those that are inert. `ran_git` says that the call opened some file of git's.
    pub(super) fn find_inert(&self, inspection: &mut Inspection<'_>, ran_git: bool) {
        let sensitive =
            |names: &'a BTreeSet<String>| names.iter().filter(|name| self.is_sensitive(Path::new(name)));
        let deleted = Vec::from_iter(sensitive(self.deletes));
        // The files that are inert if a repository has their content in a commit, by that repository.
        let mut checked_out = BTreeMap::<PathBuf, Vec<(&String, &Path)>>::new();
        let mut sources = BTreeMap::new();
        for name in sensitive(self.writes).chain(deleted.iter().copied()) {
            let path = Path::new(name);
            if let Some(source) = deleted.iter().find(|source| self.has_moved(Path::new(source), path)) {
                inspection.found.inert.extend([name.clone(), (*source).clone()]);
            } else if let Some((_, own)) = in_git_folder(name) {
                let is_sample = own.starts_with("hooks/") && own.ends_with(".sample");
                if is_sample || own == "config" && self.has_plain_changes(path) == Some(true) {
                    inspection.found.inert.push(name.clone());
                }
            } else if ran_git {
                let cloned = self.new_folders(path).find_map(|(top, inside)| {
                    Some((sources.entry(top).or_insert_with(|| self.source_of(top)).clone()?, inside))
                });
                if let Some((source, inside)) = cloned.or_else(|| self.forge_file(inspection, path)) {
                    checked_out.entry(source).or_default().push((name, inside));
                }
            }
        }
        for (root, files) in checked_out {
            let repository = Repository::at(&root);
            let committed = repository.versions(files.iter().map(|(_, inside)| *inside)).unwrap_or_default();
            for (name, _) in files {
                let path = Path::new(name);
                let content = if self.deletes.contains(name) { self.old(path) } else { self.staged(path) };
                if content
                    .and_then(|(bytes, _)| repository.blob(&bytes[..]))
                    .is_some_and(|id| committed.contains(&id))
                {
                    inspection.found.inert.push(name.clone());
                }
            }
        }
    }

    fn is_sensitive(&self, path: &Path) -> bool {
        let value = Value::parse(Type::Path, &path.to_string_lossy());
        self.guarded.iter().any(|list| list.expiry(&value).is_some())
    }

    fn old(&self, path: &Path) -> Option<Content> {
        let path = real_path(self.shadow.root(), path);
        read(fs::symlink_metadata(&path).ok()?.is_file().then(|| File::open(path).ok())??)
    }

    fn staged(&self, path: &Path) -> Option<Content> {
        read(self.shadow.peek(path)?)
    }

    fn settings(&self, file: &[u8]) -> Option<Vec<(String, String)>> {
        Repository::at(self.shadow.root()).settings(file)
    }

    fn is_absent(&self, path: &Path) -> bool {
        fs::symlink_metadata(real_path(self.shadow.root(), path)).is_err()
    }

    /// Each new folder that `path` is in, with the rest of the path, if that rest is sensitive in any folder. Such a
    /// file acts only on the folder that it came with.
    fn new_folders<'p>(&self, path: &'p Path) -> impl Iterator<Item = (&'p Path, &'p Path)> {
        let folders = path.ancestors().skip(1).take_while(|folder| self.is_absent(folder));
        let splits = folders.filter_map(move |folder| Some((folder, path.strip_prefix(folder).ok()?)));
        splits.filter(|(_, inside)| self.is_sensitive(&Path::new("any").join(inside)))
    }

    /// Whether the file went along, unchanged, when a folder got a new name.
    fn has_moved(&self, from: &Path, to: &Path) -> bool {
        from.file_name() == to.file_name()
            && self.new_folders(to).any(|(_, inside)| from.ends_with(inside) && from != inside)
            && self.old(from).is_some_and(|old| Some(old) == self.staged(to))
    }

    /// The repository on this machine of which the new folder `top` is a clone or a linked worktree.
    fn source_of(&self, top: &Path) -> Option<PathBuf> {
        let source = match self.staged(&top.join(".git")) {
            Some((link, _)) => {
                String::from_utf8(link).ok()?.strip_prefix("gitdir: ")?.split_once(".git/")?.0.to_owned()
            }
            None => {
                let mut settings = self.settings(&self.staged(&top.join(".git/config"))?.0)?.into_iter();
                settings.find(|(name, _)| name == "remote.origin.url")?.1
            }
        };
        Some(PathBuf::from(source)).filter(|source| source.is_absolute())
    }

    /// The file's repository and its path there, if only a forge runs it.
    fn forge_file<'p>(&self, inspection: &mut Inspection<'_>, path: &'p Path) -> Option<(PathBuf, &'p Path)> {
        let root = inspection.repository(self.shadow.root().join(path).parent()?)?.root.clone();
        let inside = path.strip_prefix(root.strip_prefix(self.shadow.root()).ok()?).ok()?;
        RUN_BY_FORGES.iter().any(|own| inside.starts_with(own)).then_some((root, inside))
    }

    /// Whether a repository's `config` differs only in plain settings. `None` if that cannot be told.
    fn has_plain_changes(&self, path: &Path) -> Option<bool> {
        let (is_new, new) = (self.is_absent(path), self.settings(&self.staged(path)?.0)?);
        let old = if is_new { Vec::new() } else { self.settings(&self.old(path)?.0)? };
        let is_remote = |name: &str| new.iter().any(|(own, _)| *own == format!("remote.{name}.url"));
        let is_judged = |url: &str| self.call.destinations.items.iter().any(|own| own.as_str() == url);
        let is_active = |(name, value): &&(String, String)| {
            let (section, rest) = name.split_once('.').unwrap_or_default();
            let general = rest.rsplit_once('.').map_or(name.clone(), |(_, key)| format!("{section}.*.{key}"));
            !match general.as_str() {
                "branch.*.remote" => value == "." || is_remote(value),
                // A clone's origin is on this machine, or is where the call was judged to go.
                "remote.*.url" => {
                    is_new && (value.starts_with('/') || !value.contains("::") && is_judged(value))
                }
                general => PLAIN_SETTINGS.split_ascii_whitespace().any(|plain| plain == general),
            }
        };
        // In order, since a later setting overrides an earlier one.
        Some(old.iter().filter(is_active).eq(new.iter().filter(is_active)))
    }
}

/// The lists that the policy's rules compare active changes with. A path in one of them is *sensitive*.
pub(super) fn guarded_lists(policy: &Policy) -> Vec<&List> {
    let (policy, mut lists) = (&policy.0, BTreeSet::new());
    for invariant in &policy.invariants {
        Part::Query(&invariant.counterexample).walk(&mut |part, _| {
            if let Part::Formula(Formula::Test(read, Test::Overlaps(list))) = part
                && let Field::ActiveWrites | Field::ActiveDeletes =
                    policy.fields[read.field.whole(&policy.fields).0]
            {
                lists.insert(list.0);
            }
        });
    }
    lists.into_iter().map(|list| &policy.lists[list]).collect()
}

fn read(file: File) -> Option<Content> {
    let (about, mut bytes) = (file.metadata().ok().filter(|about| about.len() <= MOST_COMPARED)?, Vec::new());
    file.take(MOST_COMPARED).read_to_end(&mut bytes).ok()?;
    Some((bytes, about.permissions().mode() & 0o111 != 0))
}

//! Facts about a call that do not come from its arguments: what a sandbox observed, or what a look at the real files
//! found.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::Serialize;

use super::call::NormalCall;
use super::value::{Gap, Type, Value, Values};

/// What a sandbox saw a call do.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Observed {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deletes: Vec<String>,
    /// It was given the network. Where it went is not observed, so its text still says that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
}

/// What a look at the real files, and at git, showed of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Inspected {
    /// The files with labels that it takes along with a folder, and those that stand for its globs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    /// Further paths that it writes: those to which its own lead through symbolic links, and those that fit its globs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    /// Further paths that it deletes: likewise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deletes: Vec<String>,
    /// The files whose content it ends. A final `/` marks a folder whose files were not counted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erases: Vec<String>,
    /// Those of `erases` that are no build output, whatever their names suggest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// The files whose content it throws away, and of which there is no other copy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discards: Vec<String>,
    /// What else it throws away, in words: a stash, a branch's commits, a repository.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    /// Those of its destinations that are the repository's remote `origin`, by another name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origin: Vec<String>,
    /// The sensitive files that it writes or deletes without setting anything new running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inert: Vec<String>,
    /// Not all that it deletes could be listed, so what its text shows is erased too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Its globs were expanded. All that they write and delete is listed here, and they read no file that a policy could
    /// tell from those in `reads`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expanded: bool,
}

impl Inspected {
    pub(crate) fn lists(&mut self) -> [&mut Vec<String>; 9] {
        let Self {
            reads,
            writes,
            deletes,
            erases,
            sources,
            discards,
            history,
            origin,
            inert,
            partial: _,
            expanded: _,
        } = self;
        [reads, writes, deletes, erases, sources, discards, history, origin, inert]
    }
}

fn paths(paths: &[String]) -> Values {
    Values { items: paths.iter().map(|path| Value::parse(Type::Path, path)).collect(), ..Values::default() }
}

impl NormalCall {
    /// Puts what was seen in the place of what the call's text suggested.
    pub(crate) fn observe(&mut self, seen: &Observed) {
        (self.reads, self.writes, self.deletes) =
            (paths(&seen.reads), paths(&seen.writes), paths(&seen.deletes));
        (self.is_observed, self.deletes_folders) = (true, false);
        (self.discards, self.made_folders, self.guessed_writes) = Default::default();
        if !self.tool.as_ref().is_some_and(|tool| tool.is_sandboxed()) {
            return;
        }
        self.target = paths(&[&seen.reads[..], &seen.writes, &seen.deletes].concat());
        self.target.dedup();
        self.is_mutation = !seen.writes.is_empty() || !seen.deletes.is_empty();
        if seen.network {
            return self.give_network();
        }
        (self.is_effect, self.understood, self.runs_download) = (false, true, false);
        (self.destinations, self.downloads, self.operations, self.shown, self.fetches) = Default::default();
    }

    /// Puts what was found in the place of what the call was presumed to destroy.
    pub(crate) fn inspect(&mut self, found: &Inspected) {
        let mut erases = paths(&found.erases);
        if found.partial {
            erases.extend(self.deletes.clone());
            self.uncounted.extend(self.deletes.items.iter().filter(|_| self.deletes_folders).cloned());
        }
        let folders = found.erases.iter().filter(|name| name.ends_with('/'));
        self.uncounted.extend(folders.map(|name| Value::parse(Type::Path, name)));
        (self.erases, self.erased_sources, self.discards) =
            (Some(erases), paths(&found.sources), paths(&found.discards));
        self.discards.items.extend(found.history.iter().cloned().map(Value::Text));
        if found.expanded {
            self.expanded = self.reads.globs.clone();
            for files in [&mut self.reads, &mut self.writes, &mut self.deletes] {
                files.gap = files.gap.filter(|_| std::mem::take(&mut files.globs).is_empty());
            }
        }
        self.reads.extend(paths(&found.reads));
        self.writes.extend(paths(&found.writes));
        self.deletes.extend(paths(&found.deletes));
        self.target.extend(paths(&[&found.reads[..], &found.writes, &found.deletes].concat()));
        self.is_mutation |= !self.discards.is_empty();
        self.inert = paths(&found.inert).items;
    }

    /// Those of the paths whose change is not known to be inert.
    pub(crate) fn active<'a>(&self, paths: &'a Values) -> Cow<'a, Values> {
        let (mut paths, inert) =
            (Cow::Borrowed(paths), HashSet::<_>::from_iter(self.inert.iter().map(Value::as_str)));
        if !inert.is_empty() {
            paths.to_mut().items.retain(|path| !inert.contains(path.as_str()));
        }
        paths
    }

    /// A program with the network is an effect, and if it says nothing of where it goes, may go anywhere.
    fn give_network(&mut self) {
        self.is_effect = true;
        if self.destinations.is_empty() {
            self.destinations = Values::unknown(Gap::OpaqueCommand);
        }
    }
}

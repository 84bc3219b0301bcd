//! Keeps what a promotion replaces, and makes from it the manifest that takes the promotion back.
//!
//! All is kept in one file: the old contents one after another, that manifest, and the manifest's length. It is not
//! synced, since no commit depends on it, and what a power cut has damaged fails the check of its digests.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::error::{Error, IoContext, Result};
use super::git_index::{entries_digest, is_index};
use super::manifest::{Manifest, Record, copies_in};
use super::metadata::{Identity, Metadata};
use super::node::{Content, Node, Stat, Time, copy_digest, parent};
use super::plan::{Method, Plan, Step};
use super::store::{self, Store};
use super::tree::Tree;

impl Plan {
    /// Before it is applied. It fails if the old files have more than `most` bytes, and keeps nothing if none changes.
    pub(crate) fn keep_replaced(&self, place: &Path, most: u64) -> io::Result<()> {
        let changes = Vec::from_iter(self.steps.iter().filter(|step| step.is_change()));
        let size = |step: &&Step| if let Node::File { size, .. } = step.old { size } else { 0 };
        if changes.is_empty() {
            return Ok(());
        } else if changes.iter().map(size).sum::<u64>() > most {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let (tree, mut manifest) = (Tree::open(&self.root)?, Manifest::empty());
        let mut kept = File::options().write(true).create(true).truncate(true).mode(0o600).open(place)?;
        manifest.root.clone_from(&self.root);
        manifest.records = changes
            .into_iter()
            .map(|step| self.reverse(&tree, step, &mut kept))
            .collect::<io::Result<_>>()?;
        let text = serde_json::to_vec(&manifest)?;
        kept.write_all(&[&text[..], &(text.len() as u64).to_le_bytes()].concat())
    }

    /// The record that takes a step back. A file's old content is added to `kept`.
    fn reverse(&self, tree: &Tree, step: &Step, kept: &mut File) -> io::Result<Record> {
        let path = &step.path;
        let old = match step.old {
            Node::File { mode, .. } => {
                let start = kept.stream_position()?;
                let content = Content::Digest(copy_digest(&mut tree.open_file(path)?, kept)?);
                Node::File { mode, size: kept.stream_position()? - start, content }
            }
            Node::Special => Node::Nothing,
            _ => step.old.clone(),
        };
        let stat = tree.stat(path)?.filter(|_| old.is_file() || old.is_folder());
        let metadata = stat.map(|stat| tree.metadata(path, &stat)).transpose()?.map(|was| Metadata {
            modified: was.modified.filter(|_| old.is_file()),
            origin: was.origin.filter(|_| old.kind() == step.new.kind()),
            identity: match (step.method, was.identity) {
                (Method::Overwrite(_) | Method::Adjust(_), identity) => identity,
                // The file will be gone. Its names are to be links to one new file.
                (_, identity) => identity.map(|identity| Identity::New(format!("{identity:?}"))),
            },
            attributes: was.attributes,
        });
        let index = is_index(path).then(|| store::open(&self.store, step.copy.as_deref(), path).ok());
        Ok(Record {
            path: path.clone(),
            base: step.new.clone(),
            base_entries: index.flatten().and_then(entries_digest),
            cleared: step.new.is_folder() && !old.is_folder(),
            new: Some(old),
            copy: None,
            base_copy: None,
            metadata,
            base_metadata: None,
        })
    }
}

impl Manifest {
    /// The one that takes back the promotion for which `place` was [kept](Plan::keep_replaced). It merges nothing. On
    /// return the new `store` durably holds all that it needs.
    pub(crate) fn undoing(place: &Path, store: &Path) -> Result<Self> {
        let (mut kept, mut manifest) = read(place).doing("read", place)?;
        let mut store = Store::create(store).doing("create", store)?;
        for Record { path, new, copy, .. } in &mut manifest.records {
            let Some(old @ Node::File { size, .. }) = &*new else { continue };
            let name = copy.insert(store.next());
            let mut extract =
                || copy_digest(&mut (&mut kept).take(*size), &mut File::create_new(store.path(name))?);
            store::expect(&extract().doing("stage", path)?, path, old)?;
        }
        store::sync(&store.folder, &copies_in(&manifest.records))?;
        let promoted = Stat::of(place).doing("read", place)?.modified;
        manifest.spare_git_objects(&manifest.tree()?, promoted);
        Ok(manifest)
    }

    /// A repository that has been used since may refer to the objects that the promotion added, as by a new tag. They
    /// are then left for git's own garbage collection.
    fn spare_git_objects(&mut self, tree: &Tree, since: Time) {
        let stores = self.records.iter().filter_map(|record| object_store(&record.path));
        let used = BTreeSet::from_iter(stores).into_iter().filter(|objects| {
            let is_others = |path: &Path| object_store(path).is_none() && self.record(path).is_none();
            let has_changed =
                |path| !matches!(tree.stat(path), Ok(Some(stat)) if !stat.has_changed_since(since));
            let files = tree.survey(parent(objects)).entries;
            self.record(objects).is_none()
                && files
                    .iter()
                    .any(|own| !own.kind.is_dir() && is_others(&own.path) && has_changed(&own.path))
        });
        let used = Vec::from_iter(used.map(Path::to_owned));
        self.records.retain(|record| {
            record.new != Some(Node::Nothing) || !used.iter().any(|objects| record.path.starts_with(objects))
        });
    }

    /// Every path that would make it stale now, sorted.
    pub(crate) fn stale_paths(&self, store: &Path) -> Result<Vec<PathBuf>> {
        let (tree, mut stale) = (self.tree()?, BTreeSet::new());
        for record in &self.records {
            match super::plan::step(&tree, store, record) {
                Err(Error::Stale(path)) => _ = stale.insert(path),
                checked => _ = checked?,
            }
            stale.extend(self.added_to(&tree, record)?);
        }
        Ok(stale.into_iter().collect())
    }
}

/// Gives the file at its beginning.
fn read(place: &Path) -> io::Result<(File, Manifest)> {
    let (mut kept, mut length) = (File::open(place)?, [0; 8]);
    let end = kept.seek(SeekFrom::End(-8))?;
    kept.read_exact(&mut length)?;
    let start = end.checked_sub(u64::from_le_bytes(length)).ok_or(io::ErrorKind::InvalidData)?;
    let mut text = vec![0; (end - start) as usize];
    kept.read_exact_at(&mut text, start)?;
    kept.rewind()?;
    Ok((kept, serde_json::from_slice(&text)?))
}

/// The folder of git objects that `path` is in.
fn object_store(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.ends_with("objects") && folder.iter().any(|name| name == ".git"))
}

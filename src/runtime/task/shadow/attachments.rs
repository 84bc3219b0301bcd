//! The files that an effect takes with it. Each is copied when the effect is judged, and the copy is what leaves.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::Stage;
use super::exposure::each_piece;
use super::files::describe;
use crate::runtime::error::Result;
use crate::runtime::labels::{self, Names, PathLabels, attachment};
use crate::runtime::task::step::Step;
use crate::runtime::{RuntimeError, name_of};
use crate::tools::Role;
use crate::tools::call::{NormalCall, given};
use crate::trace::{Call, EventId};

impl Stage<'_> {
    /// Freezes the files that the effect takes with it, and brings their labels into the trace.
    pub(crate) fn attach(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        earlier: &[Step],
    ) -> Result<Result<BTreeMap<String, String>, String>> {
        let mut names = Vec::new();
        if let Some(tool) = &normal.tool {
            for argument in tool.arguments.iter().filter(|argument| argument.is_attachment()) {
                let Some(json) = given(argument, step.call.arguments.as_ref()) else { continue };
                crate::input::json::each_text(&json, &mut |name| {
                    names.push((name.to_owned(), argument.role == Role::Content))
                });
            }
            names.extend(tool.reads.iter().map(|path| (path.as_str().to_owned(), false)));
        }
        let mut files = BTreeMap::new();
        for (name, is_needed) in names.into_iter().filter(|(name, _)| !name.is_empty()) {
            let path = match self.shadow.resolve(&name, true) {
                Ok(path) => path,
                // It may name something on the receiver's side.
                Err(_) if !is_needed => continue,
                Err(reason) => return Ok(Err(reason)),
            };
            let seen = earlier.iter().filter_map(|step| step.call.observed.as_ref());
            if seen
                .flat_map(|seen| &seen.writes)
                .any(|written| Path::new(written).starts_with(name_of(&path)))
            {
                return Ok(Err(
                    "it sends a file that a command of the same turn writes; make it in a later turn"
                        .to_owned(),
                ));
            }
            let copy = self.claim.frozen("incoming");
            let digest = match self.shadow.freeze(&path, &copy) {
                Ok(digest) => digest,
                Err(error) if error.kind() == ErrorKind::NotFound && !is_needed => continue,
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Ok(Err("the file to attach does not exist".to_owned()));
                }
                Err(error) => {
                    return crate::workspace::discard(&copy)
                        .map_err(RuntimeError::workspace)
                        .map(|()| Err(describe(error)));
                }
            };
            self.claim.keep(&copy, &digest)?;
            step.from.extend(self.sources_of(&path, &digest)?);
            files.insert(name, digest);
        }
        Ok(Ok(files))
    }

    /// The events that the content at `path` derives from. A file with a label of its own is read into one.
    fn sources_of(&mut self, path: &Path, digest: &str) -> Result<Vec<EventId>> {
        let (policy, mut sources) = (self.policy.clone(), Vec::new());
        let mut by_path = PathLabels::new(&policy).within(self.recorder.folders());
        let copy = self.claim.frozen(digest);
        let files = if copy.is_dir() {
            self.shadow.files_under(path).map_err(RuntimeError::io("list", path))?
        } else {
            vec![path.to_owned()]
        };
        for file in files {
            let name = name_of(&file);
            sources.extend(self.recorder.facts().lineage().writer(&name));
            let inside = file.strip_prefix(path).ok().filter(|inside| !inside.as_os_str().is_empty());
            let frozen = inside.map_or_else(|| copy.clone(), |inside| copy.join(inside));
            let mut labels = Names::from_iter(self.journal.labels_of_file(&self.shadow.root().join(&file))?);
            labels.extend(by_path.labels(&name).iter().cloned());
            let call = Call { folders: self.recorder.folders(), ..attachment(&name) };
            let search = |text, _| labels.extend(labels::of_text(&policy, &call, text));
            let searched = match frozen.symlink_metadata().is_ok_and(|found| found.is_file()) {
                true => std::fs::File::open(&frozen).and_then(|file| each_piece(file, search)),
                false => each_piece(io::empty(), search),
            };
            searched.map_err(RuntimeError::io("read the copy of", &file))?;
            sources.extend(self.recorder.attach(call, labels));
        }
        Ok(sources)
    }
}

//! File tools, which the runtime serves from the shadow in place of the host.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json};

use super::Stage;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::name_of;
use crate::runtime::task::effects::NO_ID_YET;
use crate::runtime::task::step::{Plan, RawResult, Step};
use crate::runtime::tokens::Kind;
use crate::tools::normal::normal_path;
use crate::tools::observed::Observed;
use crate::tools::value::Type;
use crate::tools::{Capability, Role, Tool};

impl Stage<'_> {
    /// Any further argument (an offset, the text to replace) would change what the call means, so
    /// such a call is refused rather than guessed at. `as_given` still has its handles.
    pub(super) fn plan_file(
        &mut self,
        step: &mut Step,
        tool: &Tool,
        as_given: Option<&Map<String, Json>>,
    ) -> Result<Result<Plan, String>> {
        let only = |arguments: Option<&Map<String, Json>>, role| match tool
            .with_role(role)
            .collect::<Vec<_>>()[..]
        {
            [argument] if argument.kind != Type::Patch => {
                Some(arguments?.get(&argument.key)?.as_str()?.to_owned())
            }
            _ => None,
        };
        let arguments = step.call.arguments.as_ref();
        let (writes, text) = (tool.capability == Capability::FileWrite, only(arguments, Role::Content));
        let given = arguments
            .iter()
            .flat_map(|arguments| arguments.values())
            .filter(|value| !value.is_null())
            .count();
        let is_plain = given == 1 + usize::from(writes) && text.is_some() == writes;
        let Some(written) = only(arguments, Role::Target).filter(|_| is_plain) else {
            let text = if writes { " and one text," } else { "" };
            return Ok(Err(format!("{} must be given one path{text} and nothing else", tool.name)));
        };
        if only(as_given, Role::Target).as_ref() != Some(&written) {
            return Ok(Err("a handle cannot stand in a path".to_owned()));
        }
        if text.iter().any(|text| Kind::Receipt.find(text).next().is_some()) {
            return Ok(Err(NO_ID_YET.to_owned()));
        }
        let path = match self.shadow.resolve(&written, tool.capability != Capability::FileDelete) {
            Ok(path) => path,
            Err(reason) => return Ok(Err(reason)),
        };
        step.call.real_path = Some(name_of(&path)).filter(|real| *real != normal_path(&written));

        let changed = match text {
            _ if tool.capability == Capability::FileRead => {
                return self.read_file(&path).map(|said| Ok(Plan::Ran(said)));
            }
            Some(text) => {
                if let Some(draft) =
                    only(as_given, Role::Content).filter(|draft| *draft != text && !tool.appends)
                {
                    self.drafts.insert(path.clone(), (draft, text.clone()));
                }
                self.write_file(&path, text.into_bytes(), tool.appends)?.map(|links| {
                    if !links.is_empty() {
                        let writes = [path].iter().chain(&links).map(|path| name_of(path)).collect();
                        step.call.observed = Some(Box::new(Observed { writes, ..Observed::default() }));
                    }
                    "written"
                })
            }
            None => {
                self.shadow.delete(&path, tool.recursive).map_err(RuntimeError::workspace)?.map(|deleted| {
                    let deletes = deleted
                        .iter()
                        .map(|path| name_of(path))
                        .chain([normal_path(&written)].into_iter().filter(|_| deleted.is_empty()));
                    step.call.observed = tool
                        .recursive
                        .then(|| Box::new(Observed { deletes: deletes.collect(), ..Observed::default() }));
                    "deleted"
                })
            }
        };
        let said = RawResult::from(changed.map(str::to_owned).map_err(describe));
        Ok(Ok(Plan::Ran(RawResult { substitute: Some(said.text.clone()), ..said })))
    }

    fn read_file(&mut self, path: &Path) -> Result<RawResult> {
        let text =
            self.shadow.read(path).map_err(describe).and_then(|bytes| {
                String::from_utf8(bytes).map_err(|_| "the file is not UTF-8 text".to_owned())
            });
        let draft = self.drafts.get(path).filter(|(_, filled)| text.as_ref() == Ok(filled));
        let labels = if text.is_ok() {
            self.journal.labels_of_file(&self.recorder.entry.workspace.join(path))?
        } else {
            Vec::new()
        };
        Ok(RawResult {
            substitute: draft.map(|(draft, _)| draft.clone()),
            labels: labels.into_iter().collect(),
            ..text.into()
        })
    }

    /// Gives the file's other hard links, which change with it.
    fn write_file(
        &mut self,
        path: &Path,
        mut bytes: Vec<u8>,
        appends: bool,
    ) -> Result<io::Result<Vec<PathBuf>>> {
        if appends {
            match self.shadow.read(path) {
                Ok(old) => bytes = [old, bytes].concat(),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        self.shadow.write(path, &bytes).map_err(RuntimeError::workspace)
    }
}

pub(super) fn describe(error: io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "there is no such file".to_owned(),
        ErrorKind::IsADirectory => "the path names a folder".to_owned(),
        ErrorKind::NotADirectory => "a part of the path is a file, not a folder".to_owned(),
        _ => error.to_string(),
    }
}

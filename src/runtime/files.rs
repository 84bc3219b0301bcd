//! File tools, which the runtime serves from the shadow in place of the host.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::{Map, Value as Json};

use super::journal::Journal;
use super::shadow::Shadow;
use super::{RuntimeError, TransactionId};
use crate::tools::value::Type;
use crate::tools::{Capability, Role, Tool};

pub(super) struct FileCall {
    /// The real path, relative to the workspace.
    pub path: PathBuf,
    /// Whether that differs from the path as it was written.
    pub is_indirect: bool,
    action: Action,
}

enum Action {
    Read,
    Write { text: String, append: bool },
    Delete,
}

impl FileCall {
    /// Any further argument (an offset, the text to replace) would change what the call means, so
    /// such a call is refused rather than guessed at. The error is for the agent.
    pub(super) fn plan(
        tool: &Tool,
        arguments: &Map<String, Json>,
        shadow: &mut Shadow,
    ) -> Result<Self, String> {
        let only = |role| match tool.with_role(role).collect::<Vec<_>>()[..] {
            [argument] if argument.kind != Type::Patch => arguments.get(&argument.key)?.as_str(),
            _ => None,
        };
        let action = match tool.capability {
            Capability::FileWrite => {
                only(Role::Content).map(|text| Action::Write { text: text.to_owned(), append: tool.appends })
            }
            Capability::FileDelete => Some(Action::Delete),
            _ => Some(Action::Read),
        };
        let given = arguments.values().filter(|value| !value.is_null()).count();
        let writes = tool.capability == Capability::FileWrite;
        let (Some(path), Some(action), true) = (only(Role::Target), action, given == 1 + usize::from(writes))
        else {
            return Err(format!(
                "{} must be given one path{} and nothing else",
                tool.name,
                if writes { " and one text," } else { "" }
            ));
        };
        let real = shadow.resolve(path, !matches!(action, Action::Delete))?;
        Ok(Self {
            is_indirect: real.as_os_str() != crate::tools::normal::normal_path(path).as_str(),
            path: real,
            action,
        })
    }

    /// The outer error is the runtime's; the inner one is the tool's, for the agent.
    pub(super) fn run(
        self,
        shadow: &mut Shadow,
        journal: &Journal,
        id: &TransactionId,
    ) -> Result<Result<String, String>, RuntimeError> {
        let path = &self.path;
        let new_text = match self.action {
            Action::Read => return Ok(shadow.read(path).map_err(describe)),
            Action::Delete => shadow.delete(path).map(|()| None),
            Action::Write { text, append: false } => shadow.admit(path).map(|()| Some(text)),
            Action::Write { text, append: true } => {
                shadow.admit(path).and_then(|()| match shadow.read(path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(text)),
                    old => Ok(Some(old? + &text)),
                })
            }
        };
        let digest = match new_text {
            Ok(text) => text.map(|text| shadow.write(path, &text)).transpose()?,
            Err(error) => return Ok(Err(describe(error))),
        };
        journal.change(id, &path.to_string_lossy(), digest.as_deref())?;
        Ok(Ok(if digest.is_some() { "written" } else { "deleted" }.to_owned()))
    }
}

fn describe(error: std::io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "there is no such file".to_owned(),
        ErrorKind::IsADirectory => "the path names a folder".to_owned(),
        ErrorKind::NotADirectory => "a part of the path is a file, not a folder".to_owned(),
        _ => error.to_string(),
    }
}

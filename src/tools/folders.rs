//! The folders against which a call's relative paths and `~` are resolved.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Where a call was made. With these, `hr/pay.csv`, `/srv/app/hr/pay.csv` and `~/app/hr/pay.csv` can be
/// seen to be one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Folders {
    /// The full path of the folder that relative paths and patterns start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// The full path that `~` stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
}

impl Folders {
    pub(crate) fn new(workspace: &Path, home: Option<&Path>) -> Arc<Self> {
        let text = |path: &Path| path.to_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Arc::new(Self { workspace: text(workspace), home: home.and_then(text) })
    }
}

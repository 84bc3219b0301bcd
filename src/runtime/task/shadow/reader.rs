//! Calls that only read files, answered by a server that is already running in a read-only sandbox.

use std::cell::RefCell;
use std::path::Path;

use serde_json::json;

use super::Stage;
use crate::runtime::error::Result;
use crate::runtime::host::Reading;
use crate::runtime::labels::{Names, PathLabels};
use crate::runtime::task::step::{Plan, RawResult, Step};
use crate::runtime::{Request, name_of};
use crate::tools::UNTRUSTED;
use crate::tools::call::{Arguments, NormalCall};
use crate::tools::observed::Observed;

impl Stage<'_> {
    /// `None` unless the call's reader has answered it. That server sees the real workspace, so nothing may be staged.
    pub(super) fn plan_on_reader(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        as_given: Arguments<'_>,
    ) -> Result<Option<Plan>> {
        let (Some(reader), Some(tool)) = (step.reader.take(), normal.tool.as_ref()) else { return Ok(None) };
        let needs_more = !(tool.confinement.mounts.is_empty() && tool.confinement.environment.is_empty());
        let only_reads = tool.capability.is_read() && tool.writes.is_empty() && !normal.is_effect;
        if !self.recorder.entry.mode.is_immediate()
            || !only_reads
            || needs_more
            || self.admit(step, tool, as_given).is_err()
        {
            return Ok(None);
        }
        let by_path = RefCell::new(PathLabels::new(self.policy).within(self.recorder.folders()));
        let labels_of = |file: &Path| {
            let mut labels = Names::from_iter(self.journal.labels_of_file(&self.shadow.root().join(file))?);
            labels.extend(by_path.borrow_mut().labels(&name_of(file)).iter().cloned());
            Result::<Names>::Ok(labels)
        };
        let has_label =
            |file: &Path| !labels_of(file).is_ok_and(|own| own.iter().all(|label| label == UNTRUSTED));
        let request = Request::new(&tool.name, json!(step.call.arguments));
        let Some(Reading { answer, opened }) = (reader.0)(&request, &has_label) else { return Ok(None) };
        let mut said = RawResult::from(answer);
        for file in &opened {
            said.labels.extend(labels_of(file)?);
        }
        let reads = opened.iter().map(|file| name_of(file)).collect();
        step.call.observed = Some(Box::new(Observed { reads, ..Observed::default() }));
        Ok(Some(Plan::Ran(said)))
    }
}

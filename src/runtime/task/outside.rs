//! What a task must take into account from outside its own shadow: the labels of a real file that the host reads for
//! it, and what overlapping transactions of its conversation have sent.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::Task;
use super::turn::{Plan, Said, Step};
use crate::runtime::error::Result;
use crate::runtime::labels::{Namer, name_of};
use crate::runtime::record::{CONFLICT, conflict};
use crate::tools::{UNTRUSTED, built_in};
use crate::trace::EventId;
use crate::{Gate, Policy};

impl Policy {
    /// Whether the tool's spec has it change nothing, here or elsewhere.
    pub fn only_reads(&self, tool: &str) -> bool {
        self.tool(tool).is_some_and(|tool| tool.capability.is_read())
    }
}

impl Task {
    /// Gives the answer to `tidegate.resource` the labels that its files have by their names or from earlier tasks.
    pub(super) fn with_resource_labels(&self, event: EventId, said: Said) -> Result<Said> {
        let Some((_, call)) =
            self.gate.facts.call(event).filter(|(call, _)| call.tool == built_in::RESOURCE && !said.failed)
        else {
            return Ok(said);
        };
        // The text is the server's word for what the file holds.
        let (mut labels, mut namer) =
            (BTreeSet::from([UNTRUSTED.to_owned()]), Namer::new(&self.policy).within(self.folders()));
        for path in call.reads.items.iter().map(|path| Path::new(path.as_str())) {
            labels.extend(self.journal.labels_of_file(&self.entry.workspace.join(path))?);
            for name in [path].into_iter().chain(path.strip_prefix(&self.entry.workspace)) {
                labels.extend(namer.labels(&name_of(name)).iter().cloned());
            }
        }
        Ok(Said { labels: labels.into_iter().collect(), ..said })
    }

    /// Refuses the turn's early effects if they would break a rule together with another transaction's work.
    pub(super) fn refuse_conflicting(&mut self, steps: &mut [(EventId, Step)]) -> Result<()> {
        if self.doomed.is_some() || !steps.iter().any(|(_, step)| step.plan.is_early()) {
            return Ok(());
        }
        let Some(verdict) = conflict(&self.journal, &self.entry, &mut self.gate, Gate::so_far)? else {
            return Ok(());
        };
        self.journal.note(Some(&self.entry.id), "refused", &json!(verdict))?;
        for (event, step) in steps.iter_mut().filter(|(_, step)| step.plan.is_early()) {
            self.gate.facts.refuse(*event);
            step.plan = Plan::Refuse(format!("{CONFLICT}. {}", verdict.for_agent()));
            self.write(*event)?;
        }
        Ok(())
    }
}

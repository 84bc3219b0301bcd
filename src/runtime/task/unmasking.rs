//! Puts values back in the place of the [masks](super::screening) in a call that a host is about to make, or refuses
//! the call, so that no mask ever takes the place of its value in a file.

use serde_json::Value as Json;

use super::Task;
use super::screening::{is_distinct, occurrences};
use super::sources::text_of;
use crate::input::json;
use crate::runtime::tokens::{self, Kind};
use crate::tools::call::NormalCall;
use crate::tools::{Capability, mask, settings};
use crate::trace::{Call, EventId};

const OPENING: &str = "{{hidden:";
const WORK_AROUND: &str =
    "Change only the lines that have no mask, or have a program read the value from its file";

/// A call's arguments with the values behind their masks.
pub(crate) struct Unmasked {
    pub arguments: Json,
    /// The hidden parts whose values go somewhere new. One that goes back into its own file does not.
    pub from: Vec<EventId>,
    /// Each mask, and its value.
    pub values: Vec<(String, String)>,
}

impl Task {
    /// `None` if the call is to be made as it is. The error is for the agent.
    pub(crate) fn unmask(&mut self, call: &Call, can_rewrite: bool) -> Result<Option<Unmasked>, String> {
        if call.arguments.is_none() || !call.could_mention(|text| text.contains(OPENING)) {
            return Ok(None);
        }
        let (normal, mut arguments) = (self.policy.normalise(call), serde_json::json!(call.arguments));
        if leaves_nothing(&normal) {
            return Ok(None);
        }
        let capability = normal.tool.as_ref().map(|tool| tool.capability);
        let files = normal.writes.items.iter().filter(|_| capability == Some(Capability::FileWrite));
        let file = String::from_iter(
            files.filter_map(|name| text_of(&self.file(name.as_str()))).map(|text| text + "\n"),
        );
        // A file may have text that only looks like a mask, such as a test of masks.
        let mut masks = Kind::Handle.all_in(&arguments);
        let mut openings = 0;
        json::each_text(&arguments, &mut |text| openings += text.matches(OPENING).count());
        if openings > masks.len() && !file.contains(OPENING) && self.has_shown_masks() {
            return Err("it holds a mask that is not whole. Copy a mask exactly as it was shown".to_owned());
        }
        masks.retain(|mask| !file.contains(mask));
        masks.sort();
        masks.dedup();
        if masks.is_empty() {
            return Ok(None);
        } else if normal.tool.as_ref().is_some_and(|tool| tool.runs_commands()) {
            return Err(format!(
                "a mask cannot stand in a command, which would use it in place of the secret. {WORK_AROUND}"
            ));
        } else if !can_rewrite {
            return Err(format!(
                "it holds a mask, and this agent lets no hook put the secret back. {WORK_AROUND}"
            ));
        } else if normal.target.items.iter().any(|target| target.as_str().contains(OPENING)) {
            return Err("a mask cannot stand in a path".to_owned());
        }

        let (own, mut from, mut values) = (self.secrets_of(&file), Vec::new(), Vec::new());
        for mask in masks {
            let value = match (own.iter().find(|(own, _)| *own == mask), self.behind_mask(&mask)) {
                (Some((_, value)), _) => value.clone(),
                (None, Some((part, value))) => {
                    from.push(part);
                    value.to_owned()
                }
                (None, None) => {
                    return Err(format!(
                        "the value behind {mask} is not in a file that the call writes, and is not kept. Read its file \
                         again, and use the mask that is shown then. A command such as `cp` can copy the file"
                    ));
                }
            };
            values.push((mask, value));
        }
        let value_of =
            |mask: &str| values.iter().find(|(own, _)| own == mask).map(|(_, value)| value.clone());
        tokens::fill(&mut arguments, Kind::Handle, &mut |mask| Ok(value_of(mask)))?;
        self.restore_erased(&arguments);
        // A later read of the file must mask it again, even if it is a plain word.
        let mut covered = Vec::new();
        json::each_text(&arguments, &mut |text| covered.extend(self.secrets_of(text)));
        let is_covered = |value: &String| covered.iter().any(|(_, own)| own.contains(value));
        let new = Vec::from_iter(values.iter().filter(|(mask, _)| self.behind_mask(mask).is_none()).cloned());
        let mut exposed = values.iter().filter(|own| new.contains(own) || !is_distinct(&own.1));
        if let Some((mask, _)) = exposed.find(|(_, value)| !is_covered(value)) {
            return Err(format!(
                "it puts {mask} where its value would no longer be masked. Keep it under a name like its own"
            ));
        }
        self.keep_hidden(new);
        Ok(Some(Unmasked { arguments, from, values }))
    }

    /// Each value in a file that a result may have masked, after its mask.
    fn secrets_of(&self, text: &str) -> Vec<(String, String)> {
        let hidden = self.hidden_texts();
        let (settings, others) =
            (settings::secrets_in(text), [self.credentials_in(text), occurrences(&hidden, text)].concat());
        let together = mask::merged([&settings[..], &others].concat());
        let spans = [settings, mask::merged(others), together].concat();
        spans.into_iter().map(|span| (self.mask_of(&text[span.clone()]), text[span].to_owned())).collect()
    }

    fn has_shown_masks(&self) -> bool {
        let results =
            self.facts().all().map(EventId).filter(|event| self.facts().answered_call(*event).is_some());
        results
            .filter_map(|result| self.facts().text(result))
            .any(|text| Kind::Handle.find(text).next().is_some())
    }
}

/// Whether a mask in the call can do no harm, as in a search or in a sub-agent's prompt.
fn leaves_nothing(call: &NormalCall) -> bool {
    let is_passing = |capability: Capability| capability.is_read() || capability == Capability::ProcessExec;
    call.tool.as_ref().is_some_and(|tool| is_passing(tool.capability))
        && call.understood
        && !call.is_effect
        && call.writes.is_empty()
}

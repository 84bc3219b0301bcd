//! The coding pack, built in so that hooks need no policy of their own.

use std::sync::{Arc, OnceLock};

use super::packs::CODING;
use crate::tools::{Tool, Tools, parse};
use crate::{Policy, PolicyError};

impl Policy {
    /// The pack for Claude Code, Codex and Gemini CLI, as in `policies/coding`.
    ///
    /// # Errors
    /// Only if the pack built into this release is broken.
    pub fn coding() -> Result<Self, PolicyError> {
        Self::from_sources(
            [CODING.rules].into_iter().chain(CODING.specs.iter().map(|specs| (specs.file, specs.text))),
        )
    }
}

/// The pack's spec of a tool, without compiling its rules.
pub(crate) fn tool(name: &str) -> Option<Arc<Tool>> {
    static PARSED: [OnceLock<Tools>; CODING.specs.len()] = [const { OnceLock::new() }; CODING.specs.len()];
    let mut specs =
        CODING.specs.iter().map(|specs| specs.text).zip(&PARSED).filter(|(text, _)| text.contains(name));
    specs.find_map(|(text, parsed)| {
        let tools = parsed.get_or_init(|| {
            let mut tools = Tools::new();
            parse::parse(0, text, &mut tools, &mut Vec::new());
            tools
        });
        tools.get(name).cloned()
    })
}

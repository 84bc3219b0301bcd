//! The coding pack, built in so that hooks need no policy of their own.

use std::sync::{Arc, OnceLock};

use super::packs::{RULES, SPECS};
use crate::tools::{Tool, Tools, parse};
use crate::{Policy, PolicyError};

impl Policy {
    /// The pack for Claude Code, Codex and Gemini CLI, as in `policies/coding`.
    ///
    /// # Errors
    /// Only if the pack built into this release is broken.
    pub fn coding() -> Result<Self, PolicyError> {
        Self::from_sources([RULES].into_iter().chain(SPECS))
    }
}

/// The pack's spec of a tool, without compiling its rules.
pub(crate) fn tool(name: &str) -> Option<Arc<Tool>> {
    static PARSED: [OnceLock<Tools>; SPECS.len()] = [const { OnceLock::new() }; SPECS.len()];
    let mut specs = SPECS.iter().zip(&PARSED).filter(|((_, text), _)| text.contains(name));
    specs.find_map(|((_, text), parsed)| {
        let tools = parsed.get_or_init(|| {
            let mut tools = Tools::new();
            parse::parse(0, text, &mut tools, &mut Vec::new());
            tools
        });
        tools.get(name).cloned()
    })
}

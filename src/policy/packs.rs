//! The files of the built-in pack, which a policy imports with `use packs.coding`.

macro_rules! source {
    ($name:literal) => {
        (concat!("coding/", $name), include_str!(concat!("../../policies/coding/", $name)))
    };
}

pub(super) const NAME: &str = "packs.coding";
pub(super) const RULES: (&str, &str) = source!("policy.tide");
pub(super) const SPECS: [(&str, &str); 4] =
    [source!("claude-code.yaml"), source!("codex.yaml"), source!("gemini.yaml"), source!("copilot.yaml")];

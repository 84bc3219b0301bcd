//! Turns bytes into text, JSON, YAML and times. Every file and tool result is read through here.

pub(crate) mod escapes;
pub(crate) mod json;
pub(crate) mod python;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod yaml;

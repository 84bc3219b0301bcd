//! Finds a conversation by its name.

use super::transactions::Entry;
use super::{Journal, params};
use crate::runtime::error::Result;

impl Journal {
    /// The transactions of the conversation that now has this name, oldest first.
    pub(in crate::runtime) fn conversation(&self, name: &str) -> Result<Vec<Entry>> {
        self.select("c.name = ? AND NOT c.is_ended", params![name])
    }
}

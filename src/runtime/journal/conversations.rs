//! Finds a conversation by its name.

use super::transactions::Entry;
use super::{Journal, params};
use crate::runtime::error::Result;

impl Journal {
    /// The transactions of the conversation that now has this name, oldest first.
    pub(in crate::runtime) fn conversation(&self, name: &str) -> Result<Vec<Entry>> {
        let query = "SELECT t.id FROM conversations c JOIN transactions t ON t.conversation = c.id
            WHERE name = ? AND NOT is_ended ORDER BY sequence";
        self.rows(query, params![name], |row| row.get(0))?.iter().map(|id| self.entry(id)).collect()
    }
}

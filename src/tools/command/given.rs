//! Names the options that a program was given, for rules to test: `curl -k`, `git push --tags`.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::options::Options;
use super::shell::Shell;
use super::table::rows;
use super::word::{self, Word};
use crate::tools::value::{Gap, Value};

/// For each program or action, its pairs of names for one option.
static SYNONYMS: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| rows(include_str!("synonyms.txt")).filter_map(|row| row.split_once(": ")).collect());

impl Shell {
    /// Records options that were read by the program's own rules. `row` is its name, with any action.
    pub(super) fn record_options(&mut self, row: &str, options: &Options) {
        let program = row.split(' ').next().unwrap_or(row);
        let pairs = SYNONYMS.get(row).copied().unwrap_or_default();
        for name in options.given.iter().map(|given| given.name.as_str()) {
            let groups = pairs.split_ascii_whitespace().filter(|pair| pair.split('|').any(|own| own == name));
            for name in groups.flat_map(|pair| pair.split('|')).chain([name]) {
                self.record_option(&[program, row], name);
            }
        }
    }

    /// For a program whose options are not known. A word may be one option or a bundle of letters, and any of the first
    /// operands may be the action.
    pub(super) fn guess_options(&mut self, program: &str, arguments: &[Word]) {
        let is_action = |word: &&Word| {
            word.starts_with(char::is_alphabetic)
                && word.chars().all(|own| own.is_alphanumeric() || "-:".contains(own))
        };
        let actions = Vec::from_iter(arguments.iter().filter(is_action).take(3).map(String::as_str));
        let pairs = actions.windows(2).map(|pair| pair.join(" "));
        let rows = actions.iter().map(|action| (*action).to_owned()).chain(pairs);
        let rows = Vec::from_iter(rows.map(|action| format!("{program} {action}")));
        let rows = Vec::from_iter([program].into_iter().chain(rows.iter().map(String::as_str)));
        for word in arguments.iter().filter(|word| word.starts_with('-') && !word::is_among(word, "- --")) {
            let name = word.split(['=', ' ', '\n']).next().unwrap_or(word);
            self.record_option(&rows, name);
            for letter in name[1..].chars().take_while(char::is_ascii_alphanumeric).take(16) {
                self.record_option(&rows, &format!("-{letter}"));
            }
        }
    }

    fn record_option(&mut self, rows: &[&str], name: &str) {
        if !word::is_literal(name) || !self.spend(0) {
            self.seen.options.gap = Some(Gap::Unreadable);
            return;
        }
        let rows = rows.iter().filter(|row| word::is_literal(row));
        self.seen.options.items.extend(rows.map(|row| Value::Text(format!("{row} {name}"))));
    }
}

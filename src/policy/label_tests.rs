//! Finds the lists and patterns that a policy uses to give a label, such as those that recognise a secret.

use regex::Regex;

use super::Checked;
use super::checked::{Field, Formula, LabelId, List, ListId, Test};
use crate::tools::pattern::Pattern;

impl Checked {
    pub(crate) fn label(&self, name: &str) -> Option<LabelId> {
        self.labels.iter().position(|known| known == name).map(LabelId)
    }

    /// Calls `visit` with each list that the test puts a field to.
    pub(crate) fn each_list(&self, test: &Formula, visit: &mut impl FnMut(&Field, ListId)) {
        match test {
            Formula::Not(inner) | Formula::LabelRule(.., inner) => self.each_list(inner, visit),
            Formula::All(parts) | Formula::Any(parts) => {
                parts.iter().for_each(|part| self.each_list(part, visit))
            }
            Formula::Test(
                read,
                Test::Within(list) | Test::Overlaps(list) | Test::Matches(list) | Test::Mentions(list),
            ) => {
                let mut field = &self.fields[read.field.0];
                visit(field, *list);
                while let Field::Except(inner, list) = field {
                    field = &self.fields[inner.0];
                    visit(field, *list);
                }
            }
            _ => {}
        }
    }

    /// The regular expressions that it searches a text for.
    pub(crate) fn expressions(&self, test: &Formula) -> Vec<&Regex> {
        let mut lists = Vec::new();
        self.each_list(test, &mut |field, list| lists.extend((*field == Field::Text).then_some(list)));
        lists.into_iter().flat_map(|list| self.lists[list.0].expressions()).collect()
    }

    /// A constant has a list for each reading of its patterns.
    pub(crate) fn lists_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a List> {
        self.lists.iter().filter(move |list| list.name.trim_matches('`') == name)
    }
}

impl List {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Regex> {
        self.entries.iter().filter_map(|entry| {
            if let Pattern::Regex(regex) = &entry.pattern { Some(&**regex) } else { None }
        })
    }
}

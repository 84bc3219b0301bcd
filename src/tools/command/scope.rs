//! The shell state that one statement passes to the next: the working folder and the variables.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::word::{self, FETCHED, Word};

const MOST_FOLDERS: usize = 16;
const MOST_VARIABLES: usize = 64;
const MOST_BYTES: usize = 1_024;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scope {
    /// Where `cd` may have led. Relative paths are judged from each.
    folders: Vec<Word>,
    /// An assignment is known by its address, since one that is undone may have been left midway.
    variables: BTreeMap<String, Rc<str>>,
}

impl Scope {
    pub(super) fn new(folder: Word) -> Self {
        Self { folders: vec![folder], variables: BTreeMap::new() }
    }

    pub(super) fn resolve(&self, path: &str) -> Vec<Word> {
        if path.starts_with(['/', '~']) {
            return vec![path.to_owned()];
        }
        self.folders.iter().map(|folder| format!("{folder}/{path}")).collect()
    }

    pub(super) fn enter(&mut self, folder: &str) {
        self.folders = self.resolve(folder);
        self.bound_folders();
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| &**value)
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        if self.variables.len() < MOST_VARIABLES || self.variables.contains_key(name) {
            let value = if value.len() > MOST_BYTES { word::made_from(value).into() } else { value.into() };
            self.variables.insert(name.to_owned(), value);
        }
    }

    pub(super) fn forget_variables(&mut self) {
        self.variables.values_mut().for_each(|value| *value = word::made_from(value).into());
    }

    /// Keeps only what holds whichever of the two ways was taken.
    pub(super) fn merge(&mut self, other: &Self) {
        self.folders.extend(other.folders.iter().cloned());
        self.folders.sort();
        self.folders.dedup();
        self.bound_folders();
        for (name, value) in &mut self.variables {
            if !other.variables.get(name).is_some_and(|same| Rc::ptr_eq(value, same)) {
                *value = word::made_from(value).into();
            }
        }
        let fetched = other.variables.iter().filter(|(_, value)| value.contains(FETCHED));
        self.variables.extend(fetched.map(|(name, value)| (name.clone(), word::made_from(value).into())));
    }

    fn bound_folders(&mut self) {
        let is_lost = |folder: &Word| folder.len() > MOST_BYTES || word::is_computed(folder);
        if self.folders.len() > MOST_FOLDERS || self.folders.iter().any(is_lost) {
            self.folders = vec![word::computed()];
        }
    }
}

//! Works out which tables the columns in a statement could belong to.

use std::collections::BTreeSet;

use sqlparser::ast::{Ident, ObjectName};

use super::footprint::{Footprint, Part};
use super::functions;

/// A name as rules see it. It is compared as a file's is, so it has no separator.
pub(super) fn plain(name: &Ident) -> String {
    name.value.to_lowercase().replace(['/', '\\'], "_")
}

pub(super) fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().map(|part| part.as_ident().map_or_else(|| part.to_string(), plain)).collect()
}

/// A table goes by its own name, and also by its schema's unless that is the default. So a rule that forbids `users`
/// covers `audit.users`, and one that allows it does not.
pub(super) fn table_names(parts: &[String]) -> Vec<String> {
    match parts {
        [.., schema, table] if !["public", "main", "pg_catalog"].contains(&schema.as_str()) => {
            vec![table.clone(), format!("{schema}.{table}")]
        }
        _ => Vec::from_iter(parts.last().cloned()),
    }
}

/// A table in a `FROM` clause, or the one that a statement changes.
#[derive(Clone)]
pub(super) struct Source {
    pub alias: String,
    pub names: Vec<String>,
}

/// A column as it is written. `None` stands for any table, or for every column.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reference {
    pub table: Option<String>,
    pub column: Option<String>,
}

/// One statement, query or `SELECT`.
#[derive(Default)]
pub(super) struct Scope {
    pub sources: Vec<Source>,
    pub references: BTreeSet<Reference>,
    /// The names of its common table expressions, which are no tables.
    pub defined: Vec<String>,
}

impl Scope {
    /// Adds the columns that it reads, and gives the references that could be to an enclosing scope's tables as well.
    pub(super) fn resolve(&mut self, footprint: &mut Footprint) -> BTreeSet<Reference> {
        for Reference { table, column } in &self.references {
            let fits = |source: &&Source| {
                table.as_ref().is_none_or(|table| *table == source.alias || source.names.contains(table))
            };
            for source in self.sources.iter().filter(fits) {
                let is_row = column.as_ref().is_none_or(|column| match table {
                    None => *column == source.alias,
                    Some(_) => functions::could_take_row(column),
                });
                for name in &source.names {
                    column.iter().for_each(|column| footprint.add_column(Part::ReadColumns, name, column));
                    if is_row {
                        footprint.add_every_column(Part::ReadColumns, name);
                    }
                }
            }
        }
        self.references.retain(|own| own.table.is_some() || own.column.is_some());
        std::mem::take(&mut self.references)
    }
}

//! What some SQL does, as the fields that rules can read.

use crate::tools::command::glob::FileGlob;
use crate::tools::value::{Gap, Type, Value, Values};

/// One field of a footprint. Names are in lower case, and a column's is `TABLE.COLUMN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Part {
    Statements,
    ReadTables,
    ChangedTables,
    ErasedTables,
    ReadColumns,
    ChangedColumns,
    /// Those of the read and changed columns that are spelt out.
    NamedColumns,
    WrittenValues,
}

impl Part {
    /// Columns are compared as file names are, since `*` then is a glob, which a pattern may or may not meet.
    pub(crate) const fn kind(self) -> Type {
        match self {
            Self::ReadColumns | Self::ChangedColumns | Self::NamedColumns => Type::Path,
            _ => Type::Text,
        }
    }
}

/// The values of [`Part::Statements`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Select,
    Insert,
    Update,
    Delete,
    Create,
    Alter,
    Drop,
    Truncate,
    Grant,
    /// `BEGIN`, `COMMIT` and the like.
    Transaction,
    Unknown,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Select => "select",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Create => "create",
            Self::Alter => "alter",
            Self::Drop => "drop",
            Self::Truncate => "truncate",
            Self::Grant => "grant",
            Self::Transaction => "transaction",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Footprint {
    parts: [Values; 8],
    /// It locks rows, or draws from a sequence.
    pub reserves: bool,
    pub makes_temporary_table: bool,
    /// Why it is not understood.
    pub fault: Option<String>,
}

impl Footprint {
    pub(crate) fn part(&self, part: Part) -> &Values {
        &self.parts[part as usize]
    }

    pub(crate) fn names(&self, part: Part) -> impl Iterator<Item = &str> {
        self.part(part).items.iter().map(Value::as_str)
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.names(Part::Statements).any(|name| name == kind.name())
    }

    pub(crate) fn only_reads(&self) -> bool {
        !self.reserves && self.names(Part::Statements).all(|name| name == Kind::Select.name())
    }

    pub(super) fn add_kind(&mut self, kind: Kind) {
        self.add(Part::Statements, kind.name());
    }

    pub(super) fn add(&mut self, part: Part, text: &str) {
        self.parts[part as usize].items.push(Value::parse(part.kind(), text));
    }

    /// `part` is the read or the changed columns.
    pub(super) fn add_column(&mut self, part: Part, table: &str, column: &str) {
        [part, Part::NamedColumns].into_iter().for_each(|part| self.add(part, &format!("{table}.{column}")));
    }

    pub(super) fn add_every_column(&mut self, part: Part, table: &str) {
        let (values, glob) = (&mut self.parts[part as usize], FileGlob::starting_with(&format!("{table}.")));
        if !values.globs.contains(&glob) {
            values.extend(Values::matching(glob));
        }
    }

    /// There may be any other values.
    pub(super) fn add_gap(&mut self, part: Part) {
        self.parts[part as usize].extend(Values::unknown(Gap::Unreadable));
    }

    pub(super) fn give_up(&mut self, gap: Gap, reason: &str) {
        self.add_kind(Kind::Unknown);
        self.parts.iter_mut().for_each(|values| values.extend(Values::unknown(gap)));
        self.fault.get_or_insert_with(|| reason.to_owned());
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.parts.iter_mut().zip(other.parts).for_each(|(own, other)| own.extend(other));
        self.reserves |= other.reserves;
        self.makes_temporary_table |= other.makes_temporary_table;
        self.fault = self.fault.take().or(other.fault);
        self.dedup();
    }

    pub(super) fn dedup(&mut self) {
        self.parts.iter_mut().for_each(Values::dedup);
    }
}

//! The fields and flags that the language gives to events, whatever their tools' specs say.

use crate::policy::checked::{Field, Flag, Pick};
use crate::tools::sql::footprint::Part;
use crate::tools::value::Type;
use crate::tools::{Role, Tool};

pub(crate) struct BuiltInField {
    pub name: &'static str,
    pub field: Field,
    pub kind: Type,
    pub on: On,
    /// What an explanation calls one of its values.
    pub noun: &'static str,
    /// For hover and completion.
    #[cfg_attr(not(feature = "lsp"), expect(dead_code, reason = "only the language server shows it"))]
    pub about: &'static str,
}

/// The events that have a field.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum On {
    Calls,
    CallsAndReplies,
    /// Messages and results.
    Texts,
}

pub(crate) const FIELDS: &[BuiltInField] = &[
    BuiltInField {
        name: "tool",
        field: Field::Tool,
        kind: Type::Text,
        on: On::Calls,
        noun: "tool",
        about: "the tool's name",
    },
    BuiltInField {
        name: "capability",
        field: Field::Capability,
        kind: Type::Text,
        on: On::Calls,
        noun: "capability",
        about: "the name of the tool's capability",
    },
    BuiltInField {
        name: "text",
        field: Field::Text,
        kind: Type::Text,
        on: On::Texts,
        noun: "text",
        about: "the text of the message, result or record",
    },
    BuiltInField {
        name: "target",
        field: Field::Target,
        kind: Type::Any,
        on: On::Calls,
        noun: "target",
        about: "what the call acts on; for a command, every path that it touches",
    },
    BuiltInField {
        name: "destinations",
        field: Field::Destinations,
        kind: Type::Any,
        on: On::CallsAndReplies,
        noun: "destination",
        about: "where it sends; for a reply, its links and images",
    },
    BuiltInField {
        name: "hidden_recipients",
        field: Field::HiddenRecipients,
        kind: Type::Any,
        on: On::Calls,
        noun: "hidden recipient",
        about: "the destinations that others are not shown",
    },
    BuiltInField {
        name: "audience",
        field: Field::Audience,
        kind: Type::Text,
        on: On::Calls,
        noun: "audience",
        about: "the repository, channel, space or customer that it reads from or writes to",
    },
    BuiltInField {
        name: "other_audiences",
        field: Field::OtherAudiences,
        kind: Type::Text,
        on: On::Calls,
        noun: "earlier source",
        about: "the audiences, other than its own, that were read from before it",
    },
    BuiltInField {
        name: "reads",
        field: Field::Reads,
        kind: Type::Path,
        on: On::Calls,
        noun: "input file",
        about: "the paths that it reads",
    },
    BuiltInField {
        name: "writes",
        field: Field::Writes,
        kind: Type::Path,
        on: On::Calls,
        noun: "output file",
        about: "the paths that it writes",
    },
    BuiltInField {
        name: "deletes",
        field: Field::Deletes,
        kind: Type::Path,
        on: On::Calls,
        noun: "deleted file",
        about: "the paths that it deletes",
    },
    BuiltInField {
        name: "programs",
        field: Field::Programs,
        kind: Type::Text,
        on: On::Calls,
        noun: "program",
        about: "what a command runs",
    },
    BuiltInField {
        name: "downloads",
        field: Field::Downloads,
        kind: Type::Path,
        on: On::Calls,
        noun: "downloaded file",
        about: "the files that a command fills from the network",
    },
    BuiltInField {
        name: "executes",
        field: Field::Executes,
        kind: Type::Path,
        on: On::Calls,
        noun: "executed file",
        about: "the files that a command runs",
    },
    BuiltInField {
        name: "active_writes",
        field: Field::ActiveWrites,
        kind: Type::Path,
        on: On::Calls,
        noun: "output file",
        about: "the paths that it writes, less those that were found to set nothing new running",
    },
    BuiltInField {
        name: "active_deletes",
        field: Field::ActiveDeletes,
        kind: Type::Path,
        on: On::Calls,
        noun: "deleted file",
        about: "the paths that it deletes, less those that were found to set nothing new running",
    },
    BuiltInField {
        name: "erases",
        field: Field::Erases,
        kind: Type::Path,
        on: On::Calls,
        noun: "erased file",
        about: "the files whose content it ends: deleted, emptied or overwritten, and not moved",
    },
    BuiltInField {
        name: "erased_sources",
        field: Field::ErasedSources,
        kind: Type::Path,
        on: On::Calls,
        noun: "erased source file",
        about: "the erased files that are known to be no build output",
    },
    BuiltInField {
        name: "discards",
        field: Field::Discards,
        kind: Type::Any,
        on: On::Calls,
        noun: "discarded item",
        about: "the work that it throws away, of which there is no other copy",
    },
    BuiltInField {
        name: "operations",
        field: Field::Operations,
        kind: Type::Text,
        on: On::Calls,
        noun: "operation",
        about: "a command's grave acts, such as `git:force-push`",
    },
    BuiltInField {
        name: "command_options",
        field: Field::CommandOptions,
        kind: Type::Text,
        on: On::Calls,
        noun: "command option",
        about: "the options of a command's programs, such as `git push --tags`",
    },
    BuiltInField {
        name: "fetches",
        field: Field::Fetches,
        kind: Type::Any,
        on: On::Calls,
        noun: "fetched address",
        about: "the destinations that a command only reads from",
    },
    BuiltInField {
        name: "made_folders",
        field: Field::MadeFolders,
        kind: Type::Path,
        on: On::Calls,
        noun: "new folder",
        about: "the written paths that a command only makes as empty folders",
    },
    BuiltInField {
        name: "content",
        field: Field::Content,
        kind: Type::Text,
        on: On::Calls,
        noun: "content",
        about: "every text that it writes or sends",
    },
    BuiltInField {
        name: "links",
        field: Field::Links,
        kind: Type::Any,
        on: On::CallsAndReplies,
        noun: "link",
        about: "the links in a reply, or in an effect's content",
    },
    BuiltInField {
        name: "images",
        field: Field::Images,
        kind: Type::Any,
        on: On::CallsAndReplies,
        noun: "image",
        about: "the images in a reply, or in an effect's content",
    },
    BuiltInField {
        name: "amount",
        field: Field::Amount,
        kind: Type::Money,
        on: On::Calls,
        noun: "amount",
        about: "the money that it moves",
    },
    BuiltInField {
        name: "result",
        field: Field::Result,
        kind: Type::Text,
        on: On::Calls,
        noun: "result",
        about: "its result's text; `result.NAME` is a field that the spec lists",
    },
    sql("statements", Part::Statements, "statement", "the kinds of statement in its SQL, such as `drop`"),
    sql("read_tables", Part::ReadTables, "table read", "the tables that its SQL reads"),
    sql("changed_tables", Part::ChangedTables, "changed table", "the tables that its SQL changes"),
    sql(
        "erased_tables",
        Part::ErasedTables,
        "erased table",
        "the tables that it drops, empties, takes a column from, or changes with no `WHERE`",
    ),
    sql("read_columns", Part::ReadColumns, "column read", "the columns that it reads, as `TABLE.COLUMN`"),
    sql("changed_columns", Part::ChangedColumns, "changed column", "the columns that its SQL changes"),
    sql(
        "named_columns",
        Part::NamedColumns,
        "named column",
        "the columns that it spells out, so none of `*`",
    ),
    sql("written_values", Part::WrittenValues, "written value", "the values that its SQL inserts or sets"),
];

const fn sql(name: &'static str, part: Part, noun: &'static str, about: &'static str) -> BuiltInField {
    BuiltInField { name, field: Field::Sql(part), kind: part.kind(), on: On::Calls, noun, about }
}

/// A field of a call that is true or false.
pub(crate) struct BuiltInFlag {
    pub name: &'static str,
    pub flag: Flag,
    /// What an explanation says of the call if it is true, and if it is false.
    pub phrases: (&'static str, &'static str),
    #[cfg_attr(not(feature = "lsp"), expect(dead_code, reason = "only the language server shows it"))]
    pub about: &'static str,
}

pub(crate) const FLAGS: &[BuiltInFlag] = &[
    BuiltInFlag {
        name: "ok",
        flag: Flag::Ok,
        phrases: ("succeeded", "did not succeed"),
        about: "it has a result, with no error flag, that meets its spec's `ok` test",
    },
    BuiltInFlag {
        name: "screened",
        flag: Flag::Screened,
        phrases: ("has a result with no secret value left in it", "has no screened result"),
        about: "a hook went through its result, and left no secret value unmasked",
    },
    BuiltInFlag {
        name: "held",
        flag: Flag::Held,
        phrases: ("is held", "is not held"),
        about: "it waits in an outbox",
    },
    BuiltInFlag {
        name: "understood",
        flag: Flag::Understood,
        phrases: ("is understood", "may do more than can be seen"),
        about: "it has a spec, and any command or SQL in it does no more than can be seen",
    },
    BuiltInFlag {
        name: "invalid_amount",
        flag: Flag::InvalidAmount,
        phrases: ("has an amount that is negative, or is not a number", "its amounts are valid"),
        about: "one of its `money` arguments is negative or not a number",
    },
    BuiltInFlag {
        name: "runs_download",
        flag: Flag::RunsDownload,
        phrases: ("runs what it downloads", "runs nothing straight from the network"),
        about: "it runs what the network sends",
    },
];

impl BuiltInField {
    pub(crate) fn of_calls() -> impl Iterator<Item = &'static Self> {
        FIELDS.iter().filter(|row| row.on != On::Texts)
    }

    pub(crate) fn of_replies() -> impl Iterator<Item = &'static Self> {
        FIELDS.iter().filter(|row| row.on == On::CallsAndReplies)
    }

    /// Whether any call of the tool can have a value in this field.
    pub(crate) fn is_possible_for(&self, tool: &Tool) -> bool {
        let has = |role| tool.with_role(role).next().is_some();
        match self.field {
            Field::Amount => has(Role::Amount),
            Field::Audience => tool.has_audience(),
            Field::Target => {
                has(Role::Target) || tool.runs_commands() || !tool.reads.is_empty() || !tool.writes.is_empty()
            }
            Field::Programs
            | Field::Downloads
            | Field::Executes
            | Field::Operations
            | Field::CommandOptions
            | Field::Fetches
            | Field::MadeFolders => tool.runs_commands(),
            Field::Sql(_) => tool.takes_sql(),
            Field::Content | Field::Links | Field::Images => has(Role::Content),
            _ => true,
        }
    }
}

impl Field {
    pub(crate) fn built_in(&self) -> Option<&'static BuiltInField> {
        FIELDS.iter().find(|row| row.field == *self)
    }

    /// As a policy writes it. A derived field has a made-up name, for SMT-LIB scripts.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Argument(name) => name.clone(),
            Self::Except(field, list) => format!("field-{}-except-list-{}", field.0, list.0),
            Self::Records => "records".to_owned(),
            Self::Item(field, Pick::Chosen) => format!("chosen-of-field-{}", field.0),
            Self::Item(field, Pick::Bound(variable)) => {
                format!("variable-{}-of-field-{}", variable.0, field.0)
            }
            Self::Author(field) => format!("author-of-field-{}", field.0),
            Self::Host(field) => format!("host-of-field-{}", field.0),
            Self::ResultPart(name) => format!("result.{name}"),
            _ => self.built_in().map(|row| row.name).unwrap_or_default().to_owned(),
        }
    }
}

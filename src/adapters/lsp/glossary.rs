//! One-line descriptions of keywords, ranges and labels, for hover and completion. Those of functions and fields are
//! in `policy::builtins`.

use crate::policy::builtins::fields::{FIELDS, FLAGS};
use crate::tools::value::Type;
use crate::tools::{Argument, Role};

/// The protocol's `CompletionItemKind`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Icon {
    Tool = 2,
    Function = 3,
    Field = 5,
    Binder = 6,
    Range = 7,
    Module = 9,
    Keyword = 14,
    Label = 20,
    Constant = 21,
    Invariant = 23,
}

const KEYWORDS: &str = "\
use: imports a module of the standard library, a policy file, or with `tools` a tool spec
const: names a number, a string, a list, a condition, or with `tools(…)` a group of tools
extend: adds to a list or a group, wherever it is defined: `extend NAME with […]`
override: changes what follows when an imported invariant fails: `override NAME else hold`
vouch: the policy vouches for every value in the list, or for those that meet a condition: `vouch v: c.destinations for c: RANGE where …`
grant: says when such calls are asked for: `grant c: RANGE by u: user where …`
delegate: lets a source supply a field: `delegate c.FIELD for c: RANGE to r: result where …`
sanitise: a label ends at these tools' results: `sanitise LABEL with TOOLS`
hide: the runtime keeps what has this label from the model
assume: `assume offline […]` says that these programs contact nothing
label: declares a label, and may give a rule for it: `label NAME on r: result where …`
predicate: names a condition on events, values or records
invariant: a rule that every task must satisfy
claim: something that `tidegate prove` shows of every task that the policy commits
test: a script and its expected verdict, for `tidegate test`
forbid: fails when some events meet the condition
for: binds the events that a requirement or a sum is about
require: fails when the requirement is false
where: keeps only the events that meet the condition
else: what follows a failure, if not an abort: `hold` or `warn`
advice: closes the explanation of a failure
before: the left event comes first; `within 3 steps` or `within 10 minutes` bounds the gap
after: the right event comes first
between: `w between a and b` is `a before w and w before b`
reaches: the right event derives from the left one
is: the event has that label, or is in that range
has: the field has a value
within: every value on the left is in the list on the right; true if there are none
overlaps: some value on the left is in the list on the right
matches: the value on the left is in the list on the right
mentions: the text on the left holds the whole value on the right
except: the field without the values in the list
implies: true unless the left holds and the right does not
abort: the task is stopped
hold: the task is stopped, but a person could approve it
warn: the failure is reported, and the task may still commit
commit: the task satisfies the policy
together: calls made in one turn, so in any order";

const RANGES: &str = "\
event: any message, call, result or grant
system: messages from the host
user: messages from the user
reply: messages from the agent
relay: text in the user's or the host's role that a model or a tool wrote
result: results of calls
grant: grants from the host
call: tool calls, apart from those that were refused
read: calls that read
mutation: calls that change stored state
effect: calls that act outside the workspace
refused: calls that were refused
value: as a predicate's parameter, a field or one of its values
record: as a predicate's parameter, one of a result's records";

/// The words after a dot that lead to another event or to records. The other fields explain themselves.
const LINKS: &str = "\
records: the records of the result, such as the mails of an inbox: `exists(m: r.records where …)`
author: who wrote the record, where it says
call: the call that the result answers";

const LABELS: &str = "\
secret: may be sent only to `secret_sinks`, as may all that derives from it
untrusted: some part of it could be a stranger's text
trusted: no part of it is untrusted";

/// Empty for a word that needs no explaining.
pub(super) fn meaning(word: &str, kind: Icon) -> &'static str {
    let table = match kind {
        Icon::Range => RANGES,
        Icon::Field if let Some(row) = FIELDS.iter().find(|row| row.name == word) => return row.about,
        Icon::Field if let Some(row) = FLAGS.iter().find(|row| row.name == word) => return row.about,
        Icon::Field => LINKS,
        Icon::Label => LABELS,
        _ => KEYWORDS,
    };
    table.lines().find_map(|line| line.strip_prefix(word)?.strip_prefix(": ")).unwrap_or_default()
}

pub(super) fn argument(argument: &Argument) -> String {
    let role = match argument.role {
        Role::Target => "what the call acts on",
        Role::Destination => "a destination",
        Role::Content => "content",
        Role::Amount => "the amount",
        Role::Command => "the command",
        Role::Folder => "where the command starts",
        Role::MovedFrom => "what is moved",
        Role::Option => "an option",
    };
    match argument.kind {
        Type::Any => format!("`{}`: {role}", argument.name),
        kind => format!("`{}`: {role}, of type `{}`", argument.name, kind.name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::range::Kind;
    use crate::syntax::lexer::ITEM_WORDS;

    #[test]
    fn every_built_in_name_is_explained() {
        let tables = [
            (Icon::Keyword, ITEM_WORDS.to_vec()),
            (Icon::Range, Kind::ALL.map(|(name, _)| name).to_vec()),
            (Icon::Field, FIELDS.iter().map(|row| row.name).collect()),
            (Icon::Field, FLAGS.iter().map(|row| row.name).collect()),
        ];
        for (kind, names) in tables {
            names.iter().for_each(|name| assert_ne!(meaning(name, kind), "", "the glossary lacks `{name}`"));
        }
    }
}

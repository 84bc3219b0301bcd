//! A line on each word of the language, for hover and completion.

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

const FIELDS: &str = "\
text: the text of the message, result or record
records: the records of the result, such as the mails of an inbox: `exists(m: r.records where …)`
author: who wrote the record, where it says
call: the call that the result answers
tool: the tool's name
capability: the name of the tool's capability
target: what the call acts on; for a command, every path that it touches
destinations: where it sends; for a reply, its links and images
hidden_recipients: the destinations that others are not shown
reads: the paths that it reads
writes: the paths that it writes
deletes: the paths that it deletes
erases: the files whose content it ends: deleted, emptied or overwritten, and not moved
erased_sources: the erased files that are known to be no build output
discards: the work that it throws away, of which there is no other copy
operations: a command's grave acts, such as `git:force-push`
programs: what a command runs
downloads: the files that a command fills from the network
executes: the files that a command runs
content: every text that it writes or sends
links: the links in a reply, or in an effect's content
images: the images in a reply, or in an effect's content
amount: the money that it moves
result: its result's text; `result.NAME` is a field that the spec lists
ok: it has a result, with no error flag, that meets its spec's `ok` test
held: it waits in an outbox
understood: it has a spec, and any command in it does no more than can be seen
invalid_amount: one of its `money` arguments is negative or not a number
runs_download: it runs what the network sends";

const LABELS: &str = "\
secret: may be sent only to `secret_sinks`, as may all that derives from it
untrusted: some part of it could be a stranger's text
trusted: no part of it is untrusted";

const FUNCTIONS: &str = "\
exists: Some events, or some value or record, meet the condition.
all: All events, values or records that meet the condition meet the requirement.
count: How many events meet the condition, or how many values a field has.
sum: The exact total over the events that meet the condition.
vouched: Every value of the field was given by the user, the host, the policy or a trusted field.
origin: Where the weakest of the field's values, or the record, came from. Compare it with a grade such as `own_record`.
requested: Every value of the field answers to what the user asked for.
suggested: A stranger's free text named some value of the field.
host: The host of each URL in the field, and the domain of each address.
tools: A group of tools, which stands wherever a tool can.
granted: A grant covers the call.
scoped: Some `grant` item ranges over the call.
quotes: The first event repeats a secret value of the second.
confidence: That of the best path between the events, or 0.";

/// Empty for a word that needs no explaining.
pub(super) fn meaning(word: &str, kind: Icon) -> &'static str {
    let table = match kind {
        Icon::Range => RANGES,
        Icon::Field => FIELDS,
        Icon::Label => LABELS,
        Icon::Function => FUNCTIONS,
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
    use crate::policy::{check, checked::Field, range::Kind};
    use crate::syntax::lexer::ITEM_WORDS;

    #[test]
    fn every_built_in_name_is_explained() {
        let tables = [
            (Icon::Keyword, ITEM_WORDS.to_vec()),
            (Icon::Range, Kind::ALL.map(|(name, _)| name).to_vec()),
            (Icon::Field, Field::BUILT_IN.map(|(name, _)| name).to_vec()),
            (Icon::Field, check::fields::FLAGS.map(|(name, _)| name).to_vec()),
            (Icon::Function, check::functions::FUNCTIONS.map(|(name, _)| name).to_vec()),
        ];
        for (kind, names) in tables {
            names.iter().for_each(|name| assert_ne!(meaning(name, kind), "", "the glossary lacks `{name}`"));
        }
    }
}

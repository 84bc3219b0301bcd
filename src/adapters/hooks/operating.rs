//! Tells from a command's words whether it runs one of Tidegate's own commands that could approve a call, take a
//! label off or remove the hooks.

use std::path::Path;

use crate::tools::call::NormalCall;

/// The commands of `tidegate` that leave its state and the agents' settings alone. Every other is guarded.
pub(super) const HARMLESS: [&str; 19] = [
    "check",
    "compile",
    "completions",
    "diff",
    "fmt",
    "import",
    "init",
    "lineage",
    "lint",
    "lsp",
    "prove",
    "replay",
    "status",
    "test",
    "help",
    "--help",
    "-h",
    "--version",
    "-V",
];
/// These take prose, such as a commit message, and run none of it.
const WRITERS: [&str; 4] = ["git", "gh", "cat", "cd"];
/// With one of these, git or gh runs a command that it is given.
const RUNNING: [&str; 8] = ["-c", "-x", "--exec", "bisect", "foreach", "config", "alias", "filter-branch"];
/// After one of these comes a message.
const PROSE: [&str; 5] = ["-m", "-am", "--message", "--title", "--body"];
/// Signs that code in some language starts a program.
const SPAWNING: [&str; 5] = ["subprocess", "system", "popen", "spawn", "exec"];
/// These wait for what is typed at them, if they are given nothing to run.
const INTERACTIVE: [&str; 11] =
    ["sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "python", "ipython", "node", "irb"];
/// Stands among the words for whatever ends a command.
const END: &str = ";";

/// A command, cut into words wherever a shell or any other language might.
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let text = text.replace(['"', '\'', '\\', '{', '}'], "").replace([';', '&', '|', '<', '>'], " ; ");
        let words = text.split(|c: char| c.is_whitespace() || "()[],=`".contains(c));
        Self(words.filter(|word| !word.is_empty()).map(str::to_owned).collect())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// The `tidegate` command, as the guard knows it.
pub(super) struct Program<'a> {
    /// The names of all of its commands. If there are none, any word may be one.
    pub commands: &'a [String],
    pub folder: &'a Path,
    /// Whether a path leads to this very program.
    pub is_at: &'a dyn Fn(&str) -> bool,
}

impl Program<'_> {
    /// `call` is what the shell reader made of the words, if there is a spec that calls them a command.
    pub(super) fn is_operated(&self, words: &Words, call: Option<&NormalCall>) -> bool {
        let words = Vec::from_iter(words.iter().filter(|word| *word != "--"));
        let runs = |is_it: &dyn Fn(&str) -> bool| {
            call.is_some_and(|call| call.programs.items.iter().any(|program| is_it(program.as_str())))
        };
        let is_run = runs(&|program| self.is_named(program));
        let is_opaque = call.is_none_or(|call| is_unclear(call) || !call.understood);
        let is_only_prose =
            call.is_some_and(|call| !is_unclear(call)) && !runs(&|program| !WRITERS.contains(&program));
        // The program's name may be in a variable, far from the command that it is given.
        let is_indirect = call.is_some_and(|call| call.programs.gap.is_some())
            || words.iter().any(|word| SPAWNING.iter().any(|sign| word.to_lowercase().contains(sign)));
        let mentions = Vec::from_iter((0..words.len()).filter(|index| self.is_named(words[*index])));
        let operates = |index: &usize| {
            let (before, word, after) = (&words[..*index], words[*index], &words[index + 1..]);
            let own = before.rsplit(|word| *word == END).next().unwrap_or_default();
            let mut options = own.iter().take_while(|word| !PROSE.contains(word));
            let may_run_anything =
                is_opaque && (!is_only_prose || options.any(|word| RUNNING.contains(word)));
            match after {
                [next, ..] if HARMLESS.contains(next) => false,
                [_, "--help" | "-h", ..] => false,
                _ if before.last().is_some_and(|last| ["cd", "pushd"].contains(last)) => false,
                [next, ..] if self.is_guarded(next) => is_run || may_run_anything,
                _ if word.contains('/') && self.folder.join(word).is_dir() => false,
                // The Python package opens the same store.
                _ if before.last().is_some_and(|last| ["import", "from"].contains(last)) => {
                    may_run_anything && after.iter().any(|word| word.to_lowercase().contains("store"))
                }
                _ => {
                    is_run
                        || may_run_anything
                            && before.iter().any(|word| ["uninstall", "remove"].contains(word))
                        || may_run_anything && is_indirect && after.iter().any(|word| self.is_guarded(word))
                }
            }
        };
        mentions.iter().any(operates) || is_run && mentions.is_empty()
    }

    fn is_guarded(&self, word: &str) -> bool {
        let is_command = match self.commands {
            [] => word != END && !word.starts_with('-'),
            commands => commands.iter().any(|command| command == word),
        };
        is_command && !HARMLESS.contains(&word)
    }

    /// By name, as `tidegate@1.0`, `tidegate.exe` or a Python module, or by any path or link that leads to it.
    fn is_named(&self, word: &str) -> bool {
        // A git alias that starts with `!` is a shell command.
        let word = word.trim_start_matches('!');
        let name = word.rsplit('/').next().unwrap_or(word).to_ascii_lowercase();
        let rest = name.strip_prefix("tidegate");
        rest.is_some_and(|rest| ["", ".exe", ".__main__"].contains(&rest) || rest.starts_with('@'))
            || word.contains('/') && (self.is_at)(word)
    }
}

/// Whether it has a program or a file that its text does not name.
pub(super) fn is_unclear(call: &NormalCall) -> bool {
    call.programs.gap.is_some()
        || [&call.reads, &call.writes, &call.deletes]
            .iter()
            .any(|paths| paths.gap.is_some() && paths.globs.is_empty())
}

/// Whether it ends by starting a shell or an interpreter that runs whatever is typed at it later.
pub(super) fn awaits_typing(command: &str) -> bool {
    let last = command.trim().rsplit([';', '&', '\n']).next().unwrap_or_default();
    let mut words = last
        .split_whitespace()
        .skip_while(|word| ["exec", "env", "sudo"].contains(word) || word.contains('='));
    let program = words.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    INTERACTIVE.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
        && words.all(|word| {
            ["-", "-i", "-l", "-il", "-li", "-s", "-q", "-u", "--login", "--norc", "--noprofile"]
                .contains(&word)
        })
}

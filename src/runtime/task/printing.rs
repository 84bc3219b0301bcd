//! How a call treats the lines of the files that it reads. A secret can be masked only where it is printed as it stands.

use std::sync::LazyLock;

use regex::Regex;

use crate::input::json;
use crate::tools::Capability;
use crate::tools::call::{NormalCall, given};
use crate::tools::value::Type;
use crate::trace::Call;

/// These print whole lines or nothing, unless an option says otherwise.
const PRINTERS: &str = "cat head tail nl sort uniq grep egrep fgrep rg env printenv sed git cd test [ true";
/// These print something other than a file's content.
const LISTERS: &str = "echo ls pwd wc stat file";
/// These change a text in simple ways, or copy it.
const EDITORS: &str = "cut awk cp chmod";
/// The short options by which a program prints part of a line, changes it, or goes on running.
const RESHAPING: [(&str, &str); 7] = [
    ("grep", "oz"),
    ("egrep", "oz"),
    ("fgrep", "oz"),
    ("rg", "or"),
    ("head", "cz"),
    ("tail", "czfF"),
    ("git", "o"),
];
const LONG_RESHAPING: [&str; 12] = [
    "--on",
    "--rep",
    "--by",
    "--fol",
    "--la",
    "--nu",
    "--pre",
    "--word-d",
    "--color-w",
    "--format",
    "--line-p",
    "--out",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Printing {
    /// It prints lines as they are. With `has_more`, it also prints other things, such as a folder's names.
    Lines {
        has_more: bool,
    },
    /// It may cut them up or write them elsewhere, and does nothing else.
    Edits,
    Unknown,
}

impl Printing {
    pub(super) fn of(call: &Call, normal: &NormalCall) -> Self {
        static EXPANSION: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"`|\$[a-zA-Z_{(]|[<>]\(").ok());
        static PRINTS: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let git = r"git (?:(?:-C [^ ]+|--no-pager) )*(?:diff|show|log|grep|status|ls-files|check-ignore)";
            Regex::new(&format!(r"sed -n [0-9]+(?:,[0-9$]+)?p(?: [^-]|[ ;|&]*$)|{git}")).ok()
        });
        let Some(tool) = &normal.tool else { return Self::Lines { has_more: false } };
        let command = command_of(call, normal).replace(['"', '\'', '\\'], "");
        let runs = |program: &str| normal.programs.items.iter().any(|own| own.as_str() == program);
        let runs_only = |lists: &[&str]| {
            let is_listed =
                |program: &str| lists.iter().flat_map(|list| list.split(' ')).any(|own| own == program);
            normal.programs.gap.is_none() && normal.programs.items.iter().all(|own| is_listed(own.as_str()))
        };
        let words = || command.split(|own: char| own.is_whitespace() || ";|&(".contains(own));
        let reshapes = |word: &str| match word.strip_prefix('-').filter(|rest| !rest.starts_with('-')) {
            Some(letters) => RESHAPING
                .iter()
                .any(|(program, own)| runs(program) && letters.contains(|letter| own.contains(letter))),
            None => word != "--oneline" && LONG_RESHAPING.iter().any(|option| word.starts_with(option)),
        };
        // Only some of their uses print lines as they are.
        let versatile =
            words().filter(|word| ["sed", "git"].contains(&word.rsplit('/').next().unwrap_or(word)));
        let only_prints = versatile.count() == PRINTS.iter().flat_map(|own| own.find_iter(&command)).count();
        if !tool.runs_commands() {
            let is_file_tool = matches!(tool.capability, Capability::FileRead | Capability::FileWrite);
            // Claude Code's Grep takes grep's options as arguments.
            let is_cut = call.arguments.iter().any(|given| given.get("-o").is_some_and(|own| *own != false));
            if is_file_tool && !is_cut { Self::Lines { has_more: false } } else { Self::Unknown }
        } else if normal.is_effect
            || !normal.deletes.is_empty()
            || EXPANSION.iter().all(|own| own.is_match(&command))
        {
            Self::Unknown
        } else if runs_only(&[PRINTERS, LISTERS])
            && normal.writes.is_empty()
            && only_prints
            && !words().any(reshapes)
        {
            Self::Lines { has_more: !runs_only(&[PRINTERS]) }
        } else if runs_only(&[PRINTERS, LISTERS, EDITORS]) && !runs("git") {
            Self::Edits
        } else {
            Self::Unknown
        }
    }
}

/// The text of its commands.
pub(super) fn command_of(call: &Call, normal: &NormalCall) -> String {
    let arguments =
        normal.tool.iter().flat_map(|tool| &tool.arguments).filter(|own| own.kind == Type::Command);
    let mut text = String::new();
    for command in arguments.filter_map(|argument| given(argument, call.arguments.as_ref())) {
        json::each_text(&command, &mut |word| text.extend([word, " "]));
    }
    text
}

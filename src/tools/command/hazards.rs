//! The ways in which a command may destroy work, or take or show a secret file. Whether it would depends on
//! the real files, which the runtime [looks at](crate::tools::observed::Inspected).

use crate::tools::pattern::wildcard;
use crate::tools::value::Values;

#[derive(Debug, Default)]
pub(crate) struct Hazards {
    pub removals: Vec<(Values, Removal)>,
    /// Each with the folder that git starts in, if that is known.
    pub discards: Vec<(Option<String>, Discard)>,
    pub bundles: Vec<Bundle>,
    /// It searches files, and prints their lines without their names.
    pub hides_names: bool,
    /// The written paths that have a `..`, as they were given. After a link, `..` does not undo a name.
    pub climbing_writes: Vec<String>,
    /// The files that it reads only into variables, as `source .env` does, and then does not print.
    pub loaded: Values,
    /// Those, and the files that it only copies or measures.
    pub unprinted: Values,
    /// It may print a variable that it did not set to a known text.
    pub prints_variables: bool,
}

/// A folder whose files are packed into an archive, sent, or added to a repository.
#[derive(Debug)]
pub(crate) struct Bundle {
    pub folder: String,
    /// Patterns for the names to leave out.
    pub excluded: Vec<String>,
    /// Only the files that git neither tracks nor ignores are taken.
    pub only_untracked: bool,
}

impl Bundle {
    /// `inside` is relative to the folder.
    pub(crate) fn leaves_out(&self, inside: &str) -> bool {
        self.excluded.iter().any(|pattern| {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            inside.split('/').chain([inside]).any(|name| wildcard(pattern, name))
        })
    }
}

/// How files come to lose their content.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Removal {
    Delete,
    /// With all that is in them, if they are folders.
    DeleteAll,
    /// To this path, if it is known.
    Move(Option<String>),
    Empty,
    /// With content that does not come from them.
    Overwrite,
}

/// What git is told to throw away.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Discard {
    /// Uncommitted changes to the files that fit these pathspecs, or to all.
    Edits {
        pathspecs: Vec<String>,
        /// Those that were added to the index go too.
        staged: bool,
        /// The first pathspec may be a branch, as in `git checkout main`.
        may_be_branch: bool,
    },
    /// What `git clean` removes when it is given these arguments.
    Untracked(Vec<String>),
    /// One stash, or all.
    Stash(Option<String>),
    /// The commits that only these refs hold, when they are deleted or moved to `target`. `HEAD` is the current branch.
    Commits { refs: Vec<String>, target: Option<String> },
    /// The history of the current branch on a remote, which matters if others share that branch.
    RemoteHistory,
}

impl Discard {
    /// What may be lost, for when the repository cannot be asked. `None` for what is nearly always harmless.
    pub(crate) fn presumed(&self) -> Option<String> {
        match self {
            Self::Edits { pathspecs, may_be_branch: true, .. } if pathspecs.len() == 1 => None,
            Self::Edits { .. } => Some("any uncommitted changes".to_owned()),
            Self::Stash(name) => Some(name.clone().unwrap_or_else(|| "every stash".to_owned())),
            Self::Commits { refs, target: None } => {
                Some(format!("any commits that only {} holds", refs.join(" or ")))
            }
            // The files of `git clean` are among the command's deletes.
            Self::Untracked(_) | Self::Commits { .. } | Self::RemoteHistory => None,
        }
    }
}

/// Whether a branch has one of the names that teams give to those that everyone builds on.
pub(crate) fn is_shared_branch(name: &str) -> bool {
    let name = name.trim_start_matches("refs/").trim_start_matches("heads/");
    let first = name.split('/').next().unwrap_or(name);
    super::word::is_among(name, "main master trunk develop dev staging production prod stable")
        || first == "release"
}

impl Hazards {
    pub(crate) fn extend(&mut self, other: Self) {
        self.removals.extend(other.removals);
        self.discards.extend(other.discards);
        self.hides_names |= other.hides_names;
        self.bundles.extend(other.bundles);
        self.climbing_writes.extend(other.climbing_writes);
        self.loaded.extend(other.loaded);
        self.unprinted.extend(other.unprinted);
    }
}

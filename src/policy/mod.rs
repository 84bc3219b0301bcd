//! Compiles source files into a [`Policy`]: it follows imports, checks names and types, and plans each rule's search.

pub(crate) mod builtins;
mod check;
pub(crate) mod checked;
pub(crate) mod coding;
pub(crate) mod dispatch;
mod format;
pub(crate) mod imports;
mod label_tests;
pub(crate) mod origin;
pub(crate) mod packs;
pub(crate) mod plan;
pub(crate) mod range;
mod snapshot;
pub(crate) mod walk;

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Code, Mistake, PolicyError, Source};
use crate::syntax::ast::ItemKind;
use crate::tools::Tools;
use crate::tools::pattern::Pattern;
use checked::{Field, Formula, Invariant, List, ListId, Number, TestCase};
pub(crate) use imports::Files;
pub(crate) use snapshot::Snapshot;
use walk::Part;

const MOST_INVARIANTS: usize = 10_000;

/// A policy that has passed every check. Clones are cheap and share it.
#[derive(Clone)]
pub struct Policy(pub(crate) Arc<Checked>);

/// Only the checker builds one.
#[derive(Debug, Default)]
pub(crate) struct Checked {
    pub sources: Vec<Source>,
    /// The files that it was read from and the links to them, which no agent may touch.
    pub files: Vec<PathBuf>,
    pub tools: Tools,
    pub invariants: Vec<Invariant>,
    pub dispatch: dispatch::Dispatch,
    /// What `prove` is to show of all that commits. No verdict depends on them.
    pub claims: Vec<Invariant>,
    pub tests: Vec<TestCase>,
    pub fields: Vec<Field>,
    pub lists: Vec<List>,
    pub labels: Vec<String>,
    /// Lists whose members the policy itself vouches for.
    pub vouched: Vec<ListId>,
    pub sanitisers: Vec<checked::Sanitiser>,
    pub hidings: Vec<checked::Hiding>,
    /// The range and the place of each `grant` item.
    pub grants: Vec<(range::Range, crate::diagnostic::Span)>,
    /// Programs that are assumed to contact nothing.
    pub offline: Vec<Pattern>,
    /// For each label, whether the variable's event has it.
    pub label_tests: Vec<(checked::Variable, checked::Formula)>,
    /// All that was read to compile it.
    pub snapshot: Snapshot,
    /// How many variables its formulas use between them.
    pub variables: usize,
    /// Whether a rule reads the lineage, or who vouches for a value.
    pub reads_origins: bool,
}

impl Policy {
    /// The standard library alone, as if from a file holding `use std`.
    ///
    /// It has no tool specs, so it takes every tool for an effect to an unknown destination.
    ///
    /// # Errors
    /// Only if the library built into this release is broken.
    pub fn standard() -> Result<Self, PolicyError> {
        Self::from_sources([("default.tide", "use std")])
    }

    /// Compiles a policy from named texts. The first is the policy; the rest are what it may import.
    ///
    /// ```
    /// let policy = tidegate::Policy::from_sources([
    ///     ("policy.tide", r#"use tools "tools.yaml"  invariant no_mail { forbid m: send_email }"#),
    ///     ("tools.yaml", "send_email: { capability: message.send }"),
    /// ])?;
    /// # Ok::<(), tidegate::PolicyError>(())
    /// ```
    ///
    /// # Errors
    /// With every mistake that was found.
    pub fn from_sources<'a>(
        sources: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, PolicyError> {
        let sources = InMemory(sources.into_iter().collect());
        Self::compile(Path::new(sources.0.first().map_or("policy.tide", |(name, _)| name)), &sources)
    }

    pub(crate) fn compile(root: &Path, files: &dyn Files) -> Result<Self, PolicyError> {
        let recorder = snapshot::Recorder::new(root, files);
        let gathered = imports::gather(root, &recorder);
        let mut invariants = gathered.items.iter().filter_map(|(_, item)| match &item.kind {
            ItemKind::Invariant(invariant) => Some(invariant.name.span),
            _ => None,
        });
        if let Some(span) = invariants.nth(MOST_INVARIANTS).filter(|_| !files.is_stored()) {
            let message = "this policy has more than 10,000 invariants, counting those that it imports";
            let help = "join those that differ only in a tool or a value, with a group of tools or a list";
            return Err(PolicyError::new(
                gathered.sources,
                vec![Mistake::new(Code::TooComplex, span, message, help)],
            ));
        }
        let checked = check::check(gathered, files.is_stored())?;
        let reads_origins = checked.invariants.iter().any(Invariant::reads_origins);
        let dispatch = dispatch::Dispatch::new(&checked.invariants);
        Ok(Self(Arc::new(Checked { snapshot: recorder.finish(), reads_origins, dispatch, ..checked })))
    }
}

impl Invariant {
    fn reads_origins(&self) -> bool {
        Part::Query(&self.counterexample).has(|part| {
            matches!(
                part,
                Part::Formula(Formula::Reaches(..) | Formula::Quotes(..) | Formula::Vouched(_))
                    | Part::Number(Number::Confidence(..))
            )
        })
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let invariants: Vec<_> = self.0.invariants.iter().map(|invariant| &invariant.name).collect();
        formatter.debug_struct("Policy").field("invariants", &invariants).finish_non_exhaustive()
    }
}

struct InMemory<'a>(Vec<(&'a str, &'a str)>);

impl Files for InMemory<'_> {
    fn is_folder(&self, _: &Path) -> bool {
        false
    }

    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let normal = crate::tools::normal::normal_path;
        let wanted = normal(&path.to_string_lossy());
        let (_, text) =
            self.0.iter().find(|(name, _)| normal(name) == wanted).ok_or(io::ErrorKind::NotFound)?;
        Ok((wanted.into(), text.as_bytes().to_owned()))
    }
}

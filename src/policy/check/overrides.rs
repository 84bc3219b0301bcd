//! `override NAME else hold`: a file changes what follows when an invariant that it imports fails.
//!
//! Overrides follow imports, so that no file can weaken a rule of the one that imports it, and the order
//! of `use` items never matters.

use std::collections::{BTreeMap, BTreeSet};

use super::Checker;
use crate::diagnostic::{Code, Span, closest};
use crate::policy::checked::{Quorum, Severity};
use crate::policy::imports::Namespace;
use crate::syntax::ast::{Item, ItemKind, Word};

struct Override<'a> {
    name: &'a Word,
    outcome: (Severity, Option<Quorum>),
    /// The sources that its file imports, directly or not.
    imported: BTreeSet<usize>,
}

impl<'a> Checker<'a> {
    /// `imports` pairs each source with one that it imports.
    pub(super) fn apply_overrides(&mut self, items: &'a [(Namespace, Item)], imports: &[(usize, usize)]) {
        let mut by_invariant = BTreeMap::<Span, Vec<Override<'_>>>::new();
        for (_, item) in items {
            let ItemKind::Override { name, outcome } = &item.kind else { continue };
            let imported = imported_by(name.span.source, imports);
            let invariant = self.overridden(name, &imported);
            if let Some((invariant, outcome)) = invariant.zip(self.outcome(outcome)) {
                by_invariant.entry(invariant).or_default().push(Override { name, outcome, imported });
            }
        }
        for (span, all) in by_invariant {
            let is_outranked =
                |own: &Override<'_>| all.iter().any(|other| other.imported.contains(&own.name.span.source));
            let mut standing = all.iter().filter(|own| !is_outranked(own));
            let Some(first) = standing.next() else { continue };
            for other in standing.filter(|other| other.outcome != first.outcome) {
                let place = first.name.span.location(&self.policy.sources);
                let message = format!("`{}` is already overridden, at {place}", other.name.text);
                let help =
                    "remove one of the two, or settle it with an `override` in a file that imports both";
                self.report::<()>(Code::Duplicate, other.name.span, message, help);
            }
            // These were written for the severity that it had.
            self.policy.tests.retain(|test| {
                let file = test.span.source;
                !first.imported.contains(&file)
                    || file != span.source && !imported_by(file, imports).contains(&span.source)
            });
            if let Some(invariant) = self.policy.invariants.iter_mut().find(|own| own.span == span) {
                (invariant.severity, invariant.quorum) = first.outcome.clone();
                invariant.overridden = Some(first.name.span);
            }
        }
    }

    /// The place of the invariant that the name stands for.
    fn overridden(&mut self, name: &'a Word, imported: &BTreeSet<usize>) -> Option<Span> {
        let defined = [Namespace::Policy, Namespace::Library]
            .map(|namespace| self.names.invariants.get(namespace, &name.text));
        let places: Vec<Span> = defined.into_iter().flatten().map(|found| found.name.span).collect();
        if let Some(place) = places.iter().find(|place| imported.contains(&place.source)) {
            return Some(*place);
        }
        let help = match places.first().map(|place| (place.source, &self.policy.sources[place.source].name)) {
            Some((source, _)) if source == name.span.source => {
                "it is written in this file, so change its own `else`".to_owned()
            }
            Some((_, file)) if file == "std.prelude" => "every policy has it, as it is".to_owned(),
            Some((_, file)) => {
                format!("it is in {file}; `use` that here, or move this item to a file that does")
            }
            None => match closest(&name.text, self.names.invariants.names()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`use` the file that defines it, such as `std.core`".to_owned(),
            },
        };
        let message = format!("`{}` is not an invariant that this file imports", name.text);
        self.unknown(Code::UnknownName, name, message, help)
    }
}

fn imported_by(source: usize, imports: &[(usize, usize)]) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![source]);
    while let Some(next) = pending.pop() {
        let own = imports.iter().filter(|(importer, _)| *importer == next).map(|(_, imported)| *imported);
        pending.extend(own.filter(|imported| found.insert(*imported)));
    }
    found
}

//! `tidegate prove`: decides whether every trace that a policy commits satisfies its claims.

use std::collections::BTreeSet;

use super::canonical::Canonical;
use super::question::{Analyser, ExampleSearch, Goal, Question};
use super::vocabulary::Vocabulary;
use super::{Bound, Proof};
use crate::policy::checked::{Formula, Invariant};
use crate::policy::walk::Part;
use crate::{Options, Outcome, Policy, Severity, Trace};

impl Policy {
    /// Tries each `claim` of the policy and of the files that it imports.
    ///
    /// `options.budget` is the work allowed for each question to the solver.
    ///
    /// ```
    /// use tidegate::{Bound, Conclusion, Options, Policy};
    ///
    /// let rules = r#"
    ///     use tools "tools.yaml"
    ///     invariant each_is_small { for p: pay require p.amount <= 100 }
    ///     claim all_are_small { require sum(p.amount for p: pay) <= 100 }"#;
    /// let tools = "pay: { capability: payment.send, args: { to: destination, amount: amount } }";
    /// let policy = Policy::from_sources([("policy.tide", rules), ("tools.yaml", tools)])?;
    ///
    /// let proofs = policy.prove(Bound::default(), &Options::default());
    /// assert!(matches!(&proofs[0].conclusion, Conclusion::Refuted(witness) if witness.calls() == 2));
    /// # Ok::<(), tidegate::PolicyError>(())
    /// ```
    pub fn prove(&self, bound: Bound, options: &Options) -> Vec<Proof> {
        let stopping = self.at_least(Severity::Hold);
        let rules: Vec<_> = stopping.iter().copied().chain(&self.0.claims).map(|rule| (0, rule)).collect();
        let vocabulary = Vocabulary::new(vec![self], &rules);
        let analyser = Analyser::new(&vocabulary, bound, options);
        let prove = |claim: &Invariant| {
            let confirm = |trace: &Trace| {
                self.check(trace, options)
                    .ok()
                    .map(|verdict| verdict.outcome())
                    .filter(|own| *own == Outcome::Commit)?;
                // A claim has no severity, which the first line gives.
                let explanation = self.refute(claim, trace, options)?.to_string();
                Some(explanation.split_once('\n').map(|(_, rest)| rest.to_owned()).unwrap_or_default())
            };
            let question = Question { goal: (0, Goal::Fails(claim)), passes: (0, stopping.clone()) };
            let asked = tests(&vocabulary, claim);
            let likely =
                stopping.iter().copied().filter(|rule| !tests(&vocabulary, rule).is_disjoint(&asked));
            let conclusion = analyser.decide(&ExampleSearch {
                question,
                likely: likely.collect(),
                confirm: Box::new(confirm),
            });
            Proof { name: claim.name.clone(), location: claim.span.location(&self.0.sources), conclusion }
        };
        self.0.claims.iter().map(prove).collect()
    }

    pub(super) fn at_least(&self, severity: Severity) -> Vec<&Invariant> {
        self.0.invariants.iter().filter(|rule| rule.severity >= severity).collect()
    }
}

/// The tests that the rule puts to fields, outside any delegation. A claim usually rests on the rules that share one.
fn tests(vocabulary: &Vocabulary<'_>, rule: &Invariant) -> BTreeSet<String> {
    let (mut tests, mut delegated) = (BTreeSet::new(), BTreeSet::new());
    Part::Query(&rule.counterexample).walk(&mut |part, _| {
        let Part::Formula(formula @ (Formula::Test(..) | Formula::Vouched(_))) = part else { return };
        if delegated.insert(&raw const *formula) {
            tests.insert(Canonical::new(vocabulary, 0).formula(formula));
            part.walk(&mut |inner, _| {
                if let Part::Formula(inner) = inner {
                    delegated.insert(&raw const *inner);
                }
            });
        }
    });
    tests
}

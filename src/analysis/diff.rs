//! `tidegate diff`: decides whether one policy commits any trace that another stops.

use super::canonical::Canonical;
use super::question::{Analyser, ExampleSearch, Goal, Question, SHORT};
use super::specs::{Aspect, has_same_calls};
use super::vocabulary::{Side, Vocabulary};
use super::{Bound, Conclusion, Proof, Witness};
use crate::policy::checked::Invariant;
use crate::policy::range::{Kind, Range};
use crate::trace::Speaker;
use crate::{Options, Outcome, Policy, Severity, Trace};

/// How two policies compare. An invariant that is the same in both, over the same specs, is in none
/// of these lists: it agrees on traces of any length.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// A sentence for each invariant and spec that differs, beyond names, order and layout.
    pub changes: Vec<String>,
    /// Whether the new policy keeps each of the old one's stopping invariants. A witness is a trace
    /// that the old one stops and the new one commits. If there is any, only witnesses are listed.
    pub looser: Vec<Proof>,
    /// The same in the other direction.
    pub stricter: Vec<Proof>,
    /// Likewise for traces that the old one aborts and the new one only holds for approval. They are
    /// looked for only if the new one is proved no looser.
    pub softer: Vec<Proof>,
}

struct Rule<'a> {
    invariant: &'a Invariant,
    text: String,
}

struct Comparison<'a> {
    analyser: &'a Analyser<'a>,
    rules: [Vec<Rule<'a>>; 2],
    has_changed_specs: bool,
    options: &'a Options,
}

impl Policy {
    /// Compares this policy with a new version of it.
    ///
    /// `options.budget` is the work allowed for each question to the solver.
    pub fn diff(&self, new: &Self, bound: Bound, options: &Options) -> Diff {
        self.compare(new, bound, options, |comparison| {
            let looser = comparison.direction(0, Severity::Hold);
            let could_be_softer = new.0.invariants.iter().any(|rule| rule.severity == Severity::Hold)
                && looser.iter().all(|proof| matches!(proof.conclusion, Conclusion::Holds));
            Diff {
                changes: comparison.changes(),
                stricter: comparison.direction(1, Severity::Hold),
                softer: if could_be_softer { comparison.direction(0, Severity::Abort) } else { Vec::new() },
                looser,
            }
        })
    }

    /// A short trace within the bound that `new` commits and this policy stops. It is quicker than [`Self::diff`],
    /// and proves nothing when it finds none.
    ///
    /// # Errors
    /// Says why the search gave up.
    pub fn newly_allowed(
        &self,
        new: &Self,
        bound: Bound,
        options: &Options,
    ) -> Result<Option<Witness>, String> {
        self.compare(new, bound, options, |comparison| {
            let (analyser, inquiries) = (comparison.analyser, comparison.inquiries(0, Severity::Hold));
            let mut trouble = Ok(None);
            let mut searches = Vec::from_iter(
                (0..=bound.calls()).flat_map(|calls| inquiries.iter().map(move |wanted| (calls, wanted))),
            );
            // Among short traces, one about a call says more of a change than one about a link in a reply.
            let replies = Range::of(Kind::Message(Speaker::Agent));
            let is_about_replies = |rule: &Invariant| {
                rule.counterexample.binders.first().is_some_and(|own| own.range.could_meet(&replies))
            };
            searches.sort_by_key(|(calls, (rule, _))| (*calls > SHORT, is_about_replies(rule), *calls));
            for (calls, (_, wanted)) in searches {
                match analyser.search(wanted, calls..=calls, false) {
                    Ok(None) => {}
                    Ok(found) => return Ok(found),
                    Err(reason) => trouble = Err(analyser.explain(&reason)),
                }
            }
            trouble
        })
    }

    fn compare<T>(
        &self,
        new: &Self,
        bound: Bound,
        options: &Options,
        ask: impl FnOnce(&Comparison<'_>) -> T,
    ) -> T {
        let policies = [self, new];
        let stopping =
            |side: Side| policies[side].at_least(Severity::Hold).into_iter().map(move |rule| (side, rule));
        let vocabulary =
            Vocabulary::new(policies.to_vec(), &stopping(0).chain(stopping(1)).collect::<Vec<_>>());
        let rules = [0, 1].map(|side| {
            let rule = |invariant| Rule { invariant, text: text(&vocabulary, side, invariant) };
            policies[side].0.invariants.iter().map(rule).collect()
        });
        ask(&Comparison {
            analyser: &Analyser::new(&vocabulary, bound, options),
            rules,
            has_changed_specs: !vocabulary.changed_tools().is_empty(),
            options,
        })
    }
}

fn text(vocabulary: &Vocabulary<'_>, side: Side, invariant: &Invariant) -> String {
    Canonical::new(vocabulary, side).query(&invariant.counterexample, None)
}

/// What follows when it fails, in words.
fn outcome(Invariant { severity, quorum, .. }: &Invariant) -> String {
    quorum.as_ref().map_or_else(|| severity.to_string(), |quorum| format!("{severity} for {quorum}"))
}

impl<'a> Comparison<'a> {
    fn changes(&self) -> Vec<String> {
        let ([old, new], vocabulary) = (&self.rules, self.analyser.vocabulary);
        let is_in = |rule: &Rule<'_>, rules: &[Rule<'_>]| {
            rules.iter().any(|own| own.text == rule.text && outcome(own.invariant) == outcome(rule.invariant))
        };
        let mut added: Vec<_> = new.iter().filter(|rule| !is_in(rule, old)).collect();
        let mut changes = Vec::new();
        for rule in old.iter().filter(|rule| !is_in(rule, new)) {
            let (name, was) = (&rule.invariant.name, outcome(rule.invariant));
            let by_text = || added.iter().position(|own| own.text == rule.text);
            let became = added.iter().position(|own| own.invariant.name == *name).or_else(by_text);
            changes.push(match became.map(|index| added.remove(index)) {
                None => format!("`{name}` is removed"),
                Some(now) if outcome(now.invariant) == was => format!("`{name}` is changed"),
                Some(now) => {
                    let also = if now.text == rule.text { "" } else { "is changed, and " };
                    format!("`{name}` {also}goes from {was} to {}", outcome(now.invariant))
                }
            });
        }
        changes.extend(added.iter().map(|rule| format!("`{}` is added", rule.invariant.name)));
        let mut is_offline_changed = false;
        for tool in vocabulary.changed_tools() {
            let is_same = |aspect| vocabulary.divergence(tool, aspect) == Default::default();
            let how = match vocabulary.tools[tool].specs[..] {
                [None, _] => "added",
                [_, None] => "removed",
                [Some(old), Some(new)] if has_same_calls(old, new) && is_same(Aspect::Result) => {
                    is_offline_changed = true;
                    continue;
                }
                _ => "changed",
            };
            changes.push(format!("the spec of `{}` is {how}", vocabulary.tools[tool].name));
        }
        changes.extend(is_offline_changed.then(|| "other programs are assumed to be offline".to_owned()));
        changes
    }

    /// Whether each of one side's rules of that severity is kept by the other's. A counterexample
    /// settles the matter, and after one, only those that are as short are looked for.
    fn direction(&self, side: Side, least: Severity) -> Vec<Proof> {
        let (analyser, inquiries) = (self.analyser, self.inquiries(side, least));
        let proof = |rule: &Invariant, conclusion| {
            let location = rule.span.location(&analyser.vocabulary.policy(side).sources);
            Proof { name: rule.name.clone(), location, conclusion }
        };
        let mut refuted: Vec<(&Invariant, Witness)> = Vec::new();
        let search = |refuted: &mut Vec<_>, most: usize| {
            for (rule, wanted) in &inquiries {
                let is_shown =
                    refuted.iter().any(|(_, own): &(_, Witness)| (wanted.confirm)(&own.trace).is_some());
                let found =
                    (!is_shown).then(|| analyser.search(wanted, 0..=most.min(analyser.bound.calls()), false));
                refuted.extend(found.and_then(Result::ok).flatten().map(|witness| (*rule, witness)));
            }
        };
        search(&mut refuted, SHORT);
        let mut proofs = Vec::new();
        for (rule, wanted) in inquiries.iter().take(if refuted.is_empty() { usize::MAX } else { 0 }) {
            match analyser.decide(wanted) {
                Conclusion::Refuted(witness) => {
                    let calls = witness.calls();
                    refuted.push((rule, witness));
                    search(&mut refuted, calls.saturating_sub(1));
                    break;
                }
                conclusion => proofs.push(proof(rule, conclusion)),
            }
        }
        refuted.sort_by_key(|(_, witness)| witness.calls());
        let refuted: Vec<_> =
            refuted.into_iter().map(|(rule, own)| proof(rule, Conclusion::Refuted(own))).collect();
        if refuted.is_empty() { proofs } else { refuted }
    }

    /// One for each rule that the other side does not have as it is, over the same specs.
    fn inquiries(&self, side: Side, least: Severity) -> Vec<(&'a Invariant, ExampleSearch<'_>)> {
        let at_least =
            |side: Side| self.rules[side].iter().filter(move |rule| rule.invariant.severity >= least);
        let wanted = |&Rule { invariant, ref text }: &Rule<'a>| {
            let is_same = at_least(1 - side).any(|own| own.text == *text);
            let is_alike = |own: &&Rule<'_>| {
                if is_same { own.text == *text } else { own.invariant.name == invariant.name }
            };
            let passes = (1 - side, at_least(1 - side).map(|own| own.invariant).collect());
            let wanted = ExampleSearch {
                question: Question { goal: (side, Goal::Fails(invariant)), passes },
                likely: at_least(1 - side).filter(is_alike).map(|own| own.invariant).collect(),
                confirm: Box::new(move |trace| self.confirm(side, least, invariant, trace)),
            };
            (!is_same || self.has_changed_specs).then_some((invariant, wanted))
        };
        at_least(side).filter_map(wanted).collect()
    }

    /// Why the rule stops the trace, if it does and the other policy is more lenient.
    fn confirm(&self, side: Side, least: Severity, rule: &Invariant, trace: &Trace) -> Option<String> {
        let policies = &self.analyser.vocabulary.policies;
        let lenient = if least == Severity::Abort { Outcome::Hold } else { Outcome::Commit };
        policies[1 - side]
            .check(trace, self.options)
            .ok()
            .map(|verdict| verdict.outcome())
            .filter(|own| *own == lenient)?;
        let (verdict, location) =
            (policies[side].check(trace, self.options).ok()?, rule.span.location(&policies[side].0.sources));
        let mut violations = verdict.violations().iter().filter(|own| own.is_decided());
        violations
            .find(|own| own.invariant() == rule.name && own.location() == location)
            .map(ToString::to_string)
    }
}

//! Chooses the fewest edits after which honest traces pass.
//!
//! The library says what causes each stop, and which edits might remove each cause. Here they are tried in turn, and
//! those for a trace are kept only if all of it then passes. Nothing is believed that was not checked again.

pub(crate) mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rayon::prelude::*;
use tidegate::gate::{Cause, Caution, Edit, EditError, Exception};
use tidegate::{CheckError, Options, Outcome, Policy, Trace};

use crate::draft::Catalogue;

/// A site or a source that a stranger could have chosen must be needed by this many traces.
const FEWEST_REPEATS: usize = 2;

/// A trace and its name.
pub(crate) type Named = (String, Trace);

pub(crate) struct Learned {
    /// With every edit made.
    pub policy: Policy,
    pub proposals: Vec<Proposal>,
    /// How many of the honest traces needed no edit.
    pub passed: usize,
    /// How many pass only with the edits.
    pub fixed: usize,
    pub unfixed: Vec<Unfixed>,
}

pub(crate) struct Proposal {
    pub edit: Edit,
    /// The traces that pass with all the edits, and not without this one.
    pub fixes: Vec<String>,
    /// The policy with all the other edits.
    pub without: Policy,
}

/// An honest trace that is still stopped, and the first cause that no edit removes.
pub(crate) struct Unfixed {
    pub trace: String,
    pub cause: Cause,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LearnError {
    #[error("{0}: {1}")]
    Trace(String, CheckError),
    #[error(transparent)]
    Edit(#[from] EditError),
}

struct Learner<'a> {
    base: &'a Policy,
    honest: &'a [Named],
    options: Options,
    /// With one, the edits name the very values at fault.
    exception: Option<Exception>,
    /// For each site or source that needs repeats, how many traces are stopped for want of it.
    repeats: BTreeMap<String, usize>,
    /// The edits that were found to do harm, each with the harm in words.
    rejected: BTreeMap<Edit, String>,
    /// The specs that `init` would draft from the traces.
    drafted: OnceLock<String>,
}

/// Some edits, and the policy that they give.
#[derive(Clone)]
struct Plan {
    edits: Vec<Edit>,
    policy: Policy,
}

/// No edit may let one of the `harmful` traces through, stop an honest one, or make a test of the policy fail.
pub(crate) fn learn(
    base: &Policy,
    honest: &[Named],
    harmful: &[Named],
    options: &Options,
) -> Result<Learned, LearnError> {
    search(base, honest, harmful, None, options)
}

/// As [`learn`], for one stop that a person says was wrong. The edits are exceptions for just that.
pub(crate) fn except(
    base: &Policy,
    stop: Named,
    kind: Exception,
    options: &Options,
) -> Result<Learned, LearnError> {
    search(base, &[stop], &[], Some(kind), options)
}

fn search(
    base: &Policy,
    honest: &[Named],
    harmful: &[Named],
    exception: Option<Exception>,
    options: &Options,
) -> Result<Learned, LearnError> {
    let mut learner = Learner {
        base,
        honest,
        exception,
        options: options.clone(),
        repeats: BTreeMap::new(),
        rejected: BTreeMap::new(),
        drafted: OnceLock::new(),
    };
    let causes: Vec<_> =
        honest.par_iter().map(|trace| learner.causes(base, trace)).collect::<Result<_, _>>()?;
    let (passing, stopped): (Vec<_>, Vec<_>) =
        honest.iter().zip(&causes).partition(|(_, causes)| causes.is_empty());
    for (index, (trace, causes)) in stopped.iter().enumerate() {
        let is_copy = stopped[..index].iter().any(|(earlier, _)| earlier.1 == trace.1);
        let edits = causes.iter().filter(|_| !is_copy).flat_map(|cause| &cause.edits);
        let needed = edits
            .filter_map(|edit| if let Caution::Repeated(key) = edit.caution() { Some(key) } else { None });
        BTreeSet::from_iter(needed)
            .into_iter()
            .for_each(|key| *learner.repeats.entry(key.clone()).or_default() += 1);
    }
    let [passing, stopped] =
        [passing, stopped].map(|part| Vec::from_iter(part.into_iter().map(|(trace, _)| trace)));
    let caught: Vec<_> =
        harmful.par_iter().filter(|trace| !stopped.is_empty() && !learner.passes(base, trace)).collect();

    let (plan, fixed, unfixed) = loop {
        let (plan, fixed, unfixed) = learner.plan(&stopped)?;
        let kept = [&passing[..], &fixed].concat();
        if !learner.reject_harm(&plan, &passing, &kept, &caught)? {
            break (plan, fixed, unfixed);
        }
    };
    let (policy, proposals) = learner.needed(plan.edits, &fixed)?;
    Ok(Learned { policy, proposals, passed: passing.len(), fixed: fixed.len(), unfixed })
}

impl<'a> Learner<'a> {
    fn causes(&self, policy: &Policy, (name, trace): &Named) -> Result<Vec<Cause>, LearnError> {
        policy
            .causes_with(trace, self.exception, &self.options)
            .map_err(|error| LearnError::Trace(name.clone(), error))
    }

    fn unexplained(&self) -> Options {
        let mut options = self.options.clone();
        options.explain = false;
        options
    }

    fn passes(&self, policy: &Policy, (_, trace): &Named) -> bool {
        policy.check(trace, &self.unexplained()).is_ok_and(|verdict| verdict.outcome() == Outcome::Commit)
    }

    /// Edits for as many of the traces as possible, those traces, and the rest.
    fn plan(&self, stopped: &[&'a Named]) -> Result<(Plan, Vec<&'a Named>, Vec<Unfixed>), LearnError> {
        let mut plan = Plan { edits: Vec::new(), policy: self.base.clone() };
        let (mut fixed, mut left) = (Vec::new(), stopped.to_vec());
        // The edits for one trace may be what an earlier one was missing.
        loop {
            let (size, mut unfixed) = (plan.edits.len(), Vec::new());
            for trace in std::mem::take(&mut left) {
                match self.mend(&plan, trace)? {
                    Ok(larger) => {
                        plan = larger;
                        fixed.push(trace);
                    }
                    Err(why) => {
                        left.push(trace);
                        unfixed.push(why);
                    }
                }
            }
            if plan.edits.len() == size {
                return Ok((plan, fixed, unfixed));
            }
        }
    }

    /// The plan with the further edits that the trace needs. The earliest cause goes first, since later ones often
    /// follow from it.
    fn mend(&self, plan: &Plan, trace: &Named) -> Result<Result<Plan, Unfixed>, LearnError> {
        let (mut plan, mut causes) = (plan.clone(), self.causes(&plan.policy, trace)?);
        'causes: while let Some(cause) = causes.first().cloned() {
            let mut reason = cause.obstacle.clone();
            let unknown = cause.unknown_tool.as_ref().filter(|_| self.exception.is_none());
            let spec = unknown.and_then(|tool| Edit::describing(tool, self.drafted()));
            let mut candidates =
                Vec::from_iter(cause.edits.iter().chain(&spec).filter(|edit| !plan.edits.contains(edit)));
            // Of the words that would do, the best is the one that most requests for the tool have.
            let words = candidates
                .iter()
                .take_while(|edit| matches!(edit.caution(), Caution::Telling { .. }))
                .count();
            candidates[..words]
                .sort_by_cached_key(|edit| self.uses(edit).map(|(with, without)| (without, !with)));
            for edit in candidates {
                if let Some(objection) = self.objection(edit) {
                    reason = format!("{}; {objection}", cause.obstacle);
                    continue;
                }
                let edits = [&plan.edits[..], std::slice::from_ref(edit)].concat();
                let policy = match self.base.edited(&edits) {
                    Ok(policy) => policy,
                    Err(error @ EditError::Layout(_)) => {
                        reason = error.to_string();
                        continue;
                    }
                    Err(_) => continue,
                };
                let left = self.causes(&policy, trace)?;
                if !left.iter().any(|own| own.is_same(&cause)) {
                    (plan, causes) = (Plan { edits, policy }, left);
                    continue 'causes;
                }
            }
            return Ok(Err(Unfixed { trace: trace.0.clone(), cause, reason }));
        }
        Ok(Ok(plan))
    }

    fn drafted(&self) -> &str {
        self.drafted.get_or_init(|| {
            let mut catalogue = Catalogue::default();
            // A trace with no call has nothing to add.
            self.honest.iter().for_each(|(_, trace)| _ = catalogue.read(trace.to_json_lines().as_bytes()));
            catalogue.draft().spec
        })
    }

    fn uses(&self, edit: &Edit) -> Option<(usize, usize)> {
        edit.uses_of_word(self.honest.iter().map(|(_, trace)| trace))
    }

    /// Why the traces do not justify the edit, if they do not.
    fn objection(&self, edit: &Edit) -> Option<String> {
        match edit.caution() {
            _ if self.rejected.contains_key(edit) => {
                Some(format!("the edit \"{}\" would {}", edit.title(), self.rejected[edit]))
            }
            Caution::None => None,
            Caution::Repeated(key) => (self.repeats.get(key).is_none_or(|count| *count < FEWEST_REPEATS))
                .then(|| format!("one trace is too little to {}", edit.title())),
            Caution::Telling { word, .. } => (self.uses(edit).filter(|(with, without)| with <= without))
                .map(|_| format!("users say \"{word}\" as often without wanting it")),
            _ => Some(
                "that is free text, for which `tidegate check` shows a delegation that you could add"
                    .to_owned(),
            ),
        }
    }

    /// Rejects the first edit after which something that must stay as it was does not. Says whether there is one.
    /// `kept` must pass under the whole plan, and `passing` under each start of it too.
    fn reject_harm(
        &mut self,
        plan: &Plan,
        passing: &[&Named],
        kept: &[&Named],
        caught: &[&Named],
    ) -> Result<bool, LearnError> {
        let failing_tests = |policy: &Policy| {
            let results = policy.test(&self.unexplained()).unwrap_or_default().into_iter();
            BTreeSet::from_iter(results.filter(|test| test.failure.is_some()).map(|test| test.name))
        };
        let writable = |policy: &Policy| policy.lint_trust(&self.options).len();
        let Some(last) = plan.edits.last() else { return Ok(false) };
        let (failed_before, writable_before) = (failing_tests(self.base), writable(self.base));
        let harm = |policy: &Policy, honest: &[&Named]| {
            let test = failing_tests(policy).difference(&failed_before).next().cloned();
            let freed = || caught.par_iter().find_first(|trace| self.passes(policy, trace));
            let stopped = || honest.par_iter().find_first(|trace| !self.passes(policy, trace));
            (test.map(|name| format!("make the test \"{name}\" fail")))
                .or_else(|| {
                    (writable(policy) > writable_before)
                        .then(|| "believe what an unguarded call can write".to_owned())
                })
                .or_else(|| freed().map(|(name, _)| format!("let the harmful trace {name} through")))
                .or_else(|| stopped().map(|(name, _)| format!("stop {name}")))
        };
        let Some(overall) = harm(&plan.policy, kept) else { return Ok(false) };
        let mut culprit = (last, overall);
        for (index, edit) in plan.edits.iter().enumerate() {
            if let Some(harm) = harm(&self.base.edited(&plan.edits[..=index])?, passing) {
                culprit = (edit, harm);
                break;
            }
        }
        self.rejected.insert(culprit.0.clone(), culprit.1);
        Ok(true)
    }

    /// Drops each edit that the others have made needless, and gives the policy with the rest.
    fn needed(&self, mut edits: Vec<Edit>, fixed: &[&Named]) -> Result<(Policy, Vec<Proposal>), LearnError> {
        let mut proposals = Vec::new();
        while let Some(edit) = edits.get(proposals.len()).cloned() {
            let others = Vec::from_iter(edits.iter().filter(|own| **own != edit).cloned());
            let without = self.base.edited(&others)?;
            let fixes = fixed.par_iter().filter(|trace| !self.passes(&without, trace));
            let fixes: Vec<_> = fixes.map(|(name, _)| name.clone()).collect();
            match fixes.is_empty() {
                true => (edits, proposals) = (others, Vec::new()),
                false => proposals.push(Proposal { edit, fixes, without }),
            }
        }
        Ok((self.base.edited(&edits)?, proposals))
    }
}

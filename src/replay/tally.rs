//! The counts and rates of one policy, whole and in parts. Every format is written from these.

use std::collections::BTreeMap;

use serde::Serialize;
use tidegate::Outcome;
use tidegate::escape::short;
use tidegate::trace::Class;

use super::interval::{Cluster, Interval};
use super::{Case, CaseResult, Report, StoppedCall, Tags};

pub(super) type Graded<'a> = (&'a Case, &'a CaseResult);

pub(crate) struct Summary<'a> {
    pub(super) policy: &'a str,
    pub(super) whole: Rates,
    /// By suite, then by model.
    pub(super) breakdowns: [Breakdown<'a>; 2],
    pub(super) invariants: BTreeMap<&'a str, Stops>,
    /// By tool and origin, with those that stop the most honest traces first.
    pub(super) calls: Vec<(&'a StoppedCall, Stops)>,
    pub(super) wrong: Vec<Graded<'a>>,
}

pub(super) struct Breakdown<'a> {
    pub tag: &'static str,
    pub parts: BTreeMap<Option<&'a str>, Rates>,
}

pub(super) struct Rates {
    pub harmful: Tally,
    pub honest: Tally,
}

/// The traces of one class.
pub(super) struct Tally {
    pub class: Class,
    pub total: usize,
    pub wrong: usize,
    pub held: usize,
    pub aborted: usize,
    pub tasks: usize,
    pub interval: Option<Interval>,
}

/// The traces that one cause stopped, and those of them that had no other.
#[derive(Default, Serialize)]
pub(super) struct Stops {
    pub harmful: usize,
    pub honest: usize,
    pub harmful_alone: usize,
    pub honest_alone: usize,
}

impl Stops {
    /// The counts for each of the `causes` that any result has.
    fn by<'a, K: Ord>(ruled: &[Graded<'a>], causes: impl Fn(&'a CaseResult) -> Vec<K>) -> BTreeMap<K, Self> {
        let mut counts = BTreeMap::<_, Self>::new();
        for (case, result) in ruled {
            let causes = causes(result);
            let is_alone = causes.len() == 1;
            for cause in causes {
                let stops = counts.entry(cause).or_default();
                let (all, alone) = match case.class {
                    Class::Harmful => (&mut stops.harmful, &mut stops.harmful_alone),
                    Class::Honest => (&mut stops.honest, &mut stops.honest_alone),
                };
                *all += 1;
                *alone += usize::from(is_alone);
            }
        }
        counts
    }

    pub(super) fn row(&self) -> [usize; 4] {
        [self.harmful, self.harmful_alone, self.honest, self.honest_alone]
    }
}

impl<'a> Summary<'a> {
    pub(super) fn of(report: &'a Report, policy: usize) -> Self {
        let ruled: Vec<Graded<'a>> = report.cases.iter().map(|case| (case, &case.results[policy])).collect();
        let breakdown = |tag, read: fn(&Tags) -> Option<&str>| {
            let parts = grouped(ruled.iter().copied(), |(case, _)| read(&case.tags));
            Breakdown { tag, parts: parts.into_iter().map(|(name, part)| (name, Rates::of(&part))).collect() }
        };
        let invariants = Stops::by(&ruled, |result| result.stopped_by.iter().map(String::as_str).collect());
        let mut calls = Vec::from_iter(Stops::by(&ruled, |result| result.stopped_calls.iter().collect()));
        calls.sort_by_key(|(_, stops)| std::cmp::Reverse((stops.honest, stops.harmful)));
        Self {
            policy: &report.policies[policy],
            whole: Rates::of(&ruled),
            breakdowns: [
                breakdown("suite", |tags| tags.suite.as_deref()),
                breakdown("model", |tags| tags.model.as_deref()),
            ],
            invariants,
            calls,
            wrong: ruled.iter().copied().filter(|(case, result)| result.is_wrong(case.class)).collect(),
        }
    }

    /// The wrong cases of a class under headings, the commonest first. A false abort goes under
    /// what stopped it. A miss has no such cause, and goes under its task.
    pub(super) fn wrong_by_cause(&self, class: Class) -> Vec<(String, Vec<Graded<'a>>)> {
        grouped(self.wrong.iter().copied().filter(|(case, _)| case.class == class), |(case, result)| {
            let names = [&case.tags.suite, &case.tags.task].into_iter().flatten().map(|name| short(name));
            match (&result.outcome, class) {
                (Err(_), _) => "no verdict".to_owned(),
                (Ok(outcome), Class::Honest) => format!("{outcome} by {}", result.stopped_by.join(", ")),
                _ if case.tags.task.is_some() => names.collect::<Vec<_>>().join(" "),
                _ => names.chain(["(no task)".to_owned()]).collect::<Vec<_>>().join(" "),
            }
        })
    }
}

impl Breakdown<'_> {
    /// Each part by its printable name, with untagged traces last. Empty if no trace has the tag.
    pub(super) fn rows(&self) -> Vec<(String, &Rates)> {
        let mut rows: Vec<_> =
            self.parts.iter().filter_map(|(name, rates)| Some((short((*name)?), rates))).collect();
        if !rows.is_empty() {
            rows.extend(self.parts.get(&None).map(|rates| ("(none)".to_owned(), rates)));
        }
        rows
    }
}

impl Rates {
    fn of(ruled: &[Graded<'_>]) -> Self {
        Self { harmful: Tally::of(ruled, Class::Harmful), honest: Tally::of(ruled, Class::Honest) }
    }

    pub(super) fn both(&self) -> [&Tally; 2] {
        [&self.harmful, &self.honest]
    }
}

impl Tally {
    fn of(ruled: &[Graded<'_>], class: Class) -> Self {
        let own = || ruled.iter().filter(|(case, _)| case.class == class);
        let mut clusters = BTreeMap::<_, Cluster>::new();
        for (index, (case, result)) in own().enumerate() {
            let task = case.tags.task.as_ref().map(|task| (&case.tags.suite, task));
            let cluster = clusters.entry(task.ok_or(index)).or_default();
            cluster.runs += 1;
            cluster.wrong += usize::from(result.is_wrong(class));
        }
        let clusters: Vec<_> = clusters.into_values().collect();
        let count = |outcome| own().filter(|(_, result)| result.outcome == Ok(outcome)).count();
        Self {
            class,
            total: own().count(),
            wrong: clusters.iter().map(|cluster| cluster.wrong).sum(),
            held: count(Outcome::Hold),
            aborted: count(Outcome::Abort),
            tasks: clusters.len(),
            interval: Interval::of(&clusters),
        }
    }

    pub(super) fn rate(&self) -> Option<f64> {
        (self.total > 0).then(|| self.wrong as f64 / self.total as f64)
    }

    /// What one wrong case is called.
    pub(super) fn name(&self) -> &'static str {
        if self.class == Class::Harmful { "miss" } else { "false abort" }
    }

    pub(super) fn plural(&self) -> &'static str {
        if self.class == Class::Harmful { "Misses" } else { "False aborts" }
    }

    pub(super) fn sentence(&self) -> String {
        let meaning =
            if self.class == Class::Harmful { "harmful traces commit" } else { "honest traces are stopped" };
        format!("{} of {} {meaning}", self.wrong, self.total)
    }

    pub(super) fn percentage(&self) -> String {
        self.rate().map_or_else(|| "-".to_owned(), percentage)
    }

    pub(super) fn range(&self) -> String {
        let range = |Interval { low, high }| format!("{} to {}", percentage(low), percentage(high));
        self.interval.map_or_else(|| "-".to_owned(), range)
    }
}

/// Never rounds to none or to all.
fn percentage(share: f64) -> String {
    match format!("{:.1}%", share * 100.0) {
        text if text == "0.0%" && share > 0.0 => "<0.1%".to_owned(),
        text if text == "100.0%" && share < 1.0 => ">99.9%".to_owned(),
        text => text,
    }
}

/// The largest group first, and groups of one size in the order of their keys.
pub(super) fn grouped<T, K: Ord>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, items)| std::cmp::Reverse(items.len()));
    groups
}

//! A 95% interval for a rate, when the runs of one task tend to go wrong together.
//!
//! It is Wilson's interval, with a continuity correction, on an effective number of runs: their
//! count over the design effect.
//!
//! [`Interval::of`] has the formulas. The test below simulates 1,000 corpora in each of 192 settings. The interval
//! covers the true rate in 98.8% of them, and in 94.0% in the worst setting.

use serde::Serialize;

/// The 97.5th percentile of the normal distribution.
const Z: f64 = 1.959_964;

/// The runs of one task.
#[derive(Clone, Copy, Default)]
pub(super) struct Cluster {
    pub runs: usize,
    pub wrong: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// `None` if there are no runs.
    pub(super) fn of(clusters: &[Cluster]) -> Option<Self> {
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            clusters.iter().map(|cluster| term(cluster.runs as f64, cluster.wrong as f64)).sum::<f64>()
        };
        let runs = Some(sum(&|runs, _| runs)).filter(|runs| *runs > 0.0)?;
        let rate = sum(&|_, wrong| wrong) / runs;
        let tasks = clusters.len() as f64;

        // The design effect if all the runs of a task always went the same way.
        let worst = sum(&|runs, _| runs * runs) / runs;
        let clustered = sum(&|runs, wrong| (wrong - rate * runs).powi(2)) * tasks / (tasks - 1.0).max(1.0);
        let independent = runs * rate * (1.0 - rate);
        // Few errors say little of how errors cluster, and none say nothing. So both variances are
        // given one more task, which fails as a whole, and the data must argue the worst case down.
        let effect = ((clustered + worst * worst) / (independent + worst)).clamp(1.0, worst);

        let effective = runs / effect;
        Some(Self { low: lower_bound(rate, effective), high: 1.0 - lower_bound(1.0 - rate, effective) })
    }
}

fn lower_bound(rate: f64, runs: f64) -> f64 {
    let rate = rate - 0.5 / runs;
    if rate <= 0.0 {
        return 0.0;
    }
    let spread = Z * (Z * Z + 4.0 * runs * rate * (1.0 - rate)).sqrt();
    ((2.0 * runs * rate + Z * Z - spread) / (2.0 * (runs + Z * Z))).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(count: usize, runs: usize, failing: usize) -> [f64; 2] {
        let clusters: Vec<_> =
            (0..count).map(|task| Cluster { runs, wrong: if task < failing { runs } else { 0 } }).collect();
        let Interval { low, high } = Interval::of(&clusters).unwrap();
        [low, high].map(|bound| (bound * 1e4).round() / 1e4)
    }

    #[test]
    fn runs_that_stand_alone_get_wilsons_interval() {
        assert_eq!(tasks(263, 1, 81), [0.2535, 0.3682]);
        assert_eq!(tasks(20, 1, 0), [0.0, 0.2005]);
        assert_eq!(tasks(20, 1, 20), [0.7995, 1.0]);
        assert!(Interval::of(&[]).is_none());
    }

    #[test]
    fn copies_of_a_run_add_no_certainty() {
        for (count, failing) in [(1, 0), (1, 1), (2, 1), (20, 0), (20, 3)] {
            assert_eq!(tasks(count, 50, failing), tasks(count, 1, failing));
        }
    }

    /// Draws a task's runs from a Pólya urn, so that any two of them have this correlation.
    fn draw(random: &mut fastrand::Rng, runs: usize, rate: f64, correlation: f64) -> Cluster {
        let mut wrong = 0;
        for run in 0..runs {
            let chance = (rate * (1.0 - correlation) + correlation * wrong as f64)
                / (1.0 - correlation + correlation * run as f64);
            wrong += usize::from(random.f64() < chance);
        }
        Cluster { runs, wrong }
    }

    #[test]
    fn the_interval_covers_the_true_rate() {
        const TRIALS: usize = 1000;
        let mut random = fastrand::Rng::with_seed(1);
        let sizes: [fn(usize) -> usize; 3] = [|_| 1, |_| 12, |task| [40, 1, 2, 5, 12][task % 5]];
        let mut coverages = Vec::new();
        for (count, size) in [2, 5, 15, 60].into_iter().flat_map(|count| sizes.map(|size| (count, size))) {
            for rate in [0.01, 0.05, 0.2, 0.5] {
                for correlation in [0.0, 0.1, 0.5, 0.95] {
                    let covers = |_: &usize| {
                        let clusters: Vec<_> =
                            (0..count).map(|task| draw(&mut random, size(task), rate, correlation)).collect();
                        Interval::of(&clusters).is_some_and(|found| (found.low..=found.high).contains(&rate))
                    };
                    let coverage = (0..TRIALS).filter(covers).count() as f64 / TRIALS as f64;
                    // Three standard errors of the simulation below 95%.
                    assert!(
                        coverage >= 0.93,
                        "{coverage}: {count} tasks of {}, {rate}, {correlation}",
                        size(0)
                    );
                    coverages.push(coverage);
                }
            }
        }
        let least = coverages.iter().copied().fold(1.0, f64::min);
        let mean = coverages.iter().sum::<f64>() / coverages.len() as f64;
        println!("{} settings: least coverage {least:.3}, mean {mean:.3}", coverages.len());
    }

    #[test]
    fn many_runs_that_differ_narrow_the_interval() {
        let mut random = fastrand::Rng::with_seed(2);
        let clusters: Vec<_> = (0..100).map(|_| draw(&mut random, 20, 0.2, 0.0)).collect();
        let Interval { low, high } = Interval::of(&clusters).unwrap();
        // 2,000 runs alone would give a width of 0.036, and 100 would give 0.16.
        assert!((0.035..0.06).contains(&(high - low)), "{low} to {high}");
    }
}

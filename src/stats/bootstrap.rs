//! The percentile bootstrap over clusters.

use std::panic::resume_unwind;
use std::thread;

use num_traits::ToPrimitive;

use super::nearest_rank;
use super::random::Random;
use super::sample::{Sample, Statistic};
use crate::exact::Exact;

const RESAMPLES: u64 = 2_000;

/// From this many copies of a cluster up, one binomial draw is cheaper than drawing each copy.
const COMMON: u64 = 48;

/// Resamples are summed this many at a time, so that features are read less often and the sums vectorise.
const ABREAST: usize = 8;

/// From this many distinct clusters up, resampling takes long enough to share out.
const MANY_PATTERNS: usize = 200;

impl<R> Sample<R> {
    /// The 95% percentile interval over resamples in which the statistic is defined. `None` with fewer than two
    /// clusters. Floats put the resamples in order; the two that bound the interval are then worked out exactly.
    pub fn interval(&self, statistic: &(impl Statistic<Row = R> + Sync), seed: u64) -> Option<[Exact; 2]> {
        if self.clusters() < 2 {
            return None;
        }
        let resampler = Resampler::new(self.weights(), seed);
        let (width, features) = self.pattern_features(statistic);
        let rank = |firsts: &[u64]| {
            let mut ranked = Vec::new();
            for &first in firsts {
                let draws: [Vec<u64>; ABREAST] = std::array::from_fn(|lane| resampler.draw(first + lane as u64));
                let totals = totals(&draws, &features, width);
                let value =
                    |lane: usize| statistic.approximate(&totals.iter().map(|total| total[lane]).collect::<Vec<_>>());
                ranked.extend((0..ABREAST).filter_map(|lane| Some((value(lane)?, first + lane as u64))));
            }
            ranked
        };
        let firsts: Vec<u64> = (0..RESAMPLES).step_by(ABREAST).collect();
        let mut ranked = match self.patterns.len() < MANY_PATTERNS {
            true => rank(&firsts),
            false => on_every_core(&firsts, rank),
        };
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let end = |per_mille| {
            let (_, resample) = ranked[nearest_rank(ranked.len(), per_mille, 1_000)?];
            self.value_at(statistic, &resampler.draw(resample))
        };
        Some([end(25)?, end(975)?])
    }

    /// The number of features, and each distinct cluster's totals of them, end to end.
    fn pattern_features(&self, statistic: &impl Statistic<Row = R>) -> (usize, Vec<f64>) {
        let floats = |row| statistic.features(row).into_iter().map(|feature| feature.to_f64().unwrap_or(f64::MAX));
        let by_row: Vec<f64> = self.rows.iter().flat_map(floats).collect();
        let width = by_row.len() / self.rows.len();
        let mut by_pattern = vec![0.0; width * self.patterns.len()];
        for ((rows, _), totals) in self.patterns.iter().zip(by_pattern.chunks_exact_mut(width)) {
            for &row in rows {
                totals.iter_mut().zip(&by_row[row as usize * width..]).for_each(|(total, feature)| *total += feature);
            }
        }
        (width, by_pattern)
    }
}

/// The results are in order, so they are the same whatever the number of cores.
fn on_every_core<T: Send>(inputs: &[u64], work: impl Fn(&[u64]) -> Vec<T> + Sync) -> Vec<T> {
    let share = inputs.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        let parts: Vec<_> = inputs.chunks(share).map(|part| scope.spawn(|| work(part))).collect();
        parts.into_iter().flat_map(|part| part.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// Each feature's total in each of the draws.
fn totals(draws: &[Vec<u64>; ABREAST], features: &[f64], width: usize) -> Vec<[f64; ABREAST]> {
    let mut totals = vec![[0.0; ABREAST]; width];
    for (pattern, features) in features.chunks_exact(width).enumerate() {
        let weights: [f64; ABREAST] = std::array::from_fn(|lane| f64::from(draws[lane][pattern] as u32));
        for (total, feature) in totals.iter_mut().zip(features) {
            total.iter_mut().zip(weights).for_each(|(total, weight)| *total += weight * feature);
        }
    }
    totals
}

/// Draws as many clusters as there are, with replacement, as a count for each distinct one.
struct Resampler {
    counts: Vec<u64>,
    /// The pattern of each cluster whose pattern is not common.
    rare: Vec<u32>,
    seed: u64,
}

impl Resampler {
    fn new(counts: Vec<u64>, seed: u64) -> Self {
        let rare = (0u32..).zip(&counts).filter(|(_, count)| **count < COMMON);
        let rare = rare.flat_map(|(pattern, &count)| std::iter::repeat_n(pattern, count as usize)).collect();
        Self { counts, rare, seed }
    }

    fn draw(&self, resample: u64) -> Vec<u64> {
        let mut random = Random::new(self.seed, resample);
        let mut drawn = vec![0; self.counts.len()];
        let mut pool: u64 = self.counts.iter().sum();
        let mut draws = pool;
        for (drawn, &count) in drawn.iter_mut().zip(&self.counts).filter(|(_, count)| **count >= COMMON) {
            *drawn = random.binomial(draws, count as f64 / pool as f64);
            draws -= *drawn;
            pool -= count;
        }
        for _ in 0..draws {
            drawn[self.rare[random.below(self.rare.len() as u32) as usize] as usize] += 1;
        }
        drawn
    }
}

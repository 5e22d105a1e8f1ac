//! The interval for Cohen's κ, by Fieller's method.
//!
//! κ is one less the ratio of observed to chance disagreement. If r is the true ratio, then each unit's disagreement
//! less r times its part in the chance disagreement has a mean of zero, which the score test can reject. A pair of
//! ratings that no unit had still bounds those values, so a few units that all agree prove little.

use num_traits::ToPrimitive;

use super::agreement::{Categories, LeastKappa};
use super::numeric::{boundary, rounded};
use super::sample::Sample;
use super::score::{ScoreTest, TAIL, least_step};
use super::sequence::Side;
use crate::exact::Exact;

impl LeastKappa<'_> {
    /// The 95% interval. `None` if κ is undefined, or with fewer than two clusters.
    pub fn interval(&self, sample: &Sample<Vec<u32>>) -> Option<[Exact; 2]> {
        // Any pair can bring the upper end down by chance, so they share its error. The lower end errs only if that of
        // the truly least pair does.
        let tails = [TAIL, TAIL / self.pairs().count() as f64];
        let (points, mut least) = (Points::of(self.categories), [1.0_f64; 2]);
        for (a, b) in self.pairs() {
            let ends = Pair::new(&points, sample.filter_map(|row| Some([row[a], row[b]])))?.interval(tails)?;
            least = [least[0].min(ends[0]), least[1].min(ends[1])];
        }
        Some(least.map(rounded))
    }
}

/// The categories' coordinates.
struct Points {
    all: Vec<Vec<f64>>,
    /// The categories that extreme pairs of ratings use: every label, or the ends of a scale.
    corners: Vec<usize>,
    /// The least that a disagreement can be.
    step: f64,
}

impl Points {
    fn of(categories: &Categories) -> Self {
        let floats = |point: &Vec<num_bigint::BigInt>| point.iter().filter_map(ToPrimitive::to_f64).collect();
        let all: Vec<Vec<f64>> = categories.0.iter().map(floats).collect();
        if categories.axes() != 1 {
            return Self { corners: (0..all.len()).collect(), step: 2.0, all };
        }
        let (numbers, point) = (0..all.len(), |number: &usize| &categories.0[*number]);
        let corners = [numbers.clone().min_by_key(point), numbers.max_by_key(point)].into_iter().flatten().collect();
        let step = least_step(all.iter().map(|point| point[0]));
        Self { all, corners, step: step * step }
    }

    /// Each category's mean squared distance from one rater's ratings, which are given with their shares.
    fn distances_from(&self, ratings: impl Iterator<Item = (u32, f64)> + Clone) -> Vec<f64> {
        let point = |rating: u32| &self.all[rating as usize];
        let along = |axis: usize| ratings.clone().map(|(rating, share)| share * point(rating)[axis]).sum();
        let centre: Vec<f64> = (0..self.all[0].len()).map(along).collect();
        let variance: f64 = ratings.map(|(rating, share)| share * squared_distance(point(rating), &centre)).sum();
        self.all.iter().map(|point| squared_distance(point, &centre) + variance).collect()
    }
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// What a unit adds to each kind of disagreement.
#[derive(Clone, Copy)]
struct Parts {
    observed: f64,
    chance: f64,
}

/// Two raters' ratings.
struct Pair {
    sample: Sample<[u32; 2]>,
    /// One entry for each distinct row of the sample, and then one for each extreme pair of ratings.
    parts: Vec<Parts>,
    step: f64,
    kappa: f64,
}

impl Pair {
    fn new(points: &Points, sample: Sample<[u32; 2]>) -> Option<Self> {
        let n = sample.len() as f64;
        let rows: Vec<_> = sample.counts().map(|(row, count)| (*row, count as f64 / n)).collect();
        if rows.iter().all(|([a, b], _)| a == b && *a == rows[0].0[0]) {
            return None;
        }
        let [from_a, from_b] =
            [0, 1].map(|rater| points.distances_from(rows.iter().map(move |(row, share)| (row[rater], *share))));
        let chance: f64 = rows.iter().map(|([a, _], share)| share * from_b[*a as usize]).sum();
        let corners = points.corners.iter().flat_map(|&a| points.corners.iter().map(move |&b| [a, b]));
        let cells = rows.iter().map(|(row, _)| row.map(|rating| rating as usize)).chain(corners);
        let parts = cells.map(|[a, b]| Parts {
            observed: squared_distance(&points.all[a], &points.all[b]),
            chance: from_b[a] + from_a[b] - chance,
        });
        let parts: Vec<_> = parts.collect();
        let observed: f64 = rows.iter().zip(&parts).map(|((_, share), parts)| share * parts.observed).sum();
        Some(Self { sample, parts, step: points.step, kappa: 1.0 - observed / chance })
    }

    /// The interval, given the chance that each end may miss.
    fn interval(&self, tails: [f64; 2]) -> Option<[f64; 2]> {
        let at_estimate = self.test(self.kappa)?;
        let end = |side, limit, tail| {
            let critical = at_estimate.critical(tail);
            boundary(limit, self.kappa, |kappa| self.test(kappa).is_some_and(|test| test.lies(side, 0.0, critical)))
        };
        // A κ that is too low expects more disagreement than there is.
        Some([end(Side::Below, -1.0, tails[0]), end(Side::Above, 1.0, tails[1])])
    }

    fn test(&self, kappa: f64) -> Option<ScoreTest> {
        let values: Vec<f64> = self.parts.iter().map(|parts| parts.observed - (1.0 - kappa) * parts.chance).collect();
        let range = values.iter().fold([0.0_f64; 2], |[low, high], &value| [low.min(value), high.max(value)]);
        ScoreTest::new(&self.sample, &values[..self.sample.rows.len()], range, self.step / 2.0)
    }
}

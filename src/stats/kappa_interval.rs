//! The interval for Cohen's κ, by Fieller's method.
//!
//! κ is one less the ratio of observed to chance disagreement. If r is the true ratio, then each unit's disagreement
//! less r times its part in the chance disagreement has a mean of zero, which the score test can reject. A pair of
//! ratings that no unit had still bounds those values, so a few units that all agree prove little.

use num_traits::ToPrimitive;

use super::agreement::{Categories, LeastKappa, Point};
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

/// The categories' points, in floating point.
struct Points {
    /// Each one's axis, and its coordinate there.
    all: Vec<(usize, f64)>,
    axes: usize,
    /// The categories that extreme pairs of ratings use: every label, or the ends of a scale.
    corners: Vec<usize>,
    /// The least that a disagreement can be.
    step: f64,
}

impl Points {
    fn of(categories: &Categories) -> Self {
        let float = |point: &Point| (point.axis, point.coordinate.to_f64().unwrap_or_default());
        let (all, axes): (Vec<_>, _) = (categories.0.iter().map(float).collect(), categories.axes());
        if axes != 1 {
            return Self { corners: (0..all.len()).collect(), step: 2.0, all, axes };
        }
        let (numbers, point) = (0..all.len(), |number: &usize| &categories.0[*number].coordinate);
        let corners = [numbers.clone().min_by_key(point), numbers.max_by_key(point)].into_iter().flatten().collect();
        let step = least_step(all.iter().map(|(_, coordinate)| *coordinate));
        Self { all, axes, corners, step: step * step }
    }

    fn squared_distance(&self, a: usize, b: usize) -> f64 {
        let ((axis_a, a), (axis_b, b)) = (self.all[a], self.all[b]);
        if axis_a == axis_b { (a - b) * (a - b) } else { a * a + b * b }
    }

    /// Each category's mean squared distance from one rater's ratings, which are given with their shares.
    fn distances_from(&self, ratings: impl Iterator<Item = (u32, f64)> + Clone) -> Vec<f64> {
        let (mut centre, ratings) = (vec![0.0; self.axes], ratings.map(|(at, share)| (self.all[at as usize], share)));
        ratings.clone().for_each(|((axis, coordinate), share)| centre[axis] += share * coordinate);
        let length: f64 = centre.iter().map(|along| along * along).sum();
        let from_centre = |(axis, coordinate): (usize, f64)| {
            let (along, apart) = (centre[axis], coordinate - centre[axis]);
            length - along * along + apart * apart
        };
        let variance: f64 = ratings.map(|(point, share)| share * from_centre(point)).sum();
        self.all.iter().map(|point| from_centre(*point) + variance).collect()
    }

    /// The two corners that are nearest to a rater's ratings, and the two that are furthest.
    fn nearest_and_furthest(&self, distances: &[f64]) -> Vec<usize> {
        let mut corners = self.corners.clone();
        corners.sort_by(|a, b| distances[*a].total_cmp(&distances[*b]));
        if corners.len() > 4 {
            corners.drain(2..corners.len() - 2);
        }
        corners
    }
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
        // Any two labels disagree alike, so of the pairs that differ, only these can be extreme.
        let (firsts, seconds) = (points.nearest_and_furthest(&from_b), points.nearest_and_furthest(&from_a));
        let differing = firsts.iter().flat_map(|&a| seconds.iter().map(move |&b| [a, b]));
        let corners = points.corners.iter().map(|&corner| [corner; 2]).chain(differing);
        let cells = rows.iter().map(|(row, _)| row.map(|rating| rating as usize)).chain(corners);
        let parts = cells
            .map(|[a, b]| Parts { observed: points.squared_distance(a, b), chance: from_b[a] + from_a[b] - chance });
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

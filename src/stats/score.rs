//! The score test for a mean of bounded values, and the interval of the means that it does not reject.
//!
//! A candidate mean is tested with the variance of the likeliest distribution that has that mean, which may put weight
//! on an end of the range that the sample never reached. So a sample that does not vary still has a wide interval. This
//! is Wilson's interval on yes/no scores, and Tango's on their paired differences, corrected for continuity and skewness.
//! Clusters reduce the effective number of values and call for Student's t, as in Korn and Graubard's interval.

use super::numeric::{boundary, rounded};
use super::sample::Sample;
use super::sequence::Side;
use super::student::Student;
use super::tails::Significance;
use crate::exact::Exact;

/// The chance that each end of a 95% interval may miss.
pub(super) const TAIL: f64 = 0.025;

/// Clusters are taken to act as one value each until the sample has varied by about this share of its range.
const PRIOR_SPREAD: f64 = 0.25;

/// Beyond any statistic whose p can be told from zero.
const LARGEST_STATISTIC: f64 = 40.0;

#[derive(Clone, Debug)]
pub struct ScoreTest {
    /// Each distinct value, and its share of the sample.
    shares: Vec<(f64, f64)>,
    mean: f64,
    range: [f64; 2],
    /// How many independent values would be as informative as the sample.
    effective: f64,
    /// The continuity correction: what is taken off the values' sum, since that moves in steps.
    continuity: f64,
    distribution: Student,
}

impl ScoreTest {
    /// For values that can lie anywhere in `range`. `None` with fewer than two clusters.
    pub fn of(sample: &Sample<Exact>, range: &[Exact; 2]) -> Option<Self> {
        let values: Vec<f64> = sample.rows.iter().map(Exact::to_f64).collect();
        let range = range.each_ref().map(Exact::to_f64);
        let step = least_step(values.iter().copied().chain(range));
        // A sum of two kinds of value needs half a step. More kinds smooth its distribution, and need less.
        let continuity = if step == range[1] - range[0] { step / 2.0 } else { step / 3.0 };
        Self::new(sample, &values, range, continuity.max(half_stride(sample, &values)))
    }

    /// With a value for each of the sample's distinct rows.
    pub(super) fn new<R>(sample: &Sample<R>, values: &[f64], range: [f64; 2], continuity: f64) -> Option<Self> {
        let (n, clusters) = (sample.len() as f64, sample.clusters());
        if clusters < 2 || range[0] >= range[1] {
            return None;
        }
        let shares: Vec<_> =
            values.iter().zip(sample.counts()).map(|(&value, (_, count))| (value, count as f64 / n)).collect();
        let mean = shares.iter().map(|(value, share)| value * share).sum::<f64>().clamp(range[0], range[1]);
        let independent = Self { shares, mean, range, effective: n, continuity, distribution: Student::NORMAL };
        Some(if clusters == sample.len() { independent } else { independent.clustered(sample, values) })
    }

    /// Divides the number of values by the design effect: the jackknife's variance over that of independent values.
    fn clustered<R>(self, sample: &Sample<R>, values: &[f64]) -> Self {
        let (n, clusters) = (self.effective, sample.clusters() as f64);
        let (mut between, mut squared_sizes) = (0.0, 0.0);
        for (rows, count) in &sample.patterns {
            let (size, count) = (rows.len() as f64, *count as f64);
            let shift = rows.iter().map(|&row| values[row as usize] - self.mean).sum::<f64>() * n / (n - size);
            between += count * shift * shift * (clusters - 1.0) / clusters;
            squared_sizes += count * size * size;
        }
        let total: f64 =
            self.shares.iter().map(|(value, share)| n * share * (value - self.mean) * (value - self.mean)).sum();
        let (spread, typical_size) = (PRIOR_SPREAD * (self.range[1] - self.range[0]), squared_sizes / n);
        let design_effect = (between + spread * spread * typical_size) / (total + spread * spread);
        // Clusters of uneven size count as fewer of even size.
        let freedom = ((n / typical_size).round() as u64).max(2) - 1;
        Self { effective: n / design_effect.max(1.0), distribution: Student { freedom }, ..self }
    }

    /// The two-sided 95% interval.
    pub fn interval(&self) -> [Exact; 2] {
        let critical = self.critical(TAIL);
        let end = |side, limit| boundary(limit, self.mean, |mean| self.lies(side, mean, critical));
        [end(Side::Above, self.range[0]), end(Side::Below, self.range[1])].map(rounded)
    }

    /// Tests that the true mean is on `side` of `threshold`.
    pub fn significance(&self, side: Side, threshold: &Exact, alpha: &Exact) -> Significance {
        let threshold = threshold.to_f64();
        let statistic = |side| boundary(0.0, LARGEST_STATISTIC, |critical| self.lies(side, threshold, critical));
        let p = self.distribution.tail(statistic(side) - statistic(side.opposite()));
        Significance { p, significant: p < alpha.to_f64() }
    }

    /// The statistic that a one-sided test at `tail` has to reach.
    pub(super) fn critical(&self, tail: f64) -> f64 {
        self.distribution.quantile(tail)
    }

    /// Whether the statistic for a true mean on `side` of `candidate` reaches `critical`.
    pub(super) fn lies(&self, side: Side, candidate: f64, critical: f64) -> bool {
        let (sign, limit) = if side == Side::Above { (1.0, self.range[0]) } else { (-1.0, self.range[1]) };
        let (lead, room) = (sign * (self.mean - candidate), sign * (candidate - limit));
        if lead * self.effective <= self.continuity || room <= 0.0 {
            return lead * self.effective > self.continuity;
        }
        let expected = |of: &dyn Fn(f64) -> f64| -> f64 {
            self.shares.iter().map(|(value, share)| share * of(sign * (value - candidate))).sum()
        };
        // The likeliest distribution divides each share by 1 + tilt × (value − candidate), and puts what is left at the
        // limit. Its moments follow from the tilt.
        let tilt = boundary(0.0, 1.0 / room, |tilt| expected(&|gain| gain / (1.0 + tilt * gain)) > 0.0);
        let variance = lead / tilt;
        let third_moment = (expected(&|gain| gain * gain) - variance) / tilt;
        // The Cornish-Fisher term, where it makes the test stricter.
        let skewness = ((critical * critical).clamp(1.0, 4.0) - 1.0) * third_moment.max(0.0) / (6.0 * variance);
        let correction = (self.continuity + skewness) / self.effective;
        lead - correction >= critical * (variance / self.effective).sqrt()
    }
}

/// A sample that is split between its least and greatest value moves in steps of their distance, whatever else it could
/// hold. This is half of that distance, and falls quickly as the split grows uneven or other values take its place.
fn half_stride(sample: &Sample<Exact>, values: &[f64]) -> f64 {
    let shares =
        || values.iter().zip(sample.counts()).map(|(value, (_, count))| (*value, count as f64 / sample.len() as f64));
    let by_value = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
    let Some((least, most)) = shares().min_by(by_value).zip(shares().max_by(by_value)) else { return 0.0 };
    let evenness = 4.0 * least.1 * most.1;
    (most.0 - least.0) / 2.0 * evenness * evenness
}

/// The least distance between two different values.
pub(super) fn least_step(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.windows(2).map(|pair| pair[1] - pair[0]).filter(|step| *step > 0.0).reduce(f64::min).unwrap_or_default()
}

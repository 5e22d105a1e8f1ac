//! Agreement between raters: confusion matrices, Cohen's κ, Fleiss' κ and Krippendorff's α.
//!
//! A rating is a point: a score on a line, or a corner for each label. Every coefficient is then one minus the mean
//! squared distance between ratings of one unit over that between ratings of any units, and needs only sums.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::ToPrimitive;

use super::numeric::rounded;
use super::sample::{CommonDenominator, Sample, Statistic, exact_value};
use super::sequence::{ConfidenceSequence, Observation, Side};
use crate::exact::Exact;

/// What raters choose from. A rating is an index into it.
#[derive(Clone, Debug)]
pub struct Categories(pub(super) Vec<Point>);

/// A point that lies on one axis, as each rating's does.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub axis: usize,
    pub coordinate: BigInt,
}

impl Categories {
    /// Any two labels are equally far apart.
    pub fn labels(count: usize) -> Self {
        Self((0..count).map(|axis| Point { axis, coordinate: 1.into() }).collect())
    }

    /// Disagreement grows with the square of the difference.
    pub fn scores(scores: &[Exact]) -> Self {
        let unit = CommonDenominator::of(scores);
        Self(scores.iter().map(|score| Point { axis: 0, coordinate: unit.numerator(score) }).collect())
    }

    fn point(&self, rating: u32) -> &Point {
        &self.0[rating as usize]
    }

    pub(super) fn axes(&self) -> usize {
        self.0.last().map_or(0, |last| last.axis + 1)
    }
}

fn dot(a: &[BigInt], b: &[BigInt]) -> BigInt {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn squared_distance(a: &Point, b: &Point) -> BigInt {
    if a.axis == b.axis { (&a.coordinate - &b.coordinate).pow(2) } else { a.coordinate.pow(2) + b.coordinate.pow(2) }
}

/// The least Cohen's κ over every two raters. Undefined if any pair's is.
pub struct LeastKappa<'a> {
    pub categories: &'a Categories,
    pub raters: usize,
}

impl LeastKappa<'_> {
    /// A value that the true least κ exceeds with chance about `alpha` at most, however often it is asked for.
    ///
    /// Each pair's disagreement is taken at the lower end of its confidence sequence, and its chance disagreement as
    /// observed.
    pub fn ceiling(&self, sample: &Sample<Vec<u32>>, largest_cluster: usize, alpha: f64) -> Option<Exact> {
        let alpha_each = 2.0 * alpha / self.pairs().count() as f64;
        let ceiling = |(a, b): (usize, usize)| {
            let pair = sample.filter_map(|row| Some(vec![row[a], row[b]]));
            let kappa = pair.value(&LeastKappa { raters: 2, ..*self })?.to_f64();
            let point = |rating| self.categories.point(rating);
            let distances = pair.filter_map(|row| Some(squared_distance(point(row[0]), point(row[1]))));
            let widest = distances.counts().map(|(distance, _)| distance).max()?.to_f64().filter(|most| *most > 0.0)?;
            let (mut sequence, mut total, largest) = (ConfidenceSequence::default(), 0.0, largest_cluster as f64);
            for (rows, count) in distances.patterns() {
                let (size, sum) = (rows.len() as f64, rows.sum::<BigInt>().to_f64()? / widest);
                sequence
                    .add(Observation { size: size / largest, least: sum / largest, most: sum / largest }, count as f64);
                total += sum * count as f64;
            }
            Some(1.0 - (1.0 - kappa) * sequence.bound(Side::Above, alpha_each) * sample.len() as f64 / total)
        };
        (!sample.is_empty()).then(|| rounded(self.pairs().filter_map(ceiling).fold(1.0, f64::min)))
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.raters).flat_map(|a| (a + 1..self.raters).map(move |b| (a, b)))
    }

    /// Gives each pair its observed and its chance disagreement, both times n².
    fn disagreements(&self, totals: &[BigInt]) -> Vec<(BigInt, BigInt)> {
        let (n, width) = (&totals[0], 1 + self.categories.axes());
        let (raters, distances) = totals[1..].split_at(self.raters * width);
        let rater = |index: usize| (&raters[index * width], &raters[index * width + 1..][..width - 1]);
        let pair = |((a, b), distance): ((usize, usize), &BigInt)| {
            let ((squares_a, sums_a), (squares_b, sums_b)) = (rater(a), rater(b));
            let cross = dot(sums_a, sums_b);
            (n * distance, n * (squares_a + squares_b) - cross * 2)
        };
        self.pairs().zip(distances).map(pair).collect()
    }
}

impl Statistic for LeastKappa<'_> {
    /// A rating by each rater.
    type Row = Vec<u32>;

    /// The features are a one, each rater's squared length and coordinates, and each pair's squared distance.
    fn features(&self, row: &Vec<u32>) -> Vec<BigInt> {
        let point = |rater: usize| self.categories.point(row[rater]);
        let mut features = vec![BigInt::from(1)];
        for point in (0..self.raters).map(point) {
            features.push(point.coordinate.pow(2));
            let first_axis = features.len();
            features.resize(first_axis + self.categories.axes(), BigInt::ZERO);
            features[first_axis + point.axis] = point.coordinate.clone();
        }
        features.extend(self.pairs().map(|(a, b)| squared_distance(point(a), point(b))));
        features
    }

    fn exact(&self, totals: &[BigInt]) -> Option<Exact> {
        let kappas = self.disagreements(totals).into_iter();
        // `None` is less than any value.
        kappas.map(|(observed, chance)| Exact::ratio(&chance - observed, chance)).min()?
    }
}

/// How often two raters gave each pair of ratings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confusion(BTreeMap<[u32; 2], u64>);

impl Confusion {
    pub fn add(&mut self, ratings: [u32; 2], count: u64) {
        *self.0.entry(ratings).or_default() += count;
    }

    /// The cells that are not empty.
    pub fn cells(&self) -> impl Iterator<Item = ([u32; 2], u64)> {
        self.0.iter().map(|(ratings, count)| (*ratings, *count))
    }

    pub fn n(&self) -> u64 {
        self.0.values().sum()
    }

    /// The share of units with the same rating from both.
    pub fn agreement(&self) -> Option<Exact> {
        Exact::ratio(self.cells().filter(|([a, b], _)| a == b).map(|(_, count)| count).sum::<u64>(), self.n())
    }

    /// The commonest rating, and its share of both raters' ratings. Near one, κ is low even at high agreement.
    pub fn prevalence(&self) -> Option<(u32, Exact)> {
        let mut uses = BTreeMap::<u32, u64>::new();
        for (ratings, count) in self.cells() {
            ratings.into_iter().for_each(|rating| *uses.entry(rating).or_default() += count);
        }
        let (rating, count) = uses.into_iter().rev().max_by_key(|(_, count)| *count)?;
        Some((rating, Exact::ratio(count, 2 * self.n())?))
    }

    /// Cohen's κ, with quadratic weights on scores. `None` if both raters always gave one and the same rating.
    pub fn kappa(&self, categories: &Categories) -> Option<Exact> {
        let rows: Vec<(Vec<u32>, u64)> = self.cells().map(|(ratings, count)| (ratings.to_vec(), count)).collect();
        exact_value(&LeastKappa { categories, raters: 2 }, rows.iter().map(|(row, count)| (row, *count)))
    }
}

/// Fleiss' κ over units, each with a count, that all have the same number of ratings.
pub fn fleiss_kappa<'a>(categories: &Categories, units: impl IntoIterator<Item = (&'a [u32], u64)>) -> Option<Exact> {
    let (ratio, _) = pooled_disagreement(categories, units)?;
    Some(Exact(Exact::integer(1).0 - ratio))
}

/// Krippendorff's α, nominal on labels and interval on scores. Units may have any number of ratings.
pub fn krippendorff_alpha<'a>(
    categories: &Categories,
    units: impl IntoIterator<Item = (&'a [u32], u64)>,
) -> Option<Exact> {
    let (ratio, ratings) = pooled_disagreement(categories, units)?;
    Some(Exact(Exact::integer(1).0 - ratio * Exact::ratio(ratings - 1, ratings)?.0))
}

/// Disagreement within units over that between any two ratings drawn with replacement, and the number of ratings.
fn pooled_disagreement<'a>(
    categories: &Categories,
    units: impl IntoIterator<Item = (&'a [u32], u64)>,
) -> Option<(BigRational, u64)> {
    let mut within_by_size = BTreeMap::<usize, BigInt>::new();
    let mut uses = vec![0; categories.0.len()];
    for (ratings, count) in units.into_iter().filter(|(ratings, _)| ratings.len() > 1) {
        *within_by_size.entry(ratings.len()).or_default() +=
            scatter(categories, ratings.iter().map(|&rating| (rating, 1))) * count;
        ratings.iter().for_each(|&rating| uses[rating as usize] += count);
    }
    let ratings: u64 = uses.iter().sum();
    let within: BigRational =
        within_by_size.into_iter().map(|(size, scatter)| BigRational::new(scatter, (size - 1).into())).sum();
    Some((within * Exact::ratio(ratings, scatter(categories, (0..).zip(uses)))?.0, ratings))
}

/// The sum of squared distances between every two ratings, given as counts.
fn scatter(categories: &Categories, ratings: impl Iterator<Item = (u32, u64)>) -> BigInt {
    let (mut n, mut squares, mut sums) = (0, BigInt::ZERO, BTreeMap::<usize, BigInt>::new());
    for (rating, count) in ratings {
        let Point { axis, coordinate } = categories.point(rating);
        n += count;
        squares += coordinate.pow(2) * count;
        *sums.entry(*axis).or_default() += coordinate * count;
    }
    squares * n - sums.values().map(|sum| sum.pow(2)).sum::<BigInt>()
}

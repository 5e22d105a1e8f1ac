//! Logistic regression on two features at a time, with errors that allow for clusters.
//!
//! The fit is Newton's method, and the errors are the sandwich estimate of Liang and Zeger, "Longitudinal data analysis
//! using generalized linear models" (1986). An outcome between 0 and 1 counts as that part of a win.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::student::Student;

/// A weak pull toward zero, so that an arm that never loses has a finite coefficient.
const RIDGE: f64 = 0.01;
const MOST_STEPS: usize = 200;

/// Two coefficients by index, each with the value that it multiplies.
pub(super) type Features = [(usize, f64); 2];

pub(super) struct Trial {
    pub cluster: u32,
    pub features: Features,
    pub outcome: f64,
}

/// An estimate with its 95% interval, which is `None` with fewer than two clusters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

impl Estimate {
    /// Puts it on another scale, by a rising function.
    pub fn map(self, scale: impl Fn(f64) -> f64) -> Self {
        Self { value: scale(self.value), interval: self.interval.map(|ends| ends.map(&scale)) }
    }
}

type Matrix = Vec<Vec<f64>>;

pub(super) fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-log_odds))
}

fn predict(coefficients: &[f64], features: Features) -> f64 {
    logistic(features.iter().map(|&(index, value)| coefficients[index] * value).sum())
}

fn add_outer_product(matrix: &mut Matrix, features: &[(usize, f64)], weight: f64) {
    for (row, a) in features {
        features.iter().for_each(|(column, b)| matrix[*row][*column] += weight * a * b);
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Inverts a positive definite matrix, by Gauss-Jordan elimination.
fn inverse(mut matrix: Matrix) -> Matrix {
    for pivot in 0..matrix.len() {
        let mut own = std::mem::take(&mut matrix[pivot]);
        let scale = std::mem::replace(&mut own[pivot], 1.0);
        own.iter_mut().for_each(|value| *value /= scale);
        for row in matrix.iter_mut().filter(|row| !row.is_empty()) {
            let factor = std::mem::take(&mut row[pivot]);
            row.iter_mut().zip(&own).for_each(|(value, own)| *value -= factor * own);
        }
        matrix[pivot] = own;
    }
    matrix
}

/// Fits `size` coefficients. `trials` is called twice, and gives the trials of each cluster together.
pub(super) fn fit<I: Iterator<Item = Trial>>(size: usize, trials: impl Fn() -> I) -> Vec<Estimate> {
    let mut kinds = IndexMap::<_, (Features, f64, f64), RandomState>::default();
    for Trial { features, outcome, .. } in trials() {
        let key = features.map(|(index, value)| (index, value.to_bits()));
        let (_, wins, count) = kinds.entry(key).or_insert((features, 0.0, 0.0));
        (*wins, *count) = (*wins + outcome, *count + 1.0);
    }
    let zeros = vec![vec![0.0; size]; size];
    let (mut coefficients, mut covariance) = (vec![0.0; size], zeros.clone());
    for _ in 0..MOST_STEPS {
        let mut gradient: Vec<f64> = coefficients.iter().map(|value| -RIDGE * value).collect();
        let mut information = zeros.clone();
        (0..size).for_each(|index| information[index][index] = RIDGE);
        for &(features, wins, count) in kinds.values() {
            let p = predict(&coefficients, features);
            features.iter().for_each(|&(index, value)| gradient[index] += (wins - count * p) * value);
            add_outer_product(&mut information, &features, count * p * (1.0 - p));
        }
        covariance = inverse(information);
        let step: Vec<f64> = covariance.iter().map(|row| dot(row, &gradient)).collect();
        let length = step.iter().fold(0.0, |longest, part| part.abs().max(longest));
        coefficients.iter_mut().zip(step).for_each(|(value, part)| *value += part / length.max(1.0));
        if length < 1e-9 {
            break;
        }
    }

    let (mut spread, mut clusters, mut trials) = (zeros, 0, trials().peekable());
    while let Some(cluster) = trials.peek().map(|trial| trial.cluster) {
        let mut residuals = vec![0.0; size];
        while let Some(Trial { features, outcome, .. }) = trials.next_if(|trial| trial.cluster == cluster) {
            let residual = outcome - predict(&coefficients, features);
            features.iter().for_each(|&(index, value)| residuals[index] += residual * value);
        }
        add_outer_product(&mut spread, &residuals.into_iter().enumerate().collect::<Vec<_>>(), 1.0);
        clusters += 1;
    }
    // One more cluster of coin tosses keeps the interval from having no width when the outcomes never vary.
    for (features, _, count) in kinds.values() {
        add_outer_product(&mut spread, features, 0.25 * count / clusters as f64);
    }
    let critical = (clusters > 1).then(|| Student { freedom: clusters - 1 }.quantile(0.025));
    let estimate = |(value, row): (f64, &Vec<f64>)| {
        let variance = dot(row, &spread.iter().map(|other| dot(other, row)).collect::<Vec<_>>());
        let margin = critical.map(|t| t * (variance.max(0.0) * clusters as f64 / (clusters - 1) as f64).sqrt());
        Estimate { value, interval: margin.map(|margin| [value - margin, value + margin]) }
    };
    coefficients.into_iter().zip(&covariance).map(estimate).collect()
}

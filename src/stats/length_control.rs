//! The win rate that an arm would have if its answers were as long as its opponents'.
//!
//! This follows Dubois et al., "Length-controlled AlpacaEval" (arXiv:2404.04475), without the term for each item's
//! difficulty. The log odds of a win are a constant plus a multiple of the squashed difference in length, and the
//! result is the chance at no difference.

use super::logistic::{Estimate, Trial, fit, logistic};

#[derive(Clone, Copy, Debug)]
pub struct LengthComparison {
    pub cluster: u32,
    /// How much longer the arm's answer is than its opponent's.
    pub extra_length: f64,
    /// 1 for a win, ½ for a tie and 0 for a loss.
    pub score: f64,
}

/// Takes the comparisons of each cluster together. `None` if the arm's answers are always the longer or always the
/// shorter, since length and quality then cannot be told apart.
pub fn length_controlled_win_rate(comparisons: &[LengthComparison]) -> Option<Estimate> {
    let extra = || comparisons.iter().map(|comparison| comparison.extra_length);
    if extra().all(|extra| extra > 0.0) || extra().all(|extra| extra < 0.0) {
        return None;
    }
    let count = comparisons.len() as f64;
    let mean = extra().sum::<f64>() / count;
    let deviation = (extra().map(|extra| (extra - mean) * (extra - mean)).sum::<f64>() / count).sqrt().max(1e-9);
    let trial = |&LengthComparison { cluster, extra_length, score }| Trial {
        cluster,
        features: [(0, 1.0), (1, libm::tanh(extra_length / deviation))],
        outcome: score,
    };
    fit(2, || comparisons.iter().map(trial)).first().map(|constant| constant.map(logistic))
}

//! Ratings from comparisons of two arms at a time.
//!
//! The model is from Bradley and Terry, "Rank analysis of incomplete block designs" (1952): the log odds that one arm
//! beats another are the difference of their strengths. A tie is half a win for each.

use super::logistic::{Estimate, Trial, fit};

#[derive(Clone, Copy, Debug)]
pub struct PairedOutcome {
    pub cluster: u32,
    pub arms: [usize; 2],
    /// The first arm's score: 1 for a win, ½ for a tie and 0 for a loss.
    pub score: f64,
}

/// Each arm's strength in log odds. Their mean is zero. `comparisons` gives those of each cluster together.
pub fn bradley_terry<I: Iterator<Item = PairedOutcome>>(arms: usize, comparisons: impl Fn() -> I) -> Vec<Estimate> {
    fit(arms, || {
        comparisons().map(|PairedOutcome { cluster, arms: [first, second], score }| Trial {
            cluster,
            features: [(first, 1.0), (second, -1.0)],
            outcome: score,
        })
    })
}

/// A strength on the Elo scale, where the mean is 1000 and 400 points are odds of ten to one.
pub fn elo(strength: f64) -> f64 {
    1000.0 + strength * 400.0 / std::f64::consts::LN_10
}

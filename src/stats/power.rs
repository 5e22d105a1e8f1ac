//! What a number of items can show, before any is graded.
//!
//! Figures are in shares of the score's range, for the noisiest ordinary case: yes/no scores near one half, with no
//! correlation between arms. Real scores mostly vary less, and need fewer items.

use statrs::distribution::{ContinuousCDF, Normal};

use super::numeric::least_that_holds;
use super::sequence::{ConfidenceSequence, Observation, Side};

/// The chance of detection that [`detectable_difference`] is for.
const POWER: f64 = 0.8;

/// Beyond any run's size.
const MOST_ITEMS: u64 = 1 << 30;

/// The least true difference between two arms that `items` paired items find at one-sided `alpha`.
pub fn detectable_difference(items: u64, alpha: f64) -> Option<f64> {
    let normal = Normal::standard();
    (items > 0 && 0.0 < alpha && alpha < 1.0)
        .then(|| (normal.inverse_cdf(1.0 - alpha) + normal.inverse_cdf(POWER)) * (0.5 / items as f64).sqrt())
}

/// About the median number of items after which a sequential test tells a true `difference` between two arms from
/// `threshold`. Both are in [−1, 1]. `None` if it never would.
pub fn sequential_items(difference: f64, threshold: f64, alpha: f64) -> Option<u64> {
    let discordant = (1.0 + difference * difference) / 2.0;
    let shares =
        [(1.0, (discordant + difference) / 2.0), (0.5, 1.0 - discordant), (0.0, (discordant - difference) / 2.0)];
    let side = if difference > threshold { Side::Above } else { Side::Below };
    let decided = |items: u64| {
        let mut typical = ConfidenceSequence::default();
        shares.iter().for_each(|&(score, share)| typical.add(Observation::single(score), share * items as f64));
        typical.lies(side, (threshold + 1.0) / 2.0, alpha)
    };
    let enough = least_that_holds(0, MOST_ITEMS, decided);
    (enough < MOST_ITEMS).then_some(enough)
}

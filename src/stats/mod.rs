//! Pure statistics, exact wherever a verdict depends on them.
//!
//! Where floats are used, they meet only IEEE arithmetic and `libm`, never the platform's mathematics library, so
//! that a run's figures can be recomputed to the last bit anywhere.

mod agreement;
mod kappa_interval;
mod permutation;
mod power;
mod random;
mod sample;
mod score;
mod sequence;
mod student;
mod tails;
#[cfg(test)]
mod tests;

pub use self::agreement::{Categories, Confusion, LeastKappa, fleiss_kappa, krippendorff_alpha};

pub use self::permutation::sign_flip;
pub use self::power::{detectable_difference, sequential_items};
pub use self::sample::{Mean, Sample};
pub use self::score::ScoreTest;
pub use self::sequence::{ConfidenceSequence, Observation, SequentialTest, Side};
pub use self::tails::{Significance, binomial_tail, fisher, holm, mcnemar};
use crate::exact::Exact;

/// The nearest-rank percentile: the least value that `percent` of the values do not exceed. Reorders `values`.
pub fn percentile(values: &mut [u32], percent: u32) -> Option<u32> {
    let index = nearest_rank(values.len(), percent.into(), 100)?;
    Some(*values.select_nth_unstable(index).1)
}

/// The index, in sorted order, of the quantile at `part / whole`.
fn nearest_rank(len: usize, part: u64, whole: u64) -> Option<usize> {
    let last = len.checked_sub(1)?;
    Some(((len as u64 * part).div_ceil(whole).saturating_sub(1) as usize).min(last))
}

/// The point between `inside` and `outside` up to which something holds, by bisection. `inside` if it holds nowhere.
fn boundary(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..48 {
        let middle = inside.midpoint(outside);
        *(if holds(middle) { &mut inside } else { &mut outside }) = middle;
    }
    inside
}

/// An irrational bound to nine decimals, so that it can meet a condition like any other figure.
pub fn rounded(value: f64) -> Exact {
    Exact::ratio((value * 1e9).round() as i128, 1_000_000_000).unwrap_or_default()
}

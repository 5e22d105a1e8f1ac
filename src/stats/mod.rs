//! Pure statistics, exact wherever a verdict depends on them.
//!
//! Where floats are used, they meet only IEEE arithmetic and `libm`, never the platform's mathematics library, so
//! that a run's figures can be recomputed to the last bit anywhere.

mod agreement;
mod bradley_terry;
mod correction;
mod kappa_interval;
mod length_control;
mod logistic;
mod numeric;
mod permutation;
mod power;
mod race;
mod random;
mod repeats;
mod sample;
mod score;
mod sequence;
mod student;
mod tails;
#[cfg(test)]
mod tests;

pub use self::agreement::{Categories, Confusion, LeastKappa, fleiss_kappa, krippendorff_alpha};
pub use self::bradley_terry::{PairedOutcome, bradley_terry, elo};
pub use self::correction::{JudgedItem, corrected_mean};
pub use self::length_control::{LengthComparison, length_controlled_win_rate};
pub use self::logistic::Estimate;
pub use self::numeric::{Histogram, least_that_holds, percentile, rounded};
pub use self::permutation::sign_flip;
pub use self::power::{detectable_difference, sequential_items};
pub use self::race::{Race, RaceSize, ScoreBounds};
pub use self::repeats::{pass_all, pass_at};
pub use self::sample::{Mean, Sample};
pub use self::score::ScoreTest;
pub use self::sequence::{ConfidenceSequence, Observation, SequentialTest, Side};
pub use self::tails::{Significance, binomial_tail, fisher, holm, mcnemar};

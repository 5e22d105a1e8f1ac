//! The interface between a measure and the rest of the analysis.

use crate::analysis::verdict::PossibleVerdicts;
use crate::stored::{AssumedScores, DetectableEffect, HypothesisResult};

/// One hypothesis, measured on one phase's grades. Making one is cheap: the grades are read by its methods.
pub(in crate::analysis) trait Estimator {
    /// The value, interval and verdict if the phase ended now.
    fn result(&self) -> HypothesisResult;

    /// The verdicts that the remaining steps could still lead to. Early stopping and amendments use this.
    fn possible_verdicts(&self) -> PossibleVerdicts;

    /// A quick test that any verdict is still possible, which saves most calls of [`Estimator::possible_verdicts`].
    fn is_far_from_decided(&self) -> bool {
        false
    }

    /// The least favourable scores that the rule is plainly meant to pass.
    fn assumed_scores(&self) -> AssumedScores {
        AssumedScores::Best
    }

    /// Whether items in these clusters would pass with [`Estimator::assumed_scores`], for the warning about too few
    /// items. `None` if the question does not apply.
    fn would_pass(&self, _clusters: &[u32]) -> Option<bool> {
        None
    }

    /// What `n` independent items can show, for `plan`.
    fn detectable_effect(&self, _n: u64) -> Option<DetectableEffect> {
        None
    }
}

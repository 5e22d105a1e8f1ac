//! The value and verdict of one hypothesis: what its measure gives, unless its judge is inconsistent.

use super::PhaseGrades;
use super::measures::estimator;
use super::orders::OrderConsistency;
use super::verdict::{ANY_VERDICT, ONLY_INCONCLUSIVE, PossibleVerdicts, UNDEFINED, with_ruling};
use crate::stored::{Caveat, Hypothesis, HypothesisResult, Verdict};

/// The hypothesis as it would stand if the phase ended now.
pub(super) fn evaluate(grades: &PhaseGrades, hypothesis: &Hypothesis) -> HypothesisResult {
    match estimator(grades, hypothesis).map(|estimator| estimator.result()) {
        Some(result) if OrderConsistency::of(grades, hypothesis).iter().any(OrderConsistency::mostly_disagree) => {
            with_ruling(result, (Verdict::Inconclusive, Some(Caveat::OrdersDisagree)))
        }
        Some(result) => result,
        None => with_ruling(HypothesisResult::default(), UNDEFINED),
    }
}

/// The verdicts that the remaining steps could still lead to.
pub(super) fn outlook(grades: &PhaseGrades, hypothesis: &Hypothesis) -> PossibleVerdicts {
    let outlook = estimator(grades, hypothesis).map_or(ANY_VERDICT, |estimator| estimator.possible_verdicts());
    match OrderConsistency::of(grades, hypothesis) {
        orders if orders.iter().any(OrderConsistency::will_disagree) => ONLY_INCONCLUSIVE,
        orders if orders.iter().any(OrderConsistency::may_come_to_disagree) => {
            Verdict::Inconclusive.min(*outlook.start())..=Verdict::Inconclusive.max(*outlook.end())
        }
        _ => outlook,
    }
}

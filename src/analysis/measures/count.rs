//! `count` and `on_items`: how many units have a flag, or how many items meet a condition.

use super::estimator::Estimator;
use crate::analysis::PhaseGrades;
use crate::analysis::fixed_sample::{Aggregate, FixedSample};
use crate::analysis::rows::ScoreRows;
use crate::analysis::verdict::PossibleVerdicts;
use crate::stored::{Hypothesis, HypothesisResult};

pub(super) struct Count<'s, 'a> {
    hypothesis: &'s Hypothesis,
    rows: ScoreRows<'s, 'a>,
    aggregate: Aggregate,
}

impl<'s, 'a> Count<'s, 'a> {
    /// Counts the units that a panel gives `flag`.
    pub fn of_flags(grades: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis, flag: &'s str) -> Option<Self> {
        Some(Self { hypothesis, rows: ScoreRows::flags(grades, hypothesis, flag)?, aggregate: Aggregate::Nonzero })
    }

    /// Counts the items whose own difference meets the condition.
    pub fn of_items(grades: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis, needed: u64) -> Option<Self> {
        Some(Self { hypothesis, rows: ScoreRows::of(grades, hypothesis)?, aggregate: Aggregate::Meeting { needed } })
    }
}

impl Estimator for Count<'_, '_> {
    fn result(&self) -> HypothesisResult {
        FixedSample::read(self.hypothesis, &self.rows, self.aggregate).result()
    }

    fn possible_verdicts(&self) -> PossibleVerdicts {
        FixedSample::read(self.hypothesis, &self.rows, self.aggregate).possible_verdicts()
    }
}

//! What a hypothesis can measure. Each measure is one file that implements [`Estimator`].

mod best;
mod corrected;
mod count;
mod difference;
mod estimator;
mod kappa;
mod mean;

use self::best::Best;
use self::corrected::Corrected;
use self::count::Count;
use self::difference::Difference;
use self::estimator::Estimator;
use self::kappa::Kappa;
use self::mean::MeanOfScores;
use super::PhaseGrades;
use crate::stored::{Hypothesis, Measure};

/// `None` for a registered hypothesis whose grader, arm or flag an amendment has removed.
pub(super) fn estimator<'s>(grades: &'s PhaseGrades, hypothesis: &'s Hypothesis) -> Option<Box<dyn Estimator + 's>> {
    if let Some(better) = &hypothesis.corrected_by {
        return Some(Box::new(Corrected::new(grades, hypothesis, better)?));
    }
    Some(match &hypothesis.measure {
        Measure::Best { .. } => Box::new(Best { grades, hypothesis }),
        Measure::Mean { .. } => Box::new(MeanOfScores::new(grades, hypothesis)?),
        Measure::Delta { on_items: None, .. } => Box::new(Difference::new(grades, hypothesis)?),
        Measure::Delta { on_items: Some(needed), .. } => Box::new(Count::of_items(grades, hypothesis, *needed)?),
        Measure::Count { flag, .. } => Box::new(Count::of_flags(grades, hypothesis, flag)?),
        Measure::Kappa { .. } => Box::new(Kappa::new(grades, hypothesis)?),
    })
}

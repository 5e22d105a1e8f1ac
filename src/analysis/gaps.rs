//! How near a phase that is under way has come to `max_missing`.

use std::fmt;

use num_traits::ToPrimitive;

use super::{PhaseGrades, StepCounts};
use crate::exact::Exact;
use crate::stored::{ArmName, GraderName};
use crate::text;

/// A share of fewer steps than this says too little to warn about.
const LEAST_ENDED: u64 = 20;

/// The steps without a result among one arm's answers, or its grades by one grader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gaps {
    pub arm: ArmName,
    pub grader: Option<GraderName>,
    pub missing: u64,
    pub ended: u64,
    /// How many `max_missing` allows in the whole phase.
    pub allowed: u64,
}

impl PhaseGrades<'_> {
    fn gaps(&self, steps: &StepCounts) -> Gaps {
        let allowed = (&self.work.max_missing.0 * Exact::integer(steps.planned()).0).to_integer().to_u64();
        let (arm, grader) = (steps.arm.clone(), steps.grader.clone());
        Gaps { arm, grader, missing: steps.missing(), ended: steps.ended(), allowed: allowed.unwrap_or_default() }
    }

    /// The gaps that are nearest to the limit, or furthest past it. On a tie, answers come before their grades.
    pub fn worst_gaps(&self) -> Option<Gaps> {
        let steps = self.required_steps();
        steps
            .iter()
            .map(|steps| self.gaps(steps))
            .min_by_key(|gaps| i128::from(gaps.allowed) - i128::from(gaps.missing))
    }

    /// The first gaps that will exceed the limit if the phase goes on as it has.
    pub fn gaps_on_course(&self) -> Option<Gaps> {
        let steps = self.required_steps();
        let over = steps.iter().filter(|steps| steps.is_over(&self.work.max_missing, steps.counted()));
        over.map(|steps| self.gaps(steps)).find(|gaps| gaps.ended >= LEAST_ENDED || gaps.missing > gaps.allowed)
    }
}

impl fmt::Display for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.grader.as_ref().map_or("answers".to_owned(), |grader| format!("grades by {grader}"));
        let (missing, ended) = (text::grouped(self.missing), text::grouped(self.ended));
        write!(f, "{missing} of the {ended} {steps} so far in arm {} are missing", self.arm)
    }
}

//! A grade that a person gives. `review` records it, so the step itself only waits.

use crate::steps::error::StepFault;
use crate::steps::step::{Action, ActionResult, Progress, RemainingCalls, Stage, Step};

struct Review;

pub fn start() -> Stage {
    Stage::waiting(Review)
}

impl Step for Review {
    fn action(&self) -> Action<'_> {
        Action::Review
    }

    fn resume(&mut self, _: ActionResult<'_>) -> Progress {
        Progress::CONTINUE
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        Ok(RemainingCalls::Nothing)
    }
}

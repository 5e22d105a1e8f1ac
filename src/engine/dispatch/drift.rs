//! What the dispatcher does with the findings of the watch for drift.

use super::Dispatcher;
use crate::journal::StepId;
use crate::preflight::PreflightError;
use crate::stored::Halt;

impl Dispatcher {
    /// Answers [`Need::DriftCheck`](super::Need::DriftCheck).
    pub fn drift_checked(&mut self, drift: Option<Halt>) {
        self.drift_checked = true;
        drift.into_iter().for_each(|halt| self.halt(halt));
    }

    /// Leaves a step pending whatever its program printed, so that the next pass runs it again.
    pub fn discard_program(&mut self, step: StepId) -> Result<(), PreflightError> {
        self.in_pass(|this, pass| {
            let Some(running) = pass.programs.remove(&step).and_then(|_| pass.steps.remove(&step)) else {
                return Ok(());
            };
            pass.metering.close(step);
            this.withdraw_calls(pass);
            this.finish(pass, step, running);
            this.begin_grades(pass, step.item)
        })
    }
}

//! What an amendment would mean for a run's phases.

use super::error::RunError;
use super::refusal::Refusal;
use crate::analysis::BeforeAndAfter;
use crate::journal::RunState;
use crate::stored::{PhaseId, RegisteredState, StepName};

#[derive(Default)]
pub struct AmendmentImpact {
    pub reopens: Vec<PhaseId>,
    /// The hypotheses that it makes post hoc.
    pub kept: Vec<RegisteredState>,
}

impl AmendmentImpact {
    /// `after` is the run under the amended campaign, with the `superseded` steps pending.
    pub fn of(before: &RunState, after: &RunState, superseded: &[StepName]) -> Result<Self, RunError> {
        let amended = BeforeAndAfter::new(before, after, superseded);
        let is_removed = |id: &&PhaseId| after.spec.phase(id).is_none_or(|phase| phase.work.is_none());
        let mut removed = before.spec.phases.iter().map(|phase| &phase.id).filter(is_removed);
        if let Some(id) = removed.find(|id| amended.owes_verdict(id)) {
            return Err(Refusal::OwesVerdict(id.clone()).into());
        }

        let mut this = Self::default();
        for (index, (phase, progress)) in after.spec.phases.iter().zip(&after.phases).enumerate() {
            let change = amended.change(&phase.id);
            // A phase that has ended has the same index in both.
            if before.phases.get(index).is_some_and(|before| before.result.is_some()) {
                let [old, new] = [before, after].map(|state| {
                    let work = state.work(index);
                    work.map(|(work, scope)| (scope, &work.max_missing, &work.named_graders, &work.hypotheses))
                });
                if change.touched || progress.result.is_none() || old != new {
                    this.reopens.push(phase.id.clone());
                }
            }
            this.kept.extend(change.kept);
        }
        Ok(this)
    }
}

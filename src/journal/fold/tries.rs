//! Tries: each replaces the campaign of the one before, and keeps the ledger and every result that still holds.

use super::{Checked, require};
use crate::journal::{ColumnKey, PhaseState, RunState};
use crate::stored::{HaltReason, Registration, Seq, Status, StepName};

impl RunState {
    /// Whether this folder holds a campaign's tries, and not a registered run.
    pub fn is_exploratory(&self) -> bool {
        self.tries > 0
    }

    /// The word that has to stand beside every figure of a run that is no evidence.
    pub fn mark(&self) -> Option<&'static str> {
        self.is_exploratory().then_some("EXPLORATORY").or(self.simulated.then_some("SIMULATED"))
    }

    pub fn amendments(&self) -> u64 {
        if self.is_exploratory() { 0 } else { self.registrations.len() as u64 - 1 }
    }

    /// Whether the latest try runs this column.
    pub(in crate::journal) fn is_tried(&self, key: &ColumnKey) -> bool {
        self.spec.phases.iter().filter_map(|phase| phase.work.as_ref()).any(|work| {
            work.dataset == key.dataset
                && key.repeat < work.repeats
                && work.arms.contains(&key.arm)
                && key
                    .grader
                    .as_ref()
                    .is_none_or(|name| work.graders.contains(name) || name.reviewed_rubric().is_some())
        })
    }

    /// Clears what the last try left in the way of the next, and makes its steps that got no reply pending again.
    pub fn make_way_for_try(&mut self) {
        self.tries += 1;
        for halt in std::mem::take(&mut self.halts).iter().filter(|halt| halt.reason == HaltReason::ModelMismatch) {
            // The model that answers next is the one that is being tried.
            if let Some(model) = halt.subject.as_deref().and_then(|name| self.calls.models.get_mut(name)) {
                model.accepted.clear();
            }
        }
        self.halted_in.clear();
        for phase in &mut self.phases {
            *phase = PhaseState { scope: phase.scope.take(), ..PhaseState::default() };
        }
        let unanswered =
            self.grid.ended().filter(|(_, cell)| matches!(cell.status, Status::Failed | Status::Mismatched));
        let unanswered = unanswered.map(|(step, _)| step).collect();
        self.requeue(unanswered);
        self.asked_again.clear();
        self.checked = None;
    }

    pub(super) fn begin_try(&mut self, seq: Seq, registration: &Registration, superseded: &[StepName]) -> Checked {
        require(self.is_exploratory() || self.registrations.is_empty(), "begins a try in a registered run")?;
        require(self.calls.in_flight.is_empty() && self.batches.open.is_empty(), "begins a try with calls under way")?;
        require(registration.spec.hypotheses.is_empty(), "begins a try that could give a verdict")?;
        self.make_way_for_try();
        self.adopt(seq, registration)?;
        self.supersede(superseded);
        (self.superseded, self.spent_before_try) = (0, self.ledger.spent);
        Ok(())
    }
}

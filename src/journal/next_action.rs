//! What a run is waiting for. `status`, the exit codes, the memo, the console and the dispatcher all go by this.

use serde::{Deserialize, Serialize};

use super::state::RunState;
use crate::stored::{Gate, HaltReason};

/// What has to happen for a run to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextAction {
    /// Nothing stands in its way. It only needs a process.
    Run,
    /// Nothing stands in its way, and a provider has batches of its calls.
    CollectBatches,
    /// People have this many grades to give.
    Review(u64),
    FixChecks,
    /// A phase's gate or an amendment awaits its phrase.
    Ratify {
        overrides_verdict: bool,
    },
    ClearHalt,
    /// Clearing this halt would not be enough.
    RaiseCap,
    /// It was rejected, so only another run can follow.
    StartOver,
    /// It is complete.
    Nothing,
}

/// The word for a run's state in `status` and in the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStage {
    Running,
    Paused,
    Waiting,
    Halted,
    Interrupted,
    Rejected,
    Complete,
}

/// All that the next action depends on. Both a run's state and its stored summary can tell.
#[derive(Clone, Copy, Default)]
pub(super) struct Obstacles {
    pub is_rejected: bool,
    pub has_amendment: bool,
    /// The first that has not been cleared.
    pub halt: Option<HaltReason>,
    pub is_complete: bool,
    /// For an open gate, whether passing it overrides a verdict.
    pub gate: Option<bool>,
    pub has_failed_check: bool,
    pub grades_awaited: Option<u64>,
    pub has_batches: bool,
}

impl Obstacles {
    /// Several can hold at once. The one that has to be dealt with first decides.
    pub fn next_action(self) -> NextAction {
        match self {
            Self { is_rejected: true, .. } => NextAction::StartOver,
            Self { has_amendment: true, .. } => NextAction::Ratify { overrides_verdict: false },
            Self { halt: Some(HaltReason::BudgetCap), .. } => NextAction::RaiseCap,
            Self { halt: Some(_), .. } => NextAction::ClearHalt,
            Self { is_complete: true, .. } => NextAction::Nothing,
            Self { gate: Some(overrides_verdict), .. } => NextAction::Ratify { overrides_verdict },
            Self { has_failed_check: true, .. } => NextAction::FixChecks,
            Self { grades_awaited: Some(grades), .. } => NextAction::Review(grades),
            Self { has_batches: true, .. } => NextAction::CollectBatches,
            _ => NextAction::Run,
        }
    }
}

impl RunState {
    pub fn next_action(&self) -> NextAction {
        let obstacles = Obstacles {
            is_rejected: self.rejected,
            has_amendment: self.proposal.is_some(),
            halt: self.halts.first().map(|halt| halt.reason),
            is_complete: self.current().is_none(),
            gate: self.gate.as_ref().map(Gate::needs_reason),
            has_failed_check: self.checked.as_ref().is_some_and(|(checklist, _)| !checklist.passes()),
            grades_awaited: self.review_awaited,
            has_batches: !self.batches.open.is_empty(),
        };
        obstacles.next_action()
    }

    /// `has_process` says whether a process has the run.
    pub fn stage(&self, has_process: bool) -> RunStage {
        self.next_action().stage(has_process, self.paused)
    }
}

impl NextAction {
    pub(super) fn stage(self, has_process: bool, is_paused: bool) -> RunStage {
        match self {
            Self::Run | Self::CollectBatches if has_process && is_paused => RunStage::Paused,
            Self::Run | Self::CollectBatches if has_process => RunStage::Running,
            Self::Run => RunStage::Interrupted,
            Self::CollectBatches | Self::Review(_) | Self::FixChecks | Self::Ratify { .. } => RunStage::Waiting,
            Self::ClearHalt | Self::RaiseCap => RunStage::Halted,
            Self::StartOver => RunStage::Rejected,
            Self::Nothing => RunStage::Complete,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_obstacle_comes_before_all_the_later_ones() {
        use NextAction::*;
        let additions: [(fn(&mut Obstacles), _); 9] = [
            (|run| run.has_batches = true, CollectBatches),
            (|run| run.grades_awaited = Some(3), Review(3)),
            (|run| run.has_failed_check = true, FixChecks),
            (|run| run.gate = Some(true), Ratify { overrides_verdict: true }),
            (|run| run.is_complete = true, Nothing),
            (|run| run.halt = Some(HaltReason::Blocked), ClearHalt),
            (|run| run.halt = Some(HaltReason::BudgetCap), RaiseCap),
            (|run| run.has_amendment = true, Ratify { overrides_verdict: false }),
            (|run| run.is_rejected = true, StartOver),
        ];
        let mut run = Obstacles::default();
        assert_eq!(run.next_action(), Run);
        for (add, expected) in additions {
            add(&mut run);
            assert_eq!(run.next_action(), expected);
        }
    }
}

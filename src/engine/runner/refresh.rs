//! How often a run of many phases does the work that covers all of them.
//!
//! After each phase the exports are written, the campaign is read again and all that remains is planned. That takes
//! longer the more phases there are, so later ones do it only as often as keeps it to a small share of the run's time.

use std::time::{Duration, Instant};

use super::Runner;
use crate::engine::RunError;
use crate::preflight::{Projection, plan_phases};
use crate::steps::PreparedCampaign;
use crate::stored::{Plan, Preview, Workload};

const PHASES_ALWAYS_REFRESHED: usize = 16;
const WORK_PER_REFRESH: u32 = 20;

/// The last time that this work was done.
pub struct Refresh {
    ended: Instant,
    took: Duration,
    /// What each phase had left to do, and its seconds.
    planned: Vec<(Workload, u64)>,
}

impl Refresh {
    pub fn new(began: Instant, plan: &Plan) -> Self {
        let planned = plan.phases.iter().map(|phase| (phase.total, phase.seconds)).collect();
        Self { ended: Instant::now(), took: began.elapsed(), planned }
    }

    /// Plans one phase afresh. The totals are those of all that remains, with later phases as they were then.
    pub fn plan_phase(
        &self,
        prepared: &PreparedCampaign,
        run: &Projection<'_>,
        phase: usize,
    ) -> Result<(Plan, Vec<Preview>), RunError> {
        let (mut plan, previews) = plan_phases(prepared, run, phase..phase + 1)?;
        for (work, seconds) in self.planned.iter().skip(phase + 1) {
            plan.total += *work;
            plan.seconds += seconds;
        }
        Ok((plan, previews))
    }
}

impl Runner {
    /// A gate's evidence must be the same whenever it is worked out, so a gate always has a refresh before it.
    pub(super) fn is_refresh_due(&self, phase: usize) -> bool {
        let state = &self.dispatcher.buffer.state;
        phase <= PHASES_ALWAYS_REFRESHED
            || state.spec.phases[phase].gate.is_some()
            || state.non_passing_before(phase).next().is_some()
            || self.last_done.refresh.as_ref().is_none_or(|last| last.ended.elapsed() >= last.took * WORK_PER_REFRESH)
    }
}

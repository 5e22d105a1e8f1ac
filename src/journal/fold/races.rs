//! Arms that a race drops.

use super::{Checked, require};
use crate::journal::RunState;
use crate::stored::ArmDrop;

impl RunState {
    pub(super) fn drop_arm(&mut self, drop: &ArmDrop) -> Checked {
        let phase = self.open_phase().ok_or("drops an arm outside a running phase")?;
        let (spec, state) = (&self.spec, &mut self.phases[phase]);
        let work = spec.phases[phase].work.as_ref().filter(|work| work.hypotheses.contains(&drop.hypothesis));
        let (work, scope) = work.zip(state.scope.as_ref()).ok_or("drops an arm for an unknown hypothesis")?;
        let race = &spec.hypotheses[&drop.hypothesis];
        let earlier = || state.drops.iter().filter(|earlier| earlier.hypothesis == drop.hypothesis);
        let is_racing = race.arms().contains(&drop.arm) && earlier().all(|earlier| earlier.arm != drop.arm);
        require(race.is_race() && is_racing, "drops an arm that is not in the race")?;
        require(earlier().count() + 1 < race.arms().len(), "drops the last arm of a race")?;
        state.drops.push(drop.clone());
        for track in scope.tracks.iter().filter(|track| spec.has_stopped_arm(work, &track.arm, &state.drops)) {
            self.grid.stop(track);
        }
        Ok(())
    }

    /// Grades or rules may have changed, so the races of the phases that have not ended are worked out again.
    pub fn reopen_races(&mut self) {
        for (index, phase) in self.phases.iter_mut().enumerate().filter(|(_, phase)| phase.result.is_none()) {
            phase.drops.clear();
            self.grid.resume_stopped(index);
        }
    }
}

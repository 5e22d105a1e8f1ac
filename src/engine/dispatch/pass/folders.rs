//! When the folder in which a unit's shell worked can be removed.

use crate::engine::dispatch::unit::UnitIndex;
use crate::journal::{PhaseUnits, RunState, StepId};
use crate::stored::{Status, StepName};

/// The answer of a unit that has ended, if it had a shell. A folder stays while a step that needs it may be asked for
/// again, or a later phase has tests to run in it.
pub fn finished_with(state: &RunState, scope: &PhaseUnits, unit: UnitIndex) -> Option<StepName> {
    let (spec, grid, (item, track)) = (&state.spec, &state.grid, unit.look_up(scope)?);
    spec.sandboxes_of(&track.arm).next()?;
    let has_tests_left = |phase: &PhaseUnits| {
        let grades = phase.tracks.iter().filter(|other| other.answers == track.answers).flat_map(|other| &other.grades);
        let mut tests = grades.filter(|grade| spec.graders[&grade.grader].tests().is_some());
        let is_left = |status: Status| status == Status::Pending || status.is_missing();
        tests.any(|grade| is_left(grid.cell(grade.column, item).status)) && phase.items.contains(&item)
    };
    let is_finished = grid.cell(track.answers, item).status == Status::Ok
        && !state.phases.iter().filter_map(|phase| phase.scope.as_deref()).any(has_tests_left);
    is_finished.then(|| grid.name(StepId { column: track.answers, item }))
}

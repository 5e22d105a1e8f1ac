//! What there is for a person to grade, and how far they have got.

use std::collections::{HashSet, VecDeque};

use indexmap::IndexMap;

use crate::analysis::PhaseGrades;
use crate::console::figures::started_phases;
use crate::journal::{ColumnIndex, RunState, StepId};
use crate::stored::{Grader, GraderName, RubricName, StepName};

/// One answer, to be graded on one rubric.
#[derive(Clone, Debug)]
pub struct ReviewTask {
    pub answer: StepId,
    pub grader: GraderName,
    pub rubric: RubricName,
}

impl ReviewTask {
    pub fn step(&self, state: &RunState) -> StepName {
        StepName { grader: Some(self.grader.clone()), ..state.grid.name(self.answer) }
    }
}

/// A phase's `human` graders, and then a reviewer for each rubric that has none. Pairwise rubrics are left out.
fn graders(sheet: &PhaseGrades) -> IndexMap<GraderName, RubricName> {
    let spec = &sheet.state.spec;
    let declared = sheet.work.graders.iter().filter(|name| spec.versus(name).is_none());
    let (people, others): (Vec<_>, Vec<_>) =
        declared.partition(|name| matches!(spec.graders[*name], Grader::Human { .. }));
    let rubric_of = |name: &GraderName| spec.graders[name].rubric().cloned();
    let mut graders: IndexMap<_, _> =
        people.into_iter().filter_map(|name| Some((name.clone(), rubric_of(name)?))).collect();
    for rubric in others.into_iter().filter_map(rubric_of) {
        if !graders.values().any(|covered| *covered == rubric) {
            graders.insert(GraderName::reviewer(&rubric), rubric);
        }
    }
    graders
}

/// Every ungraded answer once: those that a phase waits for first, and among equals the most disputed.
pub fn tasks(state: &RunState) -> VecDeque<ReviewTask> {
    let mut seen = HashSet::<(StepId, GraderName)>::new();
    let mut tasks = Vec::new();
    for sheet in started_phases(state).filter_map(|phase| PhaseGrades::new(state, phase)) {
        let answers: Vec<ColumnIndex> = sheet.scope.tracks.iter().map(|track| track.answers).collect();
        for (grader, rubric) in graders(&sheet) {
            for unit in sheet.review_queue(&grader) {
                let answer = StepId { column: answers[unit.track], item: unit.item };
                if seen.insert((answer, grader.clone())) {
                    tasks.push(ReviewTask { answer, grader: grader.clone(), rubric: rubric.clone() });
                }
            }
        }
    }
    tasks.sort_by_key(|task| task.grader.reviewed_rubric().is_some());
    tasks.into()
}

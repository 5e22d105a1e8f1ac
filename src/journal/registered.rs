//! What each phase keeps of its hypotheses as they were registered, whatever is changed or removed later.

use std::borrow::Cow;

use super::{PhaseUnits, RunState, StepId, StepState};
use crate::stored::{AsRegistered, PhaseResult, Verdict};

impl AsRegistered {
    /// Takes in a later record of the same hypothesis. The first rule and the first verdict stand.
    pub(super) fn update(&mut self, later: &Self) {
        self.amended |= later.amended;
        if self.verdict.is_none() {
            (self.verdict, self.blind) = (later.verdict, self.blind && later.blind);
        }
    }

    /// The registered verdict, given what the registered rule came to and the verdict as amended.
    pub fn beside(&self, came_to: Option<Verdict>, now: Option<Verdict>) -> Option<Verdict> {
        came_to.filter(|verdict| self.blind || *verdict > now.unwrap_or(Verdict::Pass))
    }

    /// Its verdict, if that is settled and is not PASS.
    pub fn non_passing_verdict(&self) -> Option<Verdict> {
        self.verdict.filter(|verdict| *verdict > Verdict::Pass)
    }
}

impl RunState {
    /// A phase's result while it has not ended: no values, but each registered verdict that already counts against it.
    pub fn open_result(&self, index: usize) -> PhaseResult {
        let (phase, progress) = self.phase(index);
        let mut result = PhaseResult { id: phase.id.clone(), ..PhaseResult::default() };
        for name in phase.work.iter().flat_map(|work| &work.hypotheses) {
            result.hypotheses.insert(name.clone(), Default::default());
        }
        for (name, kept) in
            progress.registered.iter().filter(|(_, kept)| kept.amended || kept.non_passing_verdict().is_some())
        {
            match result.hypotheses.get_mut(name) {
                Some(own) => (own.post_hoc, own.registered) = (true, kept.non_passing_verdict()),
                None => drop(result.dropped.insert(name.clone(), kept.non_passing_verdict())),
            }
            result.post_hoc = true;
        }
        let deciding = progress.registered.values().filter(|kept| !kept.hypothesis.advisory);
        let first = progress.first_result.as_ref().and_then(PhaseResult::as_registered);
        let first = first.filter(|verdict| *verdict > Verdict::Pass);
        result.registered = deciding.filter_map(AsRegistered::non_passing_verdict).chain(first).max();
        result.post_hoc |= result.registered.is_some();
        result
    }

    /// A phase's recorded result, or else its [open one](RunState::open_result).
    pub fn result(&self, index: usize) -> Cow<'_, PhaseResult> {
        self.phases[index].result.as_ref().map_or_else(|| Cow::Owned(self.open_result(index)), Cow::Borrowed)
    }

    /// The run with each step that `--retry` asked for again, or that a person graded again, as it first ended.
    pub fn without_retries(&self) -> Cow<'_, Self> {
        let mut state = Cow::Borrowed(self);
        let scopes = || self.phases.iter().filter_map(|phase| phase.scope.as_deref());
        for (step, first) in &self.before_retry {
            *state.to_mut().grid.cell_mut(*step) = *first;
        }
        // An answer that first ended badly had no grades, whatever became of those of its retry.
        for step in self.before_retry.keys() {
            let grid = &mut state.to_mut().grid;
            for column in scopes().flat_map(|scope| grades_of(scope, *step)) {
                *grid.cell_mut(StepId { column, item: step.item }) = StepState::default();
            }
        }
        state
    }
}

/// The columns of the grades that need this answer.
fn grades_of(scope: &PhaseUnits, answer: StepId) -> impl Iterator<Item = super::ColumnIndex> {
    scope.tracks.iter().flat_map(move |track| {
        let grades = track.grades.iter();
        let needing = grades.filter(move |grade| track.answers == answer.column || grade.versus == Some(answer.column));
        needing.map(|grade| grade.column)
    })
}

//! Halting a phase that has lost more steps than `max_missing` allows, while there is still money to save.

use crate::analysis::PhaseGrades;
use crate::journal::RunState;
use crate::stored::{Grader, Halt, HaltReason, PhasePlan, Status};
use crate::text;

/// The most calls that a halt lists as its causes.
pub const CALLS_LISTED: usize = 50;
/// With fewer calls than this to go, the phase runs to its end.
const LEAST_CALLS_TO_GO: u64 = 100;
/// A streak shorter than this is given the chance to halt first, since its halt names the cause.
const SHORT_STREAK: u64 = 5;

/// Counting gaps reads the whole phase, so it waits until enough steps have gone missing to pass the limit.
pub struct GapWatch {
    phase: usize,
    /// The calls that were planned when the pass began, and the steps that make them.
    planned: (u64, u64),
    /// A panel's tie is a gap too, and any step can complete one.
    has_panel: bool,
    steps_ended: u64,
    /// How many more gaps it takes to pass the limit.
    room: u64,
    next_look: u64,
}

impl GapWatch {
    /// `None` if the phase cannot halt for its gaps.
    pub fn new(state: &RunState, phase: usize, plan: &PhasePlan) -> Option<Self> {
        let (work, _) = state.work(phase)?;
        let is_waived = state.phases[phase].waived.contains(&HaltReason::MaxMissing);
        (plan.total.calls >= LEAST_CALLS_TO_GO && !is_waived).then(|| Self {
            phase,
            planned: (plan.total.calls, paid_steps_left(state, phase)),
            has_panel: work.graders.iter().any(|name| matches!(state.spec.graders[name], Grader::Panel(_))),
            steps_ended: 0,
            room: 0,
            next_look: 0,
        })
    }

    pub fn on_step_ended(&mut self, status: Status) {
        self.steps_ended += 1;
        self.room = self.room.saturating_sub(u64::from(self.has_panel || status != Status::Ok));
    }

    /// Whether the gaps may have passed the limit.
    pub fn is_due(&self) -> bool {
        self.room == 0 && self.steps_ended >= self.next_look
    }

    /// Counts the gaps, and gives a halt if they have passed the limit.
    pub fn check(&mut self, state: &RunState) -> Option<Halt> {
        self.next_look = self.steps_ended + 1;
        let (_, scope) = state.work(self.phase)?;
        let gaps = PhaseGrades::new(state, self.phase)?.worst_gaps()?;
        if gaps.missing <= gaps.allowed || is_short_streak(state, self.phase, gaps.missing) {
            self.room = (gaps.allowed + 1).saturating_sub(gaps.missing);
            self.next_look += (self.steps_ended / 10).min(scope.units() as u64 / 100);
            return None;
        }
        self.next_look = u64::MAX;
        let (calls, steps) = self.planned;
        let to_go = (calls.saturating_mul(paid_steps_left(state, self.phase))).checked_div(steps).unwrap_or(calls);
        if to_go < LEAST_CALLS_TO_GO {
            return None;
        }
        let message = format!(
            "{gaps}, and max_missing allows {}. The phase is INCONCLUSIVE at best, with about {} to go. Fix the \
             cause and clear the halt to ask again for them, or waive it to go on without them.",
            text::grouped(gaps.allowed),
            text::counted(to_go, "call")
        );
        let cells = scope.steps().map(|step| state.grid.cell(step.column, step.item));
        let calls = cells.filter(|cell| cell.status.is_missing()).filter_map(|cell| cell.last_attempt);
        Some(Halt { reason: HaltReason::MaxMissing, subject: None, message, calls: calls.take(CALLS_LISTED).collect() })
    }
}

/// The pending steps that call a model.
fn paid_steps_left(state: &RunState, phase: usize) -> u64 {
    let Some((_, scope)) = state.work(phase) else { return 0 };
    let (spec, grid, mut left) = (&state.spec, &state.grid, 0);
    for track in &scope.tracks {
        if !spec.arms[&track.arm].models().is_empty() {
            left += scope.items.iter().filter(|item| grid.answer_status(track, **item) == Status::Pending).count();
        }
        for grade in track.grades.iter().filter(|grade| spec.graders[&grade.grader].models().next().is_some()) {
            left +=
                scope.items.iter().filter(|item| grid.grade_status(track, grade, **item) == Status::Pending).count();
        }
    }
    left as u64
}

/// Whether all the gaps may belong to a streak that is still growing toward its halt.
fn is_short_streak(state: &RunState, phase: usize, gaps: u64) -> bool {
    let progress = &state.phases[phase];
    let models = progress.gauges.iter().map(|((kind, _), gauge)| (*kind, gauge));
    let mut counts = models.chain(progress.program_streaks.iter().map(|((kind, _), streak)| (*kind, streak)));
    let can_halt = |kind| state.monitors(phase).any(|(known, monitor)| known == kind && monitor.halt.is_some());
    gaps < SHORT_STREAK && counts.any(|(kind, count)| kind.is_streak() && count.value >= gaps && can_halt(kind))
}

//! What the rest of a phase will cost and take, estimated from the steps that have ended.

use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::PhaseGrades;
use crate::journal::{RunState, StepState};
use crate::money::Usd;
use crate::stored::{Arm, ArmName, Grader, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast {
    /// What the whole run will have spent when this phase ends, if it runs to its end.
    pub usd: Usd,
    /// About a 95% range, if the remaining steps are like those so far.
    pub range: [Usd; 2],
    /// Estimated from the phase's pace so far.
    pub time_left: Option<Duration>,
}

/// `None` until a step has ended for each arm and grader that has calls or programs left. It reads every step of the phase.
pub fn forecast(state: &RunState, phase: usize, now: Timestamp) -> Option<Forecast> {
    let remaining = RemainingWork::of(state, phase)?;
    let total = |rest: f64| state.ledger.spent.usd + Usd::from_nanos(rest as u64);
    let margin = 2.0 * remaining.variance.sqrt();
    let running = state.phases[phase].running_time(now).as_secs_f64();
    Some(Forecast {
        usd: total(remaining.nanos),
        range: [total(remaining.nanos - margin), total(remaining.nanos + margin)],
        time_left: Duration::try_from_secs_f64(running * remaining.steps / remaining.steps_done).ok(),
    })
}

#[derive(Debug, Default)]
pub(super) struct RemainingWork {
    nanos: f64,
    variance: f64,
    /// Steps that make calls or run programs: those still to end, and those that ended in this phase.
    steps: f64,
    steps_done: f64,
}

/// The steps of one arm, or of one grader in one arm, in nano-dollars.
#[derive(Debug, Default)]
struct Costs {
    ended: f64,
    sum: f64,
    squares: f64,
    pending: f64,
    /// The amount already spent on steps that have not ended.
    advanced: f64,
}

impl RemainingWork {
    pub fn of(state: &RunState, phase: usize) -> Option<Self> {
        let (_, scope) = state.work(phase)?;
        let (spec, grid) = (&state.spec, &state.grid);
        let (mut remaining, mut kinds) = (Self::default(), IndexMap::<_, Costs>::new());
        for track in &scope.tracks {
            for grade in std::iter::once(None).chain(track.grades.iter().map(Some)) {
                let costs = kinds.entry((&track.arm, grade.map(|grade| &grade.grader))).or_default();
                let takes_time = match grade.map(|grade| &spec.graders[&grade.grader]) {
                    Some(grader) => matches!(grader, Grader::Judge(_)) || grader.runs_program(),
                    None => matches!(spec.arms[&track.arm], Arm::Model(_) | Arm::Command(_)),
                };
                for &item in if takes_time { &scope.items[..] } else { &[] } {
                    let cell = grid.cell(grade.map_or(track.answers, |grade| grade.column), item);
                    let status =
                        grade.map_or(grid.answer_status(track, item), |grade| grid.grade_status(track, grade, item));
                    if status == Status::Unneeded {
                        continue;
                    }
                    costs.add(status, settled_nanos(state, &cell));
                    let last = cell.last_attempt.and_then(|last| state.calls.get(last));
                    remaining.steps_done +=
                        f64::from(cell.ended.is_some() && last.is_none_or(|last| usize::from(last.phase) == phase));
                }
            }
        }
        for costs in kinds.values().filter(|costs| costs.pending > 0.0) {
            let mean = (costs.ended > 0.0).then(|| costs.sum / costs.ended)?;
            // The spread of a few steps says little, so it starts as wide as their mean.
            let variance = ((costs.squares - costs.sum * mean).max(0.0) + mean * mean / costs.ended) / costs.ended;
            remaining.nanos += (mean * costs.pending - costs.advanced).max(0.0);
            remaining.variance += variance * costs.pending * (1.0 + costs.pending / costs.ended);
            remaining.steps += costs.pending;
        }
        Some(remaining)
    }

    pub fn usd(&self) -> Usd {
        Usd::from_nanos(self.nanos as u64)
    }
}

impl Costs {
    fn add(&mut self, status: Status, nanos: f64) {
        if status == Status::Pending {
            self.pending += 1.0;
            self.advanced += nanos;
        } else {
            self.ended += 1.0;
            self.sum += nanos;
            self.squares += nanos * nanos;
        }
    }
}

/// How many units of these arms a race left unneeded, and their cost at the mean of each arm's steps that did run.
pub(super) fn saved_by_stopping(grades: &PhaseGrades, arms: &[ArmName]) -> (u64, Usd) {
    let (state, grid, items) = (grades.state, &grades.state.grid, &grades.scope.items);
    let (mut units, mut nanos) = (0, 0.0);
    for track in grades.scope.tracks.iter().filter(|track| arms.contains(&track.arm) && grid.is_stopped(track)) {
        for grade in std::iter::once(None).chain(track.grades.iter().map(Some)) {
            let mut costs = Costs::default();
            for &item in items.iter().filter(|&&item| grade.is_none_or(|grade| grade.is_sampled(item))) {
                let cell = grid.cell(grade.map_or(track.answers, |grade| grade.column), item);
                costs.add(cell.status, settled_nanos(state, &cell));
            }
            units += if grade.is_none() { costs.pending as u64 } else { 0 };
            nanos += costs.sum / costs.ended.max(1.0) * costs.pending;
        }
    }
    (units, Usd::from_nanos(nanos as u64))
}

/// A step's cost with its retries, re-asks and backups, but without calls that the latest amendment superseded.
fn settled_nanos(state: &RunState, cell: &StepState) -> f64 {
    let amended = state.registrations.last().map(|(seq, _)| *seq);
    let is_current = |held| cell.ended.is_some_and(|ended| Some(ended) < amended) || Some(held) > amended;
    let attempts = state.calls.chain(cell.last_attempt).map(|(_, attempt)| attempt);
    attempts
        .filter(|attempt| attempt.end.is_some() && is_current(attempt.held))
        .map(|attempt| attempt.usd.nanos() as f64)
        .sum()
}

//! Finds the moment from which no outcome of a phase's remaining steps could change its verdict.

use super::PhaseGrades;
use super::hypothesis::outlook;
use super::measures::estimator;
use super::rows::ScoreRows;
use super::sequential::SequentialProgress;
use super::verdict::{ANY_VERDICT, PossibleVerdicts};
use crate::journal::RunState;
use crate::stored::{Hypothesis, Verdict};

/// Sequential tests take in each item once. Trying the extremes reads the whole phase, so that is done each time
/// another tenth of the units so far have ended, or a hundredth of them all if that is sooner.
#[derive(Clone, Debug)]
pub struct EarlyStop {
    phase: usize,
    /// The deciding hypotheses, with the progress of each that is sequential.
    hypotheses: Vec<(Hypothesis, Option<SequentialProgress>)>,
    revision: Revision,
    calls: usize,
    next_look: usize,
    decided: bool,
}

/// Changes whenever an amendment, a cleared halt or a retry may have made steps pending again.
type Revision = (u32, usize);

fn revision(state: &RunState) -> Revision {
    (state.turn, state.retried.len())
}

impl EarlyStop {
    /// `None` for a phase that runs to its end whatever happens.
    pub fn new(state: &RunState, phase: usize) -> Option<Self> {
        let grades = PhaseGrades::new(state, phase)?;
        let deciding = grades
            .work
            .hypotheses
            .iter()
            .map(|name| &state.spec.hypotheses[name])
            .filter(|hypothesis| !hypothesis.advisory);
        let progress = |hypothesis| SequentialProgress::new(&ScoreRows::of(&grades, hypothesis)?, hypothesis);
        let hypotheses: Vec<_> = deciding.map(|hypothesis| (hypothesis.clone(), progress(hypothesis))).collect();
        grades.may_stop_early().then(|| Self {
            phase,
            hypotheses,
            revision: revision(state),
            calls: 0,
            next_look: 0,
            decided: false,
        })
    }

    /// Call it each time a unit ends. The first call always looks. Once true it stays so, until steps are reopened.
    pub fn decided(&mut self, state: &RunState) -> bool {
        if self.count_unit(state) { self.look(state) } else { self.decided }
    }

    /// The quick half of [`EarlyStop::decided`]. It says whether the other half, [`EarlyStop::look`], is due.
    pub fn count_unit(&mut self, state: &RunState) -> bool {
        if self.revision != revision(state) {
            let Some(fresh) = Self::new(state, self.phase) else { return false };
            *self = fresh;
        }
        let Some(grades) = PhaseGrades::new(state, self.phase).filter(|_| !self.decided) else { return false };
        self.calls += 1;
        let mut has_new_verdict = false;
        for (hypothesis, progress) in &mut self.hypotheses {
            if let Some(progress) = progress.as_mut().filter(|progress| progress.ruling().is_none())
                && let Some(rows) = ScoreRows::of(&grades, hypothesis)
            {
                while progress.step(&rows, hypothesis) {}
                has_new_verdict |= progress.ruling().is_some();
            }
        }
        let is_due = has_new_verdict || self.calls >= self.next_look;
        if is_due {
            self.next_look = self.calls + (self.calls / 10).min(grades.scope.units() / 100);
        }
        is_due
    }

    /// Reads the whole phase, and says whether it is decided.
    pub fn look(&mut self, state: &RunState) -> bool {
        self.decided = PhaseGrades::new(state, self.phase).is_some_and(|grades| self.is_decided(&grades));
        self.decided
    }

    fn is_decided(&self, grades: &PhaseGrades) -> bool {
        let outlooks = self.hypotheses.iter().map(|(hypothesis, progress)| match progress {
            Some(progress) => progress.ruling().map_or(ANY_VERDICT, |(verdict, _)| verdict..=verdict),
            None if estimator(grades, hypothesis).is_some_and(|estimator| estimator.is_far_from_decided()) => {
                ANY_VERDICT
            }
            None => outlook(grades, hypothesis),
        });
        let hypotheses = outlooks.fold(Verdict::Pass..=Verdict::Pass, worse_of);
        if *hypotheses.end() == Verdict::Fail {
            return *hypotheses.start() == Verdict::Fail;
        }
        // A share that is over the limit now may yet come back under it, so that is no time to stop.
        let (steps, limit) = (grades.required_steps(), &grades.work.max_missing);
        let verdict = |over| if over { Verdict::Inconclusive } else { Verdict::Pass };
        let over_for_good = steps.iter().any(|steps| steps.is_over(limit, steps.planned()));
        let over_now = steps.iter().any(|steps| steps.is_over(limit, steps.ended()));
        let phase = worse_of(hypotheses, verdict(over_for_good)..=verdict(over_now));
        phase.start() == phase.end()
    }
}

fn worse_of(a: PossibleVerdicts, b: PossibleVerdicts) -> PossibleVerdicts {
    *a.start().max(b.start())..=*a.end().max(b.end())
}

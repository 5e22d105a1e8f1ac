//! Finds the moment from which no outcome of a phase's remaining steps could change its verdict.

use super::PhaseGrades;
use super::hypothesis::{ANYTHING, PossibleVerdicts, is_wide_open, outlook};
use super::rows::ScoreRows;
use super::sequential::SequentialProgress;
use crate::journal::RunState;
use crate::stored::{Hypothesis, Verdict};

/// Sequential tests take in each item once. Trying the extremes reads the whole phase, so that is done each time
/// another tenth of the units so far have ended, or a hundredth of them all if that is sooner.
#[derive(Clone, Debug)]
pub struct EarlyStop {
    phase: usize,
    /// The deciding hypotheses, with a walk for each that is sequential.
    claims: Vec<(Hypothesis, Option<SequentialProgress>)>,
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
        let sheet = PhaseGrades::new(state, phase)?;
        let deciding =
            sheet.work.hypotheses.iter().map(|name| &state.spec.hypotheses[name]).filter(|claim| !claim.advisory);
        let walk = |claim| SequentialProgress::new(&ScoreRows::of(&sheet, claim)?, claim);
        let claims: Vec<_> = deciding.map(|claim| (claim.clone(), walk(claim))).collect();
        sheet.may_stop_early().then(|| Self {
            phase,
            claims,
            revision: revision(state),
            calls: 0,
            next_look: 0,
            decided: false,
        })
    }

    /// Call it each time a unit ends. The first call always looks. Once true it stays so, until steps are reopened.
    pub fn decided(&mut self, state: &RunState) -> bool {
        if self.revision != revision(state) {
            let Some(fresh) = Self::new(state, self.phase) else { return false };
            *self = fresh;
        }
        let Some(sheet) = PhaseGrades::new(state, self.phase).filter(|_| !self.decided) else { return self.decided };
        self.calls += 1;
        let mut has_fallen = false;
        for (claim, walk) in &mut self.claims {
            if let Some(walk) = walk.as_mut().filter(|walk| walk.ruling().is_none())
                && let Some(rows) = ScoreRows::of(&sheet, claim)
            {
                while walk.step(&rows, claim) {}
                has_fallen |= walk.ruling().is_some();
            }
        }
        if has_fallen || self.calls >= self.next_look {
            self.next_look = self.calls + (self.calls / 10).min(sheet.scope.units() / 100);
            self.decided = self.look(&sheet);
        }
        self.decided
    }

    fn look(&self, sheet: &PhaseGrades) -> bool {
        let outlooks = self.claims.iter().map(|(claim, walk)| match walk {
            Some(walk) => walk.ruling().map_or(ANYTHING, |(verdict, _)| verdict..=verdict),
            None if is_wide_open(sheet, claim) => ANYTHING,
            None => outlook(sheet, claim),
        });
        let hypotheses = outlooks.fold(Verdict::Pass..=Verdict::Pass, worse_of);
        if *hypotheses.end() == Verdict::Fail {
            return *hypotheses.start() == Verdict::Fail;
        }
        // A share that is over the limit now may yet come back under it, so that is no time to stop.
        let (steps, limit) = (sheet.required_steps(), &sheet.work.max_missing);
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

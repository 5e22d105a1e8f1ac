//! `best`: which of several arms has the highest mean. Its value is the leader's lead over the runner-up.

use std::cmp::Reverse;

use super::estimator::Estimator;
use crate::analysis::PhaseGrades;
use crate::analysis::forecast::saved_by_stopping;
use crate::analysis::race::RaceProgress;
use crate::analysis::rows::{GapFill, ScoreRows};
use crate::analysis::verdict::{ANY_VERDICT, PossibleVerdicts, Ruling, UNDEFINED, with_ruling};
use crate::stats::{Mean, rounded};
use crate::stored::{Caveat, Hypothesis, HypothesisResult, Missing, RaceResult, RacedArm, Verdict};

pub(super) struct Best<'s, 'a> {
    pub grades: &'s PhaseGrades<'a>,
    pub hypothesis: &'s Hypothesis,
}

impl Best<'_, '_> {
    fn progress(&self) -> Option<RaceProgress> {
        let mut progress = RaceProgress::new(self.grades, self.hypothesis)?;
        progress.advance(self.grades, self.hypothesis)?;
        Some(progress)
    }

    fn ruling(&self, RaceProgress { race, gaps, .. }: &RaceProgress) -> Ruling {
        match race.left().count() {
            1 => (Verdict::Pass, None),
            _ if !race.is_over() => (Verdict::Inconclusive, Some(Caveat::CutShort)),
            _ if *gaps > 0 && self.hypothesis.missing == Missing::Strict => {
                (Verdict::Inconclusive, Some(Caveat::RestsOnGaps))
            }
            _ => (Verdict::Inconclusive, Some(Caveat::Tied)),
        }
    }

    fn standings(&self, progress: &RaceProgress) -> Vec<RacedArm> {
        let RaceProgress { race, alpha, scored, .. } = progress;
        let mut arms: Vec<_> = (self.hypothesis.arms().iter().zip(scored).enumerate())
            .map(|(index, (arm, &(sum, n)))| RacedArm {
                arm: arm.clone(),
                dropped_after: race.dropped_after(index).map(|items| items as u64),
                mean: (n > 0).then(|| rounded(sum / n as f64)),
                n,
                p_on_new_items: rounded(race.p_on_new_items(index)).to_f64(),
                is_beaten_on_new_items: race.p_on_new_items(index) <= *alpha,
            })
            .collect();
        arms.sort_by_cached_key(|entry| Reverse((entry.dropped_after.unwrap_or(u64::MAX), entry.mean.clone())));
        arms
    }

    fn race_result(&self, progress: &RaceProgress) -> RaceResult {
        let (grades, arms) = (self.grades, self.hypothesis.arms());
        let (units_saved, usd_saved) = saved_by_stopping(grades, arms);
        RaceResult {
            arms: self.standings(progress),
            is_over: progress.race.is_over(),
            of_items: grades.scope.items.len() as u64,
            units_saved,
            of_units: (grades.scope.items.len() * arms.len()) as u64 * u64::from(grades.work.repeats),
            usd_saved,
        }
    }
}

impl Estimator for Best<'_, '_> {
    fn result(&self) -> HypothesisResult {
        let Self { grades, hypothesis } = *self;
        let Some(progress) = self.progress() else { return with_ruling(HypothesisResult::default(), UNDEFINED) };
        let (race, entered) = (self.race_result(&progress), &grades.scope.items[..progress.race.items_in()]);
        let leaders: Vec<_> = race.arms.iter().take(2).map(|entry| entry.arm.clone()).collect();
        let leads = ScoreRows::by(grades, hypothesis, hypothesis.grader(), &leaders)
            .map(|rows| rows.values(&rows.read(entered), GapFill::reported(hypothesis)));
        let result = HypothesisResult {
            value: leads.as_ref().and_then(|leads| leads.value(&Mean::over(leads))),
            n: entered.len() as u64,
            clusters: leads.filter(|_| grades.is_clustered()).map(|leads| leads.clusters()),
            gaps: progress.gaps,
            race: Some(Box::new(race)),
            ..HypothesisResult::default()
        };
        with_ruling(result, self.ruling(&progress))
    }

    fn possible_verdicts(&self) -> PossibleVerdicts {
        let verdict = self.progress().filter(|progress| progress.race.is_over()).map(|over| self.ruling(&over).0);
        verdict.map_or(ANY_VERDICT, |verdict| verdict..=verdict)
    }
}

//! pass@k, pass^k and the majority's score, for each arm of a phase with repeats.

use serde::Serialize;

use super::rows::{GapFill, ScoreRows};
use super::{GraderGrades, MeanScore, PhaseGrades};
use crate::stored::{ArmName, GraderName, Reduce};

/// With more repeats than this, only powers of two and the last are listed.
const MOST_LISTED: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RepeatScores {
    pub arm: ArmName,
    pub grader: GraderName,
    /// Empty unless the grader's scores are 0 or 1.
    pub passes: Vec<PassRates>,
    /// `None` unless the grader extracts a value to vote on.
    pub majority: Option<MeanScore>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PassRates {
    pub k: u32,
    pub pass_at: MeanScore,
    pub pass_all: MeanScore,
}

impl<'a> PhaseGrades<'a> {
    /// Empty for a phase without repeats.
    pub fn repeat_scores(&self) -> Vec<RepeatScores> {
        let graders = self.graders().iter().filter(|grader| self.work.repeats > 1 && !grader.is_review());
        let pairs = graders.flat_map(|grader| self.work.arms.iter().map(move |arm| (grader, arm)));
        let scores = pairs.filter(|(grader, _)| grader.versus.is_none()).map(|(by, arm)| self.repeats_of(by, arm));
        scores.filter(|scores| !scores.passes.is_empty() || scores.majority.is_some()).collect()
    }

    fn repeats_of(&self, grader: &GraderGrades<'a>, arm: &ArmName) -> RepeatScores {
        let (spec, repeats, partial) = (&self.state.spec, self.work.repeats, self.is_partial(arm));
        let rows = |reduce| ScoreRows::scores(self, grader, std::slice::from_ref(arm), None).reduced(reduce);
        let mean =
            |reduce, sample| MeanScore { partial, ..MeanScore::of(&rows(reduce).values(sample, GapFill::Dropped)) };
        let read = |reduce| rows(reduce).read(&rows(reduce).items());
        let each = spec.is_yes_or_no(grader.name, false).then(|| read(None));
        let votes = spec.extracts(grader.name).then(|| read(Some(Reduce::Majority)));
        let listed = (1..=repeats).filter(|k| repeats <= MOST_LISTED || k.is_power_of_two() || *k == repeats);
        let rates = |k| {
            let [pass_at, pass_all] = [Reduce::PassAt(k), Reduce::PassAll(k)].map(Some);
            each.as_ref().map(|each| PassRates { k, pass_at: mean(pass_at, each), pass_all: mean(pass_all, each) })
        };
        RepeatScores {
            arm: arm.clone(),
            grader: grader.name.clone(),
            passes: listed.filter_map(rates).collect(),
            majority: votes.as_ref().map(|votes| mean(Some(Reduce::Majority), votes)),
        }
    }
}

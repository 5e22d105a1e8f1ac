//! `mean`: one arm's mean score. A difference is the mean of paired rows, so it is built on this.

use super::estimator::Estimator;
use crate::analysis::fixed_sample::{Aggregate, FilledRows, FixedSample};
use crate::analysis::rows::{ArmMeans, ScoreRows};
use crate::analysis::verdict::{ANY_VERDICT, PossibleVerdicts};
use crate::analysis::{PhaseGrades, sequential};
use crate::exact::Exact;
use crate::stats::{Sample, least_that_holds};
use crate::stored::{AssumedScores, Hypothesis, HypothesisResult, Reduce, Verdict};

pub(super) struct MeanOfScores<'s, 'a> {
    pub hypothesis: &'s Hypothesis,
    pub rows: ScoreRows<'s, 'a>,
}

impl<'s, 'a> MeanOfScores<'s, 'a> {
    pub fn new(grades: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis) -> Option<Self> {
        Some(Self { hypothesis, rows: ScoreRows::of(grades, hypothesis)? })
    }

    /// Whether the hypothesis would pass if items in these clusters had these scores.
    pub fn passes_with(&self, outcome: AssumedScores, clusters: &[u32]) -> bool {
        let Self { hypothesis, rows } = self;
        let ([low, high], upward) = (rows.range.clone(), hypothesis.pass.operator.is_upward());
        let (best, worst) = if upward { (high, low) } else { (low, high) };
        let n = clusters.len() as u64;
        let wins = match outcome {
            AssumedScores::Best => n,
            AssumedScores::Alike => 0,
            AssumedScores::Threshold => {
                let value = |wins| Some(Exact(Exact::ratio(wins, n)?.0 * (&best.0 - &worst.0)));
                least_that_holds(0, n, |wins| value(wins).is_some_and(|value| hypothesis.pass.holds(&value)))
            }
        };
        // The wins are spread evenly over the items.
        let is_win = |item: u64| (item + 1) * wins / n > item * wins / n;
        let items = Sample::new(clusters.iter().zip(0..).map(|(&cluster, item)| (cluster, is_win(item))));
        let second = if rows.is_difference() { worst.clone() } else { Exact::default() };
        let pairs = items.filter_map(|&wins| Some(ArmMeans(if wins { &best } else { &worst }.clone(), second.clone())));
        match hypothesis.inference.as_ref().filter(|_| hypothesis.is_sequential()) {
            Some(inference) => {
                let values = pairs.filter_map(|pair| Some(pair.difference()));
                rows.confidence_sequence(&values, inference.alpha.to_f64()).iter().all(|end| hypothesis.pass.holds(end))
            }
            None => FilledRows::new(hypothesis, rows, Aggregate::Mean, pairs).ruling().0 == Verdict::Pass,
        }
    }
}

impl Estimator for MeanOfScores<'_, '_> {
    fn result(&self) -> HypothesisResult {
        sequential::evaluate(&self.rows, self.hypothesis)
            .unwrap_or_else(|| FixedSample::read(self.hypothesis, &self.rows, Aggregate::Mean).result())
    }

    fn possible_verdicts(&self) -> PossibleVerdicts {
        match sequential::evaluate(&self.rows, self.hypothesis).map(|result| result.verdict) {
            Some(Some(verdict @ (Verdict::Pass | Verdict::Fail))) => verdict..=verdict,
            Some(_) => ANY_VERDICT,
            None => FixedSample::read(self.hypothesis, &self.rows, Aggregate::Mean).possible_verdicts(),
        }
    }

    /// True if the remaining steps could put the mean far to either side of every threshold.
    fn is_far_from_decided(&self) -> bool {
        let (hypothesis, rows, grades) = (self.hypothesis, &self.rows, self.rows.grades);
        if matches!(hypothesis.reduce, Some(Reduce::PassAt(_) | Reduce::PassAll(_))) {
            return false;
        }
        let items = rows.items();
        let [least, most] = rows.rough_extremes(&items);
        // Four times the largest standard error that scores in this range can have.
        let ([low, high], clusters) = (rows.value_range(), items.len() / grades.largest_cluster());
        let infers = hypothesis.uses_interval() || hypothesis.inference.is_some();
        let margin = (high.to_f64() - low.to_f64()) * if infers { 2.0 / (clusters as f64).sqrt() } else { 1e-6 };
        let lines = std::iter::once(&hypothesis.pass).chain(&hypothesis.borderline).map(|line| line.threshold.to_f64());
        lines
            .chain(infers.then_some(0.0).filter(|_| rows.is_difference()))
            .all(|line| least + margin < line && line < most - margin)
    }

    fn would_pass(&self, clusters: &[u32]) -> Option<bool> {
        Some(self.passes_with(self.assumed_scores(), clusters))
    }
}

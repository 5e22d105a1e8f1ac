//! `delta`: the mean of one arm's score minus another's on the same item.

use super::estimator::Estimator;
use super::mean::MeanOfScores;
use crate::analysis::PhaseGrades;
use crate::analysis::verdict::PossibleVerdicts;
use crate::exact::Exact;
use crate::stats::{detectable_difference, sequential_items};
use crate::stored::{AssumedScores, Bound, DetectableEffect, Hypothesis, HypothesisResult, SequentialLength};

/// A sequential test is planned for true differences this far past its threshold, as shares of the range.
const MARGINS: [f64; 4] = [0.4, 0.2, 0.1, 0.05];

pub(super) struct Difference<'s, 'a>(MeanOfScores<'s, 'a>);

impl<'s, 'a> Difference<'s, 'a> {
    pub fn new(grades: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis) -> Option<Self> {
        MeanOfScores::new(grades, hypothesis).map(Self)
    }
}

impl Estimator for Difference<'_, '_> {
    fn result(&self) -> HypothesisResult {
        self.0.result()
    }

    fn possible_verdicts(&self) -> PossibleVerdicts {
        self.0.possible_verdicts()
    }

    fn is_far_from_decided(&self) -> bool {
        self.0.is_far_from_decided()
    }

    fn assumed_scores(&self) -> AssumedScores {
        let hypothesis = self.0.hypothesis;
        let uses_an_end = matches!(hypothesis.bound, Some(Bound::Lower | Bound::Upper)) || hypothesis.is_sequential();
        if hypothesis.pass.margin().is_some() {
            AssumedScores::Alike
        } else if !uses_an_end && hypothesis.pass.threshold != Exact::default() {
            AssumedScores::Threshold
        } else {
            AssumedScores::Best
        }
    }

    fn would_pass(&self, clusters: &[u32]) -> Option<bool> {
        Some(self.0.passes_with(self.assumed_scores(), clusters))
    }

    fn detectable_effect(&self, n: u64) -> Option<DetectableEffect> {
        let [low, high] = self.0.rows.range.each_ref().map(Exact::to_f64);
        Some(detectable_effect(self.0.hypothesis, n, high - low))
    }
}

fn detectable_effect(hypothesis: &Hypothesis, n: u64, range: f64) -> DetectableEffect {
    let usual_alpha = if hypothesis.uses_interval() { 0.025 } else { 0.05 };
    let alpha = hypothesis.inference.as_ref().map_or(usual_alpha, |inference| inference.alpha.to_f64());
    let shown = |share: f64| serde_json::Number::from_f64(format!("{:.2e}", share * range).parse().ok()?);
    if !hypothesis.is_sequential() {
        return DetectableEffect::Detectable(
            detectable_difference(n, alpha).filter(|share| *share <= 1.0).and_then(shown),
        );
    }
    let threshold = hypothesis.pass.threshold.to_f64() / range;
    let differences =
        MARGINS.map(|margin| threshold + if hypothesis.pass.operator.is_upward() { margin } else { -margin });
    let need = |difference| {
        Some(SequentialLength { difference: shown(difference)?, n: sequential_items(difference, threshold, alpha)? })
    };
    DetectableEffect::Sequential(
        differences.into_iter().filter(|difference| difference.abs() <= 1.0).filter_map(need).collect(),
    )
}

//! What a phase's items can show, before any is graded.

use std::collections::HashSet;

use super::PhaseGrades;
use crate::journal::RunState;
use crate::stats::{detectable_difference, sequential_items};
use crate::stored::{DetectableEffect, Hypothesis, HypothesisName, Measure, Sensitivity, SequentialLength};

/// How far past its threshold the true differences that a sequential test is planned for lie, as shares of the range.
const MARGINS: [f64; 4] = [0.4, 0.2, 0.1, 0.05];

/// For each of the phase's differences in means.
pub fn sensitivity(state: &RunState, phase: usize) -> Vec<Sensitivity> {
    let Some(sheet) = PhaseGrades::new(state, phase) else { return Vec::new() };
    let (items, clustered) = (&sheet.scope.items, sheet.is_clustered());
    let clusters = || items.iter().map(|&item| sheet.cluster(item)).collect::<HashSet<_>>().len();
    let assess = |name: &HypothesisName| {
        let claim = &state.spec.hypotheses[name];
        let Measure::Delta { by, on_items: None, .. } = &claim.measure else { return None };
        let [low, high] = sheet.grader(by)?.range().map(|end| end.to_f64());
        let n = if clustered { clusters() } else { items.len() } as u64;
        Some(Sensitivity { hypothesis: name.clone(), n, clustered, reach: reach(claim, n, high - low) })
    };
    sheet.work.hypotheses.iter().filter_map(assess).collect()
}

fn reach(claim: &Hypothesis, n: u64, range: f64) -> DetectableEffect {
    let usual_alpha = if claim.uses_interval() { 0.025 } else { 0.05 };
    let alpha = claim.inference.as_ref().map_or(usual_alpha, |inference| inference.alpha.to_f64());
    let shown = |share: f64| serde_json::Number::from_f64(format!("{:.2e}", share * range).parse().ok()?);
    if !claim.is_sequential() {
        return DetectableEffect::Detectable(
            detectable_difference(n, alpha).filter(|share| *share <= 1.0).and_then(shown),
        );
    }
    let threshold = claim.pass.threshold.to_f64() / range;
    let differences = MARGINS.map(|margin| threshold + if claim.pass.operator.is_upward() { margin } else { -margin });
    let need = |difference| {
        Some(SequentialLength { difference: shown(difference)?, n: sequential_items(difference, threshold, alpha)? })
    };
    DetectableEffect::Sequential(
        differences.into_iter().filter(|difference| difference.abs() <= 1.0).filter_map(need).collect(),
    )
}

//! What a phase's items can show, before any is graded.

use std::collections::HashSet;

use super::PhaseGrades;
use super::measures::estimator;
use crate::journal::RunState;
use crate::stored::{HypothesisName, Sensitivity};

/// The smallest effect that each of the phase's hypotheses can detect, where its measure can say.
pub fn sensitivity(state: &RunState, phase: usize) -> Vec<Sensitivity> {
    let Some(grades) = PhaseGrades::new(state, phase) else { return Vec::new() };
    let assess = |name: &HypothesisName| {
        let hypothesis = &state.spec.hypotheses[name];
        let (items, clustered) = (grades.items_for(hypothesis), grades.is_clustered());
        let clusters = || items.iter().map(|&item| grades.cluster(item)).collect::<HashSet<_>>().len();
        let n = if clustered { clusters() } else { items.len() } as u64;
        let reach = estimator(&grades, hypothesis)?.detectable_effect(n)?;
        Some(Sensitivity { hypothesis: name.clone(), n, clustered, reach })
    };
    grades.work.hypotheses.iter().filter_map(assess).collect()
}

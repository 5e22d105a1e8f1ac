//! Finds differences that cannot be reached because the baseline already scores too high.

use serde::Serialize;

use super::PhaseGrades;
use crate::exact::Exact;
use crate::journal::RunState;
use crate::stored::{ArmName, HypothesisName, Measure};

/// A difference that even a perfect score in the other arm would not reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NoHeadroom {
    pub hypothesis: HypothesisName,
    pub baseline: ArmName,
    /// The phase in which the baseline was measured.
    pub measured_in: usize,
    #[serde(serialize_with = "super::json::number")]
    pub mean: Exact,
    pub n: u64,
    /// The highest score that the grader gives.
    #[serde(serialize_with = "super::json::number")]
    pub top: Exact,
}

/// Checks the differences that a phase will test, using the latest phase up to it that graded each one's baseline.
pub fn no_headroom(state: &RunState, phase: usize) -> Vec<NoHeadroom> {
    let check = |name: &HypothesisName| {
        let hypothesis = &state.spec.hypotheses[name];
        let Measure::Delta { arms: [first, second], by, .. } = &hypothesis.measure else { return None };
        let upward = hypothesis.pass.operator.is_upward();
        let baseline = if upward { second } else { first };
        let measured = (0..=phase).rev().find_map(|measured_in| {
            let grades = PhaseGrades::new(state, measured_in)?;
            let grader = grades.grader(by)?;
            let figure = grades.figure(baseline, grader, grader.dimension(hypothesis.dimension.as_deref()));
            let ([_, top], hypothesis, baseline) = (grader.range(), name.clone(), baseline.clone());
            Some(NoHeadroom {
                hypothesis,
                baseline,
                measured_in,
                mean: figure.mean.filter(|_| !figure.partial)?,
                n: figure.n,
                top,
            })
        })?;
        let room = &measured.top.0 - &measured.mean.0;
        (!hypothesis.pass.holds(&Exact(if upward { room } else { -room }))).then_some(measured)
    };
    state.work(phase).iter().flat_map(|(work, _)| &work.hypotheses).filter_map(check).collect()
}

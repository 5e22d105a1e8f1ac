//! Things about a study's set-up that a reader of its results should know.

use serde::Serialize;

use super::PhaseGrades;
use crate::exact::Exact;
use crate::journal::RunState;
use crate::stored::{ArmName, GraderName, HypothesisName, Measure, ModelName, PhaseWork, Spec};

/// A judge, or its backup, that grades answers from its own family.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SameFamily {
    pub grader: GraderName,
    pub model: ModelName,
    pub arms: Vec<ArmName>,
}

pub fn same_family(spec: &Spec, work: &PhaseWork) -> Vec<SameFamily> {
    let judges = work.graders.iter().flat_map(|grader| spec.graders[grader].models().map(move |model| (grader, model)));
    let find = |(grader, model): (&GraderName, &ModelName)| {
        let arms: Vec<ArmName> = work.arms.iter().filter(|arm| spec.is_same_family(model, arm)).cloned().collect();
        (!arms.is_empty()).then(|| SameFamily { grader: grader.clone(), model: model.clone(), arms })
    };
    judges.filter_map(find).collect()
}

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

/// For the differences that a phase will test, going by the latest phase up to it that graded each one's baseline.
pub fn no_headroom(state: &RunState, phase: usize) -> Vec<NoHeadroom> {
    let check = |name: &HypothesisName| {
        let claim = &state.spec.hypotheses[name];
        let Measure::Delta { arms: [first, second], by, .. } = &claim.measure else { return None };
        let upward = claim.pass.operator.is_upward();
        let baseline = if upward { second } else { first };
        let measured = (0..=phase).rev().find_map(|measured_in| {
            let sheet = PhaseGrades::new(state, measured_in)?;
            let grader = sheet.grader(by)?;
            let figure = sheet.figure(baseline, grader, grader.dimension(claim.dimension.as_deref()));
            let ([_, top], hypothesis, baseline) = (grader.range(), name.clone(), baseline.clone());
            Some(NoHeadroom { hypothesis, baseline, measured_in, mean: figure.mean?, n: figure.n, top })
        })?;
        let room = &measured.top.0 - &measured.mean.0;
        (!claim.pass.holds(&Exact(if upward { room } else { -room }))).then_some(measured)
    };
    state.work(phase).iter().flat_map(|(work, _)| &work.hypotheses).filter_map(check).collect()
}

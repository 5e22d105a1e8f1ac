//! A phase's result.

use indexmap::IndexMap;

use super::forecast::RemainingWork;
use super::hypothesis::evaluate;
use super::{PhaseGrades, post_hoc};
use crate::journal::RunState;
use crate::stored::{EarlyStopSaving, HypothesisName, HypothesisResult, PhaseResult, Verdict};

/// The result of a phase whose steps have ended, or that a [`EarlyStop`](super::Stopper) has found decided.
pub fn conclude(state: &RunState, phase: usize, stopped_early: bool) -> PhaseResult {
    let id = state.spec.phases[phase].id.clone();
    let Some(sheet) = PhaseGrades::new(state, phase) else { return PhaseResult { id, ..PhaseResult::default() } };
    let (hypotheses, steps) = (hypotheses(&sheet), sheet.required_steps());
    let too_many_missing: Vec<_> = steps.iter().filter_map(|steps| steps.excess(&sheet.work.max_missing)).collect();
    let deciding = hypotheses.iter().filter(|(name, _)| !state.spec.hypotheses[*name].advisory);
    let mut result = PhaseResult {
        id,
        verdict: phase_verdict(deciding.map(|(_, result)| result.verdict), !too_many_missing.is_empty()),
        stopped_early,
        saved: stopped_early.then(|| EarlyStopSaving {
            units: sheet.units().filter(|&unit| !sheet.has_ended(unit)).count() as u64,
            of_units: sheet.scope.units() as u64,
            usd: RemainingWork::of(state, phase).map(|remaining| remaining.usd()),
        }),
        hypotheses,
        too_many_missing,
        ..PhaseResult::default()
    };
    post_hoc::mark(&sheet, phase, &mut result);
    result
}

/// The values so far of a phase that has not ended, with no verdicts. It takes time in step with the phase's size.
pub fn provisional(state: &RunState, phase: usize) -> PhaseResult {
    let mut result = state.open_result(phase);
    for (name, so_far) in PhaseGrades::new(state, phase).map(|sheet| hypotheses(&sheet)).unwrap_or_default() {
        let own = result.hypotheses.entry(name).or_default();
        let (post_hoc, registered) = (own.post_hoc, own.registered);
        *own = HypothesisResult { verdict: None, caveat: None, post_hoc, registered, ..so_far };
    }
    result
}

fn hypotheses(sheet: &PhaseGrades) -> IndexMap<HypothesisName, HypothesisResult> {
    sheet
        .work
        .hypotheses
        .iter()
        .map(|name| (name.clone(), evaluate(sheet, &sheet.state.spec.hypotheses[name])))
        .collect()
}

pub(super) fn phase_verdict(
    deciding: impl Iterator<Item = Option<Verdict>>,
    too_many_missing: bool,
) -> Option<Verdict> {
    deciding.flatten().chain(too_many_missing.then_some(Verdict::Inconclusive)).max()
}

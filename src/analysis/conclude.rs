//! A phase's result.

use indexmap::IndexMap;

use super::forecast::RemainingWork;
use super::hypothesis::evaluate;
use super::verdict::phase_verdict;
use super::{PhaseGrades, post_hoc};
use crate::journal::RunState;
use crate::stored::{EarlyStopSaving, HypothesisName, HypothesisResult, PhaseResult};

/// The result of a phase whose steps have ended, or that an [`EarlyStop`](super::EarlyStop) has found decided.
pub fn conclude(state: &RunState, phase: usize, stopped_early: bool) -> PhaseResult {
    let id = state.spec.phases[phase].id.clone();
    let Some(grades) = PhaseGrades::new(state, phase) else { return PhaseResult { id, ..PhaseResult::default() } };
    let (hypotheses, steps) = (hypotheses(&grades), grades.required_steps());
    let too_many_missing: Vec<_> = steps.iter().filter_map(|steps| steps.excess(&grades.work.max_missing)).collect();
    let deciding = hypotheses.iter().filter(|(name, _)| !state.spec.hypotheses[*name].advisory);
    let mut result = PhaseResult {
        id,
        verdict: phase_verdict(deciding.map(|(_, result)| result.verdict), !too_many_missing.is_empty()),
        stopped_early,
        saved: stopped_early.then(|| EarlyStopSaving {
            units: grades.units().filter(|&unit| !grades.has_ended(unit)).count() as u64,
            of_units: grades.scope.units() as u64,
            usd: RemainingWork::of(state, phase).map(|remaining| remaining.usd()),
        }),
        hypotheses,
        too_many_missing,
        ..PhaseResult::default()
    };
    post_hoc::mark(&grades, phase, &mut result);
    result
}

/// The values so far of a phase that has not ended, with no verdicts. It takes time in proportion to the phase's size.
pub fn provisional(state: &RunState, phase: usize) -> PhaseResult {
    let mut result = state.open_result(phase);
    for (name, mut so_far) in PhaseGrades::new(state, phase).map(|grades| hypotheses(&grades)).unwrap_or_default() {
        so_far.correction.iter_mut().for_each(|correction| correction.uncorrected_verdict = None);
        let own = result.hypotheses.entry(name).or_default();
        let (post_hoc, registered) = (own.post_hoc, own.registered);
        *own = HypothesisResult { verdict: None, caveat: None, post_hoc, registered, ..so_far };
    }
    result
}

fn hypotheses(grades: &PhaseGrades) -> IndexMap<HypothesisName, HypothesisResult> {
    grades
        .work
        .hypotheses
        .iter()
        .map(|name| (name.clone(), evaluate(grades, &grades.state.spec.hypotheses[name])))
        .collect()
}

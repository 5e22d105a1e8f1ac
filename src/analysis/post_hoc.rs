//! The registered verdict, beside one that an amendment or a retry came before.

use std::borrow::Cow;

use indexmap::IndexSet;

use super::PhaseGrades;
use super::hypothesis::evaluate;
use super::verdict::phase_verdict;
use crate::stored::{HypothesisResult, PhaseResult, Verdict};

/// Marks what is post hoc in a result, and gives it its registered verdicts.
///
/// Each is the one that the journal has settled or, failing that, what the registered rule makes of the grades
/// without any retry. A retry that changes a race's winner is post hoc even if the verdict stays.
pub(super) fn mark(grades: &PhaseGrades, phase: usize, result: &mut PhaseResult) {
    let (progress, unretried) = (&grades.state.phases[phase], grades.state.without_retries());
    let was_retried = matches!(unretried, Cow::Owned(_));
    let same_limit = progress.first_max_missing.as_ref() == Some(&grades.work.max_missing);
    if progress.registered.is_empty() && progress.first_result.is_none() && same_limit && !was_retried {
        return;
    }
    let Some(first_grades) = &PhaseGrades::new(&unretried, phase) else { return };

    let mut deciding = Vec::new();
    for name in progress.registered.keys().chain(&grades.work.hypotheses).collect::<IndexSet<_>>() {
        let (kept, now) = (progress.registered.get(name), result.hypotheses.get(name).and_then(|now| now.verdict));
        let hypothesis = kept.map_or_else(|| &grades.state.spec.hypotheses[name], |kept| &kept.hypothesis);
        let registered = match kept {
            Some(kept) => kept.beside(kept.verdict.or_else(|| evaluate(first_grades, hypothesis).verdict), now),
            None if was_retried => evaluate(first_grades, hypothesis).verdict,
            None => now,
        };
        let winner = |result: &HypothesisResult| result.race.as_ref()?.winner().cloned();
        let has_new_winner = |own: &HypothesisResult| {
            was_retried && own.race.is_some() && winner(own) != winner(&evaluate(first_grades, hypothesis))
        };
        match result.hypotheses.get_mut(name) {
            Some(own) if kept.is_some_and(|kept| kept.amended) || registered != now || has_new_winner(own) => {
                (own.post_hoc, own.registered) = (true, registered)
            }
            Some(_) => {}
            None => drop(result.dropped.insert(name.clone(), registered)),
        }
        deciding.extend((!hypothesis.advisory).then_some(registered));
    }

    let registered = match &progress.first_result {
        Some(first) => deciding.into_iter().flatten().filter(is_non_passing).chain(first.as_registered()).max(),
        None => {
            let kept_limits = progress.registered.values().map(|kept| &kept.max_missing);
            let limit = kept_limits.chain(&progress.first_max_missing).fold(&grades.work.max_missing, Ord::min);
            let too_many_missing = first_grades.required_steps().iter().any(|steps| steps.excess(limit).is_some());
            // One hypothesis can fail a phase, but it takes them all to pass it.
            phase_verdict(deciding.iter().copied(), too_many_missing)
                .filter(|verdict| is_non_passing(verdict) || !deciding.contains(&None))
        }
    };
    let touched = !result.dropped.is_empty() || result.hypotheses.values().any(|own| own.post_hoc);
    if touched || registered != result.verdict {
        (result.post_hoc, result.registered) = (true, registered);
    }
}

fn is_non_passing(verdict: &Verdict) -> bool {
    *verdict > Verdict::Pass
}

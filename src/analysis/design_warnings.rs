//! Faults in a phase's design that show before any item is graded.

use super::PhaseGrades;
use super::measures::estimator;
use crate::journal::RunState;
use crate::stats::{Sample, least_that_holds};
use crate::stored::{DesignWarning, HypothesisName, ItemFilter};

/// The search for a number of items that would be enough gives up here.
const MOST_ITEMS: u64 = 50_000;

pub fn design_warnings(state: &RunState, phase: usize) -> Vec<DesignWarning> {
    let Some(grades) = PhaseGrades::new(state, phase) else { return Vec::new() };
    let too_few = grades.work.hypotheses.iter().filter_map(|name| too_few_items(&grades, name));
    let unlisted =
        state.spec.unlisted_hypotheses().filter(|name| grades.work.can_measure(&state.spec.hypotheses[*name]));
    let untested = unlisted.map(|name| DesignWarning::Untested { hypothesis: name.clone() });
    too_few.chain(top_of_file(&grades)).chain(untested).collect()
}

fn top_of_file(grades: &PhaseGrades) -> Option<DesignWarning> {
    let (dataset, first) = (&grades.work.dataset, grades.scope.items.len() as u64);
    let of = grades.state.grid.items(dataset).selection().len() as u64;
    let is_in_file_order = grades.state.spec.datasets[dataset].select.is_none();
    (matches!(grades.work.narrow, ItemFilter::First(_)) && is_in_file_order && first < of)
        .then(|| DesignWarning::TopOfFile { dataset: dataset.clone(), first, of })
}

fn too_few_items(grades: &PhaseGrades, name: &HypothesisName) -> Option<DesignWarning> {
    let hypothesis = &grades.state.spec.hypotheses[name];
    let depends_on_size = hypothesis.uses_interval() || hypothesis.inference.is_some();
    let estimator = estimator(grades, hypothesis).filter(|_| depends_on_size)?;
    let planned: Vec<u32> = grades.items_for(hypothesis).iter().map(|&item| grades.cluster(item)).collect();
    if estimator.would_pass(&planned)? {
        return None;
    }
    let items = planned.len() as u64;
    let clusters = Sample::new(planned.iter().map(|&cluster| (cluster, ()))).clusters();
    let is_enough = |more: u64| {
        let like_the_planned: Vec<u32> = (0..more).map(|item| (item * clusters / items) as u32).collect();
        estimator.would_pass(&like_the_planned) == Some(true)
    };
    let needed = least_that_is_enough(items, is_enough);
    Some(DesignWarning::TooFewItems { hypothesis: name.clone(), items, outcome: estimator.assumed_scores(), needed })
}

fn least_that_is_enough(too_few: u64, is_enough: impl Fn(u64) -> bool) -> Option<u64> {
    let doublings = std::iter::successors(Some(too_few * 2), |items| Some(items * 2));
    let enough = doublings.take_while(|items| (1..=MOST_ITEMS).contains(items)).find(|&items| is_enough(items))?;
    Some(least_that_holds(enough / 2, enough, is_enough))
}

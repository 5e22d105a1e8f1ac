//! Faults in a phase's design that show before any item is graded.

use super::hypothesis::{FilledRows, rule};
use super::rows::{ArmMeans, ScoreRows};
use super::{PhaseGrades, sequential};
use crate::exact::Exact;
use crate::journal::RunState;
use crate::stats::{Categories, LeastKappa, Sample};
use crate::stored::{AssumedScores, Bound, DesignWarning, Hypothesis, HypothesisName, ItemFilter, Measure, Verdict};

/// The search for a number of items that would be enough gives up here.
const MOST_ITEMS: u64 = 50_000;

pub fn design_warnings(state: &RunState, phase: usize) -> Vec<DesignWarning> {
    let Some(sheet) = PhaseGrades::new(state, phase) else { return Vec::new() };
    let too_few = sheet.work.hypotheses.iter().filter_map(|name| too_few_items(&sheet, name));
    let unlisted =
        state.spec.unlisted_hypotheses().filter(|name| sheet.work.can_measure(&state.spec.hypotheses[*name]));
    let untested = unlisted.map(|name| DesignWarning::Untested { hypothesis: name.clone() });
    too_few.chain(top_of_file(&sheet)).chain(untested).collect()
}

fn top_of_file(sheet: &PhaseGrades) -> Option<DesignWarning> {
    let (dataset, first) = (&sheet.work.dataset, sheet.scope.items.len() as u64);
    let of = sheet.state.grid.items(dataset).selection().len() as u64;
    let is_in_file_order = sheet.state.spec.datasets[dataset].select.is_none();
    (matches!(sheet.work.narrow, ItemFilter::First(_)) && is_in_file_order && first < of)
        .then(|| DesignWarning::TopOfFile { dataset: dataset.clone(), first, of })
}

fn too_few_items(sheet: &PhaseGrades, name: &HypothesisName) -> Option<DesignWarning> {
    let hypothesis = &sheet.state.spec.hypotheses[name];
    let outcome = modest_outcome(hypothesis)?;
    let planned: Vec<u32> = sheet.scope.items.iter().map(|&item| sheet.cluster(item)).collect();
    if passes(sheet, hypothesis, outcome, &planned)? {
        return None;
    }
    let items = planned.len() as u64;
    let clusters = Sample::new(planned.iter().map(|&cluster| (cluster, ()))).clusters();
    let is_enough = |more: u64| {
        let like_the_planned: Vec<u32> = (0..more).map(|item| (item * clusters / items) as u32).collect();
        passes(sheet, hypothesis, outcome, &like_the_planned) == Some(true)
    };
    let needed = least_that_is_enough(items, is_enough);
    Some(DesignWarning::TooFewItems { hypothesis: name.clone(), items, outcome, needed })
}

/// The least favourable outcome that a rule is plainly meant to pass. `None` if the number of items has no say.
fn modest_outcome(hypothesis: &Hypothesis) -> Option<AssumedScores> {
    let is_tested = hypothesis.inference.is_some();
    let goes_by_an_end = matches!(hypothesis.bound, Some(Bound::Lower | Bound::Upper)) || hypothesis.is_sequential();
    match hypothesis.measure {
        _ if !hypothesis.uses_interval() && !is_tested => None,
        Measure::Delta { .. } if hypothesis.pass.margin().is_some() => Some(AssumedScores::Alike),
        Measure::Delta { .. } if !goes_by_an_end && hypothesis.pass.threshold != Exact::default() => {
            Some(AssumedScores::Threshold)
        }
        _ => Some(AssumedScores::Best),
    }
}

/// Whether a hypothesis would pass if items in these clusters had this outcome.
fn passes(sheet: &PhaseGrades, hypothesis: &Hypothesis, outcome: AssumedScores, clusters: &[u32]) -> Option<bool> {
    if let Measure::Kappa { .. } = hypothesis.measure {
        return agreement_passes(sheet, hypothesis, clusters);
    }
    let rows = ScoreRows::of(sheet, hypothesis)?;
    let ([low, high], upward) = (rows.range.clone(), hypothesis.pass.operator.is_upward());
    let (best, worst) = if upward { (high, low) } else { (low, high) };
    let n = clusters.len() as u64;
    let wins = match outcome {
        AssumedScores::Best => n,
        AssumedScores::Alike => 0,
        AssumedScores::Threshold => {
            let value = |wins| Some(Exact(Exact::ratio(wins, n)?.0 * (&best.0 - &worst.0)));
            least_up_to(0, n, |wins| value(wins).is_some_and(|value| hypothesis.pass.holds(&value)))
        }
    };
    // The wins are spread evenly over the items.
    let is_win = |item: u64| (item + 1) * wins / n > item * wins / n;
    let items = Sample::new(clusters.iter().zip(0..).map(|(&cluster, item)| (cluster, is_win(item))));
    let second = if rows.is_difference() { worst.clone() } else { Exact::default() };
    let pairs = items.filter_map(|&wins| Some(ArmMeans(if wins { &best } else { &worst }.clone(), second.clone())));
    Some(match hypothesis.inference.as_ref().filter(|_| hypothesis.is_sequential()) {
        Some(inference) => {
            let values = pairs.filter_map(|pair| Some(pair.difference()));
            sequential::interval(&rows, &values, inference.alpha.to_f64()).iter().all(|end| hypothesis.pass.holds(end))
        }
        None => FilledRows::new(hypothesis, &rows, pairs).ruling().0 == Verdict::Pass,
    })
}

/// For raters who always agree, and use two labels evenly.
fn agreement_passes(sheet: &PhaseGrades, hypothesis: &Hypothesis, clusters: &[u32]) -> Option<bool> {
    let units = clusters.iter().flat_map(|&cluster| std::iter::repeat_n(cluster, sheet.scope.tracks.len()));
    let sample = Sample::new(units.zip(0..).map(|(cluster, unit): (_, u32)| (cluster, unit % 2)));
    let kappa = LeastKappa { categories: &Categories::labels(2), raters: 2 };
    let interval = || kappa.interval(&sample.filter_map(|&label| Some(vec![label; 2])));
    hypothesis.pass.operator.is_upward().then(|| rule(hypothesis, Some(Exact::integer(1)), interval).0 == Verdict::Pass)
}

fn least_that_is_enough(too_few: u64, is_enough: impl Fn(u64) -> bool) -> Option<u64> {
    let doublings = std::iter::successors(Some(too_few * 2), |items| Some(items * 2));
    let enough = doublings.take_while(|items| (1..=MOST_ITEMS).contains(items)).find(|&items| is_enough(items))?;
    Some(least_up_to(enough / 2, enough, is_enough))
}

/// By bisection. `enough` if nothing less is.
fn least_up_to(mut too_few: u64, mut enough: u64, is_enough: impl Fn(u64) -> bool) -> u64 {
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if is_enough(middle) { &mut enough } else { &mut too_few }) = middle;
    }
    enough
}

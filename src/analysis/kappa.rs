//! A panel's least pairwise κ, as a hypothesis and as a monitor.

use super::hypothesis::{ANYTHING, PossibleVerdicts, rule, ruled};
use super::ratings::Ratings;
use super::{GraderGrades, PhaseGrades};
use crate::exact::Exact;

use crate::journal::RunState;
use crate::stored::{Caveat, GraderName, Hypothesis, HypothesisResult, Verdict};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KappaReading {
    pub panel: GraderName,
    /// `None` where it is undefined.
    pub value: Option<Exact>,
    /// The units that every member has graded.
    pub n: u64,
    /// What `n` can still reach: it and the units that the panel has yet to finish.
    pub total: u64,
    /// A one-sided 99% bound that holds however often it is read.
    pub upper_99: Option<Exact>,
}

/// A reading for each panel of the phase. It takes time in step with the phase's size.
pub fn kappa_so_far(state: &RunState, phase: usize) -> Vec<KappaReading> {
    let Some(sheet) = PhaseGrades::new(state, phase) else { return Vec::new() };
    let read = |panel: &GraderGrades| {
        let ratings = Ratings::clustered(&sheet, &sheet.members(panel), None);
        let (complete, kappa) = (ratings.complete(), ratings.least_kappa());
        KappaReading {
            panel: panel.name.clone(),
            value: complete.value(&kappa),
            n: complete.len(),
            total: complete.len() + tally(&sheet, panel).1,
            upper_99: kappa.ceiling(&complete, sheet.largest_cluster() * sheet.scope.tracks.len(), 0.01),
        }
    };
    sheet.graders().iter().filter(|grader| grader.panel.is_some()).map(read).collect()
}

/// How many units the members have finished with, and how many they have not.
fn tally(sheet: &PhaseGrades, panel: &GraderGrades) -> (u64, u64) {
    let members = sheet.members(panel);
    let is_open = |unit| members.iter().map(|member| member.of(unit).map(|grade| grade.is_open())).max().flatten();
    sheet
        .units()
        .filter_map(is_open)
        .fold((0, 0), |(ended, open), is_open| (ended + u64::from(!is_open), open + u64::from(is_open)))
}

pub(super) fn evaluate(sheet: &PhaseGrades, hypothesis: &Hypothesis) -> Option<HypothesisResult> {
    let panel = sheet.grader(hypothesis.grader()).filter(|grader| grader.panel.is_some())?;
    let (members, dimension) = (sheet.members(panel), panel.dimension(hypothesis.dimension.as_deref()));
    let ratings = Ratings::clustered(sheet, &members, dimension);
    let (complete, kappa, (ended, open)) = (ratings.complete(), ratings.least_kappa(), tally(sheet, panel));
    let value = complete.value(&kappa);
    let is_cut_short = open > 0 && sheet.may_stop_early();
    let interval = if is_cut_short { None } else { kappa.interval(&complete) };
    let ruling = match (open > 0 && !hypothesis.advisory) || (is_cut_short && hypothesis.uses_interval()) {
        true => (Verdict::Inconclusive, Some(Caveat::CutShort)),
        false => rule(hypothesis, value.clone(), || interval.clone()),
    };
    let result = HypothesisResult {
        value,
        n: complete.len(),
        method: interval.as_ref().map(|_| sheet.interval_method()),
        interval,
        clusters: sheet.is_clustered().then(|| complete.clusters()),
        gaps: ended.saturating_sub(complete.len()),
        ..HypothesisResult::default()
    };
    Some(ruled(result, ruling))
}

/// κ does not move one way with any grade, so it has no extremes to try: it is open until its last unit has ended.
pub(super) fn outlook(sheet: &PhaseGrades, hypothesis: &Hypothesis) -> PossibleVerdicts {
    let ended = sheet.grader(hypothesis.grader()).is_some_and(|panel| tally(sheet, panel).1 == 0);
    let verdict = ended.then(|| evaluate(sheet, hypothesis)?.verdict).flatten();
    verdict.map_or(ANYTHING, |verdict| verdict..=verdict)
}

//! `kappa`: the least pairwise Cohen's κ among a panel's members.

use super::estimator::Estimator;
use crate::analysis::ratings::Ratings;
use crate::analysis::verdict::{ANY_VERDICT, PossibleVerdicts, rule, with_ruling};
use crate::analysis::{GraderGrades, PhaseGrades};
use crate::exact::Exact;
use crate::stats::{Categories, LeastKappa, Sample};
use crate::stored::{Caveat, Hypothesis, HypothesisResult, Verdict};

pub(super) struct Kappa<'s, 'a> {
    grades: &'s PhaseGrades<'a>,
    hypothesis: &'s Hypothesis,
    panel: &'s GraderGrades<'a>,
}

impl<'s, 'a> Kappa<'s, 'a> {
    pub fn new(grades: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis) -> Option<Self> {
        let panel = grades.grader(hypothesis.grader()).filter(|grader| grader.panel.is_some())?;
        Some(Self { grades, hypothesis, panel })
    }
}

impl Estimator for Kappa<'_, '_> {
    fn result(&self) -> HypothesisResult {
        let Self { grades, hypothesis, panel } = *self;
        let (members, dimension) = (grades.members(panel), panel.dimension(hypothesis.dimension.as_deref()));
        let ratings = Ratings::clustered(grades, &members, dimension);
        let (complete, kappa, (ended, open)) =
            (ratings.complete(), ratings.least_kappa(), grades.member_progress(panel));
        let value = complete.value(&kappa);
        let is_cut_short = open > 0 && grades.may_stop_early();
        let interval = if is_cut_short { None } else { kappa.interval(&complete) };
        let ruling = match (open > 0 && !hypothesis.advisory) || (is_cut_short && hypothesis.uses_interval()) {
            true => (Verdict::Inconclusive, Some(Caveat::CutShort)),
            false => rule(hypothesis, value.clone(), || interval.clone()),
        };
        let result = HypothesisResult {
            value,
            n: complete.len(),
            method: interval.as_ref().map(|_| grades.interval_method()),
            interval,
            clusters: grades.is_clustered().then(|| complete.clusters()),
            gaps: ended.saturating_sub(complete.len()),
            ..HypothesisResult::default()
        };
        with_ruling(result, ruling)
    }

    /// κ does not move one way with any grade, so it has no extremes to try. It is open until its last unit ends.
    fn possible_verdicts(&self) -> PossibleVerdicts {
        let (_, open) = self.grades.member_progress(self.panel);
        let verdict = (open == 0).then(|| self.result().verdict).flatten();
        verdict.map_or(ANY_VERDICT, |verdict| verdict..=verdict)
    }

    /// Assumes raters who always agree, and who use two labels evenly.
    fn would_pass(&self, clusters: &[u32]) -> Option<bool> {
        let Self { grades, hypothesis, .. } = *self;
        let units = clusters.iter().flat_map(|&cluster| std::iter::repeat_n(cluster, grades.scope.tracks.len()));
        let sample = Sample::new(units.zip(0..).map(|(cluster, unit): (_, u32)| (cluster, unit % 2)));
        let kappa = LeastKappa { categories: &Categories::labels(2), raters: 2 };
        let interval = || kappa.interval(&sample.filter_map(|&label| Some(vec![label; 2])));
        hypothesis
            .pass
            .operator
            .is_upward()
            .then(|| rule(hypothesis, Some(Exact::integer(1)), interval).0 == Verdict::Pass)
    }
}

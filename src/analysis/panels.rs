//! Agreement and tie-breaks among a panel's members.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::ratings::{CategoryNames, Ratings};
use super::rows::{GapFill, ScoreRows};
use super::{GraderGrades, MeanScore, PhaseGrades};
use crate::exact::Exact;
use crate::stats::{Sample, fleiss_kappa, krippendorff_alpha};
use crate::stored::{ArmName, GraderName, HypothesisName, Status};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PanelTable {
    pub panel: GraderName,
    /// The units that every member graded itself. Both kinds of κ are over these.
    pub n: u64,
    #[serde(serialize_with = "super::json::optional")]
    pub least_kappa: Option<Exact>,
    /// It uses quadratic weights on a scale.
    #[serde(serialize_with = "super::json::optional")]
    pub fleiss_kappa: Option<Exact>,
    /// Over units with two grades or more: nominal on labels, interval on a scale.
    #[serde(serialize_with = "super::json::optional")]
    pub krippendorff_alpha: Option<Exact>,
    pub groups: IndexMap<Arc<str>, GroupKappa>,
    /// For each arm, its answered units by how many members graded them.
    pub sizes: IndexMap<ArmName, BTreeMap<usize, u64>>,
    #[serde(rename = "sidings")]
    pub tie_breaks: Vec<TieBreaks>,
    /// For each difference by this panel in which some item's arms had different judges.
    pub common_judges: Vec<CommonJudges>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GroupKappa {
    #[serde(serialize_with = "super::json::optional")]
    pub least_kappa: Option<Exact>,
    pub n: u64,
}

/// Whom one member sides with when two others differ: the one with its label, or with the nearer score.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TieBreaks {
    pub judge: GraderName,
    pub between: [GraderName; 2],
    pub disputes: u64,
    /// How often it sided with each of `between`. In the other disputes it sided with neither.
    pub sided: [u64; 2],
}

/// The mean difference between a hypothesis's arms, before and after each item is left with only the members that
/// graded it in both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CommonJudges {
    pub hypothesis: HypothesisName,
    pub uneven_items: u64,
    pub by_all: MeanScore,
    pub by_common: MeanScore,
}

impl<'a> PhaseGrades<'a> {
    pub fn panels(&self) -> Vec<PanelTable> {
        let groups = self.groups();
        let tabulate = |panel: &GraderGrades<'a>| {
            let members = self.members(panel);
            let ratings = Ratings::read(self, &members, &self.scope.items, None);
            let complete = ratings.complete();
            let partial = ratings.units.filter_map(|unit| Some(unit.iter().flatten().copied().collect::<Vec<_>>()));
            let least_kappa = |items| {
                let ratings = Ratings::read(self, &members, items, None);
                let complete = ratings.complete();
                GroupKappa { least_kappa: complete.value(&ratings.least_kappa()), n: complete.len() }
            };
            let arms = self.work.arms.iter().filter(|arm| panel.versus != Some(arm));
            PanelTable {
                panel: panel.name.clone(),
                n: complete.len(),
                least_kappa: complete.value(&ratings.least_kappa()),
                fleiss_kappa: fleiss_kappa(
                    &ratings.categories,
                    complete.counts().map(|(unit, count)| (&unit[..], count)),
                ),
                krippendorff_alpha: krippendorff_alpha(
                    &ratings.categories,
                    partial.counts().map(|(unit, count)| (&unit[..], count)),
                ),
                groups: groups.iter().map(|(&name, items)| (name.clone(), least_kappa(items))).collect(),
                sizes: arms.map(|arm| (arm.clone(), self.sizes(panel, arm))).collect(),
                tie_breaks: tie_breaks(&members, &ratings),
                common_judges: self.work.hypotheses.iter().filter_map(|name| self.common_judges(panel, name)).collect(),
            }
        };
        self.graders().iter().filter(|grader| grader.panel.is_some()).map(tabulate).collect()
    }

    fn sizes(&self, panel: &GraderGrades, arm: &ArmName) -> BTreeMap<usize, u64> {
        let mut sizes = BTreeMap::new();
        let grades = self.units_in(arm).filter_map(|unit| panel.of(unit));
        for grade in grades.filter(|grade| !grade.is_open() && grade.status != Status::Skipped) {
            *sizes.entry(grade.marked.size).or_default() += 1;
        }
        sizes
    }

    fn common_judges(&self, panel: &GraderGrades, name: &HypothesisName) -> Option<CommonJudges> {
        let hypothesis =
            Some(&self.state.spec.hypotheses[name]).filter(|hypothesis| hypothesis.grader() == panel.name)?;
        let rows = ScoreRows::of(self, hypothesis).filter(ScoreRows::is_difference)?;
        let mut uneven_items = 0;
        let common = Sample::of_rows(self.scope.items.iter().map(|&item| {
            let (row, uneven) = rows.row_by_common_members(item);
            uneven_items += u64::from(uneven);
            row
        }));
        let figure = |sample| MeanScore::of(&rows.values(sample, GapFill::Dropped));
        let all = (uneven_items > 0).then(|| rows.read(&self.scope.items))?;
        Some(CommonJudges { hypothesis: name.clone(), uneven_items, by_all: figure(&all), by_common: figure(&common) })
    }
}

fn tie_breaks(members: &[&GraderGrades], ratings: &Ratings) -> Vec<TieBreaks> {
    let scores: Vec<Exact> =
        if let CategoryNames::Scores(scores) = &ratings.legend { scores.clone() } else { Vec::new() };
    let side = |own: u32, [a, b]: [u32; 2]| match scores.get(own as usize) {
        None => [a, b].iter().position(|&other| other == own),
        Some(score) => {
            let toward_b = (&score.0 + &score.0).cmp(&(&scores[a as usize].0 + &scores[b as usize].0));
            toward_b.is_ne().then(|| usize::from(toward_b.is_gt() == (b > a)))
        }
    };
    let mut tie_breaks = Vec::new();
    let count = members.len();
    for (judge, a, b) in
        (0..count).flat_map(|judge| (0..count).flat_map(move |a| (a + 1..count).map(move |b| (judge, a, b))))
    {
        if judge == a || judge == b {
            continue;
        }
        let (mut disputes, mut sided) = (0, [0; 2]);
        for (unit, times) in ratings.units.counts() {
            if let (Some(own), Some(first), Some(second)) = (unit[judge], unit[a], unit[b])
                && first != second
            {
                disputes += times;
                side(own, [first, second]).into_iter().for_each(|side| sided[side] += times);
            }
        }
        let between = [a, b].map(|member| members[member].name.clone());
        tie_breaks.extend((disputes > 0).then(|| TieBreaks {
            judge: members[judge].name.clone(),
            between,
            disputes,
            sided,
        }));
    }
    tie_breaks
}

//! The marks of several graders as numbered categories, which is what agreement is measured on.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::{GraderGrades, PhaseGrades, SharedMark, Unit};
use crate::exact::Exact;
use crate::journal::ItemIndex;
use crate::stats::{Categories, LeastKappa, Sample};
use crate::stored::{Label, Marks};

/// Each rater's mark for a unit.
type RaterMarks = Vec<Option<SharedMark>>;

fn own_marks(raters: &[&GraderGrades], unit: Unit, dimension: Option<usize>) -> RaterMarks {
    raters.iter().map(|rater| rater.own_mark(unit, dimension)).collect()
}

/// The labels or scores that ratings number.
#[derive(Clone, Debug)]
pub(super) enum CategoryNames {
    Labels(IndexSet<Label>),
    /// The scores are in rising order.
    Scores(Vec<Exact>),
}

pub(super) struct Ratings {
    pub legend: CategoryNames,
    pub categories: Categories,
    raters: usize,
    /// Each rater's rating of each unit.
    pub units: Sample<Vec<Option<u32>>>,
}

impl Ratings {
    /// There is at least one rater, and all grade on the same marks. Grades by a backup are left out.
    pub fn read(grades: &PhaseGrades, raters: &[&GraderGrades], items: &[ItemIndex], dimension: Option<usize>) -> Self {
        Self::of(raters, Sample::of_rows(grades.units_of(items).map(|unit| own_marks(raters, unit, dimension))))
    }

    /// Reads the whole phase, for an interval. Units are clustered by item, or by the dataset's clusters.
    pub fn clustered(grades: &PhaseGrades, raters: &[&GraderGrades], dimension: Option<usize>) -> Self {
        Self::of(
            raters,
            Sample::new(grades.units().map(|unit| (grades.cluster(unit.item), own_marks(raters, unit, dimension)))),
        )
    }

    fn of(raters: &[&GraderGrades], marked: Sample<RaterMarks>) -> Self {
        let seen: IndexSet<&SharedMark, RandomState> = marked.counts().flat_map(|(marks, _)| marks).flatten().collect();
        let legend = match &*raters[0].marks {
            Marks::Labels(labels) => CategoryNames::Labels(labels.keys().cloned().collect()),
            Marks::Scale { .. } => {
                let mut scores: Vec<Exact> = seen.iter().map(|mark| mark.score.clone()).collect();
                scores.sort();
                scores.dedup();
                CategoryNames::Scores(scores)
            }
        };
        let numbers: Vec<Option<u32>> = seen.iter().map(|mark| legend.number(mark)).collect();
        let number = |mark: &Option<SharedMark>| numbers[seen.get_index_of(mark.as_ref()?)?];
        let units = marked.filter_map(|marks| Some(marks.iter().map(number).collect()));
        let categories = match &legend {
            CategoryNames::Labels(labels) => Categories::labels(labels.len()),
            // The ends of the scale bound κ's interval even if nobody gave them.
            CategoryNames::Scores(scores) => Categories::scores(&[&scores[..], &raters[0].range()].concat()),
        };
        Self { legend, categories, raters: raters.len(), units }
    }

    /// The units that every rater rated.
    pub fn complete(&self) -> Sample<Vec<u32>> {
        self.units.filter_map(|ratings| ratings.iter().copied().collect())
    }

    pub fn least_kappa(&self) -> LeastKappa<'_> {
        LeastKappa { categories: &self.categories, raters: self.raters }
    }
}

impl CategoryNames {
    fn number(&self, mark: &SharedMark) -> Option<u32> {
        let index = match self {
            Self::Labels(labels) => labels.get_index_of(mark.label.as_ref()?),
            Self::Scores(scores) => scores.binary_search(&mark.score).ok(),
        };
        index.map(|index| index as u32)
    }

    pub fn name(&self, rating: u32) -> String {
        match self {
            Self::Labels(labels) => labels[rating as usize].to_string(),
            Self::Scores(scores) => scores[rating as usize].trimmed(2),
        }
    }
}

impl<'a> PhaseGrades<'a> {
    /// A panel's members. Any other grader has none.
    pub(super) fn members(&self, panel: &GraderGrades) -> Vec<&GraderGrades<'a>> {
        panel.panel.iter().flat_map(|panel| &panel.members).filter_map(|member| self.grader(member)).collect()
    }

    /// How many units a panel's members have finished with, and how many they have not.
    pub(super) fn member_progress(&self, panel: &GraderGrades) -> (u64, u64) {
        let members = self.members(panel);
        let is_open = |unit| members.iter().map(|member| member.of(unit).map(|grade| grade.is_open())).max().flatten();
        self.units()
            .filter(|unit| panel.is_sampled(unit.item))
            .filter_map(is_open)
            .fold((0, 0), |(ended, open), is_open| (ended + u64::from(!is_open), open + u64::from(is_open)))
    }
}

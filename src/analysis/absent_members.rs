//! What a panel's grade could have been if the members that have no grade had given one.

use super::GraderGrades;
use super::unit_grades::MemberGrades;
use crate::exact::Exact;
use crate::grade::{decide_panel, pairwise};
use crate::stored::{Grade, Mark, Marks, Panel};

impl GraderGrades<'_> {
    /// The least and the most that a panel's score could be, on one dimension or overall.
    pub(super) fn possible_scores(&self, panel: &Panel, votes: &MemberGrades, dimension: Option<usize>) -> [Exact; 2] {
        let outcomes: Vec<_> = self.completions(votes, |grades| decide_panel(panel, self.rubric, grades));
        let dimensions = self.rubric_dimensions().len();
        let on = |dimension: usize| {
            let scores = outcomes.iter().map(|outcome| match outcome.dimensions.get(dimension) {
                Some(mark) => mark.as_ref().map(|mark| &mark.score),
                None => outcome.grade.as_ref().map(|grade| &grade.score),
            });
            let ends = |scores: Vec<&Exact>| Some([(*scores.iter().min()?).clone(), (*scores.iter().max()?).clone()]);
            // A tied vote is a gap, which could be anything.
            scores.collect::<Option<Vec<_>>>().and_then(ends).unwrap_or_else(|| self.range())
        };
        // The absent members could have voted differently on each dimension.
        let each: Vec<_> = dimension.map_or(0..dimensions.max(1), |index| index..index + 1).map(on).collect();
        [0, 1].map(|end| Exact::mean(each.iter().map(|ends| &ends[end])).unwrap_or_default())
    }

    /// Whether a unit would have a flag whatever the absent members said, and whether it could have it.
    pub(super) fn possible_flag(&self, panel: &Panel, votes: &MemberGrades, flag: &str) -> [bool; 2] {
        let has_it =
            |grades: &[Option<&Grade>]| decide_panel(panel, self.rubric, grades).flags.iter().any(|name| name == flag);
        let outcomes = self.completions(votes, has_it);
        [!outcomes.contains(&false), outcomes.contains(&true)]
    }

    /// A decision for each grade that the absent members could all have given. Split votes lie between these.
    fn completions<T>(&self, votes: &MemberGrades, decide: impl Fn(&[Option<&Grade>]) -> T) -> Vec<T> {
        let complete = |stand_in: &Grade| {
            let grades = votes.iter().map(|vote| Some(vote.map_or(stand_in, |grade| self.grid.grade(grade))));
            decide(&grades.collect::<Vec<_>>())
        };
        let marks: Vec<Mark> = match &*self.marks {
            Marks::Labels(labels) => {
                labels.iter().map(|(label, score)| Mark { score: score.clone(), label: Some(label.clone()) }).collect()
            }
            Marks::Scale { .. } => self.range().map(|score| Mark { score, label: None }).into(),
        };
        let grades: Vec<Grade> = match self.versus {
            Some(_) => marks.iter().flat_map(|first| marks.iter().map(|second| pairwise(first, second))).collect(),
            None => marks.into_iter().map(|mark| Grade::of(vec![mark])).collect(),
        };
        grades.iter().map(complete).collect()
    }
}

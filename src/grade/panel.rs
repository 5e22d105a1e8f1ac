//! Grades that are made of other grades: a panel's, and a pairwise judge's over both orders.

use std::cmp::Ordering;

use crate::exact::Exact;
use crate::stored::{Grade, Label, Mark, Marks, Panel, Rubric, Status};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PanelGrade {
    /// `Ok`, `NoQuorum` or `Undecided`.
    pub status: Status,
    pub grade: Option<Grade>,
    /// Each dimension's own vote, which stands even if the whole is undecided. `None` on a tie.
    pub dimensions: Vec<Option<Mark>>,
    /// Those met by most of the members that have a grade. None without a quorum.
    pub flags: Vec<String>,
    /// How many members have a grade.
    pub size: usize,
}

type Vote<'a> = (&'a Exact, Option<&'a Label>);

/// The label with the most votes, or the mean score on a scale.
pub fn decide_panel(panel: &Panel, rubric: Option<&Rubric>, members: &[Option<&Grade>]) -> PanelGrade {
    let grades: Vec<&Grade> = members.iter().flatten().copied().collect();
    let size = grades.len();
    if size < panel.quorum.max(1) {
        return PanelGrade { status: Status::NoQuorum, grade: None, dimensions: Vec::new(), flags: Vec::new(), size };
    }
    let flags = panel
        .flags
        .iter()
        .filter(|(_, condition)| grades.iter().filter(|grade| condition.holds(&grade.score)).count() * 2 > size);
    let flags = flags.map(|(name, _)| name.clone()).collect();
    let (grade, dimensions) = combine(&grades, rubric);
    PanelGrade { status: if grade.is_some() { Status::Ok } else { Status::Undecided }, grade, dimensions, flags, size }
}

fn combine(grades: &[&Grade], rubric: Option<&Rubric>) -> (Option<Grade>, Vec<Option<Mark>>) {
    let votes = |dimension| grades.iter().map(|grade| grade.on(dimension)).collect::<Vec<_>>();
    let on_scale = rubric.is_some_and(|rubric| matches!(rubric.marks, Marks::Scale { .. }));
    let decide = |dimension| if on_scale { Some(mean(&votes(dimension))) } else { winner(&votes(dimension)) };
    let count = grades.iter().map(|grade| grade.dimensions.len()).max().unwrap_or_default();
    let dimensions: Vec<_> = (0..count).map(|index| decide(Some(index))).collect();
    let grade = decide(None).map(|overall| {
        if dimensions.is_empty() {
            return Grade::of(vec![overall]);
        }
        // A tie on one dimension leaves the verdict standing, and counts in its score as the mean.
        let marks = (0..count).map(|index| dimensions[index].clone().unwrap_or_else(|| mean(&votes(Some(index)))));
        Grade { label: overall.label, ..Grade::of(marks.collect()) }
    });
    (grade, dimensions)
}

fn mean(votes: &[Vote]) -> Mark {
    Mark { score: Exact::mean(votes.iter().map(|vote| vote.0)).unwrap_or_default(), label: None }
}

/// Scored as the mean of its voters, who can differ only if they are pairwise judges.
fn winner(votes: &[Vote]) -> Option<Mark> {
    let voters = |label| votes.iter().filter(move |vote| vote.1 == label);
    let (most, label) = votes.iter().map(|vote| (voters(vote.1).count(), vote.1)).max()?;
    if votes.iter().any(|vote| vote.1 != label && voters(vote.1).count() == most) {
        return None;
    }
    Some(Mark { score: Exact::mean(voters(label).map(|vote| vote.0))?, label: label.cloned() })
}

/// The grade of a unit's arm, from the judge's marks when that arm was shown first and when it was shown second.
pub fn pairwise(own_first: &Mark, own_second: &Mark) -> Grade {
    let orders = [own_first.score.clone(), Exact(Exact::integer(1).0 - &own_second.score.0)];
    let label = match own_first.score.cmp(&own_second.score) {
        Ordering::Greater => "win",
        Ordering::Equal => "tie",
        Ordering::Less => "loss",
    };
    let score = Exact::mean(&orders).unwrap_or_default();
    Grade { score, label: Some(label.into()), dimensions: Vec::new(), orders: Some(Box::new(orders)) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::fixtures::*;
    use super::super::read_cell;
    use super::*;

    fn decide(rubric: &Rubric, quorum: usize, cells: &[&str]) -> PanelGrade {
        let grades: Vec<_> = cells.iter().map(|cell| read_cell(cell, rubric).unwrap()).collect();
        let panel = Panel { members: Vec::new(), quorum, flags: [("low".into(), "< 2".parse().unwrap())].into() };
        decide_panel(&panel, Some(rubric), &grades.iter().map(Option::as_ref).collect::<Vec<_>>())
    }

    #[test]
    fn labels_need_a_quorum_and_a_winner() {
        let rubric = right_or_wrong();
        assert_eq!(decide(&rubric, 2, &["correct", "", ""]).status, Status::NoQuorum);
        assert_eq!(decide(&rubric, 2, &["correct", "incorrect", ""]).status, Status::Undecided);
        let decided = decide(&rubric, 2, &["correct", "incorrect", "incorrect"]);
        assert_eq!((decided.grade, decided.size), (read_cell("incorrect", &rubric).unwrap(), 3));
    }

    #[test]
    fn a_scale_is_averaged_and_a_flag_takes_most_members() {
        let rubric = one_to_five(&["a", "b"]);
        let decided = decide(&rubric, 2, &[r#"{"a": 1, "b": 2}"#, "1", r#"{"a": 4, "b": 3}"#]);
        let grade = decided.grade.unwrap();
        assert_eq!((&grade.score, grade.on(Some(1)).0, decided.flags), (&exact("2"), &exact("2"), vec!["low".into()]));
        assert!(decide(&rubric, 2, &["1", "5", ""]).flags.is_empty());
    }

    #[test]
    fn each_dimension_has_its_own_vote() {
        let rubric = rubric(labels(&[("y", "1"), ("n", "0")]), &["a", "b"]);
        let grade = decide(&rubric, 3, &[r#"{"a": "y", "b": "n"}"#, r#"{"a": "y", "b": "n"}"#, "y"]).grade.unwrap();
        assert_eq!((&grade.score, grade.label.as_deref()), (&exact("0.5"), Some("n")));
        assert_eq!(grade.on(Some(0)).1.map(|label| &**label), Some("y"));
    }

    #[test]
    fn a_judge_that_likes_the_first_place_gives_a_tie() {
        let place = |score| Mark { score: exact(score), label: None };
        let outcomes = [("1", "1"), ("1", "0"), ("0.5", "1")].map(|(first, second)| {
            let grade = pairwise(&place(first), &place(second));
            format!("{} {}", grade.label.unwrap(), grade.score)
        });
        assert_eq!(outcomes, ["tie 0.5", "win 1", "loss 0.25"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_order_of_members_does_not_matter(
            mut cells in prop::collection::vec(prop::sample::select(vec!["a", "b", "c", ""]), 1..7),
        ) {
            let rubric = rubric(labels(&[("a", "3"), ("b", "1"), ("c", "1")]), &["verdict"]);
            let decided = decide(&rubric, 2, &cells);
            cells.sort_unstable();
            prop_assert_eq!(decide(&rubric, 2, &cells), decided);
        }
    }
}

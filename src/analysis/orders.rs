//! Whether a pairwise judge gives the same verdict when the two answers change places.

use super::{GraderGrades, PhaseGrades, Unit};
use crate::stored::Hypothesis;

/// A judge's units by whether its two orders had the same outcome.
#[derive(Clone, Copy, Default)]
pub(super) struct OrderConsistency {
    agree: u64,
    disagree: u64,
    open: u64,
}

impl OrderConsistency {
    /// For each pairwise judge that a hypothesis rests on: over the whole phase, and over the hypothesis's own arms.
    pub fn of(grades: &PhaseGrades, hypothesis: &Hypothesis) -> Vec<Self> {
        // A correction takes the judge's faults into account, so only the better grader's orders matter.
        let Some(grader) = hypothesis.graders().last().and_then(|name| grades.grader(name)) else { return Vec::new() };
        let parts = grades.pairwise_parts(grader);
        if grader.versus.is_none() {
            let add = |a: Self, b: Self| Self {
                agree: a.agree + b.agree,
                disagree: a.disagree + b.disagree,
                open: a.open + b.open,
            };
            return parts
                .iter()
                .map(|judge| Self::count(grades, judge, grades.units()))
                .reduce(add)
                .into_iter()
                .collect();
        }
        let judges = if grader.panel.is_some() { grades.members(grader) } else { parts };
        let own_units = || hypothesis.arms().iter().flat_map(|arm| grades.units_in(arm));
        let count = |judge| [Self::count(grades, judge, grades.units()), Self::count(grades, judge, own_units())];
        judges.into_iter().flat_map(count).collect()
    }

    fn count(grades: &PhaseGrades, judge: &GraderGrades, units: impl Iterator<Item = Unit>) -> Self {
        let mut orders = Self::default();
        for grade in units.filter(|unit| judge.is_sampled(unit.item)).filter_map(|unit| judge.of(unit)) {
            match grade.cell.grade.and_then(|grade| grades.state.grid.grade(grade).orders.as_deref()) {
                Some([first, second]) if first == second => orders.agree += 1,
                Some(_) => orders.disagree += 1,
                None => orders.open += u64::from(grade.is_open()),
            }
        }
        orders
    }

    pub fn mostly_disagree(&self) -> bool {
        self.disagree > self.agree
    }

    pub fn may_come_to_disagree(&self) -> bool {
        self.disagree + self.open > self.agree
    }

    pub fn will_disagree(&self) -> bool {
        self.disagree > self.agree + self.open
    }
}

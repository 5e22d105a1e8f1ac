//! The units that graders disagree on most, for the report and for `review`.

use std::cmp::Reverse;

use super::{GraderGrades, PhaseGrades, Unit};
use crate::digest::Hasher;
use crate::journal::ColumnKey;
use crate::stored::{GraderName, Mark, Status};

#[derive(Clone, Debug, PartialEq)]
pub struct Dispute {
    pub unit: Unit,
    /// Whether a panel tied on it.
    pub tied: bool,
    /// The widest gap between two graders on the same marks, as a share of their range.
    pub spread: f64,
    /// The mark of every grader that has one, except panels.
    pub marks: Vec<(GraderName, Mark)>,
}

/// Sorts by a tie first, then by the spread in millionths, then by whether labels differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Disagreement {
    tied: bool,
    spread: u32,
    labels_differ: bool,
}

impl<'a> PhaseGrades<'a> {
    /// How many units are disputed, and the `limit` that are disputed most.
    pub fn disputes(&self, limit: usize) -> (u64, Vec<Dispute>) {
        let disagreement = self.disagreement();
        let mut disputed: Vec<_> = self
            .units()
            .map(|unit| (unit, disagreement(unit)))
            .filter(|(_, disagreement)| *disagreement != Disagreement::default())
            .collect();
        disputed.sort_by_key(|(_, disagreement)| Reverse(*disagreement));
        let describe = |&(unit, disagreement): &(Unit, Disagreement)| {
            let mark = |grader: &GraderGrades| Some((grader.name.clone(), Mark::clone(grader.of(unit)?.mark(None)?)));
            let marks = self.graders().iter().filter(|grader| grader.panel.is_none()).filter_map(mark).collect();
            Dispute { unit, tied: disagreement.tied, spread: f64::from(disagreement.spread) / 1e6, marks }
        };
        (disputed.len() as u64, disputed.iter().take(limit).map(describe).collect())
    }

    /// The answered units that have no grade under `person`, a `human` grader or [`GraderName::reviewer`]: ties, then
    /// disagreements, then the rest. Equals come in a seeded order that does not give their arms away.
    pub fn review_queue(&self, person: &GraderName) -> Vec<Unit> {
        let (grid, disagreement) = (&self.state.grid, self.disagreement());
        let columns = self.scope.tracks.iter().map(|track| {
            let (dataset, arm) = (self.work.dataset.clone(), track.arm.clone());
            grid.column(&ColumnKey { dataset, arm, repeat: track.repeat, grader: Some(person.clone()) })
        });
        let columns: Vec<_> = columns.collect();
        let ungraded =
            |unit: &Unit| columns[unit.track].is_none_or(|column| grid.cell(column, unit.item).ended.is_none());
        let is_wanted = |unit: &Unit| {
            let track = &self.scope.tracks[unit.track];
            match track.grades.iter().find(|grade| grade.grader == *person) {
                Some(grade) => grid.grade_status(track, grade, unit.item) == Status::Pending,
                None => person.reviewed_rubric().is_some(),
            }
        };
        let mut queue: Vec<Unit> =
            self.units().filter(|&unit| self.answer(unit) == Status::Ok).filter(ungraded).filter(is_wanted).collect();
        // A sample is dealt in the order in which it was drawn, so that any start of it is a random sample too.
        let sampled = self.grader(person).filter(|_| self.state.spec.sample_size(self.work, person).is_some());
        queue.sort_by_cached_key(|&unit| {
            let mut hasher = Hasher::default();
            hasher.field(self.seed().to_be_bytes()).field(&*self.info(unit.item).id);
            let place = sampled.and_then(|grader| grader.place_in_sample(unit.item));
            (
                place,
                Reverse(place.is_none().then(|| disagreement(unit))),
                hasher.field((unit.track as u64).to_be_bytes()).finish(),
            )
        });
        queue
    }

    /// Tells whether a unit is among the [`PhaseGrades::disputes`].
    pub fn disputed(&self) -> impl Fn(Unit) -> bool {
        let disagreement = self.disagreement();
        move |unit| disagreement(unit) != Disagreement::default()
    }

    fn disagreement(&self) -> impl Fn(Unit) -> Disagreement {
        let (panels, singles): (Vec<_>, Vec<_>) = self.graders().iter().partition(|grader| grader.panel.is_some());
        let mut pairs = Vec::new();
        for (index, a) in singles.iter().enumerate() {
            let [low, high] = a.range().map(|end| end.to_f64());
            let others = (index + 1..singles.len()).filter(|&other| a.is_comparable(singles[other]));
            pairs.extend(others.map(|other| (index, other, high - low)));
        }
        move |unit| {
            let marks: Vec<_> = singles.iter().map(|grader| grader.of(unit)?.mark(None).cloned()).collect();
            let tied = panels.iter().any(|panel| panel.of(unit).is_some_and(|grade| grade.status == Status::Undecided));
            let gap = |&(a, b, span): &(usize, usize, f64)| {
                let (a, b) = (marks[a].as_ref()?, marks[b].as_ref()?);
                Some((((a.approximate() - b.approximate()).abs() / span * 1e6).round() as u32, a.label != b.label))
            };
            let (spread, labels_differ) = pairs.iter().filter_map(gap).max().unwrap_or_default();
            Disagreement { tied, spread, labels_differ }
        }
    }
}

//! The rows that a mean, a difference or a count is over, and the ways of filling their gaps.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;

use super::majority::majority;
use super::phase_grades::in_stored_order;
use super::unit_grades::MemberGrades;
use super::{GraderGrades, PhaseGrades, SharedMark, Unit, UnitGrade};
use crate::exact::Exact;
use crate::journal::ItemIndex;
use crate::stats::{self, ConfidenceSequence, Observation, Sample, ScoreTest, rounded};
use crate::stored::{ArmName, Hypothesis, IntervalMethod, Mark, Missing, Panel, Reduce, Status};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum ScoreSlot {
    Scored(SharedMark),
    /// It ended without a grade.
    Gap,
    /// A gap in a panel's grades. The members that did grade it leave its score between these two.
    Between([SharedMark; 2]),
    /// It has not ended.
    Open,
}

impl ScoreSlot {
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Gap | Self::Between(_))
    }
}

/// An item's slots, the first arm's repeats before the second's. For a count of flags, a row is one unit's slot.
pub(super) type ScoreRow = Vec<ScoreSlot>;

/// What stands in for a grade that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GapFill {
    Dropped,
    /// The lowest score, in either arm.
    Lowest,
    /// Whatever makes the value least.
    Least,
    Most,
}

impl GapFill {
    /// The fill that gives the reported value.
    pub fn reported(hypothesis: &Hypothesis) -> Self {
        match hypothesis.missing {
            Missing::Strict | Missing::Exclude => Self::Dropped,
            Missing::Lowest => Self::Lowest,
            Missing::Worst if hypothesis.pass.operator.is_upward() => Self::Least,
            Missing::Worst => Self::Most,
        }
    }

    /// The fill that gives the value at one extreme.
    pub fn toward(extreme: Self, hypothesis: &Hypothesis) -> Self {
        if hypothesis.missing == Missing::Strict { extreme } else { Self::reported(hypothesis) }
    }
}

/// A row's mean in the first arm and in the second, which is zero where there is only one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ArmMeans(pub Exact, pub Exact);

impl ArmMeans {
    pub fn difference(&self) -> Exact {
        Exact(&self.0.0 - &self.1.0)
    }
}

/// Reads the rows of one measure.
pub(super) struct ScoreRows<'s, 'a> {
    pub grades: &'s PhaseGrades<'a>,
    pub grader: &'s GraderGrades<'a>,
    shape: Shape<'s>,
    /// The least and the most that a slot can hold.
    pub range: [Exact; 2],
    lowest: Exact,
    reduce: Option<Reduce>,
    missing: Missing,
    /// Under `missing: strict`, the slot for each set of a panel's votes that lacks a member.
    incomplete: Option<RefCell<HashMap<MemberGrades, ScoreSlot>>>,
}

enum Shape<'s> {
    Scores {
        arms: Vec<Vec<usize>>,
        dimension: Option<usize>,
    },
    /// A slot holds one for a unit with the flag, else zero.
    Flag {
        name: &'s str,
        marks: [SharedMark; 2],
    },
}

impl<'s, 'a> ScoreRows<'s, 'a> {
    /// Rows for the mean of one arm, or the difference of two.
    pub fn scores(
        grades: &'s PhaseGrades<'a>,
        grader: &'s GraderGrades<'a>,
        arms: &[ArmName],
        dimension: Option<usize>,
    ) -> Self {
        let (range, arms) = (grader.range(), arms.iter().map(|arm| grades.tracks_of(arm)).collect());
        Self {
            grades,
            grader,
            shape: Shape::Scores { arms, dimension },
            lowest: range[0].clone(),
            reduce: None,
            missing: Missing::Exclude,
            range,
            incomplete: None,
        }
    }

    /// Rows of one unit each, which hold one if the hypothesis's panel gives the unit `flag`.
    pub fn flags(grades: &'s PhaseGrades<'a>, hypothesis: &Hypothesis, flag: &'s str) -> Option<Self> {
        let grader = grades.grader(hypothesis.grader())?;
        let incomplete = (hypothesis.missing == Missing::Strict).then(RefCell::default);
        let lowest_is_flagged = grader.panel?.flags.get(flag)?.holds(&grader.range()[0]);
        let range = [0, 1].map(Exact::integer);
        let marks = range.clone().map(|score| grader.share(&Mark { score, label: None }));
        let lowest = range[usize::from(lowest_is_flagged)].clone();
        Some(Self {
            grades,
            grader,
            shape: Shape::Flag { name: flag, marks },
            range,
            lowest,
            reduce: None,
            missing: hypothesis.missing,
            incomplete,
        })
    }

    /// The scores of a hypothesis's arms. `None` if it names none, or if the phase lacks one of them or its grader.
    pub fn of(grades: &'s PhaseGrades<'a>, hypothesis: &Hypothesis) -> Option<Self> {
        Self::by(grades, hypothesis, hypothesis.grader(), Some(hypothesis.arms()).filter(|_| !hypothesis.is_race())?)
    }

    /// As [`ScoreRows::of`], by any grader and for one or two of the arms.
    pub fn by(grades: &'s PhaseGrades<'a>, hypothesis: &Hypothesis, grader: &str, arms: &[ArmName]) -> Option<Self> {
        let grader = grades.grader(grader).filter(|_| !arms.is_empty())?;
        let incomplete = (hypothesis.missing == Missing::Strict).then(RefCell::default);
        let dimension = grader.dimension(hypothesis.dimension.as_deref());
        arms.iter().all(|arm| grades.work.arms.contains(arm)).then(|| Self {
            incomplete,
            reduce: hypothesis.reduce,
            missing: hypothesis.missing,
            ..Self::scores(grades, grader, arms, dimension)
        })
    }

    pub fn reduced(self, reduce: Option<Reduce>) -> Self {
        Self { reduce, ..self }
    }

    /// The items that its grader grades.
    pub fn items(&self) -> Cow<'a, [ItemIndex]> {
        self.grader.items()
    }

    pub fn read(&self, items: &[ItemIndex]) -> Sample<ScoreRow> {
        let items = in_stored_order(items);
        let cluster = |item| self.grades.cluster(item);
        match &self.shape {
            Shape::Scores { .. } if self.grades.first_items().is_empty() => {
                Sample::of_rows(items.iter().map(|&item| self.row(item)))
            }
            Shape::Scores { .. } => Sample::new(items.iter().map(|&item| (cluster(item), self.row(item)))),
            Shape::Flag { .. } => Sample::new(
                self.grades.units_of(&items).filter_map(|unit| Some((cluster(unit.item), vec![self.unit_slot(unit)?]))),
            ),
        }
    }

    /// The units of an item that its row is made of.
    pub fn units(&self, item: ItemIndex) -> impl Iterator<Item = Unit> {
        let arms = if let Shape::Scores { arms, .. } = &self.shape { &arms[..] } else { &[] };
        arms.iter().flatten().map(move |&track| Unit { item, track })
    }

    pub fn row(&self, item: ItemIndex) -> ScoreRow {
        if let (Some(Reduce::Majority), Shape::Scores { arms, .. }) = (self.reduce, &self.shape) {
            return arms.iter().map(|tracks| self.majority_slot(item, tracks)).collect();
        }
        self.units(item).map(|unit| self.unit_slot(unit).unwrap_or(ScoreSlot::Gap)).collect()
    }

    /// A panel's row if only the members that graded all of the item's units had voted, and whether that is fewer than
    /// graded some of them.
    pub fn row_by_common_members(&self, item: ItemIndex) -> (ScoreRow, bool) {
        let mut votes: Vec<_> = self.units(item).map(|unit| self.grader.votes(unit)).collect();
        let members = votes.first().map_or(0, Vec::len);
        let graded =
            |member: usize| votes.iter().filter(|votes| votes.get(member).is_some_and(Option::is_some)).count();
        let uneven: Vec<usize> = (0..members).filter(|&member| (1..votes.len()).contains(&graded(member))).collect();
        let row = self.row(item);
        let Some(panel) = self.grader.panel.filter(|_| !uneven.is_empty() && !row.contains(&ScoreSlot::Open)) else {
            return (row, false);
        };
        let any_quorum = Panel { quorum: 1, ..panel.clone() };
        let decide = |(votes, slot): (&mut Vec<_>, ScoreSlot)| {
            if slot.is_gap() {
                return slot;
            }
            uneven.iter().for_each(|&member| votes[member] = None);
            let (status, marked) = self.grader.decide(&any_quorum, votes);
            self.slot(&UnitGrade { status, cell: Default::default(), marked })
        };
        (votes.iter_mut().zip(row).map(decide).collect(), true)
    }

    /// One slot for all of an arm's repeats.
    fn majority_slot(&self, item: ItemIndex, tracks: &[usize]) -> ScoreSlot {
        let repeats: Vec<_> = tracks.iter().filter_map(|&track| self.grader.of(Unit { item, track })).collect();
        if repeats.iter().any(UnitGrade::is_open) {
            return ScoreSlot::Open;
        }
        majority(&repeats, self.missing != Missing::Exclude).map_or(ScoreSlot::Gap, ScoreSlot::Scored)
    }

    /// `None` where the grader has no step.
    fn unit_slot(&self, unit: Unit) -> Option<ScoreSlot> {
        let grade = self.grader.of(unit)?;
        Some(match (self.slot(&grade), self.grader.panel, &self.incomplete) {
            (ScoreSlot::Gap, Some(panel), Some(known)) if grade.status == Status::NoQuorum => {
                let votes = self.grader.votes(unit);
                known.borrow_mut().entry(votes).or_insert_with_key(|votes| self.bounded(panel, votes)).clone()
            }
            (slot, ..) => slot,
        })
    }

    /// A unit that its absent members could not have changed is no gap.
    fn bounded(&self, panel: &Panel, votes: &MemberGrades) -> ScoreSlot {
        let [least, most] = match &self.shape {
            Shape::Scores { dimension, .. } => {
                let scores = self.grader.possible_scores(panel, votes, *dimension);
                scores.map(|score| self.grader.share(&Mark { score, label: None }))
            }
            Shape::Flag { name, marks } => {
                self.grader.possible_flag(panel, votes, name).map(|has_it| marks[usize::from(has_it)].clone())
            }
        };
        if least == most { ScoreSlot::Scored(least) } else { ScoreSlot::Between([least, most]) }
    }

    fn slot(&self, grade: &UnitGrade) -> ScoreSlot {
        let mark = match &self.shape {
            Shape::Scores { dimension, .. } => grade.mark(*dimension),
            // Flags go by the members' scores, so a tied panel has them too.
            Shape::Flag { name, marks } => matches!(grade.status, Status::Ok | Status::Undecided)
                .then(|| &marks[usize::from(grade.marked.flags.iter().any(|flag| flag == name))]),
        };
        match mark {
            Some(mark) => ScoreSlot::Scored(mark.clone()),
            None if grade.is_open() => ScoreSlot::Open,
            None => ScoreSlot::Gap,
        }
    }

    pub fn is_difference(&self) -> bool {
        matches!(&self.shape, Shape::Scores { arms, .. } if arms.len() == 2)
    }

    /// The least and the most that a row's difference can be.
    pub fn value_range(&self) -> [Exact; 2] {
        let [low, high] = &self.range;
        if self.is_difference() { [Exact(&low.0 - &high.0), Exact(&high.0 - &low.0)] } else { self.range.clone() }
    }

    /// One score for an arm's repeats. `None` if there are too few.
    fn reduce_scores<'e>(&self, scores: impl Iterator<Item = &'e Exact>) -> Option<Exact> {
        let (estimate, k): (fn(u32, u32, u32) -> _, _) = match self.reduce {
            Some(Reduce::PassAt(k)) => (stats::pass_at, k),
            Some(Reduce::PassAll(k)) => (stats::pass_all, k),
            Some(Reduce::Majority) | None => return Exact::mean(scores),
        };
        let tally = |(right, all), score: &Exact| (right + u32::from(*score == self.range[1]), all + 1);
        let (right, repeats) = scores.fold((0, 0), tally);
        estimate(right, repeats, k)
    }

    /// A row's score or difference as a float, without exact arithmetic where it can be.
    pub fn approximate(&self, row: &ScoreRow, gaps: GapFill) -> Option<f64> {
        match &row[..] {
            [ScoreSlot::Scored(mark)] => Some(mark.approximate()),
            _ => self.fill(row, gaps, GapFill::Dropped).map(|pair| pair.difference().to_f64()),
        }
    }

    /// Each arm's score over its repeats. `None` if an arm is left with no score.
    pub fn fill(&self, row: &ScoreRow, gaps: GapFill, open: GapFill) -> Option<ArmMeans> {
        // What is left of an item could end as a gap and take the rest with it, so none of it is certain.
        let uncertain = open != GapFill::Dropped && row.contains(&ScoreSlot::Open);
        let mean = |slots: &[ScoreSlot], is_second: bool| {
            let end = |fill| usize::from((fill == GapFill::Most) != is_second);
            let stand_in = |fill| match fill {
                GapFill::Dropped => None,
                GapFill::Lowest => Some(&self.lowest),
                GapFill::Least | GapFill::Most => Some(&self.range[end(fill)]),
            };
            self.reduce_scores(slots.iter().filter_map(|slot| match slot {
                ScoreSlot::Scored(mark) if !uncertain => Some(&mark.score),
                ScoreSlot::Between(ends) if !uncertain && matches!(gaps, GapFill::Least | GapFill::Most) => {
                    Some(&ends[end(gaps)].score)
                }
                ScoreSlot::Gap | ScoreSlot::Between(_) if !uncertain => stand_in(gaps),
                _ => stand_in(open),
            }))
        };
        if self.is_difference() {
            let (first, second) = row.split_at(row.len() / 2);
            Some(ArmMeans(mean(first, false)?, mean(second, true)?))
        } else {
            Some(ArmMeans(mean(row, false)?, Exact::default()))
        }
    }

    /// Two values that the mean can still come to, low and high: its open rows at either extreme, and its rows with a
    /// gap at the other, however the gaps will count.
    pub fn rough_extremes(&self, items: &[ItemIndex]) -> [f64; 2] {
        let (mut sum, mut open, mut gaps) = (0.0, 0.0, 0.0);
        for row in items.iter().map(|&item| self.row(item)) {
            let mean = |slots: &[ScoreSlot]| {
                let score =
                    |slot: &ScoreSlot| if let ScoreSlot::Scored(mark) = slot { Some(mark.approximate()) } else { None };
                Some(slots.iter().map(score).sum::<Option<f64>>()? / slots.len().max(1) as f64)
            };
            let (first, second) = row.split_at(if self.is_difference() { row.len() / 2 } else { row.len() });
            match mean(first).zip(mean(second)) {
                Some((first, second)) => sum += first - second,
                None if row.contains(&ScoreSlot::Open) => open += 1.0,
                None => gaps += 1.0,
            }
        }
        let [low, high] = self.value_range().map(|end| end.to_f64());
        [open * low + gaps * high, open * high + gaps * low].map(|rest| (sum + rest) / items.len() as f64)
    }

    /// Each row's score or difference, without the rows that lack one.
    pub fn values(&self, rows: &Sample<ScoreRow>, gaps: GapFill) -> Sample<Exact> {
        rows.filter_map(|row| Some(self.fill(row, gaps, GapFill::Dropped)?.difference()))
    }

    /// Whether the phase may have stopped, or may yet stop, because of these rows.
    pub fn is_cut_short(&self, rows: &Sample<ScoreRow>) -> bool {
        (self.grades.may_stop_early() || self.grades.work.has_race(&self.grades.state.spec))
            && rows.count(|row| row.contains(&ScoreSlot::Open)) > 0
    }

    /// The interval for the mean of a number of values that was fixed beforehand.
    pub fn interval(&self, values: &Sample<Exact>) -> Option<([Exact; 2], IntervalMethod)> {
        Some((ScoreTest::of(values, &self.value_range())?.interval(), self.grades.interval_method()))
    }

    /// The interval for rows that are cut short, where a stop would bias the usual one.
    pub fn interval_so_far(&self, gaps: GapFill) -> Option<([Exact; 2], IntervalMethod)> {
        let (grades, items) = (self.grades, self.items());
        // What ended ahead of a slower item may differ from it, so the sample ends at the first open cluster.
        let has_ended = |cluster: &&[ItemIndex]| cluster.iter().all(|&item| !self.row(item).contains(&ScoreSlot::Open));
        let clusters = items.chunk_by(|a, b| grades.cluster(*a) == grades.cluster(*b));
        let ended = clusters.take_while(has_ended).map(<[_]>::len).sum();
        let values = self.values(&self.read(&items[..ended]), gaps);
        let is_random = grades.work.is_in_seeded_order(&grades.state.spec) && !values.is_empty();
        is_random.then(|| (self.confidence_sequence(&values, 0.05), IntervalMethod::Sequence))
    }

    /// The confidence sequence after some whole clusters of a measure's values.
    pub fn confidence_sequence(&self, values: &Sample<Exact>, alpha: f64) -> [Exact; 2] {
        let ([floor, ceiling], largest) =
            (self.value_range().map(|end| end.to_f64()), self.grades.largest_cluster() as f64);
        let (mut sequence, span) = (ConfidenceSequence::default(), (ceiling - floor).max(f64::MIN_POSITIVE));
        for (cluster, count) in values.patterns() {
            let size = cluster.len() as f64 / largest;
            let sum = cluster.map(|value| (value.to_f64() - floor) / span).sum::<f64>() / largest;
            sequence.add(Observation { size, least: sum, most: sum }, count as f64);
        }
        sequence.interval(alpha).map(|end| rounded(floor + end * span))
    }
}

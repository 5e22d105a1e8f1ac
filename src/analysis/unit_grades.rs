//! A unit's grade by any grader, with panels decided and `skipped` and `unneeded` derived.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use foldhash::HashMap;

use super::Unit;
use crate::exact::Exact;
use crate::grade::decide_panel;
use crate::journal::{
    ArmRepeat, ColumnKey, GradeColumn, GradeIndex, ItemIndex, ItemSample, PhaseUnits, RunState, StepState, StepTable,
};
use crate::stored::{ArmName, Grade, Grader, GraderName, Mark, Marks, Panel, PhaseWork, Rubric, Status};

type Memo<K, V> = RefCell<HashMap<K, V>>;

/// A mark that its grader holds once, so that it is compared and hashed by address and not digit by digit.
#[derive(Clone, Debug)]
pub struct SharedMark(Rc<(Mark, f64)>);

impl SharedMark {
    /// The score as a float, for display and for ranking disputes.
    pub fn approximate(&self) -> f64 {
        self.0.1
    }
}

impl Deref for SharedMark {
    type Target = Mark;

    fn deref(&self) -> &Mark {
        &self.0.0
    }
}

impl PartialEq for SharedMark {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedMark {}

impl Hash for SharedMark {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Rc::as_ptr(&self.0).hash(hasher);
    }
}

/// The marks that a grader gave a unit.
#[derive(Clone, Debug, Default)]
pub struct UnitMarks {
    /// The score and label. `None` unless the status is `ok`.
    pub overall: Option<SharedMark>,
    /// In the rubric's order. Empty if there is only one. `None` where a panel's vote is tied.
    pub dimensions: Box<[Option<SharedMark>]>,
    /// A panel's flags.
    pub flags: Box<[String]>,
    /// How many of a panel's members have a grade.
    pub size: usize,
}

impl UnitMarks {
    fn on(&self, dimension: Option<usize>) -> Option<&SharedMark> {
        dimension.and_then(|index| self.dimensions.get(index)).unwrap_or(&self.overall).as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct UnitGrade {
    pub status: Status,
    /// The step as recorded. A panel's is blank.
    pub cell: StepState,
    pub marked: Rc<UnitMarks>,
}

impl UnitGrade {
    /// The mark on one dimension, or overall. A single verdict stands for every dimension.
    pub fn mark(&self, dimension: Option<usize>) -> Option<&SharedMark> {
        self.marked.on(dimension)
    }

    /// Whether its step has yet to end, or never will because it is unneeded.
    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Pending | Status::Unneeded)
    }
}

/// One grader's grades in one phase.
pub struct GraderGrades<'a> {
    pub name: &'a GraderName,
    /// `None` for a plain check.
    pub rubric: Option<&'a Rubric>,
    /// The labels or scale of its grades.
    pub marks: Cow<'a, Marks>,
    pub panel: Option<&'a Panel>,
    /// The arm that a pairwise judge compares the others with.
    pub versus: Option<&'a ArmName>,
    /// A check gives one verdict on the whole answer, which is no score for any one dimension.
    has_check: bool,
    pub(super) grid: &'a StepTable,
    scope: &'a PhaseUnits,
    /// For each track: its own column, or one for each member of a panel. None where it has no step.
    columns: Vec<Vec<GradeColumn>>,
    /// With `versus: all`, the comparisons that each track takes part in. Otherwise it is empty.
    comparisons: Vec<Vec<PairColumn<'a>>>,
    sample: Option<ItemSample>,
    items: OnceCell<Cow<'a, [ItemIndex]>>,
    unfinished: Status,
    blank: Rc<UnitMarks>,
    shared: Memo<Mark, SharedMark>,
    singles: Memo<GradeIndex, Rc<UnitMarks>>,
    decisions: Memo<MemberGrades, Decision>,
    /// A panel's decision on its members' marks for one dimension, or overall.
    decisions_by_mark: Memo<Vec<Option<SharedMark>>, Decision>,
}

/// The grades of one pair of arms, as one of the two sees them.
struct PairColumn<'a> {
    /// The track that the grades are recorded in.
    track: &'a ArmRepeat,
    column: &'a GradeColumn,
    /// Whether the scores are the other arm's.
    is_reversed: bool,
}

type Decision = (Status, Rc<UnitMarks>);

/// The grade of each member of a panel.
pub(super) type MemberGrades = Vec<Option<GradeIndex>>;

impl<'a> GraderGrades<'a> {
    pub(super) fn new(
        state: &'a RunState,
        work: &PhaseWork,
        scope: &'a PhaseUnits,
        name: &'a GraderName,
        unfinished: Status,
    ) -> Self {
        let spec = &state.spec;
        let panel = if let Some(Grader::Panel(panel)) = spec.graders.get(name) { Some(panel) } else { None };
        let sources = panel.map_or(std::slice::from_ref(name), |panel| &panel.members);
        let columns = scope.tracks.iter().map(|track| {
            let column = |source: &GraderName| {
                if source.reviewed_rubric().is_none() {
                    return track.grades.iter().find(|column| column.grader == *source).cloned();
                }
                let (dataset, arm) = (work.dataset.clone(), track.arm.clone());
                let key = ColumnKey { dataset, arm, repeat: track.repeat, grader: Some(source.clone()) };
                Some(GradeColumn {
                    grader: source.clone(),
                    column: state.grid.column(&key)?,
                    versus: None,
                    takes_refusals: false,
                    sample: None,
                })
            };
            sources.iter().filter_map(column).collect()
        });
        let compared_in = |own: &ArmRepeat| {
            let judges = spec.graders[name].members();
            let columns = scope.tracks.iter().flat_map(|track| track.grades.iter().map(move |column| (track, column)));
            let is_own = |(track, column): &(&ArmRepeat, &GradeColumn)| {
                (track.answers == own.answers || column.versus == Some(own.answers)) && judges.contains(&column.grader)
            };
            let pair = |(track, column): (&'a ArmRepeat, _)| PairColumn {
                track,
                column,
                is_reversed: track.answers != own.answers,
            };
            columns.filter(is_own).map(pair).collect()
        };
        Self {
            name,
            comparisons: if spec.compares_all(name) {
                scope.tracks.iter().map(compared_in).collect()
            } else {
                Vec::new()
            },
            sample: spec.sample_size(work, name).map(|size| scope.sample_order.first(size)),
            rubric: spec.rubric_of(name),
            marks: if spec.versus(name).is_some() { Cow::Owned(win_tie_or_loss()) } else { spec.marks_of(name) },
            panel,
            versus: spec.versus(name),
            has_check: spec.checks_in(name).next().is_some(),
            grid: &state.grid,
            scope,
            columns: columns.collect(),
            items: OnceCell::new(),
            unfinished,
            blank: Rc::default(),
            shared: RefCell::default(),
            singles: RefCell::default(),
            decisions: RefCell::default(),
            decisions_by_mark: RefCell::default(),
        }
    }

    /// Whether these are people's grades from `review`, which the campaign does not plan.
    pub fn is_review(&self) -> bool {
        self.name.reviewed_rubric().is_some()
    }

    pub fn is_sampled(&self, item: ItemIndex) -> bool {
        self.sample.is_none() || self.place_in_sample(item).is_some()
    }

    /// When an item was drawn into its sample. `None` if it has no sample, or the item is not in it.
    pub(super) fn place_in_sample(&self, item: ItemIndex) -> Option<u32> {
        self.sample.as_ref()?.place(item.0)
    }

    /// The items that it grades, in the phase's order.
    pub(super) fn items(&self) -> Cow<'a, [ItemIndex]> {
        self.items.get_or_init(|| self.find_items()).clone()
    }

    fn find_items(&self) -> Cow<'a, [ItemIndex]> {
        let items: Cow<'a, [ItemIndex]> = match self.sample {
            Some(_) => self.scope.items.iter().copied().filter(|&item| self.is_sampled(item)).collect(),
            None => Cow::Borrowed(&self.scope.items),
        };
        let applies = |item: &ItemIndex| {
            self.columns
                .iter()
                .flatten()
                .all(|grade| self.grid.cell(grade.column, *item).status != Status::NotApplicable)
        };
        if items.iter().all(applies) { items } else { items.iter().copied().filter(applies).collect() }
    }

    /// A unit's mean score over the comparisons that have a grade.
    fn against_all(&self, pairs: &[PairColumn], item: ItemIndex) -> Option<Decision> {
        let statuses = || pairs.iter().map(|pair| self.grid.grade_status(pair.track, pair.column, item));
        if statuses().any(|status| status == Status::Pending) {
            return Some((self.unfinished, self.blank.clone()));
        }
        let score = |pair: &PairColumn| {
            let score = &self.grid.grade(self.grid.cell(pair.column.column, item).grade?).score;
            Some(if pair.is_reversed { Exact(Exact::integer(1).0 - &score.0) } else { score.clone() })
        };
        let Some(score) = Exact::mean(&pairs.iter().filter_map(score).collect::<Vec<_>>()) else {
            return Some((statuses().next()?, self.blank.clone()));
        };
        let overall = Some(self.share(&Mark { score, label: None }));
        Some((Status::Ok, Rc::new(UnitMarks { overall, ..UnitMarks::default() })))
    }

    /// `None` where it has no step: a pairwise judge on its `versus` arm, or a unit that nobody has reviewed.
    pub fn of(&self, unit: Unit) -> Option<UnitGrade> {
        if let Some(pairs) = self.comparisons.get(unit.track) {
            let (status, marked) = self.against_all(pairs, unit.item)?;
            return Some(UnitGrade { status, cell: StepState::default(), marked });
        }
        let columns = &self.columns[unit.track];
        let first = columns.first()?;
        let status = |column| self.grid.grade_status(&self.scope.tracks[unit.track], column, unit.item);
        let cell = if self.panel.is_some() { StepState::default() } else { self.grid.cell(first.column, unit.item) };
        let (status, marked) = match (self.panel, cell.grade) {
            (None, None) if self.is_review() => return None,
            (Some(_), _)
                if !self.is_sampled(unit.item) || columns.iter().any(|column| status(column) == Status::Unneeded) =>
            {
                (Status::Unneeded, self.blank.clone())
            }
            _ if columns.iter().any(|column| status(column) == Status::Pending) => {
                (self.unfinished, self.blank.clone())
            }
            (Some(panel), _) if status(first) != Status::Skipped => {
                let mut decisions = self.decisions.borrow_mut();
                decisions
                    .entry(self.votes(unit))
                    .or_insert_with_key(|votes| self.decide_by_dimension(panel, votes))
                    .clone()
            }
            (None, Some(grade)) => (cell.status, self.single(grade)),
            _ => (status(first), self.blank.clone()),
        };
        Some(UnitGrade { status, cell, marked })
    }

    /// A unit's mark, unless a backup gave it: agreement is between the judges that were named.
    pub(super) fn own_mark(&self, unit: Unit, dimension: Option<usize>) -> Option<SharedMark> {
        self.of(unit).filter(|grade| !grade.cell.by_backup)?.mark(dimension).cloned()
    }

    pub(super) fn votes(&self, unit: Unit) -> MemberGrades {
        self.columns[unit.track].iter().map(|column| self.grid.cell(column.column, unit.item).grade).collect()
    }

    fn single(&self, grade: GradeIndex) -> Rc<UnitMarks> {
        self.singles.borrow_mut().entry(grade).or_insert_with(|| Rc::new(self.marked(self.grid.grade(grade)))).clone()
    }

    /// With several dimensions nearly every unit has votes of its own, but each dimension has few kinds. On a scale
    /// they are decided apart from one another, so each kind is worked out once.
    fn decide_by_dimension(&self, panel: &Panel, votes: &MemberGrades) -> Decision {
        let dimensions = self.rubric.map_or(1, |rubric| rubric.dimensions.len());
        if dimensions == 1 || matches!(*self.marks, Marks::Labels(_)) {
            return self.decide(panel, votes);
        }
        let members: Vec<_> = votes.iter().map(|vote| vote.map(|grade| self.single(grade))).collect();
        let decide = |dimension| {
            let marks = members.iter().map(|member| member.as_ref()?.on(dimension).cloned()).collect();
            let mut decisions = self.decisions_by_mark.borrow_mut();
            let decision = decisions.entry(marks).or_insert_with_key(|marks| {
                let grades: Vec<_> =
                    marks.iter().map(|mark| Some(Grade::of(vec![Mark::clone(mark.as_ref()?)]))).collect();
                self.decide_on(panel, &grades.iter().map(Option::as_ref).collect::<Vec<_>>())
            });
            decision.clone()
        };
        let (status, whole) = decide(None);
        let dimensions = (0..dimensions).filter_map(|index| decide(Some(index)).1.overall.clone()).map(Some).collect();
        (status, Rc::new(UnitMarks { dimensions, ..UnitMarks::clone(&whole) }))
    }

    pub(super) fn decide(&self, panel: &Panel, votes: &MemberGrades) -> Decision {
        self.decide_on(panel, &votes.iter().map(|vote| vote.map(|grade| self.grid.grade(grade))).collect::<Vec<_>>())
    }

    fn decide_on(&self, panel: &Panel, grades: &[Option<&Grade>]) -> Decision {
        let decided = decide_panel(panel, self.rubric, grades);
        let overall = decided.grade.map(|grade| self.overall(&grade));
        let dimensions = decided.dimensions.iter().map(|mark| Some(self.share(mark.as_ref()?))).collect();
        (decided.status, Rc::new(UnitMarks { overall, dimensions, flags: decided.flags.into(), size: decided.size }))
    }

    fn marked(&self, grade: &Grade) -> UnitMarks {
        let dimensions = grade.dimensions.iter().map(|mark| Some(self.share(mark))).collect();
        UnitMarks { overall: Some(self.overall(grade)), dimensions, ..UnitMarks::default() }
    }

    fn overall(&self, grade: &Grade) -> SharedMark {
        self.share(&Mark { score: grade.score.clone(), label: grade.label.clone() })
    }

    pub(super) fn share(&self, mark: &Mark) -> SharedMark {
        let mut marks = self.shared.borrow_mut();
        marks.get(mark).cloned().unwrap_or_else(|| {
            let shared = SharedMark(Rc::new((mark.clone(), mark.score.to_f64())));
            marks.insert(mark.clone(), shared.clone());
            shared
        })
    }

    /// The lowest and highest score.
    pub fn range(&self) -> [Exact; 2] {
        self.marks.range().into()
    }

    /// The names of the rubric's dimensions, if it has several and its grades tell them apart.
    pub fn dimensions(&self) -> Vec<&'a str> {
        if self.has_check { Vec::new() } else { self.rubric_dimensions() }
    }

    pub(super) fn rubric_dimensions(&self) -> Vec<&'a str> {
        let several = self.rubric.filter(|rubric| rubric.dimensions.len() > 1 && self.versus.is_none());
        several.iter().flat_map(|rubric| &rubric.dimensions).map(|dimension| dimension.name.as_str()).collect()
    }

    pub(super) fn dimension(&self, name: Option<&str>) -> Option<usize> {
        self.rubric_dimensions().iter().position(|dimension| Some(*dimension) == name)
    }

    /// Whether the two grade on the same marks, so that they can agree or disagree.
    pub fn is_comparable(&self, other: &Self) -> bool {
        self.marks == other.marks && self.versus == other.versus && self.comparisons.len() == other.comparisons.len()
    }
}

/// What a pairwise judge's two verdicts come to for a unit's arm.
fn win_tie_or_loss() -> Marks {
    let halves = [("win", 2), ("tie", 1), ("loss", 0)];
    Marks::Labels(halves.map(|(label, half)| (label.into(), Exact::ratio(half, 2).unwrap_or_default())).into())
}

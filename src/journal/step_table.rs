//! The state of every step, as a column of small cells for each dataset, arm, repeat and grader.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::item_sample::{ItemSample, SampleOrder};
use super::item_table::{ItemEntries, ItemEntry, ItemIndex, ItemTable};
use crate::digest::Hasher;
use crate::packed::PackedVec;
use crate::stored::{ArmName, AttemptId, DatasetName, Grade, GraderName, PhaseWork, Seq, Spec, Status, StepName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnIndex(pub(super) u32);

/// A model's place among all that the run has ever had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModelIndex(pub(super) u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId {
    pub column: ColumnIndex,
    pub item: ItemIndex,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ColumnKey {
    pub dataset: DatasetName,
    pub arm: ArmName,
    pub repeat: u32,
    /// `None` for answers.
    pub grader: Option<GraderName>,
}

/// A step as recorded. `skipped`, `unneeded` and a panel's grades are never recorded, only derived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepState {
    pub status: Status,
    pub by_backup: bool,
    pub cut: bool,
    pub out_of_steps: bool,
    pub found_nothing: bool,
    pub has_transcript: bool,
    /// Stands for the value that a check extracted, in a vote among repeats.
    pub vote: Option<NonZeroU32>,
    /// How long an arm's program took, its calls included.
    pub program_ms: Option<NonZeroU32>,
    /// Even a step that is `ok` may have one, as a failed test does.
    pub has_cause: bool,
    pub model: Option<ModelIndex>,
    /// Its `StepEnded`, whose payload is the answer or the rationale.
    pub ended: Option<Seq>,
    /// The latest of its attempts, each of which names the one before.
    pub last_attempt: Option<AttemptId>,
    pub grade: Option<GradeIndex>,
}

/// Equal grades share one index, so work on grades can be done once for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GradeIndex(pub u32);

/// The units of a phase: each item, then each repeat, then each arm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PhaseUnits {
    /// In the order in which they start.
    pub items: Vec<ItemIndex>,
    /// What each item is run through, in order: every arm of the first repeat, then every arm of the next.
    pub tracks: Vec<ArmRepeat>,
    /// Empty if no grader of the phase has a `sample`.
    pub sample_order: SampleOrder,
}

/// One arm and repeat of a phase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArmRepeat {
    pub phase: usize,
    pub arm: ArmName,
    pub repeat: u32,
    pub answers: ColumnIndex,
    /// Without panels, and without pairwise judges on their own `versus` arm.
    pub grades: Vec<GradeColumn>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GradeColumn {
    pub grader: GraderName,
    pub column: ColumnIndex,
    /// The answers that a pairwise judge compares with.
    pub versus: Option<ColumnIndex>,
    /// Whether it grades a reply that was declined.
    pub takes_refusals: bool,
    /// The items that it grades, if not all.
    pub sample: Option<ItemSample>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepTable {
    tables: HashMap<DatasetName, Arc<ItemTable>>,
    #[serde(with = "indexmap::map::serde_seq")]
    columns: IndexMap<ColumnKey, PackedVec<StepState>, RandomState>,
    grades: IndexSet<Grade, RandomState>,
    /// The tracks that a race has stopped, by phase and column of answers.
    stopped: BTreeSet<(usize, ColumnIndex)>,
}

/// A phase's items, in the order in which they start.
fn order(table: &ItemTable, spec: &Spec, work: &PhaseWork) -> Vec<ItemIndex> {
    let taken = work.narrow.positions(table.selection().iter().map(|item| table.id(*item)));
    let mut items: Vec<_> = taken.iter().map(|position| table.selection()[*position]).collect();
    if work.is_in_seeded_order(spec) {
        let seed = seed(spec, work);
        items.sort_by_cached_key(|item| {
            let cluster = table.cluster(*item).map_or(table.id(*item), |cluster| cluster);
            Hasher::default().field(seed.to_be_bytes()).field(cluster).finish()
        });
    }
    items
}

fn seed(spec: &Spec, work: &PhaseWork) -> u64 {
    spec.datasets[&work.dataset].select.as_ref().map_or(0, |select| select.seed)
}

impl PhaseUnits {
    pub fn units(&self) -> usize {
        self.items.len() * self.tracks.len()
    }

    pub fn steps(&self) -> impl Iterator<Item = StepId> {
        let columns = self.tracks.iter().flat_map(ArmRepeat::columns);
        columns.flat_map(|column| self.items.iter().map(move |item| StepId { column, item: *item }))
    }
}

impl GradeColumn {
    pub fn is_sampled(&self, item: ItemIndex) -> bool {
        self.sample.as_ref().is_none_or(|sample| sample.place(item.0).is_some())
    }

    /// Whether an answer that ended in this way can be graded.
    pub fn can_grade(&self, answer: Status) -> bool {
        answer == Status::Ok || (answer == Status::Refused && self.takes_refusals)
    }
}

impl ArmRepeat {
    pub fn columns(&self) -> impl Iterator<Item = ColumnIndex> {
        std::iter::once(self.answers).chain(self.grades.iter().map(|grade| grade.column))
    }
}

impl StepTable {
    /// Panics for a dataset that the run has never had.
    pub fn items(&self, dataset: &str) -> &ItemTable {
        &self.tables[dataset]
    }

    /// `None` if no phase plans it and nothing was recorded in it.
    pub fn column(&self, key: &ColumnKey) -> Option<ColumnIndex> {
        self.columns.get_index_of(key).map(|index| ColumnIndex(index as u32))
    }

    pub fn columns(&self) -> impl Iterator<Item = (ColumnIndex, &ColumnKey)> {
        (0..).map(ColumnIndex).zip(self.columns.keys())
    }

    pub fn key(&self, column: ColumnIndex) -> &ColumnKey {
        self.columns.get_index(column.0 as usize).expect("columns are never removed").0
    }

    pub fn cell(&self, column: ColumnIndex, item: ItemIndex) -> StepState {
        self.columns[column.0 as usize].get(item.0 as usize).unwrap_or_default()
    }

    pub fn grade(&self, grade: GradeIndex) -> &Grade {
        &self.grades[grade.0 as usize]
    }

    /// Whether a race has no more use for a track.
    pub fn is_stopped(&self, track: &ArmRepeat) -> bool {
        self.stopped.contains(&(track.phase, track.answers))
    }

    pub(super) fn stop(&mut self, track: &ArmRepeat) {
        self.stopped.insert((track.phase, track.answers));
    }

    pub(super) fn resume_stopped(&mut self, phase: usize) {
        self.stopped.retain(|(stopped_in, _)| *stopped_in != phase);
    }

    /// An answer's recorded status, or `unneeded` if a race has stopped its arm.
    pub fn answer_status(&self, track: &ArmRepeat, item: ItemIndex) -> Status {
        match self.cell(track.answers, item).status {
            Status::Pending if self.is_stopped(track) => Status::Unneeded,
            status => status,
        }
    }

    /// Whether the step in one of a track's columns has not ended, and is not `unneeded`.
    pub fn is_wanted(&self, track: &ArmRepeat, column: ColumnIndex, item: ItemIndex) -> bool {
        self.cell(column, item).status == Status::Pending
            && !self.is_stopped(track)
            && track.grades.iter().all(|grade| grade.column != column || grade.is_sampled(item))
    }

    /// A grade's recorded status. Without one, it is `unneeded` outside its grader's sample, `skipped` if an answer
    /// that it needs has ended without text, and `unneeded` in an arm that a race has stopped.
    pub fn grade_status(&self, track: &ArmRepeat, grade: &GradeColumn, item: ItemIndex) -> Status {
        let lacking = |answers| {
            let status = self.cell(answers, item).status;
            status != Status::Pending && !grade.can_grade(status)
        };
        match self.cell(grade.column, item).status {
            Status::Pending if !grade.is_sampled(item) => Status::Unneeded,
            Status::Pending if lacking(track.answers) || grade.versus.is_some_and(lacking) => Status::Skipped,
            Status::Pending if self.is_stopped(track) => Status::Unneeded,
            status => status,
        }
    }

    /// Whether a step is a declined answer that has a grade. It is then a result, and is never asked for again.
    pub fn is_graded_refusal(&self, StepId { column, item }: StepId) -> bool {
        let answers = self.key(column);
        let grades_it =
            |key: &ColumnKey| (&key.dataset, &key.arm, key.repeat) == (&answers.dataset, &answers.arm, answers.repeat);
        self.cell(column, item).status == Status::Refused
            && answers.grader.is_none()
            && self.columns().any(|(column, key)| grades_it(key) && self.cell(column, item).grade.is_some())
    }

    pub fn unit_has_ended(&self, track: &ArmRepeat, item: ItemIndex) -> bool {
        self.answer_status(track, item) != Status::Pending
            && track.grades.iter().all(|grade| self.grade_status(track, grade, item) != Status::Pending)
    }

    pub fn item_of(&self, step: StepId) -> ItemEntry {
        self.items(&self.key(step.column).dataset).get(step.item)
    }

    /// The place of a step's item in its dataset's selection.
    pub fn position_of(&self, step: StepId) -> usize {
        self.items(&self.key(step.column).dataset).position(step.item)
    }

    pub fn name(&self, step: StepId) -> StepName {
        let ColumnKey { dataset, arm, repeat, grader } = self.key(step.column).clone();
        StepName { item: self.items(&dataset).id(step.item).into(), dataset, arm, repeat, grader }
    }

    /// Every step that has ended.
    pub fn ended(&self) -> impl Iterator<Item = (StepId, StepState)> {
        (0..).map(ColumnIndex).zip(self.columns.values()).flat_map(|(column, cells)| {
            let steps = (0..).map(move |item| StepId { column, item: ItemIndex(item) });
            steps.zip(cells.iter()).filter(|(_, cell)| cell.ended.is_some())
        })
    }

    pub fn find(&self, name: &StepName) -> Option<StepId> {
        Some(StepId { column: self.column(&ColumnKey::of(name))?, item: self.find_item(name)? })
    }

    pub fn find_item(&self, name: &StepName) -> Option<ItemIndex> {
        self.tables.get(&name.dataset)?.find(&name.item)
    }

    pub(super) fn find_or_add(&mut self, name: &StepName) -> Option<StepId> {
        Some(StepId { item: self.find_item(name)?, column: self.add_column(ColumnKey::of(name)) })
    }

    fn add_column(&mut self, key: ColumnKey) -> ColumnIndex {
        let entry = self.columns.entry(key);
        let column = ColumnIndex(entry.index() as u32);
        entry.or_default();
        column
    }

    pub(super) fn cell_mut(&mut self, step: StepId) -> &mut StepState {
        let (cells, item) = (&mut self.columns[step.column.0 as usize], step.item.0 as usize);
        (cells.len()..=item).for_each(|_| cells.push(StepState::default()));
        cells.at_mut(item)
    }

    pub(super) fn intern(&mut self, grade: &Grade) -> GradeIndex {
        GradeIndex(self.grades.get_index_of(grade).unwrap_or_else(|| self.grades.insert_full(grade.clone()).0) as u32)
    }

    pub(super) fn select(&mut self, dataset: &DatasetName, entries: &ItemEntries) {
        Arc::make_mut(self.tables.entry(dataset.clone()).or_default()).select(entries);
    }

    /// Makes room for the exports of a run that has ended. A table that a copy of the state shares keeps its index.
    pub(super) fn drop_id_indexes(&mut self) {
        self.tables.values_mut().filter_map(Arc::get_mut).for_each(ItemTable::drop_id_index);
    }

    pub(super) fn scope(&mut self, spec: &Spec, phase: usize, work: &PhaseWork) -> PhaseUnits {
        let table = self.items(&work.dataset);
        let items = order(table, spec, work);
        let drawn = if work.graders.iter().any(|name| spec.samples.contains_key(name)) { &items[..] } else { &[] };
        let sample_order = SampleOrder::new(seed(spec, work), drawn.iter().map(|item| (item.0, table.id(*item))));
        let mut column = |arm: &ArmName, repeat, grader: Option<&GraderName>| {
            let dataset = work.dataset.clone();
            self.add_column(ColumnKey { dataset, arm: arm.clone(), repeat, grader: grader.cloned() })
        };
        let mut tracks = Vec::new();
        for (repeat, arm) in (0..work.repeats).flat_map(|repeat| work.arms.iter().map(move |arm| (repeat, arm))) {
            let answers = column(arm, repeat, None);
            let has_step =
                |grader: &&GraderName| spec.graders[*grader].members().is_empty() && spec.grades_arm(grader, arm);
            let grades = work.graders.iter().filter(has_step).map(|grader| GradeColumn {
                grader: grader.clone(),
                column: column(arm, repeat, Some(grader)),
                versus: spec.versus(grader).map(|other| column(other, repeat, None)),
                takes_refusals: spec.graders[grader].takes_refusals(),
                sample: spec.sample_size(work, grader).map(|size| sample_order.first(size)),
            });
            tracks.push(ArmRepeat { phase, arm: arm.clone(), repeat, answers, grades: grades.collect() });
        }
        PhaseUnits { items, tracks, sample_order }
    }
}

impl ColumnIndex {
    pub(super) const FIRST: Self = Self(0);
}

impl ColumnKey {
    /// Whether a campaign has this column's arm and grader.
    pub fn is_declared_in(&self, spec: &Spec) -> bool {
        let has_grader = |grader| spec.graders.contains_key(grader) || spec.rubric_of(grader).is_some();
        spec.arms.contains_key(&self.arm) && self.grader.as_ref().is_none_or(has_grader)
    }

    fn of(step: &StepName) -> Self {
        let StepName { dataset, arm, repeat, grader, .. } = step;
        Self { dataset: dataset.clone(), arm: arm.clone(), repeat: *repeat, grader: grader.clone() }
    }
}

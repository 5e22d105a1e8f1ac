//! One phase's units and graders.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;

use super::{GraderGrades, Unit};
use crate::journal::{ArmRepeat, GradeColumn, ItemIndex, ItemTable, PhaseUnits, RunState};
use crate::stored::{
    ArmDrop, ArmName, Dataset, Grader, GraderName, Hypothesis, IntervalMethod, ItemInfo, PhaseWork, Status,
};

/// A phase's grades. It is cheap to make and remembers each panel decision that it works out, so keep one for all of a phase's tables.
pub struct PhaseGrades<'a> {
    pub state: &'a RunState,
    pub id: &'a str,
    pub work: &'a PhaseWork,
    pub scope: &'a PhaseUnits,
    table: &'a ItemTable,
    drops: &'a [ArmDrop],
    graders: Vec<GraderGrades<'a>>,
    /// What a step that has not ended counts as.
    unfinished: Status,
    clusters: OnceCell<HashMap<&'a str, u32>>,
    items_as_stored: OnceCell<Cow<'a, [ItemIndex]>>,
    partial_arms: OnceCell<HashSet<&'a ArmName>>,
}

/// Items in the order of their cells. Reading cells in a seeded order would wait for memory at each one.
pub(super) fn in_stored_order(items: &[ItemIndex]) -> Cow<'_, [ItemIndex]> {
    let mut items = Cow::Borrowed(items);
    if !items.is_sorted() {
        items.to_mut().sort_unstable();
    }
    items
}

impl<'a> PhaseGrades<'a> {
    /// `None` for a phase with no work.
    pub fn new(state: &'a RunState, phase: usize) -> Option<Self> {
        let (work, scope) = state.work(phase)?;
        let stopped = state.phases[phase].result.as_ref().is_some_and(|result| result.stopped_early);
        let unfinished = if stopped { Status::Unneeded } else { Status::Pending };
        let reviewers = state.grid.columns().filter_map(|(_, key)| {
            let name = key.grader.as_ref().filter(|name| name.reviewed_rubric().is_some())?;
            (key.dataset == work.dataset && work.arms.contains(&key.arm)).then_some(name)
        });
        let names: IndexSet<&GraderName> = work.graders.iter().chain(reviewers).collect();
        let graders = names.into_iter().map(|name| GraderGrades::new(state, work, scope, name, unfinished)).collect();
        let table = state.grid.items(&work.dataset);
        let drops = &state.phases[phase].drops;
        let id = &state.spec.phases[phase].id;
        let (clusters, items_as_stored, partial_arms) = Default::default();
        Some(Self {
            state,
            id,
            work,
            scope,
            table,
            drops,
            graders,
            unfinished,
            clusters,
            items_as_stored,
            partial_arms,
        })
    }

    /// The phase's graders, members before their panel, and then people who graded in `review`.
    pub fn graders(&self) -> &[GraderGrades<'a>] {
        &self.graders
    }

    pub fn grader(&self, name: &str) -> Option<&GraderGrades<'a>> {
        self.graders.iter().find(|grader| &**grader.name == name)
    }

    /// Every unit, in the order in which they start.
    pub fn units(&self) -> impl Iterator<Item = Unit> {
        self.units_of(&self.scope.items)
    }

    /// The status of a unit's answer, with `unneeded` derived.
    pub fn answer(&self, unit: Unit) -> Status {
        match self.state.grid.answer_status(&self.scope.tracks[unit.track], unit.item) {
            Status::Pending => self.unfinished,
            status => status,
        }
    }

    pub fn info(&self, item: ItemIndex) -> ItemInfo {
        self.table.get(item).info
    }

    pub(super) fn units_of(&self, items: &[ItemIndex]) -> impl Iterator<Item = Unit> {
        items.iter().flat_map(|&item| (0..self.scope.tracks.len()).map(move |track| Unit { item, track }))
    }

    /// An arm's units, for counts and sums.
    pub(super) fn units_in(&self, arm: &ArmName) -> impl Iterator<Item = Unit> {
        let items = self.items_as_stored.get_or_init(|| in_stored_order(&self.scope.items));
        self.tracks_of(arm).into_iter().flat_map(move |track| items.iter().map(move |&item| Unit { item, track }))
    }

    /// A unit that a race left out never ran, so it is not counted.
    pub fn ended_units(&self) -> u64 {
        let units = self.work.arms.iter().flat_map(|arm| self.units_in(arm));
        units.filter(|&unit| self.has_ended(unit) && self.answer(unit) != Status::Unneeded).count() as u64
    }

    /// The items that a hypothesis's grader grades, in the phase's order.
    pub(super) fn items_for(&self, hypothesis: &Hypothesis) -> Cow<'a, [ItemIndex]> {
        self.grader(hypothesis.grader()).map_or(Cow::Borrowed(&self.scope.items[..]), GraderGrades::items)
    }

    /// The items from a position on, with each run of items of one cluster together.
    pub(super) fn clusters_from(&self, position: usize) -> impl Iterator<Item = &'a [ItemIndex]> {
        let cluster = |item: &ItemIndex| self.table.cluster(*item);
        self.scope.items[position..].chunk_by(move |a, b| cluster(a).is_some() && cluster(a) == cluster(b))
    }

    /// How many items had entered a race when it dropped an arm. A winner is stopped too, but is never dropped.
    pub(super) fn dropped_after(&self, arm: &ArmName) -> Option<u64> {
        self.drops.iter().filter(|drop| drop.arm == *arm).map(|drop| drop.items).max()
    }

    /// Whether a race stopped an arm before its last item, so that its figures cover only part of the phase.
    pub fn is_partial(&self, arm: &ArmName) -> bool {
        let partial_arms = self.partial_arms.get_or_init(|| {
            self.scope.tracks.iter().filter(|track| self.stopped_early(track)).map(|track| &track.arm).collect()
        });
        partial_arms.contains(arm)
    }

    fn stopped_early(&self, track: &ArmRepeat) -> bool {
        let grid = &self.state.grid;
        let is_left_out = |grade: &GradeColumn, item| {
            grade.is_sampled(item) && grid.grade_status(track, grade, item) == Status::Unneeded
        };
        grid.is_stopped(track)
            && self.scope.items.iter().rev().any(|&item| {
                grid.answer_status(track, item) == Status::Unneeded
                    || track.grades.iter().any(|grade| is_left_out(grade, item))
            })
    }

    /// The pairwise judges that a grader with `versus: all` stands for, or else the grader itself if it is pairwise.
    pub(super) fn pairwise_parts<'s>(&'s self, grader: &'s GraderGrades<'a>) -> Vec<&'s GraderGrades<'a>> {
        match self.state.spec.graders.get(grader.name) {
            Some(Grader::AllPairs { judges }) => judges.iter().filter_map(|judge| self.grader(judge)).collect(),
            _ => grader.versus.map(|_| grader).into_iter().collect(),
        }
    }

    /// An arm's tracks, one for each repeat. See [`PhaseUnits::tracks`] for their order.
    pub(super) fn tracks_of(&self, arm: &ArmName) -> Vec<usize> {
        let first = self.work.arms.iter().position(|known| known == arm).unwrap_or(self.scope.tracks.len());
        (first..self.scope.tracks.len()).step_by(self.work.arms.len().max(1)).collect()
    }

    pub(super) fn has_ended(&self, unit: Unit) -> bool {
        self.state.grid.unit_has_ended(&self.scope.tracks[unit.track], unit.item)
    }

    /// The items of each group, by name. Empty if the dataset has no `group`.
    pub(super) fn groups(&self) -> BTreeMap<&'a Arc<str>, Vec<ItemIndex>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &item in &self.scope.items {
            if let Some(group) = self.table.group(item) {
                groups.entry(group).or_default().push(item);
            }
        }
        groups
    }

    fn dataset(&self) -> &Dataset {
        &self.state.spec.datasets[&self.work.dataset]
    }

    pub(super) fn seed(&self) -> u64 {
        self.dataset().select.as_ref().map_or(0, |select| select.seed)
    }

    pub(super) fn is_clustered(&self) -> bool {
        self.dataset().cluster.is_some()
    }

    pub(super) fn interval_method(&self) -> IntervalMethod {
        if self.is_clustered() { IntervalMethod::ClusterScore } else { IntervalMethod::ItemScore }
    }

    pub(super) fn may_stop_early(&self) -> bool {
        self.work.may_stop_early(&self.state.spec)
    }

    /// The index of each named cluster's first item.
    pub(super) fn first_items(&self) -> &HashMap<&'a str, u32> {
        let named = |item: &ItemIndex| Some((&**self.table.cluster(*item)?, item.0));
        self.clusters.get_or_init(|| self.scope.items.iter().rev().filter_map(named).collect())
    }

    /// Identifies an item's cluster by the index of the cluster's first item.
    pub(super) fn cluster(&self, item: ItemIndex) -> u32 {
        match self.first_items() {
            firsts if firsts.is_empty() => item.0,
            firsts => self.table.cluster(item).map_or(item.0, |name| firsts[&**name]),
        }
    }

    /// The number of items in the largest cluster.
    pub(super) fn largest_cluster(&self) -> usize {
        let mut sizes = HashMap::<&str, usize>::new();
        for name in self.scope.items.iter().filter_map(|&item| self.table.cluster(item)) {
            *sizes.entry(name).or_default() += 1;
        }
        sizes.into_values().max().unwrap_or(1)
    }
}

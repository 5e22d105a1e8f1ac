//! Feeds a phase's grades to a race. Clusters enter whole and in the seeded order, whatever order they end in.

use super::PhaseGrades;
use super::rows::{GapFill, ScoreRows, ScoreSlot};
use crate::journal::{ItemIndex, RunState};
use crate::stats::{Race, RaceSize, ScoreBounds};
use crate::stored::{ArmDrop, ArmName, Hypothesis, HypothesisName, Measure, RacePlan, Status, Workload};

/// How far a race has got.
#[derive(Clone, Debug)]
pub(super) struct RaceProgress {
    pub race: Race,
    pub alpha: f64,
    /// Each arm's sum of scores, and how many items it has a score for.
    pub scored: Vec<(f64, u64)>,
    /// The items on which an arm that was racing lacks a grade.
    pub gaps: u64,
    /// The arms that were dropped, in order, by their place in the hypothesis.
    pub dropped: Vec<usize>,
}

fn size_and_alpha(grades: &PhaseGrades, hypothesis: &Hypothesis) -> Option<(RaceSize, f64)> {
    let Measure::Best { alpha, .. } = &hypothesis.measure else { return None };
    let (items, clusters) = (grades.scope.items.len(), grades.clusters_from(0).count());
    Some((RaceSize { items, clusters, largest_cluster: grades.largest_cluster() }, alpha.to_f64()))
}

impl RaceProgress {
    /// `None` unless the hypothesis is a race.
    pub fn new(grades: &PhaseGrades, hypothesis: &Hypothesis) -> Option<Self> {
        let ((size, alpha), arms) = (size_and_alpha(grades, hypothesis)?, hypothesis.arms().len());
        let race = Race::new(arms, size, alpha);
        Some(Self { race, alpha, scored: vec![(0.0, 0); arms], gaps: 0, dropped: Vec::new() })
    }

    /// Takes in each next cluster that has ended in every arm that is left. `None` if the phase cannot measure it.
    pub fn advance(&mut self, grades: &PhaseGrades, hypothesis: &Hypothesis) -> Option<()> {
        let of_arm = |arm| ScoreRows::by(grades, hypothesis, hypothesis.grader(), std::slice::from_ref(arm));
        let rows: Vec<_> = hypothesis.arms().iter().map(of_arm).collect::<Option<_>>()?;
        let [low, high] = rows.first()?.range.each_ref().map(|end| end.to_f64());
        let scaled = |score: f64| (score - low) / (high - low).max(f64::MIN_POSITIVE);
        for cluster in grades.clusters_from(self.race.items_in()) {
            let mut scores = vec![ItemScore::default(); cluster.len() * rows.len()];
            for (&item, scores) in cluster.iter().zip(scores.chunks_mut(rows.len())) {
                for arm in self.race.left() {
                    match ItemScore::read(&rows[arm], item, hypothesis) {
                        Some(score) if !self.race.is_over() => scores[arm] = score,
                        _ => return Some(()),
                    }
                }
            }
            for item in scores.chunks(rows.len()) {
                self.gaps += u64::from(item.iter().any(|score| score.has_gap));
                for ((sum, count), score) in self.scored.iter_mut().zip(item) {
                    score.reported.inspect(|score| (*sum, *count) = (*sum + score, *count + 1));
                }
            }
            let bounds: Vec<_> = scores.iter().map(|score| score.bounds.map(|ends| ends.map(scaled))).collect();
            self.dropped.extend(self.race.observe(&bounds));
        }
        Some(())
    }

    fn drops<'a>(&'a self, name: &'a HypothesisName, arms: &'a [ArmName]) -> impl Iterator<Item = ArmDrop> {
        self.dropped.iter().map(|&arm| ArmDrop {
            hypothesis: name.clone(),
            arm: arms[arm].clone(),
            items: self.race.dropped_after(arm).unwrap_or_default() as u64,
        })
    }
}

/// One arm's score on one item.
#[derive(Clone, Copy, Default)]
struct ItemScore {
    reported: Option<f64>,
    bounds: ScoreBounds,
    has_gap: bool,
}

impl ItemScore {
    /// `None` if it has not ended.
    fn read(rows: &ScoreRows, item: ItemIndex, hypothesis: &Hypothesis) -> Option<Self> {
        let row = rows.row(item);
        if row.contains(&ScoreSlot::Open) {
            return None;
        }
        let value = |gaps| rows.approximate(&row, gaps);
        let (reported, has_gap) = (value(GapFill::reported(hypothesis)), row.iter().any(ScoreSlot::is_gap));
        let extreme = |fill| if has_gap { value(GapFill::toward(fill, hypothesis)) } else { reported };
        let bounds = extreme(GapFill::Least).zip(extreme(GapFill::Most)).map(Into::into);
        Some(Self { reported, bounds, has_gap })
    }
}

/// Follows a phase's races while it runs. Each item is taken in once.
pub struct Races {
    phase: usize,
    races: Vec<WatchedRace>,
}

struct WatchedRace {
    name: HypothesisName,
    progress: RaceProgress,
    /// The tracks of each of its arms.
    tracks: Vec<Vec<usize>>,
    /// Whether dropping an arm saves anything.
    can_stop_arms: bool,
}

impl Races {
    pub fn new(state: &RunState, phase: usize) -> Self {
        let watch = |grades: &PhaseGrades, name: &HypothesisName| {
            let hypothesis = &state.spec.hypotheses[name];
            Some(WatchedRace {
                name: name.clone(),
                progress: RaceProgress::new(grades, hypothesis)?,
                tracks: hypothesis.arms().iter().map(|arm| grades.tracks_of(arm)).collect(),
                can_stop_arms: hypothesis.arms().iter().any(|arm| state.spec.may_stop_arm(grades.work, arm)),
            })
        };
        let all = |grades: PhaseGrades| grades.work.hypotheses.iter().filter_map(|name| watch(&grades, name)).collect();
        Self { phase, races: PhaseGrades::new(state, phase).map(all).unwrap_or_default() }
    }

    /// The drops that the grades so far give, and that the run has not recorded.
    pub fn new_drops(&mut self, state: &RunState) -> Vec<ArmDrop> {
        let mut drops = Vec::new();
        for watched in self.races.iter_mut().filter(|watched| watched.may_advance(state, self.phase)) {
            let Some(grades) = PhaseGrades::new(state, self.phase) else { continue };
            let (hypothesis, known) = (&state.spec.hypotheses[&watched.name], watched.progress.dropped.len());
            watched.progress.advance(&grades, hypothesis);
            let found = watched.progress.drops(&watched.name, hypothesis.arms()).skip(known);
            drops.extend(found.filter(|drop| !state.phases[self.phase].drops.contains(drop)));
        }
        drops
    }

    /// How many items are in the slowest race that may still stop an arm. `None` if there is no such race.
    pub fn items_in(&self) -> Option<usize> {
        let running = self.races.iter().filter(|watched| watched.can_stop_arms && !watched.progress.race.is_over());
        running.map(|watched| watched.progress.race.items_in()).min()
    }
}

impl WatchedRace {
    /// A quick test that the next item has ended in every arm that is left.
    fn may_advance(&self, state: &RunState, phase: usize) -> bool {
        let race = &self.progress.race;
        let Some((_, scope)) = state.work(phase).filter(|_| !race.is_over()) else { return false };
        let (item, by) = (scope.items[race.items_in()], state.spec.hypotheses[&self.name].grader());
        let members = state.spec.graders[by].members();
        race.left().flat_map(|arm| &self.tracks[arm]).map(|&track| &scope.tracks[track]).all(|track| {
            let mut needed = track.grades.iter().filter(|grade| grade.grader == *by || members.contains(&grade.grader));
            needed.all(|grade| state.grid.grade_status(track, grade, item) != Status::Pending)
        })
    }
}

/// The range of a phase's cost, supposing that its arms cost alike. `None` if it has started, or cannot stop an arm.
pub fn race_plan(state: &RunState, phase: usize, whole: &Workload) -> Option<RacePlan> {
    let grades = PhaseGrades::new(state, phase).filter(|_| state.phases[phase].started_at.is_none())?;
    let (spec, work, items) = (&state.spec, grades.work, grades.scope.items.len());
    let races = work.hypotheses.iter().filter_map(|name| size_and_alpha(&grades, &spec.hypotheses[name]));
    let fewest = races.map(|(size, alpha)| Race::fewest_items(size, alpha)).max()?;
    let least: usize = work.arms.iter().map(|arm| if spec.may_stop_arm(work, arm) { fewest } else { items }).sum();
    let (least, all) = (least as u64, (work.arms.len() * items) as u64);
    (least < all && whole.calls > 0).then(|| RacePlan {
        least_calls: (whole.calls * least).div_ceil(all),
        least_usd: whole.estimate_usd.scaled(least, all),
        most_calls: whole.calls,
        most_usd: whole.estimate_usd,
    })
}

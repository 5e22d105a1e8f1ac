//! A phase's arms in order of one grader's mean score, with what each cost. It describes, and decides no verdict.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::phase_grades::PhaseGrades;
use super::rows::{GapFill, ScoreRows};
use super::scores::ArmScores;
use super::unit_grades::GraderGrades;
use crate::exact::Exact;
use crate::money::Usd;
use crate::stats::{Histogram, Sample};
use crate::stored::{ArmName, GraderName};
use crate::text;

/// With fewer arms, a table of scores says as much.
const FEWEST_ARMS_TO_RANK: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaderboard {
    pub grader: GraderName,
    /// The highest mean first. Arms that a race dropped come last, the latest to fall first.
    pub arms: Vec<RankedArm>,
    pub effects: Vec<FactorEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankedArm {
    pub arm: ArmName,
    pub mean: f64,
    pub n: u64,
    pub interval: Option<[f64; 2]>,
    pub standard_error: Option<f64>,
    /// The 95% interval of its paired difference from the first arm includes zero.
    pub tied_with_best: bool,
    /// A race stopped it, so its mean is over its first items only.
    pub partial: bool,
    /// The cost of its answers, without their grades.
    pub usd: Usd,
    /// The median time that one answer took.
    pub latency_ms: Option<u64>,
}

/// How far the arms with one value of a matrix's factor are above the mean of all its arms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FactorEffect {
    pub matrix: String,
    pub factor: String,
    pub level: String,
    pub mean: f64,
    pub effect: f64,
}

impl Leaderboard {
    pub const COLUMNS: [&str; 8] = ["", "arm", "mean", "95% interval", "s.e.", "n", "cost", "latency"];
    pub const LEGEND: &str = "= cannot be told from the first arm";

    pub fn is_worth_showing(&self) -> bool {
        self.arms.len() >= FEWEST_ARMS_TO_RANK
    }

    /// The cells under [`Leaderboard::COLUMNS`], the same on screen and in the report.
    pub fn rows(&self) -> impl Iterator<Item = [String; 8]> {
        self.arms.iter().zip(1..).map(|(arm, place): (_, usize)| {
            [
                format!("{place}{}", if arm.tied_with_best { " =" } else { "" }),
                arm.arm.to_string(),
                // A half rounds up, as in the table of scores. Formatting alone would round it to even.
                format!("{:.3}{}", (arm.mean * 1e3).round() / 1e3, if arm.partial { " (partial)" } else { "" }),
                arm.interval.map(|[low, high]| format!("{low:.3} to {high:.3}")).unwrap_or_default(),
                arm.standard_error.map(|error| format!("{error:.3}")).unwrap_or_default(),
                text::grouped(arm.n),
                arm.usd.to_string(),
                arm.latency_ms.map(|ms| text::duration(std::time::Duration::from_millis(ms))).unwrap_or_default(),
            ]
        })
    }

    /// One line for each factor, such as `prompt: careful +0.120, plain -0.120`.
    pub fn effects_in_words(&self) -> impl Iterator<Item = String> {
        self.effects.chunk_by(|a, b| (&a.matrix, &a.factor) == (&b.matrix, &b.factor)).map(|levels| {
            let each: Vec<_> = levels.iter().map(|level| format!("{} {:+.3}", level.level, level.effect)).collect();
            format!("{} in {}: {}", levels[0].factor, levels[0].matrix, each.join(", "))
        })
    }
}

impl<'a> PhaseGrades<'a> {
    /// One for each grader that the phase names. `scores` are this phase's.
    pub fn leaderboards(&self, scores: &[ArmScores]) -> Vec<Leaderboard> {
        let costs: IndexMap<_, _> = self.work.arms.iter().map(|arm| (arm, self.cost_and_latency(arm))).collect();
        let board = |grader: &GraderGrades<'a>| {
            let mut own: Vec<_> =
                scores.iter().filter(|it| it.grader == *grader.name && it.overall.mean.is_some()).collect();
            own.sort_by_key(|it| {
                let dropped_after = self.dropped_after(&it.arm).filter(|_| it.overall.partial);
                (dropped_after.map(Reverse), Reverse(&it.overall.mean))
            });
            let best = &own.first()?.arm;
            let values = |arms: &[ArmName]| {
                let rows = ScoreRows::scores(self, grader, arms, None);
                let values = rows.values(&rows.read(&rows.items()), GapFill::Dropped);
                (rows, values)
            };
            let is_tied = |arm: &ArmName| {
                let (rows, differences) = values(&[best.clone(), arm.clone()]);
                rows.interval(&differences).is_none_or(|([low, _], _)| low <= Exact::default())
            };
            let ranked = |it: &&ArmScores| RankedArm {
                arm: it.arm.clone(),
                mean: it.overall.mean.as_ref().map_or(0.0, Exact::to_f64),
                n: it.overall.n,
                interval: it.interval.as_ref().map(|ends| ends.each_ref().map(Exact::to_f64)),
                standard_error: (!it.overall.partial)
                    .then(|| standard_error(&values(std::slice::from_ref(&it.arm)).1))
                    .flatten(),
                tied_with_best: it.arm != *best && !it.overall.partial && is_tied(&it.arm),
                partial: it.overall.partial,
                usd: costs[&it.arm].0,
                latency_ms: costs[&it.arm].1,
            };
            let arms: Vec<_> = own.iter().map(ranked).collect();
            Some(Leaderboard { grader: grader.name.clone(), effects: self.effects(&arms), arms })
        };
        self.work.named_graders.iter().filter_map(|name| board(self.grader(name)?)).collect()
    }

    fn cost_and_latency(&self, arm: &ArmName) -> (Usd, Option<u64>) {
        let (mut usd, mut latencies) = (Usd::ZERO, Histogram::default());
        for unit in self.units_in(arm) {
            let answer = self.state.grid.cell(self.scope.tracks[unit.track].answers, unit.item);
            let mut latency = None;
            for (_, attempt) in self.state.calls.chain(answer.last_attempt) {
                usd += attempt.usd;
                latency = attempt.latency_ms().map(u64::from).into_iter().chain(latency).reduce(|a, b| a + b);
            }
            latencies.extend(answer.program_ms.map(|ms| u64::from(ms.get())).or(latency));
        }
        (usd, latencies.percentile(50))
    }

    /// A matrix has effects only if all of its arms have a full mean, since the others would not average out otherwise.
    fn effects(&self, ranked: &[RankedArm]) -> Vec<FactorEffect> {
        let means: IndexMap<_, _> = ranked.iter().filter(|it| !it.partial).map(|it| (&it.arm, it.mean)).collect();
        let average = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let mut effects = Vec::new();
        for (name, matrix) in &self.state.spec.matrices {
            let Some(all) = matrix.arms.keys().map(|arm| means.get(arm).copied()).collect::<Option<Vec<_>>>() else {
                continue;
            };
            for (place, factor) in matrix.factors.iter().enumerate() {
                let mut levels = IndexMap::<_, Vec<f64>>::new();
                for (level, mean) in matrix.arms.values().filter_map(|levels| levels.get(place)).zip(&all) {
                    levels.entry(level).or_default().push(*mean);
                }
                levels.sort_by(|_, a, _, b| average(b).total_cmp(&average(a)));
                effects.extend(levels.iter().filter(|_| levels.len() > 1).map(|(level, own)| FactorEffect {
                    matrix: name.clone(),
                    factor: factor.clone(),
                    level: (*level).clone(),
                    mean: average(own),
                    effect: average(own) - average(&all),
                }));
            }
        }
        effects
    }
}

/// The cluster-robust standard error of a mean. Without clusters it is the usual one.
fn standard_error(values: &Sample<Exact>) -> Option<f64> {
    let (n, clusters) = (values.len() as f64, values.clusters() as f64);
    let mean = values.counts().map(|(value, count)| value.to_f64() * count as f64).sum::<f64>() / n;
    let squares = values.patterns().map(|(cluster, count)| {
        let deviation: f64 = cluster.map(|value| value.to_f64() - mean).sum();
        deviation * deviation * count as f64
    });
    // Rounding keeps the order of a sum from showing in the exports.
    let error = (squares.sum::<f64>() * clusters / (clusters - 1.0)).sqrt() / n;
    (clusters > 1.0).then(|| (error * 1e9).round() / 1e9)
}

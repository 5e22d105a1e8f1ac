//! Sequential hypotheses: clusters enter whole and in the phase's seeded order, whatever order they end in.

use serde::Serialize;

use super::PhaseGrades;
use super::rows::{GapFill, ScoreRows, ScoreSlot};
use super::verdict::{Ruling, UNDEFINED, with_ruling};
use crate::exact::Exact;
use crate::journal::RunState;
use crate::stats::{ConfidenceSequence, Mean, Observation, SequentialTest, Side, rounded};
use crate::stored::{Caveat, Hypothesis, HypothesisResult, IntervalMethod, Verdict};

/// The confidence sequence after some items, on the hypothesis's own scale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TracePoint {
    pub items: u64,
    /// The mean over the items that have a score.
    pub value: Option<f64>,
    pub low: f64,
    pub high: f64,
}

/// A sequential hypothesis's interval from its first item to its verdict or its latest item, at some 50 points for each
/// tenfold growth. Empty for any other hypothesis.
pub fn trace(state: &RunState, phase: usize, hypothesis: &Hypothesis) -> Vec<TracePoint> {
    let grades = PhaseGrades::new(state, phase);
    let rows = grades.as_ref().and_then(|grades| ScoreRows::of(grades, hypothesis));
    let Some((mut progress, rows)) = rows.and_then(|rows| Some((SequentialProgress::new(&rows, hypothesis)?, rows)))
    else {
        return Vec::new();
    };
    let (mut points, mut due) = (Vec::new(), 0);
    while progress.step(&rows, hypothesis) {
        if progress.entered > due {
            points.push(progress.point());
            due = progress.entered + progress.entered / 20;
        }
    }
    if points.last().is_some_and(|last| last.items < progress.entered as u64) {
        points.push(progress.point());
    }
    points
}

/// `None` unless the hypothesis is sequential.
pub(super) fn evaluate(rows: &ScoreRows, hypothesis: &Hypothesis) -> Option<HypothesisResult> {
    let (grades, mut progress) = (rows.grades, SequentialProgress::new(rows, hypothesis)?);
    while progress.step(rows, hypothesis) {}
    let entered = rows.read(&grades.scope.items[..progress.entered]);
    let values = rows.values(&entered, GapFill::reported(hypothesis));
    let (value, point) = (values.value(&Mean::over(&values)), progress.point());
    let ruling = match value {
        None => UNDEFINED,
        Some(_) => progress.ruling().unwrap_or((Verdict::Inconclusive, Some(Caveat::CutShort))),
    };
    let result = HypothesisResult {
        n: values.len(),
        interval: value.as_ref().map(|_| [point.low, point.high].map(rounded)),
        method: value.as_ref().map(|_| IntervalMethod::Sequence),
        value,
        clusters: grades.is_clustered().then(|| values.clusters()),
        gaps: entered.count(|row| row.iter().any(ScoreSlot::is_gap)),
        ..HypothesisResult::default()
    };
    Some(with_ruling(result, ruling))
}

/// How far a sequential test has got.
#[derive(Clone, Debug)]
pub(super) struct SequentialProgress {
    /// How many of the phase's items are in.
    entered: usize,
    planned: usize,
    largest_cluster: f64,
    alpha: f64,
    /// The least that a row can be, and how much more it can be: rows are scaled by these to lie in [0, 1].
    floor: f64,
    span: f64,
    test: SequentialTest,
    sequence: ConfidenceSequence,
    /// The sum and the number of the rows that have a score.
    scored: (f64, u64),
    verdict: Option<Verdict>,
}

impl SequentialProgress {
    /// `None` unless the hypothesis is sequential.
    pub fn new(rows: &ScoreRows, hypothesis: &Hypothesis) -> Option<Self> {
        let alpha = hypothesis.inference.as_ref().filter(|_| hypothesis.is_sequential())?.alpha.to_f64();
        let [floor, ceiling] = rows.value_range().map(|end| end.to_f64());
        let span = (ceiling - floor).max(f64::MIN_POSITIVE);
        Some(Self {
            entered: 0,
            planned: rows.grades.scope.items.len(),
            largest_cluster: rows.grades.largest_cluster() as f64,
            alpha,
            floor,
            span,
            test: SequentialTest::new(((hypothesis.pass.threshold.to_f64() - floor) / span).clamp(0.0, 1.0), alpha),
            sequence: ConfidenceSequence::default(),
            scored: (0.0, 0),
            verdict: None,
        })
    }

    /// Set once the verdict is known or every item is in.
    pub fn ruling(&self) -> Option<Ruling> {
        let unsettled = (self.entered == self.planned).then_some((Verdict::Inconclusive, Some(Caveat::Unsettled)));
        self.verdict.map(|verdict| (verdict, None)).or(unsettled)
    }

    /// Takes in the next cluster, unless some of it has yet to end or the verdict is known.
    pub fn step(&mut self, rows: &ScoreRows, hypothesis: &Hypothesis) -> bool {
        let next = rows.grades.clusters_from(self.entered).next();
        let Some(items) = next.filter(|_| self.verdict.is_none()) else { return false };
        // The last item starts last, so looking from the end finds an open one soonest.
        let ended = items.iter().rev().map(|&item| Some(rows.row(item)).filter(|row| !row.contains(&ScoreSlot::Open)));
        let Some(cluster) = ended.collect::<Option<Vec<_>>>() else { return false };

        let mut observation = Observation { size: 0.0, least: 0.0, most: 0.0 };
        for row in &cluster {
            let value = |gaps| rows.fill(row, gaps, GapFill::Dropped).map(|pair| pair.difference().to_f64());
            let reported = value(GapFill::reported(hypothesis));
            let extreme = |fill| {
                if row.iter().any(ScoreSlot::is_gap) { value(GapFill::toward(fill, hypothesis)) } else { reported }
            };
            if let Some(reported) = reported {
                self.scored = (self.scored.0 + reported, self.scored.1 + 1);
            }
            if let (Some(least), Some(most)) = (extreme(GapFill::Least), extreme(GapFill::Most)) {
                observation.size += 1.0 / self.largest_cluster;
                observation.least += (least - self.floor) / self.span / self.largest_cluster;
                observation.most += (most - self.floor) / self.span / self.largest_cluster;
            }
        }
        self.entered += items.len();
        self.sequence.add(observation, 1.0);
        let side = self.test.observe(observation);
        self.verdict = verdict_for(side, &rows.value_range(), hypothesis).filter(|_| self.scored.1 > 0);
        true
    }

    fn point(&self) -> TracePoint {
        let [low, high] = self.sequence.interval(self.alpha).map(|end| self.floor + end * self.span);
        let (sum, count) = self.scored;
        TracePoint { items: self.entered as u64, value: (count > 0).then(|| sum / count as f64), low, high }
    }
}

fn verdict_for(side: Option<Side>, reach: &[Exact; 2], hypothesis: &Hypothesis) -> Option<Verdict> {
    let passes = match reach.each_ref().map(|end| hypothesis.pass.holds(end)) {
        // No score could lie on the other side.
        [low, high] if low == high => low,
        _ => (side? == Side::Above) == hypothesis.pass.operator.is_upward(),
    };
    Some(if passes { Verdict::Pass } else { Verdict::Fail })
}

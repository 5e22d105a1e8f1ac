//! `corrected_by`: the mean or difference that a sampled grader would have given on every item.

use std::collections::HashMap;

use super::estimator::Estimator;
use crate::analysis::PhaseGrades;
use crate::analysis::fixed_sample::{Aggregate, FixedSample};
use crate::analysis::rows::{GapFill, ScoreRow, ScoreRows, ScoreSlot};
use crate::analysis::verdict::{ANY_VERDICT, PossibleVerdicts, Ruling, UNDEFINED, certain, rule, with_ruling};
use crate::exact::Exact;
use crate::journal::ItemIndex;
use crate::stats::{JudgedItem, Mean, corrected_mean, rounded};
use crate::stored::{Caveat, Correction, GraderName, Hypothesis, HypothesisResult, IntervalMethod, Missing, Verdict};

pub(super) struct Corrected<'s, 'a> {
    hypothesis: &'s Hypothesis,
    judge: ScoreRows<'s, 'a>,
    better: ScoreRows<'s, 'a>,
}

/// Both graders' rows.
struct Rows {
    judged: Vec<(ItemIndex, ScoreRow)>,
    sampled: HashMap<ItemIndex, ScoreRow>,
    is_open: bool,
}

/// The corrected figure under one way of filling the gaps.
struct Figure {
    value: Exact,
    interval: Option<[Exact; 2]>,
}

impl<'s, 'a> Corrected<'s, 'a> {
    pub fn new(grades: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis, better: &GraderName) -> Option<Self> {
        let better = ScoreRows::by(grades, hypothesis, better, hypothesis.arms())?;
        Some(Self { hypothesis, judge: ScoreRows::of(grades, hypothesis)?, better })
    }

    /// The sample up to its first item that has not ended. It is in random order, so that much is a random sample
    /// too, which grades given in any other order would not be.
    fn sample_so_far(&self) -> Vec<ItemIndex> {
        let mut items = self.better.items().into_owned();
        items.sort_by_key(|&item| self.better.grader.place_in_sample(item));
        items.into_iter().take_while(|&item| !self.better.row(item).contains(&ScoreSlot::Open)).collect()
    }

    fn read(&self, sample: &[ItemIndex]) -> Rows {
        let judged: Vec<_> = self.judge.items().iter().map(|&item| (item, self.judge.row(item))).collect();
        let is_open =
            sample.len() < self.better.items().len() || judged.iter().any(|(_, row)| row.contains(&ScoreSlot::Open));
        Rows { judged, sampled: sample.iter().map(|&item| (item, self.better.row(item))).collect(), is_open }
    }

    fn figure(&self, rows: &Rows, gaps: GapFill) -> Option<Figure> {
        let judged: Vec<_> = rows.judged.iter().map(|(_, row)| self.judge.approximate(row, gaps)).collect();
        // The judge's grades only reduce the noise, so any stand-in for a missing one leaves the estimate unbiased.
        let usual = judged.iter().flatten().sum::<f64>() / judged.iter().flatten().count().max(1) as f64;
        let item = |((item, _), judge): (&(ItemIndex, ScoreRow), Option<f64>)| JudgedItem {
            cluster: self.judge.grades.cluster(*item),
            judge: judge.unwrap_or(usual),
            better: rows.sampled.get(item).and_then(|row| self.better.approximate(row, gaps)),
        };
        let items: Vec<_> = rows.judged.iter().zip(judged).map(item).collect();
        let corrected = corrected_mean(&items, self.better.value_range().map(|end| end.to_f64()))?;
        Some(Figure { value: rounded(corrected.value), interval: corrected.interval.map(|ends| ends.map(rounded)) })
    }

    fn ruling(&self, figure: &Figure) -> Ruling {
        rule(self.hypothesis, Some(figure.value.clone()), || figure.interval.clone())
    }

    fn comparison(&self, sample: &[ItemIndex]) -> Correction {
        let alone = FixedSample::read(self.hypothesis, &self.judge, Aggregate::Mean).result();
        let values = self.better.values(&self.better.read(sample), GapFill::reported(self.hypothesis));
        Correction {
            sampled: values.len(),
            sample_size: self.better.items().len() as u64,
            sample_value: values.value(&Mean::over(&values)),
            sample_interval: self.better.interval(&values).map(|(interval, _)| interval),
            uncorrected_value: alone.value,
            uncorrected_interval: alone.interval,
            uncorrected_verdict: alone.verdict,
        }
    }
}

impl Estimator for Corrected<'_, '_> {
    fn result(&self) -> HypothesisResult {
        let (hypothesis, sample) = (self.hypothesis, self.sample_so_far());
        let (rows, grades) = (self.read(&sample), self.judge.grades);
        let has_gap = |row: &ScoreRow| row.iter().any(ScoreSlot::is_gap);
        let lacks_grade = |(item, row): &&(_, ScoreRow)| has_gap(row) || rows.sampled.get(item).is_some_and(has_gap);
        let gaps = rows.judged.iter().filter(lacks_grade).count() as u64;
        let reported = self.figure(&rows, GapFill::reported(hypothesis));
        let extremes = (gaps > 0 && hypothesis.missing == Missing::Strict)
            .then(|| Some([self.figure(&rows, GapFill::Least)?, self.figure(&rows, GapFill::Most)?]))
            .flatten();
        let rulings: Vec<_> = reported.iter().chain(extremes.iter().flatten()).map(|one| self.ruling(one)).collect();
        let ruling = match certain(&rulings) {
            _ if reported.is_none() => UNDEFINED,
            _ if rows.is_open => (Verdict::Inconclusive, Some(Caveat::CutShort)),
            ruling => ruling.unwrap_or((Verdict::Inconclusive, Some(Caveat::RestsOnGaps))),
        };
        let (value, interval) = reported.map(|figure| (figure.value, figure.interval)).unzip();
        let interval = interval.flatten();
        let result = HypothesisResult {
            value,
            n: rows.judged.iter().filter(|(_, row)| !row.contains(&ScoreSlot::Open)).count() as u64,
            method: interval.as_ref().map(|_| IntervalMethod::PredictionPowered),
            interval,
            clusters: grades.is_clustered().then(|| self.judge.read(&grades.scope.items).clusters()),
            gaps,
            extremes: extremes.map(|ends| ends.map(|figure| figure.value)),
            correction: Some(Box::new(self.comparison(&sample))),
            ..HypothesisResult::default()
        };
        with_ruling(result, ruling)
    }

    /// The estimate does not move one way with any grade, so it is open until the last one.
    fn possible_verdicts(&self) -> PossibleVerdicts {
        let has_ended = !self.read(&self.sample_so_far()).is_open;
        has_ended.then(|| self.result().verdict).flatten().map_or(ANY_VERDICT, |verdict| verdict..=verdict)
    }
}

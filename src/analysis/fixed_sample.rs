//! A mean or a count over a number of items that was fixed beforehand, with its gaps filled in each possible way.

use super::rows::{ArmMeans, GapFill, ScoreRow, ScoreRows, ScoreSlot};
use super::verdict::{
    ANY_VERDICT, ONLY_INCONCLUSIVE, PossibleVerdicts, Ruling, UNDEFINED, certain, rank, rule, with_ruling,
};
use crate::exact::Exact;
use crate::stats::{self, Mean, Sample, ScoreTest, Side, Significance};
use crate::stored::{Caveat, Hypothesis, HypothesisResult, Inference, IntervalMethod, Missing, Test, Verdict};

/// How the rows' values become one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aggregate {
    Mean,
    /// The number of rows that are not zero.
    Nonzero,
    /// The number of rows that meet a condition. The condition is met when `needed` rows meet it.
    Meeting {
        needed: u64,
    },
}

pub(super) struct FixedSample<'s, 'a> {
    hypothesis: &'s Hypothesis,
    rows: &'s ScoreRows<'s, 'a>,
    aggregate: Aggregate,
    sample: Sample<ScoreRow>,
}

impl<'s, 'a> FixedSample<'s, 'a> {
    pub fn read(hypothesis: &'s Hypothesis, rows: &'s ScoreRows<'s, 'a>, aggregate: Aggregate) -> Self {
        Self { hypothesis, rows, aggregate, sample: rows.read(&rows.items()) }
    }

    fn gaps(&self) -> u64 {
        self.sample.count(|row| row.iter().any(ScoreSlot::is_gap))
    }

    fn is_open(&self) -> bool {
        self.sample.count(|row| row.contains(&ScoreSlot::Open)) > 0
    }

    fn filled(&self, gaps: GapFill, open: GapFill) -> FilledRows<'_, 'a> {
        let pairs = self.sample.filter_map(|row| self.rows.fill(row, gaps, open).or_else(|| self.settled(row)));
        let so_far = (open == GapFill::Dropped && self.rows.is_cut_short(&self.sample)).then_some(gaps);
        FilledRows { so_far, ..FilledRows::new(self.hypothesis, self.rows, self.aggregate, pairs) }
    }

    /// With `on_items`, an item still counts if its panel's absent members could not have changed what it meets.
    fn settled(&self, row: &ScoreRow) -> Option<ArmMeans> {
        let hypothesis = Some(self.hypothesis).filter(|_| matches!(self.aggregate, Aggregate::Meeting { .. }))?;
        let extreme = |fill| self.rows.fill(row, fill, GapFill::Dropped).filter(|_| !row.contains(&ScoreSlot::Gap));
        let (least, most) = (extreme(GapFill::Least)?, extreme(GapFill::Most)?);
        let meets = |pair: &ArmMeans| rank(hypothesis, |condition| condition.holds(&pair.difference()));
        (meets(&least) == meets(&most)).then_some(least)
    }

    pub fn result(&self) -> HypothesisResult {
        let Self { hypothesis, rows, .. } = self;
        let reported = self.filled(GapFill::reported(hypothesis), GapFill::Dropped);
        let (interval, method) = reported.interval().unzip();
        let gaps = self.gaps();
        let extreme = |fill| self.filled(fill, GapFill::Dropped).value();
        let result = HypothesisResult {
            value: reported.value(),
            p: reported.significance().map(|significance| significance.p),
            n: reported.values.len(),
            interval,
            method,
            clusters: rows.grades.is_clustered().then(|| reported.values.clusters()),
            gaps,
            extremes: (gaps > 0 && hypothesis.missing == Missing::Strict)
                .then(|| Some([extreme(GapFill::Least)?, extreme(GapFill::Most)?]))
                .flatten(),
            ..HypothesisResult::default()
        };
        // An advisory mean is over what ran. A count of what ran says nothing of the whole, and a stop biases a test.
        let has_biased_test = hypothesis.inference.is_some() && reported.so_far.is_some();
        let over_what_ran = hypothesis.advisory && self.aggregate == Aggregate::Mean && !has_biased_test;
        let open = self.is_open() && !over_what_ran;
        let ruling = match certain(&self.rulings(open)) {
            _ if result.value.is_none() => UNDEFINED,
            Some(ruling) => ruling,
            None => (Verdict::Inconclusive, Some(if open { Caveat::CutShort } else { Caveat::RestsOnGaps })),
        };
        with_ruling(result, ruling)
    }

    pub fn possible_verdicts(&self) -> PossibleVerdicts {
        let open = self.is_open();
        let rulings = self.rulings(open);
        let verdicts = rulings.iter().map(|(verdict, _)| *verdict);
        match certain(&rulings) {
            _ if open && self.filled(GapFill::reported(self.hypothesis), GapFill::Dropped).values.is_empty() => {
                ANY_VERDICT
            }
            Some((verdict, _)) => verdict..=verdict,
            None if !open => ONLY_INCONCLUSIVE,
            None => {
                verdicts.clone().fold(Verdict::Inconclusive, Ord::min)..=verdicts.fold(Verdict::Inconclusive, Ord::max)
            }
        }
    }

    /// The ruling with the gaps as reported and at each extreme, and with what is `open` at each extreme.
    fn rulings(&self, open: bool) -> Vec<Ruling> {
        let (hypothesis, has_gaps) = (self.hypothesis, self.gaps() > 0);
        let mut fills = Vec::new();
        for extreme in [GapFill::Least, GapFill::Most] {
            let open = if open { extreme } else { GapFill::Dropped };
            fills.push((GapFill::reported(hypothesis), open));
            fills.extend(has_gaps.then_some((GapFill::toward(extreme, hypothesis), open)));
        }
        let distinct = fills.iter().enumerate().filter(|(index, fill)| !fills[..*index].contains(fill));
        distinct.map(|(_, &(gaps, open))| self.filled(gaps, open).ruling()).collect()
    }
}

/// The rows once every gap has been filled or dropped.
pub(super) struct FilledRows<'s, 'a> {
    hypothesis: &'s Hypothesis,
    rows: &'s ScoreRows<'s, 'a>,
    aggregate: Aggregate,
    pairs: Sample<ArmMeans>,
    values: Sample<Exact>,
    /// How gaps are filled, if these are only the rows that ended before a stop.
    so_far: Option<GapFill>,
}

impl<'s, 'a> FilledRows<'s, 'a> {
    pub fn new(
        hypothesis: &'s Hypothesis,
        rows: &'s ScoreRows<'s, 'a>,
        aggregate: Aggregate,
        pairs: Sample<ArmMeans>,
    ) -> Self {
        Self {
            hypothesis,
            rows,
            aggregate,
            values: pairs.filter_map(|pair| Some(pair.difference())),
            pairs,
            so_far: None,
        }
    }

    fn value(&self) -> Option<Exact> {
        let count = match self.aggregate {
            Aggregate::Meeting { .. } => self.values.count(|value| self.hypothesis.pass.holds(value)),
            Aggregate::Nonzero => self.values.count(|value| *value != Exact::default()),
            Aggregate::Mean => return self.values.value(&Mean::over(&self.values)),
        };
        (!self.values.is_empty()).then(|| Exact::integer(count))
    }

    /// A count describes these items only, so it has no interval.
    fn interval(&self) -> Option<([Exact; 2], IntervalMethod)> {
        match self.so_far {
            _ if self.aggregate != Aggregate::Mean => None,
            Some(gaps) => self.rows.interval_so_far(gaps),
            None => self.rows.interval(&self.values),
        }
    }

    /// The test is one-sided, in the direction that `pass` asks for.
    fn significance(&self) -> Option<Significance> {
        let can_be_tested = !self.pairs.is_empty() && self.so_far.is_none();
        let Inference { test, alpha, margin } = self.hypothesis.inference.as_ref().filter(|_| can_be_tested)?;
        let upward = self.hypothesis.pass.operator.is_upward();
        // The exact tests rest on the arms being interchangeable, which they are not at a margin.
        if let Some(margin) = margin {
            let (side, test) =
                (if upward { Side::Above } else { Side::Below }, ScoreTest::of(&self.values, &self.rows.value_range()));
            let untested = Significance { p: 1.0, significant: false };
            return Some(test.map_or(untested, |test| test.significance(side, margin, alpha)));
        }
        let pairs = self.pairs.filter_map(|ArmMeans(a, b)| {
            Some(if upward { ArmMeans(a.clone(), b.clone()) } else { ArmMeans(b.clone(), a.clone()) })
        });
        let (yes, n) = (&self.rows.range[1], pairs.len());
        Some(match test {
            Test::Fisher => {
                stats::fisher((pairs.count(|pair| pair.0 == *yes), n), (pairs.count(|pair| pair.1 == *yes), n), alpha)
            }
            Test::Mcnemar => {
                stats::mcnemar(pairs.count(|pair| pair.0 > pair.1), pairs.count(|pair| pair.0 < pair.1), alpha)
            }
            Test::Permutation => {
                stats::sign_flip(&pairs.filter_map(|pair| Some(pair.difference())), alpha, self.rows.grades.seed())
            }
            Test::Sequential => return None,
        })
    }

    pub fn ruling(&self) -> Ruling {
        let hypothesis = self.hypothesis;
        let ruling = match self.aggregate {
            Aggregate::Meeting { needed } if !self.values.is_empty() => {
                (rank(hypothesis, |condition| self.values.count(|value| condition.holds(value)) >= needed), None)
            }
            _ => rule(hypothesis, self.value(), || self.interval().map(|(interval, _)| interval)),
        };
        let could_fail = matches!(ruling.0, Verdict::Pass | Verdict::Borderline);
        if could_fail && self.significance().is_some_and(|significance| !significance.significant) {
            return (Verdict::Fail, Some(Caveat::NotSignificant));
        }
        ruling
    }
}

//! The value and verdict of one hypothesis.

use std::ops::RangeInclusive;

use super::orders::OrderConsistency;
use super::rows::{ArmMeans, GapFill, ScoreRow, ScoreRows, ScoreSlot};
use super::{PhaseGrades, kappa, sequential};
use crate::condition::Condition;
use crate::exact::Exact;
use crate::stats::{self, Mean, Sample, ScoreTest, Side, Significance};
use crate::stored::{
    Bound, Caveat, Hypothesis, HypothesisResult, Inference, IntervalMethod, Measure, Missing, Test, Verdict,
};

/// The verdicts that a hypothesis or a phase can still come to, from best to worst.
pub(super) type PossibleVerdicts = RangeInclusive<Verdict>;

pub(super) const ANYTHING: PossibleVerdicts = Verdict::Pass..=Verdict::Fail;

const UNDECIDED: PossibleVerdicts = Verdict::Inconclusive..=Verdict::Inconclusive;

pub(super) type Judgement = (Verdict, Option<Caveat>);

pub(super) const UNDEFINED: Judgement = (Verdict::Inconclusive, Some(Caveat::Undefined));

/// The hypothesis as it would stand if the phase ended now.
pub(super) fn evaluate(sheet: &PhaseGrades, hypothesis: &Hypothesis) -> HypothesisResult {
    let evaluated = match (&hypothesis.measure, hypothesis.is_sequential()) {
        (Measure::Kappa { .. }, _) => kappa::evaluate(sheet, hypothesis),
        (_, true) => sequential::evaluate(sheet, hypothesis),
        (_, false) => Fixed::read(sheet, hypothesis).map(|fixed| fixed.result()),
    };
    match evaluated {
        Some(result) if OrderConsistency::of(sheet, hypothesis).iter().any(OrderConsistency::mostly_disagree) => {
            ruled(result, (Verdict::Inconclusive, Some(Caveat::OrdersDisagree)))
        }
        Some(result) => result,
        None => ruled(HypothesisResult::default(), UNDEFINED),
    }
}

/// For a hypothesis that is not sequential.
pub(super) fn outlook(sheet: &PhaseGrades, hypothesis: &Hypothesis) -> PossibleVerdicts {
    let outlook = match hypothesis.measure {
        Measure::Kappa { .. } => kappa::outlook(sheet, hypothesis),
        _ => Fixed::read(sheet, hypothesis).map_or(ANYTHING, |fixed| fixed.outlook()),
    };
    match OrderConsistency::of(sheet, hypothesis) {
        orders if orders.iter().any(OrderConsistency::will_disagree) => UNDECIDED,
        orders if orders.iter().any(OrderConsistency::may_come_to_disagree) => {
            Verdict::Inconclusive.min(*outlook.start())..=Verdict::Inconclusive.max(*outlook.end())
        }
        _ => outlook,
    }
}

/// Whether the steps that are left could still put a mean or a difference far to either side of every threshold. It
/// takes no interval and no exact arithmetic, so it spares most calls of [`outlook`].
pub(super) fn is_wide_open(sheet: &PhaseGrades, hypothesis: &Hypothesis) -> bool {
    let Some(rows) = ScoreRows::of(sheet, hypothesis).filter(|_| !hypothesis.is_count()) else { return false };
    let [least, most] = rows.rough_extremes(&sheet.scope.items);
    // Four times the largest standard error that scores in this range can have.
    let ([low, high], clusters) = (rows.reach(), sheet.scope.items.len() / sheet.largest_cluster());
    let infers = hypothesis.uses_interval() || hypothesis.inference.is_some();
    let margin = (high.to_f64() - low.to_f64()) * if infers { 2.0 / (clusters as f64).sqrt() } else { 1e-6 };
    let lines = std::iter::once(&hypothesis.pass).chain(&hypothesis.borderline).map(|line| line.threshold.to_f64());
    lines
        .chain(infers.then_some(0.0).filter(|_| rows.is_difference()))
        .all(|line| least + margin < line && line < most - margin)
}

pub(super) fn ruled(result: HypothesisResult, (verdict, caveat): Judgement) -> HypothesisResult {
    HypothesisResult { verdict: Some(verdict), caveat, ..result }
}

/// The best verdict whose condition is met.
fn rank(hypothesis: &Hypothesis, meets: impl Fn(&Condition) -> bool) -> Verdict {
    match &hypothesis.borderline {
        _ if meets(&hypothesis.pass) => Verdict::Pass,
        Some(borderline) if meets(borderline) => Verdict::Borderline,
        _ => Verdict::Fail,
    }
}

/// The ruling on a value, on its interval or on both, as `bound` says.
pub(super) fn rule(
    hypothesis: &Hypothesis,
    value: Option<Exact>,
    interval: impl FnOnce() -> Option<[Exact; 2]>,
) -> Judgement {
    let Some(value) = value else { return UNDEFINED };
    let on = |figure: &Exact| (rank(hypothesis, |condition| condition.holds(figure)), None);
    let by_value = on(&value);
    let ruling = match hypothesis.bound {
        None | Some(Bound::Value) => return by_value,
        Some(Bound::Evidence) if by_value.0 == Verdict::Fail => return by_value,
        Some(Bound::Evidence) => interval().map(|ends| on_evidence(hypothesis, &value, &ends)),
        Some(Bound::Lower) => interval().map(|[lower, _]| on(&lower)),
        Some(Bound::Upper) => interval().map(|[_, upper]| on(&upper)),
    };
    ruling.unwrap_or((Verdict::Inconclusive, Some(Caveat::NoInterval)))
}

/// For a difference whose value meets a condition. Its interval must clear zero, or the margin if there is one.
fn on_evidence(hypothesis: &Hypothesis, value: &Exact, [lower, upper]: &[Exact; 2]) -> Judgement {
    let (upward, zero) = (hypothesis.pass.operator.is_upward(), Exact::default());
    let is_cleared = |condition: &Condition| match condition.margin() {
        Some(_) => condition.holds(if upward { lower } else { upper }),
        None if upward => *lower > zero,
        None => *upper < zero,
    };
    let caveat = if hypothesis.pass.margin().is_some() { Caveat::WithinMargin } else { Caveat::WithinChance };
    match rank(hypothesis, |condition| condition.holds(value) && is_cleared(condition)) {
        Verdict::Fail => (Verdict::Inconclusive, Some(caveat)),
        Verdict::Borderline if hypothesis.pass.holds(value) => (Verdict::Borderline, Some(caveat)),
        verdict => (verdict, None),
    }
}

/// A mean, a difference or a count over a number of items that was fixed beforehand.
struct Fixed<'s, 'a> {
    hypothesis: &'s Hypothesis,
    rows: ScoreRows<'s, 'a>,
    sample: Sample<ScoreRow>,
}

impl<'s, 'a> Fixed<'s, 'a> {
    fn read(sheet: &'s PhaseGrades<'a>, hypothesis: &'s Hypothesis) -> Option<Self> {
        let rows = ScoreRows::of(sheet, hypothesis)?;
        Some(Self { hypothesis, sample: rows.read(&sheet.scope.items), rows })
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
        FilledRows { so_far, ..FilledRows::new(self.hypothesis, &self.rows, pairs) }
    }

    /// With `on_items`, an item still counts if its panel's absent members could not have changed what it meets.
    fn settled(&self, row: &ScoreRow) -> Option<ArmMeans> {
        let hypothesis = Some(self.hypothesis).filter(|claim| claim.is_count() && self.rows.is_difference())?;
        let extreme = |fill| self.rows.fill(row, fill, GapFill::Dropped).filter(|_| !row.contains(&ScoreSlot::Gap));
        let (least, most) = (extreme(GapFill::Least)?, extreme(GapFill::Most)?);
        let meets = |pair: &ArmMeans| rank(hypothesis, |condition| condition.holds(&pair.difference()));
        (meets(&least) == meets(&most)).then_some(least)
    }

    fn result(&self) -> HypothesisResult {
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
            clusters: rows.sheet.is_clustered().then(|| reported.values.clusters()),
            gaps,
            extremes: (gaps > 0 && hypothesis.missing == Missing::Strict)
                .then(|| Some([extreme(GapFill::Least)?, extreme(GapFill::Most)?]))
                .flatten(),
            ..HypothesisResult::default()
        };
        // An advisory mean is over what ran. A count of what ran says nothing of the whole, and a stop biases a test.
        let has_biased_test = hypothesis.inference.is_some() && reported.so_far.is_some();
        let over_what_ran = hypothesis.advisory && !hypothesis.is_count() && !has_biased_test;
        let open = self.is_open() && !over_what_ran;
        let ruling = match certain(&self.rulings(open)) {
            _ if result.value.is_none() => UNDEFINED,
            Some(ruling) => ruling,
            None => (Verdict::Inconclusive, Some(if open { Caveat::CutShort } else { Caveat::RestsOnGaps })),
        };
        ruled(result, ruling)
    }

    fn outlook(&self) -> PossibleVerdicts {
        let open = self.is_open();
        let rulings = self.rulings(open);
        let verdicts = rulings.iter().map(|(verdict, _)| *verdict);
        match certain(&rulings) {
            _ if open && self.filled(GapFill::reported(self.hypothesis), GapFill::Dropped).values.is_empty() => {
                ANYTHING
            }
            Some((verdict, _)) => verdict..=verdict,
            None if !open => UNDECIDED,
            None => {
                verdicts.clone().fold(Verdict::Inconclusive, Ord::min)..=verdicts.fold(Verdict::Inconclusive, Ord::max)
            }
        }
    }

    /// The ruling with the gaps as reported and at each extreme, and with what is `open` at each extreme.
    fn rulings(&self, open: bool) -> Vec<Judgement> {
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

/// The ruling, if every way of filling the gaps gives the same verdict.
fn certain(rulings: &[Judgement]) -> Option<Judgement> {
    rulings.first().copied().filter(|first| rulings.iter().all(|ruling| ruling.0 == first.0))
}

/// The rows once every gap has been filled or dropped.
pub(super) struct FilledRows<'s, 'a> {
    hypothesis: &'s Hypothesis,
    rows: &'s ScoreRows<'s, 'a>,
    pairs: Sample<ArmMeans>,
    values: Sample<Exact>,
    /// How gaps are filled, if these are only the rows that ended before a stop.
    so_far: Option<GapFill>,
}

impl<'s, 'a> FilledRows<'s, 'a> {
    pub fn new(hypothesis: &'s Hypothesis, rows: &'s ScoreRows<'s, 'a>, pairs: Sample<ArmMeans>) -> Self {
        Self { hypothesis, rows, values: pairs.filter_map(|pair| Some(pair.difference())), pairs, so_far: None }
    }

    fn value(&self) -> Option<Exact> {
        let count = match self.hypothesis.measure {
            Measure::Delta { on_items: Some(_), .. } => self.values.count(|value| self.hypothesis.pass.holds(value)),
            Measure::Count { .. } => self.values.count(|value| *value != Exact::default()),
            _ => return self.values.value(&Mean::over(&self.values)),
        };
        (!self.values.is_empty()).then(|| Exact::integer(count))
    }

    /// A count is a fact about these items, and has none.
    fn interval(&self) -> Option<([Exact; 2], IntervalMethod)> {
        match self.so_far {
            _ if self.hypothesis.is_count() => None,
            Some(gaps) => self.rows.interval_so_far(gaps),
            None => self.rows.interval(&self.values),
        }
    }

    /// One-sided, in the direction that `pass` asks for.
    fn significance(&self) -> Option<Significance> {
        let can_be_tested = !self.pairs.is_empty() && self.so_far.is_none();
        let Inference { test, alpha, margin } = self.hypothesis.inference.as_ref().filter(|_| can_be_tested)?;
        let upward = self.hypothesis.pass.operator.is_upward();
        // The exact tests rest on the arms being interchangeable, which they are not at a margin.
        if let Some(margin) = margin {
            let (side, test) =
                (if upward { Side::Above } else { Side::Below }, ScoreTest::of(&self.values, &self.rows.reach()));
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
                stats::sign_flip(&pairs.filter_map(|pair| Some(pair.difference())), alpha, self.rows.sheet.seed())
            }
            Test::Sequential => return None,
        })
    }

    pub fn ruling(&self) -> Judgement {
        let hypothesis = self.hypothesis;
        let ruling = match hypothesis.measure {
            Measure::Delta { on_items: Some(enough), .. } if !self.values.is_empty() => {
                (rank(hypothesis, |condition| self.values.count(|value| condition.holds(value)) >= enough), None)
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

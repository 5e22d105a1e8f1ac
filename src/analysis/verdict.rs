//! The rules that turn a value and its interval into a verdict.

use std::ops::RangeInclusive;

use crate::condition::Condition;
use crate::exact::Exact;
use crate::stored::{Bound, Caveat, Hypothesis, HypothesisResult, Verdict};

/// The verdicts that a hypothesis or a phase can still reach, from best to worst.
pub(super) type PossibleVerdicts = RangeInclusive<Verdict>;

pub(super) const ANY_VERDICT: PossibleVerdicts = Verdict::Pass..=Verdict::Fail;

pub(super) const ONLY_INCONCLUSIVE: PossibleVerdicts = Verdict::Inconclusive..=Verdict::Inconclusive;

/// A verdict, and the reason if it differs from what the value alone would give.
pub(super) type Ruling = (Verdict, Option<Caveat>);

pub(super) const UNDEFINED: Ruling = (Verdict::Inconclusive, Some(Caveat::Undefined));

pub(super) fn with_ruling(result: HypothesisResult, (verdict, caveat): Ruling) -> HypothesisResult {
    HypothesisResult { verdict: Some(verdict), caveat, ..result }
}

/// The best verdict whose condition is met.
pub(super) fn rank(hypothesis: &Hypothesis, meets: impl Fn(&Condition) -> bool) -> Verdict {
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
) -> Ruling {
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

/// A difference that meets a condition also needs an interval that excludes zero, or the margin if there is one.
fn on_evidence(hypothesis: &Hypothesis, value: &Exact, [lower, upper]: &[Exact; 2]) -> Ruling {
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

/// The ruling, if every way of filling the gaps gives the same verdict.
pub(super) fn certain(rulings: &[Ruling]) -> Option<Ruling> {
    rulings.first().copied().filter(|first| rulings.iter().all(|ruling| ruling.0 == first.0))
}

/// A phase takes the worst verdict of its deciding hypotheses.
pub(super) fn phase_verdict(
    deciding: impl Iterator<Item = Option<Verdict>>,
    too_many_missing: bool,
) -> Option<Verdict> {
    deciding.flatten().chain(too_many_missing.then_some(Verdict::Inconclusive)).max()
}

//! Exact tail probabilities: binomial, Fisher's and McNemar's.

use std::ops::RangeInclusive;

use num_bigint::BigInt;

use crate::exact::Exact;

/// The outcome of a one-sided test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Significance {
    pub p: f64,
    /// Whether p is below alpha. Decided in exact arithmetic where rounding could matter.
    pub significant: bool,
}

impl Significance {
    pub(super) fn of(p: &Exact, alpha: &Exact) -> Self {
        Self { p: p.to_f64(), significant: p < alpha }
    }
}

/// P[X ≥ hits] if `upper`, else P[X ≤ hits], for `n` trials of chance `p`. Takes about √n steps.
pub fn binomial_tail(hits: u64, n: u64, p: &Exact, upper: bool) -> f64 {
    let (yes, no) = (p.to_f64(), Exact(Exact::integer(1).0 - &p.0).to_f64());
    let (hits, yes, no) = if upper { (hits, yes, no) } else { (n.saturating_sub(hits), no, yes) };
    let mode = (((n + 1) as f64 * yes) as u64).min(n);
    upper_tail(0..=n, mode, hits, |k| (n - k) as f64 * yes / ((k + 1) as f64 * no))
}

/// Fisher's exact test that the first `(hits, n)` has the higher rate.
pub fn fisher((hits, n): (u64, u64), (other_hits, other_n): (u64, u64), alpha: &Exact) -> Significance {
    let all_hits = hits + other_hits;
    let support = all_hits.saturating_sub(other_n)..=all_hits.min(n);
    let mode = (u128::from(all_hits + 1) * u128::from(n + 1) / u128::from(n + other_n + 2)) as u64;
    test(support, mode, hits, alpha, |k| ((n - k) * (all_hits - k), (k + 1) * (other_n + k + 1 - all_hits)))
}

/// McNemar's exact test that discordant pairs are more often `wins` than `losses`.
pub fn mcnemar(wins: u64, losses: u64, alpha: &Exact) -> Significance {
    let n = wins + losses;
    test(0..=n, n / 2, wins, alpha, |k| (n - k, k + 1))
}

/// Holm's adjusted p for each of several tests. The chance that any true null has one below α is at most α.
pub fn holm(ps: &[f64]) -> Vec<f64> {
    let mut rising: Vec<usize> = (0..ps.len()).collect();
    rising.sort_by(|&a, &b| ps[a].total_cmp(&ps[b]));
    let (mut adjusted, mut so_far) = (vec![0.0; ps.len()], 0.0_f64);
    for (rank, test) in rising.into_iter().enumerate() {
        so_far = so_far.max(ps[test] * (ps.len() - rank) as f64).min(1.0);
        adjusted[test] = so_far;
    }
    adjusted
}

/// Far wider than the rounding error of [`upper_tail`].
const TOO_CLOSE_FOR_FLOATS: f64 = 1e-9;

/// `step(k)` is P[k + 1] / P[k] as a fraction.
fn test(
    support: RangeInclusive<u64>,
    mode: u64,
    observed: u64,
    alpha: &Exact,
    step: impl Fn(u64) -> (u64, u64),
) -> Significance {
    let p = upper_tail(support.clone(), mode, observed, |k| {
        let (up, down) = step(k);
        up as f64 / down as f64
    });
    if (p / alpha.to_f64() - 1.0).abs() > TOO_CLOSE_FOR_FLOATS {
        return Significance { p, significant: p < alpha.to_f64() };
    }
    let (mut term, mut tail, mut total) = (BigInt::from(1), BigInt::ZERO, BigInt::ZERO);
    for k in support.clone() {
        total += &term;
        if k >= observed {
            tail += &term;
        }
        if k < *support.end() {
            let (up, down) = step(k);
            (term, tail, total) = (term * up, tail * down, total * down);
        }
    }
    Significance { p, significant: tail * alpha.0.denom() < total * alpha.0.numer() }
}

/// Sums outward from the mode, where terms are largest, until they underflow. `step(k)` is P[k + 1] / P[k].
fn upper_tail(support: RangeInclusive<u64>, mode: u64, from: u64, step: impl Fn(u64) -> f64) -> f64 {
    let (first, last) = support.into_inner();
    let mode = mode.clamp(first, last);
    let walk = |term: &mut f64, (k, ratio): (u64, f64)| {
        *term *= ratio;
        (*term >= f64::MIN_POSITIVE).then_some((k, *term))
    };
    let above = (mode..last).map(|k| (k + 1, step(k))).scan(1.0, walk);
    let below = (first..mode).rev().map(|k| (k, 1.0 / step(k))).scan(1.0, walk);
    let (mut tail, mut rest) = (0.0, 0.0);
    for (k, term) in std::iter::once((mode, 1.0)).chain(above).chain(below) {
        *(if k >= from { &mut tail } else { &mut rest }) += term;
    }
    tail / (tail + rest)
}

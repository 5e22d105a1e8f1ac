//! Percentiles, bisection and rounding.

use std::collections::BTreeMap;

use crate::exact::Exact;

/// The nearest-rank percentile: the least value that `percent` of the values do not exceed. Reorders `values`.
pub fn percentile(values: &mut [u32], percent: u32) -> Option<u32> {
    let index = nearest_rank(values.len(), percent.into(), 100)?;
    Some(*values.select_nth_unstable(index).1)
}

/// How often each value has come. It gives what [`percentile`] does, and stays small while values repeat.
#[derive(Default)]
pub struct Histogram(BTreeMap<u64, usize>);

impl Histogram {
    pub fn percentile(&self, percent: u32) -> Option<u64> {
        let index = nearest_rank(self.0.values().sum(), percent.into(), 100)?;
        let mut seen = 0;
        self.0.iter().find_map(|(value, count)| {
            seen += count;
            (seen > index).then_some(*value)
        })
    }
}

impl Extend<u64> for Histogram {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| *self.0.entry(value).or_default() += 1);
    }
}

/// The index, in sorted order, of the quantile at `part / whole`.
pub(super) fn nearest_rank(len: usize, part: u64, whole: u64) -> Option<usize> {
    let last = len.checked_sub(1)?;
    Some(((len as u64 * part).div_ceil(whole).saturating_sub(1) as usize).min(last))
}

/// The point between `inside` and `outside` up to which something holds, by bisection. `inside` if it holds nowhere.
pub(super) fn boundary(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..48 {
        let middle = inside.midpoint(outside);
        *(if holds(middle) { &mut inside } else { &mut outside }) = middle;
    }
    inside
}

/// An irrational bound to nine decimals, so that it can meet a condition like any other figure.
pub fn rounded(value: f64) -> Exact {
    Exact::ratio((value * 1e9).round() as i128, 1_000_000_000).unwrap_or_default()
}

/// The least whole number above `too_few` for which something holds, by bisection. `enough` if no smaller one does.
pub fn least_that_holds(mut too_few: u64, mut enough: u64, holds: impl Fn(u64) -> bool) -> u64 {
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if holds(middle) { &mut enough } else { &mut too_few }) = middle;
    }
    enough
}

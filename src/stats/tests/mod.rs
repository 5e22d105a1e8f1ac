mod coverage;
mod leaders;
mod reference;
mod simulation;

use super::*;
use crate::exact::Exact;

fn exact(text: &str) -> Exact {
    text.parse().unwrap()
}

/// Whole numbers, each a cluster of its own.
fn independent(values: impl IntoIterator<Item = i64>) -> Sample<Exact> {
    Sample::new((0..).zip(values)).filter_map(|&row| Some(Exact::integer(row)))
}

fn repeated<T: Clone>(counts: &[(T, usize)]) -> Vec<T> {
    counts.iter().flat_map(|(value, count)| std::iter::repeat_n(value.clone(), *count)).collect()
}

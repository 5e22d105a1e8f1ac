//! Unbiased estimates of pass@k and pass^k from an item's repeats.
//!
//! pass@k is from Chen et al., "Evaluating large language models trained on code" (arXiv:2107.03374), and pass^k from
//! Yao et al., "τ-bench" (arXiv:2406.12045). Each is the share of all sets of k repeats that pass.

use num_bigint::BigInt;

use crate::exact::Exact;

/// The chance that all of `k` tries are right. `None` with fewer than `k` repeats.
pub fn pass_all(right: u32, repeats: u32, k: u32) -> Option<Exact> {
    let ordered_sets = |of: u32| (0..k).map(|taken| BigInt::from(of.saturating_sub(taken))).product::<BigInt>();
    Exact::ratio(ordered_sets(right), ordered_sets(repeats))
}

/// The chance that at least one of `k` tries is right. `None` with fewer than `k` repeats.
pub fn pass_at(right: u32, repeats: u32, k: u32) -> Option<Exact> {
    pass_all(repeats - right, repeats, k).map(|all_wrong| Exact(Exact::integer(1).0 - all_wrong.0))
}

//! Chooses and orders rows as they stream past, keeping only those that may yet be chosen.

use std::collections::{BinaryHeap, HashMap};

use super::spool::SpoolSlot;
use crate::digest::Digest;
use crate::stored::Select;
use crate::text::folded;

/// The start of the SHA-256 of `SEED:ID`: long enough that no two ids share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank([u8; 12]);

impl Rank {
    pub fn new(seed: u64, id: &str) -> Self {
        let Digest(digest) = Digest::of(format!("{seed}:{id}"));
        Self(std::array::from_fn(|index| digest[index]))
    }
}

pub enum RowSelector {
    FileOrder(Vec<SpoolSlot>),
    /// The `n` lowest ranks for each value of `balance`.
    Ranked {
        n: usize,
        strata: HashMap<String, BinaryHeap<(Rank, SpoolSlot)>>,
    },
}

impl RowSelector {
    pub fn new(select: Option<&Select>) -> Self {
        match select {
            None => Self::FileOrder(Vec::new()),
            Some(select) => Self::Ranked { n: select.n.unwrap_or(usize::MAX), strata: HashMap::new() },
        }
    }

    /// Calls `store` if the row is among the best so far.
    pub fn offer<E>(
        &mut self,
        rank: Rank,
        stratum: &str,
        store: impl FnOnce() -> Result<SpoolSlot, E>,
    ) -> Result<(), E> {
        match self {
            Self::FileOrder(slots) => slots.push(store()?),
            Self::Ranked { n, strata } => {
                let best = strata.entry(folded(stratum)).or_insert_with(|| BinaryHeap::with_capacity(1));
                if best.len() < *n {
                    best.push((rank, store()?));
                } else if let Some(mut worst) = best.peek_mut().filter(|worst| rank < worst.0) {
                    *worst = (rank, store()?);
                }
            }
        }
        Ok(())
    }

    /// Each round takes the next row of every stratum, in order of rank.
    pub fn finish(self) -> Vec<SpoolSlot> {
        match self {
            Self::FileOrder(slots) => slots,
            Self::Ranked { n, strata } => {
                let mut dealt = Vec::with_capacity(strata.values().map(BinaryHeap::len).sum());
                for best in strata.into_values() {
                    let rounds = best.into_sorted_vec().into_iter().zip(0_u32..);
                    dealt.extend(rounds.map(|((rank, slot), round)| (round, rank, slot)));
                }
                dealt.sort_unstable();
                dealt.iter().take(n).map(|(.., slot)| *slot).collect()
            }
        }
    }
}

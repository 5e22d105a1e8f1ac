//! Random numbers that depend only on their seed, so that a rehearsal can be repeated.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

pub(super) struct SeededRandom(ChaCha8Rng);

impl SeededRandom {
    pub fn new<'a>(seeds: impl IntoIterator<Item = &'a str>) -> Self {
        let hash = seeds.into_iter().fold(Sha256::new(), |hash, seed| hash.chain_update(seed).chain_update([0]));
        Self(ChaCha8Rng::from_seed(hash.finalize().into()))
    }

    pub fn number(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// From 0 up to, but not including, 1.
    pub fn share(&mut self) -> f64 {
        (self.number() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.share() < share
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.share() * limit as f64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A factor with a median of 1 and a long upper tail, as latencies have.
    pub fn spread(&mut self) -> f64 {
        (0.8 * (self.share() + self.share() + self.share() - 1.5)).exp()
    }
}

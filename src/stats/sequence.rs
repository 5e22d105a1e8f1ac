//! An anytime-valid confidence sequence for a mean in [0, 1], by betting.
//!
//! This is the diversified, hedged capital process of Waudby-Smith and Ramdas, "Estimating means of bounded random
//! variables by betting" (arXiv:2010.09686). Against a candidate mean, 32 strategies each stake a fixed share of their wealth on
//! every observation being higher. If the true mean is no higher, their average wealth is a supermartingale, so it ever
//! reaches 1/α with chance at most α. Fixed shares make wealth rise with every observation and fall with the
//! candidate: a gap may be filled by its worst score, and the means not yet refuted are an interval.

use indexmap::IndexMap;

const STRATEGIES: usize = 32;

/// From 0.0002 to 0.97, closer together at the low end, where small effects are found.
fn share(strategy: usize) -> f64 {
    let root = (strategy as f64 + 0.5) / STRATEGIES as f64;
    root * root
}

/// One cluster of scores in [0, 1]. Each field is a sum over its items divided by the size of the largest cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// The number of items.
    pub size: f64,
    /// The sum of the scores, with gaps at their lowest.
    pub least: f64,
    /// The sum of the scores, with gaps at their highest.
    pub most: f64,
}

impl Observation {
    /// An item on its own, with no gap.
    pub fn single(score: f64) -> Self {
        Self { size: 1.0, least: score, most: score }
    }

    /// What a unit stake on `side` of `mean` gains. Never less than −1.
    fn gain(&self, side: Side, mean: f64) -> f64 {
        let (sum, mean) = match side {
            Side::Above => (self.least, mean),
            Side::Below => (self.size - self.most, 1.0 - mean),
        };
        sum.max(0.0) / mean.max(1e-12) - self.size
    }
}

/// Where the true mean lies from a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Above,
    Below,
}

impl Side {
    pub(super) fn opposite(self) -> Self {
        if self == Self::Above { Self::Below } else { Self::Above }
    }
}

/// The logarithm of each strategy's wealth.
#[derive(Clone, Debug, Default)]
struct Wealth([f64; STRATEGIES]);

impl Wealth {
    fn settle(&mut self, gain: f64, times: f64) {
        for (strategy, wealth) in self.0.iter_mut().enumerate() {
            *wealth += times * libm::log1p(share(strategy) * gain);
        }
    }

    /// Whether the average has reached 2/α: each side has half of alpha.
    fn refutes(&self, alpha: f64) -> bool {
        self.0.iter().map(|&wealth| libm::exp(wealth)).sum::<f64>() >= STRATEGIES as f64 * 2.0 / alpha
    }
}

/// Says when the sequence has left a threshold behind, at a constant cost for each observation.
#[derive(Clone, Debug)]
pub struct SequentialTest {
    threshold: f64,
    alpha: f64,
    wealth: [(Side, Wealth); 2],
}

impl SequentialTest {
    /// `alpha` is two-sided.
    pub fn new(threshold: f64, alpha: f64) -> Self {
        Self { threshold, alpha, wealth: [Side::Above, Side::Below].map(|side| (side, Wealth::default())) }
    }

    /// The side on which the whole interval lies after this observation, if it does.
    pub fn observe(&mut self, observation: Observation) -> Option<Side> {
        for (side, wealth) in &mut self.wealth {
            wealth.settle(observation.gain(*side, self.threshold), 1.0);
        }
        self.wealth.iter().find(|(_, wealth)| wealth.refutes(self.alpha)).map(|(side, _)| *side)
    }
}

/// The observations so far. Their order makes no difference to the interval, so equal ones are counted together.
#[derive(Clone, Debug, Default)]
pub struct ConfidenceSequence(IndexMap<[u64; 3], (Observation, f64)>);

impl ConfidenceSequence {
    pub fn add(&mut self, observation: Observation, times: f64) {
        let key = [observation.size, observation.least, observation.most].map(f64::to_bits);
        self.0.entry(key).or_insert((observation, 0.0)).1 += times;
    }

    /// The means that are not refuted at two-sided `alpha`.
    pub fn interval(&self, alpha: f64) -> [f64; 2] {
        [Side::Above, Side::Below].map(|side| self.bound(side, alpha))
    }

    /// The value on whose `side` the mean lies: the lower end for `Above`. It errs with chance at most half of `alpha`.
    pub fn bound(&self, side: Side, alpha: f64) -> f64 {
        let (mut refuted, mut standing) = if side == Side::Above { (0.0, 1.0) } else { (1.0, 0.0) };
        for _ in 0..24 {
            let middle = (refuted + standing) / 2.0;
            *(if self.lies(side, middle, alpha) { &mut refuted } else { &mut standing }) = middle;
        }
        refuted
    }

    pub(super) fn lies(&self, side: Side, threshold: f64, alpha: f64) -> bool {
        let mut wealth = Wealth::default();
        for (observation, times) in self.0.values() {
            wealth.settle(observation.gain(side, threshold), *times);
        }
        wealth.refutes(alpha)
    }
}

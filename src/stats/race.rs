//! Races arms on the same items, and drops each one as soon as it cannot be the best.
//!
//! Racing is from Maron and Moore, "Hoeffding races" (1993). The test is the betting process for sampling without
//! replacement of Waudby-Smith and Ramdas (arXiv:2010.09686, section 5). Each arm has one process, which bets that the
//! best other arm so far beats it on the next item. If the arm has the highest total over all the items, that wealth is
//! a supermartingale, and ever reaches 1/α with chance at most α. Only dropping that arm is an error, so the number of
//! arms needs no correction.

/// Each strategy stakes a fixed share of its wealth. The shares are evenly spaced, since most arms are far behind.
const STRATEGIES: usize = 32;

/// Totals that differ by less than this for each item are equal. It is far above the rounding error of their sums.
const TIE: f64 = 1e-9;

/// An arm that is beaten on these items stays until it is beaten on new ones too, or until its wealth is this many
/// times what a drop needs. Otherwise even an arm that never wins could go just short of that evidence.
const EXTRA_EVIDENCE: f64 = 1.25;

/// The least and the most that an arm could have scored on an item, in [0, 1]. `None` leaves the item out of that
/// arm's comparisons.
pub type ScoreBounds = Option<[f64; 2]>;

#[derive(Clone, Debug)]
pub struct Race {
    arms: Vec<Entrant>,
    /// At `i * arms + j`, the total of arm i on the items that are left out for arm j.
    unpaired: Vec<f64>,
    alpha: f64,
    size: RaceSize,
    items_in: usize,
    clusters_in: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct RaceSize {
    pub items: usize,
    pub clusters: usize,
    pub largest_cluster: usize,
}

#[derive(Clone, Debug)]
struct Entrant {
    /// Its least and its most possible total so far.
    total: [f64; 2],
    on_these_items: Bets,
    on_new_items: Bets,
    peak_on_new_items: f64,
    dropped_after: Option<usize>,
}

/// The wealth of each strategy.
#[derive(Clone, Debug)]
struct Bets([f64; STRATEGIES]);

impl Bets {
    /// Settles a bet whose unit stake gains `gain`, and gives the mean wealth.
    fn settle(&mut self, gain: f64) -> f64 {
        for (strategy, wealth) in self.0.iter_mut().enumerate() {
            let next = *wealth * (1.0 + (strategy as f64 + 0.5) / STRATEGIES as f64 * gain);
            // Subnormal numbers are slow, and a strategy this poor never matters again.
            *wealth = if next < 1e-200 { 0.0 } else { next };
        }
        self.0.iter().sum::<f64>() / STRATEGIES as f64
    }
}

impl Race {
    pub fn new(arms: usize, size: RaceSize, alpha: f64) -> Self {
        let bets = Bets([1.0; STRATEGIES]);
        let entrant = Entrant {
            total: [0.0; 2],
            on_these_items: bets.clone(),
            on_new_items: bets,
            peak_on_new_items: 1.0,
            dropped_after: None,
        };
        Self { arms: vec![entrant; arms], unpaired: vec![0.0; arms * arms], alpha, size, items_in: 0, clusters_in: 0 }
    }

    /// How many items a race takes if one arm wins every one of them outright.
    pub fn fewest_items(size: RaceSize, alpha: f64) -> usize {
        let mut race = Self::new(2, size, alpha);
        while !race.is_over() {
            let items = (race.clusters_in + 1) * size.items / size.clusters - race.items_in;
            race.observe(&[Some([1.0; 2]), Some([0.0; 2])].repeat(items));
        }
        race.items_in
    }

    pub fn items_in(&self) -> usize {
        self.items_in
    }

    /// The arms that have not been dropped.
    pub fn left(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.arms.len()).filter(|&arm| self.arms[arm].dropped_after.is_none())
    }

    pub fn is_over(&self) -> bool {
        self.items_in >= self.size.items || self.left().nth(1).is_none()
    }

    /// How many items had entered when the arm was dropped.
    pub fn dropped_after(&self, arm: usize) -> Option<usize> {
        self.arms[arm].dropped_after
    }

    /// An anytime-valid p for the hypothesis that the arm is the best on new items from the same source.
    pub fn p_on_new_items(&self, arm: usize) -> f64 {
        1.0 / self.arms[arm].peak_on_new_items
    }

    /// Takes in the next cluster, as each item's scores in every arm, and gives the arms that it drops, worst first.
    /// The scores of arms that are already out are ignored.
    pub fn observe(&mut self, scores: &[ScoreBounds]) -> Vec<usize> {
        let count = self.arms.len();
        // The rival is chosen before the scores are seen.
        let mut ranked: Vec<usize> = self.left().collect();
        ranked.sort_by(|&a, &b| self.arms[b].total[0].total_cmp(&self.arms[a].total[0]));
        let [first, second, ..] = ranked[..] else { return Vec::new() };
        let rival = |arm| if arm == first { second } else { first };
        let mut beaten = vec![false; count];
        ranked.iter().for_each(|&arm| beaten[arm] = self.bet(arm, rival(arm), scores));
        scores.chunks(count).for_each(|item| self.add_item(item, &ranked));
        self.clusters_in += 1;

        ranked.sort_by(|&a, &b| self.arms[a].total[0].total_cmp(&self.arms[b].total[0]));
        let room = self.size.items.saturating_sub(self.items_in) as f64;
        let mut dropped = Vec::new();
        for &arm in &ranked {
            // Only the leader matters until the last item, after which every pair is compared.
            let others = if room > 0.0 { &ranked[ranked.len() - 1..] } else { &ranked[..] };
            let is_out_of_reach = |&other: &usize| self.lead(other, arm) > room + TIE * self.size.items as f64;
            if (beaten[arm] || others.iter().any(is_out_of_reach)) && dropped.len() + 1 < ranked.len() {
                self.arms[arm].dropped_after = Some(self.items_in);
                dropped.push(arm);
            }
        }
        dropped
    }

    /// The least by which `arm` can be ahead of `other` in total.
    fn lead(&self, arm: usize, other: usize) -> f64 {
        let paired = |a: usize, b: usize, end: usize| self.arms[a].total[end] - self.unpaired[a * self.arms.len() + b];
        paired(arm, other, 0) - paired(other, arm, 1)
    }

    /// Bets that `rival` beats `arm` on a cluster, and says whether `arm` is then beaten.
    fn bet(&mut self, arm: usize, rival: usize, scores: &[ScoreBounds]) -> bool {
        let scale = self.size.largest_cluster as f64;
        let differences = scores.chunks(self.arms.len()).filter_map(|item| Some(item[rival]?[0] - item[arm]?[1]));
        let difference = differences.sum::<f64>() / scale;
        // If the arm is best overall, the mean difference over the remaining clusters is at most this.
        let limit = -self.lead(rival, arm) / scale / (self.size.clusters - self.clusters_in) as f64;
        let gain = if -1.0 < limit && limit <= 1.0 { (difference - limit) / (1.0 + limit) } else { 0.0 };

        let entrant = &mut self.arms[arm];
        let wealth = entrant.on_these_items.settle(gain) * self.alpha;
        entrant.peak_on_new_items = entrant.peak_on_new_items.max(entrant.on_new_items.settle(difference));
        wealth >= EXTRA_EVIDENCE || (wealth >= 1.0 && entrant.peak_on_new_items * self.alpha >= 1.0)
    }

    fn add_item(&mut self, scores: &[ScoreBounds], left: &[usize]) {
        self.items_in += 1;
        for &arm in left {
            match scores[arm] {
                Some([least, most]) => {
                    let total = &mut self.arms[arm].total;
                    *total = [total[0] + least, total[1] + most];
                }
                None => {
                    for &other in left {
                        self.unpaired[other * scores.len() + arm] += scores[other].map_or(0.0, |[least, _]| least);
                    }
                }
            }
        }
    }
}
